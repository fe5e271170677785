package history

// Every question about a layer is answered by one fold: read the runs that the
// index mentions, from its head down, until the timeline so far is enough. What
// the answer needed is kept as a checkpoint, and the next fold reads only the runs
// that are mentioned above it.

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/limits"
	"github.com/planstore/planstore/internal/parallel"
	"github.com/planstore/planstore/internal/timeline"
)

const (
	// maxBatch is the most runs that a fold reads side by side.
	maxBatch = 256
	// nearby is how many runs a fold reads before it counts as a scan.
	nearby = 8
	// nearRuns is how many runs AskSoon reads before it leaves the rest to the background.
	nearRuns = 32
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
		old = l.loadCheckpoint(ctx, q)
	}
	if err := f.run(old); err != nil {
		return timeline.Timeline{}, err
	}
	l.saveCheckpoint(ctx, q, f)
	return f.timeline(), nil
}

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

// resume takes in a checkpoint that the fold has reached, unless that no longer holds.
func (f *fold) resume(old *checkpoint) error {
	for _, m := range f.index.queue[:min(len(f.index.queue), firstPage)] {
		if m.stored > old.Stored {
			return nil // it has slipped in below the head, from a replica whose clock is behind
		}
	}
	doubted, err := f.doubted(old)
	if err != nil {
		return err
	}
	if err := f.read(doubted, true); err != nil {
		return err
	}
	for _, kept := range old.Runs {
		// What was left out is needed again if an attempt that stood in for it has changed.
		if now := f.runs[kept.Mention.Run]; now != nil && f.q.Keep != nil && !stillHolds(kept.Attempts, now.Attempts) {
			return nil
		}
	}
	for _, kept := range old.Runs {
		if f.runs[kept.Mention.Run] == nil {
			f.add(&foldedRun{Mention: kept.Mention, Attempts: kept.Attempts})
		}
	}
	if f.settled.UnixNano == 0 {
		f.settled = old.From
	}
	f.resumed = old
	f.unsaved += old.unsaved
	f.after, f.horizon = old.After, old.Horizon
	return nil
}

// doubted returns the runs of a checkpoint that may have changed with no mention of their own.
func (f *fold) doubted(old *checkpoint) (doubted []artifact.Mention, err error) {
	// After a deletion every run is in doubt. Many are quicker confirmed by listing the whole layer.
	var versions map[string]uint64
	if f.deletion && len(old.Runs) > nearRuns {
		if versions, err = f.listVersions(); err != nil {
			return nil, err
		}
	}
	for _, r := range old.Runs {
		name := r.Mention.Run
		if f.runs[name] != nil {
			continue
		}
		version, listed := versions[name]
		switch {
		case versions != nil && !listed:
			f.add(&foldedRun{Mention: r.Mention, read: true})
		case f.deletion && version != r.Attempts[0].Version, slices.ContainsFunc(r.Attempts, isWatched):
			doubted = append(doubted, r.Mention)
		}
	}
	return doubted, nil
}

func isWatched(a *timeline.Attempt) bool { return a.Watched }

func (f *fold) listVersions() (map[string]uint64, error) {
	if err := f.beginScan(); err != nil {
		return nil, err
	}
	layer := f.layer.name
	versions := map[string]uint64{}
	return versions, f.layer.index.objects.Walk(f.ctx, layer.In(artifact.Layers), func(e blob.Entry) {
		if id, ok := layer.ParseID(e.Name); ok {
			versions[id.Run.Name()] += File{id, e.Info}.sum()
		}
	})
}

// stillHolds reports whether each attempt that was kept still plays the same part.
func stillHolds(kept, now []*timeline.Attempt) bool {
	for _, k := range kept {
		i := slices.IndexFunc(now, func(a *timeline.Attempt) bool { return a.ID == k.ID })
		if i < 0 {
			return false
		}
		a := now[i]
		if k.Watched && k.Unfinished() && k.Action == a.Action && k.Speculative() == a.Speculative() {
			continue // it can only have gone on, or ended and moved up
		}
		const shown = artifact.Results | 1<<artifact.Record
		samePart := k.Time.Equal(a.Time) && k.Action == a.Action && k.State == a.State && k.Speculative() == a.Speculative()
		samePlan := k.Plan == nil || a.Plan != nil && *k.Plan == *a.Plan
		if !samePart || !samePlan || k.Held&shown != a.Held&shown {
			return false
		}
	}
	return true
}

// beginScan waits for the fold's share of limits.Scans.
func (f *fold) beginScan() error {
	if f.release != nil {
		return nil
	}
	ctx, release, err := limits.Scan(f.ctx)
	if err == nil {
		f.ctx, f.release = ctx, release
	}
	return err
}

func (f *fold) endScan() {
	if f.release != nil {
		f.release()
	}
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
