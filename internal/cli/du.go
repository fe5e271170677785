package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/planstore/planstore/internal/units"
	"github.com/planstore/planstore/pkg/client"
)

func duCommand() *cobra.Command {
	return remoteCommand(&cobra.Command{
		Use:   "du [NS]",
		Short: "Say what takes the space in the store",
		Long: `Say what takes the space in the store, largest first: each namespace, or each
layer and repository of NS. Sizes are as stored, after compression, and include
history and summaries.`,
		Args: argsBetween(0, 1),
	}, func(ctx context.Context, r *remote, args []string) error {
		ref, err := namespaceForm.parseOptional(args)
		if err != nil {
			return err
		}
		opts := client.UsageOptions{Namespace: ref.Namespace}
		if r.asJSON {
			_, err := r.api.Usage(ctx, opts, func(e client.Event) { r.printJSONLine(e) })
			return err
		}

		rows := usageRows{}
		status := r.newProgress()
		totals, err := r.api.Usage(ctx, opts, func(e client.Event) {
			if line := eventLine(e, false); line != nil {
				status.clear()
				r.print(line...)
			} else if e.Type == client.EventUsage {
				rows.add(e, ref.Namespace == "")
			} else if e.Totals != nil {
				status.update(func() string { return describeUsage(*e.Totals) })
			}
		})
		status.clear()
		if err != nil {
			return err // a table that lacks some rows would be taken for the whole
		}
		if len(rows) > 0 {
			r.printTable(rows.table())
		}
		r.print(bold.of(describeUsage(totals)))
		return nil
	}, namespaceForm.complete)
}

func describeUsage(t client.Totals) string {
	return fmt.Sprintf("%s in %s and %s.", units.FormatSize(t.Bytes), countOf(t.Runs, "run"), countOf(t.Bundles, "bundle"))
}

// usageRows adds up usage events by the name of their row.
type usageRows map[string]client.Totals

func (rows usageRows) add(e client.Event, byNamespace bool) {
	tree, name, _ := strings.Cut(e.Path, "/")
	if byNamespace {
		name, _, _ = strings.Cut(name, "/")
	} else if tree == "repositories" {
		name += " (repository)"
	}
	sum := rows[name]
	rows[name] = client.Totals{Runs: sum.Runs + e.Runs, Bundles: sum.Bundles + e.Bundles, Objects: sum.Objects + e.Objects, Bytes: sum.Bytes + e.Bytes}
}

func (rows usageRows) table() table {
	t := newTable("NAME", "RUNS", "BUNDLES", "OBJECTS", "SIZE")
	largestFirst := func(a, b string) int { return cmp.Or(cmp.Compare(rows[b].Bytes, rows[a].Bytes), cmp.Compare(a, b)) }
	for _, name := range slices.SortedFunc(maps.Keys(rows), largestFirst) {
		row := rows[name]
		t.add(plain(name), plain(fmt.Sprint(row.Runs)), plain(fmt.Sprint(row.Bundles)), plain(fmt.Sprint(row.Objects)), plain(units.FormatSize(row.Bytes)))
	}
	return t
}
