package core

import (
	"context"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/maintenance"
)

func TestVerifyReportsOnlyAMismatchThatLasts(t *testing.T) {
	replacePlan := func(w *world) { w.put(w.Core, w.id("p1", 0, artifact.PlanJSON), emptyPlan) }
	for name, c := range map[string]struct {
		meanwhile func(w *world)
		want      int64
	}{
		"a slow delete": {func(w *world) {
			slow := w.replica(envelope.Format{}, func(_ context.Context, op, key string, call func() error) error {
				if op == "delete" && strings.HasSuffix(key, w.id("p1", 0, artifact.Record).Key().String()) {
					time.Sleep(time.Second)
				}
				return call()
			})
			if err := slow.Index.DeleteRun(w.t.Context(), w.run("p1")); err != nil {
				w.t.Error(err)
			}
		}, 0},
		"a slow push": {func(w *world) {
			replacePlan(w)
			time.Sleep(time.Second)
			w.push("p1", emptyPlan, false)
		}, 0},
		"a replaced plan, whose run goes on": {func(w *world) {
			replacePlan(w)
			time.Sleep(time.Second)
			w.put(w.Core, w.id("p1", 0, artifact.RunLog), "log")
		}, 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t)
			w.push("p1", changingPlan, false)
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
