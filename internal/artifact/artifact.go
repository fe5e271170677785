package artifact

import "strings"

// A Name is one of the five artifacts that an attempt can hold.
type Name uint8

// The artifacts, in the order that a run is deleted in: whatever remains of a
// run at any point is still of the same kind.
const (
	RunLog Name = iota
	ShortDiff
	PrettyPlan
	PlanJSON
	PlanBin
)

// Names lists the artifacts alphabetically.
func Names() []Name { return []Name{PlanBin, PlanJSON, PrettyPlan, RunLog, ShortDiff} }

func (n Name) String() string {
	return [...]string{"run.log", "short.diff", "pretty.plan", "plan.json", "plan.bin"}[n]
}

// ParseName reads an artifact's file name.
func ParseName(s string) (Name, error) {
	for n := RunLog; n <= PlanBin; n++ {
		if n.String() == s {
			return n, nil
		}
	}
	return 0, &InvalidError{"artifact", s, "must be plan.json, plan.bin, pretty.plan, short.diff or run.log"}
}

// ParseFormat reads the format parameter of Burrito's plan routes.
func ParseFormat(s string) (Name, error) {
	switch strings.ToLower(s) {
	case "", "json":
		return PlanJSON, nil
	case "bin":
		return PlanBin, nil
	case "pretty":
		return PrettyPlan, nil
	case "short":
		return ShortDiff, nil
	}
	return 0, &InvalidError{"format", s, "must be json, bin, pretty or short"}
}

// A Set is a set of artifact names.
type Set uint8

// Common sets.
const (
	PlanFiles Set = 1<<PrettyPlan | 1<<PlanJSON | 1<<PlanBin
	// Results are what a runner uploads: everything but the log.
	Results  Set = PlanFiles | 1<<ShortDiff
	Anything Set = Results | 1<<RunLog
)

// Set returns the set that holds only n.
func (n Name) Set() Set { return 1 << n }

// Has reports whether n is in s.
func (s Set) Has(n Name) bool { return s.HasAny(n.Set()) }

// HasAny reports whether s and other share a name.
func (s Set) HasAny(other Set) bool { return s&other != 0 }

// Peers returns the artifacts that "latest" is resolved by when n is asked for.
// The plan files go together, so that nobody reviews one plan and then fetches another.
func (n Name) Peers() Set {
	if PlanFiles.Has(n) {
		return PlanFiles
	}
	return n.Set()
}
