// Package timeline says what a sequence of attempts means: which plan is the
// latest, which one an apply used, and what has become of each. It does no I/O.
// docs/architecture.md explains how history reads the sequence.
package timeline

import (
	"cmp"
	"slices"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/pkg/api"
)

// An ID names an attempt within its layer.
type ID = api.PlanSource

// An Attempt is one try of a plan or an apply. It is shared, and never changed.
type Attempt struct {
	ID
	// Time is its place: when it ended, or else when it began.
	Time time.Time
	// Former has the earlier times at which something was uploaded that it no
	// longer accounts for, oldest first. Another plan may have stood here then.
	Former []time.Time

	// Action is empty if its files do not show one.
	Action api.Kind
	State  api.RunState
	Held   artifact.Set
	// Watched is set while it can change with no new entry in the index.
	Watched bool
	// Record is nil if it has none, or if Unreadable says why that cannot be read.
	Record     *api.Record
	Unreadable string
	// Heard is when the runner of a lost attempt was last heard from.
	Heard time.Time

	// Digests are those that its plan files have now. It is nil where they are not known.
	Digests *Digests
	// Plan is nil unless it holds a finished plan, and that has been read.
	Plan *Plan
	// Version changes with any of its run's files.
	Version uint64
}

// Digests are SHA-256 sums in hexadecimal. One that is not known is empty.
type Digests struct{ Bin, JSON string }

// Contradicts reports whether d, which may be nil, is known not to be what a record names.
func (d *Digests) Contradicts(r *api.Record) bool {
	differ := func(recorded, actual string) bool { return recorded != "" && actual != "" && recorded != actual }
	return d != nil && (differ(r.SHA256[api.PlanBin], d.Bin) || differ(r.SHA256[api.PlanJSON], d.JSON))
}

// A Plan is what a plan.json says it does.
type Plan struct {
	api.Counts
	HasChanges, Errored, Drifted bool
	// Unexplained is set if it does something that this version cannot name.
	Unexplained bool
	Fingerprint string
	// Error says why the rest is zero. Transient is set if that may mend with no upload.
	Error     string
	Transient bool
	// Shape is equal for two plans that take the same actions on the same addresses.
	Shape string
	// Changes lists those for a search, unless they are many or were not asked for.
	Changes string
}

// ChangesNothing reports whether p, which may be nil, is known to do nothing.
func (p *Plan) ChangesNothing() bool {
	return p != nil && p.Error == "" && !p.HasChanges && !p.Errored
}

// Began returns when the attempt began, as far as is known.
func (a *Attempt) Began() time.Time {
	if a.Record != nil && a.Record.Started.Before(a.Time) {
		return a.Record.Started
	}
	return a.Time
}

// Inferred reports whether all that is known of the attempt comes from its files and its place.
func (a *Attempt) Inferred() bool { return a.Record == nil || a.State == api.Refused }

// Unfinished reports whether the attempt is running or lost.
func (a *Attempt) Unfinished() bool { return a.State == api.Running || a.State == api.Lost }

// Speculative reports whether the attempt is a plan that is not to be applied.
func (a *Attempt) Speculative() bool { return a.Record != nil && a.Record.Speculative }

// Counts reports whether the attempt bears on its layer's state.
func (a *Attempt) Counts() bool { return !a.Speculative() && a.State != api.Refused }

// HoldsPlan reports whether the attempt has a finished plan, speculative or not.
func (a *Attempt) HoldsPlan() bool { return a.Held.HasAny(artifact.PlanFiles) && !a.Unfinished() }

// IsPlan reports whether the attempt has a plan that can be the latest.
func (a *Attempt) IsPlan() bool { return a.HoldsPlan() && !a.Speculative() }

// errored reports whether the plan is known to be one that the tool would refuse to apply.
func (a *Attempt) errored() bool { return a.Plan != nil && a.Plan.Errored }

// IsApply reports whether the attempt set out to change something.
func (a *Attempt) IsApply() bool { return a.Action == api.KindApply && a.State != api.Refused }

// Applied reports whether the attempt is an apply that succeeded.
func (a *Attempt) Applied() bool { return a.IsApply() && a.State == api.Succeeded }

// Compare orders attempts newest first. Ties go as they do in the index.
func Compare(a, b *Attempt) int {
	return cmp.Or(b.Time.Compare(a.Time), cmp.Compare(a.Run, b.Run), cmp.Compare(b.Attempt, a.Attempt))
}

// A Timeline is a layer's attempts, newest first.
type Timeline struct {
	Attempts []*Attempt
	// Horizon is how far back the layer has been read. It is zero if that is to its start.
	Horizon time.Time
	// runsBeyond is set if an attempt that began before the horizon is known to have run on after it.
	runsBeyond bool
}

// New returns the timeline of attempts, which it sorts, back to horizon.
func New(attempts []*Attempt, horizon time.Time) Timeline {
	slices.SortFunc(attempts, Compare)
	known := len(attempts)
	for known > 0 && attempts[known-1].Time.Before(horizon) {
		known--
	}
	runsBeyond := slices.ContainsFunc(attempts[known:], func(a *Attempt) bool { return a.State == api.Running || a.Heard.After(horizon) })
	return Timeline{attempts[:known], horizon, runsBeyond}
}

// Whole reports whether the timeline goes back to the layer's start.
func (t Timeline) Whole() bool { return t.Horizon.IsZero() }

// Reaches reports whether the timeline has everything from a time on.
func (t Timeline) Reaches(from time.Time) bool { return t.Whole() || t.Horizon.Before(from) }

// First returns the newest attempt of which holds is true, or nil.
func (t Timeline) First(holds func(*Attempt) bool) *Attempt {
	if i := slices.IndexFunc(t.Attempts, holds); i >= 0 {
		return t.Attempts[i]
	}
	return nil
}

// Find returns one attempt, or nil.
func (t Timeline) Find(id ID) *Attempt {
	return t.First(func(a *Attempt) bool { return a.ID == id })
}

// Below returns the part of the timeline that is older than a.
func (t Timeline) Below(a *Attempt) Timeline {
	i, found := slices.BinarySearchFunc(t.Attempts, a, Compare)
	if found {
		i++
	}
	return Timeline{Attempts: t.Attempts[i:], Horizon: t.Horizon}
}
