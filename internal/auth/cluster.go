package auth

import (
	"context"
	"log/slog"
	"net/netip"
	"time"

	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"

	"github.com/planstore/planstore/internal/cache"
)

const cacheEntries = 10_000

// An Observer is told what a Cluster does, for metrics.
type Observer interface {
	TokenCache(hit bool)
	// Review is given "token" or "access", and "allowed", "denied" or "error".
	Review(kind, outcome string)
	// Grace is told that an earlier answer stood in for a review of that kind.
	Grace(kind string)
}

// ClusterOptions are what a Cluster needs beside the way to the API server.
type ClusterOptions struct {
	// Audiences are those of which a token must have one.
	Audiences []string
	// Grace is how long an answer holds while the API server cannot give another.
	Grace    time.Duration
	Observer Observer
	Log      *slog.Logger
}

// A Cluster authenticates by TokenReview and authorizes by SubjectAccessReview.
type Cluster struct {
	// The two kinds must not share keys: a caller chooses what its token hashes.
	tokens, access *reviewer

	audiences []string
	grace     time.Duration
	observer  Observer
	now       func() time.Time

	// Rejections have a cache of their own, so that a flood of them evicts nobody.
	accepted  *cache.Cache[digest, acceptance]
	rejected  *cache.Cache[digest, rejection]
	sources   *cache.Cache[netip.Addr, *rate.Limiter]
	newTokens chan struct{}
	decisions *cache.Cache[digest, decision]
}

// NewCluster returns a Cluster that asks the API server which config names.
func NewCluster(config *rest.Config, opts ClusterOptions) (*Cluster, error) {
	// client-go's typed clients would link every Kubernetes type into the program.
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(authenticationv1.SchemeGroupVersion, &authenticationv1.TokenReview{})
	scheme.AddKnownTypes(authorizationv1.SchemeGroupVersion, &authorizationv1.SubjectAccessReview{})
	metav1.AddToGroupVersion(scheme, schema.GroupVersion{Version: "v1"})

	config = rest.CopyConfig(config)
	config.APIPath = "/apis"
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	// client-go's own limit of five calls a second would queue a wave of runners for a minute.
	config.QPS = -1
	config.RateLimiter = nil
	config.WarningHandler = rest.NoWarnings{}
	tokens, err := newReviewer("token", authenticationv1.SchemeGroupVersion.WithResource("tokenreviews"), *config, opts)
	if err != nil {
		return nil, err
	}
	access, err := newReviewer("access", authorizationv1.SchemeGroupVersion.WithResource("subjectaccessreviews"), *config, opts)
	if err != nil {
		return nil, err
	}
	return &Cluster{
		tokens:    tokens,
		access:    access,
		audiences: opts.Audiences,
		grace:     opts.Grace,
		observer:  opts.Observer,
		now:       time.Now,
		accepted:  cache.New(cache.Options[digest, acceptance]{MaximumSize: cacheEntries}),
		rejected:  cache.New(cache.Options[digest, rejection]{MaximumSize: cacheEntries}),
		sources:   cache.New(cache.Options[netip.Addr, *rate.Limiter]{MaximumSize: cacheEntries}),
		newTokens: make(chan struct{}, maxNewTokens),
		decisions: cache.New(cache.Options[digest, decision]{MaximumSize: cacheEntries}),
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

// merged makes one call for all who ask under the same key at once. The call
// outlives whoever started it, since others may be waiting.
func merged[T any](ctx context.Context, flights *singleflight.Group, key digest, call func(context.Context) (T, error)) (T, error) {
	done := flights.DoChan(string(key[:]), func() (any, error) { return call(context.WithoutCancel(ctx)) })
	select {
	case result := <-done:
		return result.Val.(T), result.Err
	case <-ctx.Done():
		var zero T
		return zero, ctx.Err()
	}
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
