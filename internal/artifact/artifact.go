package artifact

import "strings"

// A Name is one of the five artifacts that an attempt can hold, its record, or
// a piece of its live log.
type Name uint8

// The names. Their numbers are stored, in checkpoints.
const (
	LogPiece Name = iota
	RunLog
	ShortDiff
	PrettyPlan
	PlanJSON
	PlanBin
	Record
)

// Names lists the artifacts alphabetically.
func Names() []Name { return []Name{PlanBin, PlanJSON, PrettyPlan, RunLog, ShortDiff} }

func (n Name) String() string {
	return [...]string{pieceFolder, "run.log", "short.diff", "pretty.plan", "plan.json", "plan.bin", "record.json"}[n]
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
	Results   Set = PlanFiles | 1<<ShortDiff
	Artifacts Set = Results | 1<<RunLog
	// Anything is what makes an attempt exist. A piece of a log does not.
	Anything Set = Artifacts | 1<<Record
)

// Set returns the set that holds only n.
func (n Name) Set() Set { return 1 << n }

// Has reports whether n is in s.
func (s Set) Has(n Name) bool { return s.HasAny(n.Set()) }

// HasAny reports whether s and other share a name.
func (s Set) HasAny(other Set) bool { return s&other != 0 }
