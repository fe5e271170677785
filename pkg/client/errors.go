package client

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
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
	case CodeInvalid, CodePrecondition, CodeBadRange:
		return target == ErrInvalid
	case CodeUnauthenticated:
		return target == ErrUnauthenticated
	case CodeForbidden:
		return target == ErrForbidden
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

// readProblem consumes an answer that is not the one hoped for.
func (c *Client) readProblem(resp *http.Response) *Problem {
	defer resp.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 64<<10)) // a cut body leaves the status to go by
	var p Problem
	if mediaType(resp) != "application/problem+json" || json.Unmarshal(body, &p) != nil || p.Code == "" {
		p = Problem{Code: resp.Header.Get("Planstore-Code"), Title: http.StatusText(resp.StatusCode)}
	}
	p.Status = resp.StatusCode
	p.RequestID = cmp.Or(p.RequestID, resp.Header.Get("X-Request-Id"))
	switch location := resp.Header.Get("Location"); {
	case p.Code == CodeNoRoute:
		p.Detail = fmt.Sprintf("%s does not know this route; check the path in the server's URL, and that the server is as new as this client", c.base)
	case p.Detail != "":
	case p.Code != "":
		p.Detail = fmt.Sprintf("%s answered %s (%s)", c.base, resp.Status, p.Code)
	case location != "":
		p.Detail = fmt.Sprintf("%s redirects to %q, and the token is never sent after a redirect; use the server's own URL", c.base, location)
	default:
		p.Detail = fmt.Sprintf("%s answered %s with %.100q, which is not planstore's answer; check the server's URL and any proxy in front of it", c.base, resp.Status, body)
	}
	return &p
}

// invalid is a request refused before it was sent.
type invalid string

func (e invalid) Error() string        { return string(e) }
func (e invalid) Is(target error) bool { return target == ErrInvalid }

func invalidf(format string, args ...any) error {
	return invalid(fmt.Sprintf(format, args...))
}
