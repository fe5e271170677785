package auth

import (
	"context"
	"crypto/sha256"
	"errors"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
)

// userInfoGrace is how long UserInfo's last answer holds while the provider gives no other.
const userInfoGrace = 5 * time.Minute

type userInfo struct {
	claims Claims
	asked  time.Time
}

type sessionKey struct{}

// WithSession returns a context in which the session's ID token has its access
// token beside it. Only the pages, which call the API in this process, can give one.
func WithSession(ctx context.Context, s Session) context.Context {
	return context.WithValue(ctx, sessionKey{}, s)
}

// vouchFor checks that a person's ID token still holds, and adds UserInfo's
// claims to it. In a session it outlives its expiry while UserInfo knows the
// person: GitLab's lasts two minutes, and its access token two hours.
func (o *OIDC) vouchFor(ctx context.Context, t *Token) error {
	s, _ := ctx.Value(sessionKey{}).(Session)
	expiry := t.expiry
	if s.AccessToken != "" {
		expiry = expiry.Add(workingDay)
	}
	if o.now().After(expiry) || s.AccessToken != "" && o.now().After(s.Expiry) {
		return unauthenticated("the ID token has expired; sign in again", "")
	}
	if s.AccessToken == "" {
		return nil
	}
	claims, err := o.userInfoOf(ctx, t, s.AccessToken)
	if err == nil {
		t.Claims = t.Claims.with(claims)
	}
	return err
}

// with lays UserInfo's claims, which are the newer, over an ID token's.
func (c Claims) with(info Claims) Claims {
	all := maps.Clone(c)
	// An address is verified only by the source that gave it.
	if info["email"] != nil && info.text("email") != c.text("email") {
		delete(all, "email_verified")
	}
	for name, value := range info {
		if value != nil && !isProtocolClaim(name) && (name != "email_verified" || info["email"] != nil) {
			all[name] = value
		}
	}
	return all
}

// needsAccessToken reports whether a session gains enough by its access token
// to keep it. Proxies refuse large cookies, and some servers cannot reach UserInfo.
func (o *OIDC) needsAccessToken(ctx context.Context, answer providerTokens) (bool, error) {
	missing := slices.DeleteFunc(slices.Clone(o.wanted), func(name string) bool { return answer.id.Claims.hasAny(name) })
	outlasts := time.Until(answer.Expiry) > 2*time.Until(answer.id.expiry)
	p, err := o.issuer.discover(ctx)
	if err != nil || p.UserInfoEndpoint() == "" || len(missing) == 0 && !outlasts {
		return false, err
	}
	info, err := o.userInfoOf(ctx, answer.id, answer.AccessToken)
	if err == nil {
		return outlasts || info.hasAny(missing...), nil
	}
	if _, unnamed := o.nameOf(answer.id.Claims); unnamed != nil {
		return false, err
	}
	o.log.Warn("UserInfo did not answer, so a person has only the claims of the ID token", "error", err, "reason", Reason(err))
	return false, nil
}

// userInfoOf returns what the provider says of the person whose tokens these are.
func (o *OIDC) userInfoOf(ctx context.Context, t *Token, accessToken string) (Claims, error) {
	if !t.cameWith(accessToken) {
		return nil, unauthenticated("the session's tokens do not belong together; sign in again", "at_hash is that of another access token")
	}
	key := digest(sha256.Sum256([]byte(accessToken)))
	claims, err := merged(ctx, &o.asking, key, func(ctx context.Context) (Claims, error) {
		last, known := o.userInfos.GetIfPresent(key)
		age := o.now().Sub(last.asked)
		if known && age < acceptFor {
			return last.claims, nil
		}
		claims, err := o.askUserInfo(ctx, accessToken)
		switch {
		case err == nil:
			o.userInfos.Set(key, userInfo{claims, o.now()})
		case !errors.Is(err, ErrUnavailable):
			o.userInfos.Invalidate(key)
		case known && age < userInfoGrace:
			return last.claims, nil
		}
		return claims, err
	})
	if err == nil && claims.text("sub") != t.Subject {
		return nil, unauthenticated("the session's tokens do not belong together; sign in again", "UserInfo has another sub than the ID token")
	}
	return claims, err
}

func (o *OIDC) askUserInfo(ctx context.Context, accessToken string) (Claims, error) {
	p, err := o.issuer.discover(ctx)
	if err != nil {
		return nil, err
	}
	var claims Claims
	info, err := p.UserInfo(oidc.ClientContext(ctx, o.direct), oauth2.StaticTokenSource(&oauth2.Token{AccessToken: accessToken}))
	if err == nil {
		err = info.Claims(&claims)
	}
	status, _ := errors.AsType[statusError](err)
	switch {
	case err == nil:
		return claims, nil
	case status == http.StatusBadRequest, status == http.StatusUnauthorized, status == http.StatusForbidden:
		return nil, unauthenticated("the provider no longer knows this sign-in; sign in again", "UserInfo "+status.Error())
	}
	return nil, o.issuer.unavailable(err)
}
