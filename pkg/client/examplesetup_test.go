package client_test

import (
	"log"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/planstore/planstore/pkg/client"
	"github.com/planstore/planstore/pkg/client/clienttest"
)

// exampleTB lets examples, which have no *testing.T, start a server.
type exampleTB struct {
	testing.TB
	cleanups []func()
}

func (*exampleTB) Helper()            {}
func (*exampleTB) Fatal(args ...any)  { log.Panic(args...) }
func (e *exampleTB) Cleanup(f func()) { e.cleanups = append(e.cleanups, f) }

func (e *exampleTB) TempDir() string {
	dir := must(os.MkdirTemp("", "planstore-example-"))
	e.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

func startServer() (url, tokenFile string, stop func()) {
	tb := new(exampleTB)
	s := clienttest.Start(tb)
	tokenFile = filepath.Join(tb.TempDir(), "token")
	if err := os.WriteFile(tokenFile, []byte(s.Token), 0o600); err != nil {
		tb.Fatal(err)
	}
	return s.URL, tokenFile, func() {
		for _, f := range slices.Backward(tb.cleanups) {
			f()
		}
	}
}

func startClient() (c *client.Client, stop func()) {
	url, tokenFile, stop := startServer()
	return must(client.New(url, client.Options{Token: client.TokenFile(tokenFile)})), stop
}
