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
	"slices"
	"strconv"
	"strings"

	"cloud.google.com/go/storage"
	"google.golang.org/api/iterator"

	"github.com/planstore/planstore/internal/blob"
)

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
	w.CRC32C = sum.Sum32()
	w.SendCRC32C = true
	if meta != "" {
		w.Metadata = map[string]string{blob.MetaField(meta): meta}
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
	if r.Attrs.Generation <= 0 || r.Attrs.LastModified.IsZero() {
		r.Close()
		return nil, blob.Info{}, errNotGCS
	}
	return download{r}, blob.Info{
		Size:    r.Attrs.Size,
		ModTime: r.Attrs.LastModified,
		Version: strconv.FormatInt(r.Attrs.Generation, 10),
		Meta:    blob.MetaFrom(func(name string) string { return r.Metadata()[http.CanonicalHeaderKey(name)] }),
	}, nil
}

// A download is an object's body. The SDK checks a whole one against the store's checksum.
type download struct{ io.ReadCloser }

func (d download) Read(p []byte) (int, error) {
	n, err := d.ReadCloser.Read(p)
	if err == nil || err == io.EOF {
		return n, err
	}
	return n, blob.Redact(err)
}

// Stat implements [blob.Bucket].
func (b *Bucket) Stat(ctx context.Context, key blob.Key) (blob.Info, error) {
	attrs, err := b.bucket.Object(key.String()).Attrs(ctx)
	if err != nil {
		return blob.Info{}, b.explain(ctx, key, err, blob.ErrNotFound)
	}
	if attrs == nil || attrs.Generation == 0 {
		return blob.Info{}, errNotGCS
	}
	return info(attrs), nil
}

func info(attrs *storage.ObjectAttrs) blob.Info {
	return blob.Info{
		Size:    attrs.Size,
		ModTime: attrs.Created, // Updated also moves with a change of metadata
		Version: strconv.FormatInt(attrs.Generation, 10),
		Meta:    blob.MetaFrom(func(name string) string { return attrs.Metadata[name] }),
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
