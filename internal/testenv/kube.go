package testenv

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"
)

// Kube is a real API server with RBAC, and no controllers or nodes.
type Kube struct {
	// Kubeconfig is the path of the cluster admin's kubeconfig.
	Kubeconfig string
	// Config is the cluster admin's too.
	Config *rest.Config

	sandbox *Sandbox
	server  *Process
}

// StartKube starts etcd and kube-apiserver until t ends. That takes seconds, so
// share them between subtests.
func StartKube(t testing.TB) *Kube {
	t.Helper()
	return StartKubeOn(t, IPv4)
}

// StartKubeOn is StartKube with the API server on host, [IPv4] or [IPv6].
func StartKubeOn(t testing.TB, host string) *Kube {
	t.Helper()
	etcd, apiserver := Tool(t, "etcd"), Tool(t, "kube-apiserver")
	port := FreePort(t, host)
	box := NewSandbox(t)
	t.Cleanup(box.Close)

	etcdURL, peerURL := "http://"+IPv4+":"+FreePort(t, IPv4), "http://"+IPv4+":"+FreePort(t, IPv4)
	box.Start(t, nil, etcd, "--data-dir=etcd", "--listen-client-urls="+etcdURL, "--advertise-client-urls="+etcdURL,
		"--listen-peer-urls="+peerURL, "--initial-advertise-peer-urls="+peerURL, "--initial-cluster=default="+peerURL)

	token, key := rand.Text(), box.WriteFile(t, "signing.key", signingKey(t))
	services := "10.0.0.0/24"
	if host == IPv6 {
		services = "fd00::/112"
	}
	k := &Kube{sandbox: box, Config: &rest.Config{
		Host:            "https://" + net.JoinHostPort(host, port),
		BearerToken:     token,
		TLSClientConfig: rest.TLSClientConfig{CAFile: filepath.Join(box.Dir, "certs", "apiserver.crt")},
	}}
	k.server = box.Start(t, nil, apiserver, "--etcd-servers="+etcdURL, "--cert-dir=certs",
		"--bind-address="+host, "--advertise-address="+host, "--secure-port="+port, "--endpoint-reconciler-type=none",
		"--token-auth-file="+box.WriteFile(t, "tokens.csv", token+",admin,admin,system:masters\n"), "--authorization-mode=RBAC",
		"--service-account-issuer=https://kubernetes.default.svc", "--service-account-key-file="+key, "--service-account-signing-key-file="+key,
		"--service-cluster-ip-range="+services)
	k.server.Await(t, func() error { return k.call(http.MethodGet, "/readyz", nil, nil) })
	k.server.Await(t, func() error { return k.call(http.MethodGet, "/api/v1/namespaces/default", nil, nil) })
	k.Kubeconfig = k.KubeconfigFor(t, token)
	return k
}

func signingKey(t testing.TB) string {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	der, err := x509.MarshalECPrivateKey(key)
	must(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}))
}

// Stop kills the API server.
func (k *Kube) Stop() { k.server.Stop() }

// CreateNamespace creates a namespace, unless it exists.
func (k *Kube) CreateNamespace(t testing.TB, name string) {
	t.Helper()
	k.create(t, "/api/v1/namespaces", name)
}

// CreateServiceAccount creates a service account and its namespace, unless they exist.
func (k *Kube) CreateServiceAccount(t testing.TB, namespace, name string) {
	t.Helper()
	k.CreateNamespace(t, namespace)
	k.create(t, accounts(namespace), name)
}

// DeleteServiceAccount deletes a service account. The API server goes on
// accepting a token that it has just seen for up to ten seconds.
func (k *Kube) DeleteServiceAccount(t testing.TB, namespace, name string) {
	t.Helper()
	must(t, k.call(http.MethodDelete, accounts(namespace)+"/"+name, nil, nil))
}

// Token mints an hour's token for a service account. With no audiences it is
// for the API server itself.
func (k *Kube) Token(t testing.TB, namespace, name string, audiences ...string) string {
	t.Helper()
	var answer struct{ Status struct{ Token string } }
	request := map[string]map[string][]string{"spec": {"audiences": audiences}}
	must(t, k.call(http.MethodPost, accounts(namespace)+"/"+name+"/token", request, &answer))
	return answer.Status.Token
}

// KubeconfigFor writes a kubeconfig that presents token, and returns its path.
func (k *Kube) KubeconfigFor(t testing.TB, token string) string {
	t.Helper()
	return k.sandbox.WriteFile(t, "kubeconfig-"+rand.Text(), fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: test
contexts: [{name: test, context: {cluster: test, user: test}}]
clusters: [{name: test, cluster: {server: %q, certificate-authority: %q}}]
users: [{name: test, user: {token: %q}}]
`, k.Config.Host, k.Config.CAFile, token))
}

// Apply applies YAML manifests as the admin, and returns what kubectl printed.
func (k *Kube) Apply(t testing.TB, manifests string) string {
	t.Helper()
	cmd := exec.Command(Tool(t, "kubectl"), "--kubeconfig", k.Kubeconfig, "--cache-dir", filepath.Join(k.sandbox.Dir, "cache"), "apply", "-f", "-")
	cmd.Stdin = strings.NewReader(manifests)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("kubectl apply: %v\n%s", err, out)
	}
	return string(out)
}

func accounts(namespace string) string { return "/api/v1/namespaces/" + namespace + "/serviceaccounts" }

func (k *Kube) create(t testing.TB, collection, name string) {
	t.Helper()
	err := k.call(http.MethodPost, collection, map[string]map[string]string{"metadata": {"name": name}}, nil)
	if err != nil && k.call(http.MethodGet, collection+"/"+name, nil, nil) != nil {
		t.Fatal(err)
	}
}

// call sends in and decodes the answer into out. Either may be nil.
func (k *Kube) call(method, path string, in, out any) error {
	var body bytes.Buffer
	if in != nil {
		if err := json.NewEncoder(&body).Encode(in); err != nil {
			return err
		}
	}
	req, err := http.NewRequest(method, k.Config.Host+path, &body)
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	// The certificate is read each time: a starting server is still writing it.
	config := rest.CopyConfig(k.Config)
	config.Timeout, config.CAFile = time.Minute, ""
	if config.CAData, err = os.ReadFile(k.Config.CAFile); err != nil {
		return err
	}
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return err
	}
	res, err := client.Do(req)
	if err != nil {
		return err
	}
	defer res.Body.Close()
	answer, err := io.ReadAll(res.Body)
	switch {
	case err != nil:
		return err
	case res.StatusCode >= 300:
		return fmt.Errorf("%s %s: %s: %s", method, path, res.Status, answer)
	case out != nil:
		return json.Unmarshal(answer, out)
	}
	return nil
}
