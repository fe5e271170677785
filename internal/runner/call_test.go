package runner

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func moduleWith(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestVariablesForShow(t *testing.T) {
	c := call{
		Tool{env: environment{`TF_CLI_ARGS=-input=false -var 'e=a b'`, `TF_CLI_ARGS_plan=-var-file="my \"own\" file" -var=f=x\ y`, "TF_CLI_ARGS_apply=-var=g=1"}},
		strings.Fields("plan -target a.b -var a=1 --var=b=2 -lock=false -var-file x.tfvars -variant -var"),
	}
	want := []string{"-var", "e=a b", `-var-file=my "own" file`, "-var=f=x y", "-var", "a=1", "--var=b=2", "-var-file", "x.tfvars", "-var"}
	if got := c.variables(); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestSelectedWorkspace(t *testing.T) {
	dir := moduleWith(t, map[string]string{".terraform/environment": "staging\r\n", "data/environment": "moved", "sub/main.tf": ""})
	for want, c := range map[string]call{
		"staging": {Tool: Tool{dir: dir}},
		"moved":   {Tool: Tool{dir: dir, env: environment{"TF_DATA_DIR=data"}}},
		"named":   {Tool: Tool{dir: dir, env: environment{"TF_WORKSPACE=named"}}},
		"default": {Tool{dir: dir}, []string{"-chdir=sub", "plan"}},
	} {
		if got := c.workspace(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestEphemeralValuesStayOutOfTheLog(t *testing.T) {
	dir := moduleWith(t, map[string]string{
		"main.tf": "\ufeffvariable \"pw\" {\r\n  sensitive = true\r\n  ephemeral = true\r\n  default = \"by-default\"\r\n}\r\n" +
			"variable \"open\" {\r\n  # ephemeral = true\r\n}\r\nresource \"broken\" {",
		"more.tf.json":       `{"variable": {"keys": {"ephemeral": true}}}`,
		"terraform.tfvars":   "\ufeffopen = \"open-file\"\r\npw = <<EOT\r\nheredoc-Zk3b81NcW6\r\nEOT\r\n",
		"a.auto.tfvars.json": `{"keys": {"db": ["in-json", 48151623]}}`,
		"given/prod.tfvars":  `pw = "given\u002dfile"`,
		"given/faulty":       "pw = \"never-closed\n",
		"given/unquoted":     "pw = no-quotes\n",
		"unused.tfvars":      `pw = "open-unused"`,
	})
	var log strings.Builder
	filter := &logFilter{out: &log}
	filter.learn(call{
		Tool{dir: dir, env: environment{"TF_VAR_pw=from the environment", "TF_VAR_open=open-env", "TF_CLI_ARGS_plan=-var pw=from-cli-args"}},
		[]string{"plan", "-var", "pw=from-flag", `-var=keys={a="in-expression"}`, "-var=open=open-flag",
			"-var-file=given/prod.tfvars", "-var-file", "given/faulty", "-var-file=given/unquoted", "-var-file=absent"},
	})
	const kept = "open-file open-unused open-env open-flag password = \"open-Xq7v92LmT4\"\n"
	hidden := []string{"by-default", "heredoc-Zk3b81NcW6", "in-json", "48151623", "given-file", "never-closed", "no-quotes",
		"from the environment", "from the\n│ environment", "from-cli-args", "from-flag", "in-expression"}
	for _, b := range []byte(kept + "<" + strings.Join(hidden, ">\n<") + ">") {
		_, _ = filter.Write([]byte{b})
	}
	filter.flush()
	if want := kept + strings.Repeat("<(sensitive)>\n", len(hidden)); log.String()+"\n" != want {
		t.Errorf("the log is\n%s", &log)
	}
}

func TestMocksAreSeenAcrossWrites(t *testing.T) {
	filter := &logFilter{out: io.Discard}
	for _, part := range []string{"that has no outputs, but mock outputs pro", "vided and returning those in dependency output."} {
		if filter.mocked.Load() {
			t.Error("mocked too early")
		}
		_, _ = io.WriteString(filter, part)
	}
	if !filter.mocked.Load() {
		t.Error("not mocked")
	}
}
