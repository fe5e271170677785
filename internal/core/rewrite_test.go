package core

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/maintenance"
	"github.com/planstore/planstore/internal/units"
	"github.com/planstore/planstore/pkg/api"
)

var sealed = envelope.Format{Compressed: true, Cipher: envelope.Age}

func (w *world) rewrite(s *Core, dryRun bool) api.Totals {
	w.t.Helper()
	job := &maintenance.Job{DryRun: dryRun}
	if err := s.Maintenance.Rewrite(w.t.Context(), job, units.Day); err != nil {
		w.t.Fatal(err)
	}
	return job.Totals()
}

func withSlashes(s *Core) *Core {
	s.Objects.Blobs = maintenance.WithSlashedKeys(s.Objects.Blobs)
	return s
}

// legacyWorld has runs with a leading slash, one of whose files is hidden by a newer one without.
func legacyWorld(t *testing.T) *world {
	w := newWorld(t)
	withSlashes(w.Core)
	w.eachFile("p2 a1", func(id artifact.ID, text string) { w.plant(id.Key().Slashed(), text) })
	w.happenInBurrito("f0")
	w.plant(w.id("f0", 0, artifact.RunLog).Key().Slashed(), "hidden")
	w.pass(2 * units.Day)
	return w
}

func (w *world) wantContent(runs string) {
	w.t.Helper()
	w.wantHistory(runs)
	for run := range strings.FieldsSeq(runs) {
		for name, want := range filesOf(run) {
			if got, err := readAll(w.Objects.Open(w.t.Context(), w.id(run, 0, name))); got != want {
				w.t.Fatalf("%s of %s is %q, %v", name, run, got, err)
			}
		}
	}
}

func TestSlashedKeysAreReadListedAndDeleted(t *testing.T) {
	w := legacyWorld(t)
	w.wantContent("p2 a1 f0")
	w.put(w.Core, w.id("p2", 1, artifact.ShortDiff), "a new attempt")
	o, _, err := w.Store.OpenHighest(t.Context(), w.run("p2"), artifact.ShortDiff)
	if got, err := readAll(o, err); got != "a new attempt" {
		t.Errorf("highest attempt: %q, %v", got, err)
	}
	if run := must(w.Views.Run(t.Context(), history.Selector{Layer: w.layer, Run: new(w.run("f0"))})); len(run.Attempts[0].Artifacts) != 1 {
		t.Errorf("a hidden file is listed: %+v", run.Attempts)
	}
	if err := w.Index.DeleteLayer(t.Context(), w.layer); err != nil || len(w.keysUnder("/"))+len(w.keysUnder("layers/")) > 0 {
		t.Errorf("left %q, %v", w.memory.Keys(), err)
	}
}

func TestRewriteThereAndBack(t *testing.T) {
	w := legacyWorld(t)
	bundle := must(must(testNamespace.Repository("name", "infra")).Bundle("a/b", "c"))
	w.plant(bundle.Key(), "# v2 git bundle\n")
	w.pass(2 * units.Day)
	watched := w.id("p2", 0, artifact.PlanJSON)
	written := must(w.Objects.Describe(t.Context(), watched)).Written

	for _, format := range []envelope.Format{sealed, {Cipher: envelope.Burrito}, {}} {
		w.summary(w.Core, watched)
		s := withSlashes(w.replica(format, nil))
		before := w.memory.Keys()
		planned := w.rewrite(s, true)
		if !slices.Equal(w.memory.Keys(), before) || must(w.Objects.Describe(t.Context(), watched)).Format == format {
			t.Fatal("a dry run changed the bucket")
		}
		if done := w.rewrite(s, false); done.Objects != planned.Objects || done.Objects < 9 || done.Failed > 0 {
			t.Errorf("to %s: did %+v after planning %+v", format, done, planned)
		}
		for _, key := range w.memory.Keys() {
			if h := must(w.Objects.Codec.Describe(t.Context(), w.memory, keyOf(key))); h.Size > 0 && h.Format != format && !strings.HasSuffix(key, artifact.CompleteName) {
				t.Errorf("%s is still %s", key, h.Format)
			}
		}
		w.wantContent("p2 a1 f0")
		if got := must(w.Objects.Describe(t.Context(), watched)).Written; !got.Equal(written) {
			t.Errorf("the time moved from %v to %v", written, got)
		}
		if again := w.rewrite(s, false); again.Objects != 0 {
			t.Errorf("a second pass rewrote %d objects", again.Objects)
		}
	}
}

func TestRewriteInterruptedAtAnyCall(t *testing.T) {
	for n, crashed := int64(1), true; crashed; n++ {
		w := legacyWorld(t)
		s, didCrash := w.crashingAt(sealed, n)
		job := new(maintenance.Job)
		err := withSlashes(s).Maintenance.Rewrite(t.Context(), job, units.Day)
		if crashed = didCrash(); crashed && err == nil && job.Totals().Failed == 0 {
			t.Fatalf("crash at call %d went unreported", n)
		}
		w.wantContent("p2 a1 f0")
		w.rewrite(withSlashes(w.replica(sealed, nil)), false)
		w.wantContent("p2 a1 f0")
		if left := w.keysUnder("/"); len(left) > 0 {
			t.Fatalf("crash at call %d: still slashed: %q", n, left)
		}
	}
}

func TestRewriteLeavesWhatIsRecentUnreadableOrChanging(t *testing.T) {
	w := newWorld(t)
	unreadable, racing := w.id("f1", 0, artifact.RunLog), w.id("f2", 0, artifact.RunLog)
	w.plant(unreadable.Key(), strings.Repeat("\xff\x01", 32))
	w.happen("f2")
	w.pass(2 * units.Day)
	w.happen("f3")
	w.pass(time.Hour)

	totals := w.rewrite(w.replica(sealed, func(_ context.Context, op, name string, call func() error) error {
		err := call()
		if op == "get" && name == racing.Key().String() {
			w.put(w.Core, racing, "uploaded meanwhile")
		}
		return err
	}), false)
	if totals.Objects != 0 || totals.Skipped != 2 || totals.Failed != 1 {
		t.Errorf("totals %+v", totals)
	}
	if got, err := readAll(w.Objects.Open(t.Context(), racing)); got != "uploaded meanwhile" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestRequireEncryptionUntilRewritten(t *testing.T) {
	w := newWorld(t)
	w.happen("a1")
	w.pass(2 * units.Day)
	s := w.replica(sealed, nil)
	s.Objects.RequireEncryption = true
	if _, err := latest(t.Context(), s, w.layer, artifact.ShortDiff); !errors.Is(err, envelope.ErrUnencrypted) {
		t.Errorf("before: %v", err)
	}
	w.rewrite(s, false)
	if got, err := latest(t.Context(), s, w.layer, artifact.ShortDiff); got != "Apply Successful" {
		t.Errorf("after: %q, %v", got, err)
	}
}

func TestRewriteReportsNamesThatItCannotUse(t *testing.T) {
	w := newWorld(t)
	for _, key := range []string{"layers/Team/a/r/0/run.log", "layers/team/bad./r/0/run.log", "layers/team/net/r/x/run.log", "repositories/team/_r/main/a.gitbundle"} {
		w.plant(keyOf(key), "in clear")
	}
	if totals := w.rewrite(w.replica(sealed, nil), false); totals.Skipped != 4 {
		t.Errorf("totals %+v", totals)
	}
}
