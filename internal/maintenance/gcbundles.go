package maintenance

import (
	"context"
	"errors"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/parallel"
	"github.com/planstore/planstore/internal/units"
	"github.com/planstore/planstore/pkg/api"
)

type storedBundle struct {
	artifact.Bundle
	info blob.Info
}

// collectBundles deletes each bundle that a newer one of its ref has stood in for since at least age ago.
func (m *Maintainer) collectBundles(ctx context.Context, job *Job, repo artifact.Repository, now time.Time, age time.Duration) error {
	var bundles []*storedBundle
	seen := map[artifact.Bundle]bool{}
	err := m.objects.Walk(ctx, repo.Prefix(), func(e blob.Entry) {
		if b, ok := repo.ParseBundle(e.Name); ok && !seen[b] {
			seen[b] = true
			bundles = append(bundles, &storedBundle{Bundle: b})
		}
	})
	if err != nil {
		return err
	}
	// Only the metadata has a time that a rewrite leaves alone.
	err = parallel.Each(ctx, bundles, func(ctx context.Context, _ int, b *storedBundle) (err error) {
		if b.info, err = m.objects.Blobs.Stat(ctx, b.Key()); errors.Is(err, blob.ErrNotFound) {
			return nil
		}
		return err
	})
	if err != nil {
		return err
	}

	settled := map[string]time.Time{} // by ref, its newest bundle that is old enough
	for _, b := range bundles {
		if at := envelope.Written(b.info); !at.After(now.Add(-age)) && at.After(settled[b.Ref()]) {
			settled[b.Ref()] = at
		}
	}
	return parallel.Each(ctx, bundles, func(ctx context.Context, _ int, b *storedBundle) error {
		if b.info.Version == "" || !envelope.Written(b.info).Before(settled[b.Ref()]) {
			return nil
		}
		if !job.DryRun {
			// Uploading a bundle again makes it its ref's newest.
			if same, err := m.objects.Unchanged(ctx, b.Key(), b.info); !same {
				return err
			}
			if err := m.objects.Blobs.Delete(ctx, b.Key()); err != nil {
				return err
			}
		}
		job.count(func(t *api.Totals) { t.Bundles++ })
		job.report(api.Event{Type: api.EventDelete, Path: b.Key().String(), Objects: 1, Bytes: b.info.Size,
			Reason: "a newer bundle of its ref has existed for over " + units.FormatDuration(age)})
		return nil
	})
}

// clearProbes deletes the probes of servers that could not, or died before they did.
func (m *Maintainer) clearProbes(ctx context.Context, job *Job) error {
	var stale []blob.Key
	err := m.objects.Walk(ctx, artifact.Probes(), func(e blob.Entry) {
		if key, err := artifact.Probes().ParseKey(e.Name); err == nil && m.index.Stamp().Sub(e.ModTime) > history.EntryGrace {
			stale = append(stale, key)
		}
	})
	if err != nil {
		return err
	}
	job.count(func(t *api.Totals) { t.Bookkeeping += int64(len(stale)) })
	return m.objects.DeleteKeys(ctx, stale)
}
