package core

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/maintenance"
	"github.com/planstore/planstore/internal/retention"
	"github.com/planstore/planstore/internal/units"
	"github.com/planstore/planstore/internal/views"
	"github.com/planstore/planstore/pkg/api"
)

func keyOf(path string) blob.Key { return must(blob.Prefix{}.ParseKey(path)) }

func (w *world) gc(s *Core, p retention.Policy) api.Totals {
	w.t.Helper()
	job := new(maintenance.Job)
	if err := s.Maintenance.GC(w.t.Context(), job, p); err != nil {
		w.t.Error(err)
	}
	return job.Totals()
}

// wantOnly checks that the bucket holds those runs, whole, and no trace of any other.
func (w *world) wantOnly(runs string) {
	w.t.Helper()
	w.wantHistory(runs)
	names, files := strings.Fields(runs), 0
	for _, run := range names {
		files += len(filesOf(run))
	}
	if got := w.keysUnder("layers/"); len(got) != files {
		w.t.Fatalf("want %d files of %s, got %q", files, runs, got)
	}
	for _, key := range w.keysUnder("planstore/") {
		owned := func(run string) bool { return strings.HasSuffix(key, "-"+run) || strings.Contains(key, "/"+run+"/") }
		if !slices.ContainsFunc(names, owned) && (runs == "" || !strings.HasSuffix(key, artifact.CompleteName) && !strings.HasSuffix(key, "-d")) {
			w.t.Fatalf("orphan %s", key)
		}
	}
}

func TestRetentionRules(t *testing.T) {
	defaults := retention.Policy{KeepPlans: 10, KeepApplies: retention.KeepAll, KeepFailed: 10}
	for _, c := range []struct {
		name, runs, want string
		policy           retention.Policy
	}{
		{"newest of each kind", "p1 p2 p3 p4", "p3 p4", retention.Policy{KeepPlans: 2}},
		{"newest run and newest plan.bin", "p1 p2 j3 j4 f5", "p2 j4 f5", retention.Policy{}},
		{"an apply keeps its plan", "p1 p2 j3 a4 p5 p6", "p2 a4 p6", retention.Policy{KeepApplies: retention.KeepAll}},
		{"a failed run keeps its plan", "p1 f2 p3 f4 p5 p6", "p3 f4 p6", retention.Policy{KeepFailed: 1}},
		{"old applies", "p1 a2 p3 a4 p5", "p3 a4 p5", retention.Policy{KeepApplies: 1}},
		{"routine applies go with their plans", "p1 a2 n3 a4 n5 a6 n7 a8 p9", "p1 a2 n7 a8 p9", retention.Policy{KeepPlans: 2, KeepApplies: retention.KeepAll}},
		{"routine applies take no place", "p1 a2 n3 a4 p5", "p1 a2 p5", retention.Policy{KeepApplies: 1}},
		{"the newest run is a routine apply", "p0 a1 n2 a3 n4 a5 n6 a7", "n2 a3 n6 a7", retention.Policy{}},
		{"a failure keeps a routine pair", "n1 f2 a3 p4", "n1 f2 a3 p4", retention.Policy{KeepFailed: 1}},
		{"an apply with no plan before it", "a1 p2", "a1 p2", defaults},
		{"200 failures", "p1 a2 p3 p4 " + numbered("f", 5, 204), "p1 a2 p4 f203 f204", retention.Policy{KeepApplies: retention.KeepAll, KeepFailed: 2}},
		{"an apply after a change and a plan with none", "p1 p2 n3 n4 a5 p6", "p2 n4 a5 p6", retention.Policy{KeepApplies: retention.KeepAll}},
		{"the first of a series", "p1 s2 s3 f4 s5 s6", "s2 s6", retention.Policy{}},
		{"the plan that divides two series", "s1 a2 p3 p4 s5 s6 s7", "s1 a2 p4 s5 s7", retention.Policy{KeepApplies: 1}},
		{"young runs", "p1 p2 p3 p4", "p3 p4", retention.Policy{OlderThan: 2*units.Day + 90*time.Minute}},
		{"a young apply keeps its old plan", "p1 p2 p3 a4 p5", "p3 a4 p5", retention.Policy{OlderThan: 2*units.Day + 90*time.Minute}},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t)
			w.happen(c.runs)
			w.pass(2 * units.Day)

			before, dry := w.memory.Keys(), &maintenance.Job{DryRun: true}
			if err := w.Maintenance.GC(t.Context(), dry, c.policy); err != nil || !slices.Equal(w.memory.Keys(), before) {
				t.Fatalf("a dry run changed the bucket, or failed: %v", err)
			}
			files := len(w.keysUnder("layers/"))
			done, planned := w.gc(w.Core, c.policy), dry.Totals()
			w.wantOnly(c.want)
			if done.Runs != planned.Runs || done.Bytes != planned.Bytes || done.Objects != int64(files-len(w.keysUnder("layers/"))) {
				t.Errorf("did %+v after planning %+v", done, planned)
			}
		})
	}
}

const (
	mixedRuns = "p1 a2 n3 a4 p5 f6 p7 a8 n9 a10 j11 p12 f13"
	mixedKept = "p7 a8 p12 f13"
)

var mixedPolicy = retention.Policy{KeepApplies: 1, IncludeImported: true}

func mixedWorld(t *testing.T) *world {
	w := newWorld(t)
	w.happen(mixedRuns)
	w.wantHistory(mixedRuns)
	w.pass(2 * units.Day)
	return w
}

func TestGCInterruptedAtAnyCall(t *testing.T) {
	idle := retention.Policy{KeepApplies: retention.KeepAll, IdleLayers: units.Day, LayerPattern: "n*"}
	for want, policy := range map[string]retention.Policy{mixedKept: mixedPolicy, "": idle} {
		for n, crashed := int64(1), true; crashed; n++ {
			w := mixedWorld(t)
			s, didCrash := w.crashingAt(envelope.Format{}, n)
			job := new(maintenance.Job)
			err := s.Maintenance.GC(t.Context(), job, policy)
			if crashed = didCrash(); crashed && err == nil && job.Totals().Failed == 0 {
				t.Fatalf("crash at call %d went unreported", n)
			}
			for _, run := range must(listRuns(t.Context(), w.Core, w.layer, 100)) {
				var held artifact.Set
				for name := range filesOf(run.Name) {
					held |= name.Set()
				}
				if run.Kind != history.KindOf(held, nil) {
					t.Fatalf("crash at call %d turned %s into a %s run", n, run.Name, run.Kind)
				}
			}
			w.gc(w.Core, policy)
			w.wantOnly(want)
		}
	}
}

func TestGCTwiceAtOnce(t *testing.T) {
	setUp := func(w *world) { w.happen(mixedRuns); w.pass(2 * units.Day) }
	settle := func(w *world) { w.gc(w.Core, mixedPolicy); w.wantOnly(mixedKept) }
	between(t, setUp, func(w *world, s *Core) { w.gc(s, mixedPolicy) }, func(w *world) { w.gc(w.Core, mixedPolicy) }, settle)
	for range 20 {
		w := mixedWorld(t)
		var group sync.WaitGroup
		for range 3 {
			group.Go(func() { w.gc(w.replica(envelope.Format{}, nil), mixedPolicy) })
		}
		group.Wait()
		settle(w)
	}
}

func TestGCSparesARunWrittenAfterTheScan(t *testing.T) {
	for name, policy := range map[string]retention.Policy{"by age": {}, "idle": {IdleLayers: units.Day, LayerPattern: "*"}} {
		w := newWorld(t)
		w.happen("p1 p2 a3 p4")
		w.pass(2 * units.Day)
		w.gc(w.replica(envelope.Format{}, func(_ context.Context, op, folder string, call func() error) error {
			if op == "list" && folder == w.layer.In(artifact.ByRun).String() {
				w.put(w.Core, w.id("a3", 0, artifact.RunLog), "log of a3, at last")
			}
			return call()
		}), policy)
		t.Log(name)
		w.wantOnly("p2 a3 p4")
	}
}

func TestGCAndImportedRuns(t *testing.T) {
	w := newWorld(t)
	w.happen("p1 p2")
	w.happenInBurrito("p3 p4 p5") // as a bucket copy dates them
	w.pass(2 * units.Day)
	if totals := w.gc(w.Core, retention.Policy{}); totals.ImportedLeft != 2 {
		t.Errorf("totals %+v, want 2 imported runs left", totals)
	}
	w.wantOnly("p2 p3 p4 p5")
	w.gc(w.Core, retention.Policy{IncludeImported: true})
	w.wantOnly("p5")
}

func TestGCDoesNotTrustTheIndex(t *testing.T) {
	w := newWorld(t)
	w.happen("p1 p2 p3")
	w.wantHistory("p1 p2 p3")
	w.happenInBurrito("p1") // the name came round again while planstore was away
	w.pass(2 * units.Day)
	w.gc(w.Core, retention.Policy{IncludeImported: true})
	w.wantOnly("p1 p3")
}

func TestGCGoesByOriginalTimes(t *testing.T) {
	w := newWorld(t)
	w.happen("p3 p2 p1")
	w.pass(40 * units.Day)
	if err := w.replica(envelope.Format{Compressed: true}, nil).Maintenance.Rewrite(t.Context(), new(maintenance.Job), units.Day); err != nil {
		t.Fatal(err)
	}
	w.gc(w.Core, retention.Policy{OlderThan: 30 * units.Day})
	w.wantOnly("p1")
}

func TestAnUnreadablePlanOnlyMakesItsApplyNotRoutine(t *testing.T) {
	w := newWorld(t)
	w.happen("p0 a1 n2")
	w.plant(w.id("n2", 0, artifact.PlanJSON).Key(), strings.Repeat("\xff\x01", 32))
	w.happen("a3 p4 p5")
	w.pass(2 * units.Day)
	if totals := w.gc(w.Core, retention.Policy{KeepApplies: 1}); totals.Failed != 0 {
		t.Errorf("totals %+v", totals)
	}
	w.wantHistory("n2 a3 p5")
}

func TestGCIdleLayers(t *testing.T) {
	w := newWorld(t)
	in := func(layer string) *world { w.layer = must(testNamespace.Layer(layer)); return w }
	in("net").happen("p1")
	in("net-pr-1").happen("p1 a2")
	in("net-pr-2").happen("p1")
	in("net-pr-3").happenInBurrito("p1")
	w.pass(10 * units.Day)
	w.put(w.Core, in("net-pr-2").id("p1", 0, artifact.RunLog), "a late log is a write")
	totals := w.gc(w.Core, retention.Policy{OlderThan: 30 * units.Day, IdleLayers: 7 * units.Day, LayerPattern: "*-pr-*"})
	got := must(w.Views.Layers(t.Context(), testNamespace, views.Paging{Limit: 10})).Items
	if want := []api.Layer{{Name: "net"}, {Name: "net-pr-2"}, {Name: "net-pr-3"}}; !slices.Equal(got, want) || totals.ImportedLeft != 1 {
		t.Errorf("left %v, with totals %+v", got, totals)
	}
}

func TestGCOldBundles(t *testing.T) {
	w := newWorld(t)
	repo := must(testNamespace.Repository("name", "infra"))
	for _, b := range []struct {
		ref, revision string
		thenDays      time.Duration
	}{{"main/x", "only", 1}, {"main", "z", 1}, {"main", "y", 20}, {"main", "x", 1}} {
		must(w.Store.PutBundle(t.Context(), must(repo.Bundle(b.ref, b.revision)), upload("bundle")))
		w.pass(b.thenDays * units.Day)
	}
	w.gc(w.Core, retention.Policy{})
	if got := w.keysUnder("repositories/"); len(got) != 4 {
		t.Fatalf("without the option, left %q", got)
	}
	totals := w.gc(w.Core, retention.Policy{OldBundles: new(7 * units.Day)})
	const dir = "repositories/team/infra/main/"
	want := []string{dir + "x.gitbundle", dir + "x/only.gitbundle", dir + "y.gitbundle"}
	if got := w.keysUnder("repositories/"); !slices.Equal(got, want) || totals.Bundles != 1 {
		t.Errorf("left %q, with totals %+v", got, totals)
	}
}

func TestGCClearsBookkeepingOnceItIsStale(t *testing.T) {
	w := newWorld(t)
	w.happen("p1 p2 p2")
	if err := errors.Join(w.Index.DeleteRun(t.Context(), w.run("p1")), maintenance.NewProbe(w.memory).Put(t.Context())); err != nil {
		t.Fatal(err)
	}
	w.gc(w.Core, retention.Policy{})
	if got := w.keysUnder("planstore/"); len(got) != 3*2+2 {
		t.Fatalf("young entries and probes must stay, got %q", got)
	}
	w.pass(2 * units.Day)
	w.gc(w.Core, retention.Policy{})
	if got := w.keysUnder("planstore/"); len(got) != 2*2+1 {
		t.Errorf("want the first and the last entry and the note of the deletion, got %q", got)
	}
	w.wantOnly("p2")
}

func TestGCIsNotMisledByAFailedUpload(t *testing.T) {
	w := newWorld(t)
	w.put(w.Core, w.id("old", 0, artifact.PlanBin), "old")
	w.put(w.Core, w.id("new", 0, artifact.PlanBin), "new")
	w.pass(time.Millisecond)
	_, err := w.replica(envelope.Format{}, func(_ context.Context, _, name string, call func() error) error {
		if strings.HasPrefix(name, "layers/") {
			return errInjected
		}
		return call()
	}).Store.Put(t.Context(), w.id("old", 1, artifact.PlanBin), upload("lost"))
	if err == nil {
		t.Fatal("the upload did not fail")
	}
	w.gc(w.Core, retention.Policy{KeepPlans: 1})
	w.wantHistory("new old")
}

func TestGCIsNotMisledByANameThatCameRoundAgain(t *testing.T) {
	w := newWorld(t)
	w.happen("p0 p1 p2")
	w.pass(time.Hour)
	w.put(w.Core, w.id("p1", 0, artifact.ShortDiff), "Apply Successful")
	w.gc(w.Core, retention.Policy{KeepPlans: 1})
	w.wantHistory("p2 p1")
}
