package store

import (
	"context"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/pkg/api"
)

// Put stores an artifact and places its run in history. It returns once both
// are durable. A body that fails or does not match its digest changes nothing.
func (s *Store) Put(ctx context.Context, id artifact.ID, up object.Upload) (api.Receipt, error) {
	staged, err := s.objects.Stage(id.Key(), up)
	if err != nil {
		return api.Receipt{}, err
	}
	defer staged.Close()
	return s.PutStaged(ctx, id, staged)
}

// PutStaged is Put for a body that has arrived. The caller closes staged.
func (s *Store) PutStaged(ctx context.Context, id artifact.ID, staged *object.Staged) (api.Receipt, error) {
	// The whole body is here. A caller who hangs up now must not leave the
	// artifact without its entry; the bucket has deadlines of its own.
	ctx = context.WithoutCancel(ctx)
	listed, err := s.index.Enter(ctx, id, func(at time.Time) error { return s.objects.Commit(ctx, staged, at) })
	if err == nil && id.Name == artifact.RunLog && mayBeSealed(listed, id.Attempt) {
		err = s.logs.OutlastSeal(ctx, id, staged)
	}
	return staged.Receipt(), err
}

// mayBeSealed is false only if a listing shows files, and no record of the attempt among them.
func mayBeSealed(listed history.Files, attempt int) bool {
	return len(listed) == 0 || listed.Of(attempt).Has(artifact.Record)
}

// PutBundle stores a git bundle.
func (s *Store) PutBundle(ctx context.Context, b artifact.Bundle, up object.Upload) (api.Receipt, error) {
	return s.objects.Put(ctx, b.Key(), up, s.index.Stamp())
}
