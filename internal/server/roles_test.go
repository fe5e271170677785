package server_test

import (
	"crypto/rand"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/planstore/planstore/internal/auth"
	"github.com/planstore/planstore/internal/server/servertest"
	"github.com/planstore/planstore/internal/testenv/issuer"
)

// An access says who may make a request: any one of perms will do, or of roles.
type access struct {
	perms []auth.Permission
	roles string
}

func needs(roles string, perms ...auth.Permission) access { return access{perms, roles} }

// A routeRow is one request to a route. NEW in its path is a run of its own for each caller.
type routeRow struct {
	access
	path, body string
	// begun is a record with which the caller tries to begin NEW first.
	begun string
	// status, if set, is the error that an allowed caller gets for what it sends.
	status int
}

const everyone = "everyone"

// routeTable has every route. Its roles are written out, so that a change to a role shows here.
func routeTable() map[string][]routeRow {
	const (
		namespace = "/v1/namespaces/{namespace}"
		layer     = namespace + "/layers/{layer}"
		run       = layer + "/runs/{run}"
		attempt   = run + "/attempts/{attempt}"
		bundle    = namespace + "/repositories/{repository}/bundles/{revision}"

		team          = "/v1/namespaces/team"
		newRun        = netLayer + "/runs/NEW/attempts/0/"
		newParams     = "namespace=team&layer=net&run=NEW&attempt=0"
		aBundle       = team + "/repositories/infra/bundles/abc?ref=main"
		burritoBundle = "/api/repository/revision/bundle?namespace=team&name=infra&ref=main&revision=abc"

		readers    = "viewer preview planner applier runner admin"
		previewing = `{"action":"plan","state":"running","speculative":true}`
		planning   = `{"action":"plan","state":"running"}`
		applying   = `{"action":"apply","state":"running"}`
	)
	var (
		anyone      = needs(everyone)
		list        = needs(readers, auth.ListRuns)
		get         = needs(readers, auth.GetRuns)
		short       = needs(readers, auth.GetRuns, auth.GetArtifacts)
		views       = needs("viewer applier runner admin", auth.GetViews, auth.GetArtifacts)
		raw         = needs("applier runner admin", auth.GetArtifacts)
		previews    = needs("preview planner runner admin", auth.CreatePreviews, auth.CreatePlans, auth.CreateArtifacts)
		plans       = needs("planner runner admin", auth.CreatePlans, auth.CreateArtifacts)
		applies     = needs("applier runner admin", auth.CreateApplies, auth.CreateArtifacts)
		uploads     = needs("runner admin", auth.CreateArtifacts)
		getBundles  = needs("runner admin", auth.GetBundles)
		putBundles  = needs("admin", auth.CreateBundles)
		deletes     = needs("admin", auth.DeleteRuns)
		maintain    = needs("admin", auth.Maintain)
		clusterWide = needs("")
	)
	at := func(a access, path string) []routeRow { return []routeRow{{access: a, path: path}} }
	logWrites := func(path string) []routeRow {
		return []routeRow{
			{access: previews, path: path, body: "text", begun: previewing},
			{access: plans, path: path, body: "text", begun: planning},
			{access: applies, path: path, body: "text", begun: applying},
		}
	}
	planWrites := func(path string) []routeRow {
		return []routeRow{
			{access: previews, path: path, begun: previewing},
			{access: plans, path: path, begun: planning},
			{access: uploads, path: path, begun: applying},
			{access: uploads, path: path},
		}
	}
	job := func(name string) []routeRow {
		return slices.Concat(at(maintain, "/v1/maintenance/"+name+"?namespace=team"), at(clusterWide, "/v1/maintenance/"+name))
	}
	return map[string][]routeRow{
		"GET /healthz":       at(anyone, "/healthz"),
		"HEAD /healthz":      at(anyone, "/healthz"),
		"GET /readyz":        at(anyone, "/readyz"),
		"HEAD /readyz":       at(anyone, "/readyz"),
		"GET /openapi.yaml":  at(anyone, "/openapi.yaml"),
		"GET /v1/whoami":     at(anyone, "/v1/whoami"),
		"GET /v1/namespaces": at(anyone, "/v1/namespaces"),

		"GET /api/plans":                       slices.Concat(at(raw, "/api/plans?"+netParams), at(short, "/api/plans?format=short&"+netParams)),
		"PUT /api/plans":                       planWrites("/api/plans?" + newParams),
		"GET /api/logs":                        at(raw, "/api/logs?"+netParams),
		"PUT /api/logs":                        slices.Concat(logWrites("/api/logs?"+newParams), at(uploads, "/api/logs?"+newParams)),
		"GET /api/repository/revision/bundle":  at(getBundles, burritoBundle),
		"HEAD /api/repository/revision/bundle": at(getBundles, burritoBundle),
		"PUT /api/repository/revision/bundle":  at(putBundles, burritoBundle),
		"POST /api/encrypt":                    at(clusterWide, "/api/encrypt"),

		"DELETE " + namespace:            at(needs("admin"), team),
		"GET " + namespace + "/layers":   at(list, team+"/layers"),
		"GET " + namespace + "/status":   at(list, team+"/status"),
		"GET " + namespace + "/search":   at(get, team+"/search?address=*&layer=other"),
		"GET " + namespace + "/timeline": at(list, team+"/timeline?layer=net&limit=1"),
		"DELETE " + layer:                at(deletes, team+"/layers/other"),
		"GET " + layer + "/runs":         at(list, netLayer+"/runs?limit=1"),
		"GET " + layer + "/diff":         at(views, netLayer+"/diff?from=r1&to=r1"),
		"GET " + run:                     at(get, netLayer+"/runs/r1"),
		"DELETE " + run:                  at(deletes, netLayer+"/runs/other"),
		"GET " + run + "/attempts":       at(get, netLayer+"/runs/r1/attempts"),
		"GET " + attempt + "/record":     at(get, netRun+"record"),
		"GET " + attempt + "/summary":    at(get, netRun+"summary"),
		"GET " + attempt + "/changes":    at(views, netRun+"changes"),
		"GET " + attempt + "/approval":   at(get, netRun+"approval"),
		"POST " + attempt + "/approval": {
			{access: needs("approver", auth.CreateApprovals), path: netRun + "approval", body: `{"verdict":"approve","digest":"other"}`, status: http.StatusConflict},
		},
		"PUT " + attempt + "/record": {
			{access: previews, path: newRun + "record", body: previewing},
			{access: plans, path: newRun + "record", body: planning},
			{access: applies, path: newRun + "record", body: applying},
			{access: uploads, path: newRun + "record", body: `{"action":"plan","state":"succeeded"}`},
		},
		"GET " + attempt + "/{artifact}": slices.Concat(
			at(raw, netRun+"plan.bin"), at(raw, netRun+"plan.json"), at(raw, netRun+"pretty.plan"), at(short, netRun+"short.diff"),
			at(raw, netRun+"run.log"), at(raw, netRun+"run.log?follow=true"),
			at(views, netRun+"pretty.plan?view=masked"), at(views, netRun+"run.log?view=masked"), at(views, netRun+"run.log?follow=true&view=masked")),
		"HEAD " + attempt + "/{artifact}": at(raw, netRun+"plan.json"),
		"PUT " + attempt + "/{artifact}":  slices.Concat(logWrites(newRun+"run.log"), planWrites(newRun+"plan.bin"), at(uploads, netRun+"short.diff")),
		"POST " + attempt + "/{artifact}": logWrites(newRun + "run.log?offset=0"),
		"GET " + bundle:                   at(getBundles, aBundle),
		"HEAD " + bundle:                  at(getBundles, aBundle),
		"PUT " + bundle:                   at(putBundles, aBundle),

		"POST /v1/maintenance/gc":      job("gc"),
		"POST /v1/maintenance/reindex": job("reindex"),
		"POST /v1/maintenance/rewrite": job("rewrite"),
		"POST /v1/maintenance/verify":  job("verify"),
		"POST /v1/maintenance/usage":   job("usage"),
	}
}

func TestEveryRoleAgainstEveryRoute(t *testing.T) {
	github := issuer.Start(t)
	var grants []auth.Grant
	tokenOf := func(namespace string, roles ...auth.GrantRole) string {
		repository := rand.Text()
		grants = append(grants, auth.Grant{
			Issuer: github.URL, Audience: issuer.Audience, Claims: map[string][]string{"repository_id": {repository}},
			Namespaces: []string{namespace}, Roles: roles,
		})
		return github.Token(issuer.GitHubPush().With(issuer.Claims{"repository_id": repository}))
	}
	byRole := map[auth.GrantRole]string{}
	for _, role := range auth.GrantRoles() {
		byRole[role] = tokenOf("team", role)
	}
	grantedElsewhere := tokenOf("other", auth.GrantRoles()...)

	table := routeTable()
	routes := slices.Sorted(maps.Keys(table))
	served := newSession(t, servertest.Options{}).Routes()
	for _, route := range slices.Concat(routes, served) {
		if len(table[route]) == 0 || !slices.Contains(served, route) {
			t.Errorf("%s needs both a handler, and a row in routeTable that says who may call it", route)
		}
	}
	for _, route := range routes {
		s := newSession(t, servertest.Options{Grants: grants})
		for _, name := range []string{"plan.bin", "plan.json", "pretty.plan", "short.diff", "run.log"} {
			s.put(netRun+name, planWithSecret("hunter2-hunter2"))
		}
		s.put(netRun+"record", `{"action":"plan","state":"succeeded"}`)
		s.put("/v1/namespaces/team/repositories/infra/bundles/abc?ref=main", "bundle")

		method, _, _ := strings.Cut(route, " ")
		for _, row := range table[route] {
			open := row.roles == everyone
			for role, token := range byRole {
				row.try(s.as(token), method, "the role "+string(role), open || slices.Contains(strings.Fields(row.roles), string(role)))
			}
			for _, perm := range auth.Permissions() {
				resource, verb := perm.Rule()
				row.try(s.as(s.RoleToken("team", perm)), method, verb+" "+resource, open || slices.Contains(row.perms, perm))
			}
			row.try(s.as(grantedElsewhere), method, "every role in another namespace", open)
			row.try(s.as(s.RoleToken("other", auth.Permissions()...)), method, "every permission in another namespace", open)
			row.try(s.as(s.TenantToken("other")), method, "another tenant", open)
			if strings.HasPrefix(row.path, "/v1/") || strings.HasPrefix(row.path, "/api/") {
				s.as("").want(http.StatusUnauthorized, "", method, row.path, row.body)
			}
		}
	}
}

func (row routeRow) try(s session, method, who string, allowed bool) {
	s.t.Helper()
	run := rand.Text()
	if row.begun != "" {
		s.do("PUT", netLayer+"/runs/"+run+"/attempts/0/record", strings.NewReader(row.begun))
	}
	r := s.do(method, strings.ReplaceAll(row.path, "NEW", run), strings.NewReader(row.body))
	right := r.StatusCode == http.StatusForbidden
	if allowed {
		right = r.StatusCode < 300 || r.StatusCode == row.status
	}
	if !right {
		s.t.Errorf("%s %s %s (after %q) with %s, allowed=%t: got %d %.200s", method, row.path, row.body, row.begun, who, allowed, r.StatusCode, r.text)
	}
}
