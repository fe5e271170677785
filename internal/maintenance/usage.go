package maintenance

import (
	"context"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/parallel"
	"github.com/planstore/planstore/pkg/api"
)

// Usage reports what each layer and repository takes in the store. It only lists.
func (m *Maintainer) Usage(ctx context.Context, job *Job) error {
	type folder struct {
		prefix  blob.Prefix
		measure func(context.Context) (api.Event, error)
	}
	var folders []folder
	err := m.eachLayer(ctx, job, func(layer artifact.Layer) error {
		folders = append(folders, folder{layer.In(artifact.Layers), func(ctx context.Context) (api.Event, error) { return m.measureLayer(ctx, job, layer) }})
		return nil
	})
	if err != nil {
		return err
	}
	err = m.eachRepository(ctx, job, func(repo artifact.Repository) error {
		folders = append(folders, folder{repo.Prefix(), func(ctx context.Context) (api.Event, error) { return m.measureRepository(ctx, repo) }})
		return nil
	})
	if err != nil {
		return err
	}
	return parallel.Each(ctx, folders, func(ctx context.Context, _ int, f folder) error {
		e, err := f.measure(ctx)
		if err == nil && e.Runs+e.Bundles+e.Bytes > 0 {
			e.Type = api.EventUsage
			e.Path = pathOf(f.prefix)
			job.count(func(t *api.Totals) { t.Bundles += e.Bundles })
			job.report(e)
		}
		return m.reportFailure(ctx, job, pathOf(f.prefix), err)
	})
}

// measureLayer includes the layer's history and summaries, and names that planstore does not use.
func (m *Maintainer) measureLayer(ctx context.Context, job *Job, layer artifact.Layer) (usage api.Event, err error) {
	runs := map[string]bool{}
	trees := []artifact.Tree{artifact.Layers, artifact.Index, artifact.ByRun}
	reviewed, err := m.isReviewed(ctx, job, layer)
	if err != nil {
		return usage, err
	}
	if reviewed {
		trees = append(trees, artifact.Reviews)
	}
	for _, tree := range trees {
		err := m.objects.Walk(ctx, layer.In(tree), func(e blob.Entry) {
			usage.Objects++
			usage.Bytes += e.Size
			if id, ok := layer.ParseID(e.Name); ok && tree == artifact.Layers {
				runs[id.Run.Name()] = true
			}
		})
		if err != nil {
			return usage, err
		}
	}
	usage.Runs = int64(len(runs))
	return usage, nil
}

func (m *Maintainer) measureRepository(ctx context.Context, repo artifact.Repository) (usage api.Event, err error) {
	bundles := map[artifact.Bundle]bool{}
	err = m.objects.Walk(ctx, repo.Prefix(), func(e blob.Entry) {
		usage.Objects++
		usage.Bytes += e.Size
		if b, ok := repo.ParseBundle(e.Name); ok {
			bundles[b] = true
		}
	})
	usage.Bundles = int64(len(bundles))
	return usage, err
}
