package history

// A deletion is announced before it begins, by a note at the head of the index.
// Until that note is settled, every fold confirms its checkpoint. So wherever a
// deletion stops, or is killed, no replica goes on naming what is gone.

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/parallel"
)

// An announcement is the note of a deletion that this replica is writing or has just written.
type announcement struct {
	note  artifact.Mention
	await func() error
}

// announceDeletion returns once the index has the note of a deletion that is at most age old.
func (x *Index) announceDeletion(ctx context.Context, layer artifact.Layer, age time.Duration) error {
	now := x.Stamp()
	x.mu.Lock()
	a, ok := x.announced.GetIfPresent(layer)
	if !ok || now.Sub(a.note.Time()) > age {
		a.note = artifact.Mention{Entry: artifact.Entry{UnixNano: now.UnixNano()}, Note: true}
		key := layer.MentionKey(a.note)
		a.await = sync.OnceValue(func() error { return x.putEmpty(ctx, key) })
		x.announced.Set(layer, a)
	}
	x.mu.Unlock()

	err := a.await()
	if err != nil {
		x.announced.Invalidate(layer)
	}
	if errors.Is(err, blob.ErrFull) {
		// Deleting is how room is made. With no marker there is no epoch, and so no checkpoint.
		return x.objects.Blobs.Delete(ctx, layer.CompleteKey())
	}
	return err
}

// DeleteFiles removes a run's files. Whatever remains at any point is still of
// the same kind, and a plan still says what it does.
func (x *Index) DeleteFiles(ctx context.Context, held Files) error {
	if len(held) == 0 {
		return nil
	}
	layer := held[0].Run.Layer()
	x.StopSharing(layer)
	order := []artifact.Name{artifact.LogPiece, artifact.RunLog, artifact.ShortDiff, artifact.PrettyPlan, artifact.PlanBin, artifact.PlanJSON, artifact.Record}
	for _, name := range order {
		files := slices.DeleteFunc(held.Distinct(), func(f File) bool { return f.Name != name })
		err := parallel.Each(ctx, files, func(ctx context.Context, _ int, f File) error {
			if err := x.announceDeletion(ctx, layer, settledAfter/4); err != nil {
				return err
			}
			err := x.objects.Blobs.Delete(ctx, f.Key())
			// If that was slow, the note may have been taken as settled first.
			return errors.Join(err, x.announceDeletion(context.WithoutCancel(ctx), layer, settledAfter/2))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// DeleteLastApply is DeleteFiles for the run of a layer's last apply. A replica of
// format version 2 reads no notes, and goes on naming that run until a new epoch.
func (x *Index) DeleteLastApply(ctx context.Context, layer artifact.Layer, held Files) error {
	err := x.DeleteFiles(ctx, held)
	return errors.Join(err, x.NewEpoch(context.WithoutCancel(ctx), layer))
}

// DeleteRun removes a run, and all that is derived from it. Removing an absent one succeeds.
func (x *Index) DeleteRun(ctx context.Context, run artifact.Run) error {
	err := x.deleteRun(ctx, run, new(RunScan))
	// Even a delete that failed or was abandoned may have changed the layer.
	ctx = context.WithoutCancel(ctx)
	return errors.Join(err, x.NewEpoch(ctx, run.Layer()), x.objects.DeleteKeys(ctx, run.Layer().CheckpointKeys()))
}

// DeleteLayer removes every run of a layer.
func (x *Index) DeleteLayer(ctx context.Context, layer artifact.Layer) error {
	scan, err := x.ScanLayer(ctx, layer)
	if err != nil {
		return err
	}
	err = parallel.Each(ctx, scan.Runs, func(ctx context.Context, _ int, r *RunScan) error { return x.deleteRun(ctx, scan.Run(r), r) })
	return errors.Join(err, x.forgetLayer(context.WithoutCancel(ctx), layer))
}

func (x *Index) deleteRun(ctx context.Context, run artifact.Run, scanned *RunScan) error {
	held, err := x.ListRun(ctx, run)
	if err == nil {
		err = x.DeleteFiles(ctx, held)
	}
	if err == nil {
		_, err = x.forget(ctx, run, scanned)
	}
	return err
}

// forgetLayer removes what is kept for a layer that holds nothing.
func (x *Index) forgetLayer(ctx context.Context, layer artifact.Layer) error {
	// With the epoch gone first, no checkpoint needs the notes of deletions.
	keys := append([]blob.Key{layer.CompleteKey()}, layer.CheckpointKeys()...)
	err := x.objects.Walk(ctx, layer.In(artifact.Index), func(e blob.Entry) {
		if m, ok := layer.ParseMention(e.Name); ok && m.Run == "" {
			keys = append(keys, layer.MentionKey(m))
		}
	})
	x.announced.Invalidate(layer)
	return errors.Join(err, x.objects.DeleteKeys(ctx, keys))
}
