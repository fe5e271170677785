package web

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/planstore/planstore/internal/ansi"
	"github.com/planstore/planstore/internal/render"
)

// A span is a piece of a line in one style.
type span struct{ Class, Text string }

// A pen is the style that a log's escape sequences have set so far. It has only
// the colours that stay legible in both themes, and no way to hide text.
type pen struct {
	// colour is 1 to 6 for red to cyan, 8 for grey, and 0 for the page's own.
	colour          int
	bold, underline bool
}

// draw turns a line into spans, and keeps the style for the next line.
func (p *pen) draw(line []byte) (spans []span) {
	add := func(text []byte) {
		if len(text) == 0 {
			return
		}
		// A terminal would write over what stands before a carriage return. A reviewer should see it.
		rows := strings.Split(strings.ReplaceAll(string(text), "\t", "    "), "\r")
		for i, row := range rows {
			rows[i] = render.Printable(row)
		}
		spans = append(spans, span{p.class(), strings.Join(rows, "\n")})
	}
	line = bytes.TrimRight(line, "\r\n")
	drawn := 0
	for i, c := range line {
		if c != '\x1b' {
			continue
		}
		sequence, ok := ansi.Parse(line[i:])
		if !ok {
			continue
		}
		add(line[drawn:i])
		drawn = i + sequence.Length
		for _, style := range sequence.Styles {
			p.set(style)
		}
	}
	add(line[drawn:])
	return spans
}

func (p *pen) set(n int) {
	switch {
	case n == 0:
		*p = pen{}
	case n == 1 || n == 22:
		p.bold = n == 1
	case n == 4 || n == 24:
		p.underline = n == 4
	case n >= 31 && n <= 36, n >= 91 && n <= 96:
		p.colour = n % 10
	case n == 90:
		p.colour = 8
	case n == 30, n == 37, n == 39, n == 97:
		p.colour = 0
	}
}

func (p *pen) class() string {
	var classes []string
	if p.colour != 0 {
		classes = append(classes, "c"+strconv.Itoa(p.colour))
	}
	if p.bold {
		classes = append(classes, "b")
	}
	if p.underline {
		classes = append(classes, "u")
	}
	return strings.Join(classes, " ")
}
