package maintenance

import (
	"context"
	"path"
	"slices"
	"sync/atomic"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/parallel"
	"github.com/planstore/planstore/internal/retention"
	"github.com/planstore/planstore/internal/timeline"
	"github.com/planstore/planstore/internal/units"
	"github.com/planstore/planstore/pkg/api"
)

// A collection is what gc means to do to one layer.
type collection struct {
	retention.Layer
	policy   retention.Policy
	cutoff   int64
	readOnly bool

	scan    *history.LayerScan
	scanned map[string]*history.RunScan
	// planVersions are of the runs that were read one by one.
	planVersions map[timeline.ID]string

	// idle is set when the whole layer goes.
	idle         bool
	remove       []retention.Removal
	importedLeft int64
}

func (c *collection) run(name string) artifact.Run { return c.scan.Run(c.scanned[name]) }

func (c *collection) holdsPlan(r retention.Removal) bool {
	return c.scanned[r.Name].Held.HasAny(artifact.PlanFiles)
}

func (c *collection) event(r retention.Removal) api.Event {
	s := c.scanned[r.Name]
	return api.Event{Type: api.EventDelete, Path: pathOf(c.run(r.Name).In(artifact.Layers)), Reason: r.Reason, Runs: 1, Objects: int64(s.Objects), Bytes: s.Bytes}
}

// planCollection reads a whole layer and decides on it. It deletes nothing, and
// in a dry run it does not keep the summaries that it makes.
func (m *Maintainer) planCollection(ctx context.Context, job *Job, layer artifact.Layer, p retention.Policy, now time.Time) (c *collection, err error) {
	c = &collection{
		Layer:  retention.Layer{Runs: map[string]*retention.Run{}, Spared: map[string]string{}},
		policy: p, cutoff: now.Add(-p.OlderThan).UnixNano(), readOnly: job.DryRun,
		scanned: map[string]*history.RunScan{}, planVersions: map[timeline.ID]string{},
	}
	cutoffs := []int64{c.cutoff}
	idleCutoff := now.Add(-p.IdleLayers).UnixNano()
	mayIdle, _ := path.Match(p.LayerPattern, layer.Name())
	if mayIdle {
		cutoffs = append(cutoffs, idleCutoff)
	}
	if c.scan, err = m.index.ScanLayer(ctx, layer); err != nil {
		return nil, err
	}
	if err := m.readRuns(ctx, c, cutoffs); err != nil {
		return nil, err
	}
	idle := mayIdle
	expired := false
	imported := int64(0)
	for _, r := range c.Runs {
		idle = idle && r.LastWrite <= idleCutoff
		expired = expired || r.LastWrite <= c.cutoff
		if r.Imported && !p.IncludeImported {
			imported++
		}
	}
	if !idle && !expired {
		return c, nil
	}

	if err := m.readTimelines(ctx, c); err != nil {
		return nil, err
	}
	idle = idle && len(c.Timeline.Status().Running) == 0
	if idle && imported == 0 {
		c.idle = true
		reason := "the layer matches " + p.LayerPattern + " and has been idle for " + units.FormatDuration(p.IdleLayers)
		for _, s := range c.scan.Runs {
			if r := c.Runs[s.Name]; r != nil {
				c.remove = append(c.remove, retention.Removal{Run: r, Reason: reason})
			}
		}
		return c, nil
	}
	if err := m.spareReviewed(ctx, job, c); err != nil {
		return nil, err
	}
	d, err := m.decide(ctx, c, p)
	if err != nil {
		return nil, err
	}
	if c.remove, err = m.unlessAppliesVanished(ctx, c, d); err != nil {
		return nil, err
	}
	c.importedLeft = imported
	if imported > 0 && !idle {
		c.importedLeft = c.countImportedLeft()
	}
	return c, nil
}

// decide applies a policy, and reads the plans that it depends on.
func (m *Maintainer) decide(ctx context.Context, c *collection, p retention.Policy) (retention.Decision, error) {
	for {
		d := p.Decide(c.Layer, c.cutoff)
		if len(d.Unread) == 0 {
			return d, nil
		}
		if err := m.readPlans(ctx, c, d.Unread, c.readOnly); err != nil {
			return d, err
		}
	}
}

// countImportedLeft counts the runs that would go if gc trusted imported times.
func (c *collection) countImportedLeft() (n int64) {
	trusting := c.policy
	trusting.IncludeImported = true
	for _, r := range trusting.Decide(c.Layer, c.cutoff).Remove {
		if r.Imported {
			n++
		}
	}
	return n
}

// unlessAppliesVanished returns what d removes, but guards against another gc on
// the same layer. A routine apply whose plan that one has just deleted would pass for
// a real apply here, and take a real one's place among the newest. Such an apply went
// before its plan did, so it is gone by now; the applies are then left for next time.
func (m *Maintainer) unlessAppliesVanished(ctx context.Context, c *collection, d retention.Decision) ([]retention.Removal, error) {
	isApply := func(r retention.Removal) bool { return r.Kind == api.KindApply }
	if !slices.ContainsFunc(d.Remove, isApply) || c.policy.KeepApplies == retention.KeepAll {
		return d.Remove, nil
	}
	var kept []string
	for name := range d.Keep {
		if c.Runs[name].Kind == api.KindApply {
			kept = append(kept, name)
		}
	}
	var vanished atomic.Bool
	err := parallel.Each(ctx, kept, func(ctx context.Context, _ int, name string) error {
		held, err := m.index.ListRun(ctx, c.run(name))
		vanished.CompareAndSwap(false, len(held) == 0)
		return err
	})
	if err != nil || !vanished.Load() {
		return d.Remove, err
	}
	for _, r := range d.Remove {
		if isApply(r) {
			c.Spared[r.Name] = "another gc is at work"
		}
	}
	d, err = m.decide(ctx, c, c.policy)
	return d.Remove, err
}
