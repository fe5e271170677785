package blob_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/blob/blobtest"
)

func TestPutQueue(t *testing.T) {
	const burst, patience = 200, retryTimeout / 2
	large := blob.BytesBody(make([]byte, 1<<20+1))
	storeThat := func(work func(context.Context) error) blob.Bucket {
		return blob.WithRetries(blobtest.Intercept(blobtest.NewMemory(), func(ctx context.Context, _, _ string, _ func() error) error {
			return work(ctx)
		}), retryTimeout)
	}
	putAll := func(t *testing.T, b blob.Bucket) (refused int32) {
		var n atomic.Int32
		var puts sync.WaitGroup
		for range burst {
			puts.Go(func() {
				if err := b.Put(t.Context(), object, large, ""); errors.Is(err, blob.ErrUnavailable) {
					n.Add(1)
				} else if err != nil {
					t.Error(err)
				}
			})
		}
		puts.Wait()
		return n.Load()
	}

	onFakeClock(t, "a slow store takes a whole burst", func(t *testing.T) {
		// It stores two objects a second, shared evenly between the puts in flight.
		var inFlight atomic.Int64
		slow := storeThat(func(ctx context.Context) error {
			inFlight.Add(1)
			defer inFlight.Add(-1)
			for range 10 {
				select {
				case <-time.After(time.Duration(inFlight.Load()) * time.Second / 20):
				case <-ctx.Done():
					return ctx.Err()
				}
			}
			return nil
		})
		if putAll(t, slow) == 0 {
			t.Fatal("the store is too quick to need a queue")
		}
		if refused := putAll(t, blob.WithPutQueue(slow, patience)); refused > 0 {
			t.Errorf("%d puts were refused", refused)
		}
	})

	onFakeClock(t, "a store that hangs refuses it in time", func(t *testing.T) {
		start := time.Now()
		refused := putAll(t, blob.WithPutQueue(storeThat(hang), patience))
		if took := time.Since(start); refused != burst || took > patience+retryTimeout+time.Second {
			t.Errorf("%d puts were refused, after %v", refused, took)
		}
	})

	onFakeClock(t, "a small put passes the queue", func(t *testing.T) {
		b := blob.WithPutQueue(storeThat(func(context.Context) error {
			time.Sleep(time.Second)
			return nil
		}), patience)
		var others sync.WaitGroup
		others.Go(func() { putAll(t, b) })
		defer others.Wait()
		time.Sleep(time.Millisecond)
		start := time.Now()
		put(t, b, object, []byte("small"))
		if took := time.Since(start); took != time.Second {
			t.Errorf("it took %v, and the store only a second", took)
		}
	})
}
