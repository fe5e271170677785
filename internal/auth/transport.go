package auth

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"

	"golang.org/x/time/rate"
)

// errJustFetched means that the issuer answered a moment ago, and is not asked again yet.
var errJustFetched = errors.New("the issuer was asked a moment ago")

// A statusError is an answer that is not a success.
type statusError int

func (s statusError) Error() string { return fmt.Sprintf("answered with status %d", int(s)) }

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
	res, err := http.DefaultTransport.RoundTrip(req)
	if err == nil && res.StatusCode >= http.StatusBadRequest {
		res.Body.Close()
		err = statusError(res.StatusCode)
	}
	t.lastErr.Store(&err)
	if err != nil {
		return nil, err
	}
	res.Body = http.MaxBytesReader(nil, res.Body, maxAnswer)
	return res, nil
}

// getJSON fetches a document from an issuer, with a bearer token if one is given.
func getJSON(ctx context.Context, url, bearer string, into any) error {
	ctx, cancel := context.WithTimeout(ctx, issuerTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	if bearer != "" {
		req.Header.Set("Authorization", "Bearer "+bearer)
	}
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer res.Body.Close()
	if res.StatusCode != http.StatusOK {
		return statusError(res.StatusCode)
	}
	return json.NewDecoder(io.LimitReader(res.Body, maxAnswer)).Decode(into)
}
