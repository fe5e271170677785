package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/planstore/planstore/internal/approval"
	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/internal/timeline"
	"github.com/planstore/planstore/pkg/api"
)

// maxNotCarried is for how many approved plans an answer says what differs.
const maxNotCarried = 3

// State implements views.Approvals.
func (g *Gate) State(ctx context.Context, l *history.Layer, layer artifact.Layer, plan *timeline.Attempt) (api.ApprovalState, error) {
	switch {
	case !g.Protects(layer):
		return "", nil
	case approval.Harmless(plan):
		return api.NotNeeded, nil
	}
	h, err := g.hear(ctx, l, layer, plan.ID)
	if err != nil {
		return "", err
	}
	return h.State, nil
}

// ApprovedBy implements views.Approvals.
func (g *Gate) ApprovedBy(ctx context.Context, layer artifact.Layer, use timeline.Use, by time.Time) (reviews []api.Review, err error) {
	if !g.Protects(layer) {
		return nil, nil
	}
	events, err := g.eventsOf(ctx, layer, *use.ID)
	passes := passBefore(events, by)
	if err != nil || len(passes) == 0 {
		return nil, err
	}
	pass, err := g.read(ctx, passes[0])
	if err != nil {
		return nil, err
	}
	// The pass may be that of an earlier plan of the same name, which was deleted.
	if use.Plan != nil {
		plan, err := g.loadPlan(ctx, g.index.Layer(layer), *use.ID)
		if err != nil && !errors.Is(err, object.ErrNotFound) || err == nil && plan.digest != pass.Digest {
			return nil, err
		}
	}
	for _, r := range pass.reviews() {
		if r.Verdict == api.Approve {
			reviews = append(reviews, r.Review)
		}
	}
	return reviews, nil
}

// Approval says where a plan stands, and whether who may review it for all that the plan says.
func (g *Gate) Approval(ctx context.Context, layer artifact.Layer, id timeline.ID, who Person) (api.Approval, error) {
	l := g.index.Layer(layer)
	answer := api.Approval{PlanSource: id, State: api.NotNeeded, Reviews: []api.Review{}}
	if !g.Protects(layer) {
		plan, err := g.loadPlan(ctx, l, id)
		if err != nil {
			return answer, err
		}
		answer.Digest = plan.digest
		answer.Reason = "It needs no approval, since no rule protects its layer."
		return answer, nil
	}
	h, err := g.hear(ctx, l, layer, id)
	if err != nil {
		return answer, err
	}
	answer.Protected = true
	answer.State = h.State
	answer.Needed = h.Needed
	answer.Reason = h.Reason
	answer.Digest = h.plan.digest
	for _, r := range h.Reviews {
		answer.Reviews = append(answer.Reviews, r.Review)
	}
	if err := h.mayReview(who); err != nil {
		answer.Barred = err.Error()
	}
	if h.State == api.Waiting {
		answer.NotCarried, err = g.notCarried(ctx, h)
	}
	return answer, err
}

func (h *hearing) mayReview(who Person) error {
	if !h.rule.Self && h.madeBy(who) {
		return ErrOwnPlan
	}
	return nil
}

// notCarried says why the newest approvals of other plans do not count.
func (g *Gate) notCarried(ctx context.Context, h *hearing) (list []api.NotCarried, err error) {
	type reviewed struct {
		person string
		plan   timeline.ID
	}
	met := map[reviewed]bool{}
	for _, w := range h.weighed {
		newest := !met[reviewed{w.Person, w.PlanSource}]
		met[reviewed{w.Person, w.PlanSource}] = true
		listed := slices.ContainsFunc(list, func(n api.NotCarried) bool { return n.PlanSource == w.PlanSource })
		if !newest || listed || w.Verdict != api.Approve || w.Bearing == approval.Own || len(list) == maxNotCarried {
			continue
		}
		var reasons []string
		switch {
		case w.Bearing != approval.Same:
			if _, reasons, err = g.compare(ctx, h, w.Review); err != nil {
				return nil, err
			}
		case w.ByMaker:
			reasons = []string{fmt.Sprintf("%s approved that plan, but made this one.", cmp.Or(w.Actor, w.By))}
		case slices.ContainsFunc(h.weighed, func(other approval.Weighed) bool {
			return other.Verdict == api.Reject && other.Bearing == approval.Unsure
		}):
			reasons = []string{"A plan with the same changes has been rejected, so this one needs an approval of its own."}
		}
		if len(reasons) > 0 {
			list = append(list, api.NotCarried{PlanSource: w.PlanSource, Reasons: reasons})
		}
	}
	return list, nil
}

// Review stores a verdict on a plan. The caller has checked the request, and who's permissions.
func (g *Gate) Review(ctx context.Context, layer artifact.Layer, id timeline.ID, who Person, request api.ReviewRequest) error {
	if !g.Protects(layer) {
		return fmt.Errorf("%w: no rule protects %s, so a review would hold nothing back; add one under protect in the server's configuration", ErrConflict, layer)
	}
	h, err := g.hear(ctx, g.index.Layer(layer), layer, id)
	switch {
	case err != nil:
		return err
	case h.plan.Unfinished():
		return fmt.Errorf("%w: %s is %s; review it once it has ended", ErrConflict, h.plan, h.plan.State)
	case request.Digest != h.plan.digest:
		return fmt.Errorf("%w: %s does not have that digest; look at it again, and send the digest that its approval has now", ErrConflict, h.plan)
	}
	if err := h.mayReview(who); err != nil && !request.Override && request.Verdict != api.Withdraw {
		return err
	}
	e := g.newEvent(layer, artifact.Reviewed, h.log.events)
	return g.write(ctx, e, storedEvent{Reviews: storeReviews(approval.Review{
		Review: api.Review{PlanSource: id, By: who.Name, Actor: who.Actor, Time: e.Time(), Verdict: request.Verdict, Comment: request.Comment, Override: request.Override},
		Person: who.ID, Digest: h.plan.digest, Counts: h.plan.counts(),
	})})
}
