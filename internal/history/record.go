package history

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"reflect"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/cache"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/pkg/api"
)

const (
	recordFormat = 1
	// maxStoredRecord leaves room for JSON's escapes, and for what the server adds.
	maxStoredRecord = 8 * api.MaxRecord
)

// A storedRecord is the content of record.json. Fields may be added, and never changed.
type storedRecord struct {
	Format      int               `json:"format"`
	Action      string            `json:"action"`
	State       string            `json:"state"`
	ExitCode    *int              `json:"exitCode,omitempty"`
	PlanRun     string            `json:"planRun,omitempty"`
	PlanAttempt int               `json:"planAttempt,omitempty"`
	Speculative bool              `json:"speculative,omitempty"`
	BinSHA256   string            `json:"binSHA256,omitempty"`
	JSONSHA256  string            `json:"jsonSHA256,omitempty"`
	Tool        string            `json:"tool,omitempty"`
	Workspace   string            `json:"workspace,omitempty"`
	Mocked      bool              `json:"mocked,omitempty"`
	Cancelled   bool              `json:"cancelled,omitempty"`
	Commit      string            `json:"commit,omitempty"`
	Branch      string            `json:"branch,omitempty"`
	URL         string            `json:"url,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	By          string            `json:"by,omitempty"`
	Actor       string            `json:"actor,omitempty"`
	Repository  string            `json:"repository,omitempty"`
	Pod         string            `json:"pod,omitempty"`
	Job         string            `json:"job,omitempty"`
	Claim       string            `json:"claim,omitempty"`
	Started     time.Time         `json:"started"`
	Finished    time.Time         `json:"finished,omitzero"`
	// First is set if its attempt held nothing when it began.
	First bool `json:"first,omitempty"`
	// Refused turns State, which is then failed, into refused.
	Refused bool `json:"refused,omitempty"`
	// Heard is when the runner sent it.
	Heard time.Time `json:"heard"`
}

// EncodeRecord returns the stored form of a record for one of the run's attempts, which arrived at heard.
func (r *Run) EncodeRecord(attempt int, record api.Record, heard time.Time) ([]byte, error) {
	stored := storeRecord(record, heard)
	old := r.records[attempt]
	stored.First = r.Files.Of(attempt) == 0 || old.first && old.Started.Equal(record.Started)
	return json.Marshal(stored)
}

func storeRecord(r api.Record, heard time.Time) *storedRecord {
	s := &storedRecord{
		Format: recordFormat, Action: string(r.Action), State: string(r.State), ExitCode: r.ExitCode, Speculative: r.Speculative,
		BinSHA256: r.SHA256[api.PlanBin], JSONSHA256: r.SHA256[api.PlanJSON],
		Commit: r.Commit, Branch: r.Branch, URL: r.URL, Labels: r.Labels,
		Tool: r.Tool, Workspace: r.Workspace, Mocked: r.Mocked, Cancelled: r.Cancelled,
		By: r.By, Actor: r.Actor, Repository: r.Repository, Pod: r.Pod, Started: r.Started, Finished: r.Finished, Heard: heard.UTC(),
		Job: r.Job, Claim: r.Claim,
	}
	if r.Plan != nil {
		s.PlanRun, s.PlanAttempt = r.Plan.Run, r.Plan.Attempt
	}
	if r.State == api.Refused {
		s.State = string(api.Failed)
		s.Refused = true
	}
	return s
}

func (s *storedRecord) decode() *api.Record {
	r := &api.Record{
		Action: api.Kind(s.Action), State: api.RunState(s.State), ExitCode: s.ExitCode, Speculative: s.Speculative,
		Commit: s.Commit, Branch: s.Branch, URL: s.URL, Labels: s.Labels,
		Tool: s.Tool, Workspace: s.Workspace, Mocked: s.Mocked, Cancelled: s.Cancelled,
		By: s.By, Actor: s.Actor, Repository: s.Repository, Pod: s.Pod, Started: s.Started, Finished: s.Finished,
		Job: s.Job, Claim: s.Claim,
	}
	if s.Refused {
		r.State = api.Refused
	}
	if s.PlanRun != "" {
		r.Plan = &api.PlanSource{Run: s.PlanRun, Attempt: s.PlanAttempt}
	}
	for name, digest := range map[api.Artifact]string{api.PlanBin: s.BinSHA256, api.PlanJSON: s.JSONSHA256} {
		if digest != "" && r.SHA256 == nil {
			r.SHA256 = map[api.Artifact]string{}
		}
		if digest != "" {
			r.SHA256[name] = digest
		}
	}
	return r
}

// Unfinished reports whether a record, which may be nil, is running or lost.
func Unfinished(r *api.Record) bool {
	return r != nil && (r.State == api.Running || r.State == api.Lost)
}

// recordSize is about how much memory r, which may be nil, takes.
func recordSize(r *api.Record) (size int) {
	if r == nil {
		return 0
	}
	for key, value := range r.Labels {
		size += len(key) + len(value)
	}
	return size + 2*cache.Overhead + len(r.URL)
}

// readRecord reads a record that a listing of files has just shown.
func (x *Index) readRecord(ctx context.Context, f File, files Files) (attemptRecord, error) {
	if cached, ok := x.records.Get(f.ID, f.Version); ok {
		// Lost is not taken from memory: a listing beside the attempt's end can show
		// the old record, and neither pieces nor a run.log.
		if record, err := x.withLiveness(ctx, cached, f.Attempt, files); err != nil || record.State != api.Lost {
			return record, err
		}
	}
	o, err := x.objects.Open(ctx, f.ID)
	if err != nil {
		return attemptRecord{}, err
	}
	defer o.Close()
	text, err := io.ReadAll(io.LimitReader(o, maxStoredRecord))
	if err != nil {
		return attemptRecord{}, err
	}
	stored := new(storedRecord)
	if json.Unmarshal(text, stored) != nil || stored.Format != recordFormat {
		return attemptRecord{}, fmt.Errorf("%s %w, or is from a newer planstore; send the record again, or upgrade this one", f.Key(), envelope.ErrDamaged)
	}
	x.records.Set(f.ID, o.Stored.Version, stored, int(o.Size))
	return x.withLiveness(ctx, stored, f.Attempt, files)
}

// withLiveness decodes a record, as lost if its running attempt has been silent for too long.
func (x *Index) withLiveness(ctx context.Context, stored *storedRecord, attempt int, files Files) (attemptRecord, error) {
	record := attemptRecord{Record: stored.decode(), heard: stored.Heard, first: stored.First}
	if record.State != api.Running {
		return record, nil
	}
	for _, f := range files.ofAttempt(attempt) {
		if f.Piece.End > 0 {
			record.heard = later(record.heard, time.Unix(0, f.Piece.UnixNano).UTC())
		}
	}
	if x.now().Sub(record.heard) <= x.lostAfter {
		return record, nil
	}
	logged, err := x.written(ctx, files, attempt, artifact.RunLog.Set(), true)
	record.heard = later(record.heard, logged)
	if x.now().Sub(record.heard) > x.lostAfter {
		record.State = api.Lost
	}
	return record, err
}

// SameRecord reports whether a record that is sent says the same as one that is stored.
func SameRecord(sent, stored api.Record) bool {
	if stored.State == api.Lost {
		stored.State = api.Running
	}
	sent.Started, sent.Finished = stored.Started, stored.Finished
	return reflect.DeepEqual(sent, stored)
}
