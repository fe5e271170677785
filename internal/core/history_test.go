package core

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/maintenance"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/internal/parallel"
	"github.com/planstore/planstore/internal/units"
	"github.com/planstore/planstore/internal/views"
)

func TestHistoryFollowsTheLastUpload(t *testing.T) {
	w := newWorld(t)
	other := w.replica(envelope.Format{}, nil)
	w.happen("p1 a2 f3 p4")
	w.wantHistory("p1 a2 f3 p4")

	w.put(other, w.id("p1", 0, artifact.RunLog), "a late log")
	w.put(w.Core, w.id("a2", 1, artifact.RunLog), "a late log of another attempt")
	w.wantHistory("p1 a2 f3 p4")

	w.put(other, w.id("f3", 1, artifact.RunLog), "a run with only logs does move")
	w.wantHistory("p1 a2 p4 f3")

	w.put(w.Core, w.id("p1", 0, artifact.PlanBin), "again")
	w.put(other, w.id("a2", 0, artifact.ShortDiff), "again")
	w.put(w.Core, w.id("p1", 0, artifact.PlanBin), "and again at once")
	w.wantHistory("p4 f3 a2 p1")

	w.put(w.Core, w.id("x", 0, artifact.PlanJSON), "interleaved")
	w.put(w.Core, w.id("y", 0, artifact.RunLog), "interleaved")
	w.put(w.Core, w.id("x", 0, artifact.PlanBin), "interleaved")
	w.wantHistory("p4 f3 a2 p1 y x")
}

func TestARunCostsOneEntry(t *testing.T) {
	w := newWorld(t)
	s, calls := w.counting()
	w.eachFile("p1", func(id artifact.ID, text string) { w.put(s, id, text) })
	if calls.Load() != 5+2+1 {
		t.Errorf("five artifacts took %d store calls, want two for the entry and a listing for the log", calls.Load())
	}
}

func TestLatestPassesOverRunsThatLackTheArtifact(t *testing.T) {
	w := newWorld(t)
	w.happen("p1 j2 a3 f4")
	for name, want := range map[artifact.Name]string{artifact.RunLog: "log of f4", artifact.ShortDiff: "Apply Successful", artifact.PrettyPlan: "pretty"} {
		if got, err := latest(t.Context(), w.Core, w.layer, name); got != want {
			t.Errorf("latest %s = %q, %v; want %q", name, got, err, want)
		}
	}
	if got, err := latest(t.Context(), w.Core, w.layer, artifact.PlanBin); !errors.Is(err, object.ErrNotFound) {
		t.Errorf("the latest plan has no plan.bin, yet got %q, %v", got, err)
	}
}

func TestCostDoesNotGrowWithHistory(t *testing.T) {
	type cost struct{ latest, first, second int64 }
	measure := func(runs int) (c cost) {
		w := newWorld(t)
		w.happen(numbered("a", 1, runs))
		must(w.Views.Runs(t.Context(), w.layer, views.RunFilter{}, views.Paging{Limit: 1}))
		s, calls := w.counting()
		must(latest(t.Context(), s, w.layer, artifact.ShortDiff))
		c.latest = calls.Swap(0)
		page := must(s.Views.Runs(t.Context(), w.layer, views.RunFilter{}, views.Paging{Limit: 4}))
		c.first = calls.Swap(0)
		must(s.Views.Runs(t.Context(), w.layer, views.RunFilter{}, views.Paging{Limit: 4, Cursor: page.NextCursor}))
		c.second = calls.Swap(0)

		const failures = 200
		w.happen(numbered("f", 1, failures))
		must(latest(t.Context(), s, w.layer, artifact.ShortDiff))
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
	w := newWorld(t)
	w.happen(numbered("a", 1, 3000))
	must(w.Views.Runs(t.Context(), w.layer, views.RunFilter{}, views.Paging{Limit: 1}))
	s, calls := w.counting()
	const limit = 50
	for p := (views.Paging{Limit: limit}); ; {
		page := must(s.Views.Runs(t.Context(), w.layer, views.RunFilter{}, p))
		if n := calls.Swap(0); n > 2*limit+3 {
			t.Fatalf("the page from %s took %d calls", page.Items[0].Name, n)
		}
		if p.Cursor = page.NextCursor; p.Cursor == "" {
			break
		}
	}
}

func TestBurritoLayersNeedNoManualStep(t *testing.T) {
	w := newWorld(t)
	w.happenInBurrito("p9 a3 f7 p1")
	w.pass(time.Hour)
	w.plant(w.id("p9", 0, artifact.RunLog).Key(), "a late log")
	w.put(w.Core, w.id("a3", 0, artifact.RunLog), "a late log through planstore")
	w.happen("p5")
	w.wantHistory("p9 a3 f7 p1 p5")
	for _, run := range must(listRuns(t.Context(), w.Core, w.layer, 10)) {
		if run.Imported != (run.Name != "p5") {
			t.Errorf("%s: imported is %t", run.Name, run.Imported)
		}
	}

	w.happenInBurrito("p2 p9")
	w.wantHistory("p9 a3 f7 p1 p5")
	job := new(maintenance.Job)
	if err := w.Maintenance.Reindex(t.Context(), job); err != nil || job.Totals().Runs != 1 {
		t.Errorf("reindex: %+v, %v", job.Totals(), err)
	}
	w.wantHistory("p9 a3 f7 p1 p5 p2")
}

func TestOrderSurvivesLosingTheBookkeeping(t *testing.T) {
	w := newWorld(t)
	w.happen("p3 a1 f2")
	// As a copy does, this resets the times and keeps the metadata.
	if err := w.replica(envelope.Format{Compressed: true}, nil).Maintenance.Rewrite(t.Context(), new(maintenance.Job), 0); err != nil {
		t.Fatal(err)
	}
	for _, key := range w.keysUnder("planstore/") {
		if err := w.memory.Delete(t.Context(), keyOf(key)); err != nil {
			t.Fatal(err)
		}
	}
	w.wantHistory("p3 a1 f2")
}

func TestImportCrashesAtAnyStep(t *testing.T) {
	for n, crashed := int64(1), true; crashed; n++ {
		w := newWorld(t)
		w.happenInBurrito("p2 a1 f3")
		s, didCrash := w.crashingAt(envelope.Format{}, n)
		if runs, err := listRuns(t.Context(), s, w.layer, 10); err == nil && len(runs) != 3 {
			t.Fatalf("crash at call %d: a partial list %v", n, runs)
		}
		crashed = didCrash()
		w.wantHistory("p2 a1 f3")
	}
}

func TestAcknowledgedLogListsARunWhoseEntryWasLost(t *testing.T) {
	w := newWorld(t)
	w.happen("p1")
	w.wantHistory("p1")
	w.pass(time.Hour)
	s := w.replica(envelope.Format{}, func(_ context.Context, op, name string, call func() error) error {
		if op == "put" && strings.HasPrefix(name, "planstore/index/") {
			return errInjected
		}
		return call()
	})
	if _, err := s.Store.Put(t.Context(), w.id("p2", 0, artifact.PlanBin), upload("x")); err == nil {
		t.Fatal("an upload without its entry was acknowledged")
	}
	if _, err := s.Store.Put(t.Context(), w.id("p2", 0, artifact.PlanJSON), upload("x")); err == nil {
		t.Fatal("an upload rode on an entry that failed")
	}
	w.put(w.Core, w.id("p2", 0, artifact.RunLog), "log")
	w.wantHistory("p1 p2")
}

// between runs other in the middle of op, before each of its store calls in turn.
func between(t *testing.T, setUp func(*world), op func(*world, *Core), other, check func(*world)) {
	t.Helper()
	for n, reached := int64(1), true; reached; n++ {
		w := newWorld(t)
		setUp(w)
		var calls atomic.Int64
		op(w, w.replica(envelope.Format{}, func(_ context.Context, _, _ string, call func() error) error {
			if calls.Add(1) == n {
				other(w)
			}
			return call()
		}))
		if reached = calls.Load() >= n; reached {
			check(w)
		}
	}
}

func TestLatestNeverGoesBackDuringAnUpload(t *testing.T) {
	between(t,
		func(w *world) { w.happen("p1 p2"); w.wantHistory("p1 p2") },
		func(w *world, s *Core) {
			if got, err := latest(t.Context(), s, w.layer, artifact.ShortDiff); got != "diff of p2" {
				t.Errorf("got %q, %v", got, err)
			}
		},
		func(w *world) { w.put(w.Core, w.id("p2", 0, artifact.PlanBin), "again") },
		func(w *world) { w.wantHistory("p1 p2") })
}

func TestUploadRacingADeleteIsListedOrGone(t *testing.T) {
	for _, name := range []artifact.Name{artifact.RunLog, artifact.PlanBin} {
		setUp := func(w *world) { w.happen("p1"); w.wantHistory("p1"); w.pass(2 * units.Day) }
		put := func(w *world, s *Core) { w.put(s, w.id("p1", 1, name), "late") }
		remove := func(w *world, s *Core) {
			if err := s.Index.DeleteRun(t.Context(), w.run("p1")); err != nil {
				t.Error(err)
			}
		}
		check := func(w *world) {
			if len(w.keysUnder("layers/")) > 0 {
				w.wantHistory("p1")
			} else {
				w.wantHistory("")
			}
		}
		between(t, setUp, put, func(w *world) { remove(w, w.Core) }, check)
		between(t, setUp, remove, func(w *world) { put(w, w.Core) }, check)
	}
}

func TestDeleteLeavesNothing(t *testing.T) {
	w := newWorld(t)
	w.happen("p1 p10 a2")
	w.summary(w.Core, w.id("p1", 0, artifact.PlanJSON))
	w.wantHistory("p1 p10 a2")
	w.pass(2 * units.Day)
	if err := w.Index.DeleteRun(t.Context(), w.run("p1")); err != nil {
		t.Fatal(err)
	}
	w.wantHistory("p10 a2")
	if err := w.Index.DeleteLayer(t.Context(), w.layer); err != nil {
		t.Fatal(err)
	}
	w.wantHistory("")
	if keys := w.memory.Keys(); len(keys) > 0 {
		t.Errorf("left behind: %q", keys)
	}
}

func TestCursorsBelongToTheirList(t *testing.T) {
	w := newWorld(t)
	w.happen("a1 a2 a3")
	cursor := must(w.Views.Runs(t.Context(), w.layer, views.RunFilter{}, views.Paging{Limit: 1})).NextCursor
	for layer, cursor := range map[string]string{"other": cursor, "net": cursor[:len(cursor)-2]} {
		_, err := w.Views.Runs(t.Context(), must(testNamespace.Layer(layer)), views.RunFilter{}, views.Paging{Limit: 1, Cursor: cursor})
		if invalid, ok := errors.AsType[*artifact.InvalidError](err); !ok || invalid.Param != "cursor" {
			t.Errorf("layer %s: got %v", layer, err)
		}
	}
}

func TestAttemptsAreOrderedAsNumbers(t *testing.T) {
	w := newWorld(t)
	const attempts = 1100
	for n := range attempts {
		w.plant(w.id("r", n, artifact.ShortDiff).Key(), fmt.Sprint("attempt ", n))
	}
	o, _, err := w.Store.OpenHighest(t.Context(), w.run("r"), artifact.ShortDiff)
	if got, err := readAll(o, err); got != "attempt 1099" {
		t.Errorf("highest is %q, %v", got, err)
	}
	next := 0
	for p := (views.Paging{Limit: 400}); ; {
		page, _, err := w.Views.Attempts(t.Context(), history.Selector{Layer: w.layer}, p)
		for _, attempt := range page.Items {
			if attempt.Number != next {
				t.Fatalf("attempt %d stands where %d should", attempt.Number, next)
			}
			next++
		}
		if p.Cursor = page.NextCursor; err != nil || p.Cursor == "" {
			break
		}
	}
	if next != attempts {
		t.Errorf("listed %d attempts", next)
	}
}

func TestHighestShortDiffIsOneRoundTripAndNeverStale(t *testing.T) {
	w := newWorld(t)
	w.happen("p1")
	// The first two calls wait for each other, which they can only if they are made side by side.
	var together sync.WaitGroup
	var calls atomic.Int64
	together.Add(2)
	s := w.replica(envelope.Format{}, func(_ context.Context, _, _ string, call func() error) error {
		if calls.Add(1) <= 2 {
			together.Done()
			together.Wait()
		}
		return call()
	})
	want := func(text string, totalCalls int64) {
		t.Helper()
		o, _, err := s.Store.OpenHighest(t.Context(), w.run("p1"), artifact.ShortDiff)
		if got, err := readAll(o, err); got != text || text == "" && !errors.Is(err, object.ErrNotFound) || calls.Load() != totalCalls {
			t.Errorf("got %q, %v after %d calls; want %q after %d", got, err, calls.Load(), text, totalCalls)
		}
	}
	want("diff of p1", 2)
	want("diff of p1", 3)
	w.put(w.Core, w.id("p1", 0, artifact.ShortDiff), "replaced")
	want("replaced", 5)
	w.put(w.Core, w.id("p1", 7, artifact.RunLog), "a higher attempt without a short diff")
	want("", 11) // the two attempts' files are dated once
}

func TestAFullStoreCanStillBeListed(t *testing.T) {
	w := newWorld(t)
	w.happen("p1")
	full := w.replica(envelope.Format{}, func(_ context.Context, op, _ string, call func() error) error {
		if op == "put" {
			return errInjected
		}
		return call()
	})
	if got, err := latest(t.Context(), full, w.layer, artifact.ShortDiff); got != "diff of p1" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAPanicInASideCallIsAnError(t *testing.T) {
	fine, panics := func() error { return nil }, func() error { panic("oops") }
	if parallel.Both(fine, panics) == nil || parallel.Each(t.Context(), []int{1, 2}, func(context.Context, int, int) error { return panics() }) == nil {
		t.Error("a panic went unreported")
	}
}
