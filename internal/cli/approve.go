package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/planstore/planstore/internal/render"
	"github.com/planstore/planstore/pkg/api"
	"github.com/planstore/planstore/pkg/client"
)

var reviewForm = targetForm{3, 4}

func approveCommand() *cobra.Command {
	return reviewCommand(client.Approve, &cobra.Command{
		Short: "Approve a plan of a protected layer",
		Long: `Show a plan, ask, and approve it. The approval also counts for the layer's other
plans that do the same, until it expires or changes are applied.`,
		Example: `  planstore approve prod/database/main-7 --comment "The replica is unused"
  planstore approve prod/database/main-7 --withdraw`,
	})
}

func rejectCommand() *cobra.Command {
	return reviewCommand(client.Reject, &cobra.Command{
		Short: "Reject a plan of a protected layer",
		Long: `Show a plan, ask, and reject it. One rejection outweighs every approval but an
override, here and in the layer's other plans that do the same.`,
		Example: `  planstore reject prod/database/main-7 --comment "Reports still read from it"`,
	})
}

func reviewCommand(verdict client.ReviewVerdict, cmd *cobra.Command) *cobra.Command {
	cmd.Use = string(verdict) + " " + reviewForm.String()
	cmd.Args = argsBetween(1, 1)
	review := client.ReviewRequest{Verdict: verdict}
	cmd.Flags().StringVar(&review.Comment, "comment", "", "say why, in this `TEXT`")
	withdraw := cmd.Flags().Bool("withdraw", false, "take back your review of the plan")
	if verdict == client.Approve {
		cmd.Flags().BoolVar(&review.Override, "override", false, "approve alone, whoever made or rejected the plan; needs --comment and an admin")
	}
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask")
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		ref, err := reviewForm.parse(args[0])
		switch {
		case err != nil:
			return err
		case *yes && ref.Run == client.Latest:
			return usagef("latest may not be the plan that you have read: name the run, or leave --yes out")
		case *withdraw && review.Override:
			return usagef("give --withdraw or --override, not both")
		case review.Override && strings.TrimSpace(review.Comment) == "":
			return usagef("--override needs a --comment that says why")
		case len(review.Comment) > api.MaxComment:
			return usagef("--comment has %d bytes: want at most %d", len(review.Comment), api.MaxComment)
		case !*yes && (!r.inTerminal || r.asJSON):
			return usagef("the plan cannot be shown and asked about here: read it with 'planstore show --changes %s', and add --yes", args[0])
		case *withdraw:
			review.Verdict = client.Withdraw
		}
		return r.review(ctx, ref, review, !*yes)
	}, reviewForm.complete)
}

func (r *remote) review(ctx context.Context, ref client.Ref, review client.ReviewRequest, ask bool) error {
	// The digest comes first, so that the server refuses a review of a plan that
	// is replaced while it is being read.
	approval, err := r.api.Approval(ctx, ref)
	if err != nil {
		return err
	}
	ref = ref.At(approval.Run, approval.Attempt)
	review.Digest = approval.Digest
	if ask {
		if err := r.askAbout(ctx, ref, approval, review); err != nil {
			return err
		}
	}
	if approval, err = r.api.Review(ctx, ref, review); err != nil {
		return err
	}
	if r.asJSON {
		r.printJSON(approval)
		return nil
	}
	done := map[client.ReviewVerdict]string{client.Approve: "approved", client.Reject: "rejected", client.Withdraw: "withdrawn your review of"}
	r.printf("You have %s %s.", done[review.Verdict], ref)
	r.printApproval(approval)
	return nil
}

// askAbout shows a plan, and fails unless the person then confirms the review.
func (r *remote) askAbout(ctx context.Context, ref client.Ref, approval client.Approval, review client.ReviewRequest) error {
	if approval.Barred != "" && review.Verdict == client.Approve && !review.Override {
		return errors.New(approval.Barred)
	}
	if err := r.showForReview(ctx, ref); errors.Is(err, client.ErrUnavailable) || ctx.Err() != nil {
		return cmp.Or(err, ctx.Err())
	} else if err != nil {
		r.print(red.of(fmt.Sprintf("%s cannot be shown, and may do anything: %v", ref, err)))
	}
	r.print()
	r.printApproval(approval)
	verb := map[client.ReviewVerdict]string{client.Approve: "Approve", client.Reject: "Reject", client.Withdraw: "Withdraw your review of"}
	return r.confirm(ctx, fmt.Sprintf("%s %s?", verb[review.Verdict], ref), string(review.Verdict), "no review was given")
}

func (r *remote) showForReview(ctx context.Context, ref client.Ref) error {
	summary, err := r.api.Summary(ctx, ref)
	if err != nil {
		return err
	}
	changes, err := r.api.Changes(ctx, ref)
	if err != nil {
		return err
	}
	return r.show(ctx, ref, render.NewPlan(summary, &changes), false)
}

func (r *remote) printApproval(approval client.Approval) {
	r.print(bold.of(string(approval.State)+": "), plain(approval.Reason))
	var t table
	for _, review := range approval.Reviews {
		verdict := string(review.Verdict)
		if review.Override {
			verdict = "override"
		}
		t.add(plain("  "+verdict), plain(cmp.Or(review.Actor, review.By)), plain(fmt.Sprintf("on %s/%d", review.Run, review.Attempt)), plain(review.Comment))
	}
	r.printTable(t)
}
