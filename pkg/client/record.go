package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// comebackTime is how long Wait gives a runner to be heard again after an
// outage of the server, which makes every running attempt read as lost.
const comebackTime = 30 * time.Second

// PutRecord replaces an attempt's record, and returns it as it is stored. A
// runner sends its running record again now and then, so as not to read as lost.
func (c *Client) PutRecord(ctx context.Context, ref Ref, record Record) (Record, error) {
	return c.putRecord(ctx, ref, record, http.Header{})
}

// Begin is [Client.PutRecord] for the running record that begins an attempt. It
// fails with [ErrAttemptTaken] if the attempt exists, or another runner is
// beginning it. claim tells this runner from others: pass the same random
// text, such as that of [crypto/rand.Text], when trying again.
func (c *Client) Begin(ctx context.Context, ref Ref, record Record, claim string) (Record, error) {
	return c.putRecord(ctx, ref, record, http.Header{"Planstore-Claim": {claim}})
}

func (c *Client) putRecord(ctx context.Context, ref Ref, record Record, header http.Header) (Record, error) {
	if err := ref.checkExact(); err != nil {
		return Record{}, err
	}
	data, err := json.Marshal(record)
	if err != nil {
		return Record{}, err
	}
	body, err := newUpload(ctx, bytes.NewReader(data))
	if err != nil {
		return Record{}, err
	}
	header.Set("Content-Type", "application/json")
	return c.record(ctx, request{method: http.MethodPut, route: ref.route().join("record"), header: header, body: body})
}

// Record returns an attempt's record. An attempt without one is [ErrNotFound].
func (c *Client) Record(ctx context.Context, ref Ref) (Record, error) {
	return c.record(ctx, request{method: http.MethodGet, route: ref.route().join("record")})
}

func (c *Client) record(ctx context.Context, r request) (Record, error) {
	record, err := decode[Record](ctx, c, r)
	// A server from before records takes the route for an artifact's.
	if p, ok := errors.AsType[*Problem](err); ok && strings.HasPrefix(p.Detail, `invalid artifact "record"`) {
		p.Code, p.Detail = CodeNoRoute, c.base+" is too old to keep records; upgrade it"
		// During an upgrade, a new connection may reach a newer replica.
		if pool, ok := c.transport.(interface{ CloseIdleConnections() }); ok {
			pool.CloseIdleConnections()
		}
	}
	return record, err
}

// Wait returns an attempt's record once its state is [Succeeded], [Failed] or
// [Lost]; none of these is an error. It waits for an attempt that has not
// begun, and through outages of the server, for as long as ctx lasts. [Latest]
// is the run that is newest when Wait first finds one.
//
// An attempt that holds files but no record is [ErrNotFound], since nothing
// will ever say how it ended.
func (c *Client) Wait(ctx context.Context, ref Ref) (Record, error) {
	poll := poller{client: c}
	var outage time.Time
	var reason error // why the last look did not settle it
	for {
		found, record, err := c.attemptRecord(ctx, ref)
		ref.Run = found.Run
		switch {
		case err != nil && ctx.Err() != nil && reason != nil:
			return Record{}, fmt.Errorf("%w: %w", ctx.Err(), reason)
		case err == nil && record == nil:
			return Record{}, fmt.Errorf("%w: %s has no record, so nothing says how it ended; run it under planstore plan, apply or exec", ErrNotFound, found)
		case err == nil && (record.State == Running || record.State == Lost && time.Since(outage) < comebackTime):
			reason = fmt.Errorf("%s is still %s", found, record.State)
			if !sleep(ctx, pollInterval) {
				return Record{}, fmt.Errorf("%w: %w", ctx.Err(), reason)
			}
			continue
		case err == nil:
			return *record, nil
		case errors.Is(err, ErrUnavailable):
			outage = time.Now()
		case !errors.Is(err, ErrNotFound):
			return Record{}, err
		}
		reason = err
		if err := poll.pause(ctx, reason); err != nil {
			return Record{}, err
		}
	}
}

// attemptRecord returns ref with as much resolved as exists, and the attempt's
// record if it has one. Unlike Record, it tells an attempt without one from an
// absent one.
func (c *Client) attemptRecord(ctx context.Context, ref Ref) (Ref, *Record, error) {
	run, err := c.Run(ctx, ref.Namespace, ref.Layer, ref.Run)
	if err != nil {
		return ref, nil, err
	}
	number := run.LatestAttempt
	if ref.Attempt != "" && ref.Attempt != Latest {
		if number, err = strconv.Atoi(ref.Attempt); err != nil || number < 0 {
			return ref, nil, invalidf("attempt %q: want a number, counted from 0", ref.Attempt)
		}
	}
	ref = ref.At(run.Name, number)
	for _, attempt := range run.Attempts {
		switch {
		case attempt.Number != number:
		case attempt.Error != "":
			return ref, nil, fmt.Errorf("cannot read the record of %s: %s", ref, attempt.Error)
		default:
			return ref, attempt.Record, nil
		}
	}
	return ref, nil, fmt.Errorf("%w: %s has not begun", ErrNotFound, ref)
}
