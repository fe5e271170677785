package livelog_test

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/blob/blobtest"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/livelog"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/internal/spool"
	"github.com/planstore/planstore/internal/store"
)

const lostAfter = 90 * time.Second

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var (
	liveRun = must(must(must(artifact.ParseNamespace("team")).Layer("net")).Run("live"))
	liveID  = artifact.ID{Run: liveRun, Name: artifact.RunLog}
	codec   = must(envelope.New(envelope.Config{MaxSize: 1 << 20}))
)

type replica struct {
	objects *object.Bucket
	Index   *history.Index
	Logs    *livelog.Logs
	Store   *store.Store
}

// A world is a bucket with a fake clock. Its own replica meets no faults.
type world struct {
	*replica
	t      *testing.T
	memory *blobtest.Memory
	clock  atomic.Int64
}

func newWorld(t *testing.T) *world {
	w := &world{t: t, memory: blobtest.NewMemory()}
	w.clock.Store(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC).UnixNano())
	w.memory.Now = w.time
	w.replica = w.replicaOn(w.memory)
	return w
}

func (w *world) time() time.Time      { return time.Unix(0, w.clock.Load()) }
func (w *world) pass(d time.Duration) { w.clock.Add(int64(d)) }

func (w *world) replicaOn(bucket blob.Bucket) *replica {
	objects := &object.Bucket{Blobs: bucket, Codec: codec, Spool: spool.New("", 1<<30)}
	index := history.New(objects, history.Config{Now: w.time, Log: slog.New(slog.DiscardHandler), LostAfter: lostAfter})
	logs := livelog.New(objects, index)
	return &replica{objects, index, logs, store.New(objects, index, logs)}
}

// hooked starts a replica that calls before ahead of each store call, which an error replaces.
func (w *world) hooked(before func(op, name string) error) *replica {
	return w.replicaOn(blobtest.Intercept(w.memory, func(_ context.Context, op, name string, call func() error) error {
		if err := before(op, name); err != nil {
			return err
		}
		return call()
	}))
}

// counting starts a replica whose store calls are counted.
func (w *world) counting() (*replica, *atomic.Int64) {
	calls := new(atomic.Int64)
	return w.hooked(func(_, _ string) error {
		calls.Add(1)
		return nil
	}), calls
}

func upload(text string) object.Upload {
	return object.Upload{Body: strings.NewReader(text), Size: int64(len(text))}
}

func (w *world) put(s *replica, id artifact.ID, text string) {
	w.t.Helper()
	w.pass(time.Millisecond)
	if _, err := s.Store.Put(w.t.Context(), id, upload(text)); err != nil {
		w.t.Error(err)
	}
}

func (w *world) keysUnder(prefix string) []string {
	return slices.DeleteFunc(w.memory.Keys(), func(key string) bool { return !strings.HasPrefix(key, prefix) })
}

func (w *world) pieces() livelog.Pieces {
	return livelog.PiecesOf(must(w.Index.ListRun(w.t.Context(), liveRun)), 0)
}

// between runs other before each store call of op in turn, each time in a new world.
func between(t *testing.T, setUp func(*world), op func(*world, *replica), other, check func(*world)) {
	t.Helper()
	for n := int64(1); ; n++ {
		w := newWorld(t)
		setUp(w)
		var calls atomic.Int64
		op(w, w.hooked(func(_, _ string) error {
			if calls.Add(1) == n {
				other(w)
			}
			return nil
		}))
		if calls.Load() < n {
			return
		}
		check(w)
	}
}
