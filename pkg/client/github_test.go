package client

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func unsignedToken(issued, expires time.Time, serial int64) string {
	payload := fmt.Appendf(nil, `{"iat":%d,"exp":%d}`, issued.Unix(), expires.Unix())
	return fmt.Sprintf("e30.%s.%d", base64.RawURLEncoding.EncodeToString(payload), serial)
}

func TestGitHubTokenIsRenewedAndOutlastsAnOutage(t *testing.T) {
	var issued, status atomic.Int64
	github := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RawQuery != "api-version=2.0&audience=a%26b" || r.Header.Get("Authorization") != "Bearer the-bearer" {
			t.Errorf("GitHub was asked for %q with %q", r.URL, r.Header.Get("Authorization"))
		}
		if code := status.Load(); code != 0 {
			w.WriteHeader(int(code))
			return
		}
		fmt.Fprintf(w, `{"value":%q}`, unsignedToken(time.Now(), time.Now().Add(5*time.Minute), issued.Add(1)))
	}))
	defer github.Close()
	g := &gitHubTokens{address: github.URL + "/token?api-version=2.0", bearer: "the-bearer", audience: "a&b"}
	after := func(d time.Duration) (string, error) {
		g.renewAt = g.renewAt.Add(-d)
		g.expires = g.expires.Add(-d)
		return g.current(t.Context())
	}
	wantAfter := func(d time.Duration, serial string) {
		t.Helper()
		if token, err := after(d); err != nil || !strings.HasSuffix(token, "."+serial) {
			t.Fatalf("after %s: got %q, %v; want token %s", d, token, err, serial)
		}
	}
	wantAfter(0, "1")
	wantAfter(time.Minute, "1")
	wantAfter(2*time.Minute, "2")
	status.Store(http.StatusBadGateway)
	wantAfter(3*time.Minute, "2")
	if _, err := after(3 * time.Minute); !errors.Is(err, ErrUnavailable) {
		t.Errorf("with GitHub away and the token ended: got %v, want an error that may pass", err)
	}
	status.Store(http.StatusForbidden)
	if _, err := after(0); err == nil || errors.Is(err, ErrUnavailable) || !strings.Contains(err.Error(), "id-token: write") {
		t.Errorf("refused by GitHub: got %v", err)
	}
	status.Store(0)
	wantAfter(0, "3")
}

func TestLifeOfAToken(t *testing.T) {
	issued := time.Unix(1_800_000_000, 0)
	token := unsignedToken(issued, issued.Add(time.Minute), 0)
	for clock, want := range map[time.Duration]time.Duration{0: time.Minute, 20 * time.Second: 40 * time.Second, time.Hour: time.Minute, -time.Hour: time.Minute} {
		if got := lifeOf(token, issued.Add(clock)); got != want {
			t.Errorf("with the clock at %s: got %s, want %s", clock, got, want)
		}
	}
	if got := lifeOf("opaque", issued); got != gitHubLifetime {
		t.Errorf("an opaque token: got %s", got)
	}
}
