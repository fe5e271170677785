package auth

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"
	authenticationv1 "k8s.io/api/authentication/v1"
)

const (
	// acceptFor and the API server's own ten seconds stay well under a minute.
	acceptFor = 30 * time.Second
	rejectFor = 2 * time.Second

	// maxNewTokens is how many tokens never seen before are reviewed at once.
	maxNewTokens = 512
	// One address may have this many tokens rejected, at once and then each second.
	rejectionBurst = 100
	rejectionRate  = 10
)

type digest [sha256.Size]byte

// An acceptance stays cached after it lapses, to mark its token as known.
type acceptance struct {
	caller *Caller
	// It needs no new review before until, and is of no use after graceUntil.
	until, graceUntil time.Time
}

type rejection struct {
	err   error
	until time.Time
}

// Authenticate implements Authenticator. A token that was accepted before is
// exempt from the limits on new ones, so a flood cannot lock its holder out.
func (c *Cluster) Authenticate(ctx context.Context, token string, from netip.Addr) (*Caller, error) {
	key := digest(sha256.Sum256([]byte(token)))
	caller, _ := c.cachedCaller(key)
	c.observer.TokenCache(caller != nil)
	if caller != nil {
		return caller, nil
	}

	lastAnswer := func() (*Caller, bool) {
		last, ok := c.accepted.GetIfPresent(key)
		return last.caller, ok && c.now().Before(last.graceUntil)
	}
	return decide(ctx, c.tokens, key, lastAnswer, func(ctx context.Context) (*Caller, error) {
		// Another review of this token may have ended since the look above.
		caller, known := c.cachedCaller(key)
		if caller != nil {
			return caller, nil
		}
		if r, ok := c.rejected.GetIfPresent(key); ok && c.now().Before(r.until) {
			return nil, r.err
		}
		rejections, _ := c.sources.Get(ctx, from, func(context.Context, netip.Addr) (*rate.Limiter, error) {
			return rate.NewLimiter(rejectionRate, rejectionBurst), nil
		})
		if !known {
			if rejections.TokensAt(c.now()) < 1 {
				return nil, ErrOverloaded
			}
			select {
			case c.newTokens <- struct{}{}:
				defer func() { <-c.newTokens }()
			default:
				return nil, ErrOverloaded
			}
		}

		asked := c.now()
		status, err := c.createTokenReview(ctx, token)
		if err != nil {
			return nil, err
		}
		caller, err = c.callerOf(status)
		if err != nil {
			rejections.ReserveN(c.now(), 1) // unlike AllowN it runs up a debt, for reviews that began together
			c.accepted.Invalidate(key)
			c.rejected.Set(key, rejection{err, asked.Add(rejectFor)})
			return nil, err
		}
		trust, grace := acceptFor, c.grace
		if expiry, ok := expiryOf(token); ok {
			trust = min(trust, expiry.Sub(asked))
			grace = min(grace, expiry.Sub(asked))
		}
		c.accepted.Set(key, acceptance{caller, asked.Add(trust), asked.Add(grace)})
		return caller, nil
	})
}

// cachedCaller returns a token's caller while its review holds, and whether it was ever accepted.
func (c *Cluster) cachedCaller(key digest) (caller *Caller, known bool) {
	last, known := c.accepted.GetIfPresent(key)
	if known && c.now().Before(last.until) {
		return last.caller, true
	}
	return nil, known
}

func (c *Cluster) createTokenReview(ctx context.Context, token string) (authenticationv1.TokenReviewStatus, error) {
	review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token, Audiences: c.audiences}}
	var answer authenticationv1.TokenReview
	err := c.tokens.create(ctx, review, &answer)
	status := answer.Status
	status.Error = strings.ReplaceAll(status.Error, token, "[token]") // an authenticator's message could quote it
	c.observer.Review("token", outcome(status.Authenticated && c.isForUs(status), err))
	return status, err
}

// isForUs is needed because an authenticator that knows nothing of audiences accepts any.
func (c *Cluster) isForUs(status authenticationv1.TokenReviewStatus) bool {
	return slices.ContainsFunc(status.Audiences, func(a string) bool { return slices.Contains(c.audiences, a) })
}

func (c *Cluster) callerOf(status authenticationv1.TokenReviewStatus) (*Caller, error) {
	if !status.Authenticated || !c.isForUs(status) {
		cause := "the token is not valid for audience " + strings.Join(c.audiences, " or ")
		if status.Error != "" {
			cause += fmt.Sprintf(" (%.300s)", status.Error)
		}
		return nil, fmt.Errorf("%w: %s; get one with `kubectl create token NAME --audience %s`", ErrUnauthenticated, cause, c.audiences[0])
	}
	caller := &Caller{Name: status.User.Username, UID: status.User.UID, Groups: status.User.Groups, Extra: map[string][]string{}}
	for name, values := range status.User.Extra {
		caller.Extra[name] = values
	}
	return caller, nil
}

// expiryOf reads a JWT's expiry. It is unverified, and only ever shortens how long a review is trusted.
func expiryOf(token string) (time.Time, bool) {
	expiry := peek(token).Expiry
	if expiry == nil {
		return time.Time{}, false
	}
	return time.Unix(int64(*expiry), 0), true
}
