package history

import (
	"context"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/parallel"
)

// LoadForAttempt is Load for a caller that expects one attempt to have a record.
// It reads that beside the listing, which saves a round trip if it is not in memory.
func (x *Index) LoadForAttempt(ctx context.Context, name artifact.Run, attempt int) (*Run, error) {
	var files Files
	err := parallel.Both(func() (err error) {
		files, err = x.ListRun(ctx, name)
		return err
	}, func() error {
		// This only fills the cache. LoadListed meets any error again.
		_, _ = x.readRecord(ctx, File{ID: artifact.ID{Run: name, Attempt: attempt, Name: artifact.Record}}, nil)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return x.LoadListed(ctx, name, files)
}
