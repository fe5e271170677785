// Package issuer is an OpenID issuer on loopback that signs the tokens of
// GitHub Actions and GitLab CI, and hands them out as GitHub does.
package issuer

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"github.com/go-jose/go-jose/v4"
)

// Audience is that of a token whose claims name none.
const Audience = "planstore"

// Claims are a token's payload.
type Claims map[string]any

// With returns c with changes made. A nil value removes a claim.
func (c Claims) With(changes Claims) Claims {
	all := maps.Clone(c)
	maps.Copy(all, changes)
	maps.DeleteFunc(all, func(_ string, value any) bool { return value == nil })
	return all
}

// An Issuer listens until the test ends.
type Issuer struct {
	URL string

	t testing.TB

	mu       sync.Mutex
	keys     []jose.JSONWebKey // the last one signs
	down     bool
	requests map[string]int // by path
	jobs     map[string]job // by request token
}

type job struct {
	claims   Claims
	lifetime time.Duration
}

// Start starts an issuer with one key.
func Start(t testing.TB) *Issuer {
	i := &Issuer{t: t, requests: map[string]int{}, jobs: map[string]job{}}
	i.Rotate()
	server := httptest.NewServer(http.HandlerFunc(i.serve))
	t.Cleanup(server.Close)
	i.URL = server.URL
	return i
}

// Token signs claims. Unless they say otherwise, the token is for Audience and lasts an hour.
func (i *Issuer) Token(claims Claims) string {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.sign(claims)
}

func (i *Issuer) sign(claims Claims) string {
	now := time.Now()
	usual := Claims{"iss": i.URL, "aud": Audience, "jti": rand.Text(), "iat": now.Unix(), "nbf": now.Unix(), "exp": now.Add(time.Hour).Unix()}
	payload, err := json.Marshal(usual.With(claims))
	if err != nil {
		i.t.Error(err)
	}
	key := i.keys[len(i.keys)-1]
	return oidctest.SignIDToken(key.Key, key.KeyID, oidc.RS256, string(payload))
}

// ActionsEnv returns, as NAME=value, the two variables with which a job of
// GitHub Actions asks for tokens. Each has these claims, and lasts for lifetime.
func (i *Issuer) ActionsEnv(claims Claims, lifetime time.Duration) []string {
	i.mu.Lock()
	defer i.mu.Unlock()
	bearer := rand.Text()
	i.jobs[bearer] = job{claims, lifetime}
	return []string{"ACTIONS_ID_TOKEN_REQUEST_URL=" + i.URL + TokenPath + "?api-version=2.0", "ACTIONS_ID_TOKEN_REQUEST_TOKEN=" + bearer}
}

// Rotate publishes a new key beside the old ones, and signs with it from now on.
func (i *Issuer) Rotate() {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		i.t.Fatal(err)
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	i.keys = append(i.keys, jose.JSONWebKey{Key: key, KeyID: rand.Text(), Algorithm: oidc.RS256, Use: "sig"})
}

// Withdraw stops publishing all keys but the newest.
func (i *Issuer) Withdraw() {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.keys = i.keys[len(i.keys)-1:]
}

// SetDown has every request answered with a 502, or ends that.
func (i *Issuer) SetDown(down bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.down = down
}

// The paths that an Issuer answers.
const (
	DiscoveryPath = "/.well-known/openid-configuration"
	KeysPath      = "/.well-known/jwks"
	TokenPath     = "/idtoken"
)

// Requests counts the requests for a path so far.
func (i *Issuer) Requests(path string) int {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.requests[path]
}

func (i *Issuer) serve(w http.ResponseWriter, r *http.Request) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.requests[r.URL.Path]++
	answer := func(document any) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(document)
	}
	switch {
	case i.down:
		w.WriteHeader(http.StatusBadGateway)
	case r.URL.Path == DiscoveryPath:
		// Like GitHub's, it has no authorisation endpoint.
		answer(Claims{"issuer": i.URL, "jwks_uri": i.URL + KeysPath, "id_token_signing_alg_values_supported": []string{oidc.RS256}})
	case r.URL.Path == KeysPath:
		var set jose.JSONWebKeySet
		for _, key := range i.keys {
			set.Keys = append(set.Keys, key.Public())
		}
		answer(set)
	case r.URL.Path == TokenPath:
		scheme, bearer, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		job, known := i.jobs[bearer]
		if !known || !strings.EqualFold(scheme, "Bearer") {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		asked := Claims{"aud": r.FormValue("audience"), "exp": time.Now().Add(job.lifetime).Unix()}
		answer(Claims{"value": i.sign(job.claims.With(asked))})
	default:
		http.NotFound(w, r)
	}
}
