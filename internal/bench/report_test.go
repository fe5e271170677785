package bench

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"
	"time"
)

// BenchmarkTable compares planstore with a baseline, and measures it under floods and live logs.
func BenchmarkTable(b *testing.B) {
	l := newLab(b, "Work\tplanstore\tBaseline\tRatio\tTarget")
	b.Run("latest-distant", l.latestDistant)
	b.Run("upload-distant", l.uploadDistant)
	b.Run("latest-loopback", l.latestLoopback)
	b.Run("upload-loopback", l.uploadLoopback)
	b.Run("memory-large", l.memoryLarge)
	b.Run("memory-burst", l.memoryBurst)
	b.Run("tenfold-size", l.tenfoldSize)
	b.Run("tenfold-layers", l.tenfoldLayers)
	b.Run("flood-listings", l.floodListings)
	b.Run("flood-masked", l.floodMasked)
	b.Run("flood-mix", l.floodMix)
	b.Run("slow-readers", l.slowReaders)
	b.Run("stalled-uploads", l.stalledUploads)
	b.Run("worst-case", l.worstCase)
	b.Run("live-delay", l.liveDelay)
	b.Run("live-kill", l.liveKill)
	b.Run("live-followers", l.liveFollowers)
	b.Run("live-silent", l.liveSilent)
	b.Run("live-hour", l.liveHour)
	b.Run("live-crowd", l.liveCrowd)
	b.Run("live-stalled", l.liveStalled)
	b.Run("live-bill", l.liveBill)
	b.Run("live-quiet", l.liveQuiet)
	b.Run("live-awaited", l.liveAwaited)
}

// BenchmarkScale compares planstore with itself as the bucket grows.
func BenchmarkScale(b *testing.B) {
	l := newLab(b, "Work\tMeasured\tAgainst\tRatio\tTarget")
	b.Run("history", l.history)
	b.Run("status", l.status)
	b.Run("summary", l.summary)
	b.Run("compare", l.compare)
	b.Run("gc", l.gc)
	b.Run("behind", l.behind)
	b.Run("below", l.below)
	b.Run("approval", l.approvalCheck)
	b.Run("fleet", l.fleetStatus)
	b.Run("page", l.repeatedPage)
	b.Run("import", l.duringImport)
	b.Run("series", l.series)
	b.Run("search", l.search)
	b.Run("commit", l.commit)
	b.Run("narrow-writes", l.narrowWrites)
}

// A row is one line of the table. A missed target is printed, and fails
// nothing; a wrong answer from a server fails the benchmark.
type row struct {
	work, measured, against string
	ratio                   float64
	target                  string
}

func (r row) String() string {
	ratio := ""
	if r.ratio != 0 {
		ratio = fmt.Sprintf("%.2f", r.ratio)
	}
	return strings.Join([]string{r.work, r.measured, r.against, ratio, r.target}, "\t")
}

func judged(target string, met bool) string {
	if met {
		return target + ": met"
	}
	return target + ": MISSED"
}

func within(limit, took time.Duration) string {
	return judged(fmt.Sprintf("%g s", limit.Seconds()), took <= limit)
}

func (l *lab) reportPeak(b *testing.B, work string, t *target, limit int64) {
	peak := t.peakMemory(b)
	l.report(b, row{work: work + ": peak memory", measured: mebibytes(peak), target: judged(mebibytes(limit), peak <= limit)})
}

func (l *lab) report(b *testing.B, r row) {
	b.ReportMetric(0, "ns/op") // the time of a whole row, setup included, means nothing
	l.rows = append(l.rows, r)
}

func (l *lab) note(text string) {
	if !slices.Contains(l.notes, text) {
		l.notes = append(l.notes, text)
	}
}

func (l *lab) printTable(header string) {
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "\n%s\n", header)
	for _, r := range l.rows {
		fmt.Fprintln(w, r)
	}
	fmt.Fprintf(w, "\n%d cores, shared by every server and client.\n%s\n", runtime.NumCPU(), strings.Join(l.notes, "\n"))
	w.Flush()
}

func median(values []time.Duration) time.Duration { return percentile(values, 50) }

func percentile(values []time.Duration, p int) time.Duration {
	return slices.Sorted(slices.Values(values))[len(values)*p/100]
}

func ratio(a, b time.Duration) float64 { return float64(a) / float64(b) }

func millis(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }

func seconds(d time.Duration) string { return fmt.Sprintf("%.2f s", d.Seconds()) }

func mebibytes(n int64) string { return fmt.Sprintf("%d MiB", n>>20) }

func timed(f func()) time.Duration {
	start := time.Now()
	f()
	return time.Since(start)
}

// inTurns times each function in every round, so that all meet the same
// background load, and returns their medians.
func inTurns(rounds int, fs ...func(round int)) []time.Duration {
	times := make([][]time.Duration, len(fs))
	for round := range rounds {
		for i, f := range fs {
			times[i] = append(times[i], timed(func() { f(round) }))
		}
	}
	medians := make([]time.Duration, len(fs))
	for i := range times {
		medians[i] = median(times[i])
	}
	return medians
}

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}
