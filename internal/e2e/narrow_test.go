package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/planstore/planstore/internal/testenv"
	"github.com/planstore/planstore/internal/testenv/issuer"
	"github.com/planstore/planstore/internal/testenv/stores"
	"github.com/planstore/planstore/pkg/client"
)

const pipelineGrants = `grants:
  - {issuer: %[1]q, audience: ci, claims: {repository_id: "4711", event_name: pull_request}, namespaces: [prod], roles: [preview]}
  - {issuer: %[1]q, audience: ci, claims: {repository_id: "4711", event_name: push}, namespaces: [prod], roles: [planner]}
  - {issuer: %[1]q, audience: ci, claims: {repository_id: "4711", ref: refs/heads/main, environment: prod}, namespaces: [prod], roles: [applier]}
  - {issuer: %[1]q, audience: planstore, claims: {project_id: "4711", ref_protected: true}, namespaces: [prod], roles: [planner]}
`

// A lossyFront passes requests on to a server that may be replaced, and loses the
// first answer to each write, so that every one is sent again.
type lossyFront struct {
	behind atomic.Pointer[replica]
	lost   sync.Map
}

func (f *lossyFront) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	target, _ := url.Parse(f.behind.Load().base)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	proxy.ModifyResponse = func(*http.Response) error {
		_, again := f.lost.LoadOrStore(r.Method+r.URL.Path+r.Header.Get("Content-Digest"), true)
		if !again && r.Method != http.MethodGet {
			return http.ErrAbortHandler
		}
		return nil
	}
	proxy.ServeHTTP(w, r)
}

func TestAPipelineUnderTheNarrowRoles(t *testing.T) {
	t.Parallel()
	tofu, dir, github := testenv.Tool(t, "tofu"), t.TempDir(), issuer.Start(t)
	bucket, config := newBucket(t, stores.Disk), tempFile(t, fmt.Sprintf(pipelineGrants, github.URL))
	var front lossyFront
	restart := func() *replica {
		front.behind.Store(on(bucket).serve(t, "--auth=local", "--config", config, "--lost-after=2s"))
		return front.behind.Load()
	}
	server := restart()
	listener := httptest.NewServer(&front)
	t.Cleanup(listener.Close)

	must(t, os.WriteFile(filepath.Join(dir, "main.tf"), []byte(`resource "terraform_data" "slow" {
  provisioner "local-exec" { command = "echo before | tr a-z A-Z; until [ -e go ]; do sleep 0.1; done; echo after | tr a-z A-Z" }
}`), 0o600))
	runTofu := func(args ...string) {
		cmd := exec.Command(tofu, args...)
		cmd.Dir = dir
		cmd.Env = append(os.Environ(), testenv.TofuEnv(t)...)
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("tofu %s: %v\n%s", args, err, out)
		}
	}
	runTofu("init")
	with := func(env ...string) program {
		// Providers' sockets need a short path.
		return program{env: slices.Concat(testenv.TofuEnv(t), env, []string{"PLANSTORE_SERVER=" + listener.URL, "TMPDIR=/tmp"})}
	}
	const tokenLife = 8 * time.Second
	job := func(claims issuer.Claims) program { return with(github.ActionsEnv(claims, tokenLife)...) }
	deploy := func() program {
		return job(issuer.GitHubPush().With(issuer.Claims{"event_name": "workflow_dispatch", "environment": "prod"}))
	}
	line := func(words string) []string {
		return append(strings.Fields(words), "--audience=ci", "--tool", tofu, "--dir", dir)
	}
	net := layer{"prod", "net"}
	record := func(run string) client.Record {
		return decode[client.Record](server.get(net.artifact(run, "0", "record")).is(200))
	}

	stdout, _ := job(issuer.GitHubPullRequest()).run(t, 0, "whoami", "prod", "--audience=ci")
	mentions(t, stdout, "preview in prod", "create previews", "repository_id", "pull_request")
	_, stderr := job(issuer.GitHubPullRequest()).run(t, 1, line("plan prod/net/pr")...)
	mentions(t, stderr, "--speculative")
	job(issuer.GitHubPullRequest()).run(t, 0, line("plan prod/net/pr --speculative")...)
	job(issuer.GitHubPush()).run(t, 0, line("plan prod/net/main")...)
	job(issuer.GitHubPush()).run(t, 1, line("apply prod/net/main --run by-the-planner")...)

	// The apply outlives its token and the server, is lost, has its log sealed, and comes back.
	var output strings.Builder
	apply := deploy().command(t.Context(), t, line("apply prod/net/main --run a"))
	apply.Stdout = &output
	apply.Stderr = &output
	must(t, apply.Start())
	began := time.Now()
	goOn := func() { must(t, os.WriteFile(filepath.Join(dir, "go"), nil, 0o600)) }
	t.Cleanup(goOn)
	log := func() string { return string(server.get(net.artifact("a", "0", "run.log")).body) }
	eventually(t, "the provisioner is heard", func() bool { return strings.Contains(log(), "BEFORE") })
	server.kill()
	server = restart()
	eventually(t, "the apply is lost, and its first token has ended", func() bool { return time.Since(began) > tokenLife && record("a").State == client.Lost })
	server.job("gc?namespace=prod")
	goOn()
	if err := apply.Wait(); err != nil || strings.Contains(output.String(), "ERROR") {
		t.Fatalf("the apply: %v\n%s", err, &output)
	}
	mentions(t, log(), "BEFORE", "AFTER", "Apply complete")

	gitlab := with("PLANSTORE_TOKEN=" + github.Token(issuer.GitLabPush()))
	runTofu("plan", "-out=saved")
	gitlab.run(t, 0, "push", "prod/net/pushed", filepath.Join(dir, "saved"), "--tool", tofu, "--log", filepath.Join(dir, "main.tf"))
	stdout, _ = gitlab.run(t, 0, "exec", "prod/net/wrapped", "--action=plan", "--", "sh", "-c", `echo "the token is ${PLANSTORE_TOKEN:-hidden}"`)
	mentions(t, stdout, "the token is hidden")
	deploy().run(t, 0, "exec", "prod/net/by-hand", "--action=apply", "--audience=ci", "--", "echo", "done")

	for _, run := range []string{"pr", "main", "a", "pushed", "wrapped", "by-hand"} {
		if got := record(run); got.State != client.Succeeded || got.Actor != issuer.Actor || got.Repository != issuer.Repository {
			t.Errorf("%s has the record %+v", run, got)
		}
		server.get(net.artifact(run, "1", "record")).is(404)
	}
	server.get(net.artifact("by-the-planner", "0", "record")).is(404)
}

func TestNarrowPermissionsInRBAC(t *testing.T) {
	t.Parallel()
	server, kube := serveInCluster(t)
	records := map[string]string{
		"previews": `{"action":"plan","state":"%s","speculative":true}`,
		"plans":    `{"action":"plan","state":"%s"}`,
		"applies":  `{"action":"apply","state":"%s"}`,
	}
	net := layer{"narrow", "net"}
	for resource := range records {
		account := "narrow/" + resource
		c := server.as(mint(t, kube, account))
		kube.Apply(t, fmt.Sprintf(`apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: %s, namespace: narrow}
rules: [{apiGroups: [planstore.io], resources: [%[1]s], verbs: [create]}]
`, resource)+binding(account, "narrow", "Role", resource))
		eventually(t, "the binding counts", func() bool { return strings.Contains(string(c.get("/v1/whoami").body), `"resource":"`+resource) })

		for kind, record := range records {
			run := resource + "-" + kind
			begin := c.put(net.artifact(run, "0", "record"), fmt.Appendf(nil, record, "running"))
			if kind != resource && run != "plans-previews" {
				begin.is(403)
				continue
			}
			begin.is(200)
			c.store(net.log(run, "0"), "text")
			c.store(net.artifact(run, "0", "record"), fmt.Sprintf(record, "succeeded"))
			c.put(net.log(run, "0"), []byte("other text")).is(403, "has ended")
			c.put(network.artifact(run, "0", "record"), fmt.Appendf(nil, record, "running")).is(403)
		}
	}
}
