package maintenance_test

import (
	"context"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	. "github.com/planstore/planstore/internal/core/coretest"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/maintenance"
)

func TestVerifyReportsOnlyAMismatchThatLasts(t *testing.T) {
	replacePlan := func(w *World) { w.Put(w.Core, w.ID("p1", 0, artifact.PlanJSON), EmptyPlan) }
	for name, c := range map[string]struct {
		meanwhile func(w *World)
		want      int64
	}{
		"a slow delete": {func(w *World) {
			slow := w.Replica(envelope.Format{}, func(_ context.Context, op, key string, call func() error) error {
				if op == "delete" && strings.HasSuffix(key, w.ID("p1", 0, artifact.Record).Key().String()) {
					time.Sleep(time.Second)
				}
				return call()
			})
			if err := slow.Index.DeleteRun(w.T.Context(), w.Run("p1")); err != nil {
				w.T.Error(err)
			}
		}, 0},
		"a slow push": {func(w *World) {
			replacePlan(w)
			time.Sleep(time.Second)
			w.Push("p1", EmptyPlan, false)
		}, 0},
		"a replaced plan, whose run goes on": {func(w *World) {
			replacePlan(w)
			time.Sleep(time.Second)
			w.Put(w.Core, w.ID("p1", 0, artifact.RunLog), "log")
		}, 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			w := NewWorld(t)
			w.Push("p1", ChangingPlan, false)
			var other sync.WaitGroup
			other.Go(func() { c.meanwhile(w) })
			synctest.Wait()
			job := new(maintenance.Job)
			err := w.Maintenance.Verify(t.Context(), job)
			if got := job.Totals(); err != nil || got.Mismatched != c.want || got.Runs != 1 {
				t.Errorf("%s: got %+v and %v, want %d mismatched", name, got, err, c.want)
			}
			other.Wait()
		})
	}
}
