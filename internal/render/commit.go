package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/planstore/planstore/pkg/api"
)

// A CommitPlan is what is known of one layer's newest plan of a commit.
type CommitPlan struct {
	Attempt api.TimelineItem `json:"attempt"`
	// OthersRunning counts the layer's earlier plans of the commit that have not ended.
	OthersRunning int `json:"othersRunning,omitempty"`
	// Summary is nil if the attempt has no plan.json, or Error says why it cannot be read.
	Summary *api.Summary `json:"summary,omitempty"`
	// Changes is nil when attributes are not wanted.
	Changes *api.Changes `json:"changes,omitempty"`
	Error   string       `json:"error,omitempty"`
	// Approval is nil if it was not asked for, or ApprovalError says why it is unknown.
	Approval      *api.Approval `json:"approval,omitempty"`
	ApprovalError string        `json:"approvalError,omitempty"`
}

// NewestPlans picks each layer's newest plan, speculative or not, from a
// timeline, which has each layer's attempts newest first.
func NewestPlans(timeline []api.TimelineItem) []CommitPlan {
	var plans []CommitPlan
	places := map[string]int{}
	for _, item := range timeline {
		place, seen := places[item.Layer]
		switch {
		case item.Action != api.KindPlan:
		case !seen:
			places[item.Layer] = len(plans)
			plans = append(plans, CommitPlan{Attempt: item})
		case item.State == api.Running:
			plans[place].OthersRunning++
		}
	}
	return plans
}

// MayNeedApproval reports whether the plan's approval is worth asking for, once
// its Summary has been.
func (p CommitPlan) MayNeedApproval() bool {
	return p.Attempt.State == api.Succeeded && (p.Summary == nil || p.Summary.HasChanges)
}

// A Commit is the review of one commit's plans in every layer, ready to be drawn.
type Commit struct {
	// Headline is the totals, as sentences. Like the Warnings, it holds no tenant's text.
	Headline string   `json:"headline"`
	Warnings []string `json:"warnings"`
	// Totals add up the layers whose plans can be read.
	Totals api.Counts `json:"totals"`
	// Layers have changes or problems: those that destroy, then the others with
	// problems, then the rest.
	Layers []CommitLayer `json:"layers"`
	// Unchanged layers have a whole plan that does nothing, and no problem.
	Unchanged []CommitLayer `json:"unchanged"`
}

// A CommitLayer is one row of a Commit.
type CommitLayer struct {
	CommitPlan
	// Destroys is set if the plan deletes, replaces or forgets something.
	Destroys bool `json:"destroys"`
	// Problems say, in a few words each, why the counts are not the whole story.
	// Like Notes, they hold no tenant's text.
	Problems []string `json:"problems"`
	// Notes are the rest that a reviewer wants at a glance, such as the approval.
	Notes []string `json:"notes"`
	// Workspace is empty for the default one.
	Workspace string `json:"workspace,omitempty"`
	// Plan has no Sections if there is no Summary.
	Plan Plan `json:"-"`
}

// NewCommit lays out the plans that NewestPlans picked, once they are filled in.
func NewCommit(plans []CommitPlan) Commit {
	c := Commit{Warnings: []string{}, Layers: []CommitLayer{}, Unchanged: []CommitLayer{}}
	for _, p := range plans {
		layer := newCommitLayer(p)
		if len(layer.Problems) == 0 && !p.Summary.HasChanges && !p.Summary.Drifted {
			c.Unchanged = append(c.Unchanged, layer)
		} else {
			c.Layers = append(c.Layers, layer)
		}
		if p.Summary != nil {
			c.Totals = addCounts(c.Totals, p.Summary.Counts)
		}
	}
	order := func(a, b CommitLayer) int {
		return cmp.Or(a.rank()-b.rank(), cmp.Compare(a.Attempt.Layer, b.Attempt.Layer))
	}
	slices.SortFunc(c.Layers, order)
	slices.SortFunc(c.Unchanged, order)
	c.Headline = c.headline()
	c.warn(plans)
	return c
}

func newCommitLayer(p CommitPlan) CommitLayer {
	var record api.Record
	if p.Attempt.Record != nil {
		record = *p.Attempt.Record
	}
	layer := CommitLayer{CommitPlan: p, Problems: problemsOf(p, record), Notes: notesOf(p)}
	if record.Workspace != "default" {
		layer.Workspace = record.Workspace
	}
	if p.Summary != nil {
		layer.Destroys = p.Summary.Destroy > 0 || p.Summary.Forget > 0
		layer.Plan = NewPlan(*p.Summary, p.Changes)
	}
	return layer
}

func problemsOf(p CommitPlan, record api.Record) []string {
	problems := []string{}
	note := func(holds bool, text string) {
		if holds {
			problems = append(problems, text)
		}
	}
	switch state := p.Attempt.State; {
	case state == api.Succeeded:
		note(p.Summary == nil && p.Error == "", "no plan.json")
	case state == api.Running:
		note(true, "still running")
	case state == api.Lost:
		note(true, "lost")
	case record.Cancelled:
		note(true, "cancelled")
	default:
		note(true, "failed")
	}
	note(p.Error != "", "cannot be read")
	note(record.Mocked, "made from mock outputs")
	note(p.OthersRunning > 0, "another plan is still running")
	note(p.ApprovalError != "", "approval unknown")
	if s := p.Summary; s != nil {
		note(s.Errored, "errored part of the way")
		note(s.Partial && !s.Errored, "partial")
		note(s.Unexplained, "changes of an unknown kind")
		note(s.Replaced, "replaced after it was recorded")
		note(len(s.FailedChecks) > 0, CountOf(int64(len(s.FailedChecks)), "failed check"))
	}
	return problems
}

// notesOf words what the columns of adds, changes and destroys leave out.
func notesOf(p CommitPlan) []string {
	notes := []string{}
	count := func(n int, format string) {
		if n > 0 {
			notes = append(notes, fmt.Sprintf(format, n))
		}
	}
	if s := p.Summary; s != nil {
		count(s.Forget, "%d to forget")
		count(s.Invoke, "%d to invoke")
		count(s.Import, "%d to import")
		count(s.Move, "%d to move")
		count(len(s.Deferred), "%d deferred")
		if s.Counts == (api.Counts{}) && len(s.Outputs) > 0 {
			notes = append(notes, CountOf(int64(len(s.Outputs)), "output"))
		}
		if s.Drifted {
			count(len(s.Drift), "%d changed outside Terraform")
		}
	}
	if p.Changes != nil && p.Changes.Withheld != "" {
		notes = append(notes, "values withheld")
	}
	if p.Approval != nil {
		switch p.Approval.State {
		case api.NotNeeded:
		case api.Approved, api.Rejected:
			notes = append(notes, string(p.Approval.State))
		default:
			notes = append(notes, "needs approval")
		}
	}
	switch standing := p.Attempt.Standing; standing {
	case api.StandingApplied, api.StandingApplying, api.StandingSuperseded, api.StandingOutdated:
		notes = append(notes, string(standing))
	}
	return notes
}

func (l CommitLayer) rank() int {
	switch {
	case l.Destroys:
		return 0
	case len(l.Problems) > 0:
		return 1
	}
	return 2
}

// Counts words the layer's adds, changes and destroys. With no plan they are unknown, not zero.
func (l CommitLayer) Counts() [3]string {
	if l.Summary == nil {
		return [3]string{"?", "?", "?"}
	}
	return countCells(l.Summary.Counts)
}

// TotalCounts is Counts for all the layers.
func (c Commit) TotalCounts() [3]string { return countCells(c.Totals) }

func countCells(c api.Counts) [3]string {
	return [3]string{fmt.Sprint(c.Add), fmt.Sprint(c.Change), fmt.Sprint(c.Destroy)}
}

// Source is the plan's run and attempt, as commands take them.
func (l CommitLayer) Source() string { return fmt.Sprintf("%s/%d", l.Attempt.Run, l.Attempt.Attempt) }

func addCounts(a, b api.Counts) api.Counts {
	return api.Counts{
		Add: a.Add + b.Add, Change: a.Change + b.Change, Destroy: a.Destroy + b.Destroy,
		Import: a.Import + b.Import, Forget: a.Forget + b.Forget, Move: a.Move + b.Move, Invoke: a.Invoke + b.Invoke,
	}
}

func (c Commit) count(holds func(CommitLayer) bool) (n int) {
	for _, layer := range c.Layers {
		if holds(layer) {
			n++
		}
	}
	return n
}

func (c Commit) headline() string {
	all := CountOf(int64(len(c.Layers)+len(c.Unchanged)), "layer")
	switch {
	case len(c.Layers) == 0 && len(c.Unchanged) == 0:
		return "No plan records this commit."
	case len(c.Layers) == 0:
		return "No changes in " + all + "."
	}
	var kinds []string
	add := func(n int, kind string) {
		if n > 0 {
			kinds = append(kinds, fmt.Sprint(n, " ", kind))
		}
	}
	changed := c.count(func(l CommitLayer) bool { return l.Summary != nil && l.Summary.HasChanges })
	add(changed, "with changes")
	add(c.count(func(l CommitLayer) bool { return len(l.Problems) > 0 }), "with problems")
	add(c.count(func(l CommitLayer) bool { return l.Summary != nil && l.Summary.Drifted }), "changed outside Terraform")
	add(c.count(func(l CommitLayer) bool { return l.Approval != nil && !l.Approval.State.Allows() }), "not approved")
	add(len(c.Unchanged), "unchanged")
	text := all + ": " + strings.Join(kinds, ", ") + "."
	if changed > 0 {
		text += " " + Headline(api.Summary{Counts: c.Totals, HasChanges: true})
	}
	return text
}

func (c *Commit) warn(plans []CommitPlan) {
	if n := c.count(func(l CommitLayer) bool { return len(l.Problems) > 0 }); n > 0 {
		c.Warnings = append(c.Warnings, "The totals may not be all that this commit does: see the problems of "+CountOf(int64(n), "layer")+".")
	}
	var longest string
	for _, p := range plans {
		if p.Attempt.Record == nil {
			continue
		}
		commit := strings.ToLower(p.Attempt.Record.Commit)
		if strings.HasPrefix(commit, longest) {
			longest = commit
		} else if !strings.HasPrefix(longest, commit) {
			c.Warnings = append(c.Warnings, "These plans are of different commits that start alike. Name the commit in full.")
			return
		}
	}
}
