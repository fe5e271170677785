package web

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/planstore/planstore/internal/auth"
)

const (
	// Each sign-in has a cookie named after its state, so that several tabs can sign in at once.
	flowCookie   = "planstore_flow_"
	flowLifetime = 10 * time.Minute
	// maxNext leaves room for the rest of a flow in its cookie.
	maxNext = 2 << 10
)

// A pendingFlow is what a browser keeps while it is at the provider.
type pendingFlow struct {
	auth.Flow
	Next string
}

// loginURL is on the public host, which is where the provider sends the browser back to.
func (v *visit) loginURL(next string, asAnother bool) string {
	if asAnother {
		return v.PublicURL + withQuery(loginPath, "next", next, "another", "true")
	}
	return v.PublicURL + withQuery(loginPath, "next", next)
}

func (v *visit) beginFlow() error {
	next := localPath(v.param("next"))
	if v.OIDC == nil {
		return v.redirect(withQuery(signInPath, "next", next))
	}
	if len(next) > maxNext {
		next = home
	}
	origin := "http://" + v.r.Host
	if v.overTLS() {
		origin = "https://" + v.r.Host
	}
	return v.goToProvider(auth.SignIn{RedirectURL: cmp.Or(v.PublicURL, origin) + callbackPath, AsAnother: v.param("another") != ""}, next)
}

func (v *visit) goToProvider(in auth.SignIn, next string) error {
	flow, address, err := v.OIDC.Begin(v.ctx, in)
	if err != nil {
		return v.failSignIn(err, next)
	}
	pending, err := json.Marshal(pendingFlow{flow, next})
	if err != nil {
		return err
	}
	v.setCookie(&http.Cookie{
		Name: flowCookie + flow.State, Value: cookieEncoding.EncodeToString(pending), Path: callbackPath, MaxAge: int(flowLifetime.Seconds()),
	})
	return v.redirect(address)
}

func (v *visit) finishFlow() error {
	pending, ok := v.takeFlow(v.param("state"))
	if !ok || v.OIDC == nil {
		return v.failSignIn(refusal(http.StatusBadRequest, "this sign-in did not begin in this browser, or began over ten minutes ago; sign in again"), home)
	}
	if code := v.param("error"); code != "" {
		return v.refusedByProvider(pending, code)
	}
	session, err := v.OIDC.Finish(v.ctx, pending.Flow, v.param("code"))
	if err != nil {
		return v.failSignIn(err, pending.Next)
	}
	return v.signIn(session, pending.Next)
}

func (v *visit) refusedByProvider(pending pendingFlow, code string) error {
	if code == "invalid_scope" && pending.TriesGroups {
		v.Log.Warn("the provider refused the scope groups, so the sign-in goes on without it; set --oidc-scopes to spare that")
		pending.WithoutGroups = true
		return v.goToProvider(pending.SignIn, pending.Next)
	}
	v.Log.Warn("the provider refused a sign-in", "code", fmt.Sprintf("%.60s", code),
		"description", fmt.Sprintf("%.300s", v.param("error_description")), "remote", v.api.remote)
	status, cause := http.StatusBadGateway, "it refused planstore's request; tell whoever runs planstore, whose log has the provider's answer"
	switch code {
	case "access_denied", "login_required", "consent_required", "interaction_required":
		status, cause = http.StatusUnauthorized, "the sign-in was cancelled, or that account may not use planstore; try again, or ask whoever runs the provider"
	case "invalid_scope":
		cause = "it refused a scope that planstore asks for; whoever runs planstore can choose others with `--oidc-scopes`"
	case "server_error", "temporarily_unavailable":
		status, cause = http.StatusServiceUnavailable, "it has trouble of its own; try again in a moment"
	}
	return v.failSignIn(refusal(status, "the provider did not sign you in: %s", cause), pending.Next)
}

// takeFlow returns the flow with this state if this browser began it, and has the browser forget it.
func (v *visit) takeFlow(state string) (pending pendingFlow, ok bool) {
	cookie, err := v.r.Cookie(flowCookie + state)
	if err != nil {
		return pending, false
	}
	v.setCookie(&http.Cookie{Name: cookie.Name, Path: callbackPath, MaxAge: -1})
	text, err := cookieEncoding.DecodeString(cookie.Value)
	ok = err == nil && json.Unmarshal(text, &pending) == nil && pending.State == state
	return pending, ok
}
