package maintenance

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/internal/parallel"
	"github.com/planstore/planstore/internal/units"
	"github.com/planstore/planstore/pkg/api"
)

// rewriters is low because each may hold a whole object in the spool.
const rewriters = 4

// Rewrite brings stored objects to the current format and key, and moves those
// that have a leading slash. It leaves what was written less than minAge ago:
// no store here can replace an object only if it is unchanged, and recent
// objects are the ones that get uploaded again.
func (m *Maintainer) Rewrite(ctx context.Context, job *Job, minAge time.Duration) error {
	return m.rewriteWith(ctx, job, minAge, false)
}

// RewriteAddingDigests is Rewrite that also replaces the objects that have no digest.
func (m *Maintainer) RewriteAddingDigests(ctx context.Context, job *Job, minAge time.Duration) error {
	return m.rewriteWith(ctx, job, minAge, true)
}

func (m *Maintainer) rewriteWith(ctx context.Context, job *Job, minAge time.Duration, addDigests bool) error {
	r := rewriter{m, job, minAge, m.index.Stamp().Add(-minAge), addDigests}
	err := m.eachLayer(ctx, job, func(layer artifact.Layer) error {
		// Order is taken from the store's times before a rewrite resets some of them.
		if !job.DryRun {
			if err := m.index.ImportOnce(ctx, layer); err != nil {
				return err
			}
		}
		err := r.rewriteAll(ctx, layer.In(artifact.Layers), func(name string) (object.Address, bool) { return layer.ParseID(name) })
		if err == nil {
			err = r.rewriteReviews(ctx, layer)
		}
		if err != nil || job.DryRun {
			return err
		}
		return r.dropSummaries(ctx, layer)
	})
	if err != nil {
		return err
	}
	return m.eachRepository(ctx, job, func(repo artifact.Repository) error {
		return r.rewriteAll(ctx, repo.Prefix(), func(name string) (object.Address, bool) { return repo.ParseBundle(name) })
	})
}

type rewriter struct {
	m          *Maintainer
	job        *Job
	minAge     time.Duration
	cutoff     time.Time
	addDigests bool
}

func (r rewriter) rewriteAll(ctx context.Context, folder blob.Prefix, parse func(string) (object.Address, bool)) error {
	for q := (blob.Query{Prefix: folder}); ; {
		page, err := r.m.objects.Blobs.List(ctx, q)
		if err != nil {
			return err
		}
		// Slashed and ordinary keys come on separate pages, and a page is finished
		// before the next, so the two forms of one key are never handled at once.
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(rewriters)
		for _, e := range page.Entries {
			at, ok := parse(e.Name)
			if !ok {
				r.job.skipForeign(folder, e.Name)
				continue
			}
			group.Go(parallel.Safely(func() error {
				return r.m.reportFailure(ctx, r.job, at.Key().String(), r.rewrite(ctx, at.Key(), e.Info))
			}))
		}
		if err := group.Wait(); err != nil || page.Next == "" {
			return err
		}
		q.Cursor = page.Next
	}
}

func (r rewriter) rewriteReviews(ctx context.Context, layer artifact.Layer) error {
	if reviewed, err := r.m.isReviewed(ctx, r.job, layer); !reviewed {
		return err
	}
	folder := layer.In(artifact.Reviews)
	return r.rewriteAll(ctx, folder, func(name string) (object.Address, bool) { return layer.ParseEvent(folder, name) })
}

func (r rewriter) skip(path, reason string) {
	r.job.report(api.Event{Type: api.EventSkip, Path: path, Reason: reason})
}

func (r rewriter) rewrite(ctx context.Context, key blob.Key, listed blob.Info) error {
	h, err := r.m.objects.Codec.Describe(ctx, r.m.objects.Blobs, key)
	if errors.Is(err, blob.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	event := api.Event{Type: api.EventRewrite, Path: key.String(), Objects: 1, Bytes: listed.Size}
	hidden := listed.Slashed && !h.Stored.Slashed
	switch {
	case hidden:
		event.Path = key.Slashed().String()
		event.Reason = "removed: the key without the slash hides it"
	case r.m.objects.Codec.IsCurrent(h) && !h.Stored.Slashed && (h.Stored.Described() || !r.addDigests):
		return nil
	case h.Written.After(r.cutoff):
		r.skip(key.String(), fmt.Sprintf("written less than %s ago; run this again later, or with a shorter minimum age", units.FormatDuration(r.minAge)))
		return nil
	default:
		event.Reason = describeRewrite(h, r.m.objects.Codec.Format())
	}

	o, err := r.m.objects.Codec.Open(ctx, r.m.objects.Blobs, key)
	if err == nil {
		defer o.Close()
		switch {
		case o.Stored.Version != h.Stored.Version || o.Stored.Meta != h.Stored.Meta:
			err = envelope.ErrReplaced
		case r.job.DryRun:
		case hidden:
			// The older copy goes only once the newer is known to be whole.
			_, err = io.Copy(io.Discard, o)
		default:
			err = r.replace(ctx, key, o)
		}
	}
	if err == nil && listed.Slashed && !r.job.DryRun {
		err = r.m.objects.Blobs.Delete(ctx, key.Slashed())
	}
	if errors.Is(err, envelope.ErrReplaced) || errors.Is(err, blob.ErrNotFound) {
		r.skip(key.String(), "it changed while it was being rewritten")
		return nil
	}
	if err == nil {
		r.job.report(event)
	}
	return err
}

func describeRewrite(h envelope.Header, to envelope.Format) string {
	reason := fmt.Sprintf("%s to %s", h.Format, to)
	if h.Stored.Slashed {
		return reason + ", without the leading slash"
	}
	if !h.Stored.Described() {
		return reason + ", with a digest"
	}
	if h.Format == to {
		return reason + ", with the first key"
	}
	return reason
}

// replace reads o whole, which verifies it, and stores it again with its original time.
func (r rewriter) replace(ctx context.Context, key blob.Key, o *envelope.Object) error {
	staged, err := r.m.objects.Stage(key, object.Upload{Body: o, Size: o.Size})
	if err != nil {
		return err
	}
	defer staged.Close()
	if same, err := r.m.objects.Unchanged(ctx, key, o.Stored); err != nil {
		return err
	} else if !same {
		return envelope.ErrReplaced
	}
	return r.m.objects.Commit(ctx, staged, o.Written)
}

// dropSummaries deletes the summaries and other derived objects that are not stored as artifacts now are.
// They are made again when they are next needed.
func (r rewriter) dropSummaries(ctx context.Context, layer artifact.Layer) error {
	keys := layer.CheckpointKeys()
	err := r.m.objects.Walk(ctx, layer.In(artifact.ByRun), func(e blob.Entry) {
		run, name, ok := layer.SplitRun(e.Name)
		if attempt, isSummary := artifact.ParseSummary(name); ok && isSummary {
			keys = append(keys, run.SummaryKey(attempt))
		}
	})
	if err != nil {
		return err
	}
	return parallel.Each(ctx, keys, func(ctx context.Context, _ int, key blob.Key) error {
		if h, err := r.m.objects.Codec.Describe(ctx, r.m.objects.Blobs, key); errors.Is(err, blob.ErrNotFound) || err == nil && r.m.objects.Codec.IsCurrent(h) {
			return nil
		}
		r.job.count(func(t *api.Totals) { t.Bookkeeping++ })
		return r.m.objects.Blobs.Delete(ctx, key)
	})
}
