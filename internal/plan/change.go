package plan

import (
	"strings"

	"github.com/planstore/planstore/pkg/api"
)

// A change is one entry of a section, unmasked. Its fields are the
// allow-list: nothing else in a plan reaches a view.
type change struct {
	node
	section      string
	address      string // of an output, its name
	previous     string // set only for a move
	deposed      string
	reason       string
	actions      string // joined by commas
	isData       bool
	resource     string // TYPE.NAME
	provider     string
	identity     value // of the existing object, if its provider gives one
	importing    value
	replacePaths value
	trigger      string // of an invocation
	order        string // of an invocation, among those of its trigger
	problems     value  // of a failed check
}

func (c *change) readResource(v value) {
	var kind, label value
	for name, member := range v.members {
		switch {
		case name.is("address"):
			c.address = member.text()
		case name.is("previous_address"):
			c.previous = member.text()
		case name.is("deposed"):
			c.deposed = member.text()
		case name.is("action_reason"):
			c.reason = member.text()
		case name.is("mode"):
			c.isData = member.is("data")
		case name.is("type"):
			kind = member
		case name.is("name"):
			label = member
		case name.is("provider_name"):
			c.provider = member.text()
		case name.is("change"):
			c.readDetails(member)
		}
	}
	c.echoesInput = kind.is("terraform_data")
	c.resource = kind.text() + "." + label.text()
	if c.address == "" {
		c.address = addressFromParts(v)
	}
	if c.previous == c.address {
		c.previous = ""
	}
}

func (c *change) readDetails(v value) {
	for name, member := range v.members {
		switch {
		case name.is("actions"):
			c.actions = joinActions(member)
		case name.is("before"):
			c.before = member
		case name.is("after"):
			c.after = member
		case name.is("before_sensitive"):
			c.beforeMark = member
		case name.is("after_sensitive"):
			c.afterMark = member
		case name.is("after_unknown"):
			c.unknown = member
		case name.is("importing") && !member.isNull():
			c.importing = member
		case name.is("before_identity"):
			c.identity = member
		case name.is("replace_paths"):
			c.replacePaths = member
		}
	}
}

// joinActions returns "" unless list is a few strings.
func joinActions(list value) string {
	words := make([]string, 0, 8)
	for action := range list.elements {
		if action.kind() != '"' || len(words) == cap(words) {
			return ""
		}
		words = append(words, action.text())
	}
	return strings.Join(words, ",")
}

func (c *change) check() error {
	if c.address == "" || c.actions == "" {
		return notAPlan("an entry of "+c.section+" lacks its address or actions", stepShow)
	}
	if max(len(c.address), len(c.previous), len(c.deposed), len(c.reason), len(c.actions), len(c.trigger)) > maxName {
		return overLimit("an address or name is over the limit of %d KiB", maxName>>10)
	}
	return nil
}

// action returns "" for an entry that does nothing worth listing.
func (c *change) action() api.Action {
	if c.isDeferred() && !strings.Contains(c.actions, ",") {
		return api.Action(c.actions)
	}
	switch c.actions {
	case "delete,create", "create,delete":
		return api.ActionReplace
	case "create,forget", "forget,create":
		return api.ActionCreateForget
	case "open":
		return ""
	case "delete":
		if c.isData {
			return ""
		}
	case "no-op":
		switch {
		case c.importing != nil:
			return api.ActionImport
		case c.previous != "":
			return api.ActionMove
		}
		return ""
	}
	return api.Action(c.actions)
}

// discards reports whether the change destroys or forgets the existing object.
func (c *change) discards() bool {
	return strings.Contains(c.actions, "delete") || strings.Contains(c.actions, "forget")
}

// count adds a resource's change to the totals that Terraform prints.
func (c *change) count(totals *api.Counts) {
	switch c.action() {
	case api.ActionCreate:
		totals.Add++
	case api.ActionUpdate:
		totals.Change++
	case api.ActionDelete:
		totals.Destroy++
	case api.ActionReplace:
		totals.Add++
		totals.Destroy++
	case api.ActionForget:
		totals.Forget++
	case api.ActionCreateForget:
		totals.Add++
		totals.Forget++
	}
	if c.importing != nil {
		totals.Import++
	}
	if c.previous != "" {
		totals.Move++
	}
}
