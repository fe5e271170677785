package deploy_test

import (
	"encoding/json"
	"maps"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/planstore/planstore/internal/testenv"
)

const production = "examples/production-values.yaml"

func TestLint(t *testing.T) {
	for _, values := range []string{"chart/values.yaml", production} {
		_, err := runTool(t, "helm", "", "lint", "--strict", "chart", "--values", values)
		must(t, err)
	}
}

func TestManifestsAreAFreshRender(t *testing.T) {
	cmd := exec.Command("../scripts/render-manifests")
	cmd.Env = bareEnv(t)
	fresh, err := output(cmd)
	must(t, err)
	if fresh != readFile(t, "manifests.yaml") {
		t.Error("manifests.yaml differs from the chart; run make manifests")
	}
}

func TestBadValuesAreRefused(t *testing.T) {
	for values, want := range map[string]string{
		"replicas: 2":     "set storage.url",
		"replicaCount: 1": "replicaCount",
		"{replicas: 2, storage: {url: /var/lib/planstore}}": "url",
		"storage: {url: 's3://key:secret@plans'}":           "url",
		"config: {storage: /elsewhere}":                     "storage",
		"config: {auth: local}":                             "auth",
		"config: {admin: ['*/root']}":                       "admin",
		"config: {audience: []}":                            "audience",
		"scratchSize: 9GB":                                  "scratchSize",
		"tls: {issuerRef: {kind: Issuer}}":                  "name",
		"gc: {keepPlans: -1}":                               "keepPlans",
		"gc: {olderThan: 30}":                               "olderThan",
		"gc: {enabled: true, idleLayers: 0}":                "go together",
		"gc: {enabled: true, layerPattern: '*'}":            "go together",
	} {
		if _, err := template(t, values); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error about %s", values, err, want)
		}
	}
}

func configOf(t *testing.T, all objects) map[string]any {
	t.Helper()
	var config map[string]any
	must(t, yaml.Unmarshal([]byte(find[corev1.ConfigMap](t, all, "ConfigMap/planstore").Data["config.yaml"]), &config))
	return config
}

func TestEveryFlagOfServeHasAValue(t *testing.T) {
	var schema struct {
		Properties struct {
			Config struct{ Properties map[string]json.RawMessage }
		}
	}
	must(t, json.Unmarshal([]byte(readFile(t, "chart/values.schema.json")), &schema))
	covered := []string{"help", "config", "kubeconfig", "burrito-config"} // which mean nothing in this chart
	covered = slices.AppendSeq(covered, maps.Keys(schema.Properties.Config.Properties))
	covered = slices.AppendSeq(covered, maps.Keys(configOf(t, render(t, "", "--values", production))))
	slices.Sort(covered)
	covered = slices.DeleteFunc(slices.Compact(covered), func(key string) bool { return key == "grants" || key == "protect" }) // which have no flag
	if flags := flagsOf(t, "serve"); !slices.Equal(covered, flags) {
		t.Errorf("the chart has %v\nserve has %v", covered, flags)
	}
}

// flagsOf returns the sorted flags in a command's help, up to those that find the server.
func flagsOf(t *testing.T, command string) (flags []string) {
	help, err := output(exec.Command(testenv.Planstore(t), command, "--help"))
	must(t, err)
	help, _, _ = strings.Cut(help, "  --json ")
	for _, match := range regexp.MustCompile(`(?m)^  (?:-\w,|   ) --([\w-]+)`).FindAllStringSubmatch(help, -1) {
		flags = append(flags, match[1])
	}
	slices.Sort(flags)
	return flags
}

func TestLimitsFollowSizes(t *testing.T) {
	for _, c := range []struct {
		values, memory, spool string
		grace                 int64
	}{
		{"", "819MiB", "8294MiB", 310},
		{"{resources: {limits: {memory: 2.5Gi}}, scratchSize: 1000Mi, shutdown: {delaySeconds: 0}}", "2048MiB", "900MiB", 305},
		{"{resources: {limits: {memory: 2G}}, scratchSize: 1Ti, shutdown: {timeoutSeconds: 0}}", "1525MiB", "943718MiB", 10},
		{"resources: {limits: null}", "", "8294MiB", 310},
	} {
		all := render(t, c.values)
		pod := find[appsv1.Deployment](t, all, "Deployment/planstore").Spec.Template.Spec
		memory, spool, grace := variable(pod.Containers[0], "GOMEMLIMIT"), configOf(t, all)["spool-limit"], *pod.TerminationGracePeriodSeconds
		if memory != c.memory || spool != c.spool || grace != c.grace {
			t.Errorf("got GOMEMLIMIT %q, spool-limit %q and a grace of %d for %+v", memory, spool, grace, c)
		}
	}
}

func variable(c corev1.Container, name string) string {
	for _, v := range c.Env {
		if v.Name == name {
			return v.Value
		}
	}
	return ""
}

func TestGCArguments(t *testing.T) {
	if render(t, "")["CronJob/planstore-gc"] != nil {
		t.Error("gc is on by default")
	}
	argsOf := func(values string, more ...string) string {
		job := find[batchv1.CronJob](t, render(t, values, append(more, "--set=gc.enabled=true")...), "CronJob/planstore-gc")
		return strings.Join(job.Spec.JobTemplate.Spec.Template.Spec.Containers[0].Args, " ")
	}
	everything := argsOf("gc: {namespace: team, dryRun: true, includeImported: true, olderThan: 0s, keepPlans: 0, keepApplies: '0', keepFailed: 0, idleLayers: 0, layerPattern: '*-pr-*', oldBundles: 0s}")
	for _, c := range []struct{ got, want string }{
		{argsOf(""), "gc --keep-applies=all --keep-failed=10 --keep-plans=10 --older-than=30d"},
		{argsOf("gc: {keepPlans: 2000000, keepApplies: null}", "--set=gc.keepFailed=0,gc.olderThan=0"), "gc --keep-failed=0 --keep-plans=2000000 --older-than=0"},
		{everything, "gc team --idle-layers=0 --keep-applies=0 --keep-failed=0 --keep-plans=0 --layer-pattern=*-pr-* --old-bundles=0s --older-than=0s --include-imported --dry-run"},
	} {
		if c.got != c.want {
			t.Errorf("got  %s\nwant %s", c.got, c.want)
		}
	}
	for _, flag := range flagsOf(t, "gc") {
		if !strings.Contains(everything, " --"+flag) {
			t.Errorf("no value sets --%s", flag)
		}
	}
}

type certificate struct {
	Spec struct {
		SecretName string
		DNSNames   []string
	}
}

func TestCertificateNamesTheService(t *testing.T) {
	all := render(t, "{clusterDomain: corp.example, tls: {issuerRef: {name: ca}}}")
	got := find[certificate](t, all, "Certificate/planstore").Spec
	if want := []string{"planstore", "planstore.plans", "planstore.plans.svc", "planstore.plans.svc.corp.example"}; !slices.Equal(got.DNSNames, want) {
		t.Errorf("got %v, want %v", got.DNSNames, want)
	}
	volumes := find[appsv1.Deployment](t, all, "Deployment/planstore").Spec.Template.Spec.Volumes
	if !slices.ContainsFunc(volumes, func(v corev1.Volume) bool { return v.Secret != nil && v.Secret.SecretName == got.SecretName }) {
		t.Errorf("the pod does not mount %s", got.SecretName)
	}
}

func TestSelectorsTellTheServerFromGC(t *testing.T) {
	all := render(t, "", "--values", production, "--set-json", `{"podLabels":{"app.kubernetes.io/component":"mine"},"networkPolicy":{"clients":[],"scrapers":[]}}`)
	server := find[appsv1.Deployment](t, all, "Deployment/planstore").Spec.Template.Labels
	gc := find[batchv1.CronJob](t, all, "CronJob/planstore-gc").Spec.JobTemplate.Spec.Template.Labels
	selects := func(selector, set map[string]string) bool {
		return labels.SelectorFromSet(selector).Matches(labels.Set(set))
	}
	type selecting struct {
		Spec struct{ Selector metav1.LabelSelector }
	}

	service, policy := find[corev1.Service](t, all, "Service/planstore"), find[networkingv1.NetworkPolicy](t, all, "NetworkPolicy/planstore").Spec
	for kind, selector := range map[string]map[string]string{
		"Service":             service.Spec.Selector,
		"NetworkPolicy":       policy.PodSelector.MatchLabels,
		"PodDisruptionBudget": find[selecting](t, all, "PodDisruptionBudget/planstore").Spec.Selector.MatchLabels,
	} {
		if !selects(selector, server) || selects(selector, gc) {
			t.Errorf("the %s selects %v, which is not the server alone", kind, selector)
		}
	}
	if !selects(find[selecting](t, all, "ServiceMonitor/planstore").Spec.Selector.MatchLabels, service.Labels) {
		t.Error("the ServiceMonitor misses the Service")
	}
	if len(policy.Ingress) != 1 || len(policy.Ingress[0].From) != 1 || !selects(policy.Ingress[0].From[0].PodSelector.MatchLabels, gc) {
		t.Errorf("with no peers the policy should admit only gc: %s", toJSON(t, policy.Ingress))
	}
}

func TestClientNeedsOnlyTheStandardLibrary(t *testing.T) {
	compiled, err := output(exec.Command("go", "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", "../pkg/client"))
	must(t, err)
	if packages := strings.Fields(compiled); len(packages) != 2 || !strings.HasSuffix(packages[0], "/pkg/api") {
		t.Errorf("importing pkg/client compiles %v", packages)
	}
}
