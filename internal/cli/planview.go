package cli

import (
	"strings"

	"github.com/planstore/planstore/internal/render"
	"github.com/planstore/planstore/pkg/api"
)

func toneStyle(tone render.Tone) style {
	switch tone {
	case render.ToneDestroy:
		return red
	case render.ToneReplace:
		return magenta
	case render.ToneUpdate:
		return yellow
	case render.ToneCreate:
		return green
	case render.ToneInfo:
		return cyan
	}
	return bold
}

func lineStyle(kind api.LineKind) style {
	switch kind {
	case api.LineAdded:
		return green
	case api.LineRemoved:
		return red
	case api.LineChanged:
		return yellow
	case api.LineElided:
		return faint
	}
	return unstyled
}

// printPlan draws a plan, or a diff, on a terminal.
func (c *console) printPlan(p render.Plan) {
	var facts table
	for _, fact := range p.Facts {
		facts.add(bold.of(fact.Label), plain(fact.Value))
	}
	c.printTable(facts)
	for _, warning := range p.Warnings {
		c.print(red.of(warning))
	}
	c.print(plain(p.Headline))
	for _, reason := range p.Reasons {
		c.print(plain("  - " + reason))
	}
	if p.Approval != "" {
		c.print(yellow.of(p.Approval))
	}
	for _, section := range p.Sections {
		c.print()
		if section.Title != "" {
			c.print(bold.of(section.Title))
		}
		c.printItems(section.Items)
	}
}

func (c *console) printItems(items []render.Item) {
	var t table
	for _, item := range items {
		style := toneStyle(item.Tone)
		note := faint.of(strings.Join(item.Notes, "; "))
		if item.Side == "" {
			t.add(style.of("  "+item.Symbol), style.of(item.Verb), plain(item.Address), note)
		} else {
			t.add(plain("    "+item.Side), style.of(item.Symbol), style.of(item.Verb), note)
		}
	}
	for i, line := range t.columns() {
		item, indent := items[i], "       "
		if item.Side == "was" {
			c.print(plain("  " + item.Address))
		}
		if item.Side != "" {
			indent += "     "
		}
		c.print(line...)
		if item.Identity != "" {
			c.print(faint.of(indent + "  " + item.Identity))
		}
		for _, line := range item.Context {
			c.print(plain(indent + "  " + line))
		}
		c.printAttributes(item.Attributes, indent)
		if item.Unchanged != "" {
			c.print(faint.of(indent + "  " + item.Unchanged))
		}
	}
}

func (c *console) printAttributes(attributes []render.Attribute, indent string) {
	var t table
	for _, a := range attributes {
		t.add(plain(a.Path))
	}
	for i, path := range t.columns() {
		a := attributes[i]
		value := attributes[i].Value()
		comment := faint
		if value != "" {
			value += "  "
		}
		if a.ForcesReplacement {
			comment = red
		}
		c.print(plain(indent), lineStyle(a.Kind).of(render.Marker(a.Kind)), plain(" "), path[0], path[1], plain(value), comment.of(a.Comment()))
		for _, line := range a.Lines {
			c.print(plain(indent+"    "), lineStyle(line.Kind).of(render.Marker(line.Kind)+" "+line.Text))
		}
	}
}
