package api

import "time"

// A TimelineItem is one attempt of a plan or an apply.
type TimelineItem struct {
	Layer   string `json:"layer"`
	Run     string `json:"run"`
	Attempt int    `json:"attempt"`
	// Time is the attempt's place in the timeline: when it ended, or else when it began.
	Time time.Time `json:"time"`
	// Action is KindPlan or KindApply. It is empty for an attempt that left only a log.
	Action Kind     `json:"action,omitempty"`
	State  RunState `json:"state"`
	// Inferred is set when the attempt has no record, so that its action, state
	// and plan are judged by its files and its place.
	Inferred bool    `json:"inferred"`
	Record   *Record `json:"record,omitempty"`

	// Plan is the plan that an apply set out to apply. It is nil if that is unknown.
	Plan *PlanSource `json:"plan,omitempty"`
	// Counts are those of the attempt's own plan, or for an apply those of Plan
	// as it was then. It is nil, and the four fields after it are zero, if there
	// is no such plan or Error says why it cannot be read.
	*Counts
	HasChanges  bool   `json:"hasChanges,omitempty"`
	Errored     bool   `json:"errored,omitempty"`
	Drifted     bool   `json:"drifted,omitempty"`
	Fingerprint string `json:"fingerprint,omitempty"`
	Error       string `json:"error,omitempty"`

	// Standing says what has become of a finished plan that is not speculative.
	Standing Standing `json:"standing,omitempty"`
	// AppliedBy is the apply that gave a plan StandingApplied or StandingApplying.
	AppliedBy *PlanSource `json:"appliedBy,omitempty"`
	// ApprovedBy names the people whose reviews allowed an apply, and Approvals has those reviews.
	ApprovedBy []string `json:"approvedBy,omitempty"`
	Approvals  []Review `json:"approvals,omitempty"`
}

// A Standing says whether a plan is still the one to apply.
type Standing string

// The standings. A plan has the first that holds.
const (
	StandingApplied    Standing = "applied"    // an apply of it has succeeded
	StandingApplying   Standing = "applying"   // an apply of it is running
	StandingSuperseded Standing = "superseded" // there is a newer plan
	StandingOutdated   Standing = "outdated"   // something else has been applied since, or may have been
	StandingCurrent    Standing = "current"
)
