package redact

import (
	"cmp"
	"slices"

	"github.com/planstore/planstore/internal/lex"
)

// maxDisguises is how many encodings deep a secret is looked for.
const maxDisguises = 3

// A span is a range of text.
type span struct {
	start, end int
	kind       spanKind
}

func compareSpans(a, b span) int {
	return cmp.Or(a.start-b.start, a.end-b.end, int(a.kind)-int(b.kind))
}

type spanKind uint8

const (
	secret    spanKind = iota // to be masked
	heldTail                  // the end of the text, which may begin a secret
	shownTail                 // such an end, but too short to be worth waiting for
)

// A finder finds what to mask in a piece of text. It undoes the text's
// encodings, since adding each encoding of each secret would multiply the index.
type finder struct {
	secrets     *Secrets
	purpose     Purpose
	credentials bool // apply the rules too
	tails       bool // another line may follow the text
	open        bool // anything may follow it, even within its last word
	nesting     int  // of the strings that the text is within
	scratch
}

type scratch struct {
	spans                     []span
	clean, squeezed, unquoted layer
	decoded                   [maxDisguises]layer
	scanner                   scanner
	inStrings                 *finder
}

// find returns spans in the order of their starts; they may overlap. It looks
// for credentials after from, and returns where to go on if the text does.
func (f *finder) find(text []byte, from cursor) ([]span, cursor) {
	f.spans = f.spans[:0]
	clean := text
	next := from
	coloured := f.clean.stripColours(text)
	if coloured {
		clean = f.clean.text
		next.at, _ = slices.BinarySearch(f.clean.from, int32(from.at))
	}
	resumed := next.at
	if f.open {
		f.clean.from = append(f.clean.from, int32(len(text)))
		clean = f.finished(clean)
	}
	if f.secrets != nil {
		f.search(clean, 0, true)
	}
	if !f.credentials {
		next.at = len(clean)
	} else {
		var found []span
		f.scanner.open = f.open
		found, next = f.scanner.scan(allKeywords, clean, next)
		f.spans = append(f.spans, found...)
		if f.open {
			f.hold(clean, min(f.scanner.held, openWord(clean)))
		}
		f.scanStrings(clean)
	}
	if f.open && slices.ContainsFunc(f.spans, func(s span) bool { return s.kind == secret && s.end == len(clean) }) {
		f.hold(clean, len(clean)-1) // it may go on past a colour code
	}
	if coloured {
		for i, s := range f.spans {
			f.spans[i].start, f.spans[i].end = int(f.clean.from[s.start]), f.clean.after(s.end)
			if from.until.isSet() && s.start == resumed {
				f.spans[i].start = from.at // the codes in between are within the credential
			}
		}
		next.at = f.clean.after(next.at)
	}
	slices.SortFunc(f.spans, compareSpans)
	return f.spans, next
}

// scanStrings adds the credentials in quoted strings that hold several lines or
// colours, as those of a JSON log do.
func (f *finder) scanStrings(text []byte) {
	applies := contains(text, `\n`) || contains(text, `\u001b`)
	if f.nesting == maxDisguises-1 || !applies && !f.open {
		return
	}
	if f.inStrings == nil {
		f.inStrings = &finder{credentials: true, nesting: f.nesting + 1}
	}
	l := &f.unquoted
	l.unquote(text)
	f.inStrings.open = f.open
	spans, _ := f.inStrings.find(l.text, cursor{})
	l.from = append(l.from, int32(len(text)))
	for _, s := range spans {
		s = span{int(l.from[s.start]), int(l.from[s.end]), s.kind}
		if !applies && !slices.Contains(f.spans, s) {
			s.kind = heldTail // it is masked if the line turns out to hold such a string
		}
		f.spans = append(f.spans, s)
	}
}

// search adds the spans of the secrets in text, which lies under depth encodings.
func (f *finder) search(text []byte, depth int, tryBase64 bool) {
	tails := f.tails && tryBase64
	if len(text) < minWord && !tails {
		return
	}
	covered := f.match(text, tails)
	if tails && f.open {
		f.holdOpenEnd(text, covered)
	} else if tails {
		f.addTails(text, covered)
	}
	if depth == maxDisguises {
		return
	}
	l := &f.decoded[depth]
	if l.unescape(text) {
		f.searchLayer(l, len(text), depth, tryBase64)
	}
	if l.unpercent(text) {
		f.searchLayer(l, len(text), depth, tryBase64)
	}
	if tryBase64 {
		f.searchBase64(text, depth)
	}
}

func (f *finder) searchLayer(l *layer, sourceLength, depth int, tryBase64 bool) {
	first := len(f.spans)
	l.from = append(l.from, int32(sourceLength))
	f.search(l.text, depth+1, tryBase64)
	for i := first; i < len(f.spans); i++ {
		s := &f.spans[i]
		s.start, s.end = int(l.from[s.start]), int(l.from[s.end])
	}
}

// searchBase64 masks the whole of each run that holds a secret: the characters
// on either side of one share bits with it.
func (f *finder) searchBase64(text []byte, depth int) {
	const minRun = (minWord*8 + 5) / 6
	l := &f.decoded[depth]
	for i := 0; i < len(text); i++ {
		if !isBase64(text[i]) {
			continue
		}
		end := base64End(text, i)
		first := len(f.spans)
		worthDecoding := end-i >= minRun && f.mayEncodeSecret(text[i:end])
		// Other text may be joined to the front, so try each alignment.
		for start := i; worthDecoding && start < i+4 && end-start >= minRun; start++ {
			l.unbase64(text[start:end])
			f.search(l.text, max(depth+1, maxDisguises-1), false)
			if len(f.spans) > first {
				f.spans = append(f.spans[:first], span{start: i, end: end})
				break
			}
		}
		if f.tails && end-i >= 64 {
			f.addBase64Tail(text, i, end)
		}
		i = end - 1
	}
}

// mayEncodeSecret quickly rules out ordinary words as base64. Whatever the
// alignment, two bytes side by side are 16 bits at an even offset.
func (f *finder) mayEncodeSecret(run []byte) bool {
	var bits, found uint64
	for _, b := range run {
		if digit := base64Digits[b]; digit >= 0 {
			bits = bits<<6 | uint64(digit)
			found |= f.secrets.disguised.bit(uint16(bits)) | f.secrets.disguised.bit(uint16(bits>>2)) | f.secrets.disguised.bit(uint16(bits>>4))
		}
	}
	return found != 0
}

// match adds the spans of the secrets that stand in text as they are, but for
// white space. It returns where the last of them ends in f.squeezed.
func (f *finder) match(text []byte, tails bool) (covered int) {
	f.squeezed.squeeze(text)
	squeezed, from := f.squeezed.text, f.squeezed.from
	first := len(f.spans)
	cutShort := len(text) // the start of what may go on after the text
	nextCopy := 0         // where one is next worth looking for
	for i, pairs := 0, f.secrets.pairs; i+minWord <= len(squeezed); i++ {
		if !pairs.has(squeezed[i], squeezed[i+1]) || f.secrets.classesAt(squeezed[i:]) == 0 {
			continue
		}
		n := f.secrets.longestAt(squeezed[i:], f.purpose)
		if i+n > len(squeezed) {
			n = len(squeezed) - i
			cutShort = min(cutShort, int(from[i]))
		}
		if f.purpose == ForView && f.secrets.links.count > 0 && i >= nextCopy {
			length, agreed := f.secrets.copyAt(squeezed[i:], f.sectionEnd())
			if agreed > 0 && len(squeezed)-i-agreed < pieceSize && (length == 0 || f.open) {
				cutShort = min(cutShort, f.maskStart(text, i, covered))
			}
			n = max(n, length)
			nextCopy = i + cmp.Or(length, agreed)
		}
		if n == 0 || i+n <= covered {
			continue
		}
		start := int(from[i])
		end := int(from[i+n-1]) + 1
		if n < minPart && (start > 0 && lex.IsAlnum(text[start-1]) || end < len(text) && lex.IsAlnum(text[end])) {
			continue
		}
		if f.open && tails && n < minPart && end == len(text) {
			continue // its word may go on
		}
		// A plus at either end may be the secret's own.
		end = lex.Skip(text, end, func(b byte) bool { return b == '+' })
		if len(f.spans) > first && i <= covered {
			f.spans[len(f.spans)-1].end = end
		} else {
			for start > 0 && text[start-1] == '+' {
				start--
			}
			f.spans = append(f.spans, span{start: start, end: end})
		}
		covered = i + n
	}
	if tails && cutShort < len(text) {
		f.spans = append(f.spans, span{cutShort, len(text), heldTail})
	}
	return covered
}
