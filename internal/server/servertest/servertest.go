// Package servertest runs the real server in-process. Only the Kubernetes API server is faked.
package servertest

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"net/http/httptest"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/planstore/planstore/internal/approval"
	"github.com/planstore/planstore/internal/auth"
	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/blob/disk"
	"github.com/planstore/planstore/internal/core"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/metrics"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/internal/server"
	"github.com/planstore/planstore/internal/spool"
)

// Options changes a test server. The zero value is a server with default settings.
type Options struct {
	// Bucket defaults to a temporary directory.
	Bucket            blob.Bucket
	Envelope          envelope.Config
	RequireEncryption bool
	SpoolLimit        int64
	LostAfter         time.Duration
	// Limits holds the server's limits and its Log; the rest is filled in.
	Limits             server.Config
	SharedRepositories []string
	// Protect are the rules of approval. Each needs its Approvals and Expires set.
	Protect approval.Rules
	// Grants admit the tokens of real issuers, such as those of package issuer.
	Grants []auth.Grant
	// People is the provider that people sign in with, if there is one.
	People *auth.OIDC
}

// A Server listens on loopback until the test ends.
type Server struct {
	*server.Server
	URL string
	// Token is an admin's.
	Token string
	Spool *spool.Spool

	identities *identities
}

// Start starts a server.
func Start(t testing.TB, opts Options) *Server {
	t.Helper()
	if opts.Bucket == nil {
		dir, err := disk.Open(t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { dir.Close() })
		opts.Bucket = blob.WithRetries(dir, 10*time.Second)
	}
	opts.Envelope.MaxSize = server.DefaultMaxArtifactSize
	codec, err := envelope.New(opts.Envelope)
	if err != nil {
		t.Fatal(err)
	}

	s := &Server{
		Spool:      spool.New(t.TempDir(), cmp.Or(opts.SpoolLimit, 8<<30)),
		identities: &identities{callers: map[string]*auth.Caller{}, grants: map[string][]auth.Permission{}},
	}
	cfg := opts.Limits
	cfg.Log = cmp.Or(cfg.Log, slog.New(slog.DiscardHandler))
	cfg.Core = core.New(&object.Bucket{
		Blobs: blob.WithPrefix(opts.Bucket, blob.Prefix{}), Codec: codec, Spool: s.Spool, RequireEncryption: opts.RequireEncryption,
	}, core.Options{LostAfter: opts.LostAfter, Protect: opts.Protect})
	cfg.Metrics = cmp.Or(cfg.Metrics, metrics.New("test"))
	cfg.BurritoPassphrase = opts.Envelope.Passphrase
	cfg.Authenticator = auth.WithIssuers(s.identities, opts.Grants, opts.People)
	cfg.Policy = auth.Policy{
		Admins:             []auth.Account{{Namespace: "planstore", Name: "admin"}},
		Tenants:            []auth.Account{{Namespace: auth.Any, Name: "runner"}},
		SharedRepositories: opts.SharedRepositories,
		RBAC:               s.identities,
	}
	s.Server = server.New(cfg)
	listener := httptest.NewServer(s.Server)
	t.Cleanup(func() {
		s.Drain()
		listener.Close()
		s.Wait()
	})
	s.URL, s.Token = listener.URL, s.identities.add("planstore", "admin", nil)
	return s
}

// TenantToken returns a token of the tenant "runner" in a namespace.
func (s *Server) TenantToken(namespace string) string {
	return s.identities.add(namespace, "runner", nil)
}

// RoleToken returns a token that has only perms, and only in that namespace.
func (s *Server) RoleToken(namespace string, perms ...auth.Permission) string {
	return s.identities.add(namespace, "user-"+rand.Text(), perms)
}

// Revoke makes a token invalid.
func (s *Server) Revoke(token string) {
	s.identities.mu.Lock()
	defer s.identities.mu.Unlock()
	delete(s.identities.callers, token)
}

// identities stands in for the API server.
type identities struct {
	mu      sync.Mutex
	callers map[string]*auth.Caller      // by token
	grants  map[string][]auth.Permission // by caller
}

func (i *identities) add(namespace, name string, perms []auth.Permission) string {
	i.mu.Lock()
	defer i.mu.Unlock()
	token, caller := rand.Text(), &auth.Caller{Name: "system:serviceaccount:" + namespace + ":" + name}
	i.callers[token], i.grants[caller.Name] = caller, perms
	return token
}

func (i *identities) Authenticate(_ context.Context, token string, _ netip.Addr) (*auth.Caller, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if caller, ok := i.callers[token]; ok {
		return caller, nil
	}
	return nil, fmt.Errorf("%w: this test server did not issue that token", auth.ErrUnauthenticated)
}

func (i *identities) Allows(_ context.Context, c *auth.Caller, p auth.Permission, namespace string) (bool, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	account, _ := c.ServiceAccount()
	return account.Namespace == namespace && slices.Contains(i.grants[c.Name], p), nil
}
