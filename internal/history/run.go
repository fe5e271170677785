package history

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/internal/parallel"
	"github.com/planstore/planstore/internal/timeline"
	"github.com/planstore/planstore/pkg/api"
)

// A Run is a run with its files and records.
type Run struct {
	artifact.Run
	// Entry is its place in history. It is zero for a run that was loaded by name, until Place.
	Entry artifact.Entry
	Files Files
	// Current is the highest attempt, or -1. Any above it remain from an
	// earlier run of the same name.
	Current int

	records map[int]attemptRecord
}

type attemptRecord struct {
	*api.Record
	unreadable error
	// heard is when its runner last gave a sign of life, if it is unfinished.
	heard time.Time
	// first is set if nothing was uploaded to the attempt before this record began.
	first bool
}

// Record returns an attempt's record, which is nil if it has none. The error
// says why one that it has cannot be read.
func (r *Run) Record(attempt int) (*api.Record, error) {
	return r.records[attempt].Record, r.records[attempt].unreadable
}

// ID names one of the run's files.
func (r *Run) ID(attempt int, name artifact.Name) artifact.ID {
	return artifact.ID{Run: r.Run, Attempt: attempt, Name: name}
}

// Kind says what the run did.
func (r *Run) Kind() api.Kind { return KindOf(r.Files.Names(), r.records[r.Current].Record) }

// KindOf returns the kind of a run from its files and its current record, which may be nil.
func KindOf(held artifact.Set, record *api.Record) api.Kind {
	switch {
	case record != nil && (record.State == api.Failed || record.State == api.Lost || record.State == api.Refused):
		return api.KindFailed
	case record != nil:
		return record.Action
	case held.HasAny(artifact.PlanFiles):
		return api.KindPlan
	case held.Has(artifact.ShortDiff):
		return api.KindApply
	}
	return api.KindFailed
}

// Undated returns what an attempt that holds held did, but not when.
func (r *Run) Undated(number int, held artifact.Set) *timeline.Attempt {
	a := Inferred(timeline.ID{Run: r.Name(), Attempt: number}, held, r.WithoutPreviews().Files.Names().HasAny(artifact.PlanFiles))
	record := r.records[number]
	if record.unreadable != nil {
		a.Unreadable = record.unreadable.Error()
	}
	if record.Record != nil {
		a.Record = record.Record
		a.Action = record.Action
		a.State = record.State
	}
	return a
}

// Load reads a run by name. One that is absent has no files, and a Current of -1.
func (x *Index) Load(ctx context.Context, name artifact.Run) (*Run, error) {
	files, err := x.ListRun(ctx, name)
	if err != nil {
		return nil, err
	}
	return x.LoadListed(ctx, name, files)
}

// LoadListed is Load for a run whose files have just been listed.
func (x *Index) LoadListed(ctx context.Context, name artifact.Run, files Files) (*Run, error) {
	r, err := x.readRecords(ctx, name, files)
	if err != nil {
		return nil, err
	}
	r.Current, err = x.currentAttempt(ctx, r, outOfOrder)
	return r, err
}

func (x *Index) readRecords(ctx context.Context, name artifact.Run, files Files) (*Run, error) {
	listed := slices.DeleteFunc(files.Distinct(), func(f File) bool { return f.Name != artifact.Record })
	found := make([]attemptRecord, len(listed))
	err := parallel.Each(ctx, listed, func(ctx context.Context, i int, f File) error {
		record, err := x.readRecord(ctx, f, files)
		switch {
		case err == nil:
			found[i] = record
		case object.IsUnreadable(err):
			found[i].unreadable = err
		case !errors.Is(err, object.ErrNotFound):
			return err
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	r := &Run{Run: name, Files: files, Current: files.Highest(artifact.Anything), records: make(map[int]attemptRecord, len(listed))}
	for i, f := range listed {
		r.records[f.Attempt] = found[i]
	}
	return r, nil
}

const (
	// outOfOrder is by how much a lower attempt may follow a higher one and still belong to the same run.
	outOfOrder = 10 * time.Second
	// maxRestarted is the highest attempt that a run whose name came round again is looked for at.
	maxRestarted = 15
)

// currentAttempt returns the highest attempt, unless a lower one is newer than
// all above it by more than margin. The run's name has then come round again.
// A log alone does not show that, since Burrito uploads logs late.
func (x *Index) currentAttempt(ctx context.Context, r *Run, margin time.Duration) (int, error) {
	current := r.Files.Highest(artifact.Anything)
	var dated time.Time // when current began, once that is needed
	for attempt, held := range r.Files.attempts() {
		if attempt >= current || attempt > maxRestarted || !held.HasAny(artifact.Results|artifact.Record.Set()) {
			continue
		}
		at, err := x.began(ctx, r, attempt, false)
		if err == nil && dated.IsZero() {
			dated, err = x.began(ctx, r, current, true)
		}
		if err != nil {
			return 0, err
		}
		if lead := at.Sub(dated); !dated.IsZero() && (lead > outOfOrder || lead > margin && held.HasAny(artifact.Results)) {
			current, dated = attempt, at
		}
	}
	return current, nil
}

// began dates an attempt by its record, or else by its files; see written.
func (x *Index) began(ctx context.Context, r *Run, attempt int, guess bool) (time.Time, error) {
	if record, _ := r.Record(attempt); record != nil {
		return record.Started, nil
	}
	return x.written(ctx, r.Files, attempt, namesThatDate(r.Files.Of(attempt)), guess)
}

// written returns when the last of an attempt's files in set was uploaded. It is
// zero if there is none. A copy resets the store's times, so a file that has no
// other counts only if guess is set.
func (x *Index) written(ctx context.Context, files Files, attempt int, set artifact.Set, guess bool) (last time.Time, err error) {
	for _, f := range files {
		if f.Attempt != attempt || !set.Has(f.Name) {
			continue
		}
		h, err := x.Header(ctx, f)
		if err != nil && !object.IsUnreadable(err) && !errors.Is(err, object.ErrNotFound) {
			return last, err
		}
		if err == nil && (guess || h.Stored.Described()) && h.Written.After(last) {
			last = h.Written
		}
	}
	return last, nil
}

// Header describes a file that a listing has just shown.
func (x *Index) Header(ctx context.Context, f File) (envelope.Header, error) {
	// The same bytes uploaded again can keep their version.
	version := fmt.Sprint(f.Version, f.ModTime.UnixNano())
	if h, ok := x.headers.Get(f.ID, version); ok {
		return h, nil
	}
	h, err := x.objects.Describe(ctx, f.ID)
	if err == nil && h.Stored.Version == f.Version {
		h.Stored.ModTime = f.ModTime // a listing can be more exact
		x.headers.Set(f.ID, version, h, 0)
	}
	return h, err
}
