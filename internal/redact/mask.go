package redact

import (
	"bytes"
	"io"
	"slices"
)

// Placeholder stands for whatever is masked.
const Placeholder = "(sensitive)"

// margin is how much of a full window is searched again with the next, on each
// side of the point up to which it is written.
const margin = 16 << 10

// A Sink either cannot fail or, like a bufio.Writer, keeps its error for later.
type Sink interface {
	io.Writer
	io.StringWriter
}

// A masker masks a text through a window on it.
type masker struct {
	finder
	out Sink
	// hide, if set, is given what the Placeholder stands for.
	hide func(text []byte)
	// keepLines keeps the line breaks within what is masked.
	keepLines bool

	window []byte
	cursor cursor // where the search for credentials goes on
	// waiting is what has been found in text that is held back. The search for
	// credentials does not come by there again.
	waiting []span
	done    int  // how much of the window is written or masked
	inMask  bool // the Placeholder was the last thing written
	masked  bool // anything was masked
}

func (m *masker) reset(out Sink) {
	m.out = out
	m.window = m.window[:0]
	m.cursor = cursor{}
	m.done = 0
	m.inMask = false
	m.masked = false
}

func (m *masker) findInWindow() ([]span, cursor) {
	spans, next := m.find(m.window, m.cursor)
	if len(m.waiting) > 0 {
		spans = append(spans, m.waiting...)
		m.waiting = m.waiting[:0]
		slices.SortFunc(spans, compareSpans)
	}
	return slices.Compact(spans), next
}

// emit writes the window up to cut, and returns where a search would go on.
func (m *masker) emit(cut int) cursor {
	spans, next := m.findInWindow()
	m.emitSpans(m.window, cut, spans)
	return next
}

// slide makes room in a full window.
func (m *masker) slide() {
	drop := len(m.window) - 2*margin
	m.cursor = m.emit(len(m.window) - margin)
	if m.cursor.until.isSet() && m.cursor.at <= m.done {
		// Step back, in case the end of the window divided the terminator.
		m.cursor.at = max(drop, m.cursor.at-len(m.cursor.until.literal))
	} else {
		m.cursor = cursor{at: drop}
	}
	m.drop(drop)
}

func (m *masker) drop(n int) {
	m.window = m.window[:copy(m.window, m.window[n:])]
	m.done, m.cursor.at = m.done-n, m.cursor.at-n
}

// emitSpans writes text up to cut, and masks to its end whatever starts before cut.
func (m *masker) emitSpans(text []byte, cut int, spans []span) {
	for _, s := range spans {
		if s.kind != secret || s.end <= m.done || s.start >= cut && s.start > m.done {
			continue
		}
		m.show(text, s.start)
		m.conceal(text[m.done:s.end])
		m.done = s.end
	}
	m.show(text, cut)
}

// conceal writes the Placeholder for text.
func (m *masker) conceal(text []byte) {
	if m.hide != nil {
		m.hide(text)
	}
	m.masked = true
	for len(text) > 0 {
		if !m.inMask {
			_, _ = m.out.WriteString(Placeholder)
		}
		m.inMask = true
		end := bytes.IndexByte(text, '\n')
		if !m.keepLines || end < 0 {
			return
		}
		_, _ = m.out.WriteString("\n")
		m.inMask = false
		text = text[end+1:]
	}
}

func (m *masker) show(text []byte, end int) {
	if end > m.done {
		_, _ = m.out.Write(text[m.done:end])
		m.done, m.inMask = end, false
	}
}
