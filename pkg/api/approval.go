package api

import "time"

// MaxComment is the most bytes in a review's comment.
const MaxComment = 2000

// An ApprovalState says whether a plan may be applied.
type ApprovalState string

// The states of a plan's approval.
const (
	NotNeeded ApprovalState = "not-needed"
	Waiting   ApprovalState = "waiting"
	Approved  ApprovalState = "approved"
	Rejected  ApprovalState = "rejected"
)

// Allows reports whether a plan in that state may be fetched and applied.
func (s ApprovalState) Allows() bool { return s == NotNeeded || s == Approved }

// An Approval is where one plan stands with its reviewers.
type Approval struct {
	PlanSource
	State ApprovalState `json:"state"`
	// Protected is set if a rule matches the layer, whether or not this plan needs approval.
	Protected bool `json:"protected"`
	// Needed is how many different people must approve.
	Needed int `json:"needed"`
	// Reason says in a sentence why the plan has that state.
	Reason string `json:"reason"`
	// Digest covers plan.bin and plan.json. A review must quote it.
	Digest string `json:"digest"`
	// Reviews are those that count: each person's newest, unless it is a withdrawal.
	Reviews []Review `json:"reviews"`
	// NotCarried are the other plans whose approvals do not count for this one.
	NotCarried []NotCarried `json:"notCarried,omitempty"`
	// Barred says why the caller may not approve this plan, if that is so.
	Barred string `json:"barred,omitempty"`
}

// A ReviewVerdict is what a reviewer says of a plan.
type ReviewVerdict string

// The verdicts of a review.
const (
	Approve  ReviewVerdict = "approve"
	Reject   ReviewVerdict = "reject"
	Withdraw ReviewVerdict = "withdraw"
)

// A Review is one person's verdict, with the plan that it was given on.
type Review struct {
	PlanSource
	By       string        `json:"by"`
	Actor    string        `json:"actor,omitempty"`
	Time     time.Time     `json:"time"`
	Verdict  ReviewVerdict `json:"verdict"`
	Comment  string        `json:"comment,omitempty"`
	Override bool          `json:"override,omitempty"`
}

// NotCarried is an approved plan that is not the same as the one asked about.
type NotCarried struct {
	PlanSource
	Reasons []string `json:"reasons"`
}

// A ReviewRequest gives or withdraws a review.
type ReviewRequest struct {
	Verdict ReviewVerdict `json:"verdict"`
	// Digest is that of the Approval which the reviewer saw.
	Digest  string `json:"digest"`
	Comment string `json:"comment,omitempty"`
	// Override approves alone, whoever made the plan. It needs a comment.
	Override bool `json:"override,omitempty"`
}
