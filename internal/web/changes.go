package web

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/planstore/planstore/internal/render"
	"github.com/planstore/planstore/pkg/api"
)

const entriesPerPage = 100

// A changesView is one page of the items of a plan, or of a comparison.
type changesView struct {
	// Keep is the parameters that the filter's form passes on.
	Keep    map[string]string
	Address string
	Chips   []chip
	// Total counts the entries, whatever the filters.
	Total    int
	Sections []sectionView
	Pager    pager
	// Clear leads to the whole list. Single is set on the page of one entry.
	Clear  string
	Single bool
	// Warnings and Trouble say why values are missing.
	Warnings []string
	Trouble  *trouble
}

type sectionView struct {
	Title   string
	Modules []moduleView
}

type moduleView struct {
	Name string
	// Labelled is set on the root module when it stands among others.
	Labelled bool
	Entries  []*entry
}

// An entry is an item in its place on the page.
type entry struct {
	render.Item
	// was is the other side of a pair in a comparison.
	was     *render.Item
	key     entryKey
	heading string

	URL string
	diffView
}

// An entryKey finds an entry again in another layout of the same plan. An
// address may repeat, as that of a deposed object does.
type entryKey struct {
	section render.SectionKind
	address string
	repeat  int
}

// ID is short whatever the address, and the same in every plan of a layer.
func (e *entry) ID() string {
	return fmt.Sprintf("r%.8x", sha256.Sum256(fmt.Appendf(nil, "%s %d %s", e.key.section, e.key.repeat, e.key.address)))
}

// matches reports whether part is in e's address, or in the one that it moves
// from. A link to a long address has only its start, and then an ellipsis.
func (e *entry) matches(part string) bool {
	part = strings.TrimSuffix(part, "…")
	return slices.ContainsFunc([]string{e.Address, e.PreviousAddress}, func(address string) bool {
		return containsFold(address, part) || containsFold(render.Printable(address), part)
	})
}

// filter returns the value of the parameter "action" that keeps e, and its look.
func (e *entry) filter() (string, badge) {
	switch {
	case e.key.section == render.FailedChecks:
		return string(e.key.section), badge{Label: e.heading, Tone: string(render.ToneDestroy)}
	case e.key.section != render.Resources:
		return string(e.key.section), badge{Label: e.heading, Tone: "neutral"}
	case e.Tone == render.ToneUnknown:
		return "unknown", badge{Label: "Unknown action", Tone: string(e.Tone)}
	}
	return string(e.Action), badge{Label: capitalised(e.Verb), Tone: string(e.Tone)}
}

// entriesOf flattens a plan, in the plan's own order.
func entriesOf(plan render.Plan) (entries []*entry) {
	seen := map[entryKey]int{}
	for _, section := range plan.Sections {
		for i, item := range section.Items {
			if item.Side == "was" {
				continue
			}
			e := &entry{Item: item, key: entryKey{section: section.Kind, address: item.Address}, heading: section.Title}
			if item.Side != "" {
				e.was = &section.Items[i-1]
			}
			repeat := seen[e.key]
			seen[e.key]++
			e.key.repeat = repeat
			if section.Kind == render.Resources {
				e.heading = resourceHeading(item)
			}
			entries = append(entries, e)
		}
	}
	return entries
}

// resourceHeading sets apart what is destroyed, so that it comes first however large its module is.
func resourceHeading(item render.Item) string {
	switch {
	case item.Action == api.ActionDelete, item.Action == api.ActionReplace:
		return "Destroyed or replaced"
	case item.Tone == render.ToneUnknown:
		return "Unknown actions"
	}
	return "Resources"
}

// groupByModule brings together the entries of each module under each heading.
// A module stands where its most dangerous entry did.
func groupByModule(entries []*entry) {
	type group struct{ heading, module string }
	places := map[group]int{}
	for _, e := range entries {
		if g := (group{e.heading, e.Module}); places[g] == 0 {
			places[g] = len(places) + 1
		}
	}
	slices.SortStableFunc(entries, func(a, b *entry) int {
		return cmp.Compare(places[group{a.heading, a.Module}], places[group{b.heading, b.Module}])
	})
}

// selectEntries applies the page's filters, and returns the entries that it shows.
func (v *visit) selectEntries(plan render.Plan) (*changesView, []*entry, error) {
	entries := entriesOf(plan)
	view := &changesView{
		Keep: map[string]string{}, Address: v.param("address"), Total: len(entries),
		Clear: v.here("address", "", "action", "", "page", "", "item", "", "line", ""),
	}
	for _, name := range []string{"tab", "action", "from", "to", "fromLayer"} {
		if value := v.param(name); value != "" {
			view.Keep[name] = value
		}
	}
	if id := v.param("item"); id != "" {
		i := slices.IndexFunc(entries, func(e *entry) bool { return e.ID() == id })
		if i < 0 {
			return nil, nil, refusal(http.StatusNotFound, "the change that this link names is not here; it may belong to another attempt")
		}
		view.Single = true
		return view, entries[i : i+1], nil
	}

	entries = slices.DeleteFunc(entries, func(e *entry) bool { return !e.matches(view.Address) })
	view.Chips = []chip{v.chip("action", "", badge{Label: "All", Tone: "neutral"}, len(entries))}
	chipOf := map[string]int{}
	action := v.param("action")
	entries = slices.DeleteFunc(entries, func(e *entry) bool {
		value, look := e.filter()
		if chipOf[value] == 0 {
			chipOf[value] = len(view.Chips)
			view.Chips = append(view.Chips, v.chip("action", value, look, 0))
		}
		view.Chips[chipOf[value]].Count++
		return action != "" && action != value
	})
	groupByModule(entries)
	var err error
	entries, view.Pager, err = paginate(v, entries, entriesPerPage)
	return view, entries, err
}

// layOut puts entries into view, with as much of their diffs as fits. Their links start from base.
func (v *visit) layOut(view *changesView, entries []*entry, base string) error {
	for _, e := range entries {
		e.URL = withQuery(base, "item", e.ID())
		if len(view.Sections) == 0 || view.Sections[len(view.Sections)-1].Title != e.heading {
			view.Sections = append(view.Sections, sectionView{Title: e.heading})
		}
		section := &view.Sections[len(view.Sections)-1]
		if len(section.Modules) == 0 || section.Modules[len(section.Modules)-1].Name != e.Module {
			section.Modules = append(section.Modules, moduleView{Name: e.Module, Labelled: len(section.Modules) > 0})
		}
		module := &section.Modules[len(section.Modules)-1]
		module.Entries = append(module.Entries, e)
	}
	if !view.Single {
		shareBudget(entries)
		return nil
	}
	line, err := v.number("line")
	entries[0].showFrom(max(line, 1))
	return err
}

// planChanges chooses the page's entries from the summary, and then keeps only
// their attributes as the changes stream past.
func (v *visit) planChanges(at ref, summary api.Summary) (*changesView, error) {
	outline := render.NewPlan(summary, nil)
	view, entries, err := v.selectEntries(outline)
	if err != nil || len(entries) == 0 {
		return view, err
	}
	addresses := map[string]bool{}
	for _, e := range entries {
		addresses[e.Address] = true
	}
	if changes, err := v.readChanges(at, addresses); err != nil {
		view.Trouble = v.explain(err)
	} else {
		detailed := render.NewPlan(summary, changes)
		view.Warnings = slices.DeleteFunc(detailed.Warnings, func(w string) bool { return slices.Contains(outline.Warnings, w) })
		items := map[entryKey]render.Item{}
		for _, e := range entriesOf(detailed) {
			items[e.key] = e.Item
		}
		for _, e := range entries {
			item, ok := items[e.key]
			if ok && item.Action == e.Action {
				e.Item = item
			} else if e.key.section != render.Drift { // drift from null to empty has no details
				return nil, refusal(http.StatusServiceUnavailable, "the plan was replaced while this page was being made; try again")
			}
		}
	}
	return view, v.layOut(view, entries, at.Page())
}

func (v *visit) readChanges(at ref, addresses map[string]bool) (*api.Changes, error) {
	answer, err := v.api.get(v.ctx, at.route()+"/changes")
	if err != nil {
		return nil, err
	}
	defer answer.Close()
	var kept bytes.Buffer
	if err := keepElements(&kept, answer, addresses); err != nil {
		return nil, err
	}
	changes := &api.Changes{}
	return changes, jsonv1.Unmarshal(kept.Bytes(), changes)
}

// keepElements copies a JSON object. Of the objects in its lists, it keeps only
// those whose address or name is wanted.
func keepElements(w io.Writer, r io.Reader, wanted map[string]bool) error {
	lenient := json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	in := jsontext.NewDecoder(r, lenient)
	out := jsontext.NewEncoder(w, lenient)
	for {
		if in.PeekKind() != '{' || in.StackDepth() != 2 {
			token, err := in.ReadToken()
			if err == io.EOF {
				return nil
			}
			if err != nil {
				return err
			}
			if err := out.WriteToken(token); err != nil {
				return err
			}
			continue
		}
		var names struct {
			Address string `json:"address"`
			Name    string `json:"name"`
		}
		element, err := in.ReadValue()
		if err == nil {
			err = json.Unmarshal(element, &names, lenient)
		}
		if err == nil && wanted[cmp.Or(names.Address, names.Name)] {
			err = out.WriteValue(element)
		}
		if err != nil {
			return err
		}
	}
}
