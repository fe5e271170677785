package history

import (
	"context"
	"slices"
	"strings"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/blob"
)

// A RunScan is what whole listings of a layer say about one run. Jobs hold one
// for every run of a layer, so it is kept small. Times are in Unix nanoseconds.
type RunScan struct {
	Name string

	Held    artifact.Set
	Objects int32
	Bytes   int64
	// Sum changes when any file is added, replaced or removed.
	Sum       uint64
	LastWrite int64
	// FirstUpload is of the oldest file that dates the run, and these three are of the newest.
	FirstUpload int64
	LastUpload  int64
	lastAttempt int32
	lastName    artifact.Name
	// Several is set if it has more than one attempt. Otherwise Attempt is that
	// one, and PlanVersion the version of its plan.json, if it has one.
	Several     bool
	Attempt     int32
	PlanVersion string

	// Deleted is set by whoever has deleted its files since.
	Deleted bool

	entries   []scannedEntry
	summaries []int
}

type scannedEntry struct {
	artifact.Entry
	byTime, byRun, note bool
}

// Empty reports whether the run has no files.
func (r *RunScan) Empty() bool { return r.Objects == 0 || r.Deleted }

func (r *RunScan) add(f File) {
	at := f.ModTime.UnixNano()
	before := namesThatDate(r.Held)
	r.Held |= f.Name.Set()
	if dates := namesThatDate(r.Held); dates.Has(f.Name) {
		first := r.FirstUpload == 0 || dates != before
		if first || at < r.FirstUpload {
			r.FirstUpload = at
		}
		if first || at >= r.LastUpload {
			r.LastUpload = at
			r.lastAttempt = int32(f.Attempt)
			r.lastName = f.Name
		}
	}
	r.Several = r.Several || r.Objects > 0 && r.Attempt != int32(f.Attempt)
	r.Attempt = int32(f.Attempt)
	if f.Name == artifact.PlanJSON {
		r.PlanVersion = strings.Clone(f.Version)
	}
	r.Objects++
	r.Bytes += f.Size
	r.LastWrite = max(r.LastWrite, at)
	r.Sum += f.sum()
}

// Scan sums the files up.
func (c Files) Scan() *RunScan {
	r := new(RunScan)
	for _, f := range c {
		r.add(f)
	}
	return r
}

func (r *RunScan) entry(e artifact.Entry) *scannedEntry {
	i := slices.IndexFunc(r.entries, func(s scannedEntry) bool { return s.Entry == e && !s.note })
	if i < 0 {
		i = len(r.entries)
		r.entries = append(r.entries, scannedEntry{Entry: e})
	}
	return &r.entries[i]
}

// Best returns the entry that outranks the others: of those that count, or with
// halves set, of all.
func (r *RunScan) Best(halves bool) (best artifact.Entry, found bool) {
	for _, e := range r.entries {
		if !e.note && (halves || e.byTime && e.byRun) && (!found || e.Outranks(best)) {
			best, found = e.Entry, true
		}
	}
	return best, found
}

// Dates returns what the index says of the run.
func (r *RunScan) Dates() (d Dates) {
	for _, e := range r.entries {
		if e.byTime {
			d.Mentioned = later(d.Mentioned, e.Time())
		}
		if !e.note {
			d.Entries = append(d.Entries, e.Entry)
		}
	}
	slices.SortFunc(d.Entries, func(a, b artifact.Entry) int {
		if a.Outranks(b) {
			return -1
		}
		return 1
	})
	return d
}

// A LayerScan is everything stored for a layer, found without trusting the index.
type LayerScan struct {
	Layer    artifact.Layer
	Runs     []*RunScan // including those that have only bookkeeping
	Complete bool

	deletions []artifact.Mention // newest first
}

// Run returns the name of a scanned run, which was valid when it was listed.
func (l *LayerScan) Run(r *RunScan) artifact.Run {
	run, _ := l.Layer.Run(r.Name)
	return run
}

// HoldsAnything reports whether any run has a file.
func (l *LayerScan) HoldsAnything() bool {
	return slices.ContainsFunc(l.Runs, func(r *RunScan) bool { return !r.Empty() })
}

// ScanLayer lists the artifacts before the entries. A run that is uploaded
// meanwhile is then seen with an entry and no files, which is left alone.
func (x *Index) ScanLayer(ctx context.Context, layer artifact.Layer) (*LayerScan, error) {
	scan := &LayerScan{Layer: layer}
	byName := map[string]*RunScan{}
	of := func(run artifact.Run) *RunScan {
		r := byName[run.Name()]
		if r == nil {
			r = &RunScan{Name: strings.Clone(run.Name())} // so as not to pin the listing
			byName[r.Name] = r
			scan.Runs = append(scan.Runs, r)
		}
		return r
	}

	err := x.objects.Walk(ctx, layer.In(artifact.Layers), func(e blob.Entry) {
		if id, ok := layer.ParseID(e.Name); ok {
			of(id.Run).add(File{id, e.Info})
		}
	})
	if err != nil {
		return nil, err
	}
	err = x.objects.Walk(ctx, layer.In(artifact.Index), func(e blob.Entry) {
		scan.Complete = scan.Complete || e.Name == artifact.CompleteName
		m, ok := layer.ParseMention(e.Name)
		run, _ := layer.Run(m.Run)
		switch {
		case !ok:
		case m.Run == "":
			scan.deletions = append(scan.deletions, m)
		case m.Note:
			r := of(run)
			r.entries = append(r.entries, scannedEntry{Entry: m.Entry, byTime: true, note: true})
		default:
			of(run).entry(m.Entry).byTime = true
		}
	})
	if err != nil {
		return nil, err
	}
	return scan, x.objects.Walk(ctx, layer.In(artifact.ByRun), func(e blob.Entry) {
		if run, name, ok := layer.SplitRun(e.Name); ok {
			of(run).addBookkeeping(name)
		}
	})
}

// addBookkeeping takes in a name listed under the run's folder in artifact.ByRun.
func (r *RunScan) addBookkeeping(name string) {
	if entry, ok := artifact.ParseByRunName(name); ok {
		r.entry(entry).byRun = true
	} else if attempt, ok := artifact.ParseSummary(name); ok {
		r.summaries = append(r.summaries, attempt)
	}
}
