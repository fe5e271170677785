package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/planstore/planstore/pkg/client"
)

// A historyItem is what history prints with --json.
type historyItem struct {
	Namespace string `json:"namespace"`
	client.TimelineItem
}

func historyCommand() *cobra.Command {
	form := targetForm{1, 2}
	cmd := &cobra.Command{
		Use:   "history [" + form.String() + "]",
		Short: "List every plan and apply, with who ran it",
		Long: `List each attempt of a plan or an apply, newest first. An apply shows the plan that
it applied, what that plan does, and who approved it. Without NS it covers every
namespace that you may list. If any could not be read, it says so and exits with 1.`,
		Example: `  planstore history team-a/network --since 7d
  planstore history --applies --since 2026-07-01 --until 2026-10-01 --csv > applies.csv`,
		Args: argsBetween(0, 1),
	}
	var when period
	when.addFlags(cmd)
	applies := cmd.Flags().Bool("applies", false, "only applies, however they ended")
	commit := cmd.Flags().String("commit", "", "only the attempts of a `COMMIT`, or of a prefix of seven characters or more")
	asCSV := cmd.Flags().Bool("csv", false, "print CSV, for a spreadsheet")
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		ref, err := form.parseOptional(args)
		err = cmp.Or(err, when.check())
		switch {
		case err != nil:
			return err
		case cmd.Flags().Changed("commit") && *commit == "":
			return usagef("--commit is empty: name a commit, or leave it out")
		case *asCSV && r.asJSON:
			return usagef("give --csv or --json, not both")
		}
		opts := client.TimelineOptions{Layer: ref.Layer, Commit: *commit, Since: when.since.Time, Until: when.until.Time}
		if *applies {
			opts.Action = client.KindApply
		}

		items, err := r.gatherHistory(ctx, ref, opts)
		switch {
		case len(items) == 0 && err != nil:
			return err
		case r.asJSON:
			r.printJSON(append([]historyItem{}, items...))
		case *asCSV:
			r.printHistoryCSV(items)
		case len(items) > 0:
			r.printHistory(items)
		case *applies || *commit != "" || when.isSet():
			r.notef("No attempt passes the filters.")
		default:
			r.notef("No runs. 'planstore ls' lists the namespaces that you may see.")
		}
		if err != nil {
			return fmt.Errorf("the history is incomplete: %w", err)
		}
		return nil
	}, form.complete)
}

// gatherHistory returns what it could read, even with an error.
func (r *remote) gatherHistory(ctx context.Context, ref client.Ref, opts client.TimelineOptions) ([]historyItem, error) {
	namespaces, err := r.namespacesFor(ctx, ref)
	if err != nil {
		return nil, err
	}
	var seen atomic.Int64
	defer r.watch(func() string { return "Reading history: " + countOf(seen.Load(), "attempt") + " so far" })()
	found := make([][]historyItem, len(namespaces))
	err = eachNamespace(namespaces, "history", func(i int, namespace string) error {
		for item, err := range r.api.Timeline(ctx, namespace, opts) {
			if err != nil {
				return err
			}
			seen.Add(1)
			found[i] = append(found[i], historyItem{namespace, item})
		}
		return nil
	})
	if p, ok := errors.AsType[*client.Problem](err); ok && errors.Is(p, client.ErrInvalid) {
		err = p // Every namespace has said the same.
	}
	items := slices.Concat(found...)
	slices.SortStableFunc(items, func(a, b historyItem) int { return b.Time.Compare(a.Time) })

	// A misspelt name must not pass for one where nothing happened.
	switch {
	case err != nil || len(items) > 0:
	case ref.Layer != "":
		_, err = r.api.Run(ctx, ref.Namespace, ref.Layer, client.Latest)
	case ref.Namespace != "":
		err = r.checkHasLayers(ctx, ref.Namespace)
	}
	return items, err
}

func (c *console) printHistory(items []historyItem) {
	headings := []string{timeHeading, "ATTEMPT", "ACTION", "STATE", "PLAN", "CHANGES", "COMMIT", "BY"}
	if slices.ContainsFunc(items, func(item historyItem) bool { return len(item.ApprovedBy) > 0 }) {
		headings = append(headings, "APPROVED BY")
	}
	t := newTable(headings...)
	for _, item := range items {
		t.add(item.row()...)
	}
	c.printTable(t)
	for _, item := range items {
		if item.Error != "" {
			c.notef("%s: %s", item.name(), item.Error)
		}
	}
}

func (item historyItem) name() string {
	return attemptName(item.Namespace, item.Layer, item.Run, item.Attempt)
}

// record is empty for an attempt that has none.
func (item historyItem) record() client.Record {
	if item.Record == nil {
		return client.Record{}
	}
	return *item.Record
}

func (item historyItem) row() []span {
	record := item.record()
	state := runStateSpan(item.State)
	if item.Inferred {
		state.text += " (inferred)"
	}
	if record.Cancelled {
		state.text += " (cancelled)"
	}
	var approvers []string
	for _, by := range item.ApprovedBy {
		approvers = append(approvers, shortCaller(by, "", ""))
	}
	return []span{
		plain(formatTime(item.Time)), plain(item.name()), plain(cmp.Or(string(item.Action), "-")), state, item.planCell(), item.changesCell(),
		plain(shortCommit(record.Commit)), plain(shortCaller(record.By, record.Actor, record.Repository)), plain(strings.Join(approvers, ", ")),
	}
}

// planCell says which plan an apply applied, or what has become of a plan.
func (item historyItem) planCell() span {
	switch {
	case item.Plan != nil && item.Inferred:
		return plain(sourceName(*item.Plan) + " (inferred)")
	case item.Plan != nil:
		return plain(sourceName(*item.Plan))
	case item.Action == client.KindApply:
		return yellow.of("unknown")
	case item.record().Speculative:
		return faint.of("speculative")
	}
	return faint.of(cmp.Or(string(item.Standing), "-"))
}

func (item historyItem) changesCell() span {
	switch {
	case item.Error != "", item.Counts == nil && item.Action == client.KindApply:
		return yellow.of("?")
	case item.Counts == nil:
		return plain("-")
	}
	return briefSpan(client.PlanBrief{Counts: *item.Counts, HasChanges: item.HasChanges, Errored: item.Errored, Drifted: item.Drifted})
}
