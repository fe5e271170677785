package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/planstore/planstore/internal/runner"
	"github.com/planstore/planstore/pkg/client"
)

// recordFlags say where a run came from.
type recordFlags struct {
	given  client.Record
	labels []string
}

func addRecordFlags(cmd *cobra.Command) *recordFlags {
	f := &recordFlags{}
	flags := cmd.Flags()
	flags.StringVar(&f.given.Commit, "commit", "", "record this `COMMIT` (default: from git, GitHub Actions or GitLab)")
	flags.StringVar(&f.given.Branch, "branch", "", "record this `BRANCH` (default: likewise)")
	flags.StringVar(&f.given.URL, "url", "", "record this `URL` of the job (default: from GitHub Actions or GitLab)")
	flags.StringArrayVar(&f.labels, "label", nil, "record a label, as `KEY=VALUE`; may be repeated")
	return f
}

func (f *recordFlags) addSpeculative(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.given.Speculative, "speculative", false, "mark the plan as not to be applied, as for a pull request")
}

// parse returns what the flags alone say.
func (f *recordFlags) parse() (client.Record, error) {
	record := f.given
	record.Labels = map[string]string{}
	for _, label := range f.labels {
		key, value, ok := strings.Cut(label, "=")
		if !ok || key == "" {
			return client.Record{}, usagef("--label %.40q: want KEY=VALUE", label)
		}
		record.Labels[key] = value
	}
	if err := record.CheckText(); err != nil {
		return client.Record{}, usageError(err)
	}
	return record, nil
}

// record adds what the pipeline, or the checkout at dir, says.
func (f *recordFlags) record(ctx context.Context, dir string) (client.Record, error) {
	record, err := f.parse()
	if err == nil {
		runner.FindOrigin(ctx, &record, dir)
	}
	return record, err
}

// A result is what plan, apply, exec and push tell a pipeline.
type result struct {
	Namespace string          `json:"namespace"`
	Layer     string          `json:"layer"`
	Run       string          `json:"run"`
	Attempt   int             `json:"attempt"`
	State     client.RunState `json:"state"`
	ExitCode  int             `json:"exitCode"`
	// These two are set only for a plan that succeeded.
	SHA256  string `json:"sha256,omitempty"`
	Changes *bool  `json:"changes,omitempty"`
	// Mocked is set for one that was made from Terragrunt's mock outputs.
	Mocked bool `json:"mocked,omitempty"`
	// Approval is that of the plan that was made or applied, if the server says.
	Approval client.ApprovalState `json:"approval,omitempty"`
	// These two are set only for an apply that was refused. It has no run.
	Refused runner.Ground `json:"refused,omitempty"`
	Reason  string        `json:"reason,omitempty"`
	// Page is set when the server has a public URL.
	Page string `json:"page,omitempty"`
}

func (r *remote) result(o runner.Outcome) result {
	attempt, _ := strconv.Atoi(o.Ref.Attempt) // the server has accepted it
	return result{Namespace: o.Ref.Namespace, Layer: o.Ref.Layer, Run: o.Ref.Run, Attempt: attempt, State: o.State, ExitCode: o.ExitCode,
		Approval: o.Approval.State, Page: r.page}
}

func (r *remote) planResult(planned runner.Planned) result {
	res := r.result(planned.Outcome)
	if planned.State == client.Succeeded {
		res.SHA256 = planned.SHA256
		res.Changes = &planned.HasChanges
		res.Mocked = planned.Mocked
	}
	return res
}

// reportResult ends the output of a command that ran another.
func (r *remote) reportResult(res result, what string) {
	if r.asJSON {
		r.printJSON(res)
	} else if res.Run != "" {
		r.notef("%s %s/%s/%s/%d %s.", what, res.Namespace, res.Layer, res.Run, res.Attempt, res.State)
	}
}

// A resultFile is where a result goes as KEY=VALUE lines, which a shell can
// source, and GitLab can take as a dotenv report.
type resultFile struct{ path string }

func addResultFile(cmd *cobra.Command) *resultFile {
	f := &resultFile{}
	cmd.Flags().StringVarP(&f.path, "output", "o", "", "write the run, its state and the rest of the result to `FILE`, as KEY=VALUE lines")
	return f
}

// clear comes first, so that no earlier result can pass for this one.
func (f *resultFile) clear() error {
	if f.path == "" {
		return nil
	}
	if err := os.WriteFile(f.path, nil, 0o666); err != nil {
		return fmt.Errorf("%w; give --output a file in a writable directory", err)
	}
	return nil
}

// write also adds the lines to a GitHub Actions step's outputs. That nobody
// asked for, so a failure there is only a warning.
func (f *resultFile) write(c *console, r result) error {
	lines := fmt.Sprintf("state=%s\n", r.State)
	if r.Run != "" {
		lines = fmt.Sprintf("run=%s\nattempt=%d\n", r.Run, r.Attempt) + lines
	}
	if r.Changes != nil {
		lines += fmt.Sprintf("sha256=%s\nchanges=%t\n", r.SHA256, *r.Changes)
	}
	if r.Mocked {
		lines += "mocked=true\n"
	}
	if r.Approval != "" {
		lines += fmt.Sprintf("approval=%s\n", r.Approval)
	}
	if r.Refused != "" {
		lines += fmt.Sprintf("refused=%s\n", r.Refused)
	}
	if r.Page != "" {
		lines += "page=" + r.Page + "\n"
	}
	if path := os.Getenv("GITHUB_OUTPUT"); path != "" {
		if err := appendTo(path, lines); err != nil {
			c.notef("Warning: cannot write to GITHUB_OUTPUT: %v", err)
		}
	}
	if f.path == "" {
		return nil
	}
	return appendTo(f.path, lines)
}

func appendTo(path, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}
