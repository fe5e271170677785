// Package runner runs a command as an attempt of a run. It passes the command's
// output and signals through, and keeps the attempt's record and live log on
// the server. Once the command has started, no failure to store them stops it.
package runner

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/planstore/planstore/pkg/client"
)

// A Runner runs commands against one server. A program that uses one must call
// [RunAsHelper] first.
type Runner struct {
	API *client.Client
	// Stdin goes to the command, and its output to Stdout and Stderr.
	Stdin          *os.File
	Stdout, Stderr io.Writer
	// Notef says one line to the user. It may be called from any goroutine.
	Notef func(format string, args ...any)
	// Begun, if set, is called once the attempt has its first record.
	Begun func(context.Context, client.Ref)
	// Upload, if set, sends each file in place of API.Put.
	Upload func(context.Context, client.Ref, File) (client.Receipt, error)
	// RetryFor is how long to go on trying a server that is away, once the
	// command has ended.
	RetryFor time.Duration
}

// A Job says where an attempt is stored, and what its record starts from.
type Job struct {
	// Ref may leave out the run, whose name is then made up, and the attempt,
	// which is then the run's next free one.
	Ref    client.Ref
	Record client.Record
}

// An Outcome is how a command ended.
type Outcome struct {
	// Ref is the attempt. It is zero if the server was never reached.
	Ref      client.Ref
	State    client.RunState
	ExitCode int
	// Approval is that of the plan that was made or applied. It is zero if the
	// server does not say.
	Approval client.Approval
}

// RunAsHelper returns at once, unless a Runner has started this process as its
// guard or as a stand-in for the tool. Then it does that work, and exits.
func RunAsHelper() {
	switch {
	case os.Args[0] == guardName:
		runGuard()
		os.Exit(0)
	case isStandIn():
		fmt.Fprintln(os.Stderr, "planstore:", runStandIn())
		os.Exit(1)
	}
}

// Exec runs any command. It returns an error only if the command did not run.
// With needRecord, it does not run while the server is away.
func (r *Runner) Exec(ctx context.Context, job Job, needRecord bool, argv []string) (Outcome, error) {
	tool := commandTool(argv[0])
	if tool.isKnown() {
		job.Record.Tool = tool.name
	}
	a := r.newAttempt(ctx, r.placer(job))
	defer a.close()
	var err error
	switch {
	case needRecord:
		err = a.announce(ctx)
	case job.Record.Action == client.KindApply:
		// A server that is only slow may yet refuse it.
		err = a.beginOrDefer(ctx, callTimeout)
	default:
		err = a.beginOrDefer(ctx, firstCallTimeout)
	}
	if err != nil {
		return Outcome{}, err
	}
	return a.exec(ctx, job.Record.Action, tool, argv[1:]), nil
}

// exec runs a command and ends its attempt.
func (a *attempt) exec(ctx context.Context, action client.Kind, tool Tool, args []string) Outcome {
	s := a.newStage(tool)
	defer s.close()
	code := a.run(ctx, s, args)
	state := client.Failed
	if code == 0 || code == exitChanges && action == client.KindPlan && s.detailsExitCode() {
		state = client.Succeeded
	}
	outcome, _ := a.end(state, new(s.exitCode(code)), nil) // end has told the user
	return outcome
}
