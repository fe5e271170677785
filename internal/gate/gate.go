// Package gate keeps a protected layer's reviews, and holds its plans back until
// they are approved. Package approval has the decision. For a layer that no rule
// matches, nothing here calls the store.
package gate

import (
	"errors"

	"github.com/planstore/planstore/internal/approval"
	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/cache"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/internal/store"
	"github.com/planstore/planstore/internal/views"
)

var (
	// ErrNotApproved means that a plan waits for approval, or has been rejected.
	ErrNotApproved = errors.New("is not approved")
	// ErrSuperseded means that the layer has moved on since a plan was made.
	ErrSuperseded = errors.New("is superseded")
	// ErrConflict means that a review or a write does not fit what is stored.
	ErrConflict = errors.New("conflict")
	// ErrOwnPlan means that the reviewer made the plan.
	ErrOwnPlan = errors.New("you made this plan, so somebody else must review it")
)

const cacheBytes = 4 << 20

// A Gate is one replica's access to approvals. It is safe for concurrent use.
type Gate struct {
	rules   approval.Rules
	objects *object.Bucket
	index   *history.Index
	store   *store.Store
	views   *views.Views

	// Events are never changed, so they have no version.
	events cache.Versioned[artifact.Event, *storedEvent]
	// digests are of the files that have none in their metadata.
	digests  cache.Versioned[artifact.ID, string]
	verdicts cache.Versioned[[2]artifact.ID, verdict]
}

// New returns a Gate.
func New(rules approval.Rules, objects *object.Bucket, index *history.Index, store *store.Store, views *views.Views) *Gate {
	return &Gate{
		rules: rules, objects: objects, index: index, store: store, views: views,
		events:   cache.NewVersioned[artifact.Event, *storedEvent](cacheBytes),
		digests:  cache.NewVersioned[artifact.ID, string](cacheBytes),
		verdicts: cache.NewVersioned[[2]artifact.ID, verdict](cacheBytes),
	}
}

// Protects reports whether a rule matches a layer.
func (g *Gate) Protects(layer artifact.Layer) bool { return g.rules.For(layer) != nil }

// A Person is a caller, as a reviewer or as a plan's maker.
type Person struct {
	// Name is the caller's, and ID is the same under each name that one person may call by.
	Name, ID string
	// Actor is what people call them, if that is known.
	Actor string
}
