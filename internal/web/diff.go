package web

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/planstore/planstore/internal/render"
	"github.com/planstore/planstore/pkg/api"
)

const (
	// maxDiffLine is the most bytes on one line. A longer value goes on to the next.
	maxDiffLine = 2000
	// maxListedLines is the most lines of an entry that has to share its page.
	maxListedLines = 300
	// listedName and ownName are where an address or a note is cut, in a list and on the entry's own page.
	listedName, ownName = 250, 10_000
	// lineMarkup and entryMarkup are at least the bytes of HTML around a line and an entry.
	lineMarkup, entryMarkup = 170, 900

	// Entries start unfolded on a page of at most fewEntries. Those that only
	// list values, new or old, must also have at most fewLines.
	fewEntries, fewLines = 30, 8

	// lineHeading is the kind of the lines that part the sides of a pair.
	lineHeading api.LineKind = "heading"
)

// A diffView is the part of an entry's diff that is on the page.
type diffView struct {
	Lines []diffLine
	Open  bool
	// NameLimit is where the address and the notes are cut.
	NameLimit int
	// Left counts the lines that follow on the page at More.
	Left int
	More string
}

// A diffLine has a Path, with its values, or else a Text.
type diffLine struct {
	Kind                         api.LineKind
	Path, Before, After, Comment string
	Forces                       bool
	Text                         string
	Nested                       bool
}

func (l diffLine) Marker() string { return render.Marker(l.Kind) }

func (l diffLine) weight() int {
	return lineMarkup + weight(l.Path) + weight(l.Before) + weight(l.After) + weight(l.Comment) + weight(l.Text)
}

func (e *entry) allLines() []diffLine {
	if e.was == nil {
		return linesOf(e.Item)
	}
	side := func(item render.Item) []diffLine {
		heading := capitalised(item.Side) + ": " + strings.Join(append([]string{item.Verb}, item.Notes...), "; ")
		return append([]diffLine{{Kind: lineHeading, Text: clip(listedName, heading)}}, linesOf(item)...)
	}
	return append(side(*e.was), side(e.Item)...)
}

func linesOf(item render.Item) (lines []diffLine) {
	addText := func(kind api.LineKind, text string, nested bool) {
		for text = render.Printable(text); ; {
			end := min(len(text), maxDiffLine)
			for end < len(text) && !utf8.RuneStart(text[end]) {
				end--
			}
			lines = append(lines, diffLine{Kind: kind, Text: text[:end], Nested: nested})
			text = text[end:]
			if text == "" {
				return
			}
		}
	}
	if item.Identity != "" {
		addText(api.LineContext, item.Identity, false)
	}
	for _, line := range item.Context {
		addText(api.LineContext, line, false)
	}
	for _, a := range item.Attributes {
		line := diffLine{Kind: a.Kind, Path: clip(maxDiffLine, a.Path), Comment: clip(maxDiffLine, strings.Join(a.Notes, "; ")), Forces: a.ForcesReplacement}
		if len(a.Before)+len(a.After) > maxDiffLine {
			lines = append(lines, line)
			addText(a.Kind, a.Value(), true)
		} else {
			line.Before, line.After = render.Printable(a.Before), render.Printable(a.After)
			lines = append(lines, line)
		}
		for _, nested := range a.Lines {
			addText(nested.Kind, nested.Text, true)
		}
	}
	if item.Unchanged != "" {
		addText(api.LineElided, item.Unchanged, false)
	}
	return lines
}

// take shows as many of lines as fit in room, and returns their weight. The
// first of them is the entry's line with that number.
func (e *entry) take(lines []diffLine, number, most, room int) (used int) {
	n := 0
	for n < min(len(lines), most) && used+lines[n].weight() <= room {
		used += lines[n].weight()
		n++
	}
	e.Lines, e.Left = lines[:n], len(lines)-n
	e.More = withQuery(e.URL, "line", strconv.Itoa(number+n))
	return used
}

// showFrom gives the entry a page of its own.
func (e *entry) showFrom(number int) {
	lines := e.allLines()
	e.take(lines[min(number-1, len(lines)):], number, len(lines), bodyBudget)
	e.Open = true
	e.NameLimit = ownName
}

// shareBudget gives each entry an equal share of the page. The short ones take
// theirs first, and leave what they do not need to the long ones.
func shareBudget(entries []*entry) {
	room := bodyBudget
	for _, e := range entries {
		e.Lines = e.allLines()
		e.NameLimit = listedName
		room -= entryMarkup + 2*weight(e.URL) + 3*weight(clip(listedName, e.Address)) + weight(e.Note())
	}
	entries = slices.SortedStableFunc(slices.Values(entries), func(a, b *entry) int { return cmp.Compare(len(a.Lines), len(b.Lines)) })
	for i, e := range entries {
		onlyValues := e.was == nil && (e.Action == api.ActionCreate || e.Action == api.ActionDelete || e.Tone == render.ToneInfo)
		e.Open = len(entries) <= fewEntries && (!onlyValues || len(e.Lines) <= fewLines)
		room -= e.take(e.Lines, 1, maxListedLines, room/(len(entries)-i))
		e.More = e.URL // which starts at the first line
	}
}

// Note is what stands beside the address.
func (e *entry) Note() string { return clip(e.NameLimit, strings.Join(e.Notes, "; ")) }

func capitalised(word string) string {
	first, size := utf8.DecodeRuneInString(word)
	return strings.ToUpper(string(first)) + word[size:]
}
