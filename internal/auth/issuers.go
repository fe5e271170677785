package auth

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
)

const (
	// maxSubject keeps a caller's name small enough for records and log lines.
	maxSubject = 1024
	// clockSkew is how far an issuer's clock may be ahead of ours.
	clockSkew = 5 * time.Minute
)

// A Token is a verified OpenID token.
type Token struct {
	Issuer, Subject string
	Claims          Claims
	// Person is set for a person of the provider that people sign in with.
	Person bool
	// Notes say why the holder may have fewer permissions than expected.
	Notes []string

	audiences []string
	expiry    time.Time
	nonce     string
	ofJob     bool
	// cameWith reports whether an access token may be the one that was issued with this.
	cameWith func(accessToken string) bool
	// candidates are the grants of its issuer, and matched those of them that it matches.
	candidates, matched []Grant
}

// Holder returns ISSUER#SUB, which is the same for a person whatever the token's audience.
func (t *Token) Holder() string { return t.Issuer + "#" + t.Subject }

// Grants returns the grants that the token matches.
func (t *Token) Grants() []Grant { return t.matched }

// Roles returns the roles that grants give the token in a namespace, or cluster-wide if that is empty.
func (t *Token) Roles(namespace string) []GrantRole {
	return slices.DeleteFunc(GrantRoles(), func(r GrantRole) bool {
		return !slices.ContainsFunc(t.matched, func(g Grant) bool { return g.holdsIn(namespace) && slices.Contains(g.Roles, r) })
	})
}

// Issuers authenticates the tokens of the issuers that grants name, and of the
// provider that people sign in with. It calls no other, whatever a token says.
type Issuers struct {
	byURL  map[string]*issuer
	grants map[string][]Grant // by issuer
	people *OIDC
	others Authenticator
}

// WithIssuers puts those issuers before others, which never sees their tokens. people may be nil.
func WithIssuers(others Authenticator, grants []Grant, people *OIDC) Authenticator {
	s := &Issuers{byURL: map[string]*issuer{}, grants: map[string][]Grant{}, people: people, others: others}
	if people != nil {
		s.byURL[people.issuer.url] = people.issuer
	}
	for _, g := range grants {
		s.grants[g.Issuer] = append(s.grants[g.Issuer], g)
		if s.byURL[g.Issuer] == nil {
			s.byURL[g.Issuer] = newIssuer(g.Issuer)
		}
	}
	if len(s.byURL) == 0 {
		return others
	}
	return s
}

// Authenticate implements Authenticator.
func (s *Issuers) Authenticate(ctx context.Context, text string, from netip.Addr) (*Caller, error) {
	claimed := peek(text).Issuer
	issuer, known := s.byURL[claimed]
	if !known {
		caller, err := s.others.Authenticate(ctx, text, from)
		if claimed != "" && len(s.grants) > 0 && errors.Is(err, ErrUnauthenticated) {
			err = fmt.Errorf("%w; or have a grant name its issuer, %.200q", err, claimed)
		}
		return caller, err
	}

	token, err := issuer.verify(ctx, text)
	if err != nil {
		return nil, err
	}
	token.candidates = s.grants[claimed]
	var caller *Caller
	if s.people != nil && s.people.isPerson(token) {
		caller, err = s.people.personOf(ctx, token)
	} else {
		caller, err = granteeOf(token)
	}
	if err != nil {
		return nil, err
	}
	token.Notes = token.Claims.notes()
	for _, g := range token.candidates {
		if g.mismatch(token) == "" {
			token.matched = append(token.matched, g)
		}
	}
	return caller, nil
}

func readToken(idToken *oidc.IDToken) (*Token, error) {
	t := &Token{Issuer: idToken.Issuer, Subject: idToken.Subject, audiences: idToken.Audience, expiry: idToken.Expiry, nonce: idToken.Nonce}
	t.cameWith = func(accessToken string) bool {
		return idToken.AccessTokenHash == "" || idToken.VerifyAccessToken(accessToken) == nil
	}
	if err := idToken.Claims(&t.Claims); err != nil {
		return nil, unauthenticated("the token's claims cannot be read; get a new one", clip(err))
	}
	notBefore, _ := strconv.ParseFloat(t.Claims.text("nbf"), 64)
	if notBefore > float64(time.Now().Add(clockSkew).Unix()) {
		return nil, unauthenticated("the token is not valid yet; check the clocks of the server and of the issuer", "")
	}
	_, t.ofJob = t.Claims.job()
	return t, nil
}

// granteeOf returns the holder of a token that only grants can give anything.
func granteeOf(t *Token) (*Caller, error) {
	var accepted []string
	for _, g := range t.candidates {
		accepted = append(accepted, g.Audience)
	}
	switch {
	case time.Now().After(t.expiry):
		return nil, unauthenticated("the token has expired; get a new one, or on GitLab give the job a longer timeout", "")
	case t.ofJob && len(accepted) == 0:
		return nil, unauthenticated("the token is a CI job's, which is never taken for a person's; ask for a grant that names its issuer", "")
	case !slices.ContainsFunc(t.audiences, func(audience string) bool { return slices.Contains(accepted, audience) }):
		slices.Sort(accepted)
		return nil, unauthenticated(
			fmt.Sprintf("the token is for the audience %s, which this server does not take from its issuer; get one for the audience of your grant, or of planstore's client", quote(t.audiences)),
			fmt.Sprintf("aud is %s, and the grants of %s have %s", quote(t.audiences), t.Issuer, quote(slices.Compact(accepted))))
	case t.Subject == "" || len(t.Subject) > maxSubject:
		return nil, unauthenticated(fmt.Sprintf("the token's sub is missing or over %d bytes; have its issuer name the holder briefly", maxSubject), "")
	}
	job, _ := t.Claims.job()
	return &Caller{Name: t.Holder(), DisplayName: cmp.Or(job.Actor, t.Claims.displayName()), Token: t, Job: job}, nil
}

// unverified is what a token says of itself, before anybody has checked it.
type unverified struct {
	Issuer  string   `json:"iss"`
	Subject string   `json:"sub"`
	Expiry  *float64 `json:"exp"`
}

// peek returns nothing for a token that is not a JWT.
func peek(token string) unverified {
	var claims unverified
	parts := strings.SplitN(token, ".", 4)
	if len(parts) != 3 {
		return claims
	}
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	if err == nil {
		_ = json.Unmarshal(payload, &claims) // a claim of another type stays empty
	}
	return claims
}
