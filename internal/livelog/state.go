package livelog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/pkg/api"
)

// longEnded is after how long an attempt's end is taken to be older than the listing that shows it.
const longEnded = time.Minute

// A logState is what one listing says about an attempt's log.
type logState struct {
	Pieces
	id     artifact.ID
	record *api.Record
	// unsure is set if the attempt has a record that cannot be read.
	unsure bool
	// whole is set if there is a run.log.
	whole         *envelope.Header
	listedVersion string
}

func (l logState) running() bool { return l.record != nil && l.record.State == api.Running }

// ended reports whether nothing more can be appended. A lost attempt may come back.
func (l logState) ended() bool { return !l.unsure && !history.Unfinished(l.record) }

// sealed reports whether the run.log is all of the log.
func (l logState) sealed() bool { return l.whole != nil && len(l.Cover) == 0 }

func (l logState) exists() bool {
	return l.whole != nil || history.Unfinished(l.record) || l.record != nil && l.Size() > 0
}

func (s *Logs) list(ctx context.Context, id artifact.ID) (logState, error) {
	r, err := s.index.Load(ctx, id.Run)
	if err != nil {
		return logState{}, err
	}
	record, unreadable := r.Record(id.Attempt)
	state := logState{id: id, record: record, unsure: unreadable != nil}
	f, ok := r.Files.Find(id.Attempt, artifact.RunLog)
	if !ok {
		state.Pieces = PiecesOf(r.Files, id.Attempt)
		return state, unreadable
	}
	var whole envelope.Header
	if record == nil {
		whole, err = s.index.Header(ctx, f)
	} else {
		// Pieces go by its time, which a listing does not show and the same bytes sent again change.
		whole, err = s.objects.Describe(ctx, id)
	}
	state.whole = &whole
	state.listedVersion = f.Version
	state.Pieces = PiecesAfter(r.Files, id.Attempt, whole)
	return state, err
}

// listSettled is list for a log that must be whole. A listing is not one moment:
// it can pass a name before that is written, and reach the pieces that it stands
// for after they are deleted. Beside a join that shows as a gap. Beside a sealing
// nothing need show, so run.log is asked for by name afterwards.
func (s *Logs) listSettled(ctx context.Context, id artifact.ID) (state logState, err error) {
	for range tries {
		state, err = s.list(ctx, id)
		if err != nil || state.record == nil {
			return state, err
		}
		if state.HasGap() {
			continue
		}
		if same, err := s.hasSameWhole(ctx, state); same || err != nil {
			return state, err
		}
	}
	if !state.HasGap() {
		return logState{}, keptChanging(id)
	}
	return logState{}, fmt.Errorf("%s %w: a piece of it is missing; upload the whole log, or delete the run", id, envelope.ErrDamaged)
}

func (s *Logs) hasSameWhole(ctx context.Context, state logState) (bool, error) {
	if state.whole != nil {
		return state.whole.Stored.Version == state.listedVersion, nil
	}
	err := s.objects.Exists(ctx, state.id)
	if errors.Is(err, object.ErrNotFound) {
		return true, nil
	}
	return false, err
}

// listToRead is listSettled for a reader, who takes an ended attempt's log for all
// of it. A listing can miss the last append and yet show the end that came after.
func (s *Logs) listToRead(ctx context.Context, id artifact.ID) (logState, error) {
	began := s.index.Stamp()
	state, err := s.listSettled(ctx, id)
	if err == nil && state.record != nil && state.ended() && began.Sub(state.record.Finished) < longEnded {
		return s.listSettled(ctx, id)
	}
	return state, err
}

// listGrowing is listToRead for a caller who knows of size bytes and will look
// again. One listing is enough if it shows a running attempt with that many.
func (s *Logs) listGrowing(ctx context.Context, id artifact.ID, size int64) (logState, error) {
	state, err := s.list(ctx, id)
	if err != nil || state.running() && state.Size() >= size && !state.HasGap() {
		return state, err
	}
	if state.ended() {
		return s.listSettled(ctx, id) // which begins after the end
	}
	return s.listToRead(ctx, id)
}

// Whole returns the version of the run.log id, if no piece may continue it.
// Otherwise, and if there is none, only Open gives the log.
func (s *Logs) Whole(ctx context.Context, id artifact.ID) (version string, ok bool, err error) {
	files, err := s.index.ListRun(ctx, id.Run)
	f, stored := files.Find(id.Attempt, artifact.RunLog)
	continued := slices.ContainsFunc(files, func(f history.File) bool { return f.Attempt == id.Attempt && f.Piece.Base != 0 })
	return f.Version, stored && !continued, err
}
