package maintenance

import (
	"context"
	"errors"
	"fmt"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/parallel"
)

// DeleteNamespace removes a namespace's runs and bundles, and whatever else lies
// in its two folders. Removing an absent one succeeds.
func (m *Maintainer) DeleteNamespace(ctx context.Context, ns artifact.Namespace) error {
	names, err := m.objects.Folders(ctx, ns.In(artifact.Layers), ns.In(artifact.Index), ns.In(artifact.ByRun), ns.In(artifact.Reviews))
	if err != nil {
		return err
	}
	for _, name := range names {
		if layer, invalid := ns.Layer(name); invalid == nil {
			if err := m.DeleteLayer(ctx, layer); err != nil {
				return err
			}
		}
	}
	// A run that has been uploaded since keeps its files, and so its place in history.
	isRun := func(name string) bool {
		_, ok := ns.ParseID(name)
		return ok
	}
	return errors.Join(
		m.empty(ctx, ns.In(artifact.Layers), isRun),
		m.empty(ctx, ns.In(artifact.Repositories), func(string) bool { return false }),
	)
}

// empty deletes the objects in folder, apart from those to keep.
func (m *Maintainer) empty(ctx context.Context, folder blob.Prefix, keep func(name string) bool) error {
	var left error
	for q := (blob.Query{Prefix: folder}); ; {
		page, err := m.objects.Blobs.List(ctx, q)
		if err != nil {
			return err
		}
		var keys []blob.Key
		for _, e := range page.Entries {
			if key, invalid := folder.ParseKey(e.Name); invalid != nil {
				left = fmt.Errorf("%w: planstore cannot address %.200q, so delete it with the store's own tools", blob.ErrRejected, folder.String()+e.Name)
			} else if !keep(e.Name) {
				keys = append(keys, key)
			}
		}
		err = parallel.Each(ctx, keys, func(ctx context.Context, _ int, key blob.Key) error { return m.objects.Blobs.Delete(ctx, key) })
		if err != nil {
			return err
		}
		q.Cursor = page.Next
		if q.Cursor == "" {
			return left
		}
	}
}
