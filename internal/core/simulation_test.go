package core_test

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"hash/fnv"
	"maps"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/core"
	. "github.com/planstore/planstore/internal/core/coretest"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/maintenance"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/internal/retention"
	"github.com/planstore/planstore/internal/units"
	"github.com/planstore/planstore/pkg/api"
)

var simulationSeeds = flag.Uint64("seeds", 40, "how many seeds TestSimulation runs")

// TestSimulation drives three replicas, which write three formats, on one bucket
// whose calls fail before or after they take effect, or kill their replica. It
// checks every answer against a model of the promises in docs/architecture.md.
//
// A seed fixes the operations and which calls fail. Only which of the calls made
// side by side with a fatal one get through is left to the scheduler.
func TestSimulation(t *testing.T) {
	for seed := range *simulationSeeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			s := &simulation{World: NewWorld(t), seed: seed, rand: rand.New(rand.NewPCG(seed, 0)), runs: map[string]*modelRun{}}
			for s.step = range 300 {
				s.advance()
			}
			if s.faults.Load() == 0 {
				t.Error("no fault was injected")
			}
		})
	}
}

type modelRun struct {
	files map[artifact.ID]string
	// acknowledged runs must be listed, with a place between earliest and latest.
	acknowledged     bool
	earliest, latest time.Time
	lastWrite        map[artifact.ID]time.Time
	// unannounced is set while it has a file whose upload failed, which history may or may not show.
	unannounced bool
}

func (r *modelRun) held() (set artifact.Set) {
	for id := range r.files {
		set |= id.Name.Set()
	}
	return set
}

// highest returns the highest attempt that holds one of want. It leaves out
// those that a lower one has followed by more than margin.
func (r *modelRun) highest(want artifact.Set, margin time.Duration) int {
	held, results, logs := map[int]artifact.Set{}, map[int]time.Time{}, map[int]time.Time{}
	for id := range r.files {
		held[id.Attempt] |= id.Name.Set()
		if id.Name == artifact.RunLog {
			logs[id.Attempt] = r.lastWrite[id]
		} else if r.lastWrite[id].After(results[id.Attempt]) {
			results[id.Attempt] = r.lastWrite[id]
		}
	}
	highest, began := -1, time.Time{}
	for _, attempt := range slices.Backward(slices.Sorted(maps.Keys(held))) {
		if at, dated := results[attempt]; began.IsZero() || dated && at.Sub(began) > margin {
			highest, began = -1, cmp.Or(at, logs[attempt])
		}
		if highest < 0 && held[attempt].HasAny(want) {
			highest = attempt
		}
	}
	return highest
}

type simulation struct {
	*World
	seed     uint64
	step     int
	rand     *rand.Rand
	replicas [3]*simReplica
	faults   atomic.Int64
	runs     map[string]*modelRun
	// pickedAt is the step for the dice, which a replica's retries in the background read too.
	pickedAt atomic.Int64
}

type simReplica struct {
	*core.Core
	dead atomic.Bool
}

func (s *simulation) pickReplica() *core.Core {
	s.pickedAt.Store(int64(s.step))
	i := s.rand.IntN(len(s.replicas))
	if s.replicas[i] == nil || s.replicas[i].dead.Load() {
		r := new(simReplica)
		r.Core = s.Replica([]envelope.Format{{}, Sealed, {Cipher: envelope.Burrito}}[i], func(_ context.Context, op, name string, call func() error) error {
			dice := fnv.New32a()
			fmt.Fprint(dice, op, name, s.seed, s.pickedAt.Load())
			roll := dice.Sum32() % 101
			if r.dead.Load() {
				return ErrInjected
			}
			if roll >= 4*uint32(1+s.seed%3) {
				return call()
			}
			if roll%2 == 0 && op != "get" {
				_ = call() // it takes effect, and the answer is lost
			}
			r.dead.Store(roll < 2 || r.dead.Load())
			s.faults.Add(1)
			return ErrInjected
		})
		s.replicas[i] = r
	}
	return s.replicas[i].Core
}

func (s *simulation) advance() {
	s.Pass([]time.Duration{time.Millisecond, time.Millisecond, 3 * time.Second, time.Minute, 5 * time.Hour}[s.rand.IntN(5)])
	// Seeds with few runs and attempts make operations collide; those with many make long histories.
	name := fmt.Sprint("r", s.rand.IntN(2+int(s.seed%11)))
	if s.runs[name] == nil {
		s.runs[name] = &modelRun{files: map[artifact.ID]string{}, lastWrite: map[artifact.ID]time.Time{}}
	}
	names := append(artifact.Names(), artifact.ShortDiff, artifact.ShortDiff, artifact.RunLog, artifact.RunLog)
	id := s.ID(name, []int{0, 0, 2, 10}[s.rand.IntN(1+int(s.seed%4))], names[s.rand.IntN(len(names))])
	switch roll := s.rand.IntN(100); {
	case roll < 20:
		s.upload(s.pickReplica(), id)
	case roll < 40: // a runner's uploads, in quick succession
		replica := s.pickReplica()
		for _, id.Name = range slices.Sorted(maps.Keys(FilesOf("paf"[roll%3:]))) {
			s.Pass(time.Millisecond)
			s.upload(replica, id)
		}
	case roll < 60:
		s.read(id)
	case roll < 85:
		s.list()
	case roll < 92:
		s.delete(id.Run)
	case roll < 96:
		s.collect()
	case roll < 98:
		_ = s.pickReplica().Maintenance.Reindex(s.T.Context(), new(maintenance.Job))
	default:
		_ = s.pickReplica().Maintenance.Rewrite(s.T.Context(), new(maintenance.Job), time.Hour)
		s.settle(func(artifact.ID) bool { return false })
	}
}

func (s *simulation) must(err error) {
	s.T.Helper()
	if err != nil {
		s.failf("%v", err)
	}
}

func (s *simulation) failf(format string, args ...any) {
	s.T.Helper()
	s.T.Fatalf("step %d: %s", s.step, fmt.Sprintf(format, args...))
}

// stored reads the truth, through the replica that meets no faults.
func (s *simulation) stored(id artifact.ID) (text string, present bool) {
	text, err := ReadAll(s.Objects.Open(s.T.Context(), id))
	if err != nil && !errors.Is(err, object.ErrNotFound) {
		s.failf("%s: %v", id, err)
	}
	return text, err == nil
}

func (s *simulation) upload(replica *core.Core, id artifact.ID) {
	run, now := s.runs[id.Run.Name()], s.Now()
	text := fmt.Sprint("step ", s.step, " ", id)
	if id.Name == artifact.PlanJSON {
		text = []string{EmptyPlan, ChangingPlan}[s.rand.IntN(2)] + fmt.Sprintf("%*s", s.step, "")
	}
	moves := id.Name != artifact.RunLog || !run.held().HasAny(artifact.Results)
	_, err := replica.Store.Put(s.T.Context(), id, Upload(text))

	old, had := run.files[id]
	switch got, present := s.stored(id); {
	case got == text:
		run.files[id], run.lastWrite[id] = text, now
	case err == nil || present != had || got != old:
		s.failf("after a put of %s that returned %v, it holds %q", id, err, got)
	}
	wasUnannounced := run.unannounced
	if err != nil && run.files[id] == text {
		run.unannounced = true
	}
	if err != nil && run.unannounced && s.rand.IntN(8) > 0 {
		// As a client does, though not always, this sends it again.
		run.unannounced = wasUnannounced
		defer s.upload(s.Replica(envelope.Format{}, nil), id)
	}
	if moves {
		run.latest = now
	}
	if moves && err == nil {
		run.earliest = now.Add(-history.SharedFor)
	}
	run.acknowledged = run.acknowledged || err == nil
}

// wantAnswer accepts a fault, or exactly what the model holds; absent is "".
func (s *simulation) wantAnswer(what, want string, o *envelope.Object, err error) {
	s.T.Helper()
	got, err := ReadAll(o, err)
	if !errors.Is(err, ErrInjected) && (got != want || (want == "") != errors.Is(err, object.ErrNotFound)) {
		s.failf("%s is %q, %v; want %q", what, got, err, want)
	}
}

func (s *simulation) read(id artifact.ID) {
	run := s.runs[id.Run.Name()]
	o, err := s.pickReplica().Objects.Open(s.T.Context(), id)
	s.wantAnswer(id.String(), run.files[id], o, err)

	id.Attempt = run.highest(artifact.Anything, 10*time.Second)
	o, _, err = s.pickReplica().Store.OpenHighest(s.T.Context(), id.Run, id.Name)
	s.wantAnswer("the highest "+id.String(), run.files[id], o, err)

	s.readLatest(id.Name)
}

// readLatest wants what a replica with nothing derived gives, and no attempt that another is surely newer than.
func (s *simulation) readLatest(name artifact.Name) {
	got, err := s.pickReplica().Index.Resolve(s.T.Context(), history.Selector{Layer: s.Layer}, name)
	unannounced := slices.ContainsFunc(slices.Collect(maps.Values(s.runs)), func(r *modelRun) bool { return r.unannounced })
	if errors.Is(err, ErrInjected) || unannounced {
		return
	}
	if want, wantErr := s.Underived().Index.Resolve(s.T.Context(), history.Selector{Layer: s.Layer}, name); got != want || (err == nil) != (wantErr == nil) {
		s.failf("the latest is %s, %v; with nothing derived it is %s, %v", got, err, want, wantErr)
	}
	peers := name.Set()
	if artifact.PlanFiles.Has(name) {
		peers = artifact.PlanFiles
	}
	for _, run := range s.runs {
		for id := range run.files {
			if !peers.Has(id.Name) {
				continue
			}
			if err != nil {
				s.failf("the latest %s: %v, though there is %s", name, err, id)
			}
			answer := s.runs[got.Run.Name()]
			if run.dated(id.Attempt).Sub(answer.dated(got.Attempt)) > history.SharedFor && run.dated(id.Attempt).Sub(answer.latest) > 0 {
				s.failf("the latest is %s, though %s is newer", got, id)
			}
		}
	}
}

// dated returns when an attempt's weightiest files were last written.
func (r *modelRun) dated(attempt int) (at time.Time) {
	for _, set := range []artifact.Set{artifact.PlanBin.Set() | artifact.PlanJSON.Set(), artifact.Results, artifact.Artifacts} {
		for id := range r.files {
			if id.Attempt == attempt && set.Has(id.Name) && r.lastWrite[id].After(at) {
				at = r.lastWrite[id]
			}
		}
		if !at.IsZero() && set != artifact.Artifacts {
			return at
		}
	}
	// A log alone is never newer than a higher attempt.
	for id := range r.files {
		if id.Attempt > attempt && r.dated(id.Attempt).Before(at) {
			at = r.dated(id.Attempt)
		}
	}
	return at
}

// history returns the true listing, checked against the model.
func (s *simulation) history() []api.Run {
	runs := Must(ListRuns(s.T.Context(), s.Core, s.Layer, 1000))
	seen := map[string]bool{}
	for i, listed := range runs {
		run := s.runs[listed.Name]
		switch {
		case seen[listed.Name] || len(run.files) == 0 || listed.Kind != history.KindOf(run.held(), nil):
			s.failf("%s is listed twice, is absent, or is not a %s run", listed.Name, listed.Kind)
		case i > 0 && listed.Time.After(runs[i-1].Time):
			s.failf("%s is out of order", listed.Name)
		case run.acknowledged && listed.Time.Before(run.earliest), !listed.Imported && listed.Time.After(run.latest.Add(time.Microsecond)):
			s.failf("%s is placed at %v, outside %v to %v", listed.Name, listed.Time, run.earliest, run.latest)
		}
		seen[listed.Name] = true
	}
	for name, run := range s.runs {
		if run.acknowledged && !seen[name] {
			s.failf("%s was acknowledged and is not listed", name)
		}
	}
	return runs
}

func (s *simulation) list() {
	want := s.history()
	got, err := ListRuns(s.T.Context(), s.pickReplica(), s.Layer, 1+s.rand.IntN(5))
	if !errors.Is(err, ErrInjected) && (err != nil || !slices.EqualFunc(got, want, func(a, b api.Run) bool { return a.Name == b.Name })) {
		s.failf("pages give %v, %v; want %v", got, err, want)
	}
}

// settle takes deletions into the model, where mayGo allows them. All else must be unchanged.
func (s *simulation) settle(mayGo func(artifact.ID) bool) {
	for name, run := range s.runs {
		kind := history.KindOf(run.held(), nil)
		for id, want := range run.files {
			if got, present := s.stored(id); !present && mayGo(id) {
				delete(run.files, id)
			} else if got != want {
				s.failf("%s was %q and is now %q", id, want, got)
			}
		}
		if len(run.files) == 0 {
			run.acknowledged, run.earliest, run.unannounced = false, time.Time{}, false
		} else if history.KindOf(run.held(), nil) != kind {
			s.failf("%s is no longer a %s run", name, kind)
		}
	}
}

func (s *simulation) delete(run artifact.Run) {
	err := s.pickReplica().Index.DeleteRun(s.T.Context(), run)
	s.settle(func(id artifact.ID) bool { return id.Run == run })
	if err == nil && len(s.runs[run.Name()].files) > 0 {
		s.failf("%s outlived an acknowledged delete", run)
	}
}

func (s *simulation) collect() {
	policy := retention.Policy{
		OlderThan: time.Duration(s.rand.IntN(2)) * units.Day,
		KeepPlans: s.rand.IntN(3), KeepApplies: s.rand.IntN(3) - 1, KeepFailed: s.rand.IntN(2), IncludeImported: s.rand.IntN(2) == 0,
	}
	before := s.history()
	latestPlan, noPlan := s.Underived().Index.Resolve(s.T.Context(), history.Selector{Layer: s.Layer}, artifact.PlanBin)
	job := new(maintenance.Job)
	finished := s.pickReplica().Maintenance.GC(s.T.Context(), job, policy) == nil && job.Totals().Failed == 0

	protected := map[string]bool{}
	for i, listed := range before {
		protected[listed.Name] = i == 0 || listed.Imported && !policy.IncludeImported
	}
	if noPlan == nil {
		protected[latestPlan.Run.Name()] = true
	}
	for name, run := range s.runs {
		for id := range run.files {
			protected[name] = protected[name] || s.Now().Sub(run.lastWrite[id]) < policy.OlderThan
		}
	}
	s.settle(func(id artifact.ID) bool { return !protected[id.Run.Name()] })
	if finished {
		s.wantExpiredGone(policy)
	}
}

// wantExpiredGone fails on a run that gc has left, though no rule could keep it.
func (s *simulation) wantExpiredGone(policy retention.Policy) {
	left := s.history()
	onlyPlans := !slices.ContainsFunc(left, func(run api.Run) bool { return run.Kind != api.KindPlan })
	for _, listed := range left {
		run := s.runs[listed.Name]
		last := slices.MaxFunc(append(slices.Collect(maps.Values(run.lastWrite)), run.latest), time.Time.Compare)
		unwanted := listed.Kind == api.KindFailed && policy.KeepFailed == 0 || onlyPlans && policy.KeepPlans == 0
		// A plan that is newer beyond doubt, in each of its files.
		superseded := slices.ContainsFunc(left, func(newer api.Run) bool {
			first := slices.MinFunc(slices.Collect(maps.Values(s.runs[newer.Name].lastWrite)), time.Time.Compare)
			return !newer.Imported && slices.Contains(newer.Artifacts, api.PlanBin) && first.Sub(last) > time.Hour
		})
		if unwanted && superseded && !listed.Imported && s.Now().Sub(last) > policy.OlderThan {
			s.failf("gc with %+v left %s", policy, listed.Name)
		}
	}
}
