package maintenance_test

import (
	"context"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/core"
	. "github.com/planstore/planstore/internal/core/coretest"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/maintenance"
	"github.com/planstore/planstore/internal/retention"
	"github.com/planstore/planstore/internal/units"
	"github.com/planstore/planstore/internal/views"
	"github.com/planstore/planstore/pkg/api"
)

func TestGCSealsALogOnlyOnceItIsLost(t *testing.T) {
	w := NewWorld(t)
	Must(w.Store.PutRecord(t.Context(), w.Run("live"), 0, api.Record{Action: api.KindApply, State: api.Running}))
	Must(w.Logs.Append(t.Context(), w.LiveID(), 0, []byte("abc"), 100))
	for _, wantPieces := range []int{1, 0} {
		w.GC(w.Core, retention.Policy{OlderThan: time.Hour})
		got, err := ReadLog(t.Context(), w.Core, w.LiveID())
		if pieces := w.KeysUnder("layers/team/net/live/0/live/"); got != "abc" || len(pieces) != wantPieces {
			t.Errorf("the log is %q, %v, in pieces %q", got, err, pieces)
		}
		w.Pass(2 * core.DefaultLostAfter)
	}
	w.WantState(api.StateLost, "")
}

func TestGCAndRecords(t *testing.T) {
	w := NewWorld(t)
	for _, run := range []string{"m1", "m2", "m3", "m4"} {
		w.Push(run, PlanDeleting("a."+run), false)
	}
	w.Apply("failed", "m1", api.Failed)
	w.Push("clean", EmptyPlan, false)
	w.Push("m5", ChangingPlan, false)
	w.Record("running", 0, api.Record{Action: api.KindPlan, State: api.Running})
	for _, run := range []string{"pr1", "pr2", "pr3"} {
		w.Push(run, ChangingPlan, true)
	}
	w.Pass(2 * units.Day)
	w.Record("running", 0, api.Record{Action: api.KindPlan, State: api.Running})
	w.Pass(time.Second)
	w.GC(w.Core, retention.Policy{KeepPlans: 3})
	w.WantHistory("m1 failed clean m5 running pr1 pr2 pr3")
	w.GC(w.Core, retention.Policy{IdleLayers: time.Millisecond, LayerPattern: "*"})
	w.WantHistory("m1 failed m5 running pr3")
	if left := w.KeysUnder("layers/team/net/pr1/"); len(left) > 0 {
		t.Errorf("left behind: %q", left)
	}
}

func TestGCKeepsARunningAttemptUntilItIsLost(t *testing.T) {
	w := NewWorld(t)
	w.Record("slow", 0, api.Record{Action: api.KindPlan, State: api.Running})
	w.Record("newer", 0, api.Record{Action: api.KindPlan, State: api.Succeeded})
	w.Pass(time.Second)
	w.GC(w.Core, retention.Policy{})
	w.WantHistory("slow newer")
	w.Pass(2 * core.DefaultLostAfter)
	w.GC(w.Core, retention.Policy{})
	w.WantHistory("newer")
}

func TestGCKeepsAnApplyWhoseNextAttemptFailed(t *testing.T) {
	w := NewWorld(t)
	w.Push("p1", ChangingPlan, false)
	w.Apply("a1", "p1", api.Succeeded)
	w.Record("a1", 1, ApplyOf("p1", api.Failed))
	w.Push("p2", PlanDeleting("another.thing"), false)
	w.Apply("a2", "p2", api.Succeeded)
	w.Pass(units.Day)
	w.GC(w.Core, retention.Policy{KeepApplies: retention.KeepAll})
	w.WantHistory("p1 a1 p2 a2")
	w.GC(w.Core, retention.Policy{})
	w.WantHistory("p2 a2")
}

func TestGCSparesAPlanWhoseApplyBeginsMeanwhile(t *testing.T) {
	w := NewWorld(t)
	w.Happen("p1 p2")
	w.Pass(2 * units.Day)
	var once sync.Once
	w.GC(w.Replica(envelope.Format{}, func(_ context.Context, op, _ string, call func() error) error {
		if op == "get" {
			once.Do(func() { w.Record("a3", 0, ApplyOf("p1", api.Running)) })
		}
		return call()
	}), retention.Policy{})
	w.WantHistory("p1 p2 a3")
}

func TestGCJudgesAnApplyByTheNewestAttemptOfItsPlan(t *testing.T) {
	w := NewWorld(t)
	w.Upload("p", 1, EmptyPlan)
	w.Upload("p", 0, ChangingPlan)
	w.Happen("a1 n2 a3 n4")
	w.Pass(2 * units.Day)
	w.GC(w.Core, retention.Policy{KeepApplies: retention.KeepAll})
	if got := w.Timeline(w.Core, views.TimelineFilter{Action: api.KindApply}); !strings.Contains(got, "a1/0 succeeded apply of p/0 -1") {
		t.Errorf("the applies are %s", got)
	}
}

func TestGCKeepsAppliesThatFailedApartFromOtherFailures(t *testing.T) {
	for keep, want := range map[int]string{retention.KeepAll: "p1 partly p2 also p3 a4 f5", 1: "p2 also p3 a4 f5"} {
		w := NewWorld(t)
		w.Happen("p1")
		w.Apply("partly", "p1", api.Failed)
		w.Happen("p2")
		w.Apply("also", "p2", api.Running)
		w.Happen("p3 a4 f5")
		w.Pass(2 * units.Day)
		w.GC(w.Core, retention.Policy{KeepApplies: keep})
		w.WantHistory(want)
	}
}

func TestAKilledGCLeavesTheStatusTrue(t *testing.T) {
	for n, crashed := int64(1), true; crashed; n++ {
		w := KeylessWorld(t)
		w.Happen("s0 p1 a2 p3 s4 s5 s6 s7")
		w.Pass(2 * units.Day)
		since := w.Status(w.Core).Plan.Since
		Must(Search(t.Context(), w.Core, views.Query{Address: "*"}, 100))
		s, didCrash := w.CrashingAt(envelope.Format{}, n)
		_ = s.Maintenance.GC(t.Context(), new(maintenance.Job), retention.Policy{})
		crashed = didCrash()
		for range 2 {
			got, want := w.Status(w.Core), w.Status(w.Underived())
			if !reflect.DeepEqual(got, want) || !got.Plan.Since.Equal(since) {
				t.Fatalf("killed at call %d: %+v and %+v, want %+v and since %v", n, got.Plan, got.LastApply, want.LastApply, since)
			}
			if got, want := w.Timeline(w.Core, views.TimelineFilter{}), w.Timeline(w.Underived(), views.TimelineFilter{}); got != want {
				t.Fatalf("killed at call %d: the timeline is %s, want %s", n, got, want)
			}
			w.Pass(time.Hour)
			w.GC(w.Core, retention.Policy{})
		}
	}
}

func TestGCKeepsTheStartOfASeriesBehindAHalfDeletedPlan(t *testing.T) {
	w := NewWorld(t)
	w.Happen("p1 s2 s3 s4 s5")
	// An earlier version deleted plan.json before plan.bin.
	Must(0, w.Memory.Delete(t.Context(), w.ID("s3", 0, artifact.PlanJSON).Key()))
	w.Pass(2 * units.Day)
	w.GC(w.Core, retention.Policy{})
	w.GC(w.Core, retention.Policy{})
	w.WantHistory("s2 s5")
}

func TestGCOfRunsThatNoAnswerNeedsKeepsTheCheckpoints(t *testing.T) {
	w := KeylessWorld(t)
	w.Happen("p0 a1 " + Numbered("s", 2, 200))
	w.Pass(2 * units.Day)
	s, calls := w.Counting()
	ask := func() string {
		w.Status(s)
		return Must(Search(t.Context(), s, views.Query{Address: "a.b"}, 1000))
	}
	ask()
	w.GC(w.Core, retention.Policy{KeepPlans: 100, KeepApplies: retention.KeepAll})
	calls.Store(0)
	if hits := strings.Fields(ask()); len(hits) != 101 || calls.Load() > 20 {
		t.Errorf("%d calls for %d hits", calls.Load(), len(hits))
	}
}

func TestRetriedAppliesOfNothingDoNotPushOutOneThatDestroyed(t *testing.T) {
	w := KeylessWorld(t)
	w.Plan("p1", 0, ChangingPlan)
	w.Apply("a1", "p1", api.Succeeded)
	for _, plan := range []string{"n1", "n2", "n3"} {
		w.Plan(plan, 0, EmptyPlan)
		w.Record("a"+plan, 0, ApplyOf(plan, api.Failed))
		w.Record("a"+plan, 1, ApplyOf(plan, api.Succeeded))
	}
	w.Pass(100 * 24 * time.Hour)
	w.GC(w.Core, retention.Policy{OlderThan: time.Hour, KeepPlans: 1, KeepApplies: 3, KeepFailed: 1})
	if len(w.KeysUnder(w.Run("a1").In(artifact.Layers).String())) == 0 {
		t.Error("gc deleted the only apply that changed anything")
	}
}

func TestTidyingLeavesAPlanAboveOneThatItOvertook(t *testing.T) {
	w := KeylessWorld(t)
	w.Put(w.Core, w.ID("slow", 0, artifact.PlanJSON), ChangingPlan)
	w.Put(w.Core, w.ID("quick", 0, artifact.PlanJSON), EmptyPlan)
	w.Put(w.Core, w.ID("quick", 0, artifact.PlanBin), "PK")
	w.Put(w.Core, w.ID("slow", 0, artifact.PlanBin), "PK")
	w.Pass(time.Hour)
	w.Put(w.Core, w.ID("slow", 0, artifact.PrettyPlan), "pretty")
	w.Pass(48 * time.Hour)
	Must(0, w.Maintenance.Reindex(t.Context(), new(maintenance.Job)))
	w.WantState(api.StateDestroys, "slow")
}
