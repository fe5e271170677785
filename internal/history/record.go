package history

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/planstore/planstore/internal/artifact"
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
	// Heard is when the runner sent it.
	Heard time.Time `json:"heard"`
}

// EncodeRecord returns the stored form of a record that arrived at heard.
func EncodeRecord(r api.Record, heard time.Time) ([]byte, error) {
	s := storedRecord{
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
	return json.Marshal(s)
}

func (s *storedRecord) decode() *api.Record {
	r := &api.Record{
		Action: api.Kind(s.Action), State: api.RunState(s.State), ExitCode: s.ExitCode, Speculative: s.Speculative,
		Commit: s.Commit, Branch: s.Branch, URL: s.URL, Labels: s.Labels,
		Tool: s.Tool, Workspace: s.Workspace, Mocked: s.Mocked, Cancelled: s.Cancelled,
		By: s.By, Actor: s.Actor, Repository: s.Repository, Pod: s.Pod, Started: s.Started, Finished: s.Finished,
		Job: s.Job, Claim: s.Claim,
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

type cachedRecord struct {
	*storedRecord
	version string
	size    int64
}

// readRecord reads a record that a listing of files has just shown.
func (x *Index) readRecord(ctx context.Context, f File, files Files) (*api.Record, error) {
	if cached, ok := x.records.GetIfPresent(f.ID); ok && cached.version == f.Version {
		// Lost is not taken from memory: a listing beside the attempt's end can show
		// the old record, and neither pieces nor a run.log.
		if record, err := x.withLiveness(ctx, cached.storedRecord, f.Attempt, files); err != nil || record.State != api.Lost {
			return record, err
		}
	}
	o, err := x.objects.Open(ctx, f.ID)
	if err != nil {
		return nil, err
	}
	defer o.Close()
	text, err := io.ReadAll(io.LimitReader(o, maxStoredRecord))
	if err != nil {
		return nil, err
	}
	stored := new(storedRecord)
	if json.Unmarshal(text, stored) != nil || stored.Format != recordFormat {
		return nil, fmt.Errorf("%s %w, or is from a newer planstore; send the record again, or upgrade this one", f.Key(), envelope.ErrDamaged)
	}
	x.records.Set(f.ID, cachedRecord{stored, o.Stored.Version, o.Size})
	return x.withLiveness(ctx, stored, f.Attempt, files)
}

// withLiveness decodes a record, as lost if its running attempt has been silent for too long.
func (x *Index) withLiveness(ctx context.Context, stored *storedRecord, attempt int, files Files) (*api.Record, error) {
	record := stored.decode()
	silent := func(since time.Time) bool { return x.now().Sub(since) > x.lostAfter }
	appended := func(p File) bool {
		return p.Attempt == attempt && p.Piece.End > 0 && !silent(time.Unix(0, p.Piece.UnixNano))
	}
	if record.State != api.Running || !silent(stored.Heard) || slices.ContainsFunc(files, appended) {
		return record, nil
	}
	logged, err := x.written(ctx, files, attempt, artifact.RunLog.Set(), true)
	if err == nil && silent(logged) {
		record.State = api.Lost
	}
	return record, err
}
