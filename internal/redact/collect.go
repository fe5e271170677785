package redact

import (
	"bytes"
	"hash/maphash"
	"iter"
	"slices"
)

const (
	// MaxPieces limits the entries in the index of secrets.
	MaxPieces = 6_000_000
	// MaxDense is how much of one secret is indexed byte for byte and line by line.
	MaxDense = 1 << 20
	// minInner is the least length at which a part of a secret, such as a key or
	// a string in a JSON document, is taken for a secret of its own.
	minInner = 8
)

// A Collector builds Secrets.
type Collector struct {
	pieces   pieceSet
	links    pieceSet
	pairs    *pairSet
	openings []opening
	parsed   [256]uint64 // hashes of recent strings whose parts have been added

	// Of the document at hand: its plain values, a line each, and whether it has
	// shown something that looks like its secret.
	plain     []byte
	accounted bool

	// Scratch space.
	clean, squeezed, decoded layer
	scanner                  scanner
}

// NewCollector returns an empty Collector.
func NewCollector() *Collector {
	return &Collector{pieces: newPieceSet(), links: newPieceSet(), pairs: new(pairSet)}
}

// Full reports whether more than MaxPieces have been added.
func (c *Collector) Full() bool { return c.pieces.count > MaxPieces }

// Secrets ends the collection. It returns nil if there are none.
func (c *Collector) Secrets() *Secrets {
	if c.pieces.count == 0 {
		return nil
	}
	slices.SortFunc(c.openings, compareOpenings)
	return newSecrets(c.pieces, c.links, c.pairs, c.openings)
}

// AddNumber adds a sensitive number.
func (c *Collector) AddNumber(number []byte) {
	c.addText(number[:min(len(number), MaxDense)], minWord, everywhere)
}

// AddKey adds the key of a sensitive map, if it may be a secret itself.
func (c *Collector) AddKey(key []byte) {
	if looksGenerated(key) {
		c.addText(key, minInner, everywhere)
	}
}

// AddString adds a sensitive string, or the first MaxDense bytes of one.
func (c *Collector) AddString(text []byte) {
	switch string(text) {
	case "", "true", "false", "null":
		return
	}
	// A plan repeats a document in several sections, and parsing one is slow.
	if len(text) > pieceSize {
		sum := maphash.Bytes(c.pieces.seed, text)
		slot := &c.parsed[sum%uint64(len(c.parsed))]
		if *slot == sum {
			return
		}
		*slot = sum
	}
	f := formOf(text)
	var view Purpose // views hide a document's pieces and lines only in a copy
	if f == opaque {
		view = ForView
	}
	if !c.addText(text, minWord, view|ForAddress|ForFingerprint) && len(text) <= pieceSize {
		c.pieces.add(newPiece(text, classWhole), everywhere)
	}
	if bytes.IndexByte(text, '\n') >= 0 {
		for line := range bytes.Lines(text) {
			purposes := view | ForFingerprint
			if looksRandom(line) {
				purposes |= ForAddress
			}
			c.addText(line, minPart, purposes)
		}
	}
	c.addDocument(text, f, false)
}

// AddSuspect adds, for views alone, the lines of a value that may well be a secret.
func (c *Collector) AddSuspect(text []byte) {
	for line := range bytes.Lines(text) {
		least := minInner
		if digitsIn(line) > 0 { // a PIN or "hunter2", but not a word like "default"
			least = minPart
		}
		c.addText(line, least, ForView)
	}
}

// AddCredentials adds, as suspects, whatever looks like a credential in text.
func (c *Collector) AddCredentials(text []byte) {
	spans, _ := c.scanner.scan(allKeywords, text, cursor{})
	for _, s := range spans {
		c.AddSuspect(text[s.start:s.end])
	}
}

// AddHuge adds, more coarsely, all of a string that is longer than MaxDense.
func (c *Collector) AddHuge(chunks iter.Seq[[]byte]) {
	var pending []byte
	for chunk := range chunks {
		pending = append(pending, c.squeeze(chunk)...)
		done := 0
		for ; len(pending)-done >= 2*wideSize; done += wideSize {
			c.addPiece(pending[done:done+pieceSize], classWide, everywhere, false)
		}
		pending = pending[:copy(pending, pending[done:])]
	}
	c.addText(pending, minWord, everywhere)
}

func (c *Collector) squeeze(text []byte) []byte {
	if c.clean.stripColours(text) {
		text = c.clean.text
	}
	c.squeezed.squeeze(text)
	return c.squeezed.text
}

// addText adds text for the given purposes, unless it is shorter than least
// once squeezed.
func (c *Collector) addText(text []byte, least int, purposes Purpose) (added bool) {
	text = c.squeeze(text)
	if len(text) < least {
		return false
	}
	size := min(len(text), pieceSize)
	for i := 0; i < len(text); i += size {
		start := min(i, len(text)-size) // the last piece overlaps the one before
		c.addPiece(text[start:start+size], size-minWord, purposes, i == 0)
	}
	return true
}

func (c *Collector) addPiece(text []byte, class int, purposes Purpose, first bool) {
	c.pairs.add(text[0], text[1])
	switch gained := c.pieces.add(newPiece(text, class), purposes); {
	case c.pieces.count > maxOpenings:
		c.openings = nil
	case gained&(ForView|opensCopy) != 0:
		var o opening
		copy(o[:], text)
		if first {
			o[pieceSize] = 1
		}
		c.openings = append(c.openings, o)
	}
}
