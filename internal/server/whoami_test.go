package server_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/planstore/planstore/internal/auth"
	"github.com/planstore/planstore/internal/server"
	"github.com/planstore/planstore/internal/server/servertest"
	"github.com/planstore/planstore/internal/testenv/issuer"
	"github.com/planstore/planstore/pkg/api"
)

func TestWhatTheHolderOfAGrantIsTold(t *testing.T) {
	github := issuer.Start(t)
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	logs := func(words ...string) {
		t.Helper()
		for _, word := range words {
			eventually(t, "the log has "+word, func() bool {
				text, _ := os.ReadFile(log.Name())
				return strings.Contains(string(text), word)
			})
		}
	}
	grant := func(line int, ref, namespace string, role auth.GrantRole) auth.Grant {
		return auth.Grant{
			Issuer: github.URL, Audience: issuer.Audience, Line: line, Namespaces: []string{namespace}, Roles: []auth.GrantRole{role},
			Claims: map[string][]string{"repository_id": {issuer.RepositoryID}, "ref": {ref}},
		}
	}
	s := newSession(t, servertest.Options{
		Limits: server.Config{Log: slog.New(slog.NewTextHandler(log, nil))},
		Grants: []auth.Grant{
			grant(2, "refs/pull/*", "te*", auth.ViewerRole), grant(7, "refs/pull/*", "team", auth.PreviewRole), grant(12, "refs/heads/hidden", "team", auth.ApplierRole),
		},
	})
	s.put(netRun+"plan.bin", "plan")
	s.put(strings.Replace(netRun, "team", "private", 1)+"plan.bin", "plan")
	claims := issuer.GitHubPullRequest()
	job := s.as(github.Token(claims))

	var id api.Identity
	answer := job.want(http.StatusOK, "", http.MethodGet, "/v1/whoami?namespace=team", "")
	if err := json.Unmarshal([]byte(answer.text), &id); err != nil {
		t.Fatal(err)
	}
	want := github.URL + "#repo:example/infra:pull_request developer grants [viewer preview] [{[te*] [viewer]} {[team] [preview]}] [4711] " +
		"[{runs list} {runs get} {views get} {previews create}]\n"
	if got := fmt.Sprintln(id.Name, id.DisplayName, id.Role, id.Roles, id.Grants, id.Claims["repository_id"], id.Permissions); got != want {
		t.Errorf("got %s", got)
	}
	job.want(http.StatusOK, `[{"name":"team"}]`, http.MethodGet, "/v1/namespaces", "")
	job.want(http.StatusForbidden, "", http.MethodPost, "/v1/maintenance/usage", "")

	refusal := job.want(http.StatusForbidden, `ref="refs/pull/7/merge"`, http.MethodGet, netRun+"plan.bin", "")
	if strings.Contains(refusal.text+answer.text, "hidden") {
		t.Errorf("the caller learns what another grant wants: %s", refusal.text)
	}
	logs(`the grant on line 12: ref is \"refs/pull/7/merge\", not \"refs/heads/hidden\"`, "msg=audit action=read caller="+github.URL,
		fmt.Sprintf("actor=developer repository=example/infra ref=refs/pull/7/merge job=4711/%s/1/%s", claims["run_id"], claims["check_run_id"]))

	stranger := s.as(github.Token(claims.With(issuer.Claims{"repository_id": "1"})))
	stranger.want(http.StatusOK, `"permissions":[]`, http.MethodGet, "/v1/whoami?namespace=team", "")
	if refusal := stranger.want(http.StatusForbidden, `repository_id="1"`, http.MethodGet, "/v1/namespaces", ""); strings.Contains(refusal.text, "4711") {
		t.Errorf("a stranger learns what a grant wants: %s", refusal.text)
	}
	logs(`the grant on line 2: repository_id is \"1\", not \"4711\"`)
}
