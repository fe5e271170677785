package history

// This file turns a run's files, records and entries into the attempts of a timeline.

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/internal/parallel"
	"github.com/planstore/planstore/internal/timeline"
	"github.com/planstore/planstore/pkg/api"
)

const (
	// storeRounding is how much earlier than its entry the store may date a file.
	storeRounding = 2 * time.Second
	// recordLead is how far a record's own time may precede its entry.
	recordLead = time.Second

	// decisive are the files that say what a plan does. Uploading another again does not make it a new plan.
	decisive = artifact.Set(1<<artifact.PlanBin | 1<<artifact.PlanJSON)
)

// Dates is what the index says of when a run's files arrived. With the zero
// value, attempts are dated by their files alone.
type Dates struct {
	// Entries are the run's, the one that places it first.
	Entries []artifact.Entry
	// Mentioned is the time of its newest entry or note. No attempt is dated later.
	Mentioned time.Time
}

// Attempts returns the attempts of a run that was loaded by name.
func (x *Index) Attempts(ctx context.Context, r *Run) ([]*timeline.Attempt, error) {
	entries, err := x.entriesOf(ctx, r.Run)
	if err != nil {
		return nil, err
	}
	return x.DateAttempts(ctx, r, Dates{Entries: entries})
}

// attemptsAt returns the attempts of a run that m mentions. newest says that no later one does.
func (x *Index) attemptsAt(ctx context.Context, r *Run, m artifact.Mention, newest bool) ([]*timeline.Attempt, error) {
	if len(r.Files) == 0 {
		return nil, nil
	}
	dates := Dates{Entries: []artifact.Entry{m.Entry}}
	if newest {
		dates.Mentioned = m.Time()
	}
	if !m.Note && len(r.Files.Attempts()) == 1 && !r.Files.Names().HasAny(artifact.PlanFiles) {
		return x.DateAttempts(ctx, r, dates) // only plans and retries have earlier entries that matter
	}
	version := fmt.Sprint(m.UnixNano, r.Files.Scan().Sum)
	entries, cached := x.entries.Get(r.Run, version)
	if !cached {
		var err error
		if entries, err = x.entriesOf(ctx, r.Run); err != nil {
			return nil, err
		}
		if newest && !m.Note && !slices.Contains(entries, m.Entry) {
			entries = slices.Insert(entries, 0, m.Entry) // its other half is still on its way
		}
		x.entries.Set(r.Run, version, entries, 16*len(entries))
	}
	dates.Entries = entries
	return x.DateAttempts(ctx, r, dates)
}

func (x *Index) entriesOf(ctx context.Context, run artifact.Run) (entries []artifact.Entry, err error) {
	err = x.objects.Walk(ctx, run.In(artifact.ByRun), func(listed blob.Entry) {
		if e, ok := artifact.ParseByRunName(listed.Name); ok {
			entries = append(entries, e)
		}
	})
	return entries, err
}

// DateAttempts returns a run's attempts, oldest first.
func (x *Index) DateAttempts(ctx context.Context, r *Run, dates Dates) ([]*timeline.Attempt, error) {
	numbers := r.Files.Attempts()
	d := dater{index: x, run: r, Dates: dates, version: r.Files.Scan().Sum, alone: len(numbers) == 1}
	attempts := make([]*timeline.Attempt, len(numbers))
	err := parallel.Each(ctx, numbers, func(ctx context.Context, i int, number int) (err error) {
		attempts[i], err = d.attempt(ctx, number)
		return err
	})
	if err != nil {
		return nil, err
	}
	// Burrito may upload a failed pod's log after the next pod's files.
	for i := len(attempts) - 2; i >= 0; i-- {
		if a := attempts[i]; a.Held&artifact.Anything == artifact.RunLog.Set() {
			a.Time = earlier(a.Time, attempts[i+1].Time)
		}
	}
	slices.SortFunc(attempts, func(a, b *timeline.Attempt) int { return timeline.Compare(b, a) })
	return attempts, d.addFormerTimes(ctx, attempts)
}

// Inferred returns an attempt as its files alone show it, with no time.
// runHasPlan says whether any attempt of its run holds a plan file.
func Inferred(id timeline.ID, held artifact.Set, runHasPlan bool) *timeline.Attempt {
	a := &timeline.Attempt{ID: id, Held: held, State: api.Succeeded}
	switch {
	case held.HasAny(artifact.PlanFiles):
		a.Action = api.KindPlan
	case !held.Has(artifact.ShortDiff):
		a.State = api.Failed
	case !runHasPlan && !held.Has(artifact.Record):
		a.Action = api.KindApply
	}
	return a
}

type dater struct {
	Dates
	index   *Index
	run     *Run
	version uint64
	// alone is set if the run has one attempt.
	alone bool
}

func (d dater) attempt(ctx context.Context, number int) (*timeline.Attempt, error) {
	a := d.run.Undated(number, d.run.Files.ofAttempt(number).Names())
	a.Version = d.version
	if a.Record == nil {
		a.Watched = a.Unreadable != ""
		return a, d.dateByFiles(ctx, a)
	}
	record := d.run.records[number]
	a.Time = d.capped(later(record.Started, record.Finished))
	if a.State == api.Lost {
		a.Heard = record.heard
	}
	// Whoever hears from a lost attempt writes a note, but clocks differ on when it is lost.
	a.Watched = a.Unfinished() && d.index.now().Sub(record.heard) < d.index.lostAfter+settledAfter || a.State == api.Running
	if !a.HoldsPlan() {
		return a, nil
	}
	recorded := a.Time
	if err := d.dateByFiles(ctx, a); err != nil {
		return nil, err
	}
	// A job that fails without storing a plan does not make the one that was there new again.
	leftOver := a.State == api.Failed && a.Time.Before(record.Started)
	if vouchesForPlan(a) || a.Time.Before(recorded) && !leftOver {
		a.Time = recorded
	}
	return a, nil
}

// vouchesForPlan reports whether an attempt's record has the digests of the plan that it holds now.
func vouchesForPlan(a *timeline.Attempt) bool {
	recorded := timeline.Digests{Bin: a.Record.SHA256[api.PlanBin], JSON: a.Record.SHA256[api.PlanJSON]}
	return a.Digests != nil && recorded != timeline.Digests{} && *a.Digests == recorded
}

// dateByFiles sets an attempt's time, and the digests of its plan if it has to ask for them.
func (d dater) dateByFiles(ctx context.Context, a *timeline.Attempt) error {
	var dating artifact.Set
	for _, set := range []artifact.Set{decisive, artifact.Results, artifact.Anything} {
		if dating == 0 {
			dating = a.Held & set
		}
	}
	files := slices.DeleteFunc(d.run.Files.ofAttempt(a.Attempt).Distinct(), func(f File) bool { return !dating.Has(f.Name) })
	if a.Record == nil && d.uploadedOnce(files) {
		a.Time = d.capped(d.Entries[0].Time())
		return nil
	}

	times := make([]time.Time, len(files))
	var digests timeline.Digests
	err := parallel.Each(ctx, files, func(ctx context.Context, i int, f File) error {
		h, err := d.index.Header(ctx, f)
		if object.IsUnreadable(err) || errors.Is(err, object.ErrNotFound) {
			times[i] = d.byStore(f.ModTime)
			return nil
		}
		switch {
		case err != nil:
			return err
		case !h.Stored.Described():
			times[i] = d.byStore(h.Written)
		case f.Name == artifact.RunLog:
			times[i] = d.capped(h.Written)
		default:
			times[i] = d.entryOf(h.Written)
		}
		switch f.Name {
		case artifact.PlanBin:
			digests.Bin = hex.EncodeToString(h.SHA256)
		case artifact.PlanJSON:
			digests.JSON = hex.EncodeToString(h.SHA256)
		}
		return nil
	})
	a.Time = slices.MaxFunc(times, time.Time.Compare).UTC()
	if digests != (timeline.Digests{}) {
		a.Digests = &digests
	}
	return err
}

// uploadedOnce reports whether the run's only entry dates files, as it does for
// nearly every run. Their metadata then need not be read.
func (d dater) uploadedOnce(files Files) bool {
	if !d.alone || len(d.Entries) != 1 {
		return false
	}
	earliest := d.Entries[0].Time().Add(-storeRounding)
	return !slices.ContainsFunc(files, func(f File) bool { return f.ModTime.Before(earliest) })
}

// capped keeps an attempt from standing above its run's newest mention, as by half an
// entry. A checkpoint would leave it to a later fold, which would never meet it.
func (d dater) capped(t time.Time) time.Time {
	if d.Mentioned.IsZero() {
		return t
	}
	return earlier(t, d.Mentioned)
}

// entryOf returns the time of the entry that an upload made or shared.
func (d dater) entryOf(written time.Time) time.Time {
	for _, e := range d.Entries {
		if lag := written.Sub(e.Time()); !e.Imported && lag >= 0 && lag < SharedFor {
			return d.capped(e.Time())
		}
	}
	return d.capped(written)
}

// byStore dates a file that others wrote. A copy resets such times, but leaves the run's place.
func (d dater) byStore(t time.Time) time.Time {
	if len(d.Entries) > 0 {
		t = earlier(t, d.Entries[0].Time())
	}
	return d.capped(t)
}

// addFormerTimes gives each entry that no attempt accounts for to the attempt that follows it.
func (d dater) addFormerTimes(ctx context.Context, oldestFirst []*timeline.Attempt) (err error) {
	times := make([]time.Time, len(d.Entries))
	for i, e := range d.Entries {
		times[i] = e.Time()
	}
	slices.SortFunc(times, time.Time.Compare)
	for i, a := range oldestFirst {
		if i > 0 && a.HoldsPlan() && len(times) > 0 && times[0].Before(a.Began()) {
			if times, err = d.dropEntriesOf(ctx, oldestFirst[i-1], times); err != nil {
				return err
			}
		}
		// A record accounts for the time between its start and its end, unless the plan has been replaced since.
		recorded := a.Record != nil && !a.Time.After(later(a.Record.Started, a.Record.Finished))
		for ; len(times) > 0 && times[0].Before(a.Time); times = times[1:] {
			before := a.Record != nil && times[0].Before(a.Record.Started)
			if before && !d.run.records[a.Attempt].first || !before && !recorded {
				a.Former = append(a.Former, times[0])
			}
		}
		if len(times) > 0 && (times[0].Equal(a.Time) || recorded && times[0].Sub(a.Time) < recordLead) {
			times = times[1:]
		}
	}
	return nil
}

// dropEntriesOf removes the times of the entries that an attempt's files made after the one that dates it.
func (d dater) dropEntriesOf(ctx context.Context, a *timeline.Attempt, times []time.Time) ([]time.Time, error) {
	for _, f := range d.run.Files.ofAttempt(a.Attempt).Distinct() {
		if !artifact.Results.Has(f.Name) {
			continue
		}
		h, err := d.index.Header(ctx, f)
		if object.IsUnreadable(err) || errors.Is(err, object.ErrNotFound) {
			continue
		} else if err != nil {
			return nil, err
		}
		slow := f.ModTime.Sub(h.Written) > settledSoon/2
		times = slices.DeleteFunc(times, func(t time.Time) bool {
			return t.Equal(h.Written) || slow && t.Sub(f.ModTime).Abs() <= storeRounding
		})
	}
	return times, nil
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
