package server

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/auth"
	"github.com/planstore/planstore/internal/custody"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/pkg/api"
)

// newWrite returns the write that a request asks for, still without its body, if
// the caller may write anything at all in that namespace. Its target cannot be "latest".
func (s *Server) newWrite(r *request, name artifact.Name) (w custody.Write, err error) {
	r.action = "write"
	w.ID.Name = name
	w.ID.Run, err = s.run(r, auth.CreateArtifacts, auth.CreatePlans, auth.CreatePreviews, auth.CreateApplies)
	if err != nil {
		return w, err
	}
	w.ID.Attempt, err = artifact.ParseAttempt(r.arg("attempt"))
	if err != nil {
		return w, err
	}
	r.target = w.ID
	w.Writer, err = s.writer(r, w.ID.Run.Layer().Namespace())
	return w, err
}

// writer asks no more of RBAC than "create artifacts" for a caller who has that.
func (s *Server) writer(r *request, ns artifact.Namespace) (w custody.Writer, err error) {
	has := func(perm auth.Permission) (allowed bool) {
		if err == nil && !w.Anything {
			allowed, err = s.cfg.Policy.Allows(r.ctx, r.caller, ns.String(), perm)
		}
		return allowed
	}
	w.Caller = r.caller
	w.Anything = has(auth.CreateArtifacts)
	w.Plans = has(auth.CreatePlans)
	w.Previews = has(auth.CreatePreviews)
	w.Applies = has(auth.CreateApplies)
	return w, err
}

// admit is the one way into an attempt, for files, records and appends on both
// sets of routes. See custody.Keeper.Admit for when store is called, and with what.
func (s *Server) admit(r *request, w custody.Write, store func(*history.Run) error) error {
	err := s.custody.Admit(r.ctx, w, func(run *history.Run) error {
		if err := s.admitToProtected(r, w, run); err != nil {
			return fmt.Errorf("%w: %w", custody.ErrDeclined, err)
		}
		return store(run)
	})
	if errors.Is(err, custody.ErrTaken) {
		return &failure{http.StatusConflict, api.CodeAttemptTaken, err.Error()}
	}
	return err
}
