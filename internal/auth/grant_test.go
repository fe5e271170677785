package auth

import (
	"errors"
	"net/netip"
	"regexp"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	testissuer "github.com/planstore/planstore/internal/testenv/issuer"
	"github.com/planstore/planstore/internal/wildcard"
)

type (
	wants  = map[string][]string
	signed = testissuer.Claims
)

func grantOf(i *testissuer.Issuer, claims wants, roles ...GrantRole) Grant {
	return Grant{Issuer: i.URL, Audience: testissuer.Audience, Claims: claims, Namespaces: []string{"prod"}, Roles: roles, Line: 7}
}

func admit(t *testing.T, a Authenticator, token string) *Caller {
	t.Helper()
	caller, err := a.Authenticate(t.Context(), token, netip.Addr{})
	if err != nil {
		t.Fatalf("%v (%s)", err, Reason(err))
	}
	return caller
}

func TestMatchingAGrant(t *testing.T) {
	i := testissuer.Start(t)
	push, person := testissuer.GitHubPush(), testissuer.Person("reviewer", "dev", "sre")
	for name, c := range map[string]struct {
		grant wants
		token signed
		// logged is empty for a match.
		logged string
	}{
		"every claim":         {wants{"repository_id": {"4711"}, "event_name": {"push"}}, push, ""},
		"one claim of two":    {wants{"repository_id": {"4711"}, "event_name": {"schedule"}}, push, `event_name is "push", not "schedule"`},
		"part of a value":     {wants{"repository_id": {"471"}}, push, `repository_id is "4711"`},
		"another case":        {wants{"repository": {"Example/Infra"}}, push, "repository is"},
		"a star over slashes": {wants{"ref": {"refs/*n"}}, push, ""},
		"no other wildcard":   {wants{"ref": {"refs/heads/mai?", "refs/heads/mai.", "refs/heads/[m]ain"}}, push, "ref is"},
		"alternatives":        {wants{"event_name": {"schedule", "push"}}, push, ""},
		"a missing claim":     {wants{"repository_id": {"4711"}, "environment": {"*"}}, push, "environment is missing"},
		"a list":              {wants{"groups": {"dba", "sre"}}, person, ""},
		"not in the list":     {wants{"groups": {"dba"}}, person, `groups is ["dev", "sre"], not "dba"`},
		"a long number":       {wants{"project_id": {"9007199254740993"}}, push.With(signed{"project_id": 9007199254740993}), ""},
		"a boolean":           {wants{"email_verified": {"true"}}, person, ""},
		"an object":           {wants{"sub": {"id-*"}, "address": {"*"}}, person.With(signed{"address": signed{"a": "b"}}), "address is missing"},
		"an unverified email": {wants{"email": {"*@example.com"}}, person.With(signed{"email_verified": false}), "email_verified is false"},

		"pull_request_target": {wants{"ref": {"refs/heads/main"}}, push.With(signed{"event_name": "pull_request_target"}), "has to name"},
		"workflow_run":        {wants{"event_name": {"workflow_*"}}, push.With(signed{"event_name": "workflow_run"}), "has to name"},
		"an event by name":    {wants{"event_name": {"push", "workflow_run"}}, push.With(signed{"event_name": "workflow_run"}), ""},

		"a job in a person's groups": {wants{"groups_direct": {"example/sre"}}, testissuer.GitLabPush(), "a CI job's"},
		"a job that is asked for":    {wants{"groups_direct": {"example/sre"}, "project_id": {"4711"}}, testissuer.GitLabPush(), ""},
	} {
		t.Run(name, func(t *testing.T) {
			caller := admit(t, WithIssuers(nil, []Grant{grantOf(i, c.grant, PlannerRole)}, nil), i.Token(c.token))
			err := Policy{}.Require(t.Context(), caller, "prod", CreatePlans)
			if (err == nil) != (c.logged == "") || !strings.Contains(Reason(err), c.logged) {
				t.Errorf("got %v, and in the log %q; want %q", err, Reason(err), c.logged)
			}
		})
	}
}

func TestAPatternIsARegularExpressionOfStars(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pattern := rapid.StringMatching(`[ab*]{0,6}`).Draw(t, "pattern")
		value := rapid.StringMatching(`[ab]{0,6}`).Draw(t, "value")
		want := regexp.MustCompile("^" + strings.ReplaceAll(pattern, "*", ".*") + "$").MatchString(value)
		if wildcard.Match(pattern, value) != want {
			t.Errorf("want %v", want)
		}
	})
}

func TestAGrantHoldsOnlyForItsIssuerAndAudience(t *testing.T) {
	github, other := testissuer.Start(t), testissuer.Start(t)
	unnamed := testissuer.Start(t)
	repository := wants{"repository_id": {"4711"}}
	deploy := grantOf(github, repository, ApplierRole)
	deploy.Audience = "deploy"
	a := WithIssuers(NewLocalToken("local"), []Grant{grantOf(github, repository, PlannerRole), deploy, grantOf(other, repository, ViewerRole)}, nil)
	push := testissuer.GitHubPush()

	for token, want := range map[string]GrantRole{
		github.Token(push): PlannerRole,
		github.Token(push.With(signed{"aud": []string{"vault", "deploy"}})): ApplierRole,
		other.Token(push): ViewerRole,
	} {
		if got := admit(t, a, token).Token.Roles("prod"); len(got) != 1 || got[0] != want {
			t.Errorf("got the roles %v, want %s", got, want)
		}
	}
	for says, token := range map[string]string{
		`audience "vault"`:      github.Token(push.With(signed{"aud": "vault"})),
		"expired":               github.Token(push.With(signed{"exp": time.Now().Add(-time.Second).Unix()})),
		"not valid yet":         github.Token(push.With(signed{"nbf": time.Now().Add(time.Hour).Unix()})),
		"sub is missing":        github.Token(push.With(signed{"sub": nil})),
		"not signed with a key": other.Token(push.With(signed{"iss": github.URL})),
		"name its issuer":       unnamed.Token(push),
	} {
		_, err := a.Authenticate(t.Context(), token, netip.Addr{})
		if !errors.Is(err, ErrUnauthenticated) || !strings.Contains(err.Error(), says) || strings.Contains(err.Error(), "deploy") {
			t.Errorf("got %v, want a refusal with %q", err, says)
		}
	}
	if n := unnamed.Requests(testissuer.DiscoveryPath); n > 0 {
		t.Errorf("an issuer that no grant names was called %d times", n)
	}
	if !admit(t, a, "local").Local {
		t.Error("the local token no longer works beside grants")
	}
}

func TestAJobIsNeverAPerson(t *testing.T) {
	gitlab := testissuer.Start(t)
	people := NewOIDC(OIDCConfig{Issuer: gitlab.URL, ClientID: testissuer.Audience, UsernameClaim: "sub", GroupsClaim: "groups_direct"}, nil, nil)
	job := gitlab.Token(testissuer.GitLabPush())
	if _, err := WithIssuers(nil, nil, people).Authenticate(t.Context(), job, netip.Addr{}); !errors.Is(err, ErrUnauthenticated) {
		t.Errorf("with no grant, a job that asks for the client's audience gets %v", err)
	}

	machines := grantOf(gitlab, wants{"sub": {"7"}}, ViewerRole)
	machines.Audience = "machines"
	a := WithIssuers(nil, []Grant{grantOf(gitlab, wants{"groups_direct": {"example/sre"}}, ApproverRole), machines}, people)
	cluster := newFake(t) // which allows everything
	policy := Policy{RBAC: cluster}
	human := signed{"sub": "7", "groups_direct": []string{"example/sre"}}
	for _, token := range []string{job, gitlab.Token(human.With(signed{"aud": "machines"}))} {
		caller := admit(t, a, token)
		if !strings.HasPrefix(caller.Name, gitlab.URL+"#") || len(caller.Groups) > 0 || policy.Require(t.Context(), caller, "prod", CreateApprovals) == nil {
			t.Errorf("%+v passes for a person", caller)
		}
	}
	cluster.hasReviewed(0)

	person := admit(t, a, gitlab.Token(human))
	if person.Name != "oidc:7" || (Policy{}).Require(t.Context(), person, "prod", CreateApprovals) != nil || policy.Require(t.Context(), person, "other", GetRuns) != nil {
		t.Errorf("%+v does not have both the grant and RBAC", person)
	}
}

func TestAJobsIDOutlastsItsTokenAndIsItsOwn(t *testing.T) {
	i := testissuer.Start(t)
	a := WithIssuers(nil, []Grant{grantOf(i, wants{"ref": {"*main"}}, PlannerRole)}, nil)
	for _, c := range []struct {
		claims signed
		apart  []string
	}{
		{testissuer.GitHubPush(), []string{"repository_id", "run_id", "run_attempt", "check_run_id"}},
		{testissuer.GitLabPush(), []string{"project_id", "pipeline_id", "job_id"}},
	} {
		caller := admit(t, a, i.Token(c.claims))
		job := caller.Job
		if job.Actor != testissuer.Actor || caller.DisplayName != job.Actor || job.Repository != testissuer.Repository || job.Ref != c.claims["ref"] {
			t.Errorf("got %+v", caller)
		}
		if renewed := admit(t, a, i.Token(c.claims)).Job; renewed != job {
			t.Errorf("%+v is renewed as %+v", job, renewed)
		}
		for _, name := range c.apart {
			if admit(t, a, i.Token(c.claims.With(signed{name: "2"}))).Job.ID == job.ID {
				t.Errorf("a job with another %s has the same ID", name)
			}
		}
	}
}

func TestWeakGrants(t *testing.T) {
	for _, c := range []struct {
		claims wants
		says   string
	}{
		{wants{"repository_id": {"4711"}, "event_name": {"pull_request"}}, ""},
		{wants{"namespace_id": {"47"}, "project_path": {"example/*"}}, ""},
		{wants{"project_id": {"4711"}, "environment": {"prod"}, "ref_protected": {"true"}}, ""},
		{wants{"groups": {"sre"}}, ""},
		{wants{"repository": {"example/infra"}}, "a name and no ID"},
		{wants{"sub": {"project_path:example/infra:*"}}, "a name and no ID"},
		{wants{"repository": {"example/infra"}, "repository_id": {"*"}}, "a name and no ID"},
		{wants{"repository_id": {"47*"}}, "any repository"},
		{wants{"ref": {"refs/heads/main"}}, "any repository"},
		{wants{"repository_id": {"4711"}, "environment": {"prod"}}, "an environment alone"},
		{wants{"repository_id": {"4711"}, "sub": {"repo:example/infra:environment:prod"}}, "an environment alone"},
	} {
		got := strings.Join(Grant{Claims: c.claims}.Weaknesses(), "\n")
		if (got == "") != (c.says == "") || !strings.Contains(got, c.says) {
			t.Errorf("%v: got %q, want %q", c.claims, got, c.says)
		}
	}
}
