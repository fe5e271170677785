package redact

import (
	"bytes"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/planstore/planstore/internal/lex"
)

// A line that has not ended is previewed: it is searched as if anything might
// follow, and the masked text up to the first doubt is sent ahead. That changes
// nothing in how the line is masked once it ends, so the output cannot depend on
// when it was flushed.

// An aheadWriter drops the bytes that a preview has already sent.
type aheadWriter struct {
	w    io.Writer
	sent int
}

func (a *aheadWriter) Write(p []byte) (int, error) {
	skipped := min(a.sent, len(p))
	a.sent -= skipped
	if skipped == len(p) {
		return skipped, nil
	}
	n, err := a.w.Write(p[skipped:])
	return skipped + n, err
}

// preview returns what m is sure to write next, however the line goes on.
func (m *lineMasker) preview() []byte {
	m.open = true
	spans, _ := m.find(m.window, m.cursor)
	m.open = false

	cut := len(m.window)
	for _, s := range spans {
		if s.kind != secret && s.end >= m.done {
			cut = min(cut, s.start)
		}
	}
	spans = slices.DeleteFunc(append(spans, m.waiting...), func(s span) bool { return s.start >= cut })
	slices.SortFunc(spans, compareSpans)

	var out bytes.Buffer
	trial := masker{out: &out, done: m.done, inMask: m.inMask, keepLines: m.keepLines}
	trial.emitSpans(m.window, cut, spans)
	return out.Bytes()
}

// hold keeps the text from i on out of a preview.
func (f *finder) hold(text []byte, i int) {
	f.spans = append(f.spans, span{i, len(text), heldTail})
}

// finished returns text without what may be an unfinished character, colour code
// or escape. Escapes nest, so that is all from the first one in the last word.
func (f *finder) finished(text []byte) []byte {
	for i := runStart(text, len(text), isInWord); i < len(text); i++ {
		switch b := text[i]; {
		case b == '\\', b == 0x1b, !utf8.FullRune(text[i:]):
			return text[:i]
		case f.secrets == nil: // only secrets are looked for under the escapes below
		case b == '$', b == '\'', b == '%' && !hasPrefix(text[i:], "%)") && !hasPrefix(text[i:], "%]"):
			return text[:i]
		}
	}
	return text
}

// holdOpenEnd holds the end of text that more text could make part of a secret.
// covered is where the last secret ends in f.squeezed.
func (f *finder) holdOpenEnd(text []byte, covered int) {
	f.hold(text, openBase64(text))
	squeezed := f.squeezed.text
	i := max(0, len(squeezed)-pieceSize+1)
	for ; i < len(squeezed); i++ {
		tail := squeezed[i:]
		isShortSecret := len(tail) >= minWord && len(tail) < minPart && !isSqueezed(text[len(text)-1]) && f.secrets.longestAt(tail, f.purpose) == len(tail)
		if goesOn, _ := f.secrets.goesOn(tail); goesOn || isShortSecret {
			break
		}
	}
	f.hold(text, f.maskStart(text, i, covered))
}

// maskStart returns from where text would be masked for a secret at i in
// f.squeezed, after one that ends at covered. One mask covers two secrets and the
// white space between them, and a plus may be a secret's own.
func (f *finder) maskStart(text []byte, i, covered int) int {
	start := len(text)
	if i < len(f.squeezed.from) {
		start = int(f.squeezed.from[i])
	}
	if covered > 0 && i <= covered {
		start = min(start, int(f.squeezed.from[covered-1]))
	}
	return runStart(text, start, func(b byte) bool { return b == '+' })
}

// openBase64 returns the start of the run of base64 that may go on after text.
func openBase64(text []byte) int {
	const leastWrapWidth = 64
	start := runStart(text, len(text), isBase64)
	for {
		end := runStart(text, start, lex.IsSpace)
		line := runStart(text, end, isBase64)
		if end == start || isInLine(text[end]) || end-line < leastWrapWidth {
			return start
		}
		start = line
	}
}

// openWord returns where in the last word of text a rule may yet find a credential.
func openWord(text []byte) int {
	// A key's prefix may have dots, but not two in a row.
	start := runStart(text, len(text), func(b byte) bool { return isBase64(b) || b == '.' })
	if dots := bytes.LastIndex(text[start:], []byte("..")); dots >= 0 {
		start += dots
	}
	start = min(openBase64(text), lex.Skip(text, start, func(b byte) bool { return b == '.' }))
	// What follows a colon is a password if an '@' comes.
	word := runStart(text, len(text), isInWord)
	if colon := bytes.IndexByte(text[word:], ':'); colon >= 0 {
		return min(start, word+colon+1)
	}
	return start
}

// hold notes that what is masked from i on depends on text that has not come.
func (s *scanner) hold(i int) { s.held = min(s.held, i) }

// holdInLine is hold for a rule that looks no further than a carriage return.
func (s *scanner) holdInLine(i int) {
	if i >= s.lastLine {
		s.hold(i)
	}
}

// runStart returns where the run of class that ends at i starts.
func runStart(text []byte, i int, class func(byte) bool) int {
	for i > 0 && class(text[i-1]) {
		i--
	}
	return i
}
