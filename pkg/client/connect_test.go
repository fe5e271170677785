package client_test

import (
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/planstore/planstore/internal/testenv"
	"github.com/planstore/planstore/pkg/client"
	"github.com/planstore/planstore/pkg/client/clienttest"
)

func writeFile(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestTokenFileForms(t *testing.T) {
	path := filepath.Join(t.TempDir(), "token")
	for _, content := range []string{
		"a.b", "a.b\n", "\n a.b \r\n\r\n", "\ufeffa.b\r\n",
		"\xff\xfea\x00.\x00b\x00\r\x00\n\x00", "\xfe\xff\x00a\x00.\x00b", "a\x00.\x00b\x00", "\x00a\x00.\x00b",
	} {
		if got, err := client.TokenFile(writeFile(t, path, content))(t.Context()); got != "a.b" || err != nil {
			t.Errorf("%q: got %q, %v", content, got, err)
		}
	}
	for content, want := range map[string]string{
		"\n":                           "empty",
		"secret\nsecret\n":             "one line",
		"Bearer secret":                "alone",
		`"secret"`:                     "quote",
		strings.Repeat("secret", 3000): "16 KiB",
		strings.Repeat("secret", 1e5):  "right file",
	} {
		_, err := client.TokenFile(writeFile(t, path, content))(t.Context())
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), path) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%.20q: got %v, want %q", content, err, want)
		}
	}
}

func TestTokenFromAPipeIsKept(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	must(w.WriteString("once\n"))
	w.Close()
	token := client.TokenFile(fmt.Sprintf("/dev/fd/%d", r.Fd()))
	if first, second := must(token(t.Context())), must(token(t.Context())); first != "once" || second != "once" {
		t.Errorf("got %q, then %q", first, second)
	}
}

func TestTokenRotates(t *testing.T) {
	s, path := clienttest.Start(t), filepath.Join(t.TempDir(), "token")
	c := must(client.New(s.URL, client.Options{Token: client.TokenFile(path)}))
	for _, namespace := range []string{"team-a", "team-b"} {
		writeFile(t, path, s.TenantToken(namespace))
		if id := must(c.WhoAmI(t.Context(), "")); id.Namespace != namespace || id.Role != "tenant" {
			t.Errorf("with the token of %s: %+v", namespace, id)
		}
	}
}

func TestPrivateCAOverIPv6UnderAPrefix(t *testing.T) {
	s, ctx := clienttest.Start(t), t.Context()
	front := &httptest.Server{
		Listener:    must(net.Listen("tcp", net.JoinHostPort(testenv.IPv6, testenv.FreePort(t, testenv.IPv6)))),
		Config:      &http.Server{Handler: http.StripPrefix("/plans", proxyTo(s)), ErrorLog: log.New(io.Discard, "", 0)},
		EnableHTTP2: true,
	}
	front.StartTLS()
	defer front.Close()
	if _, err := connect(front.URL, s.Token).WhoAmI(ctx, ""); err == nil || errors.Is(err, client.ErrUnavailable) || !strings.Contains(err.Error(), "cannot trust") {
		t.Errorf("without the CA: %v", err)
	}

	ca := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw}))
	caFile := writeFile(t, filepath.Join(t.TempDir(), "ca.pem"), "\ufeff"+strings.ReplaceAll(ca, "\n", "\r\n"))
	c := must(client.New(front.URL+"/plans/", client.Options{Token: client.StaticToken(s.Token), CAFile: caFile}))
	must(c.PutBytes(ctx, network.At("r1", 0), client.ShortDiff, []byte("Apply Successful")))
	if got := must(drain(c.Get(ctx, network, client.ShortDiff))); got != "Apply Successful" || !strings.HasPrefix(front.URL, "https://[::1]:") {
		t.Errorf("got %q from %s", got, front.URL)
	}
	if _, err := connect(strings.Replace(s.URL, "http", "https", 1), s.Token).WhoAmI(ctx, ""); err == nil || !strings.Contains(err.Error(), "use http://") {
		t.Errorf("TLS to a server without it: %v", err)
	}
}

func TestNewRefusesBadSettings(t *testing.T) {
	token := client.StaticToken("t")
	for server, want := range map[string]string{
		"":                           "want a URL",
		"[::1]:8080":                 "want a URL",
		"ftp://localhost":            "want a URL",
		"http://::1:8080":            "brackets",
		"http://me:secret@localhost": "no user",
	} {
		if _, err := client.New(server, client.Options{Token: token}); !errors.Is(err, client.ErrInvalid) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v, want %q", server, err, want)
		}
	}
	for want, opts := range map[string]client.Options{
		"no token":           {},
		"no PEM certificate": {Token: token, CAFile: "client.go"},
		"MaxTries":           {Token: token, MaxTries: -1},
		"both":               {Token: token, CAFile: "ca.pem", Transport: http.DefaultTransport},
	} {
		if _, err := client.New("http://localhost", opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
