// Package render lays plans and diffs out for people. The terminal, Markdown
// and the pages all draw from its one model, a Plan.
//
// The strings in the model are tenants' text. Whoever draws them escapes them.
package render

import (
	"cmp"
	"fmt"
	"regexp"

	"github.com/planstore/planstore/pkg/api"
)

// A Plan is a plan, or the difference between two, ready to be drawn.
type Plan struct {
	// Headline is the totals, as a sentence.
	Headline string
	// Warnings are what a reviewer must know before trusting the rest. Like the
	// Headline, they hold none of the plan's own text.
	Warnings []string
	// Approval says that the plan may not be applied until it is approved, if that is so.
	Approval string
	// Verdict and Reasons are those of a comparison, as with an approved plan. A reason's names stand in backquotes.
	Verdict api.Verdict
	Reasons []string
	// Facts say where the plan comes from.
	Facts []Fact
	// Link is the address of the page that a comment ends with. It is not escaped.
	Link string
	// Sections leaves out those that are empty.
	Sections []Section
}

// A Fact is a labelled value, such as the commit.
type Fact struct{ Label, Value string }

// A Section is a list of items, the most dangerous first.
type Section struct {
	Kind  SectionKind
	Title string // empty for a plan's resources, if they come first
	Items []Item
}

// A SectionKind names a section. Its text serves as an anchor.
type SectionKind string

// The sections of a plan, and then those of a diff.
const (
	FailedChecks SectionKind = "checks"
	Resources    SectionKind = "resources"
	Actions      SectionKind = "actions"
	Outputs      SectionKind = "outputs"
	Deferred     SectionKind = "deferred"
	Drift        SectionKind = "drift"

	New       SectionKind = "new"
	Gone      SectionKind = "gone"
	Different SectionKind = "different"
)

// The warnings that are also given apart from a Plan.
const (
	ErroredWarning  = "Planning failed part of the way: this plan is incomplete and cannot be applied."
	MockedWarning   = "This plan was made from Terragrunt's mock outputs, which an apply would take for real values. Plan again once its dependencies are applied."
	replacedWarning = "A plan file was replaced after the run recorded it: this may not be the plan that was made. Plan again."
)

// NewPlan lays a plan out. changes is nil when attributes are not wanted.
func NewPlan(summary api.Summary, changes *api.Changes) Plan {
	p := Plan{Headline: Headline(summary)}
	p.warnOf("", api.Caveats{Errored: summary.Errored, Unexplained: summary.Unexplained, Partial: summary.Partial})
	if summary.Replaced {
		p.Warnings = append(p.Warnings, replacedWarning)
	}
	c := listedIn(summary)
	if changes != nil {
		drift := c.Drift
		c = *changes
		if c.Drift == nil { // an older server does not describe drift
			c.Drift = drift
		}
	}
	p.warnOfWithheld(c.Withheld)
	p.add(FailedChecks, "Failed checks", convert(c.FailedChecks, checkItem))
	title := ""
	if len(c.FailedChecks) > 0 {
		title = "Resources"
	}
	p.add(Resources, title, resourceItems(c.Resources))
	p.add(Actions, "Actions", convert(c.Actions, invocationItem))
	p.add(Outputs, "Outputs", convert(c.Outputs, outputItem))
	p.add(Deferred, "Deferred to a later plan", resourceItems(c.Deferred))
	p.add(Drift, "Changed outside Terraform", driftItems(c.Drift))
	return p
}

// AddRecord adds what the attempt's record says of the plan.
func (p *Plan) AddRecord(record api.Record) {
	for _, fact := range []Fact{{"Commit", record.Commit}, {"Branch", record.Branch}, {"Workspace", record.Workspace}, {"SHA-256", record.SHA256[api.PlanBin]}} {
		if fact.Value != "" {
			p.Facts = append(p.Facts, fact)
		}
	}
	if record.Mocked {
		p.Warnings = append(p.Warnings, MockedWarning)
	}
	if record.Speculative {
		p.Warnings = append(p.Warnings, "This plan is speculative: it is not to be applied.")
	}
	switch record.State {
	case api.Succeeded:
	case api.Running:
		p.Warnings = append(p.Warnings, "The run is still going, so this plan is not known to be whole.")
	case api.Lost:
		p.Warnings = append(p.Warnings, "The run was lost before it ended, so this plan is not known to be whole.")
	default:
		p.Warnings = append(p.Warnings, "The run failed, so this plan is not known to be whole.")
	}
}

// AddApproval adds where the plan stands with its reviewers.
func (p *Plan) AddApproval(approval api.Approval) {
	p.Approval = ApprovalNotice(approval)
	for _, review := range approval.Reviews {
		label := "Approved by"
		if review.Verdict == api.Reject {
			label = "Rejected by"
		}
		p.Facts = append(p.Facts, Fact{label, cmp.Or(review.Actor, review.By)})
	}
	for _, other := range approval.NotCarried {
		for _, reason := range other.Reasons {
			p.Reasons = append(p.Reasons, fmt.Sprintf("The approval of `%s/%d` does not carry: %s", other.Run, other.Attempt, reason))
		}
	}
}

// ApprovalNotice says what a plan waits for, or nothing if it may be applied. It
// holds none of the reviewers' own text.
func ApprovalNotice(approval api.Approval) string {
	switch approval.State {
	case "", api.NotNeeded, api.Approved:
		return ""
	case api.Rejected:
		return "This plan has been rejected, and cannot be applied."
	}
	return "These changes need " + CountOf(int64(max(approval.Needed, 1)), "approval") + " before they can be applied."
}

// ApplyCommand returns the command that applies the plan at ref, as its record describes it.
func ApplyCommand(ref string, record api.Record) string {
	command := "planstore apply " + ref
	if digest := record.SHA256[api.PlanBin]; digest != "" {
		command += " --sha256 " + digest
	}
	// Whoever stored the record chose this text, and somebody will paste it into a shell.
	if plainTool.MatchString(record.Tool) {
		command += " --tool " + record.Tool
	}
	return command
}

var plainTool = regexp.MustCompile(`^\w[\w.+-]*$`)

// listedIn returns what a summary lists, as changes without attributes.
func listedIn(s api.Summary) api.Changes {
	bare := func(r api.Resource) api.ResourceChange { return api.ResourceChange{Resource: r} }
	return api.Changes{
		Resources:    convert(s.Resources, bare),
		Drift:        convert(s.Drift, bare),
		Deferred:     convert(s.Deferred, bare),
		Outputs:      convert(s.Outputs, func(o api.Output) api.OutputChange { return api.OutputChange{Output: o} }),
		Actions:      convert(s.Actions, func(i api.Invocation) api.InvocationChange { return api.InvocationChange{Invocation: i} }),
		FailedChecks: convert(s.FailedChecks, func(c api.Check) api.CheckFailure { return api.CheckFailure{Check: c} }),
	}
}

func (p *Plan) add(kind SectionKind, title string, items []Item) {
	if len(items) > 0 {
		p.Sections = append(p.Sections, Section{kind, title, items})
	}
}

func (p *Plan) warnOf(prefix string, c api.Caveats) {
	if c.Errored {
		p.Warnings = append(p.Warnings, prefix+ErroredWarning)
	} else if c.Partial {
		p.Warnings = append(p.Warnings, prefix+"This plan is partial, as after -target: another must follow it.")
	}
	if c.Unexplained {
		p.Warnings = append(p.Warnings, prefix+"This plan says that it can be applied, but planstore sees nothing in it. Read pretty.plan before you apply it.")
	}
}

func (p *Plan) warnOfWithheld(reason string) {
	if reason != "" {
		p.Warnings = append(p.Warnings, reason)
	}
}

// Headline words a plan's totals as Terraform does.
func Headline(s api.Summary) string {
	text := fmt.Sprintf("%d to add, %d to change, %d to destroy", s.Add, s.Change, s.Destroy)
	if s.Import > 0 {
		text = fmt.Sprintf("%d to import, %s", s.Import, text)
	}
	if s.Forget > 0 {
		text += fmt.Sprintf(", %d to forget", s.Forget)
	}
	if s.Move > 0 {
		text += fmt.Sprintf(", %d to move", s.Move)
	}
	switch {
	case s.Errored:
		text = "Planning failed, with " + text + " so far."
	case s.Unexplained:
		text = "Plan: changes of an unknown kind."
	case s.HasChanges:
		text = "Plan: " + text + "."
	case s.Drifted:
		text = fmt.Sprintf("Changed outside Terraform: %d. An apply would record that in the state, and change nothing else.", len(s.Drift))
	case len(s.Drift) > 0:
		text = fmt.Sprintf("No changes, but for null against empty in the state of %s.", CountOf(int64(len(s.Drift)), "resource"))
	default:
		text = "No changes."
	}
	if s.Invoke > 0 {
		text += fmt.Sprintf(" Actions: %d to invoke.", s.Invoke)
	}
	if n := len(s.Deferred); n > 0 {
		text += fmt.Sprintf(" Deferred: %d.", n)
	}
	if n := len(s.FailedChecks); n > 0 {
		text += fmt.Sprintf(" Failed checks: %d.", n)
	}
	return text
}
