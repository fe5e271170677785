package gcs

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/planstore/planstore/internal/blob"
)

// maxListing is several times a full page of the longest names.
const maxListing = 16 << 20

var (
	errNotGCS = errors.New("the answer did not come from Cloud Storage; check for a proxy that rewrites answers")
	errBroken = errors.New("the download broke off")
)

// A guard stands below the SDK, and checks what the SDK takes on trust.
type guard struct{ next http.RoundTripper }

func (g guard) RoundTrip(req *http.Request) (*http.Response, error) {
	query := req.URL.Query()
	switch {
	case query.Has("generation"):
		// The SDK reopens a broken download without pause or end, whatever its
		// retry policy. That is left to [blob.WithRetries].
		return nil, errBroken
	case query.Has("maxResults"):
		return g.list(req)
	case req.Method == http.MethodGet && len(query) == 0:
		return g.download(req)
	}
	return g.next.RoundTrip(req)
}

// list demands that a listing says what it is. To the SDK any JSON is an empty
// listing, which would confirm that an object is absent.
func (g guard) list(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	query := req.URL.Query()
	query.Set("fields", "kind,"+query.Get("fields"))
	req.URL.RawQuery = query.Encode()

	res, err := g.next.RoundTrip(req)
	if err != nil || res.StatusCode >= http.StatusMultipleChoices {
		return res, err
	}
	defer res.Body.Close()
	text, err := io.ReadAll(io.LimitReader(res.Body, maxListing))
	if err != nil {
		return nil, err
	}
	if !bytes.Contains(text, []byte(`"storage#objects"`)) {
		return nil, errNotGCS
	}
	whole := *res
	whole.Body = io.NopCloser(bytes.NewReader(text))
	return &whole, nil
}

// download demands an answer of known size that starts where it was asked to.
func (g guard) download(req *http.Request) (*http.Response, error) {
	var offset int64
	if asked := req.Header.Get("Range"); asked != "" {
		if _, err := fmt.Sscanf(asked, "bytes=%d-", &offset); err != nil {
			return nil, fmt.Errorf("reading the range %q: %w", asked, err)
		}
	}
	res, err := g.next.RoundTrip(req)
	if err != nil || res.StatusCode >= http.StatusMultipleChoices {
		return res, err
	}
	if _, err := blob.WholeSize(offset, &res.ContentLength, new(res.Header.Get("Content-Range"))); err != nil {
		res.Body.Close()
		return nil, err
	}
	return res, nil
}
