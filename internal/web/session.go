package web

import (
	"bytes"
	"compress/flate"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/planstore/planstore/internal/auth"
)

// A session is the reader's own tokens, kept in cookies. The API checks them on
// every call, so replicas share no state. A browser takes 4 KiB in one cookie,
// and a token that lists many groups is longer, so each part is compressed and
// spread over several.
const (
	// sessionCookie has the token alone, which is all that an older replica knows of.
	sessionCookie cookieSet = "planstore_session"
	// renewalCookie has the rest of an auth.Session.
	renewalCookie cookieSet = "planstore_renewal"

	cookieSize = 3800
	maxCookies = 10
	// maxSession leaves room for the rest of a request's headers.
	maxSession = 56 << 10
	// maxToken bounds what a cookie may unpack to. The API has its own limit.
	maxToken = 64 << 10
)

var cookieEncoding = base64.RawURLEncoding

// resumeSession has the API called as the reader, and renews a session that is due.
func (v *visit) resumeSession() {
	v.api.authorization = v.r.Header.Get("Authorization")
	session := sessionOf(v.r)
	if v.api.authorization != "" || session.Token == "" {
		return
	}
	v.api.use(session)
	if v.OIDC == nil || isSignInPath(v.r.URL.Path) {
		return
	}
	fresh, err := v.OIDC.Renew(v.ctx, session)
	if err == nil && !bytes.Equal(fresh.Renewal, session.Renewal) {
		err = v.startSession(fresh)
	}
	if err != nil {
		// The old tokens may hold a little longer, and the API says if they do not.
		v.api.renewalErr = err
		v.Log.Warn("a session was not renewed", "error", err, "reason", auth.Reason(err), "remote", v.api.remote)
		return
	}
	v.api.use(fresh)
}

// sessionOf returns the session in the request's cookies. Without one its token is empty.
func sessionOf(r *http.Request) auth.Session {
	var session auth.Session
	rest, accessToken, _ := strings.Cut(renewalCookie.read(r), ".")
	if json.Unmarshal([]byte(unpack(rest)), &session) != nil {
		session = auth.Session{}
	}
	session.Token = unpack(sessionCookie.read(r))
	session.AccessToken = unpack(accessToken)
	return session
}

func (v *visit) startSession(session auth.Session) error {
	token := pack(session.Token)
	renewal := ""
	if session.AccessToken != "" || session.Renewal != nil {
		rest, err := json.Marshal(auth.Session{Renewal: session.Renewal, RenewAt: session.RenewAt, Expiry: session.Expiry})
		if err != nil {
			return err
		}
		renewal = pack(string(rest)) + "." + pack(session.AccessToken)
	}
	if max(len(token), len(renewal)) > maxCookies*cookieSize || len(token)+len(renewal) > maxSession {
		return refusal(http.StatusBadRequest, "the token is too long to keep in cookies; have the provider put fewer groups in it")
	}
	sessionCookie.write(v, token)
	renewalCookie.write(v, renewal)
	return nil
}

func (v *visit) endSession() {
	sessionCookie.write(v, "")
	renewalCookie.write(v, "")
}

// A cookieSet is one value in as many cookies as it takes, named NAME, NAME_1 and so on.
type cookieSet string

func (c cookieSet) name(i int) string {
	if i == 0 {
		return string(c)
	}
	return string(c) + "_" + strconv.Itoa(i)
}

func (c cookieSet) read(r *http.Request) string {
	var value strings.Builder
	for i := range maxCookies {
		cookie, err := r.Cookie(c.name(i))
		if err != nil {
			break
		}
		value.WriteString(cookie.Value)
	}
	return value.String()
}

func (c cookieSet) write(v *visit, value string) {
	for i := range maxCookies {
		piece := value[:min(len(value), cookieSize)]
		value = value[len(piece):]
		if piece != "" {
			v.setCookie(&http.Cookie{Name: c.name(i), Value: piece, Path: home})
		} else if _, err := v.r.Cookie(c.name(i)); err == nil {
			v.setCookie(&http.Cookie{Name: c.name(i), Path: home, MaxAge: -1})
		}
	}
}

// setCookie uses SameSite=Lax so that a link in a pull request opens signed in.
func (v *visit) setCookie(c *http.Cookie) {
	c.HttpOnly = true
	c.SameSite = http.SameSiteLaxMode
	c.Secure = v.overTLS()
	http.SetCookie(v.w, c)
}

// overTLS reports whether the browser's own connection, which may end at a proxy, is encrypted.
func (v *visit) overTLS() bool {
	return v.r.TLS != nil || v.r.Header.Get("X-Forwarded-Proto") == "https" || v.PublicURL == "https://"+v.r.Host
}

// pack compresses a token. A JWT's payload is decoded first, since base64 hides
// its repetitions. It then follows the rest of the token, after a space.
func pack(token string) string {
	if parts := strings.Split(token, "."); len(parts) == 3 {
		if payload, err := base64.RawURLEncoding.Strict().DecodeString(parts[1]); err == nil {
			token = parts[0] + ".." + parts[2] + " " + string(payload)
		}
	}
	var packed bytes.Buffer
	w, _ := flate.NewWriter(&packed, flate.BestCompression) // neither the level nor a buffer can fail
	_, _ = io.WriteString(w, token)
	w.Close()
	return cookieEncoding.EncodeToString(packed.Bytes())
}

// unpack returns nothing for what pack did not make.
func unpack(packed string) string {
	if packed == "" {
		return ""
	}
	text, err := io.ReadAll(io.LimitReader(flate.NewReader(base64.NewDecoder(cookieEncoding, strings.NewReader(packed))), maxToken+1))
	if err != nil || len(text) > maxToken {
		return ""
	}
	token, payload, isJWT := strings.Cut(string(text), " ")
	if isJWT {
		token = strings.Replace(token, "..", "."+base64.RawURLEncoding.EncodeToString([]byte(payload))+".", 1)
	}
	return token
}
