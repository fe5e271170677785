package testenv

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func TestKube(t *testing.T) {
	k := StartKubeOn(t, IPv6)
	k.CreateServiceAccount(t, "team", "runner")
	k.Apply(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: team}}")
	must(t, k.call(http.MethodGet, "/api/v1/namespaces/team/configmaps/settings", nil, nil))

	for audience, accepted := range map[string]bool{"https://kubernetes.default.svc": true, "planstore": false} {
		kubeconfig := k.KubeconfigFor(t, k.Token(t, "team", "runner", audience))
		out, err := exec.Command(Tool(t, "kubectl"), "--kubeconfig", kubeconfig, "get", "--raw", "/api").CombinedOutput()
		if (err == nil) != accepted {
			t.Errorf("a token for %s: %v: %s", audience, err, out)
		}
	}
	k.DeleteServiceAccount(t, "team", "runner")
	k.Stop()
	if k.call(http.MethodGet, "/readyz", nil, nil) == nil {
		t.Error("the API server answers after Stop")
	}
}

func TestTofuFindsItsProviders(t *testing.T) {
	cmd := exec.Command(Tool(t, "tofu"), "init")
	cmd.Dir, cmd.Env = t.TempDir(), append(os.Environ(), TofuEnv(t)...)
	const config = "terraform {\n required_providers {\n  random = { source = \"registry.terraform.io/hashicorp/random\" }\n }\n}\n"
	must(t, os.WriteFile(filepath.Join(cmd.Dir, "main.tf"), []byte(config), 0o600))
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("tofu init: %v\n%s", err, out)
	}
}
