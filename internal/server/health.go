package server

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/planstore/planstore/pkg/api"
)

const (
	readyFor     = 2 * time.Second
	readyTimeout = 2 * time.Second
)

// readiness remembers the last look at the store. /readyz takes no token, so it
// must not let anybody spend store calls.
type readiness struct {
	mu      sync.Mutex
	checked time.Time
	ready   bool
}

func (s *Server) healthz(r *request) error { return r.Blob(http.StatusOK, textType, []byte("OK")) }

func (s *Server) readyz(r *request) error {
	if s.serving.Err() != nil {
		return &failure{http.StatusServiceUnavailable, api.CodeOverloaded, "the server is shutting down; use another replica"}
	}
	if !s.storeReady() {
		return &failure{http.StatusServiceUnavailable, api.CodeStoreUnavailable, "the store is failing; the server's log has the cause"}
	}
	return s.healthz(r)
}

func (s *Server) storeReady() bool {
	s.readiness.mu.Lock()
	defer s.readiness.mu.Unlock()
	if time.Since(s.readiness.checked) >= readyFor {
		ctx, cancel := context.WithTimeout(s.serving, readyTimeout)
		defer cancel()
		err := s.core.Objects.Ping(ctx)
		if err != nil {
			s.cfg.Log.Error("the store is failing", "error", err)
		}
		s.readiness.ready = err == nil
		s.readiness.checked = time.Now()
	}
	return s.readiness.ready
}
