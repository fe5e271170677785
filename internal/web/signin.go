package web

import (
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/planstore/planstore/internal/auth"
	"github.com/planstore/planstore/pkg/api"
)

const (
	signInPath   = "/ui/-/signin"
	signOutPath  = "/ui/-/signout"
	loginPath    = "/ui/-/login"
	callbackPath = "/ui/-/callback"
)

// isSignInPath reports whether a path starts or ends a session, and so has no use for a renewed one.
func isSignInPath(path string) bool {
	return path == signInPath || path == signOutPath || path == loginPath || path == callbackPath
}

var errSignedOut = &api.Problem{Status: http.StatusUnauthorized, Code: api.CodeUnauthenticated}

type signInView struct {
	// Notice says why the reader is here, and Error what went wrong.
	Notice, Error string
	Next          string
	// Provider is the address that starts a sign-in, if there is a provider.
	Provider string
	// AsAnother is set where the person whom the provider knows will not do.
	AsAnother bool
	// Onward is set if the page goes on to the provider by itself.
	Onward bool
}

func (v *visit) showSignIn(status int, view signInView) error {
	view.Next = localPath(view.Next)
	if v.OIDC != nil {
		view.Provider = v.loginURL(view.Next, view.AsAnother)
	}
	if view.Onward {
		// A redirect would not do: browsers stop one that takes a form to another site, and a fetch cannot follow it.
		v.w.Header().Set("Refresh", "0; url="+view.Provider)
	}
	if status == http.StatusUnauthorized {
		v.w.Header().Set("WWW-Authenticate", `Bearer realm="planstore"`)
	}
	view.Error = strings.TrimPrefix(view.Error, auth.ErrUnauthenticated.Error()+": ")
	v.who = api.Identity{}
	return v.show(status, "signin", frame{Title: "Sign in"}, view)
}

func (v *visit) signInPage() error {
	view := signInView{Next: v.param("next"), AsAnother: sessionOf(v.r).Token != ""}
	if v.param("signed-out") != "" {
		view.Notice = "You are signed out of planstore."
		view.AsAnother = true
	}
	return v.showSignIn(http.StatusOK, view)
}

// askToSignIn answers a request whose token is missing or was rejected. After
// the sign-in comes a GET of the same address, so a form is never sent twice.
func (v *visit) askToSignIn(problem *api.Problem) error {
	view := signInView{Next: v.r.URL.RequestURI()}
	token := sessionOf(v.r).Token
	switch {
	case v.r.Header.Get("Authorization") != "":
		view.Error = problem.Detail
	case errors.Is(v.api.renewalErr, auth.ErrUnavailable):
		view.Error = v.api.renewalErr.Error()
		return v.showSignIn(http.StatusServiceUnavailable, view)
	case v.OIDC != nil && v.OIDC.Issued(token):
		// While the provider knows the person, it asks nothing. The cookies
		// stay, since another tab may just have renewed them.
		view.Notice = "Signing you in again…"
		view.Onward = true
	case token != "":
		view.Notice = "Your session has ended. Sign in again to go on."
		v.endSession()
	}
	return v.showSignIn(http.StatusUnauthorized, view)
}

func (v *visit) signInWithToken() error {
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, maxToken)
	if err := v.r.ParseForm(); err != nil {
		return refusal(http.StatusBadRequest, "the form is malformed or over %d bytes; paste only the token", maxToken)
	}
	// A terminal may have wrapped the token, or the reader copied a whole header.
	words := strings.Fields(v.r.PostForm.Get("token"))
	if len(words) > 1 && strings.EqualFold(words[0], "Bearer") {
		words = words[1:]
	}
	next := v.r.PostForm.Get("next")
	if len(words) == 0 {
		return v.showSignIn(http.StatusBadRequest, signInView{Next: next, Error: "the token is empty; paste one"})
	}
	return v.signIn(auth.Session{Token: strings.Join(words, "")}, next)
}

// signIn starts a session if the API accepts it.
func (v *visit) signIn(session auth.Session, next string) error {
	v.api.use(session)
	if err := v.identify(); err != nil {
		return v.failSignIn(err, next)
	}
	if err := v.startSession(session); err != nil {
		return v.failSignIn(err, next)
	}
	// Like the API's audit lines, this one is written at every log level.
	line := slog.NewRecord(time.Now(), slog.LevelInfo, "audit", 0)
	line.Add("action", "sign-in", "caller", v.who.Name, "remote", v.api.remote)
	if len(v.who.Notes) > 0 {
		line.Add("note", strings.Join(v.who.Notes, "; "))
	}
	_ = v.Log.Handler().Handle(v.ctx, line)
	return v.redirect(localPath(next))
}

func (v *visit) failSignIn(err error, next string) error {
	view := signInView{Next: next, Error: err.Error()}
	problem, logged := errors.AsType[*api.Problem](err)
	if !logged {
		v.Log.Warn("a sign-in failed", "error", err, "reason", auth.Reason(err), "remote", v.api.remote)
	}
	status := http.StatusServiceUnavailable
	switch {
	case logged:
		status = problem.Status
	case errors.Is(err, auth.ErrUnauthenticated):
		status = http.StatusUnauthorized
	case !errors.Is(err, auth.ErrUnavailable):
		view.Error = "the sign-in did not finish; try again, and see the server's log if it lasts"
	}
	// Otherwise the provider would bring the same person back to the same refusal.
	view.AsAnother = status == http.StatusUnauthorized && v.r.URL.Path == callbackPath
	return v.showSignIn(status, view)
}

func (v *visit) signOut() error {
	v.endSession()
	if v.OIDC != nil {
		if err := v.OIDC.End(v.ctx, sessionOf(v.r)); err != nil {
			v.Log.Warn("the provider did not revoke a session's tokens", "error", err, "reason", auth.Reason(err))
		}
	}
	return v.redirect(withQuery(signInPath, "signed-out", "true"))
}
