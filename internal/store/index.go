package store

// This file writes the history index, and history.go reads it.
//
// An entry is two empty objects, one listed by time and one by run, and counts
// only when both exist. Of a run's entries that count, the one that outranks the
// rest places it. That rule needs no memory of earlier pages and no conditional
// write, and a crash at any step leaves it true.

import (
	"context"
	"errors"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/units"
)

const (
	// sharedEntry is how long the other artifacts of an attempt may ride on the
	// entry that its first one made.
	sharedEntry = 10 * time.Second
	// entryGrace is how long an entry made at upload is left alone even if its
	// run holds nothing, because the upload may still be in flight.
	entryGrace = units.Day
)

// A recentEntry is an entry that this replica is writing or has just written.
type recentEntry struct {
	run     artifact.Run
	attempt int
	at      time.Time
	riders  artifact.Set // guarded by Store.mu

	done chan struct{}
	err  error // set before done is closed
}

// claimEntry returns the entry that an upload counts on. If the last one that
// this replica made for the layer will do, that is returned and shared is true.
// Otherwise the caller must write the new one; a log gets none, since putLog decides.
//
// An overwrite or a new attempt never shares: it is news, and must move the run.
func (s *Store) claimEntry(id artifact.ID, now time.Time) (e *recentEntry, shared bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e, ok := s.entered.GetIfPresent(id.Run.Layer())
	if ok && e.run == id.Run && e.attempt == id.Attempt && !e.riders.Has(id.Name) && now.Sub(e.at) < sharedEntry && !e.failed() {
		e.riders |= id.Name.Set()
		return e, true
	}
	if id.Name == artifact.RunLog {
		return nil, false
	}
	e = &recentEntry{run: id.Run, attempt: id.Attempt, at: now, riders: id.Name.Set(), done: make(chan struct{})}
	s.entered.Set(id.Run.Layer(), e)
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
func (s *Store) awaitEntry(ctx context.Context, e *recentEntry, shared bool) error {
	if !shared {
		e.err = s.writeEntry(ctx, e.run, artifact.Entry{UnixNano: e.at.UnixNano()})
		close(e.done)
	}
	<-e.done
	return e.err
}

func (s *Store) writeEntry(ctx context.Context, run artifact.Run, e artifact.Entry) error {
	return both(
		func() error { return s.putEmpty(ctx, run.IndexKey(e)) },
		func() error { return s.putEmpty(ctx, run.NoteKey(e)) },
	)
}

func (s *Store) putEmpty(ctx context.Context, key blob.Key) error {
	return s.bucket.Put(ctx, key, blob.BytesBody(nil), "")
}

// placeOf returns the entry that places a run. listed, if not nil, is one whose
// half by time is known to exist.
func (s *Store) placeOf(ctx context.Context, run artifact.Run, listed *artifact.Entry) (artifact.Entry, bool, error) {
	for note, err := range blob.Walk(ctx, s.bucket, blob.Query{Prefix: run.In(artifact.Notes), Limit: firstPage}) {
		if err != nil {
			return artifact.Entry{}, false, err
		}
		e, ok := artifact.ParseNote(note.Name)
		if !ok {
			continue
		}
		if listed == nil || e != *listed {
			_, err = s.bucket.Stat(ctx, run.IndexKey(e))
		}
		if !errors.Is(err, blob.ErrNotFound) {
			return e, err == nil, err
		}
	}
	return artifact.Entry{}, false, nil
}

// ensureEntered gives a run that holds something a place in history, if it has none.
func (s *Store) ensureEntered(ctx context.Context, run artifact.Run, held contents) error {
	if _, placed, err := s.placeOf(ctx, run, nil); placed || err != nil {
		return err
	}
	return s.importRun(ctx, run, held.scan())
}

func (s *Store) importRun(ctx context.Context, run artifact.Run, scan *runScan) error {
	entry, err := s.importedEntry(ctx, run, scan)
	if err != nil {
		return err
	}
	return s.writeEntry(ctx, run, entry)
}

// importedEntry dates a run by its last upload.
func (s *Store) importedEntry(ctx context.Context, run artifact.Run, scan *runScan) (artifact.Entry, error) {
	at := scan.lastUpload
	// A copy or a rewrite resets the store's time, but not the one in the metadata.
	info, err := s.bucket.Stat(ctx, artifact.ID{Run: run, Attempt: int(scan.lastAttempt), Name: scan.lastName}.Key())
	if err != nil && !errors.Is(err, blob.ErrNotFound) {
		return artifact.Entry{}, err
	}
	if info.Meta != "" {
		at = envelope.Written(info).UnixNano()
	}
	// A time in the future would keep the run ahead of those uploaded from now on.
	return artifact.Entry{UnixNano: max(0, min(at, s.stamp().UnixNano())), Imported: true}, nil
}

// removable reports whether no upload in flight can be counting on e.
func (s *Store) removable(e artifact.Entry) bool {
	return e.Imported || s.now().Sub(e.Time()) > entryGrace
}
