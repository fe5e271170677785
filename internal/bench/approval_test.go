package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/planstore/planstore/internal/approval"
	"github.com/planstore/planstore/internal/blob/blobtest"
	"github.com/planstore/planstore/internal/core/coretest"
	"github.com/planstore/planstore/internal/server/servertest"
	"github.com/planstore/planstore/pkg/client"
)

// approvalCheck counts the round trips of a download of plan.bin whose approval
// has carried from another plan, after few and after many approved applies.
func (l *lab) approvalCheck(b *testing.B) {
	measure := func(rules approval.Rules, applies int) (least trips) {
		var counter tripCounter
		var counting atomic.Bool
		bucket := blobtest.Intercept(blobtest.NewMemory(), func(ctx context.Context, op, name string, call func() error) error {
			if counting.Load() {
				return counter.call(ctx, op, name, call)
			}
			return call()
		})
		server := servertest.Start(b, servertest.Options{Bucket: bucket, Protect: rules})
		runner := &target{http: http.DefaultClient, url: server.URL, token: server.TenantToken(namespace)}
		approver := &target{http: http.DefaultClient, url: server.URL, token: server.Token}
		path := func(run string) string { return attemptPath(namespace, "layer", run) }
		plan := func(run string, approve bool) {
			must(b, runner.send(b.Context(), http.MethodPut, path(run)+"plan.json", []byte(coretest.ChangingPlan)))
			must(b, runner.send(b.Context(), http.MethodPut, path(run)+"plan.bin", []byte(coretest.PlanBin(""))))
			if approve && rules != nil {
				var answer client.Approval
				must(b, json.Unmarshal(approver.read(b, path(run)+"approval"), &answer))
				must(b, approver.send(b.Context(), http.MethodPost, path(run)+"approval", fmt.Appendf(nil, `{"verdict":"approve","digest":%q}`, answer.Digest)))
			}
			runner.read(b, path(run)+"plan.bin")
		}
		for i := range applies {
			plan(numbered("plan", i), true)
			must(b, runner.send(b.Context(), http.MethodPut, path(numbered("apply", i))+"short.diff", []byte("Apply Successful")))
		}
		plan("reviewed", true)
		plan("carried", false)
		counting.Store(true)
		// A stall can part two calls that go side by side, and never joins two.
		for round := range 5 {
			runner.read(b, path("carried")+"plan.bin")
			if got := counter.take(); round == 0 || got.depth < least.depth {
				least = got
			}
		}
		return least
	}
	rules := approval.Rules{{Layers: []string{"*/*"}, When: approval.Destroys, Approvals: 1, Expires: approval.DefaultExpires}}
	long, short, open := measure(rules, 600), measure(rules, 0), measure(nil, 0)
	l.report(b, row{work: "plan.bin of a protected layer, again: after 600 applies against none", measured: long.String(), against: short.String(), target: judged("3 round trips", long.depth <= 3)})
	l.report(b, row{work: "plan.bin of a layer with no rule", measured: open.String(), target: judged("1 call", open.calls == 1)})
}
