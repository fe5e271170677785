package timeline

import (
	"slices"
	"time"

	"github.com/planstore/planstore/pkg/api"
)

// A Use says which plan an apply set out to apply.
type Use struct {
	// ID is nil if the apply's record names no plan, or nothing says which it was.
	ID *ID
	// Plan is nil if Doubt says why it cannot be told what that plan did.
	Plan  *Attempt
	Doubt string
}

// The doubts of a Use.
const (
	NamesNoPlan  = "its record names no plan, so it may have changed anything"
	PlanErrored  = "the plan before it errored, so it applied one that is not known"
	PlanGone     = "the plan that it applied is no longer stored"
	PlanReplaced = "the plan that it applied has been uploaded again since"
)

// Uses returns the use of every apply. Below the horizon a plan counts as gone.
func (t Timeline) Uses() map[*Attempt]Use {
	named := map[ID]*Attempt{}
	for _, a := range t.Attempts {
		if a.Record != nil && a.Record.Plan != nil {
			named[*a.Record.Plan] = nil
		}
	}
	for _, a := range t.Attempts {
		if _, isNamed := named[a.ID]; isNamed && a.HoldsPlan() {
			named[a.ID] = a
		}
	}

	uses := map[*Attempt]Use{}
	var nearest place
	for _, p := range slices.Backward(t.places()) {
		switch {
		case p.former || p.Action != api.KindApply:
		case p.Record == nil:
			uses[p.Attempt] = inferredUse(p.Attempt, nearest)
		case p.Record.Plan == nil:
			uses[p.Attempt] = Use{Doubt: NamesNoPlan}
		default:
			uses[p.Attempt] = namedUse(p.Attempt, named[*p.Record.Plan])
		}
		if p.IsPlan() {
			nearest = p
		}
	}
	return uses
}

func inferredUse(apply *Attempt, nearest place) Use {
	switch {
	case nearest.Attempt == nil:
		return Use{Doubt: PlanGone}
	case Compare(nearest.Attempt, apply) < 0:
		return Use{Doubt: PlanReplaced}
	case nearest.errored():
		return Use{Doubt: PlanErrored}
	}
	return Use{ID: &nearest.ID, Plan: nearest.Attempt}
}

func namedUse(apply, plan *Attempt) Use {
	switch {
	case plan == nil:
		return Use{ID: apply.Record.Plan, Doubt: PlanGone}
	case !apply.Fetched(plan):
		return Use{ID: apply.Record.Plan, Doubt: PlanReplaced}
	}
	return Use{ID: apply.Record.Plan, Plan: plan}
}

// Fetched reports whether an apply's record names plan, and that is still the
// plan which it was then. Where no digest can say so, only its time can.
func (a *Attempt) Fetched(plan *Attempt) bool {
	if a.Record == nil || a.Record.Plan == nil || *a.Record.Plan != plan.ID {
		return false
	}
	if plan.Digests.Contradicts(a.Record) {
		return false
	}
	vouched := plan.Digests != nil && plan.Digests.JSON != "" && plan.Digests.JSON == a.Record.SHA256[api.PlanJSON]
	return vouched || !plan.Time.After(a.Began())
}

// A place is an attempt at its time, or a plan at one of its former times.
type place struct {
	*Attempt
	at     time.Time
	former bool
}

// places returns the attempts in order, with each plan at its former times too.
func (t Timeline) places() []place {
	places := make([]place, 0, len(t.Attempts))
	for _, a := range t.Attempts {
		places = append(places, place{a, a.Time, false})
	}
	for _, a := range t.Attempts {
		for _, at := range a.Former {
			if a.IsPlan() && !at.Before(t.Horizon) {
				places = append(places, place{a, at, true})
			}
		}
	}
	if len(places) > len(t.Attempts) {
		slices.SortStableFunc(places, func(a, b place) int { return b.at.Compare(a.at) })
	}
	return places
}

// replacedAt returns a plan that is newer than at, but may have stood between from and at.
func (t Timeline) replacedAt(at, from time.Time) *Attempt {
	return t.First(func(a *Attempt) bool {
		return a.IsPlan() && a.Time.After(at) && slices.ContainsFunc(a.Former, func(former time.Time) bool {
			return former.After(from) && !former.After(at)
		})
	})
}

// A Guess is the plans that an attempt which names none may have worked from.
type Guess struct {
	// Plans are newest first. One that is newer than the attempt has been uploaded again since.
	Plans []*Attempt
	// End is the apply before the oldest of them, if that ended the guess.
	End *Attempt
	// Whole is set if reading further back would add nothing.
	Whole bool
}

// Guess returns up to most plans, from the nearest one at or before a time back to the apply before that.
func (t Timeline) Guess(at time.Time, most int) Guess {
	return t.Guesser().Guess(at, most)
}

// A Guesser makes many guesses from one timeline.
type Guesser struct {
	places []place
	whole  bool
}

// Guesser returns a Guesser.
func (t Timeline) Guesser() Guesser {
	// Failures and repeated applies are left out, so that a guess from behind thousands is quick.
	places := slices.DeleteFunc(t.places(), func(p place) bool { return !p.IsPlan() && !p.Applied() })
	places = slices.CompactFunc(places, func(a, b place) bool { return !a.IsPlan() && !b.IsPlan() })
	return Guesser{places, t.Whole()}
}

// Guess is as for a Timeline.
func (g Guesser) Guess(at time.Time, most int) Guess {
	from, _ := slices.BinarySearchFunc(g.places, at, func(p place, at time.Time) int { return at.Compare(p.at) })
	var guess Guess
	for _, p := range g.places[from:] {
		switch {
		case p.Applied() && !p.former && len(guess.Plans) > 0:
			return Guess{guess.Plans, p.Attempt, true}
		case p.IsPlan() && (!p.former || p.Time.After(at) && !slices.Contains(guess.Plans, p.Attempt)):
			guess.Plans = append(guess.Plans, p.Attempt)
		}
		if len(guess.Plans) == most {
			guess.Whole = true
			return guess
		}
	}
	guess.Whole = g.whole
	return guess
}

// A Fate is what has become of a plan. Each attempt is the newest of its kind, or nil.
type Fate struct {
	// AppliedBy is an apply of it that succeeded, and ApplyingBy one that is running.
	AppliedBy, ApplyingBy *Attempt
	// OutdatedBy is an apply of something else that was at work after the plan
	// began. It is set only for the latest plan.
	OutdatedBy *Attempt
	Superseded bool
}

func (f *Fate) add(apply *Attempt) {
	if f.AppliedBy == nil && apply.Applied() {
		f.AppliedBy = apply
	}
	if f.ApplyingBy == nil && apply.State == api.Running {
		f.ApplyingBy = apply
	}
}

// Standing sums a fate up.
func (f Fate) Standing() api.Standing {
	switch {
	case f.AppliedBy != nil:
		return api.StandingApplied
	case f.ApplyingBy != nil:
		return api.StandingApplying
	case f.Superseded:
		return api.StandingSuperseded
	case f.OutdatedBy != nil:
		return api.StandingOutdated
	}
	return api.StandingCurrent
}

// Fates returns the fate of every plan that is not speculative. uses is that of Uses.
func (t Timeline) Fates(uses map[*Attempt]Use) map[*Attempt]Fate {
	fates := map[*Attempt]Fate{}
	for _, a := range t.Attempts {
		if plan := uses[a].Plan; plan != nil && a.IsApply() {
			fate := fates[plan]
			fate.add(a)
			fates[plan] = fate
		}
	}
	latest := t.First((*Attempt).IsPlan)
	for _, a := range t.Attempts {
		if a.IsPlan() {
			fate := fates[a]
			fate.Superseded = true
			fates[a] = fate
		}
	}
	if latest != nil {
		fates[latest] = t.fateOfLatest(latest)
	}
	return fates
}

// fateOfLatest needs only what was at work after the plan's beginning.
func (t Timeline) fateOfLatest(plan *Attempt) Fate {
	var fate Fate
	for _, a := range t.Attempts {
		if !a.IsApply() && (a.Unreadable == "" || a == plan) {
			continue
		}
		follows := Compare(a, plan) < 0
		atWork := follows || a.State == api.Running || a.Time.After(plan.Began()) || a.Heard.After(plan.Began())
		switch {
		case !atWork:
		case a.Fetched(plan), a.Record == nil && a.IsApply() && follows && !plan.errored():
			fate.add(a)
		case fate.OutdatedBy == nil:
			fate.OutdatedBy = a
		}
	}
	return fate
}

// Explains reports whether reading further back would leave the uses and the fates of attempts as they are.
func (t Timeline) Explains(attempts []*Attempt) bool {
	if t.Whole() {
		return true
	}
	uses := t.Uses()
	return !slices.ContainsFunc(attempts, func(a *Attempt) bool {
		return uses[a].Doubt == PlanGone || a.IsPlan() && t.Horizon.After(a.Began())
	})
}

// PlansBetween returns the first plans after one time, up to most of them, and up to another unless that is zero.
func (t Timeline) PlansBetween(after, until time.Time, most int) (plans []*Attempt) {
	for _, a := range slices.Backward(t.Attempts) {
		if a.IsPlan() && a.Time.After(after) && (until.IsZero() || !a.Time.After(until)) && len(plans) < most {
			plans = append(plans, a)
		}
	}
	return plans
}

// ReplacedSince reports whether another plan may have stood in a's place at a time.
func (a *Attempt) ReplacedSince(then time.Time) bool {
	return a.Time.After(then) && len(a.Former) > 0 && !a.Former[0].After(then)
}
