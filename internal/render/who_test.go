package render_test

import (
	"testing"

	"github.com/planstore/planstore/internal/render"
)

func TestWho(t *testing.T) {
	const job = "https://token.actions.githubusercontent.com#repo:acme/infra:environment:prod"
	for _, c := range []struct{ by, actor, repository, want string }{
		{job, "octocat", "acme/infra", "octocat in acme/infra"},
		{job, "", "acme/infra", "acme/infra"},
		{job, "octocat", "", "octocat"},
		{"https://login.example.com/realms/main#1234", "", "", "1234 at login.example.com"},
		{"system:serviceaccount:team-a:runner", "", "", "team-a/runner"},
		{"oidc:sre@example.com", "", "", "oidc:sre@example.com"},
		{"", "", "", ""},
	} {
		if got := render.Who(c.by, c.actor, c.repository); got != c.want {
			t.Errorf("Who(%q, %q, %q) = %q, want %q", c.by, c.actor, c.repository, got, c.want)
		}
	}
}
