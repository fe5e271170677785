package views_test

import (
	"strings"
	"testing"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/core"
	. "github.com/planstore/planstore/internal/core/coretest"
	"github.com/planstore/planstore/internal/redact"
	"github.com/planstore/planstore/internal/retention"
	"github.com/planstore/planstore/internal/units"
	"github.com/planstore/planstore/pkg/api"
)

// wantHidden checks that a viewer is not shown a secret in a log: it is masked, or else with refused set the view is in doubt.
func wantHidden(w *World, id artifact.ID, secret string, refused bool) {
	w.T.Helper()
	for _, s := range []*core.Core{w.Core, w.Underived()} {
		m := Must(s.Views.Masking(w.T.Context(), id))
		var out strings.Builder
		Must(0, redact.Mask(&out, strings.NewReader(secret), m.Secrets))
		m.Close()
		if (m.Doubt != "") != refused || !refused && strings.Contains(out.String(), secret) {
			w.T.Errorf("%s shows %q, with doubt %q", id, &out, m.Doubt)
		}
	}
}

func TestARetryOfAnOldRunIsMaskedWithTheNewerPlans(t *testing.T) {
	for _, recorded := range []bool{false, true} {
		w := NewWorld(t)
		w.Upload("old", 0, PlanWithSecret("older-Zq81x"))
		w.Upload("new", 0, PlanWithSecret("newer-Zq81x"))
		if recorded {
			w.Record("old", 1, api.Record{Action: api.KindPlan, State: api.Failed})
		}
		log := w.ID("old", 1, artifact.RunLog)
		w.Put(w.Core, log, "failed")
		wantHidden(w, log, "older-Zq81x", false)
		wantHidden(w, log, "newer-Zq81x", false)
	}
}

func TestWhatMaskedARunningPlanStillDoesAfterwards(t *testing.T) {
	w := NewWorld(t)
	w.Plan("earlier", 0, PlanWithSecret("earlier-Zq81x"))
	w.Record("p", 0, api.Record{Action: api.KindPlan, State: api.Running})
	w.Plan("beside", 0, PlanWithSecret("beside-Zq81x"))
	log := w.ID("p", 0, artifact.RunLog)
	for _, step := range []func(){
		func() {},
		func() { w.Put(w.Core, w.ID("p", 0, artifact.PlanBin), "PK") },
		func() { w.Put(w.Core, w.ID("p", 0, artifact.PlanJSON), PlanWithSecret("own-Zq81x")) },
		func() { w.Record("p", 0, api.Record{Action: api.KindPlan, State: api.Succeeded}) },
		func() { w.Happen(Numbered("n", 1, 8)) },
	} {
		step()
		wantHidden(w, log, "earlier-Zq81x", false)
		wantHidden(w, log, "beside-Zq81x", false)
	}
	wantHidden(w, log, "own-Zq81x", false)
}

func TestRewritingAFinishedAttemptShowsNoMoreOfItsLog(t *testing.T) {
	const secret = "production-Zq81x"
	for name, c := range map[string]struct {
		log     string
		rewrite func(*World)
		refused bool
	}{
		"an apply becomes a plan": {"a", func(w *World) { w.Plan("a", 0, EmptyPlan) }, true},
		"an apply gains a plan":   {"a", func(w *World) { w.Put(w.Core, w.ID("a", 0, artifact.PlanJSON), EmptyPlan) }, true},
		"an apply names another plan": {"a", func(w *World) {
			w.Happen(Numbered("n", 1, 8))
			w.Record("a", 0, ApplyOf("n8", api.Succeeded))
		}, false},
		"an apply's plan is replaced, and both records": {"a", func(w *World) {
			w.Plan("p", 0, EmptyPlan)
			record := ApplyOf("p", api.Succeeded)
			record.SHA256 = DigestsOf(EmptyPlan)
			w.Record("a", 0, record)
		}, true},
		"a plan is replaced with its record": {"p", func(w *World) { w.Plan("p", 0, EmptyPlan) }, true},
		"a pod's plan is replaced":           {"pod", func(w *World) { w.Upload("pod", 0, EmptyPlan) }, true},
	} {
		t.Run(name, func(t *testing.T) {
			w := NewWorld(t)
			w.Upload("pod", 0, PlanWithSecret(secret))
			w.Put(w.Core, w.ID("pod", 0, artifact.RunLog), secret)
			w.Happen("a0")
			w.Plan("p", 0, PlanWithSecret(secret))
			w.Put(w.Core, w.ID("p", 0, artifact.RunLog), secret)
			w.Apply("a", "p", api.Running)
			w.Put(w.Core, w.ID("a", 0, artifact.RunLog), secret)
			w.Record("a", 0, ApplyOf("p", api.Succeeded))
			log := w.ID(c.log, 0, artifact.RunLog)
			wantHidden(w, log, secret, false)

			w.Pass(time.Minute)
			c.rewrite(w)
			wantHidden(w, log, secret, c.refused)
			w.Pass(2 * units.Day)
			w.GC(w.Core, retention.Policy{OlderThan: 30 * units.Day})
			wantHidden(w, log, secret, c.refused)
		})
	}
}
