package history

// This file writes the history index; walk.go and fold.go read it.
//
// An entry is two empty objects, one listed by time and one by run, and counts
// only when both exist. Of a run's entries that count, the one that outranks the
// rest places it. That rule needs no memory of earlier pages and no conditional
// write, and a crash at any step leaves it true.
//
// A note is one empty object. It tells folds that a run has changed, and does not move it.

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/parallel"
	"github.com/planstore/planstore/internal/units"
)

const (
	// SharedFor is how long the other artifacts of an attempt may share the
	// entry that its first one made.
	SharedFor = 10 * time.Second
	// EntryGrace is how long an entry made at upload is left alone even if its
	// run holds nothing, because the upload may still be in flight.
	EntryGrace = units.Day
)

// A recentEntry is an entry that this replica is writing or has just written.
type recentEntry struct {
	run      artifact.Run
	attempt  int
	at       time.Time
	sharedBy artifact.Set // guarded by Index.mu

	done chan struct{}
	err  error // set before done is closed
}

// claimEntry returns the entry that an upload counts on. If the last one that
// this replica made for the layer will do, that is returned and shared is true.
// Otherwise the caller must write the new one; a log gets none, since enterLog decides.
//
// An overwrite or a new attempt never shares, since it must move the run. Nor
// does a plan file share with an entry that no plan file made: a reader may
// have concluded that the run is no plan.
func (x *Index) claimEntry(id artifact.ID, now time.Time) (e *recentEntry, shared bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	e, ok := x.entered.GetIfPresent(id.Run.Layer())
	if ok && e.run == id.Run && e.attempt == id.Attempt && !e.sharedBy.Has(id.Name) && now.Sub(e.at) < SharedFor && !e.failed() &&
		(e.sharedBy.HasAny(artifact.PlanFiles) || !artifact.PlanFiles.Has(id.Name)) {
		e.sharedBy |= id.Name.Set()
		return e, true
	}
	if id.Name == artifact.RunLog {
		return nil, false
	}
	e = &recentEntry{run: id.Run, attempt: id.Attempt, at: now, sharedBy: id.Name.Set(), done: make(chan struct{})}
	x.entered.Set(id.Run.Layer(), e)
	return e, false
}

func (e *recentEntry) failed() bool {
	select {
	case <-e.done:
		return e.err != nil
	default:
		return false
	}
}

// awaitEntry returns once a claimed entry is stored.
func (x *Index) awaitEntry(ctx context.Context, e *recentEntry, shared bool) error {
	if !shared {
		e.err = parallel.Safely(func() error { return x.writeEntry(ctx, e.run, artifact.Entry{UnixNano: e.at.UnixNano()}) })()
		close(e.done)
	}
	<-e.done
	return e.err
}

func (x *Index) writeEntry(ctx context.Context, run artifact.Run, e artifact.Entry) error {
	return parallel.Both(
		func() error { return x.putEmpty(ctx, run.ByTimeKey(e)) },
		func() error { return x.putEmpty(ctx, run.ByRunKey(e)) },
	)
}

func (x *Index) putEmpty(ctx context.Context, key blob.Key) error {
	return x.objects.Blobs.Put(ctx, key, blob.BytesBody(nil), "")
}

// placeOf returns the entry that places a run. listed, if not nil, is one whose
// half by time is known to exist.
func (x *Index) placeOf(ctx context.Context, run artifact.Run, listed *artifact.Entry) (artifact.Entry, bool, error) {
	for note, err := range blob.Walk(ctx, x.objects.Blobs, blob.Query{Prefix: run.In(artifact.ByRun), Limit: firstPage}) {
		if err != nil {
			return artifact.Entry{}, false, err
		}
		e, ok := artifact.ParseByRunName(note.Name)
		if !ok {
			continue
		}
		if listed == nil || e != *listed {
			_, err = x.objects.Blobs.Stat(ctx, run.ByTimeKey(e))
		}
		if !errors.Is(err, blob.ErrNotFound) {
			return e, err == nil, err
		}
	}
	return artifact.Entry{}, false, nil
}

// Enter calls write, which stores an artifact dated at, and moves its run to the head
// of history. It returns once both are durable, for a log with the run's files.
func (x *Index) Enter(ctx context.Context, id artifact.ID, write func(at time.Time) error) (Files, error) {
	now := x.Stamp()
	entry, shared := x.claimEntry(id, now)
	if entry == nil {
		return x.enterLog(ctx, id, now, func() error { return write(now) })
	}
	var held Files
	err := parallel.Both(func() error { return write(now) }, func() (err error) {
		if err = x.awaitEntry(ctx, entry, shared); err == nil && id.Name == artifact.RunLog {
			held, err = x.ListRun(ctx, id.Run)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	allowed := settledSoon / 2
	if shared {
		allowed = settledAfter / 2
	}
	return held, x.mentionAgain(ctx, id.Run, entry.at, allowed, true)
}

// EnterRecord calls write, which stores a record that arrived at a time, once the
// index mentions that. A record that is stored therefore never lacks its mention.
// With move set the mention is an entry, and otherwise a note.
func (x *Index) EnterRecord(ctx context.Context, run artifact.Run, at time.Time, move bool, write func() error) error {
	// A record can change what the run's other files mean.
	x.StopSharing(run.Layer())
	defer x.StopSharing(run.Layer())
	if err := x.mention(ctx, run, at, move); err != nil {
		return err
	}
	if err := write(); err != nil {
		return err
	}
	return x.mentionAgain(ctx, run, at, settledSoon/2, move)
}

// mentionAgain follows a write that was slow, since a reader may have taken the
// mention that it counted on as settled without it.
func (x *Index) mentionAgain(ctx context.Context, run artifact.Run, mentioned time.Time, allowed time.Duration, move bool) error {
	if x.now().Sub(mentioned) <= allowed {
		return nil
	}
	return x.mention(ctx, run, x.Stamp(), move)
}

// Note tells every replica that a run has changed, as when a lost attempt comes back.
func (x *Index) Note(ctx context.Context, run artifact.Run) error {
	return x.mention(ctx, run, x.Stamp(), false)
}

func (x *Index) mention(ctx context.Context, run artifact.Run, at time.Time, move bool) error {
	entry := artifact.Entry{UnixNano: at.UnixNano()}
	if move {
		return x.writeEntry(ctx, run, entry)
	}
	return x.putEmpty(ctx, run.Layer().MentionKey(artifact.Mention{Entry: entry, Run: run.Name(), Note: true}))
}

// EnteredSince returns the runs that may have had an upload since a time. It imports nothing.
func (x *Index) EnteredSince(ctx context.Context, layer artifact.Layer, since time.Time) (runs []artifact.Run, err error) {
	for listed, err := range blob.Walk(ctx, x.objects.Blobs, blob.Query{Prefix: layer.In(artifact.Index), Limit: firstPage}) {
		run, e, ok := layer.ParseIndexName(listed.Name)
		if err != nil || ok && e.Time().Before(since.Add(-settledSoon)) {
			return runs, err
		}
		if ok && !slices.Contains(runs, run) {
			runs = append(runs, run)
		}
	}
	return runs, nil
}

// StopSharing makes the layer's next upload write an entry of its own.
func (x *Index) StopSharing(layer artifact.Layer) { x.entered.Invalidate(layer) }

// enterLog stores a log, which moves its run only if the run holds nothing else.
func (x *Index) enterLog(ctx context.Context, id artifact.ID, now time.Time, write func() error) (held Files, err error) {
	err = parallel.Both(write, func() (err error) {
		held, err = x.ListRun(ctx, id.Run)
		return err
	})
	if err != nil {
		return nil, err
	}
	if namesThatDate(held.Names()).Has(artifact.RunLog) {
		x.StopSharing(id.Run.Layer())
		return held, x.mention(ctx, id.Run, now, true)
	}
	// This looks for the entry after the log is stored, and a delete looks for
	// files after the entry is gone, so one of the two always sees the other.
	entry, err := x.EnsureEntered(ctx, id.Run, held)
	if err != nil {
		return nil, err
	}
	// Burrito's log follows its run within seconds, while folds still read the run for its entry.
	if held.Of(id.Attempt).HasAny(artifact.Results|artifact.Record.Set()) && x.now().Sub(entry.Time()) <= settledAfter/2 {
		return held, nil
	}
	return held, x.Note(ctx, id.Run)
}
