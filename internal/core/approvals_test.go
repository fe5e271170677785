package core_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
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
	"github.com/planstore/planstore/pkg/api"
)

// TestApprovalSimulation plans, reviews and applies through the failing replicas of
// TestSimulation, beside deletes and gc. No apply of a plan that needs approval may
// begin without approvals that count, by a model that forgets nothing.
func TestApprovalSimulation(t *testing.T) {
	for seed := range *simulationSeeds / 2 {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			w := NewWorld(t)
			w.Protect = approval.Rules{{Layers: []string{"*/*"}, When: approval.Destroys, Approvals: 1 + int(seed%2), Expires: units.Day}}
			w.Core = w.Replica(envelope.Format{}, nil)
			r := &reviewers{pipelines: pipelines{simulation: &simulation{World: w, seed: seed, rand: rand.New(rand.NewPCG(seed, 2))}}}
			for r.step < 400 {
				r.advance()
			}
		})
	}
}

// A reviewedPlan is the same as every other with its address and configuration.
type reviewedPlan struct {
	run, address, config string
	applied              bool
}

type modelReview struct {
	person  string
	verdict api.ReviewVerdict
	plan    *reviewedPlan
	at      time.Time
}

type reviewers struct {
	pipelines
	plans []*reviewedPlan
	// reviews are those since the last apply of changes, newest first.
	reviews []modelReview
	// deleted is set once a plan has been deleted by hand, after which the gate may be stricter than the model.
	deleted bool
}

func (r *reviewers) advance() {
	r.step++
	r.Pass([]time.Duration{time.Millisecond, time.Minute, time.Minute, 3 * time.Hour}[r.rand.IntN(4)])
	r.plans = slices.DeleteFunc(r.plans, func(p *reviewedPlan) bool {
		return !Must(r.Index.ListRun(r.T.Context(), r.Run(p.run))).Names().Has(artifact.PlanBin)
	})
	roll := r.rand.IntN(100)
	if roll < 20 || len(r.plans) == 0 {
		r.plan()
		return
	}
	plan := r.plans[r.rand.IntN(1+r.rand.IntN(len(r.plans)))]
	switch {
	case roll < 60:
		r.review(plan)
	case roll < 90:
		r.apply(plan)
	case roll < 93 && r.seed%3 == 0:
		r.retry(func(s *core.Core) error { return s.Index.DeleteRun(r.T.Context(), r.Run(plan.run)) })
		r.deleted = true
	default:
		s, _ := r.CrashingAt(envelope.Format{}, 1+r.rand.Int64N(200))
		_ = s.Maintenance.GC(r.T.Context(), new(maintenance.Job), retention.Policy{KeepPlans: 2})
	}
}

func (r *reviewers) plan() {
	p := &reviewedPlan{run: fmt.Sprint("p", r.step), address: fmt.Sprint("a.v", r.rand.IntN(2)), config: fmt.Sprint(r.rand.IntN(5) / 4)}
	j := &job{PlanSource: api.PlanSource{Run: p.run}}
	r.store(j, artifact.PlanJSON, PlanDeleting(p.address))
	r.store(j, artifact.PlanBin, PlanBin(p.config))
	r.plans = slices.Insert(r.plans, 0, p)
}

func (r *reviewers) review(plan *reviewedPlan) {
	person := fmt.Sprint("person-", r.rand.IntN(3))
	verdict := []api.ReviewVerdict{api.Approve, api.Approve, api.Approve, api.Approve, api.Withdraw, api.Reject}[r.rand.IntN(6)]
	id, who := api.PlanSource{Run: plan.run}, gate.Person{Name: person, ID: person}
	digest := Must(r.Gate.Approval(r.T.Context(), r.Layer, id, who)).Digest
	r.retry(func(s *core.Core) error {
		return s.Gate.Review(r.T.Context(), r.Layer, id, who, api.ReviewRequest{Verdict: verdict, Digest: digest})
	})
	r.reviews = slices.Insert(r.reviews, 0, modelReview{person, verdict, plan, r.Now()})
}

// allows also says whether the gate may doubt that, since a review stands on a plan that differs only in its configuration.
func (r *reviewers) allows(plan *reviewedPlan) (allowed, doubtful bool) {
	newest := map[string]api.ReviewVerdict{}
	for _, review := range r.reviews {
		if review.plan.address != plan.address || r.Now().Sub(review.at) > units.Day {
			continue
		}
		doubtful = doubtful || review.plan.config != plan.config && review.verdict != api.Approve
		if review.plan.config == plan.config && newest[review.person] == "" {
			newest[review.person] = review.verdict
		}
	}
	count := map[api.ReviewVerdict]int{}
	for _, verdict := range newest {
		count[verdict]++
	}
	return count[api.Reject] == 0 && count[api.Approve] >= r.Protect[0].Approvals, doubtful
}

func (r *reviewers) apply(plan *reviewedPlan) {
	if plan.applied {
		return
	}
	run := r.Run(fmt.Sprint("a", r.step))
	var refusal error
	send := func(state api.RunState) {
		r.retry(func(s *core.Core) error {
			loaded, err := s.Index.Load(r.T.Context(), run)
			if err != nil {
				return err
			}
			record := ApplyOf(plan.run, state)
			refusal = s.Gate.AdmitRecord(r.T.Context(), loaded, 0, record)
			if errors.Is(refusal, gate.ErrNotApproved) || errors.Is(refusal, gate.ErrSuperseded) {
				return nil
			} else if refusal != nil {
				return refusal
			}
			_, err = s.Store.PutLoadedRecord(r.T.Context(), loaded, 0, record)
			return err
		})
	}
	allowed, doubtful := r.allows(plan)
	send(api.Running)
	switch {
	case refusal == nil && (!allowed || plan != r.plans[0]):
		r.failf("an apply of %+v began, with the reviews %+v", plan, r.reviews)
	case errors.Is(refusal, gate.ErrNotApproved) && allowed && !doubtful && !r.deleted:
		r.failf("%v, with the reviews %+v", refusal, r.reviews)
	case refusal != nil:
		return
	}
	// Whatever reviewers do from here on, it may end.
	r.review(plan)
	plan.applied = r.rand.IntN(3) > 0
	if plan.applied {
		send(api.Succeeded)
		r.reviews = nil
	} else {
		send(api.Failed)
	}
	if refusal != nil {
		r.failf("an apply that had begun could not end: %v", refusal)
	}
}
