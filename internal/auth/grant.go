package auth

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/planstore/planstore/internal/wildcard"
)

// A Grant gives roles in namespaces to the tokens of one issuer that have its claims.
type Grant struct {
	Issuer, Audience string
	// Claims has, for each claim, the patterns of which one must match.
	Claims map[string][]string
	// Namespaces are patterns too. Only Any also gives what is cluster-wide.
	Namespaces []string
	Roles      []GrantRole
	// Line is where the configuration file has the grant.
	Line int
}

func (g Grant) String() string { return fmt.Sprintf("the grant on line %d", g.Line) }

// IsNarrow reports whether the grant tells some holders of its issuer's tokens from others.
func (g Grant) IsNarrow() bool { return len(g.narrowClaims()) > 0 }

func (g Grant) narrowClaims() []string {
	matchesAll := func(pattern string) bool { return strings.Trim(pattern, "*") == "" }
	var names []string
	for name, patterns := range g.Claims {
		if !isProtocolClaim(name) && !slices.ContainsFunc(patterns, matchesAll) {
			names = append(names, name)
		}
	}
	return names
}

// isProtocolClaim reports whether a claim is about the token, and not about its holder.
func isProtocolClaim(name string) bool {
	return slices.Contains([]string{"iss", "aud", "exp", "iat", "nbf", "jti", "nonce", "at_hash"}, name)
}

// IsForPeople reports whether the grant asks only for what a person has. A
// GitLab job carries the groups of whoever started it, in any project.
func (g Grant) IsForPeople() bool {
	ofPeople := []string{"groups", "groups_direct", "roles", "email", "email_verified", "preferred_username", "nickname", "name"}
	return !slices.ContainsFunc(g.narrowClaims(), func(name string) bool { return !slices.Contains(ofPeople, name) })
}

// mismatch says why a token of the grant's issuer does not match it, or nothing if it does.
func (g Grant) mismatch(t *Token) string {
	if !slices.Contains(t.audiences, g.Audience) {
		return fmt.Sprintf("aud is %s, not %q", quote(t.audiences), g.Audience)
	}
	for _, name := range slices.Sorted(maps.Keys(g.Claims)) {
		patterns := g.Claims[name]
		values := t.Claims.Values(name)
		switch {
		case len(values) == 0:
			return name + " is missing"
		case !slices.ContainsFunc(values, func(value string) bool { return matchesAny(patterns, value) }):
			return fmt.Sprintf("%s is %s, not %s", name, quote(values), quote(patterns))
		case name == "email" && t.Claims.disownsEmail():
			return "email_verified is false"
		}
	}
	// These run with the default branch as their ref, at the word of a stranger's pull request.
	event := t.Claims.text("event_name")
	if (event == "pull_request_target" || event == "workflow_run") && !slices.Contains(g.Claims["event_name"], event) {
		return fmt.Sprintf("event_name is %q, which a grant has to name", event)
	}
	if t.ofJob && g.IsForPeople() {
		return "the token is a CI job's, and the grant has only a person's claims"
	}
	return ""
}

// holdsIn takes an empty namespace for cluster-wide.
func (g Grant) holdsIn(namespace string) bool {
	if namespace == "" {
		return slices.Contains(g.Namespaces, Any)
	}
	return matchesAny(g.Namespaces, namespace)
}

func (g Grant) gives(p Permission, namespace string) bool {
	return g.holdsIn(namespace) && slices.ContainsFunc(g.Roles, func(r GrantRole) bool { return r.allows(p) })
}

func matchesAny(patterns []string, value string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return wildcard.Match(pattern, value) })
}

// Weaknesses says how a grant for GitHub's or GitLab's jobs may admit more than was meant.
func (g Grant) Weaknesses() []string {
	narrow := g.narrowClaims()
	names := func(claims ...string) bool {
		return slices.ContainsFunc(claims, func(name string) bool { return slices.Contains(narrow, name) })
	}
	subjectIs := func(pattern string) bool {
		return slices.ContainsFunc(g.Claims["sub"], func(sub string) bool { return wildcard.Match(pattern, sub) })
	}
	pins := func(name string) bool {
		return names(name) && !strings.Contains(strings.Join(g.Claims[name], ""), "*")
	}
	byName := subjectIs("repo:*") || subjectIs("project_path:*") ||
		names("repository", "repository_owner", "job_workflow_ref", "workflow_ref", "actor",
			"project_path", "namespace_path", "ci_config_ref_uri", "user_login", "user_email")
	byEnvironment := names("environment") || subjectIs("repo:*:environment:*")
	byRef := names("ref", "ref_path", "ref_protected", "environment_protected", "job_workflow_ref")
	forJobs := byName || byEnvironment || byRef || names("event_name", "pipeline_source", "repository_id", "project_id") ||
		g.Issuer == "https://token.actions.githubusercontent.com"

	var found []string
	switch {
	case !forJobs, slices.ContainsFunc([]string{"repository_id", "repository_owner_id", "project_id", "namespace_id"}, pins):
	case byName:
		found = append(found, "it trusts a name and no ID, and a name that is given up can be taken by anybody; add repository_id or project_id")
	default:
		found = append(found, "it names no repository, so a job of any repository can match; add repository_id or project_id")
	}
	if byEnvironment && !byRef {
		found = append(found, "it trusts an environment alone, which a job of any branch can name unless it exists and is protected; add ref")
	}
	return found
}
