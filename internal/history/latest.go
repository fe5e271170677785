package history

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/internal/timeline"
)

// A Want is a kind of attempt to look for.
type Want string

// The wants.
const (
	AnyRun Want = "run"
	// Plan and ShortDiff pass over speculative and unfinished attempts. The plan
	// files go together, so that nobody reviews one plan and then fetches another.
	Plan      Want = "finished plan"
	ShortDiff Want = "short.diff"
	Log       Want = "run.log"
	Recorded  Want = "record"
)

// WantFor returns what "latest" looks for when name is asked for.
func WantFor(name artifact.Name) Want {
	switch name {
	case artifact.RunLog:
		return Log
	case artifact.ShortDiff:
		return ShortDiff
	case artifact.Record:
		return Recorded
	}
	return Plan
}

// heldBy reports whether a has what is wanted, speculative or not.
func (w Want) heldBy(a *timeline.Attempt) bool {
	switch w {
	case Plan:
		return a.HoldsPlan()
	case ShortDiff:
		return a.Held.Has(artifact.ShortDiff) && !a.Unfinished()
	case Log:
		return a.Held.Has(artifact.RunLog) || a.Held.Has(artifact.LogPiece) || a.Unfinished()
	case Recorded:
		return a.Held.Has(artifact.Record)
	}
	return true
}

func (w Want) takes(a *timeline.Attempt) bool {
	return w.heldBy(a) && (!a.Speculative() || w != Plan && w != ShortDiff)
}

func (w Want) question() Question {
	// A log can be added with no mention, and any run is found at the head, so those two have no checkpoint.
	keys := map[Want]artifact.Checkpoint{Plan: artifact.LatestPlan, ShortDiff: artifact.LatestShortDiff, Recorded: artifact.LatestRecord}
	return Question{
		Key: keys[w], Stored: true,
		Enough: func(t timeline.Timeline) bool { return t.First(w.takes) != nil },
		Keep:   func(t timeline.Timeline) []*timeline.Attempt { return []*timeline.Attempt{t.First(w.takes)} },
	}
}

// A Selector names an attempt. A nil Run or Attempt means the latest.
type Selector struct {
	Layer   artifact.Layer
	Run     *artifact.Run
	Attempt *int
}

// Resolve returns the exact file that sel means when name is asked for. It may
// be absent: a plan that lacks one of its files is not passed over.
func (x *Index) Resolve(ctx context.Context, sel Selector, name artifact.Name) (artifact.ID, error) {
	if sel.Run != nil && sel.Attempt != nil {
		return artifact.ID{Run: *sel.Run, Attempt: *sel.Attempt, Name: name}, nil
	}
	r, attempt, err := x.Select(ctx, sel, WantFor(name))
	if err != nil {
		return artifact.ID{}, err
	}
	return r.ID(attempt, name), nil
}

// Select returns the run and the attempt that sel means.
func (x *Index) Select(ctx context.Context, sel Selector, want Want) (r *Run, attempt int, err error) {
	if sel.Run != nil {
		r, attempt, err = x.selectIn(ctx, *sel.Run, want)
	} else {
		r, attempt, err = x.latestSoon(ctx, sel.Layer, want)
	}
	switch {
	case err != nil:
		return nil, 0, err
	case r == nil:
		return nil, 0, object.NotFound(wanted{want, sel.Layer})
	case sel.Attempt != nil:
		return r, *sel.Attempt, nil
	case attempt < 0:
		return nil, 0, object.NotFound(wanted{want, r.Run})
	case want == Plan || want == ShortDiff:
		_, err = r.Record(attempt) // it might have said that the attempt is to be passed over
	}
	return r, attempt, err
}

// selectIn returns a run's highest attempt that is wanted, or -1. Whoever names
// a run that has only speculative plans gets one of those.
func (x *Index) selectIn(ctx context.Context, name artifact.Run, want Want) (*Run, int, error) {
	r, err := x.Load(ctx, name)
	if err != nil {
		return nil, 0, err
	}
	if r.Current < 0 {
		return nil, 0, object.NotFound(name)
	}
	for _, wanted := range []func(*timeline.Attempt) bool{want.takes, want.heldBy} {
		for number, held := range r.Files.attempts() {
			if number <= r.Current && held.HasAny(artifact.Anything) && wanted(r.Undated(number, held)) {
				return r, number, nil
			}
		}
	}
	return r, -1, nil
}

// latestSoon is latest, except that a run which has just been uploaded does not
// wait for a long import, which can only add older ones.
func (x *Index) latestSoon(ctx context.Context, layer artifact.Layer, want Want) (*Run, int, error) {
	const justUploaded = 10 * time.Minute
	l := x.Layer(layer)
	l.ImportPatience = time.Second
	r, attempt, err := l.latest(ctx, want)
	if !errors.Is(err, ErrImporting) {
		return r, attempt, err
	}
	l.importing = true
	// An error recurs below.
	t, _ := l.ask(ctx, want.question(), firstPage, false)
	if a := t.First(want.takes); a != nil && x.now().Sub(a.Time) < justUploaded && l.hasUpload(a.Run) {
		return l.latest(ctx, want)
	}
	return x.Layer(layer).latest(ctx, want)
}

// hasUpload reports whether the head of the index has an entry of a run that was not imported.
func (l *Layer) hasUpload(run string) bool {
	for _, m := range l.mentions(l.pages[""]) {
		if m.Run == run && !m.Imported {
			return true
		}
	}
	return false
}

// latest returns the newest attempt that is wanted, and its run, which is nil if there is none.
func (l *Layer) latest(ctx context.Context, want Want) (*Run, int, error) {
	// The run that a checkpoint names may have been removed behind the server's back.
	for _, resume := range []bool{true, false} {
		t, err := l.ask(ctx, want.question(), 0, resume)
		a := t.First(want.takes)
		if a == nil {
			return nil, 0, err
		}
		r, err := l.Run(ctx, a.Run)
		if err != nil {
			return nil, 0, err
		}
		if held := r.Files.Of(a.Attempt); held.HasAny(artifact.Anything) && want.takes(r.Undated(a.Attempt, held)) {
			if want == AnyRun {
				r.Current = a.Attempt
			}
			return r, a.Attempt, nil
		}
	}
	return nil, 0, fmt.Errorf("%s %w; try again", wanted{want, l.name}, envelope.ErrReplaced)
}

// LatestPlan returns the newest plan that is finished and not speculative, or nil.
func (l *Layer) LatestPlan(ctx context.Context) (*timeline.Attempt, error) {
	t, err := l.Ask(ctx, Plan.question())
	return t.First(Plan.takes), err
}

// wanted words what was looked for and not found.
type wanted struct {
	want Want
	in   fmt.Stringer
}

func (w wanted) String() string { return fmt.Sprintf("a %s in %s", w.want, w.in) }
