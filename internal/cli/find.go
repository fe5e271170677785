package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/planstore/planstore/pkg/client"
)

// A hit is what find prints with --json.
type hit struct {
	Namespace string `json:"namespace"`
	client.Hit
}

func findCommand() *cobra.Command {
	form := targetForm{1, 2}
	cmd := &cobra.Command{
		Use:   "find PATTERN [" + form.String() + "]",
		Short: "Find the runs that changed a resource",
		Long: `List each run that planned or applied a change to a matching address, newest
first. In PATTERN only * is special. Without NS it covers every namespace that
you may list. If an attempt may have made such a change for all it can tell, as
when a plan is unreadable or an apply names none, it says which and exits with 1.`,
		Example: `  planstore find 'module.db.*'
  planstore find '*aws_iam_role*' team-a --action destroy --since 2026-07-01 --applied`,
		Args: argsBetween(1, 2),
	}
	var opts client.SearchOptions
	var when period
	when.addFlags(cmd)
	action := cmd.Flags().String("action", "", "only this `ACTION`, such as create, update, destroy or replace; a replacement also creates and destroys")
	cmd.Flags().BoolVar(&opts.Applied, "applied", false, "only applies that succeeded")
	noCompletion := func(context.Context, *client.Client, []string, string) ([]string, cobra.ShellCompDirective) {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		ref, err := form.parseOptional(args[1:])
		err = cmp.Or(err, when.check())
		switch {
		case err != nil:
			return err
		case args[0] == "" || len(args[0]) > client.MaxPattern:
			return usagef("the pattern must have 1 to %d bytes; '*' matches every address", client.MaxPattern)
		}
		opts.Address = args[0]
		opts.Layer = ref.Layer
		opts.Action = client.Action(*action)
		if *action == "destroy" { // as the counts call it
			opts.Action = client.ActionDelete
		}
		opts.Until = when.until.Time
		if when.since.isAge {
			opts.Since = when.since.age // which an older server takes too
		} else {
			opts.From = when.since.Time
		}

		found, err := r.search(ctx, ref, opts)
		if err != nil && len(found.hits) == 0 && len(found.gaps) == 0 {
			return err
		}
		if r.asJSON {
			r.printJSON(append([]hit{}, found.hits...))
		} else if len(found.hits) > 0 {
			r.printHits(found.hits)
		}
		for _, gap := range found.gaps {
			r.notef("Not searched: %s", gap)
		}
		switch {
		case err != nil:
			return fmt.Errorf("the answer is incomplete: %w", err)
		case len(found.gaps) > 0:
			return fmt.Errorf("the answer is incomplete: %s, listed above, may have made such a change; 'planstore logs' shows what each did", countOf(int64(len(found.gaps)), "attempt"))
		case len(found.hits) == 0 && !r.asJSON:
			r.notef("%s", explainNoHits(opts, when, found.layers))
		}
		return nil
	}, noCompletion, form.complete)
}

func explainNoHits(opts client.SearchOptions, when period, layers int) string {
	searched := countOf(int64(layers), "layer")
	switch {
	case layers == 0:
		return "No layers to search. 'planstore ls' lists the namespaces that you may see."
	case opts.Action != "" || when.isSet() || opts.Applied:
		return fmt.Sprintf("No change to %q in %s passes the filters. Without --action, --since, --until and --applied there may be some.", opts.Address, searched)
	}
	return fmt.Sprintf("No run in %s changes an address that matches %q. A pattern must match the whole address; * stands for any text.", searched, opts.Address)
}

// findings are what a search has found so far, in all its namespaces.
type findings struct {
	mu               sync.Mutex
	hits             []hit
	gaps             []string
	searched, layers int
}

// add takes in the page that follows last.
func (f *findings) add(namespace string, last, page client.SearchPage) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.searched += page.Searched - last.Searched
	f.layers += page.Layers - last.Layers
	for _, item := range page.Items {
		f.hits = append(f.hits, hit{namespace, item})
	}
	for _, gap := range page.Gaps {
		f.gaps = append(f.gaps, attemptName(namespace, gap.Layer, gap.Run, gap.Attempt)+": "+gap.Error)
	}
}

func (f *findings) progress() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return fmt.Sprintf("Searching: %d of %s done, %s so far", f.searched, countOf(int64(f.layers), "layer"), countOf(int64(len(f.hits)), "hit"))
}

// search returns what it found, even with an error.
func (r *remote) search(ctx context.Context, ref client.Ref, opts client.SearchOptions) (*findings, error) {
	found := &findings{}
	namespaces, err := r.namespacesFor(ctx, ref)
	if err != nil {
		return found, err
	}
	stop := r.watch(found.progress)
	err = eachNamespace(namespaces, "search", func(_ int, namespace string) error {
		var last client.SearchPage
		for page, err := range r.api.Search(ctx, namespace, opts) {
			if err != nil {
				return err
			}
			found.add(namespace, last, page)
			last = page
		}
		return nil
	})
	stop()
	if p, ok := errors.AsType[*client.Problem](err); ok && errors.Is(p, client.ErrInvalid) {
		err = p // Every namespace has said the same.
	}
	if err == nil && len(found.hits) == 0 && ref.Layer != "" {
		// A misspelt layer must not pass for one that nobody has touched.
		_, err = r.api.Run(ctx, ref.Namespace, ref.Layer, client.Latest)
	}
	slices.Sort(found.gaps)
	slices.SortStableFunc(found.hits, func(a, b hit) int { return cmp.Or(b.Time.Compare(a.Time), cmp.Compare(a.Namespace, b.Namespace)) })
	return found, err
}

func (c *console) printHits(hits []hit) {
	t := newTable(timeHeading, "ATTEMPT", "ADDRESS", "ACTION", "OUTCOME", "COMMIT", "BY")
	for _, h := range hits {
		action := plain(string(h.Action))
		if h.Action == client.ActionDelete || h.Action == client.ActionReplace {
			action.style = red
		}
		t.add(plain(formatTime(h.Time)), plain(attemptName(h.Namespace, h.Layer, h.Run, h.Attempt)), plain(h.Address),
			action, outcomeSpan(h.Hit), plain(shortCommit(h.Commit)), plain(shortCaller(h.By, h.Actor, h.Repository)))
	}
	c.printTable(t)
}

func outcomeSpan(h client.Hit) span {
	var outcome span
	switch {
	case h.Applied:
		outcome = green.of("applied")
	case h.Kind == client.KindApply || h.State != "" && h.State != client.Succeeded:
		outcome = runStateSpan(cmp.Or(h.State, client.Failed))
		outcome.text = string(h.Kind) + " " + outcome.text
	default:
		outcome = plain("planned")
	}
	if h.Inferred {
		outcome.text += " (inferred)"
	}
	if h.Speculative {
		outcome.text += " (speculative)"
	}
	return outcome
}
