package server

import (
	"net/netip"
	"testing"

	"github.com/planstore/planstore/internal/auth"
	"github.com/planstore/planstore/internal/limits"
	"github.com/planstore/planstore/internal/testenv/issuer"
)

func TestWhoseShareATokenUses(t *testing.T) {
	i := issuer.Start(t)
	grant := func(claim, value, namespace string) auth.Grant {
		return auth.Grant{Issuer: i.URL, Audience: issuer.Audience, Claims: map[string][]string{claim: {value}}, Namespaces: []string{namespace}, Roles: []auth.GrantRole{auth.AdminRole}}
	}
	a := auth.WithIssuers(nil, []auth.Grant{grant("repository_id", issuer.RepositoryID, "prod"), grant("groups", "sre", auth.Any)}, nil)
	ownerOf := func(claims issuer.Claims) limits.Owner {
		caller, err := a.Authenticate(t.Context(), i.Token(claims), netip.Addr{})
		if err != nil {
			t.Fatal(err)
		}
		return new(Server).ownerOf(caller)
	}
	push, pull := ownerOf(issuer.GitHubPush()), ownerOf(issuer.GitHubPullRequest())
	if push.Name == pull.Name || push.Group == "" || push.Group != pull.Group || push.Privileged {
		t.Errorf("two jobs of one repository are %+v and %+v", push, pull)
	}
	if one, other := ownerOf(issuer.Person("one")), ownerOf(issuer.Person("other")); one != other {
		t.Errorf("strangers have shares of their own: %+v and %+v", one, other)
	}
	if admin := ownerOf(issuer.Person("operator", "sre")); !admin.Privileged {
		t.Errorf("an admin of every namespace is %+v", admin)
	}
}
