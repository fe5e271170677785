package blob

import (
	"context"
	"fmt"
	"io"
)

// WithPrefix returns the part of b below root as a bucket of its own. It also
// holds every store to MaxKey, so that all of them accept the same keys.
func WithPrefix(b Bucket, root Prefix) Bucket { return prefixed{b, root} }

type prefixed struct {
	next Bucket
	root Prefix
}

func (p prefixed) full(key Key) (Key, error) {
	full := Key{p.root.above(key.path)}
	if len(full.path) > MaxKey {
		return Key{}, fmt.Errorf("%w: the names and the storage prefix make %d bytes, and stores take at most %d; shorten one of them",
			ErrKeyTooLong, len(full.path), MaxKey)
	}
	return full, nil
}

func (p prefixed) Put(ctx context.Context, key Key, body Body, meta string) error {
	full, err := p.full(key)
	if err != nil {
		return err
	}
	return p.next.Put(ctx, full, body, meta)
}

func (p prefixed) Get(ctx context.Context, key Key, offset int64) (io.ReadCloser, Info, error) {
	full, err := p.full(key)
	if err != nil {
		return nil, Info{}, err
	}
	return p.next.Get(ctx, full, offset)
}

func (p prefixed) Stat(ctx context.Context, key Key) (Info, error) {
	full, err := p.full(key)
	if err != nil {
		return Info{}, err
	}
	return p.next.Stat(ctx, full)
}

func (p prefixed) List(ctx context.Context, q Query) (Page, error) {
	q.Prefix = Prefix{p.root.above(q.Prefix.path)}
	return p.next.List(ctx, q)
}

func (p prefixed) Delete(ctx context.Context, key Key) error {
	full, err := p.full(key)
	if err != nil {
		return err
	}
	return p.next.Delete(ctx, full)
}
