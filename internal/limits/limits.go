// Package limits bounds what callers share, and gives each a part of it that
// the others cannot take.
//
// A context carries the owner that its work is charged to. Work whose context
// has none, as in a command that needs no server, is not limited.
package limits

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// ErrBusy means that there is no room for the work at present.
var ErrBusy = errors.New("the server is busy")

// patience is how long Wait waits.
const patience = 30 * time.Second

// A Resource is something that callers share.
type Resource int

// The resources. docs/configuration.md states how much there is of each.
const (
	Requests    Resource = iota // requests in flight, other than followers
	Followers                   // readers who follow a live log
	Decoders                    // followers who are reading a compressed or encrypted run.log
	Scans                       // requests that are listing, or walking far into a history
	Workers                     // store calls that requests make beside their first
	SmallPlans                  // small plans being parsed
	LargePlans                  // large plans being parsed
	SecretBytes                 // large sets of secrets, held while masked text is sent
	Imports                     // layers being imported
	Indexing                    // long histories being read in the background
	resources
)

// Limits holds a server's resources. It is safe for concurrent use.
type Limits struct {
	pools   [resources]*pool
	refusal [resources]string
}

// New returns the Limits of a server that takes that many requests and followers.
func New(requests, followers int) *Limits {
	l := new(Limits)
	set := func(r Resource, capacity int, refusal string) {
		l.pools[r] = newPool(int64(capacity))
		l.refusal[r] = refusal
	}
	set(Requests, requests, "too many requests are in flight; try again, or raise --max-requests")
	set(Followers, followers, "too many logs are being followed; try again, or raise --max-followers")
	set(Decoders, 256, "too many followers are far behind; try again")
	set(Scans, 32, "too many listings are waiting; try again with fewer at once")
	set(Workers, 192, "")
	set(SmallPlans, 16, "too many plans are waiting to be parsed; try again")
	set(LargePlans, 2, "too many large plans are waiting to be parsed; try again")
	set(SecretBytes, 256<<20, "too many masked texts of large plans are being sent; try again")
	set(Imports, 128, "too many layers are being imported; try again")
	set(Indexing, 16, "too many long histories are being read; try again")
	return l
}

type account struct {
	limits *Limits
	owner  Owner
	// scanning is set below a call of Scan.
	scanning bool
}

type accountKey struct{}

// For returns a context whose work is charged to owner.
func (l *Limits) For(ctx context.Context, owner Owner) context.Context {
	return context.WithValue(ctx, accountKey{}, account{limits: l, owner: owner})
}

// Try takes n of r if there is room at once. The caller calls release once.
func Try(ctx context.Context, r Resource, n int64) (release func(), err error) {
	ended, end := context.WithCancel(ctx)
	end()
	return take(ended, r, n)
}

// Wait takes one of r, and waits up to half a minute for room.
func Wait(ctx context.Context, r Resource) (release func(), err error) {
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if release, err = take(waiting, r, 1); err != nil && ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return release, err
}

func take(ctx context.Context, r Resource, n int64) (release func(), err error) {
	a, ok := ctx.Value(accountKey{}).(account)
	if !ok {
		return func() {}, nil
	}
	p := a.limits.pools[r]
	if !p.take(ctx, a.owner, n) {
		return nil, fmt.Errorf("%w: %s", ErrBusy, a.limits.refusal[r])
	}
	return func() { p.release(a.owner, n) }, nil
}

// Scan waits for one of Scans. Work under the context that it returns counts as
// part of that scan, and does not wait for another.
func Scan(ctx context.Context) (_ context.Context, release func(), err error) {
	if a, ok := ctx.Value(accountKey{}).(account); !ok || a.scanning {
		return ctx, func() {}, nil
	}
	release, err = Wait(ctx, Scans)
	return Bounded(ctx), release, err
}

// Bounded returns a context for work that some other resource bounds, so that
// Scan need not.
func Bounded(ctx context.Context) context.Context {
	a, ok := ctx.Value(accountKey{}).(account)
	if !ok {
		return ctx
	}
	a.scanning = true
	return context.WithValue(ctx, accountKey{}, a)
}
