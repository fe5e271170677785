package cli

import (
	"cmp"
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/planstore/planstore/pkg/client"
)

func diffCommand() *cobra.Command {
	return remoteCommand(&cobra.Command{
		Use:   "diff NS/LAYER [FROM [TO]]",
		Short: "Say how two runs' plans differ",
		Long: `Say which changes are new, gone or different between two runs' plans, with
secrets masked. TO defaults to the latest plan, and FROM to the plan before TO.`,
		Args: argsBetween(1, 3),
	}, func(ctx context.Context, r *remote, args []string) error {
		ref, err := layerForm.parse(args[0])
		if err != nil {
			return err
		}
		if slices.Contains(args, "") {
			return usagef("a run's name is empty: name the run, or leave the argument out")
		}
		var runs [2]string
		copy(runs[:], args[1:])
		diff, err := r.api.Diff(ctx, ref.Namespace, ref.Layer, runs[0], runs[1])
		switch {
		case err != nil:
		case r.asJSON:
			r.printJSON(diff)
		default:
			r.printDiff(ref, diff)
		}
		return err
	}, layerForm.complete, completeRun, completeRun)
}

func (c *console) printDiff(layer client.Ref, diff client.Diff) {
	c.print(bold.of("From "), plain(layer.At(diff.From.Run, diff.From.Attempt).String()))
	c.print(bold.of("To   "), plain(layer.At(diff.To.Run, diff.To.Attempt).String()))
	if diff.Same {
		c.printf("The plans do the same thing, sensitive values aside.")
		return
	}
	c.printf("Changes: %d new, %d gone, %d different.", len(diff.New), len(diff.Gone), len(diff.Different))
	if len(diff.New) > 0 {
		c.printSections([]changeSection{{"New", resourceItems(diff.New)}})
	}
	if len(diff.Gone) > 0 {
		c.printSections([]changeSection{{"Gone", resourceItems(diff.Gone)}})
	}
	if len(diff.Different) == 0 {
		return
	}

	pairs := slices.Clone(diff.Different)
	slices.SortStableFunc(pairs, func(a, b client.DiffPair) int {
		return cmp.Compare(lookOf(a.To.Action).rank, lookOf(b.To.Action).rank)
	})
	c.print()
	c.print(bold.of("Different"))
	for _, pair := range pairs {
		c.print(plain("  " + pair.Address))
		was, now := resourceItem(pair.From), resourceItem(pair.To)
		var sides table
		sides.add(plain("    was"), was.style.of(was.symbol), was.style.of(was.verb), faint.of(was.note))
		sides.add(plain("    now"), now.style.of(now.symbol), now.style.of(now.verb), faint.of(now.note))
		for i, line := range sides.columns() {
			c.print(line...)
			c.printAttributes([]changeItem{was, now}[i].attributes, "            ")
		}
	}
}
