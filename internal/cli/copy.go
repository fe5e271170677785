package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/planstore/planstore/internal/bucketcopy"
	"github.com/planstore/planstore/internal/service"
	"github.com/planstore/planstore/internal/units"
)

// copyLogEvery is how often a copy says how far it is, where there is no terminal to draw on.
const copyLogEvery = 30 * time.Second

func copyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "copy FROM TO",
		Short: "Copy one store to another, to move, back up or restore it",
		Long: `Copy one store to another, to move, back up or restore it.

FROM and TO are directories or URLs, as for 'serve --storage'. It needs no server
and no key. It keeps digests, history, records and times, and reads back what it
writes. Run again, it copies only what is new. It never deletes, and leaves an
object that is newer in TO.`,
		Example: `  planstore copy ./planstore-data 's3://plans?region=eu-west-1'
  planstore copy gs://plans /backup/plans
  planstore copy --repair /backup/plans gs://plans`,
		Args: argsBetween(2, 2),
	}
	var opts bucketcopy.Options
	cmd.Flags().BoolVar(&opts.DryRun, "dry-run", false, "count what would be copied, and write no object")
	cmd.Flags().BoolVar(&opts.Repair, "repair", false, "also read what TO has, and replace objects whose bytes differ or whose metadata is gone")
	asJSON := cmd.Flags().Bool("json", false, "print JSON, one line for each object left and then the totals")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		job, err := service.NewCopy(args[0], args[1])
		if err != nil {
			return usageError(err)
		}
		con := newConsole(cmd)
		status := con.newProgress()
		logAt := time.Now().Add(copyLogEvery)
		opts.Report = func(t bucketcopy.Totals, notice *bucketcopy.Notice) {
			if notice != nil {
				status.clear()
				con.printNotice(*notice, *asJSON)
			}
			status.update(func() string { return describeCopy(t) })
			if now := time.Now(); !con.errTerminal && now.After(logAt) {
				fmt.Fprintln(con.errOut, "So far:", describeCopy(t))
				logAt = now.Add(copyLogEvery)
			}
		}
		totals, err := job.Run(cmd.Context(), opts)
		status.clear()
		switch {
		case *asJSON:
			con.printJSONLine(totals)
		case err == nil || totals.Copied > 0:
			con.print(bold.of(describeCopy(totals)))
		}
		if totals.NoDigest > 0 {
			con.notef("Warning: %s", describeMissingDigests(totals))
		}
		switch {
		case err != nil:
			return err
		case totals.Failed > 0:
			return fmt.Errorf("%s could not be copied; mend what was reported, and run this again", countOf(totals.Failed, "object"))
		}
		return con.err
	}
	return cmd
}

func (c *console) printNotice(n bucketcopy.Notice, asJSON bool) {
	text := plain(" " + n.Path + ": " + n.Reason)
	switch {
	case asJSON:
		c.printJSONLine(n)
	case n.Failed:
		c.print(red.of("failed"), text)
	default:
		c.print(cyan.of("skipped"), text)
	}
}

func describeMissingDigests(t bucketcopy.Totals) string {
	unchecked := "FROM has no digest for " + countOf(t.NoDigest, "object") + ", so damage there would go unnoticed."
	if t.DigestsLost {
		return unchecked + " It has lost its digests and times, as after 'cp -r' or 'aws s3 sync'. Copy from the original with --repair if you still have it; otherwise run 'planstore rewrite --add-digests' on the copy."
	}
	return unchecked + " Burrito's files never had one, and 'planstore rewrite --add-digests' adds it. If planstore stored them, a tool such as 'cp -r' has lost their digests: copy from the original with --repair."
}

func describeCopy(t bucketcopy.Totals) string {
	text := fmt.Sprintf("%s %s (%s); %d already there", pick(t.DryRun, "Would copy", "Copied"), countOf(t.Copied, "object"), units.FormatSize(t.Bytes), t.Unchanged)
	if t.Skipped > 0 || t.Failed > 0 {
		text += fmt.Sprintf(", %d skipped, %d failed", t.Skipped, t.Failed)
	}
	return text + "."
}
