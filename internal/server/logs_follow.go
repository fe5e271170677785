package server

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/auth"
	"github.com/planstore/planstore/pkg/api"
)

// followBuffer is small because a replica has a thousand of them.
const followBuffer = 4 << 10

var errDraining = &failure{http.StatusServiceUnavailable, api.CodeOverloaded, "the server is shutting down; follow the log on another replica"}

// follow answers at once, and passes on each write of send without delay.
func follow(r *request, send func(io.Writer) error) error {
	r.Response().Header().Set("X-Accel-Buffering", "no") // or nginx holds the lines back
	out := flushing{r.Response(), http.NewResponseController(r.Response().Writer)}
	r.Response().WriteHeader(http.StatusOK)
	if err := out.conn.Flush(); err != nil {
		return err
	}
	return send(out)
}

type flushing struct {
	w    io.Writer
	conn *http.ResponseController
}

func (f flushing) Write(p []byte) (int, error) {
	n, err := f.w.Write(p)
	if err == nil {
		err = f.conn.Flush()
	}
	return n, err
}

// followContext ends when the server drains, or the caller's token or permission no longer holds.
func (s *Server) followContext(r *request, ns artifact.Namespace, need auth.Permission) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(r.ctx)
	req := r.Request()
	// Timers, since a goroutine for each of a thousand followers is a thousand stacks.
	var recheck func()
	recheck = func() {
		if ctx.Err() != nil {
			return
		}
		caller, err := s.authenticate(ctx, req)
		if err == nil {
			err = s.cfg.Policy.Require(ctx, caller, ns.String(), need)
		}
		if err != nil {
			cancel(err)
			return
		}
		time.AfterFunc(s.cfg.RecheckEvery, recheck)
	}
	time.AfterFunc(s.cfg.RecheckEvery, recheck)
	unwatch := context.AfterFunc(s.serving, func() { cancel(errDraining) })
	return ctx, func() {
		unwatch()
		cancel(nil)
	}
}
