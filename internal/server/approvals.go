package server

import (
	"bytes"
	"cmp"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/auth"
	"github.com/planstore/planstore/internal/custody"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/gate"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/internal/timeline"
	"github.com/planstore/planstore/pkg/api"
)

// maxReview leaves room for a comment's escapes.
const maxReview = 16 << 10

func personOf(c *auth.Caller) gate.Person {
	p := gate.Person{Name: c.Name, ID: c.Name, Actor: c.DisplayName}
	if c.Token != nil {
		p.ID = c.Token.Holder()
	}
	return p
}

func (s *Server) getApproval(r *request) error {
	id, err := s.resolve(r, artifact.PlanBin, "approval", auth.GetRuns)
	if err != nil {
		return err
	}
	return s.answerApproval(r, id)
}

func (s *Server) answerApproval(r *request, id artifact.ID) error {
	layer := id.Run.Layer()
	answer, err := s.core.Gate.Approval(r.ctx, layer, timeline.ID{Run: id.Run.Name(), Attempt: id.Attempt}, personOf(r.caller))
	if err != nil {
		return err
	}
	if answer.Protected {
		// Through an outage of the API server this cannot be told, and a review will find out.
		if may, err := s.cfg.Policy.Allows(r.ctx, r.caller, layer.Namespace().String(), auth.CreateApprovals); err == nil && !may {
			answer.Barred = fmt.Sprintf("you lack the role approver in namespace %s; ask for it, or ask someone who has it", layer.Namespace())
		}
	}
	return r.JSON(http.StatusOK, answer)
}

func (s *Server) postApproval(r *request) (err error) {
	r.action = "review"
	id := artifact.ID{Name: artifact.PlanBin}
	if id.Run, err = s.run(r, auth.CreateApprovals); err != nil {
		return err
	}
	if id.Attempt, err = artifact.ParseAttempt(r.arg("attempt")); err != nil {
		return err
	}
	r.target = id
	body, err := s.smallBody(r, maxReview, "a review", "shorten its comment")
	if err != nil {
		return err
	}
	review, err := parseReview(body)
	if err != nil {
		return err
	}
	r.action = string(review.Verdict)
	r.details = []slog.Attr{slog.String("digest", review.Digest), slog.String("comment", review.Comment)}
	layer := id.Run.Layer()
	if review.Override {
		r.action = "override"
		if err := s.cfg.Policy.Require(r.ctx, r.caller, layer.Namespace().String(), auth.Maintain); err != nil {
			return fmt.Errorf("an override needs more than the role approver: %w", err)
		}
	}
	if err := s.core.Gate.Review(r.ctx, layer, timeline.ID{Run: id.Run.Name(), Attempt: id.Attempt}, personOf(r.caller), review); err != nil {
		return err
	}
	return s.answerApproval(r, id)
}

func parseReview(body []byte) (review api.ReviewRequest, err error) {
	if err := json.Unmarshal(bytes.TrimPrefix(body, []byte("\uFEFF")), &review, json.RejectUnknownMembers(true)); err != nil {
		return review, badRequest(`the body is not a review; send one JSON object such as {"verdict":"approve","digest":"…"}, which may also have comment and override`)
	}
	review.Comment = strings.TrimSpace(strings.ReplaceAll(review.Comment, "\r\n", "\n"))
	steers := func(r rune) bool {
		return r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r))
	}
	switch {
	case review.Verdict != api.Approve && review.Verdict != api.Reject && review.Verdict != api.Withdraw:
		return review, &artifact.InvalidError{Param: "verdict", Value: string(review.Verdict), Rule: "must be approve, reject or withdraw"}
	case review.Digest == "" || len(review.Digest) > 128:
		return review, &artifact.InvalidError{Param: "digest", Value: review.Digest, Rule: "must be the digest that a GET of this route gives, of the plan that you reviewed"}
	case len(review.Comment) > api.MaxComment || strings.ContainsFunc(review.Comment, steers):
		return review, &artifact.InvalidError{Param: "comment", Value: review.Comment, Rule: fmt.Sprintf("must be at most %d bytes, with no control character but a line break", api.MaxComment)}
	case review.Override && (review.Verdict != api.Approve || review.Comment == ""):
		return review, badRequest("an override must approve, and say why in its comment")
	}
	return review, nil
}

// admitToProtected is the part of admit that approvals add. run is as there.
func (s *Server) admitToProtected(r *request, w custody.Write, run *history.Run) error {
	layer := w.ID.Run.Layer()
	switch {
	case !s.core.Gate.Protects(layer):
		return nil
	case w.Record != nil:
		return s.core.Gate.AdmitRecord(r.ctx, run, w.ID.Attempt, *w.Record)
	case w.SHA256 == nil:
		return nil // an append
	}
	up := gate.Upload{ID: w.ID, SHA256: w.SHA256, Pod: r.fromBurrito()}
	if artifact.PlanFiles.Has(w.ID.Name) {
		// A plan with no record names no maker. Noting one matters only if they might review it.
		isPerson := r.caller.Token != nil && r.caller.Job.ID == ""
		may, err := s.cfg.Policy.Allows(r.ctx, r.caller, layer.Namespace().String(), auth.CreateApprovals)
		if isPerson || may || err != nil {
			up.Maker = new(personOf(r.caller))
		}
	}
	return s.core.Gate.AdmitFile(r.ctx, up)
}

// release is the one check between an opened object and its reader.
func (s *Server) release(r *request, at object.Address, header envelope.Header) error {
	id, isArtifact := at.(artifact.ID)
	if !isArtifact {
		return nil
	}
	return s.core.Gate.Release(r.ctx, id, header.Stored.Version, r.fromBurrito())
}

// refusalLine returns what Burrito's UI shows as the result of an apply that was
// refused, or else notFound. attempt is negative for the run's highest.
func (s *Server) refusalLine(r *request, id artifact.ID, notFound error) error {
	plan, err := s.core.Gate.RefusedPlan(r.ctx, id.Run, id.Attempt)
	if plan == nil {
		return cmp.Or(err, notFound)
	}
	where := fmt.Sprintf("planstore approve %s/%s", id.Run.Layer(), plan.Run)
	if s.cfg.Pages {
		where = fmt.Sprintf("%s/ui/%s/%s", s.cfg.PublicURL, id.Run.Layer(), plan.Run)
	}
	line := "Not applied: awaiting approval: " + where
	answer, err := s.core.Gate.Approval(r.ctx, id.Run.Layer(), *plan, personOf(r.caller))
	switch {
	case err != nil: // that the pod was refused still holds
	case answer.State == api.Rejected:
		line = "Not applied: its approval was rejected: " + where
	case answer.State == api.Approved:
		line = "Not applied yet: approved since; sync the layer, or wait for its next plan"
	}
	return r.Blob(http.StatusOK, binaryType, []byte(line))
}
