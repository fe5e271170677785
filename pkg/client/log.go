package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
)

// oldReplicaTries is how often a follower tries for a newer replica during an upgrade.
const oldReplicaTries = 30

// Append adds at most [MaxAppend] bytes at offset to the log of a running
// attempt, and returns the log's size. Sending the same bytes again is
// harmless. With [ErrConflict] the size is returned too, to resume from.
func (c *Client) Append(ctx context.Context, ref Ref, offset int64, data []byte) (int64, error) {
	if err := ref.checkExact(); err != nil {
		return 0, err
	}
	body, err := newUpload(ctx, bytes.NewReader(data))
	if err != nil {
		return 0, err
	}
	defer body.release()
	r := ref.artifactRoute(RunLog).with("offset", strconv.FormatInt(offset, 10))
	stored, err := decode[LogSize](ctx, c, request{method: http.MethodPost, route: r, body: body, idempotent: true})
	if p, ok := errors.AsType[*Problem](err); ok && p.Size != nil {
		return *p.Size, err
	}
	return stored.Size, err
}

// LogOptions say what [Client.Log] reads. The zero value is the whole log, as
// far as it has arrived.
type LogOptions struct {
	// Follow reads on until the attempt has ended or is lost; its record tells
	// which. When a connection or a replica goes, reading resumes by itself,
	// with no byte lost or doubled, for as long as the context lasts.
	Follow bool
	// Wait waits for a log that does not exist yet, instead of failing with
	// [ErrNotFound], unless the attempt has ended without one.
	Wait bool
	// Tail starts that many lines before the end, at most [MaxTail].
	Tail *int
	// Masked hides secrets. With Follow, a secret of several lines is masked line
	// by line. If more secrets are known when reading resumes, and that changes the
	// part of a line that has been read, the line is ended and given again.
	Masked bool
}

// A LogReader reads one attempt's log. The caller must Close it. To interrupt a
// Read, end the context.
type LogReader struct {
	// Ref is the attempt that is read, with Latest resolved.
	Ref Ref

	ctx    context.Context
	client *Client
	opts   LogOptions
	body   *Download
	// before and then rest are what is left to read of body.
	before   []byte
	rest     io.Reader
	bookmark bookmark
	err      error
}

// Log opens an attempt's log, whether it is live or finished.
func (c *Client) Log(ctx context.Context, ref Ref, opts LogOptions) (*LogReader, error) {
	l := &LogReader{Ref: ref, ctx: ctx, client: c, opts: opts}
	poll := poller{client: c}
	for wait := opts.Wait; ; {
		err := l.start()
		if err == nil {
			return l, nil
		}
		if !wait || !errors.Is(err, ErrNotFound) && !errors.Is(err, ErrUnavailable) {
			return nil, err
		}
		if errors.Is(err, ErrNotFound) {
			wait, err = l.awaitLog(&poll, err)
		} else {
			err = poll.pause(ctx, err)
		}
		if err != nil {
			return nil, err
		}
	}
}

// awaitLog returns when an absent log is worth another look. Unless more may come, that look settles it.
func (l *LogReader) awaitLog(poll *poller, absent error) (more bool, err error) {
	for paused := false; ; paused = true {
		found, record, err := l.client.attemptRecord(l.ctx, l.Ref)
		if record != nil && !record.Finished.IsZero() {
			l.Ref = found
			return false, nil
		}
		notBegun := errors.Is(err, ErrNotFound)
		if paused && !notBegun {
			return true, nil
		}
		if err := poll.pause(l.ctx, absent); err != nil || !notBegun {
			return true, err
		}
	}
}

func (l *LogReader) start() error {
	var tail string
	if l.opts.Tail != nil {
		tail = strconv.Itoa(*l.opts.Tail)
	}
	body, err := l.open("tail", tail)
	if err != nil {
		return err
	}
	l.Ref = body.Ref
	l.body = body
	l.rest = body
	l.bookmark = &offsetBookmark{offset: body.offset}
	if body.line > 0 {
		l.bookmark = &lineBookmark{line: body.line}
	}
	return nil
}

// open asks for the log from where a parameter says.
func (l *LogReader) open(param, value string) (*Download, error) {
	ask := func(keepLines bool) (*Download, error) {
		r := l.Ref.artifactRoute(RunLog).with("follow", flagParam(l.opts.Follow)).with("keepLines", flagParam(keepLines)).with(param, value)
		if l.opts.Masked {
			r = r.with("view", "masked")
		}
		return l.client.openArtifact(l.ctx, l.Ref, request{method: http.MethodGet, route: r})
	}
	for try := 1; ; try++ {
		body, err := ask(l.opts.Masked && l.opts.Follow && param != "offset")
		if unknownParam(err) == "keepLines" && l.bookmark == nil {
			body, err = ask(false) // that server can resume only by offset
		}
		if unknownParam(err) == "" || !l.opts.Follow || try == oldReplicaTries {
			return body, err
		}
		// A connection stays with its replica, and a new one may reach a newer one.
		if pool, ok := l.client.transport.(interface{ CloseIdleConnections() }); ok {
			pool.CloseIdleConnections()
		}
		if err := l.client.pause(l.ctx, fmt.Errorf("a replica of %s is too old to follow this log; upgrade it", l.client.base)); err != nil {
			return nil, err
		}
	}
}

// unknownParam returns the parameter that a server has refused as unknown, if any.
func unknownParam(err error) string {
	p, ok := errors.AsType[*Problem](err)
	if !ok {
		return ""
	}
	quoted, ok := strings.CutPrefix(p.Detail, `unknown parameter "`)
	if !ok {
		return ""
	}
	name, _, _ := strings.Cut(quoted, `"`)
	return name
}

// Read implements [io.Reader].
func (l *LogReader) Read(p []byte) (int, error) {
	for l.err == nil {
		if len(l.before) > 0 {
			n := copy(p, l.before)
			l.before = l.before[n:]
			return n, nil
		}
		n, err := l.rest.Read(p)
		l.bookmark.advance(p[:n])
		switch {
		case err == nil:
			return n, nil
		case !l.opts.Follow || errors.Is(err, ErrDamaged) || err == io.EOF: // Only a bare EOF is a clean end.
			l.err = err
			return n, err
		case n > 0:
			return n, nil // The next Read meets the error again.
		}
		l.err = l.resume()
	}
	return 0, l.err
}

// resume opens the log again where it broke off.
func (l *LogReader) resume() error {
	l.body.Close()
	err := fmt.Errorf("%w: the connection to %s broke", ErrUnavailable, l.client.base)
	for errors.Is(err, ErrUnavailable) {
		if l.ctx.Err() != nil {
			return l.ctx.Err()
		}
		if err := l.client.pause(l.ctx, err); err != nil {
			return err
		}
		err = l.reopen()
	}
	if p, ok := errors.AsType[*Problem](err); ok && p.Code == CodeBadRange || errors.Is(err, errReplaced) {
		return fmt.Errorf("the log of %s %w", l.Ref, errReplaced)
	}
	return err
}

func (l *LogReader) reopen() (err error) {
	body, err := l.open(l.bookmark.param())
	if err != nil {
		return err
	}
	if l.before, l.rest, err = l.bookmark.rejoin(body); err != nil {
		body.Close()
		return err
	}
	l.body = body
	return nil
}

// Close implements [io.Closer].
func (l *LogReader) Close() error {
	l.err = http.ErrBodyReadAfterClose
	return l.body.Close()
}
