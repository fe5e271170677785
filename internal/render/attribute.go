package render

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/planstore/planstore/pkg/api"
)

const (
	// maxInline is the most that an old and a new value take on one line.
	maxInline = 100
	// longLine is the length from which a pair of lines is cut down to where they differ.
	longLine = 200
	// sharedContext is how much of what they share is then kept on each side.
	sharedContext = 40
)

// An Attribute is the change to one value. It is drawn as a line of its Kind
// with the Path, the Value and the Comment, and then its Lines, indented.
type Attribute struct {
	Path string
	Kind api.LineKind // added, removed or changed
	// Before and After are the two values in words. Each is empty where there
	// is none, or where Lines show it.
	Before, After     string
	ForcesReplacement bool
	Notes             []string
	Lines             []api.Line

	becomesUnknown bool
}

// Value joins the old value and the new one.
func (a Attribute) Value() string {
	switch {
	case a.Kind != api.LineChanged || a.Before == "" && a.After == "":
		return a.Before + a.After
	case a.Before == "":
		return "-> " + a.After
	}
	return a.Before + " -> " + a.After
}

// Comment is what stands after the value, if anything.
func (a Attribute) Comment() string {
	notes := a.Notes
	if a.ForcesReplacement {
		notes = append([]string{"forces replacement"}, notes...)
	}
	if len(notes) == 0 {
		return ""
	}
	return "# " + strings.Join(notes, "; ")
}

// Marker is the character that starts a line of that kind.
func Marker(kind api.LineKind) string {
	switch kind {
	case api.LineAdded:
		return "+"
	case api.LineRemoved:
		return "-"
	case api.LineChanged:
		return "~"
	}
	return " "
}

func newAttribute(change api.AttributeChange) Attribute {
	a := Attribute{
		Path:              cmp.Or(change.Path, "value"),
		Kind:              api.LineChanged,
		Before:            formatValue(change.Before, change.Sensitive),
		After:             formatValue(change.After, change.Sensitive),
		ForcesReplacement: change.ForcesReplacement,
		Lines:             slices.Clone(change.Lines),
		becomesUnknown:    change.Unknown,
	}
	if change.Element != "" {
		a.Notes = append(a.Notes, "where "+change.Element)
	}
	if change.Note != "" {
		a.Notes = append(a.Notes, change.Note)
	}
	if a.Before == "" {
		a.Kind = api.LineAdded
	} else if a.After == "" && !change.Unknown {
		a.Kind = api.LineRemoved
	}
	switch {
	case a.Lines != nil, a.Before == "", a.After == "", len(a.Before)+len(a.After) <= maxInline:
	case a.Before == a.After:
		a.Lines = []api.Line{{Kind: api.LineChanged, Text: a.After}}
	default:
		a.Lines = []api.Line{{Kind: api.LineRemoved, Text: a.Before}, {Kind: api.LineAdded, Text: a.After}}
	}
	if a.Lines != nil {
		a.Before, a.After = "", ""
		tidyLines(a.Lines)
	}
	if change.Unknown {
		a.After = "(known after apply)"
	}
	return a
}

// listAttribute stands for all the elements that join or leave a list.
func listAttribute(list api.ListChange, element string) Attribute {
	return newAttribute(api.AttributeChange{Path: list.Path, Note: list.Note, Element: element, Lines: list.Lines, Before: []byte("[]"), After: []byte("[]")})
}

// absorb adds to a list what is said of one of its elements.
func (a *Attribute) absorb(element api.AttributeChange) {
	a.ForcesReplacement = a.ForcesReplacement || element.ForcesReplacement
	if element.Note != "" && element.Note != "JSON" && !slices.Contains(a.Notes, element.Note) {
		a.Notes = append(a.Notes, element.Note)
	}
}

// formatValue puts a JSON value on one line, with no needless escapes.
func formatValue(raw json.RawMessage, sensitive bool) string {
	if sensitive && string(raw) == `"(sensitive)"` {
		return "(sensitive)"
	}
	value := jsontext.Value(bytes.Clone(raw))
	if value.Format(jsontext.SpaceAfterColon(true), jsontext.SpaceAfterComma(true), jsontext.AllowDuplicateNames(true)) != nil {
		return string(raw)
	}
	return string(value)
}

// tidyLines expands indenting tabs, and cuts each long removed line and the
// added one that takes its place down to where they differ.
func tidyLines(lines []api.Line) {
	for i, line := range lines {
		if text := strings.TrimLeft(line.Text, "\t"); text != line.Text {
			lines[i].Text = strings.Repeat("    ", len(line.Text)-len(text)) + text
		}
	}
	removed := 0 // the length of the last run of removed lines, while added ones follow it
	for i, line := range lines {
		switch {
		case line.Kind == api.LineRemoved && i > 0 && lines[i-1].Kind == api.LineRemoved:
			removed++
		case line.Kind == api.LineRemoved:
			removed = 1
		case line.Kind == api.LineAdded && removed > 0 && lines[i-removed].Kind == api.LineRemoved:
			lines[i-removed].Text, lines[i].Text = focus(lines[i-removed].Text, line.Text)
		default:
			removed = 0
		}
	}
}

// focus leaves out the long stretches that two long lines share.
func focus(before, after string) (string, string) {
	if max(len(before), len(after)) < longLine {
		return before, after
	}
	a, b := []rune(before), []rune(after)
	var old, planned strings.Builder
	share := func(text []rune, head, tail int) {
		kept := string(text)
		if len(text) > head+tail+1 {
			kept = string(text[:head]) + "…" + string(text[len(text)-tail:])
		}
		old.WriteString(kept)
		planned.WriteString(kept)
	}
	at, head := 0, 0
	for _, edit := range lcs.DiffRunes(a, b) {
		share(a[at:edit.Start], head, sharedContext)
		old.WriteString(string(a[edit.Start:edit.End]))
		planned.WriteString(string(b[edit.ReplStart:edit.ReplEnd]))
		at = edit.End
		head = sharedContext
	}
	share(a[at:], sharedContext, 0)
	return old.String(), planned.String()
}
