package web

import (
	"bytes"
	"context"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"path"
	"strconv"
	"time"

	"github.com/planstore/planstore/pkg/api"
)

//go:embed templates assets
var files embed.FS

type templates struct {
	*template.Template
	// version changes with the assets, so that browsers can keep them for good.
	version string
}

func parseTemplates() (templates, error) {
	names, err := fs.Glob(files, "assets/*")
	if err != nil {
		return templates{}, err
	}
	hash := sha256.New()
	for _, name := range names {
		content, _ := files.ReadFile(name)
		hash.Write(content)
	}
	parsed, err := template.New("").Funcs(templateFuncs()).ParseFS(files, "templates/*.html")
	return templates{parsed, fmt.Sprintf("%.6x", hash.Sum(nil))}, err
}

func (s *site) asset(w http.ResponseWriter, r *http.Request) {
	name := path.Join("assets", path.Base(r.PathValue("name")))
	content, err := files.ReadFile(name)
	if err != nil {
		s.serve(w, r, (*visit).noSuchPage)
		return
	}
	// During an upgrade, a page of one version may ask a replica of another.
	if r.URL.Query().Get("v") == s.templates.version {
		w.Header().Set("Cache-Control", "max-age=31536000, immutable")
	}
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}

// A frame is what surrounds the body of every page.
type frame struct {
	Title  string
	Crumbs []link

	Reader  api.Identity
	Version string
}

// show answers with the named template. The page is made whole first, so that
// an error is never half a page, and a slow reader holds nothing of the API's.
func (v *visit) show(status int, name string, f frame, view any) error {
	f.Reader = v.who
	f.Version = v.templates.version
	var html bytes.Buffer
	if err := errors.Join(
		v.templates.ExecuteTemplate(&html, "top", f),
		v.templates.ExecuteTemplate(&html, name, view),
		v.templates.ExecuteTemplate(&html, "bottom", f),
	); err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.Header().Set("Content-Length", strconv.Itoa(html.Len()))
	if status == http.StatusServiceUnavailable {
		v.w.Header().Set("Retry-After", "5")
	}
	v.w.WriteHeader(status)
	_, _ = html.WriteTo(v.w) // a reader who has gone needs no other answer
	return nil
}

// refusal is a problem that the pages find themselves.
func refusal(status int, format string, args ...any) error {
	return &api.Problem{Status: status, Detail: fmt.Sprintf(format, args...)}
}

// A trouble is an error as a reader is told it, in place of a page or of a part of one.
type trouble struct {
	Status              int
	Title, Detail, Next string
	// Link is where to go from here.
	Link link
	// SignIn is set where somebody else might be let in.
	SignIn string
}

func (v *visit) explain(err error) *trouble {
	t := &trouble{Link: link{Text: "Try again", URL: v.here()}}
	problem, ok := errors.AsType[*api.Problem](err)
	switch {
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		problem = &api.Problem{Status: http.StatusGatewayTimeout, Detail: "the server took too long to gather this; try again, or ask for less"}
	case !ok:
		v.Log.Error("a page failed", "path", v.r.URL.Path, "error", err)
		problem = &api.Problem{Status: http.StatusInternalServerError, Detail: "internal error; the server's log has the cause"}
	}
	t.Status = problem.Status
	t.Detail = problem.Error()

	up := link{Text: "See all layers", URL: home}
	if v.at.Run != "" {
		up = link{Text: "See the layer's history", URL: v.at.layer().Page()}
	}
	switch {
	case t.Status == http.StatusForbidden:
		t.Title, t.Link = "You may not see this", link{Text: "See the layers that you may", URL: home}
		if problem.Code != "" {
			t.Next = "Ask whoever runs planstore for that permission."
			t.SignIn = withQuery(signInPath, "next", v.here())
		}
	case t.Status == http.StatusNotFound:
		t.Title = "Not found"
		t.Next = "Check the address. Old runs may have been deleted."
		t.Link = up
	case problem.Code == api.CodeNotAPlan:
		t.Title = "This plan cannot be read"
		t.Next = "It may do anything. Do not apply it unseen."
		t.Link = up
	case problem.Code == api.CodeNotApproved:
		t.Title = "This plan is held until it is approved"
		t.Link = link{Text: "See the plan", URL: v.at.Page()}
	case t.Status < http.StatusInternalServerError:
		t.Title, t.Link = "That cannot be shown", up
	case problem.Code == api.CodeImporting:
		t.Title, t.Next = "This history is being read for the first time", "That passes by itself, but may take minutes."
	default:
		t.Title, t.Next = "The server cannot show this now", "If it lasts, tell whoever runs planstore."
	}
	return t
}

func isSignedOut(err error) bool { return errors.Is(err, api.ErrUnauthenticated) }

func (v *visit) fail(err error) {
	if problem, ok := errors.AsType[*api.Problem](err); ok && problem.Code == api.CodeUnauthenticated {
		err = v.askToSignIn(problem)
	} else {
		t := v.explain(err)
		err = v.show(t.Status, "failure", frame{Title: t.Title, Crumbs: v.at.crumbs()}, t)
	}
	if err != nil {
		v.Log.Error("a page failed", "path", v.r.URL.Path, "error", err)
		http.Error(v.w, "internal error; the server's log has the cause", http.StatusInternalServerError)
	}
}
