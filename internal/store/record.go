package store

import (
	"bytes"
	"context"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/pkg/api"
)

// PutRecord replaces an attempt's record, and returns it with its times set. One
// that ends the attempt also makes its live log an ordinary run.log.
func (s *Store) PutRecord(ctx context.Context, run artifact.Run, attempt int, record api.Record) (api.Record, error) {
	r, err := s.index.Load(ctx, run)
	if err != nil {
		return record, err
	}
	return s.PutLoadedRecord(ctx, r, attempt, record)
}

// PutLoadedRecord is PutRecord for a run that has just been loaded.
func (s *Store) PutLoadedRecord(ctx context.Context, r *history.Run, attempt int, record api.Record) (api.Record, error) {
	old, _ := r.Record(attempt) // one that cannot be read is simply replaced
	now := s.index.Stamp().UTC()
	record.Started = now
	record.Finished = time.Time{}
	if record.State != api.Running {
		record.Finished = now
	}
	repeated := old != nil && history.SameRecord(record, *old)
	if repeated {
		record.Started, record.Finished = old.Started, old.Finished
	} else if history.Unfinished(old) && old.Action == record.Action {
		record.Started = old.Started
	}

	id := r.ID(attempt, artifact.Record)
	text, err := r.EncodeRecord(attempt, record, now)
	if err != nil {
		return record, err
	}
	// As with an upload, a caller who hangs up must not leave this half done.
	ctx = context.WithoutCancel(ctx)
	write := func() error { return s.putBytes(ctx, id, text, now) }
	heartbeat := repeated && record.State == api.Running
	// A replica of format version 2 would take a run that moves for the layer's latest plan, by an earlier attempt's.
	onlyOldPlan := record.Action == api.KindPlan && r.Files.Names().HasAny(artifact.PlanFiles) && !r.Files.Of(attempt).HasAny(artifact.PlanFiles)
	move := !heartbeat && !onlyOldPlan
	if heartbeat && old.State == api.Running {
		err = write()
	} else {
		err = s.index.EnterRecord(ctx, r.Run, now, move, write)
	}
	if err == nil && !move {
		_, err = s.index.EnsureEntered(ctx, r.Run, r.Files)
	}
	if err == nil && record.State != api.Running {
		err = s.logs.Seal(ctx, r.ID(attempt, artifact.RunLog))
	}
	return record, err
}

func (s *Store) putBytes(ctx context.Context, id artifact.ID, data []byte, at time.Time) error {
	_, err := s.objects.Put(ctx, id.Key(), object.Upload{Body: bytes.NewReader(data), Size: int64(len(data))}, at)
	return err
}
