package client

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// slowestPoll is the longest pause between looks for what has not begun. Each costs the server listings, which stores bill.
const slowestPoll = 10 * time.Second

// A poller paces one wait that only its context bounds.
type poller struct {
	client *Client
	last   time.Duration
}

// pause waits before the next look: a second in an outage, and ever longer while nothing is found.
func (p *poller) pause(ctx context.Context, reason error) error {
	if !errors.Is(reason, ErrNotFound) {
		return p.client.pause(ctx, reason)
	}
	p.client.waiting(reason)
	p.last = min(max(p.last*3/2, pollInterval), slowestPoll)
	if !sleep(ctx, p.last) {
		return fmt.Errorf("%w: %w", ctx.Err(), reason)
	}
	return nil
}
