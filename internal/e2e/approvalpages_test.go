package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/planstore/planstore/internal/approval"
	"github.com/planstore/planstore/internal/auth"
	"github.com/planstore/planstore/internal/server/servertest"
	"github.com/planstore/planstore/pkg/client"
)

func TestApprovalsInABrowser(t *testing.T) {
	t.Parallel()
	browser := startBrowser(t)
	rules := approval.Rules{{Layers: []string{"shop/*"}, When: approval.Destroys, Approvals: 1, Expires: approval.DefaultExpires}}
	for name, test := range map[string]func(*desk){
		"from the fleet to the apply, with no script": (*desk).testApproving,
		"an approval carries, or says why not":        (*desk).testCarrying,
		"who may not approve":                         (*desk).testBarred,
		"forms that must not count":                   (*desk).testBadReviews,
	} {
		t.Run(name, func(t *testing.T) {
			test(openDesk(t, browser, servertest.Options{LostAfter: time.Hour, Protect: rules}))
		})
	}
}

func (d *desk) approverToken() string { return d.viewerToken(auth.CreateApprovals, auth.GetArtifacts) }

func (j *job) approvalIs(want client.ApprovalState) {
	j.t.Helper()
	got, err := j.ci.Approval(j.t.Context(), j.ref)
	must(j.t, err)
	if got.State != want {
		j.t.Errorf("%s is %s, want %s", j.ref, got.State, want)
	}
}

func (b *tab) review(verdict, comment, then string) {
	b.t.Helper()
	if comment != "" {
		b.typeInto("[name=comment]", comment)
	}
	b.click("[name=verdict][value=" + verdict + "]")
	b.until(`document.querySelector("#approval .badge").textContent === %q`, then)
}

func (d *desk) testApproving() {
	d.beginPlan("api/main").report(client.Failed)
	plan := d.plan("db/main", "pages")
	b := d.as(d.approverToken(), "/ui/shop")
	b.has("tbody th", "db|api")
	b.open(plan.page())
	b.inspect("waiting")

	b.withoutScripts()
	b.open("/ui/shop")
	b.click(`.chip[href$="state=awaiting-approval"]`)
	b.until(`location.search === "?state=awaiting-approval"`)
	b.has("tbody th", "db")
	b.click("tbody th a")
	b.click("#waiting")
	b.shows("Awaiting approval", "held for approval")
	b.lacks("/plan.bin")

	b.review("reject", "Not on a Friday "+markup, "Rejected")
	b.shows("Rejected by shop/user-", "Not on a Friday "+markup)
	b.lacks("Apply exactly this plan")
	plan.approvalIs(client.Rejected)
	b.review("withdraw", "", "Awaiting approval")
	b.review("approve", "", "Approved")
	plan.approvalIs(client.Approved)
	b.until(`document.querySelector('a[href$="/plan.bin"]')`)

	apply := d.beginApply("db/apply", plan).report(client.Succeeded)
	for _, path := range []string{apply.page(), "/ui/shop/db"} {
		b.open(path)
		b.shows("approved by shop/user-")
	}
}

func (d *desk) testCarrying() {
	b := d.as(d.approverToken(), d.planTo("db/first", "delete", "thing.a").page())
	b.review("approve", "Nobody uses it", "Approved")
	b.open(d.planTo("db/same", "delete", "thing.a").page())
	b.shows("Approved", "carried from first", "Nobody uses it")

	b.open(d.planTo("db/more", "delete", "thing.a", "thing.b").page())
	b.shows("Awaiting approval", "The approval of first does not count")
	mentions(d.t, b.texts(".not-carried li"), "thing.b")
	b.click(`.not-carried a[href*="compare"]`)
	b.shows("From shop/db/first/0 to shop/db/more/0")
}

func (d *desk) testBarred() {
	plan := d.planTo("db/main", "delete", "thing.a")
	for _, token := range []string{d.viewerToken(), d.server.Token} { // the second made the plan
		b := d.as(token, plan.page())
		b.shows("You cannot review it.")
		b.lacks(`value="approve"`)
	}
	b := d.admin("/ui/-/files/shop/db/main/0/plan.bin")
	b.shows("held until it is approved")
}

func (d *desk) testBadReviews() {
	plan := d.planTo("db/main", "delete", "thing.a")
	token := d.approverToken()
	b := d.as(token, plan.page())
	digest := b.eval(`document.querySelector("[name=digest]").value`)

	// Another port is the same site to a cookie, so the session goes with this form.
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><form method="post" action="%s/0"><input name="digest" value="%s"><button name="verdict" value="approve">Go</button></form>`,
			d.url+plan.page(), digest)
	}))
	defer other.Close()
	defer other.CloseClientConnections()
	elsewhere := &tab{b.t, b.ctx, other.URL}
	elsewhere.open("/")
	b.click("button")
	b.shows("sent from another site")
	plan.approvalIs(client.Waiting)

	// The page shows another plan than the one that is stored.
	const comment = `document.querySelector("[name=comment]").value`
	b.open(plan.page())
	b.eval(fmt.Sprintf(`document.querySelector("[name=digest]").value = %q`, strings.Repeat("0", len(digest))))
	b.typeInto("[name=comment]", "Checked; gone for good")
	b.click("[value=approve]")
	b.shows("did not go through", "not the plan that you were looking at")
	b.until(`%s === "Checked; gone for good"`, comment)
	plan.approvalIs(client.Waiting)

	d.server.Revoke(token)
	b.click("[value=approve]")
	b.typeInto("#token", d.approverToken()+"\r")
	b.shows("has not been sent")
	b.until(`%s === "Checked; gone for good"`, comment)
	plan.approvalIs(client.Waiting)
	b.review("approve", "", "Approved")
	b.lacks("has not been sent")
}
