package core_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/views"
	"github.com/planstore/planstore/pkg/api"
)

// The model says what docs/status.md says, as plainly as it can, from a list of every attempt.

// A job is an attempt, and what its runner has been told is stored.
type job struct {
	api.PlanSource
	// record is nil for a pod of Burrito's.
	record *api.Record
	held   artifact.Set
	// heard is when a lost attempt last gave a sign of life.
	began, at, heard time.Time
	lost             bool
	// address is what its plan destroys, if anything.
	address string
	// printed is all of its output, of which acknowledged is known to be stored.
	printed      string
	acknowledged int
}

func (j *job) String() string {
	return fmt.Sprintf("%s/%d(%s %s %s)", j.Run, j.Attempt, j.action(), j.state(), j.address)
}

func (j *job) action() api.Kind {
	switch {
	case j.record != nil:
		return j.record.Action
	case j.held.HasAny(artifact.PlanFiles):
		return api.KindPlan
	case j.held.Has(artifact.ShortDiff):
		return api.KindApply
	}
	return ""
}

func (j *job) state() api.RunState {
	switch {
	case j.unfinished() && j.lost:
		return api.Lost
	case j.record != nil:
		return j.record.State
	case j.action() == "":
		return api.Failed
	}
	return api.Succeeded
}

func (j *job) unfinished() bool { return j.record != nil && j.record.State == api.Running }

func (j *job) speculative() bool { return j.record != nil && j.record.Speculative }

func (j *job) holdsPlan() bool { return j.held.HasAny(artifact.PlanFiles) && !j.unfinished() }

func (j *job) readable() bool { return j.held.Has(artifact.PlanJSON) }

func (j *job) isPlan() bool { return j.holdsPlan() && !j.speculative() }

func (j *job) isApply() bool { return j.action() == api.KindApply }

func (j *job) applied() bool { return j.isApply() && j.state() == api.Succeeded }

type model struct {
	// jobs are newest first.
	jobs []*job
	// numbers has the next attempt of each name.
	numbers map[string]int
}

func first(jobs []*job, holds func(*job) bool) *job {
	if i := slices.IndexFunc(jobs, holds); i >= 0 {
		return jobs[i]
	}
	return nil
}

func (m *model) below(j *job) []*job { return m.jobs[slices.Index(m.jobs, j)+1:] }

// planOf returns the plan of an apply, if that is known and stored.
func (m *model) planOf(j *job) *job {
	switch {
	case !j.isApply():
		return nil
	case j.record == nil:
		return first(m.below(j), (*job).isPlan)
	case j.record.Plan == nil:
		return nil
	}
	return first(m.jobs, func(plan *job) bool { return plan.PlanSource == *j.record.Plan && plan.holdsPlan() })
}

type modelStatus struct {
	state             api.LayerState
	running           []api.PlanSource
	plan, since       api.PlanSource
	applied, outdated bool
	lastApply         string
}

func (s modelStatus) String() string {
	return fmt.Sprint(s.state, " running ", s.running, " plan ", s.plan, " since ", s.since, " applied ", s.applied, " outdated ", s.outdated, " last ", s.lastApply)
}

func (m *model) status() (s modelStatus) {
	for _, j := range m.jobs {
		if j.state() == api.Running {
			s.running = append(s.running, j.PlanSource)
		}
	}
	last := first(m.jobs, (*job).isApply)
	if last != nil {
		s.lastApply = fmt.Sprint(last.PlanSource, last.state())
	}
	plan := first(m.jobs, (*job).isPlan)
	if plan != nil {
		s.plan, s.since = plan.PlanSource, m.seriesStart(plan).PlanSource
		for _, j := range m.jobs {
			since := j.at.After(plan.began) || j.state() == api.Running || j.heard.After(plan.began)
			s.applied = s.applied || j.applied() && m.planOf(j) == plan
			s.outdated = s.outdated || j.isApply() && m.planOf(j) != plan && since
		}
	}
	newest := first(m.jobs, func(j *job) bool { return !j.speculative() })
	switch {
	case newest != nil && newest.state() != api.Succeeded:
		s.state = api.LayerState(newest.state())
	case plan == nil:
		s.state = api.StateNoPlan
	case plan.address != "" && !s.applied:
		s.state = api.StateDestroys
	case s.outdated:
		s.state = api.StateOutdated
	case s.applied:
		s.state = api.StateApplied
	default:
		s.state = api.StateNoChanges
	}
	return s
}

func (m *model) seriesStart(plan *job) *job {
	start := plan
	for _, j := range m.below(plan) {
		if j.applied() && plan.address != "" || j.isPlan() && j.address != plan.address {
			break
		}
		if j.isPlan() {
			start = j
		}
	}
	return start
}

// Search words its answer as the function of that name does.
func (m *model) search(q views.Query) string {
	var hits, gaps []string
	for _, j := range m.jobs {
		plan := m.planOf(j)
		switch {
		case j.holdsPlan() && !q.Applied && j.address == q.Address:
			hits = append(hits, j.Run+":"+q.Address)
		case !j.isApply(), q.Applied && j.state() == api.Running, plan != nil && plan.address != q.Address:
		case plan == nil, q.Applied && !j.applied():
			gaps = append(gaps, j.Run+"?")
		case j.applied():
			hits = append(hits, j.Run+":"+q.Address+"*")
		default:
			hits = append(hits, j.Run+":"+q.Address)
		}
	}
	return strings.Join(slices.Concat(hits, gaps), " ")
}
