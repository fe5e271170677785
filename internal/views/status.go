package views

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/limits"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/internal/parallel"
	"github.com/planstore/planstore/internal/timeline"
	"github.com/planstore/planstore/pkg/api"
)

// layerPatience is how long a page waits for work in the background, from its start.
const layerPatience = 15 * time.Second

// Status says where each layer of a namespace stands. A layer's trouble is its own error, and not the page's.
func (v *Views) Status(ctx context.Context, ns artifact.Namespace, filter api.StatusFilter, p Paging) (api.Page[api.LayerStatus], error) {
	p.until = time.Now().Add(pageTime)
	return folderPage(ctx, v, ns.In(artifact.Layers), p, ns.Layer, func(ctx context.Context, layer artifact.Layer) (*api.LayerStatus, error) {
		return v.LayerStatus(ctx, layer, filter)
	})
}

// LayerStatus returns nil for a layer that is absent, or does not pass the filter.
func (v *Views) LayerStatus(ctx context.Context, layer artifact.Layer, filter api.StatusFilter) (*api.LayerStatus, error) {
	status := &api.LayerStatus{
		Namespace: layer.Namespace().String(), Name: layer.Name(),
		LatestRun: api.Run{Artifacts: []api.Artifact{}}, Running: []api.PlanSource{},
	}
	err := parallel.Safely(func() error { return v.fillStatus(ctx, layer, status) })()
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil:
		v.log.WarnContext(ctx, "cannot tell a layer's status", "layer", layer.String(), "error", err)
		status.State = api.StateUnknown
		status.Plan = nil
		status.Error = explain(err)
	case status.State == "" || !filter.Takes(*status):
		return nil, nil
	}
	return status, nil
}

// Standing returns where a layer stands. Its series and its last apply are
// missing if incomplete is set, since a long history is still being read.
func (v *Views) Standing(ctx context.Context, l *history.Layer) (s timeline.Status, incomplete bool, err error) {
	now := v.index.Stamp()
	q := history.Question{
		Key: artifact.Status, Stored: true,
		Enough: func(t timeline.Timeline) bool { return t.KnowsStatus(now) },
		Keep:   timeline.Timeline.Essentials,
		ReadPlan: func(ctx context.Context, a *timeline.Attempt, planJSON history.File) (*timeline.Plan, error) {
			if a.Speculative() {
				return nil, nil
			}
			return v.Plan(ctx, planJSON, true)
		},
		EnoughPlans: func(t timeline.Timeline) bool {
			s := t.Status()
			return s.Plan != nil && !s.Plan.Watched && (s.SeriesStart == nil || s.SeriesEnd != nil)
		},
	}
	t, err := l.AskSoon(ctx, q, layerPatience, 0)
	if !errors.Is(err, parallel.ErrStillRunning) && !errors.Is(err, limits.ErrBusy) {
		return t.Status(), false, err
	}
	t, err = l.Ask(ctx, history.Question{Enough: timeline.Timeline.KnowsPlan, ReadPlan: q.ReadPlan})
	s = t.Status()
	s.SeriesStart = nil
	return s, true, err
}

// fillStatus leaves the state empty if the layer holds no run.
func (v *Views) fillStatus(ctx context.Context, layer artifact.Layer, status *api.LayerStatus) error {
	l := v.index.Layer(layer)
	l.ImportPatience = layerPatience
	s, incomplete, err := v.Standing(ctx, l)
	if err != nil || s.Newest == nil {
		return err
	}
	status.Incomplete = incomplete
	if err := v.fillLatestRun(ctx, l, layer, s.Newest, status); err != nil {
		return err
	}
	for _, a := range s.Running {
		status.Running = append(status.Running, a.ID)
	}
	if a := s.LastApply; a != nil {
		status.LastApply = &api.LastApply{Run: a.Run, Attempt: a.Attempt, State: a.State, Time: a.Time, Inferred: a.Inferred(), Plan: s.LastApplyPlan}
		if a.Record != nil {
			status.LastApply.By = a.Record.By
			status.LastApply.Actor = a.Record.Actor
			status.LastApply.Repository = a.Record.Repository
		}
	}
	for _, a := range []*timeline.Attempt{s.Deciding, s.Plan} {
		if a != nil && a.Unreadable != "" {
			return errors.New(a.Unreadable)
		}
	}
	var approval api.ApprovalState
	if s.Plan != nil {
		if approval, err = v.Approvals.State(ctx, l, layer, s.Plan); err != nil {
			return err
		}
		status.Plan = planStatus(s, approval)
	}
	status.State = s.State(approval)
	return nil
}

func planStatus(s timeline.Status, approval api.ApprovalState) *api.PlanStatus {
	plan := s.Plan.Plan
	status := &api.PlanStatus{
		Run: s.Plan.Run, Attempt: s.Plan.Attempt, Time: s.Plan.Time,
		Counts: plan.Counts, HasChanges: plan.HasChanges, Errored: plan.Errored, Drifted: plan.Drifted, Error: plan.Error,
		Applied: s.AppliedBy != nil, Inferred: s.AppliedBy != nil && s.AppliedBy.Inferred(), Outdated: s.OutdatedBy != nil,
		Approval: approval,
	}
	if status.Applied && approval == api.Waiting {
		status.Approval = "" // it was applied before the layer was protected
	}
	if s.SeriesStart != nil {
		status.Since = s.SeriesStart.Time
	}
	return status
}

// A latestRun is what a status says of its newest attempt's run.
type latestRun struct {
	run       api.Run
	shortDiff string
}

func (v *Views) fillLatestRun(ctx context.Context, l *history.Layer, layer artifact.Layer, newest *timeline.Attempt, status *api.LayerStatus) error {
	version := fmt.Sprint(newest.ID, newest.Version, newest.State)
	if cached, ok := v.latestRuns.Get(layer, version); ok {
		status.LatestRun, status.ShortDiff = cached.run, cached.shortDiff
		return nil
	}
	r, err := l.Run(ctx, newest.Run)
	if err != nil {
		return err
	}
	if err := l.Place(ctx, r); err != nil {
		return err
	}
	r.Current = newest.Attempt
	status.LatestRun = describe(r)
	if newest.Time.After(status.LatestRun.Time) {
		status.LatestRun.Time = newest.Time
	}
	status.ShortDiff, err = v.store.ShortDiffText(ctx, r)
	switch {
	case err == nil && newest.Unreadable == "":
		v.latestRuns.Set(layer, version, latestRun{status.LatestRun, status.ShortDiff}, 1024)
	case object.IsUnreadable(err):
		status.Error = err.Error()
	case !errors.Is(err, object.ErrNotFound):
		return err
	}
	return nil
}
