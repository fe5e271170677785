package views

import (
	"context"
	"encoding/hex"
	"errors"
	"math"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/internal/plan"
	"github.com/planstore/planstore/pkg/api"
)

// smallSummary is the largest that is read without waiting for room.
const smallSummary = 128 << 10

// notAPlanError brings a kept plan.ErrNotAPlan back.
type notAPlanError string

func (e notAPlanError) Error() string { return string(e) }
func (e notAPlanError) Unwrap() error { return plan.ErrNotAPlan }

// Summary summarises an attempt's plan and passes the result to use, which
// should neither keep it nor wait for a caller.
func (v *Views) Summary(ctx context.Context, r *history.Run, attempt int, use func(*api.Summary) error) error {
	f, ok := r.Files.Find(attempt, artifact.PlanJSON)
	if !ok {
		return object.NotFound(r.ID(attempt, artifact.PlanJSON))
	}
	record, err := r.Record(attempt)
	if err != nil {
		return err
	}
	replaced, err := v.differs(ctx, r, attempt, record)
	if err != nil {
		return err
	}
	return v.summarize(ctx, f.ID, f.Version, true, func(kept *keptSummary) error {
		if kept.Summary == nil {
			return notAPlanError(kept.NotAPlan)
		}
		summary := kept.Summary.summary()
		summary.PlanSource = sourceOf(f.ID)
		if record != nil {
			summary.SHA256, summary.Replaced = record.SHA256[api.PlanBin], replaced
		}
		return use(summary)
	})
}

// differs reports whether an attempt's plan is known not to be the one whose
// digests a record, which may be nil, has.
func (v *Views) differs(ctx context.Context, r *history.Run, attempt int, record *api.Record) (bool, error) {
	for _, name := range []artifact.Name{artifact.PlanBin, artifact.PlanJSON} {
		if record == nil || record.SHA256[api.Artifact(name.String())] == "" {
			continue
		}
		f, ok := r.Files.Find(attempt, name)
		if !ok {
			return true, nil
		}
		h, err := v.index.Header(ctx, f)
		if errors.Is(err, object.ErrNotFound) {
			return true, nil
		} else if err != nil {
			return false, err
		}
		if h.SHA256 != nil && hex.EncodeToString(h.SHA256) != record.SHA256[api.Artifact(name.String())] {
			return true, nil
		}
	}
	return false, nil
}

func sourceOf(id artifact.ID) api.PlanSource {
	return api.PlanSource{Run: id.Run.Name(), Attempt: id.Attempt}
}

// summarize passes to use the kept summary of that version of a plan, or else
// parses the plan and, if store is set, stores the result for every replica.
func (v *Views) summarize(ctx context.Context, id artifact.ID, version string, store bool, use func(*keptSummary) error) error {
	kept, tooLarge := v.readSummary(ctx, id, version, smallSummary)
	if kept != nil {
		return use(kept)
	}
	sources, err := v.sources(ctx, id)
	if err != nil {
		return err
	}
	source := sources[0]
	// A replica that only decrypts must not leave part of an encrypted plan in clear.
	store = store && (source.header.Format.Cipher == envelope.Clear || v.objects.Codec.Format().Cipher != envelope.Clear)
	finish := func() error {
		if store {
			v.writeSummary(ctx, id, kept)
		}
		return use(kept)
	}
	large := source.header.Size > smallPlan
	err = parse(ctx, sources, func(plans []plan.Source) error {
		// It may have been made while this call waited for room.
		if tooLarge || large {
			kept, _ = v.readSummary(ctx, id, source.header.Stored.Version, math.MaxInt64)
			if kept != nil {
				store = false
			}
		}
		if kept == nil {
			summary, err := plan.Summarize(ctx, plans[0])
			if err = source.damageOr(err); errors.Is(err, plan.ErrNotAPlan) {
				kept = &keptSummary{Rules: plan.SummaryRules, PlanVersion: source.header.Stored.Version, NotAPlan: err.Error()}
			} else if err != nil {
				return err
			} else {
				kept = keep(source.header.Stored.Version, summary)
			}
		}
		if large {
			return finish() // only the room bounds how many of these are in memory
		}
		return nil
	})
	if err != nil || large {
		return err
	}
	return finish()
}

// readSummary returns nil for a summary that is absent, stale, unreadable or
// over limit bytes. The plan is the truth, and can be parsed again.
func (v *Views) readSummary(ctx context.Context, id artifact.ID, version string, limit int64) (_ *keptSummary, tooLarge bool) {
	o := v.objects.OpenDerived(ctx, id.Run.SummaryKey(id.Attempt))
	if o == nil {
		return nil, false
	}
	defer o.Close()
	var kept keptSummary
	if o.Size > limit || kept.read(o) != nil || kept.Rules != plan.SummaryRules || kept.PlanVersion != version {
		return nil, o.Size > limit
	}
	return &kept, false
}

func (v *Views) writeSummary(ctx context.Context, id artifact.ID, kept *keptSummary) {
	// Once it may be stored, a caller who hangs up must not skip the check below.
	ctx = context.WithoutCancel(ctx)
	key := id.Run.SummaryKey(id.Attempt)
	err := v.objects.PutFrom(ctx, key, v.index.Stamp(), kept.write)
	if err == nil {
		// The run may have been deleted while its plan was parsed; see history.Index.forget.
		if _, err = v.objects.Blobs.Stat(ctx, id.Key()); errors.Is(err, blob.ErrNotFound) {
			err = v.objects.Blobs.Delete(ctx, key)
		}
	}
	if err != nil {
		v.log.WarnContext(ctx, "cannot keep a summary; the plan will be parsed again", "plan", id.String(), "error", err)
	}
}
