package history

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/parallel"
)

// forget removes the bookkeeping of a run whose files are gone, and returns how
// many objects that was. Young entries stay for a later gc. r is what a scan
// knew of the run, if anything.
func (x *Index) forget(ctx context.Context, run artifact.Run, r *RunScan) (int64, error) {
	// This looks for summaries after the plan is gone, and whoever writes one
	// looks for the plan after that, so one of the two always sees the other.
	r.summaries = nil
	if err := x.objects.Walk(ctx, run.In(artifact.ByRun), func(e blob.Entry) { r.addBookkeeping(e.Name) }); err != nil {
		return 0, err
	}
	keys := x.staleEntries(run, r, func(scannedEntry) bool { return false })
	hadEntries := len(keys) > 0
	keys = append(keys, r.summaryKeys(run)...)
	if err := x.objects.DeleteKeys(ctx, keys); err != nil || !hadEntries {
		return int64(len(keys)), err
	}
	// A late log may have counted on one of those entries; see enterLog.
	held, err := x.ListRun(ctx, run)
	if err == nil && held.Names().HasAny(artifact.Anything) {
		_, err = x.EnsureEntered(ctx, run, held)
	}
	return int64(len(keys)), err
}

func (r *RunScan) summaryKeys(run artifact.Run) (keys []blob.Key) {
	for _, attempt := range r.summaries {
		keys = append(keys, run.SummaryKey(attempt))
	}
	return keys
}

// staleEntries returns the keys of a run's entries and notes that no upload in flight
// can be counting on. The half by time comes first, since the other is how a delete finds it.
func (x *Index) staleEntries(run artifact.Run, r *RunScan, keep func(scannedEntry) bool) (keys []blob.Key) {
	for _, e := range r.entries {
		switch {
		case !e.Imported && x.now().Sub(e.Time()) <= EntryGrace, keep(e):
		case e.note:
			keys = append(keys, run.Layer().MentionKey(artifact.Mention{Entry: e.Entry, Run: run.Name(), Note: true}))
		default:
			keys = append(keys, run.ByTimeKey(e.Entry), run.ByRunKey(e.Entry))
		}
	}
	return keys
}

// Tidy removes a scanned layer's stale bookkeeping, and tells cleared how many objects each step took.
func (x *Index) Tidy(ctx context.Context, scan *LayerScan, cleared func(int64)) error {
	var mentions []int64 // of the runs that remain
	for _, r := range scan.Runs {
		for _, e := range r.entries {
			if !r.Empty() {
				mentions = append(mentions, e.UnixNano)
			}
		}
	}
	slices.Sort(mentions)
	err := parallel.Each(ctx, scan.Runs, func(ctx context.Context, _ int, r *RunScan) error {
		n, err := x.tidyRun(ctx, scan.Run(r), r, mentions)
		cleared(n)
		return err
	})
	switch {
	case err != nil:
		return err
	case !scan.HoldsAnything():
		cleared(1)
		return x.forgetLayer(ctx, scan.Layer)
	}
	// The newest note of a deletion stays, since it is what tells an old checkpoint of all of them.
	var keys []blob.Key
	for _, m := range scan.deletions[min(1, len(scan.deletions)):] {
		keys = append(keys, scan.Layer.MentionKey(m))
	}
	cleared(int64(len(keys)))
	return x.objects.DeleteKeys(ctx, keys)
}

func (x *Index) tidyRun(ctx context.Context, run artifact.Run, r *RunScan, mentions []int64) (int64, error) {
	if r.Empty() {
		// Its upload may have landed since the scan, and been summarised. That costs only a parse.
		return x.forget(ctx, run, r)
	}
	if err := x.mentionRecords(ctx, run, r); err != nil {
		return 0, err
	}
	var keys []blob.Key
	// Waiting until the winner is old keeps a reader who began before it was
	// written from missing both it and the entry that it replaced.
	if best, placed := r.Best(false); placed && x.now().Sub(best.Time()) > EntryGrace {
		keys = x.staleEntries(run, r, func(e scannedEntry) bool { return e.Entry == best || r.needs(e, mentions) })
	}
	if !r.Held.Has(artifact.PlanJSON) {
		keys = append(keys, r.summaryKeys(run)...)
	}
	return int64(len(keys)), x.objects.DeleteKeys(ctx, keys)
}

// mentionRecords writes the note that a replica of format version 2 does not: it stores a
// failed plan's record beside an older plan unannounced, and folds date that too early.
func (x *Index) mentionRecords(ctx context.Context, run artifact.Run, r *RunScan) error {
	mentioned := r.Dates().Mentioned
	if !r.Several || !r.Held.Has(artifact.Record) || mentioned.IsZero() || time.Unix(0, r.LastWrite).Sub(mentioned) < settledAfter {
		return nil
	}
	loaded, err := x.Load(ctx, run)
	if err != nil {
		return err
	}
	var newest time.Time
	for _, record := range loaded.records {
		if record.Record != nil {
			newest = later(newest, later(record.Started, record.Finished))
		}
	}
	if !newest.After(mentioned) {
		return nil
	}
	return errors.Join(x.mention(ctx, run, newest, false), x.NewEpoch(ctx, run.Layer()))
}

// needs reports whether an entry or a note says something that the run's others do not: when
// the run last changed, when it began, or that it was there before another run was.
func (r *RunScan) needs(e scannedEntry, mentions []int64) bool {
	const none = math.MaxInt64
	var previous, next int64 = 0, none
	for _, other := range r.entries {
		if other.UnixNano > e.UnixNano && other.byTime && (e.note || !other.note) {
			next = min(next, other.UnixNano)
		}
		if other.UnixNano < e.UnixNano && !other.note {
			previous = max(previous, other.UnixNano)
		}
	}
	if e.note {
		return next == none
	}
	// Without e, a file that it dates would be taken to have shared the entry just before.
	if previous == 0 || time.Duration(e.UnixNano-previous) < SharedFor {
		return true
	}
	following, _ := slices.BinarySearch(mentions, e.UnixNano+1)
	return following == len(mentions) || mentions[following] != next
}
