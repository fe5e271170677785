package server

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/auth"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/plan"
	"github.com/planstore/planstore/internal/spool"
	"github.com/planstore/planstore/pkg/api"
)

// sendSpooled answers with the JSON that write produces, once all of it is in
// the spool. A caller who reads slowly then holds no room for parsing plans.
func (s *Server) sendSpooled(r *request, write func(io.Writer) error) error {
	file, err := s.core.Objects.Spool.Create(r.caller.Name, -1)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := write(file); errors.Is(err, spool.ErrTooLarge) {
		// A 413 would blame the request.
		return &failure{http.StatusInternalServerError, api.CodeInternal, "cannot hold the answer, since " + err.Error()}
	} else if err != nil {
		return err
	}
	return s.send(r, http.StatusOK, jsonType, io.NewSectionReader(file, 0, file.Size()), file.Size())
}

// writeJSON does not hold a large value several times over, as encoding/json would.
func writeJSON[T any](w io.Writer, value T) error {
	if err := json.MarshalWrite(w, value, jsonv1.DefaultOptionsV1()); err != nil {
		return err
	}
	_, err := io.WriteString(w, "\n")
	return err
}

func (s *Server) summary(r *request) error {
	run, attempt, err := s.selectAttempt(r, history.Plan, "summary", auth.GetRuns)
	if err != nil {
		return err
	}
	return s.sendSpooled(r, func(w io.Writer) error {
		return s.core.Views.Summary(r.ctx, run, attempt, func(summary *api.Summary) error { return writeJSON(w, summary) })
	})
}

// planOptions shows a caller no more of a plan without markers than it could download.
func (s *Server) planOptions(r *request, layers ...artifact.Layer) (opts plan.Options, err error) {
	for _, layer := range layers {
		opts.TrustUnmarked, err = s.cfg.Policy.Allows(r.ctx, r.caller, layer.Namespace().String(), auth.GetArtifacts)
		if !opts.TrustUnmarked {
			break
		}
	}
	if errors.Is(err, auth.ErrUnavailable) {
		err = nil // a viewer's permission may hold through an outage, and is all that most plans need
	}
	return opts, err
}

func (s *Server) changes(r *request) error {
	id, err := s.resolve(r, artifact.PlanJSON, "changes", auth.GetViews)
	if err != nil {
		return err
	}
	opts, err := s.planOptions(r, id.Run.Layer())
	if err != nil {
		return err
	}
	return s.sendSpooled(r, func(w io.Writer) error { return s.core.Views.WriteChanges(r.ctx, w, id, opts) })
}

func (s *Server) diff(r *request) error {
	layer, err := s.layer(r, auth.GetViews)
	if err != nil {
		return err
	}
	if err := r.onlyParams("from", "to", "fromLayer"); err != nil {
		return err
	}
	to, err := parseSelector(layer, cmp.Or(r.query.Get("to"), artifact.Latest))
	if err != nil {
		return fmt.Errorf("to: %w", err)
	}
	fromLayer := layer
	if r.query.Has("fromLayer") {
		fromLayer, err = s.otherLayer(r, r.query.Get("fromLayer"), auth.GetViews)
		if err != nil {
			return fmt.Errorf("fromLayer: %w", err)
		}
	}
	var from *history.Selector
	if name := r.query.Get("from"); name != "" || fromLayer != layer {
		sel, err := parseSelector(fromLayer, cmp.Or(name, artifact.Latest))
		if err != nil {
			return fmt.Errorf("from: %w", err)
		}
		from = &sel
	}
	opts, err := s.planOptions(r, layer, fromLayer)
	if err != nil {
		return err
	}
	return s.sendSpooled(r, func(w io.Writer) error {
		return s.core.Views.Diff(r.ctx, from, to, opts, func(diff *api.Diff) error { return writeJSON(w, diff) })
	})
}

// otherLayer reads NS/LAYER, if the caller has perm in that namespace.
func (s *Server) otherLayer(r *request, text string, perm auth.Permission) (artifact.Layer, error) {
	namespace, name, ok := strings.Cut(text, "/")
	if !ok {
		return artifact.Layer{}, &artifact.InvalidError{Param: "layer", Value: text, Rule: "must be NAMESPACE/LAYER"}
	}
	ns, err := artifact.ParseNamespace(namespace)
	if err == nil {
		err = s.cfg.Policy.Require(r.ctx, r.caller, namespace, perm)
	}
	if err != nil {
		return artifact.Layer{}, err
	}
	return ns.Layer(name)
}

// parseSelector reads RUN or RUN/ATTEMPT.
func parseSelector(layer artifact.Layer, text string) (history.Selector, error) {
	run, attempt, ok := strings.Cut(text, "/")
	if !ok {
		attempt = artifact.Latest
	}
	return selectorOf(layer, run, attempt)
}
