// Package blob is the one interface to every object store. The drivers below
// it only translate calls; whatever is common to them (retries, deadlines, the
// storage prefix, keys with a leading slash) is a wrapper in this package.
package blob

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"iter"
	"time"
)

// Drivers wrap these sentinels. Any other error is taken to be transient.
var (
	// ErrNotFound means that the bucket answered and the object is not in it.
	ErrNotFound = errors.New("object not found")
	// ErrNoBucket means that the bucket, container or directory is missing.
	ErrNoBucket = errors.New("bucket does not exist")
	// ErrDenied means that the store refused the credentials or the action.
	ErrDenied = errors.New("access denied by the store")
	// ErrFull means that the store has no room or quota left.
	ErrFull = errors.New("store is full")
	// ErrRejected means that the store would refuse the same request again.
	ErrRejected = errors.New("request rejected by the store")
	// ErrKeyTooLong means that a key and the storage prefix exceed MaxKey.
	ErrKeyTooLong = errors.New("key is too long")
)

// MaxPage is the most entries that one List call returns.
const MaxPage = 1000

// A Bucket stores objects by key. It is safe for concurrent use, and a call
// that starts after a Put or Delete has returned sees its effect. A driver
// tries each call once; [WithRetries] tries again.
//
// A missing bucket is ErrNoBucket and a refusal is ErrDenied, never ErrNotFound.
type Bucket interface {
	// Put stores body and meta under key, atomically and durably, replacing
	// both. After an error the key holds the old object or the new one, whole.
	// meta is printable ASCII of at most 1 KiB, and may be empty.
	Put(ctx context.Context, key Key, body Body, meta string) error

	// Get opens the object at offset, which is zero or less than its size. Info
	// describes the whole object and belongs to the bytes returned. ctx governs
	// reading too, and a body that ends early ends with an error other than io.EOF.
	Get(ctx context.Context, key Key, offset int64) (io.ReadCloser, Info, error)

	// Stat describes the object.
	Stat(ctx context.Context, key Key) (Info, error)

	// List returns one page. An absent prefix is an empty page, not an error.
	List(ctx context.Context, q Query) (Page, error)

	// Delete removes the object. Deleting an absent one succeeds.
	Delete(ctx context.Context, key Key) error
}

// A Body is content of known length that can be read more than once.
type Body struct {
	Data   io.ReaderAt
	Size   int64
	SHA256 [sha256.Size]byte
}

// BytesBody returns data as a Body.
func BytesBody(data []byte) Body {
	return Body{Data: bytes.NewReader(data), Size: int64(len(data)), SHA256: sha256.Sum256(data)}
}

// Reader returns a new reader of the whole body.
func (b Body) Reader() *io.SectionReader { return io.NewSectionReader(b.Data, 0, b.Size) }

// Info describes a stored object.
type Info struct {
	Size int64
	// ModTime is by the store's clock, and may be cut to whole seconds.
	ModTime time.Time
	// Version changes whenever the bytes do. Get, Stat and List spell it alike.
	Version string
	// Meta is what Put was given. List leaves it empty.
	Meta string
	// Slashed is set by [WithSlashedKeys] on an object found with a leading slash.
	Slashed bool
}

// A Query asks for one page of a listing.
type Query struct {
	Prefix Prefix
	// Folders asks for the folders directly below Prefix, instead of every
	// object at any depth. Some stores go on naming a folder that is empty.
	Folders bool
	// Cursor is the Next of the page before, or empty. It stays usable on any
	// replica, with any Limit, and while objects come and go.
	Cursor string
	// Limit is from 1 to MaxPage. Zero means MaxPage.
	Limit int
}

// PageSize returns the limit to send to the store.
func (q Query) PageSize() int {
	if q.Limit <= 0 {
		return MaxPage
	}
	return min(q.Limit, MaxPage)
}

// A Page is part of a listing. It may be short and not be the last. A driver's
// may even be empty; [WithRetries] passes over those.
//
// Entries come in byte order, except that stores disagree on where "a/" stands
// relative to "a-" and "a.". Folder markers are never listed as objects.
type Page struct {
	Entries []Entry
	// Next is empty on the last page.
	Next string
}

// An Entry is a listed object or folder. A folder has only a Name.
type Entry struct {
	// Name is relative to the query's prefix, with no trailing slash.
	Name string
	Info
}

// Walk yields every entry of a listing, from q's cursor on. An error ends it.
// q.Limit sizes only the first page: who reads past it wants a lot.
func Walk(ctx context.Context, b Bucket, q Query) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		for q := q; ; {
			page, err := b.List(ctx, q)
			if err != nil {
				yield(Entry{}, err)
				return
			}
			for _, e := range page.Entries {
				if !yield(e, nil) {
					return
				}
			}
			if page.Next == "" {
				return
			}
			q.Cursor = page.Next
			q.Limit = MaxPage
		}
	}
}
