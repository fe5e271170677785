package history

// Every question about a layer is answered by one fold: read the runs that the
// index mentions, from its head down, until the timeline so far is enough. What
// the answer needed is kept as a checkpoint, and the next fold reads only the runs
// that are mentioned above it.

import (
	"context"
	"slices"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/limits"
	"github.com/planstore/planstore/internal/parallel"
	"github.com/planstore/planstore/internal/timeline"
)

const (
	// maxBatch is the most runs that a fold reads side by side.
	maxBatch = 256
	// nearby is how many runs a fold reads before it counts as a scan.
	nearby = 8
)

// A foldedRun is a run's attempts, as they were when its newest mention was Mention.
type foldedRun struct {
	Mention  artifact.Mention
	Attempts []*timeline.Attempt
	// read is set if this fold has read it, and so has all of its attempts.
	read bool
	// uploading is set on a plan that lacks some of its files.
	uploading bool
}

type fold struct {
	q      Question
	layer  *Layer
	ctx    context.Context
	budget int
	// release is set once the fold holds one of limits.Scans.
	release func()

	index *pager
	// after is the last mention that has been dealt with, and horizon the time of the next, or zero at the end.
	after   string
	horizon time.Time
	runs    map[string]*foldedRun
	order   []*foldedRun
	reads   int

	// settled is the highest mention from which on all are settled, and unsaved
	// counts those of them that the stored checkpoint does not cover.
	settled  artifact.Mention
	unsaved  int
	depth    int
	deletion bool
	// resumed is the checkpoint that the fold has taken in, if any.
	resumed *checkpoint
	changed bool
}

func (l *Layer) newFold(ctx context.Context, q Question, budget int) *fold {
	return &fold{q: q, layer: l, ctx: ctx, budget: budget, index: l.pager(firstPage), runs: map[string]*foldedRun{}}
}

func (f *fold) run(old *checkpoint) error {
	if f.q.With != nil {
		if err := f.read([]artifact.Mention{{Run: f.q.With.Name()}}, true); err != nil {
			return err
		}
	}
	if old != nil {
		from := old.From.Name()
		for next := f.index.peek(); next != nil && next.name < from; next = f.index.peek() {
			// Stopping above the checkpoint of all attempts would throw it away.
			if f.q.Keep != nil && f.reads > 0 && f.q.Enough(f.timeline()) {
				return nil
			}
			if err := f.step(from, old, true); err != nil {
				return err
			}
		}
		if err := f.resume(old); err != nil {
			return err
		}
	}
	for !f.horizon.IsZero() {
		var t timeline.Timeline
		if f.q.Enough != nil {
			t = f.timeline()
		}
		if f.q.Enough != nil && f.q.Enough(t) {
			return nil
		}
		if err := f.advance(); err != nil {
			return err
		}
		if err := f.step("", nil, f.q.EnoughPlans == nil || !f.q.EnoughPlans(t)); err != nil {
			return err
		}
	}
	return nil
}

func (f *fold) timeline() timeline.Timeline {
	attempts := make([]*timeline.Attempt, 0, len(f.order))
	for _, r := range f.order {
		attempts = append(attempts, r.Attempts...)
	}
	return timeline.New(attempts, f.horizon)
}

// advance brings the index to the first mention that has not been dealt with.
func (f *fold) advance() error {
	for {
		f.index.dropThrough(f.after)
		if next := f.index.peek(); next != nil {
			f.horizon = next.Time()
			return nil
		}
		if f.index.ended() {
			f.horizon = time.Time{}
			return nil
		}
		if f.index.started {
			if err := f.beginScan(); err != nil {
				return err
			}
		}
		if err := f.index.readPage(f.ctx); err != nil {
			return err
		}
	}
}

// step reads the next batch of runs that are mentioned above until, if that is set.
// The batch grows, so that a near answer costs few calls and a far one few round trips.
func (f *fold) step(until string, old *checkpoint, withPlans bool) error {
	size := min(1+f.reads/2, maxBatch)
	if f.q.Enough == nil || old != nil && f.q.Keep == nil {
		size = max(size, parallel.Width)
	}
	var batch []artifact.Mention
	passed := 0
	for _, m := range f.index.queue {
		if until != "" && m.name >= until {
			break
		}
		if f.wants(m.Mention, old) && !slices.ContainsFunc(batch, func(b artifact.Mention) bool { return b.Run == m.Run }) {
			if len(batch) == size {
				break
			}
			batch = append(batch, m.Mention)
		}
		passed++
	}
	if err := f.read(batch, withPlans); err != nil {
		return err
	}
	for _, m := range f.index.queue[:passed] {
		f.pass(m)
	}
	return f.advance()
}

// wants reports whether the run that m mentions has still to be read.
func (f *fold) wants(m artifact.Mention, old *checkpoint) bool {
	if r := f.runs[m.Run]; m.Run == "" || r != nil && (r.read || f.q.Keep == nil) {
		return false
	}
	if !f.q.passesOver(m.Time()) {
		return true
	}
	return old != nil && slices.ContainsFunc(old.Runs, func(r *foldedRun) bool { return r.Mention.Run == m.Run })
}

// pass notes that a mention has been dealt with.
func (f *fold) pass(m listedMention) {
	f.after = m.name
	f.depth++
	f.deletion = f.deletion || m.Run == ""
	switch {
	case f.resumed == nil && !f.isSettled(m.Mention):
		f.settled = artifact.Mention{}
		f.unsaved = 0
		return
	case f.settled.UnixNano == 0:
		f.settled = m.Mention
	}
	f.unsaved++
	f.changed = true
}

// isSettled reports whether everything that counts on m had landed when the request began.
func (f *fold) isSettled(m artifact.Mention) bool {
	age := f.layer.began.Sub(m.Time())
	r := f.runs[m.Run]
	return age > settledAfter || age > settledSoon && f.depth > firstFew && r != nil && !r.uploading
}

// read reads runs side by side. A mention with no time stands for a run that is asked for by name.
func (f *fold) read(batch []artifact.Mention, withPlans bool) error {
	f.reads += len(batch)
	if f.budget > 0 && f.reads > f.budget {
		return errFar
	}
	if f.reads > nearby {
		if err := f.beginScan(); err != nil {
			return err
		}
	}
	found := make([]*foldedRun, len(batch))
	err := parallel.Each(f.ctx, batch, func(ctx context.Context, i int, m artifact.Mention) (err error) {
		found[i], err = f.readRun(ctx, m, withPlans)
		return err
	})
	if err != nil {
		return err
	}
	for _, r := range found {
		f.add(r)
	}
	return nil
}

func (f *fold) add(r *foldedRun) {
	if known := f.runs[r.Mention.Run]; known != nil {
		*known = *r
		return
	}
	f.runs[r.Mention.Run] = r
	f.order = append(f.order, r)
}

func (f *fold) readRun(ctx context.Context, m artifact.Mention, withPlans bool) (*foldedRun, error) {
	x := f.layer.index
	r, err := f.layer.Run(ctx, m.Run)
	if err != nil {
		return nil, err
	}
	m.Run = r.Name() // so as not to pin the listing
	folded := &foldedRun{Mention: m, read: true}
	// Below a checkpoint that left runs out, m may not be its run's newest mention.
	if m.UnixNano == 0 || f.resumed != nil && f.q.Keep != nil {
		folded.Mention = artifact.Mention{Run: m.Run}
		folded.Attempts, err = x.Attempts(ctx, r)
	} else {
		folded.Attempts, err = x.attemptsAt(ctx, r, m, f.q.Before.IsZero())
	}
	if err != nil {
		return nil, err
	}
	const whole = decisive | 1<<artifact.ShortDiff
	return folded, parallel.Each(ctx, folded.Attempts, func(ctx context.Context, i int, a *timeline.Attempt) (err error) {
		if i == len(folded.Attempts)-1 {
			folded.uploading = a.Held.HasAny(artifact.PlanFiles) && a.Held&whole != whole
		}
		if !withPlans || f.q.ReadPlan == nil || !a.HoldsPlan() {
			return nil
		}
		planJSON, _ := r.Files.Find(a.Attempt, artifact.PlanJSON)
		a.Plan, err = f.q.ReadPlan(ctx, a, planJSON)
		a.Watched = a.Watched || a.Plan != nil && a.Plan.Transient
		return err
	})
}

// beginScan waits for the fold's share of limits.Scans.
func (f *fold) beginScan() error {
	if f.release != nil {
		return nil
	}
	ctx, release, err := limits.Scan(f.ctx)
	if err == nil {
		f.ctx = ctx
		f.release = release
	}
	return err
}

func (f *fold) endScan() {
	if f.release != nil {
		f.release()
	}
}
