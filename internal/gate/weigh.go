package gate

// This file gathers what package approval decides from.

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/planstore/planstore/internal/approval"
	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/internal/parallel"
	"github.com/planstore/planstore/internal/timeline"
	"github.com/planstore/planstore/pkg/api"
)

// A storedPlan is an attempt's plan as one listing has shown it.
type storedPlan struct {
	*timeline.Attempt
	run *history.Run
	// digest covers plan.bin and plan.json, and version changes with either or with the record.
	digest, version string
}

func (p *storedPlan) id() artifact.ID { return p.run.ID(p.Attempt.Attempt, artifact.PlanBin) }

func (p *storedPlan) String() string {
	return fmt.Sprintf("the plan %s/%d", p.run.Run, p.Attempt.Attempt)
}

// counts is nil if the plan cannot be read.
func (p *storedPlan) counts() *api.Counts {
	if p.Plan.Error != "" {
		return nil
	}
	return &p.Plan.Counts
}

// loadPlan fails with object.ErrNotFound if the attempt holds no plan file.
func (g *Gate) loadPlan(ctx context.Context, l *history.Layer, id timeline.ID) (*storedPlan, error) {
	r, err := l.Run(ctx, id.Run)
	if err != nil {
		return nil, err
	}
	held := r.Files.Of(id.Attempt)
	if !held.HasAny(artifact.PlanFiles) {
		return nil, object.NotFound(r.ID(id.Attempt, artifact.PlanBin))
	}
	p := &storedPlan{Attempt: r.Undated(id.Attempt, held), run: r}
	bin, _ := r.Files.Find(id.Attempt, artifact.PlanBin)
	json, _ := r.Files.Find(id.Attempt, artifact.PlanJSON)
	record, _ := r.Files.Find(id.Attempt, artifact.Record)
	p.Digests = new(timeline.Digests)
	err = parallel.Both(func() (err error) {
		p.Digests.Bin, err = g.digestOf(ctx, bin)
		return err
	}, func() (err error) {
		p.Digests.JSON, err = g.digestOf(ctx, json)
		return err
	})
	if err != nil {
		return nil, err
	}
	p.digest = fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "plan.bin %s\nplan.json %s\n", p.Digests.Bin, p.Digests.JSON)))
	p.version = fmt.Sprint(p.digest, " ", bin.Version, " ", json.Version, " ", record.Version)
	p.Plan, err = g.views.Plan(ctx, json, true)
	return p, err
}

// digestOf returns a listed file's SHA-256. It is empty for the zero File, and is no digest for one that cannot be read.
func (g *Gate) digestOf(ctx context.Context, f history.File) (string, error) {
	if f.Version == "" {
		return "", nil
	}
	digest, err := g.readDigest(ctx, f)
	if object.IsUnreadable(err) {
		return "unreadable " + f.Version, nil
	}
	return digest, err
}

func (g *Gate) readDigest(ctx context.Context, f history.File) (string, error) {
	h, err := g.index.Header(ctx, f)
	if err != nil || h.SHA256 != nil {
		return hex.EncodeToString(h.SHA256), err
	}
	if digest, ok := g.digests.Get(f.ID, f.Version); ok {
		return digest, nil
	}
	o, err := g.objects.Open(ctx, f.ID)
	if err != nil {
		return "", err
	}
	defer o.Close()
	sum := sha256.New()
	if _, err := io.Copy(sum, o); err != nil {
		return "", err
	}
	digest := hex.EncodeToString(sum.Sum(nil))
	g.digests.Set(f.ID, o.Stored.Version, digest, 0)
	return digest, nil
}

// A hearing is a plan with all that bears on it.
type hearing struct {
	approval.Outcome
	rule    *approval.Rule
	history *history.Layer
	plan    *storedPlan
	log     eventLog
	// events are those that are kept with the plan.
	events  []artifact.Event
	weighed []approval.Weighed
}

// hear decides on a plan of a protected layer. For one that has been heard before
// that takes a round trip to the store, and one more if reviews of other plans may carry.
func (g *Gate) hear(ctx context.Context, l *history.Layer, layer artifact.Layer, id timeline.ID) (*hearing, error) {
	h := &hearing{rule: g.rules.For(layer), history: l}
	err := parallel.Each(ctx, []func(context.Context) error{
		func(ctx context.Context) (err error) {
			h.plan, err = g.loadPlan(ctx, l, id)
			return err
		},
		func(ctx context.Context) (err error) {
			h.log, err = g.readLog(ctx, layer)
			return err
		},
		func(ctx context.Context) (err error) {
			h.events, err = g.eventsOf(ctx, layer, id)
			return err
		},
	}, func(ctx context.Context, _ int, read func(context.Context) error) error { return read(ctx) })
	if err != nil {
		return nil, err
	}
	if !approval.Harmless(h.plan.Attempt) {
		if err := g.weigh(ctx, h); err != nil {
			return nil, err
		}
	}
	h.Outcome = h.rule.Decide(h.plan.Attempt, h.weighed)
	return h, nil
}

func (g *Gate) weigh(ctx context.Context, h *hearing) error {
	reviews, err := g.readReviews(ctx, h.log.live())
	if err != nil {
		return err
	}
	// Each plan is compared once, however many have reviewed it.
	var firsts []approval.Review
	indexOf := func(r approval.Review) int {
		return slices.IndexFunc(firsts, func(first approval.Review) bool { return first.PlanSource == r.PlanSource && first.Digest == r.Digest })
	}
	for _, r := range reviews {
		if indexOf(r) < 0 {
			firsts = append(firsts, r)
		}
	}
	bearings := make([]approval.Bearing, len(firsts))
	err = parallel.Each(ctx, firsts, func(ctx context.Context, i int, r approval.Review) (err error) {
		if counts := h.plan.counts(); counts == nil || r.Counts == nil || *counts == *r.Counts {
			bearings[i], _, err = g.compare(ctx, h, r)
		}
		return err
	})
	if err != nil {
		return err
	}
	for _, r := range reviews {
		h.weighed = append(h.weighed, approval.Weighed{Review: r, Bearing: bearings[indexOf(r)], ByMaker: h.madeBy(Person{Name: r.By, ID: r.Person})})
	}
	return g.addKept(ctx, h)
}

// addKept adds the reviews that allowed the plan, if it has been applied.
func (g *Gate) addKept(ctx context.Context, h *hearing) error {
	applied := ofKind(h.events, artifact.Applied)
	if len(applied) == 0 {
		return nil
	}
	for _, pass := range passBefore(h.events, applied[0].Time()) {
		content, err := g.read(ctx, pass)
		if err != nil || content.Digest != h.plan.digest {
			return err
		}
		for _, r := range content.reviews() {
			h.weighed = append(h.weighed, approval.Weighed{Review: r, Bearing: approval.Own})
		}
	}
	return nil
}

func (h *hearing) madeBy(p Person) bool {
	if record := h.plan.Record; record != nil && (record.By == p.Name || record.By == p.ID) {
		return true
	}
	return slices.ContainsFunc(h.events, func(e artifact.Event) bool { return e.Kind == artifact.Made && e.Tag == tagOf(p.ID) })
}

type verdict struct {
	verdict api.Verdict
	reasons []string
}

// compare says how the plan that a review was given on stands to the one that is heard, and what differs.
func (g *Gate) compare(ctx context.Context, h *hearing, r approval.Review) (approval.Bearing, []string, error) {
	if r.PlanSource == h.plan.ID && r.Digest == h.plan.digest {
		return approval.Own, nil, nil
	}
	reviewed, err := g.loadPlan(ctx, h.history, r.PlanSource)
	if errors.Is(err, object.ErrNotFound) || err == nil && reviewed.digest != r.Digest {
		return approval.Gone, []string{"The plan that was approved is no longer stored as it was, so the two cannot be compared."}, nil
	} else if err != nil {
		return approval.Different, nil, err
	}
	pair, version := [2]artifact.ID{reviewed.id(), h.plan.id()}, reviewed.version+h.plan.version
	v, ok := g.verdicts.Get(pair, version)
	if !ok {
		if v.verdict, v.reasons, err = g.views.Verdict(ctx, pair[0], pair[1]); err != nil {
			return approval.Different, nil, err
		}
		g.verdicts.Set(pair, version, v, 128*len(v.reasons))
	}
	switch v.verdict {
	case api.VerdictSame:
		return approval.Same, nil, nil
	case api.VerdictDifferent:
		return approval.Different, v.reasons, nil
	}
	return approval.Unsure, v.reasons, nil
}
