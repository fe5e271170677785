package blobtest

import (
	"context"
	"errors"
	"io"

	"github.com/planstore/planstore/internal/blob"
)

// Intercept returns b with hook around every call. op is "put", "get", "stat",
// "list" or "delete", and name is the key or the listed prefix. The hook decides
// whether to run call, and the caller gets the hook's error.
func Intercept(b blob.Bucket, hook func(ctx context.Context, op, name string, call func() error) error) blob.Bucket {
	return intercepted{b, hook}
}

type intercepted struct {
	next blob.Bucket
	hook func(ctx context.Context, op, name string, call func() error) error
}

func (i intercepted) Put(ctx context.Context, key blob.Key, body blob.Body, meta string) error {
	return i.hook(ctx, "put", key.String(), func() error { return i.next.Put(ctx, key, body, meta) })
}

func (i intercepted) Get(ctx context.Context, key blob.Key, offset int64) (r io.ReadCloser, info blob.Info, err error) {
	err = i.hook(ctx, "get", key.String(), func() (err error) {
		r, info, err = i.next.Get(ctx, key, offset)
		return err
	})
	switch {
	case err == nil && r == nil:
		return nil, blob.Info{}, errors.New("blobtest: the hook reported success for a get that opened nothing")
	case err == nil:
		return r, info, nil
	case r != nil:
		r.Close()
	}
	return nil, blob.Info{}, err
}

func (i intercepted) Stat(ctx context.Context, key blob.Key) (info blob.Info, err error) {
	err = i.hook(ctx, "stat", key.String(), func() (err error) {
		info, err = i.next.Stat(ctx, key)
		return err
	})
	if err != nil {
		return blob.Info{}, err
	}
	return info, nil
}

func (i intercepted) List(ctx context.Context, q blob.Query) (page blob.Page, err error) {
	err = i.hook(ctx, "list", q.Prefix.String(), func() (err error) {
		page, err = i.next.List(ctx, q)
		return err
	})
	if err != nil {
		return blob.Page{}, err
	}
	return page, nil
}

func (i intercepted) Delete(ctx context.Context, key blob.Key) error {
	return i.hook(ctx, "delete", key.String(), func() error { return i.next.Delete(ctx, key) })
}
