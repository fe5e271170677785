package auth

import (
	"cmp"
	"context"
	"crypto/cipher"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/planstore/planstore/internal/cache"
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
	// Scopes, if there are any, take the place of those that planstore would choose.
	Scopes []string
}

// An OIDC is the provider that people sign in with.
type OIDC struct {
	cfg    OIDCConfig
	issuer *issuer
	// wanted are the claims that decide who a person is and what they may do.
	wanted []string
	// direct makes the calls that are for one person, which are not rationed.
	direct *http.Client
	sealer cipher.AEAD
	log    *slog.Logger
	now    func() time.Time

	asking, renewing singleflight.Group
	userInfos        *cache.Cache[digest, userInfo]
	renewals         *cache.Cache[digest, renewed]
}

// NewOIDC returns an OIDC. It does not call the provider.
func NewOIDC(cfg OIDCConfig, grants []Grant, log *slog.Logger) *OIDC {
	wanted := []string{cfg.UsernameClaim, cfg.GroupsClaim}
	if cfg.UsernameClaim == "email" {
		wanted = append(wanted, "email_verified")
	}
	for _, g := range grants {
		if g.Issuer == cfg.Issuer && g.Audience == cfg.ClientID {
			wanted = slices.AppendSeq(wanted, maps.Keys(g.Claims))
		}
	}
	return &OIDC{
		cfg: cfg, issuer: newIssuer(cfg.Issuer), wanted: wanted, sealer: newSealer(cfg.ClientSecret), log: log, now: time.Now,
		direct: &http.Client{Timeout: issuerTimeout, Transport: strictTransport{}},
		userInfos: cache.New(cache.Options[digest, userInfo]{
			MaximumSize: cacheEntries, TTL: userInfoGrace,
		}),
		renewals: cache.New(cache.Options[digest, renewed]{
			MaximumSize: cacheEntries, TTL: shareRenewalFor,
		}),
	}
}

// Issued reports whether token claims to come from the provider. It verifies nothing.
func (o *OIDC) Issued(token string) bool { return peek(token).Issuer == o.cfg.Issuer }

func (o *OIDC) isPerson(t *Token) bool {
	return t.Issuer == o.cfg.Issuer && slices.Contains(t.audiences, o.cfg.ClientID) && !t.ofJob
}

func (o *OIDC) personOf(ctx context.Context, t *Token) (*Caller, error) {
	if err := o.vouchFor(ctx, t); err != nil {
		return nil, err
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
