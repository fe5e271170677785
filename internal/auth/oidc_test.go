package auth

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"errors"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"golang.org/x/oauth2"
)

// A faultyIssuer signs whatever it is asked to, and fails on demand. The
// browser tests use a real provider.
type faultyIssuer struct {
	*OIDC
	Authenticator
	url string
	key *ecdsa.PrivateKey
	// broken is the end of the paths that fail.
	broken atomic.Pointer[string]
	// granted is the ID token that any code is exchanged for, and verifier what came with the code.
	granted, verifier atomic.Pointer[string]
	// info is what UserInfo says. Without it, UserInfo refuses.
	info              atomic.Pointer[idClaims]
	exchanges, askers atomic.Int64
	// ahead is added to the time that the OIDC sees.
	ahead atomic.Int64
}

type idClaims map[string]any

func startIssuer(t *testing.T, usernameClaim string) *faultyIssuer {
	i := &faultyIssuer{key: newSigningKey(t)}
	keys := &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: i.key.Public(), KeyID: "1", Algorithm: oidc.ES256}}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		out := json.NewEncoder(w)
		switch broken := i.broken.Load(); {
		case broken != nil && strings.HasSuffix(r.URL.Path, *broken):
			w.WriteHeader(http.StatusBadGateway)
		case r.URL.Path == "/keys":
			keys.ServeHTTP(w, r)
		case r.URL.Path == "/token":
			i.exchanges.Add(1)
			i.verifier.Store(new(r.FormValue("code_verifier")))
			_ = out.Encode(idClaims{"access_token": rand.Text(), "refresh_token": rand.Text(), "expires_in": 3600, "id_token": *i.granted.Load()})
		case r.URL.Path == "/userinfo" && i.info.Load() == nil:
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/userinfo":
			i.askers.Add(1)
			_ = out.Encode(i.info.Load())
		default:
			_ = out.Encode(idClaims{
				"issuer": i.url, "jwks_uri": i.url + "/keys", "scopes_supported": []string{"openid", "groups"},
				"authorization_endpoint": i.url + "/auth", "token_endpoint": i.url + "/token", "userinfo_endpoint": i.url + "/userinfo",
			})
		}
	}))
	t.Cleanup(server.Close)
	i.url = server.URL
	cfg := OIDCConfig{Issuer: server.URL, ClientID: "planstore", ClientSecret: "secret", UsernameClaim: usernameClaim, GroupsClaim: "groups"}
	i.OIDC = NewOIDC(cfg, nil, slog.New(slog.DiscardHandler))
	i.now = func() time.Time { return time.Now().Add(time.Duration(i.ahead.Load())) }
	i.Authenticator = WithIssuers(NewLocalToken("runner"), nil, i.OIDC)
	return i
}

func newSigningKey(t *testing.T) *ecdsa.PrivateKey {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	return key
}

// token returns a good token with changes made to it. A nil value removes a claim.
func (i *faultyIssuer) token(key *ecdsa.PrivateKey, changes idClaims) string {
	all := idClaims{"iss": i.url, "aud": "planstore", "sub": "1", "exp": time.Now().Add(time.Hour).Unix(), "email": "viewer@example.com", "email_verified": true}
	maps.Copy(all, changes)
	maps.DeleteFunc(all, func(_ string, value any) bool { return value == nil })
	text, _ := json.Marshal(all)
	return oidctest.SignIDToken(key, "1", oidc.ES256, string(text))
}

func TestIDTokens(t *testing.T) {
	i := startIssuer(t, "email")
	for name, c := range map[string]struct {
		changes idClaims
		groups  []string
		refusal string
	}{
		"no groups":            {},
		"groups":               {changes: idClaims{"groups": []string{"a", "system:masters"}}, groups: []string{"oidc:a", "oidc:system:masters"}},
		"one group":            {changes: idClaims{"groups": "a"}, groups: []string{"oidc:a"}},
		"verified in a string": {changes: idClaims{"email_verified": "true"}},
		"odd groups":           {changes: idClaims{"groups": 7}, refusal: "--oidc-groups-claim"},
		"unverified":           {changes: idClaims{"email_verified": false}, refusal: "verify the address"},
		"silent on verified":   {changes: idClaims{"email_verified": nil}, refusal: "verify the address"},
		"no email":             {changes: idClaims{"email": nil}, refusal: "no text in its claim"},
		"expired":              {changes: idClaims{"exp": time.Now().Add(-time.Minute).Unix()}, refusal: "expired"},
		"no expiry":            {changes: idClaims{"exp": nil}, refusal: "expired"},
		"another client":       {changes: idClaims{"aud": "grafana"}, refusal: "audience"},
		"another issuer":       {changes: idClaims{"iss": "https://kubernetes.default.svc"}, refusal: "local token"},
	} {
		t.Run(name, func(t *testing.T) {
			caller, err := i.Authenticate(t.Context(), i.token(i.key, c.changes), netip.Addr{})
			if c.refusal != "" {
				if !errors.Is(err, ErrUnauthenticated) || !strings.Contains(err.Error(), c.refusal) {
					t.Fatalf("got %v, %v; want a refusal with %q", caller, err, c.refusal)
				}
			} else if err != nil || caller.Name != "oidc:viewer@example.com" || !slices.Equal(caller.Groups, c.groups) {
				t.Fatalf("got %+v, %v", caller, err)
			}
		})
	}
	if _, err := i.Authenticate(t.Context(), i.token(newSigningKey(t), nil), netip.Addr{}); !errors.Is(err, ErrUnauthenticated) {
		t.Errorf("a token signed with another key: %v", err)
	}
}

func TestAPersonIsNeverAServiceAccount(t *testing.T) {
	i := startIssuer(t, "sub")
	caller, err := i.Authenticate(t.Context(), i.token(i.key, idClaims{"sub": "system:serviceaccount:ops:admin", "email_verified": nil}), netip.Addr{})
	if err != nil {
		t.Fatal(err)
	}
	if role := (Policy{Admins: []Account{{"ops", "admin"}}}).Role(caller); role == Admin {
		t.Errorf("%s has the role %s", caller.Name, role)
	}
}

func TestAnIssuerThatIsDown(t *testing.T) {
	i := startIssuer(t, "email")
	token := i.token(i.key, nil)
	for _, path := range []string{"openid-configuration", "keys"} {
		i.broken.Store(&path)
		if _, err := i.Authenticate(t.Context(), token, netip.Addr{}); !errors.Is(err, ErrUnavailable) {
			t.Errorf("without %s, a person gets %v", path, err)
		}
		if _, err := i.Authenticate(t.Context(), "runner", netip.Addr{}); err != nil {
			t.Errorf("without %s, a runner gets %v", path, err)
		}
	}
	// go-oidc answers its waiters before it forgets a failed fetch, so the next call can still meet that one.
	i.broken.Store(nil)
	_, err := backoff.Retry(t.Context(), func() (*Caller, error) { return i.Authenticate(t.Context(), token, netip.Addr{}) }, backoff.WithMaxTries(3))
	if err != nil {
		t.Fatal(err)
	}
	i.broken.Store(new(""))
	if _, err := i.Authenticate(t.Context(), token, netip.Addr{}); err != nil {
		t.Errorf("the keys do not outlast a second outage: %v", err)
	}
}

func TestFlowChecksItsNonceAndProvesItsVerifier(t *testing.T) {
	i := startIssuer(t, "email")
	flow, address, err := i.Begin(t.Context(), SignIn{RedirectURL: "https://plans.example.com/ui/-/callback"})
	if err != nil {
		t.Fatal(err)
	}
	for _, nonce := range []any{nil, "another", flow.Nonce} {
		i.granted.Store(new(i.token(i.key, idClaims{"nonce": nonce})))
		if _, err := i.Finish(t.Context(), flow, "code"); (err == nil) != (nonce == flow.Nonce) {
			t.Errorf("nonce %v: %v", nonce, err)
		}
	}
	u, _ := url.Parse(address)
	if query := u.Query(); query.Get("code_challenge") != oauth2.S256ChallengeFromVerifier(*i.verifier.Load()) ||
		query.Get("state") != flow.State || query.Get("nonce") != flow.Nonce {
		t.Errorf("the browser is sent to %s", address)
	}
}
