// Package deploy_test checks the chart, the manifests and the monitoring files
// against Helm, a real API server and the real program.
package deploy_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/planstore/planstore/internal/testenv"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

// output returns what cmd prints, and an error that holds its standard error.
func output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s%s", cmd, err, out, &stderr)
	}
	return string(out), err
}

// bareEnv keeps the user's own cluster and settings out of reach.
func bareEnv(t *testing.T) []string {
	return []string{"HOME=" + t.TempDir(), "PATH=" + filepath.Dir(testenv.Tool(t, "helm")) + ":" + os.Getenv("PATH")}
}

func runTool(t *testing.T, tool, stdin string, args ...string) (string, error) {
	cmd := exec.Command(testenv.Tool(t, tool), args...)
	cmd.Env = bareEnv(t)
	cmd.Stdin = strings.NewReader(stdin)
	return output(cmd)
}

// template renders the release "planstore" in the namespace "plans", unless args name another.
func template(t *testing.T, values string, args ...string) (string, error) {
	return runTool(t, "helm", values, append([]string{"template", "chart", "--name-template=planstore", "--namespace=plans", "--values=-"}, args...)...)
}

func render(t *testing.T, values string, args ...string) objects {
	t.Helper()
	text, err := template(t, values, args...)
	must(t, err)
	return parse(t, text)
}

// objects holds Kubernetes objects by "Kind/name".
type objects map[string]*unstructured.Unstructured

func parse(t *testing.T, manifests string) objects {
	t.Helper()
	all := objects{}
	for decoder := yaml.NewYAMLOrJSONDecoder(strings.NewReader(manifests), 4096); ; {
		var o unstructured.Unstructured
		if err := decoder.Decode(&o.Object); errors.Is(err, io.EOF) {
			return all
		} else if err != nil {
			t.Fatalf("%v in\n%s", err, manifests)
		}
		if o.Object != nil {
			all[o.GetKind()+"/"+o.GetName()] = &o
		}
	}
}

func find[T any](t *testing.T, all objects, name string) T {
	t.Helper()
	if all[name] == nil {
		t.Fatalf("there is no %s", name)
	}
	var typed T
	must(t, json.Unmarshal([]byte(toJSON(t, all[name])), &typed))
	return typed
}

func toJSON(t *testing.T, v any) string {
	t.Helper()
	data, err := json.Marshal(v)
	must(t, err)
	return string(data)
}
