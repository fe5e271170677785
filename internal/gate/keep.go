package gate

// This file says what gc keeps for approvals, and clears what no longer counts.

import (
	"context"
	"slices"
	"time"

	"github.com/planstore/planstore/internal/artifact"
)

// Events returns all of a layer's events. Those of its log come first, newest first.
func (g *Gate) Events(ctx context.Context, layer artifact.Layer) ([]artifact.Event, error) {
	return g.list(ctx, layer, layer.In(artifact.Reviews), nil)
}

// Check returns an error if an event, whose bytes are intact, cannot be understood.
func (g *Gate) Check(ctx context.Context, e artifact.Event) error {
	_, err := g.read(ctx, e)
	return err
}

// Needs are the runs that a layer's approvals depend on.
type Needs struct {
	// Reviewed have a review that still holds.
	Reviewed []string
	// ByPlan has, for each run whose plan was let through, the runs that its reviews were given on.
	ByPlan map[string][]string
}

func (g *Gate) logOf(layer artifact.Layer, events []artifact.Event) eventLog {
	log := g.emptyLog(layer)
	log.events = slices.DeleteFunc(slices.Clone(events), func(e artifact.Event) bool { return e.Run != "" })
	return log
}

// Needs reads a layer's events, as Events returned them.
func (g *Gate) Needs(ctx context.Context, layer artifact.Layer, events []artifact.Event) (Needs, error) {
	needs := Needs{ByPlan: map[string][]string{}}
	live, err := g.readReviews(ctx, g.logOf(layer, events).live())
	if err != nil {
		return needs, err
	}
	for _, r := range live {
		needs.Reviewed = append(needs.Reviewed, r.Run)
	}
	passes := ofKind(events, artifact.Passed)
	if _, err := g.readReviews(ctx, passes); err != nil { // side by side, into the cache
		return needs, err
	}
	for _, pass := range passes {
		content, err := g.read(ctx, pass)
		if err != nil {
			return needs, err
		}
		for _, r := range content.Reviews {
			needs.ByPlan[pass.Run] = append(needs.ByPlan[pass.Run], r.Run)
		}
	}
	return needs, nil
}

// Clear deletes the events from before cutoff that no longer count, and returns how
// many. A review that let a plan through lives on in that plan's events, for as long
// as inUse says of the plan's run.
func (g *Gate) Clear(ctx context.Context, layer artifact.Layer, events []artifact.Event, cutoff time.Time, inUse func(run string) bool) (int, error) {
	log := g.logOf(layer, events)
	kept := log.live()
	// The last apply stays, or a longer expiry would bring back the reviews that it ended.
	if applied := ofKind(log.events, artifact.Applied); len(applied) > 0 && slices.ContainsFunc(log.events, func(e artifact.Event) bool { return e.Kind == artifact.Reviewed }) {
		kept = append(kept, applied[0])
	}
	// An upload that made an event may still be on its way.
	young := g.index.Stamp().Add(-refusalLasts)
	stale := slices.DeleteFunc(slices.Clone(events), func(e artifact.Event) bool {
		return e.Time().After(cutoff) || e.Time().After(young) || slices.Contains(kept, e) || e.Run != "" && inUse(e.Run)
	})
	return len(stale), g.deleteEvents(ctx, stale)
}

// DeleteLayer removes the events of a layer whose runs are gone.
func (g *Gate) DeleteLayer(ctx context.Context, layer artifact.Layer) error {
	events, err := g.Events(ctx, layer)
	if err != nil {
		return err
	}
	return g.deleteEvents(ctx, events)
}

// deleteEvents goes from the oldest, so that a review never outlasts one that replaced or ended it.
func (g *Gate) deleteEvents(ctx context.Context, newestFirst []artifact.Event) error {
	for _, e := range slices.Backward(newestFirst) {
		if err := g.objects.Blobs.Delete(ctx, e.Key()); err != nil {
			return err
		}
	}
	return nil
}
