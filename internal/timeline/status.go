package timeline

import (
	"slices"
	"time"

	"github.com/planstore/planstore/pkg/api"
)

// longestSilence is how far back a layer is read for attempts that are still
// running. One that has been seen is followed for as long as it runs.
const longestSilence = 12 * time.Hour

// A Status is where a layer stands. Any of its attempts may be nil.
type Status struct {
	// Newest is of any kind, and Deciding is the newest that bears on the layer's state.
	Newest, Deciding *Attempt
	Running          []*Attempt
	LastApply        *Attempt
	// LastApplyPlan is the plan that LastApply set out to apply, if that is known.
	LastApplyPlan *ID

	// Plan is the latest plan.
	Plan *Attempt
	Fate
	// SeriesStart is the oldest of the latest plans that all do the same, and
	// SeriesEnd the plan or the apply before it that ended the series before.
	SeriesStart, SeriesEnd *Attempt
}

// Status reads the timeline, whose plans have been read.
func (t Timeline) Status() Status {
	s := Status{
		Newest:    t.First(func(*Attempt) bool { return true }),
		Deciding:  t.First((*Attempt).Counts),
		LastApply: t.First((*Attempt).IsApply),
		Plan:      t.First((*Attempt).IsPlan),
	}
	for _, a := range t.Attempts {
		if a.State == api.Running {
			s.Running = append(s.Running, a)
		}
	}
	if s.LastApply != nil {
		s.LastApplyPlan = t.planOf(s.LastApply)
	}
	if s.Plan != nil {
		s.Fate = t.fateOfLatest(s.Plan)
		s.SeriesStart, s.SeriesEnd = t.Series(s.Plan)
	}
	return s
}

// planOf names the plan that an apply set out to apply, without asking what has become of it.
func (t Timeline) planOf(apply *Attempt) *ID {
	if apply.Record != nil {
		return apply.Record.Plan
	}
	if plan := t.Below(apply).First((*Attempt).IsPlan); plan != nil && !plan.errored() && t.replacedAt(apply.Time, plan.Time) == nil {
		return &plan.ID
	}
	return nil
}

// Series returns the oldest of the unbroken series of plans that do the same as
// plan, and what stands before that. Both are nil for a plan that cannot be read.
func (t Timeline) Series(plan *Attempt) (start, end *Attempt) {
	if plan.Plan == nil || plan.Plan.Fingerprint == "" {
		return nil, nil
	}
	start = plan
	for _, a := range t.Below(plan).Attempts {
		switch {
		case a.Applied() && plan.Plan.HasChanges:
			return start, a
		case !a.IsPlan():
		case a.Plan == nil || a.Plan.Fingerprint != plan.Plan.Fingerprint:
			return start, a
		default:
			start = a
		}
	}
	return start, nil
}

// KnowsPlan reports whether reading further back would leave the latest plan,
// its fate and the layer's state as they are.
func (t Timeline) KnowsPlan() bool {
	plan := t.First((*Attempt).IsPlan)
	return t.Whole() || plan != nil && !t.Horizon.After(plan.Began())
}

// KnowsStatus reports whether reading further back would leave all of Status as it is.
func (t Timeline) KnowsStatus(now time.Time) bool {
	if t.Whole() {
		return true
	}
	if !t.KnowsPlan() || t.runsBeyond || !t.Reaches(now.Add(-longestSilence)) {
		return false
	}
	s := t.Status()
	// An apply that began before the plan may have worked on beside it, and then been lost.
	if !t.Reaches(s.Plan.Began().Add(-longestSilence)) {
		return false
	}
	knowsSeries := s.SeriesStart == nil || s.SeriesEnd != nil
	knowsApply := s.LastApply != nil && (s.LastApply.Record != nil || t.Below(s.LastApply).First((*Attempt).IsPlan) != nil)
	return knowsSeries && knowsApply
}

// Essentials returns the few attempts that decide the status. Leaving out any of
// the others changes nothing, whatever is added at the head afterwards.
func (t Timeline) Essentials() []*Attempt {
	var kept []*Attempt
	firm := Timeline{Horizon: t.Horizon}
	for _, a := range t.Attempts {
		// A watched attempt may yet turn into something else, so it stands in for no other.
		if a.Watched {
			kept = append(kept, a)
		} else {
			firm.Attempts = append(firm.Attempts, a)
		}
	}
	s := firm.Status()
	kept = append(kept, s.Newest, s.Deciding, s.LastApply, s.Plan, s.AppliedBy, s.OutdatedBy, s.SeriesStart, s.SeriesEnd)
	// This one ends the series for a plan that is still to come.
	kept = append(kept, firm.First((*Attempt).Applied))
	// And this one may outdate a plan that is running now.
	kept = append(kept, firm.lastHeard())
	if s.LastApply != nil && s.LastApply.Record == nil {
		before := firm.Below(s.LastApply).First((*Attempt).IsPlan)
		kept = append(kept, before)
		if before != nil {
			kept = append(kept, firm.replacedAt(s.LastApply.Time, before.Time))
		}
	}
	kept = slices.DeleteFunc(kept, func(a *Attempt) bool { return a == nil })
	slices.SortFunc(kept, Compare)
	return slices.Compact(kept)
}

// lastHeard returns the lost apply that was heard from last, or nil.
func (t Timeline) lastHeard() (last *Attempt) {
	for _, a := range t.Attempts {
		if a.IsApply() && a.State == api.Lost && (last == nil || a.Heard.After(last.Heard)) {
			last = a
		}
	}
	return last
}

// State says in a word where the layer stands. approval is that of its latest plan.
func (s Status) State(approval api.ApprovalState) api.LayerState {
	if s.Deciding != nil && s.Deciding.State != api.Succeeded {
		return api.LayerState(s.Deciding.State)
	}
	if s.Plan == nil {
		return api.StateNoPlan
	}
	p, applied := s.Plan.Plan, s.AppliedBy != nil
	switch {
	case p.Error != "":
		return api.StateUnknown
	case p.Errored:
		return api.StateErrored
	case !applied && approval == api.Waiting:
		return api.StateAwaitingApproval
	case !applied && p.Destroy > 0:
		return api.StateDestroys
	case !applied && p.HasChanges:
		return api.StatePending
	case s.OutdatedBy != nil:
		return api.StateOutdated
	case applied:
		return api.StateApplied
	case p.Drifted:
		return api.StateDrifted
	}
	return api.StateNoChanges
}
