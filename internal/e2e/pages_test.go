package e2e

import (
	"bytes"
	"compress/flate"
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	cdpnetwork "github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/planstore/planstore/internal/testenv"
	"github.com/planstore/planstore/pkg/client"
)

const (
	// pageSecret is marked as sensitive in testdata/pages/plan.json.
	pageSecret = "new-Hunter2-77d1e4b2"
	markup     = `<img src=x onerror="faults.push('markup ran')">`

	reviewedPlan = "/ui/shop/orders/main-214"
)

func TestPagesInABrowser(t *testing.T) {
	t.Parallel()
	o := openOffice(t)
	o.fill()
	t.Run("signing in and out", o.testSigningInAndOut)
	t.Run("refused people", o.testRefusedPeople)
	t.Run("expired and forged sessions", o.testBadSessions)
	t.Run("tokens", o.testTokens)
	t.Run("a viewer and a raw reader", o.testRawText)
	t.Run("reviewing", o.testReviewing)
	t.Run("a live log across restarts", o.testLiveLog)
	t.Run("every page", o.testEveryPage)
	t.Run("a provider that is down", o.testProviderDown)
}

// store uploads a run. record may be nil, and files are names and contents in turn.
func (o *office) store(run string, record *client.Record, files ...string) client.Ref {
	parts := append(strings.Split(run, "/"), "0")
	ref, ctx := client.Ref{Namespace: parts[0], Layer: parts[1], Run: parts[2], Attempt: parts[3]}, o.t.Context()
	digests := map[client.Artifact]string{}
	for i := 0; i < len(files); i += 2 {
		name := client.Artifact(files[i])
		receipt, err := o.ci.PutBytes(ctx, ref, name, []byte(files[i+1]))
		must(o.t, err)
		if name == client.PlanBin || name == client.PlanJSON {
			digests[name] = receipt.SHA256
		}
	}
	if record != nil {
		record.SHA256, record.Commit, record.Branch = digests, "4f2a9c1e7b3d58a06c21f9e4d7b8a3c5e6f01234", "main"
		_, err := o.ci.PutRecord(ctx, ref, *record)
		must(o.t, err)
	}
	return ref
}

func (o *office) fill() {
	file := func(path string) string {
		return string(readFile(o.t, filepath.Join(testenv.Root(o.t), "testdata", path)))
	}
	planned := func() *client.Record { return &client.Record{Action: client.KindPlan, State: client.Succeeded} }
	applied := func(state client.RunState, plan string) *client.Record {
		return &client.Record{Action: client.KindApply, State: state, Plan: &client.PlanSource{Run: plan}}
	}
	plan, earlier := file("pages/plan.json"), file("plan-faults/policy-change/plan.json")
	log := "\x1b[0m\x1b[1mmodule.db.aws_db_instance.main: Refreshing state...\x1b[0m\nconnecting with " + pageSecret + "\n" + markup +
		"\n\n\x1b[31m╷\n│ \x1b[1mError: \x1b[0m\x1b[1mtimed out\x1b[0m\n\x1b[32mPlan:\x1b[0m 3 to add, 2 to change, 2 to destroy.\n"

	o.store("shop/orders/main-209", planned(), "plan.json", earlier)
	o.store("shop/orders/apply-209", applied(client.Succeeded, "main-209"), "run.log", "Apply complete!\n")
	for _, run := range []string{"main-212", "main-213"} {
		o.store("shop/orders/"+run, planned(), "plan.json", plan)
	}
	o.store("shop/orders/main-214/0", &client.Record{Action: client.KindPlan, State: client.Failed, ExitCode: new(1)}, "run.log", "Error: the state is locked\n")
	record := planned()
	record.URL, record.Labels = "https://ci.example.com/jobs/214", map[string]string{"pipeline": "deploy"}
	o.store("shop/orders/main-214/1", record, "plan.json", plan, "plan.bin", "PK", "pretty.plan", "password = "+pageSecret+"\n", "run.log", log)

	o.store("shop/search/main-31", planned(), "plan.json", plan)
	o.store("shop/search/apply-31", applied(client.Failed, "main-31"), "run.log", log)
	o.store("shop/cdn/plan-x7k2p", nil, "plan.json", earlier)
	o.store("shop/cdn/apply-m4q9d", nil, "short.diff", "Apply Successful")
	o.store("shop/legacy/plan-1", nil, "plan.json", "this is no plan")
	o.store("payments/gateway/main-88", planned(), "plan.json", file("plan-faults/failed-check/plan.json"))
	o.store("payments/ledger/main-12", planned(), "plan.json", file("plans/errored/plan.json"))
	hostile := planned()
	hostile.Labels = map[string]string{markup: markup}
	o.store("payments/"+strings.Repeat("a-very-long-name-", 8)+"/main-1", planned(), "plan.json", earlier)
	o.store("payments/markup/main-1", hostile, "plan.json", strings.ReplaceAll(plan, "exports", strings.ReplaceAll(markup, `"`, `\u0027`)))
	o.store("private/vault/main-1", planned(), "plan.json", plan)
}

func (o *office) testSigningInAndOut(t *testing.T) {
	asked := reviewedPlan + "?action=replace"
	b := o.arrive(t, "reviewer", asked)
	b.shows("reviewer@example.com", "aws_db_instance.main")
	if b.at() != asked {
		t.Errorf("after signing in the page is %s", b.at())
	}
	cookies := b.sessionCookies()
	if len(cookies) < 2 || b.eval("document.cookie") != "" {
		t.Errorf("300 groups take %d cookies, and a script reads %q", len(cookies), b.eval("document.cookie"))
	}
	if !o.audited(fields{"action": "sign-in", "caller": "oidc:reviewer@example.com"}) {
		t.Error("the sign-in left no audit line")
	}

	var header []string
	for _, cookie := range cookies {
		header = append(header, cookie.Name+"="+cookie.Value)
	}
	for _, r := range o.replicas {
		r.in(t).get(reviewedPlan, "Cookie", strings.Join(header, "; ")).is(http.StatusOK)
		r.in(t).get("/v1/whoami", "Cookie", strings.Join(header, "; ")).is(http.StatusUnauthorized)
	}

	b.click(".reader button")
	b.shows("You are signed out")
	if status := b.open(reviewedPlan); status != http.StatusUnauthorized || len(b.sessionCookies()) > 0 {
		t.Errorf("after signing out the plan answers %d, with %d cookies left", status, len(b.sessionCookies()))
	}
}

func (o *office) testRefusedPeople(t *testing.T) {
	for account, says := range map[string]string{"unverified": "verify the address", "unknown": "did not sign you in"} {
		b := o.arrive(t, account, reviewedPlan)
		b.shows(says)
		if len(b.sessionCookies()) > 0 {
			t.Errorf("%s has a session", account)
		}
	}
	b := o.arrive(t, "newcomer", "/ui/")
	b.shows("No layers to show", "viewer role")
	b.inspect("empty")
	b.open("/ui/-/callback?state=" + rand.Text() + "&code=1")
	b.shows("did not begin in this browser")
	b.inspect("signin")
}

// plant gives a tab a session with any token at all.
func (b *tab) plant(token string) {
	var packed bytes.Buffer
	w, _ := flate.NewWriter(&packed, flate.BestSpeed)
	fmt.Fprint(w, token)
	must(b.t, w.Close())
	_, err := chromedp.Call(b.ctx, cdpnetwork.SetCookie, cdpnetwork.SetCookieParams{
		URL: b.base, Path: "/ui/", Name: "planstore_session", Value: base64.RawURLEncoding.EncodeToString(packed.Bytes()),
	})
	must(b.t, err)
}

func (o *office) testBadSessions(t *testing.T) {
	otherKey, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	b := newTab(t, o.browser, o.url)
	b.plant(o.idToken(o.key, time.Hour))
	if status := b.open(reviewedPlan); status != http.StatusOK {
		t.Fatalf("a sound session gets %d, so the others would prove nothing", status)
	}
	b.plant("not-a-token")
	b.open(reviewedPlan)
	b.shows("Your session has ended")
	for _, token := range []string{o.idToken(otherKey, time.Hour), o.idToken(o.key, -time.Minute)} {
		b.plant(token)
		b.do(chromedp.Navigate(o.url + reviewedPlan))
		b.until("location.origin === %q", o.issuer)
	}

	// While the provider still knows the person, an expired session is renewed unasked.
	b.typeInto("#account", "operator")
	b.click("#allow")
	b.shows("aws_db_instance.main")
	b.plant(o.idToken(o.key, -time.Minute))
	b.do(chromedp.Navigate(o.url + reviewedPlan))
	b.shows("aws_db_instance.main")
}

func (o *office) testTokens(t *testing.T) {
	idToken := o.idToken(o.key, time.Hour)
	person := program{env: []string{"PLANSTORE_SERVER=" + o.url, "PLANSTORE_TOKEN_FILE=" + tempFile(t, idToken)}}
	stdout, _ := person.run(t, 0, "show", "--markdown", "shop/orders/main-214")
	mentions(t, stdout, "2 to destroy", o.url+reviewedPlan+"/1")
	failing := tempFile(t, "#!/bin/sh\nexit 1\n")
	must(t, os.Chmod(failing, 0o700))
	stdout, stderr := program{}.run(t, 1, "plan", "private/vault/main-2", "--json", "--tool", failing, "--server", o.url, "--token-file", tempFile(t, o.ciToken))
	mentions(t, stderr, "Watch it at "+o.url+"/ui/private/vault/main-2/0")
	mentions(t, stdout, o.url+"/ui/private/vault/main-2/0")

	b := newTab(t, o.browser, o.url)
	link, _ := person.run(t, 0, "ui", "--print", "shop/orders")
	b.do(chromedp.Navigate(strings.TrimSpace(link)))
	b.until(`location.href === %q`, o.url+"/ui/shop/orders")
	b.shows("operator@example.com")

	// This browser only asks for the address that it is given, and notes the answer.
	notes := filepath.Join(t.TempDir(), "notes")
	browser := tempFile(t, fmt.Sprintf("#!/bin/sh\nexec %q -e 'fetch(process.argv[1], {redirect: \"manual\"}).then((r) => "+
		"require(\"fs\").writeFileSync(%q, process.argv[1] + \" \" + r.headers.get(\"location\") + \"\\n\"))' \"$1\"\n", testenv.Tool(t, "node"), notes))
	must(t, os.Chmod(browser, 0o700))
	person.env = append(person.env, "BROWSER="+browser)
	stdout, _ = person.run(t, 0, "ui", "shop/orders")
	var noted []byte
	eventually(t, "the browser has its link", func() bool {
		noted, _ = os.ReadFile(notes)
		return bytes.HasSuffix(noted, []byte("\n"))
	})
	if argument, target, _ := strings.Cut(string(noted), " "); target != link || strings.Contains(argument+stdout, idToken) {
		t.Errorf("the browser was given %.60s, which leads to %.60s", argument, target)
	}

	b = newTab(t, o.browser, o.url)
	b.open("/ui/private")
	b.click("summary")
	b.eval(fmt.Sprintf(`document.querySelector("#token").value = %q`, o.ciToken))
	b.typeInto("#token", kb.Enter)
	b.shows("ci/deploy", "vault")
	if logs := o.logs(); strings.Contains(logs, idToken[len(idToken)-40:]) || strings.Contains(logs, o.ciToken[len(o.ciToken)-40:]) {
		t.Error("a token is in an address or a log")
	}
}

func (o *office) testRawText(t *testing.T) {
	viewer := o.arrive(t, "reviewer", "/ui/")
	viewer.shows("orders", "gateway")
	viewer.lacks("private", "vault")
	for _, query := range []string{"", "?tab=text", "?tab=log"} {
		viewer.open(reviewedPlan + query)
		viewer.shows("(sensitive)")
		viewer.lacks(pageSecret, "Show raw", "/plan.bin")
	}
	for _, path := range []string{reviewedPlan + "?tab=log&raw=true", "/ui/-/files/shop/orders/main-214/1/plan.json", "/ui/private/vault/main-1"} {
		if status := viewer.open(path); status != http.StatusForbidden {
			t.Errorf("%s answers a viewer with %d", path, status)
		}
		viewer.lacks(pageSecret)
	}

	read := fields{"action": "read", "caller": "oidc:operator@example.com", "status": "200"}
	reader := o.arrive(t, "operator", reviewedPlan+"?tab=log")
	reader.shows("connecting with (sensitive)")
	reader.lacks(pageSecret)
	if o.audited(read) {
		t.Error("a masked page is audited as a raw read")
	}
	reader.click("#switch")
	reader.shows(pageSecret, "not masked")
	if !o.audited(read) {
		t.Error("the raw log left no audit line")
	}
	reader.inspect("raw")
}

func (o *office) testReviewing(t *testing.T) {
	b := o.arrive(t, "reviewer", reviewedPlan)
	addresses := `[...document.querySelectorAll(".address code")].map((e) => e.textContent)`
	b.typeInto("[name=address]", "kms")
	b.until(`String(%s) === "module.db.aws_kms_key.storage" && location.search === "?address=kms"`, addresses)
	b.click("[data-fold=shut]")
	b.until(`!document.querySelector(".entry details").open`)
	b.do(chromedp.Focus(chromedp.CSS(".entry summary")), chromedp.KeyEvent(kb.Enter))
	b.shows("enable_key_rotation")
	b.do(chromedp.KeyEvent(kb.Tab), chromedp.KeyEvent(kb.Enter))
	b.until(`location.search.startsWith("?item=") && String(%s) === "module.db.aws_kms_key.storage"`, addresses)

	_, err := chromedp.Call(b.ctx, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: "Asia/Kolkata"})
	must(t, err)
	b.open(reviewedPlan + "?tab=log")
	b.until(`/5:30|IST/.test(document.querySelector(".facts time").textContent)`)
	b.click("#L2 a")
	b.until(`location.hash === "#L2" && document.querySelector("#L2.marked") && document.querySelector("#L7 .c2")`)

	b.withoutScripts()
	b.open(reviewedPlan)
	b.shows("s3:DeleteObject", " UTC")
	b.typeInto("[name=address]", "ecs"+kb.Enter)
	b.until(`String(%s) === "module.api.aws_ecs_service.api"`, addresses)
}

func (o *office) testLiveLog(t *testing.T) {
	o.store("shop/queue/main-7", &client.Record{Action: client.KindPlan, State: client.Succeeded},
		"plan.json", string(readFile(t, filepath.Join(testenv.Root(t), "testdata", "pages", "plan.json"))))
	record := client.Record{Action: client.KindApply, State: client.Running, Plan: &client.PlanSource{Run: "main-7"}}
	ref := o.store("shop/queue/apply-7", &record)
	var written strings.Builder
	write := func(text string) {
		_, err := o.ci.Append(t.Context(), ref, int64(written.Len()), []byte(text))
		must(t, err)
		written.WriteString(text)
	}
	writeLines := func(name string) {
		var text strings.Builder
		for i := range 60 {
			fmt.Fprintf(&text, "\x1b[1m%s[%d]:\x1b[0m Creating...\n", name, i)
		}
		write(text.String())
	}
	const box = `document.querySelector("#lines")`
	const atEnd = box + ".scrollTop > 0 && " + box + ".scrollHeight - " + box + ".scrollTop - " + box + ".clientHeight < 8"

	writeLines("first")
	write("half a")
	b := o.arrive(t, "reviewer", "/ui/shop/queue/apply-7")
	b.shows("Following live", "first[59]")
	write(" line\n" + markup + " " + pageSecret[:9])
	write(pageSecret[9:] + "\n")
	writeLines("second")
	b.shows("second[59]")
	b.until(atEnd)
	b.inspect("live")

	// The page is on one of the two, so both go: one drains and one dies.
	b.eval(box + ".scrollTop = 0")
	drained, killed := o.restart(0), o.restart(1)
	drained.terminate()
	killed.kill()
	writeLines("third")
	b.shows("third[59]")
	if top := b.eval(box + ".scrollTop"); top != "0" {
		t.Errorf("the log scrolled to %s under a reader who was at its top", top)
	}
	if code := drained.exitCode(); code != 0 {
		t.Errorf("the replica that drained exits with %d", code)
	}

	record.State = client.Succeeded
	_, err := o.ci.PutRecord(t.Context(), ref, record)
	must(t, err)
	b.until(`document.querySelector("#run-head .badge").textContent === "Applied"`)
	want := strings.NewReplacer("\x1b[1m", "", "\x1b[0m", "", pageSecret, "(sensitive)").Replace(written.String())
	if got := b.eval(`[...` + box + `.querySelectorAll("code")].map((e) => e.textContent + "\n").join("") + faults`); got != want {
		t.Errorf("the page has\n%s\nwant\n%s", got, want)
	}
}

func (o *office) testEveryPage(t *testing.T) {
	b := o.arrive(t, "reviewer", "/ui/")
	for _, p := range []struct {
		name, path string
		status     int
		words      []string
	}{
		{"fleet", "/ui/", 200, []string{"Last apply failed", "Unreadable", "Errored", "Destroys", "inferred"}},
		{"layer", "/ui/shop/orders", 200, []string{"Failed", "1 earlier plan would do the same", "of main-209", "4f2a9c1e"}},
		{"plan", reviewedPlan, 200, []string{"forces replacement", "planstore apply shop/orders/main-214/1 --sha256 ", "Changed outside Terraform"}},
		{"apply", "/ui/shop/search/apply-31", 200, []string{"Failed", "This run applies main-31", markup}},
		{"checks", "/ui/payments/gateway/main-88", 200, []string{"Failed checks"}},
		{"markup", "/ui/payments/markup/main-1", 200, []string{"<img src=x"}},
		{"unreadable", "/ui/shop/legacy/plan-1", 422, []string{"This plan cannot be read"}},
		{"compare", "/ui/-/compare/shop/orders?from=main-209&to=main-214", 200, []string{"aws_db_instance.main", "Gone"}},
		{"search", "/ui/-/search?address=module.db.*", 200, []string{"aws_db_instance.main", "This answer has gaps"}},
		{"forbidden", "/ui/private", 403, []string{"You may not see this"}},
	} {
		if status := b.open(p.path); status != p.status {
			t.Errorf("%s answers %d, want %d", p.path, status, p.status)
		} else {
			mentions(t, b.eval("document.body.innerText"), p.words...)
		}
		b.inspect(p.name)
	}
}

func (o *office) testProviderDown(t *testing.T) {
	o.provider.Stop()
	o.restart(0).kill()
	fresh := o.replicas[0].in(t)
	fresh.as(o.ciToken).get("/v1/namespaces/shop/status").is(http.StatusOK)
	fresh.as(o.idToken(o.key, time.Hour)).get("/v1/whoami").is(http.StatusServiceUnavailable, "OpenID provider")
	fresh.get("/ui/-/login").is(http.StatusServiceUnavailable, "OpenID provider")
}
