package maintenance_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/core"
	. "github.com/planstore/planstore/internal/core/coretest"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/maintenance"
	"github.com/planstore/planstore/internal/units"
	"github.com/planstore/planstore/pkg/api"
)

func TestRecordsAreEncryptedAndRewritten(t *testing.T) {
	w := NewWorld(t)
	w.Record("r", 0, api.Record{Action: api.KindPlan, State: api.Failed, Branch: "a-branch-name"})
	id := w.ID("r", 0, artifact.Record)
	s := w.Replica(Sealed, nil)
	s.Objects.RequireEncryption = true
	if got := w.Status(s); got.State != api.StateUnknown || !strings.Contains(got.Error, "in clear") {
		t.Errorf("with a record that is refused: %+v", got)
	}
	w.Pass(2 * units.Day)
	w.Rewrite(s, false)
	if h := Must(s.Objects.Describe(t.Context(), id)); h.Format != Sealed || w.Status(s).LatestRun.Record.Branch != "a-branch-name" {
		t.Errorf("the record is %s", h.Format)
	}
}

func withSlashes(s *core.Core) *core.Core {
	s.Objects.Blobs = maintenance.WithSlashedKeys(s.Objects.Blobs)
	return s
}

// legacyWorld has runs with a leading slash, one of whose files is hidden by a newer one without.
func legacyWorld(t *testing.T) *World {
	w := NewWorld(t)
	withSlashes(w.Core)
	w.EachFile("p2 a1", func(id artifact.ID, text string) { w.Plant(id.Key().Slashed(), text) })
	w.HappenInBurrito("f0")
	w.Plant(w.ID("f0", 0, artifact.RunLog).Key().Slashed(), "hidden")
	w.Pass(2 * units.Day)
	return w
}

func wantContent(w *World, runs string) {
	w.T.Helper()
	w.WantHistory(runs)
	for run := range strings.FieldsSeq(runs) {
		for name, want := range FilesOf(run) {
			if got, err := ReadAll(w.Objects.Open(w.T.Context(), w.ID(run, 0, name))); got != want {
				w.T.Fatalf("%s of %s is %q, %v", name, run, got, err)
			}
		}
	}
}

func TestSlashedKeysAreReadListedAndDeleted(t *testing.T) {
	w := legacyWorld(t)
	wantContent(w, "p2 a1 f0")
	w.Put(w.Core, w.ID("p2", 1, artifact.ShortDiff), "a new attempt")
	o, _, err := w.Store.OpenHighest(t.Context(), w.Run("p2"), artifact.ShortDiff)
	if got, err := ReadAll(o, err); got != "a new attempt" {
		t.Errorf("highest attempt: %q, %v", got, err)
	}
	if run := Must(w.Views.Run(t.Context(), history.Selector{Layer: w.Layer, Run: new(w.Run("f0"))})); len(run.Attempts[0].Artifacts) != 1 {
		t.Errorf("a hidden file is listed: %+v", run.Attempts)
	}
	if err := w.Index.DeleteLayer(t.Context(), w.Layer); err != nil || len(w.KeysUnder("/"))+len(w.KeysUnder("layers/")) > 0 {
		t.Errorf("left %q, %v", w.Memory.Keys(), err)
	}
}

func TestRewriteThereAndBack(t *testing.T) {
	w := legacyWorld(t)
	bundle := Must(Must(TestNamespace.Repository("name", "infra")).Bundle("a/b", "c"))
	w.Plant(bundle.Key(), "# v2 git bundle\n")
	w.Pass(2 * units.Day)
	watched := w.ID("p2", 0, artifact.PlanJSON)
	written := Must(w.Objects.Describe(t.Context(), watched)).Written

	for _, format := range []envelope.Format{Sealed, {Cipher: envelope.Burrito}, {}} {
		w.Summary(w.Core, watched)
		s := withSlashes(w.Replica(format, nil))
		before := w.Memory.Keys()
		planned := w.Rewrite(s, true)
		if !slices.Equal(w.Memory.Keys(), before) || Must(w.Objects.Describe(t.Context(), watched)).Format == format {
			t.Fatal("a dry run changed the bucket")
		}
		if done := w.Rewrite(s, false); done.Objects != planned.Objects || done.Objects < 9 || done.Failed > 0 {
			t.Errorf("to %s: did %+v after planning %+v", format, done, planned)
		}
		for _, key := range w.Memory.Keys() {
			if h := Must(w.Objects.Codec.Describe(t.Context(), w.Memory, KeyOf(key))); h.Size > 0 && h.Format != format && !strings.HasSuffix(key, artifact.CompleteName) {
				t.Errorf("%s is still %s", key, h.Format)
			}
		}
		wantContent(w, "p2 a1 f0")
		if got := Must(w.Objects.Describe(t.Context(), watched)).Written; !got.Equal(written) {
			t.Errorf("the time moved from %v to %v", written, got)
		}
		if again := w.Rewrite(s, false); again.Objects != 0 {
			t.Errorf("a second pass rewrote %d objects", again.Objects)
		}
	}
}

func TestRewriteInterruptedAtAnyCall(t *testing.T) {
	for n, crashed := int64(1), true; crashed; n++ {
		w := legacyWorld(t)
		s, didCrash := w.CrashingAt(Sealed, n)
		job := new(maintenance.Job)
		err := withSlashes(s).Maintenance.Rewrite(t.Context(), job, units.Day)
		crashed = didCrash()
		if crashed && err == nil && job.Totals().Failed == 0 {
			t.Fatalf("crash at call %d went unreported", n)
		}
		wantContent(w, "p2 a1 f0")
		w.Rewrite(withSlashes(w.Replica(Sealed, nil)), false)
		wantContent(w, "p2 a1 f0")
		if left := w.KeysUnder("/"); len(left) > 0 {
			t.Fatalf("crash at call %d: still slashed: %q", n, left)
		}
	}
}

func TestRewriteLeavesWhatIsRecentUnreadableOrChanging(t *testing.T) {
	w := NewWorld(t)
	unreadable, racing := w.ID("f1", 0, artifact.RunLog), w.ID("f2", 0, artifact.RunLog)
	w.Plant(unreadable.Key(), strings.Repeat("\xff\x01", 32))
	w.Happen("f2")
	w.Pass(2 * units.Day)
	w.Happen("f3")
	w.Pass(time.Hour)

	totals := w.Rewrite(w.Replica(Sealed, func(_ context.Context, op, name string, call func() error) error {
		err := call()
		if op == "get" && name == racing.Key().String() {
			w.Put(w.Core, racing, "uploaded meanwhile")
		}
		return err
	}), false)
	if totals.Objects != 0 || totals.Skipped != 2 || totals.Failed != 1 {
		t.Errorf("totals %+v", totals)
	}
	if got, err := ReadAll(w.Objects.Open(t.Context(), racing)); got != "uploaded meanwhile" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestRequireEncryptionUntilRewritten(t *testing.T) {
	w := NewWorld(t)
	w.Happen("a1")
	w.Pass(2 * units.Day)
	s := w.Replica(Sealed, nil)
	s.Objects.RequireEncryption = true
	if _, err := Latest(t.Context(), s, w.Layer, artifact.ShortDiff); !errors.Is(err, envelope.ErrUnencrypted) {
		t.Errorf("before: %v", err)
	}
	w.Rewrite(s, false)
	if got, err := Latest(t.Context(), s, w.Layer, artifact.ShortDiff); got != "Apply Successful" {
		t.Errorf("after: %q, %v", got, err)
	}
}

func TestRewriteReportsNamesThatItCannotUse(t *testing.T) {
	w := NewWorld(t)
	for _, key := range []string{"layers/Team/a/r/0/run.log", "layers/team/bad./r/0/run.log", "layers/team/net/r/x/run.log", "repositories/team/_r/main/a.gitbundle"} {
		w.Plant(KeyOf(key), "in clear")
	}
	if totals := w.Rewrite(w.Replica(Sealed, nil), false); totals.Skipped != 4 {
		t.Errorf("totals %+v", totals)
	}
}
