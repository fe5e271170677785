package blob

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// ErrUnavailable means that the store kept failing or hanging for as long as
// [WithRetries] waits, or that a read broke and could not be resumed.
var ErrUnavailable = errors.New("store is unavailable")

// finishRate is how many bytes a second a store is expected to commit, at the
// least, once it has received a whole body.
const finishRate = 8 << 20

// WithRetries returns b with transient failures retried. A call fails with
// [ErrUnavailable] after about timeout without progress, and a try that hangs
// is cut after half of that, so that another fits. Neither time spent moving
// bytes nor time that the caller spends not reading counts.
//
// Once Put has returned, nothing reads the body any more. List asks again after
// an empty page, so only a last page is ever empty.
func WithRetries(b Bucket, timeout time.Duration) Bucket { return retrying{b, timeout} }

type retrying struct {
	next    Bucket
	timeout time.Duration
}

// retry calls try until it succeeds or fails for good, or time is up. try
// reports how long it was moving bytes.
func (r retrying) retry(ctx context.Context, try func() (moving time.Duration, err error)) error {
	deadline := time.Now().Add(r.timeout)
	waits := backoff.ExponentialBackOff{
		InitialInterval:     min(50*time.Millisecond, r.timeout/50),
		MaxInterval:         min(2*time.Second, r.timeout/8),
		Multiplier:          2,
		RandomizationFactor: 0.5,
	}
	tries := 0
	_, err := backoff.Retry(ctx, func() (none struct{}, _ error) {
		tries++
		moving, err := try()
		deadline = deadline.Add(moving)
		switch {
		case err == nil:
			return none, nil
		case final(err):
			return none, backoff.Permanent(err)
		case ctx.Err() != nil:
			return none, backoff.Permanent(ctx.Err())
		case time.Now().After(deadline):
			// The cause is only quoted: a dial timeout must not pass for the caller's deadline.
			return none, backoff.Permanent(fmt.Errorf("%w after %d tries: %s", ErrUnavailable, tries, err.Error()))
		}
		return none, err
	}, backoff.WithBackOff(&waits), backoff.WithMaxElapsedTime(0))
	return err
}

func final(err error) bool {
	for _, sentinel := range [...]error{ErrNotFound, ErrNoBucket, ErrDenied, ErrFull, ErrRejected, ErrKeyTooLong, ErrUnavailable} {
		if errors.Is(err, sentinel) {
			return true
		}
	}
	return false
}

// call retries a call that moves no body.
func (r retrying) call(ctx context.Context, do func(context.Context) error) error {
	return r.retry(ctx, func() (time.Duration, error) {
		w := r.watch(ctx)
		defer w.stop()
		return 0, w.blame(do(w.ctx))
	})
}

func (r retrying) Stat(ctx context.Context, key Key) (info Info, err error) {
	err = r.call(ctx, func(ctx context.Context) (err error) {
		info, err = r.next.Stat(ctx, key)
		return err
	})
	return info, err
}

func (r retrying) List(ctx context.Context, q Query) (Page, error) {
	return skipEmptyPages(q, func(q Query) (page Page, err error) {
		err = r.call(ctx, func(ctx context.Context) (err error) {
			page, err = r.next.List(ctx, q)
			return err
		})
		return page, err
	})
}

// skipEmptyPages lists until a page has an entry or is the last.
func skipEmptyPages(q Query, list func(Query) (Page, error)) (Page, error) {
	for {
		page, err := list(q)
		switch {
		case err != nil || len(page.Entries) > 0 || page.Next == "":
			return page, err
		case page.Next == q.Cursor:
			return Page{}, fmt.Errorf("%w: its listing does not advance; check any proxy in front of it", ErrRejected)
		}
		q.Cursor = page.Next
	}
}

func (r retrying) Delete(ctx context.Context, key Key) error {
	return r.call(ctx, func(ctx context.Context) error { return r.next.Delete(ctx, key) })
}

func (r retrying) Put(ctx context.Context, key Key, body Body, meta string) error {
	return r.retry(ctx, func() (moving time.Duration, err error) {
		w := r.watch(ctx)
		defer w.stop()
		lent := &lentBody{body: body, watchdog: w}
		defer func() { moving = lent.takeBack() }()
		return 0, w.blame(r.next.Put(w.ctx, key, Body{Data: lent, Size: body.Size, SHA256: body.SHA256}, meta))
	})
}

// A lentBody is a body on loan to one try. Reading it counts as progress.
// net/http can go on reading a request after it has returned, by when the
// caller may have filled the same buffers with another tenant's data.
type lentBody struct {
	body     Body
	watchdog *watchdog

	mu          sync.Mutex
	first, last time.Time
	returned    bool
}

func (l *lentBody) ReadAt(p []byte, offset int64) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.returned {
		return 0, io.ErrClosedPipe
	}
	n, err := l.body.Data.ReadAt(p, offset)
	l.last = time.Now()
	if l.first.IsZero() {
		l.first = l.last
	}
	var finishing time.Duration
	if offset+int64(n) >= l.body.Size {
		finishing = time.Duration(l.body.Size) * (time.Second / finishRate)
	}
	l.watchdog.arm(finishing)
	return n, err
}

// takeBack ends the loan, and returns how long the body was being read.
func (l *lentBody) takeBack() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.returned = true
	return l.last.Sub(l.first)
}

// A watchdog cancels a try that makes no progress.
type watchdog struct {
	ctx      context.Context
	cancel   context.CancelCauseFunc
	timer    *time.Timer
	patience time.Duration
}

var errStalled = errors.New("the store stopped answering")

func (r retrying) watch(ctx context.Context) *watchdog {
	w := &watchdog{patience: r.timeout / 2}
	w.ctx, w.cancel = context.WithCancelCause(ctx)
	w.timer = time.AfterFunc(w.patience, func() { w.cancel(errStalled) })
	return w
}

func (w *watchdog) arm(extra time.Duration) { w.timer.Reset(w.patience + extra) }

func (w *watchdog) disarm() { w.timer.Stop() }

func (w *watchdog) stop() {
	w.disarm()
	w.cancel(nil)
}

// blame names the stall if that is what made a try fail.
func (w *watchdog) blame(err error) error {
	if err != nil && !final(err) && errors.Is(context.Cause(w.ctx), errStalled) {
		return errStalled
	}
	return err
}
