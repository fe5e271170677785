package auth

import (
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"

	"golang.org/x/time/rate"
)

// maxAnswer bounds an issuer's documents, which go-oidc reads whole.
const maxAnswer = 1 << 20

// errJustFetched means that the issuer answered a moment ago, and is not asked again yet.
var errJustFetched = errors.New("the issuer was asked a moment ago")

// A statusError is an answer that is not a success.
type statusError int

func (s statusError) Error() string { return fmt.Sprintf("answered with status %d", int(s)) }

// A strictTransport bounds answers, and turns a failed one into a statusError.
// go-oidc's own error for that is only text, with the whole body in it.
type strictTransport struct{}

func (strictTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	res, err := http.DefaultTransport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	if res.StatusCode >= http.StatusBadRequest {
		res.Body.Close()
		return nil, statusError(res.StatusCode)
	}
	res.Body = http.MaxBytesReader(nil, res.Body, maxAnswer)
	return res, nil
}

// A rationedTransport makes only as many calls as its ration allows. Past
// that, the outcome of the last call stands.
type rationedTransport struct {
	ration  *rate.Limiter
	lastErr atomic.Pointer[error]
}

func (t *rationedTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	if !t.ration.Allow() {
		if last := t.lastErr.Load(); last != nil && *last != nil {
			return nil, *last
		}
		return nil, errJustFetched
	}
	res, err := strictTransport{}.RoundTrip(req)
	t.lastErr.Store(&err)
	return res, err
}
