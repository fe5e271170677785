package plan

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/planstore/planstore/internal/lex"
	"github.com/planstore/planstore/pkg/api"
)

const (
	// maxOneLine is the longest list, map or JSON document that is not opened up.
	maxOneLine = 80
	// maxLines is the most that the lines of one attribute take.
	maxLines = 256 << 10
	// maxContextMembers is how many unchanged members are shown beside a changed one.
	maxContextMembers = 4
)

// A lineWriter shows the change within one value, a line at a time.
type lineWriter struct {
	*viewer
	lines  []api.Line
	size   int
	indent string
	masked bool
	note   string
}

// openUp gives a the lines of its value, if that does not fit on one.
func (v *viewer) openUp(a *api.AttributeChange, n node) {
	if n.sensitive() || string(a.Before) == maskedJSON || string(a.After) == maskedJSON ||
		!a.Sensitive && !mayOpen(n.before) && !mayOpen(n.after) {
		return
	}
	w := lineWriter{viewer: v}
	switch {
	case n.before.kind() == '"' && n.after.kind() == '"':
		if !w.strings("", n) && a.Sensitive && w.hiddenIn(n.before) != w.hiddenIn(n.after) {
			w.note = "a masked part changes"
		}
	case v.opens(n.old()) || v.opens(n.planned()):
		w.side(api.LineRemoved, "", n.old())
		if !a.Unknown {
			w.side(api.LineAdded, "", n.planned())
		}
	}
	a.Lines = w.lines
	a.Note = cmp.Or(a.Note, w.note)
	a.Sensitive = a.Sensitive || w.masked
}

// mayOpen quickly rules out most values.
func mayOpen(v value) bool {
	return v.isContainer() || v.kind() == '"' && (len(v) > maxShown || bytes.ContainsAny(v, `\{[`))
}

// opens reports whether the new side of n is better shown in lines of its own.
func (v *viewer) opens(n node) bool {
	if n.after.isContainer() {
		text := v.appendValue(nil, n, new(bool))
		return len(text) > maxOneLine || bytes.Contains(text, []byte(`\n`))
	}
	_, isDocument := v.document(n.after)
	return isDocument || isMultiline(n.after)
}

// isMultiline reports whether s is a string with a line break before its end.
func isMultiline(s value) bool {
	for i := 0; s.kind() == '"' && i < len(s); i++ {
		if s[i] == '\\' {
			r, n := lex.Unescape(s[i:])
			i += n - 1
			if r == '\n' && i < len(s)-2 {
				return true
			}
		}
	}
	return false
}

func (w *lineWriter) full() bool { return w.size > maxLines || w.ctx.Err() != nil }

func (w *lineWriter) add(kind api.LineKind, text string) {
	if w.full() {
		return
	}
	const overhead = 32
	w.lines = append(w.lines, api.Line{Kind: kind, Text: w.indent + text})
	w.size += overhead + len(w.indent) + len(text)
	if w.size > maxLines {
		w.lines = append(w.lines, api.Line{Kind: api.LineElided, Text: "(the rest is too large to show)"})
	}
}

// elide stands for n things that stay as they are.
func (w *lineWriter) elide(n int, noun string) {
	if n > 1 {
		noun += "s"
	}
	if n > 0 {
		w.add(api.LineElided, fmt.Sprintf("(%d unchanged %s)", n, noun))
	}
}

// between writes body, indented, between two lines.
func (w *lineWriter) between(kind api.LineKind, first, last string, body func()) {
	w.add(kind, first)
	outer := w.indent
	w.indent += "  "
	body()
	w.indent = outer
	w.add(kind, last)
}

// oneLine words the new side of n.
func (w *lineWriter) oneLine(n node) string {
	text := jsontext.Value(w.render(nil, n, &w.masked))
	if string(text) == maskedJSON || string(text) == unknownJSON {
		return string(text[1 : len(text)-1])
	}
	_ = text.Format(jsontext.SpaceAfterColon(true), jsontext.SpaceAfterComma(true), jsontext.AllowDuplicateNames(true)) // or it stays compact
	return string(text)
}

func (w *lineWriter) label(s step) string {
	if s.name == nil {
		return ""
	}
	name, masked := w.string(s.name, maxPath)
	w.masked = w.masked || masked
	return string(appendQuoted(nil, name)) + ": "
}

// side writes the whole of the new side of n, if it has one, as lines of one kind.
func (w *lineWriter) side(kind api.LineKind, label string, n node) {
	switch {
	case n.after == nil && !n.unknown.mayHoldTrue(), n.after.isNull() && w.indent == "", w.full():
	case n.sensitive() || n.unknown.isTrue() || !w.opens(n):
		w.add(kind, label+w.oneLine(n))
	case n.after.isContainer():
		w.between(kind, label+string(n.after[0]), string(n.after[len(n.after)-1]), func() {
			for s, child := range guardedChildren(n) {
				if s.name == nil || w.showsNulls() || !child.after.isNull() || child.unknown.isTrue() {
					w.side(kind, w.label(s), child)
				}
				if w.full() {
					return
				}
			}
		})
	default:
		if document, ok := w.document(n.after); ok {
			w.inDocument(kind, label, func() { w.side(kind, "", document) })
			return
		}
		w.inText(kind, label, func() { w.wholeText(kind, n.after) })
	}
}

func (w *lineWriter) inDocument(kind api.LineKind, label string, body func()) {
	w.documentDepth++
	if w.indent == "" {
		w.note = "JSON"
		body()
	} else {
		w.between(kind, label+"jsonencode(", ")", body)
	}
	w.documentDepth--
}

func (w *lineWriter) inText(kind api.LineKind, label string, body func()) {
	if w.indent == "" {
		body()
	} else {
		w.between(kind, label+"<<EOT", "EOT", body)
	}
}

// strings writes how two strings differ, and reports whether they could be opened up.
func (w *lineWriter) strings(label string, n node) bool {
	const formatting = "(only the formatting of the JSON changes)"
	old, wasDocument := w.document(n.before)
	planned, isDocument := w.document(n.after)
	sameDocument := wasDocument && isDocument && w.equal(old.after, planned.after)
	switch {
	case sameDocument && w.indent == "":
		w.add(api.LineElided, formatting)
	case sameDocument:
		w.add(api.LineChanged, label+formatting)
	case wasDocument && isDocument:
		w.inDocument(api.LineContext, label, func() { w.difference("", join(old, planned)) })
	case (wasDocument || isDocument) && (n.before.isEmpty() || n.after.isEmpty()):
		w.exchange(label, n)
	case isMultiline(n.before) || isMultiline(n.after) || max(len(n.before), len(n.after)) > maxShown:
		w.inText(api.LineContext, label, func() { w.textDifference(n.before, n.after) })
	case wasDocument || isDocument:
		w.exchange(label, n)
	default:
		return false
	}
	return true
}

// difference writes how the sides of a node in a document differ.
func (w *lineWriter) difference(label string, n node) {
	sameKind := n.before.kind() == n.after.kind() && !n.sensitive()
	switch {
	case sameKind && n.after.kind() == '{':
		w.between(api.LineContext, label+"{", "}", func() { w.members(n) })
	case sameKind && n.after.kind() == '[':
		w.between(api.LineContext, label+"[", "]", func() { w.elements(n) })
	case sameKind && n.after.kind() == '"' && w.strings(label, n):
	default:
		w.exchange(label, n)
	}
}

// exchange writes the old side of n as going and the new one as coming, or one
// line if they differ only in what is masked.
func (w *lineWriter) exchange(label string, n node) {
	old, planned := n.sides()
	if n.before != nil && n.after != nil && w.oneLine(old) == w.oneLine(planned) {
		w.add(api.LineChanged, label+w.oneLine(planned))
		return
	}
	w.side(api.LineRemoved, label, old)
	w.side(api.LineAdded, label, planned)
}

func (w *lineWriter) unchanged(n node) bool {
	return n.before != nil && n.after != nil && !n.unknown.mayHoldTrue() && w.equal(n.before, n.after) && (w.documentDepth > 0 || !n.remarked())
}

func (w *lineWriter) members(n node) {
	shown, hidden := 0, 0
	for s, child := range guardedChildren(n) {
		switch {
		case w.full():
			return
		case !w.unchanged(child):
			w.difference(w.label(s), child)
		case child.after.fits(maxOneLine) && (shown < maxContextMembers || slices.ContainsFunc(elementNames(), s.name.is)):
			w.context(w.label(s), child)
			shown++
		default:
			hidden++
		}
	}
	w.elide(hidden, "member")
}

func (w *lineWriter) context(label string, n node) {
	_, planned := n.sides()
	w.add(api.LineContext, label+w.oneLine(planned))
}

// elements writes how the sides of an array in a document differ.
func (w *lineWriter) elements(n node) {
	children, matched := w.matchedChildren(n)
	if !matched {
		w.add(api.LineElided, "("+noteByPosition+")")
	} else if w.reordered(children) {
		w.add(api.LineElided, "("+noteReordered+")")
	}
	w.withNeighbours(children, func(_ step, child node) { w.difference("", child) })
}

// outdented returns lines that were written one level in, where a value is a
// member of something, without that indentation.
func (w *lineWriter) outdented() []api.Line {
	for i, line := range w.lines {
		w.lines[i].Text = strings.TrimPrefix(line.Text, w.indent)
	}
	return w.lines
}
