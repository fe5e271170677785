package web

import (
	"crypto/rand"
	"encoding/base64"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/planstore/planstore/pkg/client"
)

func (f *fixture) signIn(token, next string, headers ...string) response {
	f.Helper()
	form := strings.NewReader(url.Values{"token": {token}, "next": {next}}.Encode())
	return f.as("").send(http.MethodPost, signInPath, form, append(headers, "Content-Type", "application/x-www-form-urlencoded")...)
}

func TestAPastedTokenStartsASession(t *testing.T) {
	f := start(t)
	f.as("").get("/").leadsTo("/ui/")
	f.as("").get("/ui/team/net").is(http.StatusUnauthorized, "Sign in", "planstore ui")
	if r := f.signIn("wrong", "").is(http.StatusUnauthorized, "did not issue"); len(r.Result().Cookies()) > 0 {
		t.Error("a rejected token starts a session")
	}
	f.signIn(" \n", "").is(http.StatusBadRequest, "empty")
	f.signIn(strings.Repeat("a", maxToken), "").is(http.StatusBadRequest, "paste only the token")

	r := f.signIn("Bearer "+f.token[:9]+"\r\n"+f.token[9:]+"\n", "/ui/team?state=failed")
	r.leadsTo("/ui/team?state=failed")
	c := r.Result().Cookies()[0]
	if !c.HttpOnly || c.Secure || c.SameSite != http.SameSiteLaxMode || c.Path != "/ui/" {
		t.Errorf("the cookie is %s", c)
	}
	if !f.signIn(f.token, "", "X-Forwarded-Proto", "https").Result().Cookies()[0].Secure {
		t.Error("behind TLS the cookie is not Secure")
	}
	cookie := c.Name + "=" + c.Value
	f.as("").get("/ui/", "Cookie", cookie).is(http.StatusOK, "planstore/admin")
	f.as("").get("/v1/whoami", "Cookie", cookie).is(http.StatusUnauthorized)
	f.as("wrong").get("/ui/", "Cookie", cookie).is(http.StatusUnauthorized)
	f.as("").get("/ui/", "Cookie", cookie[:len(cookie)-9]).is(http.StatusUnauthorized)
}

func TestSigningInLeadsOnlyToThePages(t *testing.T) {
	f := start(t)
	for _, next := range []string{
		"", "https://example.org/ui/", "//example.org/ui/", `/\example.org`, "/ui/../v1/whoami", "/ui/%2e%2e/v1/whoami",
		`/ui/..\..\/example.org`, "/ui/\r\nSet-Cookie: a=b", "javascript:alert(1)", "/uix", "/ui/" + strings.Repeat("a", maxURL),
	} {
		f.signIn(f.token, next).leadsTo("/ui/")
	}
}

func TestOtherSitesCannotPost(t *testing.T) {
	f := start(t)
	for _, header := range [][]string{{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "https://example.org"}} {
		f.signIn(f.token, "", header...).is(http.StatusForbidden, "another site")
		f.send(http.MethodPost, "/ui/-/signout", nil, header...).is(http.StatusForbidden)
	}
	f.signIn(f.token, "", "Origin", "https://plans.example.com").is(http.StatusSeeOther)
	if r := f.get("/ui/-/signout", "Cookie", sessionCookie.name(0)+"=a"); len(r.Result().Cookies()) > 0 {
		t.Error("a link signs the reader out")
	}
}

func TestPacking(t *testing.T) {
	groups := strings.Repeat(`"platform-engineering-`+rand.Text()+`",`, 300)
	jwt := "head." + base64.RawURLEncoding.EncodeToString([]byte(`{"groups": [`+groups+`]}`)) + ".signature"
	for _, token := range []string{jwt, "plain", "a.b.c", "a..c", "..", "a.YR.c", "a.b.c.d.e"} {
		if got := unpack(pack(token)); got != token {
			t.Errorf("%.40q comes back as %.40q", token, got)
		}
	}
	if size := len(pack(jwt)); size > len(jwt)/10 {
		t.Errorf("%d bytes of similar groups pack to %d", len(jwt), size)
	}
	if got := unpack(pack(strings.Repeat("a", maxToken+1))); got != "" {
		t.Errorf("a cookie unpacks to %d bytes", len(got))
	}
}

func TestAReaderWhoStallsIsCutOff(t *testing.T) {
	f := start(t)
	f.put("team/net/run", client.PlanBin, strings.Repeat("0123456789abcdef", 2<<20))
	ended := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer close(ended)
		f.pages.ServeHTTP(w, r)
	}))
	defer server.Close()
	conn, err := net.Dial("tcp", server.Listener.Addr().String())
	f.must(err)
	defer conn.Close()
	_, err = io.WriteString(conn, "GET /ui/-/files/team/net/run/0/plan.bin HTTP/1.1\r\nHost: a\r\nAuthorization: "+f.token+"\r\n\r\n")
	f.must(err)
	select {
	case <-ended:
	case <-time.After(time.Minute):
		t.Fatal("the download is still waiting for its reader")
	}
	if begun, _ := io.ReadAll(io.LimitReader(conn, 12)); string(begun) != "HTTP/1.1 200" {
		t.Errorf("the answer begins %q", begun)
	}
}
