package livelog

import (
	"context"
	"fmt"
	"io"

	"golang.org/x/sync/semaphore"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/cache"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/pkg/api"
)

const (
	cachedBytes  = 32 << 20
	loadingBytes = 16 << 20
)

// A chunk is a piece in memory, or the end of a run.log. It is never changed.
type chunk struct {
	start int64
	data  []byte
}

func (c *chunk) holds(offset int64) bool {
	return c != nil && c.start <= offset && offset < c.start+int64(len(c.data))
}

func (c *chunk) between(start, end int64) []byte { return c.data[start-c.start : end-c.start] }

type chunkKey struct {
	id         artifact.ID
	start, end int64
	// version is set for a run.log, which can be replaced.
	version string
}

func keyOfPiece(id artifact.ID) chunkKey {
	return chunkKey{id: id, start: id.Piece.Start, end: id.Piece.End}
}

// A chunkCache lets readers share downloads, and bounds the memory that those take.
type chunkCache struct {
	objects *object.Bucket
	kept    *cache.Cache[chunkKey, *chunk]
	loading *semaphore.Weighted
}

func newChunkCache(objects *object.Bucket) *chunkCache {
	return &chunkCache{
		objects: objects,
		loading: semaphore.NewWeighted(loadingBytes),
		kept: cache.New(cache.Options[chunkKey, *chunk]{
			MaximumWeight: cachedBytes,
			Weigher:       func(_ chunkKey, c *chunk) uint32 { return 512 + uint32(len(c.data)) },
		}),
	}
}

func (c *chunkCache) add(piece artifact.ID, data []byte) {
	c.kept.Set(keyOfPiece(piece), &chunk{piece.Piece.Start, data})
}

func (c *chunkCache) has(piece artifact.ID) bool {
	_, ok := c.kept.GetIfPresent(keyOfPiece(piece))
	return ok
}

func (c *chunkCache) piece(ctx context.Context, id artifact.ID) (*chunk, error) {
	if id.Piece.End-id.Piece.Start > api.MaxAppend {
		return nil, misnamed(id)
	}
	return c.get(ctx, keyOfPiece(id))
}

// end returns the last size bytes of a run.log.
func (c *chunkCache) end(ctx context.Context, id artifact.ID, whole *envelope.Header, size int64) (*chunk, error) {
	return c.get(ctx, chunkKey{id, max(0, whole.Size-size), whole.Size, whole.Stored.Version})
}

func (c *chunkCache) get(ctx context.Context, key chunkKey) (*chunk, error) {
	// Others may be waiting for the same load, so it outlives this caller.
	return c.kept.Get(context.WithoutCancel(ctx), key, c.load)
}

func (c *chunkCache) load(ctx context.Context, key chunkKey) (*chunk, error) {
	size := key.end - key.start
	if err := c.loading.Acquire(ctx, size); err != nil {
		return nil, err
	}
	defer c.loading.Release(size)
	o, err := c.open(ctx, key)
	if err != nil {
		return nil, err
	}
	defer o.Close()
	data := make([]byte, size)
	_, err = io.ReadFull(o, data)
	return &chunk{key.start, data}, err
}

func (c *chunkCache) open(ctx context.Context, key chunkKey) (*envelope.Object, error) {
	if key.id.Name == artifact.RunLog {
		return openWhole(ctx, c.objects, key.id, key.version, key.start)
	}
	o, err := c.objects.Open(ctx, key.id)
	if err == nil && o.Size != key.end-key.start {
		o.Close()
		return nil, misnamed(key.id)
	}
	return o, err
}

// openWhole opens one version of a run.log at offset.
func openWhole(ctx context.Context, objects *object.Bucket, id artifact.ID, version string, offset int64) (*envelope.Object, error) {
	o, err := objects.Open(ctx, id)
	if err != nil {
		return nil, err
	}
	if o.Stored.Version != version {
		err = keptChanging(id)
	} else {
		err = o.Skip(ctx, offset)
	}
	if err != nil {
		o.Close()
		return nil, err
	}
	return o, nil
}

func misnamed(piece artifact.ID) error {
	return fmt.Errorf("%s %w: it is not of the size that its name says; upload the whole log, or delete the run", piece.Key(), envelope.ErrDamaged)
}
