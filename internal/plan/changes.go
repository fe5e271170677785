package plan

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/planstore/planstore/pkg/api"
)

// WriteChanges streams the JSON of an api.Changes to w. Anything wrong with
// the plan is found before the first write.
func WriteChanges(ctx context.Context, w io.Writer, src Source, id api.PlanSource, opts Options) error {
	c := newCollector(ctx)
	p, err := survey(&stream{ctx: ctx}, src, c)
	if err != nil {
		return err
	}
	cw := &changesWriter{viewer: newViewer(ctx, c.Secrets()), out: bufio.NewWriterSize(w, 32<<10), written: map[string]bool{}}
	if err := writeOpen(cw.out, changesHead{id, p.caveats, cw.withholdFor(opts, p)}); err != nil {
		return err
	}
	if err := p.eachChange(cw.change, sectionResources, sectionOutputs, sectionActions, sectionDrift, sectionChecks); err != nil {
		return err
	}
	// These two share a list, and other sections may lie between them.
	if err := p.eachChange(cw.change, sectionDeferred, sectionDeferredActions); err != nil {
		return err
	}
	for _, section := range append(fingerprinted(), sectionDrift, sectionChecks) {
		if !cw.written[listFor(section)] {
			cw.openList(listFor(section))
		}
	}
	_, _ = cw.out.WriteString("]}\n")
	if err := cw.out.Flush(); err != nil {
		return fmt.Errorf("write changes: %w", err)
	}
	return nil
}

// A changesHead is an api.Changes without its lists.
type changesHead struct {
	api.PlanSource
	api.Caveats
	Withheld string `json:"withheld,omitempty"`
}

// A resourceHead is an api.ResourceChange without its attributes.
type resourceHead struct {
	api.Resource
	Identity string     `json:"identity,omitempty"`
	Import   string     `json:"import,omitempty"`
	Kept     []api.Line `json:"kept,omitempty"`
}

// listFor names the list in api.Changes that holds a section's entries.
func listFor(section string) string {
	switch section {
	case sectionResources:
		return "resources"
	case sectionOutputs:
		return "outputs"
	case sectionActions:
		return "actions"
	case sectionDrift:
		return "drift"
	case sectionChecks:
		return "failedChecks"
	}
	return "deferred"
}

// A changesWriter writes the lists in the order that the plan has them. Only
// some writes are checked, since a bufio.Writer keeps its first error.
type changesWriter struct {
	*viewer
	out     *bufio.Writer
	list    string // which is open
	written map[string]bool
	line    []byte
}

func (w *changesWriter) openList(list string) {
	if w.list != "" {
		_ = w.out.WriteByte(']')
	}
	w.list = list
	w.written[list] = true
	_, _ = w.out.WriteString(`,"` + list + `":[`)
}

func (w *changesWriter) change(c *change) (err error) {
	if list := listFor(c.section); list != w.list {
		w.openList(list)
	} else {
		_ = w.out.WriteByte(',')
	}
	walk := attributeWalk{viewer: w.viewer}
	shown := 0 // of the unchanged attributes
	switch c.section {
	case sectionChecks:
		return w.check(c)
	case sectionOutputs:
		err = writeOpen(w.out, output(c))
	case sectionActions:
		err = writeOpen(w.out, w.invocation(c))
	default:
		resource := w.resource(c)
		walk.replacePaths = resource.ReplacePaths
		identity := w.resourceIdentity(c)
		var kept []api.Line
		kept, shown = w.keptLines(c)
		shown += len(identity)
		err = writeOpen(w.out, resourceHead{resource, strings.Join(identity, ", "), w.importSource(c), kept})
	}
	if err != nil {
		return err
	}
	_, _ = w.out.WriteString(`,"attributes":[`)
	separator := ""
	lists := listsShown{}
	walk.visit = func(a attribute) error {
		a.List = lists.once(a.List)
		w.line = appendAttribute(append(w.line[:0], separator...), a.AttributeChange)
		separator = ","
		if _, err := w.out.Write(w.line); err != nil {
			return fmt.Errorf("write changes: %w", err)
		}
		return nil
	}
	if err := walk.run(c); err != nil {
		return err
	}
	_ = w.out.WriteByte(']')
	if walk.unchanged > shown {
		fmt.Fprintf(w.out, `,"unchanged":%d`, walk.unchanged-shown)
	}
	_ = w.out.WriteByte('}')
	return nil
}

// listsShown has the lists of one change whose lines have been given, without those.
type listsShown map[*api.ListChange]*api.ListChange

// once returns a list with its lines the first time, and then only with its path.
func (s listsShown) once(list *api.ListChange) *api.ListChange {
	if bare, ok := s[list]; ok || list == nil {
		return bare
	}
	s[list] = &api.ListChange{Path: list.Path}
	return list
}

func (w *changesWriter) check(c *change) error {
	if err := writeOpen(w.out, api.Check{Address: w.address(c.address)}); err != nil {
		return err
	}
	_, _ = w.out.WriteString(`,"messages":[`)
	separator := ""
	for problem := range c.problems.elements {
		if message := problem.get("message"); message.kind() == '"' && !w.withhold {
			text, _ := w.string(message, maxShown)
			w.line = appendQuoted(append(w.line[:0], separator...), text)
			_, _ = w.out.Write(w.line)
			separator = ","
		}
	}
	_, _ = w.out.WriteString("]}")
	return nil
}

// appendAttribute encodes a without leaving garbage, which would pile up beside
// a huge resource with millions of attributes.
func appendAttribute(dst []byte, a api.AttributeChange) []byte {
	dst = appendQuoted(append(dst, `{"path":`...), a.Path)
	if a.Before != nil {
		dst = append(append(dst, `,"before":`...), a.Before...)
	}
	if a.After != nil {
		dst = append(append(dst, `,"after":`...), a.After...)
	}
	if a.Unknown {
		dst = append(dst, `,"unknown":true`...)
	}
	if a.Sensitive {
		dst = append(dst, `,"sensitive":true`...)
	}
	if a.ForcesReplacement {
		dst = append(dst, `,"forcesReplacement":true`...)
	}
	if a.Element != "" {
		dst = appendQuoted(append(dst, `,"element":`...), a.Element)
	}
	if a.Note != "" {
		dst = appendQuoted(append(dst, `,"note":`...), a.Note)
	}
	if a.List != nil {
		dst = appendQuoted(append(dst, `,"list":{"path":`...), a.List.Path)
		if a.List.Note != "" {
			dst = appendQuoted(append(dst, `,"note":`...), a.List.Note)
		}
		dst = append(appendLines(dst, a.List.Lines), '}')
	}
	return append(appendLines(dst, a.Lines), '}')
}

func appendLines(dst []byte, lines []api.Line) []byte {
	if len(lines) == 0 {
		return dst
	}
	separator := `,"lines":[`
	for _, line := range lines {
		dst = appendQuoted(append(append(dst, separator...), `{"kind":`...), line.Kind)
		dst = append(appendQuoted(append(dst, `,"text":`...), line.Text), '}')
		separator = ","
	}
	return append(dst, ']')
}

// writeOpen writes an object without its closing brace.
func writeOpen[T changesHead | resourceHead | api.Output | api.Invocation | api.Check](w io.Writer, object T) error {
	encoded, err := json.Marshal(object)
	if err == nil {
		_, err = w.Write(encoded[:len(encoded)-1])
	}
	if err != nil {
		return fmt.Errorf("write changes: %w", err)
	}
	return nil
}
