package gate

// This file has the checks on a protected layer's reads and writes.

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	"github.com/planstore/planstore/internal/approval"
	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/internal/timeline"
	"github.com/planstore/planstore/pkg/api"
)

func idOf(id artifact.ID) timeline.ID { return timeline.ID{Run: id.Run.Name(), Attempt: id.Attempt} }

// Release returns nil if a file that has been opened, and is of that version, may be sent.
// Every read of a plan.bin asks this. pod says that the reader is Burrito's runner.
func (g *Gate) Release(ctx context.Context, id artifact.ID, version string, pod bool) error {
	layer := id.Run.Layer()
	if id.Name != artifact.PlanBin || !g.Protects(layer) {
		return nil
	}
	h, err := g.hear(ctx, g.index.Layer(layer), layer, idOf(id))
	if err != nil {
		return err
	}
	if listed, _ := h.plan.run.Files.Find(id.Attempt, id.Name); listed.Version != version {
		return fmt.Errorf("%s %w; try again", id, envelope.ErrReplaced)
	}
	refusal := h.refusal()
	switch {
	case refusal != nil && pod:
		return errors.Join(refusal, g.noteRefusal(ctx, layer, h.plan.ID, nil))
	case refusal != nil:
		return refusal
	case pod:
		// What fails from here on is an apply that has begun.
		if err := g.dropRefusals(ctx, h.log); err != nil {
			return err
		}
	}
	return g.notePass(ctx, h)
}

func (h *hearing) refusal() error {
	if h.State.Allows() {
		return nil
	}
	next := "someone with the role approver can run `planstore approve %s/%d`"
	if h.State == api.Rejected {
		next = "plan again, or have the rejection withdrawn with `planstore reject --withdraw %s/%d`"
	}
	return fmt.Errorf("%s %w. %s To go on, "+next, h.plan, ErrNotApproved, h.Reason, h.plan.run.Run, h.plan.Attempt.Attempt)
}

// notePass keeps with an approved plan the reviews that let it through, unless its last pass has them.
func (g *Gate) notePass(ctx context.Context, h *hearing) error {
	if h.State != api.Approved {
		return nil
	}
	e := g.newEvent(h.plan.run.Layer(), artifact.Passed, h.events)
	e.Run, e.Attempt = h.plan.Run, h.plan.Attempt.Attempt
	parts := []string{h.plan.digest}
	for _, r := range h.Reviews {
		parts = append(parts, fmt.Sprint(r.Person, r.Time.UnixNano()))
	}
	e.Tag = tagOf(parts...)
	if last := passBefore(h.events, e.Time()); len(last) > 0 && last[0].Tag == e.Tag {
		return nil
	}
	return g.write(ctx, e, storedEvent{Digest: h.plan.digest, Reviews: storeReviews(h.Reviews...)})
}

// AdmitRecord returns nil if a record may be stored in a run that has just been loaded.
func (g *Gate) AdmitRecord(ctx context.Context, run *history.Run, attempt int, record api.Record) error {
	layer := run.Layer()
	if !g.Protects(layer) {
		return nil
	}
	old, err := run.Record(attempt)
	switch {
	case err != nil:
		return err
	case old != nil && !history.Unfinished(old) && history.SameRecord(record, *old):
		return nil
	case old != nil && !history.Unfinished(old):
		return fmt.Errorf("%w: %s/%d has ended, and on a protected layer its record cannot be replaced; begin another attempt", ErrConflict, run.Run, attempt)
	case old != nil && old.Action == api.KindApply && record.Action != api.KindApply:
		return fmt.Errorf("%w: %s/%d is an apply, and on a protected layer it stays one; begin another attempt", ErrConflict, run.Run, attempt)
	case record.Action != api.KindApply:
		return nil
	}
	apply := timeline.ID{Run: run.Name(), Attempt: attempt}
	if begun := old != nil && old.Action == api.KindApply && samePlan(old.Plan, record.Plan); !begun {
		err := g.begin(ctx, layer, apply, record)
		if record.Plan != nil && errors.Is(err, ErrNotApproved) {
			return errors.Join(err, g.noteRefusal(ctx, layer, *record.Plan, &apply))
		} else if err != nil {
			return err
		}
	}
	if record.State == api.Succeeded {
		return g.noteApplied(ctx, layer, apply, record.Plan, true)
	}
	return nil
}

func samePlan(a, b *timeline.ID) bool { return a == b || a != nil && b != nil && *a == *b }

// begin returns nil if an apply may begin.
func (g *Gate) begin(ctx context.Context, layer artifact.Layer, apply timeline.ID, record api.Record) error {
	if record.Plan == nil {
		return fmt.Errorf("an apply that names no plan %w on the protected layer %s; store a plan with `planstore plan`, and apply that", ErrNotApproved, layer)
	}
	l := g.index.Layer(layer)
	h, err := g.hear(ctx, l, layer, *record.Plan)
	if errors.Is(err, object.ErrNotFound) {
		return fmt.Errorf("the plan %s/%s/%d %w, since it is not stored; plan again", layer, record.Plan.Run, record.Plan.Attempt, ErrNotApproved)
	} else if err != nil {
		return err
	}
	if err := h.refusal(); err != nil {
		return err
	}
	if h.plan.Digests.Contradicts(&record) {
		return fmt.Errorf("a plan with those digests %w, since %s has others; fetch it again", ErrNotApproved, h.plan)
	}
	s, _, err := g.views.Standing(ctx, g.index.Layer(layer))
	if err != nil {
		return err
	}
	if why := supersededBy(s, h.plan.ID, apply); why != "" {
		return fmt.Errorf("%s %w: %s; on a protected layer, apply only the latest plan", h.plan, ErrSuperseded, why)
	}
	return g.notePass(ctx, h)
}

// supersededBy says why a plan is not the one to apply now, if that is so.
func supersededBy(s timeline.Status, plan, apply timeline.ID) string {
	other := slices.IndexFunc(s.Running, func(a *timeline.Attempt) bool { return a.IsApply() && a.ID != apply })
	switch {
	case s.Plan == nil:
		return "it is speculative or unfinished"
	case s.Plan.ID != plan:
		return fmt.Sprintf("the latest plan is %s/%d", s.Plan.Run, s.Plan.Attempt)
	case other >= 0:
		return fmt.Sprintf("the apply %s/%d is running", s.Running[other].Run, s.Running[other].Attempt)
	case s.OutdatedBy != nil:
		return fmt.Sprintf("%s/%d has applied something else since it was made, or may have", s.OutdatedBy.Run, s.OutdatedBy.Attempt)
	}
	return ""
}

// noteApplied ends the layer's reviews, unless the plan, which may be unknown, changed nothing.
// It comes before the write that says so, so that no failure leaves a used approval standing.
// Only a plan that has surely been applied keeps its own.
func (g *Gate) noteApplied(ctx context.Context, layer artifact.Layer, apply timeline.ID, plan *timeline.ID, surely bool) error {
	content := storedEvent{Plan: (*storedID)(plan), Apply: (*storedID)(&apply)}
	if plan != nil {
		stored, err := g.loadPlan(ctx, g.index.Layer(layer), *plan)
		if err != nil && !errors.Is(err, object.ErrNotFound) {
			return err
		}
		if err == nil && approval.Harmless(stored.Attempt) {
			return nil
		}
		events, err := g.eventsOf(ctx, layer, *plan)
		if err != nil {
			return err
		}
		if surely && len(ofKind(events, artifact.Passed)) > 0 {
			e := g.newEvent(layer, artifact.Applied, events)
			e.Run, e.Attempt = plan.Run, plan.Attempt
			if err := g.write(ctx, e, content); err != nil {
				return err
			}
		}
	}
	log, err := g.readLog(ctx, layer)
	if err != nil {
		return err
	}
	return g.write(ctx, g.newEvent(layer, artifact.Applied, log.events), content)
}

// An Upload is a whole file on its way into an attempt.
type Upload struct {
	artifact.ID
	SHA256 []byte
	// Maker is set if the caller is someone who might review plans.
	Maker *Person
	// Pod says that it comes from Burrito.
	Pod bool
}

// AdmitFile returns nil if a file may be stored.
func (g *Gate) AdmitFile(ctx context.Context, up Upload) error {
	layer := up.Run.Layer()
	if !g.Protects(layer) {
		return nil
	}
	l := g.index.Layer(layer)
	run, err := l.Run(ctx, up.Run.Name())
	if err != nil {
		return err
	}
	held := run.Files.Of(up.Attempt)
	switch {
	case artifact.PlanFiles.Has(up.Name):
		return g.admitPlanFile(ctx, run, up)
	case up.Name == artifact.RunLog && held == 0 && up.Pod:
		return g.recordRefusal(ctx, run, up.Attempt)
	case up.Name == artifact.ShortDiff && !held.Has(artifact.ShortDiff) && !held.Has(artifact.Record) && !run.Files.Names().HasAny(artifact.PlanFiles):
		// This is how an apply with no record says that it has succeeded.
		return g.noteInferredApply(ctx, l, up)
	}
	return nil
}

// guessedPlans is among how many plans an apply with no record is taken to have used one.
const guessedPlans = 5

// noteInferredApply ends the reviews that an apply with no record may have used.
func (g *Gate) noteInferredApply(ctx context.Context, l *history.Layer, up Upload) error {
	layer := up.Run.Layer()
	now := g.index.Stamp()
	t, err := l.Ask(ctx, history.Question{Enough: func(t timeline.Timeline) bool { return t.Guess(now, guessedPlans).Whole }})
	plans := t.Guess(now, guessedPlans).Plans
	if err != nil || len(plans) == 0 {
		return err
	}
	// A newer plan may have landed while it applied one that had been let through.
	for i, plan := range plans {
		events, err := g.eventsOf(ctx, layer, plan.ID)
		if err != nil {
			return err
		}
		if len(ofKind(events, artifact.Passed)) > 0 {
			return g.noteApplied(ctx, layer, idOf(up.ID), &plan.ID, up.Pod && i == 0)
		}
	}
	if !up.Pod {
		// Nobody has applied a plan that is held, so this is the first file of another plan.
		h, err := g.hear(ctx, l, layer, plans[0].ID)
		if err != nil || !h.State.Allows() {
			return err
		}
	}
	return g.noteApplied(ctx, layer, idOf(up.ID), &plans[0].ID, false)
}

func (g *Gate) admitPlanFile(ctx context.Context, run *history.Run, up Upload) error {
	if stored, ok := run.Files.Find(up.Attempt, up.Name); ok {
		digest, err := g.digestOf(ctx, stored)
		if err == nil && digest != hex.EncodeToString(up.SHA256) {
			return fmt.Errorf("%w: %s is stored, and on a protected layer it cannot be replaced; upload the new plan as another attempt", ErrConflict, up.ID)
		}
		return err
	}
	if up.Maker == nil {
		return nil
	}
	e := g.newEvent(run.Layer(), artifact.Made, nil)
	e.Run = run.Name()
	e.Attempt = up.Attempt
	e.Tag = tagOf(up.Maker.ID)
	return g.write(ctx, e, storedEvent{})
}
