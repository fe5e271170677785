package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/planstore/planstore/pkg/client"
)

func rmCommand() *cobra.Command {
	form := targetForm{2, 3}
	cmd := &cobra.Command{
		Use:   "rm " + form.String() + " | NS --all",
		Short: "Delete a run, a whole layer or a whole namespace",
		Long: `Delete a run or a whole layer, or with --all a namespace and its git bundles.
It asks first on a terminal, and needs --yes elsewhere.`,
		Args: argsBetween(1, 1),
	}
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask")
	all := cmd.Flags().Bool("all", false, "delete the whole namespace NS, its git bundles included")
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		target := args[0]
		// "NS/$LAYER" with the variable unset must not pass for a namespace.
		switch isNamespace := target != "" && !strings.Contains(target, "/"); {
		case *all && isNamespace:
			return r.removeNamespace(ctx, target, *yes)
		case *all:
			return usagef("--all deletes a whole namespace; leave it out, or name only the namespace")
		case isNamespace:
			return usagef("%s is a whole namespace; name NS/LAYER[/RUN], or add --all to delete every run and git bundle in it", target)
		}
		ref, err := form.parse(target)
		switch {
		case err != nil:
			return err
		case ref.Run == client.Latest:
			return usagef("latest is only for reading; name the run, as 'planstore ls %s/%s' lists it", ref.Namespace, ref.Layer)
		}
		what := "run " + target
		if ref.Run == "" {
			what = "layer " + target + " and all its runs"
		}
		// The server answers a delete alike whether or not there was anything.
		_, err = r.api.Run(ctx, ref.Namespace, ref.Layer, ref.Run)
		absent := errors.Is(err, client.ErrNotFound)
		if !*yes {
			if err := r.confirm(ctx, "Delete "+what+"?", "delete", "nothing was deleted"); err != nil {
				return err
			}
		}
		if ref.Run == "" {
			err = r.api.DeleteLayer(ctx, ref.Namespace, ref.Layer)
		} else {
			err = r.api.DeleteRun(ctx, ref.Namespace, ref.Layer, ref.Run)
		}
		switch {
		case err != nil:
		case r.asJSON:
			r.printJSON(removal{target, absent})
		case absent:
			r.notef("Nothing to delete: %s does not exist.", target)
		default:
			r.printf("Deleted %s", what)
		}
		return err
	}, form.complete)
}

func (r *remote) removeNamespace(ctx context.Context, namespace string, yes bool) error {
	held, err := r.api.Usage(ctx, client.UsageOptions{Namespace: namespace}, nil)
	if err != nil {
		return err
	}
	what := fmt.Sprintf("namespace %s, with its %s and %s", namespace, countOf(held.Runs, "run"), countOf(held.Bundles, "git bundle"))
	if !yes {
		if err := r.confirm(ctx, "Delete "+what+"?", "delete", "nothing was deleted"); err != nil {
			return err
		}
	}
	if err := r.api.DeleteNamespace(ctx, namespace); err != nil {
		return err
	}
	switch absent := held.Objects+held.Skipped == 0; {
	case r.asJSON:
		r.printJSON(removal{namespace, absent})
	case absent:
		r.notef("Nothing to delete: %s does not exist.", namespace)
	default:
		r.printf("Deleted %s", what)
	}
	return nil
}

// A removal is what rm prints with --json.
type removal struct {
	Deleted string `json:"deleted"`
	Absent  bool   `json:"absent,omitempty"`
}

// confirm asks whether to do what verb says, and fails with the text declined if not.
func (c *console) confirm(ctx context.Context, question, verb, declined string) error {
	if !c.inTerminal {
		return usagef("there is no terminal to ask on: add --yes to %s", verb)
	}
	fmt.Fprint(c.errOut, printable(question), " [y/N] ")
	return interruptible(ctx, func() error {
		answer, _ := bufio.NewReader(c.in).ReadString('\n') // no answer is no
		answer = strings.ToLower(strings.TrimSpace(answer))
		if answer != "y" && answer != "yes" {
			return errors.New(declined)
		}
		return nil
	})
}
