// Package views derives what people read from what is stored: lists, status,
// summaries, changes, diffs, searches and the secrets to mask in text.
package views

import (
	"log/slog"
	"strings"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/cache"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/internal/parallel"
	"github.com/planstore/planstore/internal/store"
)

const (
	// cacheEntries bounds each in-memory cache but that of secrets.
	cacheEntries     = 10_000
	secretCacheBytes = 16 << 20
)

// Views is safe for concurrent use.
type Views struct {
	objects *object.Bucket
	index   *history.Index
	store   *store.Store
	log     *slog.Logger

	// What these two hold is used only after a listing has confirmed its version.
	briefs  *cache.Cache[artifact.ID, cachedBrief]
	secrets *cache.Cache[string, foundSecrets]
	// followed spares the followers of one log each finding its plans.
	followed *cache.Cache[artifact.ID, maskingPlans]

	// These read long histories for status and for search.
	reading, indexing parallel.Tasks[artifact.Layer]
}

// New returns Views of a store.
func New(objects *object.Bucket, index *history.Index, store *store.Store, log *slog.Logger) *Views {
	return &Views{
		objects: objects, index: index, store: store, log: log,
		briefs:   cache.New(cache.Options[artifact.ID, cachedBrief]{MaximumSize: cacheEntries}),
		followed: cache.New(cache.Options[artifact.ID, maskingPlans]{MaximumSize: cacheEntries / 10}),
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
