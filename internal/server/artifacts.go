package server

import (
	"net/http"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/auth"
)

func (s *Server) getArtifact(r *request) error {
	name, err := artifact.ParseName(r.arg("artifact"))
	if err != nil {
		return err
	}
	q, err := parseTextQuery(r, name)
	if err != nil {
		return err
	}
	if name == artifact.RunLog || name == artifact.PrettyPlan {
		return s.getText(r, name, q)
	}
	r.action = "read"
	id, err := s.resolve(r, name, name.String(), toRead(name)...)
	if err != nil {
		return err
	}
	return s.serveObject(r, id, map[artifact.Name]string{artifact.PlanJSON: jsonType, artifact.PlanBin: binaryType, artifact.ShortDiff: textType}[name])
}

func (s *Server) putArtifact(r *request) error {
	name, err := artifact.ParseName(r.arg("artifact"))
	if err != nil {
		return err
	}
	receipt, err := s.storeArtifact(r, name)
	if err != nil {
		return err
	}
	return r.JSON(http.StatusOK, receipt)
}

func (s *Server) getBundle(r *request) error {
	r.action = "read"
	b, err := s.bundle(r, "repository", auth.GetBundles)
	if err != nil {
		return err
	}
	return s.serveObject(r, b, binaryType)
}

func (s *Server) putBundle(r *request) error {
	receipt, err := s.storeBundle(r, "repository")
	if err != nil {
		return err
	}
	return r.JSON(http.StatusOK, receipt)
}

func (s *Server) deleteRun(r *request) error {
	r.action = "delete"
	run, err := s.run(r, auth.DeleteRuns)
	if err != nil {
		return err
	}
	r.target = run
	return deleteWith(r, func() error { return s.core.Index.DeleteRun(r.ctx, run) })
}

func (s *Server) deleteLayer(r *request) error {
	r.action = "delete"
	layer, err := s.layer(r, auth.DeleteRuns)
	if err != nil {
		return err
	}
	r.target = layer
	return deleteWith(r, func() error { return s.core.Maintenance.DeleteLayer(r.ctx, layer) })
}

func deleteWith(r *request, remove func() error) error {
	if err := r.onlyParams(); err != nil {
		return err
	}
	if err := refusePreconditions(r.Request()); err != nil {
		return err
	}
	if err := remove(); err != nil {
		return err
	}
	return r.NoContent(http.StatusNoContent)
}
