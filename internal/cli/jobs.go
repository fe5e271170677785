package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/planstore/planstore/internal/units"
	"github.com/planstore/planstore/pkg/client"
)

func gcCommand() *cobra.Command {
	var opts client.GCOptions
	cmd := &cobra.Command{
		Use:   "gc [NS]",
		Short: "Delete old runs",
		Long: `Delete the runs that are both older than --older-than and not among the newest
of their kind. Whatever the flags, a layer keeps its newest run, its newest
plan.bin, and the plan before each kept apply or failed run. It does not ask.`,
		Example: `  planstore gc --dry-run
  planstore gc team-a --idle-layers 14d --layer-pattern '*-pr-*'`,
	}
	flags := cmd.Flags()
	flags.BoolVar(&opts.DryRun, "dry-run", false, "list what would go and why, and delete nothing")
	flags.Var(optionalDuration{&opts.OlderThan}, "older-than", "delete only runs last written longer ago than this (default 30d)")
	flags.Var(optionalKeep{&opts.KeepPlans}, "keep-plans", "keep each layer's newest plans (default 10)")
	flags.Var(optionalKeep{&opts.KeepApplies}, "keep-applies", "keep each layer's newest applies (default all)")
	flags.Var(optionalKeep{&opts.KeepFailed}, "keep-failed", "keep each layer's newest failed runs (default 10)")
	flags.BoolVar(&opts.IncludeImported, "include-imported", false, "also delete imported runs, whose order may be wrong")
	flags.Var(optionalDuration{&opts.IdleLayers}, "idle-layers", "delete whole layers that match --layer-pattern and were not written for this long")
	flags.StringVar(&opts.LayerPattern, "layer-pattern", "", "the `GLOB` for --idle-layers")
	flags.Var(optionalDuration{&opts.OldBundles}, "old-bundles", "delete a bundle once its ref has had a newer one for this long; not for Burrito 0.9 to 0.12")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if flags.Changed("idle-layers") != flags.Changed("layer-pattern") {
			return errors.New("--idle-layers and --layer-pattern go together, as in --idle-layers 14d --layer-pattern '*-pr-*'")
		}
		return nil
	}

	return jobCommand(cmd, &opts.Namespace, &opts.DryRun, func(ctx context.Context, api *client.Client, report func(client.Event)) (client.Totals, error) {
		return api.GC(ctx, opts, report)
	}, func(t client.Totals) string {
		what := countOf(t.Runs, "run")
		if opts.OldBundles != nil {
			what += " and " + countOf(t.Bundles, "bundle")
		}
		return fmt.Sprintf("%s %s (%s, %s); examined %s.", pick(opts.DryRun, "Would delete", "Deleted"),
			what, countOf(t.Objects, "object"), units.FormatSize(t.Bytes), countOf(t.Layers, "layer"))
	})
}

func reindexCommand() *cobra.Command {
	var opts client.ReindexOptions
	return jobCommand(&cobra.Command{
		Use:   "reindex [NS]",
		Short: "Add to history the runs that others wrote to the bucket",
	}, &opts.Namespace, new(false), func(ctx context.Context, api *client.Client, report func(client.Event)) (client.Totals, error) {
		return api.Reindex(ctx, opts, report)
	}, func(t client.Totals) string {
		return fmt.Sprintf("Added %s to history; examined %s.", countOf(t.Runs, "run"), countOf(t.Layers, "layer"))
	})
}

func rewriteCommand() *cobra.Command {
	var opts client.RewriteOptions
	cmd := &cobra.Command{
		Use:   "rewrite [NS]",
		Short: "Bring stored objects to the server's current encryption and compression",
	}
	cmd.Flags().BoolVar(&opts.DryRun, "dry-run", false, "list what would be rewritten, and change nothing")
	cmd.Flags().Var(optionalDuration{&opts.MinAge}, "min-age", "leave objects written more recently than this (default 1d)")
	cmd.Flags().BoolVar(&opts.AddDigests, "add-digests", false, "also rewrite objects that have no digest, such as Burrito's, taking their bytes as they are now")
	return jobCommand(cmd, &opts.Namespace, &opts.DryRun, func(ctx context.Context, api *client.Client, report func(client.Event)) (client.Totals, error) {
		return api.Rewrite(ctx, opts, report)
	}, func(t client.Totals) string {
		return fmt.Sprintf("%s %s (%s).", pick(opts.DryRun, "Would rewrite", "Rewrote"), countOf(t.Objects, "object"), units.FormatSize(t.Bytes))
	})
}

func verifyCommand() *cobra.Command {
	var opts client.VerifyOptions
	return jobCommand(&cobra.Command{
		Use:   "verify [NS]",
		Short: "Read everything that is stored, and say what is wrong with it",
		Long: `Have the server read every artifact, record and bundle to its end. It changes nothing.

It exits with 1 if something is damaged, cannot be decrypted or differs from its
record, or if a plan or log that a record vouches for is gone. Objects without a
digest and runs that history lacks are named too, but are not damage.`,
	}, &opts.Namespace, new(false), func(ctx context.Context, api *client.Client, report func(client.Event)) (client.Totals, error) {
		return api.Verify(ctx, opts, report)
	}, func(t client.Totals) string {
		var found []string
		for _, kind := range []struct {
			count int64
			words string
		}{
			{t.Damaged, "damaged"}, {t.Undecryptable, "undecryptable"}, {t.Unencrypted, "in clear"},
			{t.Mismatched, "unlike their record"}, {t.NoDigest, "without a digest"}, {t.Unlisted, "missing from history"},
		} {
			if kind.count > 0 {
				found = append(found, fmt.Sprint(kind.count, " ", kind.words))
			}
		}
		if t.Objects == 0 && len(found) == 0 {
			return "Read nothing, so nothing is verified."
		}
		return fmt.Sprintf("Read %s (%s) in %s and %s; found %s.", countOf(t.Objects, "object"), units.FormatSize(t.Bytes),
			countOf(t.Layers, "layer"), countOf(t.Bundles, "bundle"), cmp.Or(strings.Join(found, ", "), "nothing wrong in those"))
	})
}

type startJob func(context.Context, *client.Client, func(client.Event)) (client.Totals, error)

// jobCommand makes cmd run a job in the namespace that its argument names, and
// print the job's events and then its totals as describe words them.
func jobCommand(cmd *cobra.Command, namespace *string, dryRun *bool, start startJob, describe func(client.Totals) string) *cobra.Command {
	cmd.Args = argsBetween(0, 1)
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		ref, err := namespaceForm.parseOptional(args)
		if err != nil {
			return err
		}
		*namespace = ref.Namespace
		if r.asJSON {
			_, err := start(ctx, r.api, func(e client.Event) { r.printJSONLine(e) })
			return err
		}

		status := r.newProgress()
		counted := false
		totals, err := start(ctx, r.api, func(e client.Event) {
			if line := eventLine(e, *dryRun); line != nil {
				status.clear()
				r.print(line...)
			}
			if e.Totals != nil {
				counted = counted || e.Type != client.EventProgress
				status.update(func() string { return describe(*e.Totals) })
			}
		})
		status.clear()
		if counted {
			r.printTotals(describe(totals), totals)
		}
		return err
	}, namespaceForm.complete)
}

// eventLine returns nil for an event that has no line of its own.
func eventLine(e client.Event, dryRun bool) []span {
	var verb span
	var detail string
	switch e.Type {
	case client.EventDelete:
		verb = red.of(pick(dryRun, "would delete", "deleted"))
		detail = units.FormatSize(e.Bytes)
	case client.EventRewrite:
		verb = yellow.of(pick(dryRun, "would rewrite", "rewrote"))
		detail = units.FormatSize(e.Bytes)
	case client.EventIndex:
		verb = green.of("indexed")
		detail = countOf(e.Runs, "run")
	case client.EventFinding:
		verb = red.of(string(e.Finding))
		if e.Finding == client.FindingNoDigest || e.Finding == client.FindingUnlisted {
			verb = yellow.of(string(e.Finding))
		}
	case client.EventWarning:
		return []span{yellow.of("warning"), plain(": " + e.Reason)}
	case client.EventSkip:
		verb = cyan.of("skipped")
	case client.EventFailure:
		verb = red.of("failed")
	default:
		return nil
	}
	text := " " + e.Path
	if detail != "" {
		text += " (" + detail + ")"
	}
	if e.Reason != "" {
		text += ": " + e.Reason
	}
	return []span{verb, plain(text)}
}

func (c *console) printTotals(headline string, t client.Totals) {
	c.print(bold.of(headline))
	if t.Bookkeeping > 0 {
		c.printf("%s %s.", pick(t.DryRun, "Would clear", "Cleared"), countOf(t.Bookkeeping, "stale bookkeeping object"))
	}
	if t.ImportedLeft > 0 {
		c.printf("Left %s, whose order may be wrong; --include-imported deletes those too.", countOf(t.ImportedLeft, "imported run"))
	}
	if t.Skipped > 0 || t.Failed > 0 {
		c.printf("%d skipped, %d failed.", t.Skipped, t.Failed)
	}
}

func pick(dryRun bool, would, did string) string {
	if dryRun {
		return would
	}
	return did
}

// optionalDuration is a flag that stays nil, for the server's default, unless
// it is given.
type optionalDuration struct{ value **time.Duration }

func (optionalDuration) Type() string   { return "DURATION" }
func (optionalDuration) String() string { return "" }

func (f optionalDuration) Set(text string) error {
	d, err := units.ParseDuration(text)
	*f.value = &d
	return err
}

// optionalKeep is the same for a number of runs.
type optionalKeep struct{ value **int }

func (optionalKeep) Type() string   { return "N|all" }
func (optionalKeep) String() string { return "" }

func (f optionalKeep) Set(text string) error {
	if text == "all" {
		*f.value = new(client.KeepAll)
		return nil
	}
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return errors.New("want a number from 0 to 2147483647, or all")
	}
	*f.value = new(int(n))
	return nil
}
