package client

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"net/http"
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
	return list[Run](ctx, c, layerRoute(namespace, layer).join("runs"))
}

// Run returns a run with its attempts. An empty run means [Latest].
func (c *Client) Run(ctx context.Context, namespace, layer, run string) (Run, error) {
	return get[Run](ctx, c, runRoute(namespace, layer, cmp.Or(run, Latest)))
}

// Status lists where a namespace's layers stand.
func (c *Client) Status(ctx context.Context, namespace string, filter StatusFilter) iter.Seq2[LayerStatus, error] {
	return list[LayerStatus](ctx, c, namespaceRoute(namespace).join("status").with("filter", string(filter)))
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
		for cursor := ""; ; {
			page, err := get[Page[T]](ctx, c, r.with("cursor", cursor))
			if err == nil && cursor != "" && page.NextCursor == cursor {
				err = fmt.Errorf("%s sent the same page twice; check that no proxy drops the query", c.base)
			}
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
			if cursor = page.NextCursor; cursor == "" {
				return
			}
		}
	}
}
