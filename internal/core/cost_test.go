package core

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/maintenance"
	"github.com/planstore/planstore/internal/retention"
	"github.com/planstore/planstore/internal/units"
	"github.com/planstore/planstore/internal/views"
	"github.com/planstore/planstore/pkg/api"
)

func keylessWorld(t *testing.T) *world {
	w := newWorld(t)
	w.keyless = true
	w.Core = w.replica(envelope.Format{}, nil)
	return w
}

func (w *world) wantLatestPlan(s *Core, run string) {
	w.t.Helper()
	if got, err := latest(w.t.Context(), s, w.layer, artifact.PlanBin); got != "PK\x03\x04"+run {
		w.t.Errorf("the latest plan is %q, %v; want that of %s", got, err, run)
	}
}

func TestTheLatestPlanIsCheapBehindManyRuns(t *testing.T) {
	for _, kind := range []string{"f", "a"} {
		w := keylessWorld(t)
		w.happen("p0 " + numbered(kind, 1, 600))
		w.wantLatestPlan(w.Core, "p0")
		fresh, calls := w.counting()
		for i := range 3 {
			if w.wantLatestPlan(fresh, "p0"); calls.Swap(0) > 10 {
				t.Errorf("request %d behind %q runs took over 10 calls", i, kind)
			}
			w.happen(fmt.Sprint(kind, 601+i))
		}
	}
}

func TestMarksAreNeverStale(t *testing.T) {
	for want, change := range map[string]func(*world){
		"p1": func(w *world) { _ = w.Index.DeleteRun(t.Context(), w.run("p2")) },
		"p1, with p2 removed behind the server's back": func(w *world) {
			for _, key := range w.keysUnder("layers/team/net/p2/") {
				_ = w.memory.Delete(t.Context(), keyOf(key))
			}
		},
		"f7, by a retry": func(w *world) {
			w.put(w.Core, w.id("f7", 1, artifact.PlanBin), "PK\x03\x04f7")
			w.happen("f98 f99")
		},
		"p9, from a replica whose clock is behind": func(w *world) {
			behind := w.replica(envelope.Format{}, nil)
			behind = New(behind.Objects, Options{Now: func() time.Time { return w.time().Add(-210 * time.Minute) }})
			w.put(behind, w.id("p9", 0, artifact.PlanBin), "PK\x03\x04p9")
		},
		"p9, imported far down": func(w *world) {
			w.pass(-30 * time.Hour)
			w.happenInBurrito("p9")
			w.pass(30 * time.Hour)
			_ = w.Maintenance.Reindex(t.Context(), new(maintenance.Job))
		},
	} {
		t.Run(want, func(t *testing.T) {
			w := keylessWorld(t)
			w.happen("p1 p2 " + numbered("f", 3, 50))
			w.pass(time.Hour)
			reader := w.replica(envelope.Format{}, nil)
			w.wantLatestPlan(reader, "p2")
			change(w)
			w.wantLatestPlan(reader, want[:2])
			w.wantLatestPlan(w.replica(envelope.Format{}, nil), want[:2])
		})
	}
}

func TestASlowUploadIsNotHiddenByAMark(t *testing.T) {
	w := keylessWorld(t)
	w.happen("p1")
	w.wantLatestPlan(w.Core, "p1")
	entered := make(chan struct{}, 8)
	w.put(w.replica(envelope.Format{}, func(_ context.Context, _, name string, call func() error) error {
		if !strings.HasSuffix(name, "plan.bin") {
			defer func() { entered <- struct{}{} }()
			return call()
		}
		<-entered
		<-entered
		w.happen("f3 f4")
		w.wantLatestPlan(w.Core, "p1")
		return call()
	}), w.id("p2", 0, artifact.PlanBin), "PK\x03\x04p2")
	w.wantLatestPlan(w.Core, "p2")
}

func TestRepeatedStatusTakesThreeCallsALayer(t *testing.T) {
	for _, runs := range []string{"p1", "p1 a2", "p1 a2 p3 a4", "p1 a2 s3 s4 s5 s6", "p1 a2 " + numbered("s", 3, 40) + " a41"} {
		w := keylessWorld(t)
		w.happen(runs)
		w.pass(time.Hour)
		s, calls := w.counting()
		w.status(s)
		w.status(s) // this one reads back the marks that the first stored
		calls.Store(0)
		if w.status(s); calls.Load() > 3 {
			t.Errorf("%.20s: %d calls", runs, calls.Load())
		}
	}
}

func TestALongSeriesCostsNoMoreThanAShortOne(t *testing.T) {
	cost := func(plans int) int64 {
		w := keylessWorld(t)
		w.happen("p0 a1 s2")
		first := w.status(w.Core).Plan.Time
		w.happen(numbered("s", 3, plans+1))
		w.pass(time.Hour)
		w.status(w.Core)
		w.happen("s9999")
		fresh, calls := w.counting()
		if got := w.status(fresh); !got.Plan.Since.Equal(first) || got.LastApply.Run != "a1" || got.Incomplete {
			t.Errorf("of %d plans: %+v and %+v, want since %v", plans, got.Plan, got.LastApply, first)
		}
		used := calls.Load()
		w.pass(2 * units.Day)
		w.gc(w.Core, retention.Policy{})
		if got := w.status(w.replica(envelope.Format{}, nil)); !got.Plan.Since.Equal(first) || got.LastApply != nil || w.status(fresh).LastApply != nil {
			t.Errorf("after gc: %+v and %+v", got.Plan, got.LastApply)
		}
		return used
	}
	if short, long := cost(5), cost(400); long > short {
		t.Errorf("%d calls for a long series, and %d for a short one", long, short)
	}
}

func TestARepeatedPageTakesOneCallARun(t *testing.T) {
	w := newWorld(t)
	w.happen(numbered("a", 1, 400))
	s, calls := w.counting()
	w.pass(time.Hour)
	must(listRuns(t.Context(), s, w.layer, 100))
	for p := (views.Paging{Limit: 100}); ; {
		calls.Store(0)
		page := must(s.Views.Runs(t.Context(), w.layer, views.RunFilter{}, p))
		if calls.Load() > 110 {
			t.Errorf("the page from %s took %d calls", page.Items[0].Name, calls.Load())
		}
		if p.Cursor = page.NextCursor; p.Cursor == "" {
			break
		}
	}

	// An upload of which only the entry is stored moves the run, and changes none of its files.
	_, _ = w.replica(envelope.Format{}, func(_ context.Context, _, name string, call func() error) error {
		if strings.HasPrefix(name, "layers/") {
			return errInjected
		}
		return call()
	}).Store.Put(t.Context(), w.id("a5", 0, artifact.ShortDiff), upload("lost"))
	first := must(w.Views.Runs(t.Context(), w.layer, views.RunFilter{}, views.Paging{Limit: 100}))
	rest := must(s.Views.Runs(t.Context(), w.layer, views.RunFilter{}, views.Paging{Limit: 1000, Cursor: first.NextCursor}))
	if first.Items[0].Name != "a5" || len(rest.Items) != 300 {
		t.Errorf("one replica lists %s first, and another %d runs after that page", first.Items[0].Name, len(rest.Items))
	}
}

func TestALongImportHoldsNobodyUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.happenInBurrito("p1 a2")
		slow := make(chan struct{})
		s := w.replica(envelope.Format{}, func(_ context.Context, op, _ string, call func() error) error {
			if op == "stat" {
				<-slow
			}
			return call()
		})
		w.happen("a3")
		if got, err := latest(t.Context(), s, w.layer, artifact.RunLog); got != "log of a3" {
			t.Errorf("a run that was just uploaded: %q, %v", got, err)
		}
		if _, err := latest(t.Context(), s, w.layer, artifact.PlanBin); !errors.Is(err, history.ErrImporting) {
			t.Errorf("an older one: %v", err)
		}
		close(slow)
		synctest.Wait()
		w.wantLatestPlan(s, "p1")
	})
}

func TestALongHistoryIsReadInTheBackground(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.happen("a0 " + numbered("s", 1, 60))
		w.pass(time.Hour)
		must(w.Views.Runs(t.Context(), w.layer, views.RunFilter{}, views.Paging{Limit: 1}))
		slow := make(chan struct{})
		s := w.replica(envelope.Format{}, func(_ context.Context, _, name string, call func() error) error {
			if strings.Contains(name, "/s5/") {
				<-slow
			}
			return call()
		})
		if got := w.status(s); !got.Incomplete || got.State != api.StateDestroys || !got.Plan.Since.IsZero() {
			t.Errorf("meanwhile: %+v with %+v", got, got.Plan)
		}
		close(slow)
		synctest.Wait()
		if got := w.status(s); got.Incomplete || got.LastApply == nil || got.Plan.Since.IsZero() {
			t.Errorf("afterwards: %+v with %+v", got, got.Plan)
		}
	})
}

func TestAPanicStrandsNoOtherUpload(t *testing.T) {
	w := newWorld(t)
	s := w.replica(envelope.Format{}, func(_ context.Context, _, name string, call func() error) error {
		if strings.HasPrefix(name, "planstore/") {
			panic("oops")
		}
		return call()
	})
	var uploads sync.WaitGroup
	for _, name := range []artifact.Name{artifact.PlanJSON, artifact.PlanBin, artifact.PrettyPlan} {
		uploads.Go(func() {
			if _, err := s.Store.Put(t.Context(), w.id("p1", 0, name), upload("x")); err == nil {
				t.Error("an upload without its entry was acknowledged")
			}
		})
	}
	uploads.Wait()
	if err := s.Index.ImportOnce(t.Context(), w.layer); err == nil {
		t.Error("a panic in an import went unreported")
	}
}

func TestReindexDropsWhatWasMarked(t *testing.T) {
	w := keylessWorld(t)
	w.happen("a1 p2 p3")
	w.pass(time.Hour)
	w.status(w.Core)
	_ = w.memory.Delete(t.Context(), w.id("a1", 0, artifact.ShortDiff).Key())
	if err := w.Maintenance.Reindex(t.Context(), new(maintenance.Job)); err != nil || w.status(w.Core).LastApply != nil {
		t.Errorf("an apply that was removed behind the server's back is still the last: %v", err)
	}
}

func TestCatchingUpWithBurrito(t *testing.T) {
	w := newWorld(t)
	w.happen("p1")
	w.wantLatestPlan(w.Core, "p1")
	w.happenInBurrito("p2")
	var said string
	job := &maintenance.Job{DryRun: true, Report: func(e api.Event) { said += e.Reason }}
	if err := w.Maintenance.GC(t.Context(), job, retention.Policy{}); err != nil || !strings.Contains(said, "history lacks 1") {
		t.Errorf("gc says %q, %v", said, err)
	}
	if runs, layer, _, err := w.Maintenance.CountUnlisted(t.Context(), 1); runs != 1 || layer != w.layer || err != nil {
		t.Errorf("found %d in %s, %v", runs, layer, err)
	}
	if err := w.Maintenance.CatchUp(t.Context(), new(maintenance.Job)); err != nil {
		t.Fatal(err)
	}
	w.wantLatestPlan(w.Core, "p2")
}

func TestASummaryWrittenDuringADeleteGoesWithIt(t *testing.T) {
	between(t,
		func(w *world) { w.happen("p1") },
		func(w *world, s *Core) { _ = s.Index.DeleteRun(t.Context(), w.run("p1")) },
		func(w *world) { _, _ = w.Views.LayerStatus(t.Context(), w.layer, api.AllLayers) },
		func(w *world) {
			if left := w.keysUnder(w.run("p1").SummaryKey(0).String()); len(left) > 0 {
				t.Errorf("left behind: %q", left)
			}
		})
}
