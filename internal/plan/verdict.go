package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/planstore/planstore/pkg/api"
)

// maxReasons is how many differences are named, and how many doubts.
const maxReasons = 20

// Findings are the reasons for a verdict. They name things, and hold no values.
type findings struct {
	differences []string // in the changes
	doubts      []string // about all else
}

func (f *findings) verdict() (api.Verdict, []string) {
	reasons := slices.Concat(firstOf(f.differences), firstOf(f.doubts))
	switch {
	case len(f.differences) > 0:
		return api.VerdictDifferent, reasons
	case len(f.doubts) > 0:
		return api.VerdictUnsure, reasons
	}
	return api.VerdictSame, []string{}
}

// firstOf drops repeated reasons, and counts those beyond maxReasons.
func firstOf(reasons []string) (first []string) {
	more := 0
	for _, reason := range reasons {
		switch {
		case slices.Contains(first, reason):
		case len(first) < maxReasons:
			first = append(first, reason)
		default:
			more++
		}
	}
	if more > 0 {
		first = append(first, fmt.Sprintf("and %d more like these", more))
	}
	return first
}

func (f *findings) onlyInOne(e entry) {
	f.differences = append(f.differences, "only one of the plans has a change to "+code(e.Address))
}

// comparePair notes how two changes at one address differ, and reports whether
// that is in what they do.
func (f *findings) comparePair(from, to entry) (different bool) {
	type key struct {
		aspect aspect
		name   string
	}
	sides := map[key][2]part{}
	var keys []key
	for i, e := range [...]entry{from, to} {
		for _, p := range e.parts {
			k := key{p.aspect, p.name}
			both, seen := sides[k]
			if !seen {
				keys = append(keys, k)
			}
			both[i] = p
			sides[k] = both
		}
	}
	slices.SortFunc(keys, func(a, b key) int { return cmp.Or(cmp.Compare(a.aspect, b.aspect), cmp.Compare(a.name, b.name)) })

	address := code(to.Address)
	var values, doubts []string
	hidden := false
	for _, k := range keys {
		a, b := sides[k][0], sides[k][1]
		switch {
		case a.firm != b.firm && k.aspect != aspectValue:
			// Its values are then bound to differ as well.
			f.differences = append(f.differences, fmt.Sprintf(difference(k.aspect), address))
			return true
		case a.firm != b.firm && a.shown == b.shown && a.shown != digest{}:
			hidden = true
		case a.firm != b.firm:
			values = append(values, k.name)
		case a.loose != b.loose && k.aspect == aspectObject:
			doubts = append(doubts, address+" is another object in each plan")
		case a.loose != b.loose && k.aspect == aspectProvider:
			doubts = append(doubts, "the provider of "+address+" differs")
		case a.loose != b.loose:
			doubts = append(doubts, address+" differs in an old or null value"+within(" of ", k.name))
		}
	}
	if len(values) > 0 {
		f.differences = append(f.differences, address+" differs"+within(" in ", values...))
	}
	if hidden {
		f.differences = append(f.differences, "a hidden value of "+address+" differs")
	}
	if hidden || len(values) > 0 {
		return true
	}
	// The digests of the whole changes differ, so there is always a doubt.
	f.doubts = append(f.doubts, cmp.Or(append(doubts, address+" is not described alike in the two plans")...))
	return false
}

// difference returns the sentence for an aspect, with a verb for the address.
func difference(a aspect) string {
	switch a {
	case aspectAddress:
		return "a hidden part of the address %s differs"
	case aspectOrder:
		return "%s has another place in the order of actions"
	case aspectImport:
		return "the plans do not import the same object as %s"
	case aspectObject:
		return "%s is another object in each plan"
	}
	return "the plans take different actions on %s"
}

// within names the first few attributes. An output's value has no name.
func within(preposition string, names ...string) string {
	const most = 3
	if names[0] == "" {
		return ""
	}
	var quoted []string
	for _, name := range names[:min(len(names), most)] {
		quoted = append(quoted, code(name))
	}
	if len(names) > most {
		return fmt.Sprintf("%s%s and %d more", preposition, strings.Join(quoted, ", "), len(names)-most)
	}
	return preposition + strings.Join(quoted, ", ")
}

// compareCircumstances notes what else in two plans could make their applies differ.
func (f *findings) compareCircumstances(from, to *checkedPlan, mask func(address string) string) {
	doubt := func(holds bool, sentence string) {
		if holds {
			f.doubts = append(f.doubts, sentence)
		}
	}
	a, b := from.circumstances, to.circumstances
	doubt(from.caveats.Errored || to.caveats.Errored, "a plan failed part of the way, so its changes are not all known")
	doubt(from.caveats.Unexplained || to.caveats.Unexplained, "a plan does something that this version cannot read")
	doubt(from.caveats.Partial != to.caveats.Partial, "only one of the plans is complete")
	doubt(max(a.count, b.count) > maxFacts, fmt.Sprintf("a plan is over the limit of %d variables and references", maxFacts))
	f.doubts = append(f.doubts, a.facts.against(b.facts)...)
	if len(f.differences)+len(f.doubts) > 0 {
		return // the rest would only repeat those less clearly
	}
	doubt(a.configuration != b.configuration, "the configuration in `plan.json` differs")
	for _, address := range a.inputs.against(b.inputs) {
		doubt(a.hasUnknown, code(mask(address))+" differs, and a value that is known only after apply may come from it")
	}
	for _, address := range a.data.against(b.data) {
		doubt(a.provisions, code(mask(address))+" differs, and a provisioner may use it")
	}
}
