package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/planstore/planstore/internal/render"
	"github.com/planstore/planstore/internal/runner"
	"github.com/planstore/planstore/pkg/client"
)

type pushOptions struct {
	toolFlags
	*runFlags
	output         *resultFile
	log            string
	vars, varFiles []string
}

func pushCommand() *cobra.Command {
	form := targetForm{3, 4}
	cmd := &cobra.Command{
		Use:   "push " + form.String() + " PLANFILE",
		Short: "Upload a saved plan in all its forms",
		Long: `Run 'tofu show' or 'terraform show' on a saved plan, and upload pretty.plan,
plan.json, short.diff, plan.bin and a record. Nothing is uploaded if show fails.
The attempt defaults to 0, and whatever it holds is replaced. Where the server
does not allow that, the default is the next free attempt.`,
		Example: `  tofu plan -out plan.bin > plan.log
  planstore push team-a/network/run-1 plan.bin --log plan.log`,
		Args: argsBetween(2, 2),
	}
	var opts pushOptions
	cmd.Flags().StringVar(&opts.log, "log", "", "also upload `FILE` as run.log; - is standard input")
	cmd.Flags().StringVar(&opts.name, "tool", "", "the `PROGRAM` that made the plan (default: tofu, then terraform)")
	cmd.Flags().StringVar(&opts.dir, "dir", "", "the initialised `DIR` to run show in (default: the plan's, then the current one)")
	cmd.Flags().StringArrayVar(&opts.vars, "var", nil, "pass -var `NAME=VALUE` to show, as an encrypted plan needs; may be repeated")
	cmd.Flags().StringArrayVar(&opts.varFiles, "var-file", nil, "pass -var-file `FILE` to show; may be repeated")
	opts.runFlags = addRunFlags(cmd)
	opts.output = addResultFile(cmd)
	opts.addSpeculative(cmd)
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		ref, err := parseUploadTarget(form, args[0])
		if err != nil {
			return err
		}
		if err := cmp.Or(opts.checkDir(), opts.output.clear()); err != nil {
			return err
		}
		return r.push(ctx, ref, args[1], opts)
	}, form.complete, completeFile)
}

// respellVariables lets push take -var and -var-file as the tools spell them,
// which would otherwise be read as runs of one-letter flags.
func respellVariables(root *cobra.Command, args []string) []string {
	if cmd, _, err := root.Find(args); err != nil || cmd.Name() != "push" {
		return args
	}
	args = slices.Clone(args)
	for i, arg := range args {
		if name := runner.FlagName(arg); (name == "var" || name == "var-file") && !strings.HasPrefix(arg, "--") {
			args[i] = "-" + arg
		}
	}
	return args
}

func (r *remote) push(ctx context.Context, ref client.Ref, planFile string, opts pushOptions) error {
	if planFile == "-" {
		return usagef("show cannot read a plan from standard input: name the file")
	}
	record, err := opts.record(ctx, cmp.Or(opts.dir, "."))
	if err != nil {
		return err
	}
	var saved runner.Saved
	if saved.Vars, err = opts.variables(); err != nil {
		return err
	}
	// The log comes first: when it is piped in, its end says the plan is saved.
	if opts.log != "" {
		log, err := r.openInput(ctx, opts.log)
		if err != nil {
			return err
		}
		defer log.Close()
		if saved.Log, err = log.section(ctx); err != nil {
			return err
		}
	}
	file, err := r.openInput(ctx, planFile)
	if err != nil {
		return err
	}
	defer file.Close()
	if saved.Plan, err = file.section(ctx); err != nil {
		return err
	}
	if saved.Shown, err = showPlan(ctx, planFile, saved.Vars, opts.toolFlags); err != nil {
		return fmt.Errorf("nothing was uploaded: %w", err)
	}
	if saved.Summary.Errored {
		r.notef("%s", render.ErroredWarning)
	}

	var stored []transfer
	run := opts.runner(r, defaultRetryFor)
	run.Upload = func(ctx context.Context, ref client.Ref, file runner.File) (client.Receipt, error) {
		done, err := r.put(ctx, ref, file.Name, input{content: file.Content, size: file.Content.Size()})
		if err == nil {
			stored = append(stored, done)
		}
		return client.Receipt{Size: done.Size, SHA256: done.SHA256}, err
	}
	planned, err := run.Push(ctx, runner.Job{Ref: ref, Record: record}, saved)
	if err != nil {
		return err
	}
	res := r.planResult(planned)
	if r.asJSON {
		r.printJSON(stored)
	} else {
		if res.SHA256 != "" {
			r.printf("SHA-256: %s", res.SHA256)
		}
		r.printf("%s", planned.ShortDiff)
	}
	r.warnOfPlan(planned)
	return opts.output.write(r.console, res)
}

// section returns the input in a form that can be read again. A pipe that found
// no room in TMPDIR is kept in memory.
func (in input) section(ctx context.Context) (*io.SectionReader, error) {
	if file, ok := in.content.(io.ReaderAt); ok && in.size >= 0 {
		return io.NewSectionReader(file, 0, in.size), nil
	}
	var all bytes.Buffer
	err := interruptible(ctx, func() error {
		_, err := all.ReadFrom(in.content)
		return err
	})
	if err != nil {
		return nil, err
	}
	return io.NewSectionReader(bytes.NewReader(all.Bytes()), 0, int64(all.Len())), nil
}

func isNoRoute(err error) bool {
	p, ok := errors.AsType[*client.Problem](err)
	return ok && p.Code == client.CodeNoRoute
}

// variables returns the flags as the tools take them, from any directory.
func (opts pushOptions) variables() ([]string, error) {
	var vars []string
	for _, name := range opts.varFiles {
		path, err := filepath.Abs(name)
		if err != nil {
			return nil, err
		}
		vars = append(vars, "-var-file="+path)
	}
	for _, variable := range opts.vars {
		vars = append(vars, "-var", variable)
	}
	return vars, nil
}

// showPlan renders a saved plan. Only the program that made it can, and only in
// a directory that holds its providers, so each likely pair is tried.
func showPlan(ctx context.Context, planFile string, vars []string, opts toolFlags) (runner.Shown, error) {
	planFile, err := filepath.Abs(planFile)
	if err != nil {
		return runner.Shown{}, err
	}
	dirs := []string{opts.dir}
	if opts.dir == "" {
		current, _ := os.Getwd() // if it is gone, show says so
		dirs = slices.Compact([]string{filepath.Dir(planFile), current})
	}

	var failures []error
	for _, dir := range dirs {
		tools, err := runner.FindTools(opts.name, dir)
		if err != nil {
			return runner.Shown{}, err
		}
		for _, tool := range tools {
			shown, err := tool.Show(ctx, planFile, vars)
			if !errors.Is(err, runner.ErrShow) {
				return shown, err
			}
			failures = append(failures, err)
		}
	}
	err = errors.Join(failures...)
	switch {
	case errors.Is(err, runner.ErrShowNeedsMocks):
		return runner.Shown{}, err
	case errors.Is(err, runner.ErrShowNeedsVariables):
		return runner.Shown{}, fmt.Errorf("%w\nGive the -var and -var-file that the plan was made with, or set the same TF_VAR_ variables and TF_ENCRYPTION", err)
	}
	return runner.Shown{}, fmt.Errorf("%w\nGive --dir the directory where the plan was made, and --tool the program that made it", err)
}
