package custody_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/planstore/planstore/internal/auth"
)

func planOf(action, secret string) string {
	return fmt.Sprintf(`{"format_version":"1.2","terraform_version":"1.11.5","planned_values":{},"resource_changes":[{"address":"a.b","mode":"managed",`+
		`"change":{"actions":[%q],"before":{},"after":{"key":%q},"after_sensitive":{"key":true}}}]}`, action, secret)
}

// Main's history is made twice, once with previews of every kind in each gap of it.
func TestPreviewsChangeNothingOfMains(t *testing.T) {
	const log = "the-first-secret the-second-secret an-ordinary-word\n"
	steps := [][][2]string{
		{{"p1/0/record", planning}, {"p1/0/plan.json", planOf("create", "the-first-secret")}, {"p1/0/run.log", log}, {"p1/0/record", planned}},
		{{"burrito-apply/0/short.diff", "Apply Successful"}, {"burrito-apply/0/run.log", log}},
		{{"p2/0/plan.json", planOf("update", "the-second-secret")}, {"p2/0/plan.bin", "main's"}},
		{{"crashed/0/run.log", log}},
		{{"p3/0/record", planning}, {"p3/0/run.log", log}, {"p3/0/record", `{"action":"plan","state":"failed"}`}},
		{{"p4/0/record", planning}, {"p4/0/plan.json", planOf("update", "the-second-secret")}, {"p4/0/record", planned}},
	}
	observe := func(withPreviews bool) (seen []string) {
		r := newReplica(t)
		viewer := r.job("viewer", "", auth.GetViews, auth.ListRuns, auth.GetRuns)
		for i, step := range steps {
			if withPreviews {
				name, _, _ := strings.Cut(step[0][0], "/")
				takeName(r.job("pr", "1", auth.CreatePreviews), name)
			}
			for _, write := range step {
				r.admin().put(write[0], write[1])
			}
			if withPreviews {
				addPreviews(r.job("pr", "1", auth.CreatePreviews), fmt.Sprint("pr", i))
			}
			seen = append(seen,
				ofAnyRun.ReplaceAllString(viewer.want(200, "", "GET", "/v1/namespaces/team/status", ""), ""),
				viewer.want(200, "", "GET", "latest/latest/summary", ""),
			)
		}
		for _, run := range []string{"p1", "burrito-apply", "crashed", "p3"} {
			_, text := viewer.send("GET", run+"/0/run.log?view=masked", nil)
			seen = append(seen, run+": "+text)
		}
		deleted := strings.Split(r.admin().want(200, `"type":"delete"`, "POST", "/v1/maintenance/gc?dryRun=true&olderThan=0s&keepPlans=1&keepFailed=1", ""), "\n")
		deleted = slices.DeleteFunc(deleted, func(line string) bool {
			return !strings.Contains(line, `"type":"delete"`) || strings.Contains(line, "net/pr")
		})
		for i, line := range deleted {
			deleted[i] = deletedPath.FindString(line)
		}
		slices.Sort(deleted)
		return append(seen, strings.Join(deleted, " "))
	}
	without, with := observe(false), observe(true)
	for i := range without {
		if want, got := timeless(without[i]), timeless(with[i]); got != want {
			t.Errorf("without previews: %s\nwith them:        %s", want, got)
		}
	}
}

// takeName stores a preview in a run that main is about to use, above main's attempt.
func takeName(job caller, run string) {
	job.put(run+"/7/record", previewing)
	job.put(run+"/7/plan.json", planOf("delete", "an-ordinary-word"))
	job.put(run+"/7/record", previewed)
}

// addPreviews stores one that succeeded and marks other text as secret, one with no plan in it, one that failed and one that runs on.
func addPreviews(job caller, name string) {
	for _, kind := range []string{"a", "b", "c", "d"} {
		job.put(name+kind+"/0/record", previewing)
		job.put(name+kind+"/0/short.diff", "Apply Successful")
	}
	job.put(name+"a/0/plan.json", planOf("delete", "an-ordinary-word"))
	job.put(name+"a/0/record", previewed)
	job.put(name+"b/0/plan.json", "not a plan")
	job.put(name+"b/0/record", previewed)
	job.put(name+"c/0/record", `{"action":"plan","state":"failed","speculative":true}`)
}

var (
	deletedPath = regexp.MustCompile(`"path":"[^"]*"`)
	// Status shows the newest run, its short diff and what is running, whatever their kind.
	ofAnyRun = regexp.MustCompile(`"latestRun":.*?"plan":\{|"running":\[.*?\]`)
	// A time's length varies, and with it a record's size.
	varying = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+Z|"(requestId|size|bytes)":[^,}]*`)
)

func timeless(text string) string { return varying.ReplaceAllString(text, "") }
