package views

// This file says which plans know the secrets that a log or a pretty plan may hold.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/internal/parallel"
	"github.com/planstore/planstore/internal/timeline"
	"github.com/planstore/planstore/pkg/api"
)

const (
	// guessedPlans is how many plans from before an attempt mask its log, and how many from while it ran.
	guessedPlans = 5
	// afterLost is for how long after a lost attempt was last heard from a plan still masks its log.
	afterLost = time.Hour
)

// maskingPlans are the plans whose secrets a text may hold.
type maskingPlans struct {
	// needed must all be readable. extra only add to them.
	needed, extra history.Files
	doubt         string
	found         time.Time
}

// A planFinder gathers the maskingPlans of one text.
type planFinder struct {
	maskingPlans
	views   *Views
	history *history.Layer
	run     *history.Run
	own     *timeline.Attempt
	// written is when the attempt's log was uploaded, which is after its other files. It is zero for a live one.
	written time.Time
}

// plansToMask returns the plan of a text's own attempt, and for a log those that
// it may have worked from. The set only grows as the attempt goes on.
func (v *Views) plansToMask(ctx context.Context, text artifact.ID) (maskingPlans, error) {
	f := &planFinder{views: v, history: v.index.Layer(text.Run.Layer())}
	var err error
	if f.run, err = f.history.Run(ctx, text.Run.Name()); err != nil {
		return f.maskingPlans, err
	}
	held := f.run.Files.Of(text.Attempt)
	if !held.Has(text.Name) && (text.Name != artifact.RunLog || !held.Has(artifact.Record)) {
		return f.maskingPlans, object.NotFound(text)
	}
	attempts, err := v.index.Attempts(ctx, f.run)
	if err != nil {
		return f.maskingPlans, err
	}
	f.own = attempts[slices.IndexFunc(attempts, func(a *timeline.Attempt) bool { return a.Attempt == text.Attempt })]
	if f.written, err = v.writtenAt(ctx, f.run, text.Attempt, artifact.RunLog); err != nil {
		return f.maskingPlans, err
	}
	if f.own.Unreadable != "" {
		f.doubt = "its record cannot be read"
	}

	if err := f.addOwn(ctx, text.Name); err != nil {
		return f.maskingPlans, err
	}
	if text.Name == artifact.RunLog {
		if err := f.addUsed(ctx); err != nil {
			return f.maskingPlans, err
		}
	}
	f.addRetries(attempts)
	if len(f.needed) == 0 {
		f.doubt = cmp.Or(f.doubt, "no plan says what to mask")
	}
	f.found = time.Now()
	return f.maskingPlans, nil
}

// writtenAt returns the zero time for a file that is absent, cannot be read, or has only its store's time.
func (v *Views) writtenAt(ctx context.Context, r *history.Run, attempt int, name artifact.Name) (time.Time, error) {
	file, ok := r.Files.Find(attempt, name)
	if !ok {
		return time.Time{}, nil
	}
	h, err := v.index.Header(ctx, file)
	if object.IsUnreadable(err) || errors.Is(err, object.ErrNotFound) || err == nil && !h.Stored.Described() {
		return time.Time{}, nil
	}
	return h.Written, err
}

// rewritten reports whether the attempt has been uploaded again since its log was.
func (f *planFinder) rewritten() bool {
	return len(f.own.Former) > 0 && f.own.Former[0].Before(f.written) && f.own.Time.After(f.written)
}

func (f *planFinder) addOwn(ctx context.Context, text artifact.Name) error {
	// A live log goes on while its plan's files arrive.
	arriving := text == artifact.RunLog && f.own.State == api.Running && !f.own.Held.Has(artifact.PlanJSON)
	if arriving || !f.own.Held.HasAny(artifact.PlanFiles) {
		return nil
	}
	f.add(f.run, f.own.Attempt, true)
	if f.doubt != "" {
		return nil
	}
	replaced, err := f.views.differs(ctx, f.run, f.own.Attempt, f.own.Record)
	if err != nil && !object.IsUnreadable(err) {
		return err
	}
	planned, err := f.views.writtenAt(ctx, f.run, f.own.Attempt, artifact.PlanJSON)
	if replaced || f.rewritten() && planned.After(f.written) {
		f.doubt = replacedSince(f.run, f.own.Attempt)
	}
	return err
}

// addUsed adds the plan that an apply names, or else those before the attempt.
func (f *planFinder) addUsed(ctx context.Context) error {
	record := f.own.Record
	hasOwn := len(f.needed) > 0
	if record != nil && record.Plan != nil {
		if err := f.addNamed(ctx, *record.Plan); err != nil || !f.rewritten() {
			return err
		}
	}
	// With no record there was no live log, which the earlier plans masked until its own came.
	if record == nil && hasOwn && len(f.own.Former) == 0 {
		return nil
	}
	plans, err := f.guess(ctx)
	if err != nil {
		return err
	}
	runs := make([]*history.Run, len(plans))
	err = parallel.Each(ctx, plans, func(ctx context.Context, i int, plan *timeline.Attempt) (err error) {
		runs[i], err = f.history.Run(ctx, plan.Run)
		return err
	})
	if err != nil {
		return err
	}
	needed := !hasOwn || f.own.Action == api.KindApply
	for i, plan := range plans {
		if plan.ID == f.own.ID {
			continue
		}
		f.add(runs[i], plan.Attempt, needed)
		if needed && plan.ReplacedSince(f.began()) {
			f.doubt = replacedSince(runs[i], plan.Attempt)
		}
	}
	return nil
}

func (f *planFinder) addNamed(ctx context.Context, id timeline.ID) error {
	r, err := f.history.Run(ctx, id.Run)
	if err != nil {
		return err
	}
	f.add(r, id.Attempt, true)
	attempts, err := f.views.index.Attempts(ctx, r)
	if err != nil {
		return err
	}
	replaced, err := f.views.differs(ctx, r, id.Attempt, f.own.Record)
	if err != nil && !object.IsUnreadable(err) {
		return err
	}
	i := slices.IndexFunc(attempts, func(a *timeline.Attempt) bool { return a.ID == id })
	if f.doubt == "" && (err != nil || replaced || i < 0 || !f.own.Fetched(attempts[i])) {
		f.doubt = replacedSince(r, id.Attempt)
	}
	return nil
}

// began is the first trace of the attempt, which no later upload can move.
func (f *planFinder) began() time.Time {
	times := append([]time.Time{f.own.Began()}, f.own.Former...)
	if !f.written.IsZero() {
		times = append(times, f.written)
	}
	return slices.MinFunc(times, time.Time.Compare)
}

// ended is zero for an attempt that is running.
func (f *planFinder) ended() time.Time {
	switch f.own.State {
	case api.Running:
		return time.Time{}
	case api.Lost:
		return f.own.Heard.Add(afterLost)
	}
	return f.own.Time
}

// guess returns the plans from before the attempt, and those that were made while it ran.
func (f *planFinder) guess(ctx context.Context) ([]*timeline.Attempt, error) {
	latest, err := f.history.LatestPlan(ctx)
	if latest == nil {
		return nil, err
	}
	began := f.began()
	ended := f.ended()
	with := f.run.Run
	// The latest plan has a checkpoint, so this is the quick way past many failures.
	if !latest.Time.After(began) {
		began, ended = latest.Time, latest.Time
		if with, err = with.Layer().Run(latest.Run); err != nil {
			return nil, err
		}
	}
	plansOf := func(t timeline.Timeline) []*timeline.Attempt {
		return append(t.PlansBetween(began, ended, guessedPlans), t.Guess(began, guessedPlans).Plans...)
	}
	t, err := f.history.Ask(ctx, history.Question{
		Key: artifact.Checkpoint(fmt.Sprint("masking ", began.UnixNano(), ended.Unix())), Before: ended, With: &with,
		Enough: func(t timeline.Timeline) bool { return t.Guess(began, guessedPlans).Whole },
		Keep: func(t timeline.Timeline) []*timeline.Attempt {
			lastApplied := t.First(func(a *timeline.Attempt) bool { return a.Applied() && !a.Time.After(began) })
			return append(plansOf(t), t.Guess(began, guessedPlans).End, lastApplied)
		},
	})
	return plansOf(t), err
}

// addRetries adds the plans of the tries just before and after an attempt that
// has none. A retry that got further knows the secrets that the failed try printed.
func (f *planFinder) addRetries(attempts []*timeline.Attempt) {
	var before, after *timeline.Attempt
	for _, a := range attempts {
		// Nobody else's speculative plan has a say in how a log is masked.
		foreign := a.Speculative() && (!f.own.Speculative() || a.Record.By != f.own.Record.By)
		switch {
		case foreign || !a.Held.Has(artifact.PlanJSON):
		case a.Attempt < f.own.Attempt && (before == nil || a.Attempt > before.Attempt):
			before = a
		case a.Attempt > f.own.Attempt && (after == nil || a.Attempt < after.Attempt):
			after = a
		}
	}
	hasOwn := f.own.Held.Has(artifact.PlanJSON)
	if before != nil && (!hasOwn || f.own.Record != nil) {
		f.add(f.run, before.Attempt, !hasOwn)
	}
	if after != nil && !hasOwn {
		f.add(f.run, after.Attempt, true)
	}
}

// add adds an attempt's plan.json, once.
func (f *planFinder) add(r *history.Run, attempt int, needed bool) {
	file, ok := r.Files.Find(attempt, artifact.PlanJSON)
	isFile := func(other history.File) bool { return other.ID == file.ID }
	switch {
	case !ok && needed:
		f.doubt = fmt.Sprintf("%s, which would say what to mask, is absent", r.ID(attempt, artifact.PlanJSON))
	case !ok || slices.ContainsFunc(f.needed, isFile) || slices.ContainsFunc(f.extra, isFile):
	case needed:
		f.needed = append(f.needed, file)
	default:
		f.extra = append(f.extra, file)
	}
}

func replacedSince(r *history.Run, attempt int) string {
	return fmt.Sprintf("%s, which said what to mask, has been uploaded again since", r.ID(attempt, artifact.PlanJSON))
}
