package redact

import (
	"bytes"
	"sort"

	"github.com/planstore/planstore/internal/lex"
)

// maxOpenings is how many pieces a Secrets keeps the text of, to tell whether a
// line ends in the start of one. With more it goes by their first four bytes,
// and holds back more lines than it must.
const maxOpenings = 1 << 17

// An opening is the text of a piece, padded with zeros, and then 1 if a secret
// starts with it.
type opening [pieceSize + 1]byte

func compareOpenings(a, b opening) int { return bytes.Compare(a[:], b[:]) }

// goesOn reports whether a piece starts with squeezed text and is longer, and
// whether a secret does.
func (s *Secrets) goesOn(text []byte) (piece, whole bool) {
	switch {
	case len(text) >= minWord && s.classesAt(text)>>(len(text)-minWord+1) == 0:
		return false, false
	case s.pieces.count > maxOpenings:
		return true, false
	}
	var least opening
	least[copy(least[:], text)] = 1
	i := sort.Search(len(s.openings), func(i int) bool { return bytes.Compare(s.openings[i][:], least[:]) >= 0 })
	// A short text opens many pieces. Of so many, one will start a secret.
	const enough = 16
	for n, o := range s.openings[i:] {
		if !bytes.HasPrefix(o[:], text) {
			break
		}
		piece = true
		if o[pieceSize] == 1 || n == enough {
			return true, true
		}
	}
	return piece, false
}

// addTails adds a span for each end of text that the next line could make a
// piece of. covered is where the last secret ends in f.squeezed.
func (f *finder) addTails(text []byte, covered int) {
	squeezed, from := f.squeezed.text, f.squeezed.from
	for i := max(0, len(squeezed)-pieceSize+1); i < len(squeezed); i++ {
		if i+1 < len(squeezed) && !f.secrets.pairs.has(squeezed[i], squeezed[i+1]) {
			continue
		}
		// Too many ordinary lines end in a letter or two of some piece. Those are
		// held back only for a word that starts a secret, or right behind one.
		start := int(from[i])
		isWord := lex.IsAlnum(text[start]) && (start == 0 || !lex.IsAlnum(text[start-1]))
		mustWait := len(squeezed)-i >= minWord || covered > 0 && i <= covered && covered < len(squeezed)
		piece := f.secrets.pairs.hasFirst(squeezed[i])
		whole := false
		if piece && (mustWait || isWord) {
			piece, whole = f.secrets.goesOn(squeezed[i:])
		}
		if piece && (mustWait || whole) {
			f.spans = append(f.spans, span{start, len(text), heldTail})
			return
		}
		if piece {
			f.spans = append(f.spans, span{start, len(text), shownTail})
		}
	}
}

// addBase64Tail holds back the last line of text if base64 may go on in the
// next. The run that ends there starts at start. A digest in hex is no such run.
func (f *finder) addBase64Tail(text []byte, start, end int) {
	line := max(start, back(text, end, isBase64))
	if isWrapWidth(end-line) && !isInLine(text[min(end, len(text)-1)]) && lex.Skip(text, end, lex.IsSpace) == len(text) && lex.Skip(text, line, isHex) < end {
		f.spans = append(f.spans, span{line, len(text), heldTail})
	}
}
