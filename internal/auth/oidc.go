package auth

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
)

// PersonPrefix begins the name and every group of a person, so that no
// provider can pass one off as a service account or a system group.
const PersonPrefix = "oidc:"

// OIDCConfig describes an OpenID provider, and planstore as its client.
type OIDCConfig struct {
	Issuer, ClientID string
	// ClientSecret is empty for a public client.
	ClientSecret               string
	UsernameClaim, GroupsClaim string
}

// An OIDC is the provider that people sign in with.
type OIDC struct {
	cfg    OIDCConfig
	issuer *issuer
}

// NewOIDC returns an OIDC. It does not call the provider.
func NewOIDC(cfg OIDCConfig) *OIDC {
	return &OIDC{cfg: cfg, issuer: newIssuer(cfg.Issuer)}
}

// Issued reports whether token claims to come from the provider. It verifies nothing.
func (o *OIDC) Issued(token string) bool { return peek(token).Issuer == o.cfg.Issuer }

func (o *OIDC) isPerson(t *Token) bool {
	return t.Issuer == o.cfg.Issuer && slices.Contains(t.audiences, o.cfg.ClientID) && !t.ofJob
}

func (o *OIDC) personOf(_ context.Context, t *Token, _ *oidc.IDToken) (*Caller, error) {
	if time.Now().After(t.expiry) {
		return nil, unauthenticated("the ID token has expired; sign in again", "")
	}
	name, err := o.nameOf(t.Claims)
	if err != nil {
		return nil, err
	}
	groups, err := o.groupsOf(t.Claims)
	if err != nil {
		return nil, err
	}
	t.Person = true
	return &Caller{Name: PersonPrefix + name, Groups: groups, DisplayName: cmp.Or(t.Claims.displayName(), name), Token: t}, nil
}

func (o *OIDC) nameOf(claims Claims) (string, error) {
	name, _ := claims[o.cfg.UsernameClaim].(string)
	switch {
	case name == "":
		return "", unauthenticated(fmt.Sprintf("the provider gives no text in its claim %q; have it send that claim, or change --oidc-username-claim", o.cfg.UsernameClaim), "")
	case o.cfg.UsernameClaim == "email" && claims.text("email_verified") != "true":
		return "", unauthenticated(fmt.Sprintf("the provider does not say that %.254q is verified; verify the address there, or change --oidc-username-claim", name), "")
	}
	return name, nil
}

func (o *OIDC) groupsOf(claims Claims) ([]string, error) {
	switch claims[o.cfg.GroupsClaim].(type) {
	case nil, string, []any:
	default:
		return nil, unauthenticated(fmt.Sprintf("the provider's claim %q is neither a string nor a list of them; change --oidc-groups-claim", o.cfg.GroupsClaim), "")
	}
	groups := claims.Values(o.cfg.GroupsClaim)
	for i, group := range groups {
		groups[i] = PersonPrefix + group
	}
	return groups, nil
}
