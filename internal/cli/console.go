package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

// A console is a command's standard streams. All that it prints goes through
// printable, so no stored name or value can steer a terminal.
type console struct {
	in          io.Reader
	out, errOut io.Writer

	inTerminal, outTerminal, errTerminal bool
	colour                               bool

	err error // the first failure to write to out
}

func newConsole(cmd *cobra.Command) *console {
	c := &console{in: cmd.InOrStdin(), out: cmd.OutOrStdout(), errOut: cmd.ErrOrStderr()}
	dumb := os.Getenv("TERM") == "dumb"
	c.inTerminal = isTerminal(c.in)
	c.outTerminal = isTerminal(c.out)
	c.errTerminal = isTerminal(c.errOut) && !dumb
	c.colour = c.outTerminal && !dumb && os.Getenv("NO_COLOR") == ""
	return c
}

func isTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// A style is the parameter of an SGR escape sequence.
type style string

const (
	unstyled style = ""
	bold     style = "1"
	faint    style = "2"
	red      style = "31"
	green    style = "32"
	yellow   style = "33"
	magenta  style = "35"
	cyan     style = "36"
)

// A span is text in one style.
type span struct {
	style style
	text  string
}

func (s style) of(text string) span { return span{s, text} }

func plain(text string) span { return span{text: text} }

func (c *console) render(s span) string {
	text := printable(s.text)
	if !c.colour || s.style == unstyled || text == "" {
		return text
	}
	return "\x1b[" + string(s.style) + "m" + text + "\x1b[0m"
}

func (c *console) write(text string) {
	if c.err == nil {
		_, c.err = io.WriteString(c.out, text)
	}
}

// print writes one line.
func (c *console) print(spans ...span) {
	var line strings.Builder
	for _, s := range spans {
		line.WriteString(c.render(s))
	}
	c.write(strings.TrimRight(line.String(), " ") + "\n")
}

// printf writes one unstyled line.
func (c *console) printf(format string, args ...any) {
	c.print(plain(fmt.Sprintf(format, args...)))
}

// notef writes one line to standard error, where it cannot spoil a pipe.
func (c *console) notef(format string, args ...any) {
	fmt.Fprintln(c.errOut, printable(fmt.Sprintf(format, args...)))
}

func (c *console) printJSON(v any)     { c.encodeJSON(v, "  ") }
func (c *console) printJSONLine(v any) { c.encodeJSON(v, "") }

func (c *console) encodeJSON(v any, indent string) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(v); err != nil {
		c.err = err
	}
	c.write(printableJSON(text.String()))
}

// maxColumn keeps one very long cell from pushing every other row apart.
const maxColumn = 80

// A table is rows whose cells are printed in aligned columns.
type table [][]span

func newTable(headings ...string) table {
	row := make([]span, len(headings))
	for i, heading := range headings {
		row[i] = bold.of(heading)
	}
	return table{row}
}

func (t *table) add(cells ...span) { *t = append(*t, cells) }

// columns returns the rows with padding between their cells.
func (t table) columns() [][]span {
	widths := map[int]int{}
	for _, row := range t {
		for i, cell := range row {
			if w := displayWidth(printable(cell.text)); w <= maxColumn {
				widths[i] = max(widths[i], w)
			}
		}
	}
	lines := make([][]span, len(t))
	for n, row := range t {
		for i, cell := range row {
			gap := max(widths[i]-displayWidth(printable(cell.text)), 0) + 2
			lines[n] = append(lines[n], cell, plain(strings.Repeat(" ", gap)))
		}
	}
	return lines
}

func (c *console) printTable(t table) {
	for _, line := range t.columns() {
		c.print(line...)
	}
}

// interruptible gives up on f when ctx ends. It is for reads of standard input,
// which nothing else can cancel.
func interruptible(ctx context.Context, f func() error) error {
	done := make(chan error, 1)
	go func() { done <- f() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
