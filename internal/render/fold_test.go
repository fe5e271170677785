package render_test

import (
	"testing"

	"github.com/planstore/planstore/internal/render"
	"github.com/planstore/planstore/pkg/api"
)

func TestOnlyRoutinePlansFold(t *testing.T) {
	sound := func() api.Run { return api.Run{Kind: api.KindPlan, Plan: &api.PlanBrief{Fingerprint: "f"}} }
	if !render.FoldsRuns(sound(), sound()) {
		t.Fatal("equal plans do not fold")
	}
	for name, spoil := range map[string]func(*api.Run){
		"an apply":          func(r *api.Run) { r.Kind = api.KindApply },
		"running":           func(r *api.Run) { r.Record = &api.Record{State: api.Running} },
		"speculative":       func(r *api.Run) { r.Record = &api.Record{State: api.Succeeded, Speculative: true} },
		"unreadable record": func(r *api.Run) { r.Error = "damaged" },
		"unreadable plan":   func(r *api.Run) { r.Plan.Error = "damaged" },
		"errored":           func(r *api.Run) { r.Plan.Errored = true },
		"no plan":           func(r *api.Run) { r.Plan = nil },
	} {
		run := sound()
		spoil(&run)
		if render.FoldsRuns(run, run) || render.FoldsRuns(run, sound()) || render.FoldsRuns(sound(), run) {
			t.Errorf("%s: folded", name)
		}
	}

	plan := api.TimelineItem{Action: api.KindPlan, State: api.Succeeded, Fingerprint: "f"}
	for name, change := range map[string]func(*api.TimelineItem){
		"other changes": func(a *api.TimelineItem) { a.Fingerprint = "g" },
		"drifted":       func(a *api.TimelineItem) { a.Drifted = true },
		"another layer": func(a *api.TimelineItem) { a.Layer = "other" },
		"applied":       func(a *api.TimelineItem) { a.AppliedBy = &api.PlanSource{Run: "apply"} },
	} {
		other := plan
		change(&other)
		if render.FoldsAttempts(plan, other) {
			t.Errorf("%s: folded", name)
		}
	}
}
