package core_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/planstore/planstore/internal/approval"
	. "github.com/planstore/planstore/internal/core/coretest"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/gate"
	"github.com/planstore/planstore/internal/maintenance"
	"github.com/planstore/planstore/internal/plan"
	"github.com/planstore/planstore/internal/views"
	"github.com/planstore/planstore/pkg/api"
)

// testdata/v2/bucket.jsonl is a layer with records, a live log, summaries, marks
// and an address index. Never regenerate it: it stands for users' buckets.
func TestStoredRecordsLogsAndDerivedObjectsOpen(t *testing.T) {
	w := KeylessWorld(t)
	w.Load("testdata/v2/bucket.jsonl")
	w.Clock.Store(time.Date(2026, 2, 1, 0, 0, 0, 0, time.UTC).UnixNano())
	s := w.Replica(envelope.Format{}, func(_ context.Context, op, name string, call func() error) error {
		// Summaries are made again once the rules change. Until then they must be what is used.
		if plan.SummaryRules == 2 && op == "get" && strings.HasSuffix(name, "plan.json") {
			t.Errorf("%s of %s", op, name)
		}
		return call()
	})

	status := w.Status(s)
	if status.State != api.StateLost || status.Plan.Run != "main-1" || status.Plan.Destroy != 1 || status.LastApply.Run != "live" {
		t.Errorf("got %+v with %+v", status, status.Plan)
	}
	const want = `{"action":"plan","state":"succeeded","exitCode":2,"sha256":{"plan.bin":"8edf11f60fe26fc0d2eac5f00c330d3e941027267b54a80d3fd7511402bf6864","plan.json":"d22ca9cea26424b9819b8b95071b890c2b85b8f187450bce789005869d71a875"},` +
		`"commit":"4f2a9c1d","branch":"main","url":"https://ci.example.com/1","labels":{"team":"a"},"by":"runner","pod":"pod-1",` +
		`"started":"2026-01-01T01:00:00.004Z","finished":"2026-01-01T01:00:00.004Z"}`
	if got := Must(json.Marshal(Must(Must(s.Index.Load(t.Context(), w.Run("main-1"))).Record(0)))); string(got) != want {
		t.Errorf("the record is\n%s", got)
	}
	if got, err := ReadLog(t.Context(), s, w.LiveID()); got != "abc" {
		t.Errorf("the live log is %q, %v", got, err)
	}
	if got, err := Search(t.Context(), s, views.Query{Address: "a.*"}, 10); got != "live:a.b pr-1:a.b main-1:a.b" {
		t.Errorf("the search gives %q, %v", got, err)
	}
}

// testdata/v3/bucket.jsonl is a protected layer with notes, checkpoints, a refused
// pod and each kind of event. Never regenerate it: it stands for users' buckets.
func TestStoredNotesCheckpointsAndApprovalsOpen(t *testing.T) {
	w := KeylessWorld(t)
	w.Protect = approval.Rules{{Layers: []string{"team/*"}, When: approval.Destroys, Approvals: 1, Expires: approval.DefaultExpires}}
	w.Load("testdata/v3/bucket.jsonl")
	w.Pass(time.Hour)
	s := w.Replica(envelope.Format{}, nil)

	if got := w.Status(s); got.State != api.StateFailed || got.Plan.Approval != api.Rejected || got.LastApply.Actor != "a-login" {
		t.Errorf("got %+v with %+v", got, got.Plan)
	}
	const want = "main/2 failed plan; main/1 succeeded plan current -1; deploy/0 succeeded apply of main/0 -1; pod/0 refused apply of main/0 -1; main/0 succeeded plan applied -1"
	if got := w.Timeline(s, views.TimelineFilter{Scope: views.Scope{Since: time.Date(2026, 1, 1, 17, 0, 30, 0, time.UTC)}}); got != want {
		t.Errorf("the timeline is\n%s", got)
	}
	apply := Must(ListTimeline(t.Context(), s, views.TimelineFilter{Action: api.KindApply}, 1))[0]
	const wantApply = `{"action":"apply","state":"succeeded","plan":{"run":"main","attempt":0},"tool":"tofu","workspace":"staging","cancelled":true,` +
		`"by":"job","actor":"a-login","repository":"example/infra"`
	if got := string(Must(json.Marshal(apply.Record))); !strings.HasPrefix(got, wantApply) || len(apply.Approvals) != 1 || apply.Approvals[0].Comment != "as agreed" {
		t.Errorf("the apply is %s, approved by %+v", got, apply.Approvals)
	}
	maker := gate.Person{Name: "maker", ID: "maker"}
	if got := Must(s.Gate.Approval(t.Context(), w.Layer, api.PlanSource{Run: "main"}, maker)); got.State != api.Rejected || got.Barred == "" || len(got.Reviews) != 2 {
		t.Errorf("got %+v", got)
	}
	job := new(maintenance.Job)
	if err := s.Maintenance.Verify(t.Context(), job); err != nil || job.Totals().Damaged+job.Totals().Failed > 0 {
		t.Errorf("verify gives %+v, %v", job.Totals(), err)
	}
}
