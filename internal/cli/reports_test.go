package cli

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// against runs a command against canned answers, by path and query under /v1.
// They stand for servers that are older, or in trouble. It returns standard
// output, then standard error and the exit code.
func against(t *testing.T, answers map[string]string, args ...string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer, ok := answers[strings.TrimPrefix(r.URL.RequestURI(), "/v1/")]
		if code, refused := strings.CutPrefix(answer, "!"); refused || !ok {
			w.Header().Set("Planstore-Code", code)
			http.Error(w, "no answer for "+r.URL.RequestURI(), http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, answer)
	}))
	defer server.Close()
	token := filepath.Join(t.TempDir(), "token")
	if err := os.WriteFile(token, []byte("t"), 0o600); err != nil {
		t.Fatal(err)
	}
	var out, errOut strings.Builder
	root := rootCommand("test")
	root.SetOut(&out)
	root.SetErr(&errOut)
	root.SetArgs(append(args, "--server", server.URL, "--token-file", token))
	code, err := 0, root.ExecuteContext(t.Context())
	if chosen, ok := errors.AsType[exitWith](err); ok {
		code = chosen.code
	} else if err != nil {
		code = exitCode(err)
		fmt.Fprintln(&errOut, err)
	}
	return fmt.Sprintf("%s---\n%sexit %d", &out, &errOut, code)
}

func TestReportsFromOldAndTroubledServers(t *testing.T) {
	const (
		namespaces = `{"items":[{"name":"a"},{"name":"b"}]}`
		stateless  = `{"items":[
			{"namespace":"a","name":"done","latestRun":{"name":"r2"},"plan":{"hasChanges":true,"add":1,"applied":true}},
			{"namespace":"a","name":"moves","latestRun":{"name":"r1"},"plan":{"hasChanges":true,"move":1}}]}`
		dated = `{"items":[
			{"namespace":"b","name":"calm","state":"no-changes","plan":{"since":"2001-01-01T00:00:00Z"}},
			{"namespace":"b","name":"new","state":"destroys","plan":{"destroy":1,"since":"2021-01-01T00:00:00Z"}},
			{"namespace":"b","name":"old","state":"pending","plan":{"add":1,"since":"2011-01-01T00:00:00Z"}},
			{"namespace":"b","name":"x|<b>","state":"unknown","error":"see @team"}]}`
		hit = `{"layer":"l","run":"r","address":"db.main","action":"delete","kind":"apply","applied":true,"inferred":true}`
	)
	old := map[string]string{"namespaces/a/status": stateless, "namespaces/a/status?layer=done": "!invalid_request"}
	for name, tc := range map[string]struct {
		answers map[string]string
		args    string
		want    string
	}{
		"no states":             {old, "status a --exit-code", `\na/moves +pending +\+0 ~0 -0 and other changes .*\na/done +applied \(inferred\) .*\n---\nexit 3`},
		"no layer parameter":    {old, "status a/done --exit-code", `\ALAYER.*\na/done .*\n---\nexit 0`},
		"by since":              {map[string]string{"namespaces/b/status": dated}, "status b --sort since", `\nb/old .*\nb/new .*\nb/calm .*\nb/x`},
		"one namespace fails":   {map[string]string{"namespaces": namespaces, "namespaces/b/status": dated}, "status --markdown --exit-code", `(?s)\A> .*incomplete.*\| .b/x\\\|<b>. \| \*\*unknown\*\*.*: .see @team.\n---\nno status for a.*exit 1`},
		"commit is ignored":     {map[string]string{"namespaces/a/layers/l/runs?commit=0123456&include=plans": `{"items":[{"name":"r"}]}`}, "ls a/l --commit 0123456", `\A---\nNo runs in a/l for commit`},
		"plans are forbidden":   {map[string]string{"namespaces/a/layers/l/runs?include=plans": "!forbidden", "namespaces/a/layers/l/runs": `{"items":[{"name":"r"}]}`}, "ls a/l", `(?s)\nr .*exit 0`},
		"a search with a gap":   {map[string]string{"namespaces/a/search?address=x": `{"items":[],"gaps":[{"layer":"l","run":"r","error":"damaged"}]}`}, "find x a", `\A---\nNot searched: a/l/r/0: damaged\nthe answer is incomplete.*\nexit 1`},
		"a search that stops":   {map[string]string{"namespaces/a/search?address=x": `{"items":[` + hit + `],"nextCursor":"c"}`}, "find x a", `(?s)a/l/r/0 +db.main +delete +applied \(inferred\).*---\nthe answer is incomplete.*exit 1`},
		"a search of two pages": {map[string]string{"namespaces/a/search?address=x": `{"nextCursor":"c"}`, "namespaces/a/search?address=x&cursor=c": `{"items":[` + hit + `]}`}, "find x a --json", `(?s)"namespace": "a".*---\nexit 0`},
		"a namespace refuses":   {map[string]string{"namespaces": namespaces, "namespaces/a/search?address=x": `{}`, "namespaces/b/search?address=x": "!forbidden"}, "find x", `(?s)\A---\nno search for b.*exit 1`},
	} {
		if got := against(t, tc.answers, strings.Fields(tc.args)...); !regexp.MustCompile(tc.want).MatchString(got) {
			t.Errorf("%s: want %s in\n%s", name, tc.want, got)
		}
	}
}

func TestSlowWorkShowsLife(t *testing.T) {
	for terminal, want := range map[bool]string{true: "\rworking\x1b[K\r\x1b[K", false: "working\nworking\n"} {
		synctest.Test(t, func(t *testing.T) {
			var out strings.Builder
			con := &console{errOut: &out, errTerminal: terminal}
			con.watch(func() string { return "quick" })()
			stop := con.watch(func() string { return "working" })
			time.Sleep(25 * time.Second)
			stop()
			if !strings.HasSuffix(out.String(), want) || strings.Contains(out.String(), "quick") {
				t.Errorf("got %q", &out)
			}
		})
	}
}
