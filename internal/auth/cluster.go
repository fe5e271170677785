package auth

import (
	"context"
	"fmt"
	"net/netip"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/maypok86/otter/v2"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	authenticationclient "k8s.io/client-go/kubernetes/typed/authentication/v1"
	authorizationclient "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/rest"
)

const (
	reviewTimeout = 10 * time.Second
	reviewTries   = 3
	cacheEntries  = 10_000
)

// An Observer is told what a Cluster does, for metrics.
type Observer interface {
	TokenCache(hit bool)
	// Review is given "token" or "access", and "allowed", "denied" or "error".
	Review(kind, outcome string)
}

// A Cluster authenticates by TokenReview and authorizes by SubjectAccessReview.
type Cluster struct {
	tokenReviews  authenticationclient.TokenReviewInterface
	accessReviews authorizationclient.SubjectAccessReviewInterface
	audiences     []string
	observer      Observer
	now           func() time.Time

	// Rejections have a cache of their own, so that a flood of them evicts nobody.
	accepted  *otter.Cache[digest, acceptance]
	rejected  *otter.Cache[digest, rejection]
	sources   *otter.Cache[netip.Addr, *rate.Limiter]
	newTokens chan struct{}
	decisions *otter.Cache[digest, decision]

	// The two kinds must not share keys: a caller chooses what its token hashes.
	tokenFlights, accessFlights singleflight.Group
}

// NewCluster returns a Cluster that accepts tokens issued for any of audiences.
func NewCluster(config *rest.Config, audiences []string, observer Observer) (*Cluster, error) {
	config = rest.CopyConfig(config)
	// client-go's own limit of five calls a second would queue a wave of runners for a minute.
	config.QPS, config.RateLimiter = -1, nil
	config.WarningHandler = rest.NoWarnings{}
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	authn, err := authenticationclient.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	authz, err := authorizationclient.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	return &Cluster{
		tokenReviews:  authn.TokenReviews(),
		accessReviews: authz.SubjectAccessReviews(),
		audiences:     audiences,
		observer:      observer,
		now:           time.Now,
		accepted:      otter.Must(&otter.Options[digest, acceptance]{MaximumSize: cacheEntries}),
		rejected:      otter.Must(&otter.Options[digest, rejection]{MaximumSize: cacheEntries}),
		sources:       otter.Must(&otter.Options[netip.Addr, *rate.Limiter]{MaximumSize: cacheEntries}),
		newTokens:     make(chan struct{}, maxNewTokens),
		decisions:     otter.Must(&otter.Options[digest, decision]{MaximumSize: cacheEntries}),
	}, nil
}

// CheckTokenReview reports whether the server's own account may review tokens.
func (c *Cluster) CheckTokenReview(ctx context.Context) error {
	_, err := c.createTokenReview(ctx, "planstore-checks-its-permissions")
	return err
}

// CheckAccessReview reports whether the server's own account may review access.
func (c *Cluster) CheckAccessReview(ctx context.Context) error {
	_, err := c.Allows(ctx, &Caller{Name: "system:anonymous"}, ListRuns, "default")
	return err
}

// merged runs one review for all who ask under the same key at once. The review
// outlives whoever started it, since others may be waiting.
func merged[T any](ctx context.Context, flights *singleflight.Group, key digest, review func(context.Context) (T, error)) (T, error) {
	done := flights.DoChan(string(key[:]), func() (any, error) { return review(context.WithoutCancel(ctx)) })
	select {
	case result := <-done:
		return result.Val.(T), result.Err
	case <-ctx.Done():
		var zero T
		return zero, ctx.Err()
	}
}

// ask makes one call to the API server. It tries again briefly, since Burrito's clients never do.
func ask[T any](ctx context.Context, resource string, call func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	pause := backoff.NewExponentialBackOff()
	pause.InitialInterval = 100 * time.Millisecond
	refused := func(err error) bool { return apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) }
	answer, err := backoff.Retry(ctx, func() (T, error) {
		answer, err := call(ctx)
		if refused(err) {
			err = backoff.Permanent(err)
		}
		return answer, err
	}, backoff.WithBackOff(pause), backoff.WithMaxTries(reviewTries))
	switch {
	case apierrors.IsUnauthorized(err):
		err = fmt.Errorf("%w: it rejects planstore's own credential; renew the one in --kubeconfig, or restart the pod for a new token", ErrUnavailable)
	case refused(err):
		err = fmt.Errorf("%w: planstore's own account may not create %s; bind it to the ClusterRole system:auth-delegator (%w)", ErrUnavailable, resource, err)
	case err != nil:
		err = fmt.Errorf("%w: %w; try again, and check that planstore can reach it", ErrUnavailable, err)
	}
	return answer, err
}

func outcome(allowed bool, err error) string {
	switch {
	case err != nil:
		return "error"
	case allowed:
		return "allowed"
	}
	return "denied"
}
