package views

import (
	"context"
	"fmt"
	"slices"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/internal/timeline"
)

// planBefore returns the plan.json of the plan before an attempt. afresh trusts no checkpoint.
func (v *Views) planBefore(ctx context.Context, r *history.Run, attempt int, afresh bool) (artifact.ID, error) {
	attempts, err := v.index.Attempts(ctx, r)
	if err != nil {
		return artifact.ID{}, err
	}
	i := slices.IndexFunc(attempts, func(a *timeline.Attempt) bool { return a.Attempt == attempt })
	if i < 0 {
		return artifact.ID{}, object.NotFound(r.ID(attempt, artifact.PlanJSON))
	}
	newer := attempts[i]
	l := v.index.Layer(r.Layer())
	// The latest plan has a checkpoint, so this is the quick way past many failures.
	older, err := l.LatestPlan(ctx)
	if older != nil && (afresh || older.ID == newer.ID || timeline.Compare(older, newer) < 0) {
		before := func(t timeline.Timeline) *timeline.Attempt { return t.Below(newer).First((*timeline.Attempt).IsPlan) }
		q := history.Question{
			Key: artifact.Checkpoint(fmt.Sprint("before ", newer.ID, newer.Time.UnixNano())), Before: newer.Time, With: &r.Run,
			Enough: func(t timeline.Timeline) bool { return before(t) != nil },
			Keep:   func(t timeline.Timeline) []*timeline.Attempt { return []*timeline.Attempt{before(t)} },
		}
		if afresh {
			q.Key = ""
		}
		var t timeline.Timeline
		t, err = l.Ask(ctx, q)
		older = before(t)
	}
	if err != nil {
		return artifact.ID{}, err
	}
	if older == nil {
		return artifact.ID{}, fmt.Errorf("a plan before %s/%d %w; there is nothing to compare it with yet", r.Run, attempt, object.ErrNotFound)
	}
	run, err := r.Layer().Run(older.Run)
	return artifact.ID{Run: run, Attempt: older.Attempt, Name: artifact.PlanJSON}, err
}
