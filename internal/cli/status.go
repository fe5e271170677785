package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/planstore/planstore/internal/render"
	"github.com/planstore/planstore/pkg/client"
)

// exitAttention is the code of 'status --exit-code'.
const exitAttention = 3

// statusFilters are the flags that narrow a status.
var statusFilters = []struct {
	filter      client.StatusFilter
	usage, none string
}{
	{client.Pending, "only layers whose latest plan has changes and is not applied", "No unapplied plan has changes."},
	{client.Destroys, "only layers whose latest plan destroys something and is not applied", "No unapplied plan destroys anything."},
	{client.OnlyRunning, "only layers with a run in progress", "Nothing is running."},
	{client.OnlyFailed, "only layers whose newest run or last apply failed or is lost", "Nothing has failed."},
	{client.OnlyDrifted, "only layers with no changes to apply, but changes made outside the tool", "Nothing has drifted."},
	{client.AwaitingApproval, "only layers whose latest plan waits for approval, whatever has run since", "No plan waits for approval."},
}

var statusOrders = map[string]func(a, b client.LayerStatus) int{
	"state": render.ByUrgency,
	"since": bySince,
	"name":  func(client.LayerStatus, client.LayerStatus) int { return 0 }, // as the server lists them
}

func statusCommand() *cobra.Command {
	form := targetForm{1, 2}
	cmd := &cobra.Command{
		Use:   "status [" + form.String() + "]",
		Short: "Say where each layer stands",
		Long: `List each layer's state, what its latest plan would do and since when, and its
last apply, with what needs attention first. Without NS it covers every
namespace that you may list.`,
		Example: `  planstore status --pending --sort since
  planstore status team-a/network --exit-code`,
		Args: argsBetween(0, 1),
	}
	for _, f := range statusFilters {
		cmd.Flags().Bool(string(f.filter), false, f.usage)
	}
	order := cmd.Flags().String("sort", "state", "order by `state|since|name`")
	markdown := cmd.Flags().Bool("markdown", false, "print a Markdown table")
	exitCode := cmd.Flags().Bool("exit-code", false, "exit with 3 if a layer passes the filter or, without one, needs attention")
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		ref, err := form.parseOptional(args)
		if err != nil {
			return err
		}
		filter, none, err := chosenFilter(cmd)
		switch {
		case err != nil:
			return err
		case statusOrders[*order] == nil:
			return usagef("--sort %q: want state, since or name", *order)
		case *markdown && r.asJSON:
			return usagef("give --markdown or --json, not both")
		}

		layers, err := r.gatherStatus(ctx, ref, filter)
		if err == nil && len(layers) == 0 && ref.Namespace != "" && *exitCode {
			err = r.checkHasLayers(ctx, ref.Namespace)
		}
		if !r.asJSON || cmd.Flags().Changed("sort") {
			slices.SortStableFunc(layers, statusOrders[*order])
		}
		switch {
		case len(layers) == 0 && err != nil:
		case r.asJSON:
			r.printJSON(append([]client.LayerStatus{}, layers...))
		case *markdown:
			r.printStatusMarkdown(layers, none, err != nil)
		case len(layers) == 0:
			r.notef("%s", none)
		default:
			r.printStatus(layers)
		}
		if err == nil && *exitCode && (slices.ContainsFunc(layers, render.NeedsAttention) || filter != client.AllLayers && len(layers) > 0) {
			return exitAs(exitAttention)
		}
		return err
	}, form.complete)
}

// chosenFilter also returns what to say when no layer passes.
func chosenFilter(cmd *cobra.Command) (client.StatusFilter, string, error) {
	filter := client.AllLayers
	none := "No layers."
	for _, f := range statusFilters {
		if set, _ := cmd.Flags().GetBool(string(f.filter)); !set {
			continue
		}
		// What destroys is also pending, so those two go together.
		if filter != client.AllLayers && f.filter != client.Destroys {
			return "", "", usagef("give --%s or --%s, not both", filter, f.filter)
		}
		filter, none = f.filter, f.none
	}
	return filter, none, nil
}

// gatherStatus returns what it could read, even with an error.
func (r *remote) gatherStatus(ctx context.Context, ref client.Ref, filter client.StatusFilter) ([]client.LayerStatus, error) {
	namespaces, err := r.namespacesFor(ctx, ref)
	if err != nil {
		return nil, err
	}
	var done, seen atomic.Int64
	defer r.watch(func() string {
		return fmt.Sprintf("Reading status: %d of %s done, %s so far", done.Load(), countOf(int64(len(namespaces)), "namespace"), countOf(seen.Load(), "layer"))
	})()
	found := make([][]client.LayerStatus, len(namespaces))
	err = eachNamespace(namespaces, "status", func(i int, namespace string) error {
		defer done.Add(1)
		read := func(opts client.StatusOptions) error {
			for layer, err := range r.api.ListStatus(ctx, namespace, opts) {
				if err != nil {
					return err
				}
				seen.Add(1)
				if ref.Layer == "" || layer.Name == ref.Layer {
					found[i] = append(found[i], withState(layer))
				}
			}
			return nil
		}
		err := read(client.StatusOptions{Filter: filter, Layer: ref.Layer})
		if ref.Layer != "" && errors.Is(err, client.ErrInvalid) {
			err = read(client.StatusOptions{Filter: filter}) // An older server knows only whole namespaces.
		}
		return err
	})
	layers := slices.Concat(found...)
	if err == nil && len(layers) == 0 && ref.Layer != "" {
		// A misspelt layer must not pass for one that the filter left out.
		_, err = r.api.Run(ctx, ref.Namespace, ref.Layer, client.Latest)
	}
	return layers, err
}

// checkHasLayers keeps a misspelt namespace from passing for one where all is well.
func (r *remote) checkHasLayers(ctx context.Context, namespace string) error {
	layers, err := collect(r.api.Layers(ctx, namespace), 1)
	if err == nil && len(layers) == 0 {
		err = fmt.Errorf("%w: namespace %s has no layers; 'planstore ls' lists those that have", client.ErrNotFound, namespace)
	}
	return err
}

// withState fills in what a server from before records leaves out.
func withState(layer client.LayerStatus) client.LayerStatus {
	switch plan := layer.Plan; {
	case layer.State != "":
	case plan == nil:
		layer.State = client.StateNoPlan
	case plan.Applied:
		layer.State = client.StateApplied
		plan.Inferred = true
	case plan.Error != "":
		layer.State = client.StateUnknown
	case plan.Errored:
		layer.State = client.StateErrored
	case plan.Destroy > 0:
		layer.State = client.StateDestroys
	case plan.HasChanges:
		layer.State = client.StatePending
	default:
		layer.State = client.StateNoChanges
	}
	return layer
}

// bySince puts what has waited longest first, and settled layers last.
func bySince(a, b client.LayerStatus) int {
	key := func(layer client.LayerStatus) (group int, since int64) {
		switch {
		case layer.Plan == nil || layer.Plan.Since.IsZero():
			return 2, 0
		case !render.NeedsAttention(layer):
			group = 1
		}
		return group, layer.Plan.Since.UnixNano()
	}
	groupA, sinceA := key(a)
	groupB, sinceB := key(b)
	return cmp.Or(cmp.Compare(groupA, groupB), cmp.Compare(sinceA, sinceB))
}
