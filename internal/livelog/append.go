package livelog

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/pkg/api"
)

// trustEndFor is for how long after an append the next one is written without a listing first.
const trustEndFor = 30 * time.Second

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
	pastTheEnd = "the offset is past its end; send the bytes from there on"
	otherBytes = "it holds other bytes at that offset; give each runner an attempt of its own"
)

// An Appended describes a log after an append.
type Appended struct {
	Size int64
	// Fragmented is set when it is time to call Join.
	Fragmented bool
}

// A logEnd is where the next piece of a log goes, as it was seen at a time.
type logEnd struct {
	offset, base int64
	seen         time.Time
}

// Append stores data at offset in the log id, which may grow to limit. Bytes
// that are stored already are compared and passed over.
func (s *Logs) Append(ctx context.Context, id artifact.ID, offset int64, data []byte, limit int64) (Appended, error) {
	ctx = context.WithoutCancel(ctx)
	end := offset + int64(len(data))
	wrote := false

	// The listing after a write finds out all that one before it would have.
	last, known := s.ends.GetIfPresent(id)
	s.ends.Invalidate(id)
	if known && last.offset == offset && offset < end && end <= limit && s.index.Stamp().Sub(last.seen) < trustEndFor {
		if log, done, err := s.extend(ctx, id, last, data); done || err != nil {
			return log, err
		}
		wrote = true
	}
	for range tries {
		state, err := s.listGrowing(ctx, id, offset)
		if err != nil {
			return Appended{}, err
		}
		size := state.Size()
		switch {
		case !history.Unfinished(state.record) && (!wrote || size < end):
			return Appended{}, &ConflictError{size, notRunning}
		case offset > size:
			return Appended{}, &ConflictError{size, pastTheEnd}
		case end > limit:
			return Appended{}, ErrTooLarge
		case s.isBeingSealed(state):
			return Appended{}, fmt.Errorf("%s %w", id, ErrSealing)
		}
		stored := min(size, end) - offset
		if err := s.compare(ctx, state, offset, data[:stored]); err != nil || size >= end {
			return Appended{Size: size}, err
		}
		if state.record.State == api.Lost {
			// Nobody watches a lost attempt for long.
			if err := s.index.Note(ctx, id.Run); err != nil {
				return Appended{}, err
			}
		}
		if log, done, err := s.extend(ctx, id, logEnd{offset: size, base: state.base}, data[stored:]); done || err != nil {
			return log, err
		}
		wrote = true
	}
	return Appended{}, keptChanging(id)
}

func (s *Logs) compare(ctx context.Context, state logState, offset int64, data []byte) error {
	log := s.newLog(ctx, state, offset)
	defer log.Close()
	stored := make([]byte, len(data))
	if _, err := io.ReadFull(log, stored); err != nil || bytes.Equal(stored, data) {
		return err
	}
	return &ConflictError{state.Size(), otherBytes}
}

// extend writes a piece, and lists to see whether it counts. Unless it is done, the log has changed.
func (s *Logs) extend(ctx context.Context, id artifact.ID, at logEnd, data []byte) (_ Appended, done bool, err error) {
	now := s.index.Stamp()
	piece := pieceID(id, artifact.Piece{Start: at.offset, End: at.offset + int64(len(data)), UnixNano: now.UnixNano(), Base: at.base})
	if err := s.putPiece(ctx, piece, data); err != nil {
		return Appended{}, false, err
	}
	after, err := s.list(ctx, id)
	for try := 1; err == nil && try < tries && after.base == at.base && after.Size() < piece.Piece.End; try++ {
		after, err = s.list(ctx, id) // beside a join, the gap is only in the listing
	}
	if err != nil {
		return Appended{}, false, err
	}
	if after.base != at.base || after.Size() < piece.Piece.End || after.record == nil {
		return Appended{}, false, s.deletePiece(ctx, piece)
	}
	agreed, err := s.agreesWithRivals(ctx, after, piece.Piece, data)
	if _, refused := errors.AsType[*ConflictError](err); refused {
		if err := s.deletePiece(ctx, piece); err != nil {
			return Appended{}, false, err
		}
	}
	switch {
	case !agreed || s.isBeingSealed(after) && !after.ended():
		return Appended{}, false, err
	case after.ended():
		// The end's own sealing may have missed the piece. This one decides whether it counts.
		return Appended{}, false, s.Seal(ctx, id)
	}
	s.chunks.add(piece, bytes.Clone(data))
	s.ends.Set(id, logEnd{after.Size(), after.base, now})
	return Appended{after.Size(), len(after.joinable()) > 0}, true, nil
}

// agreesWithRivals compares a new piece with those that it overlaps. A resend that
// another replica took has the same bytes, and a second runner has not. It reports
// false with no error if one has gone since the listing.
func (s *Logs) agreesWithRivals(ctx context.Context, state logState, piece artifact.Piece, data []byte) (bool, error) {
	ours := chunk{piece.Start, data}
	for _, rival := range slices.Concat(state.Cover, state.Spare) {
		start := max(rival.Piece.Start, piece.Start)
		end := min(rival.Piece.End, piece.End)
		if rival.Piece == piece || start >= end {
			continue
		}
		theirs, err := s.chunks.piece(ctx, rival.ID)
		if errors.Is(err, object.ErrNotFound) {
			return false, nil
		}
		if err != nil {
			return false, err
		}
		if !bytes.Equal(theirs.between(start, end), ours.between(start, end)) {
			others := slices.DeleteFunc(slices.Concat(state.Cover, state.Spare), func(f history.File) bool { return f.Piece == piece })
			without := Pieces{base: state.base, start: state.start}.sorted(others, state.id.Attempt)
			return false, &ConflictError{without.Size(), otherBytes}
		}
	}
	return true, nil
}
