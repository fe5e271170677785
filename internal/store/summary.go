package store

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/plan"
	"github.com/planstore/planstore/pkg/client"
)

const (
	// maxParsers bounds the memory that parsing takes; parserWait bounds the queue.
	maxParsers = 2
	parserWait = 30 * time.Second

	// summaryRules goes up whenever package plan would summarise a plan
	// differently, which makes the kept summaries stale.
	summaryRules = 1
)

// A keptSummary is what parsing one version of a plan.json gave.
type keptSummary struct {
	Rules       int             `json:"rules"`
	PlanVersion string          `json:"planVersion"`
	Summary     *client.Summary `json:"summary,omitempty"`
	// NotAPlan is kept too, so that such a file is parsed only once.
	NotAPlan string `json:"notAPlan,omitempty"`
}

// notAPlanError brings a kept plan.ErrNotAPlan back.
type notAPlanError string

func (e notAPlanError) Error() string { return string(e) }
func (e notAPlanError) Unwrap() error { return plan.ErrNotAPlan }

// Summary summarises a plan.json.
func (s *Store) Summary(ctx context.Context, id artifact.ID) (*client.Summary, error) {
	h, err := s.Describe(ctx, id)
	if err != nil {
		return nil, err
	}
	kept, err := s.summarize(ctx, id, h.Stored.Version, true)
	if err != nil {
		return nil, err
	}
	if kept.Summary == nil {
		return nil, notAPlanError(kept.NotAPlan)
	}
	kept.Summary.PlanSource = sourceOf(id)
	return kept.Summary, nil
}

func sourceOf(id artifact.ID) client.PlanSource {
	return client.PlanSource{Run: id.Run.Name(), Attempt: id.Attempt}
}

// summarize returns the kept summary of that version of a plan, or else parses
// the plan and, if keep is set, stores the result for every replica.
func (s *Store) summarize(ctx context.Context, id artifact.ID, version string, keep bool) (*keptSummary, error) {
	key := id.Run.SummaryKey(id.Attempt)
	if kept := s.readSummary(ctx, key); kept != nil && kept.Rules == summaryRules && kept.PlanVersion == version {
		return kept, nil
	}

	release, err := s.takeParser(ctx)
	if err != nil {
		return nil, err
	}
	source := &planSource{ctx: ctx, store: s, id: id}
	summary, err := plan.Summarize(ctx, source.open)
	release()
	kept := &keptSummary{Rules: summaryRules, PlanVersion: source.version, Summary: summary}
	if err = source.blame(err); errors.Is(err, plan.ErrNotAPlan) {
		kept.Summary, kept.NotAPlan = nil, err.Error()
	} else if err != nil {
		return nil, err
	}

	if keep {
		if err := s.writeSummary(ctx, id, kept); err != nil {
			s.log.WarnContext(ctx, "cannot keep a summary; the plan will be parsed again", "key", key.String(), "error", err)
		}
	}
	return kept, nil
}

// readSummary returns nil for a summary that is absent, unreadable, or not
// protected as artifacts now are. The plan is the truth, and can be parsed again.
func (s *Store) readSummary(ctx context.Context, key blob.Key) *keptSummary {
	o, err := s.codec.Open(ctx, s.bucket, key)
	if err != nil {
		return nil
	}
	defer o.Close()
	if o.Format.Cipher != s.codec.Format().Cipher {
		return nil
	}
	var kept keptSummary
	if data, err := io.ReadAll(o); err != nil || json.Unmarshal(data, &kept) != nil {
		return nil
	}
	return &kept
}

func (s *Store) writeSummary(ctx context.Context, id artifact.ID, kept *keptSummary) error {
	data, err := json.Marshal(kept)
	if err != nil {
		return err
	}
	key := id.Run.SummaryKey(id.Attempt)
	if _, err := s.putObject(ctx, key, Upload{Body: bytes.NewReader(data), Size: int64(len(data))}); err != nil {
		return err
	}
	// The run may have been deleted while its plan was parsed.
	if _, err := s.bucket.Stat(ctx, id.Key()); !errors.Is(err, blob.ErrNotFound) {
		return err
	}
	return s.bucket.Delete(ctx, key)
}

// A verdict is the part of a summary that status and gc need.
type verdict struct {
	version             string
	counts              client.Counts
	hasChanges, errored bool
	notAPlan            string
}

// verdictOn returns the verdict on the version of a plan.json that the store has just shown.
func (s *Store) verdictOn(ctx context.Context, id artifact.ID, version string, keep bool) (verdict, error) {
	if v, ok := s.verdicts.GetIfPresent(id); ok && v.version == version {
		return v, nil
	}
	kept, err := s.summarize(ctx, id, version, keep)
	if err != nil {
		return verdict{}, err
	}
	v := verdict{version: kept.PlanVersion, notAPlan: kept.NotAPlan}
	if kept.Summary != nil {
		v.counts, v.hasChanges, v.errored = kept.Summary.Counts, kept.Summary.HasChanges, kept.Summary.Errored
	}
	if keep {
		s.verdicts.Set(id, v)
	}
	return v, nil
}

// takeParser waits for a turn to parse. release may be called more than once.
func (s *Store) takeParser(ctx context.Context) (release func(), err error) {
	timer := time.NewTimer(parserWait)
	defer timer.Stop()
	select {
	case s.parsers <- struct{}{}:
		return sync.OnceFunc(func() { <-s.parsers }), nil
	case <-timer.C:
		return nil, ErrBusy
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// A planSource gives the parser the same version of a plan each time. Secrets
// found in one version must never be what masks another.
type planSource struct {
	ctx     context.Context
	store   *Store
	id      artifact.ID
	version string
}

func (p *planSource) open() (io.ReadCloser, error) {
	o, err := p.store.Open(p.ctx, p.id)
	if err != nil {
		return nil, err
	}
	if p.version != "" && p.version != o.Stored.Version {
		o.Close()
		return nil, fmt.Errorf("%s %w; try again", p.id, envelope.ErrReplaced)
	}
	p.version = o.Stored.Version
	// A small plan is checked whole before the parser sees any of it.
	if err := p.store.Preload(o); err != nil {
		o.Close()
		return nil, err
	}
	return o, nil
}

// blame reports damage in place of plan.ErrNotAPlan. The parser stops at the
// first oddity, before the digest can say why it is there.
func (p *planSource) blame(parseErr error) error {
	if !errors.Is(parseErr, plan.ErrNotAPlan) {
		return parseErr
	}
	r, err := p.open()
	if err != nil {
		return err
	}
	defer r.Close()
	_, err = io.Copy(io.Discard, r)
	return cmp.Or(err, parseErr)
}
