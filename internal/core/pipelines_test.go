package core_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/core"
	. "github.com/planstore/planstore/internal/core/coretest"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/livelog"
	"github.com/planstore/planstore/internal/maintenance"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/internal/retention"
	"github.com/planstore/planstore/internal/timeline"
	"github.com/planstore/planstore/internal/units"
	"github.com/planstore/planstore/internal/views"
	"github.com/planstore/planstore/pkg/api"
)

// TestPipelineSimulation drives runners through the failing replicas of
// TestSimulation. They reuse run names, retry, overlap, are lost and come back,
// beside Burrito's pods, deletes, and a gc that is killed at any call. Every
// answer must be that of a plain model, and of a replica that has nothing derived.
func TestPipelineSimulation(t *testing.T) {
	for seed := range *simulationSeeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			p := &pipelines{simulation: &simulation{World: NewWorld(t), seed: seed, rand: rand.New(rand.NewPCG(seed, 1))}}
			for p.step < 350 {
				p.advance()
			}
		})
	}
}

type pipelines struct {
	*simulation
	model
}

// retry calls f on one replica after another until it succeeds, as a runner does.
func (p *pipelines) retry(f func(*core.Core) error) {
	p.T.Helper()
	for range 30 {
		p.step++
		p.Pass(time.Millisecond)
		if err := f(p.pickReplica()); err == nil {
			return
		} else if !errors.Is(err, ErrInjected) {
			p.failf("%v", err)
		}
	}
	// What takes many calls hardly ever gets past the faults.
	p.must(f(p.Core))
}

func (p *pipelines) pick(holds func(*job) bool) *job {
	jobs := slices.DeleteFunc(slices.Clone(p.jobs), func(j *job) bool { return !holds(j) })
	if len(jobs) == 0 {
		return nil
	}
	// The newer, the likelier.
	return jobs[p.rand.IntN(1+p.rand.IntN(len(jobs)))]
}

func (p *pipelines) send(j *job) {
	p.retry(func(s *core.Core) error {
		_, err := s.Store.PutRecord(p.T.Context(), p.Run(j.Run), j.Attempt, *j.record)
		return err
	})
}

func (p *pipelines) store(j *job, name artifact.Name, text string) {
	p.retry(func(s *core.Core) error {
		_, err := s.Store.Put(p.T.Context(), p.ID(j.Run, j.Attempt, name), Upload(text))
		return err
	})
	j.held |= name.Set()
}

func (p *pipelines) advance() {
	p.step++
	p.Pass([]time.Duration{time.Millisecond, time.Second, 3 * time.Second, 20 * time.Second, 70 * time.Second, 5 * time.Hour}[p.rand.IntN(6)])
	running := p.pick((*job).unfinished)
	switch roll := p.rand.IntN(100); {
	case running == nil && roll < 45 || roll < 8:
		p.begin()
	case roll < 16:
		for range 1 + roll%3*8 {
			p.print(running)
		}
	case roll < 19:
		p.send(running)
	case roll < 21:
		running.printed = fmt.Sprintln("the whole log, at step", p.step)
		running.acknowledged = len(running.printed)
		p.Pass(3 * time.Minute) // a PUT would wait for a sealing whose replica has just died
		p.store(running, artifact.RunLog, running.printed)
	case roll < 45:
		p.finish(running)
	case roll < 56:
		p.runPod()
	case roll < 59:
		p.uploadAgain()
	case roll < 88:
		p.check()
	case roll < 91:
		if j := p.pick(func(*job) bool { return true }); j != nil {
			p.retry(func(s *core.Core) error { return s.Index.DeleteRun(p.T.Context(), p.Run(j.Run)) })
			p.sync()
		}
	case roll < 99:
		p.collect()
	default:
		_ = p.pickReplica().Maintenance.Rewrite(p.T.Context(), new(maintenance.Job), 0)
	}
}

// newJob takes the next attempt of one of a few names, or a name of its own.
func (p *pipelines) newJob(names ...string) *job {
	names = append(names, fmt.Sprint("r", p.step))
	j := &job{PlanSource: api.PlanSource{Run: names[p.rand.IntN(len(names))]}, began: p.Now()}
	if p.numbers == nil {
		p.numbers = map[string]int{}
	}
	j.Attempt = p.numbers[j.Run]
	p.numbers[j.Run]++
	return j
}

func (p *pipelines) begin() {
	j := p.newJob("main", "main", "job")
	j.record = &api.Record{Action: api.KindPlan, State: api.Running, Speculative: p.rand.IntN(5) == 0}
	if roll := p.rand.IntN(12); roll < 4 {
		j.record = &api.Record{Action: api.KindApply, State: api.Running}
		if plan := p.pick((*job).isPlan); plan != nil && roll > 0 {
			j.record.Plan = &plan.PlanSource
		}
	}
	p.send(j)
	j.held = artifact.Record.Set()
	p.toHead(j)
}

// print makes one try to append what is not yet acknowledged, from a little before it.
func (p *pipelines) print(j *job) {
	p.step++
	j.printed += fmt.Sprintln("line", p.step)
	from := max(0, j.acknowledged-p.rand.IntN(3))
	s, id := p.pickReplica(), p.ID(j.Run, j.Attempt, artifact.RunLog)
	log, err := s.Logs.Append(p.T.Context(), id, int64(from), []byte(j.printed[from:]), 1<<20)
	if _, refused := errors.AsType[*livelog.ConflictError](err); refused || err == nil && int(log.Size) != len(j.printed) {
		p.failf("%s: %+v, %v after %d bytes", id, log, err, len(j.printed))
	}
	if err == nil {
		j.acknowledged = len(j.printed)
	}
	if log.Fragmented {
		_ = s.Logs.Join(p.T.Context(), id)
	}
}

func (p *pipelines) storePlan(j *job) {
	text := EmptyPlan
	if n := p.rand.IntN(2 + int(p.seed%3)); n > 0 {
		j.address = fmt.Sprint("a.v", n)
		text = PlanDeleting(j.address)
	}
	p.store(j, artifact.PlanJSON, text)
	p.store(j, artifact.ShortDiff, "diff")
	p.store(j, artifact.PlanBin, "PK"+text)
	if j.record != nil {
		j.record.SHA256 = DigestsOf(text)
	}
}

func (p *pipelines) finish(j *job) {
	failed := p.rand.IntN(4) == 0
	if !failed && j.record.Action == api.KindPlan {
		p.storePlan(j)
	}
	j.record.State = api.Succeeded
	if failed {
		j.record.State = api.Failed
	}
	p.send(j)
	p.toHead(j)
	p.wantLog(p.Core, j)
}

// runPod uploads as Burrito does, with no record.
func (p *pipelines) runPod() {
	j := p.newJob()
	switch p.rand.IntN(4) {
	case 0:
		p.store(j, artifact.RunLog, "failed")
	case 1:
		p.store(j, artifact.ShortDiff, "Apply Successful")
	default:
		p.storePlan(j)
	}
	j.began = p.Now()
	p.toHead(j)
}

// uploadAgain sends a file that must not move its attempt.
func (p *pipelines) uploadAgain() {
	if j := p.pick(func(j *job) bool { return j.holdsPlan() && j.held.Has(artifact.PlanJSON) }); j != nil {
		p.store(j, artifact.PrettyPlan, "pretty")
	}
}

// sync takes deletions into the model, and which of its running attempts are lost. It returns what is gone.
func (p *pipelines) sync() (gone []*job) {
	for _, j := range p.jobs {
		r := Must(p.Index.Load(p.T.Context(), p.Run(j.Run)))
		j.held = r.Files.Of(j.Attempt)
		record, _ := r.Record(j.Attempt)
		j.lost = record != nil && record.State == api.Lost
		j.heard = time.Time{}
		if j.lost {
			j.heard = timeline.Timeline{Attempts: Must(p.Index.Attempts(p.T.Context(), r))}.Find(j.PlanSource).Heard
		}
		if !j.held.HasAny(artifact.Anything) {
			gone = append(gone, j)
		}
	}
	p.jobs = slices.DeleteFunc(p.jobs, func(j *job) bool { return slices.Contains(gone, j) })
	return gone
}

func (p *pipelines) collect() {
	p.sync()
	before := p.status()
	plans, wasRunning := map[*job]*job{}, map[*job]bool{}
	for _, j := range p.jobs {
		plans[j] = p.planOf(j)
		wasRunning[j] = j.state() == api.Running
	}
	policy := retention.Policy{OlderThan: time.Duration(p.rand.IntN(2)) * units.Day, KeepPlans: p.rand.IntN(6), KeepApplies: p.rand.IntN(3) - 1, KeepFailed: p.rand.IntN(3)}
	s, _ := p.CrashingAt(envelope.Format{}, 1+p.rand.Int64N(int64(20+20*len(p.jobs))))
	_ = s.Maintenance.GC(p.T.Context(), new(maintenance.Job), policy)

	for _, j := range p.sync() {
		changed := j.isApply() && (plans[j] == nil || plans[j].address != "")
		if wasRunning[j] || changed && policy.KeepApplies == retention.KeepAll {
			p.failf("gc with %+v deleted %v", policy, j)
		}
	}
	for _, j := range p.jobs {
		if plan := plans[j]; plan != nil && plan.held&artifact.PlanFiles == 0 && plan.address != "" {
			p.failf("gc kept %v and deleted its plan", j)
		}
		// Part of a log may be gone, if gc was killed inside its run.
		if got, _ := ReadLog(p.T.Context(), p.Core, p.ID(j.Run, j.Attempt, artifact.RunLog)); len(got) < j.acknowledged {
			p.must(p.Index.DeleteRun(p.T.Context(), p.Run(j.Run)))
			defer p.sync()
		}
	}
	after := p.status()
	after.lastApply = before.lastApply // one that succeeded long ago may go
	if after.String() != before.String() {
		p.failf("gc with %+v changed the status from\n%v\nto\n%v", policy, before, after)
	}
}

func (p *pipelines) wantLog(s *core.Core, j *job) {
	got, err := ReadLog(p.T.Context(), s, p.ID(j.Run, j.Attempt, artifact.RunLog))
	wrong := err != nil && !errors.Is(err, object.ErrNotFound) || len(got) < j.acknowledged || !strings.HasPrefix(j.printed, got)
	if wrong && !errors.Is(err, ErrInjected) {
		p.failf("the log of %v is %q, %v; want the first %d bytes or more of %q", j, got, err, j.acknowledged, j.printed)
	}
}

func (p *pipelines) check() {
	p.sync()
	if j := p.pick(func(j *job) bool { return j.record != nil }); j != nil {
		p.wantLog(p.pickReplica(), j)
	}
	for name, s := range map[string]*core.Core{"a replica": p.pickReplica(), "the faultless one": p.Core, "one with nothing derived": p.Underived()} {
		for what, answer := range map[string]func(*core.Core) (got, want string, err error){"status": p.statusFrom, "timeline": p.timelineFrom, "search": p.searchFrom, "latest plan": p.latestFrom} {
			if got, want, err := answer(s); !errors.Is(err, ErrInjected) && (err != nil || got != want) {
				p.failf("the %s on %s is\n%s, %v\nwant\n%s\nof %v", what, name, got, err, want, p.jobs)
			}
		}
	}
}

func (p *pipelines) statusFrom(s *core.Core) (got, want string, err error) {
	status, err := s.Views.LayerStatus(p.T.Context(), p.Layer, api.AllLayers)
	if status == nil {
		return "0", fmt.Sprint(len(p.jobs)), err
	}
	if strings.Contains(status.Error, ErrInjected.Error()) {
		return "", "", ErrInjected
	}
	m := modelStatus{state: status.State, running: status.Running}
	if plan := status.Plan; plan != nil {
		m.plan, m.applied, m.outdated = api.PlanSource{Run: plan.Run, Attempt: plan.Attempt}, plan.Applied, plan.Outdated
		for _, item := range Must(ListTimeline(p.T.Context(), p.Underived(), views.TimelineFilter{}, 1000)) {
			if item.Time.Equal(plan.Since) {
				m.since = api.PlanSource{Run: item.Run, Attempt: item.Attempt}
			}
		}
	}
	if last := status.LastApply; last != nil {
		m.lastApply = fmt.Sprint(api.PlanSource{Run: last.Run, Attempt: last.Attempt}, last.State)
	}
	return m.String(), p.status().String(), nil
}

func (p *pipelines) timelineFrom(s *core.Core) (got, want string, err error) {
	items, err := ListTimeline(p.T.Context(), s, views.TimelineFilter{}, 1+p.step%20)
	for _, item := range items {
		got += fmt.Sprint(item.Run, "/", item.Attempt, " ", item.Action, " ", item.State, " ", item.Counts != nil && item.Destroy > 0, "; ")
	}
	for _, j := range p.jobs {
		plan := p.planOf(j)
		if j.holdsPlan() {
			plan = j
		}
		want += fmt.Sprint(j.Run, "/", j.Attempt, " ", j.action(), " ", j.state(), " ", plan != nil && plan.readable() && plan.address != "", "; ")
	}
	return got, want, err
}

func (p *pipelines) searchFrom(s *core.Core) (got, want string, err error) {
	q := views.Query{Address: "a.v1", Applied: p.step%2 == 0}
	got, err = Search(p.T.Context(), s, q, 1+p.step%7)
	return got, p.search(q), err
}

func (p *pipelines) latestFrom(s *core.Core) (got, want string, err error) {
	id, err := s.Index.Resolve(p.T.Context(), history.Selector{Layer: p.Layer}, artifact.PlanBin)
	if errors.Is(err, object.ErrNotFound) {
		err = nil
	}
	return fmt.Sprint(api.PlanSource{Run: id.Run.Name(), Attempt: id.Attempt}), fmt.Sprint(p.status().plan), err
}

func (p *pipelines) toHead(j *job) {
	j.at = p.Now()
	p.jobs = slices.Insert(slices.DeleteFunc(p.jobs, func(other *job) bool { return other == j }), 0, j)
}
