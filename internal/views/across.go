package views

// This file pages through the timelines of a namespace's layers, for the timeline's route and for search.

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/parallel"
	"github.com/planstore/planstore/internal/timeline"
)

// ledgerPatience is how long one page waits for a layer that is being read for the first time.
const ledgerPatience = 2 * time.Second

// A Scope is the attempts that a list looks at.
type Scope struct {
	Namespace artifact.Namespace
	// Layer is nil for all of them.
	Layer *artifact.Layer
	// Since is the oldest time, and Until the first that is too new. Either may be zero.
	Since, Until time.Time
}

func (s Scope) covers(a *timeline.Attempt) bool {
	return !a.Time.Before(s.Since) && (s.Until.IsZero() || a.Time.Before(s.Until))
}

// A position is the nth row of an attempt, counted from 1. The zero one is before a layer's first.
type position struct {
	attempt timeline.Attempt // only its ID and Time
	n       int
}

func positionOf(a *timeline.Attempt, n int) position {
	return position{timeline.Attempt{ID: a.ID, Time: a.Time}, n}
}

// precedes reports whether the nth row of a is still to come.
func (p *position) precedes(a *timeline.Attempt, n int) bool {
	if p.n == 0 {
		return true
	}
	order := timeline.Compare(&p.attempt, a)
	return order < 0 || order == 0 && p.n < n
}

type row[T any] struct {
	at    position
	value T
}

// A layerReader returns a layer's rows after from: all of them, or more than limit.
type layerReader[T any] func(ctx context.Context, layer artifact.Layer, from position, limit int) ([]row[T], error)

// A pageAcross is one page of rows, and how far it has come.
type pageAcross[T any] struct {
	values       []T
	next         string
	done, layers int
}

// readAcross reads a page, layer by layer. It ends early, with a cursor, at a layer that
// is still being read. width is how many layers are likely to be needed to fill it.
func readAcross[T any](ctx context.Context, v *Views, scope Scope, p Paging, width int, read layerReader[T]) (page pageAcross[T], err error) {
	page.values = []T{}
	folder := scope.Namespace.In(artifact.Index)
	var first string
	var at position
	if p.Cursor != "" {
		var rest, nonce string
		if first, rest, err = decodeCursor(folder, p.Cursor); err != nil {
			return page, err
		}
		var nanos int64
		// A cursor that stands at a layer's start has no more than the nonce.
		if _, err := fmt.Sscan(rest, &nonce, &nanos, &at.attempt.Run, &at.attempt.Attempt, &at.n); err != nil {
			at = position{}
		}
		at.attempt.Time = time.Unix(0, nanos)
	}
	layers, err := v.layersOf(ctx, scope)
	if err != nil {
		return page, err
	}
	page.layers = len(layers)
	layers = slices.DeleteFunc(layers, func(l artifact.Layer) bool { return l.Name() < first })
	if len(layers) > 0 && layers[0].Name() != first {
		at = position{}
	}
	page.done = page.layers - len(layers)
	stopAt := func(layer artifact.Layer) (pageAcross[T], error) {
		// Clients take the same cursor twice for a fault.
		rest := rand.Text()[:6]
		if at.n > 0 {
			rest += fmt.Sprintf(" %d %s %d %d", at.attempt.Time.UnixNano(), at.attempt.Run, at.attempt.Attempt, at.n)
		}
		page.next = encodeCursor(folder, layer.Name(), rest)
		return page, nil
	}

	until := time.Now().Add(ledgerPatience)
	for ; len(layers) > 0; width = min(2*width, parallel.Width) {
		room := p.Limit - len(page.values)
		if room == 0 || time.Now().After(until) {
			return stopAt(layers[0])
		}
		batch := layers[:min(width, room, len(layers))]
		layers = layers[len(batch):]
		found, ready, err := readLayers(ctx, batch, at, room, read)
		if err != nil {
			return page, err
		}
		for i, layer := range batch {
			for _, r := range found[i] {
				if len(page.values) == p.Limit {
					return stopAt(layer)
				}
				page.values = append(page.values, r.value)
				at = r.at
			}
			if !ready[i] {
				return stopAt(layer)
			}
			page.done++
			at = position{}
		}
	}
	return page, nil
}

// readLayers reads layers side by side, the first from a position.
func readLayers[T any](ctx context.Context, layers []artifact.Layer, from position, limit int, read layerReader[T]) (found [][]row[T], ready []bool, err error) {
	found = make([][]row[T], len(layers))
	ready = make([]bool, len(layers))
	err = parallel.Each(ctx, layers, func(ctx context.Context, i int, layer artifact.Layer) (err error) {
		var at position
		if i == 0 {
			at = from
		}
		found[i], err = read(ctx, layer, at, limit)
		ready[i] = err == nil
		if errors.Is(err, history.ErrImporting) {
			// A long import is not waited for at all, and the caller would ask again at once.
			select {
			case <-time.After(ledgerPatience / 2):
			case <-ctx.Done():
			}
			return ctx.Err()
		}
		if errors.Is(err, parallel.ErrStillRunning) {
			return nil
		}
		return err
	})
	return found, ready, err
}

func (v *Views) layersOf(ctx context.Context, scope Scope) (layers []artifact.Layer, err error) {
	if scope.Layer != nil {
		return []artifact.Layer{*scope.Layer}, nil
	}
	names, err := v.objects.Folders(ctx, scope.Namespace.In(artifact.Layers))
	for _, name := range names {
		if layer, invalid := scope.Namespace.Layer(name); invalid == nil {
			layers = append(layers, layer)
		}
	}
	return layers, err
}

// ledger returns every attempt of a layer, with what its plan changes, back to
// where enough says. If that is nil it goes back to the layer's start.
func (v *Views) ledger(ctx context.Context, l *history.Layer, enough func(timeline.Timeline) bool) (timeline.Timeline, error) {
	l.ImportPatience = ledgerPatience
	return l.AskSoon(ctx, v.ledgerQuestion(enough), 0, ledgerPatience)
}

func (v *Views) ledgerQuestion(enough func(timeline.Timeline) bool) history.Question {
	return history.Question{
		Key: artifact.Ledger, Stored: true, Enough: enough,
		ReadPlan: func(ctx context.Context, _ *timeline.Attempt, planJSON history.File) (*timeline.Plan, error) {
			return v.planWithChanges(ctx, planJSON, maxKeptChanges)
		},
	}
}

// DropDeleted takes deleted runs out of what is kept of all of a layer's attempts.
func (v *Views) DropDeleted(ctx context.Context, layer artifact.Layer) error {
	return v.index.Layer(layer).Refresh(ctx, v.ledgerQuestion(func(timeline.Timeline) bool { return true }))
}
