package approval

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/planstore/planstore/internal/timeline"
	"github.com/planstore/planstore/pkg/api"
)

// A Review is one person's verdict on one plan.
type Review struct {
	api.Review
	// Person is the same under each name that one person may call by.
	Person string
	// Digest and Counts are those of the plan then. Counts is nil if that could not be read.
	Digest string
	Counts *api.Counts
}

// A Bearing is how the plan that a review was given on stands to the one in question.
type Bearing int

// The bearings.
const (
	Different Bearing = iota
	// Unsure has the same changes, but may do something else.
	Unsure
	// Gone is no longer stored as it was, and may have been the same.
	Gone
	Same
	Own
)

// A Weighed is a review that has neither expired nor been ended by an apply.
type Weighed struct {
	Review
	Bearing Bearing
	// ByMaker is set if its reviewer made the plan in question.
	ByMaker bool
}

// An Outcome is where a plan stands.
type Outcome struct {
	State  api.ApprovalState
	Needed int
	Reason string
	// Reviews are those that count, newest first.
	Reviews []Review
}

// Decide weighs a plan's reviews, which are newest first.
func (r Rule) Decide(plan *timeline.Attempt, reviews []Weighed) Outcome {
	if Harmless(plan) {
		return Outcome{State: api.NotNeeded, Reason: "It needs no approval, since it has no changes."}
	}
	o := Outcome{Reviews: r.counting(reviews)}
	why := r.Why(plan)
	if why != "" {
		o.Needed = r.Approvals
	}
	by := func(holds func(Review) bool) (names []string) {
		for _, review := range o.Reviews {
			if holds(review) {
				names = append(names, cmp.Or(review.Actor, review.By))
			}
		}
		return names
	}
	overriding := by(func(r Review) bool { return r.Verdict == api.Approve && r.Override })
	approving := by(func(r Review) bool { return r.Verdict == api.Approve })
	rejecting := by(func(r Review) bool { return r.Verdict == api.Reject })
	switch {
	case len(rejecting) > 0 && len(overriding) == 0:
		o.State = api.Rejected
		o.Reason = fmt.Sprintf("It has been rejected by %s.", strings.Join(rejecting, ", "))
	case why == "":
		o.State, o.Reason = api.NotNeeded, "It needs no approval, since it destroys nothing."
	case len(overriding) > 0:
		o.State = api.Approved
		o.Reason = fmt.Sprintf("It has been approved by an override of %s.", overriding[0])
	case len(approving) >= r.Approvals:
		o.State = api.Approved
		o.Reason = fmt.Sprintf("It has been approved by %s.", strings.Join(approving, ", "))
	case len(approving) > 0:
		o.State = api.Waiting
		o.Reason = fmt.Sprintf("It needs %s and has %d, since %s.", count(r.Approvals, "approval"), len(approving), why)
	default:
		o.State = api.Waiting
		o.Reason = fmt.Sprintf("It needs %s, since %s.", count(r.Approvals, "approval"), why)
	}
	return o
}

// counting returns each person's newest review that bears on the plan. Where it
// is in doubt whether one does, that goes against the plan.
func (r Rule) counting(reviews []Weighed) (counting []Review) {
	var people []string
	for _, w := range reviews {
		if !slices.Contains(people, w.Person) {
			people = append(people, w.Person)
		}
	}
	var newest []Weighed
	// No approval is carried past a rejection of a plan that may be the same.
	doubted := false
	for _, person := range people {
		w, found, objects := r.newestOf(person, reviews)
		doubted = doubted || objects
		if found {
			newest = append(newest, w)
		}
	}
	for _, w := range newest {
		if !doubted || w.Verdict != api.Approve || w.Bearing == Own {
			counting = append(counting, w.Review)
		}
	}
	return counting
}

// newestOf returns the review of one person's that counts, if any. objects is set if
// they have since rejected a plan with the same changes, which may not be the same.
func (r Rule) newestOf(person string, reviews []Weighed) (_ Weighed, found, objects bool) {
	// withdrawn is the closest bearing of their withdrawals so far.
	withdrawn := Different
	for _, w := range reviews {
		switch {
		case w.Person != person || w.Bearing == Different:
		case w.Verdict == api.Withdraw && w.Bearing >= Same:
			return w, false, objects
		case w.Verdict == api.Withdraw:
			withdrawn = max(withdrawn, w.Bearing)
		case w.Verdict == api.Reject && w.Bearing == Unsure:
			objects = objects || withdrawn == Different
		case w.Verdict == api.Reject:
			return w, true, objects
		case w.Bearing < Same:
		case w.ByMaker && (w.Bearing != Own || !r.Self && !w.Override):
		default:
			return w, withdrawn == Different || withdrawn == Unsure && w.Bearing == Own, objects
		}
	}
	return Weighed{}, false, objects
}
