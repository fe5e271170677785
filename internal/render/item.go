package render

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/planstore/planstore/pkg/api"
)

// A Tone is the colour of an item. Its text serves as a CSS class.
type Tone string

// The tones.
const (
	ToneDestroy Tone = "destroy"
	ToneReplace Tone = "replace"
	ToneUpdate  Tone = "update"
	ToneCreate  Tone = "create"
	ToneInfo    Tone = "info"
	ToneUnknown Tone = "unknown" // the verb is the plan's own words
)

// An Item is a resource, an output, an invocation or a failed check.
type Item struct {
	Look
	Address string
	// PreviousAddress is set for a move.
	PreviousAddress string
	Module          string // the start of the address, or "" in the root module
	Action          api.Action
	// Side is "was" or "now" in a section of kind Different, where items come in pairs.
	Side  string
	Notes []string
	// Identity is the unchanged attributes that name the object.
	Identity string
	// Context has, a line each, a failed check's messages or the unchanged attributes that are shown.
	Context    []string
	Attributes []Attribute
	// Unchanged is a line that counts the attributes that are not shown.
	Unchanged string

	described bool // its attributes were asked for
}

// A Look is how an action is shown.
type Look struct {
	Symbol, Verb string
	Tone         Tone
	rank         int // lower ranks are listed first
}

func lookOf(action api.Action) Look {
	switch action {
	case api.ActionDelete:
		return Look{"-", "destroy", ToneDestroy, 0}
	case api.ActionReplace:
		return Look{"-/+", "replace", ToneReplace, 1}
	case api.ActionForget:
		return Look{".", "forget", ToneReplace, 3}
	case api.ActionCreateForget:
		return Look{"+/.", "create, forget", ToneReplace, 3}
	case api.ActionInvoke:
		return Look{">", "invoke", ToneReplace, 3}
	case api.ActionUpdate:
		return Look{"~", "update", ToneUpdate, 4}
	case api.ActionCreate:
		return Look{"+", "create", ToneCreate, 5}
	case api.ActionImport:
		return Look{"<-", "import", ToneInfo, 6}
	case api.ActionMove:
		return Look{"->", "move", ToneInfo, 7}
	case api.ActionRead:
		return Look{"<=", "read", ToneInfo, 8}
	}
	return Look{"?", string(action), ToneUnknown, 2} // it may do anything
}

// modulePath matches the modules that an address starts with.
var modulePath = regexp.MustCompile(`^(module\.[^.\[]+(\[("(\\.|[^"\\])*"|[^"\]]*)\])?\.)+`)

func newItem(address string, action api.Action, attributes []api.AttributeChange) Item {
	module := modulePath.FindString(address)
	item := Item{Look: lookOf(action), Address: address, Module: strings.TrimSuffix(module, "."), Action: action, described: attributes != nil}
	echoesInput := strings.HasPrefix(address[len(module):], "terraform_data.")
	lists := map[string]int{} // where each stands in item.Attributes
	for _, a := range attributes {
		if a.List != nil {
			if _, ok := lists[a.List.Path]; !ok || a.List.Lines != nil {
				lists[a.List.Path] = len(item.Attributes)
				item.Attributes = append(item.Attributes, listAttribute(*a.List, a.Element))
			}
			item.Attributes[lists[a.List.Path]].absorb(a)
			continue
		}
		if echoesInput && a.Path == "output" && a.Unknown && len(a.Before) > maxInline/2 {
			// It repeats the old input, and would bury the change to that.
			a = api.AttributeChange{Path: a.Path, Before: []byte("(the old input)"), Unknown: true}
		}
		item.Attributes = append(item.Attributes, newAttribute(a))
	}
	item.putForcingFirst()
	return item
}

// putForcingFirst keeps what forces a replacement from being cut off with the end of a long item.
func (item *Item) putForcingFirst() {
	rank := func(a Attribute) int {
		if a.ForcesReplacement {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(item.Attributes, func(a, b Attribute) int { return rank(a) - rank(b) })
}

func unchangedLine(count int) string {
	if count == 0 {
		return ""
	}
	return "(" + CountOf(int64(count), "unchanged attribute") + ")"
}

func resourceItem(r api.ResourceChange) Item {
	item := newItem(r.Address, r.Action, r.Attributes)
	item.Identity = r.Identity
	item.PreviousAddress = r.PreviousAddress
	item.Unchanged = unchangedLine(r.Unchanged)
	for _, line := range r.Kept {
		item.Context = append(item.Context, line.Text)
	}
	note := func(text string) { item.Notes = append(item.Notes, text) }
	switch {
	case r.Deferred:
		note(strings.TrimSuffix("deferred: "+explainReason(r.Reason), ": "))
	case r.Action == api.ActionInvoke:
		note(explainTrigger(r.Reason))
	case len(r.ReplacePaths) > 0:
		note("forced by " + strings.Join(r.ReplacePaths, ", "))
	case r.Reason != "":
		note(explainReason(r.Reason))
	}
	if r.CreateBeforeDestroy {
		item.Symbol = "+/-"
		note("created before it is destroyed")
	}
	if r.Deposed != "" {
		note("deposed object " + r.Deposed)
	}
	if r.PreviousAddress != "" {
		note("moved from " + r.PreviousAddress)
	}
	if r.Importing && r.Action != api.ActionImport {
		note("imported first")
	}
	if r.Import != "" {
		note("from " + r.Import)
	}
	return item
}

// resourceItems puts destroys first, and otherwise keeps the plan's order.
func resourceItems(resources []api.ResourceChange) []Item {
	items := convert(resources, resourceItem)
	slices.SortStableFunc(items, func(a, b Item) int { return cmp.Compare(a.rank, b.rank) })
	return items
}

func driftItems(drift []api.ResourceChange) []Item {
	past := map[api.Action]string{api.ActionDelete: "deleted", api.ActionUpdate: "changed", api.ActionMove: "moved"}
	items := resourceItems(drift)
	for i, item := range items {
		items[i].Verb = cmp.Or(past[item.Action], item.Verb)
		if item.Action == api.ActionUpdate && item.described && len(item.Attributes) == 0 {
			items[i].Identity, items[i].Context, items[i].Unchanged = "", nil, ""
			items[i].Notes = append(item.Notes, "only null against empty")
		}
	}
	return items
}

func outputItem(output api.OutputChange) Item {
	item := newItem(output.Name, output.Action, output.Attributes)
	item.Unchanged = unchangedLine(output.Unchanged)
	if output.Action == api.ActionDelete {
		item.Verb = "remove" // nothing real is destroyed
	}
	if output.Sensitive {
		item.Notes = []string{"sensitive"}
	}
	return item
}

func invocationItem(invocation api.InvocationChange) Item {
	item := newItem(invocation.Address, api.ActionInvoke, invocation.Attributes)
	item.Notes = []string{explainTrigger(invocation.Trigger)}
	return item
}

func checkItem(check api.CheckFailure) Item {
	item := newItem(check.Address, "", nil)
	item.Look = Look{Symbol: "!", Verb: "fails", Tone: ToneDestroy}
	for _, message := range check.Messages {
		item.Context = append(item.Context, strings.Split(strings.TrimSpace(message), "\n")...)
	}
	return item
}

func explainTrigger(trigger string) string {
	if trigger == api.TriggerInvoke {
		return "as requested"
	}
	return trigger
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

func convert[From, To any](list []From, f func(From) To) []To {
	converted := make([]To, len(list))
	for i, element := range list {
		converted[i] = f(element)
	}
	return converted
}
