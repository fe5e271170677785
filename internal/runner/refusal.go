package runner

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/planstore/planstore/internal/render"
	"github.com/planstore/planstore/pkg/client"
)

// Terms say which plan to apply, and on what conditions.
type Terms struct {
	// Plan may leave out the attempt, which is then the run's latest.
	Plan client.Ref
	// SHA256 pins plan.bin, in lower-case hexadecimal. It may be empty.
	SHA256 string
	// SameAs, unless it is zero, is a plan that this one must be the same as.
	SameAs client.Ref
	// Strict refuses where there would be a warning.
	Strict bool
	// Force applies in another workspace, and a plan that has been applied.
	Force bool
	// Wait is how long to wait for an approval.
	Wait time.Duration
}

// A Ground is the kind of a refusal. Pipelines may rely on it.
type Ground string

// The grounds. A refusal has the first that holds.
const (
	Mismatch       Ground = "mismatch"
	WrongWorkspace Ground = "workspace"
	Applied        Ground = "applied"
	Superseded     Ground = "superseded"
	Mocked         Ground = "mocked"
	NotSame        Ground = "not-same"
	NotApproved    Ground = "not-approved"
)

// A Refusal is the error of an apply that has run nothing and stored nothing.
type Refusal struct {
	Ground Ground
	// Reason names the cause and the next step.
	Reason string
}

func (r *Refusal) Error() string { return r.Reason }

// evidence is what is known of a plan that is about to be applied. A zero
// field is nothing against it.
type evidence struct {
	plan       client.Ref
	hasChanges bool
	mocked     bool

	// mismatch says how the plan's files and digests disagree, and uncompared why
	// plan.bin could not be compared with plan.json.
	mismatch, uncompared string
	// madeIn and selected are workspaces. Either may be unknown.
	madeIn, selected string

	standing
	approval client.Approval
	// notSame says why the plan is not known to be the same as Terms.SameAs.
	notSame []string
}

// A standing is what has happened in a layer since a plan was made.
type standing struct {
	appliedBy *client.PlanSource
	newer     *client.PlanSource
	outdated  bool
	applying  *client.PlanSource // of this plan or another
	// unread says why none of that is known.
	unread string
}

// judge decides whether a plan may be applied. If it may, it returns what to warn of.
func judge(e evidence, terms Terms) (warnings []string, refusal *Refusal) {
	refuse := func(ground Ground, format string, args ...any) {
		if refusal == nil {
			refusal = &Refusal{ground, fmt.Sprintf(format, args...)}
		}
	}
	// doubt refuses if firm, and otherwise warns.
	doubt := func(firm bool, ground Ground, cause, advice string) {
		if firm {
			refuse(ground, "%s; %s", cause, advice)
		} else {
			warnings = append(warnings, cause)
		}
	}
	strict := terms.Strict || e.approval.Protected

	if e.mismatch != "" {
		refuse(Mismatch, "%s", e.mismatch)
	}
	if e.uncompared != "" {
		doubt(terms.Strict, Mismatch, fmt.Sprintf("plan.bin of %s cannot be compared with the plan.json that reviewers see: %s", e.plan, e.uncompared),
			"--strict applies only what it can compare")
	}
	if e.madeIn != "" && e.selected != "" && e.madeIn != e.selected {
		doubt(!terms.Force, WrongWorkspace, fmt.Sprintf("%s was made in the workspace %q, and %q is selected", e.plan, e.madeIn, e.selected),
			"select the plan's, as with TF_WORKSPACE, or add --force")
	}
	if e.appliedBy != nil && e.hasChanges {
		doubt(!terms.Force, Applied, fmt.Sprintf("%s has been applied already, by %s", e.plan, nameOf(*e.appliedBy)),
			"plan again, or add --force to apply it a second time")
	}
	if e.newer != nil {
		doubt(strict, Superseded, fmt.Sprintf("%s is not the layer's latest plan, which is %s", e.plan, nameOf(*e.newer)), "apply that one, or plan again")
	}
	if e.applying != nil {
		doubt(strict, Superseded, fmt.Sprintf("the apply %s is running in this layer", nameOf(*e.applying)), "wait for it, and plan again")
	}
	if e.outdated {
		doubt(strict, Superseded, fmt.Sprintf("something else has been applied since %s was made, or may have been", e.plan), "plan again")
	}
	if e.unread != "" {
		doubt(terms.Strict, Superseded, fmt.Sprintf("cannot check whether %s has been applied or superseded: %s", e.plan, e.unread),
			"--strict applies only what it can check")
	}
	if e.mocked {
		doubt(strict, Mocked, fmt.Sprintf("%s was made from Terragrunt's mock outputs, which would reach real state", e.plan),
			"apply its dependencies, and plan again")
	}
	if len(e.notSame) > 0 {
		refuse(NotSame, "%s is not known to be the same as %s; review it, and apply it without --same-as\n%s", e.plan, terms.SameAs, strings.Join(e.notSame, "\n"))
	}
	if state := cmp.Or(e.approval.State, client.NotNeeded); !state.Allows() {
		refuse(NotApproved, "%s", strings.Join(ExplainApproval(e.plan, e.approval), "\n"))
	}
	if refusal != nil {
		return nil, refusal
	}
	return warnings, nil
}

// ExplainApproval says, in a few lines, why a plan may not be applied yet and
// what to do about it.
func ExplainApproval(plan client.Ref, approval client.Approval) []string {
	lines := []string{fmt.Sprintf("%s: %s", plan, render.ApprovalNotice(approval)), approval.Reason}
	for _, other := range approval.NotCarried {
		lines = append(lines, fmt.Sprintf("The approval of %s does not carry: %s", nameOf(other.PlanSource), strings.Join(other.Reasons, " ")))
	}
	if approval.State != client.Rejected {
		lines = append(lines, fmt.Sprintf("Approve it on its page, or with 'planstore approve %s'; 'apply --wait' waits for that.", plan))
	}
	return lines
}

func nameOf(source client.PlanSource) string { return fmt.Sprintf("%s/%d", source.Run, source.Attempt) }
