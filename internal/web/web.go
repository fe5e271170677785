// Package web serves the pages under /ui/. It has no access to the store: all
// that a page shows comes from the API's own handler, called with the reader's
// token, so permissions, masking, limits and audit lines exist only there.
package web

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/planstore/planstore/internal/auth"
	"github.com/planstore/planstore/internal/limits"
	"github.com/planstore/planstore/pkg/api"
)

const (
	home = "/ui/"

	// pageTimeout bounds the API calls behind one page.
	pageTimeout = 2 * time.Minute
	// maxURL bounds a page's address, which its links repeat.
	maxURL = 4 << 10

	contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)

// Config is what the pages are made from.
type Config struct {
	// API answers every path that is not a page, and the pages' own calls.
	API http.Handler
	// OIDC is nil when people sign in only with a token.
	OIDC *auth.OIDC
	// PublicURL is a scheme and a host, or empty.
	PublicURL string
	// ClientTimeout is how long a reader may take over each 32 KiB.
	ClientTimeout time.Duration
	Log           *slog.Logger
}

type site struct {
	Config
	templates templates
	routes    *http.ServeMux
	sameSite  *http.CrossOriginProtection
}

// New returns a handler for / and /ui/ that passes all else to the API.
func New(cfg Config) (http.Handler, error) {
	s := &site{Config: cfg, routes: http.NewServeMux(), sameSite: http.NewCrossOriginProtection()}
	var err error
	s.templates, err = parseTemplates()
	if err != nil {
		return nil, err
	}
	if cfg.PublicURL != "" {
		if err := s.sameSite.AddTrustedOrigin(cfg.PublicURL); err != nil {
			return nil, err
		}
	}

	s.routes.HandleFunc("GET /ui/-/assets/{name}", s.asset)
	for pattern, h := range map[string]handler{
		"GET /ui/-/signin":   (*visit).signInPage,
		"POST /ui/-/signin":  (*visit).signInWithToken,
		"GET /ui/-/login":    (*visit).beginFlow,
		"GET /ui/-/callback": (*visit).finishFlow,
		"POST /ui/-/signout": (*visit).signOut,

		"GET /ui/{$}":                                  page((*visit).fleet),
		"GET /ui/{namespace}":                          page((*visit).fleet),
		"GET /ui/{namespace}/{layer}":                  page((*visit).layer),
		"GET /ui/{namespace}/{layer}/{run}":            page((*visit).run),
		"GET /ui/{namespace}/{layer}/{run}/{attempt}":  page((*visit).run),
		"POST /ui/{namespace}/{layer}/{run}/{attempt}": (*visit).review,
		"GET /ui/-/compare/{namespace}/{layer}":        page((*visit).compare),
		"GET /ui/-/commit/{namespace}/{commit}":        page((*visit).commit),
		"GET /ui/-/search":                             page((*visit).search),

		"GET /ui/-/follow/{namespace}/{layer}/{run}/{attempt}":           (*visit).follow,
		"GET /ui/-/files/{namespace}/{layer}/{run}/{attempt}/{artifact}": (*visit).download,

		"/ui/-/{$}": (*visit).noSuchPage,
		"/ui/":      (*visit).noSuchPage,
	} {
		s.routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { s.serve(w, r, h) })
	}
	return s, nil
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	path := r.URL.Path
	if path != "/" && path != "/ui" && !strings.HasPrefix(path, home) {
		s.API.ServeHTTP(w, r)
		return
	}

	paced := limits.Pace(w, r, s.ClientTimeout)
	defer paced.Extend()
	if r.ContentLength != 0 {
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(s.ClientTimeout))
	}
	h := w.Header()
	h.Set("Content-Security-Policy", contentSecurityPolicy)
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Referrer-Policy", "same-origin")
	h.Set("Cache-Control", "no-store")
	if strings.HasPrefix(path, home) {
		s.routes.ServeHTTP(paced, r)
	} else {
		http.Redirect(paced, r, home, http.StatusFound)
	}
}

// A visit is one request for a page.
type visit struct {
	*site
	w   http.ResponseWriter
	r   *http.Request
	ctx context.Context
	// api calls the API as the reader.
	api backend
	// who is set once the API has accepted the reader's token.
	who api.Identity
	// at is what the path names.
	at ref
}

// A handler's error is shown to the reader, so it returns one only while it has written nothing.
type handler func(*visit) error

func (s *site) serve(w http.ResponseWriter, r *http.Request, h handler) {
	v := &visit{
		site: s, w: w, r: r, ctx: r.Context(),
		api: backend{handler: s.API, remote: r.RemoteAddr, requestID: cmp.Or(r.Header.Get("X-Request-Id"), rand.Text()[:16])},
	}
	var err error
	switch {
	case len(r.RequestURI) > maxURL && r.URL.Path != callbackPath:
		err = refusal(http.StatusRequestURITooLong, "this address is over %d bytes; shorten the filter", maxURL)
	case s.sameSite.Check(r) != nil:
		err = refusal(http.StatusForbidden, "that form was sent from another site; open planstore and send it from there")
	default:
		v.at = ref{r.PathValue("namespace"), r.PathValue("layer"), r.PathValue("run"), r.PathValue("attempt")}
		v.resumeSession()
		err = h(v)
	}
	if err != nil {
		v.fail(err)
	}
}

// page runs h for a reader who is signed in.
func page(h handler) handler {
	return func(v *visit) error {
		var cancel context.CancelFunc
		v.ctx, cancel = context.WithTimeout(v.ctx, pageTimeout)
		defer cancel()
		if v.api.authorization == "" {
			return errSignedOut
		}
		if err := v.identify(); err != nil {
			return err
		}
		return h(v)
	}
}

// identify asks who the reader is, and what they may do in the page's namespace.
func (v *visit) identify() error {
	return v.api.decode(v.ctx, withQuery("/v1/whoami", "namespace", v.at.Namespace), &v.who)
}

// may only decides what to offer. The API decides what to give.
func (v *visit) may(verb, resource string) bool {
	for _, p := range v.who.Permissions {
		if p.Verb == verb && p.Resource == resource {
			return true
		}
	}
	return false
}

func (v *visit) param(name string) string { return strings.TrimSpace(v.r.URL.Query().Get(name)) }

func (v *visit) redirect(to string) error {
	http.Redirect(v.w, v.r, to, http.StatusSeeOther)
	return nil
}

func (v *visit) noSuchPage() error {
	if path := v.r.URL.EscapedPath(); v.r.Method == http.MethodGet && strings.HasSuffix(path, "/") {
		return v.redirect(localPath(strings.TrimSuffix(strings.TrimRight(path, "/")+"?"+v.r.URL.RawQuery, "?")))
	}
	return refusal(http.StatusNotFound, "there is no such page; addresses look like /ui/NAMESPACE/LAYER/RUN")
}
