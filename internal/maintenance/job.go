package maintenance

import (
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/pkg/api"
)

// A Job is one pass of gc, reindex or rewrite. It goes on past a layer or an
// object that fails, and reports it.
type Job struct {
	// Namespace confines the job; nil means the whole bucket.
	Namespace *artifact.Namespace
	// DryRun reports what would be done and writes nothing.
	DryRun bool
	// Report is given each event, one at a time.
	Report func(api.Event)

	mu     sync.Mutex
	totals api.Totals
	// reviewed has the layers with approvals, of each namespace that has been asked about.
	reviewed map[artifact.Namespace][]string
}

// Totals returns the counts so far.
func (j *Job) Totals() api.Totals {
	j.mu.Lock()
	defer j.mu.Unlock()
	totals := j.totals
	totals.DryRun = j.DryRun
	return totals
}

func (j *Job) count(update func(*api.Totals)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	update(&j.totals)
}

func (j *Job) report(e api.Event) {
	j.count(func(t *api.Totals) {
		switch e.Type {
		case api.EventSkip:
			t.Skipped++
		case api.EventFailure:
			t.Failed++
		}
		t.Runs += e.Runs
		t.Objects += e.Objects
		t.Bytes += e.Bytes
		if j.Report != nil {
			j.Report(e)
		}
	})
}

// skipForeign reports a name that breaks the rules, which no route can reach.
func (j *Job) skipForeign(folder blob.Prefix, name string) {
	j.report(api.Event{Type: api.EventSkip, Path: folder.String() + name,
		Reason: "planstore does not use this name; rename or delete it with the store's own tools"})
}

// reportFailure reports err as the failure of path. It returns an error only when the
// job should stop: the caller has left, or the whole store has failed.
func (m *Maintainer) reportFailure(ctx context.Context, job *Job, path string, err error) error {
	if err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	job.report(api.Event{Type: api.EventFailure, Path: path, Reason: err.Error()})
	if object.IsUnreadable(err) {
		return nil
	}
	return m.objects.Ping(ctx)
}

func pathOf(p blob.Prefix) string { return strings.TrimSuffix(p.String(), "/") }

// eachChild visits the folders below each of the job's namespaces in any of trees.
func (m *Maintainer) eachChild(ctx context.Context, job *Job, trees []artifact.Tree, visit func(artifact.Namespace, string) error) error {
	in := func(folder func(artifact.Tree) blob.Prefix) ([]string, error) {
		var prefixes []blob.Prefix
		for _, tree := range trees {
			prefixes = append(prefixes, folder(tree))
		}
		return m.objects.Folders(ctx, prefixes...)
	}
	var namespaces []string
	var err error
	if job.Namespace != nil {
		namespaces = []string{job.Namespace.String()}
	} else if namespaces, err = in(artifact.Tree.Prefix); err != nil {
		return err
	}
	for _, name := range namespaces {
		ns, invalid := artifact.ParseNamespace(name)
		if invalid != nil {
			job.skipForeign(trees[0].Prefix(), name)
			continue
		}
		names, err := in(ns.In)
		if err := m.reportFailure(ctx, job, pathOf(ns.In(trees[0])), err); err != nil {
			return err
		}
		for _, name := range names {
			if err := visit(ns, name); err != nil {
				return err
			}
		}
	}
	return nil
}

// eachLayer visits the layers that have artifacts or bookkeeping, one at a time.
func (m *Maintainer) eachLayer(ctx context.Context, job *Job, visit func(artifact.Layer) error) error {
	trees := []artifact.Tree{artifact.Layers, artifact.Index, artifact.ByRun, artifact.Reviews}
	return m.eachChild(ctx, job, trees, func(ns artifact.Namespace, name string) error {
		if layer, invalid := ns.Layer(name); invalid == nil {
			job.count(func(t *api.Totals) { t.Layers++ })
			return m.reportFailure(ctx, job, pathOf(layer.In(artifact.Layers)), visit(layer))
		}
		job.skipForeign(ns.In(artifact.Layers), name)
		return nil
	})
}

func (m *Maintainer) eachRepository(ctx context.Context, job *Job, visit func(artifact.Repository) error) error {
	return m.eachChild(ctx, job, []artifact.Tree{artifact.Repositories}, func(ns artifact.Namespace, name string) error {
		if repo, invalid := ns.Repository("repository", name); invalid == nil {
			return m.reportFailure(ctx, job, pathOf(repo.Prefix()), visit(repo))
		}
		job.skipForeign(ns.In(artifact.Repositories), name)
		return nil
	})
}

// Layers returns every layer in the bucket.
func (m *Maintainer) Layers(ctx context.Context) (layers []artifact.Layer, err error) {
	job := new(Job)
	err = m.eachChild(ctx, job, []artifact.Tree{artifact.Layers}, func(ns artifact.Namespace, name string) error {
		if layer, invalid := ns.Layer(name); invalid == nil {
			layers = append(layers, layer)
		}
		return nil
	})
	if err == nil && job.Totals().Failed > 0 {
		err = errors.New("a namespace cannot be listed; try again")
	}
	return layers, err
}
