package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/planstore/planstore/internal/testenv"
	"github.com/planstore/planstore/pkg/client"
)

// burritoCRD is a stand-in for one of Burrito's, which keeps any field.
const burritoCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[2]s.config.terraform.padok.cloud}
spec:
  group: config.terraform.padok.cloud
  scope: Namespaced
  names: {kind: %[1]s, plural: %[2]s}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---`

const burritoObjects = `
apiVersion: config.terraform.padok.cloud/v1alpha1
kind: TerraformRepository
metadata: {name: repo, namespace: team-a}
spec: {overrideRunnerSpec: {serviceAccountName: burrito-runner}}
---
apiVersion: config.terraform.padok.cloud/v1alpha1
kind: TerraformRun
metadata: {name: app-apply-x, namespace: team-a}
spec: {action: apply, layer: {name: app, namespace: team-a, revision: 0123456789abcdef}, artifact: {run: app-plan-w, attempt: "2"}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: runner, namespace: team-a}
rules: [{apiGroups: [config.terraform.padok.cloud], resources: [terraformruns], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: runner, namespace: team-a}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: runner}
subjects: [{kind: ServiceAccount, name: burrito-runner}]`

// TestBurritoPod patches a repository with the example, and runs the containers
// that it describes as processes.
func TestBurritoPod(t *testing.T) {
	t.Parallel()
	kube := testenv.StartKube(t)
	b := newProtectedBench(t, "db")
	kubectl := func(args ...string) string {
		return b.command(testenv.Tool(t, "kubectl"), append([]string{"--kubeconfig", kube.Kubeconfig, "-n", "team-a"}, args...)...).exits(0).stdout.String()
	}
	kube.CreateServiceAccount(t, "team-a", "burrito-runner")
	kube.CreateServiceAccount(t, "team-a", "powerless")
	kube.Apply(t, fmt.Sprintf(burritoCRD, "TerraformRun", "terraformruns")+fmt.Sprintf(burritoCRD, "TerraformRepository", "terraformrepositories"))
	kubectl("wait", "--for=condition=established", "crd", "--all", "--timeout=2m")
	kube.Apply(t, burritoObjects)

	var spec struct {
		corev1.Container
		ServiceAccountName string
		InitContainers     []corev1.Container
	}
	patched := kubectl("patch", "terraformrepository", "repo", "--type", "merge", "-o", "jsonpath={.spec.overrideRunnerSpec}",
		"--patch-file", filepath.Join(testenv.Root(t), "deploy", "examples", "burrito-live-logs.yaml"))
	if err := json.Unmarshal([]byte(patched), &spec); err != nil || spec.ServiceAccountName != "burrito-runner" {
		t.Fatalf("%v after the patch: %s", err, patched)
	}
	mounted := func(mounts []corev1.VolumeMount, args ...string) []string {
		for i := range args {
			args[i] = strings.Replace(args[i], mounts[0].MountPath, filepath.Join(b.dir, mounts[0].Name), 1)
		}
		return args
	}
	b.planstore(mounted(spec.InitContainers[0].VolumeMounts, spec.InitContainers[0].Args...)...).exits(0)
	argv := mounted(spec.VolumeMounts, slices.Concat(spec.Command, spec.Args)...)

	pod := strings.Repeat("a", 62) + "-x7k2p"
	b.write("burrito", "#!/bin/sh\necho \"burrito $*\"; "+untilGo+"; exit 4")
	b.env = append(b.env, "PATH="+b.dir+":"+os.Getenv("PATH"), "PLANSTORE_SERVER=", "HOSTNAME="+pod[:62],
		"KUBECONFIG="+kube.KubeconfigFor(t, kube.Token(t, "team-a", "burrito-runner")),
		"BURRITO_DATASTORE_HOSTNAME="+strings.TrimPrefix(b.front.URL, "http://"), "BURRITO_RUNNER_ACTION=apply",
		"BURRITO_RUNNER_LAYER_NAMESPACE=team-a", "BURRITO_RUNNER_LAYER_NAME=app", "BURRITO_RUNNER_RUN=app-apply-x")
	setAttempts := func(attempts string) {
		kubectl("patch", "terraformrun", "app-apply-x", "--subresource", "status", "--type", "merge", "-p", `{"status":{"attempts":[`+attempts+`]}}`)
	}

	// The pod starts before the controller has listed it.
	const earlier = `{"podName":"earlier","number":0}`
	setAttempts(earlier)
	p := b.command(argv[0], argv[1:]...).start()
	setAttempts(earlier + `,{"podName":"` + pod + `","number":1}`)
	p.says("Recording team-a/app/app-apply-x/1")
	b.await("the live log", func() bool { return b.log("app-apply-x") == "burrito runner start\n" })
	b.write("go", "")
	p.exits(4)
	record := b.wantRecord("app-apply-x", client.Failed, 4)
	if record.Action != client.KindApply || record.Commit != "0123456789abcdef" || record.Plan == nil || *record.Plan != (client.PlanSource{Run: "app-plan-w", Attempt: 2}) {
		t.Errorf("the record is %+v", record)
	}

	// On a protected layer, an apply that is not approved does not start.
	sound := slices.Clip(b.env)
	b.replaying("sample-run")
	b.withTool("plan", "team-a/db/app-plan-w/2", "--server", b.front.URL).exits(0)
	b.env = append(sound, "BURRITO_RUNNER_LAYER_NAME=db")
	p = b.command(argv[0], argv[1:]...).exits(1).says("nothing was applied").says("approv")
	if _, err := b.api.Run(t.Context(), "team-a", "db", "app-apply-x"); !errors.Is(err, client.ErrNotFound) || p.stdout.String() != "" {
		t.Errorf("the refused pod printed %q, and its run gives %v", &p.stdout, err)
	}

	for fault, want := range map[string]string{
		"KUBECONFIG=" + kube.KubeconfigFor(t, kube.Token(t, "team-a", "powerless")): "get terraformruns",
		"KUBECONFIG=":                 "no kubeconfig",
		"BURRITO_RUNNER_RUN=absent":   "not found",
		"BURRITO_DATASTORE_HOSTNAME=": "BURRITO_DATASTORE_HOSTNAME is not set",
	} {
		b.env = append(sound, fault)
		b.command(argv[0], argv[1:]...).exits(4).says("burrito runner start").says(want)
	}
}
