package e2e

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"github.com/go-jose/go-jose/v4"

	"github.com/planstore/planstore/internal/testenv"
	"github.com/planstore/planstore/internal/testenv/stores"
	"github.com/planstore/planstore/pkg/client"
)

// peopleRoles lets reviewers see shop and payments masked, and operators read shop raw.
const peopleRoles = `
apiVersion: v1
kind: List
items:
  - {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: pages-viewer}, rules: [
      {apiGroups: [planstore.io], resources: [runs, views], verbs: [get, list]}]}
  - {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: pages-reader}, rules: [
      {apiGroups: [planstore.io], resources: [runs, artifacts], verbs: [get, list]}]}
  - {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: viewers, namespace: shop},
      roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: pages-viewer}, subjects: [{kind: Group, name: "oidc:reviewers"}]}
  - {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: viewers, namespace: payments},
      roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: pages-viewer}, subjects: [{kind: Group, name: "oidc:reviewers"}]}
  - {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: readers, namespace: shop},
      roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: pages-reader}, subjects: [{kind: User, name: "oidc:operator@example.com"}]}
`

// briefly is how long some accounts' tokens last.
const briefly = 8 * time.Second

// An office is what people meet: a provider, and two replicas behind a proxy
// that sends each request to the next of them.
type office struct {
	t        *testing.T
	url      string
	browser  context.Context
	provider *testenv.Process
	issuer   string
	key      *rsa.PrivateKey
	// ci is an admin's client, and ciToken its token.
	ci      *client.Client
	ciToken string

	program program
	flags   []string

	mu       sync.Mutex
	replicas [2]*replica
	all      []*replica // with those that have been replaced
	requests []string
}

// newOffice has all but the replicas, which start with o.flags.
func newOffice(t *testing.T, store string) *office {
	o := &office{t: t, browser: startBrowser(t), program: on(newBucket(t, store))}
	proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: o.route, FlushInterval: -1, ErrorLog: log.New(t.Output(), "", 0)})
	t.Cleanup(func() {
		proxy.CloseClientConnections()
		proxy.Close()
	})
	o.url = proxy.URL
	secret := rand.Text()
	o.startProvider(secret)
	o.flags = []string{
		"--public-url=" + o.url, "--lost-after=1h",
		"--oidc-issuer=" + o.issuer, "--oidc-client-id=planstore", "--oidc-client-secret-file=" + tempFile(t, secret+"\n"),
	}
	return o
}

// openOffice returns an office in a cluster, whose people have peopleRoles.
func openOffice(t *testing.T) *office {
	o := newOffice(t, stores.MinIO)
	kube := cluster(t)
	for _, namespace := range []string{"shop", "payments"} {
		kube.CreateNamespace(t, namespace)
	}
	kube.CreateServiceAccount(t, "ci", "deploy")
	kube.Apply(t, peopleRoles)

	o.flags = append(o.flags, "--kubeconfig="+kube.Kubeconfig, "--admin=ci/deploy")
	o.restart(0)
	o.restart(1)

	var err error
	o.ciToken = kube.Token(t, "ci", "deploy", "planstore")
	o.ci, err = client.New(o.url, client.Options{Token: client.StaticToken(o.ciToken)})
	must(t, err)
	return o
}

func (o *office) route(r *httputil.ProxyRequest) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.requests = append(o.requests, r.In.RequestURI)
	target, _ := url.Parse(o.replicas[len(o.requests)%2].base)
	r.SetURL(target)
	r.Out.Host = r.In.Host
}

// restart puts a new replica in the place of one, and returns the old one, still running.
func (o *office) restart(i int) (old *replica) {
	fresh := o.program.serve(o.t, o.flags...)
	o.mu.Lock()
	defer o.mu.Unlock()
	old = o.replicas[i]
	o.replicas[i] = fresh
	o.all = append(o.all, fresh)
	return old
}

// logs returns what every replica has logged, and every address that the proxy saw.
func (o *office) logs() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	text := strings.Join(o.requests, "\n")
	for _, r := range o.all {
		text += "\n" + r.log()
	}
	return text
}

func (o *office) audited(want fields) bool {
	for line := range strings.Lines(o.logs()) {
		if found := parseLogLine(line); found["msg"] == "audit" && found.has(want) {
			return true
		}
	}
	return false
}

func (o *office) startProvider(clientSecret string) {
	t := o.t
	var err error
	o.key, err = rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	o.issuer = "http://127.0.0.1:" + testenv.FreePort(t, testenv.IPv4)

	var groups []string
	for range 300 {
		groups = append(groups, rand.Text())
	}
	type claims map[string]any
	callback := []string{o.url + "/ui/-/callback"}
	member := func(name string) claims {
		return claims{"email": name + "@example.com", "email_verified": true, "groups": []string{"reviewers"}}
	}
	brief := briefly.Seconds()
	config, err := json.Marshal(claims{
		"module": npmFile(t, "oidc-provider/lib/index.js"), "issuer": o.issuer, "key": jose.JSONWebKey{Key: o.key, KeyID: "1"},
		"clients": []claims{
			{"client_id": "planstore", "client_secret": clientSecret, "redirect_uris": callback, "grant_types": []string{"authorization_code", "refresh_token"}},
			// As Keycloak does, the provider offers the scope groups, and refuses it to this client.
			{"client_id": "no-groups", "client_secret": clientSecret, "redirect_uris": callback, "scope": "openid email"},
		},
		"tokens": claims{
			"renewed": claims{"id": brief, "access": brief, "refresh": true},
			"leaving": claims{"id": brief, "access": brief, "refresh": true},
			"vouched": claims{"id": brief},
			"lapsing": claims{"id": brief, "access": brief},
		},
		"accounts": claims{
			"reviewer":   claims{"email": "reviewer@example.com", "email_verified": true, "groups": append(groups, "reviewers")},
			"operator":   claims{"email": "operator@example.com", "email_verified": true},
			"newcomer":   claims{"email": "newcomer@example.com", "email_verified": true},
			"unverified": claims{"email": "operator@example.com", "email_verified": false},
			"renewed":    member("renewed"),
			"leaving":    member("leaving"),
			"vouched":    member("vouched"),
			"lapsing":    member("lapsing"),
			"overage": claims{
				"email": "overage@example.com", "email_verified": true,
				"_claim_names": claims{"groups": "src1"}, "_claim_sources": claims{"src1": claims{"endpoint": o.issuer + "/groups"}},
			},
		},
	})
	must(t, err)
	box := testenv.NewSandbox(t)
	t.Cleanup(box.Close)
	script := filepath.Join(testenv.Root(t), "internal", "e2e", "testdata", "provider.mjs")
	o.provider = box.Start(t, nil, testenv.Tool(t, "node"), script, box.WriteFile(t, "provider.json", string(config)))
	o.provider.Await(t, func() error {
		response, err := http.Get(o.issuer + "/.well-known/openid-configuration")
		if err == nil {
			response.Body.Close()
		}
		return err
	})
}

// idToken returns an ID token of the operator's, signed with key.
func (o *office) idToken(key *rsa.PrivateKey, lifetime time.Duration) string {
	return oidctest.SignIDToken(key, "1", oidc.RS256, fmt.Sprintf(
		`{"iss":%q,"aud":"planstore","sub":"operator","exp":%d,"email":"operator@example.com","email_verified":true}`, o.issuer, time.Now().Add(lifetime).Unix()))
}

// arrive opens a page in a new tab, and goes through the provider as account.
func (o *office) arrive(t *testing.T, account, path string) *tab {
	t.Helper()
	b := newTab(t, o.browser, o.url)
	if status := b.open(path); status != http.StatusUnauthorized {
		t.Fatalf("%s answers %d to somebody who is signed out", path, status)
	}
	b.click("#provider")
	b.typeInto("#account", account)
	b.click("#allow")
	b.until("location.origin === %q", o.url)
	return b
}
