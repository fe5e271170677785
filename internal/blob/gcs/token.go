package gcs

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/auth/credentials"
	"cloud.google.com/go/compute/metadata"
	"cloud.google.com/go/storage"

	"github.com/planstore/planstore/internal/blob"
)

const tokenTimeout = 30 * time.Second

// An authorizer adds a token to each request. The SDK's own cannot be interrupted
// while it waits for one, and reports a revoked key like an outage.
type authorizer struct {
	next         http.RoundTripper
	credentials  *auth.Credentials
	quotaProject string
}

// withDefaultCredentials returns next, authorised by the application default credentials.
func withDefaultCredentials(ctx context.Context, next http.RoundTripper, universe string) (http.RoundTripper, error) {
	a := authorizer{next: next}
	var err error
	a.credentials, err = credentials.DetectDefault(&credentials.DetectOptions{
		Scopes: []string{storage.ScopeReadWrite}, UniverseDomain: universe,
		Client: &http.Client{Transport: statusRecorder{next}, Timeout: tokenTimeout},
	})
	if err == nil {
		a.quotaProject, err = a.credentials.QuotaProjectID(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("finding Google credentials: %w; set GOOGLE_APPLICATION_CREDENTIALS or use workload identity", blob.Redact(err))
	}
	return a, nil
}

func (a authorizer) RoundTrip(req *http.Request) (*http.Response, error) {
	token, err := a.token(req.Context())
	if err != nil {
		if req.Body != nil {
			req.Body.Close()
		}
		return nil, err
	}
	req = req.Clone(req.Context())
	req.Header.Set("Authorization", "Bearer "+token.Value)
	if a.quotaProject != "" {
		req.Header.Set("X-Goog-User-Project", a.quotaProject)
	}
	return a.next.RoundTrip(req)
}

// token returns when ctx ends, though the library fetches under a lock that no context interrupts.
func (a authorizer) token(ctx context.Context) (*auth.Token, error) {
	var (
		token  *auth.Token
		status int
	)
	done := make(chan error, 1)
	go func() {
		var err error
		token, err = a.credentials.Token(context.WithValue(ctx, statusKey{}, &status))
		done <- err
	}()
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case err := <-done:
		if err != nil {
			return nil, tokenError(err, status)
		}
		return token, nil
	}
}

// tokenError tells a revoked key or a missing binding from an outage of the token service.
func tokenError(err error, status int) error {
	if answer, ok := errors.AsType[*metadata.Error](err); ok {
		status = answer.Code
	}
	if status < http.StatusBadRequest {
		return blob.Redact(err)
	}
	r := blob.NewRefusal(status, "from the token service")
	if r.Kind != nil {
		r.Kind = blob.ErrDenied
	}
	return r
}

// A statusRecorder notes the token service's last status where the request's
// context points. For federated credentials the library's errors have it only as text.
type statusRecorder struct{ next http.RoundTripper }

type statusKey struct{}

func (s statusRecorder) RoundTrip(req *http.Request) (*http.Response, error) {
	res, err := s.next.RoundTrip(req)
	if status, ok := req.Context().Value(statusKey{}).(*int); ok {
		*status = 0
		if err == nil {
			*status = res.StatusCode
		}
	}
	return res, err
}
