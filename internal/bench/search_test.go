package bench

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/pkg/client"
)

// search compares 200 layers of 100 runs with 200 of 10. Each layer has one hit.
// A tenth of the layers are searched for the first time, and then copied with their indexes.
func (l *lab) search(b *testing.B) {
	const layers, indexed, many, few, limit = 200, 20, 100, 10, 3 * time.Second
	s := l.newSite(b)
	// No plan is like the one before it, which the checkpoint would store only once.
	var plans []blob.Prefix
	plan, _ := planOf(6000, 0)
	for i := range 3 {
		plans = append(plans, s.model(b, l.withPlan(bytes.ReplaceAll(plan, []byte("local_file.f"), fmt.Appendf(nil, "module.m%d.local_file.f", i)))...))
	}
	hit := s.model(b, l.withPlan(bytes.Replace(plan, []byte("local_file.f"), []byte("module.db.local_file.f"), 1))...)

	type result struct {
		first, again, fresh  cost
		firstPeak, freshPeak int64
	}
	measure := func(runs int) (r result) {
		ns, history := numbered("runs", runs), make([]blob.Prefix, runs)
		for i := range history {
			history[i] = plans[i%len(plans)]
		}
		history[runs-2] = hit
		for i := range indexed {
			s.plantImported(b, ns, numbered("layer", i), history...)
		}
		t := s.replica(b)
		r.first, r.firstPeak = searchFor(b, t, ns, indexed), t.peakMemory(b)
		for i := indexed; i < layers; i++ {
			s.copyLayer(b, layerNamed(b, ns, numbered("layer", i%indexed)), layerNamed(b, ns, numbered("layer", i)))
		}
		t = s.replica(b)
		r.fresh, r.again = searchFor(b, t, ns, layers), searchFor(b, t, ns, layers)
		r.freshPeak = t.peakMemory(b)
		return r
	}
	small, large := measure(few), measure(many)

	memory := func(work string, large, small int64) {
		growth := float64(large) / float64(small)
		l.report(b, row{work + ", peak memory", mebibytes(large), mebibytes(small), growth, flat(growth)})
	}
	work := "First search of 20 layers: 100 runs against 10"
	l.report(b, row{work, large.first.String(), small.first.String(), ratio(large.first.took, small.first.took), ""})
	memory(work, large.firstPeak, small.firstPeak)
	work = "Search of 200 layers: 100 runs against 10"
	l.report(b, row{work + ", repeated", large.again.String(), small.again.String(), ratio(large.again.took, small.again.took), within(limit, large.again.took)})
	l.report(b, row{work + ", fresh replica", large.fresh.String(), small.fresh.String(), ratio(large.fresh.took, small.fresh.took), within(limit, large.fresh.took)})
	each := float64(large.again.calls) / layers
	l.report(b, row{work: "Search of 200 quiet layers, repeated, calls a layer", measured: fmt.Sprintf("%.2f", each), target: judged("2.2", each <= 2.2)})
	growth := float64(large.fresh.calls) / float64(small.fresh.calls)
	l.report(b, row{work + ", calls", fmt.Sprint(large.fresh.calls), fmt.Sprint(small.fresh.calls), growth, flat(growth)})
	memory(work, large.freshPeak, small.freshPeak)
}

// searchFor reads every page of a search that must have that many hits.
func searchFor(b *testing.B, t *target, ns string, want int) cost {
	return t.costOf(b, func() {
		hits := 0
		for page, err := range t.client(b).Search(b.Context(), ns, client.SearchOptions{Address: "module.db.*"}) {
			must(b, err)
			if len(page.Gaps) > 0 {
				b.Fatalf("the search has gaps: %v", page.Gaps)
			}
			hits += len(page.Items)
		}
		if hits != want {
			b.Fatalf("the search has %d hits, want %d", hits, want)
		}
	})
}
