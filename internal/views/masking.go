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
	"github.com/planstore/planstore/pkg/api"
)

const (
	// guessedPlans is how many plans mask the log of a run that names none.
	guessedPlans = 5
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
	// Running is set if the text is the log of an attempt that may add to it.
	Running bool
	Close   func()
}

// maskingPlans are the plans whose secrets a text may hold.
type maskingPlans struct {
	files   history.Files
	doubt   string
	running bool
	found   time.Time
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
	var key string
	for _, f := range plans.files {
		key += fmt.Sprintln(f.ID, f.Version)
	}
	// Others may be waiting for the same parse, so it outlives this caller.
	found, err := v.secrets.Get(context.WithoutCancel(ctx), key, func(ctx context.Context, _ string) (foundSecrets, error) {
		return v.findSecrets(ctx, plans.files)
	})
	if errors.Is(err, object.ErrNotFound) || object.IsUnreadable(err) {
		found, err = foundSecrets{doubt: "a plan that says what to mask cannot be read"}, nil
	}
	m := Masking{Secrets: found.secrets, Doubt: cmp.Or(plans.doubt, found.doubt), Running: plans.running, Close: func() {}}
	if err == nil && m.Secrets.Size() > smallSecrets {
		m.Close, err = limits.Try(ctx, limits.SecretBytes, m.Secrets.Size())
	}
	return m, err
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

// plansToMask returns the plan of a text's own attempt. Failing that it returns
// those that the attempt used, and its run's next one: a retry that got further
// knows the secrets that the failed try printed.
func (v *Views) plansToMask(ctx context.Context, text artifact.ID) (plans maskingPlans, err error) {
	defer func() { plans.found = time.Now() }()
	r, err := v.index.Load(ctx, text.Run)
	if err != nil {
		return plans, err
	}
	held := r.Files.Of(text.Attempt)
	if !held.Has(text.Name) && (text.Name != artifact.RunLog || !held.Has(artifact.Record)) {
		return plans, object.NotFound(text)
	}
	record, unreadable := r.Record(text.Attempt)
	plans.running = text.Name == artifact.RunLog && record != nil && record.State == api.Running
	if unreadable != nil {
		plans.doubt = "its record cannot be read"
	}
	own := slices.DeleteFunc(slices.Clone(r.Files), func(f history.File) bool { return f.Attempt > text.Attempt }).Highest(artifact.PlanFiles)
	if own >= 0 {
		ownRecord, _ := r.Record(own)
		err = v.addPlan(ctx, &plans, r, own, ownRecord)
	}
	if err == nil && (own < 0 || record != nil && record.Action == api.KindApply) {
		err = v.addUsedPlans(ctx, &plans, r, text.Attempt, record)
	}
	if next := slices.IndexFunc(r.Files, func(f history.File) bool { return f.Attempt > text.Attempt && f.Name == artifact.PlanJSON }); next >= 0 && own != text.Attempt {
		plans.files = append(plans.files, r.Files[next])
	}
	if len(plans.files) == 0 {
		plans.doubt = cmp.Or(plans.doubt, "no plan says what to mask")
	}
	return plans, err
}

// addPlan adds an attempt's plan, which should have the digests of record.
func (v *Views) addPlan(ctx context.Context, plans *maskingPlans, r *history.Run, attempt int, record *api.Record) error {
	f, ok := r.Files.Find(attempt, artifact.PlanJSON)
	if !ok {
		plans.doubt = fmt.Sprintf("%s, which would say what to mask, is absent", r.ID(attempt, artifact.PlanJSON))
		return nil
	}
	plans.files = append(plans.files, f)
	replaced, err := v.differs(ctx, r, attempt, record)
	if replaced || object.IsUnreadable(err) {
		plans.doubt, err = replacedSince(f), nil
	}
	return err
}

func replacedSince(f history.File) string {
	return fmt.Sprintf("%s, which said what to mask, has been uploaded again since", f.ID)
}

func (v *Views) addUsedPlans(ctx context.Context, plans *maskingPlans, r *history.Run, attempt int, record *api.Record) error {
	used, recorded, err := v.index.Layer(r.Layer()).PlansUsedBy(ctx, r, attempt, guessedPlans)
	if err != nil {
		return err
	}
	for _, u := range used {
		var pinned *api.Record
		if recorded {
			pinned = record
		}
		if err := v.addPlan(ctx, plans, u.Run, u.Attempt, pinned); err != nil {
			return err
		}
		// Where no digest says that it is still the same plan, only its time can.
		switch {
		case u.Moved:
			err = v.addFormerPlan(ctx, plans, u.Run, u.Attempt, r.Entry.Time())
		case recorded && record.SHA256[api.PlanJSON] == "":
			err = v.doubtIfNewer(ctx, plans, u.Run, u.Attempt, record.Started)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// addFormerPlan adds the plan that a run held at a time, which may be of a lower attempt.
func (v *Views) addFormerPlan(ctx context.Context, plans *maskingPlans, r *history.Run, current int, then time.Time) error {
	var former history.File
	for _, f := range r.Files {
		if f.Name != artifact.PlanJSON {
			continue
		}
		if newer, err := v.writtenAfter(ctx, f, then); err != nil {
			return err
		} else if !newer {
			former = f
		} else if former.Name != artifact.PlanJSON {
			plans.doubt = replacedSince(f) // it may have taken the former one's place
		}
	}
	if former.Name == artifact.PlanJSON && former.Attempt != current {
		plans.files = append(plans.files, former)
	}
	return nil
}

func (v *Views) doubtIfNewer(ctx context.Context, plans *maskingPlans, r *history.Run, attempt int, then time.Time) error {
	f, ok := r.Files.Find(attempt, artifact.PlanJSON)
	if !ok {
		return nil
	}
	newer, err := v.writtenAfter(ctx, f, then)
	if newer {
		plans.doubt = replacedSince(f)
	}
	return err
}

func (v *Views) writtenAfter(ctx context.Context, f history.File, then time.Time) (bool, error) {
	h, err := v.index.Header(ctx, f)
	if object.IsUnreadable(err) || errors.Is(err, object.ErrNotFound) {
		return true, nil
	}
	return h.Written.After(then), err
}
