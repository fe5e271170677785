package deploy_test

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planstore/planstore/internal/testenv"
	"github.com/planstore/planstore/internal/testenv/stores"
	"github.com/planstore/planstore/pkg/client"
)

type cluster struct {
	*testenv.Kube
	cache string
}

func TestOnAPIServer(t *testing.T) {
	c := cluster{testenv.StartKube(t), t.TempDir()}
	t.Run("plain manifests", c.testManifests)
	t.Run("install and upgrade", c.testUpgrade)
	t.Run("longest release name", c.testLongName)
}

func (c cluster) kubectl(t *testing.T, stdin string, args ...string) (string, error) {
	return runTool(t, "kubectl", stdin, append([]string{"--kubeconfig", c.Kubeconfig, "--cache-dir", c.cache}, args...)...)
}

func (c cluster) apply(t *testing.T, namespace, manifests string) {
	t.Helper()
	_, err := c.kubectl(t, manifests, "apply", "--namespace", namespace, "--filename=-")
	must(t, err)
}

func (c cluster) helm(t *testing.T, values string, args ...string) {
	t.Helper()
	_, err := runTool(t, "helm", values, append(args, "--kubeconfig", c.Kubeconfig)...)
	must(t, err)
}

// get reads "Kind/name" from the API server.
func get[T any](t *testing.T, c cluster, namespace, name string) T {
	t.Helper()
	text, err := c.kubectl(t, "", "get", "--namespace", namespace, name, "--output=json")
	must(t, err)
	return find[T](t, parse(t, text), name)
}

func (c cluster) restrictedNamespace(t *testing.T, name string) {
	c.apply(t, name, "{apiVersion: v1, kind: Namespace, metadata: {name: "+name+", labels: {pod-security.kubernetes.io/enforce: restricted}}}")
}

// admit checks that the API server takes the pod, and would not with one privilege more.
func (c cluster) admit(t *testing.T, namespace string, template corev1.PodTemplateSpec) {
	t.Helper()
	pod := corev1.Pod{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.GenerateName = "trial-"
	create := func() error {
		_, err := c.kubectl(t, toJSON(t, pod), "create", "--namespace", namespace, "--filename=-")
		return err
	}
	must(t, create())
	pod.Spec.SecurityContext = nil
	if err := create(); err == nil || !strings.Contains(err.Error(), `violates PodSecurity "restricted`) {
		t.Errorf("%s does not enforce the restricted level: %v", namespace, err)
	}
}

func permissions(t *testing.T, api *client.Client, namespace string) string {
	t.Helper()
	id, err := api.WhoAmI(t.Context(), namespace)
	must(t, err)
	var all []string
	for _, p := range id.Permissions {
		all = append(all, p.Resource+":"+p.Verb)
	}
	return strings.Join(all, " ")
}

func (c cluster) testManifests(t *testing.T) {
	manifests := readFile(t, "manifests.yaml")
	c.Apply(t, manifests)
	again := strings.TrimSpace(c.Apply(t, manifests))
	if strings.Count(again, " unchanged") != len(parse(t, manifests)) {
		t.Errorf("applying again changed something:\n%s", again)
	}
	c.admit(t, "planstore", get[appsv1.Deployment](t, c, "planstore", "Deployment/planstore").Spec.Template)
	if policy := *get[corev1.Service](t, c, "planstore", "Service/planstore").Spec.IPFamilyPolicy; policy != corev1.IPFamilyPolicyPreferDualStack {
		t.Errorf("the Service is %s", policy)
	}

	// Bindings come before the server, so that no refusal is cached.
	c.restrictedNamespace(t, "team")
	c.apply(t, "team", readFile(t, "examples/runner-job.yaml"))
	roles := map[string]string{
		"viewer":   "runs:list runs:get views:get",
		"preview":  "runs:list runs:get previews:create",
		"planner":  "runs:list runs:get plans:create",
		"applier":  "runs:list runs:get views:get artifacts:get applies:create",
		"approver": "approvals:create",
		"runner":   "runs:list runs:get views:get artifacts:get artifacts:create bundles:get",
		"admin":    "runs:list runs:get runs:delete views:get artifacts:get artifacts:create bundles:get bundles:create maintenance:create",
	}
	for role := range roles {
		_, err := c.kubectl(t, "", "create", "rolebinding", role, "--namespace=team", "--clusterrole=planstore-"+role, "--serviceaccount=team:"+role)
		must(t, err)
	}
	s := c.startServer(t, "planstore", "planstore", &http.Client{})
	s.run(t, "doctor")
	for role, want := range roles {
		api := s.as(t, "team", role, "planstore")
		if here, elsewhere := permissions(t, api, "team"), permissions(t, api, "other"); here != want || elsewhere != "" {
			t.Errorf("%s may %q in its namespace and %q elsewhere; want %q and nothing", role, here, elsewhere, want)
		}
	}

	job := get[batchv1.Job](t, c, "team", "Job/planstore-example").Spec.Template
	c.admit(t, "team", job)
	s.runJob(t, "team", job.Spec)
	status, err := s.as(t, "team", "viewer", "planstore").LayerStatus(t.Context(), "team", "example")
	if err != nil || status.State != client.StateApplied || status.Plan.Inferred || status.Plan.Add != 1 {
		t.Errorf("the example Job left %s: %v", toJSON(t, status), err)
	}

	c.apply(t, "team", readFile(t, "examples/viewer-token.yaml"))
	for account, allowed := range map[string]bool{"viewer": true, "terraform-runner": false} {
		if _, err := c.kubectl(t, "", "create", "token", account, "--namespace=team", "--as=someone", "--as-group=developers"); (err == nil) != allowed {
			t.Errorf("a developer minting the token of %s: %v", account, err)
		}
	}
}

// testUpgrade goes from the default values to a bucket with TLS, encryption and gc, and back.
func (c cluster) testUpgrade(t *testing.T) {
	const namespace, name = "plans", "prod-planstore"
	upgrade := func(values string) appsv1.Deployment {
		c.helm(t, values, "upgrade", "--install", "--reset-values", "prod", "chart", "--namespace", namespace, "--values=-")
		return get[appsv1.Deployment](t, c, namespace, "Deployment/"+name)
	}
	exists := func(object string) bool {
		found, err := c.kubectl(t, "", "get", "--namespace", namespace, "--ignore-not-found", object)
		must(t, err)
		return found != ""
	}
	onVolume := func(d appsv1.Deployment) {
		t.Helper()
		if *d.Spec.Replicas != 1 || d.Spec.Strategy.Type != appsv1.RecreateDeploymentStrategyType || exists("pdb/"+name) || exists("cronjob/"+name+"-gc") {
			t.Errorf("want one replica that is recreated, with no budget and no gc; got %s", toJSON(t, d.Spec))
		}
	}
	c.restrictedNamespace(t, namespace)
	installed := upgrade("")
	onVolume(installed)

	bucket := stores.Start(t, stores.MinIO).NewBucket(t)
	httpClient := c.createSecrets(t, namespace, bucket)
	upgraded := upgrade(fmt.Sprintf(`
storage: {url: %q, credentialsSecret: credentials, encryptionKeySecret: keys}
config: {public-url: "https://plans.example.com", tenant: ["*/runner"], audience: [plans], compress: true, require-encryption: true, max-artifact-size: 100000000, layer-metrics-interval: 1s}
tls: {secretName: certificate}
serviceAccount: {annotations: {example.com/identity: plans}}
networkPolicy: {enabled: true}
monitoring: {dashboard: true, layerMetrics: true}
gc: {enabled: true, olderThan: 0s, keepPlans: 0}
verify: {enabled: true}
`, bucket.URL))
	if rolling := upgraded.Spec.Strategy.RollingUpdate; *upgraded.Spec.Replicas != 2 || rolling == nil || rolling.MaxUnavailable.IntValue() != 0 || !exists("pdb/"+name) {
		t.Errorf("want two replicas that roll without a gap, and a budget; got %s", toJSON(t, upgraded.Spec))
	}
	if installed.Spec.Template.Annotations["checksum/config"] == upgraded.Spec.Template.Annotations["checksum/config"] {
		t.Error("a new configuration would not restart the pods")
	}
	if get[corev1.ServiceAccount](t, c, namespace, "ServiceAccount/"+name).Annotations["example.com/identity"] != "plans" {
		t.Error("the service account lacks its annotation")
	}
	gc := get[batchv1.CronJob](t, c, namespace, "CronJob/"+name+"-gc").Spec.JobTemplate.Spec.Template
	c.admit(t, namespace, upgraded.Spec.Template)
	c.admit(t, namespace, gc)

	s := c.startServer(t, namespace, name, httpClient)
	if report := s.run(t, "doctor"); !strings.Contains(report, "age") || !strings.Contains(report, "zstd") {
		t.Errorf("objects are not encrypted and compressed:\n%s", report)
	}
	testGC(t, s, namespace, gc.Spec)
	verify := get[batchv1.CronJob](t, c, namespace, "CronJob/"+name+"-verify").Spec.JobTemplate.Spec.Template
	c.admit(t, namespace, verify)
	if report := s.runJob(t, namespace, verify.Spec); !strings.Contains(report, "nothing wrong") || strings.Contains(report, "Read 0") {
		t.Errorf("verify said: %s", report)
	}
	testMonitoring(t, s)

	onVolume(upgrade(""))
	c.helm(t, "", "uninstall", "prod", "--namespace", namespace)
	if exists("deployment/"+name) || exists("clusterrolebinding/"+name+"-auth-delegator") {
		t.Error("uninstalling left the server behind")
	}
	// With no controller to lift its finalizer, a deleted claim would still be listed.
	if get[corev1.PersistentVolumeClaim](t, c, namespace, "PersistentVolumeClaim/"+name).DeletionTimestamp != nil {
		t.Error("the volume's claim was deleted")
	}
}

func testGC(t *testing.T, s *server, namespace string, gc corev1.PodSpec) {
	runner := s.as(t, "team", "runner", "plans")
	var spooled []byte
	for len(spooled) < 2<<20 {
		spooled = append(spooled, rand.Text()...)
	}
	ref := func(run string) client.Ref {
		return client.Ref{Namespace: "team", Layer: "app", Run: run, Attempt: "0"}
	}
	for _, run := range []string{"old", "new"} {
		_, err := runner.PutBytes(t.Context(), ref(run), client.PlanBin, spooled)
		must(t, err)
	}
	if got := permissions(t, s.as(t, namespace, gc.ServiceAccountName, "plans"), "team"); got != "maintenance:create" {
		t.Errorf("gc's account may %q", got)
	}
	report := s.runJob(t, namespace, gc)
	if _, err := runner.Stat(t.Context(), ref("old"), client.PlanBin); !errors.Is(err, client.ErrNotFound) {
		t.Errorf("gc left the old plan (%v):\n%s", err, report)
	}
	if got, _, err := runner.GetBytes(t.Context(), ref("new"), client.PlanBin); err != nil || !bytes.Equal(got, spooled) {
		t.Errorf("the newest plan did not come back: %v", err)
	}
}

// createSecrets returns a client that trusts the certificate among them.
func (c cluster) createSecrets(t *testing.T, namespace string, bucket *stores.Bucket) *http.Client {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	subject := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.ParseIP(testenv.IPv4)}}
	certDER, err := x509.CreateCertificate(rand.Reader, subject, subject, key.Public(), key)
	must(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	cert := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}))

	identity, err := output(exec.Command(testenv.Planstore(t), "keygen"))
	must(t, err)
	credentials := map[string]string{}
	for _, v := range bucket.Env {
		name, value, _ := strings.Cut(v, "=")
		credentials[name] = value
	}
	for name, data := range map[string]map[string]string{
		"credentials": credentials,
		"keys":        {"keys.txt": identity},
		"certificate": {"tls.crt": cert, "ca.crt": cert, "tls.key": string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))},
	} {
		c.apply(t, namespace, fmt.Sprintf(`{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": %q}, "stringData": %s}`, name, toJSON(t, data)))
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(cert))
	return &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
}

// testLongName also has the API server validate the values that other tests leave unset.
func (c cluster) testLongName(t *testing.T) {
	manifests, err := template(t, `
image: {pullSecrets: [registry]}
storage: {volume: {storageClass: fast}}
gc: {enabled: true, namespace: default}
podAnnotations: {example.com/note: "1"}
podSecurityContext: {runAsUser: null, runAsGroup: null, fsGroup: null}
priorityClassName: high
nodeSelector: {pool: system}
tolerations: [{key: system, operator: Exists}]
affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone}]}}
topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: ScheduleAnyway}]
extraEnv: [{name: NO_PROXY, value: .svc}]
extraVolumes: [{name: extra, emptyDir: {}}]
extraVolumeMounts: [{name: extra, mountPath: /extra}]
`, "--namespace=default", "--name-template="+strings.Repeat("a", 48)+".long")
	must(t, err)
	created, err := c.kubectl(t, manifests, "create", "--dry-run=server", "--validate=strict", "--filename=-", "--output=name")
	must(t, err)
	if !slices.ContainsFunc(strings.Fields(created), func(name string) bool { return strings.HasPrefix(name, "rolebinding.") }) {
		t.Errorf("gc.namespace did not narrow gc's binding:\n%s", created)
	}
	for _, want := range []string{"name: \"registry\"", "fast", "example.com/note", "high", "pool", "Exists", "podAntiAffinity", "maxSkew", "NO_PROXY", "/extra"} {
		if !strings.Contains(manifests, want) {
			t.Errorf("%s is not in the manifests", want)
		}
	}
	if strings.Contains(manifests, "runAsUser") {
		t.Error("runAsUser cannot be left to the cluster")
	}
}
