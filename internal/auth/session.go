package auth

import (
	"cmp"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/oauth2"
)

const (
	// workingDay is how long a session is renewed before the browser has to go to the provider again.
	workingDay = 12 * time.Hour
	// A provider may take each refresh token only once, so requests that were
	// under way with the old one are given the same new session for this long.
	shareRenewalFor = 30 * time.Second
	revokeTimeout   = 3 * time.Second
)

// A Session is what a browser keeps of a sign-in. Replicas share nothing of it:
// the provider vouches for each of its tokens, and a forged one is only a bad token.
type Session struct {
	// Token is the ID token, or any token that was pasted.
	Token string
	// AccessToken is kept only if UserInfo says more than the ID token, or answers for much longer.
	AccessToken string
	// Renewal is the refresh token, sealed with the client's secret.
	Renewal []byte
	// RenewAt is a little before Expiry, when the provider stops vouching for the tokens.
	RenewAt, Expiry time.Time
}

// A renewal is sealed so that a copy of the cookie is of use for a working day at most.
type renewal struct {
	RefreshToken string
	Until        time.Time
}

type renewed struct {
	session Session
	err     error
	until   time.Time
}

func newSealer(clientSecret string) cipher.AEAD {
	// None of these can fail with a key of this size.
	key, _ := hkdf.Key(sha256.New, []byte(clientSecret), nil, "planstore session renewal", 32)
	block, _ := aes.NewCipher(key)
	sealer, _ := cipher.NewGCMWithRandomNonce(block)
	return sealer
}

func (o *OIDC) sessionOf(answer providerTokens, withAccess bool, until time.Time) Session {
	s := Session{Token: answer.idText, Expiry: answer.id.expiry}
	if withAccess {
		s.AccessToken = answer.AccessToken
		s.Expiry = cmp.Or(answer.Expiry, s.Expiry)
	}
	s.RenewAt = s.Expiry.Add(-min(time.Minute, time.Until(s.Expiry)/4))
	if answer.RefreshToken != "" {
		text, _ := json.Marshal(renewal{answer.RefreshToken, until}) // a string and a time of this century
		s.Renewal = o.sealer.Seal(nil, nil, text, []byte(answer.id.Subject))
	}
	return s
}

// renewalOf opens a session's renewal, if it is that of the ID token's person.
func (o *OIDC) renewalOf(s Session) (r renewal, ok bool) {
	text, err := o.sealer.Open(nil, nil, s.Renewal, []byte(peek(s.Token).Subject))
	ok = err == nil && json.Unmarshal(text, &r) == nil
	return r, ok
}

// Renew returns the session that takes the place of s. That is s itself if it
// is not due or has no refresh token, and with an error.
func (o *OIDC) Renew(ctx context.Context, s Session) (Session, error) {
	if o.now().Before(s.RenewAt) {
		return s, nil
	}
	r, ok := o.renewalOf(s)
	if !ok || o.now().After(r.Until) {
		return s, nil
	}
	key := digest(sha256.Sum256(s.Renewal))
	fresh, err := merged(ctx, &o.renewing, key, func(ctx context.Context) (Session, error) {
		if last, ok := o.renewals.GetIfPresent(key); ok && o.now().Before(last.until) {
			return last.session, last.err
		}
		fresh, err := o.refresh(ctx, s, r)
		keep := shareRenewalFor
		if err != nil {
			keep = rejectFor
		}
		o.renewals.Set(key, renewed{fresh, err, o.now().Add(keep)})
		return fresh, err
	})
	if err != nil {
		return s, err
	}
	return fresh, nil
}

func (o *OIDC) refresh(ctx context.Context, old Session, r renewal) (Session, error) {
	p, err := o.issuer.discover(ctx)
	if err != nil {
		return Session{}, err
	}
	answer, err := o.askForTokens(ctx, func(ctx context.Context) (*oauth2.Token, error) {
		return o.client(p, "").TokenSource(ctx, &oauth2.Token{RefreshToken: r.RefreshToken}).Token()
	})
	if err != nil {
		return Session{}, err
	}
	if answer.id.Subject != peek(old.Token).Subject {
		return Session{}, unauthenticated("the provider renewed the session as somebody else's; sign in again", "")
	}
	if old.AccessToken != "" {
		return o.sessionOf(answer, true, r.Until), nil
	}
	// A renewed ID token may have fewer claims than the first.
	withAccess, err := o.needsAccessToken(ctx, answer)
	return o.sessionOf(answer, withAccess, r.Until), err
}

// End asks the provider to revoke a session's tokens, if it offers that.
func (o *OIDC) End(ctx context.Context, s Session) error {
	r, _ := o.renewalOf(s)
	token := cmp.Or(r.RefreshToken, s.AccessToken)
	if token == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, revokeTimeout)
	defer cancel()
	p, err := o.issuer.discover(ctx)
	if err != nil || p.RevocationURL == "" {
		return err
	}
	form := url.Values{"token": {token}}
	if o.cfg.ClientSecret == "" {
		form.Set("client_id", o.cfg.ClientID)
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, p.RevocationURL, strings.NewReader(form.Encode()))
	if err != nil {
		return o.issuer.unavailable(err)
	}
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if o.cfg.ClientSecret != "" {
		req.SetBasicAuth(url.QueryEscape(o.cfg.ClientID), url.QueryEscape(o.cfg.ClientSecret))
	}
	res, err := o.direct.Do(req)
	if err != nil {
		return o.issuer.unavailable(err)
	}
	return res.Body.Close()
}
