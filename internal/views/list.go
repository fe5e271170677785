package views

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/livelog"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/internal/parallel"
	"github.com/planstore/planstore/pkg/api"
)

// Namespaces lists the namespaces that hold a run and that visible accepts.
func (v *Views) Namespaces(ctx context.Context, p Paging, visible func(context.Context, artifact.Namespace) (bool, error)) (api.Page[api.Namespace], error) {
	return folderPage(ctx, v, artifact.Layers.Prefix(), p, artifact.ParseNamespace,
		func(ctx context.Context, ns artifact.Namespace) (*api.Namespace, error) {
			ok, err := visible(ctx, ns)
			if ok {
				ok, err = v.holdsArtifact(ctx, ns.In(artifact.Layers), ns.ParseID)
			}
			if !ok {
				return nil, err
			}
			return &api.Namespace{Name: ns.String()}, nil
		})
}

// Layers lists the layers that hold a run.
func (v *Views) Layers(ctx context.Context, ns artifact.Namespace, p Paging) (api.Page[api.Layer], error) {
	return folderPage(ctx, v, ns.In(artifact.Layers), p, ns.Layer,
		func(ctx context.Context, layer artifact.Layer) (*api.Layer, error) {
			if ok, err := v.holdsArtifact(ctx, layer.In(artifact.Layers), layer.ParseID); !ok {
				return nil, err
			}
			return &api.Layer{Name: layer.Name()}, nil
		})
}

// holdsArtifact tells a folder that is in use from one that a store still lists.
func (v *Views) holdsArtifact(ctx context.Context, folder blob.Prefix, parse func(string) (artifact.ID, bool)) (bool, error) {
	for e, err := range blob.Walk(ctx, v.objects.Blobs, blob.Query{Prefix: folder, Limit: 1}) {
		if id, ok := parse(e.Name); ok && id.Name != artifact.LogPiece || err != nil {
			return err == nil, err
		}
	}
	return false, nil
}

// A RunFilter narrows a list of runs, and says what it includes.
type RunFilter struct {
	// Commit, if set, is the start of the commit in one of a run's records.
	Commit string
	// Plans asks for the head of each plan's summary.
	Plans bool
}

func (f RunFilter) passes(r *history.Run) bool {
	return f.Commit == "" || slices.ContainsFunc(r.Files.Attempts(), func(attempt int) bool {
		record, _ := r.Record(attempt)
		return isOfCommit(record, f.Commit)
	})
}

// Runs lists a layer's runs, newest first.
func (v *Views) Runs(ctx context.Context, layer artifact.Layer, filter RunFilter, p Paging) (page api.Page[api.Run], err error) {
	scope := layer.In(artifact.Index)
	var at history.Position
	if p.Cursor != "" {
		if at.After, at.Page, err = decodeCursor(scope, p.Cursor); err != nil {
			return page, err
		}
	}
	walk, err := v.index.Layer(layer).Walk(ctx, at, p.Limit)
	if err != nil {
		return page, err
	}
	var runs []*history.Run
	for until := time.Now().Add(pageTime); len(runs) < p.Limit && (filter.Commit == "" || time.Now().Before(until)); {
		ahead := p.Limit - len(runs)
		if filter.Commit != "" {
			ahead = parallel.Width
		}
		r, err := walk.Next(ctx, ahead)
		if err != nil {
			return page, err
		} else if r == nil {
			break
		} else if filter.passes(r) {
			runs = append(runs, r)
		}
	}
	if at, more := walk.At(); more {
		page.NextCursor = encodeCursor(scope, at.After, at.Page)
	}
	page.Items = make([]api.Run, len(runs))
	return page, parallel.Each(ctx, runs, func(ctx context.Context, i int, r *history.Run) error {
		page.Items[i] = describe(r)
		if held := r.Files.Of(r.Current); filter.Plans && held.HasAny(artifact.PlanFiles) {
			page.Items[i].Plan = v.briefOf(ctx, r, r.Current)
		}
		return nil
	})
}

func describe(r *history.Run) api.Run {
	run := api.Run{Name: r.Name(), Kind: r.Kind(), Time: r.Entry.Time(), Imported: r.Entry.Imported, LatestAttempt: r.Current, Artifacts: []api.Artifact{}}
	run.Record, run.Error = recordOf(r, r.Current)
	held := r.Files.Names()
	for _, name := range artifact.Names() {
		if held.Has(name) || name == artifact.RunLog && held.Has(artifact.LogPiece) {
			run.Artifacts = append(run.Artifacts, api.Artifact(name.String()))
		}
	}
	return run
}

func recordOf(r *history.Run, attempt int) (_ *api.Record, unreadable string) {
	record, err := r.Record(attempt)
	if err != nil {
		return nil, err.Error()
	}
	return record, ""
}

// Run describes a run and all of its attempts.
func (v *Views) Run(ctx context.Context, sel history.Selector) (api.Run, error) {
	r, _, err := v.index.Select(ctx, sel, history.AnyRun)
	if err == nil {
		err = v.index.Place(ctx, r)
	}
	if err != nil {
		return api.Run{}, err
	}
	run := describe(r)
	run.Attempts, err = v.describeAttempts(ctx, r, r.Files.Attempts())
	return run, err
}

// Attempts lists a run's attempts in ascending order, and says which run that
// was. The name is empty for a run that is absent.
func (v *Views) Attempts(ctx context.Context, sel history.Selector, p Paging) (page api.Page[api.Attempt], runName string, err error) {
	page.Items = []api.Attempt{}
	scope := sel.Layer.In(artifact.Layers)
	after := -1
	if p.Cursor != "" {
		// The cursor names the run, so that "latest" cannot change between pages.
		number, name, err := decodeCursor(scope, p.Cursor)
		if err != nil {
			return page, "", err
		}
		run, runErr := sel.Layer.Run(name)
		if after, err = artifact.ParseAttempt(number); err != nil || runErr != nil || sel.Run != nil && *sel.Run != run {
			return page, "", badCursor(p.Cursor)
		}
		sel.Run = &run
	}
	r, _, err := v.index.Select(ctx, sel, history.AnyRun)
	if errors.Is(err, object.ErrNotFound) {
		return page, "", nil
	} else if err != nil {
		return page, "", err
	}
	numbers := slices.DeleteFunc(r.Files.Attempts(), func(n int) bool { return n <= after })
	if len(numbers) > p.Limit {
		numbers = numbers[:p.Limit]
		page.NextCursor = encodeCursor(scope, strconv.Itoa(numbers[p.Limit-1]), r.Name())
	}
	page.Items, err = v.describeAttempts(ctx, r, numbers)
	return page, r.Name(), err
}

func (v *Views) describeAttempts(ctx context.Context, r *history.Run, numbers []int) ([]api.Attempt, error) {
	attempts := make([]api.Attempt, len(numbers))
	return attempts, parallel.Each(ctx, numbers, func(ctx context.Context, i int, number int) error {
		names := artifact.Names()
		infos := make([]api.ArtifactInfo, len(names))
		err := parallel.Each(ctx, names, func(ctx context.Context, i int, name artifact.Name) (err error) {
			infos[i], err = v.describeArtifact(ctx, r, number, name)
			return err
		})
		attempts[i] = api.Attempt{Number: number, Artifacts: slices.DeleteFunc(infos, func(info api.ArtifactInfo) bool { return info.Name == "" })}
		attempts[i].Record, attempts[i].Error = recordOf(r, number)
		return err
	})
}

// describeArtifact returns the zero value for one that is absent.
func (v *Views) describeArtifact(ctx context.Context, r *history.Run, attempt int, name artifact.Name) (api.ArtifactInfo, error) {
	info := api.ArtifactInfo{Name: api.Artifact(name.String())}
	f, ok := r.Files.Find(attempt, name)
	if !ok {
		if name != artifact.RunLog {
			return api.ArtifactInfo{}, nil
		}
		live := livelog.PiecesOf(r.Files, attempt)
		info.Size = live.Size()
		info.Time = live.Heard()
		info.Live = true
		if info.Size == 0 {
			return api.ArtifactInfo{}, nil
		}
		return info, nil
	}
	h, err := v.objects.Describe(ctx, f.ID)
	if live := livelog.PiecesAfter(r.Files, attempt, h); err == nil && name == artifact.RunLog && len(live.Cover) > 0 {
		return api.ArtifactInfo{Name: info.Name, Size: live.Size(), Time: live.Heard(), Live: true}, nil
	}
	info.Size, info.Time = h.Size, h.Written
	switch {
	case errors.Is(err, object.ErrNotFound):
		return api.ArtifactInfo{}, nil // deleted since the listing
	case object.IsUnreadable(err):
		return api.ArtifactInfo{Name: info.Name, Time: envelope.Written(f.Info), Error: err.Error()}, nil
	}
	return info, err
}
