package auth

import (
	"errors"
	"net/netip"
	"strings"
	"testing"
	"time"

	"golang.org/x/time/rate"

	testissuer "github.com/planstore/planstore/internal/testenv/issuer"
)

// trusting returns an authenticator with a grant for each issuer.
func trusting(issuers ...*testissuer.Issuer) *Issuers {
	var grants []Grant
	for _, i := range issuers {
		grants = append(grants, grantOf(i, wants{"repository_id": {testissuer.RepositoryID}}, PlannerRole))
	}
	return WithIssuers(NewLocalToken("local"), grants, nil).(*Issuers)
}

func refuses(t *testing.T, a Authenticator, token string, want error) {
	t.Helper()
	if _, err := a.Authenticate(t.Context(), token, netip.Addr{}); !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}

// settle waits until go-oidc has forgotten its last fetch, which it does only after it has answered.
func settle(t *testing.T, a Authenticator, token string, want error) {
	t.Helper()
	for range 200 {
		if _, err := a.Authenticate(t.Context(), token, netip.Addr{}); errors.Is(err, want) {
			return
		}
		time.Sleep(50 * time.Millisecond)
	}
	refuses(t, a, token, want)
}

func TestKeysAreCachedAndRotate(t *testing.T) {
	i := testissuer.Start(t)
	a := trusting(i)
	old := i.Token(testissuer.GitHubPush())
	for range 20 {
		admit(t, a, i.Token(testissuer.GitHubPush()))
	}
	if n := i.Requests(testissuer.DiscoveryPath) + i.Requests(testissuer.KeysPath); n != 2 {
		t.Errorf("20 tokens took %d calls", n)
	}
	i.Rotate()
	fresh := i.Token(testissuer.GitHubPush())
	admit(t, a, fresh)
	admit(t, a, old)

	after := func(d time.Duration) { a.byURL[i.URL].now = func() time.Time { return time.Now().Add(d) } }
	i.Withdraw()
	i.SetDown(true)
	after(keysMaxAge)
	admit(t, a, old) // nobody has told us otherwise
	i.SetDown(false)
	after(keysMaxAge + 2*keysRetry)
	settle(t, a, old, ErrUnauthenticated)
	admit(t, a, fresh)
}

func TestUnknownKeysCannotMakeUsFetchWithoutEnd(t *testing.T) {
	i, forger := testissuer.Start(t), testissuer.Start(t)
	a := trusting(i)
	forged := forger.Token(testissuer.GitHubPush().With(signed{"iss": i.URL}))
	began := time.Now()
	for range 300 {
		refuses(t, a, forged, ErrUnauthenticated)
	}
	if n := i.Requests(testissuer.KeysPath); n > fetchBurst+int(time.Since(began)/fetchEvery) {
		t.Errorf("the keys were fetched %d times", n)
	}
	admit(t, a, i.Token(testissuer.GitHubPush()))
}

func TestOneIssuersOutage(t *testing.T) {
	known, cold := testissuer.Start(t), testissuer.Start(t)
	well := testissuer.Start(t)
	a := trusting(known, cold, well)
	push := testissuer.GitHubPush()
	admit(t, a, known.Token(push))
	known.SetDown(true)
	cold.SetDown(true)

	waiting := cold.Token(push)
	for range 3 * fetchBurst { // past the ration too
		refuses(t, a, waiting, ErrUnavailable)
	}
	if n := cold.Requests(testissuer.DiscoveryPath); n > 2*fetchBurst {
		t.Errorf("an issuer that is down was called %d times", n)
	}
	admit(t, a, known.Token(push))
	admit(t, a, well.Token(push))
	admit(t, a, "local")
	known.Rotate()
	refuses(t, a, known.Token(push), ErrUnavailable)

	cold.SetDown(false)
	a.byURL[cold.URL].fetches.ration.SetLimit(rate.Inf)
	admit(t, a, waiting)
}

func TestCheckingAnIssuer(t *testing.T) {
	i := testissuer.Start(t)
	if err := CheckIssuer(t.Context(), i.URL); err != nil {
		t.Error(err)
	}
	for url, says := range map[string]string{i.URL + "/": "calls itself", i.URL + "/realm": "status 404"} {
		if err := CheckIssuer(t.Context(), url); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%s: got %v, want %q", url, err, says)
		}
	}
}
