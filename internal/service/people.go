package service

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/planstore/planstore/internal/auth"
	"github.com/planstore/planstore/internal/web"
)

// peopleSettings are those of the pages, and of signing in.
type peopleSettings struct {
	ui         bool
	publicURL  string
	oidc       auth.OIDCConfig
	secretFile string
}

func (p *peopleSettings) addFlags(f *pflag.FlagSet) {
	f.BoolVar(&p.ui, "ui", true, "serve the pages under /ui/")
	f.StringVar(&p.publicURL, "public-url", "", "`URL` at which people reach the server, for links and sign-in")
	f.StringVar(&p.oidc.Issuer, "oidc-issuer", "", "`URL` of an OpenID provider whose ID tokens to accept")
	f.StringVar(&p.oidc.ClientID, "oidc-client-id", "", "the client `ID` that planstore has there")
	f.StringVar(&p.secretFile, "oidc-client-secret-file", "", "`FILE` with that client's secret, unless it is a public client")
	f.StringVar(&p.oidc.UsernameClaim, "oidc-username-claim", "email", "`CLAIM` that names a person, who becomes the user oidc:NAME")
	f.StringVar(&p.oidc.GroupsClaim, "oidc-groups-claim", "groups", "`CLAIM` that lists a person's groups, which become oidc:GROUP")
	f.StringSliceVar(&p.oidc.Scopes, "oidc-scopes", nil, "`SCOPES` to ask for (default: openid,email,profile, and groups if the provider takes it)")
}

func (p *peopleSettings) check() error {
	if p.publicURL != "" {
		u, ok := parseWebURL(p.publicURL)
		if !ok || strings.Trim(u.Path, "/") != "" {
			return errors.New("--public-url: give a scheme and a host and no more, such as https://plans.example.com")
		}
		// This is the form in which a browser names an origin.
		host := strings.TrimSuffix(strings.ToLower(u.Host), map[string]string{"http": ":80", "https": ":443"}[u.Scheme])
		p.publicURL = u.Scheme + "://" + host
	}

	// Providers' own manuals separate scopes with spaces.
	p.oidc.Scopes = strings.Fields(strings.Join(p.oidc.Scopes, " "))
	switch {
	case p.oidc.Issuer == "" && p.oidc.ClientID == "" && p.secretFile == "" && len(p.oidc.Scopes) == 0:
		return nil
	case p.oidc.Issuer == "" || p.oidc.ClientID == "":
		return errors.New("--oidc-issuer and --oidc-client-id go together; give both, or no --oidc flag at all")
	case checkIssuerURL(p.oidc.Issuer) != nil:
		return errors.New("--oidc-issuer: give the provider's https URL, exactly as its ID tokens have it in iss")
	case p.oidc.UsernameClaim == "":
		return errors.New("--oidc-username-claim: it is empty; name a claim, such as email or sub")
	case p.secretFile == "":
		return nil
	}
	secret, err := readText(p.secretFile)
	p.oidc.ClientSecret = strings.TrimSpace(string(secret))
	if err == nil && p.oidc.ClientSecret == "" {
		err = errors.New("it is empty; put the client's secret in it")
	}
	if err != nil {
		return fmt.Errorf("--oidc-client-secret-file %s: %w", p.secretFile, err)
	}
	return nil
}

func parseWebURL(text string) (*url.URL, bool) {
	u, err := url.Parse(text)
	return u, err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != "" && u.User == nil && !strings.ContainsAny(text, "?#")
}

func isLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && addr.IsLoopback()
}

// withIssuers puts the OpenID provider and the issuers of grants before the other callers' authenticator.
func (s *Settings) withIssuers(others auth.Authenticator, log *slog.Logger) (auth.Authenticator, *auth.OIDC) {
	var provider *auth.OIDC
	if issuer := s.people.oidc.Issuer; issuer != "" {
		provider = auth.NewOIDC(s.people.oidc, s.grants, log)
		if s.auth != "kubernetes" && !slices.ContainsFunc(s.grants, func(g auth.Grant) bool { return g.Issuer == issuer }) {
			log.Warn("people can sign in but will see nothing; add a grant for --oidc-issuer to the --config file, or run in a pod for RBAC")
		}
	}
	return auth.WithIssuers(others, s.grants, provider), provider
}

// withPages mounts the pages beside the API.
func (s *Settings) withPages(api http.Handler, provider *auth.OIDC, log *slog.Logger) (http.Handler, error) {
	if !s.people.ui {
		return api, nil
	}
	return web.New(web.Config{API: api, OIDC: provider, PublicURL: s.people.publicURL, ClientTimeout: s.clientTimeout, Log: log})
}
