package auth

import (
	"bytes"
	"errors"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// signIn goes through the flow, and gets an ID token with changes made to it.
func (i *faultyIssuer) signIn(t *testing.T, changes idClaims) (Session, error) {
	t.Helper()
	flow, _, err := i.Begin(t.Context(), SignIn{})
	if err != nil {
		t.Fatal(err)
	}
	changes["nonce"] = flow.Nonce
	i.granted.Store(new(i.token(i.key, changes)))
	return i.Finish(t.Context(), flow, "code")
}

func (i *faultyIssuer) holderOf(t *testing.T, s Session) (*Caller, error) {
	return i.Authenticate(WithSession(t.Context(), s), s.Token, netip.Addr{})
}

func (i *faultyIssuer) advance(d time.Duration) { i.ahead.Add(int64(d)) }

func TestClaimsFromUserInfo(t *testing.T) {
	thin := func() idClaims { return idClaims{"email": nil, "email_verified": nil} }
	for name, c := range map[string]struct {
		token, info idClaims
		groups      []string
		keepsAccess bool
		refusal     string
	}{
		"all of them":          {token: thin(), info: idClaims{"sub": "1", "email": "viewer@example.com", "email_verified": true, "groups": "a"}, groups: []string{"oidc:a"}, keepsAccess: true},
		"only groups":          {token: idClaims{}, info: idClaims{"sub": "1", "groups": "a"}, groups: []string{"oidc:a"}, keepsAccess: true},
		"nothing of use":       {token: idClaims{}, info: idClaims{"sub": "1", "picture": "a"}},
		"not needed":           {token: idClaims{"groups": "a"}, info: idClaims{"sub": "1", "groups": "b"}, groups: []string{"oidc:a"}},
		"refused, not needed":  {token: idClaims{}},
		"refused, and needed":  {token: thin(), refusal: "no longer knows"},
		"of another person":    {token: thin(), info: idClaims{"sub": "2", "email": "viewer@example.com", "email_verified": true}, refusal: "do not belong together"},
		"of another sign-in":   {token: idClaims{"email": nil, "at_hash": "other"}, info: idClaims{"sub": "1", "email": "viewer@example.com"}, refusal: "do not belong together"},
		"another address":      {token: idClaims{}, info: idClaims{"sub": "1", "email": "admin@example.com", "groups": "a"}, refusal: "verify the address"},
		"no address, verified": {token: idClaims{"email_verified": nil}, info: idClaims{"sub": "1", "email_verified": true}, refusal: "verify the address"},
	} {
		t.Run(name, func(t *testing.T) {
			i := startIssuer(t, "email")
			if c.info != nil {
				i.info.Store(&c.info)
			}
			var caller *Caller
			s, err := i.signIn(t, c.token)
			if err == nil {
				caller, err = i.holderOf(t, s)
			}
			if c.refusal != "" {
				if !errors.Is(err, ErrUnauthenticated) || !strings.Contains(err.Error(), c.refusal) {
					t.Fatalf("got %+v, %v; want a refusal with %q", caller, err, c.refusal)
				}
			} else if err != nil || caller.Name != "oidc:viewer@example.com" || !slices.Equal(caller.Groups, c.groups) || (s.AccessToken != "") != c.keepsAccess {
				t.Fatalf("got %+v, %v, with the access token %q", caller, err, s.AccessToken)
			}
		})
	}
}

func TestASessionOutlivesItsIDTokenWhileTheProviderKnowsThePerson(t *testing.T) {
	i := startIssuer(t, "email")
	i.info.Store(&idClaims{"sub": "1"})
	s, err := i.signIn(t, idClaims{"groups": "a", "exp": time.Now().Add(2 * time.Minute).Unix()})
	if err != nil {
		t.Fatal(err)
	}
	gives := func(when string, s Session, want error) {
		t.Helper()
		if _, err := i.holderOf(t, s); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", when, err, want)
		}
	}
	i.advance(10 * time.Minute)
	for range 10 {
		gives("after ten minutes", s, nil)
	}
	if n := i.askers.Load(); n != 2 {
		t.Errorf("UserInfo was asked %d times", n)
	}
	gives("the ID token alone", Session{Token: s.Token}, ErrUnauthenticated)

	i.broken.Store(new("userinfo"))
	i.advance(time.Minute)
	gives("early in an outage", s, nil)
	i.advance(userInfoGrace)
	gives("late in an outage", s, ErrUnavailable)
	i.broken.Store(nil)
	gives("after an outage", s, nil)

	known := i.info.Swap(nil)
	i.advance(time.Minute)
	gives("once the provider has ended it", s, ErrUnauthenticated)

	i.info.Store(known)
	i.advance(workingDay)
	s.Expiry = i.now().Add(time.Hour) // as whoever holds the cookie can
	gives("the next day", s, ErrUnauthenticated)
}

func TestRenewingASession(t *testing.T) {
	i := startIssuer(t, "email")
	first, err := i.signIn(t, idClaims{"groups": "a"})
	if err != nil {
		t.Fatal(err)
	}
	renews := func(o *OIDC, s Session) bool {
		t.Helper()
		fresh, err := o.Renew(t.Context(), s)
		if err != nil {
			t.Error(err)
		}
		return !bytes.Equal(fresh.Renewal, s.Renewal)
	}
	if renews(i.OIDC, first) {
		t.Error("a new session is renewed")
	}

	i.advance(time.Hour)
	var requests sync.WaitGroup
	for range 20 {
		requests.Go(func() {
			if !renews(i.OIDC, first) {
				t.Error("a session that is due is not renewed")
			}
		})
	}
	requests.Wait()
	if n := i.exchanges.Load(); n != 2 {
		t.Errorf("20 requests at once used the refresh token %d times", n-1)
	}

	replica := func(secret string) *OIDC {
		cfg := i.cfg
		cfg.ClientSecret = secret
		o := NewOIDC(cfg, nil, i.log)
		o.now = i.now
		return o
	}
	if !renews(replica("secret"), first) || renews(replica("another"), first) {
		t.Error("it is not the client's secret alone that opens a session")
	}
	swapped := first
	swapped.Token = i.token(i.key, idClaims{"sub": "2"})
	if renews(i.OIDC, swapped) {
		t.Error("one person's refresh token renews another's session")
	}

	i.advance(time.Minute)
	second, _ := i.Renew(t.Context(), first)
	i.granted.Store(&swapped.Token)
	if _, err := i.Renew(t.Context(), second); !errors.Is(err, ErrUnauthenticated) {
		t.Errorf("a renewal as somebody else: %v", err)
	}
	i.advance(workingDay - time.Hour)
	if renews(i.OIDC, second) {
		t.Error("a session is renewed past a working day")
	}
}

func TestWhatASignInAsksFor(t *testing.T) {
	i := startIssuer(t, "email")
	for _, c := range []struct {
		scopes []string
		in     SignIn
		want   string
	}{
		{nil, SignIn{}, "openid email profile groups;"},
		{nil, SignIn{WithoutGroups: true, AsAnother: true}, "openid email profile;login"},
		{[]string{"email", "offline_access"}, SignIn{}, "openid email offline_access;"},
		{[]string{"email", "openid"}, SignIn{}, "email openid;"},
	} {
		i.cfg.Scopes = c.scopes
		_, address, err := i.Begin(t.Context(), c.in)
		u, _ := url.Parse(address)
		if got := u.Query().Get("scope") + ";" + u.Query().Get("prompt"); err != nil || got != c.want {
			t.Errorf("got %q, %v; want %q", got, err, c.want)
		}
	}
}
