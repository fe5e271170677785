package auth

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"strings"
	"testing"
)

func serviceAccount(account string) *Caller {
	return &Caller{Name: "system:serviceaccount:" + strings.Replace(account, "/", ":", 1)}
}

type rbacFunc func(p Permission, namespace string) (bool, error)

func (f rbacFunc) Allows(_ context.Context, _ *Caller, p Permission, namespace string) (bool, error) {
	return f(p, namespace)
}

func TestPolicy(t *testing.T) {
	flags := Policy{
		Admins:             []Account{{"ops", "controller"}},
		Tenants:            []Account{{"team-a", "ci"}, {Any, "runner"}},
		SharedRepositories: []string{"commons"},
	}
	allShared := flags
	allShared.SharedRepositories = []string{Any}
	granting := func(granted Permission) Policy {
		p := flags
		p.RBAC = rbacFunc(func(p Permission, namespace string) (bool, error) { return p == granted && namespace == "team-b", nil })
		return p
	}
	atHome := []Permission{ListRuns, GetRuns, GetViews, GetArtifacts, CreateArtifacts, GetBundles}

	for name, c := range map[string]struct {
		policy    Policy
		caller    *Caller
		namespace string
		want      []Permission
	}{
		"the local token":                      {Policy{}, &Caller{Local: true}, "", Permissions()},
		"a user named local":                   {flags, &Caller{Name: "local"}, "team-a", nil},
		"an admin":                             {flags, serviceAccount("ops/controller"), "team-a", Permissions()},
		"an admin, cluster-wide":               {flags, serviceAccount("ops/controller"), "", Permissions()},
		"the admin's name elsewhere":           {flags, serviceAccount("team-a/controller"), "team-a", nil},
		"a user named like the admin":          {flags, &Caller{Name: "ops:controller"}, "ops", nil},
		"the admin's name from another issuer": {flags, &Caller{Name: "oidc:system:serviceaccount:ops:controller"}, "ops", nil},
		"a tenant at home":                     {flags, serviceAccount("team-a/ci"), "team-a", atHome},
		"a tenant next door":                   {flags, serviceAccount("team-a/ci"), "team-ab", nil},
		"a tenant, cluster-wide":               {allShared, serviceAccount("team-a/ci"), "", nil},
		"the tenant's name elsewhere":          {flags, serviceAccount("team-b/ci"), "team-b", nil},
		"a wildcard tenant at home":            {flags, serviceAccount("team-b/runner"), "team-b", atHome},
		"a wildcard tenant next door":          {flags, serviceAccount("team-b/runner"), "team-a", nil},
		"a shared namespace":                   {flags, serviceAccount("team-a/ci"), "commons", []Permission{GetBundles}},
		"every namespace shared":               {allShared, serviceAccount("team-a/ci"), "team-b", []Permission{GetBundles}},
		"sharing is only with tenants":         {allShared, serviceAccount("team-a/other"), "commons", nil},
		"RBAC adds to a tenant":                {granting(DeleteRuns), serviceAccount("team-a/ci"), "team-b", []Permission{DeleteRuns}},
		"raw files bring their views":          {granting(GetArtifacts), &Caller{Name: "someone"}, "team-b", []Permission{GetViews, GetArtifacts}},
		"views do not bring raw files":         {granting(GetViews), &Caller{Name: "someone"}, "team-b", []Permission{GetViews}},
	} {
		var got []Permission
		for _, p := range Permissions() {
			switch err := c.policy.Require(t.Context(), c.caller, c.namespace, p); {
			case err == nil:
				got = append(got, p)
			case !errors.Is(err, ErrForbidden):
				t.Errorf("%s: %v", name, err)
			}
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: has permissions %v, want %v", name, got, c.want)
		}
	}
}

func TestFailingRBACIsNoRefusalAndSparesTenants(t *testing.T) {
	p := Policy{Tenants: []Account{{Any, "runner"}}, RBAC: rbacFunc(func(Permission, string) (bool, error) { return false, ErrUnavailable })}
	runner := serviceAccount("team-a/runner")
	if err := p.Require(t.Context(), runner, "team-a", CreateArtifacts); err != nil {
		t.Errorf("in its own namespace: %v", err)
	}
	if err := p.Require(t.Context(), runner, "team-b", GetRuns); !errors.Is(err, ErrUnavailable) || errors.Is(err, ErrForbidden) {
		t.Errorf("in another: %v, want only ErrUnavailable", err)
	}
}

func TestParseAccount(t *testing.T) {
	for text, want := range map[string]Account{"team-a/ci": {"team-a", "ci"}, "*/ci.v2": {Any, "ci.v2"}} {
		if got, err := ParseAccount(text); got != want || err != nil {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "ci", "/ci", "a/", "a/*", "team-*/ci", "a/b/c", "a:b", "A/ci", "a/ci\n", strings.Repeat("a", 64) + "/ci"} {
		if got, err := ParseAccount(text); err == nil {
			t.Errorf("%q was taken for %v", text, got)
		}
	}
}

func TestLocalToken(t *testing.T) {
	local := NewLocalToken("secret")
	if caller, err := local.Authenticate(t.Context(), "secret", netip.Addr{}); err != nil || !caller.Local {
		t.Errorf("the right token: %v, %v", caller, err)
	}
	for _, token := range []string{"", "secre", "secrets", "SECRET"} {
		if _, err := local.Authenticate(t.Context(), token, netip.Addr{}); !errors.Is(err, ErrUnauthenticated) {
			t.Errorf("%q: %v", token, err)
		}
	}
}
