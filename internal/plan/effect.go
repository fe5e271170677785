package plan

import (
	"bytes"
	"context"
	"crypto/sha256"
	"regexp"
	"slices"
	"strconv"
)

// An aspect is one respect in which two changes can differ.
type aspect int

const (
	aspectAddress aspect = iota
	aspectAction
	aspectOrder
	aspectImport
	aspectObject
	aspectProvider
	aspectValue
)

// A part is the digests of one aspect of a change, or of one attribute. They
// cover secrets, and never leave the package.
type part struct {
	aspect aspect
	name   string // of the attribute
	// firm covers what the change does, and loose what may bear on that.
	firm, loose digest
	// shown is the digest of what a view shows of the attribute, if that hides something.
	shown digest
}

// An effectHasher digests what changes do, from their real values. It leaves out
// the attributes that a change does not touch, and the timestamps that it discards.
type effectHasher struct {
	ctx         context.Context
	firm, loose *record
	text        []byte
}

func newEffectHasher(ctx context.Context) *effectHasher {
	return &effectHasher{ctx: ctx, firm: newRecord(), loose: newRecord()}
}

// sum is equal for two changes if all their parts are.
func (h *effectHasher) sum(c *change) digest {
	h.change(c, func(aspect, value, node) {})
	return h.both()
}

// both returns one digest of the two records, and starts new ones.
func (h *effectHasher) both() digest {
	loose := h.loose.sum()
	_, _ = h.firm.Write(loose[:])
	h.firm.end('"')
	return h.firm.sum()
}

// parts digests each aspect and attribute of c by itself.
func (h *effectHasher) parts(c *change, shown func(node) digest) (parts []part) {
	nothing := digest(sha256.Sum256(nil))
	h.change(c, func(a aspect, name value, n node) {
		p := part{aspect: a, name: name.text(), firm: h.firm.sum(), loose: h.loose.sum()}
		if p.firm == nothing && p.loose == nothing {
			return
		}
		if p.firm == nothing {
			p.firm = digest{} // as in a change that lacks the part
		}
		if a == aspectValue {
			p.shown = shown(n)
		}
		parts = append(parts, p)
	})
	return parts
}

// change writes c to the two records, and calls done after each part.
func (h *effectHasher) change(c *change, done func(a aspect, name value, n node)) {
	fields := func(a aspect, r *record, texts ...string) {
		for _, text := range texts {
			r.field(text)
		}
		done(a, nil, node{})
	}
	fields(aspectAddress, h.firm, c.address, c.deposed)
	fields(aspectAction, h.firm, c.section, c.actions, c.previous, c.trigger)
	fields(aspectOrder, h.firm, c.order)
	fields(aspectProvider, h.loose, c.provider)
	h.whole(h.firm, node{after: c.importing})
	done(aspectImport, nil, node{})
	h.object(c)
	done(aspectObject, nil, node{})

	if c.section == sectionOutputs || c.container() != '{' || c.unknown.isTrue() {
		h.attribute(c, nil, c.node)
		done(aspectValue, nil, c.guard([]byte(c.address), false))
		return
	}
	for s, child := range guardedChildren(c.node) {
		h.attribute(c, h.extend(nil, s), child)
		child.suspect = child.suspect || c.sensitive()
		done(aspectValue, s.name, child)
	}
}

// object writes what tells the existing object from others. One that has no
// such attribute is known only by all of its values.
func (h *effectHasher) object(c *change) {
	if c.section == sectionOutputs || c.before.isNull() {
		return
	}
	r := h.loose
	if c.discards() || c.importing != nil {
		r = h.firm
	}
	h.whole(r, node{after: c.identity})
	identified := !c.identity.isEmpty()
	for s, child := range (node{after: c.before}).members {
		if !child.after.isEmpty() && slices.ContainsFunc([]string{"id", "arn", "self_link", "name"}, s.name.is) {
			h.scalar(r, s.name)
			h.whole(r, child)
			identified = identified || !s.name.is("name")
		}
	}
	if !identified && c.discards() {
		h.timeless(r, nil, c.before)
	}
}

// attribute writes what c does to one of its attributes, or to an output's value.
func (h *effectHasher) attribute(c *change, path []byte, n node) {
	hasNew := !n.after.isNull() || n.unknown.mayHoldTrue()
	if hasNew && c.actions != "update" && c.actions != "no-op" {
		// A new object gets all of its values, those that the old one had too.
		h.firm.field(string(path))
		h.whole(h.firm, node{after: n.after, unknown: n.unknown})
	}
	switch {
	case !hasNew && c.discards():
		h.timeless(h.loose, path, n.before)
	case n.before.isNull() && (!hasNew || c.actions != "update" && c.actions != "no-op"):
	default:
		h.changed(path, n)
	}
}

// changed writes the places in n whose sides differ.
func (h *effectHasher) changed(path []byte, n node) {
	unknown := n.unknown.mayHoldTrue()
	switch {
	case h.ctx.Err() != nil, !unknown && sameScalar(n.before, n.after):
	case n.unknown.isTrue():
		h.firm.field(string(path))
		h.firm.end('?')
		h.timeless(h.loose, path, n.before)
	case n.before.kind() == '{' && n.after.kind() == '{',
		n.before.kind() == '[' && n.after.kind() == '[' && n.before.length() == n.after.length():
		for s, child := range n.children {
			within := h.extend(path, s)
			if s.name == nil {
				within = h.extend(within, step{name: nameOf(child.before)})
			}
			h.changed(within, child)
		}
	default:
		h.firm.field(string(path))
		h.whole(h.firm, node{after: n.before})
		h.whole(h.firm, node{after: n.after, unknown: n.unknown})
	}
}

func sameScalar(a, b value) bool {
	switch {
	case a.kind() == '"' && b.kind() == '"':
		return compareNames(a, b) == 0
	case a.kind() == '0' && b.kind() == '0':
		return bytes.Equal(a.plainNumber(), b.plainNumber())
	}
	return bytes.Equal(a, b)
}

// whole writes n.after, whatever its spelling and its markers. A null member is
// mostly an attribute that is not set, but may be a map's, so it is a loose part.
func (h *effectHasher) whole(r *record, n node) {
	switch {
	case n.unknown.isTrue():
		r.end('?')
	case n.container() == 0:
		h.scalar(r, n.after)
	default:
		r.end(n.container())
		for s, child := range n.children {
			if h.ctx.Err() != nil {
				return
			}
			if s.name != nil && child.after.isNull() && !child.unknown.mayHoldTrue() {
				h.scalar(h.loose, s.name)
				continue
			}
			h.scalar(r, s.name)
			h.whole(r, child)
		}
		r.end('}')
	}
}

// digest covers all of the new sides of some nodes.
func (h *effectHasher) digest(sides ...node) digest {
	for _, n := range sides {
		h.whole(h.firm, n)
	}
	return h.both()
}

var timestampPattern = regexp.MustCompile(`^"(\d{4}-\d\d-\d\d[T ]|\w{3}, \d\d \w{3} \d{4} )\d\d:\d\d:\d\d[-+:.\d A-Z]{0,24}"$`)

// timeless writes the leaves of v, but for timestamps and what is empty. Providers
// change those from one refresh to the next.
func (h *effectHasher) timeless(r *record, path []byte, v value) {
	switch {
	case v.isEmpty(), h.ctx.Err() != nil:
	case v.isContainer():
		for s, child := range (node{after: v}).children {
			h.timeless(r, h.extend(path, s), child.after)
		}
	case len(v) < 20 || len(v) > 64 || !timestampPattern.Match(v):
		r.field(string(path))
		h.scalar(r, v)
	}
}

func (h *effectHasher) scalar(r *record, v value) {
	switch v.kind() {
	case '"':
		for rest := v.quoted(); len(rest) > 0; {
			h.text, rest = unquote(h.text[:0], rest, 32<<10)
			_, _ = r.Write(h.text)
		}
	case '0':
		_, _ = r.Write(v.plainNumber())
	}
	r.end(v.kind())
}

// extend returns bytes that stand for a path. A long one is replaced by its digest.
func (h *effectHasher) extend(path []byte, s step) []byte {
	if s.name == nil {
		return append(strconv.AppendInt(path, int64(s.index), 10), ']')
	}
	start := len(path)
	path, _ = unquote(path, s.name.quoted(), start+len(s.name))
	path = append(strconv.AppendInt(append(path, ':'), int64(len(path)-start), 10), '.')
	if len(path) > 256 {
		sum := sha256.Sum256(path)
		return append(sum[:], '#')
	}
	return path
}
