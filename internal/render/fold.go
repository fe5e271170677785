package render

import "github.com/planstore/planstore/pkg/api"

// FoldsRuns reports whether one row can stand for two neighbouring runs: both are
// sound plans that would do the same. Whatever went wrong or might have, and
// every speculative plan, stays in sight.
func FoldsRuns(a, b api.Run) bool { return FoldsAttempts(asAttempt(a), asAttempt(b)) }

// FoldsAttempts is [FoldsRuns] for the timeline, where a plan that has been
// applied stays in sight too.
func FoldsAttempts(a, b api.TimelineItem) bool {
	return routine(a) && routine(b) && a.Layer == b.Layer && a.Fingerprint == b.Fingerprint && a.Drifted == b.Drifted
}

func routine(a api.TimelineItem) bool {
	sound := a.Action == api.KindPlan && a.State == api.Succeeded && a.Error == "" && !a.Errored && a.Fingerprint != ""
	return sound && a.AppliedBy == nil && (a.Record == nil || !a.Record.Speculative)
}

func asAttempt(run api.Run) api.TimelineItem {
	a := api.TimelineItem{Action: run.Kind, State: api.Succeeded, Record: run.Record, Error: run.Error}
	if run.Record != nil {
		a.State = run.Record.State
	}
	if plan := run.Plan; plan != nil && plan.Error == "" {
		a.Fingerprint = plan.Fingerprint
		a.Errored = plan.Errored
		a.Drifted = plan.Drifted
	}
	return a
}
