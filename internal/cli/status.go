package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/planstore/planstore/pkg/client"
)

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status [NS]",
		Short: "Say where each layer stands",
		Long: `List each layer's latest run and what its latest plan would do, unapplied
destroys first. Without NS it covers every namespace that you may list.`,
		Args: argsBetween(0, 1),
	}
	pending := cmd.Flags().Bool("pending", false, "only layers whose latest plan has changes and is not applied")
	destroys := cmd.Flags().Bool("destroys", false, "only layers whose latest plan destroys something and is not applied")
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		ref, err := namespaceForm.parseOptional(args)
		if err != nil {
			return err
		}
		namespaces := []client.Namespace{{Name: ref.Namespace}}
		if ref.Namespace == "" {
			if namespaces, err = collect(r.api.Namespaces(ctx), 0); err != nil {
				return err
			}
		}
		filter, none := client.AllLayers, "No layers."
		switch {
		case *destroys:
			filter, none = client.Destroys, "No unapplied plan destroys anything."
		case *pending:
			filter, none = client.Pending, "No unapplied plan has changes."
		}

		layers, err := gatherStatus(ctx, r.api, namespaces, filter)
		switch {
		case len(layers) == 0 && err != nil:
		case r.asJSON:
			r.printJSON(layers)
		case len(layers) == 0:
			r.notef("%s", none)
		default:
			r.printStatus(layers)
		}
		return err
	}, namespaceForm.complete)
}

// gatherStatus returns what it could read, even with an error.
func gatherStatus(ctx context.Context, api *client.Client, namespaces []client.Namespace, filter client.StatusFilter) ([]client.LayerStatus, error) {
	found := make([][]client.LayerStatus, len(namespaces))
	failures := make([]error, len(namespaces))
	var group errgroup.Group
	group.SetLimit(4)
	for i, namespace := range namespaces {
		group.Go(func() (err error) {
			if found[i], err = collect(api.Status(ctx, namespace.Name, filter), 0); err != nil {
				failures[i] = fmt.Errorf("no status for %s: %w", namespace.Name, err)
			}
			return nil
		})
	}
	_ = group.Wait() // the errors are in failures
	return append([]client.LayerStatus{}, slices.Concat(found...)...), errors.Join(failures...)
}

// planState says what a layer's latest plan calls for. Lower ranks are listed
// first.
func planState(plan *client.PlanStatus) (rank int, state span) {
	switch {
	case plan == nil:
		return 4, faint.of("no plan")
	case plan.Applied:
		return 4, green.of("applied")
	case plan.Error != "":
		return 1, red.of("unknown")
	case plan.Errored:
		return 2, red.of("errored")
	case plan.Destroy > 0:
		return 0, red.of("destroys")
	case plan.HasChanges:
		return 3, yellow.of("pending")
	}
	return 4, green.of("no changes")
}

func (c *console) printStatus(layers []client.LayerStatus) {
	slices.SortStableFunc(layers, func(a, b client.LayerStatus) int {
		rankA, _ := planState(a.Plan)
		rankB, _ := planState(b.Plan)
		return cmp.Compare(rankA, rankB)
	})
	t := newTable("LAYER", "STATE", "PLAN", "LATEST RUN", "KIND", "AGE", "SHORT DIFF")
	var problems []string
	for _, layer := range layers {
		name := layer.Namespace + "/" + layer.Name
		_, state := planState(layer.Plan)
		counts := "-"
		switch plan := layer.Plan; {
		case plan == nil:
		case plan.Error != "":
			counts = "?"
			problems = append(problems, name+": "+plan.Error)
		default:
			counts = fmt.Sprintf("+%d ~%d -%d", plan.Add, plan.Change, plan.Destroy)
		}
		if layer.Error != "" {
			problems = append(problems, name+": "+layer.Error)
		}
		shortDiff, _, _ := strings.Cut(strings.TrimSpace(layer.ShortDiff), "\n")
		run := layer.LatestRun
		t.add(plain(name), state, plain(counts), plain(run.Name), kindSpan(run.Kind), plain(formatAge(run.Time)), plain(shorten(strings.TrimSpace(shortDiff), 60)))
	}
	c.printTable(t)
	for _, problem := range problems {
		c.notef("%s", problem)
	}
}
