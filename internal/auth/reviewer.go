package auth

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
)

const (
	reviewTimeout = 10 * time.Second
	reviewTries   = 3

	// A caller whose last answer is within the grace waits this long for a new
	// one. During an outage the wait is short but not zero, so that an API server
	// that is back is heard before an old answer is used.
	usualPatience  = 3 * time.Second
	outagePatience = 100 * time.Millisecond
)

// A reviewer makes one kind of review.
type reviewer struct {
	kind, resource string
	client         *rest.RESTClient
	observer       Observer
	log            *slog.Logger

	flights singleflight.Group
	// failing is set while the last review to end got no answer.
	failing        atomic.Bool
	outagePatience time.Duration
	warning        rate.Sometimes
}

func newReviewer(kind string, resource schema.GroupVersionResource, config rest.Config, opts ClusterOptions) (*reviewer, error) {
	config.GroupVersion = new(resource.GroupVersion())
	client, err := rest.RESTClientFor(&config)
	if err != nil {
		return nil, err
	}
	return &reviewer{
		kind: kind, resource: resource.Resource, client: client, observer: opts.Observer, log: opts.Log,
		outagePatience: outagePatience, warning: rate.Sometimes{Interval: time.Minute},
	}, nil
}

// create sends a review. The answer goes into an object of its own, since the
// review shares slices with our settings and callers. It tries again briefly,
// since Burrito's clients never do.
func (r *reviewer) create(ctx context.Context, review, answer runtime.Object) error {
	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	pause := backoff.NewExponentialBackOff()
	pause.InitialInterval = 100 * time.Millisecond
	refused := func(err error) bool { return apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) }
	_, err := backoff.Retry(ctx, func() (none struct{}, err error) {
		err = r.client.Post().Resource(r.resource).Body(review).Do(ctx).Into(answer)
		if refused(err) {
			err = backoff.Permanent(err)
		}
		return none, err
	}, backoff.WithBackOff(pause), backoff.WithMaxTries(reviewTries))
	r.failing.Store(err != nil)
	switch {
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("%w: it rejects planstore's own credential; renew the one in --kubeconfig, or restart the pod for a new token", ErrUnavailable)
	case refused(err):
		return fmt.Errorf("%w: planstore's own account may not create %s; bind it to the ClusterRole system:auth-delegator (%w)", ErrUnavailable, r.resource, err)
	case err != nil:
		return fmt.Errorf("%w: %w; try again, and check that planstore can reach it", ErrUnavailable, err)
	}
	return nil
}

// decide runs one review for all who ask under the same key at once. The review
// outlives whoever started it, since others may be waiting.
//
// If the review fails or is slow, the last answer is used where lastAnswer still
// has one. It is looked up only then, so it is never older than a refusal.
func decide[T any](ctx context.Context, r *reviewer, key digest, lastAnswer func() (T, bool), review func(context.Context) (T, error)) (T, error) {
	patience := usualPatience
	if r.failing.Load() {
		patience = r.outagePatience
	}
	slow := time.After(patience)
	done := r.flights.DoChan(string(key[:]), func() (any, error) { return review(context.WithoutCancel(ctx)) })
	for {
		select {
		case result := <-done:
			if errors.Is(result.Err, ErrUnavailable) {
				if answer, ok := lastAnswer(); ok {
					r.reportGrace(result.Err.Error())
					return answer, nil
				}
			}
			return result.Val.(T), result.Err
		case <-slow:
			if answer, ok := lastAnswer(); ok {
				r.reportGrace("no answer within " + patience.String())
				return answer, nil
			}
		case <-ctx.Done():
			var zero T
			return zero, ctx.Err()
		}
	}
}

func (r *reviewer) reportGrace(cause string) {
	r.observer.Grace(r.kind)
	r.warning.Do(func() {
		r.log.Warn("the API server does not answer; its last answers hold until --review-grace runs out", "kind", r.kind, "cause", cause)
	})
}
