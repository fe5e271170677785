package history

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/parallel"
)

// A Position is how far a walk has come.
type Position struct {
	// Page is the bucket's cursor for the page that holds After.
	Page string
	// After is the last index name that was dealt with.
	After string
}

// A Walk lists a layer's runs by their places, newest first and each once. A run
// costs one listing of its files and, the first time, one of its entries.
type Walk struct {
	layer *Layer
	index *pager
	at    Position
	// from is where the walk began. Runs that are placed up to it were on earlier pages.
	from string
	// noNewer says whether the index is known to list no entry of a run that is newer than a time.
	noNewer func(run string, since time.Time) bool
	// runs has each run that was looked up; nil for one that is dealt with.
	runs map[string]*Run
}

// Walk starts from where an earlier walk stopped, or from the head. The caller expects to take about n runs.
func (l *Layer) Walk(ctx context.Context, at Position, n int) (*Walk, error) {
	w := &Walk{layer: l, index: l.pager(min(3*n+firstPage, blob.MaxPage)), at: at, from: at.After, runs: map[string]*Run{}}
	if at == (Position{}) {
		// From the head, a newer entry would have been met first.
		w.noNewer = func(string, time.Time) bool { return true }
		return w, nil
	}
	// An upload since a run's place was learnt has left an entry near the head.
	head, err := l.page(ctx, "", w.index.size)
	recent := map[string]string{}
	var reach time.Time
	for _, m := range l.mentions(head) {
		reach = m.Time()
		if !m.Note && recent[m.Run] == "" {
			recent[m.Run] = m.name
		}
	}
	w.noNewer = func(run string, since time.Time) bool {
		if name, isRecent := recent[run]; isRecent {
			return name > at.After
		}
		return !reach.IsZero() && reach.Before(since.Add(-settledAfter))
	}
	w.index.next = at.Page
	return w, err
}

// Next returns the next run, or nil at the end. The caller wants about n more.
func (w *Walk) Next(ctx context.Context, n int) (*Run, error) {
	for {
		w.index.dropThrough(w.at.After)
		head := w.index.peek()
		if head == nil && w.index.ended() {
			return nil, nil
		}
		if head == nil {
			if err := w.index.readPage(ctx); err != nil {
				return nil, err
			}
			continue
		}
		if w.isUnknown(*head) {
			if err := w.lookUp(ctx, n); err != nil {
				return nil, err
			}
		}
		w.at = Position{w.index.cursor, head.name}
		r := w.runs[head.Run]
		if head.Note || r == nil || r.IndexName(r.Entry) > head.name {
			continue // its own entry, if any, is still to come
		}
		// An entry above this one that the walk has not met was written since it
		// began. The run is given here rather than lost.
		w.runs[head.Run] = nil
		if r.IndexName(r.Entry) > w.from {
			return r, nil
		}
	}
}

func (w *Walk) isUnknown(m listedMention) bool {
	_, known := w.runs[m.Run]
	return !m.Note && !known
}

// At returns how far the walk has come, and whether it may have more to give.
func (w *Walk) At() (_ Position, more bool) {
	w.index.dropThrough(w.at.After)
	return w.at, !w.index.ended() || slices.ContainsFunc(w.index.queue, func(m listedMention) bool {
		return w.isUnknown(m) || !m.Note && w.runs[m.Run] != nil
	})
}

// lookUp finds out about the first n queued runs that are not yet known.
func (w *Walk) lookUp(ctx context.Context, n int) error {
	var batch []listedMention
	for _, m := range w.index.queue {
		if len(batch) < n && w.isUnknown(m) {
			w.runs[m.Run] = nil
			batch = append(batch, m)
		}
	}
	found := make([]*Run, len(batch))
	err := parallel.Each(ctx, batch, func(ctx context.Context, i int, m listedMention) error {
		r, err := w.layer.Run(ctx, m.Run)
		if err != nil || r.Current < 0 {
			return err
		}
		// History has this run here because of its last upload, so that one must not be hidden.
		if r.Current, err = w.layer.index.currentAttempt(ctx, r, 0); err != nil {
			return err
		}
		if err := w.place(ctx, r, m.Entry); err != nil {
			return err
		}
		if r.Entry != (artifact.Entry{}) {
			found[i] = r
		}
		return nil
	})
	for i, m := range batch {
		w.runs[m.Run] = found[i]
	}
	return err
}

// place sets r.Entry, unless no entry places r. listed is one of its entries by time.
func (w *Walk) place(ctx context.Context, r *Run, listed artifact.Entry) error {
	x := w.layer.index
	sum := r.Files.Scan().Sum
	if learnt, ok := x.places.Get(r.Run, fmt.Sprint(listed, sum)); ok && w.noNewer(r.Name(), learnt) {
		r.Entry = listed
		return nil
	}
	asked := x.now()
	entry, placed, err := x.placeOf(ctx, r.Run, &listed)
	if placed {
		r.Entry = entry
		x.places.Set(r.Run, fmt.Sprint(entry, sum), asked, 0)
	}
	return err
}

// Place fills in a run's entry. One that history lacks gets the time that an import would give it.
func (x *Index) Place(ctx context.Context, r *Run) error {
	entry, placed, err := x.placeOf(ctx, r.Run, nil)
	if !placed && err == nil {
		entry, err = x.importedEntry(ctx, r.Run, r.Files.Scan())
	}
	r.Entry = entry
	return err
}

// Place is Index.Place, but goes by the head of the index if that has an entry of the run.
func (l *Layer) Place(ctx context.Context, r *Run) error {
	for _, m := range l.mentions(l.pages[""]) {
		if m.Run == r.Name() && !m.Note {
			r.Entry = m.Entry
			return nil
		}
	}
	return l.index.Place(ctx, r)
}
