package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/planstore/planstore/pkg/client"
)

func TestListsInABrowser(t *testing.T) {
	t.Parallel()
	atDesks(t, startBrowser(t), map[string]func(*desk){
		"the fleet looks past a newer run": (*desk).testFleet,
		"a history has every attempt":      (*desk).testHistory,
		"a long series is one row":         (*desk).testLongSeries,
		"a hit leads to its change":        (*desk).testHits,
		"a search that goes wrong":         (*desk).testBadSearches,
	})
}

// texts returns those of all that a selector finds, joined by "|".
func (b *tab) texts(selector string) string {
	b.t.Helper()
	return b.eval(fmt.Sprintf(`[...document.querySelectorAll(%q)].map((e) => e.textContent.trim()).join("|")`, selector))
}

func (b *tab) has(selector, want string) {
	b.t.Helper()
	if got := b.texts(selector); got != want {
		b.t.Errorf("%s has %q in %s, want %q", b.at(), got, selector, want)
	}
}

// planOf returns a plan that takes one action on each address.
func planOf(action string, addresses ...string) string {
	before, after := `{"n":1}`, `{"n":2}`
	switch action {
	case "create":
		before = "null"
	case "delete":
		after = "null"
	}
	var changes []string
	for _, address := range addresses {
		changes = append(changes, fmt.Sprintf(
			`{"address":%q,"mode":"managed","change":{"actions":[%q],"before":%s,"after":%s,"before_sensitive":{},"after_sensitive":{}}}`, address, action, before, after))
	}
	return `{"format_version":"1.2","terraform_version":"1.11.5","resource_changes":[` + strings.Join(changes, ",") + `]}`
}

func (d *desk) planTo(attempt, action string, addresses ...string) *job {
	return d.beginPlan(attempt).upload(planOf(action, addresses...)).report(client.Succeeded)
}

func (d *desk) testFleet() {
	d.planTo("adds/main", "create", "thing.a")
	for _, layer := range []string{"failed", "quiet", "running"} {
		d.planTo(layer+"/main", "delete", "thing.a")
	}
	d.beginPlan("failed/next").report(client.Failed)
	d.beginPlan("running/" + strings.Repeat("drift-check-", 8) + "x7k2p")

	b := d.admin("/ui/shop")
	b.shows("-x7k2p")
	b.has(".chip", "All 4|Failed 1|Destroys 3|Pending 4|Running 1")
	b.click(`.chip[href$="state=destroys"]`)
	b.until(`location.search === "?state=destroys"`)
	b.has("tbody th", "failed|quiet|running")
	b.open("/ui/shop")
	b.click(`.choice a[href$="order=age"]`)
	b.until(`location.search === "?order=age"`)
	b.has("tbody th", "adds|failed|quiet|running")

	b.look("light", phone)
	if b.eval(`document.querySelector(".to-plan").getBoundingClientRect().height >= 44`) != "true" {
		d.t.Error("the link to a plan is too low for a finger")
	}
	b.click(".to-plan")
	b.shows("1 to add")
}

func (d *desk) testHistory() {
	plan := d.planTo("db/main", "create", "thing.a")
	d.beginApply("db/job", plan).report(client.Succeeded)
	d.beginApply("db/job/1", plan).report(client.Failed)
	d.planTo("db/job/2", "update", "thing.a")

	b := d.admin("/ui/shop/db")
	b.has(".history .badge", "Planned|Failed|Applied|Planned")
	mentions(d.t, b.texts(".tiles div:nth-child(2)"), "failed", "of main by planstore/admin")
	b.click(`.choice a[href$="action=apply"]`)
	b.until(`location.search === "?action=apply"`)
	b.has(".history .badge", "Failed|Applied")
	b.click("#last-apply")
	b.shows("Apply of shop/db")
	b.badgeIs("Failed")
}

func (d *desk) testLongSeries() {
	const plans = 130
	d.planTo("db/other", "delete", "thing.a")
	for n := range plans {
		ref := client.Ref{Namespace: "shop", Layer: "db", Run: fmt.Sprint("plan-", n), Attempt: "0"}
		_, err := d.ci.PutBytes(d.t.Context(), ref, client.PlanJSON, []byte(planOf("create", "thing.a")))
		must(d.t, err)
	}
	b := d.admin("/ui/shop/db")
	b.has(".what > a", "plan-129|other")
	b.has(".folded a", "129 earlier plans")
	b.has(".pager", "")

	b.click(".folded a")
	b.click(".pager [rel=next]")
	b.until(`location.search.includes("page=2")`)
	if rest := strings.Split(b.texts(".what > a"), "|"); len(rest) != plans-100 || rest[len(rest)-1] != "plan-0" {
		d.t.Errorf("the series ends with %v", rest)
	}
}

func (d *desk) testHits() {
	long := `module.m["` + strings.Repeat("é", 200) + `"].thing.a`
	moved := strings.Replace(planOf("update", "thing.new", long), `"mode"`, `"previous_address":"thing.old","mode"`, 1)
	d.beginPlan("db/main").upload(moved).report(client.Succeeded)
	b := d.admin("/ui/")
	for pattern, want := range map[string]string{"thing.old": "thing.new", "module.m*": `module.m["éé`} {
		b.open("/ui/-/search?address=" + pattern)
		b.click(".hits th a")
		b.until(`document.querySelector("#run-head")`)
		if got := b.texts(".address code"); !strings.HasPrefix(got, want) || strings.Contains(got, "|") {
			d.t.Errorf("the hit for %s opens %q", pattern, got)
		}
	}
}

func (d *desk) testBadSearches() {
	var many []string
	for n := range 120 {
		many = append(many, fmt.Sprintf("thing.n[%d]", n))
	}
	d.beginPlan("broken/main").upload("this is no plan").report(client.Succeeded)
	d.planTo("db/main", "create", many...)

	b := d.admin("/ui/-/search?address=thing.*&applied=false")
	b.shows("has gaps", "shop/broken/main", "thing.n[0]")
	b.click(".pager [rel=next]")
	b.shows("earlier pages have 1 gap", "apart from its gaps")

	b.typeInto("[name=since]", "soon"+kb.Enter)
	b.shows("That cannot be searched", "soon")
	if got := b.eval(`document.querySelector("[name=address]").value`); got != "thing.*" {
		d.t.Errorf("the form has the address %q", got)
	}
	if status := b.open("/ui/-/search?address=thing.*&namespace=shpo"); status != http.StatusNotFound {
		d.t.Errorf("a mistyped namespace answers %d", status)
	}
	b.shows("shpo holds no layers")
	b.lacks("No matches")
}
