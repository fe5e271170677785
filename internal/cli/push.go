package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/planstore/planstore/internal/plan"
	"github.com/planstore/planstore/pkg/client"
)

type pushOptions struct{ log, tool, dir string }

func pushCommand() *cobra.Command {
	form := targetForm{3, 4}
	cmd := &cobra.Command{
		Use:   "push " + form.String() + " PLANFILE",
		Short: "Upload a saved plan in all its forms",
		Long: `Run 'tofu show' or 'terraform show' on a saved plan, and upload pretty.plan,
plan.json, short.diff and plan.bin. Nothing is uploaded if show fails.
The attempt defaults to 0.`,
		Example: `  tofu plan -out plan.bin > plan.log
  planstore push team-a/network/run-1 plan.bin --log plan.log`,
		Args: argsBetween(2, 2),
	}
	var opts pushOptions
	cmd.Flags().StringVar(&opts.log, "log", "", "also upload `FILE` as run.log; - is standard input")
	cmd.Flags().StringVar(&opts.tool, "tool", "", "the `PROGRAM` that made the plan (default: tofu, then terraform)")
	cmd.Flags().StringVar(&opts.dir, "dir", "", "the initialised `DIR` to run show in (default: the plan's, then the current one)")
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		ref, err := parseUploadTarget(form, args[0])
		if err != nil {
			return err
		}
		ref.Attempt = cmp.Or(ref.Attempt, "0")
		return r.push(ctx, ref, args[1], opts)
	}, form.complete, completeFile)
}

func (r *remote) push(ctx context.Context, ref client.Ref, planFile string, opts pushOptions) error {
	if planFile == "-" {
		return usagef("show cannot read a plan from standard input: name the file")
	}
	// The log comes first: when it is piped in, its end says the plan is saved.
	inputs := map[client.Artifact]input{}
	if opts.log != "" {
		log, err := r.openInput(ctx, opts.log)
		if err != nil {
			return err
		}
		defer log.Close()
		inputs[client.RunLog] = log
	}
	saved, err := r.openInput(ctx, planFile)
	if err != nil {
		return err
	}
	defer saved.Close()
	inputs[client.PlanBin] = saved

	asJSON, pretty, err := showPlan(ctx, planFile, opts)
	if err != nil {
		return fmt.Errorf("nothing was uploaded: %w", err)
	}
	summary, err := plan.Summarize(ctx, func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(asJSON)), nil })
	if err != nil {
		return fmt.Errorf("nothing was uploaded: %s must be a plan saved with 'plan -out', but what show printed is %w", planFile, err)
	}
	if summary.Errored {
		r.notef("%s", erroredWarning)
	}
	short := fmt.Sprintf("Plan: %d to create, %d to update, %d to delete", summary.Add, summary.Change, summary.Destroy)
	for artifact, data := range map[client.Artifact][]byte{client.PlanJSON: asJSON, client.PrettyPlan: pretty, client.ShortDiff: []byte(short)} {
		inputs[artifact] = input{content: bytes.NewReader(data), size: int64(len(data))}
	}

	// Burrito's order: a plan can be applied only once it can be reviewed.
	var stored []transfer
	for _, artifact := range []client.Artifact{client.PrettyPlan, client.PlanJSON, client.ShortDiff, client.PlanBin, client.RunLog} {
		in, ok := inputs[artifact]
		if !ok {
			continue
		}
		done, err := r.put(ctx, ref, artifact, in)
		if err != nil && len(stored) > 0 {
			return fmt.Errorf("%s is incomplete, so push it again; %s: %w", ref, artifact, err)
		}
		if err != nil {
			return err
		}
		stored = append(stored, done)
	}
	if r.asJSON {
		r.printJSON(stored)
	} else {
		r.printf("%s", short)
	}
	return nil
}

// showPlan renders a saved plan. Only the program that made it can, and only in
// a directory that holds its providers, so each likely pair is tried.
func showPlan(ctx context.Context, planFile string, opts pushOptions) (asJSON, pretty []byte, err error) {
	if planFile, err = filepath.Abs(planFile); err != nil {
		return nil, nil, err
	}
	tools, err := findTools(opts.tool)
	if err != nil {
		return nil, nil, err
	}
	dirs := []string{opts.dir}
	if opts.dir == "" {
		current, _ := os.Getwd() // if it is gone, show says so
		dirs = slices.Compact([]string{filepath.Dir(planFile), current})
	} else if info, err := os.Stat(opts.dir); err != nil || !info.IsDir() {
		return nil, nil, usagef("--dir %s is not a directory: name the one where the plan was made", opts.dir)
	}

	var failures []error
	for _, dir := range dirs {
		for _, tool := range tools {
			if asJSON, err = runShow(ctx, tool, dir, "-json", planFile); err == nil {
				pretty, err = runShow(ctx, tool, dir, planFile)
				return asJSON, pretty, err
			}
			if ctx.Err() != nil {
				return nil, nil, ctx.Err()
			}
			failures = append(failures, err)
		}
	}
	return nil, nil, fmt.Errorf("%w\nGive --dir the directory where the plan was made, and --tool the program that made it", errors.Join(failures...))
}

// findTools returns absolute paths, since show runs in another directory.
func findTools(named string) ([]string, error) {
	names := []string{"tofu", "terraform"}
	if named != "" {
		names = []string{named}
	}
	var tools []string
	for _, name := range names {
		path, err := exec.LookPath(name)
		if err != nil {
			continue
		}
		if path, err = filepath.Abs(path); err != nil {
			return nil, err
		}
		tools = append(tools, path)
	}
	if len(tools) == 0 {
		return nil, fmt.Errorf("cannot find %s: put it on PATH, or give --tool its path", strings.Join(names, " or "))
	}
	return tools, nil
}

func runShow(ctx context.Context, tool, dir string, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, tool, append([]string{"show", "-no-color"}, args...)...)
	cmd.Dir = dir
	cmd.WaitDelay = 5 * time.Second // a provider may outlive it and hold the pipes
	out, err := cmd.Output()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok && len(failed.Stderr) > 0 {
		err = fmt.Errorf("%w\n%s", err, shorten(strings.TrimSpace(string(failed.Stderr)), 2000))
	}
	if err != nil {
		return nil, fmt.Errorf("%s show failed in %s: %w", filepath.Base(tool), dir, err)
	}
	return out, nil
}
