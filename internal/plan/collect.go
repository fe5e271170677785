package plan

import (
	"bytes"
	"context"
	"iter"

	"github.com/planstore/planstore/internal/redact"
)

// maxSearched is the largest value in which suspects are looked for.
const maxSearched = 4 << 20

// maxRepeated is how many of a resource's marked documents are looked for in
// its other attributes.
const maxRepeated = 16

// A collector finds the values that a plan marks as sensitive.
type collector struct {
	*redact.Collector
	ctx     context.Context
	forText bool   // suspects are wanted too
	text    []byte // scratch space
	// documents are the marked strings that may be such, in the value at hand.
	documents []value
}

func newCollector(ctx context.Context) *collector {
	return &collector{Collector: redact.NewCollector(), ctx: ctx}
}

func (c *collector) addChange(ch *change) {
	for _, side := range [...]node{{after: ch.before, afterMark: ch.beforeMark}, {after: ch.after, afterMark: ch.afterMark}} {
		c.documents = c.documents[:0]
		c.addMarked(side)
		if len(c.documents) > 0 && len(side.after) <= maxSearched && ch.action() != "" {
			c.addRepeats(side, ch.echoesInput)
		}
	}
	if !c.forText || ch.action() == "" {
		return
	}
	for _, side := range [...]value{ch.before, ch.after} {
		if len(side) <= maxSearched {
			c.addSuspects(node{after: side, guarded: ch.section == sectionOutputs && redact.NamesCredentials([]byte(ch.address))}, 0)
		}
	}
}

// addRepeats adds the unmarked strings in n.after in which a provider repeats
// one of c.documents. isEcho says that n is a terraform_data.
func (c *collector) addRepeats(n node, isEcho bool) {
	if n.sensitive() || c.ctx.Err() != nil {
		return
	}
	for _, child := range n.children {
		c.addRepeats(child, isEcho)
	}
	if !mayBeDocument(n.after) {
		return
	}
	// The tool prints JSON in a layout of its own, and mixes the old and new lines
	// of other text. An echo has no new lines: it is known only after apply.
	apart := c.forText && (!isEcho || startsLikeJSON(n.after))
	for _, marked := range c.documents {
		if apart || !bytes.Equal(marked, n.after) {
			document, _ := unquote(nil, marked.quoted(), redact.MaxDense)
			c.AddRepeat(document, c.unquoted(n.after), apart)
		}
	}
}

func mayBeDocument(v value) bool {
	return v.kind() == '"' && (startsLikeJSON(v) || bytes.Contains(v, []byte(`\n`)))
}

func startsLikeJSON(s value) bool {
	var start [64]byte
	head, _ := unquote(start[:0], s.quoted(), len(start)/2)
	return value(bytes.TrimSpace(head)).isContainer()
}

// addSuspects adds the unmarked credentials in n.after that the tool may print
// apart from what gives them away: it leaves out an unchanged key, and puts
// removed lines between a flag and its new argument. depth counts JSON strings.
func (c *collector) addSuspects(n node, depth int) {
	if document, ok := documentIn(n.after); ok && depth < maxDocumentDepth {
		n = node{after: document}
		depth++
	} else if isMultiline(n.after) {
		c.AddCredentials(c.unquoted(n.after))
	}
	for s, child := range guardedChildren(n) {
		switch {
		case c.ctx.Err() != nil:
			return
		case !child.suspect:
			c.addSuspects(child, depth)
		// A credential's own name is printed beside it, and may be that of a mere reference.
		case child.after.kind() == '"' && (s.name == nil || !redact.NamesCredential(s.name.quoted()) && !redact.IsPairName(s.name.quoted())):
			c.AddSuspect(c.unquoted(child.after))
		}
	}
}

// unquoted returns the start of a string, in scratch space.
func (c *collector) unquoted(s value) []byte {
	c.text, _ = unquote(c.text[:0], s.quoted(), redact.MaxDense)
	return c.text
}

// addUnknown adds what is marked in a section that this version does not know,
// if it is marked in one of the ways of the others.
func (c *collector) addUnknown(v value) {
	if !v.isContainer() || !v.mayHoldTrue() || c.ctx.Err() != nil {
		return
	}
	for _, pair := range [...][2]string{
		{"before", "before_sensitive"}, {"after", "after_sensitive"}, {"values", "sensitive_values"},
		{"config_values", "config_sensitive"}, {"value", "sensitive"},
	} {
		c.addMarked(node{after: v.get(pair[0]), afterMark: v.get(pair[1])})
	}
	for _, child := range (node{after: v}).children {
		c.addUnknown(child.after)
	}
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
	if c.Full() || c.ctx.Err() != nil {
		return
	}
	switch v.kind() {
	case '"':
		var rest []byte
		c.text, rest = unquote(c.text[:0], v.quoted(), redact.MaxDense)
		c.AddString(c.text)
		if len(rest) > 0 {
			c.AddHuge(v.chunks(c.ctx, c.text))
		} else if len(c.documents) < maxRepeated && mayBeDocument(v) {
			c.documents = append(c.documents, v)
		}
	case '0':
		c.AddNumber(v.plainNumber())
	case '[':
		for element := range v.elements {
			c.addAll(element)
		}
	case '{':
		for name, member := range v.members {
			c.AddKey(c.unquoted(name))
			c.addAll(member)
		}
	}
}

// chunks yields the text of a huge string in buffer, a part at a time.
func (v value) chunks(ctx context.Context, buffer []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for rest := v.quoted(); len(rest) > 0 && ctx.Err() == nil; {
			buffer, rest = unquote(buffer[:0], rest, redact.MaxDense)
			if !yield(buffer) {
				return
			}
		}
	}
}
