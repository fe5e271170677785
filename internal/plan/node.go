package plan

import "bytes"

// A node is one place in a change: its values, and the parts of the plan's
// three trees of markers that lie at the same place.
type node struct {
	before, after         value
	beforeMark, afterMark value
	unknown               value
	// echoesInput is set at the root of a terraform_data, whose output is its
	// input without the markers.
	echoesInput bool
	// suspect is set on what is hidden although the plan does not mark it.
	suspect bool
	// guarded is set within a list or map whose name says that it holds credentials.
	guarded bool
}

// A step leads from a node to a child: by name, or else by index.
type step struct {
	name  value
	index int
}

// sensitive reports whether the whole node is to be hidden. As in Terraform's
// own rendering, a marker on one side hides both.
func (n node) sensitive() bool {
	return n.suspect || covers(n.beforeMark, n.before) || covers(n.afterMark, n.after)
}

// remarked reports whether the markers differ, somewhere, on the two sides of a
// value that is there on both.
func (n node) remarked() bool {
	return !n.before.isNull() && !n.after.isNull() && !bytes.Equal(n.beforeMark, n.afterMark) &&
		(n.beforeMark.mayHoldTrue() || n.afterMark.mayHoldTrue())
}

// covers errs on the safe side when the markers do not have the value's shape.
func covers(mark, v value) bool {
	return mark.isTrue() || !v.isNull() && mark.kind() != v.kind() && mark.mayHoldTrue()
}

// old is the node's old value alone, in the place of the new one.
func (n node) old() node {
	return node{after: n.before, afterMark: n.beforeMark, beforeMark: n.afterMark, echoesInput: n.echoesInput, suspect: n.suspect, guarded: n.guarded}
}

// planned is the node's new value alone.
func (n node) planned() node {
	return node{after: n.after, afterMark: n.afterMark, unknown: n.unknown, echoesInput: n.echoesInput, suspect: n.suspect, guarded: n.guarded}
}

// sides returns the two values apart, each hidden wherever either is marked.
func (n node) sides() (old, planned node) {
	old = n.old()
	planned = n.planned()
	planned.beforeMark = n.beforeMark
	old.suspect, planned.suspect = n.sensitive(), n.sensitive()
	return old, planned
}

// container returns '{' or '[' if all that the node holds is of that kind.
func (n node) container() (kind byte) {
	for _, v := range [...]value{n.before, n.after} {
		if v.isNull() {
			continue
		}
		if !v.isContainer() || kind != 0 && kind != v.kind() {
			return 0
		}
		kind = v.kind()
	}
	if kind == 0 && n.unknown.isContainer() && n.unknown.mayHoldTrue() {
		return n.unknown.kind()
	}
	return kind
}

// children yields members in the order of their names, or elements.
func (n node) children(yield func(step, node) bool) {
	for _, marks := range [...]*value{&n.beforeMark, &n.afterMark, &n.unknown} {
		if !marks.mayHoldTrue() {
			*marks = nil
		}
	}
	switch n.container() {
	case '{':
		n.members(yield)
	case '[':
		n.elements(yield)
	}
}

func (n node) members(yield func(step, node) bool) {
	var spare [5][32]uint32
	before, after, unknown := n.before.order(spare[0][:]), n.after.order(spare[1][:]), n.unknown.order(spare[2][:])
	beforeMark, afterMark := n.beforeMark.order(spare[3][:]), n.afterMark.order(spare[4][:])
	var input node
	for {
		name := before.earlier(n.before, after.earlier(n.after, unknown.earlier(n.unknown, nil)))
		if name == nil {
			return
		}
		name = name[:stringLength(name)]
		var child node
		child.before, before = before.take(n.before, name)
		child.after, after = after.take(n.after, name)
		child.unknown, unknown = unknown.take(n.unknown, name)
		child.beforeMark, beforeMark = beforeMark.take(n.beforeMark, name)
		child.afterMark, afterMark = afterMark.take(n.afterMark, name)
		if n.echoesInput && name.is("input") {
			input = child
		} else if n.echoesInput && name.is("output") {
			child.beforeMark = eitherMark(input.beforeMark, child.beforeMark)
			child.afterMark = eitherMark(input.afterMark, child.afterMark)
		}
		if child.before == nil && child.after == nil && !child.unknown.mayHoldTrue() {
			continue
		}
		if !yield(step{name: name}, child) {
			return
		}
	}
}

// eitherMark returns markers that cover all that a and b cover.
func eitherMark(a, b value) value {
	switch {
	case !a.mayHoldTrue():
		return b
	case !b.mayHoldTrue() || string(a) == string(b):
		return a
	}
	return value("true")
}

func (n node) elements(yield func(step, node) bool) {
	before, after, unknown := n.before.open('['), n.after.open('['), n.unknown.open('[')
	beforeMark, afterMark := n.beforeMark.open('['), n.afterMark.open('[')
	for i := 0; ; i++ {
		child := node{
			before: before.next(), after: after.next(), unknown: unknown.next(),
			beforeMark: beforeMark.next(), afterMark: afterMark.next(),
		}
		if child.before == nil && child.after == nil && child.unknown == nil {
			return
		}
		if !yield(step{index: i}, child) {
			return
		}
	}
}
