// Package cli is the planstore command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/planstore/planstore/internal/service"
	"github.com/planstore/planstore/pkg/client"
)

const (
	exitFailure  = 1
	exitUsage    = 2
	exitNotFound = 4
)

// Main runs the command that os.Args names and returns its exit code. The
// first SIGINT or SIGTERM cancels the command's context; a second one kills.
func Main(version string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)

	root := rootCommand(version)
	started := false
	onStart(root, func() { started = true })
	root.SetArgs(respellVariables(root, os.Args[1:]))
	cmd, err := root.ExecuteContextC(ctx)
	chosen, hasCode := errors.AsType[exitWith](err)
	switch {
	case err == nil, hasCode && chosen.err == nil:
		return chosen.code
	case !started:
		// Whatever cobra refuses before a command runs is bad usage.
		err = usagef("%s; see '%s --help'", strings.Join(strings.Fields(err.Error()), " "), cmd.CommandPath())
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		err = errors.New("interrupted")
	}
	for i, line := range strings.Split(strings.TrimSpace(err.Error()), "\n") {
		prefix := "  "
		if i == 0 {
			prefix = "planstore: "
		}
		fmt.Fprintln(os.Stderr, prefix+printable(line))
	}
	if hasCode {
		return chosen.code
	}
	return exitCode(err)
}

func rootCommand(version string) *cobra.Command {
	root := &cobra.Command{
		Use:   "planstore",
		Short: "Keep Terraform and OpenTofu plans, logs and short diffs",
		Long: `Planstore keeps Terraform and OpenTofu plans, logs and short diffs.

Start with 'planstore serve'; the other commands find a local server by
themselves. They exit with 0 on success, 2 on bad usage, 4 when something is
not found, and 1 otherwise. Those that run a command exit with its code.`,
		Version:       version,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetVersionTemplate("planstore {{.Version}}\n")
	root.SetFlagErrorFunc(explainFlagError)
	// Without this, 'planstore --json ls' would take ls for the flag's value.
	root.Flags().Bool("json", false, "")
	root.Flags().Lookup("json").Hidden = true

	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	group("Run", planCommand(), applyCommand(), execCommand(), waitCommand(), approveCommand(), rejectCommand())
	group("Read", lsCommand(), getCommand(), logsCommand(), showCommand(), diffCommand(), statusCommand(), historyCommand(), findCommand(), uiCommand())
	group("Write", putCommand(), pushCommand(), rmCommand())
	group("Operate", serveCommand(version), doctorCommand(), keygenCommand(), gcCommand(), reindexCommand(), rewriteCommand(),
		verifyCommand(), duCommand(), copyCommand())
	root.AddCommand(whoamiCommand(), installCommand(), versionCommand(version))

	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		// By itself cobra answers an unknown shell with help and success.
		completion.Args = cobra.ArbitraryArgs
		completion.RunE = func(*cobra.Command, []string) error {
			return usagef("name a shell: planstore completion bash|zsh|fish|powershell")
		}
	}
	root.InitDefaultHelpCmd()
	if help, _, err := root.Find([]string{"help"}); err == nil {
		// And an unknown topic likewise.
		help.Args = func(_ *cobra.Command, topic []string) error {
			_, _, err := root.Find(topic)
			return err
		}
	}
	return root
}

func explainFlagError(_ *cobra.Command, err error) error {
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		flag := invalid.GetFlag()
		return fmt.Errorf("--%s: %w", flag.Name, service.ExplainValue(flag, invalid.GetValue(), invalid.Unwrap()))
	}
	return err
}

// onStart has cmd and every command under it call f just before it runs.
func onStart(cmd *cobra.Command, f func()) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			f()
			return run(cmd, args)
		}
	}
	for _, child := range cmd.Commands() {
		onStart(child, f)
	}
}

type badUsage struct{ error }

func (e badUsage) Unwrap() error { return e.error }

// usageError marks err as the caller's mistake, which exits with 2.
func usageError(err error) error { return badUsage{err} }

func usagef(format string, args ...any) error { return usageError(fmt.Errorf(format, args...)) }

func exitCode(err error) int {
	_, usage := errors.AsType[badUsage](err)
	switch {
	case usage, errors.Is(err, client.ErrInvalid):
		return exitUsage
	case errors.Is(err, client.ErrNotFound):
		return exitNotFound
	}
	return exitFailure
}

// argsBetween is cobra.RangeArgs with a message that shows what is wanted.
func argsBetween(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return fmt.Errorf("too few arguments: want %s", cmd.Use)
		case len(args) > most:
			return fmt.Errorf("unexpected argument %q: want %s", args[most], cmd.Use)
		}
		return nil
	}
}

func versionCommand(version string) *cobra.Command {
	cmd := &cobra.Command{
		Use:               "version",
		Short:             "Print this program's version",
		Args:              argsBetween(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		con := newConsole(cmd)
		platform := runtime.GOOS + "/" + runtime.GOARCH
		if *asJSON {
			con.printJSON(map[string]string{"version": version, "go": runtime.Version(), "platform": platform})
		} else {
			con.printf("planstore %s (%s, %s)", version, runtime.Version(), platform)
		}
		return con.err
	}
	return cmd
}
