package auth

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"
)

const (
	issuerTimeout = 10 * time.Second

	// Every token with an unknown key has go-oidc fetch the keys again, so fetches are rationed.
	fetchBurst = 6
	fetchEvery = 5 * time.Second

	// go-oidc would keep a key that the issuer has withdrawn. So keys are
	// fetched afresh at this age, and a token waits that long for them.
	keysMaxAge   = 10 * time.Minute
	keysPatience = time.Second
	keysRetry    = 30 * time.Second
)

// An issuer verifies the signatures of one OpenID issuer. It first calls the
// issuer when one of its tokens arrives, so that nobody else depends on it.
type issuer struct {
	url     string
	fetches *rationedTransport
	client  *http.Client
	now     func() time.Time

	discovery singleflight.Group
	provider  atomic.Pointer[provider]
	keys      atomic.Pointer[cachedKeys]
}

// A provider is an issuer's description of itself.
type provider struct {
	*oidc.Provider
	KeysURL       string   `json:"jwks_uri"`
	RevocationURL string   `json:"revocation_endpoint"`
	Scopes        []string `json:"scopes_supported"`
	Prompts       []string `json:"prompt_values_supported"`
}

type cachedKeys struct {
	set     *oidc.RemoteKeySet
	renewAt time.Time
}

func newIssuer(url string) *issuer {
	fetches := &rationedTransport{ration: rate.NewLimiter(rate.Every(fetchEvery), fetchBurst)}
	return &issuer{url: url, fetches: fetches, client: &http.Client{Timeout: issuerTimeout, Transport: fetches}, now: time.Now}
}

// CheckIssuer reports whether an issuer describes itself under that name, and publishes keys.
func CheckIssuer(ctx context.Context, url string) error {
	i := newIssuer(url)
	p, err := i.discover(ctx)
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, p.KeysURL, nil)
	if err != nil {
		return i.unavailable(err)
	}
	res, err := i.client.Do(req)
	if err != nil {
		return i.unavailable(err)
	}
	defer res.Body.Close()
	var keys struct{ Keys []json.RawMessage }
	if err := json.NewDecoder(res.Body).Decode(&keys); err != nil {
		return i.unavailable(err)
	}
	if len(keys.Keys) == 0 {
		return fmt.Errorf("the issuer %s publishes no keys at %.200s; have it sign with RSA or ECDSA", url, p.KeysURL)
	}
	return nil
}

func (i *issuer) discover(ctx context.Context) (*provider, error) {
	if p := i.provider.Load(); p != nil {
		return p, nil
	}
	return merged(ctx, &i.discovery, digest{}, func(ctx context.Context) (*provider, error) {
		discovered, err := oidc.NewProvider(oidc.ClientContext(ctx, i.client), i.url)
		if err != nil {
			return nil, i.unavailable(err)
		}
		p := &provider{Provider: discovered}
		if err := discovered.Claims(p); err != nil {
			return nil, i.unavailable(err)
		}
		i.keys.CompareAndSwap(nil, i.emptyKeys(p))
		i.provider.Store(p)
		return p, nil
	})
}

func (i *issuer) emptyKeys(p *provider) *cachedKeys {
	return &cachedKeys{oidc.NewRemoteKeySet(oidc.ClientContext(context.Background(), i.client), p.KeysURL), i.now().Add(keysMaxAge)}
}

// verify checks a token's signature and issuer. Its audience and its expiry are the caller's to check.
func (i *issuer) verify(ctx context.Context, token string) (*Token, error) {
	p, err := i.discover(ctx)
	if err != nil {
		return nil, err
	}
	if old := i.keys.Load(); i.now().After(old.renewAt) {
		i.renewKeys(ctx, p, old, token)
	}
	idToken, fetchErr, err := i.verifyWith(ctx, i.keys.Load().set, token)
	switch {
	case err == nil:
		return readToken(idToken)
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case fetchErr != nil && !errors.Is(fetchErr, errJustFetched):
		return nil, i.unavailable(fetchErr)
	}
	return nil, unauthenticated("the token is malformed, or not signed with a key that "+i.url+" publishes; get a new one, and send it whole", clip(err))
}

// renewKeys puts an empty cache in the place of old, once token has made it
// fetch the keys. While the issuer is down, the old keys stay.
func (i *issuer) renewKeys(ctx context.Context, p *provider, old *cachedKeys, token string) {
	if _, err := jose.ParseSignedCompact(token, algorithms[jose.SignatureAlgorithm]()); err != nil {
		return // it would fetch nothing
	}
	if !i.keys.CompareAndSwap(old, &cachedKeys{old.set, i.now().Add(keysRetry)}) {
		return
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		fresh := i.emptyKeys(p)
		if _, fetchErr, _ := i.verifyWith(context.WithoutCancel(ctx), fresh.set, token); fetchErr == nil {
			i.keys.Store(fresh)
		}
	}()
	select {
	case <-done:
	case <-time.After(keysPatience):
	}
}

func algorithms[Name ~string]() []Name {
	return []Name{oidc.RS256, oidc.RS384, oidc.RS512, oidc.ES256, oidc.ES384, oidc.ES512, oidc.PS256, oidc.PS384, oidc.PS512, oidc.EdDSA}
}

func (i *issuer) verifyWith(ctx context.Context, set oidc.KeySet, token string) (_ *oidc.IDToken, fetchErr, err error) {
	keys := &watchedKeys{KeySet: set}
	config := &oidc.Config{SkipClientIDCheck: true, SkipExpiryCheck: true, SupportedSigningAlgs: algorithms[string]()}
	idToken, err := oidc.NewVerifier(i.url, keys, config).Verify(ctx, token)
	return idToken, keys.fetchErr, err
}

// watchedKeys keeps the cause of a failed fetch, which a verifier turns into text.
type watchedKeys struct {
	oidc.KeySet
	fetchErr error
}

func (w *watchedKeys) VerifySignature(ctx context.Context, token string) ([]byte, error) {
	payload, err := w.KeySet.VerifySignature(ctx, token)
	w.fetchErr = errors.Unwrap(err) // a wrong signature wraps nothing
	return payload, err
}

// unavailable words a failed call to the issuer. The token may well be good.
func (i *issuer) unavailable(err error) error {
	cause, next := "gave an answer that is not OpenID Connect", "check that this is the issuer's URL"
	network, isNetwork := errors.AsType[net.Error](err)
	if status, ok := errors.AsType[statusError](err); ok {
		cause = status.Error()
		next = "try again, and if it lasts check that this is the issuer's URL"
	} else if mismatch, ok := errors.AsType[*oidc.IssuerMismatchError](err); ok {
		cause = fmt.Sprintf("calls itself %.200q", mismatch.Discovered)
		next = "write exactly that in the server's settings"
	} else if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		cause, next = "has a certificate that planstore does not trust", "name its authority in the server's SSL_CERT_FILE"
	} else if isNetwork && network.Timeout() {
		cause, next = "did not answer in time", "try again, and check that planstore can reach it"
	} else if isNetwork && !errors.Is(err, errJustFetched) {
		cause, next = "cannot be reached", "try again, and check that planstore can reach it"
	}
	return &refusal{ErrUnavailable, fmt.Sprintf("the OpenID provider %s %s; %s", i.url, cause, next), clip(err)}
}

func clip(err error) string { return fmt.Sprintf("%.300s", err) }
