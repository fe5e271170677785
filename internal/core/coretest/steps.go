package coretest

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/core"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/maintenance"
	"github.com/planstore/planstore/internal/redact"
	"github.com/planstore/planstore/internal/retention"
	"github.com/planstore/planstore/internal/units"
	"github.com/planstore/planstore/internal/views"
	"github.com/planstore/planstore/pkg/api"
)

func KeylessWorld(t *testing.T) *World {
	w := NewWorld(t)
	w.Keyless = true
	w.Core = w.Replica(envelope.Format{}, nil)
	return w
}

func (w *World) WantLatestPlan(s *core.Core, run string) {
	w.T.Helper()
	if got, err := Latest(w.T.Context(), s, w.Layer, artifact.PlanBin); got != "PK\x03\x04"+run {
		w.T.Errorf("the latest plan is %q, %v; want that of %s", got, err, run)
	}
}

func KeyOf(path string) blob.Key { return Must(blob.Prefix{}.ParseKey(path)) }

func (w *World) GC(s *core.Core, p retention.Policy) api.Totals {
	w.T.Helper()
	job := new(maintenance.Job)
	if err := s.Maintenance.GC(w.T.Context(), job, p); err != nil {
		w.T.Error(err)
	}
	return job.Totals()
}

// PlanWithSecret marks secret in one attribute, and copies it unmarked to another.
func PlanWithSecret(secret string) string {
	return fmt.Sprintf(`{"format_version":"1.2","terraform_version":"1.11.5","planned_values":{"root_module":{}},"resource_changes":[`+
		`{"address":"a.b","mode":"managed","type":"a","name":"b","change":{"actions":["create"],"before":null,`+
		`"after":{"marked":%[1]q,"copy":%[1]q},"after_sensitive":{"marked":true}}}]}`, secret)
}

// Between runs other in the middle of op, before each of its store calls in turn.
func Between(t *testing.T, setUp func(*World), op func(*World, *core.Core), other, check func(*World)) {
	t.Helper()
	for n, reached := int64(1), true; reached; n++ {
		w := NewWorld(t)
		setUp(w)
		var calls atomic.Int64
		op(w, w.Replica(envelope.Format{}, func(_ context.Context, _, _ string, call func() error) error {
			if calls.Add(1) == n {
				other(w)
			}
			return call()
		}))
		reached = calls.Load() >= n
		if reached {
			check(w)
		}
	}
}

func (w *World) LiveID() artifact.ID { return w.ID("live", 0, artifact.RunLog) }

func ReadLog(ctx context.Context, s *core.Core, id artifact.ID) (string, error) {
	log, err := s.Logs.Open(ctx, id)
	if err != nil {
		return "", err
	}
	defer log.Close()
	text, err := io.ReadAll(log)
	return string(text), err
}

func (w *World) Record(run string, attempt int, record api.Record) api.Record {
	w.T.Helper()
	w.Pass(time.Millisecond)
	return Must(w.Store.PutRecord(w.T.Context(), w.Run(run), attempt, record))
}

func DigestsOf(planJSON string) map[api.Artifact]string {
	return map[api.Artifact]string{
		api.PlanJSON: fmt.Sprintf("%x", sha256.Sum256([]byte(planJSON))), api.PlanBin: fmt.Sprintf("%x", sha256.Sum256([]byte("PK"+planJSON))),
	}
}

// Upload stores a plan as Burrito would, an hour after the last run.
func (w *World) Upload(run string, attempt int, planJSON string) {
	w.T.Helper()
	w.Pass(time.Hour)
	w.Put(w.Core, w.ID(run, attempt, artifact.PlanJSON), planJSON)
	w.Put(w.Core, w.ID(run, attempt, artifact.ShortDiff), "diff of "+run)
	w.Put(w.Core, w.ID(run, attempt, artifact.PlanBin), "PK"+planJSON)
}

// Push is upload with a record.
func (w *World) Push(run, planJSON string, speculative bool) {
	w.T.Helper()
	w.Upload(run, 0, planJSON)
	w.Record(run, 0, api.Record{Action: api.KindPlan, State: api.Succeeded, Speculative: speculative, SHA256: DigestsOf(planJSON)})
}

func ApplyOf(plan string, state api.RunState) api.Record {
	return api.Record{Action: api.KindApply, State: state, Plan: &api.PlanSource{Run: plan}}
}

func (w *World) Apply(run, plan string, state api.RunState) {
	w.T.Helper()
	w.Pass(time.Hour)
	w.Record(run, 0, ApplyOf(plan, state))
}

func (w *World) Status(s *core.Core) api.LayerStatus {
	w.T.Helper()
	return *Must(s.Views.LayerStatus(w.T.Context(), w.Layer, api.AllLayers))
}

func (w *World) WantState(state api.LayerState, plan string) api.LayerStatus {
	w.T.Helper()
	got := w.Status(w.Core)
	if got.State != state || (got.Plan == nil) != (plan == "") || plan != "" && got.Plan.Run != plan {
		w.T.Errorf("the state is %s with plan %+v (%s); want %s with %q", got.State, got.Plan, got.Error, state, plan)
	}
	return got
}

// Masked returns what is left of text when it is masked as a run's log, and the doubt about that.
func (w *World) Masked(run, text string) (left, doubt string) {
	w.T.Helper()
	m := Must(w.Views.Masking(w.T.Context(), w.ID(run, 0, artifact.RunLog)))
	defer m.Close()
	var out strings.Builder
	if err := redact.Mask(&out, strings.NewReader(text), m.Secrets); err != nil {
		w.T.Fatal(err)
	}
	return strings.Join(strings.Fields(strings.ReplaceAll(out.String(), "(sensitive)", "")), " "), m.Doubt
}

var Sealed = envelope.Format{Compressed: true, Cipher: envelope.Age}

func (w *World) Rewrite(s *core.Core, dryRun bool) api.Totals {
	w.T.Helper()
	job := &maintenance.Job{DryRun: dryRun}
	if err := s.Maintenance.Rewrite(w.T.Context(), job, units.Day); err != nil {
		w.T.Fatal(err)
	}
	return job.Totals()
}

// Search returns each hit as RUN:ADDRESS, with a star if it was applied, and then each gap as RUN?.
func Search(ctx context.Context, s *core.Core, q views.Query, limit int) (string, error) {
	var hits, gaps []string
	q.Namespace = TestNamespace
	for p := (views.Paging{Limit: limit}); ; {
		page, err := s.Views.Search(ctx, q, p)
		for _, hit := range page.Items {
			hits = append(hits, hit.Run+":"+hit.Address+map[bool]string{true: "*"}[hit.Applied])
		}
		for _, gap := range page.Gaps {
			gaps = append(gaps, gap.Run+"?")
		}
		p.Cursor = page.NextCursor
		if err != nil || p.Cursor == "" {
			return strings.Join(slices.Concat(hits, gaps), " "), err
		}
	}
}

func (w *World) WantHits(s *core.Core, q views.Query, want string) {
	w.T.Helper()
	for _, limit := range []int{1000, 1, 2} {
		if got := Must(Search(w.T.Context(), s, q, limit)); got != want {
			w.T.Errorf("%+v by pages of %d gives\n%s\nwant\n%s", q, limit, got, want)
		}
	}
}

func PlanChanging(actions string, addresses ...string) string {
	var changes []string
	for _, address := range addresses {
		changes = append(changes, fmt.Sprintf(`{"address":%q,"mode":"managed","change":{"actions":[%s],"before":{},"after":{}}}`, address, actions))
	}
	return `{"format_version":"1.2","terraform_version":"1.11.5","planned_values":{},"resource_changes":[` + strings.Join(changes, ",") + `]}`
}

// Plan stores an attempt as `planstore plan` does, a minute after the last run.
func (w *World) Plan(run string, attempt int, planJSON string) {
	w.T.Helper()
	w.Pass(time.Minute)
	w.Record(run, attempt, api.Record{Action: api.KindPlan, State: api.Running})
	w.Put(w.Core, w.ID(run, attempt, artifact.PlanJSON), planJSON)
	w.Put(w.Core, w.ID(run, attempt, artifact.ShortDiff), "diff of "+run)
	w.Put(w.Core, w.ID(run, attempt, artifact.PlanBin), "PK"+planJSON)
	w.Record(run, attempt, api.Record{Action: api.KindPlan, State: api.Succeeded, SHA256: DigestsOf(planJSON)})
}

// Timeline words the layer's attempts, newest first.
func (w *World) Timeline(s *core.Core, f views.TimelineFilter) string {
	w.T.Helper()
	var lines []string
	for _, item := range Must(ListTimeline(w.T.Context(), s, f, 2)) {
		line := fmt.Sprint(item.Run, "/", item.Attempt, " ", item.State, " ", item.Action, " ", item.Standing)
		if item.Plan != nil {
			line += fmt.Sprint(" of ", item.Plan.Run, "/", item.Plan.Attempt)
		}
		if item.Counts != nil {
			line += fmt.Sprint(" -", item.Destroy)
		}
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	return strings.Join(lines, "; ")
}

// PlanBin returns a plan.bin that can be compared, made from a configuration.
func PlanBin(config string) string {
	var bin strings.Builder
	archive := zip.NewWriter(&bin)
	Must(archive.Create("tfplan"))
	Must(io.WriteString(Must(archive.Create("tfconfig/m-/main.tf")), config))
	Must(0, archive.Close())
	return bin.String()
}

// Load stores the objects of a sample, which has a line of JSON for each, at their own times.
func (w *World) Load(path string) {
	w.T.Helper()
	for line := range bytes.Lines(Must(os.ReadFile(path))) {
		var o SampleObject
		Must(0, json.Unmarshal(line, &o))
		w.Clock.Store(o.Stored.UnixNano())
		Must(0, w.Memory.Put(w.T.Context(), KeyOf(o.Key), blob.BytesBody([]byte(o.Body)), o.Meta))
	}
}

// A SampleObject is one line of a sample.
type SampleObject struct {
	Key, Meta, Body string
	Stored          time.Time
}
