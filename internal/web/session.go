package web

import (
	"bytes"
	"cmp"
	"compress/flate"
	"encoding/base64"
	"io"
	"net/http"
	"strconv"
	"strings"
)

// A session is the reader's own token, kept in cookies. The API checks it on
// every call, so replicas share no state and no key, and a forged session is
// only a bad token. A browser takes 4 KiB in one cookie, and a token that lists
// many groups is longer, so it is compressed and spread over several.
const (
	sessionCookie = "planstore_session"
	cookieSize    = 3800
	maxCookies    = 10
	// maxToken bounds what a cookie may unpack to. The API has its own limit.
	maxToken = 64 << 10
)

var cookieEncoding = base64.RawURLEncoding

// authorizationOf returns the Authorization header to call the API with, if any.
func authorizationOf(r *http.Request) string {
	if token := sessionOf(r); token != "" {
		return cmp.Or(r.Header.Get("Authorization"), "Bearer "+token)
	}
	return r.Header.Get("Authorization")
}

// resumeSession has the API called as the reader.
func (v *visit) resumeSession() { v.api.authorization = authorizationOf(v.r) }

func cookieName(i int) string {
	if i == 0 {
		return sessionCookie
	}
	return sessionCookie + "_" + strconv.Itoa(i)
}

// sessionOf returns the token in the request's cookies, or nothing.
func sessionOf(r *http.Request) string {
	var packed strings.Builder
	for i := range maxCookies {
		cookie, err := r.Cookie(cookieName(i))
		if err != nil {
			break
		}
		packed.WriteString(cookie.Value)
	}
	return unpack(packed.String())
}

func (v *visit) startSession(token string) error {
	packed := pack(token)
	if len(packed) > maxCookies*cookieSize {
		return refusal(http.StatusBadRequest, "the token is too long to keep in cookies; have the provider put fewer groups in it")
	}
	v.writeSession(packed)
	return nil
}

func (v *visit) endSession() { v.writeSession("") }

func (v *visit) writeSession(packed string) {
	for i := range maxCookies {
		piece := packed[:min(len(packed), cookieSize)]
		packed = packed[len(piece):]
		if piece != "" {
			v.setCookie(&http.Cookie{Name: cookieName(i), Value: piece, Path: home})
		} else if _, err := v.r.Cookie(cookieName(i)); err == nil {
			v.setCookie(&http.Cookie{Name: cookieName(i), Path: home, MaxAge: -1})
		}
	}
}

// setCookie uses SameSite=Lax so that a link in a pull request opens signed in.
func (v *visit) setCookie(c *http.Cookie) {
	c.HttpOnly, c.SameSite, c.Secure = true, http.SameSiteLaxMode, v.overTLS()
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
