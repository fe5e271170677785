package auth

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
)

// A refusal is forgotten sooner, so that a new binding works almost at once.
const (
	allowFor = 10 * time.Second
	denyFor  = 2 * time.Second
)

type decision struct {
	allowed bool
	// It needs no new review before until, and is of no use after graceUntil.
	until, graceUntil time.Time
}

// Allows implements RBAC.
func (c *Cluster) Allows(ctx context.Context, caller *Caller, p Permission, namespace string) (bool, error) {
	// fmt prints a map in key order, and %q keeps the fields apart.
	key := digest(sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %d %q", caller.Name, caller.UID, caller.Groups, caller.Extra, p, namespace)))
	if d, ok := c.decisions.GetIfPresent(key); ok && c.now().Before(d.until) {
		return d.allowed, nil
	}
	// A refusal holds through an outage too: a caller may have one of two permissions that will do.
	lastAnswer := func() (allowed, ok bool) {
		last, ok := c.decisions.GetIfPresent(key)
		return last.allowed, ok && c.now().Before(last.graceUntil)
	}
	return decide(ctx, c.access, key, lastAnswer, func(ctx context.Context) (bool, error) {
		asked := c.now()
		answer := new(authorizationv1.SubjectAccessReview)
		err := c.access.create(ctx, accessReview(caller, p, namespace), answer)
		allowed := err == nil && answer.Status.Allowed
		c.observer.Review("access", outcome(allowed, err))
		switch {
		case allowed:
			c.decisions.Set(key, decision{true, asked.Add(allowFor), asked.Add(c.grace)})
		case err == nil:
			c.decisions.Set(key, decision{false, asked.Add(denyFor), asked.Add(c.grace)})
		}
		return allowed, err
	})
}

func accessReview(caller *Caller, p Permission, namespace string) *authorizationv1.SubjectAccessReview {
	resource, verb := p.Rule()
	spec := authorizationv1.SubjectAccessReviewSpec{
		User:               caller.Name,
		UID:                caller.UID,
		Groups:             caller.Groups,
		Extra:              map[string]authorizationv1.ExtraValue{},
		ResourceAttributes: &authorizationv1.ResourceAttributes{Group: APIGroup, Resource: resource, Verb: verb, Namespace: namespace},
	}
	for name, values := range caller.Extra {
		spec.Extra[name] = values
	}
	return &authorizationv1.SubjectAccessReview{Spec: spec}
}
