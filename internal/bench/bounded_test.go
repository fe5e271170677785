package bench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/pkg/client"
)

// longHistory is how many runs stand between the head of a history and an answer.
const longHistory = 2000

// behind asks each question on a layer of its own, so that none profits from another's checkpoints.
func (l *lab) behind(b *testing.B) {
	const firstTime, latestCalls = 5 * time.Second, 10
	s, planRun := l.newSite(b), numbered("run", longHistory)
	plan := s.model(b, l.sample...)
	questions := []struct {
		name string
		ask  func(b *testing.B, t *target, layer string)
	}{
		{"latest-plan", func(b *testing.B, t *target, layer string) {
			if got := t.read(b, layerPath(namespace, layer)+"/runs/latest/attempts/latest/plan.bin"); !bytes.Equal(got, l.sampleFile("plan.bin").data) {
				b.Fatalf("the latest plan of %s is %.100q", layer, got)
			}
		}},
		{"status", func(b *testing.B, t *target, layer string) {
			if got := wholeStatus(b, t, layer); got.Plan.Run != planRun {
				b.Fatalf("the status of %s names the plan %s, want %s", layer, got.Plan.Run, planRun)
			}
		}},
		{"masked-log", func(b *testing.B, t *target, layer string) {
			t.read(b, attemptPath(namespace, layer, "run-0")+"run.log?view=masked")
			// The controller would be served even if no plan were found.
			if t.metric(b, `planstore_store_bytes_total{direction="read"}`) < len(l.sampleFile("plan.json").data) {
				b.Fatalf("the log of %s was masked without its plan", layer)
			}
		}},
	}
	for _, above := range []struct {
		name  string
		files []sampleFile
	}{{"failures", []sampleFile{l.sampleFile("run.log")}}, {"applies", l.applyFiles()}} {
		history := append(repeated(s.model(b, above.files...), longHistory), plan)
		for _, q := range questions {
			b.Run(above.name+"/"+q.name, func(b *testing.B) {
				layer := s.plantImported(b, namespace, above.name+"-"+q.name, history...).Name()
				ask := func(t *target) cost { return t.costOf(b, func() { q.ask(b, t, layer) }) }
				t, work := s.replica(b), fmt.Sprintf("%s behind %d %s", q.name, longHistory, above.name)
				first, again, fresh := ask(t), ask(t), ask(s.replica(b))
				l.report(b, row{work: work + ", first", measured: first.String(), target: within(firstTime, first.took)})
				r := row{work: work + ", again: fresh replica against same", measured: fresh.String(), against: again.String()}
				if q.name == "latest-plan" {
					r.target = judged(fmt.Sprint(latestCalls, " calls"), max(again.calls, fresh.calls) <= latestCalls)
				}
				l.report(b, r)
			})
		}
	}
}

// wholeStatus asks until the server has read all that it needs of a layer's history.
func wholeStatus(b *testing.B, t *target, layer string) client.LayerStatus {
	for {
		status, err := t.client(b).LayerStatus(b.Context(), namespace, layer)
		must(b, err)
		if status.Error != "" || status.Plan == nil {
			b.Fatalf("the status of %s has no plan: %+v", layer, status)
		}
		if !status.Incomplete {
			return status
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func (l *lab) fleetStatus(b *testing.B) {
	const namespaces, layers, callsEach = 40, 2000, 1.2
	s := l.newSite(b)
	plan, apply := s.model(b, l.sample...), s.model(b, l.applyFiles()...)
	for i := range layers {
		history := []blob.Prefix{apply, plan}[i%2:]
		s.plant(b, numbered("team", i/(layers/namespaces)), numbered("layer", i), history...)
	}
	status := func(t *target) cost {
		var out []byte
		cmd := l.command(b, t, "status", "--json")
		cmd.Stderr = os.Stderr
		c := t.costOf(b, func() {
			var err error
			out, err = cmd.Output()
			must(b, err)
		})
		var got []client.LayerStatus
		must(b, json.Unmarshal(out, &got))
		states := map[client.LayerState]int{}
		for _, layer := range got {
			states[layer.State]++
		}
		if states[client.StateApplied] != layers/2 || states[client.StatePending] != layers/2 {
			b.Fatalf("the states of %d layers are %v", layers, states)
		}
		return c
	}
	t, work := s.replica(b), fmt.Sprintf("Status of %d layers in %d namespaces", layers, namespaces)
	first, again, fresh := status(t), status(t), status(s.replica(b))
	each := float64(again.calls) / layers
	l.report(b, row{work: work + ", first", measured: first.String(), target: within(time.Minute, first.took)})
	l.report(b, row{work: work + ", repeated", measured: again.String(), target: within(8*time.Second, again.took)})
	l.report(b, row{work: work + ", repeated, calls a layer", measured: fmt.Sprintf("%.2f", each), target: judged(fmt.Sprint(callsEach), each <= callsEach)})
	l.report(b, row{work: work + ", fresh replica", measured: fresh.String()})
}

func (l *lab) repeatedPage(b *testing.B) {
	const pageSize, calls = 100, 110
	s := l.newSite(b)
	s.plantImported(b, namespace, "layer", repeated(s.model(b, l.sample...), 10*pageSize)...)
	t := s.replica(b)
	read := func() {
		var got client.Page[client.Run]
		body := t.read(b, layerPath(namespace, "layer")+"/runs")
		must(b, json.Unmarshal(body, &got))
		if len(got.Items) != pageSize {
			b.Fatalf("the first page is wrong: %.300s", body)
		}
	}
	first, again := t.costOf(b, read), t.costOf(b, read)
	l.report(b, row{work: "A page of 100 runs: repeated against first", measured: again.String(), against: first.String(), target: judged(fmt.Sprint(calls, " calls"), again.calls <= calls)})
}

func (l *lab) duringImport(b *testing.B) {
	const runs, atOnce = 20_000, 2 * time.Second
	s, layer := l.newSite(b), layerNamed(b, namespace, "layer")
	// Burrito writes neither metadata nor entries.
	model := blob.Prefix{}.Sub("models", "burrito")
	for _, f := range l.applyFiles() {
		must(b, s.direct.Raw.Put(b.Context(), model.Key("0", f.name), blob.BytesBody(f.data), ""))
	}
	for i := range runs {
		s.link(b, model.String(), runNamed(b, layer, numbered("run", i)).In(artifact.Layers).String())
	}
	t := s.replica(b)
	must(b, t.putRun(b.Context(), "layer", "new", l.sample...))
	var got bytes.Buffer
	var err error
	took := timed(func() {
		err = t.get(b.Context(), layerPath(namespace, "layer")+"/runs/latest/attempts/latest/short.diff", &got)
	})
	r := row{work: "Latest of a run just uploaded, while 20000 are imported", measured: seconds(took)}
	if isBusy(err) {
		r.measured += ", a 503"
	} else if err != nil || !bytes.Equal(got.Bytes(), l.sampleFile("short.diff").data) {
		b.Fatalf("the latest short diff is %q: %v", &got, err)
	}
	r.target = judged("an answer in 2 s, or a 503 with Retry-After", took <= atOnce || isBusy(err))
	l.report(b, r)
}

func (l *lab) series(b *testing.B) {
	const long, short = 5000, 5
	s := l.newSite(b)
	same, _ := planOf(2000, 0)
	other, _ := planOf(1000, 0)
	plan, before := s.model(b, l.withPlan(same)...), s.model(b, l.withPlan(other)...)
	status := func(t *target, plans int) cost {
		return t.costOf(b, func() {
			got := wholeStatus(b, t, numbered("layer", plans)).Plan
			if waited, want := got.Time.Sub(got.Since), time.Duration(plans-1)*runInterval; waited != want {
				b.Fatalf("a series of %d plans has lasted %s, want %s", plans, waited, want)
			}
		})
	}
	for _, plans := range []int{long, short} {
		s.plantImported(b, namespace, numbered("layer", plans), append(repeated(plan, plans), before)...)
	}
	t := s.replica(b)
	l.report(b, row{work: "Status of a series of 5000 plans against 5, first", measured: status(t, long).String(), against: status(t, short).String()})
	compare := func(when string, t *target) {
		must(b, t.get(b.Context(), "/v1/whoami", nil)) // or the first to ask would pay for the review of its token
		many, few := status(t, long), status(t, short)
		l.report(b, row{"The same, " + when, many.String(), few.String(), ratio(many.took, few.took), judged("no more calls", many.calls <= few.calls)})
	}
	compare("repeated", t)
	compare("fresh replica", s.replica(b))
}

// below asks about an apply whose plan has many failures below it.
func (l *lab) below(b *testing.B) {
	const failures, calls = 300, 20
	s := l.newSite(b)
	plan := s.model(b, l.sample...)
	history := slices.Concat([]blob.Prefix{s.model(b, l.applyFiles()...), plan}, repeated(s.model(b, l.sampleFile("run.log")), failures), []blob.Prefix{plan})
	s.plantImported(b, namespace, "layer", history...)
	t := s.replica(b)
	for _, q := range []struct{ work, path string }{
		{"The masked log of an apply", attemptPath(namespace, "layer", "run-0") + "run.log?view=masked"},
		{"The diff of its plan", layerPath(namespace, "layer") + "/diff"},
		{"Its place in the timeline", "/v1/namespaces/" + namespace + "/timeline?layer=layer&run=run-0"},
	} {
		ask := func() { t.read(b, q.path) }
		first, again := t.costOf(b, ask), t.costOf(b, ask)
		work := fmt.Sprintf("%s, %d failures below the plan: again against first", q.work, failures)
		l.report(b, row{work: work, measured: again.String(), against: first.String(), target: judged(fmt.Sprint(calls, " calls"), again.calls <= calls)})
	}
}
