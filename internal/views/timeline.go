package views

import (
	"context"
	"slices"
	"strings"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/internal/parallel"
	"github.com/planstore/planstore/internal/timeline"
	"github.com/planstore/planstore/pkg/api"
)

// A TimelineFilter says which attempts to list. A zero field takes all.
type TimelineFilter struct {
	Scope
	// Run needs a layer.
	Run    string
	Action api.Kind
	State  api.RunState
	// Commit is the start of the commit in the attempt's record.
	Commit string
}

func (f TimelineFilter) takes(a *timeline.Attempt) bool {
	return f.covers(a) && (f.Run == "" || a.Run == f.Run) && (f.Action == "" || a.Action == f.Action) &&
		(f.State == "" || a.State == f.State) && (f.Commit == "" || isOfCommit(a.Record, f.Commit))
}

func isOfCommit(record *api.Record, prefix string) bool {
	return record != nil && strings.HasPrefix(strings.ToLower(record.Commit), strings.ToLower(prefix))
}

// Timeline lists attempts, layer by layer and newest first within each.
func (v *Views) Timeline(ctx context.Context, f TimelineFilter, p Paging) (api.Page[api.TimelineItem], error) {
	width := 1
	if f.Commit != "" {
		width = parallel.Width
	}
	page, err := readAcross(ctx, v, f.Scope, p, width, func(ctx context.Context, layer artifact.Layer, from position, limit int) ([]row[api.TimelineItem], error) {
		return v.layerTimeline(ctx, layer, f, from, limit)
	})
	return api.Page[api.TimelineItem]{Items: page.values, NextCursor: page.next}, err
}

func (v *Views) layerTimeline(ctx context.Context, layer artifact.Layer, f TimelineFilter, from position, limit int) ([]row[api.TimelineItem], error) {
	l := v.index.Layer(layer)
	attemptsOfRun := -1
	if f.Run != "" {
		r, err := l.Run(ctx, f.Run)
		if err != nil || r.Current < 0 {
			return nil, err
		}
		attemptsOfRun = len(r.Files.Attempts())
	}
	pick := func(t timeline.Timeline) (picked []*timeline.Attempt, all bool) {
		met := 0
		for _, a := range t.Attempts {
			if f.takes(a) && from.precedes(a, 1) {
				picked = append(picked, a)
			}
			if a.Run == f.Run {
				met++
			}
			if len(picked) > limit || met == attemptsOfRun {
				return picked, true
			}
		}
		return picked, t.Reaches(f.Since)
	}
	t, err := v.ledger(ctx, l, func(t timeline.Timeline) bool {
		picked, all := pick(t)
		return all && t.Explains(picked)
	})
	if err != nil {
		return nil, err
	}

	picked, _ := pick(t)
	uses := t.Uses()
	fates := t.Fates(uses)
	rows := make([]row[api.TimelineItem], len(picked))
	return rows, parallel.Each(ctx, picked, func(ctx context.Context, i int, a *timeline.Attempt) (err error) {
		item := timelineItem(layer, a, uses[a], fates[a])
		if a.IsApply() && item.Plan != nil && (item.HasChanges || item.Error != "") {
			item.Approvals, err = v.Approvals.ApprovedBy(ctx, layer, uses[a], a.Time)
		}
		for _, review := range item.Approvals {
			item.ApprovedBy = append(item.ApprovedBy, review.By)
		}
		if object.IsUnreadable(err) {
			item.Error = err.Error()
			err = nil
		}
		rows[i] = row[api.TimelineItem]{positionOf(a, 1), item}
		return err
	})
}

func timelineItem(layer artifact.Layer, a *timeline.Attempt, use timeline.Use, fate timeline.Fate) api.TimelineItem {
	item := api.TimelineItem{
		Layer: layer.Name(), Run: a.Run, Attempt: a.Attempt, Time: a.Time, Action: a.Action, State: a.State,
		Inferred: a.Inferred(), Record: a.Record, Plan: use.ID, Error: use.Doubt,
	}
	plan := a.Plan
	if a.Action == api.KindApply {
		plan = nil
	}
	if use.Plan != nil {
		plan = use.Plan.Plan
	}
	switch {
	case a.Unreadable != "":
		item.Error = a.Unreadable
	case plan == nil:
	case plan.Error != "":
		item.Error = plan.Error
	default:
		item.Counts = new(plan.Counts)
		item.HasChanges = plan.HasChanges
		item.Errored = plan.Errored
		item.Drifted = plan.Drifted
		item.Fingerprint = plan.Fingerprint
	}
	if !a.IsPlan() {
		return item
	}
	item.Standing = fate.Standing()
	by := []*timeline.Attempt{fate.AppliedBy, fate.ApplyingBy}
	if i := slices.IndexFunc(by, func(a *timeline.Attempt) bool { return a != nil }); i >= 0 {
		item.AppliedBy = &by[i].ID
	}
	return item
}
