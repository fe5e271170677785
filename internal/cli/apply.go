package cli

import (
	"context"
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/planstore/planstore/internal/runner"
	"github.com/planstore/planstore/pkg/client"
)

var hexDigest = regexp.MustCompile(`^[0-9a-f]{64}$`)

type applyFlags struct {
	pin, sameAs, run string
	strict, force    bool
	wait             *time.Duration
}

func applyCommand() *cobra.Command {
	form := targetForm{3, 4}
	cmd := &cobra.Command{
		Use:   "apply {" + form.String() + " | NS --dir PATH --plan RUN} [-- ARGS...]",
		Short: "Apply a stored plan",
		Long: `Fetch a plan and run 'tofu apply' or 'terraform apply' on it with ARGS, as a
run of its own with a live log. It exits with the tool's code.

Nothing runs, and it exits with 1, if the plan is speculative or did not succeed,
is not what its record, its plan.json or --sha256 says, was made in another
workspace, has been applied, or lacks an approval that it needs. It warns of a
plan that is superseded or was made from mock outputs.`,
		Example: `  planstore apply team-a/network/main-2 --sha256 "$sha256"
  planstore apply team-a --dir live/vpc --plan main-2 --tool terragrunt --strict --same-as pr-41`,
		Args: toolArgs,
	}
	cmd.SetFlagErrorFunc(explainToolFlag)
	var f applyFlags
	cmd.Flags().String("plan", "", "the plan's `RUN[/ATTEMPT]`, if the argument has none")
	cmd.Flags().StringVar(&f.pin, "sha256", "", "apply only a plan.bin with this digest, in `HEX`")
	cmd.Flags().StringVar(&f.sameAs, "same-as", "", "apply only a plan that does the same as that of `RUN[/ATTEMPT]`")
	cmd.Flags().BoolVar(&f.strict, "strict", false, "refuse a plan that is superseded, is made from mocks, or cannot be compared with its plan.json")
	cmd.Flags().BoolVar(&f.force, "force", false, "apply in another workspace than the plan's, or a second time")
	cmd.Flags().Var(optionalDuration{&f.wait}, "wait", "wait this long for an approval that the plan needs")
	cmd.Flags().StringVar(&f.run, "run", "", "the `NAME` of the apply's own run (default: made up)")
	toolFlags := addToolFlags(cmd)
	flags := addRunFlags(cmd)
	output := addResultFile(cmd)
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		if err := output.clear(); err != nil {
			return err
		}
		ref, err := toolFlags.target(args[0])
		if err != nil {
			return err
		}
		terms, err := f.terms(cmd, ref)
		if err != nil {
			return err
		}
		record, err := flags.record(ctx, toolFlags.dir)
		if err != nil {
			return err
		}
		tool, err := toolFlags.find()
		if err != nil {
			return err
		}
		job := runner.Job{Ref: client.Ref{Namespace: ref.Namespace, Layer: ref.Layer, Run: f.run}, Record: record}
		outcome, err := r.linked(flags.runner(r, defaultRetryFor)).Apply(ctx, job, terms, tool, args[1:])
		res := r.result(outcome)
		if refusal, ok := errors.AsType[*runner.Refusal](err); ok {
			res = result{Namespace: ref.Namespace, Layer: ref.Layer, State: "refused", ExitCode: exitFailure,
				Approval: res.Approval, Refused: refusal.Ground, Reason: refusal.Reason}
		} else if err != nil {
			return err
		}
		r.reportResult(res, "Apply")
		if err := output.write(r.console, res); err != nil {
			r.notef("Warning: %v", err)
		}
		return exitWith{res.ExitCode, err}
	}, form.complete)
}

// terms refuses a flag that is given and empty: an unset variable must not come
// to mean that nothing is checked.
func (f *applyFlags) terms(cmd *cobra.Command, ref client.Ref) (runner.Terms, error) {
	plan, err := withRun(cmd, ref, "plan")
	terms := runner.Terms{Plan: plan, SHA256: strings.ToLower(strings.TrimSpace(f.pin)), Strict: f.strict, Force: f.force}
	if f.wait != nil {
		terms.Wait = *f.wait
	}
	if err == nil && cmd.Flags().Changed("same-as") {
		terms.SameAs, err = parseRun(ref, "same-as", f.sameAs)
	}
	switch {
	case err != nil:
	case plan.Run == "":
		err = usagef("name the plan: want NS/LAYER/RUN[/ATTEMPT], or --plan RUN")
	case cmd.Flags().Changed("sha256") && !hexDigest.MatchString(terms.SHA256):
		err = usagef("--sha256 %.70q: want the 64 hexadecimal digits that plan or show printed", f.pin)
	case terms.SameAs.Run == client.Latest:
		err = usagef("--same-as latest may not be the plan that was reviewed: name its run")
	case plan.Run == client.Latest && terms.SHA256 == "" && terms.SameAs.Run == "":
		err = usagef("latest may not be the plan that was reviewed: name the run, or add --sha256 or --same-as")
	case f.run == client.Latest:
		err = usagef("--run latest: latest is only for reading; choose another name")
	}
	return terms, err
}
