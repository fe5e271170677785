package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/planstore/planstore/pkg/api"
	"github.com/planstore/planstore/pkg/client"
)

// A Planned is how a plan ended.
type Planned struct {
	Outcome
	ShortDiff string
	// These are set only for a plan that succeeded, and is stored.
	SHA256     string
	HasChanges bool
	Mocked     bool
	Workspace  string
}

// Plan runs the tool's plan command with args, and stores its log, the plan and
// its record. An error means that it did not run, or that a plan was made and
// could not be stored; a tool that fails is only an outcome.
func (r *Runner) Plan(ctx context.Context, job Job, tool Tool, args []string) (Planned, error) {
	s := r.newStage(tool)
	defer s.close()
	planFile, err := s.planFile()
	if err != nil {
		return Planned{}, err
	}

	job.Record.Action = client.KindPlan
	job.Record.Tool = fit(api.MaxTool, tool.name)
	a := r.newAttempt(ctx, r.placer(job))
	defer a.close()
	if tool.isEngine() {
		a.workspace.Store(new(call{Tool: tool}.workspace()))
	}
	if err := a.beginOrDefer(ctx, firstCallTimeout); err != nil {
		return Planned{}, err
	}
	code := a.run(ctx, s, slices.Concat([]string{"plan", "-out=" + planFile}, args))
	made, seen := s.callOn(planFile)
	if seen {
		a.workspace.Store(new(made.workspace()))
	}

	// A plan that failed half-way is saved too. It is worth storing, since it
	// names the secrets to mask in the log.
	var shown Shown
	saved, err := openSection(planFile)
	if err == nil {
		defer saved.Close()
		if !seen {
			r.Notef("Warning: Terragrunt did not take its tool from PATH, so planstore cannot hide ephemeral inputs or interrupt the tool directly. Name it in TG_TF_PATH, not in terraform_binary or --tf-path.")
		}
		// Asking the engine itself spares Terragrunt's dependencies and their mocks.
		shown, err = made.Show(ctx, planFile, made.variables())
	} else {
		err = fmt.Errorf("%s saved no plan: check that its backend supports 'plan -out'", tool.name)
	}

	state := client.Failed
	// Where Terragrunt's extra_arguments could not be seen, the plan has to speak.
	detailed := s.detailsExitCode() || !seen && err == nil && shown.Summary.HasChanges && !shown.Summary.Errored
	if code == 0 || code == exitChanges && detailed {
		state = client.Succeeded
	}
	code = s.exitCode(code)
	if err == nil && shown.Summary.Errored && state == client.Succeeded {
		err = errors.New("the tool reported success, but its plan is marked as errored; see its output")
	}
	switch {
	case err != nil && state == client.Failed:
		outcome, _ := a.end(state, &code, nil) // The tool's own failure comes first.
		return Planned{Outcome: outcome}, nil
	case err != nil:
		a.logf("%v", err)
		outcome, _ := a.end(client.Failed, &code, nil)
		return Planned{Outcome: outcome}, fmt.Errorf("the plan was not stored: %w", err)
	}
	planned, err := a.endPlan(state, &code, shown, saved.SectionReader)
	if err != nil && state == client.Succeeded {
		return planned, fmt.Errorf("the plan is not stored whole, so plan again: %w", err)
	}
	return planned, nil
}

// endPlan stores a plan that the tool has shown, with any more files after it.
func (a *attempt) endPlan(state client.RunState, code *int, shown Shown, saved *io.SectionReader, more ...File) (Planned, error) {
	if workspace := savedWorkspace(saved); workspace != "" {
		a.workspace.Store(&workspace)
	}
	outcome, err := a.end(state, code, append(shown.files(state, saved), more...))
	if err != nil {
		outcome.State = client.Failed
	}
	planned := Planned{Outcome: outcome, ShortDiff: shown.ShortDiff(outcome.State)}
	if outcome.State != client.Succeeded {
		return planned, err
	}
	record := a.record(state)
	planned.SHA256 = record.SHA256[client.PlanBin]
	planned.HasChanges = shown.Summary.HasChanges
	planned.Mocked = record.Mocked
	planned.Workspace = record.Workspace

	ctx, cancel := context.WithTimeout(a.ctx, callTimeout)
	defer cancel()
	planned.Approval, err = a.API.Approval(ctx, outcome.Ref)
	if err != nil && !isNoRoute(err) && !errors.Is(err, client.ErrForbidden) {
		a.Notef("Warning: cannot tell whether the plan needs approval: %v", err)
	}
	return planned, nil
}

// A section is an open file that can be read again and again.
type section struct {
	*io.SectionReader
	io.Closer
}

func openSection(path string) (section, error) {
	file, err := os.Open(path)
	if err != nil {
		return section{}, err
	}
	info, err := file.Stat()
	if err != nil {
		file.Close()
		return section{}, err
	}
	return section{io.NewSectionReader(file, 0, info.Size()), file}, nil
}
