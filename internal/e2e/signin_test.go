package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/planstore/planstore/internal/testenv/stores"
	"github.com/planstore/planstore/pkg/client"
)

const officeGrants = `
grants:
  - {issuer: %[1]q, audience: planstore, claims: {groups: reviewers}, namespaces: shop, roles: viewer}
  - {issuer: %[1]q, audience: planstore, claims: {email: operator@example.com}, namespaces: "*", roles: admin}
`

// TestSigningIn runs with grants alone, and no Kubernetes.
func TestSigningIn(t *testing.T) {
	t.Parallel()
	o := newOffice(t, stores.Disk)
	o.flags = append(o.flags, "--auth=local", "--config="+tempFile(t, fmt.Sprintf(officeGrants, o.issuer)))
	o.restart(0)
	o.restart(1)
	var err error
	o.ci, err = client.New(o.url, client.Options{Token: client.StaticToken(o.idToken(o.key, time.Hour))})
	must(t, err)
	o.store("shop/orders/main-1", &client.Record{Action: client.KindPlan, State: client.Succeeded},
		"plan.json", string(sample(t, "plan.json")), "run.log", "one\ntwo\nthree\n")

	t.Run("short tokens", o.testShortTokens)
	t.Run("a link to a line", o.testLinkToALine)
	t.Run("someone else", o.testSomeoneElse)
	t.Run("a refused scope", o.testRefusedScope)
}

func (o *office) signIns(account string) (n int) {
	for line := range strings.Lines(o.logs()) {
		if parseLogLine(line).has(fields{"action": "sign-in", "caller": "oidc:" + account + "@example.com"}) {
			n++
		}
	}
	return n
}

func (o *office) testShortTokens(t *testing.T) {
	const live = "/ui/shop/orders/apply-1"
	ref := o.store("shop/orders/apply-1", &client.Record{Action: client.KindApply, State: client.Running, Plan: &client.PlanSource{Run: "main-1"}})
	var size int64
	write := func(line string) {
		_, err := o.ci.Append(t.Context(), ref, size, []byte(line+"\n"))
		must(t, err)
		size += int64(len(line)) + 1
	}
	write("before the tokens expire")
	copied := o.signOutAndKeepCookies(t, "leaving")
	followers := map[string]*tab{}
	for _, account := range []string{"renewed", "vouched", "lapsing"} {
		b := o.arrive(t, account, live)
		b.shows("Following live", "before the tokens expire")
		b.eval("window.untouched = true")
		followers[account] = b
	}
	form := o.arrive(t, "lapsing", "/ui/-/search")
	form.shows("Find a resource")

	// A follower is checked every ten seconds, so by now each has met its expiry.
	time.Sleep(briefly + 4*time.Second)
	write("after the tokens expire")
	for account, b := range followers {
		b.shows("after the tokens expire", "Following live")
		// Only a person with neither a refresh token nor an access token has to go to the provider.
		stayed := b.eval("window.untouched") == "true" && o.signIns(account) == 1
		if stayed != (account != "lapsing") {
			t.Errorf("%s has signed in %d times", account, o.signIns(account))
		}
	}

	form.typeInto("[name=address]", "terraform_data.*"+kb.Enter)
	form.until(`location.pathname === "/ui/-/search" && document.querySelector("[name=address]")?.defaultValue === "terraform_data.*"`)

	// Signing out has revoked the refresh token, so a copy of the cookies is not renewed.
	o.replicas[0].in(t).as("").get("/ui/shop", "Cookie", copied).is(http.StatusUnauthorized)
}

// signOutAndKeepCookies returns the Cookie header of a session that has been ended.
func (o *office) signOutAndKeepCookies(t *testing.T, account string) string {
	b := o.arrive(t, account, "/ui/-/search")
	b.shows("Find a resource")
	var cookies []string
	for _, cookie := range b.sessionCookies() {
		cookies = append(cookies, cookie.Name+"="+cookie.Value)
	}
	b.click(".reader button")
	b.shows("You are signed out")
	return strings.Join(cookies, "; ")
}

func (o *office) testLinkToALine(t *testing.T) {
	const link = "/ui/shop/orders/main-1/0?tab=log#L2"
	b := o.arrive(t, "reviewer", link)
	b.until(`location.href === %q && document.querySelector("#L2")`, o.url+link)

	// The same, on the way through the provider that an expired session takes unasked.
	b.open("/ui/")
	b.plant(o.idToken(o.key, -time.Minute))
	b.do(chromedp.Navigate(o.url + link))
	b.until(`location.href === %q && document.querySelector("#L2")`, o.url+link)
}

func (o *office) testSomeoneElse(t *testing.T) {
	b := o.arrive(t, "overage", "/ui/")
	b.shows("No layers to show", "left the groups out")
	if status := b.open("/ui/shop/orders"); status != http.StatusForbidden {
		t.Fatalf("a person with no groups gets %d", status)
	}
	b.shows("left the groups out")
	b.lacks("reviewers")

	b.click(`a[href^="/ui/-/signin"]`)
	b.click("#provider")
	b.typeInto("#account", "reviewer")
	b.click("#allow")
	b.shows("reviewer@example.com", "main-1")
}

func (o *office) testRefusedScope(t *testing.T) {
	reconfigure := func(flag string) {
		o.flags = append(o.flags, flag)
		o.restart(0).kill()
		o.restart(1).kill()
	}
	reconfigure("--oidc-client-id=no-groups")
	o.arrive(t, "newcomer", "/ui/").shows("newcomer@example.com", "No layers to show")

	reconfigure("--oidc-scopes=email,groups")
	b := newTab(t, o.browser, o.url)
	b.open("/ui/-/login")
	b.shows("refused a scope", "--oidc-scopes")
	b.lacks("invalid_scope", "requested scope is not allowed")
}
