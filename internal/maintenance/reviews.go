package maintenance

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/parallel"
	"github.com/planstore/planstore/internal/timeline"
	"github.com/planstore/planstore/pkg/api"
)

// isReviewed reports whether a layer has any approvals. Finding out takes one listing for each namespace.
func (m *Maintainer) isReviewed(ctx context.Context, job *Job, layer artifact.Layer) (bool, error) {
	job.mu.Lock()
	defer job.mu.Unlock()
	names, known := job.reviewed[layer.Namespace()]
	if !known {
		var err error
		if names, err = m.objects.Folders(ctx, layer.Namespace().In(artifact.Reviews)); err != nil {
			return false, err
		}
		if job.reviewed == nil {
			job.reviewed = map[artifact.Namespace][]string{}
		}
		job.reviewed[layer.Namespace()] = names
	}
	return m.gate.Protects(layer) || slices.Contains(names, layer.Name()), nil
}

func (m *Maintainer) eventsOf(ctx context.Context, job *Job, layer artifact.Layer) ([]artifact.Event, error) {
	if reviewed, err := m.isReviewed(ctx, job, layer); !reviewed {
		return nil, err
	}
	return m.gate.Events(ctx, layer)
}

// spareReviewed adds to a collection what the layer's approvals need.
func (m *Maintainer) spareReviewed(ctx context.Context, job *Job, c *collection) error {
	events, err := m.eventsOf(ctx, job, c.scan.Layer)
	if len(events) == 0 {
		return err
	}
	needs, err := m.gate.Needs(ctx, c.scan.Layer, events)
	for _, name := range needs.Reviewed {
		c.Spared[name] = "it has a review that still holds"
	}
	for name, r := range c.Runs {
		r.Needs = needs.ByPlan[name]
	}
	return err
}

// clearReviews deletes the reviews that neither hold nor belong to a run that stays.
func (m *Maintainer) clearReviews(ctx context.Context, job *Job, c *collection) error {
	layer := c.scan.Layer
	events, err := m.eventsOf(ctx, job, layer)
	if len(events) == 0 {
		return err
	}
	stays := func(run string) bool { return c.scanned[run] != nil && !c.scanned[run].Empty() }
	// Without a timeline nothing had expired, and an apply that names a deleted plan cannot be told.
	unread := len(c.Runs) > 0 && len(c.Timeline.Attempts) == 0
	n, err := m.gate.Clear(ctx, layer, events, time.Unix(0, c.cutoff), func(run string) bool {
		return unread || stays(run) || c.Timeline.First(func(a *timeline.Attempt) bool {
			return a.IsApply() && a.Record != nil && a.Record.Plan != nil && a.Record.Plan.Run == run && stays(a.Run)
		}) != nil
	})
	job.count(func(t *api.Totals) { t.Bookkeeping += int64(n) })
	return err
}

// reviews checks a layer's approvals.
func (v *verifier) reviews(ctx context.Context, layer artifact.Layer) error {
	events, err := v.m.eventsOf(ctx, v.job, layer)
	if err != nil {
		return err
	}
	return parallel.Each(ctx, events, func(ctx context.Context, _ int, e artifact.Event) error {
		sum, err := v.object(ctx, e)
		if sum == nil {
			return err
		}
		if err := v.m.gate.Check(ctx, e); errors.Is(err, envelope.ErrDamaged) {
			v.found(api.FindingDamaged, e.String(), causeOf(e.String(), err))
		}
		return nil
	})
}

// DeleteLayer removes every run of a layer, and then its approvals.
func (m *Maintainer) DeleteLayer(ctx context.Context, layer artifact.Layer) error {
	if err := m.index.DeleteLayer(ctx, layer); err != nil {
		return err
	}
	return m.gate.DeleteLayer(ctx, layer)
}
