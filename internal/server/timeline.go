package server

import (
	"cmp"
	"context"
	"fmt"

	"github.com/planstore/planstore/internal/auth"
	"github.com/planstore/planstore/internal/views"
	"github.com/planstore/planstore/pkg/api"
)

// scope reads the parameters that the timeline and a search share.
func (s *Server) scope(r *request, o *options, need auth.Permission) (scope views.Scope, err error) {
	if scope.Namespace, err = s.namespace(r, need); err != nil {
		return scope, err
	}
	scope.Since = o.moment("since")
	scope.Until = o.moment("until")
	if !scope.Until.IsZero() && !scope.Since.Before(scope.Until) {
		o.fail("until", "must be later than since")
	}
	o.known = append(o.known, "layer", "limit", "cursor")
	scope.Layer, err = optionalLayer(r, scope.Namespace)
	return scope, err
}

func (s *Server) timeline(r *request) error {
	o := options{r: r}
	scope, err := s.scope(r, &o, auth.ListRuns)
	if err != nil {
		return err
	}
	filter := views.TimelineFilter{
		Scope:  scope,
		Run:    o.text("run", ""),
		Action: api.Kind(o.oneOf("action", "plan", "apply")),
		State:  api.RunState(o.oneOf("state", "running", "succeeded", "failed", "lost", "refused")),
		Commit: o.commit(),
	}
	if filter.Run != "" && scope.Layer == nil {
		o.fail("run", "must come with layer")
	}
	if err := cmp.Or(o.err, r.onlyParams(o.known...)); err != nil {
		return err
	}
	return answerPage(s, r, func(ctx context.Context, p views.Paging) (api.Page[api.TimelineItem], error) {
		return s.core.Views.Timeline(ctx, filter, p)
	})
}

func (s *Server) search(r *request) error {
	o := options{r: r}
	scope, err := s.scope(r, &o, auth.GetRuns)
	if err != nil {
		return err
	}
	q := views.Query{
		Scope:   scope,
		Address: o.text("address", ""),
		Action:  api.Action(o.oneOf("action", "create", "update", "delete", "destroy", "replace", "forget", "create-forget", "import", "move", "invoke")),
		Applied: o.flag("applied"),
	}
	if q.Action == "destroy" {
		q.Action = api.ActionDelete
	}
	if q.Address == "" || len(q.Address) > api.MaxPattern {
		o.fail("address", fmt.Sprintf("must be a pattern such as module.db.* of 1 to %d bytes", api.MaxPattern))
	}
	if err := cmp.Or(o.err, r.onlyParams(o.known...)); err != nil {
		return err
	}
	return answerPage(s, r, func(ctx context.Context, p views.Paging) (api.SearchPage, error) {
		return s.core.Views.Search(ctx, q, p)
	})
}
