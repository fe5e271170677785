package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/testenv/stores"
	"github.com/planstore/planstore/pkg/client"
)

// flat allows for noise. What grows with the count would be ten times as large.
func flat(growth float64) string { return judged("flat (at most 1.5)", growth <= 1.5) }

func (l *lab) history(b *testing.B) {
	b.Run(stores.Disk, func(b *testing.B) { l.historyOn(b, stores.Disk, 1_000, 10_000, 100_000) })
	b.Run(stores.MinIO, func(b *testing.B) { l.historyOn(b, stores.MinIO, 1_000, 10_000) })
}

func (l *lab) historyOn(b *testing.B, store string, counts ...int) {
	const pageSize = 100
	bucket := stores.Start(b, store).NewBucket(b)
	t := l.startPlanstore(b, bucket, inClear)
	shortDiff := func(run int) []byte { return []byte(numbered("short diff", run)) }

	var latest, page []func(int)
	for _, n := range counts {
		planterFor(bucket).plantLayer(b, numbered("layer", n), n, artifact.ShortDiff, shortDiff)
		runs := fmt.Sprintf("/v1/namespaces/%s/layers/layer-%d/runs", namespace, n)
		latest = append(latest, func(int) {
			var got bytes.Buffer
			must(b, t.get(b.Context(), runs+"/latest/attempts/latest/short.diff", &got))
			if !bytes.Equal(got.Bytes(), shortDiff(0)) {
				b.Fatalf("the latest of %d runs is %q", n, got.Bytes())
			}
		})
		page = append(page, func(int) {
			var body bytes.Buffer
			var got client.Page[client.Run]
			must(b, t.get(b.Context(), runs, &body))
			must(b, json.Unmarshal(body.Bytes(), &got))
			if len(got.Items) != pageSize || got.Items[pageSize-1].Name != numbered("run", pageSize-1) {
				b.Fatalf("the first page of %d runs is wrong: %.300s", n, &body)
			}
		})
	}
	report := func(what string, took []time.Duration) {
		for i := 1; i < len(counts); i++ {
			growth := ratio(took[i], took[0])
			l.report(b, row{fmt.Sprintf("%s, %s: %d runs against %d", what, store, counts[i], counts[0]), millis(took[i]), millis(took[0]), growth, flat(growth)})
		}
	}
	report("Latest short diff", inTurns(101, latest...))
	report("A page of 100 runs", inTurns(15, page...))
}

func (l *lab) status(b *testing.B) {
	const many, few, limit = 500, 50, 3 * time.Second
	minio := stores.Start(b, stores.MinIO)
	// Every layer has a plan, and every other one an apply after it.
	prepare := func(layers int) (*stores.Bucket, *target) {
		bucket := minio.NewBucket(b)
		t := l.startPlanstore(b, bucket, inClear)
		t.fill(b, "layer", layers, "plan", l.sample...)
		inParallel(b, layers/2, connections, func(ctx context.Context, i int) error {
			return t.putRun(ctx, numbered("layer", 2*i), "apply", l.applyFiles()...)
		})
		return bucket, t
	}
	bucket, large := prepare(many)
	_, small := prepare(few)

	first := timed(func() { readStatus(b, large, many) })
	readStatus(b, small, few)
	warm := inTurns(3, func(int) { readStatus(b, large, many) }, func(int) { readStatus(b, small, few) })
	var fresh []time.Duration
	for range 3 {
		t := l.startPlanstore(b, bucket, inClear)
		fresh = append(fresh, timed(func() { readStatus(b, t, many) }))
	}
	growth := ratio(warm[0], warm[1])
	l.report(b, row{work: "Status of 500 layers, minio, parsing every plan", measured: millis(first)})
	l.report(b, row{work: "Status repeated, same replica", measured: millis(warm[0]), target: judged("under 3 s", warm[0] < limit)})
	l.report(b, row{work: "Status repeated, freshly started replica", measured: millis(median(fresh)), target: judged("under 3 s", median(fresh) < limit)})
	l.report(b, row{"Status repeated: 500 layers against 50", millis(warm[0]), millis(warm[1]), growth, tenfold(growth)})
}

func readStatus(b *testing.B, t *target, layers int) {
	planned, applied := 0, 0
	for s, err := range t.client(b).Status(b.Context(), namespace, client.AllLayers) {
		must(b, err)
		if s.Plan != nil && s.Plan.HasChanges {
			planned++
		}
		if s.Plan != nil && s.Plan.Applied {
			applied++
		}
	}
	if planned != layers || applied != layers/2 {
		b.Fatalf("status of %d layers shows %d plans with changes, %d of them applied", layers, planned, applied)
	}
}

func (l *lab) summary(b *testing.B) {
	minio := stores.Start(b, stores.MinIO)
	for _, shape := range []struct {
		name    string
		padding int
	}{{"large", 5000}, {"tiny", 0}} {
		b.Run(shape.name, func(b *testing.B) {
			summarize := func(size int) (took time.Duration, peak int64, resources int) {
				t := l.startPlanstore(b, minio.NewBucket(b), inClear)
				data, resources := planOf(size, shape.padding)
				var times []time.Duration
				for i := range 3 { // a summary is kept, so each try needs a run of its own
					run := numbered("run", i)
					must(b, t.putRun(b.Context(), "layer", run, sampleFile{name: "plan.json", data: data}))
					var body bytes.Buffer
					path := "/v1/namespaces/" + namespace + "/layers/layer/runs/" + run + "/attempts/0/summary"
					times = append(times, timed(func() { must(b, t.get(b.Context(), path, &body)) }))
					var got client.Counts
					must(b, json.Unmarshal(body.Bytes(), &got))
					if got.Change != resources {
						b.Fatalf("the summary counts %d changes, want %d", got.Change, resources)
					}
				}
				return median(times), t.peakMemory(b), resources
			}
			small, _, _ := summarize(10e6)
			large, peak, resources := summarize(100e6)
			work, growth := fmt.Sprintf("Summary of a 100 MB plan of %d resources", resources), ratio(large, small)
			l.report(b, row{work: work + ", peak memory", measured: mebibytes(peak), target: judged("256 MiB", peak <= 256<<20)})
			l.report(b, row{work + ", against 10 MB", millis(large), millis(small), growth, tenfold(growth)})
		})
	}
}

// planOf returns a plan of about size bytes that updates resources, each with a value padded to the given length.
func planOf(size, padding int) (plan []byte, resources int) {
	plan = []byte(`{"format_version":"1.2","terraform_version":"1.11.5","planned_values":{},"resource_changes":[`)
	for ; len(plan) < size; resources++ {
		plan = fmt.Appendf(plan, `{"address":"local_file.f[%d]","mode":"managed","type":"local_file","name":"f","index":%[1]d,`+
			`"provider_name":"registry.terraform.io/hashicorp/local","change":{"actions":["update"],"before":{"content":"old"},`+
			`"after":{"content":"%0[2]*[1]d"},"after_unknown":{},"before_sensitive":{},"after_sensitive":{}}},`, resources, padding)
	}
	return append(plan[:len(plan)-1], "]}"...), resources
}

func (l *lab) gc(b *testing.B) {
	b.Setenv("TMPDIR", ramDisk)
	b.Run("many-layers", func(b *testing.B) {
		l.gcGrowth(b, "layers of 1000", func(runs int) int { return runs / 1000 })
	})
	b.Run("one-layer", func(b *testing.B) {
		l.gcGrowth(b, "one layer", func(int) int { return 1 })
	})
}

func (l *lab) gcGrowth(b *testing.B, shape string, layersFor func(runs int) int) {
	const keptPlans = 10 // gc's default
	collect := func(runs int) (cell string, peak int64) {
		bucket, layers := stores.Start(b, stores.Disk).NewBucket(b), layersFor(runs)
		for i := range layers {
			planterFor(bucket).plantLayer(b, numbered("layer", i), runs/layers, artifact.PlanBin, func(int) []byte { return nil })
		}
		t := l.startPlanstore(b, bucket, inClear)
		took := timed(func() {
			totals, err := t.client(b).GC(b.Context(), client.GCOptions{OlderThan: new(time.Duration(0))}, func(client.Event) {})
			must(b, err)
			if want := int64(runs - keptPlans*layers); totals.Runs != want {
				b.Fatalf("gc deleted %d of %d runs, want %d", totals.Runs, runs, want)
			}
		})
		peak = t.peakMemory(b)
		return fmt.Sprintf("%s, %.1f s", mebibytes(peak), took.Seconds()), peak
	}
	small, smallPeak := collect(10_000)
	large, largePeak := collect(100_000)
	growth := float64(largePeak) / float64(smallPeak)
	l.report(b, row{"gc, peak memory, " + shape + ": 100000 runs against 10000", large, small, growth, flat(growth)})
}
