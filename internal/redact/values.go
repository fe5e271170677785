package redact

import (
	"iter"
	"unicode/utf8"

	"github.com/cespare/xxhash/v2"

	"github.com/planstore/planstore/internal/lex"
)

const (
	// MaxValue is the longest text that a ValueMasker takes in one piece.
	MaxValue = 256 << 10
	// Lookahead is how much text must follow a cut, if there is any, for a
	// secret that the cut divides to be found.
	Lookahead = margin
	// MaxLine is about where Lines divides a longer line.
	MaxLine = 8 << 10
)

// A Purpose says what values are masked for, which decides what is hidden.
type Purpose uint8

const (
	// ForView hides secrets, the parts of them that may be secrets too, and what looks like a credential.
	ForView Purpose = 1 << iota
	// ForAddress spares the parts of marked documents that are neither credentials
	// nor random, which would hide which instance is destroyed.
	ForAddress
	// ForFingerprint spares what merely looks like a credential, since a change
	// to that is a change, and the values of documents other than JSON, since
	// fingerprints must stay as they were before those were masked.
	ForFingerprint
	// opensCopy is on the first piece of a document, which hides nothing alone.
	opensCopy

	// everywhere is every purpose together.
	everywhere = ForView | ForAddress | ForFingerprint
)

// A ValueMasker masks the values of a plan, one after another.
type ValueMasker struct{ masker }

// NewValueMasker returns a ValueMasker for secrets, which may be nil.
func NewValueMasker(secrets *Secrets, purpose Purpose) *ValueMasker {
	return &ValueMasker{masker{finder: finder{secrets: secrets, purpose: purpose, credentials: purpose != ForFingerprint}}}
}

// Mask writes text up to cut, or to the end of a secret that starts before cut.
// It reports where it stopped, and whether it masked anything. Unlike a log, a
// value can be a very short secret.
func (m *ValueMasker) Mask(out Sink, text []byte, cut int) (end int, masked bool) {
	m.reset(out)
	if m.secrets.isShort(text) {
		m.emitSpans(text, cut, []span{{end: len(text)}})
		return m.done, true
	}
	spans, _ := m.find(text, cursor{})
	// White space at either end may be the secret's own.
	for i := range spans {
		if i == 0 && lex.Skip(text, 0, lex.IsSpace) == spans[i].start {
			spans[i].start = 0
		}
		if i == len(spans)-1 && lex.Skip(text, spans[i].end, lex.IsSpace) == len(text) {
			spans[i].end = len(text)
		}
	}
	m.emitSpans(text, cut, spans)
	return m.done, m.masked
}

// MaskHuge writes a value that may be longer than MaxValue, and reports whether
// it masked anything.
func (m *ValueMasker) MaskHuge(out Sink, chunks iter.Seq[[]byte]) bool {
	m.reset(out)
	for chunk := range chunks {
		for len(chunk) > 0 {
			if len(m.window) == MaxValue {
				m.slide()
			}
			n := min(len(chunk), MaxValue-len(m.window))
			m.window = append(m.window, chunk[:n]...)
			chunk = chunk[n:]
		}
	}
	m.emit(len(m.window))
	return m.masked
}

// HoldsSecret reports whether the digits of a number hold a secret.
func (m *ValueMasker) HoldsSecret(number []byte) bool {
	if m.secrets == nil || len(number) < minWord {
		return false
	}
	spans, _ := m.find(number[:min(len(number), MaxValue)], cursor{})
	return len(spans) > 0
}

// A Range is the bytes of a text from Start up to End.
type Range struct{ Start, End int }

// Ranges returns what Mask would hide in text, in order and without overlaps.
func (m *ValueMasker) Ranges(text []byte) (ranges []Range) {
	spans, _ := m.find(text, cursor{})
	for _, s := range spans {
		if last := len(ranges) - 1; last >= 0 && s.start <= ranges[last].End {
			ranges[last].End = max(ranges[last].End, s.end)
		} else {
			ranges = append(ranges, Range{s.start, s.end})
		}
	}
	return ranges
}

// A Line is one line of a masked value, without its break.
type Line struct {
	Text string
	// Hidden is a hash of what is masked in it, or zero. It tells whether that
	// changes, and is never to be shown.
	Hidden uint64
}

// Lines masks a value of any size and yields its lines.
func (m *ValueMasker) Lines(chunks iter.Seq[[]byte]) iter.Seq[Line] {
	return func(yield func(Line) bool) {
		lines := &lineSink{yield: yield}
		m.hide = lines.hide
		defer func() { m.hide = nil }()
		m.MaskHuge(lines, func(more func([]byte) bool) {
			for chunk := range chunks {
				if lines.stopped || !more(chunk) {
					return
				}
			}
		})
		if len(lines.text) > 0 {
			lines.end()
		}
	}
}

type lineSink struct {
	yield   func(Line) bool
	stopped bool
	text    []byte
	hidden  *xxhash.Digest
}

func (l *lineSink) hide(text []byte) {
	if l.hidden == nil {
		l.hidden = xxhash.New()
	}
	_, _ = l.hidden.Write(text)
}

func (l *lineSink) WriteString(s string) (int, error) {
	l.text = append(l.text, s...)
	return len(s), nil
}

func (l *lineSink) Write(p []byte) (int, error) {
	for _, b := range p {
		if b == '\n' || len(l.text) >= MaxLine && (utf8.RuneStart(b) || len(l.text) >= MaxLine+utf8.UTFMax) {
			l.end()
		}
		if b != '\n' {
			l.text = append(l.text, b)
		}
	}
	return len(p), nil
}

func (l *lineSink) end() {
	line := Line{Text: string(l.text)}
	if l.hidden != nil {
		line.Hidden = l.hidden.Sum64() | 1
	}
	l.stopped = l.stopped || !l.yield(line)
	l.text, l.hidden = l.text[:0], nil
}
