package cli

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"time"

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
  planstore ls team-a/network --fold
  planstore ls team-a/network/latest`,
		Args: argsBetween(0, 1),
	}
	var opts runListOptions
	cmd.Flags().UintVar(&opts.limit, "limit", 0, "list at most `N` namespaces, layers or runs (default all)")
	cmd.Flags().StringVar(&opts.Commit, "commit", "", "only the runs of a `COMMIT`, or of a prefix of seven characters or more")
	cmd.Flags().BoolVar(&opts.fold, "fold", false, "fold each series of equal plans into one row")
	cmd.Flags().BoolVar(&opts.Plans, "plans", false, "with --json, add each plan's counts and fingerprint")
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		ref, err := form.parseOptional(args)
		switch {
		case err != nil:
			return err
		case cmd.Flags().Changed("commit") && opts.Commit == "":
			return usagef("--commit is empty: name a commit, or leave it out")
		case ref.Layer != "" && ref.Run == "":
			return r.listRuns(ctx, ref, opts)
		case opts.Commit != "" || opts.fold || opts.Plans:
			return usagef("--commit, --fold and --plans are for a layer's runs: name NS/LAYER")
		case ref.Namespace == "":
			return printList(r, r.api.Namespaces(ctx), opts.limit, "No namespace that this token may list holds a run.",
				newTable("NAMESPACE"), func(n client.Namespace) []span { return []span{plain(n.Name)} })
		case ref.Layer == "":
			return printList(r, r.api.Layers(ctx, ref.Namespace), opts.limit, "No layers in "+ref.Namespace+".",
				newTable("LAYER"), func(l client.Layer) []span { return []span{plain(l.Name)} })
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
		items = append(items, item)
		if uint(len(items)) == limit {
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
	for _, attempt := range run.Attempts {
		r.printRecord(attempt)
	}
	t := newTable("ATTEMPT", "ARTIFACT", "SIZE", "AGE")
	for _, attempt := range run.Attempts {
		for _, a := range attempt.Artifacts {
			row := []span{plain(strconv.Itoa(attempt.Number)), plain(string(a.Name)), plain(units.FormatSize(a.Size)), plain(formatAge(a.Time))}
			if a.Error != "" {
				row = append(slices.Replace(row, 2, 3, plain("?")), red.of(a.Error))
			} else if a.Live {
				row = append(row, cyan.of("live"))
			}
			t.add(row...)
		}
	}
	r.printTable(t)
	return nil
}

// printRecord prints all of an attempt's record, if it has one.
func (c *console) printRecord(attempt client.Attempt) {
	if attempt.Error != "" {
		c.print(bold.of(fmt.Sprintf("Attempt %d: ", attempt.Number)), red.of(attempt.Error))
	}
	record := attempt.Record
	if record == nil {
		return
	}
	kind := string(record.Action)
	if record.Speculative {
		kind = "speculative " + kind
	}
	state := runStateSpan(record.State)
	state.text = describeState(*record)
	c.print(bold.of(fmt.Sprintf("Attempt %d: ", attempt.Number)), plain(kind+" "), state)
	var t table
	add := func(label, value string) {
		if value != "" && value != "-" {
			t.add(faint.of("  "+label), plain(value))
		}
	}
	add("Plan", planSpan(nil, *record).text)
	add("SHA-256", record.SHA256[client.PlanBin])
	add("Tool", record.Tool)
	add("Workspace", record.Workspace)
	if record.Mocked {
		add("Mocked", "made from Terragrunt's mock outputs")
	}
	add("Commit", record.Commit)
	add("Branch", record.Branch)
	add("URL", record.URL)
	add("Actor", record.Actor)
	add("Repository", record.Repository)
	add("By", record.By)
	add("Pod", record.Pod)
	add("Started", record.Started.Local().Format(time.RFC3339))
	add("Took", formatTook(*record))
	for _, key := range slices.Sorted(maps.Keys(record.Labels)) {
		add("Label", key+"="+record.Labels[key])
	}
	c.printTable(t)
	c.print()
}
