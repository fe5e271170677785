package views_test

import (
	"context"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/core"
	. "github.com/planstore/planstore/internal/core/coretest"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/maintenance"
	"github.com/planstore/planstore/internal/plan"
	"github.com/planstore/planstore/internal/retention"
	"github.com/planstore/planstore/internal/units"
	"github.com/planstore/planstore/internal/views"
	"github.com/planstore/planstore/pkg/api"
)

func wantTimeline(w *World, f views.TimelineFilter, want string) {
	w.T.Helper()
	for _, s := range []*core.Core{w.Core, w.Underived()} {
		if got := w.Timeline(s, f); got != want {
			w.T.Errorf("the timeline is\n%s\nwant\n%s", got, want)
		}
	}
}

func TestPlanningAgainUnderTheSameName(t *testing.T) {
	w := KeylessWorld(t)
	w.Plan("main", 0, PlanDeleting("a.first"))
	w.Apply("deploy", "main", api.Succeeded)
	w.Pass(time.Hour)
	w.WantState(api.StateApplied, "main")

	w.Record("main", 1, api.Record{Action: api.KindPlan, State: api.Running})
	w.WantState(api.StateRunning, "main")
	w.Record("main", 1, api.Record{Action: api.KindPlan, State: api.Failed})
	if got := w.WantState(api.StateFailed, "main"); got.LatestRun.Name != "main" || got.LatestRun.LatestAttempt != 1 {
		t.Errorf("the latest run is %+v", got.LatestRun)
	}

	w.Plan("main", 2, PlanDeleting("a.second"))
	w.WantState(api.StateDestroys, "main")
	w.WantHits(w.Core, views.Query{Address: "a.*", Applied: true}, "deploy:a.first*")
	wantTimeline(w, views.TimelineFilter{}, "main/2 succeeded plan current -1; main/1 failed plan; deploy/0 succeeded apply of main/0 -1; main/0 succeeded plan applied -1")
	wantTimeline(w, views.TimelineFilter{Action: api.KindApply}, "deploy/0 succeeded apply of main/0 -1")
	wantTimeline(w, views.TimelineFilter{Scope: views.Scope{Layer: &w.Layer}, Run: "main", State: api.Failed}, "main/1 failed plan")
	wantTimeline(w, views.TimelineFilter{Scope: views.Scope{Since: w.Now().Add(-90 * time.Minute), Until: w.Now().Add(-time.Second)}},
		"main/1 failed plan; deploy/0 succeeded apply of main/0 -1")
}

func TestAnUploadToAnOldRunDoesNotMakeItsPlanTheLatest(t *testing.T) {
	for name, upload := range map[string]func(*World){
		"a speculative plan": func(w *World) {
			w.Upload("old", 1, EmptyPlan)
			w.Record("old", 1, api.Record{Action: api.KindPlan, State: api.Succeeded, Speculative: true})
		},
		"a short diff":  func(w *World) { w.Put(w.Core, w.ID("old", 1, artifact.ShortDiff), "diff") },
		"a pretty plan": func(w *World) { w.Put(w.Core, w.ID("old", 0, artifact.PrettyPlan), "pretty") },
	} {
		t.Run(name, func(t *testing.T) {
			w := NewWorld(t)
			w.Upload("old", 0, EmptyPlan)
			w.Upload("new", 0, ChangingPlan)
			upload(w)
			w.WantState(api.StateDestroys, "new")
			if got, err := Latest(t.Context(), w.Core, w.Layer, artifact.PlanJSON); got != ChangingPlan {
				t.Errorf("the latest is %s, %v", got, err)
			}
		})
	}
}

func TestUploadingAPrettyPlanAgainLeavesItApplied(t *testing.T) {
	w := NewWorld(t)
	w.Put(w.Core, w.ID("p", 0, artifact.PrettyPlan), "pretty")
	w.Put(w.Core, w.ID("p", 0, artifact.PlanJSON), ChangingPlan)
	w.Put(w.Core, w.ID("a", 0, artifact.ShortDiff), "Apply Successful")
	w.Put(w.Core, w.ID("p", 0, artifact.PrettyPlan), "pretty")
	w.WantState(api.StateApplied, "p")
	w.Pass(2 * units.Day)
	w.GC(w.Core, retention.Policy{})
	if got := w.Status(w.Underived()); got.State != api.StateApplied {
		t.Errorf("after gc it is %s", got.State)
	}
}

func TestApplyingSomethingElseMakesThePlanOutdated(t *testing.T) {
	w := NewWorld(t)
	w.Plan("main-2", 0, ChangingPlan)
	w.Plan("main-3", 0, EmptyPlan)
	w.Apply("a", "main-2", api.Succeeded)
	w.WantState(api.StateOutdated, "main-3")
	w.Pass(2 * units.Day)
	w.GC(w.Core, retention.Policy{})
	w.WantState(api.StateOutdated, "main-3")

	// An apply that ends while a plan is being made may have changed what that plan read.
	w.Record("main-4", 0, api.Record{Action: api.KindPlan, State: api.Running})
	w.Record("b", 0, ApplyOf("main-3", api.Failed))
	w.Put(w.Core, w.ID("main-4", 0, artifact.PlanJSON), EmptyPlan)
	w.Record("main-4", 0, api.Record{Action: api.KindPlan, State: api.Succeeded})
	w.WantState(api.StateOutdated, "main-4")
	w.Plan("main-5", 0, EmptyPlan)
	w.WantState(api.StateNoChanges, "main-5")
}

func TestAnApplyThatNamesNoPlanAppliedAnUnknownOne(t *testing.T) {
	w := NewWorld(t)
	w.Plan("p", 0, PlanChanging(`"create"`, "a.new"))
	w.Record("destroy", 0, api.Record{Action: api.KindApply, State: api.Succeeded})
	if got := w.WantState(api.StatePending, "p"); got.Plan.Applied || !got.Plan.Outdated {
		t.Errorf("got %+v", got.Plan)
	}
	w.WantHits(w.Core, views.Query{Address: "a.new", Applied: true}, "destroy?")
}

func TestARunningApplyShowsBehindOneThatFailed(t *testing.T) {
	w := NewWorld(t)
	w.Plan("p", 0, ChangingPlan)
	w.Record("first", 0, ApplyOf("p", api.Running))
	w.Record("second", 0, ApplyOf("p", api.Failed))
	got := Must(w.Views.LayerStatus(t.Context(), w.Layer, api.OnlyRunning))
	if got == nil || !slices.Equal(got.Running, []api.PlanSource{{Run: "first"}}) {
		t.Fatalf("got %+v", got)
	}

	// Nobody watches it once it is lost, so it must say that it is back.
	w.Happen(Numbered("f", 1, 20))
	if got := w.Status(w.Core); len(got.Running) > 0 {
		t.Errorf("a lost attempt is running: %+v", got.Running)
	}
	Must(w.Logs.Append(t.Context(), w.ID("first", 0, artifact.RunLog), 0, []byte("back"), 100))
	for _, s := range []*core.Core{w.Core, w.Underived()} {
		if got := w.Status(s); len(got.Running) != 1 {
			t.Errorf("after it came back: %+v", got.Running)
		}
	}
}

func TestAnApplyEndsASeriesOfPlansWithChanges(t *testing.T) {
	for runs, want := range map[string]string{"s1 a2 s3 s4": "s3", "n1 a2 n3 a4 n5": "n1", "s1 f2 s3": "s1"} {
		w := NewWorld(t)
		w.Happen(runs)
		first := Must(ListTimeline(t.Context(), w.Core, views.TimelineFilter{Scope: views.Scope{Layer: &w.Layer}, Run: want}, 10))[0]
		if got := w.Status(w.Core).Plan.Since; !got.Equal(first.Time) {
			t.Errorf("%s: since %v, want the time of %s", runs, got, want)
		}
	}
}

func TestARunningRecordIsNeverStoredWithoutItsEntry(t *testing.T) {
	w := NewWorld(t)
	w.Plan("p", 0, ChangingPlan)
	w.Apply("deploy", "p", api.Failed)
	w.Happen("f1 f2")
	w.Pass(time.Hour)
	w.Status(w.Core)
	noEntries := w.Replica(envelope.Format{}, func(_ context.Context, op, name string, call func() error) error {
		if op == "put" && strings.HasPrefix(name, "planstore/index/") {
			return ErrInjected
		}
		return call()
	})
	if _, err := noEntries.Store.PutRecord(t.Context(), w.Run("deploy"), 1, ApplyOf("p", api.Running)); err == nil {
		t.Fatal("it was acknowledged without its entry")
	}
	w.Record("deploy", 1, ApplyOf("p", api.Running))
	w.WantState(api.StateRunning, "p")
}

func TestALateLogShowsInAQuietLayersStatus(t *testing.T) {
	w := NewWorld(t)
	w.Upload("p", 0, ChangingPlan)
	w.Pass(time.Hour)
	w.Status(w.Core)
	other := w.Replica(envelope.Format{}, nil)
	w.Put(other, w.ID("p", 0, artifact.RunLog), "late")
	if got := w.WantState(api.StateDestroys, "p"); !slices.Contains(got.LatestRun.Artifacts, api.RunLog) {
		t.Errorf("the run holds %v", got.LatestRun.Artifacts)
	}
	w.Put(other, w.ID("p", 1, artifact.RunLog), "a retry that failed")
	w.WantState(api.StateFailed, "p")
}

func TestADamagedCheckpointIsMadeAgain(t *testing.T) {
	w := KeylessWorld(t)
	w.Happen("p1 a2 " + Numbered("s", 3, 20))
	w.Pass(time.Hour)
	want := w.Status(w.Core)
	w.WantHits(w.Core, views.Query{Address: "a.p1"}, "a2:a.p1* p1:a.p1")
	for _, name := range []artifact.Checkpoint{artifact.Ledger, artifact.Status} {
		key := w.Layer.CheckpointKey(name)
		body, info, _ := w.Memory.Get(t.Context(), key, 0)
		intact := Must(io.ReadAll(body))
		for at := 0; at < len(intact); at += 97 {
			flipped := slices.Clone(intact)
			flipped[at] ^= 1
			Must(0, w.Memory.Put(t.Context(), key, blob.BytesBody(flipped), info.Meta))
			s := w.Replica(envelope.Format{}, nil)
			hits, err := Search(t.Context(), s, views.Query{Address: "a.p1"}, 100)
			if got := w.Status(s); hits != "a2:a.p1* p1:a.p1" || !reflect.DeepEqual(got, want) {
				t.Fatalf("with byte %d of %s flipped: %q, %v and %+v", at, name, hits, err, got)
			}
		}
	}
}

func TestASearchReadsLongListsOfChangesFromTheirSummaries(t *testing.T) {
	w := KeylessWorld(t)
	large := PlanChanging(`"update"`, strings.Fields(Numbered("module.with_a_long_name.resource.r", 1, 500))...)
	for _, run := range []string{"p1", "p2"} {
		w.Upload(run, 0, large)
	}
	w.Pass(time.Hour)
	w.WantHits(w.Core, views.Query{Address: "*.r77"}, "p2:module.with_a_long_name.resource.r77 p1:module.with_a_long_name.resource.r77")
	if size := Must(w.Memory.Stat(t.Context(), w.Layer.CheckpointKey(artifact.Ledger))).Size; size > 2000 {
		t.Errorf("the checkpoint takes %d bytes", size)
	}
}

func TestThePlanBeforeIsAnAttempt(t *testing.T) {
	w := KeylessWorld(t)
	w.Plan("other", 0, EmptyPlan)
	w.Happen(Numbered("f", 1, 300))
	w.Plan("main", 0, ChangingPlan)
	w.Plan("main", 1, EmptyPlan)
	w.Happen("a1")
	w.Pass(time.Hour)
	s, calls := w.Counting()
	for attempt, want := range []api.PlanSource{{Run: "other"}, {Run: "main"}} {
		for range 2 {
			calls.Store(0)
			Must(0, s.Views.Diff(t.Context(), nil, history.Selector{Layer: w.Layer, Run: new(w.Run("main")), Attempt: &attempt}, plan.Options{}, func(d *api.Diff) error {
				if d.From != want {
					t.Errorf("main/%d is compared with %v", attempt, d.From)
				}
				return nil
			}))
		}
		if calls.Load() > 20 {
			t.Errorf("comparing main/%d again took %d calls", attempt, calls.Load())
		}
	}
	for range 2 {
		calls.Store(0)
		Must(s.Views.Masking(t.Context(), w.ID("a1", 0, artifact.RunLog))).Close()
	}
	if calls.Load() > 20 {
		t.Errorf("masking the apply's log again took %d calls", calls.Load())
	}
}

func TestAnApplyIsNotInferredToHaveAppliedAPlanThatErrored(t *testing.T) {
	w := NewWorld(t)
	w.Happen("p1")
	w.Upload("broken", 0, strings.Replace(ChangingPlan, "{", `{"errored":true,`, 1))
	w.Happen("a2")
	if got := w.WantState(api.StateErrored, "broken"); got.Plan.Applied || got.LastApply.Plan != nil {
		t.Errorf("got %+v and %+v", got.Plan, got.LastApply)
	}
	w.WantHits(w.Core, views.Query{Address: "*", Applied: true}, "a2?")
}

func TestALostApplyOutdatesAPlanThoughAnotherFailedOnItsLock(t *testing.T) {
	w := KeylessWorld(t)
	w.Plan("p1", 0, ChangingPlan)
	w.Record("a1", 0, ApplyOf("p1", api.Running))
	w.Record("a2", 0, ApplyOf("p1", api.Failed))
	w.Plan("p2", 0, EmptyPlan)
	w.Pass(30 * time.Second)
	w.Record("a1", 0, ApplyOf("p1", api.Running))
	w.Pass(time.Hour)
	w.WantState(api.StateOutdated, "p2")
}

func TestAPlanSpreadOverReplicasIsNoEarlierPlaceOfTheNextAttempt(t *testing.T) {
	w := KeylessWorld(t)
	w.Put(w.Core, w.ID("main", 0, artifact.PlanBin), "PK")
	w.Put(w.Core, w.ID("main", 0, artifact.PlanJSON), PlanWithSecret("hunter2-first"))
	w.Put(w.Underived(), w.ID("main", 0, artifact.PrettyPlan), "pretty")
	w.Happen("a1")
	w.Upload("main", 1, EmptyPlan)
	if left, doubt := w.Masked("a1", "hunter2-first"); left != "" || doubt != "" {
		t.Errorf("the apply's log shows %q, with the doubt %q", left, doubt)
	}
}

func TestAJobThatFailsOverAnOldPlanDoesNotReviveIt(t *testing.T) {
	w := KeylessWorld(t)
	w.Plan("old", 0, EmptyPlan)
	w.Plan("new", 0, ChangingPlan)
	w.Pass(time.Hour)
	w.Record("old", 0, api.Record{Action: api.KindPlan, State: api.Running})
	w.Record("old", 0, api.Record{Action: api.KindPlan, State: api.Failed})
	if s := w.Status(w.Core); s.Plan.Run != "new" {
		t.Errorf("the latest plan is %s", s.Plan.Run)
	}
}

func TestAPrettyPlanIsNotMaskedByOtherPlansWhileItsOwnIsMissing(t *testing.T) {
	w := KeylessWorld(t)
	w.Plan("p", 0, PlanWithSecret("hunter2-first"))
	w.Record("p", 1, api.Record{Action: api.KindPlan, State: api.Running})
	w.Put(w.Core, w.ID("p", 1, artifact.PrettyPlan), "copy = hunter2-second")
	wantDoubt := func(name artifact.Name) {
		m := Must(w.Views.Masking(t.Context(), w.ID("p", 1, name)))
		defer m.Close()
		if m.Doubt == "" {
			t.Errorf("%s is masked with no doubt", name)
		}
	}
	wantDoubt(artifact.PrettyPlan)
	w.Pass(time.Hour)
	wantDoubt(artifact.RunLog)
}

func TestReindexDatesAFailedPlanThatAReleasedReplicaDidNotMention(t *testing.T) {
	w := KeylessWorld(t)
	w.Plan("main", 0, ChangingPlan)
	w.Apply("a1", "main", api.Succeeded)
	w.Pass(48 * time.Hour)
	before := w.KeysUnder("planstore/")
	w.Record("main", 1, api.Record{Action: api.KindPlan, State: api.Failed})
	for _, key := range w.KeysUnder("planstore/") {
		if !slices.Contains(before, key) {
			Must(0, w.Memory.Delete(t.Context(), KeyOf(key)))
		}
	}
	w.Pass(time.Hour)
	Must(0, w.Maintenance.Reindex(t.Context(), new(maintenance.Job)))
	w.WantState(api.StateFailed, "main")
}

func TestHalfAnEntryDoesNotHideAPlanFromACheckpoint(t *testing.T) {
	w := KeylessWorld(t)
	w.Plan("old", 0, EmptyPlan)
	w.Pass(time.Hour)
	half := artifact.Entry{UnixNano: w.Now().Add(2 * time.Second).UnixNano()}
	w.Put(w.Core, w.ID("new", 0, artifact.PlanJSON), ChangingPlan)
	w.Plant(w.Run("new").ByRunKey(half), "")
	w.Pass(3 * time.Second)
	w.Put(w.Core, w.ID("new", 0, artifact.PlanBin), "PK")
	w.Pass(time.Hour)
	w.WantState(api.StateDestroys, "new")
	w.WantState(api.StateDestroys, "new")
}
