package render

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/planstore/planstore/pkg/api"
)

// planned is a layer whose plan has succeeded, and does each action to one resource.
func planned(layer string, actions ...api.Action) CommitPlan {
	p := CommitPlan{
		Attempt: api.TimelineItem{Layer: layer, Run: "pr-7", Action: api.KindPlan, State: api.Succeeded, Record: &api.Record{Commit: "4f2a9c1"}},
		Summary: &api.Summary{HasChanges: len(actions) > 0},
		Changes: &api.Changes{},
	}
	for i, action := range actions {
		p.Changes.Resources = append(p.Changes.Resources, api.ResourceChange{
			Resource:   api.Resource{Address: fmt.Sprintf("a.%s_%d", action, i), Action: action},
			Attributes: []api.AttributeChange{{Path: "v", After: json.RawMessage(`"` + strings.Repeat("x", 60) + `"`)}},
		})
		if action == api.ActionDelete {
			p.Summary.Destroy++
		} else {
			p.Summary.Add++
		}
	}
	return p
}

func TestNewestPlans(t *testing.T) {
	got := NewestPlans([]api.TimelineItem{
		{Layer: "a", Run: "apply", Action: api.KindApply, State: api.Succeeded},
		{Layer: "a", Run: "new", Action: api.KindPlan, State: api.Failed, Record: &api.Record{Speculative: true}},
		{Layer: "a", Run: "slow", Action: api.KindPlan, State: api.Running},
		{Layer: "a", Run: "old", Action: api.KindPlan, State: api.Succeeded},
		{Layer: "b", Run: "only", Action: api.KindPlan, State: api.Succeeded},
	})
	if len(got) != 2 || got[0].Attempt.Run != "new" || got[0].OthersRunning != 1 || got[1].Attempt.Run != "only" {
		t.Errorf("got %+v", got)
	}
}

func TestATroubledLayerIsNeverClean(t *testing.T) {
	for want, spoil := range map[string]func(p *CommitPlan){
		"failed":                         func(p *CommitPlan) { p.Attempt.State = api.Failed },
		"still running":                  func(p *CommitPlan) { p.Attempt.State = api.Running },
		"lost":                           func(p *CommitPlan) { p.Attempt.State = api.Lost },
		"no plan.json":                   func(p *CommitPlan) { p.Summary = nil },
		"cannot be read":                 func(p *CommitPlan) { p.Error = "damaged" },
		"made from mock outputs":         func(p *CommitPlan) { p.Attempt.Record.Mocked = true },
		"another plan is still running":  func(p *CommitPlan) { p.OthersRunning = 1 },
		"approval unknown":               func(p *CommitPlan) { p.ApprovalError = "busy" },
		"errored part of the way":        func(p *CommitPlan) { p.Summary.Errored = true },
		"partial":                        func(p *CommitPlan) { p.Summary.Partial = true },
		"replaced after it was recorded": func(p *CommitPlan) { p.Summary.Replaced = true },
		"1 failed check":                 func(p *CommitPlan) { p.Summary.FailedChecks = []api.Check{{}} },
	} {
		p := planned("troubled")
		spoil(&p)
		c := NewCommit([]CommitPlan{p, planned("quiet")})
		if c.Headline != "2 layers: 1 with problems, 1 unchanged." || !strings.Contains(c.Markdown("", "", ""), "**"+want+"**") || len(c.Warnings) != 1 {
			t.Errorf("%s: got\n%s", want, c.Markdown("", "", ""))
		}
	}
}

func TestCommitTable(t *testing.T) {
	failed := planned("c-failed")
	failed.Attempt.State = api.Failed
	failed.Summary = nil
	destroys := planned("d-destroys", api.ActionDelete, api.ActionCreate)
	destroys.Approval = &api.Approval{State: api.Waiting}
	destroys.Attempt.Record.Workspace = "eu|west"
	got := NewCommit([]CommitPlan{planned("a-quiet"), planned("b-adds", api.ActionCreate), failed, destroys, planned("e-quiet")}).Markdown("prod", "", "")
	want := strings.ReplaceAll(`**5 layers: 2 with changes, 1 with problems, 1 not approved, 2 unchanged. Plan: 2 to add, 0 to change, 1 to destroy.**

| Layer | Add | Change | Destroy | Notes | Run |
|---|--:|--:|--:|---|---|
| 'd-destroys' in workspace 'eu¦west' | 1 | 0 | **1** | needs approval | 'pr-7/0' |
| 'c-failed' | ? | ? | ? | **failed** | 'pr-7/0' |
| 'b-adds' | 1 | 0 | 0 |  | 'pr-7/0' |
| **Total** | 2 | 0 | 1 | | |

Unchanged: 'a-quiet', 'e-quiet'.
`, "'", "`")
	if !strings.Contains(got, want) || !strings.Contains(got, "a.delete_0") {
		t.Errorf("got\n%s", got)
	}
}

func TestCommitsThatStartAlike(t *testing.T) {
	for other, warnings := range map[string]int{"4f2a9c1aa": 0, "4F2A9C1": 0, "4f2a9c1bb": 1} {
		a, b := planned("a"), planned("b")
		a.Attempt.Record.Commit = "4f2a9c1aa"
		b.Attempt.Record.Commit = other
		if c := NewCommit([]CommitPlan{a, b}); len(c.Warnings) != warnings {
			t.Errorf("%s: got %q", other, c.Warnings)
		}
	}
}

func TestACommitKeepsToOneComment(t *testing.T) {
	const footer = "\n[Open](https://example.com)\n"
	for _, layers := range []int{1, 200, 2000} {
		var plans []CommitPlan
		for i := range layers {
			creates := make([]api.Action, 4000/layers)
			for j := range creates {
				creates[j] = api.ActionCreate
			}
			plans = append(plans, planned(fmt.Sprint("layer-", i), creates...), planned(fmt.Sprint("quiet-", i)))
		}
		lost := planned("z-lost")
		lost.Attempt.State = api.Lost
		got := NewCommit(append(plans, lost, planned("z-destroys", api.ActionDelete))).Markdown("prod", "planstore show", footer)
		if len(got) > maxMarkdown || len(got) < maxMarkdown*9/10 {
			t.Errorf("%d layers take %d bytes", layers, len(got))
		}
		for _, want := range []string{"`z-lost`", "a.delete_0", "Left out for length", footer} {
			if !strings.Contains(got, want) {
				t.Errorf("%d layers: %q is missing", layers, want)
			}
		}
		if strings.Contains(got, "Left out of the table") != (layers > 200) {
			t.Errorf("%d layers: the table has %d rows", layers, strings.Count(got, "\n| "))
		}
	}
}
