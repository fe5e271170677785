package views_test

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/core"
	. "github.com/planstore/planstore/internal/core/coretest"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/retention"
	"github.com/planstore/planstore/internal/units"
	"github.com/planstore/planstore/internal/views"
	"github.com/planstore/planstore/pkg/api"
)

func TestSearch(t *testing.T) {
	w := KeylessWorld(t)
	w.Upload("p1", 0, PlanChanging(`"update"`, "module.db.x", `module.db.y["a"]`, "z.z"))
	w.Happen("a2 f3")
	since := w.Now()
	w.Push("p4", PlanChanging(`"delete","create"`, "module.db.x"), false)
	w.Push("pr", PlanChanging(`"delete"`, "module.db.x"), true)
	w.Apply("failed", "p4", api.Failed)
	w.Apply("a5", "p4", api.Succeeded)
	w.Pass(time.Hour)

	for range 2 { // the second time, from the index
		w.WantHits(w.Core, views.Query{Address: "module.db.*"},
			`a5:module.db.x* failed:module.db.x pr:module.db.x p4:module.db.x a2:module.db.x* a2:module.db.y["a"]* p1:module.db.x p1:module.db.y["a"]`)
	}
	w.WantHits(w.Core, views.Query{Address: `*.y["a"]`, Applied: true}, `a2:module.db.y["a"]*`)
	w.WantHits(w.Core, views.Query{Address: "*", Action: api.ActionDelete}, "a5:module.db.x* failed:module.db.x pr:module.db.x p4:module.db.x")
	w.WantHits(w.Core, views.Query{Address: "m*b*x", Scope: views.Scope{Since: since}, Applied: true}, "a5:module.db.x* failed?")
	for _, pattern := range []string{"module.db", "z.z*z", "module.db.?", "*x*x"} {
		w.WantHits(w.Core, views.Query{Address: pattern}, "")
	}

	w.Upload("p1", 0, "not a plan")
	w.Upload("p6", 0, PlanChanging(`"create"`, "z.z"))
	w.WantHits(w.Core, views.Query{Address: "z.z"}, "p6:z.z p1? a2?")
}

func TestSearchNeverReturnsADeletedRun(t *testing.T) {
	w := KeylessWorld(t)
	w.Upload("big", 0, PlanChanging(`"update"`, "a.big1", "a.big2", "a.big3"))
	w.Happen("p1 p2 p3 p4 p5")
	w.Upload("big2", 0, PlanChanging(`"update"`, "a.big1", "a.big2", "a.big3"))
	w.Pass(2 * units.Day)
	Must(Search(t.Context(), w.Core, views.Query{Address: "*"}, 100))
	// As the gc of format version 2 deletes it: with no note, but with the object that it cannot read.
	for _, key := range append(w.KeysUnder("layers/team/net/big2/"), "planstore/index/team/net/2-addresses") {
		_ = w.Memory.Delete(t.Context(), KeyOf(key))
	}
	w.WantHits(w.Core, views.Query{Address: "a.big*"}, "big:a.big1 big:a.big2 big:a.big3")

	w.GC(w.Core, retention.Policy{KeepPlans: 4})
	stored, _, _ := w.Memory.Get(t.Context(), w.Layer.CheckpointKey(artifact.Ledger), 0)
	if text := string(Must(io.ReadAll(stored))); strings.Contains(text, "a.p1") || !strings.Contains(text, "a.p2") {
		t.Errorf("after gc the index is\n%s", text)
	}
	if err := w.Index.DeleteRun(t.Context(), w.Run("p3")); err != nil || len(w.KeysUnder(w.Layer.CheckpointKey(artifact.Ledger).String())) > 0 {
		t.Errorf("the index outlives a delete: %v", err)
	}
	w.WantHits(w.Core, views.Query{Address: "*"}, "p5:a.p5 p4:a.p4 p2:a.p2")
}

func TestSearchCostsCallsForLayersAndHitsOnly(t *testing.T) {
	cost := func(runs int) int64 {
		w := KeylessWorld(t)
		for _, layer := range []string{"one", "two", "three"} {
			w.Layer = Must(TestNamespace.Layer(layer))
			w.HappenInBurrito(Numbered("p", 1, runs))
		}
		w.Pass(time.Hour)
		w.WantHits(w.Core, views.Query{Address: "a.p7"}, "p7:a.p7 p7:a.p7 p7:a.p7")
		w.Happen("p9999")
		fresh, calls := w.Counting()
		if got := Must(Search(t.Context(), fresh, views.Query{Address: "a.p9999"}, 100)); got != "p9999:a.p9999" {
			t.Errorf("a new run gives %q", got)
		}
		return calls.Load()
	}
	if few, many := cost(10), cost(150); many > few || few > 20 {
		t.Errorf("%d calls with 10 runs a layer, and %d with 150", few, many)
	}
}

func TestWhatIsDerivedIsEncryptedToo(t *testing.T) {
	w := NewWorld(t)
	w.Core = w.Replica(Sealed, nil)
	w.Happen("p0 " + Numbered("s", 1, 20))
	w.Pass(time.Hour)
	decrypting := w.Replica(envelope.Format{}, nil)
	for _, s := range []*core.Core{decrypting, w.Core} {
		w.Status(s)
		Must(Search(t.Context(), s, views.Query{Address: "*"}, 100))
		for _, name := range []artifact.Checkpoint{artifact.Status, artifact.Ledger} {
			h, err := s.Objects.Codec.Describe(t.Context(), w.Memory, w.Layer.CheckpointKey(name))
			if s == decrypting && err == nil || s != decrypting && h.Format != Sealed {
				t.Errorf("%s is stored as %s, %v", name, h.Format, err)
			}
		}
	}
	w.Pass(2 * units.Day)
	w.Rewrite(decrypting, false)
	if len(w.KeysUnder(w.Layer.CheckpointKey(artifact.Status).String()))+len(w.KeysUnder(w.Layer.CheckpointKey(artifact.Ledger).String())) > 0 {
		t.Error("a rewrite left them under the old key")
	}
}
