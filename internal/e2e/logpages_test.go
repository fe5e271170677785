package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/planstore/planstore/internal/server/servertest"
	"github.com/planstore/planstore/pkg/client"
)

func TestLogsInABrowser(t *testing.T) {
	t.Parallel()
	browser := startBrowser(t)
	t.Run("a lost run comes back", func(t *testing.T) { testLostRunComesBack(t, browser) })
	atDesks(t, browser, map[string]func(*desk){
		"a failed job is retried at once": (*desk).testRetriedAtOnce,
		"a connection stalls":             (*desk).testStalledConnection,
		"the end is on the screen":        (*desk).testEndIsOnScreen,
		"links keep the place":            (*desk).testLinksKeepThePlace,
		"many tabs":                       (*desk).testManyTabs,
	})
}

func numberedLines(first, last int) string {
	var text strings.Builder
	for n := first; n <= last; n++ {
		fmt.Fprintf(&text, "line %d.\n", n)
	}
	return text.String()
}

func (b *tab) badgeIs(label string) {
	b.t.Helper()
	b.until(`document.querySelector("#run-head .badge").textContent === %q`, label)
}

// seesLine waits until nothing hides a line: neither the box's edge nor the window's.
func (b *tab) seesLine(n int) {
	b.t.Helper()
	b.until(`((line) => {
		const r = line.getBoundingClientRect();
		return [r.top + 2, r.bottom - 2].every((y) => line.contains(document.elementFromPoint(r.left + 20, y)));
	})(document.querySelector("#L%d"))`, n)
}

func (b *tab) withoutScripts() {
	_, err := chromedp.Call(b.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true})
	must(b.t, err)
}

func testLostRunComesBack(t *testing.T, browser context.Context) {
	d := openDesk(t, browser, servertest.Options{LostAfter: 2 * time.Second})
	apply := d.beginApply("db/apply", d.plan("db/main", "pages")).print(numberedLines(1, 8) + "line")
	watching := d.admin("/ui/")
	watching.hurry()
	watching.open(apply.page())
	watching.badgeIs("Lost")
	watching.shows("Waiting for the runner")
	late := d.admin(apply.page())

	apply.report(client.Running).print(" 9.\n" + numberedLines(10, 62)).report(client.Succeeded)
	for _, b := range []*tab{watching, late} {
		b.shows("No more is being printed.")
		b.badgeIs("Applied")
		b.seesLine(62)
		got := b.eval(`[...document.querySelectorAll("#lines code")].map((e) => e.textContent + "\n").join("") + faults`)
		if got != numberedLines(1, 62) {
			t.Errorf("the page has\n%s", got)
		}
	}
}

func (d *desk) testRetriedAtOnce() {
	d.plan("db/earlier", "pages")
	first := d.beginPlan("db/main").print("the first try\n")
	b := d.admin(first.page())
	b.shows("Following live")
	second := d.beginPlan("db/main/1").print("the second try\n")
	first.report(client.Failed)
	b.shows("No more is being printed.", "the first try", "tried again")
	b.badgeIs("Failed")

	b.click("#run-head .notice.info a")
	b.shows("Following live", "the second try")
	second.upload(d.testdata("pages/plan.json")).report(client.Succeeded)
	b.shows("No more is being printed.", "2 to destroy", "Changes")
	if tab := b.eval(`document.querySelector("#tabs [aria-current]").textContent`); tab != "Log" {
		d.t.Errorf("the log stands under the tab %q", tab)
	}
}

func (d *desk) testStalledConnection() {
	apply := d.beginApply("db/apply", d.plan("db/main", "pages"))
	b := d.admin("/ui/")
	b.hurry()
	b.open(apply.page())
	b.shows("Following live")
	d.stalled.Store(true)
	apply.print("meanwhile\n")
	b.shows("Reconnecting")
	d.stalled.Store(false)
	b.shows("meanwhile")
}

func (d *desk) testEndIsOnScreen() {
	line := "and so on, " + strings.Repeat("for long enough to wrap ", 4) + "\n"
	apply := d.beginApply("db/apply", d.plan("db/main", "pages")).print(strings.Repeat(line, 100))
	b := d.admin(apply.page())
	b.shows("Following live")
	last := 100
	for _, size := range [][2]int64{{900, 600}, {phone, 667}, {desktop, 720}} {
		b.do(chromedp.EmulateViewport(size[0], size[1]))
		apply.print(strings.Repeat(line, 10))
		last += 10
		b.seesLine(last)
	}
	apply.print("Error: the cause\n").report(client.Failed)
	last++
	b.shows("No more is being printed.")
	b.seesLine(last)

	for _, width := range []int64{desktop, phone} {
		b.do(chromedp.EmulateViewport(width, 667))
		b.open(apply.page())
		b.seesLine(last)
	}
	b.withoutScripts()
	b.open(apply.page())
	b.seesLine(last)
}

func (d *desk) testLinksKeepThePlace() {
	const key = "-----BEGIN RSA PRIVATE KEY-----\nMIIEowIBAAKCAQEA7c1x\nQ2p9LmV0aGVyZWFs8Jd3\n-----END RSA PRIVATE KEY-----\n"
	apply := d.beginApply("db/apply", d.plan("db/main", "pages")).print(key + numberedLines(5, 5000)).report(client.Failed)
	b := d.admin(apply.page())
	var first int
	_, err := fmt.Sscanf(b.eval(`document.querySelector("#lines div").id`), "L%d", &first)
	must(d.t, err)
	b.click("#earlier [rel=prev]")
	b.until(`location.search.includes("until")`)
	b.seesLine(first - 1)

	b.eval(`document.querySelector("#L300").scrollIntoView({block: "center"})`)
	b.click("#switch")
	b.shows("not masked")
	b.seesLine(300)

	// The link is made in the raw log, and opened by somebody who has yet to sign in.
	link := b.eval(`document.querySelector("#L300 a").getAttribute("href")`)
	other := newTab(d.t, d.browser, d.url)
	other.open(link)
	other.typeInto("#token", d.viewerToken()+kb.Enter)
	other.seesLine(300)
	other.lacks("MIIEow")
	if got := other.eval(`document.querySelector(".marked code").textContent`); got != "line 300." {
		d.t.Errorf("the link marks %q", got)
	}
}

func (d *desk) testManyTabs() {
	apply := d.beginApply("db/apply", d.plan("db/main", "pages")).print("begun\n")
	tabs := []*tab{d.admin(apply.page() + "?raw=true")}
	for range 6 {
		tabs[len(tabs)-1].shows("Following")
		tabs = append(tabs, tabs[0].another(apply.page()+"?raw=true"))
	}
	apply.print("for all to see\n")
	for _, b := range tabs {
		b.shows("for all to see")
	}

	leaving := tabs[0].another("/ui/")
	leaving.click(".reader button")
	leaving.shows("You are signed out")
	apply.print("too late\n")
	for _, b := range tabs {
		b.shows("You have signed out.")
		b.lacks("for all to see", "too late")
	}
}
