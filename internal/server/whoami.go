package server

import (
	"net/http"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/auth"
	"github.com/planstore/planstore/pkg/api"
)

func (s *Server) whoami(r *request) error {
	account, _ := r.caller.ServiceAccount()
	id := api.Identity{
		Name: r.caller.Name, UID: r.caller.UID, Groups: r.caller.Groups, DisplayName: r.caller.DisplayName,
		Role:        string(s.cfg.Policy.Role(r.caller)),
		Namespace:   account.Namespace,
		Permissions: []api.Permission{},
	}
	if s.cfg.Pages {
		id.Pages = true
		id.PublicURL = s.cfg.PublicURL
	}
	if asked := r.query.Get("namespace"); asked != "" {
		if _, err := artifact.ParseNamespace(asked); err != nil {
			return err
		}
		id.Namespace = asked
	}
	if r.caller.Token != nil {
		describeToken(&id, r.caller.Token)
	}
	for _, p := range auth.Permissions() {
		allowed, err := s.cfg.Policy.Allows(r.ctx, r.caller, id.Namespace, p)
		if err != nil {
			return err
		}
		if allowed {
			resource, verb := p.Rule()
			id.Permissions = append(id.Permissions, api.Permission{Resource: resource, Verb: verb})
		}
	}
	return r.JSON(http.StatusOK, id)
}

// describeToken adds what a token says and what it is given, but not what any grant asks for.
func describeToken(id *api.Identity, token *auth.Token) {
	id.Claims = map[string][]string{}
	for name := range token.Claims {
		if values := token.Claims.Values(name); len(values) > 0 {
			id.Claims[name] = values
		}
	}
	id.Roles = roleNames(token.Roles(id.Namespace))
	for _, g := range token.Grants() {
		id.Grants = append(id.Grants, api.Grant{Namespaces: g.Namespaces, Roles: roleNames(g.Roles)})
	}
	id.Notes = token.Notes
}

func roleNames(roles []auth.GrantRole) (names []string) {
	for _, role := range roles {
		names = append(names, string(role))
	}
	return names
}
