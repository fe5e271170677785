package runner

import (
	"cmp"
	"os"
	"os/exec"
	"reflect"
	"strings"
	"testing"

	"github.com/planstore/planstore/internal/testenv"
	"github.com/planstore/planstore/pkg/client"
)

func TestOnlyACleanPlanReadsAsClean(t *testing.T) {
	for want, summary := range map[string]client.Summary{
		"Plan: 0 to create, 0 to update, 0 to delete":                {},
		"Plan: 1 to create, 0 to update, 2 to delete":                {HasChanges: true, Counts: client.Counts{Add: 1, Destroy: 2, Move: 1}},
		"Plan: 1 to import, 2 to move, 3 to forget":                  {HasChanges: true, Counts: client.Counts{Import: 1, Move: 2, Forget: 3}},
		"Plan: 1 to invoke":                                          {HasChanges: true, Counts: client.Counts{Invoke: 1}},
		"Plan: 1 deferred, 2 outputs to change":                      {HasChanges: true, Deferred: make([]client.Resource, 1), Outputs: make([]client.Output, 2)},
		"Plan: has changes, though none creates, updates or deletes": {HasChanges: true},
		"Plan failed: it is incomplete, and cannot be applied":       {Errored: true},
	} {
		if got := (Shown{Summary: &summary}).ShortDiff(client.Succeeded); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if got := (Shown{Summary: &client.Summary{}}).ShortDiff(client.Failed); !strings.HasPrefix(got, "Plan failed") {
		t.Errorf("the plan of a tool that failed: %q", got)
	}
}

func TestFindOrigin(t *testing.T) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "GITHUB_") || strings.HasPrefix(name, "CI_") {
			t.Setenv(name, "")
		}
	}
	checkout := t.TempDir()
	var head []byte
	for _, args := range []string{"init -q -b trunk", "-c user.name=t -c user.email=t@example.com -c commit.gpgsign=false commit -q --allow-empty -m first", "rev-parse HEAD"} {
		var err error
		if head, err = exec.Command(testenv.Tool(t, "git"), append([]string{"-C", checkout}, strings.Fields(args)...)...).Output(); err != nil {
			t.Fatal(err)
		}
	}
	commit := strings.TrimSpace(string(head))
	github := "GITHUB_SHA=" + commit + " GITHUB_REF_NAME=41/merge GITHUB_SERVER_URL=https://github.com GITHUB_REPOSITORY=o/r GITHUB_RUN_ID=7"
	for name, tc := range map[string]struct {
		env, dir    string
		given, want client.Record
	}{
		"git":            {want: client.Record{Commit: commit, Branch: "trunk"}},
		"pull request":   {env: github + " GITHUB_HEAD_REF=fix", want: client.Record{Commit: commit, Branch: "fix", URL: "https://github.com/o/r/actions/runs/7"}},
		"GitLab":         {env: "CI_COMMIT_SHA=" + commit + " CI_COMMIT_REF_NAME=main CI_JOB_URL=https://example.com/1", want: client.Record{Commit: commit, Branch: "main", URL: "https://example.com/1"}},
		"another commit": {env: "GITHUB_SHA=abc GITHUB_REF_NAME=main", want: client.Record{Commit: commit, Branch: "trunk"}},
		"no checkout":    {env: "GITHUB_SHA=abc GITHUB_REF_NAME=main", dir: t.TempDir(), want: client.Record{Commit: "abc", Branch: "main"}},
		"flags win":      {env: github, given: client.Record{Commit: "c", URL: "http://u"}, want: client.Record{Commit: "c", Branch: "41/merge", URL: "http://u"}},
		"unusable":       {env: "GITHUB_RUN_ID=7 GITHUB_SHA=\x1b CI_COMMIT_REF_NAME=" + strings.Repeat("b", 401), want: client.Record{Commit: commit, Branch: "trunk"}},
	} {
		t.Run(name, func(t *testing.T) {
			for _, variable := range strings.Fields(tc.env) {
				name, value, _ := strings.Cut(variable, "=")
				t.Setenv(name, value)
			}
			FindOrigin(t.Context(), &tc.given, cmp.Or(tc.dir, checkout))
			if !reflect.DeepEqual(tc.given, tc.want) {
				t.Errorf("got %+v", tc.given)
			}
		})
	}
}
