package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/planstore/planstore/internal/runner"
	"github.com/planstore/planstore/pkg/client"
)

// burritoRetryFor is short because Burrito holds the layer's lock until the pod
// ends, and its controller uploads the log in any case.
const burritoRetryFor = 30 * time.Second

var execForm = targetForm{2, 4}

type execFlags struct {
	*runFlags
	action, plan    string
	burrito, strict bool
}

func execCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "exec {" + execForm.String() + " --action plan|apply | --burrito} -- COMMAND...",
		Short: "Run any command with a record and a live log",
		Long: `Run a command as an attempt of a run, with a record and a live log. Its output
and signals pass through, and planstore exits with its code.

With --burrito, in a runner pod of Burrito's, the server, token, run, attempt,
commit and applied plan are found by themselves. If they cannot be, the command
runs anyway. An apply that the server refuses, for want of approval, runs nothing.`,
		Example: `  planstore exec team-a/network/destroy-7 --action apply -- tofu destroy -auto-approve
  planstore exec --burrito -- burrito runner start`,
	}
	var f execFlags
	cmd.Flags().StringVar(&f.action, "action", "", "what the command does: `plan|apply`")
	cmd.Flags().StringVar(&f.plan, "plan", "", "the `RUN/ATTEMPT` of the plan that an apply applies")
	cmd.Flags().BoolVar(&f.burrito, "burrito", false, "take the run from Burrito's runner pod")
	cmd.Flags().BoolVar(&f.strict, "strict", false, "run nothing unless the server has accepted the record")
	f.runFlags = addRunFlags(cmd)
	f.addSpeculative(cmd)
	conn := newConnection(cmd, []argCompleter{execForm.complete})

	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if dash := cmd.ArgsLenAtDash(); dash < 0 || dash == len(args) {
			return errors.New("no command: put it after --")
		}
		if f.burrito {
			return nil
		}
		return ownArgs(1)(cmd, args)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if f.burrito {
			outcome, err := f.execBurrito(cmd, conn, args)
			return cmp.Or(err, exitAs(outcome.ExitCode))
		}
		job, err := f.job(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		r, err := conn.remote(cmd)
		if err != nil {
			return err
		}
		outcome, err := f.runner(r, defaultRetryFor).Exec(cmd.Context(), job, f.strict, args[1:])
		if err != nil {
			return conn.advise(err)
		}
		r.reportResult(r.result(outcome), "Run")
		return exitAs(outcome.ExitCode)
	}
	return cmd
}

func (f *execFlags) job(ctx context.Context, target string) (runner.Job, error) {
	ref, err := parseUploadTarget(execForm, target)
	if err != nil {
		return runner.Job{}, err
	}
	record, err := f.record(ctx, "")
	record.Action = client.Kind(f.action)
	switch {
	case err != nil:
	case record.Action != client.KindPlan && record.Action != client.KindApply:
		err = usagef("say what the command does: --action plan or --action apply")
	case record.Speculative && record.Action != client.KindPlan:
		err = usagef("--speculative is for --action plan")
	case f.plan != "" && record.Action != client.KindApply:
		err = usagef("--plan is for --action apply")
	case f.plan != "":
		run, attempt, _ := strings.Cut(f.plan, "/")
		number, bad := strconv.ParseUint(attempt, 10, 31)
		record.Plan = &client.PlanSource{Run: run, Attempt: int(number)}
		if bad != nil {
			err = usagef("--plan %q: want RUN/ATTEMPT, such as main-2/0", f.plan)
		}
	}
	return runner.Job{Ref: ref, Record: record}, err
}

// execBurrito runs the command whatever is wrong with the rest, unless the server refuses it.
func (f *execFlags) execBurrito(cmd *cobra.Command, conn *connection, args []string) (runner.Outcome, error) {
	conn.server = cmp.Or(conn.server, os.Getenv("PLANSTORE_SERVER"), runner.BurritoServer())
	if cmp.Or(conn.tokenFile, conn.serviceAccount, os.Getenv("PLANSTORE_TOKEN_FILE"), os.Getenv("PLANSTORE_SERVICE_ACCOUNT")) == "" {
		conn.tokenFile = runner.BurritoTokenFile
	}
	kube := conn.cluster
	if conn.serviceAccount == "" {
		conn.cluster = cluster{} // It is for the TerraformRun, and mints nothing.
	}
	var misplaced error
	switch {
	case conn.server == "":
		misplaced = errors.New("BURRITO_DATASTORE_HOSTNAME is not set; --burrito is for the runner pods that Burrito makes")
	case cmd.ArgsLenAtDash() > 0 || f.action != "" || f.plan != "" || f.strict:
		misplaced = errors.New("--burrito finds the run by itself; leave out the target, --action, --plan and --strict")
	}
	record, badFlag := f.parse()
	r, unconnected := conn.remote(cmd)
	if unconnected == nil && conn.tokenFile != "" {
		// A token that is missing now will not come, so the pod need not wait for it.
		_, unconnected = conn.token(cmd.Context())
	}
	run := f.runner(r, burritoRetryFor)
	argv := args[cmd.ArgsLenAtDash():]
	if err := cmp.Or(misplaced, badFlag, unconnected); err != nil {
		return run.ExecUnrecorded(cmd.Context(), err, argv), nil
	}
	return run.ExecBurrito(cmd.Context(), record, kube.getRun, argv)
}
