package metrics

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/planstore/planstore/pkg/api"
)

func TestWhatIsNotKnownDoesNotLookClean(t *testing.T) {
	planned := time.Unix(1000, 0)
	const awaiting = `awaiting_approval{,page="https://plans.example.com/ui/team/db"} `
	for name, c := range map[string]struct {
		status     api.LayerStatus
		has, lacks []string
	}{
		"unreadable layer": {
			api.LayerStatus{State: api.StateUnknown},
			[]string{"known{} 0", `last_apply_state{,state="unknown"} 1`}, []string{"pending", "drifted", "last_run", "last_plan"},
		},
		"unreadable plan under a running run": {
			api.LayerStatus{State: api.StateRunning, Plan: &api.PlanStatus{Time: planned, Error: "not a plan"}},
			[]string{"known{} 0", "last_plan_timestamp_seconds{} 1000"}, []string{"pending", "drifted", "since"},
		},
		"errored plan": {
			api.LayerStatus{State: api.StateErrored, Plan: &api.PlanStatus{Errored: true, Counts: api.Counts{Add: 2}}},
			[]string{"known{} 0", `pending_changes{action="add",} 2`}, []string{`pending_changes{action="destroy"`},
		},
		"history still being read": {
			api.LayerStatus{State: api.StateNoChanges, Incomplete: true, Plan: &api.PlanStatus{Time: planned}},
			[]string{"known{} 0", `last_apply_state{,state="unknown"} 1`}, []string{"since"},
		},
		"waiting under a running run": {
			api.LayerStatus{State: api.StateRunning, Plan: &api.PlanStatus{HasChanges: true, Approval: api.Waiting, Counts: api.Counts{Destroy: 1}}},
			[]string{awaiting + "1", "pending{} 1", `pending_changes{action="destroy",} 1`}, nil,
		},
		"waiting, and unreadable": {
			api.LayerStatus{State: api.StateUnknown, Plan: &api.PlanStatus{Error: "not a plan", Approval: api.Waiting}},
			[]string{awaiting + "1", "known{} 0"}, nil,
		},
		"rejected": {
			api.LayerStatus{State: api.StateAwaitingApproval, Plan: &api.PlanStatus{HasChanges: true, Approval: api.Rejected}},
			[]string{awaiting + "0", `state{,state="awaiting-approval"} 1`}, nil,
		},
		"approval not known": {
			api.LayerStatus{State: api.StateUnknown, Plan: &api.PlanStatus{HasChanges: true}},
			nil, []string{"awaiting_approval"},
		},
		"outdated": {
			api.LayerStatus{State: api.StateOutdated, Plan: &api.PlanStatus{Outdated: true, Drifted: true}},
			[]string{"outdated{} 1", "drifted{} 1", awaiting + "0", `state{,state="outdated"} 1`}, nil,
		},
		"no plan": {
			api.LayerStatus{State: api.StateNoPlan},
			[]string{"known{} 1", `last_apply_state{,state="none"} 1`}, []string{"pending", "last_plan"},
		},
	} {
		m := New("test")
		c.status.Namespace = "team"
		c.status.Name = "db"
		m.WatchLayers(time.Minute, 1, "https://plans.example.com/ui/").Succeeded(Pass{Layers: []api.LayerStatus{c.status}})
		answer := httptest.NewRecorder()
		m.Handler().ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/metrics", nil))
		scrape := strings.ReplaceAll(answer.Body.String(), `layer="db",layer_namespace="team"`, "")
		for _, line := range c.has {
			if !strings.Contains(scrape, "\nplanstore_layer_"+line+"\n") {
				t.Errorf("%s: there is no %s", name, line)
			}
		}
		for _, start := range c.lacks {
			if strings.Contains(scrape, "\nplanstore_layer_"+start) {
				t.Errorf("%s: there is a %s", name, start)
			}
		}
	}
}
