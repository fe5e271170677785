package views_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/core"
	. "github.com/planstore/planstore/internal/core/coretest"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/internal/retention"
	"github.com/planstore/planstore/internal/units"
	"github.com/planstore/planstore/internal/views"
	"github.com/planstore/planstore/pkg/api"
)

func TestAnApplyUsesThePlanThatItNames(t *testing.T) {
	for _, speculative := range []bool{false, true} {
		w := NewWorld(t)
		w.Push("main-2", PlanWithSecret("mains-Zq81x"), false)
		w.Push("pr-41", EmptyPlan, speculative)
		w.Apply("apply", "main-2", api.Succeeded)
		if speculative {
			if got := w.WantState(api.StateApplied, "main-2"); got.Plan.Inferred {
				t.Error("a recorded apply reads as inferred")
			}
		} else if got := w.WantState(api.StateOutdated, "pr-41"); got.Plan.Applied {
			t.Error("a plan that no apply names reads as applied")
		}
		if left, doubt := w.Masked("apply", "mains-Zq81x"); left != "" || doubt != "" {
			t.Errorf("the apply's log shows %q, with doubt %q", left, doubt)
		}
		w.Push("main-3", ChangingPlan, false)
		w.Pass(2 * units.Day)
		w.GC(w.Core, retention.Policy{KeepApplies: retention.KeepAll})
		w.WantHistory("main-2 apply main-3")
	}
}

func TestStatesFollowTheRecords(t *testing.T) {
	w := NewWorld(t)
	w.Record("p1", 0, api.Record{Action: api.KindPlan, State: api.Running})
	w.WantState(api.StateRunning, "")
	w.Upload("p1", 0, ChangingPlan)
	w.WantState(api.StateLost, "")
	if _, err := Latest(t.Context(), w.Core, w.Layer, artifact.PlanBin); !errors.Is(err, object.ErrNotFound) {
		t.Errorf("a plan that is not known to be whole: %v", err)
	}
	w.Push("p1", ChangingPlan, false)
	w.WantState(api.StateDestroys, "p1")
	w.Record("pr", 0, api.Record{Action: api.KindPlan, State: api.Failed, Speculative: true})
	w.WantState(api.StateDestroys, "p1")

	w.Apply("a2", "p1", api.Running)
	w.Pass(core.DefaultLostAfter - time.Second)
	Must(w.Logs.Append(t.Context(), w.ID("a2", 0, artifact.RunLog), 0, []byte("a sign of life"), 100))
	w.Pass(core.DefaultLostAfter - time.Second)
	w.WantState(api.StateRunning, "p1")
	w.Pass(2 * time.Second)
	if got := w.WantState(api.StateLost, "p1"); got.LatestRun.Kind != api.KindFailed || got.LastApply.State != api.Lost {
		t.Errorf("got %+v", got)
	}
	ended := w.Record("a2", 0, ApplyOf("p1", api.Failed))
	if again := w.Record("a2", 0, ApplyOf("p1", api.Failed)); ended.Finished.Sub(ended.Started) < core.DefaultLostAfter || again.Finished != ended.Finished {
		t.Errorf("it ran from %v to %v, and after a retry to %v", ended.Started, ended.Finished, again.Finished)
	}
	if got := w.WantState(api.StateFailed, "p1"); got.Plan.Applied {
		t.Error("a failed apply counts as applied")
	}

	w.Push("p3", ChangingPlan, false)
	if got := w.WantState(api.StateDestroys, "p3"); got.LastApply.Run != "a2" || got.LastApply.State != api.Failed {
		t.Errorf("a new plan hides the failed apply: %+v", got.LastApply)
	}
	if Must(w.Views.LayerStatus(t.Context(), w.Layer, api.OnlyFailed)) == nil || Must(w.Views.LayerStatus(t.Context(), w.Layer, api.OnlyRunning)) != nil {
		t.Error("the filters are wrong")
	}
	w.Happen("a4")
	if got := w.WantState(api.StateApplied, "p3"); !got.Plan.Inferred || !got.LastApply.Inferred {
		t.Errorf("a guess is not marked as one: %+v", got.Plan)
	}
}

func TestAPlanReplacedAfterItsRecord(t *testing.T) {
	w := NewWorld(t)
	reviewed := PlanWithSecret("first-Zq81x")
	w.Push("p1", reviewed, false)
	record := ApplyOf("p1", api.Running)
	record.SHA256 = DigestsOf(reviewed)
	w.Record("a2", 0, record)
	if got := w.Summary(w.Core, w.ID("p1", 0, artifact.PlanJSON)); got.Replaced || got.SHA256 != record.SHA256[api.PlanBin] {
		t.Errorf("got %+v", got)
	}
	w.Upload("p1", 0, PlanWithSecret("second-Zq81x"))
	record.State = api.Succeeded
	w.Record("a2", 0, record)

	if !w.Summary(w.Core, w.ID("p1", 0, artifact.PlanJSON)).Replaced {
		t.Error("the summary does not say that it was replaced")
	}
	w.WantState(api.StatePending, "p1")
	if _, doubt := w.Masked("a2", ""); doubt == "" {
		t.Error("the other plan's secrets pass for the apply's")
	}
}

func TestAnotherAttemptDoesNotMakeAnOldPlanTheLatest(t *testing.T) {
	w := NewWorld(t)
	w.Push("old", ChangingPlan, false)
	w.Push("new", EmptyPlan, false)
	for _, state := range []api.RunState{api.Running, api.Failed} {
		w.Record("old", 1, api.Record{Action: api.KindPlan, State: state})
		w.WantState(api.LayerState(state), "new")
	}
}

func TestAGuessMasksWithThePlansSinceTheLastApply(t *testing.T) {
	w := NewWorld(t)
	var secrets []string
	for i := range 8 {
		secrets = append(secrets, fmt.Sprint("Zq81x-", i, "-value"))
		w.Upload(fmt.Sprint("p", i), 0, PlanWithSecret(secrets[i]))
		if i == 0 || i == 6 || i == 7 {
			w.Happen(fmt.Sprint("f", i, " a", i))
		}
	}
	text := strings.Join(secrets, " ")
	for run, want := range map[string][]string{"a0": secrets[1:], "a6": {secrets[0], secrets[1], secrets[7]}, "f7": secrets[:7]} {
		if left, doubt := w.Masked(run, text); left != strings.Join(want, " ") || doubt != "" {
			t.Errorf("%s shows %q, with doubt %q; want %q", run, left, doubt, want)
		}
	}
}

func TestUploadingAPlanAgainDoesNotUnmaskItsApply(t *testing.T) {
	for attempt := range 2 {
		w := NewWorld(t)
		w.Happen("n0")
		w.Upload("p1", 0, PlanWithSecret("first-Zq81x"))
		w.Happen("a2")
		w.Upload("p1", attempt, PlanWithSecret("second-Zq81x"))
		for range 2 {
			// With the first plan overwritten, nothing knows its secret any more.
			if left, doubt := w.Masked("a2", "first-Zq81x"); attempt == 0 && doubt == "" || attempt == 1 && left+doubt != "" {
				t.Errorf("attempt %d: the log shows %q, with doubt %q", attempt, left, doubt)
			}
			w.Pass(2 * units.Day)
			w.GC(w.Core, retention.Policy{KeepApplies: 1})
			w.WantHistory([]string{"n0 a2 p1", "a2 p1"}[attempt])
		}
	}
}

func TestOneLayersTroubleIsNotThePages(t *testing.T) {
	w := NewWorld(t)
	for _, layer := range []string{"broken", "fine", "panics"} {
		w.Layer = Must(TestNamespace.Layer(layer))
		w.Happen("p1")
	}
	s := w.Replica(envelope.Format{}, func(_ context.Context, _, name string, call func() error) error {
		if strings.Contains(name, "/panics/") {
			panic("oops")
		} else if strings.Contains(name, "/broken/") {
			return ErrInjected
		}
		return call()
	})
	items := Must(s.Views.Status(t.Context(), TestNamespace, api.Destroys, views.Paging{Limit: 10})).Items
	if len(items) != 3 || items[0].State != api.StateUnknown || items[1].State != api.StateDestroys || items[2].Error != "panic: oops" {
		t.Errorf("got %+v", items)
	}
}
