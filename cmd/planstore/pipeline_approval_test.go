package main

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/planstore/planstore/internal/approval"
	"github.com/planstore/planstore/internal/auth"
	"github.com/planstore/planstore/internal/server/servertest"
	"github.com/planstore/planstore/pkg/client"
)

// newProtectedBench has a server on which any change to the layer needs an approval.
func newProtectedBench(t *testing.T, layer string) *bench {
	rule := approval.Rule{Layers: []string{"team-a/" + layer}, When: approval.Changes, Approvals: 1, Expires: time.Hour}
	b := newBenchWith(t, servertest.Options{Protect: approval.Rules{rule}})
	b.write("approver", b.server.RoleToken("team-a", auth.GetRuns, auth.ListRuns, auth.GetViews, auth.CreateApprovals))
	return b
}

func (b *bench) approver(args ...string) *process {
	return b.planstore(append(args, "--token-file", "approver")...)
}

func TestApplyOnAProtectedLayer(t *testing.T) {
	t.Parallel()
	b := newProtectedBench(t, "app")
	b.withTools()
	scratch := t.TempDir()
	b.env = append(b.env, "TMPDIR="+scratch)
	b.write("main.tf", `resource "terraform_data" "a" {}`)
	refuses := func(plan, want string, flags ...string) *process {
		t.Helper()
		p := b.planstore(append([]string{"apply", "team-a/app/" + plan, "--run", "a", "-o", "result"}, flags...)...).exits(1)
		if result := b.read("result"); result != "state=refused\n"+want || b.exists("terraform.tfstate") || b.record("a").State != "" {
			t.Fatalf("the result is %q, and the apply's record %+v, after\n%s", result, b.record("a"), &p.stderr)
		}
		return p
	}

	b.as(auth.CreatePlans).planstore("plan", "team-a/app/p1", "-o", "result").exits(0).says("need 1 approval")
	if result := b.read("result"); !strings.HasSuffix(result, "approval=waiting\n") {
		t.Errorf("the result is %q", result)
	}
	b.planstore("plan", "team-a/app/p2").exits(0)
	b.as(auth.CreateApplies, auth.GetArtifacts)
	refuses("p2", "approval=waiting\nrefused=not-approved\n", "--wait", "1s").says("Waiting for up to")
	refuses("p1", "approval=waiting\nrefused=superseded\n", "--wait", "1h")
	b.script("by-hand", "touch terraform.tfstate").exits(1)

	b.approver("reject", "team-a/app/p2").exits(2).says("add --yes")
	b.approver("reject", "team-a/app/p2", "--yes", "--comment", "not today").exits(0).says("not today")
	refuses("p2", "approval=rejected\nrefused=not-approved\n", "--wait", "1h")
	b.approver("approve", "team-a/app/p2", "--yes", "--json").exits(0).says(`"state": "approved"`)

	// An approval that goes at the last moment, or a record that cannot be stored, stops it too.
	b.goAway(func(r *http.Request) bool { return r.Method == http.MethodPut })
	b.planstore("apply", "team-a/app/p2").exits(1).says("cannot be recorded")
	b.goAway(func(r *http.Request) bool {
		if r.Method == http.MethodPut {
			_ = b.approver("approve", "team-a/app/p2", "--yes", "--withdraw").Run() // refuses checks its effect
		}
		return false
	})
	refuses("p2", "refused=not-approved\n")
	b.comeBack()

	// It waits with nothing in hand, for an approval that carries from the plan before.
	p := b.planstore("apply", "team-a/app/latest", "--same-as", "p1", "--run", "a", "--wait", "1h", "-o", "result").start().says("Waiting for up to")
	if held := check(filepath.Glob(scratch + "/planstore-*")); len(held) > 0 || b.record("a").State != "" {
		t.Errorf("it holds %q and %+v", held, b.record("a"))
	}
	b.approver("approve", "team-a/app/p1", "--yes").exits(0)
	p.exits(0).says("1 added")
	b.wantRecord("a", client.Succeeded, 0)
	if result := b.read("result"); !strings.HasSuffix(result, "approval=approved\n") {
		t.Errorf("the result is %q", result)
	}
}
