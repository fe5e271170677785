package maintenance_test

import (
	"strings"
	"testing"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	. "github.com/planstore/planstore/internal/core/coretest"
	"github.com/planstore/planstore/internal/maintenance"
	"github.com/planstore/planstore/internal/retention"
	"github.com/planstore/planstore/pkg/api"
)

func TestReindexDropsWhatWasDerived(t *testing.T) {
	w := KeylessWorld(t)
	w.Happen("a1 p2 p3")
	w.Pass(time.Hour)
	w.Status(w.Core)
	_ = w.Memory.Delete(t.Context(), w.ID("a1", 0, artifact.ShortDiff).Key())
	if err := w.Maintenance.Reindex(t.Context(), new(maintenance.Job)); err != nil || w.Status(w.Core).LastApply != nil {
		t.Errorf("an apply that was removed behind the server's back is still the last: %v", err)
	}
}

func TestCatchingUpWithBurrito(t *testing.T) {
	w := NewWorld(t)
	w.Happen("p1")
	w.WantLatestPlan(w.Core, "p1")
	w.HappenInBurrito("p2")
	var said string
	job := &maintenance.Job{DryRun: true, Report: func(e api.Event) { said += e.Reason }}
	if err := w.Maintenance.GC(t.Context(), job, retention.Policy{}); err != nil || !strings.Contains(said, "history lacks 1") {
		t.Errorf("gc says %q, %v", said, err)
	}
	if runs, layer, _, err := w.Maintenance.CountUnlisted(t.Context(), 1); runs != 1 || layer != w.Layer || err != nil {
		t.Errorf("found %d in %s, %v", runs, layer, err)
	}
	if err := w.Maintenance.CatchUp(t.Context(), new(maintenance.Job)); err != nil {
		t.Fatal(err)
	}
	w.WantLatestPlan(w.Core, "p2")
}
