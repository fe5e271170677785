package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/planstore/planstore/internal/render"
	"github.com/planstore/planstore/pkg/client"
)

func showCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show " + readForm.String(),
		Short: "Say what a plan does",
		Long: `Say what a plan does, destroys first, with its commit and the digest to pin
if its run recorded them. An omitted run or attempt means the latest plan.

With --commit, name only a namespace: it reviews that commit's newest plan in
each layer, speculative ones included.`,
		Example: `  planstore show team-a/network
  planstore show team-a/network --changes --markdown > comment.md
  planstore show team-a --commit 4f2a9c1 --changes --markdown > comment.md`,
		Args: argsBetween(1, 1),
	}
	withChanges := cmd.Flags().Bool("changes", false, "add each changed attribute, with secrets masked")
	markdown := cmd.Flags().Bool("markdown", false, "print Markdown for a pull-request comment")
	commit := cmd.Flags().String("commit", "", "review this `COMMIT`'s newest plan in each layer of a namespace")
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		if r.asJSON && *markdown {
			return usagef("--json and --markdown are two formats; give only one")
		}
		if cmd.Flags().Changed("commit") {
			return r.showCommit(ctx, args[0], *commit, *withChanges, *markdown)
		}
		ref, err := readForm.parse(args[0])
		if err != nil {
			return err
		}
		summary, err := r.api.Summary(ctx, ref)
		if err != nil {
			return err
		}
		// A plan that arrives now must not lend its values to these totals.
		ref = ref.At(summary.Run, summary.Attempt)
		var changes *client.Changes
		if *withChanges {
			found, err := r.api.Changes(ctx, ref)
			if err != nil {
				return err
			}
			changes = &found
		}

		switch {
		case r.asJSON && changes != nil:
			r.printJSON(changes)
		case r.asJSON:
			r.printJSON(summary)
		default:
			return r.show(ctx, ref, render.NewPlan(summary, changes), *markdown)
		}
		return nil
	}, readForm.complete)
}

// show prints a plan with what its record says, if it has one.
func (r *remote) show(ctx context.Context, ref client.Ref, view render.Plan, markdown bool) error {
	if markdown {
		view.Facts = []render.Fact{{Label: "Run", Value: ref.Run + "/" + ref.Attempt}}
	}
	record, err := r.api.Record(ctx, ref)
	if err == nil {
		view.AddRecord(record)
	} else if !errors.Is(err, client.ErrNotFound) && !isNoRoute(err) {
		return fmt.Errorf("read the record, which says whether the plan is whole: %w", err)
	}
	r.addApproval(ctx, ref, &view)
	if markdown {
		view.Link = r.pageURL(ctx, ref)
		r.write(view.Markdown(ref.Namespace+"/"+ref.Layer, "planstore show --changes "+ref.String()))
	} else {
		r.print(bold.of(ref.String()))
		r.printPlan(view)
	}
	return nil
}

// addApproval says whether the plan needs approval, or that this is not known.
func (r *remote) addApproval(ctx context.Context, ref client.Ref, view *render.Plan) {
	approval, err := r.api.Approval(ctx, ref)
	switch {
	case err == nil:
		view.AddApproval(approval)
	case !isNoRoute(err):
		view.Approval = "Whether this plan needs an approval could not be found out."
		r.notef("Cannot read the plan's approval: %v", err)
	}
}
