package core

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/maintenance"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/internal/redact"
	"github.com/planstore/planstore/internal/retention"
	"github.com/planstore/planstore/internal/units"
	"github.com/planstore/planstore/internal/views"
	"github.com/planstore/planstore/pkg/api"
)

func (w *world) record(run string, attempt int, record api.Record) api.Record {
	w.t.Helper()
	w.pass(time.Millisecond)
	return must(w.Store.PutRecord(w.t.Context(), w.run(run), attempt, record))
}

func digestsOf(planJSON string) map[api.Artifact]string {
	return map[api.Artifact]string{
		api.PlanJSON: fmt.Sprintf("%x", sha256.Sum256([]byte(planJSON))), api.PlanBin: fmt.Sprintf("%x", sha256.Sum256([]byte("PK"+planJSON))),
	}
}

// upload stores a plan as Burrito would, an hour after the last run.
func (w *world) upload(run string, attempt int, planJSON string) {
	w.t.Helper()
	w.pass(time.Hour)
	w.put(w.Core, w.id(run, attempt, artifact.PlanJSON), planJSON)
	w.put(w.Core, w.id(run, attempt, artifact.ShortDiff), "diff of "+run)
	w.put(w.Core, w.id(run, attempt, artifact.PlanBin), "PK"+planJSON)
}

// push is upload with a record.
func (w *world) push(run, planJSON string, speculative bool) {
	w.t.Helper()
	w.upload(run, 0, planJSON)
	w.record(run, 0, api.Record{Action: api.KindPlan, State: api.Succeeded, Speculative: speculative, SHA256: digestsOf(planJSON)})
}

func applyOf(plan string, state api.RunState) api.Record {
	return api.Record{Action: api.KindApply, State: state, Plan: &api.PlanSource{Run: plan}}
}

func (w *world) apply(run, plan string, state api.RunState) {
	w.t.Helper()
	w.pass(time.Hour)
	w.record(run, 0, applyOf(plan, state))
}

func (w *world) status(s *Core) api.LayerStatus {
	w.t.Helper()
	return *must(s.Views.LayerStatus(w.t.Context(), w.layer, api.AllLayers))
}

func (w *world) wantState(state api.LayerState, plan string) api.LayerStatus {
	w.t.Helper()
	got := w.status(w.Core)
	if got.State != state || (got.Plan == nil) != (plan == "") || plan != "" && got.Plan.Run != plan {
		w.t.Errorf("the state is %s with plan %+v (%s); want %s with %q", got.State, got.Plan, got.Error, state, plan)
	}
	return got
}

// masked returns what is left of text when it is masked as a run's log, and the doubt about that.
func (w *world) masked(run, text string) (left, doubt string) {
	w.t.Helper()
	m := must(w.Views.Masking(w.t.Context(), w.id(run, 0, artifact.RunLog)))
	defer m.Close()
	var out strings.Builder
	if err := redact.Mask(&out, strings.NewReader(text), m.Secrets); err != nil {
		w.t.Fatal(err)
	}
	return strings.Join(strings.Fields(strings.ReplaceAll(out.String(), "(sensitive)", "")), " "), m.Doubt
}

func TestAnApplyUsesThePlanThatItNames(t *testing.T) {
	for _, speculative := range []bool{false, true} {
		w := newWorld(t)
		w.push("main-2", planWithSecret("mains-Zq81x"), false)
		w.push("pr-41", emptyPlan, speculative)
		w.apply("apply", "main-2", api.Succeeded)
		if speculative {
			if got := w.wantState(api.StateApplied, "main-2"); got.Plan.Inferred {
				t.Error("a recorded apply reads as inferred")
			}
		} else if got := w.wantState(api.StateOutdated, "pr-41"); got.Plan.Applied {
			t.Error("a plan that no apply names reads as applied")
		}
		if left, doubt := w.masked("apply", "mains-Zq81x"); left != "" || doubt != "" {
			t.Errorf("the apply's log shows %q, with doubt %q", left, doubt)
		}
		w.push("main-3", changingPlan, false)
		w.pass(2 * units.Day)
		w.gc(w.Core, retention.Policy{KeepApplies: retention.KeepAll})
		w.wantHistory("main-2 apply main-3")
	}
}

func TestStatesFollowTheRecords(t *testing.T) {
	w := newWorld(t)
	w.record("p1", 0, api.Record{Action: api.KindPlan, State: api.Running})
	w.wantState(api.StateRunning, "")
	w.upload("p1", 0, changingPlan)
	w.wantState(api.StateLost, "")
	if _, err := latest(t.Context(), w.Core, w.layer, artifact.PlanBin); !errors.Is(err, object.ErrNotFound) {
		t.Errorf("a plan that is not known to be whole: %v", err)
	}
	w.push("p1", changingPlan, false)
	w.wantState(api.StateDestroys, "p1")
	w.record("pr", 0, api.Record{Action: api.KindPlan, State: api.Failed, Speculative: true})
	w.wantState(api.StateDestroys, "p1")

	w.apply("a2", "p1", api.Running)
	w.pass(DefaultLostAfter - time.Second)
	must(w.Logs.Append(t.Context(), w.id("a2", 0, artifact.RunLog), 0, []byte("a sign of life"), 100))
	w.pass(DefaultLostAfter - time.Second)
	w.wantState(api.StateRunning, "p1")
	w.pass(2 * time.Second)
	if got := w.wantState(api.StateLost, "p1"); got.LatestRun.Kind != api.KindFailed || got.LastApply.State != api.Lost {
		t.Errorf("got %+v", got)
	}
	ended := w.record("a2", 0, applyOf("p1", api.Failed))
	if again := w.record("a2", 0, applyOf("p1", api.Failed)); ended.Finished.Sub(ended.Started) < DefaultLostAfter || again.Finished != ended.Finished {
		t.Errorf("it ran from %v to %v, and after a retry to %v", ended.Started, ended.Finished, again.Finished)
	}
	if got := w.wantState(api.StateFailed, "p1"); got.Plan.Applied {
		t.Error("a failed apply counts as applied")
	}

	w.push("p3", changingPlan, false)
	if got := w.wantState(api.StateDestroys, "p3"); got.LastApply.Run != "a2" || got.LastApply.State != api.Failed {
		t.Errorf("a new plan hides the failed apply: %+v", got.LastApply)
	}
	if must(w.Views.LayerStatus(t.Context(), w.layer, api.OnlyFailed)) == nil || must(w.Views.LayerStatus(t.Context(), w.layer, api.OnlyRunning)) != nil {
		t.Error("the filters are wrong")
	}
	w.happen("a4")
	if got := w.wantState(api.StateApplied, "p3"); !got.Plan.Inferred || !got.LastApply.Inferred {
		t.Errorf("a guess is not marked as one: %+v", got.Plan)
	}
}

func TestAPlanReplacedAfterItsRecord(t *testing.T) {
	w := newWorld(t)
	reviewed := planWithSecret("first-Zq81x")
	w.push("p1", reviewed, false)
	record := applyOf("p1", api.Running)
	record.SHA256 = digestsOf(reviewed)
	w.record("a2", 0, record)
	if got := w.summary(w.Core, w.id("p1", 0, artifact.PlanJSON)); got.Replaced || got.SHA256 != record.SHA256[api.PlanBin] {
		t.Errorf("got %+v", got)
	}
	w.upload("p1", 0, planWithSecret("second-Zq81x"))
	record.State = api.Succeeded
	w.record("a2", 0, record)

	if !w.summary(w.Core, w.id("p1", 0, artifact.PlanJSON)).Replaced {
		t.Error("the summary does not say that it was replaced")
	}
	w.wantState(api.StatePending, "p1")
	if _, doubt := w.masked("a2", ""); doubt == "" {
		t.Error("the other plan's secrets pass for the apply's")
	}
}

func TestAnotherAttemptDoesNotMakeAnOldPlanTheLatest(t *testing.T) {
	w := newWorld(t)
	w.push("old", changingPlan, false)
	w.push("new", emptyPlan, false)
	for _, state := range []api.RunState{api.Running, api.Failed} {
		w.record("old", 1, api.Record{Action: api.KindPlan, State: state})
		w.wantState(api.LayerState(state), "new")
	}
}

func TestAGuessMasksWithThePlansSinceTheLastApply(t *testing.T) {
	w := newWorld(t)
	var secrets []string
	for i := range 8 {
		secrets = append(secrets, fmt.Sprint("Zq81x-", i, "-value"))
		if w.upload(fmt.Sprint("p", i), 0, planWithSecret(secrets[i])); i == 0 || i == 6 || i == 7 {
			w.happen(fmt.Sprint("f", i, " a", i))
		}
	}
	text := strings.Join(secrets, " ")
	for run, want := range map[string][]string{"a0": secrets[1:], "a6": {secrets[0], secrets[1], secrets[7]}, "f7": secrets[:7]} {
		if left, doubt := w.masked(run, text); left != strings.Join(want, " ") || doubt != "" {
			t.Errorf("%s shows %q, with doubt %q; want %q", run, left, doubt, want)
		}
	}
}

func TestUploadingAPlanAgainDoesNotUnmaskItsApply(t *testing.T) {
	for attempt := range 2 {
		w := newWorld(t)
		w.happen("n0")
		w.upload("p1", 0, planWithSecret("first-Zq81x"))
		w.happen("a2")
		w.upload("p1", attempt, planWithSecret("second-Zq81x"))
		for range 2 {
			// With the first plan overwritten, nothing knows its secret any more.
			if left, doubt := w.masked("a2", "first-Zq81x"); attempt == 0 && doubt == "" || attempt == 1 && left+doubt != "" {
				t.Errorf("attempt %d: the log shows %q, with doubt %q", attempt, left, doubt)
			}
			w.pass(2 * units.Day)
			w.gc(w.Core, retention.Policy{KeepApplies: 1})
			w.wantHistory([]string{"n0 a2 p1", "a2 p1"}[attempt])
		}
	}
}

func TestANameThatComesRoundAgain(t *testing.T) {
	w := newWorld(t)
	w.upload("r", 2, changingPlan)
	w.upload("r", 0, emptyPlan)
	w.pass(time.Hour)
	w.put(w.Core, w.id("r", 2, artifact.RunLog), "a late log")
	if err := w.replica(sealed, nil).Maintenance.Rewrite(t.Context(), new(maintenance.Job), 0); err != nil {
		t.Fatal(err)
	}
	for _, run := range []*artifact.Run{nil, new(w.run("r"))} {
		if id := must(w.Index.Resolve(t.Context(), history.Selector{Layer: w.layer, Run: run}, artifact.PlanBin)); id.Attempt != 0 {
			t.Errorf("latest is %s", id)
		}
	}
	o, _, err := w.Store.OpenHighest(t.Context(), w.run("r"), artifact.PlanJSON)
	if got, err := readAll(o, err); got != emptyPlan {
		t.Errorf("Burrito gets %q, %v", got, err)
	}
}

func TestGCAndRecords(t *testing.T) {
	w := newWorld(t)
	for _, run := range []string{"m1", "m2", "m3", "m4"} {
		w.push(run, planDeleting("a."+run), false)
	}
	w.apply("failed", "m1", api.Failed)
	w.push("clean", emptyPlan, false)
	w.push("m5", changingPlan, false)
	w.record("running", 0, api.Record{Action: api.KindPlan, State: api.Running})
	for _, run := range []string{"pr1", "pr2", "pr3"} {
		w.push(run, changingPlan, true)
	}
	w.pass(2 * units.Day)
	w.record("running", 0, api.Record{Action: api.KindPlan, State: api.Running})
	w.pass(time.Second)
	w.gc(w.Core, retention.Policy{KeepPlans: 3})
	w.wantHistory("m1 failed clean m5 running pr1 pr2 pr3")
	w.gc(w.Core, retention.Policy{IdleLayers: time.Millisecond, LayerPattern: "*"})
	w.wantHistory("m1 failed m5 running pr3")
	if left := w.keysUnder("layers/team/net/pr1/"); len(left) > 0 {
		t.Errorf("left behind: %q", left)
	}
}

func TestGCKeepsARunningAttemptUntilItIsLost(t *testing.T) {
	w := newWorld(t)
	w.record("slow", 0, api.Record{Action: api.KindPlan, State: api.Running})
	w.record("newer", 0, api.Record{Action: api.KindPlan, State: api.Succeeded})
	w.pass(time.Second)
	w.gc(w.Core, retention.Policy{})
	w.wantHistory("slow newer")
	w.pass(2 * DefaultLostAfter)
	w.gc(w.Core, retention.Policy{})
	w.wantHistory("newer")
}

func TestGCKeepsAnApplyWhoseNextAttemptFailed(t *testing.T) {
	w := newWorld(t)
	w.push("p1", changingPlan, false)
	w.apply("a1", "p1", api.Succeeded)
	w.record("a1", 1, applyOf("p1", api.Failed))
	w.push("p2", planDeleting("another.thing"), false)
	w.apply("a2", "p2", api.Succeeded)
	w.pass(units.Day)
	w.gc(w.Core, retention.Policy{KeepApplies: retention.KeepAll})
	w.wantHistory("p1 a1 p2 a2")
	w.gc(w.Core, retention.Policy{})
	w.wantHistory("p2 a2")
}

func TestGCSparesAPlanWhoseApplyBeginsMeanwhile(t *testing.T) {
	w := newWorld(t)
	w.happen("p1 p2")
	w.pass(2 * units.Day)
	var once sync.Once
	w.gc(w.replica(envelope.Format{}, func(_ context.Context, op, _ string, call func() error) error {
		if op == "get" {
			once.Do(func() { w.record("a3", 0, applyOf("p1", api.Running)) })
		}
		return call()
	}), retention.Policy{})
	w.wantHistory("p1 p2 a3")
}

func TestRecordsAreEncryptedAndRewritten(t *testing.T) {
	w := newWorld(t)
	w.record("r", 0, api.Record{Action: api.KindPlan, State: api.Failed, Branch: "a-branch-name"})
	id := w.id("r", 0, artifact.Record)
	s := w.replica(sealed, nil)
	s.Objects.RequireEncryption = true
	if got := w.status(s); got.State != api.StateUnknown || !strings.Contains(got.Error, "in clear") {
		t.Errorf("with a record that is refused: %+v", got)
	}
	w.pass(2 * units.Day)
	w.rewrite(s, false)
	if h := must(s.Objects.Describe(t.Context(), id)); h.Format != sealed || w.status(s).LatestRun.Record.Branch != "a-branch-name" {
		t.Errorf("the record is %s", h.Format)
	}
}

func TestOneLayersTroubleIsNotThePages(t *testing.T) {
	w := newWorld(t)
	for _, layer := range []string{"broken", "fine", "panics"} {
		w.layer = must(testNamespace.Layer(layer))
		w.happen("p1")
	}
	s := w.replica(envelope.Format{}, func(_ context.Context, _, name string, call func() error) error {
		if strings.Contains(name, "/panics/") {
			panic("oops")
		} else if strings.Contains(name, "/broken/") {
			return errInjected
		}
		return call()
	})
	items := must(s.Views.Status(t.Context(), testNamespace, api.Destroys, views.Paging{Limit: 10})).Items
	if len(items) != 3 || items[0].State != api.StateUnknown || items[1].State != api.StateDestroys || items[2].Error != "panic: oops" {
		t.Errorf("got %+v", items)
	}
}
