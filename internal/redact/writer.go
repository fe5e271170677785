// Package redact finds and masks secrets in text: those that a plan marks,
// however they are encoded, and whatever looks like a credential.
package redact

import (
	"bufio"
	"bytes"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// lineWindow is how much of one line is searched at once.
	lineWindow = 3 * margin
	// maxCarried is for how many lines a question may stay open, such as
	// whether a secret has begun. It bounds how often a byte is searched.
	maxCarried = pieceSize
	// idleWindow is the longest line whose buffers are kept through a Flush.
	idleWindow = 1 << 10
)

// Mask copies text from r to w, replacing secrets, which may be nil, and common
// credentials with the Placeholder. If r fails, what was held back for the sake
// of what might follow is dropped.
func Mask(w io.Writer, r io.Reader, secrets *Secrets) error {
	masked := NewWriter(w, secrets)
	if _, err := io.Copy(masked, r); err != nil {
		return fmt.Errorf("mask text: %w", err)
	}
	return masked.Close()
}

// A Writer masks a text as it arrives. It decides line by line, so its output
// depends neither on how the text is divided between writes nor on when it is
// flushed. A byte order mark is dropped, and UTF-16 that has one becomes UTF-8.
type Writer struct {
	lines lineMasker
	ahead aheadWriter
	// grown is set if text has come since the last Flush.
	grown bool
	// decoder is set if the text may start with a byte order mark.
	decoder *transform.Writer
	started bool
}

// NewWriter returns a Writer that writes masked text to w. secrets may be nil.
func NewWriter(w io.Writer, secrets *Secrets) *Writer {
	masked := &Writer{ahead: aheadWriter{w: w}}
	out := bufio.NewWriter(&masked.ahead)
	f := finder{secrets: secrets, purpose: ForView, credentials: true, tails: true}
	masked.lines = lineMasker{masker: masker{finder: f, out: out}, buffer: out}
	return masked
}

// NewSecretsWriter is NewWriter for the given secrets alone: it spares what
// merely looks like a credential.
func NewSecretsWriter(w io.Writer, secrets *Secrets) *Writer {
	masked := NewWriter(w, secrets)
	masked.lines.credentials = false
	return masked
}

// KeepLines has a secret of several lines masked line by line, so that every
// line keeps its number. Call it before the first Write.
func (w *Writer) KeepLines() { w.lines.keepLines = true }

// Write takes more of the text.
func (w *Writer) Write(p []byte) (int, error) {
	if len(p) == 0 {
		return w.lines.Write(nil)
	}
	// The decoder waits for three bytes, which a first line may not have.
	if !w.started && p[0] >= 0xEF {
		w.decoder = transform.NewWriter(&w.lines, unicode.BOMOverride(transform.Nop))
	}
	w.started = true
	w.grown = true
	if w.decoder != nil {
		return w.decoder.Write(p)
	}
	return w.lines.Write(p)
}

// Flush writes out the text so far, even of a line that has not ended, but for
// an end that more text could make part of something to mask.
func (w *Writer) Flush() error {
	m := &w.lines
	defer m.shrink()
	if err := m.buffer.Flush(); err != nil {
		return err
	}
	if !w.grown || len(m.window) == 0 || m.window[len(m.window)-1] == '\n' {
		return nil
	}
	w.grown = false
	preview := m.preview()
	sent := max(w.ahead.sent, len(preview))
	_, _ = m.buffer.Write(preview) // it keeps the failure
	err := m.buffer.Flush()
	w.ahead.sent = sent
	return err
}

// Close says that the text has ended, and writes out the rest. It does not
// close the underlying writer.
func (w *Writer) Close() error {
	if w.decoder != nil {
		if err := w.decoder.Close(); err != nil {
			return err
		}
	}
	w.lines.emit(len(w.lines.window))
	return w.lines.buffer.Flush()
}

// A lineMasker searches each line when it ends, together with as little of the
// lines before it as may bear on it.
type lineMasker struct {
	masker
	buffer  *bufio.Writer
	carried int // for how many lines the window has kept its start
	longest int // of the windows that the scratch space has grown for
}

func (m *lineMasker) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		n := min(len(rest), lineWindow-len(m.window))
		if end := bytes.IndexByte(rest[:n], '\n'); end >= 0 {
			n = end + 1
		}
		m.window = append(m.window, rest[:n]...)
		rest = rest[n:]
		m.longest = max(m.longest, len(m.window))
		if m.window[len(m.window)-1] == '\n' {
			m.endLine()
		}
		if len(m.window) == lineWindow {
			m.slide()
			m.carried = 0
		}
	}
	if _, err := m.buffer.Write(nil); err != nil { // it keeps the first failure
		return 0, err
	}
	return len(p), nil
}

// shrink lets go of the buffers that a long line needed.
func (m *lineMasker) shrink() {
	if cap(m.window) > idleWindow && len(m.window) < cap(m.window)/2 {
		m.window = bytes.Clone(m.window)
	}
	if m.longest > idleWindow {
		m.scratch = scratch{}
		m.longest = 0
	}
}

// endLine writes what can be written of the window, and drops what is then of no use.
func (m *lineMasker) endLine() {
	text := m.window
	spans, next := m.findInWindow()
	cut, keep := len(text), len(text)
	if m.carried < maxCarried {
		for _, s := range spans {
			if s.kind == heldTail {
				cut = min(cut, lineStart(text, s.start))
			}
			if s.kind != secret {
				keep = min(keep, max(0, s.start-1)) // what stands before a short secret matters
			}
		}
	} else if next.until.isSet() {
		// A credential goes on through all these blank lines, for all we know.
		spans = append(spans, span{start: next.at, end: len(text) - 1})
		next.at = max(next.at, len(text)-1)
	} else {
		next = cursor{at: len(text)}
	}
	switch {
	case next.until.isSet():
		cut, keep = min(cut, next.at), min(keep, next.at)
	case next.at < len(text):
		keep = min(keep, back(text, next.at, isInLine))
	}
	if next.pairEnd > 0 || bytes.HasSuffix(bytes.TrimRight(text, "\r\n"), []byte(`\`)) {
		keep = min(keep, max(0, len(text)-maxName)) // rules look back from the next line
	}
	m.emitSpans(text, cut, spans)
	keep = min(keep, m.done)
	m.carried++
	if keep > 0 || m.carried > maxCarried {
		m.carried = 0
	}
	for _, s := range spans {
		if s.kind == secret && s.end > m.done {
			m.waiting = append(m.waiting, span{start: s.start - keep, end: s.end - keep})
		}
	}
	m.cursor = next
	m.drop(keep)
}

// lineStart returns the start of the line with i, or of its last KiB before i.
func lineStart(text []byte, i int) int {
	least := max(0, i-idleWindow)
	return least + bytes.LastIndexByte(text[least:i], '\n') + 1
}
