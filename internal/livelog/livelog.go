// Package livelog keeps the logs of running attempts: it appends to them, joins
// their pieces, seals them into a run.log, and lets readers follow them.
package livelog

import (
	"bytes"
	"context"
	"sync"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/cache"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/internal/parallel"
)

// Logs is one replica's access to the logs in a bucket. It is safe for concurrent use.
type Logs struct {
	objects *object.Bucket
	index   *history.Index

	pieces  *cache.Cache[artifact.ID, []byte]
	joining sync.Map // the logs that Join is working on

	mu    sync.Mutex
	feeds map[artifact.ID]*feed
}

// New returns Logs.
func New(objects *object.Bucket, index *history.Index) *Logs {
	return &Logs{
		objects: objects, index: index, feeds: map[artifact.ID]*feed{},
		pieces: cache.New(cache.Options[artifact.ID, []byte]{
			MaximumWeight: pieceCacheBytes,
			Weigher:       func(_ artifact.ID, data []byte) uint32 { return 512 + uint32(len(data)) },
		}),
	}
}

func (s *Logs) putBytes(ctx context.Context, id artifact.ID, data []byte, at time.Time) error {
	_, err := s.objects.Put(ctx, id.Key(), object.Upload{Body: bytes.NewReader(data), Size: int64(len(data))}, at)
	return err
}

func (s *Logs) deleteEach(ctx context.Context, files history.Files) error {
	return parallel.Each(ctx, files, func(ctx context.Context, _ int, f history.File) error { return s.objects.Blobs.Delete(ctx, f.Key()) })
}
