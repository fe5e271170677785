package maintenance

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/internal/parallel"
	"github.com/planstore/planstore/pkg/api"
)

// Verify reads every artifact, record, piece of a log and bundle to its end, and
// reports what it finds wrong. It writes nothing.
func (m *Maintainer) Verify(ctx context.Context, job *Job) error {
	v := &verifier{m: m, job: job, suspects: map[artifact.ID]suspect{}}
	if err := m.eachLayer(ctx, job, func(layer artifact.Layer) error { return v.layer(ctx, layer) }); err != nil {
		return err
	}
	if err := v.confirmMismatches(ctx); err != nil {
		return err
	}
	if err := m.eachRepository(ctx, job, func(repo artifact.Repository) error { return v.repository(ctx, repo) }); err != nil {
		return err
	}
	v.warnIfEmpty()
	return nil
}

type verifier struct {
	m   *Maintainer
	job *Job

	mu       sync.Mutex
	suspects map[artifact.ID]suspect
}

// A run that is being uploaded again or deleted disagrees with its record for a
// moment, so a mismatch counts only if it is still there after settleTime.
const settleTime = 5 * time.Second

// A suspect is a file that did not match a record.
type suspect struct {
	file   artifact.ID
	seen   pairVersions
	reason string
}

// suspect notes one of a run's files once, however many records name it.
func (v *verifier) suspect(files history.Files, file artifact.ID, reason string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.suspects[file] = suspect{file, versionsOf(files, file), reason}
}

// pairVersions are those of a file and its record, and empty for what is absent.
// held tells whether an attempt with no record is being deleted.
type pairVersions struct {
	file, record string
	held         bool
}

func versionsOf(files history.Files, id artifact.ID) pairVersions {
	file, _ := files.Find(id.Attempt, id.Name)
	record, _ := files.Find(id.Attempt, artifact.Record)
	return pairVersions{file.Version, record.Version, files.Of(id.Attempt).HasAny(artifact.Anything)}
}

func (v *verifier) found(finding api.Finding, path, reason string) {
	v.job.count(func(t *api.Totals) {
		switch finding {
		case api.FindingDamaged:
			t.Damaged++
		case api.FindingUndecryptable:
			t.Undecryptable++
		case api.FindingUnencrypted:
			t.Unencrypted++
		case api.FindingMismatch:
			t.Mismatched++
		case api.FindingNoDigest:
			t.NoDigest++
		case api.FindingUnlisted:
			t.Unlisted++
		}
	})
	v.job.report(api.Event{Type: api.EventFinding, Finding: finding, Path: path, Reason: reason})
}

func (v *verifier) layer(ctx context.Context, layer artifact.Layer) error {
	scan, err := v.m.index.ScanLayer(ctx, layer)
	if err != nil {
		return err
	}
	err = parallel.Each(ctx, scan.Runs, func(ctx context.Context, _ int, r *history.RunScan) error {
		if r.Objects == 0 {
			return nil
		}
		v.job.count(func(t *api.Totals) { t.Runs++ })
		return v.run(ctx, scan.Run(r))
	})
	if err != nil {
		return err
	}
	if err := v.reviews(ctx, layer); err != nil {
		return err
	}
	return v.history(ctx, scan)
}

// history reports the runs that have no place. A layer that was never imported
// lacks none, since its first reader imports it.
func (v *verifier) history(ctx context.Context, scan *history.LayerScan) error {
	unlisted := func(scan *history.LayerScan) (names []string) {
		for _, r := range scan.Unlisted() {
			if scan.Complete {
				names = append(names, r.Name)
			}
		}
		return names
	}
	before := unlisted(scan)
	if len(before) == 0 {
		return nil
	}
	// An upload that was under way during the first scan has its entry by now.
	again, err := v.m.index.ScanLayer(ctx, scan.Layer)
	if err != nil {
		return err
	}
	slices.Sort(before)
	for _, name := range unlisted(again) {
		if _, twice := slices.BinarySearch(before, name); twice {
			v.found(api.FindingUnlisted, scan.Layer.In(artifact.Layers).String()+name, "history lacks it, so latest passes over it; run `planstore reindex`")
		}
	}
	return nil
}

func (v *verifier) run(ctx context.Context, name artifact.Run) error {
	run, err := v.m.index.Load(ctx, name)
	if err != nil {
		return err
	}
	files := run.Files.Distinct()
	sums := map[artifact.ID][]byte{}
	for _, f := range files {
		if sums[f.ID], err = v.object(ctx, f.ID); err != nil {
			return err
		}
	}
	for _, f := range files {
		if f.Name == artifact.Record && sums[f.ID] != nil {
			if err := v.record(ctx, run, f.ID, sums); err != nil {
				return err
			}
		}
	}
	return nil
}

// record checks an attempt against its record, whose own bytes are intact. sums
// has the SHA-256 of each file of the run, which is nil if it could not be read.
func (v *verifier) record(ctx context.Context, run *history.Run, id artifact.ID, sums map[artifact.ID][]byte) error {
	record, err := run.Record(id.Attempt)
	if errors.Is(err, envelope.ErrDamaged) {
		v.found(api.FindingDamaged, id.Key().String(), causeOf(id.Key().String(), err))
	}
	if record == nil {
		return nil
	}
	if err := v.liveLog(ctx, run, id.Attempt, sums); err != nil {
		return err
	}
	if history.Unfinished(record) {
		return nil
	}
	v.goneLog(run, id.Attempt, record)
	if record.Plan != nil {
		return v.gonePlan(ctx, id, record)
	}
	if record.Action != api.KindPlan {
		return nil // an apply's digests are of another run's files
	}
	for _, name := range []artifact.Name{artifact.PlanBin, artifact.PlanJSON} {
		file := run.ID(id.Attempt, name)
		want := record.SHA256[api.Artifact(name.String())]
		sum, listed := sums[file]
		var reason string
		switch {
		case want != "" && !listed:
			reason = "it is absent, though its record has a digest for it"
		case want != "" && sum != nil && hex.EncodeToString(sum) != want:
			reason = fmt.Sprintf("its SHA-256 is %x, and its record says %s", sum, want)
		default:
			continue
		}
		v.suspect(run.Files, file, reason+"; plan again, or restore it from a backup")
	}
	return nil
}

func (v *verifier) confirmMismatches(ctx context.Context) error {
	if len(v.suspects) == 0 {
		return nil
	}
	select {
	case <-time.After(settleTime):
	case <-ctx.Done():
		return ctx.Err()
	}
	return parallel.Each(ctx, slices.Collect(maps.Values(v.suspects)), func(ctx context.Context, _ int, s suspect) error {
		path := s.file.Key().String()
		now, err := v.m.index.ListRun(ctx, s.file.Run)
		if err == nil && versionsOf(now, s.file) == s.seen {
			v.found(api.FindingMismatch, path, s.reason)
		}
		return v.m.reportFailure(ctx, v.job, path, err)
	})
}

// liveLog reports a gap between the pieces of a log, each of which may be intact.
func (v *verifier) liveLog(ctx context.Context, run *history.Run, attempt int, sums map[artifact.ID][]byte) error {
	id := run.ID(attempt, artifact.RunLog)
	sum, sealed := sums[id]
	reported := sealed && sum == nil
	if reported || !run.Files.Of(attempt).Has(artifact.LogPiece) {
		return nil
	}
	log, err := v.m.logs.Open(ctx, id)
	switch {
	case err == nil:
		return log.Close()
	case errors.Is(err, envelope.ErrDamaged):
		v.found(api.FindingDamaged, id.Key().String(), causeOf(id.String(), err))
	case !errors.Is(err, object.ErrNotFound):
		return err
	}
	return nil
}

func (v *verifier) repository(ctx context.Context, repo artifact.Repository) error {
	var bundles []artifact.Bundle
	seen := map[artifact.Bundle]bool{} // one may be listed with and without a leading slash
	err := v.m.objects.Walk(ctx, repo.Prefix(), func(e blob.Entry) {
		if b, ok := repo.ParseBundle(e.Name); ok && !seen[b] {
			seen[b] = true
			bundles = append(bundles, b)
		}
	})
	if err != nil {
		return err
	}
	return parallel.Each(ctx, bundles, func(ctx context.Context, _ int, b artifact.Bundle) error {
		v.job.count(func(t *api.Totals) { t.Bundles++ })
		_, err := v.object(ctx, b)
		return err
	})
}

// object reads one object and reports on it. It returns its SHA-256, which is
// nil if it could not be read, and an error only if the job should stop.
func (v *verifier) object(ctx context.Context, at object.Address) (sum []byte, err error) {
	path := at.Key().String()
	sum, stored, err := v.read(ctx, at.Key())
	switch {
	case errors.Is(err, blob.ErrNotFound), errors.Is(err, envelope.ErrReplaced):
		return nil, nil
	case errors.Is(err, envelope.ErrDamaged):
		v.found(api.FindingDamaged, path, causeOf(path, err))
	case errors.Is(err, envelope.ErrUndecryptable):
		v.found(api.FindingUndecryptable, path, causeOf(path, err))
	case err != nil:
		return nil, v.m.reportFailure(ctx, v.job, path, err)
	case v.m.objects.RequireEncryption && stored.Format.Cipher == envelope.Clear:
		v.found(api.FindingUnencrypted, path, "it is stored in clear, which --require-encryption refuses; run `planstore rewrite`")
	case !stored.Stored.Described():
		v.found(api.FindingNoDigest, path, "damage to it would go unnoticed; `planstore rewrite --add-digests` gives it one")
	}
	v.job.count(func(t *api.Totals) {
		t.Objects++
		t.Bytes += stored.Stored.Size
	})
	return sum, nil
}

func (v *verifier) read(ctx context.Context, key blob.Key) (sum []byte, h envelope.Header, err error) {
	o, err := v.m.objects.Codec.Open(ctx, v.m.objects.Blobs, key)
	if err != nil {
		return nil, h, err
	}
	defer o.Close()
	digest := sha256.New()
	if _, err := io.Copy(digest, o); err != nil {
		return nil, o.Header, err
	}
	return digest.Sum(nil), o.Header, nil
}

// causeOf words an error about path for a line that has named path already.
func causeOf(path string, err error) string { return strings.Replace(err.Error(), path, "it", 1) }
