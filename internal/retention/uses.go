package retention

import (
	"math"
	"slices"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/timeline"
	"github.com/planstore/planstore/pkg/api"
)

// A use is what a run's attempts did with other runs' plans.
type use struct {
	// needed are the runs whose plans stay with it.
	needed []string
	// applied is set if one of its applies succeeded, and routine if all are known to have changed nothing.
	applied, routine bool
}

// A source is the plans that one attempt may have worked from, cut down to those that matter.
type source struct {
	needed []string
	// harmless is set if all of them are known to change nothing.
	harmless bool
}

type useFinder struct {
	uses    map[*timeline.Attempt]timeline.Use
	guesser timeline.Guesser
	// guessed has the source of the applies whose nearest plan is the key.
	guessed map[*timeline.Attempt]source
	unread  []*timeline.Attempt
}

// usesIn returns the use of each run that has one, and the plans that must be read to tell which are routine.
func usesIn(t timeline.Timeline, runs map[string]*Run) (map[string]*use, []*timeline.Attempt) {
	// Nothing can have applied a plan that has no plan.bin.
	applicable := timeline.Timeline{Attempts: slices.DeleteFunc(slices.Clone(t.Attempts), func(a *timeline.Attempt) bool {
		return a.IsPlan() && !a.Held.Has(artifact.PlanBin)
	})}
	f := useFinder{uses: t.Uses(), guesser: applicable.Guesser(), guessed: map[*timeline.Attempt]source{}}
	uses := map[string]*use{}
	changing := map[string]bool{}
	for _, a := range t.Attempts {
		r := runs[a.Run]
		if a.Held.HasAny(artifact.PlanFiles) && r.Kind == api.KindApply {
			changing[a.Run] = true
		}
		if !a.IsApply() && (r.Kind == api.KindPlan || a.Speculative() || a.HoldsPlan()) {
			continue
		}
		if uses[a.Run] == nil {
			uses[a.Run] = new(use)
		}
		u := uses[a.Run]
		s := f.sourceOf(a)
		u.needed = append(u.needed, s.needed...)
		u.applied = u.applied || a.Applied()
		if a.IsApply() && !s.harmless {
			changing[a.Run] = true
		}
	}
	for name, u := range uses {
		u.needed = slices.DeleteFunc(u.needed, func(plan string) bool { return runs[plan] == nil })
		u.routine = u.applied && runs[name].Kind == api.KindApply && !changing[name] && len(u.needed) > 0
	}
	return uses, f.unread
}

func (f *useFinder) sourceOf(a *timeline.Attempt) source {
	if a.Record != nil && a.Record.Plan != nil {
		plan := f.uses[a].Plan
		return source{[]string{a.Record.Plan.Run}, plan != nil && f.changesNothing(plan)}
	}
	nearest := f.guesser.Guess(a.Time, 1).Plans
	if len(nearest) == 0 {
		return source{}
	}
	replaced := nearest[0].Time.After(a.Time)
	if !a.Applied() && !replaced {
		return source{needed: []string{nearest[0].Run}} // to mask its log
	}
	s, known := f.guessed[nearest[0]]
	if !known || replaced {
		s = f.guess(a)
	}
	if !replaced {
		f.guessed[nearest[0]] = s
	}
	// An apply whose record names no plan may have done anything.
	s.harmless = s.harmless && a.Record == nil
	return s
}

// guess takes the last of the plans since the apply before, and the last that has changes.
func (f *useFinder) guess(a *timeline.Attempt) source {
	s := source{harmless: true}
	foundNearest, foundChanges := false, false
	for _, plan := range f.guesser.Guess(a.Time, math.MaxInt).Plans {
		// What a plan says now tells nothing of what stood in its place then, which may have been no plan at all.
		if plan.Time.After(a.Time) {
			s.needed = append(s.needed, plan.Run)
			s.harmless = false
			continue
		}
		changes := !f.changesNothing(plan)
		if !foundNearest || changes && !foundChanges {
			s.needed = append(s.needed, plan.Run)
		}
		foundNearest = true
		foundChanges = foundChanges || changes
	}
	s.harmless = s.harmless && !foundChanges
	return s
}

func (f *useFinder) changesNothing(plan *timeline.Attempt) bool {
	if plan.Plan == nil {
		f.unread = append(f.unread, plan)
	}
	return plan.Plan.ChangesNothing()
}
