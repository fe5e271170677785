package store

import (
	"context"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/blob"
)

// A runScan is what whole listings of a layer say about one run. Jobs hold one
// for every run of a layer, so it is kept small. Times are in Unix nanoseconds.
type runScan struct {
	name string

	held    artifact.Set
	objects int32
	bytes   int64
	// sum changes when any file is added, replaced or removed.
	sum       uint64
	lastWrite int64
	// These three are of the newest file that dates the run.
	lastUpload  int64
	lastAttempt int32
	lastName    artifact.Name
	// binAttempt is the highest attempt that holds plan.bin, and binWrite the last write of one.
	binAttempt int32
	binWrite   int64

	entries   []scannedEntry
	summaries []int
}

type scannedEntry struct {
	artifact.Entry
	byTime, byRun bool
}

func (r *runScan) add(f file) {
	at := f.ModTime.UnixNano()
	before := dating(r.held)
	r.held |= f.Name.Set()
	if dates := dating(r.held); dates.Has(f.Name) && (r.objects == 0 || dates != before || at >= r.lastUpload) {
		r.lastUpload, r.lastAttempt, r.lastName = at, int32(f.Attempt), f.Name
	}
	if f.Name == artifact.PlanBin {
		r.binAttempt, r.binWrite = max(r.binAttempt, int32(f.Attempt)), max(r.binWrite, at)
	}
	r.objects++
	r.bytes += f.Size
	r.lastWrite = max(r.lastWrite, at)

	// The time is included because the same bytes uploaded again can keep their version.
	h := fnv.New64a()
	fmt.Fprintln(h, f.Attempt, f.Name, f.Version, at)
	r.sum += h.Sum64()
}

func (c contents) scan() *runScan {
	r := new(runScan)
	for _, f := range c {
		r.add(f)
	}
	return r
}

func (r *runScan) entry(e artifact.Entry) *scannedEntry {
	i := slices.IndexFunc(r.entries, func(s scannedEntry) bool { return s.Entry == e })
	if i < 0 {
		i, r.entries = len(r.entries), append(r.entries, scannedEntry{Entry: e})
	}
	return &r.entries[i]
}

// best returns the entry that outranks the others: of those that count, or with
// halves set, of all.
func (r *runScan) best(halves bool) (best artifact.Entry, found bool) {
	for _, e := range r.entries {
		if (halves || e.byTime && e.byRun) && (!found || e.Outranks(best)) {
			best, found = e.Entry, true
		}
	}
	return best, found
}

// A layerScan is everything stored for a layer, found without trusting the index.
type layerScan struct {
	layer    artifact.Layer
	runs     []*runScan // including those that have only bookkeeping
	complete bool
}

// run returns the name of a scanned run, which was valid when it was listed.
func (l *layerScan) run(r *runScan) artifact.Run {
	run, _ := l.layer.Run(r.name)
	return run
}

func (l *layerScan) holdsAnything() bool {
	return slices.ContainsFunc(l.runs, func(r *runScan) bool { return r.objects > 0 })
}

// scanLayer lists the artifacts before the entries. A run that is uploaded
// meanwhile is then seen with an entry and no files, which is left alone.
func (s *Store) scanLayer(ctx context.Context, layer artifact.Layer) (*layerScan, error) {
	scan := &layerScan{layer: layer}
	byName := map[string]*runScan{}
	of := func(run artifact.Run) *runScan {
		r := byName[run.Name()]
		if r == nil {
			r = &runScan{name: strings.Clone(run.Name())} // so as not to pin the listing
			byName[r.name], scan.runs = r, append(scan.runs, r)
		}
		return r
	}

	err := s.walk(ctx, layer.In(artifact.Layers), func(e blob.Entry) {
		if id, ok := layer.ParseID(e.Name); ok {
			of(id.Run).add(file{id, e.Info})
		}
	})
	if err != nil {
		return nil, err
	}
	err = s.walk(ctx, layer.In(artifact.Index), func(e blob.Entry) {
		if run, entry, ok := layer.ParseIndexName(e.Name); ok {
			of(run).entry(entry).byTime = true
		}
		scan.complete = scan.complete || e.Name == artifact.CompleteName
	})
	if err != nil {
		return nil, err
	}
	return scan, s.walk(ctx, layer.In(artifact.Notes), func(e blob.Entry) {
		if run, name, ok := layer.SplitRun(e.Name); ok {
			of(run).addNote(name)
		}
	})
}

// addNote takes in a name listed under the run's folder in artifact.Notes.
func (r *runScan) addNote(name string) {
	if entry, ok := artifact.ParseNote(name); ok {
		r.entry(entry).byRun = true
	} else if attempt, ok := artifact.ParseSummary(name); ok {
		r.summaries = append(r.summaries, attempt)
	}
}

func (s *Store) walk(ctx context.Context, prefix blob.Prefix, visit func(blob.Entry)) error {
	for e, err := range blob.Walk(ctx, s.bucket, blob.Query{Prefix: prefix}) {
		if err != nil {
			return err
		}
		visit(e)
	}
	return nil
}

// folders returns the names directly below any of prefixes, sorted, since
// stores order folders differently.
func (s *Store) folders(ctx context.Context, prefixes ...blob.Prefix) ([]string, error) {
	var names []string
	for _, prefix := range prefixes {
		for e, err := range blob.Walk(ctx, s.bucket, blob.Query{Prefix: prefix, Folders: true}) {
			if err != nil {
				return nil, err
			}
			names = append(names, e.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}
