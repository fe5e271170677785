package history

import (
	"slices"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/timeline"
)

// This file decides how much of a checkpoint a fold may still trust.

// resume takes in a checkpoint that the fold has reached, unless that no longer holds.
func (f *fold) resume(old *checkpoint) error {
	for _, m := range f.index.queue[:min(len(f.index.queue), firstPage)] {
		if m.stored > old.Stored {
			return nil // it has slipped in below the head, from a replica whose clock is behind
		}
	}
	doubted, err := f.doubted(old)
	if err != nil {
		return err
	}
	if err := f.read(doubted, true); err != nil {
		return err
	}
	for _, kept := range old.Runs {
		// What was left out is needed again if an attempt that stood in for it has changed.
		if now := f.runs[kept.Mention.Run]; now != nil && f.q.Keep != nil && !stillHolds(kept.Attempts, now.Attempts) {
			return nil
		}
	}
	for _, kept := range old.Runs {
		if f.runs[kept.Mention.Run] == nil {
			f.add(&foldedRun{Mention: kept.Mention, Attempts: kept.Attempts})
		}
	}
	if f.settled.UnixNano == 0 {
		f.settled = old.From
	}
	f.resumed = old
	f.unsaved += old.unsaved
	f.after, f.horizon = old.After, old.Horizon
	return nil
}

// doubted returns the runs of a checkpoint that may have changed with no mention of their own.
func (f *fold) doubted(old *checkpoint) (doubted []artifact.Mention, err error) {
	// After a deletion every run is in doubt. Many are quicker confirmed by listing the whole layer.
	var versions map[string]uint64
	if f.deletion && len(old.Runs) > nearRuns {
		if versions, err = f.listVersions(); err != nil {
			return nil, err
		}
	}
	for _, r := range old.Runs {
		name := r.Mention.Run
		if f.runs[name] != nil {
			continue
		}
		version, listed := versions[name]
		switch {
		case versions != nil && !listed:
			f.add(&foldedRun{Mention: r.Mention, read: true})
		case f.deletion && version != r.Attempts[0].Version, slices.ContainsFunc(r.Attempts, isWatched):
			doubted = append(doubted, r.Mention)
		}
	}
	return doubted, nil
}

func isWatched(a *timeline.Attempt) bool { return a.Watched }

func (f *fold) listVersions() (map[string]uint64, error) {
	if err := f.beginScan(); err != nil {
		return nil, err
	}
	layer := f.layer.name
	versions := map[string]uint64{}
	return versions, f.layer.index.objects.Walk(f.ctx, layer.In(artifact.Layers), func(e blob.Entry) {
		if id, ok := layer.ParseID(e.Name); ok {
			versions[id.Run.Name()] += File{id, e.Info}.sum()
		}
	})
}

// stillHolds reports whether each attempt that was kept still plays the same part.
func stillHolds(kept, now []*timeline.Attempt) bool {
	for _, k := range kept {
		i := slices.IndexFunc(now, func(a *timeline.Attempt) bool { return a.ID == k.ID })
		if i < 0 {
			return false
		}
		a := now[i]
		if k.Watched && k.Unfinished() && k.Action == a.Action && k.Speculative() == a.Speculative() {
			continue // it can only have gone on, or ended and moved up
		}
		const shown = artifact.Results | 1<<artifact.Record
		samePart := k.Time.Equal(a.Time) && k.Action == a.Action && k.State == a.State && k.Speculative() == a.Speculative()
		samePlan := k.Plan == nil || a.Plan != nil && *k.Plan == *a.Plan
		if !samePart || !samePlan || k.Held&shown != a.Held&shown {
			return false
		}
	}
	return true
}
