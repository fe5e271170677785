package plan

import (
	"bytes"
	"iter"
	"slices"
)

// Lists over these limits are compared by position.
const (
	maxMatchedElements = 10_000
	maxMatchedBytes    = 4 << 20
)

const noteByPosition = "the list is too large to match by content, and is compared by position"

// matchedChildren is guardedChildren, but pairs the elements of two lists by
// their content, so that one insertion is one change. An element without a
// partner has only one side. ok is false if the lists are too large for that.
func (v *viewer) matchedChildren(n node) (children iter.Seq2[step, node], ok bool) {
	if n.before.kind() != '[' || n.after.kind() != '[' || bytes.Equal(n.before, n.after) {
		return guardedChildren(n), true
	}
	olds := elementsOf(node{after: n.before, afterMark: n.beforeMark, guarded: n.guarded})
	news := elementsOf(n.planned())
	switch {
	case len(olds) == 1 && len(news) == 1, n.unknown.mayHoldTrue() && n.unknown.kind() != '[':
		return guardedChildren(n), true
	case max(len(olds), len(news)) > maxMatchedElements, max(len(n.before), len(n.after)) > maxMatchedBytes:
		return guardedChildren(n), false
	}
	matches := align(v.maskedForms(olds), v.maskedForms(news))
	return func(yield func(step, node) bool) {
		var from match
		for _, to := range matches {
			for i, j := range pairUp(olds[from.old:to.old], news[from.new:to.new], v.documentDepth > 0) {
				var old, planned node
				index := from.new + j
				switch {
				case j < 0:
					index = from.old + i
					old = olds[index]
					planned = markersAt(news[:to.new], from.new, index)
				case i < 0:
					old = markersAt(olds[:to.old], from.old, index)
					planned = news[index]
				default:
					old, planned = olds[from.old+i], news[index]
				}
				if !yield(step{index: index}, join(old, planned)) {
					return
				}
			}
			if to.old < len(olds) && !yield(step{index: to.new}, join(olds[to.old], news[to.new])) {
				return
			}
			from = match{to.old + 1, to.new + 1}
		}
	}, true
}

// elementsOf returns the elements of one side of a list, or one too many to match.
func elementsOf(side node) (elements []node) {
	for _, element := range guardedChildren(side) {
		elements = append(elements, element)
		if len(elements) > maxMatchedElements {
			break
		}
	}
	return elements
}

// maskedForms returns what elements are matched by. With their secrets in it,
// the matching would tell of those.
func (v *viewer) maskedForms(elements []node) []string {
	forms := make([]string, len(elements))
	var form []byte
	for i, element := range elements {
		form = v.appendValue(form[:0], element, new(bool))
		forms[i] = string(form)
	}
	return forms
}

// markersAt returns the markers of the other side's element at the same index,
// if that has no equal either: it may be the same value, marked only there.
func markersAt(unmatched []node, first, index int) node {
	if index < first || index >= len(unmatched) {
		return node{}
	}
	return node{afterMark: unmatched[index].afterMark}
}

// join makes one node of two that each have only a new side.
func join(old, planned node) node {
	planned.before, planned.beforeMark = old.after, old.afterMark
	planned.suspect = planned.suspect || old.suspect
	planned.guarded = planned.guarded || old.guarded
	return planned
}

// pairUp yields the indexes of old and new elements that stand in the same gap
// between matches: together where one became the other, or else beside -1.
// isList is set where they are known not to be a set's.
func pairUp(olds, news []node, isList bool) iter.Seq2[int, int] {
	const reach = 8 // how far ahead a partner is looked for
	return func(yield func(int, int) bool) {
		j := 0
		for i, old := range olds {
			ahead := news[j:min(j+reach, len(news))]
			partner := slices.IndexFunc(ahead, func(n node) bool { return becomes(old.after, n, isList) })
			// One in the place of another is a change to it, unless that has a
			// name or resembles a later one.
			if partner < 0 && len(olds)-i == len(news)-j && takesPlace(old.after, ahead[0].after, isList) &&
				!slices.ContainsFunc(olds[i:min(i+reach, len(olds))], func(n node) bool { return resembles(n.after, ahead[0]) }) {
				partner = 0
			}
			for ; partner > 0; partner, j = partner-1, j+1 {
				if !yield(-1, j) {
					return
				}
			}
			if partner < 0 && !yield(i, -1) || partner == 0 && !yield(i, j) {
				return
			}
			j += partner + 1
		}
		for ; j < len(news) && yield(-1, j); j++ {
		}
	}
}

// maxWholeElement is the largest that is shown as leaving, beside a like one that joins.
const maxWholeElement = 4 << 10

// becomes reports whether planned may be called an edit of old. A set's elements
// are never edited, and a plan does not tell sets from lists, so outside a
// document mere likeness is not enough.
func becomes(old value, planned node, isList bool) bool {
	named := nameOf(old) != nil && nameOf(planned.after) != nil
	return (isList || named || planned.unknown.isTrue() || !old.fits(maxWholeElement)) && resembles(old, planned)
}

// takesPlace is becomes for two elements that stand in the same place.
func takesPlace(old, planned value, isList bool) bool {
	switch {
	case old.isContainer() && old.kind() == planned.kind() && (isBlank(old) || isBlank(planned)):
		return true
	case isList:
		return old.kind() != '[' && nameOf(old) == nil
	}
	return isLong(old) && isLong(planned)
}

// isBlank reports whether v is empty, or has only empty members.
func isBlank(v value) bool {
	for _, member := range v.members {
		if !member.isEmpty() {
			return false
		}
	}
	return v.kind() == '{' || v.isEmpty()
}

// isLong reports whether v is a string in which a change needs pointing out.
func isLong(v value) bool {
	if v.kind() != '"' {
		return false
	}
	if !v.fits(maxSmallBlock) || isMultiline(v) {
		return true
	}
	_, isDocument := documentIn(v)
	return isDocument
}

// resembles reports whether planned is likely what old becomes: an unknown value,
// or an object with the same name or, without one, half of the same members.
func resembles(old value, planned node) bool {
	if planned.unknown.isTrue() || old.kind() != '{' || planned.after.kind() != '{' {
		return planned.unknown.isTrue()
	}
	if len(planned.after) > 8*len(old)+4<<10 {
		return false // or one huge element would be read again for each small one
	}
	if name := nameOf(old); name != nil && nameOf(planned.after) != nil {
		return bytes.Equal(name, nameOf(planned.after))
	}
	score := 0
	for _, member := range (node{before: old, after: planned.after}).members {
		switch {
		case member.before.isEmpty() && member.after.isEmpty():
		case bytes.Equal(member.before, member.after):
			score++
		default:
			score--
		}
	}
	return score >= 0
}

// elementNames returns the members that name an element of a list.
func elementNames() []string { return []string{"name", "Name", "Sid", "key", "Key"} }

func nameOf(element value) value {
	for name, member := range element.members {
		if member.kind() == '"' && !member.isEmpty() && slices.ContainsFunc(elementNames(), name.is) {
			return member
		}
	}
	return nil
}
