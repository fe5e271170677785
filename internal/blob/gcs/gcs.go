// Package gcs stores objects in Google Cloud Storage.
package gcs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/storage"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/iterator"
	"google.golang.org/api/option"
	htransport "google.golang.org/api/transport/http"

	"github.com/planstore/planstore/internal/blob"
)

// Config says where the bucket is. Credentials are the application default ones.
type Config struct {
	Bucket string
	// Emulator is the URL of an emulator, which gets no credentials. It falls
	// back to STORAGE_EMULATOR_HOST.
	Emulator string
}

// A Bucket is a Cloud Storage bucket.
type Bucket struct {
	client *storage.Client
	bucket *storage.BucketHandle
	http   *http.Client
}

// Open returns the bucket that c names, without calling the store.
func Open(ctx context.Context, c Config) (*Bucket, error) {
	if c.Bucket == "" {
		return nil, errors.New("the GCS bucket has no name; write gs://BUCKET")
	}
	ctx = context.WithoutCancel(ctx) // tokens are refreshed under it
	base := blob.NewHTTPClient(nil)
	client := *base
	options := []option.ClientOption{option.WithHTTPClient(&client)}
	if emulator := cmp.Or(c.Emulator, os.Getenv("STORAGE_EMULATOR_HOST")); emulator != "" {
		if !strings.Contains(emulator, "://") {
			emulator = "http://" + emulator
		}
		options = append(options, option.WithoutAuthentication(), option.WithEndpoint(strings.TrimSuffix(emulator, "/")+"/storage/v1/"))
	} else {
		var err error
		client.Transport, err = htransport.NewTransport(ctx, base.Transport, option.WithScopes(storage.ScopeReadWrite), option.WithTelemetryDisabled())
		if err != nil {
			return nil, fmt.Errorf("finding Google credentials: %w; set GOOGLE_APPLICATION_CREDENTIALS or use workload identity", blob.Redact(err))
		}
	}
	sdk, err := storage.NewClient(ctx, options...)
	if err != nil {
		return nil, fmt.Errorf("setting up the GCS client: %w; check GOOGLE_APPLICATION_CREDENTIALS and STORAGE_EMULATOR_HOST", blob.Redact(err))
	}
	sdk.SetRetry(storage.WithPolicy(storage.RetryNever))
	return &Bucket{client: sdk, bucket: sdk.Bucket(c.Bucket), http: base}, nil
}

// Close releases the client.
func (b *Bucket) Close() error {
	b.http.CloseIdleConnections()
	return b.client.Close()
}

// Put implements [blob.Bucket].
func (b *Bucket) Put(ctx context.Context, key blob.Key, body blob.Body, meta string) error {
	// The checksum goes ahead of the bytes, so that the store refuses a damaged
	// upload before it replaces anything.
	sum := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	if _, err := io.CopyN(sum, body.Reader(), body.Size); err != nil {
		return fmt.Errorf("reading the body: %w", err)
	}
	ctx, abort := context.WithCancel(ctx)
	defer abort()
	w := b.bucket.Object(key.String()).NewWriter(ctx)
	w.ChunkSize = 0 // one request, and no 16 MiB buffer
	w.ContentType = "application/octet-stream"
	w.CRC32C, w.SendCRC32C = sum.Sum32(), true
	if meta != "" {
		w.Metadata = map[string]string{blob.MetaName: meta}
	}
	// Should the copy fail, it is the abort that ends the upload: Close commits.
	_, err := io.CopyN(w, body.Reader(), body.Size)
	if err == nil {
		err = w.Close()
	}
	if err != nil {
		return b.explain(ctx, key, err, errOddNotFound)
	}
	if stored := w.Attrs(); stored == nil || stored.Size != body.Size || stored.CRC32C != sum.Sum32() {
		return errors.New("the store did not confirm the upload's size and checksum")
	}
	return nil
}

// Get implements [blob.Bucket].
func (b *Bucket) Get(ctx context.Context, key blob.Key, offset int64) (io.ReadCloser, blob.Info, error) {
	// ReadCompressed asks for the bytes as stored, whatever their Content-Encoding.
	r, err := b.bucket.Object(key.String()).ReadCompressed(true).NewRangeReader(ctx, offset, -1)
	if err != nil {
		return nil, blob.Info{}, b.explain(ctx, key, err, blob.ErrNotFound)
	}
	if r.Attrs.Generation <= 0 || r.Attrs.Size < 0 || r.Attrs.StartOffset != offset {
		r.Close()
		return nil, blob.Info{}, errors.New("the answer is not the object asked for; check for a proxy that rewrites answers")
	}
	return reader{r}, blob.Info{
		Size:    r.Attrs.Size,
		ModTime: r.Attrs.LastModified,
		Version: strconv.FormatInt(r.Attrs.Generation, 10),
		Meta:    r.Metadata()[http.CanonicalHeaderKey(blob.MetaName)],
	}, nil
}

// A reader hides the errors of the SDK's own attempt to resume a broken body,
// where a 404 only means that the object was replaced.
type reader struct{ io.ReadCloser }

func (r reader) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	if err == nil || err == io.EOF {
		return n, err
	}
	if answer, ok := errors.AsType[*googleapi.Error](err); ok {
		return n, blob.NewRefusal(answer.Code, "").Means(nil, "")
	}
	return n, blob.Redact(err)
}

// Stat implements [blob.Bucket].
func (b *Bucket) Stat(ctx context.Context, key blob.Key) (blob.Info, error) {
	attrs, err := b.bucket.Object(key.String()).Attrs(ctx)
	if err != nil {
		return blob.Info{}, b.explain(ctx, key, err, blob.ErrNotFound)
	}
	return info(attrs), nil
}

func info(attrs *storage.ObjectAttrs) blob.Info {
	return blob.Info{
		Size:    attrs.Size,
		ModTime: attrs.Created, // Updated also moves with a change of metadata
		Version: strconv.FormatInt(attrs.Generation, 10),
		Meta:    attrs.Metadata[blob.MetaName],
	}
}

// Delete implements [blob.Bucket].
func (b *Bucket) Delete(ctx context.Context, key blob.Key) error {
	if err := b.bucket.Object(key.String()).Delete(ctx); err != nil {
		return b.explain(ctx, key, err, nil)
	}
	return nil
}

// List implements [blob.Bucket]. A cursor is the least name still to be listed.
func (b *Bucket) List(ctx context.Context, q blob.Query) (blob.Page, error) {
	prefix := q.Prefix.String()
	query := storage.Query{Prefix: prefix}
	if q.Folders {
		query.Delimiter = "/"
	}
	if q.Cursor != "" {
		query.StartOffset = prefix + q.Cursor
	}
	found, more, err := b.list(ctx, query, q.PageSize())
	if err != nil {
		return blob.Page{}, err
	}
	var page blob.Page
	for _, attrs := range found {
		name, ok := q.Prefix.Relative(fullName(attrs))
		switch {
		case !ok:
		case q.Folders && attrs.Prefix != "":
			page.Entries = append(page.Entries, blob.Entry{Name: name})
		case !q.Folders && !strings.HasSuffix(attrs.Name, "/"):
			entry := blob.Entry{Name: name, Info: info(attrs)}
			entry.Meta = ""
			page.Entries = append(page.Entries, entry)
		}
	}
	if more {
		last := found[len(found)-1]
		next := last.Name + " " // no key holds a lesser byte
		if last.Prefix != "" {
			next = strings.TrimSuffix(last.Prefix, "/") + "0" // '0' follows '/'
		}
		page.Next = strings.TrimPrefix(next, prefix)
	}
	return page, nil
}

// list returns the first limit objects and folders, in order.
func (b *Bucket) list(ctx context.Context, query storage.Query, limit int) (found []*storage.ObjectAttrs, more bool, err error) {
	if err := query.SetAttrSelection([]string{"Name", "Size", "Created", "Generation"}); err != nil {
		return nil, false, err
	}
	query.Projection = storage.ProjectionNoACL
	it := b.bucket.Objects(ctx, &query)
	it.PageInfo().MaxSize = limit
	for len(found) == 0 || it.PageInfo().Remaining() > 0 { // one answer that is not empty
		attrs, err := it.Next()
		if errors.Is(err, iterator.Done) {
			return nil, false, nil
		}
		if err != nil {
			return nil, false, translate(err)
		}
		found = append(found, attrs)
	}
	slices.SortFunc(found, func(a, b *storage.ObjectAttrs) int { return strings.Compare(fullName(a), fullName(b)) })
	return found[:min(limit, len(found))], len(found) > limit || it.PageInfo().Token != "", nil
}

func fullName(attrs *storage.ObjectAttrs) string { return cmp.Or(attrs.Prefix, attrs.Name) }

var errOddNotFound = errors.New("the store answered 404, which its listing does not bear out")

// explain translates the error of a call on key. The SDK reports every 404
// alike, so it becomes ifAbsent only once a listing agrees.
func (b *Bucket) explain(ctx context.Context, key blob.Key, err, ifAbsent error) error {
	answer, answered := errors.AsType[*googleapi.Error](err)
	if notFound := errors.Is(err, storage.ErrObjectNotExist) || answered && answer.Code == http.StatusNotFound; !notFound {
		return translate(err)
	}
	switch found, _, err := b.list(ctx, storage.Query{Prefix: key.String()}, 1); {
	case err != nil:
		return err
	case len(found) > 0 && found[0].Name == key.String():
		return errOddNotFound
	}
	return ifAbsent
}

func translate(err error) error {
	if token, ok := errors.AsType[*auth.Error](err); ok && token.Response != nil {
		r := blob.NewRefusal(token.Response.StatusCode, "from the token service")
		if r.Kind != nil {
			r.Kind = blob.ErrDenied
		}
		return r
	}
	answer, ok := errors.AsType[*googleapi.Error](err)
	if !ok {
		return blob.Redact(err)
	}
	r := blob.NewRefusal(answer.Code, "")
	if len(answer.Errors) > 0 {
		r.Code = answer.Errors[0].Reason
	}
	switch {
	case errors.Is(err, storage.ErrBucketNotExist) && answer.Message != "": // not a proxy's bare 404
		return r.Means(blob.ErrNoBucket, "")
	case answer.Code == http.StatusBadRequest && strings.Contains(strings.ToUpper(answer.Message), "CRC32C"):
		return r.Means(nil, "the upload was damaged on the way")
	case r.Code == "rateLimitExceeded", r.Code == "userRateLimitExceeded":
		return r.Means(nil, "")
	}
	return r
}
