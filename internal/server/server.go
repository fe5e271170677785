// Package server answers HTTP: Burrito's routes and the REST API. Both call the
// same store and the same policy, and share one table of errors.
package server

import (
	"bufio"
	"cmp"
	"context"
	_ "embed"
	"log/slog"
	"net/http"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/planstore/planstore/internal/auth"
	"github.com/planstore/planstore/internal/core"
	"github.com/planstore/planstore/internal/custody"
	"github.com/planstore/planstore/internal/limits"
	"github.com/planstore/planstore/internal/metrics"
)

//go:embed openapi.yaml
var openAPI []byte

// Defaults for the limits in Config.
const (
	DefaultMaxArtifactSize = 2 << 30
	DefaultMaxRequests     = 512
	DefaultMaxFollowers    = 2048
	DefaultClientTimeout   = 30 * time.Second
)

// Config is what a Server is made from.
type Config struct {
	Core          *core.Core
	Authenticator auth.Authenticator
	Policy        auth.Policy
	Metrics       *metrics.Metrics
	Log           *slog.Logger
	// BurritoPassphrase is what POST /api/encrypt compares its body with.
	BurritoPassphrase string
	// Pages and PublicURL are what /v1/whoami says of the pages.
	Pages     bool
	PublicURL string

	MaxArtifactSize int64
	// MaxRequests is how many authenticated requests are served at once.
	MaxRequests int
	// MaxFollowers is how many more may follow a log, and RecheckEvery how often each one's permission is checked again.
	MaxFollowers int
	RecheckEvery time.Duration
	// ClientTimeout is how long a caller may take over each 32 KiB of a body.
	ClientTimeout time.Duration
}

// A Server is an http.Handler.
type Server struct {
	cfg       Config
	core      *core.Core
	custody   *custody.Keeper
	echo      *echo.Echo
	limits    *limits.Limits
	readiness readiness
	buffers   sync.Pool
	// background has the work that requests have left behind.
	background sync.WaitGroup

	// serving ends when the server starts to drain.
	serving context.Context
	drain   context.CancelFunc
}

// New returns a Server.
func New(cfg Config) *Server {
	cfg.MaxArtifactSize = cmp.Or(cfg.MaxArtifactSize, DefaultMaxArtifactSize)
	cfg.MaxRequests = cmp.Or(cfg.MaxRequests, DefaultMaxRequests)
	cfg.MaxFollowers, cfg.RecheckEvery = cmp.Or(cfg.MaxFollowers, DefaultMaxFollowers), cmp.Or(cfg.RecheckEvery, 10*time.Second)
	cfg.ClientTimeout = cmp.Or(cfg.ClientTimeout, DefaultClientTimeout)
	s := &Server{cfg: cfg, core: cfg.Core, echo: echo.New(), limits: limits.New(cfg.MaxRequests, cfg.MaxFollowers)}
	s.custody = custody.New(s.core.Objects.Blobs, s.core.Index, &s.background)
	s.serving, s.drain = context.WithCancel(context.Background())
	s.buffers.New = func() any { return bufio.NewWriterSize(nil, stride) }
	s.echo.Pre(trimTrailingSlashes)
	s.echo.Use(s.observe)
	s.addRoutes()
	return s
}

func (s *Server) addRoutes() {
	const (
		get  = http.MethodGet
		head = http.MethodHead
		put  = http.MethodPut
		post = http.MethodPost
		del  = http.MethodDelete

		namespace = "/v1/namespaces/:namespace"
		layer     = namespace + "/layers/:layer"
		run       = layer + "/runs/:run"
		attempt   = run + "/attempts/:attempt"
		bundle    = namespace + "/repositories/:repository/bundles/:revision"
	)
	open := func(path string, h handler, methods ...string) {
		s.echo.Match(methods, path, func(c echo.Context) error { return h(c.(*request)) })
	}
	guarded := func(path string, h handler, methods ...string) { open(path, s.authenticated(h), methods...) }

	open("/healthz", s.healthz, get, head)
	open("/readyz", s.readyz, get, head)
	open("/openapi.yaml", func(r *request) error { return r.Blob(http.StatusOK, "application/yaml", openAPI) }, get)

	guarded("/api/plans", s.burritoPutPlan, put)
	guarded("/api/plans", s.burritoGetPlan, get)
	guarded("/api/logs", s.burritoPutLog, put)
	guarded("/api/logs", s.burritoGetLog, get)
	guarded("/api/repository/revision/bundle", s.burritoPutBundle, put)
	guarded("/api/repository/revision/bundle", s.burritoGetBundle, get, head)
	guarded("/api/encrypt", s.burritoEncrypt, post)

	guarded("/v1/whoami", s.whoami, get)
	guarded("/v1/namespaces", s.listNamespaces, get)
	guarded(namespace, s.deleteNamespace, del)
	guarded(namespace+"/layers", s.listLayers, get)
	guarded(namespace+"/status", s.status, get)
	guarded(namespace+"/timeline", s.timeline, get)
	guarded(namespace+"/search", s.search, get)
	guarded(layer, s.deleteLayer, del)
	guarded(layer+"/runs", s.listRuns, get)
	guarded(layer+"/diff", s.diff, get)
	guarded(run, s.getRun, get)
	guarded(run, s.deleteRun, del)
	guarded(run+"/attempts", s.listAttempts, get)
	guarded(attempt+"/record", s.getRecord, get)
	guarded(attempt+"/record", s.putRecord, put)
	guarded(attempt+"/approval", s.getApproval, get)
	guarded(attempt+"/approval", s.postApproval, post)
	guarded(attempt+"/summary", s.summary, get)
	guarded(attempt+"/changes", s.changes, get)
	guarded(attempt+"/:artifact", s.getArtifact, get, head)
	guarded(attempt+"/:artifact", s.putArtifact, put)
	guarded(attempt+"/:artifact", s.appendLog, post)
	guarded(bundle, s.getBundle, get, head)
	guarded(bundle, s.putBundle, put)
	guarded("/v1/maintenance/gc", s.gc, post)
	guarded("/v1/maintenance/reindex", s.reindex, post)
	guarded("/v1/maintenance/rewrite", s.rewrite, post)
	guarded("/v1/maintenance/verify", s.verify, post)
	guarded("/v1/maintenance/usage", s.usage, post)
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.echo.ServeHTTP(w, r) }

// Limits returns what callers share, so that work in the background can be held to a share too.
func (s *Server) Limits() *limits.Limits { return s.limits }

// Wait waits for the work that requests have left behind. Call it once none is served.
func (s *Server) Wait() { s.background.Wait() }

// Drain fails /readyz, and stops maintenance jobs and followers. Other requests are still served.
func (s *Server) Drain() { s.drain() }

// Routes lists every route as "METHOD /path/{parameter}".
func (s *Server) Routes() []string {
	parameter := regexp.MustCompile(`:(\w+)`)
	var routes []string
	for _, r := range s.echo.Routes() {
		routes = append(routes, r.Method+" "+parameter.ReplaceAllString(r.Path, "{$1}"))
	}
	slices.Sort(routes)
	return routes
}
