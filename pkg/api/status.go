package api

import "time"

// A StatusFilter narrows a status to the layers that need attention.
type StatusFilter string

// The status filters. A layer whose state cannot be read passes every one.
const (
	AllLayers   StatusFilter = ""
	Pending     StatusFilter = "pending"  // the latest plan has changes, and is not applied
	Destroys    StatusFilter = "destroys" // the latest plan destroys something, and is not applied
	OnlyRunning StatusFilter = "running"  // an attempt is running
	OnlyFailed  StatusFilter = "failed"   // the newest run or the last apply failed or is lost
	OnlyDrifted StatusFilter = "drifted"  // the latest plan has drift and no changes, and is not applied
	// AwaitingApproval takes a layer whose latest plan waits for approval or has been rejected, whatever has run since.
	AwaitingApproval StatusFilter = "awaiting-approval"
)

// A LayerState says in a word where a layer stands.
type LayerState string

// The states. A layer has the first that holds. The first three are about its
// newest run that is not speculative, and the rest about its latest plan.
const (
	StateRunning LayerState = "running"
	StateLost    LayerState = "lost"
	StateFailed  LayerState = "failed"
	StateUnknown LayerState = "unknown" // the layer or its plan cannot be read
	StateErrored LayerState = "errored"
	// StateAwaitingApproval is a latest plan that waits for approval.
	StateAwaitingApproval LayerState = "awaiting-approval"
	StateDestroys         LayerState = "destroys"
	StatePending          LayerState = "pending"
	// StateOutdated stands in place of the next three when PlanStatus.Outdated is set.
	StateOutdated  LayerState = "outdated"
	StateApplied   LayerState = "applied"
	StateDrifted   LayerState = "drifted" // no changes, but something changed outside Terraform
	StateNoChanges LayerState = "no-changes"
	StateNoPlan    LayerState = "no-plan"
)

// LayerStatus is where a layer stands.
type LayerStatus struct {
	Namespace string     `json:"namespace"`
	Name      string     `json:"name"`
	State     LayerState `json:"state"`
	// LatestRun is the newest run, speculative or not. It has no name if the
	// layer cannot be read.
	LatestRun Run `json:"latestRun"`
	// ShortDiff is the start of the latest run's short diff, if it has one.
	ShortDiff string `json:"shortDiff,omitempty"`
	// Plan is nil when the layer holds no plan that is finished and not speculative.
	Plan *PlanStatus `json:"plan,omitempty"`
	// Running has every attempt that is running, newest first.
	Running []PlanSource `json:"running"`
	// LastApply is nil when the layer holds no apply.
	LastApply *LastApply `json:"lastApply,omitempty"`
	// Incomplete is set while the server is still reading a long history for
	// the first time. LastApply and Plan.Since may then be missing.
	Incomplete bool `json:"incomplete,omitempty"`
	// Error says why the layer, or its short diff, cannot be read.
	Error string `json:"error,omitempty"`
}

// PlanStatus describes a layer's latest plan.
type PlanStatus struct {
	Run     string    `json:"run"`
	Attempt int       `json:"attempt"`
	Time    time.Time `json:"time"`
	Counts
	HasChanges bool `json:"hasChanges"`
	Errored    bool `json:"errored"`
	Drifted    bool `json:"drifted,omitempty"`
	// Applied is set when an apply that succeeded names the plan, or one that
	// has no record has followed it. In the second case Inferred is set too.
	Applied  bool `json:"applied"`
	Inferred bool `json:"inferred,omitempty"`
	// Outdated is set when something else has been applied since the plan was made, or may have been.
	Outdated bool `json:"outdated"`
	// Approval is empty on a layer that no rule protects.
	Approval ApprovalState `json:"approval,omitempty"`
	// Since is the time of the first of the unbroken series of plans that would
	// do the same as this one. An apply that succeeded ends a series with changes.
	Since time.Time `json:"since,omitzero"`
	// Error says why the plan has no counts. While it is unapplied such a plan
	// passes the filters Pending and Destroys, since it may do anything.
	Error string `json:"error,omitempty"`
}

// LastApply is a layer's newest apply, however many plans have followed it.
type LastApply struct {
	Run     string    `json:"run"`
	Attempt int       `json:"attempt"`
	State   RunState  `json:"state"`
	Time    time.Time `json:"time"`
	// Plan is the plan that it set out to apply, if that is known.
	Plan *PlanSource `json:"plan,omitempty"`
	// These are as in its record.
	By         string `json:"by,omitempty"`
	Actor      string `json:"actor,omitempty"`
	Repository string `json:"repository,omitempty"`
	// Inferred is set when the run has no record, and is taken for an apply
	// that succeeded because it holds a short diff and no plan.
	Inferred bool `json:"inferred,omitempty"`
}
