package history_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/core"
	. "github.com/planstore/planstore/internal/core/coretest"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/maintenance"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/internal/units"
	"github.com/planstore/planstore/internal/views"
)

func TestHistoryFollowsTheLastUpload(t *testing.T) {
	w := NewWorld(t)
	other := w.Replica(envelope.Format{}, nil)
	w.Happen("p1 a2 f3 p4")
	w.WantHistory("p1 a2 f3 p4")

	w.Put(other, w.ID("p1", 0, artifact.RunLog), "a late log")
	w.Put(w.Core, w.ID("a2", 1, artifact.RunLog), "a late log of another attempt")
	w.WantHistory("p1 a2 f3 p4")

	w.Put(other, w.ID("f3", 1, artifact.RunLog), "a run with only logs does move")
	w.WantHistory("p1 a2 p4 f3")

	w.Put(w.Core, w.ID("p1", 0, artifact.PlanBin), "again")
	w.Put(other, w.ID("a2", 0, artifact.ShortDiff), "again")
	w.Put(w.Core, w.ID("p1", 0, artifact.PlanBin), "and again at once")
	w.WantHistory("p4 f3 a2 p1")

	w.Put(w.Core, w.ID("x", 0, artifact.PlanJSON), "interleaved")
	w.Put(w.Core, w.ID("y", 0, artifact.RunLog), "interleaved")
	w.Put(w.Core, w.ID("x", 0, artifact.PlanBin), "interleaved")
	w.WantHistory("p4 f3 a2 p1 y x")
}

func TestLatestPassesOverRunsThatLackTheArtifact(t *testing.T) {
	w := NewWorld(t)
	w.Happen("p1 j2 a3 f4")
	for name, want := range map[artifact.Name]string{artifact.RunLog: "log of f4", artifact.ShortDiff: "Apply Successful", artifact.PrettyPlan: "pretty"} {
		if got, err := Latest(t.Context(), w.Core, w.Layer, name); got != want {
			t.Errorf("latest %s = %q, %v; want %q", name, got, err, want)
		}
	}
	if got, err := Latest(t.Context(), w.Core, w.Layer, artifact.PlanBin); !errors.Is(err, object.ErrNotFound) {
		t.Errorf("the latest plan has no plan.bin, yet got %q, %v", got, err)
	}
}

func TestCostDoesNotGrowWithHistory(t *testing.T) {
	type cost struct{ latest, first, second int64 }
	measure := func(runs int) (c cost) {
		w := NewWorld(t)
		w.Happen(Numbered("a", 1, runs))
		Must(w.Views.Runs(t.Context(), w.Layer, views.RunFilter{}, views.Paging{Limit: 1}))
		s, calls := w.Counting()
		Must(Latest(t.Context(), s, w.Layer, artifact.ShortDiff))
		c.latest = calls.Swap(0)
		page := Must(s.Views.Runs(t.Context(), w.Layer, views.RunFilter{}, views.Paging{Limit: 4}))
		c.first = calls.Swap(0)
		Must(s.Views.Runs(t.Context(), w.Layer, views.RunFilter{}, views.Paging{Limit: 4, Cursor: page.NextCursor}))
		c.second = calls.Swap(0)

		const failures = 200
		w.Happen(Numbered("f", 1, failures))
		Must(Latest(t.Context(), s, w.Layer, artifact.ShortDiff))
		if calls.Load() > 6+failures*3/2 {
			t.Errorf("%d calls to get past %d failed runs", calls.Load(), failures)
		}
		return c
	}
	if small, large := measure(10), measure(5000); small != large || small.latest > 6 {
		t.Errorf("store calls with 10 runs %+v, with 5,000 %+v", small, large)
	}
}

func TestDeepPagesCostNoMore(t *testing.T) {
	w := NewWorld(t)
	w.Happen(Numbered("a", 1, 3000))
	Must(w.Views.Runs(t.Context(), w.Layer, views.RunFilter{}, views.Paging{Limit: 1}))
	s, calls := w.Counting()
	const limit = 50
	for p := (views.Paging{Limit: limit}); ; {
		page := Must(s.Views.Runs(t.Context(), w.Layer, views.RunFilter{}, p))
		if n := calls.Swap(0); n > 2*limit+3 {
			t.Fatalf("the page from %s took %d calls", page.Items[0].Name, n)
		}
		p.Cursor = page.NextCursor
		if p.Cursor == "" {
			break
		}
	}
}

func TestBurritoLayersNeedNoManualStep(t *testing.T) {
	w := NewWorld(t)
	w.HappenInBurrito("p9 a3 f7 p1")
	w.Pass(time.Hour)
	w.Plant(w.ID("p9", 0, artifact.RunLog).Key(), "a late log")
	w.Put(w.Core, w.ID("a3", 0, artifact.RunLog), "a late log through planstore")
	w.Happen("p5")
	w.WantHistory("p9 a3 f7 p1 p5")
	for _, run := range Must(ListRuns(t.Context(), w.Core, w.Layer, 10)) {
		if run.Imported != (run.Name != "p5") {
			t.Errorf("%s: imported is %t", run.Name, run.Imported)
		}
	}

	w.HappenInBurrito("p2 p9")
	w.WantHistory("p9 a3 f7 p1 p5")
	job := new(maintenance.Job)
	if err := w.Maintenance.Reindex(t.Context(), job); err != nil || job.Totals().Runs != 1 {
		t.Errorf("reindex: %+v, %v", job.Totals(), err)
	}
	w.WantHistory("p9 a3 f7 p1 p5 p2")
}

func TestOrderSurvivesLosingTheBookkeeping(t *testing.T) {
	w := NewWorld(t)
	w.Happen("p3 a1 f2")
	// As a copy does, this resets the times and keeps the metadata.
	if err := w.Replica(envelope.Format{Compressed: true}, nil).Maintenance.Rewrite(t.Context(), new(maintenance.Job), 0); err != nil {
		t.Fatal(err)
	}
	for _, key := range w.KeysUnder("planstore/") {
		if err := w.Memory.Delete(t.Context(), KeyOf(key)); err != nil {
			t.Fatal(err)
		}
	}
	w.WantHistory("p3 a1 f2")
}

func TestImportCrashesAtAnyStep(t *testing.T) {
	for n, crashed := int64(1), true; crashed; n++ {
		w := NewWorld(t)
		w.HappenInBurrito("p2 a1 f3")
		s, didCrash := w.CrashingAt(envelope.Format{}, n)
		if runs, err := ListRuns(t.Context(), s, w.Layer, 10); err == nil && len(runs) != 3 {
			t.Fatalf("crash at call %d: a partial list %v", n, runs)
		}
		crashed = didCrash()
		w.WantHistory("p2 a1 f3")
	}
}

func TestAcknowledgedLogListsARunWhoseEntryWasLost(t *testing.T) {
	w := NewWorld(t)
	w.Happen("p1")
	w.WantHistory("p1")
	w.Pass(time.Hour)
	s := w.Replica(envelope.Format{}, func(_ context.Context, op, name string, call func() error) error {
		if op == "put" && strings.HasPrefix(name, "planstore/index/") {
			return ErrInjected
		}
		return call()
	})
	if _, err := s.Store.Put(t.Context(), w.ID("p2", 0, artifact.PlanBin), Upload("x")); err == nil {
		t.Fatal("an upload without its entry was acknowledged")
	}
	if _, err := s.Store.Put(t.Context(), w.ID("p2", 0, artifact.PlanJSON), Upload("x")); err == nil {
		t.Fatal("an upload rode on an entry that failed")
	}
	w.Put(w.Core, w.ID("p2", 0, artifact.RunLog), "log")
	w.WantHistory("p1 p2")
}

func TestLatestNeverGoesBackDuringAnUpload(t *testing.T) {
	Between(t,
		func(w *World) { w.Happen("p1 p2"); w.WantHistory("p1 p2") },
		func(w *World, s *core.Core) {
			if got, err := Latest(t.Context(), s, w.Layer, artifact.ShortDiff); got != "diff of p2" {
				t.Errorf("got %q, %v", got, err)
			}
		},
		func(w *World) { w.Put(w.Core, w.ID("p2", 0, artifact.PlanBin), "again") },
		func(w *World) { w.WantHistory("p1 p2") })
}

func TestUploadRacingADeleteIsListedOrGone(t *testing.T) {
	for _, name := range []artifact.Name{artifact.RunLog, artifact.PlanBin} {
		setUp := func(w *World) { w.Happen("p1"); w.WantHistory("p1"); w.Pass(2 * units.Day) }
		put := func(w *World, s *core.Core) { w.Put(s, w.ID("p1", 1, name), "late") }
		remove := func(w *World, s *core.Core) {
			if err := s.Index.DeleteRun(t.Context(), w.Run("p1")); err != nil {
				t.Error(err)
			}
		}
		check := func(w *World) {
			if len(w.KeysUnder("layers/")) > 0 {
				w.WantHistory("p1")
			} else {
				w.WantHistory("")
			}
		}
		Between(t, setUp, put, func(w *World) { remove(w, w.Core) }, check)
		Between(t, setUp, remove, func(w *World) { put(w, w.Core) }, check)
	}
}

func TestDeleteLeavesNothing(t *testing.T) {
	w := NewWorld(t)
	w.Happen("p1 p10 a2")
	w.Summary(w.Core, w.ID("p1", 0, artifact.PlanJSON))
	w.WantHistory("p1 p10 a2")
	w.Pass(2 * units.Day)
	if err := w.Index.DeleteRun(t.Context(), w.Run("p1")); err != nil {
		t.Fatal(err)
	}
	w.WantHistory("p10 a2")
	if err := w.Index.DeleteLayer(t.Context(), w.Layer); err != nil {
		t.Fatal(err)
	}
	w.WantHistory("")
	if keys := w.Memory.Keys(); len(keys) > 0 {
		t.Errorf("left behind: %q", keys)
	}
}

func TestAFullStoreCanStillBeListed(t *testing.T) {
	w := NewWorld(t)
	w.Happen("p1")
	full := w.Replica(envelope.Format{}, func(_ context.Context, op, _ string, call func() error) error {
		if op == "put" {
			return ErrInjected
		}
		return call()
	})
	if got, err := Latest(t.Context(), full, w.Layer, artifact.ShortDiff); got != "diff of p1" {
		t.Errorf("got %q, %v", got, err)
	}
}
