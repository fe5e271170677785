package plan

import (
	"bytes"

	"github.com/planstore/planstore/pkg/api"
)

// importSource words what a change imports: `id = "i-0abc"`.
func (v *viewer) importSource(c *change) string {
	if c.importing == nil || v.withhold {
		return ""
	}
	if c.importing.get("unknown").isTrue() {
		return "id = (known after apply)"
	}
	w := lineWriter{viewer: v}
	for _, name := range []string{"identity", "id"} {
		if source := c.importing.get(name); !source.isEmpty() {
			// An ID has no markers. That of an object with secrets may be one, unless an attribute repeats it.
			doubtful := name == "id" && (c.beforeMark.mayHoldTrue() || c.afterMark.mayHoldTrue()) && !bytes.Contains(c.before, source)
			return name + " = " + w.oneLine(node{after: source, suspect: doubtful || c.sensitive()})
		}
	}
	return ""
}

// keptLines shows the unchanged attributes that a reviewer needs: all those of an
// imported object, and otherwise its tags. It returns how many they are.
func (v *viewer) keptLines(c *change) (lines []api.Line, shown int) {
	if v.withhold || c.sensitive() || c.before.kind() != '{' || c.after.kind() != '{' {
		return nil, 0
	}
	if c.importing == nil && !bytes.Contains(c.after, []byte(`"tags"`)) {
		return nil, 0
	}
	w := lineWriter{viewer: v, indent: "  "}
	for s, child := range guardedChildren(c.node) {
		wanted := c.importing != nil || s.name.is("tags") && child.after.fits(maxSmallBlock)
		if !wanted || !w.unchanged(child) || child.after.isEmpty() || w.full() {
			continue
		}
		if v.naming(s, child, resourceNames()) == "" {
			shown++
			_, planned := child.sides()
			w.side(api.LineContext, s.name.text()+" = ", planned)
		}
	}
	return w.outdented(), shown
}
