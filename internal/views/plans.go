package views

import (
	"context"
	"errors"
	"io"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/internal/plan"
	"github.com/planstore/planstore/pkg/api"
)

// WriteChanges writes the JSON of api.Changes for a plan.json. w must not wait for a caller.
func (v *Views) WriteChanges(ctx context.Context, w io.Writer, id artifact.ID, opts plan.Options) error {
	sources, err := v.sources(ctx, id)
	if err != nil {
		return err
	}
	return parse(ctx, sources, func(plans []plan.Source) error { return plan.WriteChanges(ctx, w, plans[0], sourceOf(id), opts) })
}

// Diff compares two plans and passes the result to use, which must not wait for
// a caller. A nil from means the plan before to.
func (v *Views) Diff(ctx context.Context, from *history.Selector, to history.Selector, opts plan.Options, use func(*api.Diff) error) error {
	newer, attempt, err := v.index.Select(ctx, to, history.Plan)
	if err != nil {
		return err
	}
	ids := []artifact.ID{{}, newer.ID(attempt, artifact.PlanJSON)}
	if from != nil {
		ids[0], err = v.index.Resolve(ctx, *from, artifact.PlanJSON)
	} else {
		ids[0], err = v.planBefore(ctx, newer, attempt, false)
	}
	if err != nil {
		return err
	}
	sources, err := v.sources(ctx, ids...)
	if from == nil && errors.Is(err, object.ErrNotFound) {
		// The gc of format version 2 leaves no note, so a checkpoint may name a plan that it deleted.
		if ids[0], err = v.planBefore(ctx, newer, attempt, true); err != nil {
			return err
		}
		sources, err = v.sources(ctx, ids...)
	}
	if err != nil {
		return err
	}
	pair, err := v.examine(ctx, sources)
	if err != nil {
		return err
	}
	return parse(ctx, sources, func(plans []plan.Source) error {
		diff, err := plan.Diff(ctx, plans[0], plans[1], opts, pair.doubts()...)
		if err != nil {
			return err
		}
		diff.From, diff.To = sourceOf(ids[0]), sourceOf(ids[1])
		diff.FromReplaced, diff.ToReplaced = pair[0].replaced, pair[1].replaced
		return use(diff)
	})
}
