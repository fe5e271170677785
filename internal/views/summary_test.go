package views_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/core"
	. "github.com/planstore/planstore/internal/core/coretest"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/limits"
	"github.com/planstore/planstore/internal/plan"
	"github.com/planstore/planstore/internal/views"
	"github.com/planstore/planstore/pkg/api"
)

func TestASummaryWrittenDuringADeleteGoesWithIt(t *testing.T) {
	Between(t,
		func(w *World) { w.Happen("p1") },
		func(w *World, s *core.Core) { _ = s.Index.DeleteRun(t.Context(), w.Run("p1")) },
		func(w *World) { _, _ = w.Views.LayerStatus(t.Context(), w.Layer, api.AllLayers) },
		func(w *World) {
			if left := w.KeysUnder(w.Run("p1").SummaryKey(0).String()); len(left) > 0 {
				t.Errorf("left behind: %q", left)
			}
		})
}

func TestOnePlansSecretsNeverMaskAnother(t *testing.T) {
	var id artifact.ID
	Between(t,
		func(w *World) {
			id = w.ID("p1", 0, artifact.PlanJSON)
			w.Put(w.Core, id, PlanWithSecret("first-Zq81x")+strings.Repeat(" ", 2<<20))
		},
		func(w *World, s *core.Core) {
			var out strings.Builder
			err := s.Views.WriteChanges(t.Context(), &out, id, plan.Options{})
			if strings.Contains(out.String(), "Zq81x") || err != nil && !errors.Is(err, envelope.ErrReplaced) {
				t.Errorf("got %s, %v", &out, err)
			}
		},
		func(w *World) { w.Put(w.Core, id, PlanWithSecret("second-Zq81x")+strings.Repeat(" ", 2<<20)) },
		func(*World) {})
}

func TestStatusFollowsAReplacedPlan(t *testing.T) {
	w := NewWorld(t)
	w.Happen("n1")
	hasChanges := func() bool {
		return Must(w.Views.Status(t.Context(), TestNamespace, api.AllLayers, views.Paging{Limit: 1})).Items[0].Plan.HasChanges
	}
	before := hasChanges()
	w.Put(w.Replica(envelope.Format{}, nil), w.ID("n1", 0, artifact.PlanJSON), ChangingPlan)
	if before || !hasChanges() {
		t.Error("the status is of the plan that was replaced")
	}
}

func TestSummaryKeptUnderOtherRulesIsNotUsed(t *testing.T) {
	w := NewWorld(t)
	w.Happen("p1")
	id := w.ID("p1", 0, artifact.PlanJSON)
	version := Must(w.Memory.Stat(t.Context(), id.Key())).Version
	w.Plant(id.Run.SummaryKey(0), fmt.Sprintf(`{"rules":0,"planVersion":%q,"summary":{"hasChanges":false}}`, version))
	if got := w.Summary(w.Core, id); !got.HasChanges {
		t.Errorf("got %+v", got)
	}
}

func TestSummaryOfARunDeletedMeanwhileIsNotKept(t *testing.T) {
	Between(t,
		func(w *World) { w.Happen("p1") },
		func(w *World, s *core.Core) {
			_ = s.Views.Summary(t.Context(), Must(s.Index.Load(t.Context(), w.Run("p1"))), 0, func(*api.Summary) error { return nil })
		},
		func(w *World) {
			if err := w.Index.DeleteRun(t.Context(), w.Run("p1")); err != nil {
				t.Error(err)
			}
		},
		func(w *World) {
			if left := w.KeysUnder(w.Run("p1").SummaryKey(0).String()); len(left) > 0 {
				t.Errorf("left behind: %q", left)
			}
		})
}

func TestLargePlansOfOneTenantLeaveRoomForAnother(t *testing.T) {
	w := NewWorld(t)
	id := w.ID("p1", 0, artifact.PlanJSON)
	w.Put(w.Core, id, ChangingPlan+strings.Repeat(" ", 2<<20))
	synctest.Test(t, func(t *testing.T) {
		stalled := make(chan struct{})
		s := w.Replica(envelope.Format{}, func(_ context.Context, op, _ string, call func() error) error {
			if op == "get" {
				<-stalled
			}
			return call()
		})
		room := limits.New(100, 100)
		greedy := room.For(t.Context(), limits.Owner{Name: "greedy"})
		var parsers sync.WaitGroup
		parsers.Go(func() { _ = s.Views.WriteChanges(greedy, io.Discard, id, plan.Options{}) })
		synctest.Wait()
		if err := s.Views.WriteChanges(greedy, io.Discard, id, plan.Options{}); !errors.Is(err, limits.ErrBusy) {
			t.Errorf("a second large plan: %v", err)
		}
		if err := w.Views.WriteChanges(room.For(t.Context(), limits.Owner{Name: "other"}), io.Discard, id, plan.Options{}); err != nil {
			t.Errorf("another tenant's: %v", err)
		}
		close(stalled)
		parsers.Wait()
	})
}
