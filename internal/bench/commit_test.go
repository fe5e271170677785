package bench

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/planstore/planstore/pkg/client"
)

// commit counts the store calls of one review of a commit that has a plan, with
// changes, in each of 200 layers.
func (l *lab) commit(b *testing.B) {
	const layers, commits, few = 200, 3, 10
	s := l.newSite(b)
	api := s.near.client(b)
	inParallel(b, layers, connections, func(ctx context.Context, i int) error {
		for n := range commits {
			ref := client.Ref{Namespace: namespace, Layer: numbered("layer", i), Run: numbered("pr", n), Attempt: "0"}
			if _, err := api.PutBytes(ctx, ref, client.PlanJSON, l.sampleFile("plan.json").data); err != nil {
				return err
			}
			record := client.Record{Action: client.KindPlan, State: client.Succeeded, Speculative: true, Commit: fmt.Sprint("4f2a9c1", n)}
			if _, err := api.PutRecord(ctx, ref, record); err != nil {
				return err
			}
		}
		return nil
	})
	review := func(t *target, flags ...string) cost {
		return t.costOf(b, func() {
			out, err := l.command(b, t, append([]string{"show", namespace, "--commit", fmt.Sprint("4f2a9c1", commits-1)}, flags...)...).Output()
			must(b, err)
			if want := fmt.Sprintf("%d layers: %[1]d with changes.", layers); !strings.Contains(string(out), want) {
				b.Fatalf("got %.300s, want %s", out, want)
			}
		})
	}
	report := func(work string, c cost) {
		each := float64(c.calls) / layers
		l.report(b, row{"Review of a commit in 200 layers, " + work, fmt.Sprintf("%.1f calls a layer", each), c.String(), 0, judged(fmt.Sprint("at most ", few), each <= few)})
	}
	review(s.near) // the first reader of a layer imports it
	t := s.replica(b)
	report("fresh replica", review(t))
	report("repeated", review(t))
	report("repeated with changes", review(t, "--changes", "--markdown"))
}
