package livelog

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/internal/spool"
)

// putPatience is how long a PUT waits for a sealing to end.
const putPatience = 5 * time.Second

// ErrSealing means that a log's pieces are being made into a run.log.
var ErrSealing = errors.New("is being sealed; send the same bytes again shortly")

// Seal makes all of the log id into a run.log, unless the attempt has been
// deleted, and removes its pieces. A log that has to be compressed or encrypted
// and is larger than the spool stays in pieces, which read the same.
func (s *Logs) Seal(ctx context.Context, id artifact.ID) error {
	s.ends.Invalidate(id)
	for range tries {
		state, err := s.listSettled(ctx, id)
		if object.IsUnreadable(err) && state.whole != nil {
			return nil // it is sealed, and only readers need the key
		}
		if err != nil {
			return err
		}
		if len(state.Cover) > 0 && state.exists() {
			err = s.writeWhole(ctx, state)
		}
		switch {
		case errors.Is(err, envelope.ErrReplaced):
			continue
		case errors.Is(err, spool.ErrTooLarge):
			return nil
		case err != nil:
			return err
		}
		dead := slices.DeleteFunc(state.Seals, s.isUnderWay)
		return s.deleteEach(ctx, slices.Concat(state.Cover, state.Spare, state.Stale, dead))
	}
	return keptChanging(id)
}

// writeWhole stores the log as state shows it, or fails with envelope.ErrReplaced if that has changed.
func (s *Logs) writeWhole(ctx context.Context, state logState) error {
	log := s.newLog(ctx, state, 0)
	defer log.Close()
	staged, err := s.objects.Stage(state.id.Key(), object.Upload{Body: log, Size: log.Size})
	if errors.Is(err, spool.ErrTooLarge) && s.objects.Codec.Format() == (envelope.Format{}) {
		return s.writeUnspooled(ctx, state)
	}
	if err != nil {
		return err
	}
	defer staged.Close()
	return s.ifUnchanged(ctx, state, func(ctx context.Context) error { return s.objects.Commit(ctx, staged, state.Heard()) })
}

// writeUnspooled reads the log twice, first for its digest. That takes a format that stores bytes as they are.
func (s *Logs) writeUnspooled(ctx context.Context, state logState) error {
	data := &logAt{log: s.newLog(ctx, state, 0)}
	defer data.Close()
	encoded, err := s.objects.Codec.Encode(io.Discard, io.NewSectionReader(data, 0, state.Size()), state.id.Key())
	if err != nil {
		return err
	}
	body := blob.Body{Data: data, Size: encoded.Size, SHA256: encoded.StoredSHA256}
	return s.ifUnchanged(ctx, state, func(ctx context.Context) error {
		return s.objects.Blobs.Put(ctx, state.id.Key(), body, encoded.Meta(state.Heard()))
	})
}

// ifUnchanged calls write under a mark, if the log is still as state shows it.
func (s *Logs) ifUnchanged(ctx context.Context, state logState, write func(context.Context) error) error {
	return s.whileMarked(ctx, state.id, func(ctx context.Context) error {
		now, err := s.list(ctx, state.id)
		if err != nil {
			return err
		}
		if !now.exists() || now.base != state.base || now.Size() != state.Size() || now.HasGap() {
			return keptChanging(state.id)
		}
		return write(ctx)
	})
}

// A logAt reads a log at any offset, and is quick when it is read in order.
type logAt struct {
	mu     sync.Mutex
	log    *Log
	offset int64
}

func (a *logAt) ReadAt(p []byte, offset int64) (int, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if offset != a.offset {
		a.log.Close()
		a.log = a.log.From(offset)
	}
	n, err := io.ReadFull(a.log, p[:min(int64(len(p)), a.log.Size-offset)])
	a.offset = offset + int64(n)
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

func (a *logAt) Close() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.log.Close()
}

// OutlastSeal follows the PUT of a run.log, and stores it again if a sealing that began before overwrites it.
func (s *Logs) OutlastSeal(ctx context.Context, id artifact.ID, staged *object.Staged) error {
	s.ends.Invalidate(id)
	for until := time.Now().Add(putPatience); time.Now().Before(until); {
		state, err := s.list(ctx, id)
		switch {
		case state.whole == nil:
			return err
		case s.isBeingSealed(state):
			time.Sleep(putPatience / 50)
		case err != nil:
			return err
		case bytes.Equal(state.whole.SHA256, staged.SHA256[:]):
			_ = s.deleteEach(ctx, state.Stale) // gc clears any that stay
			return nil
		default:
			if err := s.objects.Commit(ctx, staged, s.index.Stamp()); err != nil {
				return err
			}
		}
	}
	return fmt.Errorf("%s %w", id, ErrSealing)
}
