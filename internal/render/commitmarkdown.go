package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

const (
	// maxCommitTable and maxUnchangedLine leave a comment room for some changes.
	maxCommitTable   = 40_000
	maxUnchangedLine = 6_000
)

// Markdown words c for one pull-request comment, under a title and above a
// footer, which is Markdown. If it does not all fit, the comment says what is
// left out and names the command that shows it.
func (c Commit) Markdown(title, command, footer string) string {
	var b strings.Builder
	fmt.Fprintf(&b, "### %s\n\n", CodeSpan(title))
	for _, warning := range c.Warnings {
		fmt.Fprintf(&b, "> **%s**\n\n", warning)
	}
	fmt.Fprintf(&b, "**%s**\n", c.Headline)
	c.writeTable(&b, command)
	c.writeUnchanged(&b)

	// Titles and folds take room too, and which there are depends on what is chosen.
	limit := maxMarkdown - b.Len() - len(footer)
	room := limit
	changes := c.changesIn(room, command)
	for len(changes) > limit && room > 0 {
		room -= max((len(changes)-limit)/2, limit/100)
		changes = c.changesIn(room, command)
	}
	return b.String() + changes + footer
}

// writeTable gives room first to the layers with problems, since nothing else shows those.
func (c Commit) writeTable(b *strings.Builder, command string) {
	if len(c.Layers) == 0 {
		return
	}
	rows := make([]string, len(c.Layers))
	room := maxCommitTable
	for _, troubled := range []bool{true, false} {
		for i, layer := range c.Layers {
			if row := layer.row(); (len(layer.Problems) > 0) == troubled && len(row) <= room {
				rows[i] = row
				room -= len(row)
			}
		}
	}
	totals := c.TotalCounts()
	b.WriteString("\n| Layer | Add | Change | Destroy | Notes | Run |\n|---|--:|--:|--:|---|---|\n")
	b.WriteString(strings.Join(rows, ""))
	fmt.Fprintf(b, "| **Total** | %s | | |\n", strings.Join(totals[:], " | "))

	var left Commit
	for i, layer := range c.Layers {
		if rows[i] == "" {
			left.Layers = append(left.Layers, layer)
		}
	}
	if len(left.Layers) > 0 {
		fmt.Fprintf(b, "\n**Left out of the table for length: %s, of which %d destroy and %d have problems.** See them with %s.\n",
			CountOf(int64(len(left.Layers)), "layer"),
			left.count(func(l CommitLayer) bool { return l.Destroys }),
			left.count(func(l CommitLayer) bool { return len(l.Problems) > 0 }), CodeSpan(command))
	}
}

func (l CommitLayer) row() string {
	counts := l.Counts()
	if l.Summary != nil && l.Summary.Destroy > 0 {
		counts[2] = "**" + counts[2] + "**"
	}
	notes := append(convert(l.Problems, func(text string) string { return "**" + text + "**" }), l.Notes...)
	cells := slices.Concat([]string{l.markdownName()}, counts[:], []string{strings.Join(notes, ", "), CodeSpan(l.Source())})
	// A bar ends a cell even within code.
	cells = convert(cells, func(cell string) string { return strings.ReplaceAll(cell, "|", "¦") })
	return "| " + strings.Join(cells, " | ") + " |\n"
}

func (l CommitLayer) markdownName() string {
	if l.Workspace == "" {
		return CodeSpan(l.Attempt.Layer)
	}
	return CodeSpan(l.Attempt.Layer) + " in workspace " + CodeSpan(l.Workspace)
}

func (c Commit) writeUnchanged(b *strings.Builder) {
	if len(c.Unchanged) == 0 {
		return
	}
	var names []string
	size := 0
	for _, layer := range c.Unchanged {
		name := layer.markdownName()
		size += len(name) + len(", ")
		if size > maxUnchangedLine {
			names = append(names, fmt.Sprintf("and %d more", len(c.Unchanged)-len(names)))
			break
		}
		names = append(names, name)
	}
	fmt.Fprintf(b, "\nUnchanged: %s.\n", strings.Join(names, ", "))
}

// changesIn words the changes of all the layers in about so much room. They
// share it as one plan's do, so that one layer's creates cannot crowd out
// another's destroy.
func (c Commit) changesIn(room int, command string) string {
	type titled struct {
		title string
		heads []*part
	}
	var sections []titled
	var all []*part
	for _, layer := range c.Layers {
		for _, s := range layer.Plan.Sections {
			section := titled{title: layer.markdownName() + ": " + cmp.Or(s.Title, "Resources")}
			for _, item := range s.Items {
				head := newPart(s.Kind, item)
				section.heads = append(section.heads, head)
				all = append(append(all, head), head.children...)
			}
			sections = append(sections, section)
		}
	}
	choose(all, room)
	var b strings.Builder
	for _, s := range sections {
		writeSection(&b, s.title, s.heads)
	}
	if left := describeLeftOut(all); left != "" {
		fmt.Fprintf(&b, "\nLeft out for length: %s. See them with %s.\n", left, CodeSpan(command))
	}
	return b.String()
}
