package parallel

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/planstore/planstore/internal/limits"
)

func TestAFloodOfFanOutsMakesBoundedCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const requests, items = 40, 100
		ctx := limits.New(1, 1).For(t.Context(), limits.Owner{Name: "flood"})
		var calls atomic.Int64
		var flood sync.WaitGroup
		stalled := make(chan struct{})
		for range requests {
			flood.Go(func() {
				_ = Each(ctx, make([]int, items), func(context.Context, int, int) error {
					calls.Add(1)
					<-stalled
					return nil
				})
			})
		}
		synctest.Wait()
		if n := calls.Load(); n <= requests || n > requests+192 {
			t.Errorf("%d calls at once", n)
		}
		close(stalled)
		flood.Wait()
		if calls.Load() != requests*items {
			t.Errorf("%d calls in all", calls.Load())
		}
	})
}
