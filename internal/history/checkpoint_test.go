package history_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/core"
	. "github.com/planstore/planstore/internal/core/coretest"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/maintenance"
	"github.com/planstore/planstore/internal/views"
	"github.com/planstore/planstore/pkg/api"
)

func TestTheLatestPlanIsCheapBehindManyRuns(t *testing.T) {
	for _, kind := range []string{"f", "a"} {
		w := KeylessWorld(t)
		w.Happen("p0 " + Numbered(kind, 1, 600))
		w.WantLatestPlan(w.Core, "p0")
		fresh, calls := w.Counting()
		for i := range 3 {
			w.WantLatestPlan(fresh, "p0")
			if calls.Swap(0) > 10 {
				t.Errorf("request %d behind %q runs took over 10 calls", i, kind)
			}
			w.Happen(fmt.Sprint(kind, 601+i))
		}
	}
}

func TestCheckpointsAreNeverStale(t *testing.T) {
	for want, change := range map[string]func(*World){
		"p1": func(w *World) { _ = w.Index.DeleteRun(t.Context(), w.Run("p2")) },
		"p1, with p2 removed behind the server's back": func(w *World) {
			for _, key := range w.KeysUnder("layers/team/net/p2/") {
				_ = w.Memory.Delete(t.Context(), KeyOf(key))
			}
		},
		"f7, by a retry": func(w *World) {
			w.Put(w.Core, w.ID("f7", 1, artifact.PlanBin), "PK\x03\x04f7")
			w.Happen("f98 f99")
		},
		"p9, from a replica whose clock is behind": func(w *World) {
			behind := w.Replica(envelope.Format{}, nil)
			behind = core.New(behind.Objects, core.Options{Now: func() time.Time { return w.Now().Add(-210 * time.Minute) }})
			w.Put(behind, w.ID("p9", 0, artifact.PlanBin), "PK\x03\x04p9")
		},
		"p9, imported far down": func(w *World) {
			w.Pass(-30 * time.Hour)
			w.HappenInBurrito("p9")
			w.Pass(30 * time.Hour)
			_ = w.Maintenance.Reindex(t.Context(), new(maintenance.Job))
		},
	} {
		t.Run(want, func(t *testing.T) {
			w := KeylessWorld(t)
			w.Happen("p1 p2 " + Numbered("f", 3, 50))
			w.Pass(time.Hour)
			reader := w.Replica(envelope.Format{}, nil)
			w.WantLatestPlan(reader, "p2")
			change(w)
			w.WantLatestPlan(reader, want[:2])
			w.WantLatestPlan(w.Replica(envelope.Format{}, nil), want[:2])
		})
	}
}

func TestASlowUploadIsNotHiddenByACheckpoint(t *testing.T) {
	w := KeylessWorld(t)
	w.Happen("p1")
	w.WantLatestPlan(w.Core, "p1")
	entered := make(chan struct{}, 8)
	w.Put(w.Replica(envelope.Format{}, func(_ context.Context, _, name string, call func() error) error {
		if !strings.HasSuffix(name, "plan.bin") {
			defer func() { entered <- struct{}{} }()
			return call()
		}
		<-entered
		<-entered
		w.Happen("f3 f4")
		w.WantLatestPlan(w.Core, "p1")
		return call()
	}), w.ID("p2", 0, artifact.PlanBin), "PK\x03\x04p2")
	w.WantLatestPlan(w.Core, "p2")
}

func TestARepeatedPageTakesOneCallARun(t *testing.T) {
	w := NewWorld(t)
	w.Happen(Numbered("a", 1, 400))
	s, calls := w.Counting()
	w.Pass(time.Hour)
	Must(ListRuns(t.Context(), s, w.Layer, 100))
	for p := (views.Paging{Limit: 100}); ; {
		calls.Store(0)
		page := Must(s.Views.Runs(t.Context(), w.Layer, views.RunFilter{}, p))
		if calls.Load() > 110 {
			t.Errorf("the page from %s took %d calls", page.Items[0].Name, calls.Load())
		}
		p.Cursor = page.NextCursor
		if p.Cursor == "" {
			break
		}
	}

	// An upload of which only the entry is stored moves the run, and changes none of its files.
	_, _ = w.Replica(envelope.Format{}, func(_ context.Context, _, name string, call func() error) error {
		if strings.HasPrefix(name, "layers/") {
			return ErrInjected
		}
		return call()
	}).Store.Put(t.Context(), w.ID("a5", 0, artifact.ShortDiff), Upload("lost"))
	first := Must(w.Views.Runs(t.Context(), w.Layer, views.RunFilter{}, views.Paging{Limit: 100}))
	rest := Must(s.Views.Runs(t.Context(), w.Layer, views.RunFilter{}, views.Paging{Limit: 1000, Cursor: first.NextCursor}))
	if first.Items[0].Name != "a5" || len(rest.Items) != 300 {
		t.Errorf("one replica lists %s first, and another %d runs after that page", first.Items[0].Name, len(rest.Items))
	}
}

func TestALongImportHoldsNobodyUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := NewWorld(t)
		w.HappenInBurrito("p1 a2")
		slow := make(chan struct{})
		s := w.Replica(envelope.Format{}, func(_ context.Context, op, _ string, call func() error) error {
			if op == "stat" {
				<-slow
			}
			return call()
		})
		w.Happen("a3")
		if got, err := Latest(t.Context(), s, w.Layer, artifact.RunLog); got != "log of a3" {
			t.Errorf("a run that was just uploaded: %q, %v", got, err)
		}
		if _, err := Latest(t.Context(), s, w.Layer, artifact.PlanBin); !errors.Is(err, history.ErrImporting) {
			t.Errorf("an older one: %v", err)
		}
		close(slow)
		synctest.Wait()
		w.WantLatestPlan(s, "p1")
	})
}

func TestACheckpointForgetsARunWhereverItsDeletionIsKilled(t *testing.T) {
	for n := int64(1); ; n++ {
		w := KeylessWorld(t)
		w.Happen("p1")
		w.Put(w.Core, w.ID("a2", 0, artifact.ShortDiff), "Apply Successful")
		w.Pass(time.Hour)
		w.WantState(api.StateApplied, "p1")

		held := Must(w.Index.ListRun(t.Context(), w.Run("a2")))
		dying, crashed := w.CrashingAt(envelope.Format{}, n)
		_ = dying.Index.DeleteFiles(t.Context(), held)
		if got, want := w.Status(w.Core).State, w.Status(w.Underived()).State; got != want {
			t.Errorf("killed at call %d, the state is %s; want %s", n, got, want)
		}
		if !crashed() {
			return
		}
	}
}
