package redact

import (
	"bytes"

	"github.com/planstore/planstore/internal/lex"
)

const (
	// maxName bounds how far a rule looks around its keyword.
	maxName = 256
	// maxPairGap is how far after its name the value of a pair may stand.
	maxPairGap = 512
)

// A keyword is one of a rule's keywords.
type keyword struct {
	text string
	find func(s *scanner, i int) int
}

// A keywordIndex has rules' keywords by their first byte.
type keywordIndex [256][]keyword

var allKeywords, fingerprintKeywords = indexOf(rules()), indexOf(fingerprintRules())

func indexOf(rules []rule) *keywordIndex {
	var index keywordIndex
	for _, r := range rules {
		for _, text := range r.keywords {
			index[text[0]] = append(index[text[0]], keyword{text, r.find})
		}
	}
	return &index
}

// A cursor is a place in a text, and what a scan must know to go on from there.
type cursor struct {
	at int
	// until is set within a credential.
	until terminator
	// pairEnd is the offset before which a "value" belongs to a credential's "name".
	// Outside a scan it counts from at.
	pairEnd int
	// pairFilled is set once it has had one. Only a diff's added line can have another.
	pairFilled bool
	// pairRefers is set if that value may be the mere name of a secret.
	pairRefers bool
}

// A scanner applies the rules to text. It does without package regexp, which is
// too slow for large logs and cannot be resumed.
type scanner struct {
	text  []byte
	spans []span
	// forView is unset when the spans bear on a fingerprint, and must stay as they are.
	forView bool
	spared  bool // something was left that a fingerprint's rules may mask
	inPair  bool // the value at hand is a pair's
	decoded int  // up to where base64 has been looked into
	cursor
	// next is where a scan goes on if the text does.
	next      cursor
	undecided bool // next has been set

	// open is set if the last line may go on. It starts at lastLine, and the
	// spans are final only before held.
	open           bool
	lastLine, held int
}

// scan returns the credentials in text after from, and where to go on.
func (s *scanner) scan(keywords *keywordIndex, text []byte, from cursor) ([]span, cursor) {
	*s = scanner{text: text, spans: s.spans[:0], forView: keywords != fingerprintKeywords, cursor: from, open: s.open, held: len(text)}
	if s.open {
		s.lastLine = runStart(text, len(text), isInLine)
	}
	s.pairEnd += from.at
	s.until = terminator{}
	if from.until.isSet() {
		s.at = s.maskRest(from.at, from.until)
		if s.pairFilled {
			s.pairEnd = s.at + maxPairGap
		}
	}
	for s.at < len(text) {
		i, next := s.at, 0
		b := text[i]
		for _, k := range keywords[b] {
			if last := i + len(k.text) - 1; last < len(text) && text[last] == k.text[len(k.text)-1] && hasPrefix(text[i:], k.text) {
				next = k.find(s, i)
				if next > 0 {
					break
				}
			}
		}
		switch {
		case lex.IsAlnum(b):
			end := lex.Skip(text, i, lex.IsAlnum)
			next = max(next, end)
			if end-i >= minToken && i >= s.decoded && s.forView {
				s.encoded(keywords, i)
			}
		case b == ' ':
			next = lex.Skip(text, i, isBlank)
		case b == '}', b == '\n' && (i == 0 || text[i-1] == '\n'):
			s.pairEnd = 0
		}
		s.at = max(i+1, next)
	}
	s.at = len(text)
	s.resumeAt(s.cursor)
	s.next.pairEnd = max(0, s.next.pairEnd-s.next.at)
	return s.spans, s.next
}

func (s *scanner) namesCredential(name []byte) bool {
	return hasStem(name) && (isPlainName(name) || s.forView && isLikelyName(name))
}

// resumeAt notes where to go on, unless an earlier place has been noted.
func (s *scanner) resumeAt(c cursor) {
	if !s.undecided {
		s.next, s.undecided = c, true
	}
}

// endsAt reports whether nothing but white space follows i. The rule is then
// tried again if more text comes.
func (s *scanner) endsAt(i int) bool {
	if lex.Skip(s.near(i), i, lex.IsSpace) < len(s.text) {
		return false
	}
	s.resumeAt(s.cursor)
	return true
}

func (s *scanner) mask(start, end int) int {
	if end > start {
		s.spans = append(s.spans, span{start: start, end: end})
	}
	return end
}

// maskUntil masks the credential that starts at start, and returns its end.
func (s *scanner) maskUntil(start int, t terminator) int {
	if start == len(s.text) && s.endsAt(start) {
		return start
	}
	return s.maskRest(start, t)
}

func (s *scanner) maskRest(start int, t terminator) int {
	end, open := t.end(s.text, start)
	if open || t.stops != "" && end+1 == len(s.text) && isQuote(s.text[end]) { // a quote within a word is part of it
		s.hold(start)
	}
	if open {
		s.resumeAt(cursor{at: end, until: t, pairEnd: s.pairEnd, pairFilled: s.pairFilled, pairRefers: s.pairRefers})
	}
	return s.mask(start, end)
}

// near returns the text up to a bounded distance past i.
func (s *scanner) near(i int) []byte { return s.text[:min(len(s.text), i+maxName)] }

// gap skips blanks, and the line break of a wrapped diagnostic.
func (s *scanner) gap(i int) int {
	i = lex.Skip(s.text, i, isBlank)
	if next := lex.Skip(s.near(i), i, lex.IsSpace); !s.endsAt(i) && next > i && hasPrefix(s.text[next:], gutter) {
		return lex.Skip(s.text, next+len(gutter), isBlank)
	}
	return i
}

// marker returns the sign of a diff that the line with i starts with, if any.
func (s *scanner) marker(i int) byte {
	if at := lex.Skip(s.text, back(s.text, i, isInLine), isBlank); at < len(s.text) && isMarker(s.text[at]) {
		return s.text[at]
	}
	return 0
}

// value masks the quoted or bare value at i, and returns where it ends. name is
// what makes it a credential.
func (s *scanner) value(name []byte, i int, stops string) int {
	text := s.text
	quote := lex.Skip(s.near(i), i, isBackslash)
	switch {
	case quote >= len(text):
		return 0
	case isQuote(text[quote]):
		t := terminator{quote: text[quote], escapes: quote - i}
		if end, open := t.end(text, quote+1); !open && s.isHarmless(name, text[quote+1:end]) {
			return end
		}
		return s.maskUntil(quote+1, t)
	}
	s.holdInLine(i)
	if hasPrefix(text[i:], "<<") {
		tag := lex.Skip(s.near(i), i+2, func(b byte) bool { return b == '-' })
		if end := lex.Skip(s.near(tag), tag, lex.IsAlnum); end > tag && end < len(text) && lex.IsSpace(text[end]) {
			return s.maskUntil(lex.Skip(text, end, lex.IsSpace), terminator{literal: string(text[tag:end])})
		}
	}
	if n := syntaxAt(text[i:]); n > 0 {
		return i + n
	}
	if hasPrefix(text[max(0, i-len(" = ")):], " = ") && isReference(text[i:]) {
		return i
	}
	if end := lex.Skip(text, i, lex.IsDigit); end > i && (hasPrefix(text[end:], `,"`) || hasPrefix(text[end:], `},`)) {
		stops = ",}" // a number in JSON
	}
	t := terminator{stops: stops, escapedBreak: s.inJSONString(i)}
	if end, _ := t.end(text, i); s.isHarmless(name, bytes.TrimRight(text[i:end], ",}]")) {
		return end
	}
	return s.maskUntil(i, t)
}

// values masks the value at i, and the new one if a plan shows that after it.
func (s *scanner) values(name []byte, i int) int {
	end := max(s.value(name, i, wordStops), i)
	if at := s.afterArrow(end); at > 0 {
		return s.value(name, at, wordStops)
	}
	return end
}

// afterArrow returns where the new value starts if an old one ends at i, or else 0.
func (s *scanner) afterArrow(i int) int {
	if arrow := lex.Skip(s.near(i), i, isPadding); hasPrefix(s.text[arrow:], "-> ") {
		return arrow + len("-> ")
	}
	return 0
}

// inJSONString guesses whether `\n` stands for a line break at i.
func (s *scanner) inJSONString(i int) bool {
	before := s.text[back(s.text, i, isInLine):i]
	return contains(before, `":"`) || contains(before, `": "`) || contains(before, `\n`)
}

// back returns where the run of class that ends at i starts, within bounds.
func back(text []byte, i int, class func(byte) bool) int {
	for least := max(0, i-maxName); i > least && class(text[i-1]); {
		i--
	}
	return i
}

func isBlank(b byte) bool     { return b == ' ' || b == '\t' }
func isQuote(b byte) bool     { return b == '"' || b == '\'' || b == '`' }
func isBackslash(b byte) bool { return b == '\\' }
func isPadding(b byte) bool   { return isBlank(b) || isQuote(b) || isBackslash(b) }
func isMarker(b byte) bool    { return b == '+' || b == '-' || b == '~' }
func isInLine(b byte) bool    { return b != '\n' && b != '\r' }
func isInWord(b byte) bool    { return !lex.IsSpace(b) }
func isNameByte(b byte) bool  { return lex.IsWord(b) || b == '.' }
