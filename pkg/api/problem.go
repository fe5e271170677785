package api

import (
	"cmp"
	"errors"
	"net/http"
)

// A Problem is the body of an error from the REST API (RFC 9457).
type Problem struct {
	Type   string `json:"type"`
	Title  string `json:"title"`
	Status int    `json:"status"`
	// Detail names the cause and the next step.
	Detail string `json:"detail"`
	// Code is one of the Code constants. Programs may rely on it.
	Code string `json:"code"`
	// RequestID finds the request in the server's log.
	RequestID string `json:"requestId,omitempty"`
	// Size comes with CodeConflict, and counts the bytes that the log holds.
	Size *int64 `json:"size,omitempty"`
}

// The codes of a Problem, with the status that each comes with.
const (
	CodeInvalid          = "invalid_request"        // 400
	CodeDigestMismatch   = "digest_mismatch"        // 400
	CodePrecondition     = "precondition_refused"   // 400
	CodeIncompleteBody   = "incomplete_body"        // 400
	CodeUnauthenticated  = "unauthenticated"        // 401
	CodeForbidden        = "forbidden"              // 403
	CodeNotFound         = "not_found"              // 404
	CodeNoRoute          = "no_such_route"          // 404
	CodeMethodNotAllowed = "method_not_allowed"     // 405
	CodeConflict         = "conflict"               // 409
	CodeAttemptTaken     = "attempt_taken"          // 409
	CodeNotApproved      = "not_approved"           // 409
	CodeSuperseded       = "superseded"             // 409
	CodeChanged          = "precondition_failed"    // 412
	CodeTooLarge         = "too_large"              // 413
	CodeBadEncoding      = "unsupported_encoding"   // 415
	CodeBadRange         = "range_not_satisfiable"  // 416
	CodeNotAPlan         = "not_a_plan"             // 422
	CodeDamaged          = "damaged"                // 500
	CodeUndecryptable    = "undecryptable"          // 500
	CodeUnencrypted      = "unencrypted"            // 500
	CodeInternal         = "internal"               // 500
	CodeStoreUnavailable = "store_unavailable"      // 503
	CodeAuthUnavailable  = "api_server_unavailable" // 503
	CodeImporting        = "importing"              // 503
	CodeOverloaded       = "overloaded"             // 503
)

// Errors to test for with [errors.Is].
var (
	// ErrNotFound means that planstore looked and the thing is absent. A 404
	// from a proxy or a wrong URL is not ErrNotFound.
	ErrNotFound = errors.New("not found")
	// ErrInvalid means that a name or an option breaks a rule.
	ErrInvalid = errors.New("invalid request")
	// ErrUnauthenticated means that the server does not accept the token.
	ErrUnauthenticated = errors.New("not authenticated")
	// ErrForbidden means that the caller lacks a permission.
	ErrForbidden = errors.New("forbidden")
	// ErrConflict means that a write does not fit what is stored.
	ErrConflict = errors.New("conflict")
	// ErrAttemptTaken means that another runner has begun that attempt.
	ErrAttemptTaken = errors.New("attempt taken")
	// ErrNotApproved means that a plan waits for approval, or has been rejected.
	ErrNotApproved = errors.New("not approved")
	// ErrSuperseded means that a protected layer has moved on since the plan was made.
	ErrSuperseded = errors.New("superseded")
	// ErrTooLarge means that an upload is over the server's limit.
	ErrTooLarge = errors.New("too large")
	// ErrNotAPlan means that the stored plan.json is not a plan.
	ErrNotAPlan = errors.New("not a plan")
	// ErrDamaged means that bytes were changed in the store or on the way.
	ErrDamaged = errors.New("damaged")
	// ErrUnavailable means that the server, or something that it needs, is out
	// of reach or overloaded. A later call may succeed.
	ErrUnavailable = errors.New("server unavailable")
	// ErrIncomplete means that a maintenance job stopped early or failed on
	// some items. It is safe to run again.
	ErrIncomplete = errors.New("job incomplete")
)

// Error returns the problem's detail, with the request's id when the cause is
// to be found in the server's log.
func (p *Problem) Error() string {
	text := cmp.Or(p.Detail, p.Title)
	if p.Status >= 500 && p.RequestID != "" {
		text += " (request " + p.RequestID + ")"
	}
	return text
}

// Is matches the problem to this package's errors. Code is empty when the
// answer did not come from planstore, and then only ErrUnavailable can match.
func (p *Problem) Is(target error) bool {
	switch p.Code {
	case CodeNotFound:
		return target == ErrNotFound
	case CodeInvalid, CodePrecondition, CodeBadEncoding, CodeBadRange:
		return target == ErrInvalid
	case CodeUnauthenticated:
		return target == ErrUnauthenticated
	case CodeForbidden:
		return target == ErrForbidden
	case CodeConflict:
		return target == ErrConflict
	case CodeAttemptTaken:
		return target == ErrAttemptTaken
	case CodeNotApproved:
		return target == ErrNotApproved
	case CodeSuperseded:
		return target == ErrSuperseded
	case CodeTooLarge:
		return target == ErrTooLarge
	case CodeNotAPlan:
		return target == ErrNotAPlan
	case CodeDamaged, CodeDigestMismatch:
		return target == ErrDamaged
	}
	switch p.Status {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return target == ErrUnavailable
	}
	return false
}
