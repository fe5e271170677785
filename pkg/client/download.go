package client

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// Info describes an artifact or a bundle as the server sent it.
type Info struct {
	// Ref is the attempt that was read, with Latest resolved. It is zero for a
	// bundle.
	Ref Ref
	// Size counts the bytes of this answer, or is -1 if that is not known.
	Size int64
	// SHA256 is the whole object's digest in hexadecimal. It is empty for
	// masked text, and for objects stored without one.
	SHA256 string
	// ETag changes when the object is replaced.
	ETag string
	// Time is when the object was uploaded.
	Time time.Time
	// Live is set on a log that may still grow.
	Live bool
}

// A Download is an object's bytes on their way from the server. Trust them
// only once Read has returned [io.EOF]: a mismatch with the digest is reported
// in its place, as [ErrDamaged]. The caller must Close it.
type Download struct {
	Info
	body   io.ReadCloser
	hash   hash.Hash // nil when there is nothing to check against
	offset int64     // where in a log the body starts
	line   int64     // likewise, counted from 1, if the server says
}

// Read implements [io.Reader].
func (d *Download) Read(p []byte) (int, error) {
	n, err := d.body.Read(p)
	if d.hash != nil {
		d.hash.Write(p[:n])
	}
	switch {
	case err == nil:
	case !errors.Is(err, io.EOF):
		err = fmt.Errorf("the download was cut off; try again, and if it recurs see the server's log for a damaged object or a slow reader: %w", err)
	case d.hash != nil && hex.EncodeToString(d.hash.Sum(nil)) != d.SHA256:
		err = fmt.Errorf("%w: the download does not match its SHA-256; try again, and check any proxy on the way", ErrDamaged)
	}
	return n, err
}

// Close implements [io.Closer].
func (d *Download) Close() error { return d.body.Close() }

// Get opens an artifact.
func (c *Client) Get(ctx context.Context, ref Ref, artifact Artifact) (*Download, error) {
	return c.openArtifact(ctx, ref, request{method: http.MethodGet, route: ref.artifactRoute(artifact)})
}

// GetBytes reads a whole artifact into memory.
func (c *Client) GetBytes(ctx context.Context, ref Ref, artifact Artifact) ([]byte, Info, error) {
	d, err := c.Get(ctx, ref, artifact)
	if err != nil {
		return nil, Info{}, err
	}
	defer d.Close()
	data, err := io.ReadAll(d)
	if err != nil {
		return nil, Info{}, err
	}
	return data, d.Info, nil
}

// GetMasked opens a [RunLog] or a [PrettyPlan] with its secrets masked.
func (c *Client) GetMasked(ctx context.Context, ref Ref, artifact Artifact) (*Download, error) {
	return c.openArtifact(ctx, ref, request{method: http.MethodGet, route: ref.artifactRoute(artifact).with("view", "masked")})
}

// GetRange opens up to length bytes of an artifact, starting at offset; a
// negative length reads to the end. A part is not checked against the digest.
// Compare ETags to know that several parts belong together.
func (c *Client) GetRange(ctx context.Context, ref Ref, artifact Artifact, offset, length int64) (*Download, error) {
	if offset < 0 || length == 0 {
		return nil, invalidf("range of %d bytes at %d: the offset cannot be negative, nor the length zero", length, offset)
	}
	span := fmt.Sprintf("bytes=%d-", offset)
	if last := offset + length - 1; length > 0 && last >= offset {
		span += strconv.FormatInt(last, 10)
	}
	return c.openArtifact(ctx, ref, request{method: http.MethodGet, route: ref.artifactRoute(artifact), header: http.Header{"Range": {span}}})
}

// Stat describes an artifact without fetching it.
func (c *Client) Stat(ctx context.Context, ref Ref, artifact Artifact) (Info, error) {
	return infoOnly(c.openArtifact(ctx, ref, request{method: http.MethodHead, route: ref.artifactRoute(artifact)}))
}

// GetBundle opens a git bundle.
func (c *Client) GetBundle(ctx context.Context, bundle BundleRef) (*Download, error) {
	return c.openBundle(ctx, request{method: http.MethodGet, route: bundle.route()})
}

// StatBundle describes a git bundle without fetching it.
func (c *Client) StatBundle(ctx context.Context, bundle BundleRef) (Info, error) {
	return infoOnly(c.openBundle(ctx, request{method: http.MethodHead, route: bundle.route()}))
}

func infoOnly(d *Download, err error) (Info, error) {
	if err != nil {
		return Info{}, err
	}
	return d.Info, d.Close()
}

func (c *Client) openArtifact(ctx context.Context, ref Ref, r request) (*Download, error) {
	resp, err := c.do(ctx, r)
	if err != nil {
		return nil, err
	}
	// A proxy's login page is a 200 too, and must not pass for an artifact.
	exact, ok := ref.locate(resp.Header.Get("Content-Location"))
	if !ok {
		return nil, c.readProblem(resp)
	}
	if r.header.Get("Range") != "" && resp.StatusCode != http.StatusPartialContent && resp.ContentLength != 0 {
		resp.Body.Close()
		return nil, fmt.Errorf("%s ignored the range; fetch the whole artifact instead", c.base)
	}
	d := newDownload(resp)
	d.Ref = exact
	return d, nil
}

func (c *Client) openBundle(ctx context.Context, r request) (*Download, error) {
	resp, err := c.do(ctx, r)
	if err != nil {
		return nil, err
	}
	if mediaType(resp) != "application/octet-stream" {
		return nil, c.readProblem(resp)
	}
	return newDownload(resp), nil
}

func newDownload(resp *http.Response) *Download {
	d := &Download{body: resp.Body, Info: Info{
		Size:   resp.ContentLength,
		SHA256: parseDigest(resp.Header.Values("Repr-Digest")),
		ETag:   resp.Header.Get("ETag"),
		Live:   resp.Header.Get("Planstore-Live") == "true",
	}}
	d.Time, _ = http.ParseTime(resp.Header.Get("Last-Modified"))                // zero if absent
	d.offset, _ = strconv.ParseInt(resp.Header.Get("Planstore-Offset"), 10, 64) // zero if absent
	d.line, _ = strconv.ParseInt(resp.Header.Get("Planstore-Line"), 10, 64)     // zero if absent
	if d.SHA256 != "" && resp.StatusCode == http.StatusOK && d.offset == 0 {
		d.hash = sha256.New()
	}
	return d
}

// parseDigest returns the SHA-256 in an RFC 9530 field, in hexadecimal.
func parseDigest(lines []string) string {
	for member := range strings.SplitSeq(strings.Join(lines, ","), ",") {
		if value, ok := strings.CutPrefix(strings.TrimSpace(member), "sha-256=:"); ok {
			value, _, _ = strings.Cut(value, ":")
			if sum, err := base64.StdEncoding.DecodeString(value); err == nil {
				return hex.EncodeToString(sum)
			}
		}
	}
	return ""
}
