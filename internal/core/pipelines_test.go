package core

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/livelog"
	"github.com/planstore/planstore/internal/maintenance"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/internal/units"
	"github.com/planstore/planstore/internal/views"
	"github.com/planstore/planstore/pkg/api"
)

// TestPipelineSimulation drives runners that keep records and live logs through
// the failing replicas of TestSimulation, beside PUTs, deletes and gc. Every
// acknowledged byte must be read back once and in order, and status and search
// must say what a plain reading of the whole history says.
func TestPipelineSimulation(t *testing.T) {
	for seed := range *simulationSeeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			p := &pipelines{jobs: map[string]*job{}, simulation: &simulation{world: newWorld(t), seed: seed, rand: rand.New(rand.NewPCG(seed, 1))}}
			for p.step < 400 {
				p.advance()
			}
		})
	}
}

// A job is a runner, and what it has been told is stored.
type job struct {
	name   string
	record api.Record
	// address is what its plan changes, once that is stored.
	address string
	// printed is all of its output, of which acknowledged is known to be stored.
	printed      string
	acknowledged int
}

type pipelines struct {
	*simulation
	jobs map[string]*job
}

// retry calls f on one replica after another until it succeeds, as a runner does.
func (p *pipelines) retry(f func(*Core) error) {
	p.t.Helper()
	for range 500 {
		p.step++
		p.pass(time.Millisecond)
		if err := f(p.pickReplica()); err == nil {
			return
		} else if !errors.Is(err, errInjected) {
			p.failf("%v", err)
		}
	}
	p.failf("it never succeeded")
}

func (p *pipelines) pick(holds func(*job) bool) *job {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(p.jobs)), func(name string) bool { return !holds(p.jobs[name]) })
	if len(names) == 0 {
		return nil
	}
	return p.jobs[names[p.rand.IntN(len(names))]]
}

func (p *pipelines) send(j *job) {
	p.retry(func(s *Core) error {
		_, err := s.Store.PutRecord(p.t.Context(), p.run(j.name), 0, j.record)
		return err
	})
}

func (p *pipelines) store(j *job, name artifact.Name, text string) {
	p.retry(func(s *Core) error {
		_, err := s.Store.Put(p.t.Context(), p.id(j.name, 0, name), upload(text))
		return err
	})
}

func (p *pipelines) advance() {
	p.step++
	p.pass([]time.Duration{time.Millisecond, time.Second, 3 * time.Second, 20 * time.Second, 5 * time.Hour}[p.rand.IntN(5)])
	running := p.pick(func(j *job) bool { return j.record.State == api.Running })
	switch roll := p.rand.IntN(100); {
	case running == nil && roll < 60 || roll < 8:
		j := &job{name: fmt.Sprint("r", p.step), record: api.Record{Action: api.KindPlan, State: api.Running, Speculative: roll%4 == 0}}
		if plan := p.pick(func(j *job) bool { return j.address != "" }); plan != nil && roll%3 == 0 {
			j.record = applyOf(plan.name, api.Running)
		}
		p.jobs[j.name] = j
		p.send(j)
	case roll < 32:
		for range 1 + roll%3*8 {
			p.print(running)
		}
	case roll < 35:
		p.send(running)
	case roll < 38:
		running.printed = fmt.Sprintln("the whole log, at step", p.step)
		running.acknowledged = len(running.printed)
		p.pass(3 * time.Minute) // a PUT would wait for a sealing whose replica has just died
		p.store(running, artifact.RunLog, running.printed)
	case roll < 60:
		p.finish(running)
	case roll < 86:
		p.check()
	case roll < 90:
		if j := p.pick(func(*job) bool { return true }); j != nil {
			p.retry(func(s *Core) error { return s.Store.DeleteRun(p.t.Context(), p.run(j.name)) })
			delete(p.jobs, j.name)
		}
	case roll < 98:
		p.collect()
	default:
		_ = p.pickReplica().Maintenance.Rewrite(p.t.Context(), new(maintenance.Job), 0)
	}
}

// print makes one try to append what is not yet acknowledged, from a little before it.
func (p *pipelines) print(j *job) {
	p.step++
	j.printed += fmt.Sprintln("line", p.step)
	from, s, id := max(0, j.acknowledged-p.rand.IntN(3)), p.pickReplica(), p.id(j.name, 0, artifact.RunLog)
	log, err := s.Logs.Append(p.t.Context(), id, int64(from), []byte(j.printed[from:]), 1<<20)
	if _, refused := errors.AsType[*livelog.ConflictError](err); refused || err == nil && int(log.Size) != len(j.printed) {
		p.failf("%s: %+v, %v after %d bytes", id, log, err, len(j.printed))
	}
	if err == nil {
		j.acknowledged = len(j.printed)
	}
	if log.Fragmented {
		_ = s.Logs.Join(p.t.Context(), id)
	}
}

func (p *pipelines) finish(j *job) {
	if j.record.State = api.Succeeded; p.rand.IntN(4) == 0 {
		j.record.State = api.Failed
	} else if j.record.Action == api.KindPlan {
		j.address = fmt.Sprint("a.v", p.rand.IntN(1+int(p.seed%3)))
		p.store(j, artifact.PlanJSON, planDeleting(j.address))
		p.store(j, artifact.ShortDiff, "diff")
		p.store(j, artifact.PlanBin, "PK")
	}
	p.send(j)
	if left := livelog.PiecesOf(must(p.Index.ListRun(p.t.Context(), p.run(j.name))), 0); len(left.Cover)+len(left.Spare) > 0 {
		p.failf("an ended attempt has pieces: %+v", left)
	}
}

func (p *pipelines) collect() {
	before := must(listRuns(p.t.Context(), p.Core, p.layer, 1000))
	policy := maintenance.Retention{OlderThan: time.Duration(p.rand.IntN(2)) * units.Day, KeepPlans: p.rand.IntN(8), KeepApplies: p.rand.IntN(3) - 1, KeepFailed: p.rand.IntN(3)}
	p.retry(func(s *Core) error {
		job := new(maintenance.Job)
		if err := s.Maintenance.GC(p.t.Context(), job, policy); err != nil || job.Totals().Failed > 0 {
			// What a failed gc deleted may linger in marks until the next one ends.
			p.must(p.Index.NewEpoch(p.t.Context(), p.layer))
		}
		return nil
	})
	gone := map[string]bool{}
	for _, run := range before {
		files := must(p.Index.ListRun(p.t.Context(), p.run(run.Name)))
		// One that gc has begun to delete is finished off here.
		if len(run.Artifacts) > 0 && !slices.Equal(run.Artifacts, must(p.describe(run.Name)).Artifacts) || len(files) == 0 || !p.logIsWhole(p.jobs[run.Name]) {
			p.must(p.Store.DeleteRun(p.t.Context(), p.run(run.Name)))
			if gone[run.Name] = true; run.Record.State == api.Running {
				p.failf("gc deleted %s, which is running", run.Name)
			}
			delete(p.jobs, run.Name)
		}
	}
	for _, j := range p.jobs {
		if plan := j.record.Plan; plan != nil && gone[plan.Run] {
			p.failf("gc kept %s and deleted its plan", j.name)
		}
	}
}

func (p *pipelines) describe(name string) (api.Run, error) {
	run, err := p.Views.Run(p.t.Context(), history.Selector{Layer: p.layer, Run: new(p.run(name))})
	if errors.Is(err, object.ErrNotFound) {
		err = nil
	}
	return run, err
}

func (p *pipelines) logIsWhole(j *job) bool {
	got, err := readLog(p.t.Context(), p.Core, p.id(j.name, 0, artifact.RunLog))
	return (err == nil || errors.Is(err, object.ErrNotFound)) && len(got) >= j.acknowledged
}

func (p *pipelines) check() {
	for _, j := range p.jobs {
		got, err := readLog(p.t.Context(), p.replicas[0].orElse(p.Core), p.id(j.name, 0, artifact.RunLog))
		if absent := errors.Is(err, object.ErrNotFound); !errors.Is(err, errInjected) && (err != nil && !absent || len(got) < j.acknowledged || !strings.HasPrefix(j.printed, got)) {
			p.failf("the log of %s is %q, %v; want the first %d bytes or more of %q", j.name, got, err, j.acknowledged, j.printed)
		}
	}
	runs := must(listRuns(p.t.Context(), p.Core, p.layer, 1000))
	if len(runs) != len(p.jobs) {
		p.failf("%d runs are listed, of %d", len(runs), len(p.jobs))
	}
	if len(runs) == 0 {
		return
	}
	got := must(p.pickReplica().Views.LayerStatus(p.t.Context(), p.layer, api.AllLayers))
	if want := p.statusOf(runs); !strings.Contains(got.Error, errInjected.Error()) && describeStatus(*got) != describeStatus(want) {
		p.failf("the status is\n%s (%s)\nwant\n%s", describeStatus(*got), got.Error, describeStatus(want))
	}

	var hits, gaps []string
	for _, run := range runs {
		j := p.jobs[run.Name]
		if plan := j.record.Plan; plan == nil && j.address == "a.v0" {
			hits = append(hits, j.name+":a.v0")
		} else if plan != nil && p.jobs[plan.Run] == nil {
			gaps = append(gaps, j.name+"?")
		} else if plan != nil && p.jobs[plan.Run].address == "a.v0" {
			hits = append(hits, j.name+":a.v0"+map[api.RunState]string{api.Succeeded: "*"}[j.record.State])
		}
	}
	found, err := search(p.t.Context(), p.pickReplica(), views.Query{Address: "a.v0"}, 1+p.rand.IntN(20))
	if want := strings.Join(slices.Concat(hits, gaps), " "); !errors.Is(err, errInjected) && found != want {
		p.failf("the search gives\n%s, %v\nwant\n%s", found, err, want)
	}
}

func (r *simReplica) orElse(other *Core) *Core {
	if r == nil || r.dead.Load() {
		return other
	}
	return r.Core
}

func (p *pipelines) statusOf(runs []api.Run) (s api.LayerStatus) {
	applied, broken := map[string]bool{}, false
	var newest *api.Record
	for _, run := range runs {
		j := p.jobs[run.Name]
		if j.record.Speculative {
			continue
		}
		newest = cmp.Or(newest, run.Record)
		switch {
		case j.record.Plan != nil:
			applied[j.record.Plan.Run] = applied[j.record.Plan.Run] || j.record.State == api.Succeeded
			s.LastApply = cmp.Or(s.LastApply, &api.LastApply{Run: run.Name, State: run.Record.State})
		case j.address == "":
		case s.Plan == nil:
			s.Plan = &api.PlanStatus{Run: run.Name, Applied: applied[run.Name], Since: run.Time}
		case !broken && j.address == p.jobs[s.Plan.Run].address:
			s.Plan.Since = run.Time
		default:
			broken = true
		}
	}
	switch {
	case newest != nil && newest.State != api.Succeeded:
		s.State = api.LayerState(newest.State)
	case s.Plan == nil:
		s.State = api.StateNoPlan
	case s.Plan.Applied:
		s.State = api.StateApplied
	default:
		s.State = api.StateDestroys
	}
	return s
}

func describeStatus(s api.LayerStatus) string {
	plan, apply := cmp.Or(s.Plan, new(api.PlanStatus)), cmp.Or(s.LastApply, new(api.LastApply))
	return fmt.Sprint(s.State, "; plan ", plan.Run, " applied ", plan.Applied, " since ", plan.Since, "; apply ", apply.Run, " ", apply.State)
}
