package plan

import (
	"iter"
	"slices"

	"github.com/planstore/planstore/internal/redact"
	"github.com/planstore/planstore/pkg/api"
)

const (
	// contextLines is how many unchanged lines are shown on each side of a change.
	contextLines = 2
	// Longer texts are compared a part of this size at a time.
	maxPartLines = 20_000
	maxPartBytes = 2 << 20
)

const noteInParts = "the text is too large to compare whole, so lines that only move may show as changed"

// maskedLines yields the lines of a string.
func (w *lineWriter) maskedLines(s value) iter.Seq[redact.Line] {
	return func(yield func(redact.Line) bool) {
		for line := range redact.NewValueMasker(w.secrets, redact.ForView).Lines(s.chunks(w.ctx, nil)) {
			w.masked = w.masked || line.Hidden != 0
			if !yield(line) {
				return
			}
		}
	}
}

// hiddenIn returns a hash of what is masked in a string.
func (w *lineWriter) hiddenIn(s value) (sum uint64) {
	for line := range w.maskedLines(s) {
		sum ^= line.Hidden
	}
	return sum
}

func (w *lineWriter) wholeText(kind api.LineKind, s value) {
	for line := range w.maskedLines(s) {
		w.add(kind, line.Text)
		if w.full() {
			return
		}
	}
}

// A textPart is the lines of one side that are being compared.
type textPart struct {
	next   func() (redact.Line, bool)
	text   []string
	hidden []uint64
	ended  bool
}

// refill drops n lines, and reads as many as then fit.
func (p *textPart) refill(n int) {
	p.text, p.hidden = slices.Delete(p.text, 0, n), slices.Delete(p.hidden, 0, n)
	size := 0
	for _, text := range p.text {
		size += len(text)
	}
	for !p.ended && len(p.text) < maxPartLines && size < maxPartBytes {
		line, ok := p.next()
		p.ended = !ok
		if ok {
			p.text, p.hidden = append(p.text, line.Text), append(p.hidden, line.Hidden)
			size += len(line.Text)
		}
	}
}

// textDifference compares two strings line by line, once they are masked.
func (w *lineWriter) textDifference(before, after value) {
	var old, planned textPart
	var stop func()
	old.next, stop = iter.Pull(w.maskedLines(before))
	defer stop()
	planned.next, stop = iter.Pull(w.maskedLines(after))
	defer stop()

	hunks := hunkWriter{lineWriter: w}
	for from, last := (match{}), false; !last && !w.full(); {
		old.refill(from.old)
		planned.refill(from.new)
		matches := align(old.text, planned.text)
		last = old.ended && planned.ended
		if !last {
			w.note = noteInParts
			// What follows the last match may match in the next part.
			if n := len(matches) - 1; n > 0 && 4*(matches[n-1].old+matches[n-1].new) >= len(old.text)+len(planned.text) {
				matches = matches[:n]
			}
		}
		from = match{}
		for _, to := range matches {
			hunks.change(api.LineRemoved, old.text[from.old:to.old]...)
			hunks.change(api.LineAdded, planned.text[from.new:to.new]...)
			from = to
			if to.old == len(old.text) {
				break
			}
			from = match{to.old + 1, to.new + 1}
			if old.hidden[to.old] != planned.hidden[to.new] {
				hunks.change(api.LineChanged, planned.text[to.new])
			} else {
				hunks.same(planned.text[to.new])
			}
		}
	}
	if hunks.changed {
		w.elide(hunks.skipped, "line")
	} else {
		w.add(api.LineElided, "(only a line break at the end changes)")
	}
}

// A hunkWriter writes changed lines with a little of their context.
type hunkWriter struct {
	*lineWriter
	changed bool
	owed    int      // lines of context that are still to follow the last change
	skipped int      // unchanged lines since then
	recent  []string // the last of those, and one more
}

func (h *hunkWriter) same(text string) {
	if h.owed > 0 {
		h.owed--
		h.add(api.LineContext, text)
		return
	}
	h.skipped++
	h.recent = append(h.recent, text)
	if len(h.recent) > contextLines+1 {
		h.recent = slices.Delete(h.recent, 0, 1)
	}
}

func (h *hunkWriter) change(kind api.LineKind, lines ...string) {
	if len(lines) == 0 {
		return
	}
	if h.skipped > len(h.recent) { // or one line would give way to a line that says so
		h.recent = slices.Delete(h.recent, 0, 1)
	}
	h.elide(h.skipped-len(h.recent), "line")
	for _, text := range h.recent {
		h.add(api.LineContext, text)
	}
	for _, text := range lines {
		h.add(kind, text)
	}
	h.changed = true
	h.owed = contextLines
	h.skipped, h.recent = 0, h.recent[:0]
}
