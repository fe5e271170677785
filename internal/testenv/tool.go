// Package testenv gives tests real programs and servers, all on loopback. The
// object stores are in the sub-package stores, which links the cloud SDKs.
package testenv

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

// Root returns the directory that holds go.mod.
func Root(t testing.TB) string {
	t.Helper()
	for dir := startDir; ; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
		if dir == filepath.Dir(dir) {
			t.Fatalf("no go.mod above %s; run the tests from a checkout", startDir)
		}
	}
}

// startDir is read before any test can change directory.
var startDir, _ = os.Getwd()

// Tool returns the path of a program in .tools or on PATH, or skips the test.
func Tool(t testing.TB, name string) string {
	t.Helper()
	tools := filepath.Join(Root(t), ".tools")
	for _, candidate := range []string{
		filepath.Join(tools, "conda", "bin", name),
		filepath.Join(tools, "debian", "bin", name),
		filepath.Join(tools, "npm", "node_modules", ".bin", name),
		name,
	} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	Skip(t, name+" is not installed")
	return ""
}

// Skip skips the test, and notes why in the file that PLANSTORE_TEST_SKIPS
// names. With CI=true it fails the test instead.
func Skip(t testing.TB, why string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s, and CI=true allows no skips; scripts/install-tools installs the test programs", why)
	}
	if path := os.Getenv("PLANSTORE_TEST_SKIPS"); path != "" {
		f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
		must(t, err)
		_, err = fmt.Fprintf(f, "%s: %s\n", t.Name(), why)
		must(t, errors.Join(err, f.Close()))
	}
	t.Skip(why)
}

// Planstore returns the path of the planstore program, built once per process.
func Planstore(t testing.TB) string {
	t.Helper()
	built.Lock()
	defer built.Unlock()
	if built.path == "" {
		path := filepath.Join(NewSandbox(t).Dir, "planstore")
		cmd := exec.Command("go", "build", "-ldflags=-w", "-o", path, "./cmd/planstore")
		cmd.Dir, cmd.Env = Root(t), startEnv
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("building planstore: %v\n%s", err, out)
		}
		built.path = path
	}
	return built.path
}

var built struct {
	sync.Mutex
	path string
}

// startEnv is read before any test can move HOME, and the build cache with it.
var startEnv = os.Environ()

// TofuEnv returns the variables, to add to os.Environ, under which OpenTofu
// installs providers from .tools and from nowhere else. Configurations name
// them registry.terraform.io/hashicorp/random and .../local.
func TofuEnv(t testing.TB) []string {
	t.Helper()
	mirror := filepath.Join(Root(t), ".tools", "conda", "plugins")
	if _, err := os.Stat(mirror); err != nil {
		Skip(t, "the OpenTofu providers are not installed")
	}
	config := filepath.Join(t.TempDir(), "tofurc")
	must(t, os.WriteFile(config, fmt.Appendf(nil, "provider_installation {\n  filesystem_mirror {\n    path = %q\n  }\n}\n", mirror), 0o600))
	return []string{"TF_CLI_CONFIG_FILE=" + config, "TF_IN_AUTOMATION=1", "TF_INPUT=0", "CHECKPOINT_DISABLE=1"}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
