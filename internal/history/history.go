// Package history keeps the order of each layer's runs in an index, reads their
// records, and says what "latest" means and which plan a run used.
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
	// cacheEntries bounds each in-memory cache but that of records.
	cacheEntries     = 10_000
	recordCacheBytes = 16 << 20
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
	// entered holds the last entry that this replica wrote for each layer.
	entered *cache.Cache[artifact.Layer, *recentEntry]
	imports parallel.Tasks[artifact.Layer]

	// What these hold is used only after a listing has confirmed it.
	records *cache.Cache[artifact.ID, cachedRecord]
	headers *cache.Cache[artifact.ID, envelope.Header]
	places  *cache.Cache[artifact.Run, cachedPlace]
	marks   *cache.Cache[artifact.Layer, *markSet]
}

// New returns an Index.
func New(objects *object.Bucket, cfg Config) *Index {
	return &Index{
		objects: objects, now: cfg.Now, log: cfg.Log, lostAfter: cfg.LostAfter,
		entered: cache.New(cache.Options[artifact.Layer, *recentEntry]{MaximumSize: cacheEntries}),
		headers: cache.New(cache.Options[artifact.ID, envelope.Header]{MaximumSize: cacheEntries}),
		places:  cache.New(cache.Options[artifact.Run, cachedPlace]{MaximumSize: cacheEntries}),
		marks:   cache.New(cache.Options[artifact.Layer, *markSet]{MaximumSize: cacheEntries}),
		records: cache.New(cache.Options[artifact.ID, cachedRecord]{
			MaximumWeight: recordCacheBytes,
			Weigher:       func(_ artifact.ID, c cachedRecord) uint32 { return 512 + uint32(c.size) },
		}),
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
