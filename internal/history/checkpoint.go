package history

import (
	"context"
	"io"
	"slices"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/cache"
	"github.com/planstore/planstore/internal/timeline"
)

const (
	// A mention is settled once all that counts on it has landed, and a checkpoint
	// covers only settled ones. Writers see to it that they land within half of
	// these times; the other half allows for replicas' clocks.
	settledAfter = time.Minute
	// settledSoon is enough for the one upload that makes an entry. It is used
	// below the first few entries, so that a flood of runs is covered at once.
	settledSoon = 2 * time.Second
	firstFew    = 3

	// storeAfter is how many mentions a checkpoint must save a fold to be worth storing, if it is in memory too.
	storeAfter = 16
)

type checkpointKey struct {
	layer artifact.Layer
	name  artifact.Checkpoint
}

// A checkpoint is what a fold found in one stretch of a layer's index. It is never changed.
type checkpoint struct {
	// From is the first mention of the stretch, and After the name of the last.
	From  artifact.Mention
	After string
	// Horizon is the time of the mention after that, or zero if there is none.
	Horizon time.Time
	// Stored is when the store took the last mention that the fold saw, in Unix nanoseconds.
	Stored int64
	Runs   []*foldedRun

	// unsaved counts the mentions that it covers and the stored one does not.
	unsaved int
}

// loadCheckpoint returns nil if there is none of this epoch that can be read.
func (l *Layer) loadCheckpoint(ctx context.Context, q Question) *checkpoint {
	if q.Key == "" || l.epoch == "" {
		return nil
	}
	if c, ok := l.index.checkpoints.Get(checkpointKey{l.name, q.Key}, l.epoch); ok {
		return c
	}
	if _, exists := listed(l.pages[""], string(q.Key)); !exists {
		return nil
	}
	o := l.index.objects.OpenDerived(ctx, l.name.CheckpointKey(q.Key))
	if o == nil {
		return nil
	}
	defer o.Close()
	c, err := readCheckpoint(o, l.name, l.epoch)
	if err != nil {
		return nil
	}
	l.remember(q, c)
	return c
}

func (l *Layer) remember(q Question, c *checkpoint) {
	if q.Keep == nil {
		return
	}
	size := 0
	for _, r := range c.Runs {
		for _, a := range r.Attempts {
			size += cache.Overhead + recordSize(a.Record)
		}
	}
	l.index.checkpoints.Set(checkpointKey{l.name, q.Key}, l.epoch, c, size)
}

// saveCheckpoint keeps what a fold has found. Of two that are saved at once one
// is lost, which costs a fold and nothing else.
func (l *Layer) saveCheckpoint(ctx context.Context, q Question, f *fold) (stored bool) {
	if q.Key == "" || l.epoch == "" || f.settled.UnixNano == 0 {
		return false
	}
	outdated := f.changed || f.deletion && q.Keep == nil
	if !outdated && (q.Keep == nil || f.reads == 0) {
		return false
	}
	x := l.index
	c := f.checkpoint()
	store := q.Stored && (q.Keep == nil || c.unsaved >= storeAfter) && !x.objects.Codec.DecryptsOnly()
	if store {
		c.unsaved = 0
	}
	l.remember(q, c)
	if !store {
		return false
	}
	err := x.objects.PutFrom(ctx, l.name.CheckpointKey(q.Key), x.Stamp(), func(w io.Writer) error { return c.write(w, l.epoch) })
	if err != nil && ctx.Err() == nil {
		x.log.WarnContext(ctx, "cannot keep a checkpoint; this history will be read again", "layer", l.name.String(), "error", err)
	}
	return err == nil
}

func (f *fold) checkpoint() *checkpoint {
	c := &checkpoint{From: f.settled, After: f.after, Horizon: f.horizon, Stored: f.index.stored, unsaved: f.unsaved}
	if f.resumed != nil {
		c.Stored = max(c.Stored, f.resumed.Stored)
	}
	var kept []*timeline.Attempt
	if f.q.Keep != nil {
		// What is newer will be read again, so it must stand in for nothing.
		settled := f.timeline()
		settled.Attempts = slices.DeleteFunc(settled.Attempts, func(a *timeline.Attempt) bool { return a.Time.After(c.From.Time()) && !f.q.passesOver(a.Time) })
		kept = f.q.Keep(settled)
	}
	for _, r := range f.order {
		attempts := r.Attempts
		if f.q.Keep != nil {
			attempts = slices.DeleteFunc(slices.Clone(attempts), func(a *timeline.Attempt) bool { return !slices.Contains(kept, a) })
		}
		if len(attempts) > 0 {
			c.Runs = append(c.Runs, &foldedRun{Mention: r.Mention, Attempts: slices.Clip(attempts)})
		}
	}
	return c
}
