package livelog

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/history"
)

// Sealing marks the log first and lists after, while an append or a PUT writes
// first and looks for a mark after. So one of the two always sees the other, and
// nothing is acknowledged that a sealing could still overwrite.

const (
	// markLife is after how long the replica that made a mark is taken to have died.
	markLife = 2 * time.Minute
	// unmarkEvery is how often a mark that the store would not delete is tried again.
	unmarkEvery = time.Second
)

func (s *Logs) isUnderWay(mark history.File) bool {
	return s.index.Stamp().Sub(time.Unix(0, mark.Piece.UnixNano)) < markLife
}

func (s *Logs) isBeingSealed(state logState) bool {
	return slices.ContainsFunc(state.Seals, s.isUnderWay)
}

// whileMarked keeps a mark on a log for as long as work lasts, however that ends.
// If it cannot, the context of work ends.
func (s *Logs) whileMarked(ctx context.Context, log artifact.ID, work func(context.Context) error) error {
	var marks []artifact.ID
	mark := func(ctx context.Context) error {
		id := pieceID(log, artifact.Piece{UnixNano: s.index.Stamp().UnixNano()})
		marks = append(marks, id) // even a write that fails may have been stored
		return s.putPiece(ctx, id, nil)
	}
	defer func() {
		for _, id := range marks {
			s.unmark(context.WithoutCancel(ctx), id, markLife)
		}
	}()
	if err := mark(ctx); err != nil {
		return err
	}

	marked, stop := context.WithCancelCause(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for receive(marked, time.After(markLife/3)) {
			if err := mark(ctx); err != nil {
				stop(fmt.Errorf("cannot go on sealing %s: %w", log, err))
			}
		}
	}()
	defer func() {
		stop(nil)
		<-stopped
	}()
	err := work(marked)
	if err != nil && marked.Err() != nil {
		return context.Cause(marked)
	}
	return err
}

// unmark deletes a mark. One that stays turns writers away, so it goes on trying in the background.
func (s *Logs) unmark(ctx context.Context, mark artifact.ID, patience time.Duration) {
	if s.deletePiece(ctx, mark) != nil && patience > 0 {
		time.AfterFunc(unmarkEvery, func() { s.unmark(ctx, mark, patience-unmarkEvery) })
	}
}
