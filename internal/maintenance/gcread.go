package maintenance

// This file reads a whole layer for gc, without trusting its index.

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/limits"
	"github.com/planstore/planstore/internal/parallel"
	"github.com/planstore/planstore/internal/retention"
	"github.com/planstore/planstore/internal/timeline"
	"github.com/planstore/planstore/pkg/api"
)

const (
	// entrySlack is how far a run's files may be dated after its entry before gc
	// doubts its place. It allows for the store's clock too.
	entrySlack = int64(time.Minute)
	// storeRounding is how much too early a store that counts in seconds may date a file.
	storeRounding = int64(time.Second)
)

// readRuns fills in when each run was last written. The store's times are used
// where they settle that. A copy or a rewrite resets them, so otherwise the metadata is read.
func (m *Maintainer) readRuns(ctx context.Context, c *collection, cutoffs []int64) error {
	var doubtful []*retention.Run
	for _, scanned := range c.scan.Runs {
		if !scanned.Held.HasAny(artifact.Anything) {
			continue
		}
		entry, listed := scanned.Best(false)
		r := &retention.Run{
			Name: scanned.Name, Kind: history.KindOf(scanned.Held, nil), Imported: entry.Imported || !listed, Unlisted: !listed,
			Placed: entry.UnixNano, LastWrite: scanned.LastWrite,
		}
		c.Runs[r.Name] = r
		c.scanned[r.Name] = scanned
		if slices.ContainsFunc(cutoffs, func(cutoff int64) bool { return r.Placed <= cutoff && cutoff < r.LastWrite }) {
			doubtful = append(doubtful, r)
		}
	}
	return parallel.Each(ctx, doubtful, func(ctx context.Context, _ int, r *retention.Run) error {
		held, err := m.index.ListRun(ctx, c.run(r.Name))
		if err != nil || len(held) == 0 {
			return err
		}
		var last int64
		for _, f := range held.Distinct() {
			info, err := m.objects.Blobs.Stat(ctx, f.Key())
			if err != nil && !errors.Is(err, blob.ErrNotFound) {
				return err
			}
			if info.Meta != "" {
				f.ModTime = envelope.Written(info)
			}
			last = max(last, f.ModTime.UnixNano())
		}
		r.LastWrite = min(r.LastWrite, last)
		return nil
	})
}

// readTimelines fills in the attempts. Nearly every run of Burrito's has one, which the scan tells all about.
func (m *Maintainer) readTimelines(ctx context.Context, c *collection) error {
	var plain, listed, byFiles []*timeline.Attempt
	var others []*retention.Run
	for name, r := range c.Runs {
		s := c.scanned[name]
		agrees := s.FirstUpload >= r.Placed-storeRounding && s.LastUpload <= r.Placed+entrySlack
		if r.Unlisted || s.Several || s.Held.Has(artifact.Record) || !agrees || len(s.Dates().Entries) > 1 {
			others = append(others, r)
			continue
		}
		a := history.Inferred(timeline.ID{Run: name, Attempt: int(s.Attempt)}, s.Held, s.Held.HasAny(artifact.PlanFiles))
		a.Time = time.Unix(0, r.Placed).UTC()
		plain = append(plain, a)
	}

	var mu sync.Mutex
	disagree := false
	err := parallel.Each(ctx, others, func(ctx context.Context, _ int, r *retention.Run) error {
		run, err := m.index.Load(ctx, c.run(r.Name))
		if err != nil {
			return err
		}
		asListed, err := m.index.DateAttempts(ctx, run, c.scanned[r.Name].Dates())
		if err != nil {
			return err
		}
		asWritten, err := m.index.DateAttempts(ctx, run, history.Dates{})
		if err != nil {
			return err
		}
		held := c.scanned[r.Name].Held
		if official := run.WithoutPreviews(); official != run {
			run = official
			held = official.Files.Names()
		}
		record, _ := run.Record(run.Current)
		r.Kind = history.KindOf(held, record)
		r.Speculative = record != nil && record.Speculative
		r.Refused = record != nil && record.State == api.Refused
		if r.Unlisted && len(asWritten) > 0 {
			r.Placed = asWritten[len(asWritten)-1].Time.UnixNano()
		}

		mu.Lock()
		defer mu.Unlock()
		listed = append(listed, asListed...)
		byFiles = append(byFiles, asWritten...)
		disagree = disagree || !slices.EqualFunc(asListed, asWritten, func(a, b *timeline.Attempt) bool { return a.Time.Equal(b.Time) })
		for _, f := range run.Files {
			if f.Name == artifact.PlanJSON {
				c.planVersions[timeline.ID{Run: r.Name, Attempt: f.Attempt}] = f.Version
			}
		}
		return nil
	})
	c.Timeline = timeline.New(append(listed, plain...), time.Time{})
	if disagree {
		c.ByFiles = timeline.New(append(byFiles, plain...), time.Time{})
	}
	return err
}

// readPlans says what plans do. With readOnly set it does not keep the summaries that it makes.
func (m *Maintainer) readPlans(ctx context.Context, c *collection, plans []*timeline.Attempt, readOnly bool) error {
	// A plan may stand here several times, as itself and as another reading has it.
	var groups [][]*timeline.Attempt
	group := map[timeline.ID]int{}
	for _, a := range plans {
		if _, met := group[a.ID]; !met {
			group[a.ID] = len(groups)
			groups = append(groups, nil)
		}
		groups[group[a.ID]] = append(groups[group[a.ID]], a)
	}
	return parallel.Each(ctx, groups, func(ctx context.Context, _ int, same []*timeline.Attempt) error {
		plan, err := m.views.Plan(ctx, c.planJSON(same[0].ID), !readOnly)
		// A job can wait for room for as long as it takes.
		for errors.Is(err, limits.ErrBusy) {
			plan, err = m.views.Plan(ctx, c.planJSON(same[0].ID), !readOnly)
		}
		for _, a := range same {
			a.Plan = plan
		}
		return err
	})
}

func (c *collection) planJSON(id timeline.ID) history.File {
	file := history.File{ID: artifact.ID{Run: c.run(id.Run), Attempt: id.Attempt, Name: artifact.PlanJSON}}
	file.Version = c.planVersions[id]
	if s := c.scanned[id.Run]; file.Version == "" && !s.Several {
		file.Version = s.PlanVersion
	}
	return file
}
