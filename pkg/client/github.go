package client

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"
)

const (
	gitHubURLVariable    = "ACTIONS_ID_TOKEN_REQUEST_URL"
	gitHubBearerVariable = "ACTIONS_ID_TOKEN_REQUEST_TOKEN"

	gitHubTimeout = 10 * time.Second
	gitHubTries   = 3
	// gitHubLifetime is assumed of a token that does not say when it ends.
	gitHubLifetime = 5 * time.Minute
)

// GitHubActionsToken asks GitHub Actions for the job's ID token, and again when
// half of each one's life has passed. While GitHub does not answer, the last one
// serves until it ends. ok is false outside a job with "id-token: write".
func GitHubActionsToken(audience string) (source TokenSource, ok bool) {
	g := &gitHubTokens{address: os.Getenv(gitHubURLVariable), bearer: os.Getenv(gitHubBearerVariable), audience: audience}
	return g.current, g.address != ""
}

type gitHubTokens struct {
	address, bearer, audience string

	mu               sync.Mutex
	token            string
	renewAt, expires time.Time
}

func (g *gitHubTokens) current(ctx context.Context) (string, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if time.Now().Before(g.renewAt) {
		return g.token, nil
	}
	for try := 1; ; try++ {
		asked := time.Now()
		token, err := g.fetch(ctx)
		left := time.Until(g.expires)
		switch {
		case err == nil:
			life := lifeOf(token, asked)
			g.token = token
			g.renewAt = asked.Add(life / 2)
			g.expires = asked.Add(life)
			return token, nil
		case left > 0:
			g.renewAt = time.Now().Add(left / 4)
			return g.token, nil
		case try == gitHubTries || !errors.Is(err, ErrUnavailable) || !sleep(ctx, firstBackoff<<try):
			return "", fmt.Errorf("cannot get a token from GitHub Actions: %w", err)
		}
	}
}

func (g *gitHubTokens) fetch(ctx context.Context) (string, error) {
	address, err := url.Parse(g.address)
	if err != nil || address.Host == "" || g.bearer == "" {
		return "", fmt.Errorf("%s is not a URL, or %s is empty; pass both on as the job has them", gitHubURLVariable, gitHubBearerVariable)
	}
	query := address.Query()
	query.Set("audience", g.audience)
	address.RawQuery = query.Encode()

	ctx, cancel := context.WithTimeout(ctx, gitHubTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return "", err
	}
	req.Header.Set("Authorization", "Bearer "+g.bearer)
	// The transport is used directly, so that the bearer follows no redirect.
	resp, err := http.DefaultTransport.RoundTrip(req)
	if err != nil {
		return "", fmt.Errorf("%w: no answer from %s: %w; try again", ErrUnavailable, address.Host, err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, 4*maxToken))
	var answer struct{ Value string }
	switch {
	case err != nil || resp.StatusCode >= http.StatusInternalServerError || resp.StatusCode == http.StatusTooManyRequests:
		return "", fmt.Errorf("%w: %s answered %d, or broke off; try again", ErrUnavailable, address.Host, resp.StatusCode)
	case resp.StatusCode != http.StatusOK:
		return "", fmt.Errorf("%s answered %d; check that the job has the permission id-token: write", address.Host, resp.StatusCode)
	case json.Unmarshal(body, &answer) != nil || checkToken(answer.Value) != nil:
		return "", fmt.Errorf("the answer from %s holds no token; check %s and any proxy", address.Host, gitHubURLVariable)
	}
	return answer.Value, nil
}

// lifeOf returns how long a token that was just issued lasts. Where this
// machine's clock disagrees with the token, the token's own times count.
func lifeOf(token string, now time.Time) time.Duration {
	_, rest, _ := strings.Cut(token, ".")
	encoded, _, _ := strings.Cut(rest, ".")
	payload, err := base64.RawURLEncoding.DecodeString(encoded)
	var claims struct{ Iat, Exp int64 }
	if err != nil || json.Unmarshal(payload, &claims) != nil || claims.Exp == 0 {
		return gitHubLifetime
	}
	left := time.Unix(claims.Exp, 0).Sub(now)
	whole := time.Duration(claims.Exp-claims.Iat) * time.Second
	if claims.Iat != 0 && (left <= 0 || left > whole) {
		return whole
	}
	return left
}
