package redact

import (
	"bytes"
	"encoding/binary"
	"iter"

	"github.com/cespare/xxhash/v2"

	"github.com/planstore/planstore/internal/lex"
)

// A document is found only whole, or by whole sections if it is long, since two
// that merely start alike are no copies. It is indexed as a chain: each link is
// a hash of all of the section up to the end of a piece.
const (
	// sectionSize keeps a section, even the last and longer one, within a margin.
	sectionSize = margin / 3
	// sectionLines does so for the lines that a Writer can hold back.
	sectionLines = maxCarried / 2
)

// The marks on a link, which take the place of a piece's purposes.
const (
	linksOn      Purpose = 1 << iota // a section goes on after it
	endsSoon                         // one ends within the next piece
	endsInLines                      // one ends with it that counts in a Writer
	endsAnywhere                     // one ends with it that counts in a value too
)

// nextLink returns the link for at most one more piece of text.
func nextLink(last piece, text []byte) piece {
	var buffer [8 + pieceSize]byte
	sum := xxhash.Sum64(append(binary.LittleEndian.AppendUint64(buffer[:0], uint64(last)), text...))
	return piece(sum).bare() | occupied
}

// addCopy has a document hidden wherever all of it stands.
func (c *Collector) addCopy(text []byte) {
	if lines := bytes.Count(text, []byte("\n")); lines > 3*sectionLines/2 {
		for rest := text; len(rest) > 0; lines -= sectionLines {
			end := len(rest)
			if lines > 3*sectionLines/2 {
				end = 0
				for range sectionLines {
					end += bytes.IndexByte(rest[end:], '\n') + 1
				}
			}
			c.addSection(c.squeeze(rest[:end]), endsInLines)
			rest = rest[end:]
		}
	}
	rest := c.squeeze(text)
	if len(rest) <= pieceSize {
		c.addText(text, minWord, ForView)
		return
	}
	for ; len(rest) >= 2*sectionSize; rest = rest[sectionSize:] {
		c.addSection(rest[:sectionSize], endsInLines|endsAnywhere)
	}
	c.addSection(rest, endsInLines|endsAnywhere)
}

func (c *Collector) addSection(squeezed []byte, end Purpose) {
	if len(squeezed) <= pieceSize {
		return
	}
	c.addPiece(squeezed[:pieceSize], pieceSize-minWord, opensCopy, true)
	var link piece
	for ; len(squeezed) > pieceSize; squeezed = squeezed[pieceSize:] {
		link = nextLink(link, squeezed[:pieceSize])
		marks := linksOn
		if len(squeezed) <= 2*pieceSize {
			marks |= endsSoon
		}
		c.links.add(link, marks)
	}
	c.links.add(nextLink(link, squeezed), end)
}

// copyAt returns the length of the longest section that squeezed text starts
// with, and for how many whole pieces the text agrees with any.
func (s *Secrets) copyAt(text []byte, end Purpose) (length, agreed int) {
	var link piece
	for len(text)-agreed >= pieceSize {
		link = nextLink(link, text[agreed:agreed+pieceSize])
		if !s.links.has(link, linksOn) {
			break
		}
		agreed += pieceSize
		if !s.links.has(link, endsSoon) {
			continue
		}
		for n := agreed + 1; n <= min(len(text), agreed+pieceSize); n++ {
			if s.links.has(nextLink(link, text[agreed:n]), end) {
				length = n
			}
		}
	}
	return length, agreed
}

// sectionEnd is the mark of the sections that f takes for copies.
func (f *finder) sectionEnd() Purpose {
	if f.tails {
		return endsInLines
	}
	return endsAnywhere
}

// AddRepeat hides text, which is not marked, if it is a marked document in
// another encoding, as when a provider repeats YAML as JSON. With apart, the
// document's plain values are hidden on their own too, for a text that has the
// copy laid out in yet another way.
func (c *Collector) AddRepeat(document, text []byte, apart bool) {
	same := bytes.Equal(document, text)
	if same && !apart || !same && !repeats(document, text) {
		return
	}
	if !same {
		c.addCopy(text)
	}
	if f := formOf(document); apart && f != opaque {
		c.addDocument(document, f, true)
	}
}

// repeats reports whether text has nearly all of a document's words, or half of
// them with one that is generated.
func repeats(document, text []byte) bool {
	inText := wordFinder(text)
	var all, shared int
	sharesSecret := false
	for line := range bytes.Lines(document) {
		if hasPrefix(bytes.TrimSpace(line), "#") {
			continue
		}
		for word := range words(line) {
			all++
			if inText(word) {
				shared++
				sharesSecret = sharesSecret || len(word) >= minInner && hasGeneratedWord(word) && !isPublic(word)
			}
		}
	}
	return all > 0 && (20*shared >= 19*all || sharesSecret && 2*shared >= all)
}

// wordFinder returns a test for the words of text. Searching a short text again
// for each is faster than a map.
func wordFinder(text []byte) func(word []byte) bool {
	const short = 2 << 10
	if len(text) <= short {
		return func(word []byte) bool { return bytes.Contains(text, word) }
	}
	found := map[string]bool{}
	for word := range words(text) {
		found[string(word)] = true
	}
	return func(word []byte) bool { return found[string(word)] }
}

// words yields the keys and values of a text of any form, roughly.
func words(text []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for i := 0; i < len(text); i++ {
			end := lex.Skip(text, i, isInKeyOrValue)
			if end == i {
				continue
			}
			if word := bytes.Trim(text[i:end], ":-"); len(word) > 0 && !yield(word) {
				return
			}
			i = end
		}
	}
}

func isInKeyOrValue(b byte) bool {
	switch b {
	case '"', '\'', '`', ',', ';', '=', '(', ')', '{', '}', '[', ']':
		return false
	}
	return b > ' '
}
