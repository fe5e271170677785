package core

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/retention"
	"github.com/planstore/planstore/internal/units"
	"github.com/planstore/planstore/internal/views"
	"github.com/planstore/planstore/pkg/api"
)

// search returns each hit as RUN:ADDRESS, with a star if it was applied, and then each gap as RUN?.
func search(ctx context.Context, s *Core, q views.Query, limit int) (string, error) {
	var hits, gaps []string
	q.Namespace = testNamespace
	for p := (views.Paging{Limit: limit}); ; {
		page, err := s.Views.Search(ctx, q, p)
		for _, hit := range page.Items {
			hits = append(hits, hit.Run+":"+hit.Address+map[bool]string{true: "*"}[hit.Applied])
		}
		for _, gap := range page.Gaps {
			gaps = append(gaps, gap.Run+"?")
		}
		if p.Cursor = page.NextCursor; err != nil || p.Cursor == "" {
			return strings.Join(slices.Concat(hits, gaps), " "), err
		}
	}
}

func (w *world) wantHits(s *Core, q views.Query, want string) {
	w.t.Helper()
	for _, limit := range []int{1000, 1, 2} {
		if got := must(search(w.t.Context(), s, q, limit)); got != want {
			w.t.Errorf("%+v by pages of %d gives\n%s\nwant\n%s", q, limit, got, want)
		}
	}
}

func planChanging(actions string, addresses ...string) string {
	var changes []string
	for _, address := range addresses {
		changes = append(changes, fmt.Sprintf(`{"address":%q,"mode":"managed","change":{"actions":[%s],"before":{},"after":{}}}`, address, actions))
	}
	return `{"format_version":"1.2","terraform_version":"1.11.5","planned_values":{},"resource_changes":[` + strings.Join(changes, ",") + `]}`
}

func TestSearch(t *testing.T) {
	w := keylessWorld(t)
	w.upload("p1", 0, planChanging(`"update"`, "module.db.x", `module.db.y["a"]`, "z.z"))
	w.happen("a2 f3")
	since := w.time()
	w.push("p4", planChanging(`"delete","create"`, "module.db.x"), false)
	w.push("pr", planChanging(`"delete"`, "module.db.x"), true)
	w.apply("failed", "p4", api.Failed)
	w.apply("a5", "p4", api.Succeeded)
	w.pass(time.Hour)

	for range 2 { // the second time, from the index
		w.wantHits(w.Core, views.Query{Address: "module.db.*"},
			`a5:module.db.x* failed:module.db.x pr:module.db.x p4:module.db.x a2:module.db.x* a2:module.db.y["a"]* p1:module.db.x p1:module.db.y["a"]`)
	}
	w.wantHits(w.Core, views.Query{Address: `*.y["a"]`, Applied: true}, `a2:module.db.y["a"]*`)
	w.wantHits(w.Core, views.Query{Address: "*", Action: api.ActionDelete}, "a5:module.db.x* failed:module.db.x pr:module.db.x p4:module.db.x")
	w.wantHits(w.Core, views.Query{Address: "m*b*x", Scope: views.Scope{Since: since}, Applied: true}, "a5:module.db.x* failed?")
	for _, pattern := range []string{"module.db", "z.z*z", "module.db.?", "*x*x"} {
		w.wantHits(w.Core, views.Query{Address: pattern}, "")
	}

	w.upload("p1", 0, "not a plan")
	w.upload("p6", 0, planChanging(`"create"`, "z.z"))
	w.wantHits(w.Core, views.Query{Address: "z.z"}, "p6:z.z p1? a2?")
}

func TestSearchNeverReturnsADeletedRun(t *testing.T) {
	w := keylessWorld(t)
	w.upload("big", 0, planChanging(`"update"`, "a.big1", "a.big2", "a.big3"))
	w.happen("p1 p2 p3 p4 p5")
	w.upload("big2", 0, planChanging(`"update"`, "a.big1", "a.big2", "a.big3"))
	w.pass(2 * units.Day)
	must(search(t.Context(), w.Core, views.Query{Address: "*"}, 100))
	// As the gc of format version 2 deletes it: with no note, but with the object that it cannot read.
	for _, key := range append(w.keysUnder("layers/team/net/big2/"), "planstore/index/team/net/2-addresses") {
		_ = w.memory.Delete(t.Context(), keyOf(key))
	}
	w.wantHits(w.Core, views.Query{Address: "a.big*"}, "big:a.big1 big:a.big2 big:a.big3")

	w.gc(w.Core, retention.Policy{KeepPlans: 4})
	stored, _, _ := w.memory.Get(t.Context(), w.layer.CheckpointKey(artifact.Ledger), 0)
	if text := string(must(io.ReadAll(stored))); strings.Contains(text, "a.p1") || !strings.Contains(text, "a.p2") {
		t.Errorf("after gc the index is\n%s", text)
	}
	if err := w.Index.DeleteRun(t.Context(), w.run("p3")); err != nil || len(w.keysUnder(w.layer.CheckpointKey(artifact.Ledger).String())) > 0 {
		t.Errorf("the index outlives a delete: %v", err)
	}
	w.wantHits(w.Core, views.Query{Address: "*"}, "p5:a.p5 p4:a.p4 p2:a.p2")
}

func TestSearchCostsCallsForLayersAndHitsOnly(t *testing.T) {
	cost := func(runs int) int64 {
		w := keylessWorld(t)
		for _, layer := range []string{"one", "two", "three"} {
			w.layer = must(testNamespace.Layer(layer))
			w.happenInBurrito(numbered("p", 1, runs))
		}
		w.pass(time.Hour)
		w.wantHits(w.Core, views.Query{Address: "a.p7"}, "p7:a.p7 p7:a.p7 p7:a.p7")
		w.happen("p9999")
		fresh, calls := w.counting()
		if got := must(search(t.Context(), fresh, views.Query{Address: "a.p9999"}, 100)); got != "p9999:a.p9999" {
			t.Errorf("a new run gives %q", got)
		}
		return calls.Load()
	}
	if few, many := cost(10), cost(150); many > few || few > 20 {
		t.Errorf("%d calls with 10 runs a layer, and %d with 150", few, many)
	}
}

func TestWhatIsDerivedIsEncryptedToo(t *testing.T) {
	w := newWorld(t)
	w.Core = w.replica(sealed, nil)
	w.happen("p0 " + numbered("s", 1, 20))
	w.pass(time.Hour)
	decrypting := w.replica(envelope.Format{}, nil)
	for _, s := range []*Core{decrypting, w.Core} {
		w.status(s)
		must(search(t.Context(), s, views.Query{Address: "*"}, 100))
		for _, name := range []artifact.Checkpoint{artifact.Status, artifact.Ledger} {
			h, err := s.Objects.Codec.Describe(t.Context(), w.memory, w.layer.CheckpointKey(name))
			if s == decrypting && err == nil || s != decrypting && h.Format != sealed {
				t.Errorf("%s is stored as %s, %v", name, h.Format, err)
			}
		}
	}
	w.pass(2 * units.Day)
	if w.rewrite(decrypting, false); len(w.keysUnder(w.layer.CheckpointKey(artifact.Status).String()))+len(w.keysUnder(w.layer.CheckpointKey(artifact.Ledger).String())) > 0 {
		t.Error("a rewrite left them under the old key")
	}
}
