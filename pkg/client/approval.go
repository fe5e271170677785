package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/planstore/planstore/pkg/api"
)

// The types of approvals, which package [api] describes.
type (
	Approval      = api.Approval
	ApprovalState = api.ApprovalState
	Review        = api.Review
	ReviewRequest = api.ReviewRequest
	ReviewVerdict = api.ReviewVerdict
	NotCarried    = api.NotCarried
)

// The states of an approval, and the verdicts of a review.
const (
	NotNeeded = api.NotNeeded
	Waiting   = api.Waiting
	Approved  = api.Approved
	Rejected  = api.Rejected

	Approve  = api.Approve
	Reject   = api.Reject
	Withdraw = api.Withdraw
)

// Approval says whether an attempt's plan may be applied. A server from before
// approvals gives a [Problem] with [CodeNoRoute].
func (c *Client) Approval(ctx context.Context, ref Ref) (Approval, error) {
	return c.approval(ctx, request{method: http.MethodGet, route: ref.route().join("approval")})
}

// Review approves or rejects a plan, or withdraws the caller's review of it.
func (c *Client) Review(ctx context.Context, ref Ref, review ReviewRequest) (Approval, error) {
	if err := ref.checkExact(); err != nil {
		return Approval{}, err
	}
	data, err := json.Marshal(review)
	if err != nil {
		return Approval{}, err
	}
	body, err := newUpload(ctx, bytes.NewReader(data))
	if err != nil {
		return Approval{}, err
	}
	header := http.Header{"Content-Type": {"application/json"}}
	return c.approval(ctx, request{method: http.MethodPost, route: ref.route().join("approval"), header: header, body: body})
}

func (c *Client) approval(ctx context.Context, r request) (Approval, error) {
	approval, err := decode[Approval](ctx, c, r)
	// A server from before approvals takes the route for an artifact's.
	p, ok := errors.AsType[*Problem](err)
	if ok && (strings.HasPrefix(p.Detail, `invalid artifact "approval"`) || p.Code == CodeMethodNotAllowed) {
		p.Code = CodeNoRoute
		p.Detail = c.base + " is too old to keep approvals; upgrade it"
	}
	return approval, err
}
