package views_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	. "github.com/planstore/planstore/internal/core/coretest"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/retention"
	"github.com/planstore/planstore/internal/units"
	"github.com/planstore/planstore/internal/views"
	"github.com/planstore/planstore/pkg/api"
)

func TestAQuietLayersStatusTakesOneCallAndItsSearchTwo(t *testing.T) {
	for _, runs := range []string{"p1", "p1 a2", "p1 a2 p3 a4", "p1 a2 s3 s4 s5 s6", "p1 a2 " + Numbered("s", 3, 40) + " a41"} {
		w := KeylessWorld(t)
		w.Happen(runs)
		w.Pass(time.Hour)
		s, calls := w.Counting()
		w.Status(s)
		calls.Store(0)
		w.Status(s)
		if n := calls.Load(); n != 1 {
			t.Errorf("%.20s: %d calls for the status", runs, n)
		}
		q := views.Query{Scope: views.Scope{Layer: &w.Layer}, Address: "a.*"}
		Must(Search(t.Context(), s, q, 100))
		calls.Store(0)
		if hits := Must(Search(t.Context(), s, q, 100)); hits == "" || calls.Load() != 2 {
			t.Errorf("%.20s: %d calls to find %q", runs, calls.Load(), hits)
		}
	}
}

func TestALongSeriesCostsNoMoreThanAShortOne(t *testing.T) {
	cost := func(plans int) int64 {
		w := KeylessWorld(t)
		w.Happen("p0 a1 s2")
		first := w.Status(w.Core).Plan.Time
		w.Happen(Numbered("s", 3, plans+1))
		w.Pass(time.Hour)
		w.Status(w.Core)
		w.Happen("s9999")
		fresh, calls := w.Counting()
		if got := w.Status(fresh); !got.Plan.Since.Equal(first) || got.LastApply.Run != "a1" || got.Incomplete {
			t.Errorf("of %d plans: %+v and %+v, want since %v", plans, got.Plan, got.LastApply, first)
		}
		used := calls.Load()
		w.Pass(2 * units.Day)
		w.GC(w.Core, retention.Policy{})
		if got := w.Status(w.Replica(envelope.Format{}, nil)); !got.Plan.Since.Equal(first) || got.LastApply != nil || w.Status(fresh).LastApply != nil {
			t.Errorf("after gc: %+v and %+v", got.Plan, got.LastApply)
		}
		return used
	}
	if short, long := cost(5), cost(400); long > short {
		t.Errorf("%d calls for a long series, and %d for a short one", long, short)
	}
}

func TestALongHistoryIsReadInTheBackground(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := NewWorld(t)
		w.Happen("a0 " + Numbered("s", 1, 60))
		w.Pass(time.Hour)
		Must(w.Views.Runs(t.Context(), w.Layer, views.RunFilter{}, views.Paging{Limit: 1}))
		slow := make(chan struct{})
		s := w.Replica(envelope.Format{}, func(_ context.Context, _, name string, call func() error) error {
			if strings.Contains(name, "/s5/") {
				<-slow
			}
			return call()
		})
		if got := w.Status(s); !got.Incomplete || got.State != api.StateDestroys || !got.Plan.Since.IsZero() {
			t.Errorf("meanwhile: %+v with %+v", got, got.Plan)
		}
		close(slow)
		synctest.Wait()
		if got := w.Status(s); got.Incomplete || got.LastApply == nil || got.Plan.Since.IsZero() {
			t.Errorf("afterwards: %+v with %+v", got, got.Plan)
		}
	})
}

func TestCursorsBelongToTheirList(t *testing.T) {
	w := NewWorld(t)
	w.Happen("a1 a2 a3")
	cursor := Must(w.Views.Runs(t.Context(), w.Layer, views.RunFilter{}, views.Paging{Limit: 1})).NextCursor
	for layer, cursor := range map[string]string{"other": cursor, "net": cursor[:len(cursor)-2]} {
		_, err := w.Views.Runs(t.Context(), Must(TestNamespace.Layer(layer)), views.RunFilter{}, views.Paging{Limit: 1, Cursor: cursor})
		if invalid, ok := errors.AsType[*artifact.InvalidError](err); !ok || invalid.Param != "cursor" {
			t.Errorf("layer %s: got %v", layer, err)
		}
	}
}

func TestStatus(t *testing.T) {
	w := NewWorld(t)
	for layer, runs := range map[string]string{"applied": "p1 f2 a3 f4", "pending": "p1 a2 p3 f4", "clean": "n1", "never": "f1", "odd": "p1"} {
		w.Layer = Must(TestNamespace.Layer(layer))
		w.Happen(runs)
	}
	w.Layer = Must(TestNamespace.Layer("odd"))
	w.Put(w.Core, w.ID("p1", 0, artifact.PlanJSON), "not a plan")

	for filter, want := range map[api.StatusFilter]string{api.AllLayers: "applied clean never odd pending", api.Pending: "odd pending", api.Destroys: "odd pending"} {
		var names []string
		for p := (views.Paging{Limit: 2}); ; {
			page := Must(w.Views.Status(t.Context(), TestNamespace, filter, p))
			for _, status := range page.Items {
				names = append(names, status.Name)
			}
			p.Cursor = page.NextCursor
			if p.Cursor == "" {
				break
			}
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("filter %q gives %q, want %q", filter, got, want)
		}
	}

	fresh := w.Replica(envelope.Format{}, func(_ context.Context, op, name string, call func() error) error {
		if op == "get" && strings.HasSuffix(name, "plan.json") {
			t.Errorf("a repeated status read %s", name)
		}
		return call()
	})
	items := Must(fresh.Views.Status(t.Context(), TestNamespace, api.AllLayers, views.Paging{Limit: 10})).Items
	if got := items[0]; got.LatestRun.Name != "f4" || got.Plan.Run != "p1" || !got.Plan.Applied || got.Plan.Destroy != 1 {
		t.Errorf("applied: %+v with plan %+v", got, got.Plan)
	}
	if items[1].ShortDiff != "diff of n1" || items[2].Plan != nil || items[3].Plan.Error == "" {
		t.Errorf("got %+v", items[1:])
	}
}

func TestSummaryFollowsItsPlanAndItsEncryption(t *testing.T) {
	w := NewWorld(t)
	id := w.ID("p1", 0, artifact.PlanJSON)
	w.Happen("p1")
	w.Summary(w.Core, id)

	encrypting := w.Replica(envelope.Format{Cipher: envelope.Age}, nil)
	if got := w.Summary(encrypting, id); got.Destroy != 1 || got.Run != "p1" {
		t.Errorf("got %+v", got)
	}
	if h := Must(w.Objects.Codec.Describe(t.Context(), w.Memory, id.Run.SummaryKey(0))); h.Format.Cipher != envelope.Age {
		t.Errorf("the kept summary is %s", h.Format)
	}
	w.Put(w.Core, id, EmptyPlan)
	if got := w.Summary(encrypting, id); got.HasChanges {
		t.Error("the summary is of the plan that was replaced")
	}
}

func TestSummaryOfAnEncryptedPlanIsNeverKeptInClear(t *testing.T) {
	w := NewWorld(t)
	id := w.ID("p1", 0, artifact.PlanJSON)
	w.Put(w.Replica(Sealed, nil), id, ChangingPlan)
	if got := w.Summary(w.Core, id); got.Destroy != 1 || len(w.KeysUnder(id.Run.SummaryKey(0).String())) > 0 {
		t.Errorf("got %+v, with keys %q", got, w.Memory.Keys())
	}
}
