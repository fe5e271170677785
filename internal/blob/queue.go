package blob

import (
	"context"
	"sync/atomic"
	"time"
)

const (
	largePut        = 1 << 20
	largePutsAtOnce = 16
)

// WithPutQueue returns b with large puts made a few at a time. A store that
// is handed hundreds at once shares itself out until each looks stalled, and
// the retries then add to its load.
//
// A put waits only while the queue moves. Once patience passes with no large
// put stored it goes ahead, so neither a few huge uploads nor a store that
// hangs can hold the others for long.
func WithPutQueue(b Bucket, patience time.Duration) Bucket {
	return &queued{Bucket: b, patience: patience, turns: make(chan struct{}, largePutsAtOnce)}
}

type queued struct {
	Bucket
	patience time.Duration
	turns    chan struct{}
	stored   atomic.Int64
}

func (q *queued) Put(ctx context.Context, key Key, body Body, meta string) error {
	if body.Size <= largePut {
		return q.Bucket.Put(ctx, key, body, meta)
	}
	if q.awaitTurn(ctx) {
		defer func() { <-q.turns }()
	}
	err := q.Bucket.Put(ctx, key, body, meta)
	if err == nil {
		q.stored.Add(1)
	}
	return err
}

// awaitTurn reports whether it took a turn, rather than stopped waiting.
func (q *queued) awaitTurn(ctx context.Context) bool {
	for {
		before := q.stored.Load()
		select {
		case q.turns <- struct{}{}:
			return true
		case <-ctx.Done():
			return false
		case <-time.After(q.patience):
			if q.stored.Load() == before {
				return false
			}
		}
	}
}
