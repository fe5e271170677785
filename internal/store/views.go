package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/plan"
	"github.com/planstore/planstore/pkg/client"
)

// WriteChanges writes the JSON of client.Changes for a plan.json. A plan that
// cannot be read fails before the first write.
func (s *Store) WriteChanges(ctx context.Context, w io.Writer, id artifact.ID) error {
	release, err := s.takeParser(ctx)
	if err != nil {
		return err
	}
	defer release()
	source := &planSource{ctx: ctx, store: s, id: id}
	return source.blame(plan.WriteChanges(ctx, releasingWriter{w, release}, source.open, sourceOf(id)))
}

// A releasingWriter gives up a turn to parse when output starts, so that a
// caller who reads slowly holds up nobody else.
type releasingWriter struct {
	io.Writer
	release func()
}

func (w releasingWriter) Write(p []byte) (int, error) {
	w.release()
	return w.Writer.Write(p)
}

// Diff compares the plans of two runs. A nil from means the plan before to.
func (s *Store) Diff(ctx context.Context, from *Selector, to Selector) (*client.Diff, error) {
	newer, err := s.selectRun(ctx, to, artifact.PlanFiles)
	if err != nil {
		return nil, err
	}
	var older *placedRun
	if from != nil {
		older, err = s.selectRun(ctx, *from, artifact.PlanFiles)
	} else if older, err = s.before(ctx, newer, artifact.PlanFiles); older == nil && err == nil {
		err = fmt.Errorf("a plan before %s %w; there is nothing to compare it with yet", newer.run, ErrNotFound)
	}
	if err != nil {
		return nil, err
	}

	release, err := s.takeParser(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	a := &planSource{ctx: ctx, store: s, id: older.planJSON()}
	b := &planSource{ctx: ctx, store: s, id: newer.planJSON()}
	diff, err := plan.Diff(ctx, a.open, b.open)
	if err != nil {
		return nil, b.blame(a.blame(err))
	}
	diff.From, diff.To = sourceOf(a.id), sourceOf(b.id)
	return diff, nil
}

// planJSON names the plan.json of the run's latest plan, which may lack one.
func (p *placedRun) planJSON() artifact.ID {
	return artifact.ID{Run: p.run, Attempt: p.held.highest(artifact.PlanFiles), Name: artifact.PlanJSON}
}

// Secrets returns the sensitive values to mask in a text artifact: those of its
// own attempt's plan, or else of the nearest earlier plan. It reports false
// when that plan is absent or unreadable; an older one would know too little.
func (s *Store) Secrets(ctx context.Context, text artifact.ID) (*plan.Secrets, bool, error) {
	held, err := s.listRun(ctx, text.Run)
	if err != nil {
		return nil, false, err
	}
	if _, ok := held.find(text.Attempt, text.Name); !ok {
		return nil, false, notFound(text)
	}
	upTo := slices.DeleteFunc(slices.Clone(held), func(f file) bool { return f.Attempt > text.Attempt })
	nearest := &placedRun{run: text.Run, held: upTo}
	if !upTo.names().HasAny(artifact.PlanFiles) {
		if nearest, err = s.before(ctx, &placedRun{run: text.Run, held: held}, artifact.PlanFiles); nearest == nil {
			return nil, false, err
		}
	}

	release, err := s.takeParser(ctx)
	if err != nil {
		return nil, false, err
	}
	defer release()
	source := &planSource{ctx: ctx, store: s, id: nearest.planJSON()}
	secrets, err := plan.FindSecrets(ctx, source.open)
	if errors.Is(err, ErrNotFound) || errors.Is(err, plan.ErrNotAPlan) || IsUnreadable(err) {
		return nil, false, nil
	}
	return secrets, err == nil, err
}
