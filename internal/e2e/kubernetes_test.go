package e2e

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/planstore/planstore/internal/testenv"
	"github.com/planstore/planstore/internal/testenv/stores"
	"github.com/planstore/planstore/pkg/client"
)

// mint returns a token for the service account "namespace/name", as Burrito's pods have.
func mint(t testing.TB, kube *testenv.Kube, account string) string {
	t.Helper()
	return mintFor(t, kube, account, "burrito")
}

func mintFor(t testing.TB, kube *testenv.Kube, account string, audiences ...string) string {
	t.Helper()
	namespace, name, _ := strings.Cut(account, "/")
	kube.CreateServiceAccount(t, namespace, name)
	return kube.Token(t, namespace, name, audiences...)
}

var reviewers struct {
	sync.Mutex
	kubeconfigs map[*testenv.Kube]string
}

// reviewer returns the kubeconfig of an account that has system:auth-delegator and no more.
func reviewer(t testing.TB, kube *testenv.Kube) string {
	t.Helper()
	reviewers.Lock()
	defer reviewers.Unlock()
	if path, ok := reviewers.kubeconfigs[kube]; ok {
		return path
	}
	path := kube.KubeconfigFor(t, mintFor(t, kube, "ops/planstore"))
	kube.Apply(t, binding("ops/planstore", "", "ClusterRole", "system:auth-delegator"))
	if reviewers.kubeconfigs == nil {
		reviewers.kubeconfigs = map[*testenv.Kube]string{}
	}
	reviewers.kubeconfigs[kube] = path
	return path
}

// binding binds an account to a role in a namespace, or cluster-wide.
func binding(account, namespace, roleKind, role string) string {
	accountNamespace, name, _ := strings.Cut(account, "/")
	kind := "RoleBinding"
	if namespace == "" {
		kind = "ClusterRoleBinding"
	}
	return fmt.Sprintf(`---
apiVersion: rbac.authorization.k8s.io/v1
kind: %s
metadata: {name: %s-%s, namespace: %q}
subjects: [{kind: ServiceAccount, namespace: %[2]s, name: %[3]s}]
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: %[5]s, name: %[6]q}
`, kind, accountNamespace, name, namespace, roleKind, role)
}

func serveInCluster(t testing.TB, args ...string) (*replica, *testenv.Kube) {
	t.Helper()
	kube := cluster(t)
	args = append([]string{"--kubeconfig", reviewer(t, kube), "--admin=ops/controller", "--tenant=*/runner"}, args...)
	return on(newBucket(t, stores.Disk)).serve(t, args...), kube
}

func TestTokens(t *testing.T) {
	t.Parallel()
	server, kube := serveInCluster(t)
	good := mint(t, kube, "team-a/runner")
	for name, c := range map[string]struct {
		token  string
		status int
	}{
		"Burrito's audience":        {good, 404},
		"our audience":              {mintFor(t, kube, "team-a/runner", "planstore"), 404},
		"ours among others":         {mintFor(t, kube, "team-a/runner", "vault", "planstore"), 404},
		"with a scheme":             {"bEARER " + good, 404},
		"wrong audience":            {mintFor(t, kube, "team-a/runner", "vault"), 401},
		"the API server's audience": {mintFor(t, kube, "team-a/runner"), 401},
		"a person's static token":   {kube.Config.BearerToken, 401},
		"cut short":                 {good[:len(good)-8], 401},
		"not a token":               {"a-word-that-is-no-token", 401},
		"none":                      {"", 401},
	} {
		t.Run(name, func(t *testing.T) {
			a := server.in(t).as(c.token).get(network.plan("r1", "", "short")).is(c.status)
			if c.status == 401 && c.token != "" {
				a.is(401, "kubectl create token NAME --audience planstore")
			}
			if c.token != "" && strings.Contains(string(a.body), c.token) {
				t.Error("the answer repeats the token")
			}
		})
	}

	t.Run("only the audiences given", func(t *testing.T) {
		server, _ := serveInCluster(t, "--audience=vault")
		server.as(good).get("/v1/whoami").is(401, "--audience vault")
		server.as(mintFor(t, kube, "team-a/runner", "vault")).get("/v1/whoami").is(200)
	})

	t.Run("deleted service account", func(t *testing.T) {
		// The API server learns of a deletion a moment later, and remembers a token
		// that it accepted in that moment. So each try needs an unused one.
		var tokens []string
		for range 20 {
			tokens = append(tokens, mint(t, kube, "leaving/runner"))
		}
		c := server.in(t)
		c.as(tokens[0]).get("/v1/whoami").is(200)
		kube.DeleteServiceAccount(t, "leaving", "runner")
		next := 0
		eventually(t, "a token is refused", func() bool {
			next = min(next+1, len(tokens)-1)
			return c.as(tokens[next]).get("/v1/whoami").status == 401
		})
	})
}

func TestServerThatMayNotReview(t *testing.T) {
	t.Parallel()
	kube := cluster(t)
	kubeconfig := kube.KubeconfigFor(t, mintFor(t, kube, "ops/unbound"))
	p := on(newBucket(t, stores.Disk))
	server := p.serve(t, "--kubeconfig", kubeconfig, "--tenant=*/runner")
	server.as(mint(t, kube, "team-a/runner")).get(network.plan("r1", "", "short")).is(503, "tokenreviews", "system:auth-delegator")

	checks := p.doctor(t, 1, "--kubeconfig", kubeconfig)
	checks.has("TokenReview", "fail", "tokenreviews", "system:auth-delegator")
	checks.has("SubjectAccessReview", "fail", "subjectaccessreviews", "system:auth-delegator")

	checks = p.doctor(t, 0, "--kubeconfig", reviewer(t, kube))
	checks.has("TokenReview", "ok")
	checks.has("SubjectAccessReview", "ok")

	// A credential that is itself refused needs other advice than a binding.
	checks = p.doctor(t, 1, "--kubeconfig", kube.KubeconfigFor(t, "an-expired-credential"))
	checks.has("TokenReview", "fail", "--kubeconfig")
}

func mintWave(t testing.TB, kube *testenv.Kube) []string {
	t.Helper()
	tokens := []string{mint(t, kube, "team-a/runner")}
	for len(tokens) < 200 {
		tokens = append(tokens, kube.Token(t, "team-a", "runner", "burrito"))
	}
	return tokens
}

// wave has every token ask at once.
func wave(server *replica, tokens []string) {
	var wg sync.WaitGroup
	for _, token := range tokens {
		wg.Go(func() { server.as(token).get(network.plan("r1", "", "short")).says("No changes") })
	}
	wg.Wait()
}

func TestWaveOfNewTokens(t *testing.T) {
	t.Parallel()
	server, kube := serveInCluster(t, withMetrics)
	server.as(mint(t, kube, "team-a/runner")).store(network.plan("r1", "0", "short"), "No changes")
	tokens := mintWave(t, kube)
	wave(server, slices.Concat(tokens, tokens[:100]))

	if got := server.metric(`planstore_reviews_total{kind="token"`); got != 201 {
		t.Errorf("%v token reviews, want one for each of 201 tokens", got)
	}
	if got := server.metric(`planstore_reviews_total{kind="access"`); got != 0 {
		t.Errorf("%v access reviews, want none for tenants", got)
	}
}

// BenchmarkWaveOfNewTokens times 200 runners that start at once, until the last is served.
func BenchmarkWaveOfNewTokens(b *testing.B) {
	server, kube := serveInCluster(b)
	server.as(mint(b, kube, "team-a/runner")).store(network.plan("r1", "0", "short"), "No changes")
	for b.Loop() {
		b.StopTimer()
		tokens := mintWave(b, kube)
		server.transport.CloseIdleConnections()
		b.StartTimer()
		wave(server, tokens)
	}
	b.ReportMetric(b.Elapsed().Seconds()/float64(b.N), "s/wave")
}

func TestTenants(t *testing.T) {
	t.Parallel()
	server, kube := serveInCluster(t, "--tenant=team-b/ci", "--shared-repositories=commons")
	admin, alice, bob := server.as(mint(t, kube, "ops/controller")), server.as(mint(t, kube, "team-a/runner")), server.as(mint(t, kube, "team-b/ci"))
	alice.uploadSample(network, "r1", "0")
	bob.store(layer{"team-b", "dns"}.plan("r1", "0", "short"), "Bob's")
	for _, namespace := range []string{"team-a", "team-b", "commons"} {
		admin.store(bundle(namespace, "main", "abc"), namespace)
	}

	// Whether or not the run exists, another tenant learns nothing and changes nothing.
	for _, run := range []string{"r1", "absent"} {
		for _, path := range []string{network.plan(run, "0", "bin"), network.plan(run, "0", "short"), network.log(run, "0"), network.artifact(run, "0", "plan.json")} {
			bob.get(path).is(403)
			bob.put(path, []byte("replaced")).is(403)
		}
		for _, below := range []string{"", "/attempts", "/attempts/0/summary", "/attempts/0/changes", "/attempts/0/run.log?view=masked"} {
			bob.get(network.v1("/runs/" + run + below)).is(403)
		}
		bob.head(network.artifact(run, "0", "plan.bin")).is(403)
		bob.delete(network.v1("/runs/" + run)).is(403)
	}
	for _, path := range []string{network.v1("/runs"), network.v1("/diff"), "/v1/namespaces/team-a/layers", "/v1/namespaces/team-a/status"} {
		bob.get(path).is(403)
	}
	bob.get(layer{"team-b", "..%2Fteam-a%2Fnetwork"}.plan("r1", "0", "bin")).is(400, "layer")
	bob.get(network.artifact("r1", "0", "plan.bin") + "?namespace=team-b").is(403)
	alice.holdsSample(network, "r1")

	// An account is a tenant by its namespace and its name together.
	server.as(mint(t, kube, "team-a/ci")).get(network.plan("r1", "0", "bin")).is(403)
	server.as(mint(t, kube, "team-b/controller")).get(network.plan("r1", "0", "bin")).is(403)

	bob.get(bundle("team-b", "main", "abc")).says("team-b")
	bob.get(bundle("commons", "main", "abc")).says("commons")
	bob.get(bundle("team-a", "main", "abc")).is(403)
	bob.head(bundle("team-a", "main", "abc")).is(403)
	bob.put(bundle("team-b", "main", "abc"), nil).is(403, "may not create bundles")
	bob.get(layer{"commons", "dns"}.plan("r1", "0", "bin")).is(403)

	alice.delete(network.v1("")).is(403)
	alice.post("/v1/maintenance/gc?namespace=team-a", "").is(403)
	alice.post("/api/encrypt", `{"encryptionKey":"x"}`).is(403, "cluster-wide")
	alice.lists("/v1/namespaces", "team-a")
	bob.lists("/v1/namespaces", "team-b")
	admin.lists("/v1/namespaces", "team-a", "team-b")
}

const roles = `
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: viewer, namespace: team-a}
rules:
- {apiGroups: [planstore.io], resources: [runs], verbs: [list, get]}
- {apiGroups: [planstore.io], resources: [views], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: runner, namespace: team-a}
rules:
- {apiGroups: [planstore.io], resources: [artifacts], verbs: [get, create]}
- {apiGroups: [planstore.io], resources: [bundles], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: planstore-admin}
rules:
- {apiGroups: [planstore.io], resources: ["*"], verbs: ["*"]}
`

func TestRoles(t *testing.T) {
	t.Parallel()
	server, kube := serveInCluster(t)
	kube.CreateNamespace(t, "team-a")
	person := func(name string) caller { return server.as(mintFor(t, kube, "people/"+name, "planstore")) }
	callers := map[string]caller{"nobody": person("nobody"), "viewer": person("viewer"), "runner": person("ci"), "owner": person("owner"), "root": person("root")}
	viewer, root := callers["viewer"], callers["root"]

	// A refusal is not remembered for long, so that a new binding takes effect.
	viewer.get(network.v1("/runs")).is(403, "system:serviceaccount:people:viewer may not list runs in namespace team-a", "planstore.io")
	kube.Apply(t, roles+binding("people/ci", "team-a", "Role", "runner")+binding("people/owner", "team-a", "ClusterRole", "planstore-admin")+
		binding("people/root", "", "ClusterRole", "planstore-admin")+binding("people/viewer", "team-a", "Role", "viewer"))
	eventually(t, "the bindings work", func() bool {
		return viewer.get(network.v1("/runs")).status == 200 && root.get(layer{"team-b", "dns"}.v1("/runs")).status == 200
	})

	root.uploadSample(network, "r1", "0")
	root.uploadSample(network, "r2", "0")
	root.store(layer{"team-b", "dns"}.plan("r1", "0", "short"), "elsewhere")
	root.store(bundle("team-a", "main", "abc"), "bundle")
	for _, c := range []struct{ method, path, allowed, missing string }{
		{"GET", network.v1("/runs"), "viewer owner root", "list runs"},
		{"GET", "/v1/namespaces/team-a/status", "viewer owner root", "list runs"},
		{"GET", network.v1("/runs/r1"), "viewer owner root", "get runs"},
		{"GET", network.artifact("r1", "0", "summary"), "viewer owner root", "get runs"},
		{"GET", network.plan("r1", "", "short"), "viewer runner owner root", "get runs"},
		{"GET", network.artifact("r1", "0", "changes"), "viewer runner owner root", "get views"},
		{"GET", network.artifact("r1", "0", "run.log?view=masked"), "viewer runner owner root", "get views"},
		{"GET", network.v1("/diff?from=r1&to=r2"), "viewer runner owner root", "get views"},
		{"GET", network.plan("r1", "", "json"), "runner owner root", "get artifacts"},
		{"GET", network.log("r1", ""), "runner owner root", "get artifacts"},
		{"GET", network.artifact("r1", "0", "pretty.plan"), "runner owner root", "get artifacts"},
		{"PUT", network.plan("r3", "0", "bin"), "runner owner root", "create artifacts"},
		{"GET", bundle("team-a", "main", "abc"), "runner owner root", "get bundles"},
		{"PUT", bundleV1("team-a", "main", "def"), "owner root", "create bundles"},
		{"DELETE", network.v1("/runs/r3"), "owner root", "delete runs"},
		{"POST", "/v1/maintenance/reindex?namespace=team-a", "owner root", "create maintenance in namespace team-a"},
		{"POST", "/v1/maintenance/reindex", "root", "create maintenance cluster-wide"},
		{"GET", layer{"team-b", "dns"}.plan("r1", "", "short"), "root", "get runs in namespace team-b"},
	} {
		for name, who := range callers {
			a := who.send(c.method, c.path, nil)
			if !slices.Contains(strings.Fields(c.allowed), name) {
				a.is(403, "may not "+c.missing)
			} else if a.status/100 != 2 {
				t.Errorf("%s as %s: status %d: %s", a.request, name, a.status, a.body)
			}
		}
	}

	callers["nobody"].lists("/v1/namespaces")
	viewer.lists("/v1/namespaces", "team-a")
	root.lists("/v1/namespaces", "team-a", "team-b")
	id := decode[client.Identity](viewer.get("/v1/whoami?namespace=team-a"))
	if got := fmt.Sprint(id.Permissions); got != "[{runs list} {runs get} {views get}]" {
		t.Errorf("the viewer is told that it may %s", got)
	}

	for _, line := range []fields{
		{"action": "read", "caller": "ci", "target": "team-a/network/r1/0/plan.json", "status": "200"},
		{"action": "write", "caller": "ci", "target": "team-a/network/r3/0/plan.bin", "status": "200"},
		{"action": "delete", "caller": "owner", "target": "team-a/network/r3", "status": "204"},
		{"action": "read", "caller": "viewer", "status": "403"},
	} {
		line["msg"], line["caller"] = "audit", "system:serviceaccount:people:"+line["caller"]
		server.logged(line)
	}
}
