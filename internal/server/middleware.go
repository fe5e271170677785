package server

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/auth"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/limits"
	"github.com/planstore/planstore/pkg/api"
)

const (
	maxToken     = 16 << 10
	maxRequestID = 64
	maxLoggedURL = 1 << 10
)

func trimTrailingSlashes(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if u := c.Request().URL; len(u.Path) > 1 && (u.RawPath == "" || strings.HasSuffix(u.RawPath, "/")) {
			u.Path, u.RawPath = strings.TrimRight(u.Path, "/"), strings.TrimRight(u.RawPath, "/")
		}
		return next(c)
	}
}

// observe wraps every request: it paces the connection, answers errors, and
// leaves the log line and the metrics.
func (s *Server) observe(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		start := time.Now()
		req := c.Request()
		res := c.Response()
		r := &request{Context: c, ctx: req.Context(), id: requestID(req)}
		writer := s.pace(r)
		res.Header().Set("X-Request-Id", r.id)
		// Stored text must never be rendered as a page, nor secrets kept by a cache.
		res.Header().Set("X-Content-Type-Options", "nosniff")
		res.Header().Set("Content-Security-Policy", "default-src 'none'; sandbox")
		res.Header().Set("Cache-Control", "no-store")
		if s.serving.Err() != nil {
			// Callers move to another replica now, rather than race the closing of an idle connection.
			res.Header().Set("Connection", "close")
		}

		r.measured = s.cfg.Metrics.RequestStarted()
		err := s.recovering(r, func() error { return next(r) })
		status := res.Status
		underWay := res.Committed
		if err != nil {
			failure := classify(r, err)
			if !underWay || !errors.Is(err, errDraining) { // a follower that is sent on to another replica has not failed
				status = failure.status
			}
			switch failure.code {
			case api.CodeDamaged, api.CodeUndecryptable, api.CodeUnencrypted:
				s.cfg.Metrics.IntegrityFailure(failure.code)
			case api.CodeImporting:
				s.cfg.Metrics.Importing()
			}
			if !underWay {
				failure.write(r, err)
			}
		}
		writer.Extend() // for the flush that follows the handler

		route := c.Path()
		took := time.Since(start)
		if route == "" {
			route = "unknown"
		}
		r.measured.Ended(route, req.Method, status, took, r.body.read, res.Size)
		s.log(r, status, took, err)
		if err != nil && underWay {
			breakOff(r)
		}
		return nil
	}
}

func (s *Server) recovering(r *request, f func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			s.cfg.Log.Error("panic", "request_id", r.id, "stack", string(debug.Stack()))
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	return f()
}

// requestID keeps the id that a proxy or a caller sent, if it is a plain word.
func requestID(req *http.Request) string {
	id := req.Header.Get("X-Request-Id")
	foreign := func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '-' && r != '_'
	}
	if id == "" || len(id) > maxRequestID || strings.ContainsFunc(id, foreign) {
		return rand.Text()[:16]
	}
	return id
}

// log leaves one line for a request. It has the parsed target and not the
// query, where somebody might have put a credential.
func (s *Server) log(r *request, status int, took time.Duration, err error) {
	req := r.Request()
	level, message := slog.LevelInfo, "request"
	switch {
	case status >= http.StatusInternalServerError && !errors.Is(err, history.ErrImporting):
		level = slog.LevelError
	case r.Path() == "/healthz" || r.Path() == "/readyz":
		level = slog.LevelDebug
	}
	if r.action != "" {
		message = "audit"
	} else if !s.cfg.Log.Enabled(r.ctx, level) {
		return
	}

	attrs := make([]slog.Attr, 0, 12)
	if r.action != "" {
		attrs = append(attrs, slog.String("action", r.action))
	}
	if r.caller != nil {
		attrs = appendCaller(attrs, r.caller)
	}
	if r.target != nil {
		attrs = append(attrs, slog.String("target", r.target.String()))
	}
	attrs = append(attrs, r.details...)
	attrs = append(attrs,
		slog.String("method", req.Method[:min(len(req.Method), maxRequestID)]),
		slog.String("path", req.URL.Path[:min(len(req.URL.Path), maxLoggedURL)]),
		slog.Int("status", status),
		slog.Int64("bytes_in", r.body.read),
		slog.Int64("bytes_out", r.Response().Size),
		slog.Float64("seconds", float64(took.Microseconds())/1e6),
		slog.String("remote", req.RemoteAddr),
		slog.String("request_id", r.id),
	)
	if err != nil {
		attrs = append(attrs, slog.String("error", err.Error()))
	}
	if reason := auth.Reason(err); reason != "" {
		attrs = append(attrs, slog.String("reason", reason))
	}
	s.logAlways(r, level, message, attrs...)
}

// appendCaller adds who is calling, and for a CI job where it runs.
func appendCaller(attrs []slog.Attr, c *auth.Caller) []slog.Attr {
	attrs = append(attrs, slog.String("caller", c.Name))
	add := func(key, value string) {
		if value != "" {
			attrs = append(attrs, slog.String(key, value))
		}
	}
	if !strings.HasSuffix(c.Name, ":"+c.DisplayName) {
		add("actor", c.DisplayName)
	}
	add("repository", c.Job.Repository)
	add("ref", c.Job.Ref)
	add("job", c.Job.ID)
	return attrs
}

// logAlways bypasses the log level, which must not silence an audit line.
func (s *Server) logAlways(r *request, level slog.Level, message string, attrs ...slog.Attr) {
	record := slog.NewRecord(time.Now(), level, message, 0)
	record.AddAttrs(attrs...)
	_ = s.cfg.Log.Handler().Handle(r.ctx, record) // there is nowhere left to report a failing log
}

// authenticated runs h for a known caller, if there is room. Callers who are not
// known never take up any.
func (s *Server) authenticated(h handler) handler {
	return func(r *request) (err error) {
		if r.caller, err = s.authenticate(r.ctx, r.Request()); err != nil {
			return err
		}
		if err := r.parseQuery(); err != nil {
			return err
		}
		r.ctx = s.limits.For(r.ctx, s.ownerOf(r.caller))
		room := limits.Requests
		follows, _ := strconv.ParseBool(r.query.Get("follow"))
		if follows && r.Request().Method == http.MethodGet && r.Param("artifact") == artifact.RunLog.String() {
			room = limits.Followers
		}
		release, err := limits.Try(r.ctx, room, 1)
		if err != nil {
			return err
		}
		defer release()
		if room == limits.Followers {
			r.measured.Follows()
		}
		return h(r)
	}
}

// ownerOf returns whose share of the limits a caller uses. Whoever can add
// callers at will, as accounts in a namespace or branches in a repository, is a group.
func (s *Server) ownerOf(c *auth.Caller) limits.Owner {
	account, isAccount := c.ServiceAccount()
	switch {
	case s.cfg.Policy.IsAdmin(c):
		return limits.Owner{Name: c.Name, Privileged: true}
	case s.cfg.Policy.IsStranger(c):
		return limits.Owner{Name: "strangers"}
	case isAccount:
		return limits.Owner{Name: c.Name, Group: account.Namespace}
	case c.Token != nil && !c.Token.Person:
		return limits.Owner{Name: c.Name, Group: c.Token.Issuer + "#" + c.Job.Repository}
	}
	return limits.Owner{Name: c.Name}
}

func (s *Server) authenticate(ctx context.Context, req *http.Request) (*auth.Caller, error) {
	token, err := tokenOf(req)
	if err != nil {
		return nil, err
	}
	from, _ := netip.ParseAddrPort(req.RemoteAddr)
	return s.cfg.Authenticator.Authenticate(ctx, token, from.Addr())
}

// tokenOf accepts a bare token, which is how Burrito's client sends it.
func tokenOf(req *http.Request) (string, error) {
	token := req.Header.Get("Authorization")
	if scheme, rest, _ := strings.Cut(token, " "); strings.EqualFold(scheme, "Bearer") {
		token = rest
	}
	token = strings.TrimSpace(token)
	switch {
	case token == "":
		return "", fmt.Errorf("%w: the request has no token; send it in the header `Authorization: Bearer TOKEN`", auth.ErrUnauthenticated)
	case len(token) > maxToken:
		return "", fmt.Errorf("%w: the token is over %d bytes; send only the token", auth.ErrUnauthenticated, maxToken)
	}
	return token, nil
}
