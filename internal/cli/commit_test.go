package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/planstore/planstore/pkg/client"
	"github.com/planstore/planstore/pkg/client/clienttest"
)

func TestShowCommit(t *testing.T) {
	server := clienttest.Start(t)
	must := func(_ any, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	replaces, err := os.ReadFile("../../testdata/plans/create-before-destroy/plan.json")
	must(nil, err)
	const nothing = `{"format_version":"1.2","resource_changes":[]}`
	for _, p := range []struct {
		layer, run, plan, commit string
		state                    client.RunState
	}{
		{"web", "first", nothing, "4f2a9c1e", client.Succeeded},
		{"web", "again", string(replaces), "4f2a9c1e", client.Succeeded},
		{"web", "later", nothing, "00000000", client.Succeeded},
		{"dns", "r", nothing, "4f2a9c1e", client.Succeeded},
		{"db", "r", "", "4f2a9c1e", client.Failed},
		{"cache", "r", "no plan", "4f2a9c1e", client.Succeeded},
		{"queue", "r", "", "4f2a9c1e", client.Running},
	} {
		ref := client.Ref{Namespace: "prod", Layer: p.layer, Run: p.run, Attempt: "0"}
		if p.plan != "" {
			must(server.Client.PutBytes(t.Context(), ref, client.PlanJSON, []byte(p.plan)))
		}
		must(server.Client.PutRecord(t.Context(), ref, client.Record{Action: client.KindPlan, State: p.state, Commit: p.commit, Speculative: true}))
	}
	token := filepath.Join(t.TempDir(), "token")
	must(nil, os.WriteFile(token, []byte(server.Token), 0o600))

	for args, wants := range map[string][]string{
		"prod --commit 4f2a9c1":                      {"5 layers: 1 with changes, 3 with problems, 1 unchanged.", "web again/0 2 0 2 cache r/0 ? ? ? cannot be read db r/0 ? ? ? failed queue r/0 ? ? ? still running", "Unchanged: dns"},
		"prod --commit 4f2a9c1 --changes --markdown": {"| `web` | 2 | 0 | **2** |", "```diff"},
		"prod --commit 4f2a9c1 --json":               {`"destroys": true`, `"problems": [ "failed" ]`},
		"prod --commit 1234567":                      {"no plan in prod records commit 1234567"},
		"prod/web --commit 4f2a9c1":                  {"name only the namespace"},
		"prod --commit=":                             {"--commit is empty"},
	} {
		var out strings.Builder
		root := rootCommand("test")
		root.SetOut(&out)
		root.SetArgs(append(strings.Fields("show "+args), "--server", server.URL, "--token-file", token))
		if err := root.ExecuteContext(t.Context()); err != nil {
			out.WriteString(err.Error())
		}
		for _, want := range wants {
			if !strings.Contains(strings.Join(strings.Fields(out.String()), " "), want) {
				t.Errorf("%s: %q is not in\n%s", args, want, &out)
			}
		}
	}
}
