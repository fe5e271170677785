package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/width"

	"github.com/planstore/planstore/internal/ansi"
	"github.com/planstore/planstore/internal/render"
	"github.com/planstore/planstore/internal/units"
)

// These are shared with the other views of a plan.
func printable(s string) string           { return render.Printable(s) }
func shorten(s string, limit int) string  { return render.Shorten(s, limit) }
func countOf(n int64, noun string) string { return render.CountOf(n, noun) }
func codeSpan(text string) string         { return render.CodeSpan(text) }

// printableJSON does as printable with JSON's own escapes, which keep the value.
// The encoder has already escaped what lies below the space.
func printableJSON(s string) string {
	var b strings.Builder
	for _, r := range s {
		if r < ' ' || unicode.IsGraphic(r) {
			b.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
	}
	return b.String()
}

// colourCode returns the length of the change of colour or style that text
// begins with, or 0. One that hides text does not count.
func colourCode(text []byte) int {
	if text[0] != '\x1b' {
		return 0
	}
	sequence, _ := ansi.Parse(text)
	if sequence.Styles == nil || slices.Contains(sequence.Styles, ansi.Conceal) {
		return 0
	}
	return sequence.Length
}

// copyPrintable copies a log to a terminal. Its line ends and tabs stay, and its
// colours if wanted; anything else is treated as by printable.
func copyPrintable(dst io.Writer, src io.Reader, colour bool) error {
	in := bufio.NewReader(src)
	out := bufio.NewWriter(dst)
	lineOpen, coloured := false, false
	var readErr error
	for {
		want := ansi.MaxLength
		if readErr != nil {
			want = in.Buffered()
		}
		ahead, err := in.Peek(want)
		if readErr == nil {
			readErr = err
		}
		if len(ahead) == 0 {
			break
		}
		_, size := utf8.DecodeRune(ahead)
		switch code := colourCode(ahead); {
		case code > 0:
			size = code
			if colour {
				coloured = true
				_, _ = out.Write(ahead[:size]) // Flush reports write errors
			}
		case ahead[0] == '\r' && len(ahead) > 1 && ahead[1] == '\n':
		case ahead[0] == '\n', ahead[0] == '\t':
			lineOpen = ahead[0] != '\n'
			_ = out.WriteByte(ahead[0])
		default:
			lineOpen = true
			_, _ = out.WriteString(printable(string(ahead[:size])))
		}
		_, _ = in.Discard(size)
	}
	if coloured {
		_, _ = out.WriteString("\x1b[0m")
	}
	if lineOpen {
		_ = out.WriteByte('\n')
	}
	if errors.Is(readErr, io.EOF) {
		readErr = nil
	}
	return errors.Join(readErr, out.Flush())
}

func displayWidth(s string) int {
	n := 0
	for _, r := range s {
		switch kind := width.LookupRune(r).Kind(); {
		case unicode.In(r, unicode.Mn, unicode.Me):
		case kind == width.EastAsianWide, kind == width.EastAsianFullwidth:
			n += 2
		default:
			n++
		}
	}
	return n
}

func formatAge(t time.Time) string {
	switch d := max(time.Since(t), 0); {
	case t.IsZero():
		return "-"
	case d < 2*time.Minute:
		return fmt.Sprintf("%ds", d/time.Second)
	case d < 2*time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < 2*units.Day:
		return fmt.Sprintf("%dh", d/time.Hour)
	default:
		return fmt.Sprintf("%dd", d/units.Day)
	}
}
