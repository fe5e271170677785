package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/planstore/planstore/pkg/client"
)

// maxStatusMarkdown keeps a table within what a pull request's comment holds.
const maxStatusMarkdown = 60_000

// statusHeadings has a column for running attempts only where there are some.
func statusHeadings(layers []client.LayerStatus) []string {
	headings := []string{"Layer", "State", "Plan", "Since", "Last apply", "Latest run", "Age"}
	if slices.ContainsFunc(layers, func(layer client.LayerStatus) bool { return len(layer.Running) > 0 }) {
		headings = append(headings, "Running")
	}
	return headings
}

func statusRow(layer client.LayerStatus) []span {
	counts, since := "-", "-"
	if plan := layer.Plan; plan != nil {
		counts = formatCounts(plan.Counts, plan.HasChanges)
		since = formatAge(plan.Since)
		if plan.Error != "" {
			counts = "?"
		}
	}
	lastApply := plain("-")
	if apply := layer.LastApply; apply != nil {
		lastApply = runStateSpan(apply.State)
		lastApply.text += " " + formatAge(apply.Time) + " ago"
		if apply.Inferred {
			lastApply.text += " (inferred)"
		}
	} else if layer.Incomplete {
		lastApply.text = "?"
	}
	if layer.Incomplete && since == "-" {
		since = "?"
	}
	state := layerStateSpan(layer)
	state.text += planCaveats(layer)
	return []span{
		plain(layer.Namespace + "/" + layer.Name), state, plain(counts), plain(since), lastApply,
		plain(cmp.Or(layer.LatestRun.Name, "?")), plain(formatAge(layer.LatestRun.Time)), runningSpan(layer.Running),
	}
}

// planCaveats says what holds for the latest plan although the state tells of something else.
func planCaveats(layer client.LayerStatus) (text string) {
	plan := layer.Plan
	if plan == nil {
		return ""
	}
	switch {
	case plan.Applied:
	case plan.Approval == client.Rejected:
		text = ", plan rejected"
	case plan.Approval == client.Approved:
		text = ", plan approved"
	case plan.Approval == client.Waiting && layer.State != client.StateAwaitingApproval:
		text = ", plan awaiting approval"
	}
	if plan.Outdated && layer.State != client.StateOutdated {
		text += ", plan outdated"
	}
	return text
}

func runningSpan(running []client.PlanSource) span {
	const most = 3
	var names []string
	for _, attempt := range running[:min(most, len(running))] {
		names = append(names, sourceName(attempt))
	}
	text := cmp.Or(strings.Join(names, ", "), "-")
	if len(running) > most {
		text += fmt.Sprintf(" and %d more", len(running)-most)
	}
	return cyan.of(text)
}

func layerStateSpan(layer client.LayerStatus) span {
	text := strings.ReplaceAll(string(layer.State), "-", " ")
	switch layer.State {
	case client.StateApplied:
		if layer.Plan != nil && layer.Plan.Inferred {
			text += " (inferred)"
		}
		return green.of(text)
	case client.StateFailed:
		if run := layer.LatestRun; run.Record == nil && run.Kind == client.KindFailed {
			text += " (inferred)"
		}
	case client.StateNoChanges:
		return green.of(text)
	case client.StateNoPlan:
		return faint.of(text)
	case client.StatePending, client.StateDrifted, client.StateOutdated:
		return yellow.of(text)
	case client.StateRunning:
		return cyan.of(text)
	}
	return red.of(text)
}

// formatCounts gives a plan's totals as "+1 ~0 -2", and says what else there is
// where three zeros would pass for a plan that does nothing.
func formatCounts(n client.Counts, hasChanges bool) string {
	text := fmt.Sprintf("+%d ~%d -%d", n.Add, n.Change, n.Destroy)
	if hasChanges && n.Add+n.Change+n.Destroy == 0 {
		text += " and other changes"
	}
	return text
}

// statusProblems says, for each layer in trouble, what its row cannot.
func statusProblems(layer client.LayerStatus) []string {
	var problems []string
	if layer.Plan != nil && layer.Plan.Error != "" {
		problems = append(problems, layer.Plan.Error)
	}
	if layer.State == client.StateOutdated {
		problems = append(problems, "something else has been applied since its latest plan, or may have been; plan again")
	}
	if layer.Error != "" {
		problems = append(problems, layer.Error)
	}
	if layer.Incomplete {
		problems = append(problems, "its history is still being read, so since and the last apply may be missing; ask again soon")
	}
	return problems
}

func (c *console) printStatus(layers []client.LayerStatus) {
	var headings []string
	for _, heading := range statusHeadings(layers) {
		headings = append(headings, strings.ToUpper(heading))
	}
	t := newTable(headings...)
	for _, layer := range layers {
		t.add(statusRow(layer)[:len(headings)]...)
	}
	c.printTable(t)
	for _, layer := range layers {
		for _, problem := range statusProblems(layer) {
			c.notef("%s/%s: %s", layer.Namespace, layer.Name, problem)
		}
	}
}

// printStatusMarkdown keeps every caveat in the text, since standard error does
// not go into a comment.
func (c *console) printStatusMarkdown(layers []client.LayerStatus, none string, partial bool) {
	if partial {
		c.write("> **Some namespaces could not be read, so this is incomplete.**\n\n")
	}
	if len(layers) == 0 {
		c.write(none + "\n")
		return
	}
	var rows, notes strings.Builder
	writeRow := func(cells []string) { rows.WriteString("| " + strings.Join(cells, " | ") + " |\n") }
	headings := statusHeadings(layers)
	writeRow(headings)
	rows.WriteString(strings.Repeat("|---", len(headings)) + "|\n")
	for i, layer := range layers {
		if rows.Len()+notes.Len() > maxStatusMarkdown {
			fmt.Fprintf(&notes, "- Left out for length: %s. See them with `planstore status`.\n", countOf(int64(len(layers)-i), "layer"))
			break
		}
		var cells []string
		for column, cell := range statusRow(layer)[:len(headings)] {
			text := printable(cell.text)
			switch headings[column] {
			case "Layer", "Plan", "Latest run", "Running":
				text = codeSpan(cell.text)
			}
			if cell.style == red {
				text = "**" + text + "**"
			}
			cells = append(cells, strings.ReplaceAll(text, "|", `\|`))
		}
		writeRow(cells)
		for _, problem := range statusProblems(layer) {
			fmt.Fprintf(&notes, "- %s: %s\n", cells[0], codeSpan(problem))
		}
	}
	c.write(rows.String())
	if notes.Len() > 0 {
		c.write("\n" + notes.String())
	}
}
