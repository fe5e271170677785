package server_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/planstore/planstore/internal/approval"
	"github.com/planstore/planstore/internal/auth"
	"github.com/planstore/planstore/internal/core/coretest"
	"github.com/planstore/planstore/internal/server"
	"github.com/planstore/planstore/internal/server/servertest"
	"github.com/planstore/planstore/pkg/api"
)

func protectAll(when approval.When, self bool) approval.Rules {
	return approval.Rules{{Layers: []string{"*/*"}, When: when, Approvals: 1, Expires: approval.DefaultExpires, Self: self}}
}

// A gated is a session on a protected layer, with a runner and an approver.
type gated struct {
	session
	runner, approver session
}

func newGated(t *testing.T, opts servertest.Options) gated {
	if opts.Protect == nil {
		opts.Protect = protectAll(approval.Destroys, false)
	}
	s := newSession(t, opts)
	return gated{s, s.as(s.TenantToken("team")), s.as(s.RoleToken("team", auth.GetRuns, auth.CreateApprovals))}
}

func attemptOf(run string) string { return netLayer + "/runs/" + run + "/attempts/0/" }

func burritoPlans(run string, attempt int, format string) string {
	return fmt.Sprintf("/api/plans?namespace=team&layer=net&run=%s&attempt=%d&format=%s", run, attempt, format)
}

func (s session) plan(run, planJSON string) {
	s.t.Helper()
	s.put(burritoPlans(run, 0, "json"), planJSON)
	s.put(burritoPlans(run, 0, "bin"), coretest.PlanBin(""))
}

func (s session) approval(run string) (answer api.Approval) {
	s.t.Helper()
	if err := json.Unmarshal([]byte(s.want(http.StatusOK, "", "GET", attemptOf(run)+"approval", "").text), &answer); err != nil {
		s.t.Fatal(err)
	}
	return answer
}

func (s session) review(status int, piece, run, fields string) {
	s.t.Helper()
	s.want(status, piece, "POST", attemptOf(run)+"approval", fmt.Sprintf(`{"digest":%q,%s}`, s.approval(run).Digest, fields))
}

func applyRecord(plan, state string) string {
	return fmt.Sprintf(`{"action":"apply","state":%q,"plan":{"run":%q,"attempt":0}}`, state, plan)
}

func TestEveryWayToAPlanPassesTheGate(t *testing.T) {
	var audit lockedBuffer
	g := newGated(t, servertest.Options{Limits: server.Config{Log: slog.New(slog.NewTextHandler(&audit, nil))}})
	g.runner.plan("p1", coretest.ChangingPlan)
	try := func(status int) {
		t.Helper()
		bin := attemptOf("p1") + "plan.bin"
		g.want(status, "", "GET", bin, "")
		g.want(status, "", "HEAD", bin, "")
		g.want(status, "", "GET", netLayer+"/runs/latest/attempts/latest/plan.bin", "")
		g.want(max(status, http.StatusPartialContent), "", "GET", bin, "", "Range", "bytes=1-")
		g.want(max(status, http.StatusNotModified), "", "GET", bin, "", "If-None-Match", "*")
		g.want(status, "", "GET", burritoPlans("p1", 0, "bin"), "")
		g.want(status, "", "GET", "/api/plans?namespace=team&layer=net&run=p1&format=BIN", "")
	}
	try(http.StatusConflict)
	g.want(http.StatusConflict, "not_approved: the plan team/net/p1/0 is not approved. It needs 1 approval, since it destroys", "GET", attemptOf("p1")+"plan.bin", "")
	g.want(http.StatusOK, "a.b", "GET", attemptOf("p1")+"plan.json", "")
	g.want(http.StatusNotFound, "", "GET", attemptOf("absent")+"plan.bin", "")
	g.approver.review(http.StatusOK, `"state":"approved"`, "p1", `"verdict":"approve","comment":"checked\r\ntwice"`)
	try(http.StatusOK)
	g.approver.review(http.StatusOK, `"state":"waiting"`, "p1", `"verdict":"withdraw"`)
	try(http.StatusConflict)
	for _, want := range []string{"action=approve", `comment="checked\ntwice"`, "action=withdraw"} {
		if !strings.Contains(audit.String(), want) {
			t.Errorf("the audit lacks %s", want)
		}
	}
}

type lockedBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func TestWhoMayReviewWhat(t *testing.T) {
	g := newGated(t, servertest.Options{})
	maker := g.as(g.RoleToken("team", auth.GetRuns, auth.CreateArtifacts, auth.CreateApprovals))
	maker.plan("unrecorded", coretest.ChangingPlan)
	maker.review(http.StatusForbidden, "you made this plan", "unrecorded", `"verdict":"approve"`)
	maker.review(http.StatusForbidden, "override needs", "unrecorded", `"verdict":"approve","override":true,"comment":"urgent"`)
	if barred := maker.approval("unrecorded").Barred; !strings.Contains(barred, "you made") {
		t.Errorf("its maker is told %q", barred)
	}
	if barred := g.runner.approval("unrecorded").Barred; !strings.Contains(barred, "approver") {
		t.Errorf("a runner is told %q", barred)
	}

	g.runner.plan("theirs", coretest.ChangingPlan)
	maker.review(http.StatusOK, `"state":"approved"`, "theirs", `"verdict":"approve"`)
	if got := g.approval("unrecorded"); got.State != api.Waiting || len(got.NotCarried) != 1 {
		t.Errorf("an approval carried to its reviewer's own plan: %+v", got)
	}

	g.put(attemptOf("own")+"record", `{"action":"plan","state":"running"}`)
	g.plan("own", coretest.PlanDeleting("a.own"))
	g.approver.review(http.StatusConflict, "is running", "own", `"verdict":"reject"`)
	g.put(attemptOf("own")+"record", `{"action":"plan","state":"succeeded"}`)
	g.approver.want(http.StatusConflict, "digest", "POST", attemptOf("own")+"approval", `{"verdict":"approve","digest":"abc"}`)
	g.approver.review(http.StatusOK, `"state":"rejected"`, "own", `"verdict":"reject"`)
	g.review(http.StatusForbidden, "you made", "own", `"verdict":"approve"`)
	g.review(http.StatusBadRequest, "say why", "own", `"verdict":"approve","override":true`)
	g.review(http.StatusOK, `"state":"approved"`, "own", `"verdict":"approve","override":true,"comment":"outage"`)

	for _, fields := range []string{`"verdict":"yes"`, `"verdict":"approve","other":1`, `"verdict":"approve","comment":"\u001b[2J"`, `"verdict":"approve","comment":"` + strings.Repeat("x", api.MaxComment+1) + `"`} {
		g.approver.review(http.StatusBadRequest, "", "theirs", fields)
	}
	g.approver.want(http.StatusBadRequest, "latest", "POST", netLayer+"/runs/latest/attempts/0/approval", `{"verdict":"approve","digest":"abc"}`)
}

func TestAnApplyBeginsOnlyOnTheLatestApprovedPlan(t *testing.T) {
	g := newGated(t, servertest.Options{})
	record := func(status int, piece, run, body string) {
		t.Helper()
		g.runner.want(status, piece, "PUT", attemptOf(run)+"record", body)
	}
	g.runner.plan("p1", coretest.ChangingPlan)
	record(http.StatusConflict, "not_approved", "a", applyRecord("p1", "running"))
	record(http.StatusConflict, "not_approved", "a", applyRecord("p1", "succeeded"))
	record(http.StatusConflict, "not_approved", "a", applyRecord("absent", "running"))
	record(http.StatusConflict, "names no plan", "a", `{"action":"apply","state":"running"}`)
	g.want(http.StatusNotFound, "", "GET", netLayer+"/runs/a", "")

	g.approver.review(http.StatusOK, "", "p1", `"verdict":"approve"`)
	g.runner.plan("p2", coretest.ChangingPlan)
	record(http.StatusConflict, "superseded: ", "a", applyRecord("p1", "running"))
	record(http.StatusOK, "", "a", applyRecord("p2", "running"))
	record(http.StatusConflict, "a/0 is running", "b", applyRecord("p2", "running"))
	record(http.StatusConflict, "superseded: ", "a", applyRecord("p1", "running"))
	g.approver.review(http.StatusOK, "", "p2", `"verdict":"withdraw"`)
	record(http.StatusOK, "", "a", applyRecord("p2", "running"))
	record(http.StatusOK, "", "a", applyRecord("p2", "succeeded"))
	g.want(http.StatusOK, `"approvedBy":["system:serviceaccount:team:user-`, "GET", "/v1/namespaces/team/timeline?action=apply", "")

	record(http.StatusOK, "", "a", applyRecord("p2", "succeeded"))
	record(http.StatusConflict, "cannot be replaced", "a", applyRecord("p2", "failed"))
	g.runner.plan("p2", coretest.ChangingPlan)
	g.want(http.StatusConflict, "cannot be replaced", "PUT", attemptOf("p2")+"plan.json", coretest.EmptyPlan)
	g.want(http.StatusConflict, "cannot be replaced", "PUT", burritoPlans("p2", 0, "bin"), "other")
}

func TestBurritosRefusedPodsAreNoFailures(t *testing.T) {
	g := newGated(t, servertest.Options{Limits: server.Config{Pages: true, PublicURL: "https://plans.example.com"}})
	logs := func(run string, attempt int) string {
		return fmt.Sprintf("/api/logs?namespace=team&layer=net&run=%s&attempt=%d", run, attempt)
	}
	wantStatus := func(piece, filter string) {
		t.Helper()
		g.want(http.StatusOK, piece, "GET", "/v1/namespaces/team/status?filter="+filter, "")
	}
	const line = "Not applied: awaiting approval: https://plans.example.com/ui/team/net/net-plan-1"
	const lastResult = "/api/plans?namespace=team&layer=net&run=net-apply-1&format=short"
	g.runner.plan("net-plan-1", coretest.ChangingPlan)
	for attempt := range 3 {
		if attempt < 2 {
			g.runner.want(http.StatusConflict, "not approved", "GET", burritoPlans("net-plan-1", 0, "bin"), "")
		} else { // under exec --burrito
			g.runner.want(http.StatusConflict, "not_approved", "PUT", netLayer+"/runs/net-apply-1/attempts/2/record", applyRecord("net-plan-1", "running"))
		}
		g.want(http.StatusOK, line, "GET", lastResult, "")
		g.put(logs("net-apply-1", attempt), "could not get plan")
		g.put(logs("net-apply-1", attempt), "could not get plan")
		wantStatus(`"state":"awaiting-approval"`, "awaiting-approval")
		wantStatus(`"items":[]`, "failed")
	}
	g.want(http.StatusOK, line, "GET", lastResult, "")
	g.want(http.StatusNotFound, "", "GET", attemptOf("net-apply-1")+"short.diff", "")
	g.want(http.StatusNotFound, "", "GET", burritoPlans("net-plan-1", 0, "short"), "")

	g.put(logs("net-plan-2", 0), "a plan that really failed")
	wantStatus(`"state":"failed"`, "failed")

	// A refusal whose pod left no log does not hide a failure that follows the approval.
	g.runner.want(http.StatusConflict, "", "GET", burritoPlans("net-plan-1", 0, "bin"), "")
	g.approver.review(http.StatusOK, "", "net-plan-1", `"verdict":"reject"`)
	g.want(http.StatusOK, "its approval was rejected", "GET", lastResult, "")
	g.approver.review(http.StatusOK, "", "net-plan-1", `"verdict":"approve"`)
	g.want(http.StatusOK, "Not applied yet: approved since; sync the layer", "GET", lastResult, "")
	g.runner.plan("net-plan-3", coretest.ChangingPlan)
	g.runner.want(http.StatusOK, "PK", "GET", burritoPlans("net-plan-3", 0, "bin"), "")
	g.put(logs("net-apply-2", 0), "an apply that really failed")
	wantStatus(`"state":"failed"`, "failed")
	g.runner.want(http.StatusOK, "PK", "GET", burritoPlans("net-plan-3", 0, "bin"), "")
	g.runner.put(burritoPlans("net-apply-2", 1, "short"), "Apply Successful")
	wantStatus(`"state":"applied"`, "")
	wantStatus(`"approval":"approved"`, "")

	g.want(http.StatusOK, "refused failed run", "POST", "/v1/maintenance/gc?olderThan=0s&keepFailed=0", "")
	g.want(http.StatusNotFound, "", "GET", netLayer+"/runs/net-apply-1", "")
	g.want(http.StatusNoContent, "", "DELETE", netLayer, "")
	for _, key := range g.bucket.Keys() {
		if strings.HasPrefix(key, "planstore/reviews/") {
			t.Errorf("%s outlives its layer", key)
		}
	}
}

func TestTheTimelineRefusesWhatItCannotMean(t *testing.T) {
	s := newSession(t, servertest.Options{})
	for query, piece := range map[string]string{
		"since=last+week": "2026-10-01", "action=destroy": "plan, apply", "state=done": "succeeded", "commit=abc": "7 characters",
		"run=r1": "with layer", "since=2026-02-01&until=2026-01-01": "later than since", "applies=true": "unknown parameter",
	} {
		s.want(http.StatusBadRequest, piece, "GET", "/v1/namespaces/team/timeline?"+query, "")
	}
	s.plan("r1", coretest.ChangingPlan)
	s.want(http.StatusOK, `"run":"r1"`, "GET", "/v1/namespaces/team/timeline?since=2026-01-01T09:00:00+02:00", "")
	s.want(http.StatusOK, `"items":[]`, "GET", "/v1/namespaces/team/timeline?until=1h", "")
	s.want(http.StatusOK, `"address":"a.b"`, "GET", "/v1/namespaces/team/search?address=*&action=destroy&since=2026-01-01", "")
}
