package timeline

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/pkg/api"
)

// randomAttempts returns n attempts, newest first, an hour apart.
func randomAttempts(r *rand.Rand, n int) []*Attempt {
	var attempts []*Attempt
	for i := range n {
		at := time.Unix(int64(3600*(1+i)), 0)
		a := &Attempt{ID: ID{Run: fmt.Sprint("r", i)}, Time: at, State: api.Succeeded}
		if r.IntN(2) == 0 {
			a.State = []api.RunState{api.Succeeded, api.Succeeded, api.Failed, api.Running}[r.IntN(4)]
			a.Record = &api.Record{Started: at.Add(-time.Duration(r.IntN(150)) * time.Minute)}
			a.Watched = a.State == api.Running
		}
		switch r.IntN(5) {
		case 0:
			a.State, a.Watched = api.Failed, false
		case 1:
			a.Action = api.KindApply
			if a.Record != nil && r.IntN(3) == 0 {
				a.State = api.Lost
				a.Watched = false
				a.Heard = at.Add(time.Duration(r.IntN(300)) * time.Minute)
			}
			if a.Record != nil && i > 0 && r.IntN(5) > 0 {
				a.Record.Plan = &attempts[r.IntN(min(i, 3))].ID
			}
		default:
			kind := r.IntN(3) / 2
			a.Action, a.Held = api.KindPlan, artifact.PlanFiles
			a.Plan = &Plan{Fingerprint: fmt.Sprint(kind), HasChanges: kind == 0}
			if a.Record != nil {
				a.Record.Speculative = r.IntN(4) == 0
			}
		}
		attempts = slices.Insert(attempts, 0, a)
	}
	return attempts
}

func TestEssentialsGiveTheSameStatusWhateverFollows(t *testing.T) {
	for seed := range uint64(2000) {
		r := rand.New(rand.NewPCG(seed, 0))
		all := randomAttempts(r, 16)
		newer := r.IntN(5)
		kept := slices.Concat(all[:newer], Timeline{Attempts: all[newer:]}.Essentials())
		got, want := Timeline{Attempts: kept}.Status(), Timeline{Attempts: all}.Status()
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("seed %d: got %+v, want %+v", seed, got, want)
		}
	}
}

func TestAStatusThatIsKnownDoesNotChangeFurtherBack(t *testing.T) {
	known := 0
	for seed := range uint64(2000) {
		r := rand.New(rand.NewPCG(seed, 1))
		all := slices.DeleteFunc(randomAttempts(r, 24), func(a *Attempt) bool { return a.Watched })
		part := New(slices.Clone(all), all[r.IntN(len(all))].Time)
		if !part.KnowsStatus(all[0].Time.Add(2 * longestSilence)) {
			continue
		}
		known++
		if got, want := part.Status(), (Timeline{Attempts: all}).Status(); !reflect.DeepEqual(got, want) {
			t.Fatalf("seed %d: got %+v, want %+v", seed, got, want)
		}
	}
	if known == 0 {
		t.Error("no status was ever known")
	}
}

func TestAnApplyIsNotCreditedToAPlanThatWasReplaced(t *testing.T) {
	at := func(minute int64) time.Time { return time.Unix(60*minute, 0) }
	plan := func(run string, minute int64, former ...time.Time) *Attempt {
		return &Attempt{ID: ID{Run: run}, Time: at(minute), Former: former, Held: artifact.PlanFiles, State: api.Succeeded}
	}
	apply := &Attempt{ID: ID{Run: "a"}, Time: at(3), Action: api.KindApply, State: api.Succeeded}
	older, replaced := plan("older", 1), plan("replaced", 4, at(2))
	line := New([]*Attempt{older, apply, replaced}, time.Time{})
	if use := line.Uses()[apply]; use.Plan != nil || use.Doubt != PlanReplaced || line.Status().LastApplyPlan != nil {
		t.Errorf("got %+v", use)
	}
	if guess := line.Guess(apply.Time, 5); !slices.Equal(guess.Plans, []*Attempt{replaced, older}) {
		t.Errorf("got %+v", guess)
	}
}

func TestAStatusIsNotKnownWhileALostApplyMayLieJustBelow(t *testing.T) {
	at := func(minute int64) time.Time { return time.Unix(1e6+60*minute, 0) }
	plan := &Attempt{Time: at(2), State: api.Succeeded, Action: api.KindPlan, Held: artifact.PlanFiles, Plan: new(Plan)}
	locked := &Attempt{Time: at(1), State: api.Failed, Action: api.KindApply, Record: new(api.Record)}
	if New([]*Attempt{plan, locked}, at(0)).KnowsStatus(at(10_000)) {
		t.Error("an apply that began a minute earlier could have outlasted the plan")
	}
}
