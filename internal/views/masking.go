package views

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/limits"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/internal/plan"
	"github.com/planstore/planstore/internal/redact"
)

const (
	// smallSecrets is the most that a caller may hold without counting against a limit.
	smallSecrets = 64 << 10
	// sharedByFollowers is for how long the followers of a log share what was found for it.
	sharedByFollowers = 2 * time.Second
)

// A Masking is what to hide in a text. The caller closes it.
type Masking struct {
	Secrets *redact.Secrets
	// Doubt, if set, says why Secrets may not be all. The masked text is then
	// little safer than the raw one.
	Doubt string
	Close func()
}

type foundSecrets struct {
	secrets *redact.Secrets
	doubt   string
}

// Masking finds what to hide in a log or a pretty plan.
func (v *Views) Masking(ctx context.Context, text artifact.ID) (Masking, error) {
	plans, err := v.plansToMask(ctx, text)
	if err != nil {
		return Masking{}, err
	}
	return v.masking(ctx, plans)
}

// MaskingToFollow is Masking for a log that many may be following.
func (v *Views) MaskingToFollow(ctx context.Context, log artifact.ID) (Masking, error) {
	if plans, ok := v.followed.GetIfPresent(log); ok && time.Since(plans.found) > sharedByFollowers {
		v.followed.Invalidate(log)
	}
	plans, err := v.followed.Get(context.WithoutCancel(ctx), log, v.plansToMask)
	if err != nil {
		return Masking{}, err
	}
	return v.masking(ctx, plans)
}

func (v *Views) masking(ctx context.Context, plans maskingPlans) (Masking, error) {
	found, err := v.secretsOf(ctx, slices.Concat(plans.needed, plans.extra))
	if err == nil && found.doubt != "" && len(plans.extra) > 0 {
		found, err = v.secretsOf(ctx, plans.needed)
	}
	m := Masking{Secrets: found.secrets, Doubt: cmp.Or(plans.doubt, found.doubt), Close: func() {}}
	if err == nil && m.Secrets.Size() > smallSecrets {
		m.Close, err = limits.Try(ctx, limits.SecretBytes, m.Secrets.Size())
	}
	return m, err
}

func (v *Views) secretsOf(ctx context.Context, files history.Files) (foundSecrets, error) {
	var key string
	for _, f := range files {
		key += fmt.Sprintln(f.ID, f.Version)
	}
	// Others may be waiting for the same parse, so it outlives this caller.
	found, err := v.secrets.Get(context.WithoutCancel(ctx), key, func(ctx context.Context, _ string) (foundSecrets, error) {
		return v.findSecrets(ctx, files)
	})
	if errors.Is(err, object.ErrNotFound) || object.IsUnreadable(err) {
		return foundSecrets{doubt: "a plan that says what to mask cannot be read"}, nil
	}
	return found, err
}

func (v *Views) findSecrets(ctx context.Context, files history.Files) (found foundSecrets, err error) {
	if len(files) == 0 {
		return found, nil
	}
	sources := make([]*planSource, len(files))
	for i, f := range files {
		h, err := v.index.Header(ctx, f)
		if err != nil {
			return found, err
		}
		h.Stored.Version = f.Version // the one that was judged fit
		sources[i] = &planSource{ctx: ctx, objects: v.objects, id: f.ID, header: h}
	}
	err = parse(ctx, sources, func(plans []plan.Source) (err error) {
		found.secrets, err = plan.FindSecrets(ctx, plans...)
		return err
	})
	switch {
	case errors.Is(err, plan.ErrUnmarked):
		return foundSecrets{found.secrets, plan.ErrUnmarked.Error()}, nil
	case errors.Is(err, plan.ErrNotAPlan):
		return foundSecrets{doubt: "a plan.json that should say what to mask is not a plan"}, nil
	}
	return found, err
}
