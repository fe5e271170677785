// Package clienttest runs a real planstore server inside a test, for programs
// that use package client. It stores in a temporary directory and fakes only
// the identities that Kubernetes would vouch for.
package clienttest

import (
	"testing"

	"github.com/planstore/planstore/internal/server/servertest"
	"github.com/planstore/planstore/pkg/client"
)

// A Server listens on loopback until its test ends.
type Server struct {
	// URL is where it listens.
	URL string
	// Token is an admin's, which may do everything.
	Token string
	// Client calls it with Token.
	Client *client.Client

	server *servertest.Server
}

// Start starts an empty server.
func Start(t testing.TB) *Server {
	t.Helper()
	server := servertest.Start(t, servertest.Options{})
	admin, err := client.New(server.URL, client.Options{Token: client.StaticToken(server.Token)})
	if err != nil {
		t.Fatal(err)
	}
	return &Server{URL: server.URL, Token: server.Token, Client: admin, server: server}
}

// TenantToken returns a runner's token: it may list, read and upload artifacts
// in namespace, and do nothing elsewhere.
func (s *Server) TenantToken(namespace string) string {
	return s.server.TenantToken(namespace)
}
