package render

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/planstore/planstore/pkg/api"
)

// NewDiff lays out the difference between two plans.
func NewDiff(diff api.Diff) Plan {
	var p Plan
	p.Verdict, p.Reasons = verdictOf(diff)
	switch p.Verdict {
	case api.VerdictSame:
		p.Headline = "The plans do the same thing."
	case api.VerdictDifferent:
		p.Headline = fmt.Sprintf("The plans are different. Changes: %d new, %d gone, %d different.", len(diff.New), len(diff.Gone), len(diff.Different))
	default:
		p.Headline = "Unsure: the changes agree, but applying the plans may do different things."
	}
	p.warnOfSide("From: ", diff.FromCaveats, diff.FromReplaced)
	p.warnOfSide("To: ", diff.ToCaveats, diff.ToReplaced)
	p.warnOfWithheld(diff.Withheld)
	pairs := slices.Clone(diff.Different)
	slices.SortStableFunc(pairs, func(a, b api.DiffPair) int { return cmp.Compare(lookOf(a.To.Action).rank, lookOf(b.To.Action).rank) })
	var sides []Item
	for _, pair := range pairs {
		sides = append(sides, pairItems(pair)...)
	}
	p.add(New, "New", resourceItems(diff.New))
	p.add(Gone, "Gone", resourceItems(diff.Gone))
	p.add(Different, "Different", sides)
	return p
}

// pairItems shows a long string that both plans set once, by the lines in which they differ.
func pairItems(pair api.DiffPair) []Item {
	contrasted := map[string]bool{}
	for _, a := range pair.Between {
		contrasted[a.Path] = true
	}
	side := func(name string, change api.ResourceChange) Item {
		change.Attributes = slices.DeleteFunc(slices.Clone(change.Attributes), func(a api.AttributeChange) bool { return contrasted[a.Path] && a.List == nil })
		item := resourceItem(change)
		item.Side = name
		return item
	}
	was, now := side("was", pair.From), side("now", pair.To)
	for _, between := range pair.Between {
		a := newAttribute(between)
		a.Notes = append(a.Notes, "against what the other plan sets")
		now.Attributes = append(now.Attributes, a)
	}
	now.putForcingFirst()
	return []Item{was, now}
}

// verdictOf never takes an older server's word for it that two plans are the same.
func verdictOf(diff api.Diff) (api.Verdict, []string) {
	switch {
	case diff.Verdict != "":
		return diff.Verdict, diff.Reasons
	case len(diff.New)+len(diff.Gone)+len(diff.Different) > 0:
		return api.VerdictDifferent, []string{}
	}
	return api.VerdictUnsure, []string{"the server is too old to compare hidden values, the configuration and the variables; upgrade it"}
}

func (p *Plan) warnOfSide(prefix string, caveats api.Caveats, replaced bool) {
	p.warnOf(prefix, caveats)
	if replaced {
		p.Warnings = append(p.Warnings, prefix+replacedWarning)
	}
}
