package plan

import (
	"slices"
	"strings"

	"github.com/planstore/planstore/pkg/api"
)

// pair matches entries by address. Masking can make two addresses alike, and
// then they are paired in order.
func (d *differ) pair(removed, added []entry) *api.Diff {
	order := func(a, b entry) int {
		if a.Address != b.Address {
			return strings.Compare(a.Address, b.Address)
		}
		return strings.Compare(a.Deposed, b.Deposed)
	}
	slices.SortStableFunc(removed, order)
	slices.SortStableFunc(added, order)
	diff := &api.Diff{New: []api.ResourceChange{}, Gone: []api.ResourceChange{}, Different: []api.DiffPair{}}
	for len(removed)+len(added) > 0 {
		switch {
		case len(added) == 0 || len(removed) > 0 && order(removed[0], added[0]) < 0:
			d.onlyInOne(removed[0])
			diff.Gone = append(diff.Gone, removed[0].without(entry{}, true))
			removed = removed[1:]
		case len(removed) == 0 || order(removed[0], added[0]) > 0:
			d.onlyInOne(added[0])
			diff.New = append(diff.New, added[0].without(entry{}, true))
			added = added[1:]
		default:
			if d.comparePair(removed[0], added[0]) {
				diff.Different = append(diff.Different, d.disagreement(removed[0], added[0]))
			}
			removed, added = removed[1:], added[1:]
		}
	}
	return diff
}

// disagreement falls back on the attributes that neither plan changes, if
// nothing else would show how the two differ.
func (d *differ) disagreement(from, to entry) api.DiffPair {
	p := api.DiffPair{Address: to.Address, From: from.without(to, true), To: to.without(from, true)}
	if len(p.From.Attributes)+len(p.To.Attributes) == 0 {
		p.From, p.To = from.without(to, false), to.without(from, false)
	}
	p.Between = d.between(from, to)
	return p
}

// maxContrasted is the longest string that is held to be compared with the other plan's.
const maxContrasted = 4 << 20

// between compares the long strings that two changes put in the place of the same value.
func (d *differ) between(from, to entry) (contrasts []api.AttributeChange) {
	long := map[string]comparedAttribute{}
	for _, a := range from.attributes {
		if a.long.after != nil {
			long[a.Path] = a
		}
	}
	for _, b := range to.attributes {
		a, ok := long[b.Path]
		if !ok || b.long.after == nil || a.old != b.old || a.digest == b.digest {
			continue
		}
		delete(long, b.Path)
		contrast := api.AttributeChange{Path: b.Path, Before: a.After, After: b.After, Sensitive: a.Sensitive || b.Sensitive, ForcesReplacement: b.ForcesReplacement}
		d.openUp(&contrast, join(a.long, b.long))
		contrasts = append(contrasts, contrast)
	}
	return contrasts
}

// without returns e with only the attributes that other does not share.
func (e entry) without(other entry, changedOnly bool) api.ResourceChange {
	type key struct {
		path   string
		digest digest
	}
	shared := make(map[key]bool, len(other.attributes))
	for _, a := range other.attributes {
		shared[key{a.Path, a.digest}] = true
	}
	c := api.ResourceChange{Resource: e.Resource, Import: e.imports, Attributes: []api.AttributeChange{}}
	lists := listsShown{}
	for _, a := range e.attributes {
		if (a.changed || !changedOnly) && !shared[key{a.Path, a.digest}] {
			a.List = lists.once(a.List)
			c.Attributes = append(c.Attributes, a.AttributeChange)
		}
	}
	return c
}
