package blob_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/blob/blobtest"
)

// These tests run on synctest's fake clock, so their times are exact.
const retryTimeout = 30 * time.Second

var errFlaky = errors.New("flaky")

func onFakeClock(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

// failing returns a retrying bucket, holding one object, whose nth try fails
// with what fail returns.
func failing(t *testing.T, fail func(ctx context.Context, n int) error) (b blob.Bucket, tries *int) {
	memory, tries := blobtest.NewMemory(), new(int)
	put(t, memory, object, []byte("data"))
	return blob.WithRetries(blobtest.Intercept(memory, func(ctx context.Context, _, _ string, call func() error) error {
		*tries++
		if err := fail(ctx, *tries); err != nil {
			return err
		}
		return call()
	}), retryTimeout), tries
}

func hang(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestRetryDeadlines(t *testing.T) {
	for _, c := range []struct {
		name     string
		fail     func(ctx context.Context, n int) error
		want     error
		min, max time.Duration
	}{
		{"always failing", func(context.Context, int) error { return errFlaky }, blob.ErrUnavailable, retryTimeout, retryTimeout + 3*time.Second},
		{"timing out", func(context.Context, int) error { return context.DeadlineExceeded }, blob.ErrUnavailable, retryTimeout, retryTimeout + 3*time.Second},
		{"always hanging", func(ctx context.Context, _ int) error { return hang(ctx) }, blob.ErrUnavailable, retryTimeout, retryTimeout + time.Second},
		{"hanging once", func(ctx context.Context, n int) error {
			if n == 1 {
				return hang(ctx)
			}
			return nil
		}, nil, retryTimeout / 2, retryTimeout/2 + time.Second},
	} {
		for _, op := range everyOp {
			onFakeClock(t, c.name+"/"+op, func(t *testing.T) {
				b, _ := failing(t, c.fail)
				start := time.Now()
				err := blobtest.EveryCall(b, folder, "object")[op](t.Context())
				if took := time.Since(start); !errors.Is(err, c.want) || took < c.min || took > c.max {
					t.Errorf("got %v after %v, want %v after %v to %v", err, took, c.want, c.min, c.max)
				}
				if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
					t.Errorf("%v passes for the caller giving up", err)
				}
			})
		}
	}
}

func TestSentinelsAreNotRetried(t *testing.T) {
	for _, sentinel := range []error{blob.ErrNotFound, blob.ErrNoBucket, blob.ErrDenied, blob.ErrFull, blob.ErrRejected, blob.ErrKeyTooLong} {
		for _, op := range everyOp {
			b, tries := failing(t, func(context.Context, int) error { return fmt.Errorf("wrapped: %w", sentinel) })
			if err := blobtest.EveryCall(b, folder, "object")[op](t.Context()); !errors.Is(err, sentinel) || *tries != 1 {
				t.Errorf("%s = %v after %d tries, want %v after one", op, err, *tries, sentinel)
			}
		}
	}
}

func TestRetriesStopWithTheCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, _ := failing(t, func(ctx context.Context, _ int) error { return hang(ctx) })
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		start := time.Now()
		if _, err := b.Stat(ctx, object); !errors.Is(err, context.DeadlineExceeded) || time.Since(start) != time.Second {
			t.Errorf("Stat = %v after %v", err, time.Since(start))
		}
	})
}

// A putFunc is a bucket that can only Put.
type putFunc struct {
	blob.Bucket
	put func(context.Context, blob.Body) error
}

func (p putFunc) Put(ctx context.Context, _ blob.Key, body blob.Body, _ string) error {
	return p.put(ctx, body)
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func TestRetryPut(t *testing.T) {
	try := func(t *testing.T, body blob.Body, put func(context.Context, blob.Body) error) error {
		return blob.WithRetries(putFunc{put: put}, retryTimeout).Put(t.Context(), object, body, "")
	}
	trickle := func(ctx context.Context, body blob.Body) error {
		for i := range body.Size {
			if _, err := body.Data.ReadAt(make([]byte, 1), i); err != nil {
				return err
			}
			if err := pause(ctx, retryTimeout/3); err != nil {
				return err
			}
		}
		return nil
	}
	small := blob.BytesBody(make([]byte, 100))

	onFakeClock(t, "moving bytes is neither cut nor counted", func(t *testing.T) {
		tries := 0
		err := try(t, small, func(ctx context.Context, body blob.Body) error {
			if err := trickle(ctx, body); err != nil {
				t.Errorf("the try was cut: %v", err)
			}
			tries++
			if tries == 1 {
				return errFlaky
			}
			return nil
		})
		if err != nil {
			t.Error(err)
		}
	})
	onFakeClock(t, "failing after every byte still ends", func(t *testing.T) {
		err := try(t, small, func(ctx context.Context, body blob.Body) error { return errors.Join(trickle(ctx, body), errFlaky) })
		if !errors.Is(err, blob.ErrUnavailable) {
			t.Errorf("Put = %v", err)
		}
	})
	onFakeClock(t, "only a large body gets time to be committed", func(t *testing.T) {
		commit := func(ctx context.Context, body blob.Body) error {
			_, _ = body.Data.ReadAt(make([]byte, 1), body.Size-1)
			return pause(ctx, time.Minute)
		}
		if err := try(t, blob.Body{Data: zeros{}, Size: 1 << 30}, commit); err != nil {
			t.Errorf("1 GiB: %v", err)
		}
		if err := try(t, small, commit); !errors.Is(err, blob.ErrUnavailable) {
			t.Errorf("100 bytes: %v", err)
		}
	})
	onFakeClock(t, "the body is out of reach afterwards", func(t *testing.T) {
		var kept blob.Body
		if err := try(t, small, func(_ context.Context, body blob.Body) error { kept = body; return nil }); err != nil {
			t.Fatal(err)
		}
		if n, err := kept.Data.ReadAt(make([]byte, 1), 0); n != 0 || err == nil {
			t.Errorf("a late read got %d bytes, error %v", n, err)
		}
	})
}

type zeros struct{}

func (zeros) ReadAt(p []byte, _ int64) (int, error) { clear(p); return len(p), nil }

// A brittle bucket's bodies give three bytes, and then do as end says.
type brittle struct {
	blob.Bucket
	end func(context.Context) error
}

func (b brittle) Get(ctx context.Context, key blob.Key, offset int64) (io.ReadCloser, blob.Info, error) {
	r, info, err := b.Bucket.Get(ctx, key, offset)
	if err != nil || info.Size-offset < 3 {
		return r, info, err
	}
	return io.NopCloser(io.MultiReader(io.LimitReader(r, 3), readFunc(func() error { return b.end(ctx) }))), info, nil
}

type readFunc func() error

func (f readFunc) Read([]byte) (int, error) { return 0, f() }

func TestRetryGet(t *testing.T) {
	data := []byte("0123456789abcdefghij")
	breaks := func(context.Context) error { return errFlaky }
	open := func(t *testing.T, offset int64, end func(context.Context) error) (io.Reader, *blobtest.Memory) {
		memory := blobtest.NewMemory()
		put(t, memory, object, data)
		r, _, err := blob.WithRetries(brittle{memory, end}, retryTimeout).Get(t.Context(), object, offset)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { r.Close() })
		return r, memory
	}

	for name, end := range map[string]func(context.Context) error{"break": breaks, "stall": hang, "early end": func(context.Context) error { return io.EOF }} {
		onFakeClock(t, "resumes after each "+name, func(t *testing.T) {
			r, _ := open(t, 1, end)
			if err := iotest.TestReader(r, data[1:]); err != nil {
				t.Error(err)
			}
		})
	}
	for name, change := range map[string]func(context.Context, blob.Bucket) error{
		"other bytes": func(ctx context.Context, b blob.Bucket) error {
			return b.Put(ctx, object, blob.BytesBody(bytes.ToUpper(data)), "")
		},
		"other meta": func(ctx context.Context, b blob.Bucket) error { return b.Put(ctx, object, blob.BytesBody(data), "new") },
		"shorter":    func(ctx context.Context, b blob.Bucket) error { return b.Put(ctx, object, blob.BytesBody(nil), "") },
		"deleted":    func(ctx context.Context, b blob.Bucket) error { return b.Delete(ctx, object) },
	} {
		onFakeClock(t, "does not resume when "+name, func(t *testing.T) {
			r, memory := open(t, 0, breaks)
			if err := change(t.Context(), memory); err != nil {
				t.Fatal(err)
			}
			if got, err := io.ReadAll(r); string(got) != "012" || !errors.Is(err, blob.ErrUnavailable) || errors.Is(err, blob.ErrNotFound) {
				t.Errorf("read %q, error %v", got, err)
			}
		})
	}
	onFakeClock(t, "an error after the last byte is kept", func(t *testing.T) {
		r, _ := open(t, int64(len(data)-3), breaks)
		if _, err := io.ReadAll(r); !errors.Is(err, blob.ErrUnavailable) {
			t.Errorf("error %v", err)
		}
	})
	onFakeClock(t, "a slow caller is not cut", func(t *testing.T) {
		b, tries := failing(t, func(context.Context, int) error { return nil })
		r, _, err := b.Get(t.Context(), object, 0)
		if err != nil {
			t.Fatal(err)
		}
		defer r.Close()
		for range len("data") {
			time.Sleep(time.Hour)
			if _, err := r.Read(make([]byte, 1)); err != nil || *tries != 1 {
				t.Fatalf("error %v after %d tries", err, *tries)
			}
		}
	})
}
