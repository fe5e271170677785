package web

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/planstore/planstore/pkg/api"
	"github.com/planstore/planstore/pkg/client"
)

func (r response) layers() []string { return r.find(`<th scope="row"><a href="/ui/team/([^"]*)"`) }

var storeDown = answerWith(http.StatusServiceUnavailable, api.Problem{Status: 503, Code: api.CodeStoreUnavailable, Detail: "the store is down"})

func TestTheFleetPutsTroubleFirst(t *testing.T) {
	f := start(t)
	f.put("team/net/run", client.RunLog, "")
	f.put("other/net/run", client.RunLog, "")
	pending := func(days int) *api.PlanStatus {
		return &api.PlanStatus{Run: "run", HasChanges: true, Since: time.Now().AddDate(0, 0, -days)}
	}
	layers := []api.LayerStatus{
		{Name: "applied", State: api.StateApplied, Plan: &api.PlanStatus{Run: "run", Applied: true, Inferred: true}, Incomplete: true},
		{Name: "new", State: api.StatePending, Plan: pending(1)},
		{Name: "old", State: api.StatePending, Plan: pending(21)},
		{Name: "destroys", State: api.StateDestroys, Plan: pending(0)},
		{Name: "unknown", State: api.StateUnknown, Error: "its index is damaged"},
		{Name: "replanned", State: api.StateNoChanges, LastApply: &api.LastApply{Run: "run", State: api.Failed}},
		{Name: "lost", State: api.StateLost},
		{Name: "failed", State: api.StateFailed},
	}
	for i := range 1992 {
		name := fmt.Sprint(strings.Repeat("z", 240), i)
		layers = append(layers, api.LayerStatus{Name: name, State: api.StateNoChanges, LatestRun: api.Run{Name: name[9:]}, Plan: &api.PlanStatus{Run: name[9:]}})
	}
	for i := range layers {
		layers[i].Namespace = "team"
	}
	f.faults["/team/status"] = func(w http.ResponseWriter, r *http.Request) {
		page := api.Page[api.LayerStatus]{Items: layers[:1000], NextCursor: "more"}
		if r.FormValue("cursor") == "more" {
			page = api.Page[api.LayerStatus]{Items: layers[1000:]}
		}
		answerWith(http.StatusOK, page)(w, r)
	}
	f.faults["/other/status"] = storeDown

	r := f.get("/ui/").is(http.StatusOK, "are incomplete", "other: the store is down", "All 2,000", "Pending 4",
		"Last apply failed", "its index is damaged", "21 days ago", "Applied inferred", "still being read", "1 to 100 of 2,000")
	if got, want := r.layers()[:8], []string{"failed", "lost", "replanned", "unknown", "destroys", "old", "new", "applied"}; !slices.Equal(got, want) {
		t.Errorf("the order is %v, want %v", got, want)
	}
	for query, want := range map[string]string{"state=pending": "unknown destroys old new", "state=pending&order=age": "old new destroys unknown", "state=apply-failed": "replanned", "name=OL&state=pending": "old"} {
		if got := strings.Join(f.get("/ui/team?"+query).layers(), " "); got != want {
			t.Errorf("%s shows %q, want %q", query, got, want)
		}
	}
	f.get("/ui/team?state=fine").is(http.StatusBadRequest, "not a state")
	f.get("/ui/other").is(http.StatusServiceUnavailable, "store is down", "Try again").lacks("No layers")
}

func TestAHistoryFoldsOnlySoundEqualPlans(t *testing.T) {
	f := start(t)
	for _, run := range []string{"a", "b", "c", "pr", "d", "broken", "e"} {
		plan := f.sample("pages")
		if run == "broken" {
			plan = "no plan"
		}
		f.put("team/net/"+run, client.PlanJSON, plan)
		f.record("team/net/"+run, client.Record{Action: client.KindPlan, State: client.Succeeded, Speculative: run == "pr", Commit: "1234567" + run})
	}
	f.record("team/net/apply", client.Record{Action: client.KindApply, State: client.Failed, Plan: &client.PlanSource{Run: "e"}})
	r := f.get("/ui/team/net").is(http.StatusOK, "History", "Failed", "of e", "Unreadable", "not a readable plan", "speculative", "2 earlier plans")
	if folds := r.find(`class="folded"><a[^>]*>(\d+)`); len(folds) != 1 {
		t.Errorf("the folds hold %v plans", folds)
	}
	f.get("/ui/team/net?commit=1234567pr").is(http.StatusOK, "1234567pr").lacks("1234567a")
	f.get("/ui/team/absent").is(http.StatusNotFound, "has no runs")
}

func TestASearchSaysWhenItIsNotWhole(t *testing.T) {
	f := start(t)
	for _, namespace := range []string{"a", "b", "c"} {
		f.put(namespace+"/net/run", client.RunLog, "")
	}
	f.faults["/a/search"] = storeDown
	f.faults["/b/search"] = func(w http.ResponseWriter, r *http.Request) {
		page := api.SearchPage{Items: []api.Hit{{Layer: "net", Run: "last", Address: "thing.n", Kind: api.KindApply, Applied: true, Inferred: true}}}
		limit, _ := strconv.Atoi(r.FormValue("limit"))
		if r.FormValue("cursor") == "" {
			page = api.SearchPage{
				Items:      slices.Repeat([]api.Hit{{Layer: "net", Run: "first", Address: "thing.n", Action: api.ActionDelete, Kind: api.KindPlan}}, limit),
				NextCursor: "more", Searched: 1, Layers: 2, Gaps: []api.Gap{{Layer: "net", Run: "bad", Error: "it is no plan"}},
			}
		}
		answerWith(http.StatusOK, page)(w, r)
	}
	f.faults["/c/search"] = answerWith(http.StatusOK, api.SearchPage{Searched: 1, Layers: 1})

	r := f.get("/ui/-/search?address=*").is(http.StatusOK, "has gaps", "a: the store is down", "b/net/bad/0: it is no plan",
		"not finished", "1 of 2 layers in b, with 1 more namespace", "destroy", "first").lacks("end of the search")
	f.get(r.link("Continue")).is(http.StatusOK, "have 2 gaps", "Applied inferred", "last", "end of the search").lacks("first", "not finished")
	f.get("/ui/-/search?address=*&namespace=a").is(http.StatusServiceUnavailable).lacks("No matches")
	f.get("/ui/-/search?address=*&namespace=c").is(http.StatusOK, "No matches")
}

func TestACommandInAMessageIsSetAsCode(t *testing.T) {
	f := start(t)
	for detail, want := range map[string]string{
		"run `planstore <doctor>` now": "Run <code>planstore &lt;doctor&gt;</code> now.",
		"a lone ` stays":               "A lone ` stays.",
	} {
		f.faults["/timeline"] = answerWith(http.StatusServiceUnavailable, api.Problem{Status: 503, Detail: detail})
		if page := f.get("/ui/team/net").Body.String(); !strings.Contains(page, want) {
			t.Errorf("want %q in: %s", want, page)
		}
	}
}

func TestAgesAndNamesStayApart(t *testing.T) {
	for days, want := range map[int]string{35: "35 days ago", 55: "55 days ago"} {
		if got := ago(time.Now().Add(-time.Duration(days) * 24 * time.Hour)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if got := shortName(12, "network-drift-plan-x7k2p"); got != "netwo…-x7k2p" {
		t.Errorf("got %q", got)
	}
}

func TestACommitShowsEveryDestroyBeforeAnyCreate(t *testing.T) {
	f := start(t)
	for layer, action := range map[string]string{"adds": "create", "removes": "delete"} {
		f.put("team/"+layer+"/pr", client.PlanJSON, planOf(90, func(i int) (string, string, string) {
			return fmt.Sprintf(`module.m["%d%s"].thing.n`, i, strings.Repeat("<", 900)), action, `"` + strings.Repeat(strings.Repeat("<", 300)+`\n`, 40) + `"`
		}))
		f.record("team/"+layer+"/pr", client.Record{Action: client.KindPlan, State: client.Succeeded, Commit: "1234567abc"})
	}
	r := f.get("/ui/-/commit/team/1234567").is(http.StatusOK, "90 to add", "90 to destroy", "80 more changes", "Left out for length: 80 changes")
	if destroys := r.find(`class="entry (destroy)"`); len(destroys) != 90 {
		t.Errorf("the page has %d of 90 destroys", len(destroys))
	}
	f.faults["/removes/runs/pr/attempts/0/summary"] = storeDown
	f.get("/ui/-/commit/team/1234567").is(http.StatusOK, "may not be all", "removes", "cannot be read", "the store is down")
	f.get("/ui/-/commit/team/7654321").is(http.StatusNotFound, "records the commit")
	f.as(f.server.TenantToken("other")).get("/ui/-/commit/team/1234567").is(http.StatusForbidden).lacks("removes")
}
