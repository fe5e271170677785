package server_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/planstore/planstore/internal/auth"
	"github.com/planstore/planstore/internal/server/servertest"
)

func planWithSecret(secret string) string {
	return fmt.Sprintf(`{"format_version":"1.2","terraform_version":"1.11.5","planned_values":{},"resource_changes":[{"address":"a.b","mode":"managed",`+
		`"change":{"actions":["create"],"before":null,"after":{"key":%q},"after_sensitive":{"key":true}}}]}`, secret)
}

func TestNamespaceListHintsAtNobodyElse(t *testing.T) {
	s := newSession(t, servertest.Options{})
	for _, ns := range []string{"a", "team", "z"} {
		s.put("/v1/namespaces/"+ns+"/layers/net/runs/r/attempts/0/run.log", "")
	}
	s.as(s.TenantToken("team")).want(200, `{"items":[{"name":"team"}],"nextCursor":""}`, "GET", "/v1/namespaces?limit=1", "")
}

func TestMaskedTextUsesTheNearestPlan(t *testing.T) {
	s := newSession(t, servertest.Options{})
	viewer := s.as(s.RoleToken("team", auth.GetViews))
	at := func(run, file string) string { return netLayer + "/runs/" + run + "/attempts/0/" + file }
	const log = "first-secret-value second-secret-value https://user:in-the-url@example.com\n"
	wantMasked := func(who session, run string, hidden ...string) {
		t.Helper()
		text := who.want(200, "example.com", "GET", at(run, "run.log?view=masked"), "").text
		for _, secret := range []string{"first-secret-value", "second-secret-value", "in-the-url"} {
			if strings.Contains(text, secret) == slices.Contains(hidden, secret) {
				t.Errorf("%s: got %q, want only %q hidden", run, text, hidden)
			}
		}
	}

	s.put(at("early", "run.log"), log)
	s.put(at("plan1", "plan.json"), planWithSecret("first-secret-value"))
	s.put(at("apply", "short.diff"), "Apply Successful")
	s.put(at("plan2", "plan.json"), planWithSecret("second-secret-value"))
	for _, run := range []string{"apply", "plan2", "failed"} {
		s.put(at(run, "run.log"), log)
	}
	s.put(at("retried", "run.log"), log)
	s.put(netLayer+"/runs/retried/attempts/1/plan.json", planWithSecret("first-secret-value"))
	s.put(at("plain", "plan.json"), `{"format_version":"1.2","planned_values":{}}`)
	s.put(at("plain", "run.log"), log)
	s.put(at("junk", "plan.json"), "not a plan")
	s.put(at("junk", "run.log"), log)

	wantMasked(viewer, "apply", "first-secret-value", "in-the-url")
	wantMasked(viewer, "plan2", "second-secret-value", "in-the-url")
	wantMasked(viewer, "failed", "second-secret-value", "in-the-url")
	wantMasked(viewer, "retried", "first-secret-value", "second-secret-value", "in-the-url")
	viewer.want(403, "?view=masked", "GET", at("apply", "run.log"), "")
	wantMasked(viewer, "plain", "in-the-url")
	for _, run := range []string{"early", "junk"} {
		viewer.want(403, "get artifacts", "GET", at(run, "run.log?view=masked"), "")
		wantMasked(s, run, "in-the-url")
	}
	s.want(200, log, "GET", at("apply", "run.log"), "")
	s.want(422, "not_a_plan", "GET", at("junk", "summary"), "")
	s.want(200, `"from":{"run":"plan1","attempt":0},"to":{"run":"plan2","attempt":0}`, "GET", netLayer+"/diff?to=plan2", "")
	s.want(404, "nothing to compare", "GET", netLayer+"/diff?to=plan1", "")
}
