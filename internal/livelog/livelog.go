// Package livelog keeps the logs of running attempts: it appends to them, joins
// their pieces, seals them into a run.log, and lets readers follow them.
//
// A log is its run.log, if it has one, and then the pieces that continue that
// very run.log. An append only ever adds a piece, so a slow one can undo nothing.
// A PUT, on any release, replaces the whole log in one step, since no piece
// continues what it stores.
package livelog

import (
	"bytes"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/cache"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/internal/parallel"
)

const (
	// tries bounds how often an operation starts again because the log changed under it.
	tries = 4
	// rememberedEnds is of how many logs a replica remembers its last append.
	rememberedEnds = 10_000
)

// Logs is one replica's access to the logs in a bucket. It is safe for concurrent use.
type Logs struct {
	objects *object.Bucket
	index   *history.Index

	chunks  *chunkCache
	ends    *cache.Cache[artifact.ID, logEnd]
	joining sync.Map // the logs that Join is working on

	mu    sync.Mutex
	feeds map[artifact.ID]*feed
}

// New returns Logs.
func New(objects *object.Bucket, index *history.Index) *Logs {
	return &Logs{
		objects: objects,
		index:   index,
		chunks:  newChunkCache(objects),
		ends:    cache.New(cache.Options[artifact.ID, logEnd]{MaximumSize: rememberedEnds}),
		feeds:   map[artifact.ID]*feed{},
	}
}

func pieceID(log artifact.ID, p artifact.Piece) artifact.ID {
	return artifact.ID{Run: log.Run, Attempt: log.Attempt, Name: artifact.LogPiece, Piece: p}
}

func (s *Logs) putPiece(ctx context.Context, id artifact.ID, data []byte) error {
	body := object.Upload{Body: bytes.NewReader(data), Size: int64(len(data))}
	_, err := s.objects.Put(ctx, id.Key(), body, time.Unix(0, id.Piece.UnixNano))
	return err
}

func (s *Logs) deletePiece(ctx context.Context, id artifact.ID) error {
	return s.objects.Blobs.Delete(ctx, id.Key())
}

func (s *Logs) deleteEach(ctx context.Context, files history.Files) error {
	return parallel.Each(ctx, files, func(ctx context.Context, _ int, f history.File) error { return s.deletePiece(ctx, f.ID) })
}

func keptChanging(id artifact.ID) error {
	return fmt.Errorf("%s %w; try again", id, envelope.ErrReplaced)
}
