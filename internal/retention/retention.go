// Package retention decides which of a layer's runs gc keeps, and why. It does
// no I/O. docs/retention.md explains each rule.
package retention

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/timeline"
	"github.com/planstore/planstore/internal/units"
	"github.com/planstore/planstore/pkg/api"
)

// KeepAll in place of a count keeps every run of that kind.
const KeepAll = -1

// A Policy says what gc deletes.
type Policy struct {
	OlderThan                          time.Duration
	KeepPlans, KeepApplies, KeepFailed int
	IncludeImported                    bool
	// IdleLayers applies to the layers that LayerPattern matches, if it is set.
	IdleLayers   time.Duration
	LayerPattern string
	// OldBundles is nil to leave bundles alone.
	OldBundles *time.Duration
}

// A Run is what is deleted, or kept, as a whole. Times are in Unix nanoseconds.
type Run struct {
	Name string
	// Kind, Speculative and Refused are those of its current attempt.
	Kind                 api.Kind
	Speculative, Refused bool
	// Unlisted is set on a run that history lacks. It counts as Imported.
	Imported, Unlisted bool
	Placed, LastWrite  int64
	// Needs are other runs that stay as long as it does.
	Needs []string
}

// A Layer is all that a decision is made from.
type Layer struct {
	// Runs are by name.
	Runs map[string]*Run
	// Timeline is as callers see it. ByFiles, if it has any attempts, is as the
	// files' own times would have it. What either keeps is kept, so that a wrong
	// index costs space and never a run.
	Timeline, ByFiles timeline.Timeline
	// Spared are the runs that stay whatever the rules say, and why.
	Spared map[string]string
}

// A Decision says of each run why it stays, or why it goes.
type Decision struct {
	// Keep has the reasons of the runs that stay.
	Keep   map[string]string
	Remove []Removal
	// Unread are plans that the decision depends on. It holds only once there are none.
	Unread []*timeline.Attempt
}

// A Removal is a run that goes.
type Removal struct {
	*Run
	Reason string
	// Last is set on what ends the series before the current one. Were it to go before
	// the older plans, an interrupted gc would leave one of those to begin the series.
	Last bool
}

// Keeps reports whether a run stays.
func (d Decision) Keeps(run string) bool { return d.Keep[run] != "" }

func (d Decision) keepIf(holds bool, run, reason string) {
	if holds && !d.Keeps(run) {
		d.Keep[run] = reason
	}
}

// keepAttempt keeps the run of a, which may be nil.
func (d Decision) keepAttempt(a *timeline.Attempt, reason string) {
	if a != nil {
		d.keepIf(true, a.Run, reason)
	}
}

// Decide applies the rules, and changes nothing. It keeps the runs last written after cutoff.
func (p Policy) Decide(l Layer, cutoff int64) Decision {
	d := Decision{Keep: map[string]string{}}
	for name, r := range l.Runs {
		d.keepIf(l.Spared[name] != "", name, l.Spared[name])
		d.keepIf(r.LastWrite > cutoff, name, "it is young")
		d.keepIf(r.Imported && !p.IncludeImported, name, "it is imported")
	}
	var allUses []map[string]*use
	for _, t := range p.readings(l) {
		uses, unread := usesIn(t, l.Runs)
		allUses = append(allUses, uses)
		d.Unread = append(d.Unread, unread...)
		p.keepNewest(d, runOrder(t, l.Runs), uses)
		p.keepAttempts(d, t)
	}
	p.keepNewest(d, listedOrder(l.Runs), allUses[0])
	d.keepNeeded(l.Runs, allUses)
	// An interrupted delete can leave a plan with no plan.json, which must not pass for the end of a series.
	intact := timeline.Timeline{Attempts: slices.DeleteFunc(slices.Clone(l.Timeline.Attempts), func(a *timeline.Attempt) bool {
		return a.IsPlan() && !a.Held.Has(artifact.PlanJSON)
	})}
	for _, t := range []timeline.Timeline{l.Timeline, intact} {
		d.Unread = append(d.Unread, d.keepSeries(t)...)
		d.keepNeeded(l.Runs, allUses)
	}

	var last []string
	if end := intact.Status().SeriesEnd; end != nil {
		last = []string{end.Run}
		if u := allUses[0][end.Run]; u != nil {
			last = append(last, u.needed...)
		}
	}
	age := "last written over " + units.FormatDuration(p.OlderThan) + " ago"
	reasons := map[class]string{}
	for _, r := range listedOrder(l.Runs) {
		c := classOf(r)
		if reasons[c] == "" {
			reasons[c] = fmt.Sprintf("%s run, %s and not among the newest %d", c, age, p.limit(c))
		}
		switch u := allUses[0][r.Name]; {
		case d.Keeps(r.Name):
		case u != nil && u.routine:
			d.Remove = append(d.Remove, Removal{r, "routine apply of a plan with no changes, " + age, slices.Contains(last, r.Name)})
		default:
			d.Remove = append(d.Remove, Removal{r, reasons[c], slices.Contains(last, r.Name)})
		}
	}
	return d
}

// readings returns each timeline that may be the true one, starting with the one that callers see.
func (p Policy) readings(l Layer) []timeline.Timeline {
	readings := []timeline.Timeline{l.Timeline}
	if len(l.ByFiles.Attempts) > 0 {
		readings = append(readings, l.ByFiles)
	}
	// A run that history lacks must not push out what callers see as the latest.
	// Nor must imported runs, which a bucket copy makes look new, unless gc is told to trust them.
	doubted := func(a *timeline.Attempt) bool {
		r := l.Runs[a.Run]
		return r.Unlisted || r.Imported && !p.IncludeImported
	}
	if slices.ContainsFunc(l.Timeline.Attempts, doubted) {
		readings = append(readings, timeline.Timeline{Attempts: slices.DeleteFunc(slices.Clone(l.Timeline.Attempts), doubted)})
	}
	return readings
}

// runOrder returns the runs by their newest attempts.
func runOrder(t timeline.Timeline, runs map[string]*Run) (order []*Run) {
	seen := map[*Run]bool{}
	for _, a := range t.Attempts {
		if r := runs[a.Run]; !seen[r] {
			seen[r] = true
			order = append(order, r)
		}
	}
	return order
}

// listedOrder returns the runs as a list of them has them.
func listedOrder(runs map[string]*Run) []*Run {
	return slices.SortedFunc(maps.Values(runs), func(a, b *Run) int {
		return cmp.Or(cmp.Compare(b.Placed, a.Placed), cmp.Compare(a.Name, b.Name))
	})
}

// A class is a kind of run that is counted apart from the others.
type class struct {
	kind api.Kind
	// apart is "speculative", "refused" or empty.
	apart string
}

func classOf(r *Run) class {
	switch {
	case r.Speculative:
		return class{r.Kind, "speculative"}
	case r.Refused:
		return class{r.Kind, "refused"}
	}
	return class{kind: r.Kind}
}

func (c class) String() string { return strings.TrimSpace(c.apart + " " + string(c.kind)) }

func (p Policy) limit(c class) int {
	switch c.kind {
	case api.KindPlan:
		return p.KeepPlans
	case api.KindApply:
		return p.KeepApplies
	}
	return p.KeepFailed
}

func within(n, limit int) bool { return limit == KeepAll || n <= limit }

// keepNewest keeps the runs that stay for their place in that order.
func (p Policy) keepNewest(d Decision, order []*Run, uses map[string]*use) {
	seen := map[class]int{}
	count := func(r *Run, c class) {
		seen[c]++
		d.keepIf(within(seen[c], p.limit(c)), r.Name, "it is among the newest of its kind")
	}
	official := false
	for i, r := range order {
		d.keepIf(i == 0, r.Name, "it is the newest run")
		d.keepIf(!official && !r.Speculative, r.Name, "it is the newest run that is not speculative")
		official = official || !r.Speculative
		u := uses[r.Name]
		if u != nil && u.routine {
			continue
		}
		count(r, classOf(r))
		// A job that is run again, and fails, does not undo what it applied.
		if u != nil && u.applied && r.Kind != api.KindApply {
			count(r, class{kind: api.KindApply})
		}
	}
}

// keepAttempts keeps the runs that stay for one of their attempts.
func (p Policy) keepAttempts(d Decision, t timeline.Timeline) {
	failedApplies := map[string]bool{}
	for _, a := range t.Attempts {
		d.keepIf(a.State == api.Running, a.Run, "it is running")
		d.keepIf(a.Unreadable != "", a.Run, "its record cannot be read")
		// One that failed may have changed as much as one that succeeded.
		if a.IsApply() && (a.State == api.Failed || a.State == api.Lost) && !failedApplies[a.Run] {
			failedApplies[a.Run] = true
			d.keepIf(within(len(failedApplies), p.KeepApplies), a.Run, "it is among the newest applies that failed")
		}
	}
	s := t.Status()
	d.keepAttempt(s.Deciding, "it decides the layer's state")
	d.keepAttempt(s.Plan, "it has the latest plan")
	d.keepAttempt(t.First(func(a *timeline.Attempt) bool { return a.IsPlan() && a.Held.Has(artifact.PlanBin) }), "it has the newest plan.bin")
	d.keepAttempt(s.AppliedBy, "it applied the latest plan")
	d.keepAttempt(s.OutdatedBy, "it makes the latest plan outdated")
	if s.LastApply != nil && !s.LastApply.Applied() {
		d.keepAttempt(s.LastApply, "it is the last apply, and failed")
	}
}

// keepNeeded keeps what the runs that stay need. What one reading keeps may need a
// plan in another, so this goes on until nothing is added.
func (d Decision) keepNeeded(runs map[string]*Run, allUses []map[string]*use) {
	for kept := -1; kept != len(d.Keep); {
		kept = len(d.Keep)
		for _, uses := range allUses {
			for name, u := range uses {
				d.keepIf(u.routine && d.Keeps(u.needed[0]), name, "its plan stays")
				for _, plan := range u.needed {
					d.keepIf(d.Keeps(name), plan, "a run that stays used it")
				}
			}
		}
		for name, r := range runs {
			for _, needed := range r.Needs {
				d.keepIf(d.Keeps(name) && runs[needed] != nil, needed, "a plan that stays was approved on it")
			}
		}
	}
}

// keepSeries keeps the first of the latest plans that all do the same, which says
// since when they have. It returns the plans that must be read first, if any.
func (d Decision) keepSeries(t timeline.Timeline) (unread []*timeline.Attempt) {
	latest := t.First((*timeline.Attempt).IsPlan)
	if t.First(func(a *timeline.Attempt) bool { return (a.IsPlan() || a.Applied()) && !d.Keeps(a.Run) }) == nil || latest == nil {
		return nil
	}
	if latest.Plan == nil {
		return []*timeline.Attempt{latest}
	}
	start, end := t.Series(latest)
	if end != nil && end.IsPlan() && end.Plan == nil {
		// As many again as have been read, so that a long series takes few rounds.
		read := 0
		for _, a := range t.Attempts {
			if a.IsPlan() && a.Plan != nil {
				read++
			} else if a.IsPlan() && len(unread) < read {
				unread = append(unread, a)
			}
		}
		return unread
	}
	d.keepAttempt(start, "it is the first of the current series")
	if end == nil || d.Keeps(end.Run) {
		return nil
	}
	// Without what ended the series before, an older plan that is the same would seem to begin this one.
	older := t.Below(end).First(func(a *timeline.Attempt) bool { return a.IsPlan() && d.Keeps(a.Run) })
	switch {
	case older == nil:
	case older.Plan == nil:
		return []*timeline.Attempt{older}
	case older.Plan.Fingerprint == latest.Plan.Fingerprint:
		d.keepAttempt(end, "it divides the current series from an earlier one")
	}
	return nil
}
