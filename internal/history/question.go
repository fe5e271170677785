package history

import (
	"context"
	"errors"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/limits"
	"github.com/planstore/planstore/internal/parallel"
	"github.com/planstore/planstore/internal/timeline"
)

const (
	// nearRuns is how many runs AskSoon reads before it leaves the rest to the background.
	nearRuns = 32
	// largeCheckpoint is the stored size from which on reading one counts as a scan.
	largeCheckpoint = 256 << 10
)

var errFar = errors.New("the answer lies far down the history")

// A Question says how much of a layer's timeline is needed.
type Question struct {
	// Key names its checkpoint. With none, each fold starts afresh.
	Key artifact.Checkpoint
	// Stored keeps the checkpoint in the bucket too, for every replica.
	Stored bool
	// Before, if set, passes over the runs that are mentioned only after it. With is read all the same.
	Before time.Time
	With   *artifact.Run

	// Enough says when to stop. If it is nil, the whole layer is read.
	Enough func(timeline.Timeline) bool
	// Keep picks the attempts that the answer depends on, now or after any later
	// upload. If it is nil, all are kept, and only in the bucket.
	Keep func(timeline.Timeline) []*timeline.Attempt

	// ReadPlan, if set, fills in plans. It is given plan.json, which is zero if absent.
	ReadPlan func(context.Context, *timeline.Attempt, File) (*timeline.Plan, error)
	// EnoughPlans, if set, says when older plans need not be read any more.
	EnoughPlans func(timeline.Timeline) bool
}

func (q Question) passesOver(t time.Time) bool { return !q.Before.IsZero() && t.After(q.Before) }

// Ask returns as much of the timeline as q needs. If q has Keep, attempts that it would not keep may be missing.
func (l *Layer) Ask(ctx context.Context, q Question) (timeline.Timeline, error) {
	return l.ask(ctx, q, 0, true)
}

// AskSoon is Ask, but leaves a long history to the background. It fails with
// parallel.ErrStillRunning once that has taken patience. Of those who ask while
// it does, the first waits that long, and the others at least briefly.
func (l *Layer) AskSoon(ctx context.Context, q Question, patience, briefly time.Duration) (timeline.Timeline, error) {
	t, err := l.ask(ctx, q, nearRuns, true)
	if !errors.Is(err, errFar) {
		return t, err
	}
	x := l.index
	task := x.folds.Start(ctx, checkpointKey{l.name, q.Key}, limits.Indexing, func(ctx context.Context) error {
		_, err := x.Layer(l.name).Ask(ctx, q)
		return err
	})
	err = task.Wait(ctx, patience)
	if errors.Is(err, parallel.ErrStillRunning) {
		err = task.WaitFor(ctx, briefly)
	}
	if err != nil {
		return t, err
	}
	l.forget()
	return l.Ask(ctx, q)
}

// ask fails with errFar if it would have to read over budget runs, unless that is zero.
func (l *Layer) ask(ctx context.Context, q Question, budget int, resume bool) (timeline.Timeline, error) {
	f := l.newFold(ctx, q, budget)
	defer f.endScan()
	if err := f.advance(); err != nil {
		return timeline.Timeline{}, err
	}
	var old *checkpoint
	if resume {
		if stored, _ := listed(l.pages[""], string(q.Key)); stored.Size > largeCheckpoint {
			if err := f.beginScan(); err != nil {
				return timeline.Timeline{}, err
			}
		}
		old = l.loadCheckpoint(ctx, q)
	}
	if err := f.run(old); err != nil {
		return timeline.Timeline{}, err
	}
	l.saveCheckpoint(ctx, q, f)
	return f.timeline(), nil
}

// Refresh brings the stored checkpoint of all attempts up to date, if there is one, or else deletes it.
func (l *Layer) Refresh(ctx context.Context, q Question) error {
	f := l.newFold(ctx, q, 0)
	defer f.endScan()
	if _, err := l.index.objects.Blobs.Stat(ctx, l.name.CheckpointKey(q.Key)); errors.Is(err, blob.ErrNotFound) {
		return nil
	}
	if err := f.advance(); err != nil {
		return err
	}
	old := l.loadCheckpoint(ctx, q)
	if old != nil && f.run(old) == nil && f.resumed != nil && l.saveCheckpoint(ctx, q, f) {
		return nil
	}
	return l.index.objects.Blobs.Delete(ctx, l.name.CheckpointKey(q.Key))
}
