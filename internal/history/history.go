// Package history keeps an index of when each layer's runs changed, and reads
// their attempts from it as a timeline. It alone deletes runs and starts epochs.
// docs/architecture.md explains the index.
package history

import (
	"log/slog"
	"sync"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/cache"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/internal/parallel"
)

const (
	// recentLayers is for how many layers the last entry and note are remembered.
	recentLayers = 10_000
	smallCache   = 5 << 20
	largeCache   = 16 << 20
)

// Config is what an Index is made from, besides its bucket.
type Config struct {
	Now func() time.Time
	Log *slog.Logger
	// LostAfter is how long a running attempt may be silent.
	LostAfter time.Duration
}

// An Index is one replica's access to the history in a bucket. It is safe for concurrent use.
type Index struct {
	objects   *object.Bucket
	now       func() time.Time
	log       *slog.Logger
	lostAfter time.Duration

	mu        sync.Mutex
	lastStamp int64
	// These hold the last entry, and the last note of a deletion, that this replica wrote for each layer.
	entered   *cache.Cache[artifact.Layer, *recentEntry]
	announced *cache.Cache[artifact.Layer, announcement]

	imports parallel.Tasks[artifact.Layer]
	folds   parallel.Tasks[checkpointKey]

	records cache.Versioned[artifact.ID, *storedRecord]
	headers cache.Versioned[artifact.ID, envelope.Header]
	entries cache.Versioned[artifact.Run, []artifact.Entry]
	// places has when a run's place was learnt, and checkpoints go by epoch.
	places      cache.Versioned[artifact.Run, time.Time]
	checkpoints cache.Versioned[checkpointKey, *checkpoint]
}

// New returns an Index.
func New(objects *object.Bucket, cfg Config) *Index {
	return &Index{
		objects: objects, now: cfg.Now, log: cfg.Log, lostAfter: cfg.LostAfter,
		entered:     cache.New(cache.Options[artifact.Layer, *recentEntry]{MaximumSize: recentLayers}),
		announced:   cache.New(cache.Options[artifact.Layer, announcement]{MaximumSize: recentLayers}),
		records:     cache.NewVersioned[artifact.ID, *storedRecord](largeCache),
		headers:     cache.NewVersioned[artifact.ID, envelope.Header](smallCache),
		entries:     cache.NewVersioned[artifact.Run, []artifact.Entry](smallCache),
		places:      cache.NewVersioned[artifact.Run, time.Time](smallCache),
		checkpoints: cache.NewVersioned[checkpointKey, *checkpoint](2 * largeCache),
	}
}

// Stamp returns the time. It never repeats or goes back, so that one replica's
// uploads keep their order.
func (x *Index) Stamp() time.Time {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.lastStamp = max(x.lastStamp+1, x.now().UnixNano())
	return time.Unix(0, x.lastStamp)
}
