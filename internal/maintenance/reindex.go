package maintenance

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/parallel"
	"github.com/planstore/planstore/pkg/api"
)

// Reindex adds to history the runs that it lacks, and never moves one that it has.
func (m *Maintainer) Reindex(ctx context.Context, job *Job) error {
	return m.eachLayer(ctx, job, func(layer artifact.Layer) error {
		scan, err := m.index.ScanLayer(ctx, layer)
		if err != nil {
			return err
		}
		if err := m.tidy(ctx, job, scan); err != nil {
			return err
		}
		// Others may have added or removed entries too, as an interrupted copy does.
		return errors.Join(m.importScanned(ctx, job, scan), m.index.NewEpoch(ctx, layer))
	})
}

// CatchUp adds to history the runs that others have written to layers which had
// been read before. Other layers are imported when they are first read.
func (m *Maintainer) CatchUp(ctx context.Context, job *Job) error {
	return m.eachLayer(ctx, job, func(layer artifact.Layer) error {
		scan, err := m.scanIfComplete(ctx, layer)
		if scan == nil {
			return err
		}
		return m.importScanned(ctx, job, scan)
	})
}

// CountUnlisted returns how many runs history lacks in the first layers of the
// bucket, the layer of one of them, and how many layers it looked at.
func (m *Maintainer) CountUnlisted(ctx context.Context, layers int64) (runs int, example artifact.Layer, examined int64, err error) {
	ctx, enough := context.WithCancel(ctx)
	defer enough()
	var failed error
	job := &Job{DryRun: true}
	err = m.eachLayer(ctx, job, func(layer artifact.Layer) error {
		scan, err := m.scanIfComplete(ctx, layer)
		failed = cmp.Or(failed, err)
		if scan != nil && len(scan.Unlisted()) > 0 {
			runs, example = runs+len(scan.Unlisted()), layer
		}
		examined++
		if examined == layers {
			enough()
		}
		return err
	})
	if examined == layers {
		err = nil
	}
	return runs, example, examined, cmp.Or(failed, err)
}

func (m *Maintainer) scanIfComplete(ctx context.Context, layer artifact.Layer) (*history.LayerScan, error) {
	if _, err := m.objects.Blobs.Stat(ctx, layer.CompleteKey()); errors.Is(err, blob.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	scan, err := m.index.ScanLayer(ctx, layer)
	if err != nil {
		return nil, err
	}
	return scan, nil
}

func (m *Maintainer) importScanned(ctx context.Context, job *Job, scan *history.LayerScan) error {
	added, err := m.index.ImportScanned(ctx, scan)
	if added > 0 {
		job.report(api.Event{Type: api.EventIndex, Path: pathOf(scan.Layer.In(artifact.Layers)), Runs: added})
	}
	return err
}

// tidy seals a scanned layer's abandoned logs, and clears its stale bookkeeping.
func (m *Maintainer) tidy(ctx context.Context, job *Job, scan *history.LayerScan) error {
	if job.DryRun {
		return nil
	}
	live := slices.DeleteFunc(slices.Clone(scan.Runs), func(r *history.RunScan) bool { return r.Empty() || !r.Held.Has(artifact.LogPiece) })
	err := parallel.Each(ctx, live, func(ctx context.Context, _ int, r *history.RunScan) error {
		return m.reportFailure(ctx, job, pathOf(scan.Run(r).In(artifact.Layers)), m.sealLogs(ctx, scan.Run(r)))
	})
	if err != nil {
		return err
	}
	return m.index.Tidy(ctx, scan, func(n int64) { job.count(func(t *api.Totals) { t.Bookkeeping += n }) })
}

// sealLogs makes a run.log of each live log whose attempt is not running.
func (m *Maintainer) sealLogs(ctx context.Context, name artifact.Run) error {
	run, err := m.index.Load(ctx, name)
	if err != nil {
		return err
	}
	sealed := -1
	for _, f := range run.Files {
		if record, _ := run.Record(f.Attempt); f.Name == artifact.LogPiece && f.Attempt != sealed && (record == nil || record.State != api.Running) {
			sealed = f.Attempt
			err = errors.Join(err, m.logs.Seal(ctx, run.ID(f.Attempt, artifact.RunLog)))
		}
	}
	return err
}
