package store

import (
	"context"
	"fmt"

	"github.com/planstore/planstore/internal/artifact"
)

// A Selector names an attempt. A nil Run or Attempt means the latest.
type Selector struct {
	Layer   artifact.Layer
	Run     *artifact.Run
	Attempt *int
}

// Resolve returns the exact artifact that sel means when name is asked for. It
// may be absent: a plan that lacks one of its files is not passed over.
func (s *Store) Resolve(ctx context.Context, sel Selector, name artifact.Name) (artifact.ID, error) {
	if sel.Run != nil && sel.Attempt != nil {
		return artifact.ID{Run: *sel.Run, Attempt: *sel.Attempt, Name: name}, nil
	}
	placed, err := s.selectRun(ctx, sel, name.Peers())
	if err != nil {
		return artifact.ID{}, err
	}
	id := artifact.ID{Run: placed.run, Attempt: placed.held.highest(name.Peers()), Name: name}
	if sel.Attempt != nil {
		id.Attempt = *sel.Attempt
	}
	return id, nil
}

// selectRun returns the selected run, which holds one of want. The entry of a
// run that was selected by name is left unset; see place.
func (s *Store) selectRun(ctx context.Context, sel Selector, want artifact.Set) (*placedRun, error) {
	if sel.Run == nil {
		placed, err := s.history(sel.Layer, want).next(ctx, 1)
		if placed == nil && err == nil {
			err = notFound(wanted{want, sel.Layer})
		}
		return placed, err
	}
	held, err := s.listRun(ctx, *sel.Run)
	switch {
	case err != nil:
		return nil, err
	case len(held) == 0:
		return nil, notFound(sel.Run)
	case !held.names().HasAny(want):
		return nil, notFound(wanted{want, sel.Run})
	}
	return &placedRun{run: *sel.Run, held: held}, nil
}

// place fills in a run's entry. One that history lacks gets the time that an import would give it.
func (s *Store) place(ctx context.Context, p *placedRun) error {
	entry, placed, err := s.placeOf(ctx, p.run, nil)
	if !placed && err == nil {
		entry, err = s.importedEntry(ctx, p.run, p.held.scan())
	}
	p.entry = entry
	return err
}

// before returns the newest run older than p that holds one of want, or nil.
func (s *Store) before(ctx context.Context, p *placedRun, want artifact.Set) (*placedRun, error) {
	if p.entry == (artifact.Entry{}) {
		if err := s.place(ctx, p); err != nil {
			return nil, err
		}
	}
	h := s.history(p.run.Layer(), want)
	h.startBelow(p)
	return h.next(ctx, 1)
}

// wanted words what was looked for and not found.
type wanted struct {
	names artifact.Set
	in    fmt.Stringer
}

func (w wanted) String() string {
	what := "run"
	for _, name := range artifact.Names() {
		if w.names == name.Set() {
			what = name.String()
		}
	}
	if w.names == artifact.PlanFiles {
		what = "plan"
	}
	return fmt.Sprintf("a %s in %s", what, w.in)
}
