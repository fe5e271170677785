package bench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/planstore/planstore/internal/testenv/stores"
	"github.com/planstore/planstore/pkg/client"
)

// compare sets the cost of a diff against that of showing the changes of both plans.
func (l *lab) compare(b *testing.B) {
	const limit = 1.5
	t := l.startPlanstore(b, stores.Start(b, stores.Disk).NewBucket(b), inClear)
	plan, resources := planOf(5e6, 0)
	must(b, t.putRun(b.Context(), "layer", "base", l.withPlan(plan)...))
	for _, other := range []struct {
		run, work string
		differing int
		want      client.Verdict
	}{
		{"same", "the same", 0, client.VerdictSame},
		{"one", "one differs", 1, client.VerdictDifferent},
		{"all", "all differ", resources, client.VerdictDifferent},
	} {
		changed := bytes.Replace(plan, []byte(`"old"`), []byte(`"odd"`), other.differing)
		must(b, t.putRun(b.Context(), "layer", other.run, l.withPlan(changed)...))
		var answer []byte
		took := inTurns(3,
			func(int) { answer = t.read(b, layerPath(namespace, "layer")+"/diff?from=base&to="+other.run) },
			func(int) {
				t.read(b, attemptPath(namespace, "layer", "base")+"changes")
				t.read(b, attemptPath(namespace, "layer", other.run)+"changes")
			})
		var diff client.Diff
		must(b, json.Unmarshal(answer, &diff))
		if diff.Verdict != other.want || len(diff.Different) != other.differing {
			b.Fatalf("%s: the verdict is %s, with %d different", other.work, diff.Verdict, len(diff.Different))
		}
		cost := ratio(took[0], took[1])
		work := fmt.Sprintf("Diff of two plans of %d resources, against the changes of both: %s", resources, other.work)
		l.report(b, row{work, millis(took[0]), millis(took[1]), cost, judged(fmt.Sprint(limit), cost <= limit)})
	}
}
