package blob

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
)

// KeepsSlashes reports whether b tells "/k" from "k". witness is the only
// object in folder, and was written without a slash.
//
// Several stores strip the slash, and SeaweedFS also lists ordinary keys under
// a slashed prefix. Deleting "/k" on one of those destroys "k".
func KeepsSlashes(ctx context.Context, b Bucket, folder Prefix, witness Key) (bool, error) {
	if listed, err := HasSlashedKeys(ctx, b, folder); listed || err != nil {
		return false, err
	}
	_, err := b.Stat(ctx, witness.Slashed())
	switch {
	case errors.Is(err, ErrNotFound):
		return true, nil
	case errors.Is(err, ErrRejected):
		return false, nil
	}
	return false, err
}

// HasSlashedKeys reports whether b lists anything under one of folders when it
// is given a leading slash.
func HasSlashedKeys(ctx context.Context, b Bucket, folders ...Prefix) (bool, error) {
	for _, folder := range folders {
		for _, err := range Walk(ctx, b, Query{Prefix: folder.Slashed(), Limit: 1}) {
			if !errors.Is(err, ErrRejected) {
				return err == nil, err
			}
		}
	}
	return false, nil
}

// WithSlashedKeys makes objects that were stored under trees with a leading
// slash appear under their ordinary keys. Use it only where [KeepsSlashes] holds.
//
// Where both forms exist the ordinary one wins. A listing gives the slashed
// entries first and then the ordinary ones, so a name can appear twice and the
// later entry is the one that counts. A key that is already slashed goes
// straight to b.
func WithSlashedKeys(b Bucket, trees ...Prefix) Bucket { return slashFallback{b, trees} }

type slashFallback struct {
	Bucket
	trees []Prefix
}

func (s slashFallback) covers(path string) bool {
	return slices.ContainsFunc(s.trees, func(tree Prefix) bool { return strings.HasPrefix(path, tree.path) })
}

// find calls try with each form of key until one exists. The ordinary form is
// tried again last, since the object may have been moved there in between.
func (s slashFallback) find(key Key, try func(Key) (Info, error)) (info Info, err error) {
	if !s.covers(key.path) {
		return try(key)
	}
	for _, form := range []Key{key, key.Slashed(), key} {
		if info, err = try(form); !errors.Is(err, ErrNotFound) {
			info.Slashed = form.IsSlashed()
			break
		}
	}
	return info, err
}

func (s slashFallback) Get(ctx context.Context, key Key, offset int64) (io.ReadCloser, Info, error) {
	var body io.ReadCloser
	info, err := s.find(key, func(form Key) (info Info, err error) {
		body, info, err = s.Bucket.Get(ctx, form, offset)
		return info, err
	})
	return body, info, err
}

func (s slashFallback) Stat(ctx context.Context, key Key) (Info, error) {
	return s.find(key, func(form Key) (Info, error) { return s.Bucket.Stat(ctx, form) })
}

// Delete removes the slashed form first: the other way round, a crash in
// between would bring older content back.
func (s slashFallback) Delete(ctx context.Context, key Key) error {
	if s.covers(key.path) {
		if err := s.Bucket.Delete(ctx, key.Slashed()); err != nil {
			return err
		}
	}
	return s.Bucket.Delete(ctx, key)
}

// A cursor starts with one of these, to say which half of the listing it is in.
const (
	inSlashed  = "s"
	inOrdinary = "o"
)

func (s slashFallback) List(ctx context.Context, q Query) (Page, error) {
	if !s.covers(q.Prefix.path) {
		return s.Bucket.List(ctx, q)
	}
	return skipEmptyPages(q, func(q Query) (Page, error) { return s.listHalf(ctx, q) })
}

func (s slashFallback) listHalf(ctx context.Context, q Query) (Page, error) {
	if cursor, ok := strings.CutPrefix(q.Cursor, inOrdinary); ok {
		q.Cursor = cursor
		page, err := s.Bucket.List(ctx, q)
		if page.Next != "" {
			page.Next = inOrdinary + page.Next
		}
		return page, err
	}
	q.Prefix = q.Prefix.Slashed()
	q.Cursor = strings.TrimPrefix(q.Cursor, inSlashed)
	page, err := s.Bucket.List(ctx, q)
	for i := range page.Entries {
		page.Entries[i].Slashed = true
	}
	if page.Next == "" {
		page.Next = inOrdinary
	} else {
		page.Next = inSlashed + page.Next
	}
	return page, err
}
