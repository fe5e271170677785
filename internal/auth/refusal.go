package auth

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A refusal is an error with two texts. The caller is told only what it knows
// already or may know; what grants want, and a library's words, are for the log.
type refusal struct {
	kind         error
	told, reason string
}

func (r *refusal) Error() string { return r.told }

func (r *refusal) Unwrap() error { return r.kind }

// Reason returns what the server's log should say of err beside its text, if anything.
func Reason(err error) string {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r.reason
	}
	return ""
}

func unauthenticated(told, reason string) error {
	return &refusal{ErrUnauthenticated, ErrUnauthenticated.Error() + ": " + told, reason}
}

// forbidden is the refusal of a caller that has none of perms.
func (p Policy) forbidden(c *Caller, namespace string, perms []Permission) error {
	resource, verb := perms[0].Rule()
	where, binding := "in namespace "+namespace, "Role"
	if namespace == "" {
		where, binding = "cluster-wide", "ClusterRole"
	}
	told := fmt.Sprintf("%s: %s may not %s %s %s; ", ErrForbidden, c.Name, verb, resource, where)
	bind := fmt.Sprintf("bind it to a %s that allows verb %q on resource %q in API group %s", binding, verb, resource, APIGroup)
	if c.Token == nil {
		return &refusal{ErrForbidden, told + bind, ""}
	}

	if p.asksRBAC(c) {
		told += bind
	} else {
		roles := slices.DeleteFunc(GrantRoles(), func(r GrantRole) bool { return !r.allows(perms[0]) })
		told += fmt.Sprintf("its token has %s; ask for a grant that gives such a token one of the roles %v", c.Token.summary(), roles)
	}
	for _, note := range c.Token.Notes {
		told += "; " + note
	}
	return &refusal{ErrForbidden, told, c.Token.whyNot(namespace, perms)}
}

// summary gives the claims that grants usually turn on. The choice is fixed, so it gives no grant away.
func (t *Token) summary() string {
	var said []string
	for _, name := range []string{
		"repository", "repository_id", "project_path", "project_id", "ref", "ref_protected", "environment", "event_name", "pipeline_source",
		"email", "groups", "groups_direct", "roles", "sub",
	} {
		if values := t.Claims.Values(name); len(values) > 0 {
			said = append(said, name+"="+quote(values))
		}
	}
	return strings.Join(said, ", ")
}

// whyNot names the claim that failed, in each grant that would have given one of perms.
func (t *Token) whyNot(namespace string, perms []Permission) string {
	const most = 10
	if len(t.candidates) == 0 {
		return ""
	}
	var reasons []string
	for _, g := range t.candidates {
		wouldGive := slices.ContainsFunc(perms, func(p Permission) bool { return g.gives(p, namespace) })
		// A token that matches nothing is more likely to have missed its own grant.
		if len(reasons) < most && (wouldGive || len(t.matched) == 0) {
			reasons = append(reasons, fmt.Sprintf("%s: %s", g, g.mismatch(t)))
		}
	}
	return cmp.Or(strings.Join(reasons, "; "), "no grant of this issuer gives that there")
}
