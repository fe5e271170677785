package history

import (
	"context"
	"crypto/rand"
	"errors"
	"math"
	"sync/atomic"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/limits"
	"github.com/planstore/planstore/internal/parallel"
)

// ImportOnce completes the index of a layer, however long that takes.
func (x *Index) ImportOnce(ctx context.Context, layer artifact.Layer) error {
	return x.startImport(ctx, layer).Wait(ctx, math.MaxInt64)
}

func (x *Index) startImport(ctx context.Context, layer artifact.Layer) *parallel.Task {
	return x.imports.Start(ctx, layer, limits.Imports, func(ctx context.Context) error {
		scan, err := x.ScanLayer(ctx, layer)
		if err == nil {
			_, err = x.ImportScanned(ctx, scan)
		}
		return err
	})
}

// Unlisted returns the runs that hold something and have no place in history.
func (l *LayerScan) Unlisted() (runs []*RunScan) {
	for _, r := range l.Runs {
		if _, placed := r.Best(false); r.Held.HasAny(artifact.Anything) && !placed {
			runs = append(runs, r)
		}
	}
	return runs
}

// ImportScanned enters the runs that have no place, then marks the index complete.
func (x *Index) ImportScanned(ctx context.Context, scan *LayerScan) (int64, error) {
	missing := scan.Unlisted()
	if scan.Complete && len(missing) > 0 {
		// The epoch changes at the end too. This is in case that is never reached.
		if err := x.NewEpoch(ctx, scan.Layer); err != nil {
			return 0, err
		}
	}
	var added atomic.Int64
	err := parallel.Each(ctx, missing, func(ctx context.Context, _ int, r *RunScan) (err error) {
		// Half an entry, left by a crash, still has the true time.
		if half, ok := r.Best(true); ok {
			err = x.writeEntry(ctx, scan.Run(r), half)
		} else {
			err = x.importRun(ctx, scan.Run(r), r)
		}
		if err == nil {
			added.Add(1)
		}
		return err
	})
	switch {
	case err != nil:
	case len(missing) > 0:
		err = x.markComplete(ctx, scan.Layer)
	case !scan.Complete && scan.HoldsAnything(): // a name that somebody mistyped leaves nothing behind
		// The marker only saves the next reader this scan, so a full store can still be read.
		if err := x.markComplete(ctx, scan.Layer); err != nil {
			x.log.WarnContext(ctx, "cannot mark a layer's history as complete", "layer", scan.Layer.String(), "error", err)
		}
	}
	return added.Load(), err
}

// EnsureEntered gives a run that holds something a place in history, if it has
// none. It returns the entry that placed it already, or else the zero one.
func (x *Index) EnsureEntered(ctx context.Context, run artifact.Run, held Files) (artifact.Entry, error) {
	entry, placed, err := x.placeOf(ctx, run, nil)
	if placed || err != nil {
		return entry, err
	}
	if err := x.importRun(ctx, run, held.Scan()); err != nil {
		return entry, err
	}
	return entry, x.NewEpoch(ctx, run.Layer())
}

func (x *Index) importRun(ctx context.Context, run artifact.Run, scan *RunScan) error {
	entry, err := x.importedEntry(ctx, run, scan)
	if err != nil {
		return err
	}
	return x.writeEntry(ctx, run, entry)
}

// importedEntry dates a run by its last upload.
func (x *Index) importedEntry(ctx context.Context, run artifact.Run, scan *RunScan) (artifact.Entry, error) {
	at := scan.LastUpload
	// A copy or a rewrite resets the store's time, but not the one in the metadata.
	info, err := x.objects.Blobs.Stat(ctx, artifact.ID{Run: run, Attempt: int(scan.lastAttempt), Name: scan.lastName}.Key())
	if err != nil && !errors.Is(err, blob.ErrNotFound) {
		return artifact.Entry{}, err
	}
	if info.Meta != "" {
		at = envelope.Written(info).UnixNano()
	}
	// A time in the future would keep the run ahead of those uploaded from now on.
	return artifact.Entry{UnixNano: max(0, min(at, x.Stamp().UnixNano())), Imported: true}, nil
}

// NewEpoch makes every replica drop what it has derived from a layer's index. It
// follows a change that no mention announces, as when a copy has added runs.
func (x *Index) NewEpoch(ctx context.Context, layer artifact.Layer) error {
	if _, err := x.objects.Blobs.Stat(ctx, layer.CompleteKey()); errors.Is(err, blob.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	if err := x.markComplete(ctx, layer); !errors.Is(err, blob.ErrFull) {
		return err
	}
	// With no marker there is no epoch at all.
	return x.objects.Blobs.Delete(ctx, layer.CompleteKey())
}

func (x *Index) markComplete(ctx context.Context, layer artifact.Layer) error {
	return x.objects.Blobs.Put(ctx, layer.CompleteKey(), blob.BytesBody([]byte(rand.Text())), "")
}
