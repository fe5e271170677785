package render_test

import (
	"slices"
	"testing"
	"time"

	"github.com/planstore/planstore/internal/render"
	"github.com/planstore/planstore/pkg/api"
)

func TestUrgency(t *testing.T) {
	pendingFor := func(age time.Duration) *api.PlanStatus {
		return &api.PlanStatus{HasChanges: true, Since: time.Now().Add(-age)}
	}
	urgent := []api.LayerStatus{
		{Name: "waits, behind a newer run", State: api.StateRunning, Plan: &api.PlanStatus{Approval: api.Waiting}},
		{Name: "failed", State: api.StateFailed},
		{Name: "apply lost, behind a newer plan", State: api.StateNoChanges, LastApply: &api.LastApply{State: api.Lost}},
		{Name: "of a newer server", State: "frozen", Plan: pendingFor(time.Hour)},
		{Name: "partly unreadable", State: api.StateApplied, Error: "damaged"},
		{Name: "destroys, behind a newer run", State: api.StateRunning, Plan: &api.PlanStatus{HasChanges: true, Counts: api.Counts{Destroy: 1}, Since: time.Now()}},
		{Name: "destroys", State: api.StateDestroys},
		{Name: "pending for long", State: api.StatePending, Plan: pendingFor(time.Hour)},
		{Name: "pending", State: api.StatePending, Plan: pendingFor(time.Minute)},
		{Name: "pending since who knows", State: api.StatePending},
		{Name: "outdated", State: api.StateOutdated},
		{Name: "drifted", State: api.StateDrifted},
		{Name: "applying, behind a newer plan", State: api.StateNoChanges, LastApply: &api.LastApply{State: api.Running}},
	}
	settled := []api.LayerStatus{
		{Name: "applied before it was protected", State: api.StateApplied, Plan: &api.PlanStatus{Applied: true, Approval: api.Waiting}},
		{Name: "a preview is running", State: api.StateNoChanges, Running: []api.PlanSource{{Run: "pr-1"}}},
		{Name: "no plan", State: api.StateNoPlan},
	}
	layers := slices.Concat(urgent, settled)
	for i, layer := range layers {
		if got := render.NeedsAttention(layer); got != (i < len(urgent)) {
			t.Errorf("%s: NeedsAttention = %v", layer.Name, got)
		}
		if i > 0 && render.ByUrgency(layers[i-1], layer) >= 0 {
			t.Errorf("%q does not come before %q", layers[i-1].Name, layer.Name)
		}
	}
}
