package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/planstore/planstore/internal/render"
	"github.com/planstore/planstore/pkg/client"
)

func diffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff NS/LAYER [FROM [TO]]",
		Short: "Say how two plans differ",
		Long: `Say which changes are new, gone or different between two plans, with secrets
masked. Each is RUN[/ATTEMPT] in the layer, or NS/LAYER/RUN[/ATTEMPT] in another.
TO defaults to the layer's latest plan, and FROM to the plan before TO.

The plans are the same only if their changes agree, hidden values included, and
so do their configuration, lock file, variables, backend and workspace.`,
		Example: `  planstore diff team-a/network
  planstore diff team-a/network main-2/0 main-2/1
  planstore diff team-a/network latest team-a/network-pr-41/latest --markdown`,
		Args: argsBetween(1, 3),
	}
	markdown := cmd.Flags().Bool("markdown", false, "print Markdown for a pull-request comment")
	exitCode := cmd.Flags().Bool("exit-code", false, "exit with 3 unless the plans are the same")
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		if r.asJSON && *markdown {
			return usagef("--json and --markdown are two formats; give only one")
		}
		layer, err := layerForm.parse(args[0])
		if err != nil {
			return err
		}
		sides := [2]client.Ref{layer, layer}
		for i, arg := range args[1:] {
			sides[i], err = parseSide(layer, arg)
			if err != nil {
				return err
			}
		}
		diff, err := r.api.DiffRefs(ctx, sides[0], sides[1])
		if err != nil {
			return err
		}
		from := sides[0].At(diff.From.Run, diff.From.Attempt).String()
		to := sides[1].At(diff.To.Run, diff.To.Attempt).String()
		view := render.NewDiff(diff)
		view.Facts = []render.Fact{{Label: "From", Value: from}, {Label: "To", Value: to}}
		switch {
		case r.asJSON:
			diff.Verdict, diff.Reasons = view.Verdict, view.Reasons
			r.printJSON(diff)
		case *markdown:
			r.write(view.Markdown(layer.Namespace+"/"+layer.Layer, fmt.Sprintf("planstore diff %s/%s %s %s", layer.Namespace, layer.Layer, from, to)))
		default:
			r.printPlan(view)
		}
		if *exitCode && view.Verdict != client.VerdictSame {
			return exitWith{code: exitAttention}
		}
		return nil
	}, layerForm.complete, completeRun, completeRun)
}

// parseSide reads FROM or TO.
func parseSide(layer client.Ref, arg string) (client.Ref, error) {
	switch parts := strings.Split(arg, "/"); {
	case arg == "":
		return layer, usagef("a run's name is empty: name the run, or leave the argument out")
	case slices.Contains(parts, "") || len(parts) > 4:
	case len(parts) > 2:
		return readForm.parse(arg)
	case len(parts) == 1 || parts[1] == client.Latest || strings.Trim(parts[1], "0123456789") == "":
		layer.Run, layer.Attempt, _ = strings.Cut(arg, "/")
		return layer, nil
	}
	return layer, usagef("%q: want RUN[/ATTEMPT], or NS/LAYER/RUN[/ATTEMPT] for another layer; RUN may be latest", arg)
}
