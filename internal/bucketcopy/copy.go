// Package bucketcopy copies everything in one bucket to another. It moves the
// bytes as they are stored, so it needs no key.
package bucketcopy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/internal/parallel"
	"github.com/planstore/planstore/internal/spool"
)

const (
	workers = 32
	// largeAtOnce is how many objects may wait on disk, so that a copy needs little of it.
	largeAtOnce = 2
)

// Options say how to copy.
type Options struct {
	// DryRun counts what would be copied, and writes nothing.
	DryRun bool
	// Repair reads the objects that are there already, and replaces those whose
	// bytes differ or whose metadata is gone.
	Repair bool
	// Report is given the totals after each object, one call at a time. notice is
	// set for an object that was skipped or failed.
	Report func(totals Totals, notice *Notice)
}

// Totals counts objects by what became of them.
type Totals struct {
	DryRun bool  `json:"dryRun"`
	Copied int64 `json:"copied"`
	// Bytes is the size of those copied.
	Bytes int64 `json:"bytes"`
	// Unchanged ones were there already.
	Unchanged int64 `json:"unchanged"`
	Skipped   int64 `json:"skipped"`
	Failed    int64 `json:"failed"`
	// NoDigest counts the artifacts, records and bundles that have no digest in the source.
	NoDigest int64 `json:"noDigest,omitempty"`
	// DigestsLost is set if a record is among them. Unlike a file of Burrito's, a record always had one.
	DigestsLost bool `json:"digestsLost,omitempty"`
}

// A Notice says why an object was not copied.
type Notice struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
	// Failed is false for an object that was left on purpose.
	Failed bool `json:"failed"`
}

// Copy copies every object of from that to lacks or has in an older version. It
// deletes nothing. It goes on past an object that fails, and stops when a store does.
func Copy(ctx context.Context, from, to blob.Bucket, sp *spool.Spool, opts Options) (Totals, error) {
	keyless, err := envelope.New(envelope.Config{})
	if err != nil {
		return Totals{}, err
	}
	c := &copier{
		Options: opts, from: from, to: to, spool: sp, keyless: keyless,
		large: make(chan struct{}, largeAtOnce), totals: Totals{DryRun: opts.DryRun}, changed: map[artifact.Layer]bool{},
	}
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(workers + 1)
	group.Go(func() error { return c.walk(groupCtx, group) })
	err = group.Wait()
	// Even a copy that stopped early may have changed some layers.
	return c.totals, cmp.Or(err, c.announceChanges(context.WithoutCancel(ctx)))
}

// announceChanges makes the servers on the destination drop what they have
// derived from the layers that the copy added to, such as which plan is the latest.
func (c *copier) announceChanges(ctx context.Context) error {
	index := history.New(&object.Bucket{Blobs: c.to}, history.Config{})
	err := parallel.Each(ctx, slices.Collect(maps.Keys(c.changed)), func(ctx context.Context, _ int, layer artifact.Layer) error {
		return index.NewEpoch(ctx, layer)
	})
	if err != nil {
		return fmt.Errorf("%w; run `planstore reindex` on it", inDestination(err))
	}
	return nil
}

// noteChange remembers the layer whose runs or history key belongs to, if any.
func (c *copier) noteChange(key blob.Key) {
	for _, tree := range []artifact.Tree{artifact.Layers, artifact.Index, artifact.ByRun} {
		rest, inTree := strings.CutPrefix(key.String(), tree.Prefix().String())
		parts := strings.Split(rest, "/")
		if !inTree || len(parts) < 4 {
			continue // what lies directly in a layer's folder is derived
		}
		if ns, err := artifact.ParseNamespace(parts[0]); err == nil {
			if layer, err := ns.Layer(parts[1]); err == nil {
				c.mu.Lock()
				c.changed[layer] = true
				c.mu.Unlock()
			}
		}
	}
}

type copier struct {
	Options
	from, to blob.Bucket
	spool    *spool.Spool
	keyless  *envelope.Codec
	large    chan struct{}

	mu      sync.Mutex
	totals  Totals
	changed map[artifact.Layer]bool
}

// walk hands every object to group, those with a leading slash last.
func (c *copier) walk(ctx context.Context, group *errgroup.Group) error {
	layers, repositories := artifact.Layers.Prefix().Slashed(), artifact.Repositories.Prefix().Slashed()
	for _, folder := range []blob.Prefix{{}, layers, repositories} {
		for e, err := range blob.Walk(ctx, c.from, blob.Query{Prefix: folder}) {
			if folder.IsSlashed() && (errors.Is(err, blob.ErrRejected) || errors.Is(err, blob.ErrDenied)) {
				break // the server could not read such keys either
			} else if err != nil {
				return fmt.Errorf("listing the source: %w", err)
			}
			if !folder.IsSlashed() && (strings.HasPrefix(e.Name, layers.String()) || strings.HasPrefix(e.Name, repositories.String())) {
				continue
			}
			source, err := folder.ParseKey(e.Name)
			if err != nil {
				c.record(folder.String()+e.Name, outcome{skipped: "planstore cannot address this name, and never reads it: its " + err.Error()}, nil)
				continue
			}
			group.Go(func() error {
				result, err := c.copyObject(ctx, source, e.Info)
				if ctx.Err() != nil {
					return ctx.Err()
				} else if storeFailed(err) {
					return fmt.Errorf("%s, %w", source, err)
				}
				c.record(source.String(), result, err)
				return nil
			})
		}
	}
	return nil
}

// storeFailed reports whether the next object would fail in the same way.
func storeFailed(err error) bool {
	return errors.Is(err, blob.ErrNoBucket) || errors.Is(err, blob.ErrDenied) || errors.Is(err, blob.ErrFull) || errors.Is(err, blob.ErrUnavailable)
}

// An outcome is what became of one object. The zero value is for one that is
// gone, or hidden by another, and is not counted.
type outcome struct {
	copied, unchanged bool
	size              int64
	skipped           string
	noDigest          bool
}

func (c *copier) record(path string, result outcome, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var notice *Notice
	switch {
	case err != nil:
		c.totals.Failed++
		notice = &Notice{path, err.Error(), true}
	case result.skipped != "":
		c.totals.Skipped++
		notice = &Notice{path, result.skipped, false}
	case result.copied:
		c.totals.Copied++
		c.totals.Bytes += result.size
	case result.unchanged:
		c.totals.Unchanged++
	}
	if result.noDigest && isContent(path) {
		c.totals.NoDigest++
		c.totals.DigestsLost = c.totals.DigestsLost || strings.HasSuffix(path, "/"+artifact.Record.String())
	}
	if c.Report != nil {
		c.Report(c.totals, notice)
	}
}

// isContent tells what was uploaded from bookkeeping, much of which has no digest.
func isContent(path string) bool {
	path = strings.TrimPrefix(path, "/")
	return strings.HasPrefix(path, artifact.Layers.Prefix().String()) || strings.HasPrefix(path, artifact.Repositories.Prefix().String())
}
