package livelog

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/object"
)

// Sealing marks the log first and lists after, while an append or a PUT writes
// first and looks for a mark after. So one of the two always sees the other, and
// nothing is acknowledged that a sealing could still overwrite.

const (
	// sealTime is after how long a replica that began to seal a log is taken to have died.
	sealTime = 2 * time.Minute
	// putPatience is how long a PUT waits for a sealing to end.
	putPatience = 5 * time.Second
)

// ErrSealing means that a log's pieces are being made into a run.log.
var ErrSealing = errors.New("is being sealed; send the same bytes again shortly")

// Seal makes the pieces of the log id into a run.log, unless there is one or
// the attempt has been deleted, and removes them.
func (s *Logs) Seal(ctx context.Context, id artifact.ID) error {
	var mark history.File
	finish := func(state logState) error {
		marks := slices.DeleteFunc(state.live.Seals, func(f history.File) bool { return f.ID != mark.ID && s.isUnderWay(f) })
		if err := s.deletePieces(ctx, state.live); err != nil {
			return err
		}
		return s.deleteEach(ctx, marks)
	}
	for range tries {
		state, err := s.settledLogState(ctx, id)
		switch {
		case object.IsUnreadable(err) && state.whole != nil:
			return nil // it is sealed, and only readers need the key
		case err != nil:
			return err
		case state.whole != nil || state.record == nil || state.size == 0:
			return finish(state)
		case mark.Piece.UnixNano == 0:
			now := s.index.Stamp()
			mark.ID = pieceID(id, artifact.Piece{UnixNano: now.UnixNano()})
			err = s.putBytes(ctx, mark.ID, nil, now)
		default:
			var done bool
			if done, err = s.writeWhole(ctx, state); done && err == nil {
				return finish(state)
			}
		}
		if err != nil && !errors.Is(err, envelope.ErrReplaced) {
			return err
		}
	}
	return fmt.Errorf("%s %w; try again", id, envelope.ErrReplaced)
}

func (s *Logs) writeWhole(ctx context.Context, state logState) (done bool, err error) {
	log := s.newLog(ctx, state, 0)
	defer log.Close()
	staged, err := s.objects.Stage(state.id.Key(), object.Upload{Body: log, Size: state.size})
	if err != nil {
		return false, err
	}
	defer staged.Close()
	// No store here writes conditionally, so this is the last look for a delete.
	now, err := s.logState(ctx, state.id)
	if err != nil || now.whole != nil || now.record == nil || now.size != state.size {
		return false, err
	}
	return true, s.objects.Commit(ctx, staged, state.live.Heard())
}

func (s *Logs) isUnderWay(seal history.File) bool {
	return s.index.Stamp().Sub(time.Unix(0, seal.Piece.UnixNano)) < sealTime
}

func (s *Logs) deletePieces(ctx context.Context, live Pieces) error {
	return s.deleteEach(ctx, slices.Concat(live.Cover, live.Spare))
}

// OutlastSeal stores a run.log again if a sealing that began before it overwrites it.
func (s *Logs) OutlastSeal(ctx context.Context, id artifact.ID, staged *object.Staged) error {
	for until := time.Now().Add(putPatience); time.Now().Before(until); {
		state, err := s.logState(ctx, id)
		switch {
		case state.whole == nil:
			return err
		case slices.ContainsFunc(state.live.Seals, s.isUnderWay):
			time.Sleep(putPatience / 50)
		case err != nil:
			return err
		case bytes.Equal(state.whole.SHA256, staged.SHA256[:]):
			// These no longer count. Any that stay are cleared by gc.
			_ = s.deletePieces(ctx, state.live)
			return nil
		default:
			if err := s.objects.Commit(ctx, staged, s.index.Stamp()); err != nil {
				return err
			}
		}
	}
	return fmt.Errorf("%s %w", id, ErrSealing)
}
