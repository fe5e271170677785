package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/planstore/planstore/internal/render"
	"github.com/planstore/planstore/internal/runner"
	"github.com/planstore/planstore/pkg/client"
)

func planCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan {" + readForm.String() + " | NS --dir PATH} [-- ARGS...]",
		Short: "Run the tool's plan, and store it",
		Long: `Run 'tofu plan' or 'terraform plan' with ARGS, with a live log. Then store the
plan and its record, and print the run and the SHA-256 to apply it with.
A run's name is made up unless you give one; a run that exists gets a new attempt.
With no LAYER, the layer is named after --dir: live/vpc is live.vpc.
It exits with the tool's code, or with 1 if the plan could not be stored.`,
		Example: `  planstore plan team-a/network
  planstore plan team-a/network/pr-41 --speculative -- -var-file=prod.tfvars
  planstore plan team-a --dir live/vpc --run main-2 --tool terragrunt`,
		Args: toolArgs,
	}
	cmd.SetFlagErrorFunc(explainToolFlag)
	cmd.Flags().String("run", "", "the run's `NAME`, if the argument has none (default: made up)")
	toolFlags := addToolFlags(cmd)
	flags := addRunFlags(cmd)
	output := addResultFile(cmd)
	flags.addSpeculative(cmd)
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		if err := output.clear(); err != nil {
			return err
		}
		ref, err := toolFlags.target(args[0])
		if err == nil {
			ref, err = withRun(cmd, ref, "run")
		}
		switch {
		case err != nil:
			return err
		case ref.Run == client.Latest || ref.Attempt == client.Latest:
			return usagef("%s: latest is only for reading; name the run and the attempt", ref)
		case slices.ContainsFunc(args[1:], func(arg string) bool { return runner.FlagName(arg) == "out" }):
			return usagef("leave -out to planstore; 'planstore get NS/LAYER/RUN plan.bin -o FILE' fetches the plan")
		}
		record, err := flags.record(ctx, toolFlags.dir)
		if err != nil {
			return err
		}
		tool, err := toolFlags.find()
		if err != nil {
			return err
		}
		planned, err := r.linked(flags.runner(r, defaultRetryFor)).Plan(ctx, runner.Job{Ref: ref, Record: record}, tool, args[1:])
		if planned.State == "" {
			return err
		}
		res := r.planResult(planned)
		r.reportResult(res, "Plan")
		if planned.State == client.Succeeded && !r.asJSON {
			r.printPlanned(planned, record.Speculative, toolFlags.spell(tool))
		}
		r.warnOfPlan(planned)
		if err := errors.Join(err, output.write(r.console, res)); err != nil {
			// Whatever the cause, the code must not be the 2 of a plan with changes.
			return exitWith{exitFailure, err}
		}
		return exitAs(planned.ExitCode)
	}, readForm.complete)
}

func (r *remote) printPlanned(planned runner.Planned, speculative bool, toolFlags string) {
	t := table{{plain("Run:"), bold.of(planned.Ref.String())}, {plain("SHA-256:"), plain(planned.SHA256)}}
	if cmp.Or(planned.Workspace, "default") != "default" {
		t.add(plain("Workspace:"), plain(planned.Workspace))
	}
	if planned.HasChanges && !speculative && !planned.Mocked {
		t.add(plain("Apply:"), plain(fmt.Sprintf("planstore apply %s --sha256 %s %s", planned.Ref, planned.SHA256, toolFlags)))
	}
	if r.page != "" {
		t.add(plain("Page:"), plain(r.page))
	}
	r.print() // The tool may have left a line open.
	r.printf("%s", planned.ShortDiff)
	r.printTable(t)
}

// warnOfPlan says what stands between a new plan and its apply.
func (r *remote) warnOfPlan(planned runner.Planned) {
	if planned.Mocked {
		r.notef("%s", render.MockedWarning)
	}
	if state := planned.Approval.State; state != "" && !state.Allows() {
		for _, line := range runner.ExplainApproval(planned.Ref, planned.Approval) {
			r.notef("%s", line)
		}
	}
}

// spell returns the flags that find tool again, as a shell takes them.
func (f *toolFlags) spell(tool runner.Tool) string {
	flags := "--tool " + shellQuote(cmp.Or(f.name, tool.Name()))
	if f.dir != "" {
		flags += " --dir " + shellQuote(f.dir)
	}
	return flags
}

var bareWord = regexp.MustCompile(`^[\w./+:@-]+$`)

func shellQuote(word string) string {
	if bareWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
