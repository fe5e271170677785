package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/planstore/planstore/pkg/api"
)

const (
	// maxMarkdown leaves room in the 65,536 characters of a GitHub comment.
	maxMarkdown = 60_000
	// maxCodeSpan and maxCodeLine are where a name and a line of a diff are cut.
	maxCodeSpan = 300
	maxCodeLine = 1000
	// maxCommand has room for a diff of the longest names.
	maxCommand = 2000
	// maxBound is how many lines that force a replacement are never cut from an item.
	maxBound = 3
	maxFacts = 16
	// maxAttribute is the most of a comment that one attribute takes.
	maxAttribute = 12_000
	// An item with more lines than foldLines is folded, and so are the items of
	// a section after the first foldItems.
	foldLines = 25
	foldItems = 20
	// blockCost and foldCost are at least what a code block and a fold add.
	blockCost = 24
	foldCost  = 72
)

// Markdown words p for a pull-request comment, under a title. If it does not
// all fit, the comment says what is left out and names the command that shows it.
func (p Plan) Markdown(title, command string) string {
	return p.MarkdownWithin(maxMarkdown, title, command)
}

// MarkdownWithin is Markdown in at most limit bytes, unless the lines before
// the first change take more than that.
func (p Plan) MarkdownWithin(limit int, title, command string) string {
	head := p.markdownHead(title)
	// What surrounds the parts depends on which are chosen, so it is measured.
	for room := limit - len(head); ; {
		text := head + p.markdownBody(room, command)
		if len(text) <= limit || room <= 0 {
			return text
		}
		room -= len(text) - limit + blockCost + foldCost
	}
}

func (p Plan) markdownHead(title string) string {
	var b strings.Builder
	fmt.Fprintf(&b, "### %s\n\n", CodeSpan(title))
	for _, warning := range p.Warnings {
		fmt.Fprintf(&b, "> **%s**\n\n", Printable(warning))
	}
	fmt.Fprintf(&b, "**%s**\n", p.Headline)
	if len(p.Reasons) > 0 {
		b.WriteString("\n")
	}
	for i, reason := range p.Reasons {
		if b.Len() > maxMarkdown/4 {
			fmt.Fprintf(&b, "- and %s\n", CountOf(int64(len(p.Reasons)-i), "more reason"))
			break
		}
		fmt.Fprintf(&b, "- %s\n", markdownSentence(reason))
	}
	if p.Approval != "" {
		fmt.Fprintf(&b, "\n> **%s**\n", p.Approval)
	}
	if len(p.Facts) > 0 {
		facts := convert(p.Facts[:min(len(p.Facts), maxFacts)], func(f Fact) string { return f.Label + " " + CodeSpan(f.Value) })
		fmt.Fprintf(&b, "\n%s\n", strings.Join(facts, " · "))
	}
	return b.String()
}

// markdownSentence keeps what stands in backquotes from being markup.
func markdownSentence(sentence string) string {
	pieces := strings.Split(sentence, "`")
	for i, piece := range pieces {
		if i%2 == 1 {
			pieces[i] = CodeSpan(piece)
		} else {
			pieces[i] = Printable(piece)
		}
	}
	return strings.Join(pieces, "")
}

func (p Plan) markdownBody(room int, command string) string {
	var all []*part
	sections := convert(p.Sections, func(s Section) []*part {
		return convert(s.Items, func(item Item) *part {
			head := newPart(s.Kind, item)
			all = append(append(all, head), head.children...)
			return head
		})
	})
	choose(all, room)
	var b strings.Builder
	for i, heads := range sections {
		writeSection(&b, p.Sections[i].Title, heads)
	}
	if left := describeLeftOut(all); left != "" {
		fmt.Fprintf(&b, "\nLeft out for length: %s. See them with %s.\n", left, codeSpanWithin(command, maxCommand))
	}
	if p.Link != "" {
		fmt.Fprintf(&b, "\n[Open this plan in planstore](%s)\n", p.Link)
	}
	return b.String()
}

// A part is what a comment has or lacks as a whole: an item's line, or one of
// its attributes.
type part struct {
	text     string
	priority priority
	parent   *part
	children []*part
	chosen   bool
	lines    int // of an attribute, or of an item's chosen attributes
	fence    int // the backticks that it takes to enclose those
}

// Parts get room in this order.
type priority int

const (
	dangerousItem priority = iota
	replacedItem
	forcingAttribute
	updatedItem
	updatedAttribute
	otherItem
	replacedAttribute
	otherAttribute
	driftedAttribute
	destroyedAttribute
	unchangedCount
	// boundAttribute is a line that forces a replacement. It comes with its item.
	boundAttribute
)

func newPart(section SectionKind, item Item) *part {
	verb := "**" + item.Verb + "**"
	if item.Tone == ToneUnknown {
		verb = CodeSpan(item.Verb)
	}
	head := &part{text: "- " + strings.TrimSpace(item.Side+" "+verb) + " " + CodeSpan(item.Address), priority: otherItem}
	if len(item.Notes) > 0 {
		head.text += " (" + CodeSpan(strings.Join(item.Notes, "; ")) + ")"
	}
	head.text += "\n"

	rest := otherAttribute
	switch {
	case section == Drift, section == Deferred:
		rest = driftedAttribute
	case section == Outputs:
	case item.Action == api.ActionDelete, item.Action == api.ActionForget:
		head.priority, rest = dangerousItem, destroyedAttribute
	case item.Action == api.ActionUpdate:
		head.priority, rest = updatedItem, updatedAttribute
	case section == FailedChecks:
		head.priority, rest = dangerousItem, updatedAttribute
	case item.rank < lookOf(api.ActionUpdate).rank:
		head.priority, rest = replacedItem, replacedAttribute
	}
	add := func(p priority, text string) {
		head.children = append(head.children, &part{text: text, priority: p, parent: head, lines: strings.Count(text, "\n"), fence: fenceFor(text)})
	}
	if item.Identity != "" {
		add(max(rest, otherAttribute), codeLine(api.LineContext, item.Identity))
	}
	for _, line := range item.Context {
		if section == FailedChecks {
			add(rest, codeLine(api.LineContext, line))
		} else {
			add(max(rest, driftedAttribute), codeLine(api.LineContext, line))
		}
	}
	for i, a := range item.Attributes {
		switch {
		case a.ForcesReplacement && i < maxBound:
			first, lines, _ := strings.Cut(attributeText(a), "\n")
			add(boundAttribute, first+"\n")
			if lines != "" {
				add(forcingAttribute, lines)
			}
		case a.ForcesReplacement:
			add(forcingAttribute, attributeText(a))
		case a.becomesUnknown:
			add(max(rest, replacedAttribute), attributeText(a))
		default:
			add(rest, attributeText(a))
		}
	}
	if item.Unchanged != "" {
		add(unchangedCount, codeLine(api.LineElided, item.Unchanged))
	}
	return head
}

func attributeText(a Attribute) string {
	var b strings.Builder
	text := Shorten(a.Path, maxCodeSpan)
	if value := a.Value(); value != "" {
		text += " = " + Shorten(value, maxCodeSpan)
	}
	b.WriteString(codeLine(a.Kind, strings.TrimSpace(text+"  "+a.Comment())))
	for i, line := range a.Lines {
		if b.Len() > maxAttribute {
			b.WriteString(codeLine(api.LineElided, "    ("+CountOf(int64(len(a.Lines)-i), "more line")+" left out for length)"))
			break
		}
		b.WriteString(codeLine(line.Kind, "    "+line.Text))
	}
	return b.String()
}

// codeLine is a line of a diff block within a list item.
func codeLine(kind api.LineKind, text string) string {
	marker := Marker(kind)
	if kind == api.LineChanged {
		marker = "!" // which is what highlighters know
	}
	return "  " + marker + " " + Printable(Shorten(text, maxCodeLine)) + "\n"
}

// choose marks the parts that fit in room. Items of one priority first get only
// half of what is left, so that a thousand destroys cannot crowd out an update.
func choose(parts []*part, room int) {
	parts = slices.Clone(parts)
	slices.SortStableFunc(parts, func(a, b *part) int { return cmp.Compare(a.priority, b.priority) })
	take := func(from, to priority, reserve int) {
		for _, p := range parts {
			if p.chosen || p.priority < from || p.priority > to || p.parent != nil && !p.parent.chosen || room-p.cost() < reserve {
				continue
			}
			room -= p.cost()
			p.take()
		}
	}
	take(dangerousItem, dangerousItem, room/2)
	take(replacedItem, replacedItem, room/2)
	take(forcingAttribute, forcingAttribute, room/2)
	take(updatedItem, updatedItem, room/2)
	take(updatedAttribute, updatedAttribute, room/2)
	take(dangerousItem, unchangedCount, 0)
}

// take marks p as chosen, with the lines that are bound to it.
func (p *part) take() {
	p.chosen = true
	if p.parent != nil {
		p.parent.lines += p.lines
		p.parent.fence = max(p.parent.fence, p.fence)
	}
	for _, child := range p.children {
		if child.priority == boundAttribute {
			child.take()
		}
	}
}

// cost is how much choosing p would add to the comment.
func (p *part) cost() int {
	cost := len(p.text)
	for _, child := range p.children {
		if child.priority == boundAttribute {
			cost += child.cost()
		}
	}
	if item := p.parent; item != nil {
		cost += 2 * max(0, p.fence-item.fence)
		if item.lines == 0 {
			cost += blockCost
		}
		if item.lines <= foldLines && item.lines+p.lines > foldLines {
			cost += foldCost
		}
	}
	return cost
}

func writeSection(b *strings.Builder, title string, heads []*part) {
	heads = slices.DeleteFunc(heads, func(p *part) bool { return !p.chosen })
	if len(heads) == 0 {
		return
	}
	b.WriteString("\n")
	if title != "" {
		b.WriteString("#### " + title + "\n\n")
	}
	for i, head := range heads {
		if i == foldItems {
			// What is destroyed or replaced can be folded, but does not start so.
			open := ""
			if slices.ContainsFunc(heads[i:], func(p *part) bool { return p.priority <= replacedItem }) {
				open = " open"
			}
			fmt.Fprintf(b, "\n<details%s><summary>%s</summary>\n\n", open, CountOf(int64(len(heads)-i), "more change"))
		}
		writeItem(b, head)
	}
	if len(heads) > foldItems {
		b.WriteString("\n</details>\n")
	}
}

func writeItem(b *strings.Builder, head *part) {
	b.WriteString(head.text)
	if head.lines == 0 {
		return
	}
	if head.lines > foldLines {
		fmt.Fprintf(b, "  <details><summary>%s</summary>\n\n", CountOf(int64(head.lines), "line"))
	}
	fence := "  " + strings.Repeat("`", max(3, head.fence))
	b.WriteString(fence + "diff\n")
	for _, child := range head.children {
		if child.chosen {
			b.WriteString(child.text)
		}
	}
	b.WriteString(fence + "\n")
	if head.lines > foldLines {
		b.WriteString("\n  </details>\n")
	}
}

func describeLeftOut(parts []*part) string {
	var items, attributes int64
	for _, p := range parts {
		switch {
		case p.chosen, p.priority == unchangedCount:
		case p.parent == nil:
			items++
		default:
			attributes++
		}
	}
	var left []string
	if items > 0 {
		left = append(left, CountOf(items, "more change"))
	}
	if attributes > 0 {
		left = append(left, CountOf(attributes, "attribute"))
	}
	return strings.Join(left, " and ")
}

// CodeSpan quotes text so that nothing in it is markup. Backslashes would not
// do: GitHub links @names, #numbers and URLs anywhere but in code.
func CodeSpan(text string) string { return codeSpanWithin(text, maxCodeSpan) }

func codeSpanWithin(text string, limit int) string {
	text = Printable(Shorten(text, limit))
	fence := strings.Repeat("`", fenceFor(text))
	if fence != "`" || text == "" {
		text = " " + text + " "
	}
	return fence + text + fence
}

// fenceFor returns how many backticks it takes to enclose text.
func fenceFor(text string) int {
	longest, run := 0, 0
	for _, r := range text {
		run++
		if r != '`' {
			run = 0
		}
		longest = max(longest, run)
	}
	return longest + 1
}
