// Package core wires together the packages that stand between a bucket and the routes.
package core

import (
	"cmp"
	"log/slog"
	"time"

	"github.com/planstore/planstore/internal/approval"
	"github.com/planstore/planstore/internal/gate"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/livelog"
	"github.com/planstore/planstore/internal/maintenance"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/internal/store"
	"github.com/planstore/planstore/internal/views"
)

// A Core is one replica's access to a bucket.
type Core struct {
	Objects     *object.Bucket
	Index       *history.Index
	Logs        *livelog.Logs
	Store       *store.Store
	Views       *views.Views
	Gate        *gate.Gate
	Maintenance *maintenance.Maintainer
}

// DefaultLostAfter is how long a running attempt may be silent, unless Options say otherwise.
const DefaultLostAfter = 90 * time.Second

// Options default to the real clock and to silence.
type Options struct {
	Now       func() time.Time
	Log       *slog.Logger
	LostAfter time.Duration
	Protect   approval.Rules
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
	c.Gate = gate.New(opts.Protect, objects, c.Index, c.Store, c.Views)
	c.Views.Approvals = c.Gate
	c.Maintenance = maintenance.New(objects, c.Index, c.Logs, c.Views, c.Gate)
	return c
}
