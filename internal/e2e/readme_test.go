package e2e

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/planstore/planstore/internal/testenv"
)

// TestReadmeAndDemo runs what `make demo` runs, then each line that it prints,
// then the README's commands, whose output must be as the README shows it.
func TestReadmeAndDemo(t *testing.T) {
	t.Parallel()
	root, clone := testenv.Root(t), t.TempDir()
	if err := os.Mkdir(filepath.Join(clone, "bin"), 0o700); err != nil {
		t.Fatal(err)
	}
	for name, target := range map[string]string{"scripts": root + "/scripts", "testdata": root + "/testdata", "bin/planstore": testenv.Planstore(t)} {
		if err := os.Symlink(target, filepath.Join(clone, name)); err != nil {
			t.Fatal(err)
		}
	}
	env := []string{"HOME=" + t.TempDir(), "PATH=" + filepath.Dir(testenv.Tool(t, "curl")) + ":" + os.Getenv("PATH")}

	demo := exec.Command(filepath.Join(clone, "scripts", "demo"))
	demo.Env, demo.Stderr = append(env, "PLANSTORE_LISTEN=127.0.0.1:0"), os.Stderr
	printed, err := demo.StdoutPipe()
	if err == nil {
		err = demo.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = demo.Process.Signal(syscall.SIGTERM)
		_ = demo.Wait()
	})
	var suggested []string
	for lines := bufio.NewScanner(printed); lines.Scan() && !strings.Contains(lines.Text(), "Ctrl-C"); {
		if line, ok := strings.CutPrefix(lines.Text(), "  "); ok {
			suggested = append(suggested, line)
		}
	}
	if len(suggested) < 5 {
		t.Fatalf("the demo suggests only %q", suggested)
	}
	run := func(script string) string {
		t.Helper()
		sh := exec.CommandContext(t.Context(), "sh", "-ec", "curl() { command curl --fail \"$@\"; }\n"+script)
		sh.Dir, sh.Env = clone, env
		out, err := sh.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", script, err, out)
		}
		return string(out)
	}
	run(strings.Join(suggested, "\n"))

	readme, err := os.ReadFile(filepath.Join(root, "README.md"))
	if err != nil {
		t.Fatal(err)
	}
	session := regexp.MustCompile("(?s)```console\n\\$ (.*?)```").FindSubmatch(readme)
	if session == nil {
		t.Fatal("the README shows no commands")
	}
	age := regexp.MustCompile(`\b\d+[sm]\b`)
	words := func(text string) string { return strings.Join(strings.Fields(age.ReplaceAllString(text, "AGE")), " ") }
	for step := range strings.SplitSeq(string(session[1]), "\n$ ") {
		command, want, _ := strings.Cut(step, "\n")
		// The first suggestion points the commands at the demo's port.
		if got := run(suggested[0] + "\n" + command); words(got) != words(want) {
			t.Errorf("%s prints\n%s\nbut the README shows\n%s", command, got, want)
		}
	}
}
