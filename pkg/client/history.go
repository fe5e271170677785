package client

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"net/http"
	"strconv"
)

// Namespaces lists the namespaces that hold runs and that the caller may list.
// Like every list, it fetches pages as the loop needs them and ends after an
// error.
func (c *Client) Namespaces(ctx context.Context) iter.Seq2[Namespace, error] {
	return list[Namespace](ctx, c, v1().join("namespaces"))
}

// Layers lists a namespace's layers. An absent namespace has none.
func (c *Client) Layers(ctx context.Context, namespace string) iter.Seq2[Layer, error] {
	return list[Layer](ctx, c, namespaceRoute(namespace).join("layers"))
}

// Runs lists a layer's runs, newest first. An absent layer has none.
func (c *Client) Runs(ctx context.Context, namespace, layer string) iter.Seq2[Run, error] {
	return c.ListRuns(ctx, namespace, layer, RunsOptions{})
}

// RunsOptions say what [Client.ListRuns] returns.
type RunsOptions struct {
	// Commit keeps the runs recorded for a commit, or for a prefix of one that
	// has seven characters or more.
	Commit string
	// Plans fills each run's Plan.
	Plans bool
	// PageSize is the most runs to fetch at once. Zero leaves it to the server.
	PageSize int
}

// ListRuns is [Client.Runs] with options.
func (c *Client) ListRuns(ctx context.Context, namespace, layer string, opts RunsOptions) iter.Seq2[Run, error] {
	r := layerRoute(namespace, layer).join("runs").with("commit", opts.Commit)
	if opts.Plans {
		r = r.with("include", "plans")
	}
	if opts.PageSize != 0 {
		r = r.with("limit", strconv.Itoa(opts.PageSize))
	}
	return func(yield func(Run, error) bool) {
		for run, err := range list[Run](ctx, c, r) {
			// A server from before records ignores the commit.
			unrecorded := err == nil && run.Record == nil && run.Error == ""
			if (opts.Commit == "" || !unrecorded) && !yield(run, err) {
				return
			}
		}
	}
}

// Run returns a run with its attempts. An empty run means [Latest].
func (c *Client) Run(ctx context.Context, namespace, layer, run string) (Run, error) {
	return get[Run](ctx, c, runRoute(namespace, layer, cmp.Or(run, Latest)))
}

// Status lists where a namespace's layers stand.
func (c *Client) Status(ctx context.Context, namespace string, filter StatusFilter) iter.Seq2[LayerStatus, error] {
	return c.ListStatus(ctx, namespace, StatusOptions{Filter: filter})
}

// StatusOptions narrow [Client.ListStatus].
type StatusOptions struct {
	Filter StatusFilter
	// Layer keeps that layer alone.
	Layer string
}

// ListStatus is [Client.Status] with options.
func (c *Client) ListStatus(ctx context.Context, namespace string, opts StatusOptions) iter.Seq2[LayerStatus, error] {
	return list[LayerStatus](ctx, c, namespaceRoute(namespace).join("status").with("filter", string(opts.Filter)).with("layer", opts.Layer))
}

// LayerStatus returns where one layer stands. An absent layer is [ErrNotFound].
func (c *Client) LayerStatus(ctx context.Context, namespace, layer string) (LayerStatus, error) {
	if err := layerRoute(namespace, layer).err; err != nil {
		return LayerStatus{}, err
	}
	for status, err := range c.ListStatus(ctx, namespace, StatusOptions{Layer: layer}) {
		if err != nil || status.Name == layer {
			return status, err
		}
	}
	return LayerStatus{}, fmt.Errorf("%w: %s/%s holds no runs; list the namespace's layers to check the name", ErrNotFound, namespace, layer)
}

// DeleteRun deletes a run, which must be named. An absent one is no error.
func (c *Client) DeleteRun(ctx context.Context, namespace, layer, run string) error {
	return c.delete(ctx, runRoute(namespace, layer, run))
}

// DeleteLayer deletes all of a layer's runs. An absent layer is no error.
func (c *Client) DeleteLayer(ctx context.Context, namespace, layer string) error {
	return c.delete(ctx, layerRoute(namespace, layer))
}

// WhoAmI returns who the server takes the caller for, and what it may do in
// namespace. An empty namespace means a service account's own.
func (c *Client) WhoAmI(ctx context.Context, namespace string) (Identity, error) {
	return get[Identity](ctx, c, v1().join("whoami").with("namespace", namespace))
}

// Summary says what an attempt's plan does.
func (c *Client) Summary(ctx context.Context, ref Ref) (Summary, error) {
	return get[Summary](ctx, c, ref.route().join("summary"))
}

// Changes returns the attributes that an attempt's plan changes.
func (c *Client) Changes(ctx context.Context, ref Ref) (Changes, error) {
	return get[Changes](ctx, c, ref.route().join("changes"))
}

// Diff compares the plans of two runs. An empty to means the latest plan, and
// an empty from the plan before to.
func (c *Client) Diff(ctx context.Context, namespace, layer, from, to string) (Diff, error) {
	return get[Diff](ctx, c, layerRoute(namespace, layer).join("diff").with("from", from).with("to", to))
}

// DiffRefs compares the plans of two attempts, which may be in different
// layers. A zero from means the plan before to, and one without a namespace or
// a layer has those of to.
func (c *Client) DiffRefs(ctx context.Context, from, to Ref) (Diff, error) {
	r := layerRoute(to.Namespace, to.Layer).join("diff").with("to", to.inLayer())
	from.Namespace, from.Layer = cmp.Or(from.Namespace, to.Namespace), cmp.Or(from.Layer, to.Layer)
	if from.Namespace != to.Namespace || from.Layer != to.Layer {
		r = r.with("fromLayer", from.Namespace+"/"+from.Layer)
		from.Run = cmp.Or(from.Run, Latest)
	}
	return get[Diff](ctx, c, r.with("from", from.inLayer()))
}

func (c *Client) delete(ctx context.Context, r route) error {
	resp, err := c.do(ctx, request{method: http.MethodDelete, route: r})
	if err != nil {
		return err
	}
	if resp.StatusCode != http.StatusNoContent {
		return c.readProblem(resp)
	}
	return resp.Body.Close()
}

func list[T any](ctx context.Context, c *Client, r route) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for page, err := range pages(ctx, c, r, func(p Page[T]) string { return p.NextCursor }) {
			if err != nil {
				var zero T
				yield(zero, err)
				return
			}
			for _, item := range page.Items {
				if !yield(item, nil) {
					return
				}
			}
		}
	}
}

// pages fetches each page that the cursor of the one before leads to.
func pages[P any](ctx context.Context, c *Client, r route, next func(P) string) iter.Seq2[P, error] {
	return func(yield func(P, error) bool) {
		for cursor := ""; ; {
			page, err := get[P](ctx, c, r.with("cursor", cursor))
			if err == nil && cursor != "" && next(page) == cursor {
				err = fmt.Errorf("%s sent the same page twice; check that no proxy drops the query", c.base)
			}
			cursor = next(page)
			if !yield(page, err) || err != nil || cursor == "" {
				return
			}
		}
	}
}
