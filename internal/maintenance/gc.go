package maintenance

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/parallel"
	"github.com/planstore/planstore/internal/retention"
	"github.com/planstore/planstore/internal/timeline"
	"github.com/planstore/planstore/pkg/api"
)

// GC deletes what p does not keep, one layer at a time.
func (m *Maintainer) GC(ctx context.Context, job *Job, p retention.Policy) error {
	now := m.index.Stamp()
	err := m.eachLayer(ctx, job, func(layer artifact.Layer) error {
		plan, err := m.planCollection(ctx, job, layer, p, now)
		if err != nil {
			return err
		}
		job.count(func(t *api.Totals) { t.ImportedLeft += plan.importedLeft })
		if missing := len(plan.scan.Unlisted()); missing > 0 && plan.scan.Complete {
			job.report(api.Event{Type: api.EventSkip, Path: pathOf(layer.In(artifact.Index)),
				Reason: fmt.Sprintf(`history lacks %d of this layer's runs, so "latest" may be wrong; add them with `+"`planstore reindex`", missing)})
		}
		if job.DryRun {
			for _, r := range plan.remove {
				job.report(plan.event(r))
			}
			return nil
		}
		return m.collect(ctx, job, plan, now)
	})
	if err == nil && p.OldBundles != nil {
		err = m.eachRepository(ctx, job, func(repo artifact.Repository) error {
			return m.collectBundles(ctx, job, repo, now, *p.OldBundles)
		})
	}
	if err == nil && job.Namespace == nil && !job.DryRun {
		err = m.reportFailure(ctx, job, pathOf(artifact.Probes()), m.clearProbes(ctx, job))
	}
	return err
}

// collect carries out a collection that was planned at a time.
func (m *Maintainer) collect(ctx context.Context, job *Job, c *collection, planned time.Time) error {
	var err error
	if c.idle {
		err = m.removeIdle(ctx, job, c)
	} else {
		err = m.removeExpired(ctx, job, c, planned)
	}
	if err == nil && len(c.remove) > 0 {
		err = m.views.DropDeleted(ctx, c.scan.Layer)
	}
	if err == nil {
		err = m.clearReviews(ctx, job, c)
	}
	if err != nil {
		return err
	}
	return m.tidy(ctx, job, c.scan)
}

func only(removals []retention.Removal, holds func(retention.Removal) bool) []retention.Removal {
	return slices.DeleteFunc(slices.Clone(removals), func(r retention.Removal) bool { return !holds(r) })
}

func (m *Maintainer) removeExpired(ctx context.Context, job *Job, c *collection, planned time.Time) error {
	for _, last := range []bool{false, true} {
		if err := m.removeInOrder(ctx, job, c, only(c.remove, func(r retention.Removal) bool { return r.Last == last }), planned); err != nil {
			return err
		}
	}
	return nil
}

// removeInOrder deletes applies and failed runs before plans, so that none
// outlives the plan that it is judged by.
func (m *Maintainer) removeInOrder(ctx context.Context, job *Job, c *collection, remove []retention.Removal, planned time.Time) error {
	if err := m.deleteRuns(ctx, job, c, only(remove, func(r retention.Removal) bool { return !c.holdsPlan(r) })); err != nil {
		return err
	}
	plans := only(remove, c.holdsPlan)
	if len(plans) == 0 {
		return nil
	}
	if err := m.spareNamedSince(ctx, c, planned); err != nil {
		return err
	}
	if err := m.spareReviewed(ctx, job, c); err != nil {
		return err
	}
	// A run that turns out to have changed stays, and keeps its plan.
	if len(c.Spared) > 0 {
		d, err := m.decide(ctx, c, c.policy)
		if err != nil {
			return err
		}
		plans = only(plans, func(r retention.Removal) bool { return !d.Keeps(r.Name) })
	}
	return m.deleteRuns(ctx, job, c, plans)
}

// spareNamedSince spares the plans of the applies that have begun since gc read the layer.
func (m *Maintainer) spareNamedSince(ctx context.Context, c *collection, planned time.Time) error {
	names, err := m.index.EnteredSince(ctx, c.scan.Layer, planned)
	if err != nil {
		return err
	}
	runs := make([]*history.Run, len(names))
	err = parallel.Each(ctx, names, func(ctx context.Context, i int, name artifact.Run) (err error) {
		runs[i], err = m.index.Load(ctx, name)
		return err
	})
	if err != nil {
		return err
	}
	for _, run := range runs {
		if s := c.scanned[run.Name()]; s != nil && s.Sum == run.Files.Scan().Sum {
			continue
		}
		for _, attempt := range run.Files.Attempts() {
			if record, _ := run.Record(attempt); record != nil && record.Plan != nil {
				c.Spared[record.Plan.Run] = "an apply of it has begun"
			}
		}
	}
	return nil
}

// removeIdle deletes a whole layer. The runs that a controller or a runner could
// still ask for go last, and only if nobody has written to the layer meanwhile.
func (m *Maintainer) removeIdle(ctx context.Context, job *Job, c *collection) error {
	for _, last := range []bool{false, true} {
		if last {
			if written, err := m.writtenSinceScan(ctx, job, c); err != nil || written {
				return err
			}
		}
		for _, plans := range []bool{false, true} {
			needed := retention.Policy{IncludeImported: true}.Decide(c.Layer, math.MaxInt64)
			err := m.deleteRuns(ctx, job, c, only(c.remove, func(r retention.Removal) bool {
				return !c.scanned[r.Name].Deleted && needed.Keeps(r.Name) == last && c.holdsPlan(r) == plans
			}))
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (m *Maintainer) writtenSinceScan(ctx context.Context, job *Job, c *collection) (bool, error) {
	again, err := m.index.ScanLayer(ctx, c.scan.Layer)
	if err != nil {
		return false, err
	}
	written := slices.ContainsFunc(again.Runs, func(r *history.RunScan) bool {
		before := c.scanned[r.Name]
		return r.Held.HasAny(artifact.Anything) && (before == nil || r.Sum != before.Sum)
	})
	if written {
		job.report(api.Event{Type: api.EventSkip, Path: pathOf(c.scan.Layer.In(artifact.Layers)), Reason: "it changed while gc ran"})
	}
	return written, nil
}

// deleteRuns deletes the files of each run that is still as it was scanned, and
// spares the others. Bookkeeping is left for tidy.
func (m *Maintainer) deleteRuns(ctx context.Context, job *Job, c *collection, remove []retention.Removal) error {
	lastApply := c.Timeline.First((*timeline.Attempt).IsApply)
	changed := make([]bool, len(remove))
	err := parallel.Each(ctx, remove, func(ctx context.Context, i int, r retention.Removal) error {
		event := c.event(r)
		held, err := m.index.ListRun(ctx, c.run(r.Name))
		switch {
		case err != nil:
		case len(held) > 0 && held.Scan().Sum != c.scanned[r.Name].Sum:
			changed[i] = true
			job.report(api.Event{Type: api.EventSkip, Path: event.Path, Reason: "it changed while gc ran"})
			return nil
		case lastApply != nil && lastApply.Run == r.Name:
			err = m.index.DeleteLastApply(ctx, c.scan.Layer, held)
		default:
			err = m.index.DeleteFiles(ctx, held)
		}
		if err != nil {
			return err
		}
		c.scanned[r.Name].Deleted = true
		if len(held) > 0 { // or else somebody else deleted it
			job.report(event)
		}
		return nil
	})
	for i, r := range remove {
		if changed[i] {
			c.Spared[r.Name] = "it changed while gc ran"
		}
	}
	return err
}
