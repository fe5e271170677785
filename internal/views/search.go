package views

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/parallel"
	"github.com/planstore/planstore/internal/timeline"
	"github.com/planstore/planstore/internal/wildcard"
	"github.com/planstore/planstore/pkg/api"
)

// maxGaps is the most that one page reports for a layer.
const maxGaps = 20

// A Query says which changes a search is for.
type Query struct {
	Scope
	// Address is a pattern in which only * is special.
	Address string
	// Action, if set, is that of the change. A replacement is a create and a delete too.
	Action api.Action
	// Applied asks only for applies that succeeded.
	Applied bool
}

// A change is an address and what a plan does to it.
type change [2]string

func (q Query) matches(c change) bool {
	action := api.Action(c[1])
	creates := q.Action == api.ActionCreate && (action == api.ActionReplace || action == api.ActionCreateForget)
	removes := q.Action == api.ActionDelete && action == api.ActionReplace || q.Action == api.ActionForget && action == api.ActionCreateForget
	if q.Action != "" && q.Action != action && !creates && !removes {
		return false
	}
	return wildcard.Match(q.Address, c[0])
}

// A finding is a hit, or else a gap.
type finding struct {
	hit api.Hit
	gap *api.Gap
}

// Search lists the changes that match q, by layer and then newest first.
func (v *Views) Search(ctx context.Context, q Query, p Paging) (api.SearchPage, error) {
	found, err := readAcross(ctx, v, q.Scope, p, parallel.Width, func(ctx context.Context, layer artifact.Layer, from position, limit int) ([]row[finding], error) {
		s := &layerSearch{views: v, Query: q, layer: layer, history: v.index.Layer(layer), from: from, byShape: map[string][]change{}}
		return s.run(ctx, limit)
	})
	page := api.SearchPage{Items: []api.Hit{}, NextCursor: found.next, Searched: found.done, Layers: found.layers}
	for _, f := range found.values {
		if f.gap != nil {
			page.Gaps = append(page.Gaps, *f.gap)
		} else {
			page.Items = append(page.Items, f.hit)
		}
	}
	return page, err
}

type layerSearch struct {
	Query
	views   *Views
	layer   artifact.Layer
	history *history.Layer
	from    position
	// byShape has the changes that match, of each plan that has been met.
	byShape map[string][]change

	rows []row[finding]
	// n counts the findings of the attempt at hand.
	n, gaps int
}

func (s *layerSearch) run(ctx context.Context, limit int) ([]row[finding], error) {
	var enough func(timeline.Timeline) bool
	if !s.Since.IsZero() {
		enough = func(t timeline.Timeline) bool {
			return t.Reaches(s.Since) && t.Explains(slices.DeleteFunc(slices.Clone(t.Attempts), func(a *timeline.Attempt) bool { return !s.covers(a) }))
		}
	}
	t, err := s.views.ledger(ctx, s.history, enough)
	if err != nil {
		return nil, err
	}
	uses := t.Uses()
	for _, a := range t.Attempts {
		if len(s.rows) > limit {
			break
		}
		if !s.covers(a) || !s.from.precedes(a, s.from.n+1) {
			continue
		}
		s.n = 0
		if err := s.searchAttempt(ctx, a, uses[a]); err != nil {
			return nil, err
		}
	}
	return s.rows[:min(len(s.rows), limit+1)], nil
}

func (s *layerSearch) searchAttempt(ctx context.Context, a *timeline.Attempt, use timeline.Use) error {
	if a.Unreadable != "" {
		s.addGap(a, a.Unreadable)
	}
	if a.IsApply() && (!s.Applied || a.State != api.Running) {
		changes, doubt, err := s.changesOf(ctx, use.Plan, use.Doubt)
		switch {
		case err != nil:
			return err
		case doubt != "":
			s.addGap(a, doubt)
		case !s.Applied || a.Applied():
			s.addHits(a, api.Hit{Kind: api.KindApply, Applied: a.Applied(), Inferred: a.Inferred(), Plan: use.ID}, changes)
		case len(changes) > 0 && a.State == api.Lost:
			s.addGap(a, "this apply of a matching plan is lost, and may have made the change first")
		case len(changes) > 0:
			s.addGap(a, "this apply of a matching plan failed, and may have made the change first")
		}
	}
	if !a.HoldsPlan() || s.Applied {
		return nil
	}
	changes, doubt, err := s.changesOf(ctx, a, "")
	if doubt != "" {
		s.addGap(a, doubt)
	}
	s.addHits(a, api.Hit{Kind: api.KindPlan}, changes)
	return err
}

// changesOf returns a plan's changes that match, or why they cannot be told.
func (s *layerSearch) changesOf(ctx context.Context, a *timeline.Attempt, doubt string) ([]change, string, error) {
	if a == nil {
		return nil, doubt, nil
	}
	plan := a.Plan
	if matching, met := s.byShape[plan.Shape]; met || plan.Error != "" {
		return matching, plan.Error, nil
	}
	if plan.Changes == "" {
		r, err := s.history.Run(ctx, a.Run)
		if err != nil {
			return nil, "", err
		}
		planJSON, _ := r.Files.Find(a.Attempt, artifact.PlanJSON)
		if plan, err = s.views.planWithChanges(ctx, planJSON, -1); err != nil {
			return nil, "", err
		}
		if plan.Shape != a.Plan.Shape {
			return nil, "its plan has been replaced or deleted just now; search again", nil
		}
	}
	var changes []change
	err := json.Unmarshal([]byte(plan.Changes), &changes)
	s.byShape[plan.Shape] = slices.Clone(slices.DeleteFunc(changes, func(c change) bool { return !s.matches(c) }))
	return s.byShape[plan.Shape], "", err
}

func (s *layerSearch) add(a *timeline.Attempt, f finding) {
	s.n++
	if !s.from.precedes(a, s.n) || f.gap != nil && s.gaps == maxGaps {
		return
	}
	if f.gap != nil {
		s.gaps++
	}
	s.rows = append(s.rows, row[finding]{positionOf(a, s.n), f})
}

func (s *layerSearch) addGap(a *timeline.Attempt, why string) {
	s.add(a, finding{gap: &api.Gap{Layer: s.layer.Name(), Run: a.Run, Attempt: a.Attempt, Error: why}})
}

func (s *layerSearch) addHits(a *timeline.Attempt, hit api.Hit, changes []change) {
	hit.Layer = s.layer.Name()
	hit.Run = a.Run
	hit.Attempt = a.Attempt
	hit.Time = a.Time
	if r := a.Record; r != nil {
		hit.State = r.State
		hit.Speculative = r.Speculative
		hit.Commit = r.Commit
		hit.By = r.By
		hit.Actor = r.Actor
		hit.Repository = r.Repository
	}
	for _, c := range changes {
		hit.Address = c[0]
		hit.Action = api.Action(c[1])
		s.add(a, finding{hit: hit})
	}
}
