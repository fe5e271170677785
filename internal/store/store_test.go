package store_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	. "github.com/planstore/planstore/internal/core/coretest"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/maintenance"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/internal/views"
)

func TestAPanicStrandsNoOtherUpload(t *testing.T) {
	w := NewWorld(t)
	s := w.Replica(envelope.Format{}, func(_ context.Context, _, name string, call func() error) error {
		if strings.HasPrefix(name, "planstore/") {
			panic("oops")
		}
		return call()
	})
	var uploads sync.WaitGroup
	for _, name := range []artifact.Name{artifact.PlanJSON, artifact.PlanBin, artifact.PrettyPlan} {
		uploads.Go(func() {
			if _, err := s.Store.Put(t.Context(), w.ID("p1", 0, name), Upload("x")); err == nil {
				t.Error("an upload without its entry was acknowledged")
			}
		})
	}
	uploads.Wait()
	if err := s.Index.ImportOnce(t.Context(), w.Layer); err == nil {
		t.Error("a panic in an import went unreported")
	}
}

func TestARunCostsOneEntry(t *testing.T) {
	w := NewWorld(t)
	s, calls := w.Counting()
	w.EachFile("p1", func(id artifact.ID, text string) { w.Put(s, id, text) })
	if calls.Load() != 5+2+1 {
		t.Errorf("five artifacts took %d store calls, want two for the entry and a listing for the log", calls.Load())
	}
}

func TestAttemptsAreOrderedAsNumbers(t *testing.T) {
	w := NewWorld(t)
	const attempts = 1100
	for n := range attempts {
		w.Plant(w.ID("r", n, artifact.ShortDiff).Key(), fmt.Sprint("attempt ", n))
	}
	o, _, err := w.Store.OpenHighest(t.Context(), w.Run("r"), artifact.ShortDiff)
	if got, err := ReadAll(o, err); got != "attempt 1099" {
		t.Errorf("highest is %q, %v", got, err)
	}
	next := 0
	for p := (views.Paging{Limit: 400}); ; {
		page, _, err := w.Views.Attempts(t.Context(), history.Selector{Layer: w.Layer}, p)
		for _, attempt := range page.Items {
			if attempt.Number != next {
				t.Fatalf("attempt %d stands where %d should", attempt.Number, next)
			}
			next++
		}
		p.Cursor = page.NextCursor
		if err != nil || p.Cursor == "" {
			break
		}
	}
	if next != attempts {
		t.Errorf("listed %d attempts", next)
	}
}

func TestHighestShortDiffIsOneRoundTripAndNeverStale(t *testing.T) {
	w := NewWorld(t)
	w.Happen("p1")
	// The first two calls wait for each other, which they can only if they are made side by side.
	var together sync.WaitGroup
	var calls atomic.Int64
	together.Add(2)
	s := w.Replica(envelope.Format{}, func(_ context.Context, _, _ string, call func() error) error {
		if calls.Add(1) <= 2 {
			together.Done()
			together.Wait()
		}
		return call()
	})
	want := func(text string, totalCalls int64) {
		t.Helper()
		o, _, err := s.Store.OpenHighest(t.Context(), w.Run("p1"), artifact.ShortDiff)
		if got, err := ReadAll(o, err); got != text || text == "" && !errors.Is(err, object.ErrNotFound) || calls.Load() != totalCalls {
			t.Errorf("got %q, %v after %d calls; want %q after %d", got, err, calls.Load(), text, totalCalls)
		}
	}
	want("diff of p1", 2)
	want("diff of p1", 3)
	w.Put(w.Core, w.ID("p1", 0, artifact.ShortDiff), "replaced")
	want("replaced", 5)
	w.Put(w.Core, w.ID("p1", 7, artifact.RunLog), "a higher attempt without a short diff")
	want("", 11) // the two attempts' files are dated once
}

func TestANameThatComesRoundAgain(t *testing.T) {
	w := NewWorld(t)
	w.Upload("r", 2, ChangingPlan)
	w.Upload("r", 0, EmptyPlan)
	w.Pass(time.Hour)
	w.Put(w.Core, w.ID("r", 2, artifact.RunLog), "a late log")
	if err := w.Replica(Sealed, nil).Maintenance.Rewrite(t.Context(), new(maintenance.Job), 0); err != nil {
		t.Fatal(err)
	}
	for _, run := range []*artifact.Run{nil, new(w.Run("r"))} {
		if id := Must(w.Index.Resolve(t.Context(), history.Selector{Layer: w.Layer, Run: run}, artifact.PlanBin)); id.Attempt != 0 {
			t.Errorf("latest is %s", id)
		}
	}
	o, _, err := w.Store.OpenHighest(t.Context(), w.Run("r"), artifact.PlanJSON)
	if got, err := ReadAll(o, err); got != EmptyPlan {
		t.Errorf("Burrito gets %q, %v", got, err)
	}
}
