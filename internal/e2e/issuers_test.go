package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/planstore/planstore/internal/testenv/issuer"
	"github.com/planstore/planstore/internal/testenv/stores"
)

func TestTwoIssuersAndNoKubernetes(t *testing.T) {
	t.Parallel()
	github, gitlab := issuer.Start(t), issuer.Start(t)
	grants := fmt.Sprintf(`grants:
  - {issuer: %q, audience: planstore, claims: {repository_id: 4711, event_name: pull_request}, namespaces: prod, roles: [viewer, preview]}
  - {issuer: %q, audience: planstore, claims: {project_path: example/infra, ref_protected: true}, namespaces: prod, roles: runner}
`, github.URL, gitlab.URL)
	config := "--config=" + tempFile(t, grants)
	p := on(newBucket(t, stores.Disk))
	p.refuses(t, 2, []string{"--config=" + tempFile(t, strings.Replace(grants, "runner", "writer", 1))}, "line 3", `"writer" is unknown`)
	report, _ := p.run(t, 0, "doctor", config)
	mentions(t, report, github.URL+" answers", gitlab.URL+" answers", "warn", "line 3: it trusts a name and no ID")

	gitlab.SetDown(true)
	r := p.serve(t, config)
	const plan = "/v1/namespaces/prod/layers/net/runs/main-1/attempts/0/plan.bin"
	runner := r.as(gitlab.Token(issuer.GitLabPush()))
	runner.put(plan, []byte("plan")).is(http.StatusServiceUnavailable, gitlab.URL+" answered with status 502")

	pull := program{env: append(github.ActionsEnv(issuer.GitHubPullRequest(), 5*time.Minute), "PLANSTORE_SERVER="+r.base)}
	said, _ := pull.run(t, 0, "whoami", "prod")
	mentions(t, said, github.URL+"#repo:example/infra:pull_request", "repository_id", "preview")

	gitlab.SetDown(false)
	runner.put(plan, []byte("plan")).is(http.StatusOK)
	r.logged(fields{"msg": "audit", "action": "write", "status": "200", "actor": issuer.Actor, "repository": issuer.Repository, "ref": "main"})
	listed, _ := pull.run(t, 0, "ls")
	mentions(t, listed, "prod")

	r.as(gitlab.Token(issuer.GitLabMergeRequest())).get(plan).is(http.StatusForbidden, "ref_protected")
	r.logged(fields{"status": "403", "reason": `the grant on line 3: ref_protected is "false", not "true"`})
}
