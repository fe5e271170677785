package cli

import (
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/runner"
	"github.com/planstore/planstore/pkg/client"
)

const defaultRetryFor = 2 * time.Minute

// runFlags are those of every command that runs another.
type runFlags struct {
	*recordFlags
	retryFor *time.Duration
}

func addRunFlags(cmd *cobra.Command) *runFlags {
	f := &runFlags{recordFlags: addRecordFlags(cmd)}
	cmd.Flags().Var(optionalDuration{&f.retryFor}, "retry-for", "once the command has ended, keep trying a server that is away for this long (default 2m)")
	return f
}

func (f *runFlags) runner(r *remote, retryFor time.Duration) *runner.Runner {
	// A reader of our output who leaves must not end the run, nor change its exit code.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	run := &runner.Runner{API: r.api, Stdout: r.out, Stderr: r.errOut, Notef: r.notef, RetryFor: retryFor}
	run.Stdin, _ = r.in.(*os.File)
	if f.retryFor != nil {
		run.RetryFor = *f.retryFor
	}
	if r.asJSON {
		run.Stdout = r.errOut
	}
	return run
}

// toolFlags find the program to run, and where.
type toolFlags struct{ name, dir string }

func addToolFlags(cmd *cobra.Command) *toolFlags {
	f := &toolFlags{}
	cmd.Flags().StringVar(&f.name, "tool", "", "the `PROGRAM` to run, such as terragrunt (default: tofu, or else terraform)")
	cmd.Flags().StringVar(&f.dir, "dir", "", "the initialised `DIR` to run it in (default: the current one)")
	return f
}

func (f *toolFlags) checkDir() error {
	if info, err := os.Stat(f.dir); f.dir != "" && (err != nil || !info.IsDir()) {
		return usagef("--dir %s is not a directory: name the root module's", f.dir)
	}
	return nil
}

func (f *toolFlags) find() (runner.Tool, error) {
	if err := f.checkDir(); err != nil {
		return runner.Tool{}, err
	}
	tools, err := runner.FindTools(f.name, f.dir)
	if err != nil {
		return runner.Tool{}, err
	}
	return tools[0], nil
}

// target reads the argument of plan or apply. One that names no layer takes it
// from --dir.
func (f *toolFlags) target(arg string) (client.Ref, error) {
	ref, err := readForm.parse(arg)
	if strings.Contains(arg, "/") || arg == "" {
		return ref, err
	}
	if f.dir == "" {
		return client.Ref{}, usagef("%q names no layer: want NS/LAYER, or --dir PATH to name it after", arg)
	}
	layer, err := layerOf(f.dir)
	return client.Ref{Namespace: arg, Layer: layer}, err
}

// layerOf names a layer after its directory: live/prod/vpc is live.prod.vpc.
func layerOf(dir string) (string, error) {
	path := filepath.Clean(dir)
	if filepath.IsAbs(path) {
		current, err := os.Getwd()
		if err != nil {
			return "", err
		}
		path, _ = filepath.Rel(current, path) // Both are absolute.
	}
	if path == "." || !filepath.IsLocal(path) {
		return "", usagef("--dir %s is not below the current directory, so no layer can be named after it: run from the repository's root, or give NS/LAYER", dir)
	}
	name := strings.ReplaceAll(path, "/", ".")
	if _, err := (artifact.Namespace{}).Layer(name); err != nil {
		return "", usagef("--dir %s: %w; give NS/LAYER", dir, err)
	}
	return name, nil
}

// parseRun reads a flag's RUN[/ATTEMPT], which lies in ref's layer.
func parseRun(ref client.Ref, flag, value string) (client.Ref, error) {
	run, attempt, numbered := strings.Cut(value, "/")
	if _, err := artifact.ParseAttempt(attempt); run == "" || numbered && err != nil {
		return client.Ref{}, usagef("--%s %.80q: want RUN[/ATTEMPT], such as main-2 or main-2/0", flag, value)
	}
	return client.Ref{Namespace: ref.Namespace, Layer: ref.Layer, Run: run, Attempt: attempt}, nil
}

// withRun takes ref's run from a flag, if that is given.
func withRun(cmd *cobra.Command, ref client.Ref, flag string) (client.Ref, error) {
	given := cmd.Flags().Lookup(flag)
	switch {
	case !given.Changed:
		return ref, nil
	case ref.Run != "":
		return client.Ref{}, usagef("the argument names the run %s already: leave --%s out", ref.Run, flag)
	}
	return parseRun(ref, flag, given.Value.String())
}

// ownArgs is argsBetween for the arguments before any "--".
func ownArgs(n int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if dash := cmd.ArgsLenAtDash(); dash >= 0 {
			args = args[:dash]
		}
		return argsBetween(n, n)(cmd, args)
	}
}

// toolArgs is ownArgs(1), and refuses the flags with which the tools do nothing
// and exit with 0, since that would be recorded as a success.
func toolArgs(cmd *cobra.Command, args []string) error {
	if err := ownArgs(1)(cmd, args); err != nil {
		return err
	}
	for _, arg := range args[1:] {
		if slices.Contains([]string{"h", "help", "v", "version"}, runner.FlagName(arg)) {
			return fmt.Errorf("with %s the tool would not %s: run the tool itself for that", arg, cmd.Name())
		}
	}
	return nil
}

// explainToolFlag is for those who give the tool's flags to planstore.
func explainToolFlag(cmd *cobra.Command, err error) error {
	if strings.HasPrefix(err.Error(), "unknown ") {
		return fmt.Errorf("%w; the tool's own flags go after --", err)
	}
	return explainFlagError(cmd, err)
}
