package retention

import (
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/timeline"
	"github.com/planstore/planstore/pkg/api"
)

// layerOf reads runs, oldest first, by the first letter of each: p is a plan, s one
// that is the same as every other s, n one with no changes, a an apply with no
// record, x an apply of the run before it that failed, r a refused one, f a failure.
func layerOf(names string) Layer {
	l := Layer{Runs: map[string]*Run{}}
	var attempts []*timeline.Attempt
	for i, name := range strings.Fields(names) {
		a := &timeline.Attempt{ID: timeline.ID{Run: name}, Time: time.Unix(int64(i+1), 0), State: api.Failed}
		r := &Run{Name: name, Kind: api.KindFailed, Placed: a.Time.UnixNano(), Refused: name[0] == 'r'}
		switch name[0] {
		case 'p', 's', 'n':
			r.Kind, a.Action, a.State, a.Held = api.KindPlan, api.KindPlan, api.Succeeded, artifact.PlanFiles
			a.Plan = &timeline.Plan{Fingerprint: name[:1], HasChanges: name[0] != 'n'}
			if name[0] == 'p' {
				a.Plan.Fingerprint = name
			}
		case 'a':
			r.Kind, a.Action, a.State = api.KindApply, api.KindApply, api.Succeeded
		case 'x', 'r':
			a.Action, a.Record = api.KindApply, &api.Record{Plan: &attempts[i-1].ID, Started: a.Time}
			if r.Refused {
				a.State = api.Refused
			}
		}
		l.Runs[name] = r
		attempts = append(attempts, a)
	}
	l.Timeline = timeline.New(attempts, time.Time{})
	return l
}

func TestEachRunThatStaysHasItsReason(t *testing.T) {
	for _, c := range []struct {
		runs   string
		policy Policy
		want   []string
	}{
		{"p1 a2 n3 a4 n5", Policy{KeepApplies: KeepAll}, []string{
			"a2: it is among the newest of its kind", "a4: its plan stays", "n3: it is the first of the current series", "n5: it is the newest run", "p1: a run that stays used it",
		}},
		{"p1 x2 p3 a4 f5", Policy{KeepApplies: 1}, []string{
			"a4: it is among the newest of its kind", "f5: it is the newest run", "p1: a run that stays used it", "p3: it has the latest plan", "x2: it is among the newest applies that failed",
		}},
		{"f1 p2 r3 p4 r5 p6", Policy{KeepApplies: KeepAll, KeepFailed: 1}, []string{
			"f1: it is among the newest of its kind", "p4: a run that stays used it", "p6: it is the newest run", "r5: it is among the newest of its kind",
		}},
		{"s1 f2 p3 s4 s5", Policy{KeepFailed: 1}, []string{
			"f2: it is among the newest of its kind", "p3: it divides the current series from an earlier one", "s1: a run that stays used it",
			"s4: it is the first of the current series", "s5: it is the newest run",
		}},
	} {
		l := layerOf(c.runs)
		d := c.policy.Decide(l, math.MaxInt64)
		var got []string
		for _, name := range slices.Sorted(maps.Keys(d.Keep)) {
			got = append(got, name+": "+d.Keep[name])
		}
		if !slices.Equal(got, c.want) || len(d.Keep)+len(d.Remove) != len(l.Runs) || len(d.Unread) > 0 {
			t.Errorf("%s under %+v keeps\n%s", c.runs, c.policy, strings.Join(got, "\n"))
		}
	}
}

func TestOnlyThePlansThatMatterAreRead(t *testing.T) {
	l := layerOf("p1 p2 a3 p4 p5 p6 p7")
	plans := map[*timeline.Attempt]*timeline.Plan{}
	for _, a := range l.Timeline.Attempts {
		plans[a], a.Plan = a.Plan, nil
	}
	var read []string
	for d := (Decision{Unread: []*timeline.Attempt{}}); d.Unread != nil; {
		d = Policy{}.Decide(l, math.MaxInt64)
		for _, a := range d.Unread {
			a.Plan = plans[a]
			read = append(read, a.Run)
		}
	}
	slices.Sort(read)
	if got := slices.Compact(read); !slices.Equal(got, []string{"p1", "p2", "p6", "p7"}) {
		t.Errorf("it read %q", got)
	}
}
