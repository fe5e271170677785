// Package store takes uploads and records, and keeps a bucket's objects
// and its history in step. docs/architecture.md explains the order of its writes.
package store

import (
	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/cache"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/livelog"
	"github.com/planstore/planstore/internal/object"
)

const shortDiffCacheBytes = 6 << 20

// A Store is one replica's access to the runs in a bucket. It is safe for concurrent use.
type Store struct {
	objects *object.Bucket
	index   *history.Index
	logs    *livelog.Logs

	shortDiffs cache.Versioned[artifact.Run, shortDiff]
}

// New returns a Store.
func New(objects *object.Bucket, index *history.Index, logs *livelog.Logs) *Store {
	return &Store{
		objects: objects, index: index, logs: logs,
		shortDiffs: cache.NewVersioned[artifact.Run, shortDiff](shortDiffCacheBytes),
	}
}
