package render

import (
	"cmp"
	"slices"
	"time"

	"github.com/planstore/planstore/pkg/api"
)

// ApplyFailed stands among the states for a layer whose last apply failed or is
// lost, which a newer plan hides from its state.
const ApplyFailed api.LayerState = "apply-failed"

// StatesByUrgency returns every state, the most urgent first. From
// [api.StateApplied] on they need no attention.
func StatesByUrgency() []api.LayerState { return slices.Clone(statesByUrgency[:]) }

var statesByUrgency = [...]api.LayerState{
	api.StateAwaitingApproval, api.StateFailed, api.StateLost, ApplyFailed, api.StateUnknown, api.StateErrored,
	api.StateDestroys, api.StatePending, api.StateOutdated, api.StateDrifted, api.StateRunning,
	api.StateApplied, api.StateNoChanges, api.StateNoPlan,
}

// InState reports whether a layer belongs under a state. It can be under several,
// since its own state tells only of its newest run. A state that this version
// does not know counts as unknown.
func InState(layer api.LayerStatus, state api.LayerState) bool {
	if layer.State == state {
		return true
	}
	plan, apply := layer.Plan, layer.LastApply
	switch state {
	case api.StateAwaitingApproval:
		return plan != nil && !plan.Applied && (plan.Approval == api.Waiting || plan.Approval == api.Rejected)
	case ApplyFailed:
		return apply != nil && (apply.State == api.Failed || apply.State == api.Lost)
	case api.StateUnknown:
		return layer.Error != "" || !slices.Contains(statesByUrgency[:], layer.State)
	case api.StateDestroys, api.StatePending:
		return plan != nil && plan.Error == "" && api.StatusFilter(state).Takes(layer)
	case api.StateRunning:
		return apply != nil && apply.State == api.Running
	}
	return false
}

// urgency is the place of the most urgent state that a layer is in.
func urgency(layer api.LayerStatus) int {
	return slices.IndexFunc(statesByUrgency[:], func(state api.LayerState) bool { return InState(layer, state) })
}

// NeedsAttention reports whether a layer is anything but settled.
func NeedsAttention(layer api.LayerStatus) bool {
	return urgency(layer) < slices.Index(statesByUrgency[:], api.StateApplied)
}

// PendingSince returns when a layer's unapplied changes were first planned. It
// is zero if there are none, or that is not known.
func PendingSince(layer api.LayerStatus) time.Time {
	if layer.Plan == nil || !layer.Plan.HasChanges || layer.Plan.Applied {
		return time.Time{}
	}
	return layer.Plan.Since
}

// ByUrgency orders layers by their most urgent state, and within it by how long
// their changes have been pending.
func ByUrgency(a, b api.LayerStatus) int {
	never := time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)
	return cmp.Or(cmp.Compare(urgency(a), urgency(b)), cmp.Or(PendingSince(a), never).Compare(cmp.Or(PendingSince(b), never)))
}
