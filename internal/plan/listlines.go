package plan

import (
	"bytes"
	"fmt"
	"iter"
	"strings"
	"unicode/utf8"

	"github.com/planstore/planstore/pkg/api"
)

const (
	// maxNeighbour is where an unchanged element beside a change is cut.
	maxNeighbour = 120
	// maxSmallBlock is the largest lone element that may be shown as going and coming.
	maxSmallBlock = 300
)

const noteReordered = "the same elements, in another order"

// describeList shows the elements that join and leave a list among their neighbours.
// It gives no indexes, since the list may be a set. It returns nil if elements
// are only edited, or if there is too much to show.
func (v *viewer) describeList(path []byte, children iter.Seq2[step, node]) *api.ListChange {
	w := lineWriter{viewer: v, indent: "  "}
	wanted := false
	for _, child := range children {
		wanted = wanted || !w.unchanged(child) && !v.isEdit(child)
	}
	if !wanted {
		return nil
	}
	var left node // the element that has just been shown to leave
	w.withNeighbours(children, func(s step, child node) {
		if v.isEdit(child) {
			w.add(api.LineElided, fmt.Sprintf("(%s[%d] is edited)", path, s.index))
			return
		}
		w.exchange("", child)
		if child.before != nil {
			left = child.old()
		}
		if child.after != nil {
			w.contrast(left, child.planned())
			left = node{}
		}
	})
	if w.full() {
		return nil
	}
	list := &api.ListChange{Path: string(path), Lines: w.outdented()}
	if v.reordered(children) {
		list.Note = noteReordered
	}
	return list
}

// isEdit reports whether a change is best shown within its element.
func (v *viewer) isEdit(n node) bool {
	switch {
	case n.before.kind() != n.after.kind() || n.sensitive():
		return false
	case n.after.kind() == '"':
		return isLong(n.before) && isLong(n.after)
	case n.after.kind() != '{' || isBlank(n.before) || isBlank(n.after):
		return n.after.isContainer()
	case !n.before.fits(maxSmallBlock) || !n.after.fits(maxSmallBlock):
		return true
	case nameOf(n.before) != nil && nameOf(n.after) != nil:
		return bytes.Equal(nameOf(n.before), nameOf(n.after))
	}
	return len(v.differingMembers(n.before, n.after)) <= 1
}

// differingMembers names the members that both objects have, with other values.
func (v *viewer) differingMembers(a, b value) (names []value) {
	for s, member := range (node{before: a, after: b}).members {
		if member.before != nil && member.after != nil && !v.equal(member.before, member.after) {
			names = append(names, s.name)
		}
	}
	return names
}

// contrast says where two like elements differ, if they are too long to see that at a glance.
func (w *lineWriter) contrast(old, planned node) {
	if old.sensitive() || planned.sensitive() || planned.after.kind() != '{' || !resembles(old.after, planned) || !w.opens(planned) {
		return
	}
	var labels []string
	for s, member := range (node{before: old.after, after: planned.after, unknown: planned.unknown}).members {
		if member.unknown.mayHoldTrue() || !w.equal(member.before, member.after) {
			labels = append(labels, strings.TrimSuffix(w.label(s), ": "))
		}
	}
	if len(labels) > 0 {
		w.add(api.LineElided, "(it differs from the last to leave in "+strings.Join(labels, ", ")+")")
	}
}

// reordered reports whether the elements that leave are just those that join.
func (v *viewer) reordered(children iter.Seq2[step, node]) bool {
	balance, moved := map[digest]int{}, false
	for _, child := range children {
		if child.unknown.mayHoldTrue() {
			return false
		}
		if bytes.Equal(child.before, child.after) {
			continue
		}
		if child.before != nil {
			balance[v.exact.digest(child.before)]--
		}
		if child.after != nil {
			balance[v.exact.digest(child.after)]++
		}
		moved = moved || child.before == nil || child.after == nil || !v.equal(child.before, child.after)
	}
	for _, count := range balance {
		if count != 0 {
			return false
		}
	}
	return moved
}

// withNeighbours has changed write each element that changes. Of the others it
// shows those beside a change, and counts the rest.
func (w *lineWriter) withNeighbours(children iter.Seq2[step, node], changed func(step, node)) {
	var last node
	hidden, afterChange := 0, false
	for s, child := range children {
		switch same := w.unchanged(child); {
		case w.full():
			return
		case same && afterChange:
			w.neighbour(child)
			afterChange = false
		case same:
			last = child
			hidden++
		default:
			if hidden > 0 {
				w.elide(hidden-1, "element")
				w.neighbour(last)
			}
			changed(s, child)
			hidden, afterChange = 0, true
		}
	}
	w.elide(hidden, "element")
}

// neighbour writes an unchanged element on one line: whole, by its name, or cut short.
func (w *lineWriter) neighbour(n node) {
	_, planned := n.sides()
	text := w.oneLine(planned)
	if len(text) > maxNeighbour {
		if name := w.identity(n, elementNames()...); name != "" {
			text = "{" + name + ", " + ellipsis + "}"
		} else {
			end := maxNeighbour
			for !utf8.RuneStart(text[end]) {
				end--
			}
			text = text[:end] + ellipsis
		}
	}
	w.add(api.LineContext, text)
}
