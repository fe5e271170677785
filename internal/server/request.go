package server

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/auth"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/metrics"
	"github.com/planstore/planstore/internal/views"
)

const (
	defaultLimit = 100
	maxLimit     = 1000
)

type handler func(*request) error

// A request is what handlers are given, and what the log line is made from.
type request struct {
	echo.Context
	ctx      context.Context
	id       string
	body     *pacedBody
	query    url.Values
	caller   *auth.Caller
	measured *metrics.Request

	// action is set on requests that leave an audit line, and target on most.
	action string
	target fmt.Stringer
	// details are more of the audit line.
	details []slog.Attr
}

// fromBurrito reports whether the request is on one of Burrito's routes.
func (r *request) fromBurrito() bool { return strings.HasPrefix(r.Request().URL.Path, "/api/") }

// parseQuery refuses what net/url would silently drop or pick from: a lost
// "format" would overwrite plan.json.
func (r *request) parseQuery() (err error) {
	if r.query, err = url.ParseQuery(r.Request().URL.RawQuery); err != nil {
		return badRequest("the query is malformed; percent-encode each value, and separate parameters with &")
	}
	for name, values := range r.query {
		if len(values) > 1 {
			return badRequest(fmt.Sprintf("parameter %.40q is given %d times; give it once", name, len(values)))
		}
	}
	return nil
}

// onlyParams refuses unknown parameters where a misspelt one, such as "dryRun",
// would do harm if it passed unnoticed.
func (r *request) onlyParams(known ...string) error {
	for _, name := range slices.Sorted(maps.Keys(r.query)) {
		if !slices.Contains(known, name) {
			return badRequest(fmt.Sprintf("unknown parameter %.40q; this route takes [%s]", name, strings.Join(known, " ")))
		}
	}
	return nil
}

// arg returns a parameter from the path on /v1, and from the query on Burrito's routes.
func (r *request) arg(name string) string {
	if !slices.Contains(r.ParamNames(), name) {
		return r.query.Get(name)
	}
	value := r.Param(name)
	// echo matches the escaped path if there is one, and leaves parameters so.
	if unescaped, err := url.PathUnescape(value); err == nil && r.Request().URL.RawPath != "" {
		return unescaped
	}
	return value
}

// namespace returns the request's namespace if the caller has one of perms there.
// Every name is built from it, so nothing can be reached unchecked.
func (s *Server) namespace(r *request, perms ...auth.Permission) (artifact.Namespace, error) {
	ns, err := artifact.ParseNamespace(r.arg("namespace"))
	if err != nil {
		return ns, err
	}
	r.target = ns
	return ns, s.cfg.Policy.Require(r.ctx, r.caller, ns.String(), perms...)
}

func (s *Server) layer(r *request, perms ...auth.Permission) (artifact.Layer, error) {
	ns, err := s.namespace(r, perms...)
	if err != nil {
		return artifact.Layer{}, err
	}
	return ns.Layer(r.arg("layer"))
}

// run returns a run that is given by its own name.
func (s *Server) run(r *request, perms ...auth.Permission) (artifact.Run, error) {
	layer, err := s.layer(r, perms...)
	if err != nil {
		return artifact.Run{}, err
	}
	return layer.Run(r.arg("run"))
}

// selector returns a run and, if the route has one, an attempt. Either may be "latest".
func (s *Server) selector(r *request, perms ...auth.Permission) (history.Selector, error) {
	layer, err := s.layer(r, perms...)
	if err != nil {
		return history.Selector{}, err
	}
	if !slices.Contains(r.ParamNames(), "attempt") {
		return selectorOf(layer, r.arg("run"), artifact.Latest)
	}
	return selectorOf(layer, r.arg("run"), r.arg("attempt"))
}

func selectorOf(layer artifact.Layer, runName, attemptName string) (history.Selector, error) {
	sel := history.Selector{Layer: layer}
	if runName != artifact.Latest {
		run, err := layer.Run(runName)
		if err != nil {
			return sel, err
		}
		sel.Run = &run
	}
	if attemptName == artifact.Latest {
		return sel, nil
	}
	attempt, err := artifact.ParseAttempt(attemptName)
	sel.Attempt = &attempt
	return sel, err
}

// resolve returns the exact artifact that the path means, and names it in Content-Location.
func (s *Server) resolve(r *request, name artifact.Name, leaf string, perms ...auth.Permission) (artifact.ID, error) {
	sel, err := s.selector(r, perms...)
	if err != nil {
		return artifact.ID{}, err
	}
	id, err := s.core.Index.Resolve(r.ctx, sel, name)
	if err == nil {
		r.target = id
		r.locateAttempt(id.Run, id.Attempt, leaf)
	}
	return id, err
}

// selectAttempt is resolve for a handler that needs the run's files or records.
func (s *Server) selectAttempt(r *request, want history.Want, leaf string, perms ...auth.Permission) (*history.Run, int, error) {
	sel, err := s.selector(r, perms...)
	if err != nil {
		return nil, 0, err
	}
	run, attempt, err := s.core.Index.Select(r.ctx, sel, want)
	if err == nil {
		r.target = run.Run
		r.locateAttempt(run.Run, attempt, leaf)
	}
	return run, attempt, err
}

func (r *request) locateAttempt(run artifact.Run, attempt int, leaf string) {
	r.locate(run.Layer(), fmt.Sprintf("%s/attempts/%d/%s", run.Name(), attempt, leaf))
}

// locate sets Content-Location. Valid names need no escaping.
func (r *request) locate(layer artifact.Layer, belowRuns string) {
	r.Response().Header().Set("Content-Location", fmt.Sprintf("/v1/namespaces/%s/layers/%s/runs/%s", layer.Namespace(), layer.Name(), belowRuns))
}

// bundle returns the request's bundle. The two route sets call the repository by different names.
func (s *Server) bundle(r *request, repositoryParam string, perm auth.Permission) (artifact.Bundle, error) {
	ns, err := s.namespace(r, perm)
	if err != nil {
		return artifact.Bundle{}, err
	}
	repo, err := ns.Repository(repositoryParam, r.arg(repositoryParam))
	if err != nil {
		return artifact.Bundle{}, err
	}
	b, err := repo.Bundle(r.arg("ref"), r.arg("revision"))
	if err == nil {
		r.target = b
	}
	return b, err
}

// toRead returns the permissions of which any one lets a caller read an artifact raw.
func toRead(name artifact.Name) []auth.Permission {
	if name == artifact.ShortDiff {
		return []auth.Permission{auth.GetRuns, auth.GetArtifacts}
	}
	return []auth.Permission{auth.GetArtifacts}
}

func (r *request) paging() (views.Paging, error) {
	p := views.Paging{Limit: defaultLimit, Cursor: r.query.Get("cursor")}
	if text := r.query.Get("limit"); text != "" {
		var err error
		if p.Limit, err = strconv.Atoi(text); err != nil || p.Limit < 1 || p.Limit > maxLimit {
			return p, &artifact.InvalidError{Param: "limit", Value: text, Rule: fmt.Sprintf("must be a number from 1 to %d", maxLimit)}
		}
	}
	return p, nil
}
