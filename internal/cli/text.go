package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"golang.org/x/text/width"

	"github.com/planstore/planstore/internal/units"
)

// printable spells out whatever could move a terminal's cursor, reorder a line
// or hide in it: control and format characters, and bytes that are not UTF-8.
func printable(s string) string {
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if unicode.IsGraphic(r) && (r != utf8.RuneError || size > 1) {
			b.WriteString(s[:size])
		} else {
			quoted := strconv.QuoteToASCII(s[:size])
			b.WriteString(quoted[1 : len(quoted)-1])
		}
		s = s[size:]
	}
	return b.String()
}

// printableJSON does the same with JSON's own escapes, which keep the value.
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

// colourCode matches a change of colour or style, other than 8, which hides text.
var colourCode = func() *regexp.Regexp {
	const attribute = `([34]8;5;\d+|[34]8;2;\d+;\d+;\d+|0?[0-79]?|[1-9]\d|10[0-7])`
	return regexp.MustCompile(`^\x1b\[` + attribute + `(;` + attribute + `)*m`)
}()

// copyPrintable copies a log to a terminal. Its line ends and tabs stay, and its
// colours if wanted; anything else is treated as by printable.
func copyPrintable(dst io.Writer, src io.Reader, colour bool) error {
	in, out := bufio.NewReader(src), bufio.NewWriter(dst)
	lineOpen, coloured := false, false
	var readErr error
	for {
		want := 64 // enough for any colour code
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
		switch {
		case ahead[0] == '\x1b' && colourCode.Match(ahead):
			size = len(colourCode.Find(ahead))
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

// shorten cuts s to at most limit characters.
func shorten(s string, limit int) string {
	if utf8.RuneCountInString(s) <= limit {
		return s
	}
	return string([]rune(s)[:limit-1]) + "…"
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

func countOf(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(n) + " " + noun
}
