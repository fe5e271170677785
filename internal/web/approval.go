package web

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/planstore/planstore/pkg/api"
)

const (
	// maxReviewForm has room for the longest comment, with every byte escaped.
	maxReviewForm = 32 << 10

	draftCookie   = "planstore_draft"
	draftLifetime = 10 * time.Minute
	// maxDraft fits in a cookie, and is more than a digest and the longest comment.
	maxDraft = 2700
)

// An approvalView is where a plan of a protected layer stands with its reviewers.
type approvalView struct {
	api.Approval
	// Trouble says why nothing else is known. The plan then counts as held.
	Trouble *trouble

	// These say which buttons to offer.
	MayApprove, MayReject, MayWithdraw bool
	Unsent                             *draft
}

// A draft is a review that has been typed, but not recorded.
type draft struct {
	api.ReviewRequest
	// Trouble is why it was refused. It is nil if the reader had to sign in again.
	Trouble *trouble
}

func draftOf(form url.Values) *draft {
	return &draft{ReviewRequest: api.ReviewRequest{Verdict: api.ReviewVerdict(form.Get("verdict")), Digest: form.Get("digest"), Comment: form.Get("comment")}}
}

func (a *approvalView) Outcome() outcome {
	badges := map[api.ApprovalState]badge{api.NotNeeded: {"Needs no approval", "neutral", "done"}, api.Approved: badgeApproved, api.Rejected: badgeRejected}
	if b, ok := badges[a.State]; ok {
		return outcome{badge: b}
	}
	return outcome{badge: badgeWaiting}
}

// readApproval returns nil where approvals play no part.
func (v *visit) readApproval(run *runView, unsent *draft) *approvalView {
	if !run.Has(api.PlanBin) && !run.Has(api.PlanJSON) || run.MayGoOn() && unsent == nil {
		return nil
	}
	view := &approvalView{Unsent: unsent}
	if err := v.api.decode(v.ctx, run.Ref.route()+"/approval", &view.Approval); err != nil {
		view.Trouble = v.explain(err)
		return view
	}
	if !view.Protected && unsent == nil {
		return nil
	}
	open := view.State != api.NotNeeded && run.Row.Standing != api.StandingApplied && v.may("create", "approvals")
	own := func(verdict api.ReviewVerdict) bool {
		return slices.ContainsFunc(view.Reviews, func(r api.Review) bool { return r.By == v.who.Name && r.Verdict == verdict })
	}
	view.MayApprove = open && view.Barred == "" && !own(api.Approve)
	view.MayReject = open && view.Barred == "" && !own(api.Reject)
	view.MayWithdraw = open && (own(api.Approve) || own(api.Reject))
	return view
}

// review takes the form of a plan's page. Whatever goes wrong, the comment comes back on that page.
func (v *visit) review() error {
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, maxReviewForm)
	if err := v.r.ParseForm(); err != nil {
		return refusal(http.StatusBadRequest, "the form is malformed or over %d bytes; go back and shorten the comment", maxReviewForm)
	}
	review := draftOf(v.r.PostForm)
	err := page(func(v *visit) error { return v.sendReview(review) })(v)
	if isSignedOut(err) {
		v.keepDraft(review)
	}
	return err
}

func (v *visit) sendReview(review *draft) error {
	err := v.api.post(v.ctx, v.at.route()+"/approval", review.ReviewRequest, &api.Approval{})
	if isSignedOut(err) {
		return err
	}
	v.setCookie(&http.Cookie{Name: draftCookie, Path: v.at.Page(), MaxAge: -1})
	if err == nil {
		return v.redirect(v.at.Page())
	}
	review.Trouble = v.explain(err)
	return v.showRun(review)
}

// keepDraft has the browser hold a review while the reader signs in. It is never sent on unasked.
func (v *visit) keepDraft(review *draft) {
	text := review.Digest + " " + review.Comment
	text = strings.ToValidUTF8(text[:min(len(text), maxDraft)], "")
	v.setCookie(&http.Cookie{Name: draftCookie, Value: cookieEncoding.EncodeToString([]byte(text)), Path: v.at.Page(), MaxAge: int(draftLifetime.Seconds())})
}

// keptDraft returns nil unless the browser holds a review of this attempt.
func (v *visit) keptDraft() *draft {
	cookie, err := v.r.Cookie(draftCookie)
	if err != nil {
		return nil
	}
	text, err := cookieEncoding.DecodeString(cookie.Value)
	if err != nil {
		return nil
	}
	digest, comment, _ := strings.Cut(string(text), " ")
	return &draft{ReviewRequest: api.ReviewRequest{Digest: digest, Comment: comment}}
}
