package client

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"mime"
	"net"
	"net/http"
	"strconv"
	"time"
)

const (
	firstBackoff = 250 * time.Millisecond
	maxBackoff   = 8 * time.Second
	// maxRetryAfter is the longest wait that a server can ask for. Beyond it
	// the call fails at once, rather than coming back too early.
	maxRetryAfter = time.Minute
	// pollInterval is how often the server is asked about what has yet to happen.
	pollInterval = time.Second
	// maxDocument bounds a JSON answer.
	maxDocument = 1 << 30
)

type request struct {
	method string
	route  route
	header http.Header
	body   *upload
	// idempotent marks a POST that does no harm when it arrives twice.
	idempotent bool
}

// do sends a request until it gets a 2xx answer or should give up.
func (c *Client) do(ctx context.Context, r request) (*http.Response, error) {
	if r.route.err != nil {
		return nil, r.route.err
	}
	backoff := firstBackoff
	for failures := 0; ; {
		req, err := c.newRequest(ctx, r)
		if err != nil {
			return nil, err
		}
		wait := backoff/2 + rand.N(backoff/2)
		resp, err := c.transport.RoundTrip(req)
		switch {
		case err != nil:
			err = c.transportError(ctx, r, err)
		case resp.StatusCode/100 == 2:
			return resp, nil
		default:
			wait += retryAfter(resp.Header.Get("Retry-After"))
			err = c.readProblem(resp)
		}
		if c.maxTries == 1 || wait > maxRetryAfter+maxBackoff || !r.repeatable(err) {
			return nil, err
		}
		if p, ok := errors.AsType[*Problem](err); ok && p.Code == CodeImporting {
			c.waiting(err)
		} else {
			failures++
			if failures == c.maxTries {
				return nil, err
			}
		}
		if !sleep(ctx, wait) {
			return nil, fmt.Errorf("%w while waiting to retry: %w", ctx.Err(), err)
		}
		backoff = min(2*backoff, maxBackoff)
	}
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// pause is one step of a wait that only ctx bounds.
func (c *Client) pause(ctx context.Context, reason error) error {
	c.waiting(reason)
	if !sleep(ctx, pollInterval) {
		return fmt.Errorf("%w: %w", ctx.Err(), reason)
	}
	return nil
}

func (c *Client) newRequest(ctx context.Context, r request) (*http.Request, error) {
	token, err := c.token(ctx)
	if err == nil {
		err = checkToken(token)
	}
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, r.method, c.base+r.route.String(), nil)
	if err != nil {
		return nil, err
	}
	maps.Copy(req.Header, r.header)
	req.Header.Set("Authorization", "Bearer "+token)
	req.Header.Set("User-Agent", c.userAgent)
	if r.body != nil {
		err = r.body.attach(req)
	}
	return req, err
}

// repeatable reports whether r may be sent again after err.
func (r request) repeatable(err error) bool {
	if !errors.Is(err, ErrUnavailable) {
		return false
	}
	if r.method != http.MethodPost || r.idempotent {
		return r.body == nil || r.body.seeker != nil
	}
	// A job is sent again only when it is known not to have started.
	if p, ok := errors.AsType[*Problem](err); ok {
		return p.Code != ""
	}
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "dial"
}

// transportError tells failures that may pass from those that will not.
func (c *Client) transportError(ctx context.Context, r request, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if r.body != nil {
		if err := r.body.sourceError(); err != nil {
			return err
		}
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("cannot trust %s: %w", c.base, err)
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return fmt.Errorf("%s does not speak TLS; if that is intended, use http://", c.base)
	}
	return fmt.Errorf("%w: no answer from %s: %w", ErrUnavailable, c.base, err)
}

// retryAfter reads both forms of the header: seconds and a date.
func retryAfter(value string) time.Duration {
	if seconds, err := strconv.ParseUint(value, 10, 31); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(value); err == nil {
		return min(max(time.Until(at), 0), 24*time.Hour)
	}
	return 0
}

func mediaType(resp *http.Response) string {
	name, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type"))
	return name
}

// decode sends a request and reads its JSON answer.
func decode[T any](ctx context.Context, c *Client, r request) (T, error) {
	var v, zero T
	resp, err := c.do(ctx, r)
	if err != nil {
		return zero, err
	}
	if mediaType(resp) != "application/json" {
		return zero, c.readProblem(resp)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxDocument))
	if err != nil {
		return zero, fmt.Errorf("%w: the answer from %s was cut off; try again: %w", ErrUnavailable, c.base, err)
	}
	if err := json.Unmarshal(body, &v); err != nil {
		return zero, fmt.Errorf("cannot understand the answer from %s; check the server's URL: %w", c.base, err)
	}
	return v, nil
}

func get[T any](ctx context.Context, c *Client, r route) (T, error) {
	return decode[T](ctx, c, request{method: http.MethodGet, route: r})
}
