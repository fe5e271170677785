package runner

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/planstore/planstore/pkg/client"
)

// A slot is a job with its run and attempt filled in.
type slot struct {
	Job
	// replaces is set if the attempt may exist, and is then to be replaced.
	replaces bool
	// movable is set if a later number will do as well.
	movable bool
}

// A placer finds a slot. One that is movable has the number least or a higher one.
type placer func(ctx context.Context, least int) (slot, error)

// An unplaceable is a placer's error that will not pass.
type unplaceable struct{ error }

func (r *Runner) placer(job Job) placer {
	return r.placerWarning(job, func(_ context.Context, ref client.Ref) {
		r.Notef("Warning: %s exists, and is to be replaced. Leave the attempt out to get a new one.", ref)
	})
}

// placerWarning calls replacing if the job names an attempt that exists.
func (r *Runner) placerWarning(job Job, replacing func(context.Context, client.Ref)) placer {
	return func(ctx context.Context, least int) (slot, error) {
		if job.Ref.Run == "" {
			name := fmt.Sprintf("%s-%s-%s", job.Record.Action, time.Now().UTC().Format("20060102-150405"), strings.ToLower(rand.Text()[:5]))
			return slot{Job: Job{job.Ref.At(name, 0), job.Record}, movable: true}, nil
		}
		run, err := r.API.Run(ctx, job.Ref.Namespace, job.Ref.Layer, job.Ref.Run)
		// A caller that may only upload cannot look, but may name its attempt.
		blind := job.Ref.Attempt != "" && errors.Is(err, client.ErrForbidden)
		if err != nil && !blind && !errors.Is(err, client.ErrNotFound) {
			return slot{}, err
		}
		if err := r.checkBuried(ctx, job, run); err != nil {
			return slot{}, err
		}
		if job.Ref.Attempt != "" {
			at := slices.IndexFunc(run.Attempts, func(a client.Attempt) bool { return isAttempt(job.Ref, a) })
			if at < 0 {
				return slot{Job: job, replaces: blind}, nil
			}
			if record := run.Attempts[at].Record; record != nil && record.State == client.Running {
				return slot{}, fmt.Errorf("%w: another job is running %s; leave the attempt out to get a new one", client.ErrAttemptTaken, job.Ref)
			}
			replacing(ctx, job.Ref)
			return slot{Job: job, replaces: true}, nil
		}
		for _, attempt := range run.Attempts {
			least = max(least, attempt.Number+1)
		}
		return slot{Job: Job{job.Ref.At(job.Ref.Run, least), job.Record}, movable: true}, nil
	}
}

func isAttempt(ref client.Ref, attempt client.Attempt) bool {
	number, err := strconv.Atoi(ref.Attempt)
	return err == nil && number == attempt.Number
}

// checkBuried refuses an apply or a speculative plan in the run of a plan that
// a newer one has replaced. A run has one place in history, so the new attempt
// would carry that old plan to the top, where it would pass for the latest.
func (r *Runner) checkBuried(ctx context.Context, job Job, run client.Run) error {
	staysOfficial := func(a client.Attempt) bool {
		return !isAttempt(job.Ref, a) && (a.Record == nil || !a.Record.Speculative) &&
			slices.ContainsFunc(a.Artifacts, func(f client.ArtifactInfo) bool { return f.Name == client.PlanBin })
	}
	if job.Record.Action == client.KindPlan && !job.Record.Speculative || !slices.ContainsFunc(run.Attempts, staysOfficial) {
		return nil
	}
	latest, err := r.latestPlan(ctx, job.Ref)
	switch {
	case errors.Is(err, client.ErrUnavailable):
		return err
	case err == nil && latest.Run != run.Name:
		return unplaceable{fmt.Errorf("%s holds a plan that is older than %s, and adding to it would make that plan the latest; choose another name for this run", run.Name, latest.Run)}
	}
	return nil
}

// latestPlan returns the latest plan of ref's layer, also to a caller who may
// not fetch it.
func (r *Runner) latestPlan(ctx context.Context, ref client.Ref) (client.Ref, error) {
	info, err := r.API.Stat(ctx, client.Ref{Namespace: ref.Namespace, Layer: ref.Layer}, client.PlanBin)
	if !errors.Is(err, client.ErrForbidden) && !errors.Is(err, client.ErrNotApproved) {
		return info.Ref, err
	}
	status, statusErr := r.API.LayerStatus(ctx, ref.Namespace, ref.Layer)
	if statusErr != nil || status.Plan == nil {
		return client.Ref{}, errors.Join(err, statusErr)
	}
	return ref.At(status.Plan.Run, status.Plan.Attempt), nil
}

// findAttempt takes an unnamed attempt for the run's last, even if that failed:
// falling back on an earlier one would take a plan that has been superseded.
func (r *Runner) findAttempt(ctx context.Context, ref client.Ref) (client.Run, client.Attempt, error) {
	var err error
	if ref.Run == client.Latest {
		if ref, err = r.latestPlan(ctx, ref); err != nil {
			return client.Run{}, client.Attempt{}, err
		}
	}
	run, err := r.API.Run(ctx, ref.Namespace, ref.Layer, ref.Run)
	if err != nil {
		return client.Run{}, client.Attempt{}, err
	}
	if ref.Attempt == "" || ref.Attempt == client.Latest {
		ref = ref.At(run.Name, run.LatestAttempt)
	}
	if _, err := strconv.Atoi(ref.Attempt); err != nil {
		return client.Run{}, client.Attempt{}, fmt.Errorf("%w: attempt %q must be a number, counted from 0", client.ErrInvalid, ref.Attempt)
	}
	at := slices.IndexFunc(run.Attempts, func(a client.Attempt) bool { return isAttempt(ref, a) })
	if at < 0 {
		return client.Run{}, client.Attempt{}, fmt.Errorf("%w: %s; the run's latest attempt is %d", client.ErrNotFound, ref, run.LatestAttempt)
	}
	return run, run.Attempts[at], nil
}
