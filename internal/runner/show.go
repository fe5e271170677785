package runner

import (
	"bytes"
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

	"github.com/planstore/planstore/internal/plan"
	"github.com/planstore/planstore/internal/render"
	"github.com/planstore/planstore/pkg/client"
)

// ErrShow is wrapped by the errors of the tool's show command, and one of the
// other two as well where the cause is known.
var (
	ErrShow               = errors.New("show failed")
	ErrShowNeedsVariables = fmt.Errorf("%w for want of the plan's variables or its encryption key", ErrShow)
	ErrShowNeedsMocks     = fmt.Errorf(`%w since a dependency has no outputs (apply it first, or add "show" to its mock_outputs_allowed_terraform_commands)`, ErrShow)
)

// A Shown is a saved plan in the forms that people read.
type Shown struct {
	JSON, Pretty []byte
	Summary      *client.Summary

	tool Tool
	// showArgs are those with which the tool could read the plan.
	showArgs []string
	// mocked is set if Terragrunt used mock outputs to show it.
	mocked bool
}

// Show renders the saved plan at an absolute path. vars are -var and -var-file
// arguments, which OpenTofu needs where they lead to an encryption key or a
// module's source. Other tools refuse them, so they are only a second try.
func (t Tool) Show(ctx context.Context, planFile string, vars []string) (Shown, error) {
	shown, err := t.showJSON(ctx, planFile, vars)
	if err != nil {
		return Shown{}, err
	}
	shown.Pretty, _, err = t.show(ctx, shown.showArgs...)
	return shown, err
}

// showJSON is Show without Pretty.
func (t Tool) showJSON(ctx context.Context, planFile string, vars []string) (Shown, error) {
	args := []string{planFile}
	asJSON, said, err := t.show(ctx, "-json", planFile)
	if errors.Is(err, ErrShow) && !errors.Is(err, ErrShowNeedsMocks) && len(vars) > 0 {
		args = append(slices.Clone(vars), planFile)
		asJSON, said, err = t.show(ctx, append([]string{"-json"}, args...)...)
	}
	if err != nil {
		return Shown{}, err
	}
	summary, err := plan.Summarize(ctx, func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(asJSON)), nil })
	if err != nil {
		return Shown{}, fmt.Errorf("%s must be a plan saved with 'plan -out', but what show printed is %w", filepath.Base(planFile), err)
	}
	return Shown{JSON: asJSON, Summary: summary, tool: t, showArgs: args, mocked: strings.Contains(said, mockWarning)}, nil
}

// show returns the command's standard output and standard error.
func (t Tool) show(ctx context.Context, args ...string) ([]byte, string, error) {
	cmd := t.query(ctx, append([]string{"show", "-no-color"}, args...)...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	said := strings.TrimSpace(stderr.String())
	if err == nil || ctx.Err() != nil {
		return out, said, ctx.Err()
	}
	if said != "" {
		err = fmt.Errorf("%w\n%s", err, lastLines(said, 2000))
	}
	dir, _ := filepath.Abs(t.dir) // only for the message
	return nil, said, fmt.Errorf("%s %w in %s: %w", t.name, blame(said), dir, err)
}

// askWorkspace has Terragrunt name the selected workspace, where the relay has
// not seen it. It returns nothing if that fails.
func (t Tool) askWorkspace(ctx context.Context) string {
	out, err := t.query(ctx, "run", "--", "workspace", "show").Output()
	if words := strings.Fields(string(out)); err == nil && len(words) == 1 {
		return words[0]
	}
	return ""
}

// query returns a command whose output is for us to read.
func (t Tool) query(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, t.path, args...)
	cmd.Dir = t.dir
	cmd.Env = t.env.
		without("TF_CLI_ARGS").               // They are meant for plan and apply, and show rejects most.
		with("TG_TF_FORWARD_STDOUT", "true"). // Or Terragrunt puts a prefix on each line.
		with("GITHUB_OUTPUT", os.DevNull)     // A wrapper may copy the plan there, secrets and all.
	cmd.WaitDelay = 5 * time.Second // A provider may outlive it and hold the pipes.
	return cmd
}

// blame finds the cause of a failure in what show has said.
func blame(said string) error {
	said = strings.ToLower(said)
	switch {
	case strings.Contains(said, "but detected no outputs"):
		return ErrShowNeedsMocks
	case strings.Contains(said, "variable"), strings.Contains(said, "crypt"):
		return ErrShowNeedsVariables
	}
	return ErrShow
}

// lastLines returns the whole lines among the last limit bytes of text. Half a
// line could hold half a secret, which would escape masking.
func lastLines(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	_, lines, _ := strings.Cut(text[len(text)-limit:], "\n")
	return lines
}

// files returns the plan's artifacts in Burrito's order. plan.bin comes last, so
// that a plan can be applied only once it can be reviewed.
func (s Shown) files(state client.RunState, saved *io.SectionReader) []File {
	return []File{
		inMemory(client.PrettyPlan, s.Pretty),
		inMemory(client.PlanJSON, s.JSON),
		inMemory(client.ShortDiff, []byte(s.ShortDiff(state))),
		{client.PlanBin, saved},
	}
}

// ShortDiff says in a line what the plan does. It has Burrito's wording, except
// where three zeros would pass for a plan that does nothing.
func (s Shown) ShortDiff(state client.RunState) string {
	sum := s.Summary
	if sum.Errored || state != client.Succeeded {
		return "Plan failed: it is incomplete, and cannot be applied"
	}
	if !sum.HasChanges || sum.Add+sum.Change+sum.Destroy > 0 {
		return fmt.Sprintf("Plan: %d to create, %d to update, %d to delete", sum.Add, sum.Change, sum.Destroy)
	}
	var parts []string
	count := func(n int, what string) {
		if n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, what))
		}
	}
	count(sum.Import, "to import")
	count(sum.Move, "to move")
	count(sum.Forget, "to forget")
	count(sum.Invoke, "to invoke")
	count(len(sum.Deferred), "deferred")
	if len(sum.Outputs) > 0 {
		parts = append(parts, render.CountOf(int64(len(sum.Outputs)), "output")+" to change")
	}
	if len(parts) == 0 {
		return "Plan: has changes, though none creates, updates or deletes"
	}
	return "Plan: " + strings.Join(parts, ", ")
}
