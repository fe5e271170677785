package plan

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"strconv"
	"strings"
	"unicode"

	"github.com/planstore/planstore/pkg/api"
)

// The sections that hold changes, or what views list beside them.
const (
	sectionResources       = "resource_changes"
	sectionDrift           = "resource_drift"
	sectionOutputs         = "output_changes"
	sectionActions         = "action_invocations"
	sectionDeferred        = "deferred_changes"
	sectionDeferredActions = "deferred_action_invocations"
	sectionChecks          = "checks"
)

// fingerprinted returns the sections that say what a plan would do.
func fingerprinted() []string {
	return []string{sectionResources, sectionOutputs, sectionActions, sectionDeferred, sectionDeferredActions}
}

// unnamed stands for what an entry of one of the newer sections lacks. Their
// form may yet change, and such an entry must still count.
const unnamed = "(unknown)"

// changes calls visit with each entry of the section that s is at.
func (s *stream) changes(section string, visit func(*change) error) error {
	var c change
	emit := func() error {
		if err := c.check(); err != nil {
			return err
		}
		return visit(&c)
	}
	if section == sectionOutputs {
		return s.namedValues(section, func(name string, v value) error {
			c = change{section: section, address: name}
			c.readDetails(v)
			return emit()
		})
	}
	invoked := map[digest]int{} // by trigger
	return s.values(section, func(v value) error {
		c = change{section: section}
		switch section {
		case sectionResources, sectionDrift:
			c.readResource(v)
			return emit()
		case sectionChecks:
			return c.readChecks(v, emit)
		case sectionActions:
			c.readInvocation(v)
		case sectionDeferred:
			c.readResource(v.get("resource_change"))
			c.reason = v.get("reason").text()
		case sectionDeferredActions:
			c.readInvocation(v.get("action_invocation"))
			c.reason = v.get("reason").text()
		}
		if c.trigger != "" && c.order == "" && len(invoked) < maxChanges {
			trigger := sha256.Sum256([]byte(c.trigger))
			invoked[trigger]++
			c.order = strconv.Itoa(invoked[trigger])
		}
		c.address, c.actions = cmp.Or(c.address, unnamed), cmp.Or(c.actions, unnamed)
		return emit()
	})
}

func (c *change) isDeferred() bool {
	return c.section == sectionDeferred || c.section == sectionDeferredActions
}

// readInvocation reads an action's configuration as the new value of a change.
func (c *change) readInvocation(v value) {
	c.address = v.get("address").text()
	c.actions = string(api.ActionInvoke)
	c.trigger = api.TriggerInvoke
	c.provider = v.get("provider_name").text()
	c.after, c.afterMark, c.unknown = v.get("config_values"), v.get("config_sensitive"), v.get("config_unknown")
	if trigger := v.get("lifecycle_action_trigger"); !trigger.isNull() {
		event, resource := trigger.get("action_trigger_event").text(), trigger.get("triggering_resource_address").text()
		c.trigger = cmp.Or(snakeCase(event), unnamed) + " of " + cmp.Or(resource, unnamed)
		if block, place := trigger.get("action_trigger_block_index"), trigger.get("actions_list_index"); block != nil || place != nil {
			c.order = string(block) + "." + string(place)
		}
	}
}

// snakeCase spells an event such as "AfterUpdate" as a configuration does.
func snakeCase(name string) string {
	var b strings.Builder
	for i, r := range name {
		if i > 0 && unicode.IsUpper(r) {
			b.WriteByte('_')
		}
		b.WriteRune(unicode.ToLower(r))
	}
	return b.String()
}

// readChecks calls emit for each instance of a checked object that fails, or
// for the object itself if it fails before its instances are known.
func (c *change) readChecks(object value, emit func() error) error {
	fails := func(v value) bool { return v.get("status").is("fail") || v.get("status").is("error") }
	read := func(v value) error {
		c.address = cmp.Or(v.get("address").get("to_display").text(), unnamed)
		c.actions = "fail"
		c.problems = v.get("problems")
		return emit()
	}
	for instance := range object.get("instances").elements {
		if fails(instance) {
			if err := read(instance); err != nil {
				return err
			}
		}
	}
	if c.address == "" && fails(object) {
		return read(object)
	}
	return nil
}

// addressFromParts builds the address that Terraform 1.0.0 leaves out of drift.
func addressFromParts(resource value) string {
	kind, name := resource.get("type").text(), resource.get("name").text()
	if kind == "" || name == "" {
		return ""
	}
	address := kind + "." + name
	if resource.get("mode").is("data") {
		address = "data." + address
	}
	if module := resource.get("module_address").text(); module != "" {
		address = module + "." + address
	}
	switch index := resource.get("index"); index.kind() {
	case '"':
		address += "[" + strconv.Quote(index.text()) + "]"
	case '0':
		address += "[" + string(index[:min(len(index), maxName)]) + "]"
	}
	return address
}

// drifted reports whether an entry of the drift is more than null against
// empty, which providers report for objects that nobody has touched.
func (c *change) drifted() bool {
	return c.actions != "update" || c.previous != "" || !sameButForEmpty(c.before, c.after)
}

func sameButForEmpty(before, after value) bool {
	n := node{before: before, after: after}
	switch {
	case bytes.Equal(before, after), before.isEmpty() && after.isEmpty():
		return true
	case before.kind() == '"' && after.kind() == '"':
		return compareNames(before, after) == 0
	case before.kind() == '0' && after.kind() == '0':
		return bytes.Equal(before.plainNumber(), after.plainNumber())
	case n.container() == 0:
		return false
	}
	for s, child := range n.children {
		if s.name == nil && (child.before == nil || child.after == nil) || !sameButForEmpty(child.before, child.after) {
			return false
		}
	}
	return true
}
