package maintenance_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/core"
	. "github.com/planstore/planstore/internal/core/coretest"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/maintenance"
	"github.com/planstore/planstore/internal/retention"
	"github.com/planstore/planstore/internal/units"
	"github.com/planstore/planstore/internal/views"
	"github.com/planstore/planstore/pkg/api"
)

// wantOnly checks that the bucket holds those runs, whole, and no trace of any other.
func wantOnly(w *World, runs string) {
	w.T.Helper()
	w.WantHistory(runs)
	names, files := strings.Fields(runs), 0
	for _, run := range names {
		files += len(FilesOf(run))
	}
	if got := w.KeysUnder("layers/"); len(got) != files {
		w.T.Fatalf("want %d files of %s, got %q", files, runs, got)
	}
	for _, key := range w.KeysUnder("planstore/") {
		owned := func(run string) bool { return strings.HasSuffix(key, "-"+run) || strings.Contains(key, "/"+run+"/") }
		if !slices.ContainsFunc(names, owned) && (runs == "" || !strings.HasSuffix(key, artifact.CompleteName) && !strings.HasSuffix(key, "-d")) {
			w.T.Fatalf("orphan %s", key)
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
		{"200 failures", "p1 a2 p3 p4 " + Numbered("f", 5, 204), "p1 a2 p4 f203 f204", retention.Policy{KeepApplies: retention.KeepAll, KeepFailed: 2}},
		{"an apply after a change and a plan with none", "p1 p2 n3 n4 a5 p6", "p2 n4 a5 p6", retention.Policy{KeepApplies: retention.KeepAll}},
		{"the first of a series", "p1 s2 s3 f4 s5 s6", "s2 s6", retention.Policy{}},
		{"the plan that divides two series", "s1 a2 p3 p4 s5 s6 s7", "s1 a2 p4 s5 s7", retention.Policy{KeepApplies: 1}},
		{"young runs", "p1 p2 p3 p4", "p3 p4", retention.Policy{OlderThan: 2*units.Day + 90*time.Minute}},
		{"a young apply keeps its old plan", "p1 p2 p3 a4 p5", "p3 a4 p5", retention.Policy{OlderThan: 2*units.Day + 90*time.Minute}},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := NewWorld(t)
			w.Happen(c.runs)
			w.Pass(2 * units.Day)

			before, dry := w.Memory.Keys(), &maintenance.Job{DryRun: true}
			if err := w.Maintenance.GC(t.Context(), dry, c.policy); err != nil || !slices.Equal(w.Memory.Keys(), before) {
				t.Fatalf("a dry run changed the bucket, or failed: %v", err)
			}
			files := len(w.KeysUnder("layers/"))
			done, planned := w.GC(w.Core, c.policy), dry.Totals()
			wantOnly(w, c.want)
			if done.Runs != planned.Runs || done.Bytes != planned.Bytes || done.Objects != int64(files-len(w.KeysUnder("layers/"))) {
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

func mixedWorld(t *testing.T) *World {
	w := NewWorld(t)
	w.Happen(mixedRuns)
	w.WantHistory(mixedRuns)
	w.Pass(2 * units.Day)
	return w
}

func TestGCInterruptedAtAnyCall(t *testing.T) {
	idle := retention.Policy{KeepApplies: retention.KeepAll, IdleLayers: units.Day, LayerPattern: "n*"}
	for want, policy := range map[string]retention.Policy{mixedKept: mixedPolicy, "": idle} {
		for n, crashed := int64(1), true; crashed; n++ {
			w := mixedWorld(t)
			s, didCrash := w.CrashingAt(envelope.Format{}, n)
			job := new(maintenance.Job)
			err := s.Maintenance.GC(t.Context(), job, policy)
			crashed = didCrash()
			if crashed && err == nil && job.Totals().Failed == 0 {
				t.Fatalf("crash at call %d went unreported", n)
			}
			for _, run := range Must(ListRuns(t.Context(), w.Core, w.Layer, 100)) {
				var held artifact.Set
				for name := range FilesOf(run.Name) {
					held |= name.Set()
				}
				if run.Kind != history.KindOf(held, nil) {
					t.Fatalf("crash at call %d turned %s into a %s run", n, run.Name, run.Kind)
				}
			}
			w.GC(w.Core, policy)
			wantOnly(w, want)
		}
	}
}

func TestGCTwiceAtOnce(t *testing.T) {
	setUp := func(w *World) { w.Happen(mixedRuns); w.Pass(2 * units.Day) }
	settle := func(w *World) { w.GC(w.Core, mixedPolicy); wantOnly(w, mixedKept) }
	Between(t, setUp, func(w *World, s *core.Core) { w.GC(s, mixedPolicy) }, func(w *World) { w.GC(w.Core, mixedPolicy) }, settle)
	for range 20 {
		w := mixedWorld(t)
		var group sync.WaitGroup
		for range 3 {
			group.Go(func() { w.GC(w.Replica(envelope.Format{}, nil), mixedPolicy) })
		}
		group.Wait()
		settle(w)
	}
}

func TestGCSparesARunWrittenAfterTheScan(t *testing.T) {
	for name, policy := range map[string]retention.Policy{"by age": {}, "idle": {IdleLayers: units.Day, LayerPattern: "*"}} {
		w := NewWorld(t)
		w.Happen("p1 p2 a3 p4")
		w.Pass(2 * units.Day)
		w.GC(w.Replica(envelope.Format{}, func(_ context.Context, op, folder string, call func() error) error {
			if op == "list" && folder == w.Layer.In(artifact.ByRun).String() {
				w.Put(w.Core, w.ID("a3", 0, artifact.RunLog), "log of a3, at last")
			}
			return call()
		}), policy)
		t.Log(name)
		wantOnly(w, "p2 a3 p4")
	}
}

func TestGCAndImportedRuns(t *testing.T) {
	w := NewWorld(t)
	w.Happen("p1 p2")
	w.HappenInBurrito("p3 p4 p5") // as a bucket copy dates them
	w.Pass(2 * units.Day)
	if totals := w.GC(w.Core, retention.Policy{}); totals.ImportedLeft != 2 {
		t.Errorf("totals %+v, want 2 imported runs left", totals)
	}
	wantOnly(w, "p2 p3 p4 p5")
	w.GC(w.Core, retention.Policy{IncludeImported: true})
	wantOnly(w, "p5")
}

func TestGCDoesNotTrustTheIndex(t *testing.T) {
	w := NewWorld(t)
	w.Happen("p1 p2 p3")
	w.WantHistory("p1 p2 p3")
	w.HappenInBurrito("p1") // the name came round again while planstore was away
	w.Pass(2 * units.Day)
	w.GC(w.Core, retention.Policy{IncludeImported: true})
	wantOnly(w, "p1 p3")
}

func TestGCGoesByOriginalTimes(t *testing.T) {
	w := NewWorld(t)
	w.Happen("p3 p2 p1")
	w.Pass(40 * units.Day)
	if err := w.Replica(envelope.Format{Compressed: true}, nil).Maintenance.Rewrite(t.Context(), new(maintenance.Job), units.Day); err != nil {
		t.Fatal(err)
	}
	w.GC(w.Core, retention.Policy{OlderThan: 30 * units.Day})
	wantOnly(w, "p1")
}

func TestAnUnreadablePlanOnlyMakesItsApplyNotRoutine(t *testing.T) {
	w := NewWorld(t)
	w.Happen("p0 a1 n2")
	w.Plant(w.ID("n2", 0, artifact.PlanJSON).Key(), strings.Repeat("\xff\x01", 32))
	w.Happen("a3 p4 p5")
	w.Pass(2 * units.Day)
	if totals := w.GC(w.Core, retention.Policy{KeepApplies: 1}); totals.Failed != 0 {
		t.Errorf("totals %+v", totals)
	}
	w.WantHistory("n2 a3 p5")
}

func TestGCIdleLayers(t *testing.T) {
	w := NewWorld(t)
	in := func(layer string) *World { w.Layer = Must(TestNamespace.Layer(layer)); return w }
	in("net").Happen("p1")
	in("net-pr-1").Happen("p1 a2")
	in("net-pr-2").Happen("p1")
	in("net-pr-3").HappenInBurrito("p1")
	w.Pass(10 * units.Day)
	w.Put(w.Core, in("net-pr-2").ID("p1", 0, artifact.RunLog), "a late log is a write")
	totals := w.GC(w.Core, retention.Policy{OlderThan: 30 * units.Day, IdleLayers: 7 * units.Day, LayerPattern: "*-pr-*"})
	got := Must(w.Views.Layers(t.Context(), TestNamespace, views.Paging{Limit: 10})).Items
	if want := []api.Layer{{Name: "net"}, {Name: "net-pr-2"}, {Name: "net-pr-3"}}; !slices.Equal(got, want) || totals.ImportedLeft != 1 {
		t.Errorf("left %v, with totals %+v", got, totals)
	}
}

func TestGCOldBundles(t *testing.T) {
	w := NewWorld(t)
	repo := Must(TestNamespace.Repository("name", "infra"))
	for _, b := range []struct {
		ref, revision string
		thenDays      time.Duration
	}{{"main/x", "only", 1}, {"main", "z", 1}, {"main", "y", 20}, {"main", "x", 1}} {
		Must(w.Store.PutBundle(t.Context(), Must(repo.Bundle(b.ref, b.revision)), Upload("bundle")))
		w.Pass(b.thenDays * units.Day)
	}
	w.GC(w.Core, retention.Policy{})
	if got := w.KeysUnder("repositories/"); len(got) != 4 {
		t.Fatalf("without the option, left %q", got)
	}
	totals := w.GC(w.Core, retention.Policy{OldBundles: new(7 * units.Day)})
	const dir = "repositories/team/infra/main/"
	want := []string{dir + "x.gitbundle", dir + "x/only.gitbundle", dir + "y.gitbundle"}
	if got := w.KeysUnder("repositories/"); !slices.Equal(got, want) || totals.Bundles != 1 {
		t.Errorf("left %q, with totals %+v", got, totals)
	}
}

func TestGCClearsBookkeepingOnceItIsStale(t *testing.T) {
	w := NewWorld(t)
	w.Happen("p1 p2 p2")
	if err := errors.Join(w.Index.DeleteRun(t.Context(), w.Run("p1")), maintenance.NewProbe(w.Memory).Put(t.Context())); err != nil {
		t.Fatal(err)
	}
	w.GC(w.Core, retention.Policy{})
	if got := w.KeysUnder("planstore/"); len(got) != 3*2+2 {
		t.Fatalf("young entries and probes must stay, got %q", got)
	}
	w.Pass(2 * units.Day)
	w.GC(w.Core, retention.Policy{})
	if got := w.KeysUnder("planstore/"); len(got) != 2*2+1 {
		t.Errorf("want the first and the last entry and the note of the deletion, got %q", got)
	}
	wantOnly(w, "p2")
}

func TestGCIsNotMisledByAFailedUpload(t *testing.T) {
	w := NewWorld(t)
	w.Put(w.Core, w.ID("old", 0, artifact.PlanBin), "old")
	w.Put(w.Core, w.ID("new", 0, artifact.PlanBin), "new")
	w.Pass(time.Millisecond)
	_, err := w.Replica(envelope.Format{}, func(_ context.Context, _, name string, call func() error) error {
		if strings.HasPrefix(name, "layers/") {
			return ErrInjected
		}
		return call()
	}).Store.Put(t.Context(), w.ID("old", 1, artifact.PlanBin), Upload("lost"))
	if err == nil {
		t.Fatal("the upload did not fail")
	}
	w.GC(w.Core, retention.Policy{KeepPlans: 1})
	w.WantHistory("new old")
}

func TestGCIsNotMisledByANameThatCameRoundAgain(t *testing.T) {
	w := NewWorld(t)
	w.Happen("p0 p1 p2")
	w.Pass(time.Hour)
	w.Put(w.Core, w.ID("p1", 0, artifact.ShortDiff), "Apply Successful")
	w.GC(w.Core, retention.Policy{KeepPlans: 1})
	w.WantHistory("p2 p1")
}
