package gate

// A pod of Burrito's that is denied its plan fails, and leaves only a log, which
// its controller uploads afterwards. The pod does not say which run it is. But a
// layer's pods run one at a time, so each refusal is noted, and the next such log
// takes it and gets a record that says "refused".

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/timeline"
	"github.com/planstore/planstore/pkg/api"
)

// refusalLasts is how long after a refusal its pod's log is looked for.
const refusalLasts = 15 * time.Minute

// noteRefusal notes that a plan was denied to an apply, which is nil if it is not known.
func (g *Gate) noteRefusal(ctx context.Context, layer artifact.Layer, plan timeline.ID, apply *timeline.ID) error {
	return g.write(ctx, g.newEvent(layer, artifact.Refused, nil), storedEvent{Plan: (*storedID)(&plan), Apply: (*storedID)(apply)})
}

func (g *Gate) dropRefusals(ctx context.Context, log eventLog) error {
	return g.deleteEvents(ctx, ofKind(log.events, artifact.Refused))
}

// findRefusal returns the refusal that an attempt which holds nothing may be of, and the plan that was denied.
func (g *Gate) findRefusal(ctx context.Context, run artifact.Run, attempt int) (artifact.Event, *timeline.ID, error) {
	layer := run.Layer()
	since := g.index.Stamp().Add(-refusalLasts)
	tooOld := func(e artifact.Event) bool { return e.Time().Before(since) }
	events, err := g.list(ctx, layer, layer.EventLog(), tooOld)
	if err != nil {
		return artifact.Event{}, nil, err
	}
	// Burrito names a run after its layer and its action, unless that gets too long.
	plans := strings.HasPrefix(run.Name(), layer.Name()+"-plan-")
	for _, e := range slices.DeleteFunc(ofKind(events, artifact.Refused), tooOld) {
		content, err := g.read(ctx, e)
		if err != nil {
			return e, nil, err
		}
		if content.Apply == nil && !plans || content.Apply != nil && *content.Apply == (storedID{run.Name(), attempt}) {
			return e, (*timeline.ID)(content.Plan), nil
		}
	}
	return artifact.Event{}, nil, nil
}

// recordRefusal gives an attempt whose log is about to be stored its record, if it was refused.
func (g *Gate) recordRefusal(ctx context.Context, run *history.Run, attempt int) error {
	refusal, plan, err := g.findRefusal(ctx, run.Run, attempt)
	if plan == nil {
		return err
	}
	if _, err := g.store.PutLoadedRecord(ctx, run, attempt, api.Record{Action: api.KindApply, State: api.Refused, Plan: plan}); err != nil {
		return err
	}
	return g.deleteEvents(ctx, []artifact.Event{refusal})
}

// RefusedPlan returns the plan that an attempt was denied, or nil if it was not.
// A negative attempt means the run's highest.
func (g *Gate) RefusedPlan(ctx context.Context, name artifact.Run, attempt int) (*timeline.ID, error) {
	if !g.Protects(name.Layer()) {
		return nil, nil
	}
	run, err := g.index.Load(ctx, name)
	if err != nil {
		return nil, err
	}
	if attempt < 0 {
		attempt = max(run.Current, 0)
	}
	if record, _ := run.Record(attempt); record != nil && record.State == api.Refused {
		return record.Plan, nil
	}
	if run.Files.Of(attempt) != 0 {
		return nil, nil
	}
	_, plan, err := g.findRefusal(ctx, name, attempt) // its log may not be here yet
	return plan, err
}
