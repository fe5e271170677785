package livelog

import (
	"context"
	"errors"
	"slices"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/internal/parallel"
	"github.com/planstore/planstore/pkg/api"
)

// joinAt is how many small pieces are made into one.
const joinAt = 16

// joinable returns the last pieces if they are many, and together no larger than
// one append. A piece is left alone while it is larger than all that follow it,
// so that each byte is copied only a few times.
func (l Pieces) joinable() history.Files {
	for i, f := range l.Cover {
		size := l.Size() - f.Piece.Start
		if size <= api.MaxAppend && f.Piece.End-f.Piece.Start <= size/2 && len(l.Cover)-i >= joinAt {
			return l.Cover[i:]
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
	before, err := s.list(ctx, id)
	parts := before.joinable()
	if err != nil || len(parts) == 0 {
		return err
	}
	data, err := s.concat(ctx, parts)
	if errors.Is(err, object.ErrNotFound) {
		return nil // another replica has joined or sealed them
	}
	if err != nil {
		return err
	}
	joined := artifact.Piece{Start: parts[0].Piece.Start, End: before.Size(), UnixNano: before.Heard().UnixNano(), Base: before.base}
	if err := s.putPiece(ctx, pieceID(id, joined), data); err != nil {
		return err
	}
	after, err := s.list(ctx, id)
	if err != nil {
		return err
	}
	if after.base != joined.Base || after.record == nil {
		return s.deletePiece(ctx, pieceID(id, joined))
	}
	// Only what is inside goes, so that two joins never remove each other's work. The
	// last piece stays: a listing that misses the joined one then shows a gap, and not a shorter log.
	return s.deleteEach(ctx, slices.DeleteFunc(after.Spare, func(f history.File) bool {
		return f.Piece.Start < joined.Start || f.Piece.End >= joined.End
	}))
}

func (s *Logs) concat(ctx context.Context, parts history.Files) ([]byte, error) {
	first := parts[0].Piece.Start
	data := make([]byte, parts[len(parts)-1].Piece.End-first)
	return data, parallel.Each(ctx, parts, func(ctx context.Context, i int, f history.File) error {
		part, err := s.chunks.piece(ctx, f.ID)
		if err != nil {
			return err
		}
		start := first
		if i > 0 {
			start = parts[i-1].Piece.End
		}
		copy(data[start-first:], part.between(start, f.Piece.End))
		return nil
	})
}
