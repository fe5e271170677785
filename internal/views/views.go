// Package views derives what people read from what is stored: lists, status,
// summaries, changes, diffs, searches and the secrets to mask in text.
package views

import (
	"context"
	"log/slog"
	"strings"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/cache"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/internal/store"
	"github.com/planstore/planstore/internal/timeline"
	"github.com/planstore/planstore/pkg/api"
)

const (
	followedLogs     = 1000
	smallCacheBytes  = 8 << 20
	secretCacheBytes = 16 << 20
)

// Approvals is what views need to know of reviews.
type Approvals interface {
	// State returns that of a plan, which is empty if no rule protects its layer.
	State(ctx context.Context, l *history.Layer, layer artifact.Layer, plan *timeline.Attempt) (api.ApprovalState, error)
	// ApprovedBy returns the approvals that had let the plan of a use through by a time.
	ApprovedBy(ctx context.Context, layer artifact.Layer, use timeline.Use, by time.Time) ([]api.Review, error)
}

// Views is safe for concurrent use.
type Views struct {
	// Approvals is set once, before any call. It is built on Views itself.
	Approvals Approvals

	objects *object.Bucket
	index   *history.Index
	store   *store.Store
	log     *slog.Logger

	plans      cache.Versioned[artifact.ID, *timeline.Plan]
	latestRuns cache.Versioned[artifact.Layer, latestRun]
	// secrets go by the versions of the plans that they were found in.
	secrets *cache.Cache[string, foundSecrets]
	// followed spares the followers of one log each finding its plans.
	followed *cache.Cache[artifact.ID, maskingPlans]
}

// New returns Views of a store.
func New(objects *object.Bucket, index *history.Index, store *store.Store, log *slog.Logger) *Views {
	return &Views{
		objects: objects, index: index, store: store, log: log,
		plans:      cache.NewVersioned[artifact.ID, *timeline.Plan](smallCacheBytes),
		latestRuns: cache.NewVersioned[artifact.Layer, latestRun](2 * smallCacheBytes),
		followed:   cache.New(cache.Options[artifact.ID, maskingPlans]{MaximumSize: followedLogs}),
		secrets: cache.New(cache.Options[string, foundSecrets]{
			MaximumWeight: secretCacheBytes,
			Weigher:       func(_ string, f foundSecrets) uint32 { return 1024 + uint32(min(f.secrets.Size(), 2*secretCacheBytes)) },
		}),
	}
}

// explain words an error for a field of an answer. Only a panic's has a second line.
func explain(err error) string {
	first, _, _ := strings.Cut(err.Error(), "\n")
	return first
}
