package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/planstore/planstore/pkg/client"
)

// An actionLook is how an action is shown. Lower ranks are listed first.
type actionLook struct {
	rank         int
	symbol, verb string
	style        style
}

func lookOf(action client.Action) actionLook {
	switch action {
	case client.ActionDelete:
		return actionLook{0, "-", "destroy", red}
	case client.ActionReplace:
		return actionLook{1, "-/+", "replace", magenta}
	case client.ActionForget:
		return actionLook{3, ".", "forget", magenta}
	case client.ActionCreateForget:
		return actionLook{3, "+/.", "create, forget", magenta}
	case client.ActionUpdate:
		return actionLook{4, "~", "update", yellow}
	case client.ActionCreate:
		return actionLook{5, "+", "create", green}
	case client.ActionImport:
		return actionLook{6, "<-", "import", cyan}
	case client.ActionMove:
		return actionLook{7, "->", "move", cyan}
	case client.ActionRead:
		return actionLook{8, "<=", "read", cyan}
	}
	return actionLook{2, "?", string(action), bold} // it may do anything
}

// A changeItem is a resource or an output, ready for a terminal or Markdown.
type changeItem struct {
	actionLook
	address    string
	note       string
	attributes []client.AttributeChange
}

func resourceItem(r client.ResourceChange) changeItem {
	item := changeItem{actionLook: lookOf(r.Action), address: r.Address, attributes: r.Attributes}
	var notes []string
	if len(r.ReplacePaths) > 0 {
		notes = append(notes, "forced by "+strings.Join(r.ReplacePaths, ", "))
	} else if r.Reason != "" {
		notes = append(notes, explainReason(r.Reason))
	}
	if r.CreateBeforeDestroy {
		item.symbol = "+/-"
		notes = append(notes, "created before it is destroyed")
	}
	if r.Deposed != "" {
		notes = append(notes, "deposed object "+r.Deposed)
	}
	if r.PreviousAddress != "" {
		notes = append(notes, "moved from "+r.PreviousAddress)
	}
	if r.Importing && r.Action != client.ActionImport {
		notes = append(notes, "imported first")
	}
	item.note = strings.Join(notes, "; ")
	return item
}

func explainReason(reason string) string {
	switch reason {
	case "replace_by_request":
		return "as requested"
	case "replace_by_triggers":
		return "replace_triggered_by"
	case "delete_because_no_resource_config", "delete_because_no_module":
		return "not in the configuration"
	case "delete_because_count_index":
		return "index is outside count"
	case "delete_because_each_key":
		return "key is not in for_each"
	}
	if _, cause, ok := strings.Cut(reason, "_because_"); ok {
		reason = cause
	}
	return strings.ReplaceAll(reason, "_", " ")
}

// resourceItems puts destroys first, and otherwise keeps the plan's order.
func resourceItems(resources []client.ResourceChange) []changeItem {
	items := make([]changeItem, len(resources))
	for i, r := range resources {
		items[i] = resourceItem(r)
	}
	slices.SortStableFunc(items, func(a, b changeItem) int { return cmp.Compare(a.rank, b.rank) })
	return items
}

// A changeSection is a list of changes under a title, which may be empty.
type changeSection struct {
	title string
	items []changeItem
}

// planSections lays a plan out. changes is nil when attributes are not wanted.
func planSections(summary client.Summary, changes *client.Changes) []changeSection {
	if changes == nil {
		changes = &client.Changes{Resources: withoutAttributes(summary.Resources)}
		for _, output := range summary.Outputs {
			changes.Outputs = append(changes.Outputs, client.OutputChange{Output: output})
		}
	}
	var outputs []changeItem
	for _, output := range changes.Outputs {
		item := changeItem{actionLook: lookOf(output.Action), address: output.Name, attributes: output.Attributes}
		if output.Action == client.ActionDelete {
			item.verb = "remove" // nothing real is destroyed
		}
		if output.Sensitive {
			item.note = "sensitive"
		}
		outputs = append(outputs, item)
	}
	drift := resourceItems(withoutAttributes(summary.Drift))
	for i, item := range drift {
		drift[i].verb = cmp.Or(map[string]string{"destroy": "deleted", "update": "changed", "move": "moved"}[item.verb], item.verb)
	}
	sections := []changeSection{{"", resourceItems(changes.Resources)}, {"Outputs", outputs}, {"Changed outside Terraform", drift}}
	return slices.DeleteFunc(sections, func(s changeSection) bool { return len(s.items) == 0 })
}

func withoutAttributes(resources []client.Resource) []client.ResourceChange {
	changes := make([]client.ResourceChange, len(resources))
	for i, r := range resources {
		changes[i].Resource = r
	}
	return changes
}

const erroredWarning = "Planning failed part of the way: this plan is incomplete and cannot be applied."

// describeTotals words the counts as Terraform does.
func describeTotals(s client.Summary) string {
	if !s.HasChanges && !s.Errored {
		return "No changes."
	}
	text := fmt.Sprintf("%d to add, %d to change, %d to destroy", s.Add, s.Change, s.Destroy)
	if s.Import > 0 {
		text = fmt.Sprintf("%d to import, %s", s.Import, text)
	}
	if s.Forget > 0 {
		text += fmt.Sprintf(", %d to forget", s.Forget)
	}
	if s.Move > 0 {
		text += fmt.Sprintf(", %d to move", s.Move)
	}
	return "Plan: " + text + "."
}

// An attributeView is an attribute's change in words. A value is empty where
// there is none.
type attributeView struct {
	actionLook
	path, before, after string
	forcesReplacement   bool
}

func viewOf(a client.AttributeChange) attributeView {
	v := attributeView{
		path:              cmp.Or(a.Path, "value"),
		before:            formatValue(a.Before, a.Sensitive),
		after:             formatValue(a.After, a.Sensitive),
		forcesReplacement: a.ForcesReplacement,
	}
	if a.Unknown {
		v.after = "(known after apply)"
	}
	switch {
	case v.before == "":
		v.actionLook = lookOf(client.ActionCreate)
	case v.after == "":
		v.actionLook = lookOf(client.ActionDelete)
	default:
		v.actionLook = lookOf(client.ActionUpdate)
	}
	return v
}

// formatValue puts a JSON value on one line, with no needless escapes.
func formatValue(raw json.RawMessage, sensitive bool) string {
	if sensitive && string(raw) == `"(sensitive)"` {
		return "(sensitive)"
	}
	var value any
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if decoder.Decode(&value) != nil || encoder.Encode(value) != nil {
		return string(raw)
	}
	return strings.TrimSuffix(text.String(), "\n")
}

func (c *console) printSections(sections []changeSection) {
	for _, section := range sections {
		c.print()
		if section.title != "" {
			c.print(bold.of(section.title))
		}
		c.printItems(section.items, "  ")
	}
}

func (c *console) printItems(items []changeItem, indent string) {
	var t table
	for _, item := range items {
		t.add(item.style.of(item.symbol), item.style.of(item.verb), plain(item.address), faint.of(item.note))
	}
	for i, line := range t.columns() {
		c.print(append([]span{plain(indent)}, line...)...)
		c.printAttributes(items[i].attributes, indent+"     ")
	}
}

func (c *console) printAttributes(attributes []client.AttributeChange, indent string) {
	var t table
	for _, attribute := range attributes {
		v := viewOf(attribute)
		value := cmp.Or(v.before, v.after)
		if v.before != "" && v.after != "" {
			value += " -> " + v.after
		}
		t.add(v.style.of(v.symbol), plain(v.path), plain(value))
	}
	for i, line := range t.columns() {
		line[0].text = indent + line[0].text
		line[1], line[len(line)-1] = plain(" "), plain("  ")
		if attributes[i].ForcesReplacement {
			line = append(line, red.of("# forces replacement"))
		}
		c.print(line...)
	}
}
