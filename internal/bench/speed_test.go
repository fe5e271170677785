package bench

import (
	"fmt"
	"math"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/planstore/planstore/internal/testenv/stores"
)

const (
	storeDelay  = 30 * time.Millisecond
	connections = 16
	fleet       = 200 // layers
	wrkRounds   = 10
	wrkTime     = "2s"
)

// latestDistant reads each layer once, so that no cache has seen it.
func (l *lab) latestDistant(b *testing.B) {
	const rounds = 31
	p, short := l.startPair(b, inClear, true), l.sampleFile("short.diff")
	read := func(t *target) func(int) {
		t.fill(b, "layer", rounds, "run", l.sample...)
		return func(i int) { t.readLatest(b, numbered("layer", i), "run", short.data) }
	}
	ours, base := read(p.ours), read(p.base)
	p.delay(storeDelay)
	took := inTurns(rounds, ours, base)
	speedup := ratio(took[1], took[0])
	l.report(b, row{"Latest short diff, one caller, distant store", millis(took[0]), millis(took[1]), speedup, judged("at least 1.7", speedup >= 1.7)})
}

// uploadDistant counts round trips by how much time the delay adds.
func (l *lab) uploadDistant(b *testing.B) {
	p := l.startPair(b, inClear, true)
	upload := func(t *target, delay time.Duration) func(int) {
		return func(i int) {
			p.delay(delay)
			must(b, t.putRun(b.Context(), "layer", numbered("run-"+delay.String(), i), l.sample...))
		}
	}
	took := inTurns(15, upload(p.ours, storeDelay), upload(p.base, storeDelay), upload(p.ours, 0), upload(p.base, 0))
	trips := func(i int) float64 { return math.Round(ratio(took[i]-took[i+2], storeDelay)) }
	cell := func(i int) string { return fmt.Sprintf("%s, %.0f round trips", millis(took[i]), trips(i)) }
	target := judged("at most 5 round trips", trips(0) <= 5)
	if min(trips(0), trips(1)) < float64(len(l.sample)) { // no upload takes less than one
		target = "too noisy to judge"
	}
	l.report(b, row{"Uploading a run, one caller, distant store", cell(0), cell(1), ratio(took[1], took[0]), target})
}

func (l *lab) latestLoopback(b *testing.B) {
	needWrk(b)
	p := l.startPair(b, inClear, false)
	l.reportRates(b, p, "Latest short diff of 200 layers, wrk, loopback", 1, l.latestLoad(b, p.ours, fleet, l.sample...), l.latestLoad(b, p.base, fleet, l.sample...))
}

func (l *lab) uploadLoopback(b *testing.B) {
	needWrk(b)
	b.Run(string(inClear), func(b *testing.B) { l.uploadLoopbackIn(b, inClear, 0.82) })
	b.Run(string(inZstd), func(b *testing.B) { l.uploadLoopbackIn(b, inZstd, 1) })
}

func (l *lab) uploadLoopbackIn(b *testing.B, f format, want float64) {
	p := l.startPair(b, f, false)
	uploads := func(t *target) load {
		return load{target: t, layers: fleet, requestsEach: 1, steps: func(round int) (steps []string) {
			for _, f := range l.sample {
				steps = append(steps, t.path("layer-{layer}", numbered("run-{run}", round), f.name), f.path)
			}
			return steps
		}}
	}
	l.reportRates(b, p, "Uploading runs, PUTs, wrk, loopback, "+string(f), want, uploads(p.ours), uploads(p.base))
}

func (l *lab) reportRates(b *testing.B, p pair, work string, want float64, ours, base load) {
	rates := measure(b, ours, base)
	r := row{work: work, measured: rates[0].String(), against: rates[1].String(), ratio: rates[0].perSecond / rates[1].perSecond}
	r.target = judged(fmt.Sprint("at least ", want), r.ratio >= want)
	if p.base.bucket != "" {
		r.target = "needs a server as the baseline"
	}
	l.report(b, r)
}

func (l *lab) tenfoldLayers(b *testing.B) {
	needWrk(b)
	minio, short := stores.Start(b, stores.MinIO), l.sampleFile("short.diff")
	reads := func(layers int) load {
		return l.latestLoad(b, l.startPlanstore(b, minio.NewBucket(b), inClear), layers, short)
	}
	rates := measure(b, reads(10*fleet), reads(fleet))
	growth := 10 * rates[1].perSecond / rates[0].perSecond
	l.report(b, row{"Reading every latest short diff: 2,000 layers against 200", rates[0].String(), rates[1].String(), growth, tenfold(growth)})
}

// tenfold allows for noise, since work that is exactly linear lands on either side of ten.
func tenfold(growth float64) string { return judged("at most 10, within a tenth", growth <= 11) }

// A load is what wrk repeats against one target.
type load struct {
	target *target
	layers int
	// steps returns wrk.lua's pairs of a path and a file.
	steps func(round int) []string
	// requestsEach is how many requests make one operation.
	requestsEach int
}

func (l *lab) latestLoad(b *testing.B, t *target, layers int, files ...sampleFile) load {
	t.fill(b, "layer", layers, "run", files...)
	t.readLatest(b, "layer-0", "run", l.sampleFile("short.diff").data) // wrk checks only the status
	var steps []string
	for _, path := range t.latestPaths("layer-{layer}", "run") {
		steps = append(steps, path, "-")
	}
	return load{t, layers, func(int) []string { return steps }, len(steps) / 2}
}

type rate struct {
	perSecond float64
	cpuEach   time.Duration
}

func (r rate) String() string {
	if r.cpuEach == 0 {
		return fmt.Sprintf("%.0f/s", r.perSecond)
	}
	return fmt.Sprintf("%.0f/s, %d µs CPU", r.perSecond, r.cpuEach.Microseconds())
}

// A tally is what wrk did in one round, or in several.
type tally struct {
	operations int
	took, cpu  time.Duration
}

// measure runs the loads in turns, after one round to warm up. It adds the rounds
// up: on a machine whose speed drifts, two medians would come from different moments.
func measure(b *testing.B, loads ...load) []rate {
	totals := make([]tally, len(loads))
	for round := range 1 + wrkRounds {
		for i, ld := range loads {
			t, sum := ld.run(b, round), totals[i]
			if round > 0 {
				totals[i] = tally{sum.operations + t.operations, sum.took + t.took, sum.cpu + t.cpu}
			}
		}
	}
	rates := make([]rate, len(loads))
	for i, t := range totals {
		rates[i] = rate{float64(t.operations) / t.took.Seconds(), t.cpu / time.Duration(t.operations)}
	}
	return rates
}

func (ld load) run(b *testing.B, round int) tally {
	t, n := ld.target, strconv.Itoa(connections)
	args := []string{"--threads", n, "--connections", n, "--duration", wrkTime, "--timeout", "1m", "--script", "wrk.lua"}
	if t.token != "" {
		args = append(args, "--header", "Authorization: "+t.token)
	}
	args = append(append(args, t.url, "--", n, strconv.Itoa(ld.layers)), ld.steps(round)...)

	before := t.cpuTime(b)
	out, err := exec.CommandContext(b.Context(), "wrk", args...).CombinedOutput()
	cpu := t.cpuTime(b) - before
	var requests, micros, failed int
	if err == nil {
		_, result, _ := strings.Cut(string(out), "\nresult ")
		_, err = fmt.Sscan(result, &requests, &micros, &failed)
	}
	operations := requests / ld.requestsEach
	if err != nil || failed > 0 || operations == 0 {
		b.Fatalf("wrk against %s: %d of %d requests failed (%v)\n%s", t.url, failed, requests, err, out)
	}
	return tally{operations, time.Duration(micros) * time.Microsecond, cpu}
}

func needWrk(b *testing.B) {
	if _, err := exec.LookPath("wrk"); err != nil {
		b.Fatal("this row needs wrk, which is not on PATH; install it (apt-get install wrk), or pick other rows with ROWS=")
	}
}
