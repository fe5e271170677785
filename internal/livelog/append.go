package livelog

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/internal/parallel"
	"github.com/planstore/planstore/pkg/api"
)

// joinAt is how many small pieces are made into one.
const joinAt = 16

// ErrTooLarge means that an append would take a log past its limit.
var ErrTooLarge = errors.New("the log would pass the limit on an artifact's size")

// A ConflictError means that an append does not fit the log, which is unchanged.
type ConflictError struct {
	// Size is how much the log holds.
	Size   int64
	reason string
}

func (e *ConflictError) Error() string {
	return fmt.Sprintf("cannot append to a log of %d bytes: %s", e.Size, e.reason)
}

const (
	notRunning = "the attempt is not running; send a record with the state running first, or PUT the whole log"
	otherBytes = "it holds other bytes at that offset; give each runner an attempt of its own"
)

// An Appended describes a log after an append.
type Appended struct {
	Size int64
	// Fragmented is set when it is time to call Join.
	Fragmented bool
}

// Append stores data at offset in the log id, which may grow to limit. Bytes
// that are stored already are compared and passed over.
func (s *Logs) Append(ctx context.Context, id artifact.ID, offset int64, data []byte, limit int64) (Appended, error) {
	ctx = context.WithoutCancel(ctx)
	state, err := s.growingLogState(ctx, id, offset)
	for try := 0; try < tries && err == nil; try++ {
		stored := min(max(state.size-offset, 0), int64(len(data)))
		switch {
		case !history.Unfinished(state.record) && (try == 0 || stored < int64(len(data))):
			return Appended{}, &ConflictError{state.size, notRunning}
		case offset > state.size:
			return Appended{}, &ConflictError{state.size, "the offset is past its end; send the bytes from there on"}
		case offset+int64(len(data)) > limit:
			return Appended{}, ErrTooLarge
		case history.Unfinished(state.record) && slices.ContainsFunc(state.live.Seals, s.isUnderWay):
			return Appended{}, fmt.Errorf("%s %w", id, ErrSealing)
		}
		if err := s.compare(ctx, state, offset, data[:stored]); err != nil || stored == int64(len(data)) {
			return Appended{Size: state.size}, err
		}
		var done bool
		if done, state, err = s.extend(ctx, state, data[stored:]); done {
			return Appended{offset + int64(len(data)), len(joinable(state.live)) > 0}, err
		}
	}
	if err == nil {
		err = fmt.Errorf("%s %w; try again", id, envelope.ErrReplaced)
	}
	return Appended{}, err
}

func (s *Logs) compare(ctx context.Context, state logState, offset int64, data []byte) error {
	log := s.newLog(ctx, state, offset)
	defer log.Close()
	stored := make([]byte, len(data))
	if _, err := io.ReadFull(log, stored); err != nil || bytes.Equal(stored, data) {
		return err
	}
	return &ConflictError{state.size, otherBytes}
}

// extend adds data at the end of the log. Unless it is done, the log has changed meanwhile.
func (s *Logs) extend(ctx context.Context, before logState, data []byte) (done bool, after logState, err error) {
	if before.whole != nil {
		return s.extendWhole(ctx, before, data)
	}
	now := s.index.Stamp()
	id := pieceID(before.id, artifact.Piece{Start: before.size, End: before.size + int64(len(data)), UnixNano: now.UnixNano()})
	if err := s.putBytes(ctx, id, data, now); err != nil {
		return false, after, err
	}
	if after, err = s.logState(ctx, before.id); err != nil {
		return false, after, err
	}
	if history.Unfinished(after.record) && slices.ContainsFunc(after.live.Seals, s.isUnderWay) {
		return false, after, nil
	}
	if after.whole != nil || !history.Unfinished(after.record) {
		if err := s.Seal(ctx, before.id); err != nil {
			return false, after, err
		}
		after, err = s.settledLogState(ctx, before.id)
		return false, after, err
	}
	// A resend that another replica took has the same bytes. A second runner has not.
	for _, rival := range slices.Concat(after.live.Cover, after.live.Spare) {
		start, end := max(rival.Piece.Start, id.Piece.Start), min(rival.Piece.End, id.Piece.End)
		if rival.ID == id || start >= end {
			continue
		}
		theirs, err := s.piece(ctx, rival.ID)
		if err != nil && !errors.Is(err, object.ErrNotFound) {
			return false, after, err
		}
		if err == nil && !bytes.Equal(theirs[start-rival.Piece.Start:end-rival.Piece.Start], data[start-id.Piece.Start:end-id.Piece.Start]) {
			if err := s.objects.Blobs.Delete(ctx, id.Key()); err != nil {
				return false, after, err
			}
			return false, after, &ConflictError{rival.Piece.End, otherBytes}
		}
	}
	s.pieces.Set(id, bytes.Clone(data))
	return true, after, nil
}

// extendWhole writes a run.log again with more at its end. It is for the rare
// attempt that comes back after it was lost and its log was sealed.
func (s *Logs) extendWhole(ctx context.Context, before logState, data []byte) (done bool, after logState, err error) {
	o, err := s.objects.Open(ctx, before.id)
	if err != nil {
		return false, after, err
	}
	defer o.Close()
	staged, err := s.objects.Stage(before.id.Key(), object.Upload{Body: io.MultiReader(o, bytes.NewReader(data)), Size: o.Size + int64(len(data))})
	if err != nil {
		return false, after, err
	}
	defer staged.Close()
	after, err = s.logState(ctx, before.id)
	if err != nil || after.whole == nil || after.whole.Stored.Version != before.whole.Stored.Version || o.Stored.Version != before.whole.Stored.Version {
		return false, after, err
	}
	return true, logState{}, s.objects.Commit(ctx, staged, s.index.Stamp())
}

func pieceID(log artifact.ID, p artifact.Piece) artifact.ID {
	return artifact.ID{Run: log.Run, Attempt: log.Attempt, Name: artifact.LogPiece, Piece: p}
}

// joinable returns the last pieces if they are many, and together no larger than
// one append. A piece is left alone while it is larger than all that follow it,
// so that each byte is copied only a few times.
func joinable(live Pieces) history.Files {
	for i, f := range live.Cover {
		if size := live.Size() - f.Piece.Start; size <= api.MaxAppend && f.Piece.End-f.Piece.Start <= size/2 && len(live.Cover)-i >= joinAt {
			return live.Cover[i:]
		}
	}
	return nil
}

// Join makes the small pieces at the end of the log id into one, so that a
// reader need not fetch one for each second of it.
func (s *Logs) Join(ctx context.Context, id artifact.ID) error {
	if _, busy := s.joining.LoadOrStore(id, true); busy {
		return nil
	}
	defer s.joining.Delete(id)
	state, err := s.logState(ctx, id)
	parts := joinable(state.live)
	if err != nil || len(parts) == 0 || state.whole != nil {
		return err
	}
	joined := pieceID(id, artifact.Piece{Start: parts[0].Piece.Start, End: state.size, UnixNano: state.live.Heard().UnixNano()})
	data := make([]byte, state.size-joined.Piece.Start)
	err = parallel.Each(ctx, parts, func(ctx context.Context, i int, f history.File) error {
		part, err := s.piece(ctx, f.ID)
		if start := f.Piece.Start; err == nil {
			if i > 0 {
				start = parts[i-1].Piece.End
			}
			copy(data[start-joined.Piece.Start:], part[start-f.Piece.Start:])
		}
		return err
	})
	if errors.Is(err, object.ErrNotFound) {
		return nil // another replica has joined or sealed them
	}
	if err == nil {
		err = s.putBytes(ctx, joined, data, state.live.Heard())
	}
	if err == nil {
		state, err = s.logState(ctx, id)
	}
	if err != nil {
		return err
	}
	if state.whole != nil || state.record == nil {
		return s.objects.Blobs.Delete(ctx, joined.Key())
	}
	// Only what is inside goes, so that two joins never remove each other's work. The
	// last piece stays: a listing that misses the joined one then shows a gap, and not a shorter log.
	return s.deleteEach(ctx, slices.DeleteFunc(state.live.Spare, func(f history.File) bool {
		return f.Piece.Start < joined.Piece.Start || f.Piece.End >= joined.Piece.End
	}))
}
