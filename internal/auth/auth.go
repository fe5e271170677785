// Package auth finds out who is calling, and decides what they may do.
package auth

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/netip"
	"strings"
)

var (
	// ErrUnauthenticated means that the token is missing or was rejected.
	ErrUnauthenticated = errors.New("not authenticated")
	// ErrForbidden means that the caller lacks a permission.
	ErrForbidden = errors.New("forbidden")
	// ErrUnavailable means that the API server, or a token's issuer, could not be asked.
	ErrUnavailable = errors.New("the Kubernetes API server did not answer the review")
	// ErrOverloaded means that a new token was turned away unreviewed.
	ErrOverloaded = errors.New("too many unknown or rejected tokens; check the token and try again")
)

// A Caller is an authenticated user. It is shared between requests and never changed.
type Caller struct {
	Name   string
	UID    string
	Groups []string
	Extra  map[string][]string
	// DisplayName is what people call the holder of an OpenID token: a job's
	// actor, or an email address or user name. It need not be unique.
	DisplayName string
	// Token is set for the holder of an OpenID token, and for nobody else.
	Token *Token
	// Job is set for a CI job's token.
	Job Job
	// Local is set for the holder of the local token, who may do everything.
	Local bool
}

// A Job is what a CI provider's token says of the job that holds it.
type Job struct {
	// ID tells the job from every other of the same caller, and stays the same when its token is renewed.
	ID                     string
	Actor, Repository, Ref string
}

// ServiceAccount returns the caller's service account, if it is one.
func (c *Caller) ServiceAccount() (Account, bool) {
	rest, ok := strings.CutPrefix(c.Name, "system:serviceaccount:")
	namespace, name, found := strings.Cut(rest, ":")
	if !ok || !found {
		return Account{}, false
	}
	return Account{namespace, name}, true
}

// An Authenticator turns a token into a Caller. Its errors never hold the token.
type Authenticator interface {
	Authenticate(ctx context.Context, token string, from netip.Addr) (*Caller, error)
}

// LocalToken authenticates the one token that a server outside a cluster makes.
type LocalToken struct{ hash [sha256.Size]byte }

// NewLocalToken returns an Authenticator that accepts only token.
func NewLocalToken(token string) LocalToken { return LocalToken{sha256.Sum256([]byte(token))} }

// Authenticate implements Authenticator.
func (l LocalToken) Authenticate(_ context.Context, token string, _ netip.Addr) (*Caller, error) {
	hash := sha256.Sum256([]byte(token))
	if subtle.ConstantTimeCompare(hash[:], l.hash[:]) != 1 {
		return nil, fmt.Errorf("%w: that is not this server's local token; use the token file that it named when it started", ErrUnauthenticated)
	}
	return &Caller{Name: "local", Local: true}, nil
}
