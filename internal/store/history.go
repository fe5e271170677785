package store

import (
	"context"
	"slices"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/blob"
)

// firstPage is how many index objects to ask for when the first few will
// probably do. Disks and MinIO pay for each one listed.
const firstPage = 12

// A placedRun is a run that holds something, with its place in history.
type placedRun struct {
	run   artifact.Run
	entry artifact.Entry
	held  contents
}

// A position is how far a walk of history has come.
type position struct {
	// page is the bucket's cursor for the page that holds after.
	page string
	// after is the last index name that was dealt with.
	after string
}

type indexEntry struct {
	name  string
	run   artifact.Run
	entry artifact.Entry
}

// A history walks a layer's runs, newest first and each once. A run costs one
// listing of its files and, if it is wanted, one of its entries.
type history struct {
	store *Store
	layer artifact.Layer
	// want passes over runs that hold none of these. It may only narrow.
	want artifact.Set

	from     string // entries up to this name belong to earlier pages
	at       position
	pageSize int
	started  bool
	nextPage string
	queue    []indexEntry
	// runs has what is known of each run met; nil for one that is dealt with.
	runs map[artifact.Run]*placedRun
}

func (s *Store) history(layer artifact.Layer, want artifact.Set) *history {
	return &history{store: s, layer: layer, want: want, pageSize: firstPage, runs: map[artifact.Run]*placedRun{}}
}

// resume makes the walk start where an earlier one stopped.
func (h *history) resume(at position) {
	h.from, h.at, h.nextPage = at.after, at, at.page
}

// next returns the next run, or nil at the end. It looks up as many as ahead
// runs side by side.
func (h *history) next(ctx context.Context, ahead int) (*placedRun, error) {
	for {
		if more, err := h.fill(ctx); err != nil || !more {
			return nil, err
		}
		head := h.queue[0]
		if _, known := h.runs[head.run]; !known {
			if err := h.lookUp(ctx, ahead); err != nil {
				return nil, err
			}
		}
		h.queue, h.at.after = h.queue[1:], head.name

		placed := h.runs[head.run]
		if placed == nil {
			continue
		}
		name := head.run.IndexName(placed.entry)
		if name > head.name {
			continue // its own entry is still to come
		}
		// An entry above this one that the walk has not met was written since it
		// began. The run is given here rather than lost.
		h.runs[head.run] = nil
		if name > h.from && placed.held.names().HasAny(h.want) {
			return placed, nil
		}
	}
}

// startBelow makes the walk pass over p and all that is newer, without looking any of it up.
func (h *history) startBelow(p *placedRun) {
	h.from, h.runs[p.run] = p.run.IndexName(p.entry), nil
}

// exhausted reports whether the walk is known to have nothing more to give.
func (h *history) exhausted() bool {
	return h.nextPage == "" && !slices.ContainsFunc(h.queue, func(e indexEntry) bool {
		placed, known := h.runs[e.run]
		return !known || placed != nil
	})
}

// fill reads pages until an entry is queued, and reports false at the end of the index.
func (h *history) fill(ctx context.Context) (bool, error) {
	for len(h.queue) == 0 {
		if h.started && h.nextPage == "" {
			return false, nil
		}
		page, err := h.readPage(ctx)
		if err != nil {
			return false, err
		}
		if !h.started && h.at == (position{}) && !startsComplete(page) {
			// Burrito may have filled this layer.
			if err := h.store.importOnce(ctx, h.layer); err != nil {
				return false, err
			}
			if page, err = h.readPage(ctx); err != nil {
				return false, err
			}
		}
		for _, e := range page.Entries {
			if run, entry, ok := h.layer.ParseIndexName(e.Name); ok && e.Name > h.from {
				h.queue = append(h.queue, indexEntry{e.Name, run, entry})
			}
		}
		h.started, h.at.page, h.nextPage, h.pageSize = true, h.nextPage, page.Next, blob.MaxPage
	}
	return true, nil
}

func (h *history) readPage(ctx context.Context) (blob.Page, error) {
	return h.store.bucket.List(ctx, blob.Query{Prefix: h.layer.In(artifact.Index), Cursor: h.nextPage, Limit: h.pageSize})
}

func startsComplete(page blob.Page) bool {
	return slices.ContainsFunc(page.Entries, func(e blob.Entry) bool { return e.Name == artifact.CompleteName })
}

// lookUp finds out about the first n queued runs that are not yet known.
func (h *history) lookUp(ctx context.Context, n int) error {
	var batch []indexEntry
	for _, e := range h.queue {
		if _, known := h.runs[e.run]; !known {
			h.runs[e.run] = nil
			if batch = append(batch, e); len(batch) == n {
				break
			}
		}
	}
	found := make([]*placedRun, len(batch))
	err := forEach(ctx, batch, func(ctx context.Context, i int, e indexEntry) error {
		held, err := h.store.listRun(ctx, e.run)
		if err != nil || !held.names().HasAny(h.want) {
			return err
		}
		entry, placed, err := h.store.placeOf(ctx, e.run, &e.entry)
		if placed {
			found[i] = &placedRun{e.run, entry, held}
		}
		return err
	})
	for i, e := range batch {
		h.runs[e.run] = found[i]
	}
	return err
}
