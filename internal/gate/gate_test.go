package gate_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/planstore/planstore/internal/approval"
	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/core"
	. "github.com/planstore/planstore/internal/core/coretest"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/gate"
	"github.com/planstore/planstore/internal/maintenance"
	"github.com/planstore/planstore/internal/retention"
	"github.com/planstore/planstore/internal/units"
	"github.com/planstore/planstore/internal/views"
	"github.com/planstore/planstore/pkg/api"
)

var (
	ana = gate.Person{Name: "ana", ID: "ana"}
	ben = gate.Person{Name: "ben", ID: "ben"}
)

type court struct {
	*World
}

func newCourt(t *testing.T, approvals int) court {
	w := NewWorld(t)
	w.Keyless = true
	w.Protect = approval.Rules{{Layers: []string{"team/*"}, When: approval.Destroys, Approvals: approvals, Expires: approval.DefaultExpires}}
	w.Core = w.Replica(envelope.Format{}, nil)
	return court{w}
}

// plan uploads as Burrito does.
func (c court) plan(run, planJSON, config string) {
	c.Pass(10 * time.Minute)
	c.Put(c.Core, c.ID(run, 0, artifact.PlanJSON), planJSON)
	c.Put(c.Core, c.ID(run, 0, artifact.PlanBin), PlanBin(config))
}

func (c court) approval(s *core.Core, run string) api.Approval {
	c.T.Helper()
	return Must(s.Gate.Approval(c.T.Context(), c.Layer, api.PlanSource{Run: run}, ana))
}

func (c court) review(who gate.Person, verdict api.ReviewVerdict, run string) {
	c.T.Helper()
	c.Pass(time.Second)
	request := api.ReviewRequest{Verdict: verdict, Digest: c.approval(c.Core, run).Digest}
	Must(0, c.Gate.Review(c.T.Context(), c.Layer, api.PlanSource{Run: run}, who, request))
}

func (c court) release(s *core.Core, run string) error {
	id := c.ID(run, 0, artifact.PlanBin)
	return s.Gate.Release(c.T.Context(), id, Must(c.Memory.Stat(c.T.Context(), id.Key())).Version, false)
}

func (c court) want(state api.ApprovalState, run string) api.Approval {
	c.T.Helper()
	got := c.approval(c.Replica(envelope.Format{}, nil), run)
	err := c.release(c.Core, run)
	if got.State != state || (err == nil) != state.Allows() {
		c.T.Errorf("%s is %s (%s), and its release gives %v; want %s", run, got.State, got.Reason, err, state)
	}
	return got
}

// apply succeeds as a pod of Burrito's does.
func (c court) apply(run, plan string) {
	c.T.Helper()
	c.Pass(time.Minute)
	Must(0, c.release(c.Core, plan))
	id := c.ID(run, 0, artifact.ShortDiff)
	Must(0, c.Gate.AdmitFile(c.T.Context(), gate.Upload{ID: id, Pod: true}))
	c.Put(c.Core, id, "Apply Successful")
}

func TestAnApprovalCarriesOnlyToTheSamePlan(t *testing.T) {
	c := newCourt(t, 1)
	c.plan("first", ChangingPlan, "one")
	c.want(api.Waiting, "first")
	c.review(ana, api.Approve, "first")
	c.plan("again", ChangingPlan, "one")
	if got := c.want(api.Approved, "again"); len(got.Reviews) != 1 || got.Reviews[0].Run != "first" {
		t.Errorf("its reviews are %+v", got.Reviews)
	}
	c.plan("edited", ChangingPlan, "two")
	c.plan("other", PlanDeleting("a.other"), "one")
	for run, differs := range map[string]string{"edited": "main.tf", "other": "a.other"} {
		if got := c.want(api.Waiting, run); len(got.NotCarried) != 1 || !strings.Contains(fmt.Sprint(got.NotCarried[0].Reasons), differs) {
			t.Errorf("%s: %+v", run, got.NotCarried)
		}
	}
	c.review(ana, api.Withdraw, "again")
	c.want(api.Waiting, "first")
}

func TestAnApprovalEnds(t *testing.T) {
	c := newCourt(t, 1)
	c.plan("p1", ChangingPlan, "")
	c.review(ana, api.Approve, "p1")
	c.Pass(approval.DefaultExpires + time.Second)
	c.want(api.Waiting, "p1")

	c.review(ana, api.Approve, "p1")
	c.plan("routine", EmptyPlan, "")
	c.apply("a1", "routine")
	c.plan("p2", ChangingPlan, "")
	c.apply("a2", "p2")
	c.plan("p3", ChangingPlan, "")
	c.want(api.Waiting, "p3")
	Must(0, c.Index.DeleteRun(t.Context(), c.Run("a2")))
	c.want(api.Waiting, "p3")

	c.Pass(30 * units.Day)
	c.want(api.Approved, "p2")
}

func TestDeletingARunNeverTurnsARejectionIntoAnApproval(t *testing.T) {
	c := newCourt(t, 1)
	c.plan("p1", ChangingPlan, "")
	c.review(ben, api.Reject, "p1")
	c.plan("p2", ChangingPlan, "")
	c.review(ana, api.Approve, "p2")
	c.want(api.Rejected, "p2")
	Must(0, c.Index.DeleteRun(t.Context(), c.Run("p1")))
	c.want(api.Rejected, "p2")
	c.review(ben, api.Withdraw, "p2")
	c.want(api.Approved, "p2")
}

func TestTheGateFailsClosed(t *testing.T) {
	c := newCourt(t, 1)
	c.plan("p1", ChangingPlan, "")
	c.review(ana, api.Approve, "p1")
	c.review(ben, api.Reject, "p1")
	c.plan("p2", ChangingPlan, "")
	for n, crashed := int64(1), true; crashed; n++ {
		var calls atomic.Int64
		err := c.release(c.Replica(envelope.Format{}, func(_ context.Context, _, _ string, call func() error) error {
			if calls.Add(1) == n {
				return ErrInjected
			}
			return call()
		}), "p2")
		if err == nil {
			t.Fatalf("a failure of call %d let the plan through", n)
		}
		crashed = calls.Load() >= n
	}
	rejection := c.KeysUnder("planstore/reviews/")[0]
	c.Plant(KeyOf(rejection), `{"format":2}`)
	if err := c.release(c.Replica(envelope.Format{}, nil), "p2"); !errors.Is(err, envelope.ErrDamaged) {
		t.Errorf("with a review that cannot be read: %v", err)
	}
	job := new(maintenance.Job)
	if err := c.Replica(envelope.Format{}, nil).Maintenance.Verify(t.Context(), job); err != nil || job.Totals().Damaged != 1 {
		t.Errorf("verify gives %+v, %v", job.Totals(), err)
	}

	c.Layer = Must(TestNamespace.Layer("other"))
	c.Put(c.Core, c.ID("bare", 0, artifact.PlanBin), "no plan.json says what this does")
	c.want(api.Waiting, "bare")
	c.review(ana, api.Approve, "bare")
	c.want(api.Approved, "bare")
	c.Put(c.Core, c.ID("bare", 0, artifact.PlanJSON), ChangingPlan)
	c.want(api.Waiting, "bare")
}

func TestGCKeepsWhatApprovalsNeed(t *testing.T) {
	c := newCourt(t, 1)
	c.plan("reviewed", ChangingPlan, "")
	c.review(ana, api.Approve, "reviewed")
	c.plan("other", PlanDeleting("a.other"), "")
	c.plan("p1", ChangingPlan, "")
	c.plan("applied", ChangingPlan, "")
	policy := retention.Policy{KeepApplies: retention.KeepAll}
	c.GC(c.Core, policy)
	c.want(api.Approved, "applied")
	c.apply("a", "applied")
	c.plan("last", EmptyPlan, "")

	c.Pass(40 * units.Day)
	c.Keyless = false
	c.Core = c.Replica(Sealed, nil)
	c.Rewrite(c.Core, false)
	c.GC(c.Core, policy)
	c.WantHistory("reviewed applied a last")
	item := Must(ListTimeline(t.Context(), c.Core, views.TimelineFilter{Action: api.KindApply}, 10))[0]
	if !slices.Equal(item.ApprovedBy, []string{"ana"}) || item.Approvals[0].Run != "reviewed" {
		t.Errorf("the apply is %+v", item)
	}
	for _, key := range c.KeysUnder("planstore/reviews/") {
		if h := Must(c.Objects.Codec.Describe(t.Context(), c.Memory, KeyOf(key))); h.Format != Sealed {
			t.Errorf("%s is stored as %s", key, h.Format)
		}
	}

	c.GC(c.Core, retention.Policy{})
	c.GC(c.Core, retention.Policy{})
	if left := c.KeysUnder("planstore/reviews/"); len(left) > 0 {
		t.Errorf("with the apply gone, these are left: %q", left)
	}
}

// roundTrips counts the waves of store calls that f makes, with each taking a second.
func roundTrips(t *testing.T, c court, f func(*core.Core)) (trips int) {
	synctest.Test(t, func(*testing.T) {
		s := c.Replica(envelope.Format{}, func(_ context.Context, _, _ string, call func() error) error {
			time.Sleep(time.Second)
			return call()
		})
		f(s)
		start := time.Now()
		f(s)
		trips = int(time.Since(start) / time.Second)
	})
	return trips
}

func TestACheckTakesTwoRoundTripsHoweverLongTheHistory(t *testing.T) {
	c := newCourt(t, 1)
	for i := range 30 {
		run := fmt.Sprint("p", i)
		c.plan(run, ChangingPlan, "")
		c.review(ana, api.Approve, run)
		c.apply(fmt.Sprint("a", i), run)
	}
	c.plan("reviewed", ChangingPlan, "")
	c.review(ana, api.Approve, "reviewed")
	c.plan("carried", ChangingPlan, "")
	release := func(s *core.Core) { Must(0, c.release(s, "carried")) }
	if trips := roundTrips(t, c, release); trips != 2 {
		t.Errorf("%d round trips", trips)
	}
	c.Protect = nil
	if trips := roundTrips(t, c, release); trips != 0 {
		t.Errorf("%d round trips with no rule", trips)
	}
}

func TestAnApplyWithNoRecordUsesUpAnApprovalThoughANewerPlanHasLanded(t *testing.T) {
	c := newCourt(t, 1)
	c.plan("p1", ChangingPlan, "one")
	c.review(ana, api.Approve, "p1")
	Must(0, c.release(c.Core, "p1"))
	c.plan("p2", EmptyPlan, "two")
	c.shortDiff("a1")
	c.plan("p3", ChangingPlan, "one")
	c.want(api.Waiting, "p3")
}

func (c court) shortDiff(run string) {
	c.Pass(time.Minute)
	id := c.ID(run, 0, artifact.ShortDiff)
	Must(0, c.Gate.AdmitFile(c.T.Context(), gate.Upload{ID: id}))
	c.Put(c.Core, id, "1 to destroy")
}

func TestAPlanWhoseShortDiffComesFirstFreesNothing(t *testing.T) {
	c := newCourt(t, 1)
	c.plan("p1", ChangingPlan, "one")
	c.review(ana, api.Reject, "p1")
	c.shortDiff("p2")
	c.plan("p2", ChangingPlan, "one")
	c.want(api.Rejected, "p2")

	c.review(ana, api.Approve, "p2")
	c.want(api.Approved, "p2")
	c.shortDiff("p3")
	c.Pass(100 * units.Day)
	c.want(api.Waiting, "p2")
}

func TestAnApplyIsNotCreditedWithTheApprovalOfADeletedNamesake(t *testing.T) {
	c := newCourt(t, 1)
	c.plan("main", ChangingPlan, "one")
	c.review(ana, api.Approve, "main")
	c.want(api.Approved, "main")
	Must(0, c.Index.DeleteRun(t.Context(), c.Run("main")))
	c.plan("main", PlanChanging(`"create"`, "x.y"), "two")
	c.apply("a1", "main")
	applies := Must(ListTimeline(t.Context(), c.Core, views.TimelineFilter{Action: api.KindApply}, 10))
	if len(applies) != 1 || len(applies[0].ApprovedBy) > 0 {
		t.Errorf("the applies are %+v; want one that nobody approved", applies)
	}
}

func TestAnApprovalDoesNotReleaseAFileThatWasOpenedBeforeItWasReplaced(t *testing.T) {
	c := newCourt(t, 1)
	c.plan("p1", ChangingPlan, "one")
	id := c.ID("p1", 0, artifact.PlanBin)
	opened := Must(c.Memory.Stat(t.Context(), id.Key())).Version
	c.plan("p1", ChangingPlan, "two")
	c.review(ana, api.Approve, "p1")
	if err := c.Gate.Release(t.Context(), id, opened, false); !errors.Is(err, envelope.ErrReplaced) {
		t.Errorf("the release gives %v", err)
	}
}

func TestAnApplyBeginsOnlyWithTheApprovedBytesAndAnUnchangedLayer(t *testing.T) {
	c := newCourt(t, 1)
	c.plan("p1", ChangingPlan, "one")
	c.review(ana, api.Approve, "p1")
	begin := func(record api.Record) error {
		return c.Gate.AdmitRecord(t.Context(), Must(c.Index.Load(t.Context(), c.Run("a2"))), 0, record)
	}
	other := ApplyOf("p1", api.Running)
	other.SHA256 = DigestsOf(EmptyPlan)
	if err := begin(other); !errors.Is(err, gate.ErrNotApproved) {
		t.Errorf("with other digests: %v", err)
	}
	c.Record("a1", 0, api.Record{Action: api.KindApply, State: api.Failed})
	if err := begin(ApplyOf("p1", api.Running)); !errors.Is(err, gate.ErrSuperseded) {
		t.Errorf("after an apply of something else: %v", err)
	}
}
