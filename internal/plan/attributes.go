package plan

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strings"

	"github.com/planstore/planstore/pkg/api"
)

// An attribute is a leaf of a change. It is valid until the walk moves on.
type attribute struct {
	api.AttributeChange
	node    node
	changed bool
}

// An attributeWalk visits the attributes of one change.
type attributeWalk struct {
	*viewer
	replacePaths []string
	unchangedToo bool
	element      string // names the list element that the walk is within
	note         string // for the next attribute
	isDrift      bool
	removed      bool // the walk is within something that goes altogether
	visited      bool
	unchanged    int // the attributes and members that have been passed over
	// list is set within an element that the list's own lines show.
	list  *api.ListChange
	visit func(attribute) error
}

func (w *attributeWalk) run(c *change) error {
	path := make([]byte, 0, 256)
	w.isDrift = c.section == sectionDrift
	w.removed = c.after.isNull()
	w.untyped = c.echoesInput || c.section == sectionOutputs
	defer func() { w.untyped = false }()
	if c.section != sectionOutputs {
		return w.walk(path, c.node)
	}
	path, n := append(path, "value"...), c.guard([]byte(c.address), false)
	if err := w.walk(path, n); err != nil || w.visited {
		return err
	}
	// It has only null members, or else the plan marks both sides when it marks either.
	w.unchangedToo = true
	if n.sensitive() && w.equal(n.before, n.after) {
		w.note = "its sensitivity changes; the value stays the same"
	}
	n.suspect = n.suspect || w.withhold
	return w.leaf(path, n)
}

func (w *attributeWalk) walk(path []byte, n node) error {
	if err := w.ctx.Err(); err != nil {
		return err
	}
	if !w.unchangedToo && bytes.Equal(n.before, n.after) && !n.unknown.mayHoldTrue() && !n.remarked() {
		return nil
	}
	// The names of a resource's attributes are all that a withheld plan shows.
	n.suspect = n.suspect || w.withhold && (len(path) > 0 || n.container() != '{')
	if n.sensitive() || n.unknown.isTrue() || n.container() == 0 {
		return w.leaf(path, n)
	}
	// Its members' removal does not say that none is left.
	if !w.removed && len(path) > 0 && !n.before.isEmpty() && n.after.isEmpty() && !n.unknown.mayHoldTrue() {
		w.note = string(path) + " becomes empty"
		if n.after.isNull() {
			w.note = string(path) + " becomes null"
		}
		w.removed = true
		defer func() {
			w.removed = false
			w.note = ""
		}()
	}
	if n.before.kind() == '[' && n.after.kind() == '[' && (!n.before.isEmpty() || !n.after.isEmpty()) {
		return w.walkLists(path, n)
	}
	empty := true
	for s, child := range guardedChildren(n) {
		empty = false
		if err := w.walkChild(path, n, s, child); err != nil {
			return err
		}
	}
	if empty && len(path) > 0 {
		return w.leaf(path, n)
	}
	return nil
}

// walkLists is apart from walk because its iterator moves what it touches to the
// heap, which for every object of a huge resource would double the peak.
func (w *attributeWalk) walkLists(path []byte, n node) error {
	children, matched := w.matchedChildren(n)
	if !matched {
		w.note = cmp.Or(w.note, noteByPosition)
	}
	var list *api.ListChange
	if matched && w.list == nil && !bytes.Equal(n.before, n.after) {
		list = w.describeList(path, children)
	}
	outer := w.list
	for s, child := range children {
		if list != nil && !w.isEdit(child) {
			w.list = list
		}
		err := w.walkChild(path, n, s, child)
		w.list = outer
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *attributeWalk) walkChild(path []byte, parent node, s step, child node) error {
	// A resource's own attributes are null wherever they are not set.
	nullCounts := len(path) > 0 && !w.isDrift && (w.untyped || parent.before.kind() == parent.after.kind())
	path = w.appendStep(path, s)
	if s.name != nil && !child.after.isEmpty() && bytes.Equal(child.before, child.after) && !child.unknown.mayHoldTrue() && !child.remarked() {
		w.unchanged++
	}
	switch {
	case nullCounts && child.before.isNull() && child.after.isNull() && !child.unknown.mayHoldTrue() && len(child.before) != len(child.after):
		return w.null(path, child)
	case s.name != nil || parent.before.kind() != parent.after.kind():
		return w.walk(path, child)
	case (child.before == nil) != (child.after == nil) && len(child.before)+len(child.after) < maxShown/2:
		return w.leaf(path, child) // an element that comes or goes is one change
	}
	outer := w.element
	if !bytes.Equal(child.before, child.after) {
		w.element = cmp.Or(w.identity(child, elementNames()...), outer)
	}
	err := w.walk(path, child)
	w.element = outer
	return err
}

// null visits a member or element that is null, and comes or goes.
func (w *attributeWalk) null(path []byte, n node) error {
	a := attribute{node: n, changed: true}
	shown := json.RawMessage("null")
	if n.sensitive() {
		shown = json.RawMessage(maskedJSON)
		a.Sensitive = true
	}
	if n.before != nil {
		a.Before = shown
	} else {
		a.After = shown
	}
	w.place(&a, path)
	return w.visit(a)
}

// place fills in what the walk knows of where an attribute lies.
func (w *attributeWalk) place(a *attribute, path []byte) {
	a.Path = string(path)
	a.Element = w.element
	a.Note = cmp.Or(a.Note, w.note)
	a.ForcesReplacement = w.forcesReplacement(a.Path)
	if a.changed {
		a.List = w.list
	}
	w.note = ""
	w.visited = true
}

func (w *attributeWalk) leaf(path []byte, n node) error {
	a := attribute{node: n}
	a.Unknown = n.unknown.isTrue() || n.after.isNull() && n.unknown.mayHoldTrue()
	differs := n.unknown.mayHoldTrue() || !w.equal(n.before, n.after)
	a.changed = differs
	if w.isDrift {
		a.changed = !sameButForEmpty(n.before, n.after)
	} else if was, is := covers(n.beforeMark, n.before), covers(n.afterMark, n.after); was != is && n.remarked() && !a.Unknown {
		a.Note = "is no longer sensitive"
		if is {
			a.Note = "becomes sensitive"
		}
		if !a.changed {
			a.Note += "; the value stays the same"
			a.changed = true
		}
	}
	if !a.changed && (!w.unchangedToo || n.after.isNull()) {
		return nil
	}
	w.place(&a, path)
	old := n.old()
	planned := n.planned()
	if n.sensitive() {
		old.suspect = true
		planned.suspect = true
		a.Sensitive = true
	}
	if !n.before.isNull() {
		w.before = w.render(w.before[:0], old, &a.Sensitive)
		a.Before = w.before
	}
	if !n.after.isNull() && !a.Unknown {
		w.after = w.render(w.after[:0], planned, &a.Sensitive)
		a.After = w.after
	}
	if differs {
		w.openUp(&a.AttributeChange, n)
	}
	return w.visit(a)
}

func (w *attributeWalk) forcesReplacement(path string) bool {
	for _, replace := range w.replacePaths {
		if isWithin(path, replace) || isWithin(replace, path) {
			return true
		}
	}
	return false
}

func isWithin(path, parent string) bool {
	rest, ok := strings.CutPrefix(path, parent)
	return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
}
