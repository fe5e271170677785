package views

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"unique"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/internal/timeline"
	"github.com/planstore/planstore/pkg/api"
)

const (
	noPlanJSON = "this plan has no plan.json; its upload may still be under way"
	// maxKeptChanges is the longest list of changes in a ledger. A search reads a longer one from its summary.
	maxKeptChanges = 16 << 10
)

// Plan says what a plan.json that a listing has just shown does; an absent one
// is the zero File. One that cannot be read is no error, but has one in the
// result. With store unset, nothing is written.
func (v *Views) Plan(ctx context.Context, planJSON history.File, store bool) (*timeline.Plan, error) {
	if plan, ok := v.plans.Get(planJSON.ID, planJSON.Version); ok {
		return plan, nil
	}
	return v.readPlan(ctx, planJSON, store, func(*timeline.Plan, *keptPlan) error { return nil })
}

// planWithChanges is Plan with its shape, and its changes unless they take over limit bytes, if that is not negative.
func (v *Views) planWithChanges(ctx context.Context, planJSON history.File, limit int) (*timeline.Plan, error) {
	return v.readPlan(ctx, planJSON, true, func(plan *timeline.Plan, summary *keptPlan) error {
		text, err := json.Marshal(summary.changes())
		plan.Shape = fmt.Sprintf("%.16x", sha256.Sum256(text))
		if limit < 0 || len(text) <= limit {
			plan.Changes = unique.Make(string(text)).Value() // most plans are like the one before
		}
		return err
	})
}

func (v *Views) readPlan(ctx context.Context, planJSON history.File, store bool, add func(*timeline.Plan, *keptPlan) error) (*timeline.Plan, error) {
	if planJSON.Version == "" {
		return &timeline.Plan{Error: noPlanJSON}, nil
	}
	var plan timeline.Plan
	err := v.summarize(ctx, planJSON.ID, planJSON.Version, store, func(kept *keptSummary) error {
		plan = kept.plan()
		if store {
			v.plans.Set(planJSON.ID, kept.PlanVersion, new(plan), 0)
		}
		if kept.Summary == nil {
			return nil
		}
		return add(&plan, kept.Summary)
	})
	if object.IsUnreadable(err) || errors.Is(err, object.ErrNotFound) {
		return &timeline.Plan{Error: err.Error(), Transient: true}, nil
	}
	return &plan, err
}

func (k *keptSummary) plan() timeline.Plan {
	s := k.Summary
	if s == nil {
		return timeline.Plan{Error: k.NotAPlan}
	}
	known := []api.Action{
		api.ActionCreate, api.ActionUpdate, api.ActionDelete, api.ActionReplace, api.ActionForget,
		api.ActionCreateForget, api.ActionRead, api.ActionImport, api.ActionMove,
	}
	unknown := slices.ContainsFunc(s.Resources, func(r api.Resource) bool { return !slices.Contains(known, r.Action) })
	return timeline.Plan{
		Counts: api.Counts(s.Counts), HasChanges: s.HasChanges, Errored: s.Errored, Drifted: s.Drifted,
		Unexplained: s.Unexplained || unknown, Fingerprint: s.Fingerprint,
	}
}

func (k *keptPlan) changes() []change {
	changes := []change{}
	for _, resource := range k.Resources {
		if resource.Action != api.ActionRead {
			changes = append(changes, change{resource.Address, string(resource.Action)})
		}
		if resource.PreviousAddress != "" {
			changes = append(changes, change{resource.PreviousAddress, string(api.ActionMove)})
		}
	}
	for _, action := range k.Actions {
		changes = append(changes, change{action.Address, string(api.ActionInvoke)})
	}
	return changes
}

// briefOf is Plan for a list of runs.
func (v *Views) briefOf(ctx context.Context, r *history.Run, attempt int) *api.PlanBrief {
	planJSON, _ := r.Files.Find(attempt, artifact.PlanJSON)
	p, err := v.Plan(ctx, planJSON, true)
	if err != nil {
		return &api.PlanBrief{Attempt: attempt, Error: explain(err)}
	}
	return &api.PlanBrief{Attempt: attempt, Counts: p.Counts, HasChanges: p.HasChanges, Errored: p.Errored, Drifted: p.Drifted, Fingerprint: p.Fingerprint, Error: p.Error}
}
