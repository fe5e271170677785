package server

import (
	"context"
	"io"
	"net/http"
	"slices"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/auth"
	"github.com/planstore/planstore/internal/limits"
	"github.com/planstore/planstore/internal/views"
	"github.com/planstore/planstore/pkg/api"
)

// answerPage answers with the page that the query asks for. It is made as one
// of limits.Scans, and sent after that.
func answerPage[Page any](s *Server, r *request, list func(context.Context, views.Paging) (Page, error)) error {
	p, err := r.paging()
	if err != nil {
		return err
	}
	return s.sendSpooled(r, func(w io.Writer) error {
		ctx, release, err := limits.Scan(r.ctx)
		if err != nil {
			return err
		}
		defer release()
		page, err := list(ctx, p)
		if err != nil {
			return err
		}
		return writeJSON(w, page)
	})
}

func (s *Server) listNamespaces(r *request) error {
	if s.cfg.Policy.IsStranger(r.caller) {
		// The store is not asked. A job is told why, since it has nobody to wonder at an empty list.
		if r.caller.Token.Person {
			return r.JSON(http.StatusOK, api.Page[api.Namespace]{Items: []api.Namespace{}})
		}
		return s.cfg.Policy.Require(r.ctx, r.caller, "", auth.ListRuns)
	}
	everywhere, err := s.cfg.Policy.Allows(r.ctx, r.caller, "", auth.ListRuns)
	if err != nil {
		return err
	}
	visible := func(ctx context.Context, ns artifact.Namespace) (bool, error) {
		if everywhere {
			return true, nil
		}
		return s.cfg.Policy.Allows(ctx, r.caller, ns.String(), auth.ListRuns)
	}
	return answerPage(s, r, func(ctx context.Context, p views.Paging) (api.Page[api.Namespace], error) {
		return s.core.Views.Namespaces(ctx, p, visible)
	})
}

func (s *Server) listLayers(r *request) error {
	ns, err := s.namespace(r, auth.ListRuns)
	if err != nil {
		return err
	}
	return answerPage(s, r, func(ctx context.Context, p views.Paging) (api.Page[api.Layer], error) {
		return s.core.Views.Layers(ctx, ns, p)
	})
}

func (s *Server) status(r *request) error {
	ns, err := s.namespace(r, auth.ListRuns)
	if err != nil {
		return err
	}
	if err := r.onlyParams("filter", "layer", "limit", "cursor"); err != nil {
		return err
	}
	filter := api.StatusFilter(r.query.Get("filter"))
	if !slices.Contains([]api.StatusFilter{api.AllLayers, api.Pending, api.Destroys, api.OnlyRunning, api.OnlyFailed, api.OnlyDrifted, api.AwaitingApproval}, filter) {
		return &artifact.InvalidError{Param: "filter", Value: string(filter), Rule: "must be pending, destroys, running, failed, drifted or awaiting-approval"}
	}
	layer, err := optionalLayer(r, ns)
	if err != nil {
		return err
	}
	return answerPage(s, r, func(ctx context.Context, p views.Paging) (api.Page[api.LayerStatus], error) {
		if layer == nil {
			return s.core.Views.Status(ctx, ns, filter, p)
		}
		page := api.Page[api.LayerStatus]{Items: []api.LayerStatus{}}
		status, err := s.core.Views.LayerStatus(ctx, *layer, filter)
		if status != nil {
			page.Items = append(page.Items, *status)
		}
		return page, err
	})
}

func optionalLayer(r *request, ns artifact.Namespace) (*artifact.Layer, error) {
	if !r.query.Has("layer") {
		return nil, nil
	}
	layer, err := ns.Layer(r.query.Get("layer"))
	return &layer, err
}

func (s *Server) listRuns(r *request) error {
	layer, err := s.layer(r, auth.ListRuns)
	if err != nil {
		return err
	}
	o := options{r: r}
	filter := views.RunFilter{Commit: o.commit(), Plans: r.query.Has("include")}
	if o.text("include", "plans") != "plans" {
		o.fail("include", "must be plans")
	}
	if o.err != nil {
		return o.err
	}
	return answerPage(s, r, func(ctx context.Context, p views.Paging) (api.Page[api.Run], error) {
		return s.core.Views.Runs(ctx, layer, filter, p)
	})
}

func (s *Server) getRun(r *request) error {
	sel, err := s.selector(r, auth.GetRuns)
	if err != nil {
		return err
	}
	run, err := s.core.Views.Run(r.ctx, sel)
	if err != nil {
		return err
	}
	r.locate(sel.Layer, run.Name)
	return r.JSON(http.StatusOK, run)
}

func (s *Server) listAttempts(r *request) error {
	sel, err := s.selector(r, auth.GetRuns)
	if err != nil {
		return err
	}
	return answerPage(s, r, func(ctx context.Context, p views.Paging) (api.Page[api.Attempt], error) {
		page, run, err := s.core.Views.Attempts(ctx, sel, p)
		if run != "" {
			r.locate(sel.Layer, run+"/attempts")
		}
		return page, err
	})
}
