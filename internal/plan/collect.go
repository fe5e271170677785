package plan

import (
	"bytes"
	"context"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	// maxDense is how much of one secret is indexed byte for byte and line by line.
	maxDense = 1 << 20
	// minInner is the least length at which a part of a secret, such as a key or
	// a string in a JSON document, is taken for a secret of its own.
	minInner = 8
)

// A collector builds Secrets.
type collector struct {
	ctx    context.Context
	pieces pieceSet

	// Scratch space.
	text            []byte
	clean, squeezed layer
	credentials     credentialScanner
}

func newCollector(ctx context.Context) *collector {
	return &collector{ctx: ctx, pieces: newPieceSet()}
}

func (c *collector) full() bool { return c.pieces.count > maxPieces }

func (c *collector) finish() *Secrets {
	if c.pieces.count == 0 {
		return nil
	}
	return newSecrets(c.pieces)
}

func (c *collector) addChange(ch *change) {
	c.addMarked(node{after: ch.before, afterMark: ch.beforeMark})
	c.addMarked(node{after: ch.after, afterMark: ch.afterMark})
}

// addMarked adds the parts of n.after that n.afterMark covers.
func (c *collector) addMarked(n node) {
	switch {
	case n.sensitive():
		c.addAll(n.after)
	case n.afterMark.mayHoldTrue() && c.ctx.Err() == nil:
		for _, child := range n.children {
			c.addMarked(child)
		}
	}
}

// addAll adds everything in a sensitive value.
func (c *collector) addAll(v value) {
	if c.full() || c.ctx.Err() != nil {
		return
	}
	switch v.kind() {
	case '"':
		c.addString(v)
	case '0':
		if number := v.plainNumber(); len(number) >= minWord {
			c.addText(number[:min(len(number), maxDense)], minWord)
		}
	case '[':
		for element := range v.elements {
			c.addAll(element)
		}
	case '{':
		for name, member := range v.members {
			if c.text, _ = unquote(c.text[:0], name.quoted(), maxDense); looksGenerated(c.text) {
				c.addText(c.text, minInner)
			}
			c.addAll(member)
		}
	}
}

// looksGenerated tells a key that may be a secret from a name like "username",
// which is hidden with its map but must stay readable elsewhere.
func looksGenerated(key []byte) bool {
	digits := 0
	for _, b := range key {
		if isDigit(b) {
			digits++
		}
	}
	return digits >= 3 || len(key) >= 24 && digits > 0
}

func (c *collector) addString(v value) {
	var rest []byte
	c.text, rest = unquote(c.text[:0], v.quoted(), maxDense)
	text := c.text
	switch string(text) {
	case "", "true", "false", "null":
		return
	}
	if !c.addText(text, minWord) && len(text) <= pieceSize {
		c.pieces.add(newPiece(text, classWhole))
	}
	if bytes.IndexByte(text, '\n') >= 0 {
		for line := range bytes.Lines(text) {
			c.addText(line, minPart)
		}
	}
	// A connection string's password, or a key file's key, turns up alone too.
	for _, s := range c.credentials.scan(text, 0, terminator{}) {
		c.addText(text[s.start:s.end], minInner)
	}
	if document := value(bytes.TrimSpace(text)); document.isContainer() && jsontext.Value(document).IsValid(lenient()...) {
		c.addDocument(document)
	}
	if len(rest) > 0 {
		c.addHuge(v.quoted())
	}
}

// addDocument adds the strings, but not the names, of a JSON document.
func (c *collector) addDocument(document value) {
	var text []byte
	for {
		i := bytes.IndexByte(document, '"')
		if i < 0 {
			return
		}
		s := document[i : i+stringLength(document[i:])]
		document = document[skip(document, i+len(s), isSpace):]
		if document[0] != ':' {
			text, _ = unquote(text[:0], s.quoted(), maxDense)
			c.addText(text, minInner)
		}
	}
}

func (c *collector) addHuge(quoted []byte) {
	var pending []byte
	for len(quoted) > 0 {
		c.text, quoted = unquote(c.text[:0], quoted, maxDense)
		pending = append(pending, c.squeeze(c.text)...)
		done := 0
		for ; len(pending)-done >= 2*wideSize; done += wideSize {
			c.pieces.add(newPiece(pending[done:done+pieceSize], classWide))
		}
		pending = pending[:copy(pending, pending[done:])]
	}
	c.addText(pending, minWord)
}

func (c *collector) squeeze(text []byte) []byte {
	if c.clean.stripColours(text) {
		text = c.clean.text
	}
	c.squeezed.squeeze(text)
	return c.squeezed.text
}

// addText adds text unless, squeezed, it is shorter than least.
func (c *collector) addText(text []byte, least int) (added bool) {
	if text = c.squeeze(text); len(text) < least {
		return false
	}
	size := min(len(text), pieceSize)
	for i := 0; i < len(text); i += size {
		start := min(i, len(text)-size) // the last piece overlaps the one before
		c.pieces.add(newPiece(text[start:start+size], size-minWord))
	}
	return true
}
