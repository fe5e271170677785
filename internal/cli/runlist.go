package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"time"

	"github.com/planstore/planstore/internal/render"
	"github.com/planstore/planstore/pkg/client"
)

// A series is a run, and the equal plans just before it that are folded into it.
type series struct {
	client.Run
	Folded int `json:"folded,omitempty"`
	// Since is the time of the oldest of those.
	Since time.Time `json:"since,omitzero"`
}

type runListOptions struct {
	client.RunsOptions
	fold  bool
	limit uint
}

func (r *remote) listRuns(ctx context.Context, ref client.Ref, opts runListOptions) error {
	// Counts make the server read each plan once, so no more are asked for than are shown.
	opts.Plans = opts.Plans || opts.fold || !r.asJSON
	if opts.limit < 100 && !opts.fold && opts.Commit == "" {
		opts.PageSize = int(opts.limit)
	}
	none := "No runs in " + ref.Namespace + "/" + ref.Layer
	if opts.Commit != "" {
		none += " for commit " + opts.Commit
	}
	list := func() error {
		return printList(r, foldRuns(r.api.ListRuns(ctx, ref.Namespace, ref.Layer, opts.RunsOptions), opts.fold), opts.limit, none+".",
			newTable("RUN", "ATTEMPT", "KIND", "STATE", "PLAN", "COMMIT", "BY", "AGE", "TOOK"), seriesRow)
	}
	err := list()
	if errors.Is(err, client.ErrForbidden) && opts.Plans && !opts.fold {
		opts.Plans = false // A token may list runs without being let into their plans.
		err = list()
	}
	return err
}

// foldRuns turns runs into series, of one run each unless fold is set.
func foldRuns(runs iter.Seq2[client.Run, error], fold bool) iter.Seq2[series, error] {
	return func(yield func(series, error) bool) {
		var open *series
		for run, err := range runs {
			switch {
			case err != nil || !fold:
				if !yield(series{Run: run}, err) {
					return
				}
			case open != nil && render.FoldsRuns(open.Run, run):
				open.Folded++
				open.Since = run.Time
			case open != nil && !yield(*open, nil):
				return
			default:
				open = &series{Run: run}
			}
		}
		if open != nil {
			yield(*open, nil)
		}
	}
}

func seriesRow(s series) []span {
	var record client.Record
	kind := string(s.Kind)
	state := plain("-")
	switch {
	case s.Error != "":
		state = red.of("unknown")
	case s.Record != nil:
		record = *s.Record
		kind = string(record.Action)
		state = runStateSpan(record.State)
	case s.Kind == client.KindFailed:
		kind = "-"
		state = red.of("failed (inferred)")
	case s.Kind == client.KindApply:
		state = green.of("succeeded (inferred)")
	}
	if record.Speculative {
		kind += " (speculative)"
	}
	row := []span{
		plain(s.Name), plain(strconv.Itoa(s.LatestAttempt)), plain(kind), state, planSpan(s.Plan, record),
		plain(shortCommit(record.Commit)), plain(shortCaller(record.By, record.Actor, record.Repository)), plain(formatAge(s.Time)), plain(formatTook(record)),
	}
	switch {
	case s.Folded > 0:
		row = append(row, faint.of(fmt.Sprintf("and %s, the first %s ago", countOf(int64(s.Folded), "equal plan"), formatAge(s.Since))))
	case s.Error != "":
		row = append(row, red.of(s.Error))
	}
	return row
}

// planSpan says what a plan does, or which plan an apply applied.
func planSpan(plan *client.PlanBrief, record client.Record) span {
	switch {
	case record.Plan != nil:
		return plain(sourceName(*record.Plan))
	case plan == nil:
		return plain("-")
	}
	return briefSpan(*plan)
}

func briefSpan(plan client.PlanBrief) span {
	switch {
	case plan.Error != "":
		return red.of("unreadable")
	case plan.Errored:
		return red.of("errored")
	case plan.Drifted && !plan.HasChanges:
		return yellow.of("drifted")
	}
	return plain(formatCounts(plan.Counts, plan.HasChanges))
}

func runStateSpan(state client.RunState) span {
	switch state {
	case client.Succeeded:
		return green.of(string(state))
	case client.Running:
		return cyan.of(string(state))
	case client.Refused:
		return yellow.of(string(state))
	}
	return red.of(string(state))
}

// sourceName and attemptName write an attempt as commands take it.
func sourceName(s client.PlanSource) string { return fmt.Sprintf("%s/%d", s.Run, s.Attempt) }

func attemptName(namespace, layer, run string, attempt int) string {
	return fmt.Sprintf("%s/%s/%s/%d", namespace, layer, run, attempt)
}

func shortCommit(commit string) string { return cmp.Or(render.ShortCommit(commit), "-") }

func shortCaller(by, actor, repository string) string {
	return cmp.Or(shorten(render.Who(by, actor, repository), maxColumn), "-")
}

// formatTook says how long an attempt took, or has taken so far.
func formatTook(record client.Record) string {
	end := record.Finished
	if record.State == client.Running {
		end = time.Now()
	}
	if record.Started.IsZero() || end.IsZero() {
		return "-"
	}
	return max(end.Sub(record.Started), 0).Round(time.Second).String()
}
