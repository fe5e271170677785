package service

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/auth"
)

func (s *Settings) readGrants(list *yaml.Node) error {
	return eachItem(list, func(item *yaml.Node) error {
		grant, err := readGrant(item)
		s.grants = append(s.grants, grant)
		return err
	})
}

func readGrant(item *yaml.Node) (auth.Grant, error) {
	g := auth.Grant{Line: item.Line, Claims: map[string][]string{}}
	err := fields{
		"issuer": oneValue(func(url string) error {
			g.Issuer = url
			return checkIssuerURL(url)
		}),
		"audience": oneValue(func(audience string) error {
			g.Audience = audience
			if strings.Contains(audience, "*") {
				return fmt.Errorf("%.60q has a *, and an audience is matched exactly; give one such as planstore", audience)
			}
			return nil
		}),
		"claims": func(claims *yaml.Node) error {
			return eachPair(claims, func(name string, patterns *yaml.Node) error {
				return oneOrMore(func(pattern string) error {
					g.Claims[name] = append(g.Claims[name], pattern)
					return nil
				})(patterns)
			})
		},
		"namespaces": oneOrMore(func(pattern string) error {
			g.Namespaces = append(g.Namespaces, pattern)
			if _, err := artifact.ParseNamespace(strings.ReplaceAll(pattern, "*", "x")); err != nil {
				return fmt.Errorf("%.80q is not a namespace; give names in lower case, in which * stands for any text", pattern)
			}
			return nil
		}),
		"roles": oneOrMore(func(name string) error {
			g.Roles = append(g.Roles, auth.GrantRole(name))
			if !slices.Contains(auth.GrantRoles(), auth.GrantRole(name)) {
				return fmt.Errorf("%.40q is unknown; use one of %v", name, auth.GrantRoles())
			}
			return nil
		}),
	}.read(item, "issuer", "audience", "claims", "namespaces", "roles")
	if err == nil && !g.IsNarrow() {
		err = errorAt(item, "this one has no claim narrower than *, so it admits whoever can get a token there; add one such as repository_id or groups")
	}
	return g, err
}

func checkIssuerURL(text string) error {
	u, ok := parseWebURL(text)
	if !ok || u.Scheme != "https" && !isLoopback(u.Hostname()) || strings.Contains(text, "*") {
		return fmt.Errorf("%.100q will not do; give the issuer's https URL, exactly as its tokens have it in iss", text)
	}
	return nil
}

// checkIssuers tries the provider that people sign in with and each issuer of a grant, and reads the grants for weaknesses.
func (d doctor) checkIssuers(ctx context.Context) {
	people := d.people.oidc
	if people.Issuer != "" {
		d.check("OpenID provider", "it answers as "+people.Issuer, withReason(auth.CheckIssuer(ctx, people.Issuer)))
	}
	checked := map[string]bool{people.Issuer: true}
	for _, g := range d.grants {
		if !checked[g.Issuer] {
			checked[g.Issuer] = true
			d.check("issuer", g.Issuer+" answers, and publishes keys", withReason(auth.CheckIssuer(ctx, g.Issuer)))
		}
	}

	sound := len(d.grants) > 0
	for _, g := range d.grants {
		weaknesses := g.Weaknesses()
		if g.Issuer == people.Issuer && g.Audience != people.ClientID && g.IsForPeople() {
			weaknesses = append(weaknesses, fmt.Sprintf("people who sign in do not match it, since their audience is the client ID; write audience: %q", people.ClientID))
		}
		for _, weakness := range weaknesses {
			sound = false
			d.report(Check{"grants", "warn", fmt.Sprintf("%s: %s", g, weakness)})
		}
	}
	if sound {
		d.check("grants", fmt.Sprintf("read %d; none trusts a name without an ID, or an environment alone", len(d.grants)), nil)
	}
}

// withReason adds what the server would log, since whoever runs doctor may know it.
func withReason(err error) error {
	if reason := auth.Reason(err); reason != "" {
		return fmt.Errorf("%w (%s)", err, reason)
	}
	return err
}
