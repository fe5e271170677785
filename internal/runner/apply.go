package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/planstore/planstore/pkg/api"
	"github.com/planstore/planstore/pkg/client"
)

// maxApprovalPause is the longest time between two looks for an approval.
const maxApprovalPause = 20 * time.Second

// Apply fetches a plan, checks it, and runs the tool's apply command on it with
// args. It returns an error only if the tool did not run, and that is a
// [*Refusal] if the plan does not meet the terms.
func (r *Runner) Apply(ctx context.Context, job Job, terms Terms, tool Tool, args []string) (Outcome, error) {
	var outcome Outcome
	q, err := r.newInquiry(ctx, terms)
	if err == nil {
		outcome, err = q.apply(ctx, job, tool, args)
		outcome.Approval = q.approval
	}
	// The server has the last word, and may know more by now.
	switch {
	case errors.Is(err, client.ErrNotApproved):
		outcome.Approval = client.Approval{}
		err = &Refusal{NotApproved, err.Error()}
	case errors.Is(err, client.ErrSuperseded):
		err = &Refusal{Superseded, err.Error()}
	}
	if err != nil {
		return outcome, fmt.Errorf("nothing was applied: %w", err)
	}
	return outcome, nil
}

func (q *inquiry) apply(ctx context.Context, job Job, tool Tool, args []string) (Outcome, error) {
	if job.Ref.Run == q.run.Name {
		return Outcome{}, fmt.Errorf("%s is the plan's own run; give the apply another name", q.run.Name)
	}
	if tool.isEngine() {
		q.selected = call{Tool: tool}.workspace()
	}
	if err := q.awaitApproval(ctx); err != nil {
		return Outcome{}, err
	}
	s := q.newStage(tool)
	defer s.close()
	planFile, err := s.planFile()
	if err != nil {
		return Outcome{}, err
	}
	if err := q.examineFiles(ctx, s, planFile, args); err != nil {
		return Outcome{}, err
	}
	// That may have taken minutes, in which the layer may have moved on.
	if err := q.askServer(ctx); err != nil {
		return Outcome{}, err
	}
	warnings, refusal := judge(q.evidence, q.terms)
	if refusal != nil {
		return Outcome{}, refusal
	}
	for _, warning := range warnings {
		for line := range strings.SplitSeq("Warning: "+warning, "\n") {
			q.Notef("%s", line)
		}
	}
	q.noteGaps(job.Record.Commit, tool)

	job.Record = q.applyRecord(job.Record, tool)
	a := q.newAttempt(ctx, q.placer(job))
	defer a.close()
	// The record must come first: no change to infrastructure should start without
	// a trace, and on a protected layer its acceptance is the permission.
	if err := a.announce(ctx); isBarred(err) {
		return Outcome{}, err
	} else if err != nil {
		return Outcome{}, fmt.Errorf("the apply cannot be recorded: %w", err)
	}
	q.Notef("Applying %s, SHA-256 %s", q.plan, q.digests[client.PlanBin])
	code := a.run(ctx, s, slices.Concat([]string{"apply"}, args, []string{planFile}))
	state := client.Failed
	var files []File
	if code == 0 {
		state = client.Succeeded
		// Readers that know no records tell an apply by this file.
		files = append(files, inMemory(client.ShortDiff, []byte("Apply Successful")))
	}
	outcome, _ := a.end(state, &code, files) // end has told the user
	return outcome, nil
}

// awaitApproval returns once nothing that the server knows speaks against the
// plan. It waits, for Terms.Wait at most, only while an approval is all that is
// missing or the server is away. It holds no file, attempt or lock meanwhile.
func (q *inquiry) awaitApproval(ctx context.Context) error {
	deadline := time.Now().Add(q.terms.Wait)
	pauses := &backoff.ExponentialBackOff{InitialInterval: time.Second, Multiplier: 1.5, RandomizationFactor: 0.2, MaxInterval: maxApprovalPause}
	var compared bool
	var said string
	for {
		var err error
		if !compared {
			err = q.compareWithReviewed(ctx)
			compared = err == nil
		}
		if err == nil {
			err = q.askServer(ctx)
		}
		mayPass := errors.Is(err, client.ErrUnavailable)
		if _, refusal := judge(q.evidence, q.terms); err == nil && refusal != nil {
			err = refusal
			mayPass = refusal.Ground == NotApproved && q.approval.State == client.Waiting
		}
		left := time.Until(deadline)
		if !mayPass || left <= 0 {
			return err
		}
		if reason := err.Error(); said == "" || reason != said && !errors.Is(err, client.ErrUnavailable) {
			said = reason
			for line := range strings.SplitSeq(fmt.Sprintf("Waiting for up to %s: %s", left.Round(time.Second), reason), "\n") {
				q.Notef("%s", line)
			}
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(min(pauses.NextBackOff(), left)):
		}
	}
}

// noteGaps says what could not be checked, and is no reason to refuse.
func (q *inquiry) noteGaps(commit string, tool Tool) {
	switch {
	case q.record.SHA256[client.PlanBin] == "" && q.terms.SHA256 == "":
		q.Notef("Note: %s has no record of its digest, so nothing vouches for it. --sha256 would pin it.", q.plan)
	case q.record.Action == "":
		q.Notef("Note: %s has no record, so nothing but --sha256 vouches for it.", q.plan)
	}
	if commit != "" && q.record.Commit != "" && commit != q.record.Commit {
		q.Notef("Note: the plan was made at commit %s, and this is %s.", q.record.Commit, commit)
	}
	switch {
	case q.madeIn == "":
		q.Notef("Note: the workspace could not be checked, since neither the record nor plan.bin says which the plan was made in.")
	case q.selected == "":
		q.Notef("Note: the workspace could not be checked, since %s does not say which is selected.", tool.name)
	}
	if q.oldServer {
		q.Notef("Note: the server is too old to keep approvals, or to tell of any apply but the layer's last, so it could not check whether an earlier one used or outdated this plan.")
	}
}

// applyRecord completes the record of the plan's apply.
func (q *inquiry) applyRecord(record client.Record, tool Tool) client.Record {
	record.Action = client.KindApply
	record.Plan = &q.source
	record.SHA256 = q.digests
	record.Tool = fit(api.MaxTool, tool.name)
	record.Workspace = fit(api.MaxWorkspace, q.selected)
	record.Commit = cmp.Or(record.Commit, q.record.Commit)
	record.Branch = cmp.Or(record.Branch, q.record.Branch)
	return record
}
