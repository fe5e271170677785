// Package core wires together the packages that stand between a bucket and the routes.
package core

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/livelog"
	"github.com/planstore/planstore/internal/maintenance"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/internal/store"
	"github.com/planstore/planstore/internal/views"
	"github.com/planstore/planstore/pkg/api"
)

// A Core is one replica's access to a bucket.
type Core struct {
	Objects     *object.Bucket
	Index       *history.Index
	Logs        *livelog.Logs
	Store       *store.Store
	Views       *views.Views
	Maintenance *maintenance.Maintainer
}

// DefaultLostAfter is how long a running attempt may be silent, unless Options say otherwise.
const DefaultLostAfter = 90 * time.Second

// Options default to the real clock and to silence.
type Options struct {
	Now       func() time.Time
	Log       *slog.Logger
	LostAfter time.Duration
}

// New returns a Core.
func New(objects *object.Bucket, opts Options) *Core {
	if opts.Now == nil {
		opts.Now = time.Now
	}
	log := cmp.Or(opts.Log, slog.New(slog.DiscardHandler))
	c := &Core{Objects: objects, Index: history.New(objects, history.Config{Now: opts.Now, Log: log, LostAfter: cmp.Or(opts.LostAfter, DefaultLostAfter)})}
	c.Logs = livelog.New(objects, c.Index)
	c.Store = store.New(objects, c.Index, c.Logs)
	c.Views = views.New(objects, c.Index, c.Store, log)
	c.Views.Approvals = unprotected{}
	c.Maintenance = maintenance.New(objects, c.Index, c.Logs, c.Views)
	return c
}

type unprotected struct{}

func (unprotected) State(context.Context, *history.Layer, artifact.Layer, api.PlanSource) (api.ApprovalState, error) {
	return "", nil
}
func (unprotected) ApprovedBy(context.Context, artifact.Layer, api.PlanSource, time.Time) ([]string, error) {
	return nil, nil
}
