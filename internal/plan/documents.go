package plan

import (
	"bytes"
	"sort"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/planstore/planstore/internal/redact"
)

const (
	// maxDocument is the longest string that is opened up as JSON.
	maxDocument = 1 << 20
	// maxDocumentDepth is how many are opened up, one within another.
	maxDocumentDepth = 2
)

// documentIn returns the JSON object or array that a string holds.
func documentIn(s value) (document value, ok bool) {
	if s.kind() != '"' || len(s) > maxDocument {
		return nil, false
	}
	var start [64]byte
	if head, _ := unquote(start[:0], s.quoted(), len(start)/2); !value(bytes.TrimSpace(head)).isContainer() {
		return nil, false
	}
	text, _ := unquote(make([]byte, 0, len(s)), s.quoted(), maxDocument)
	text = bytes.TrimSpace(text)
	if !jsontext.Value(text).IsValid() {
		return nil, false
	}
	_, depth := measure(text)
	return text, depth <= maxDepth
}

// document returns the document in a string as the new side of a node. What would
// be masked in the string is marked in it.
func (v *viewer) document(s value) (n node, ok bool) {
	if v.documentDepth == maxDocumentDepth {
		return n, false
	}
	n.after, ok = documentIn(s)
	if !ok {
		return node{}, false
	}
	if hidden := v.masker.Ranges(n.after); len(hidden) > 0 {
		n.afterMark = v.appendMarkers(nil, n.after, 0, hidden)
	}
	return n, true
}

// appendMarkers appends the markers for the part of a document that starts at
// the given offset. They cover what only the text around a value gives away.
func (v *viewer) appendMarkers(dst []byte, part value, offset int, hidden []redact.Range) []byte {
	if !part.isContainer() {
		return strconv.AppendBool(dst, v.needsMarker(part, offset, hidden))
	}
	start := len(dst)
	dst = append(dst, part[0])
	c := part.open(part[0])
	for child := c.next(); child != nil; child = c.next() {
		if len(dst) > start+1 {
			dst = append(dst, ',')
		}
		if part.kind() == '{' {
			if v.needsMarker(child, offset+c.at-len(child), hidden) {
				return append(dst[:start], "true"...)
			}
			dst = append(append(dst, child...), ':')
			child = c.next()
		}
		dst = v.appendMarkers(dst, child, offset+c.at-len(child), hidden)
	}
	return append(dst, part[len(part)-1])
}

// needsMarker reports whether a hidden range touches a scalar, other than within
// a string that is masked in its own right.
func (v *viewer) needsMarker(scalar value, start int, hidden []redact.Range) bool {
	end := start + len(scalar)
	first := sort.Search(len(hidden), func(i int) bool { return hidden[i].End > start })
	past := sort.Search(len(hidden), func(i int) bool { return hidden[i].Start >= end })
	if first >= past {
		return false
	}
	if scalar.kind() != '"' || hidden[first].Start < start || hidden[past-1].End > end {
		return true
	}
	text, _ := v.string(scalar, maxDocument)
	return bytes.Count(text, []byte(redact.Placeholder)) < past-first
}
