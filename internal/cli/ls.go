package cli

import (
	"context"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/planstore/planstore/internal/units"
	"github.com/planstore/planstore/pkg/client"
)

func lsCommand() *cobra.Command {
	form := targetForm{1, 3}
	cmd := &cobra.Command{
		Use:   "ls [NS[/LAYER[/RUN]]]",
		Short: "List namespaces, layers, runs, or a run's artifacts",
		Example: `  planstore ls team-a/network --limit 5
  planstore ls team-a/network/latest`,
		Args: argsBetween(0, 1),
	}
	limit := cmd.Flags().Uint("limit", 0, "list at most `N` namespaces, layers or runs (default all)")
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		ref, err := form.parseOptional(args)
		switch {
		case err != nil:
			return err
		case ref.Namespace == "":
			return printList(r, r.api.Namespaces(ctx), *limit, "No namespace that this token may list holds a run.",
				newTable("NAMESPACE"), func(n client.Namespace) []span { return []span{plain(n.Name)} })
		case ref.Layer == "":
			return printList(r, r.api.Layers(ctx, ref.Namespace), *limit, "No layers in "+ref.Namespace+".",
				newTable("LAYER"), func(l client.Layer) []span { return []span{plain(l.Name)} })
		case ref.Run == "":
			return printList(r, r.api.Runs(ctx, ref.Namespace, ref.Layer), *limit, "No runs in "+ref.Namespace+"/"+ref.Layer+".",
				newTable("RUN", "KIND", "AGE", "ATTEMPT", "ARTIFACTS"), runRow)
		}
		return r.listRun(ctx, ref)
	}, form.complete)
}

// collect gathers a list, or its first items if limit is not zero.
func collect[T any](list iter.Seq2[T, error], limit uint) ([]T, error) {
	items := []T{}
	for item, err := range list {
		if err != nil {
			return nil, err
		}
		if items = append(items, item); uint(len(items)) == limit {
			break
		}
	}
	return items, nil
}

func printList[T any](r *remote, list iter.Seq2[T, error], limit uint, none string, t table, row func(T) []span) error {
	items, err := collect(list, limit)
	switch {
	case err != nil:
		return err
	case r.asJSON:
		r.printJSON(items)
	case len(items) == 0:
		r.notef("%s", none)
	default:
		for _, item := range items {
			t.add(row(item)...)
		}
		r.printTable(t)
	}
	return nil
}

func runRow(run client.Run) []span {
	artifacts := make([]string, len(run.Artifacts))
	for i, artifact := range run.Artifacts {
		artifacts[i] = string(artifact)
	}
	return []span{plain(run.Name), kindSpan(run.Kind), plain(formatAge(run.Time)), plain(strconv.Itoa(run.LatestAttempt)), plain(strings.Join(artifacts, " "))}
}

func kindSpan(kind client.Kind) span {
	switch kind {
	case client.KindApply:
		return green.of(string(kind))
	case client.KindFailed:
		return red.of(string(kind))
	}
	return plain(string(kind))
}

func (r *remote) listRun(ctx context.Context, ref client.Ref) error {
	run, err := r.api.Run(ctx, ref.Namespace, ref.Layer, ref.Run)
	if err != nil {
		return err
	}
	if r.asJSON {
		r.printJSON(run)
		return nil
	}
	if ref.Run == client.Latest {
		r.notef("Using %s/%s/%s", ref.Namespace, ref.Layer, run.Name)
	}
	t := newTable("ATTEMPT", "ARTIFACT", "SIZE", "AGE")
	for _, attempt := range run.Attempts {
		for _, a := range attempt.Artifacts {
			row := []span{plain(strconv.Itoa(attempt.Number)), plain(string(a.Name)), plain(units.FormatSize(a.Size)), plain(formatAge(a.Time))}
			if a.Error != "" {
				row = append(slices.Replace(row, 2, 3, plain("?")), red.of(a.Error))
			}
			t.add(row...)
		}
	}
	r.printTable(t)
	return nil
}
