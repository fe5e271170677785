package core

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
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/limits"
	"github.com/planstore/planstore/internal/plan"
	"github.com/planstore/planstore/internal/views"
	"github.com/planstore/planstore/pkg/api"
)

// planWithSecret marks secret in one attribute, and copies it unmarked to another.
func planWithSecret(secret string) string {
	return fmt.Sprintf(`{"format_version":"1.2","terraform_version":"1.11.5","planned_values":{"root_module":{}},"resource_changes":[`+
		`{"address":"a.b","mode":"managed","type":"a","name":"b","change":{"actions":["create"],"before":null,`+
		`"after":{"marked":%[1]q,"copy":%[1]q},"after_sensitive":{"marked":true}}}]}`, secret)
}

func TestOnePlansSecretsNeverMaskAnother(t *testing.T) {
	var id artifact.ID
	between(t,
		func(w *world) {
			id = w.id("p1", 0, artifact.PlanJSON)
			w.put(w.Core, id, planWithSecret("first-Zq81x")+strings.Repeat(" ", 2<<20))
		},
		func(w *world, s *Core) {
			var out strings.Builder
			err := s.Views.WriteChanges(t.Context(), &out, id, plan.Options{})
			if strings.Contains(out.String(), "Zq81x") || err != nil && !errors.Is(err, envelope.ErrReplaced) {
				t.Errorf("got %s, %v", &out, err)
			}
		},
		func(w *world) { w.put(w.Core, id, planWithSecret("second-Zq81x")+strings.Repeat(" ", 2<<20)) },
		func(*world) {})
}

func TestStatusFollowsAReplacedPlan(t *testing.T) {
	w := newWorld(t)
	w.happen("n1")
	hasChanges := func() bool {
		return must(w.Views.Status(t.Context(), testNamespace, api.AllLayers, views.Paging{Limit: 1})).Items[0].Plan.HasChanges
	}
	before := hasChanges()
	w.put(w.replica(envelope.Format{}, nil), w.id("n1", 0, artifact.PlanJSON), changingPlan)
	if before || !hasChanges() {
		t.Error("the status is of the plan that was replaced")
	}
}

func TestSummaryKeptUnderOtherRulesIsNotUsed(t *testing.T) {
	w := newWorld(t)
	w.happen("p1")
	id := w.id("p1", 0, artifact.PlanJSON)
	version := must(w.memory.Stat(t.Context(), id.Key())).Version
	w.plant(id.Run.SummaryKey(0), fmt.Sprintf(`{"rules":0,"planVersion":%q,"summary":{"hasChanges":false}}`, version))
	if got := w.summary(w.Core, id); !got.HasChanges {
		t.Errorf("got %+v", got)
	}
}

func TestSummaryOfARunDeletedMeanwhileIsNotKept(t *testing.T) {
	between(t,
		func(w *world) { w.happen("p1") },
		func(w *world, s *Core) {
			_ = s.Views.Summary(t.Context(), must(s.Index.Load(t.Context(), w.run("p1"))), 0, func(*api.Summary) error { return nil })
		},
		func(w *world) {
			if err := w.Index.DeleteRun(t.Context(), w.run("p1")); err != nil {
				t.Error(err)
			}
		},
		func(w *world) {
			if left := w.keysUnder(w.run("p1").SummaryKey(0).String()); len(left) > 0 {
				t.Errorf("left behind: %q", left)
			}
		})
}

func TestLargePlansOfOneTenantLeaveRoomForAnother(t *testing.T) {
	w := newWorld(t)
	id := w.id("p1", 0, artifact.PlanJSON)
	w.put(w.Core, id, changingPlan+strings.Repeat(" ", 2<<20))
	synctest.Test(t, func(t *testing.T) {
		stalled := make(chan struct{})
		s := w.replica(envelope.Format{}, func(_ context.Context, op, _ string, call func() error) error {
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
