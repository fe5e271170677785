package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/planstore/planstore/pkg/client"
)

// worstMemory is the worst case that docs/performance.md states.
const worstMemory = 768 << 20

// slowReaders has the logs of different large plans read by callers who stop after the first bytes.
func (l *lab) slowReaders(b *testing.B) {
	const readers, planSize, logSize = 8, 4 << 20, 64 << 20 // the log overflows every socket buffer
	s := l.newSite(b)
	plan, _ := planOf(planSize, 1000)
	log, err := io.ReadAll(newText(logSize).reader())
	must(b, err)
	model := s.model(b, sampleFile{name: "plan.json", data: plan}, sampleFile{name: "run.log", data: log})
	s.plantImported(b, "slow", "layer", repeated(model, readers)...)
	t := s.replica(b)
	// A status needs room to parse a large plan only the first time, so each has a namespace of its own.
	status := func(ns string) time.Duration {
		s.plantImported(b, ns, "layer", model)
		c := l.asTenant(b, t, ns).client(b)
		return timed(func() {
			got, err := c.LayerStatus(b.Context(), ns, "layer")
			must(b, err)
			if got.State != client.StatePending {
				b.Fatalf("the status of %s is %+v", ns, got)
			}
		})
	}
	alone := status("before")

	slow := l.asTenant(b, t, "slow").client(b)
	for i := range readers {
		ref := client.Ref{Namespace: "slow", Layer: "layer"}.At(numbered("run", i), 0)
		reader, err := slow.Log(b.Context(), ref, client.LogOptions{Masked: true})
		must(b, err)
		b.Cleanup(func() { reader.Close() })
	}
	beside := status("beside")
	if n := t.inFlight(b); n < readers {
		b.Fatalf("only %d of %d slow readers were still being served", n, readers)
	}
	l.report(b, row{"Status of a large plan: beside 8 slow readers against alone", millis(beside), millis(alone), ratio(beside, alone), within(promptly, beside)})
}

func (t *target) inFlight(b *testing.B) int { return t.metric(b, "planstore_http_requests_in_flight") }

// stalledUploads announces enough bytes to fill the caller's share of the spool, as well as of the requests.
func (l *lab) stalledUploads(b *testing.B) {
	const stalled, size = 384, 16 << 20
	t := l.newSite(b).replica(b)
	staller, other := l.asTenant(b, t, "stalled"), l.asTenant(b, t, namespace)
	body := newText(burstSize)
	upload := func(caller *target, run, name string) time.Duration {
		return timed(func() {
			must(b, caller.do(b.Context(), http.MethodPut, t.path("layer", run, name), body.reader(), body.size, nil))
		})
	}
	planAlone, logAlone := upload(other, "alone", "plan.json"), upload(t, "alone", "run.log")

	ctx, hangUp := context.WithCancel(b.Context())
	defer hangUp()
	var refused atomic.Int64
	ended := make(chan error, 1)
	go func() {
		ended <- allAtOnce(ctx, stalled, func(ctx context.Context, i int) error {
			never := newBarrier(2).reader(ctx)
			err := staller.do(ctx, http.MethodPut, attemptPath("stalled", "layer", numbered("run", i))+"plan.json", io.MultiReader(io.LimitReader(body.reader(), 16<<10), never), size, nil)
			if isBusy(err) {
				refused.Add(1)
				return nil
			}
			return err
		})
	}()
	for t.inFlight(b)+int(refused.Load()) < stalled {
		select {
		case err := <-ended:
			b.Fatalf("the uploads did not stall: %v", err)
		case <-time.After(100 * time.Millisecond):
		}
	}
	plan, log := upload(other, "beside", "plan.json"), upload(t, "beside", "run.log")
	l.report(b, row{work: "384 stalled uploads of one caller", measured: fmt.Sprintf("%d held, %d a 503", t.inFlight(b), refused.Load())})
	l.report(b, row{"Another's upload of 6.5 MB: beside them against alone", millis(plan), millis(planAlone), ratio(plan, planAlone), within(promptly, plan)})
	l.report(b, row{"The controller's log, likewise", millis(log), millis(logAlone), ratio(log, logAlone), within(promptly, log)})
}

// worstCase has two tenants ask at once for the changes of a plan that is one
// huge resource. The server parses no more large plans than that at a time.
func (l *lab) worstCase(b *testing.B) {
	const accepted, refused = 127 << 20, 129 << 20
	for _, shape := range []struct{ name, open, item, end string }{
		{"string", `"`, `line %x\n`, `"`},
		{"list", `[`, `{"k":"%x"},`, `0]`},
	} {
		b.Run(shape.name, func(b *testing.B) {
			s := l.newSite(b)
			peak := func(size int) int64 {
				plan := []byte(`{"format_version":"1.2","terraform_version":"1.11.5","planned_values":{},"resource_changes":[` +
					`{"address":"a.b","change":{"actions":["create"],"after_sensitive":{},"after":{"v":` + shape.open)
				for i := uint64(1); len(plan) < size; i++ {
					plan = fmt.Appendf(plan, shape.item, i*0x9E3779B97F4A7C15) // the factor scatters the values
				}
				model := s.model(b, sampleFile{name: "plan.json", data: append(plan, shape.end+"}}}]}"...)})
				t, layer := s.replica(b), numbered("layer", size)
				var callers []*target
				for i := range 2 {
					s.plantImported(b, numbered("team", i), layer, model)
					callers = append(callers, l.asTenant(b, t, numbered("team", i)))
				}
				must(b, allAtOnce(b.Context(), len(callers), func(ctx context.Context, i int) error {
					err := callers[i].get(ctx, attemptPath(numbered("team", i), layer, "run-0")+"changes", nil)
					if size == accepted {
						return err
					}
					if r, ok := errors.AsType[*refusal](err); !ok || !strings.Contains(string(r.text), "over the limit") {
						return errors.Join(errors.New("a resource over the limit was not refused as such"), err)
					}
					return nil
				}))
				return t.peakMemory(b)
			}
			under, over := peak(accepted), peak(refused)
			growth := float64(over) / float64(under)
			l.report(b, row{work: "Peak memory, two resources of 127 MiB, each one " + shape.name, measured: mebibytes(under), target: judged(mebibytes(worstMemory), under <= worstMemory)})
			l.report(b, row{"The same, refusing 129 MiB against accepting 127", mebibytes(over), mebibytes(under), growth, judged("no more, within a twentieth", growth <= 1.05)})
		})
	}
}
