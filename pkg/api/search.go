package api

import "time"

// MaxPattern is the most bytes in a pattern of addresses.
const MaxPattern = 1024

// A Hit is a change to one address that a run planned or applied.
type Hit struct {
	Layer   string    `json:"layer"`
	Run     string    `json:"run"`
	Attempt int       `json:"attempt"`
	Time    time.Time `json:"time"`
	Address string    `json:"address"`
	Action  Action    `json:"action"`
	// Kind is KindPlan for the run that planned the change, and KindApply for
	// one that set out to apply it.
	Kind Kind `json:"kind"`
	// Applied is set on an apply that succeeded. Inferred is set on an apply
	// that has no record, and is taken to have applied the one before it.
	Applied  bool `json:"applied"`
	Inferred bool `json:"inferred,omitempty"`
	// These come from the run's record, if it has one.
	State       RunState `json:"state,omitempty"`
	Speculative bool     `json:"speculative,omitempty"`
	Commit      string   `json:"commit,omitempty"`
	By          string   `json:"by,omitempty"`
	Actor       string   `json:"actor,omitempty"`
	Repository  string   `json:"repository,omitempty"`
	// Plan is the plan that an apply set out to apply.
	Plan *PlanSource `json:"plan,omitempty"`
}

// A SearchPage is one page of a search. The search is whole only once
// NextCursor is empty; a page before that may be short or empty.
type SearchPage struct {
	Items      []Hit  `json:"items"`
	NextCursor string `json:"nextCursor"`
	// Searched counts the layers that are done so far, out of Layers.
	Searched int `json:"searched"`
	Layers   int `json:"layers"`
	// Gaps are the runs that might have matched, but whose plans cannot be read.
	Gaps []Gap `json:"gaps,omitempty"`
}

// A Gap is an attempt that may have made a matching change, for all that a search can tell.
type Gap struct {
	Layer   string `json:"layer"`
	Run     string `json:"run"`
	Attempt int    `json:"attempt"`
	Error   string `json:"error"`
}
