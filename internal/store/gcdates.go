package store

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/envelope"
)

const (
	// entrySlack is how far a run's files may be dated from its entry before gc
	// doubts its place. It allows for the store's clock too.
	entrySlack = int64(time.Minute)
	// storeRounding is how much too early a store that counts in seconds may date a file.
	storeRounding = int64(time.Second)
)

// date makes a candidate of each run that holds something. The store's times
// are used where they agree with history and settle the run's age. A copy or a
// rewrite resets them, so otherwise the metadata is read.
func (c *collector) date(ctx context.Context, cutoffs ...int64) error {
	var doubtful []*candidate
	for _, r := range c.scan.runs {
		if r.objects == 0 {
			continue
		}
		entry, listed := r.best(false)
		at := entry.UnixNano
		run := &candidate{runScan: r, placed: at, uploaded: at, planned: at, imported: entry.Imported || !listed, unlisted: !listed}
		c.runs = append(c.runs, run)

		straddles := func(cutoff int64) bool { return at <= cutoff && cutoff < r.lastWrite }
		missedUpload := r.lastUpload > at+entrySlack
		mayHaveFailed := len(r.entries) > 1 || r.lastUpload < at-storeRounding
		if !listed || missedUpload || mayHaveFailed || r.binPredates(at) || slices.ContainsFunc(cutoffs, straddles) {
			doubtful = append(doubtful, run)
		}
	}
	return forEach(ctx, doubtful, func(ctx context.Context, _ int, run *candidate) error { return c.redate(ctx, run) })
}

func (r *runScan) binPredates(at int64) bool {
	return r.held.Has(artifact.PlanBin) && r.binWrite < at-entrySlack
}

func (c *collector) redate(ctx context.Context, run *candidate) error {
	held, err := c.store.listRun(ctx, c.scan.run(run.runScan))
	if err != nil || len(held) == 0 {
		return err
	}
	held = held.distinct()
	for i, f := range held {
		info, err := c.store.bucket.Stat(ctx, f.Key())
		if err != nil && !errors.Is(err, blob.ErrNotFound) {
			return err
		}
		if info.Meta != "" {
			held[i].ModTime = envelope.Written(info)
		}
	}
	original := held.scan()
	run.lastWrite = min(run.lastWrite, original.lastWrite)
	if run.unlisted {
		run.placed, run.uploaded = original.lastUpload, original.lastUpload
	}
	// An entry has the very time of the upload that made it, so older files mean that one failed.
	if original.lastUpload < run.placed || original.lastUpload > run.placed+entrySlack {
		run.uploaded = original.lastUpload
	}
	if run.planned = run.uploaded; original.binPredates(run.uploaded) {
		run.planned = original.binWrite
	}
	return nil
}
