// Package store keeps artifacts, their history and what is derived from them in
// a bucket, which is the only state that replicas share. docs/architecture.md
// explains why its writes come in the order they do.
package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"github.com/maypok86/otter/v2"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/singleflight"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/spool"
)

var (
	// ErrNotFound means that the store answered and holds no such thing.
	ErrNotFound = errors.New("not found")
	// ErrDigestMismatch means that an upload is not what its sender announced.
	ErrDigestMismatch = errors.New("the body does not match Content-Digest")
	// ErrBusy means that too many plans are waiting to be parsed.
	ErrBusy = errors.New("the server is busy parsing other plans; try again")
)

const (
	// fanOut is how many store calls one request makes at once.
	fanOut = 16
	// cacheEntries bounds each in-memory cache.
	cacheEntries = 10_000
)

// Config is what a Store is made from.
type Config struct {
	Bucket blob.Bucket
	Codec  *envelope.Codec
	Spool  *spool.Spool
	// RequireEncryption refuses to serve objects that are stored in clear.
	RequireEncryption bool
	// Now and Log default to the real clock and to silence.
	Now func() time.Time
	Log *slog.Logger
}

// A Store is one replica's view of the bucket. It is safe for concurrent use.
type Store struct {
	bucket            blob.Bucket
	codec             *envelope.Codec
	spool             *spool.Spool
	requireEncryption bool
	now               func() time.Time
	log               *slog.Logger

	mu        sync.Mutex
	lastStamp int64
	// entered holds the last index entry that this replica wrote for each layer.
	entered *otter.Cache[artifact.Layer, *recentEntry]
	imports singleflight.Group

	// What these two hold is used only after a listing has confirmed its version.
	shortDiffs *otter.Cache[artifact.Run, shortDiff]
	verdicts   *otter.Cache[artifact.ID, verdict]

	// See turn.
	smallPlans, largePlans chan struct{}
}

// New returns a Store.
func New(cfg Config) *Store {
	s := &Store{
		bucket:            cfg.Bucket,
		codec:             cfg.Codec,
		spool:             cfg.Spool,
		requireEncryption: cfg.RequireEncryption,
		now:               cfg.Now,
		log:               cfg.Log,
		entered:           otter.Must(&otter.Options[artifact.Layer, *recentEntry]{MaximumSize: cacheEntries}),
		shortDiffs:        otter.Must(&otter.Options[artifact.Run, shortDiff]{MaximumSize: cacheEntries}),
		verdicts:          otter.Must(&otter.Options[artifact.ID, verdict]{MaximumSize: cacheEntries}),
		smallPlans:        make(chan struct{}, smallPlanTurns),
		largePlans:        make(chan struct{}, largePlanTurns),
	}
	if s.now == nil {
		s.now = time.Now
	}
	if s.log == nil {
		s.log = slog.New(slog.DiscardHandler)
	}
	return s
}

// WriteFormat returns the format of new objects.
func (s *Store) WriteFormat() envelope.Format { return s.codec.Format() }

// Ping makes the cheapest call that fails on a missing bucket or a refused credential.
func (s *Store) Ping(ctx context.Context) error {
	_, err := s.bucket.List(ctx, blob.Query{Prefix: artifact.Probes(), Limit: 1})
	return err
}

// stamp returns the time. It never repeats or goes back, so that one replica's
// uploads keep their order.
func (s *Store) stamp() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastStamp = max(s.lastStamp+1, s.now().UnixNano())
	return time.Unix(0, s.lastStamp)
}

// IsUnreadable reports whether err is about one stored object, which trying
// again will not mend.
func IsUnreadable(err error) bool {
	return errors.Is(err, envelope.ErrDamaged) || errors.Is(err, envelope.ErrUndecryptable) || errors.Is(err, envelope.ErrUnencrypted)
}

func notFound(what fmt.Stringer) error {
	return fmt.Errorf("%s %w; check the names, or list what is stored with `planstore ls`", what, ErrNotFound)
}

// forEach calls f on up to fanOut items at a time, and stops at the first error.
func forEach[T any](ctx context.Context, items []T, f func(ctx context.Context, i int, item T) error) error {
	if len(items) == 1 {
		return f(ctx, 0, items[0])
	}
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(fanOut)
	for i, item := range items {
		if groupCtx.Err() != nil {
			break
		}
		group.Go(recovering(func() error { return f(groupCtx, i, item) }))
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}

// recovering turns a panic into an error. net/http does that only for a
// request's own goroutine, and these parse files that tenants wrote.
func recovering(f func() error) func() error {
	return func() (err error) {
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
			}
		}()
		return f()
	}
}

// both runs two calls side by side, waits for them, and returns the first one's
// error before the second's.
func both(first, second func() error) error {
	done := make(chan error, 1)
	go func() { done <- recovering(second)() }()
	err := first()
	if secondErr := <-done; err == nil {
		return secondErr
	}
	return err
}
