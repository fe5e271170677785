package render

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/planstore/planstore/pkg/api"
)

func TestOnlyAVerdictMakesPlansTheSame(t *testing.T) {
	gone := []api.ResourceChange{changeTo("a.b", api.ActionDelete)}
	for _, tc := range []struct {
		diff api.Diff
		want api.Verdict
	}{
		{api.Diff{Same: true}, api.VerdictUnsure}, // from an older server
		{api.Diff{Gone: gone}, api.VerdictDifferent},
		{api.Diff{Same: true, Verdict: api.VerdictDifferent}, api.VerdictDifferent},
		{api.Diff{Verdict: api.VerdictSame}, api.VerdictSame},
	} {
		if p := NewDiff(tc.diff); p.Verdict != tc.want || strings.Contains(p.Headline, "the same") != (tc.want == api.VerdictSame) {
			t.Errorf("%+v is %s: %s", tc.diff, p.Verdict, p.Headline)
		}
	}
	text := NewDiff(api.Diff{Verdict: api.VerdictUnsure, ToReplaced: true, Reasons: []string{"`@all\n<b>` differs"}}).Markdown("a/b", "")
	if !strings.Contains(text, "- `@all\\n<b>` differs\n") || !strings.Contains(text, "To: A plan file was replaced") {
		t.Error(text)
	}
}

func TestAReviewSaysWhatStandsBeforeTheApply(t *testing.T) {
	p := NewPlan(api.Summary{HasChanges: true}, nil)
	p.AddRecord(api.Record{State: api.Succeeded, Workspace: "blue", Mocked: true})
	p.AddApproval(api.Approval{
		State: api.Waiting, Needed: 2, Reviews: []api.Review{{By: "@ann", Verdict: api.Approve}},
		NotCarried: []api.NotCarried{{PlanSource: api.PlanSource{Run: "pr"}, Reasons: []string{"`main.tf` differs."}}},
	})
	text := p.Markdown("a/b", "")
	for _, want := range []string{"Workspace `blue`", "mock outputs", "need 2 approvals", "Approved by `@ann`", "`pr/0` does not carry: `main.tf` differs"} {
		if !strings.Contains(text, want) {
			t.Errorf("%q is not in %s", want, text)
		}
	}
	for tool, want := range map[string]string{"terragrunt": " --tool terragrunt", "": "", "tofu; rm x": ""} {
		if got := ApplyCommand("a/b/r/0", api.Record{Tool: tool}); got != "planstore apply a/b/r/0"+want {
			t.Errorf("%q: got %s", tool, got)
		}
	}
}

func TestDriftIsNotHeadedNoChanges(t *testing.T) {
	for _, drifted := range []bool{true, false} {
		if got := Headline(api.Summary{Drifted: drifted, Drift: make([]api.Resource, 1)}); strings.Contains(got, "No changes.") {
			t.Error(got)
		}
	}
}

func TestACommentKeepsItsLimitAndWhatForces(t *testing.T) {
	long := slices.Repeat([]api.Line{{Kind: api.LineAdded, Text: strings.Repeat("é", 200)}}, 50)
	for _, count := range []int{3, 40, 300, 2000} {
		var resources []api.ResourceChange
		for i := range count {
			resources = append(resources, changeTo(fmt.Sprintf("a.b[%d]", i), api.ActionReplace,
				api.AttributeChange{Path: "first", After: quoted("x")},
				api.AttributeChange{Path: "zone", After: quoted("b"), Lines: long, ForcesReplacement: true}))
		}
		p := NewPlan(api.Summary{HasChanges: true}, &api.Changes{Resources: resources, Drift: resources[:3]})
		p.Link = "https://planstore.example.com/ui/" + strings.Repeat("n", 600)
		text := p.Markdown("a/b", "planstore show")
		shown, forcing := strings.Count(text, "- **replace**"), strings.Count(text, "# forces replacement")
		if len(text) > maxMarkdown || shown != forcing || shown < min(count, 300) || !strings.Contains(text, p.Link) {
			t.Errorf("%d replaced: %d bytes show %d, and what forces %d", count, len(text), shown, forcing)
		}
	}
}
