package views_test

import (
	"testing"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	. "github.com/planstore/planstore/internal/core/coretest"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/plan"
	"github.com/planstore/planstore/pkg/api"
)

func TestDiffPassesOverAPlanThatWasDeletedWithNoNote(t *testing.T) {
	w := KeylessWorld(t)
	for _, run := range []string{"p1", "p2", "p3"} {
		w.Put(w.Core, w.ID(run, 0, artifact.PlanJSON), ChangingPlan)
	}
	w.Pass(time.Hour)
	comparedWith := func() (run string) {
		Must(0, w.Views.Diff(t.Context(), nil, history.Selector{Layer: w.Layer}, plan.Options{}, func(d *api.Diff) error {
			run = d.From.Run
			return nil
		}))
		return run
	}
	if got := comparedWith(); got != "p2" {
		t.Fatalf("p3 is compared with %s", got)
	}
	Must(0, w.Memory.Delete(t.Context(), w.ID("p2", 0, artifact.PlanJSON).Key()))
	if got := comparedWith(); got != "p1" {
		t.Errorf("p3 is compared with %s", got)
	}
}
