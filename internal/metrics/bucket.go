package metrics

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/planstore/planstore/internal/blob"
)

// Bucket returns b with its calls counted and timed.
func (m *Metrics) Bucket(b blob.Bucket) blob.Bucket { return measured{b, m} }

type measured struct {
	next blob.Bucket
	m    *Metrics
}

// record keeps expected misses, and callers who left, out of the failures.
func (b measured) record(ctx context.Context, operation string, start time.Time, err error) {
	outcome := "error"
	switch {
	case err == nil:
		outcome = "ok"
	case errors.Is(err, blob.ErrNotFound):
		outcome = "not_found"
	case errors.Is(err, blob.ErrDenied):
		outcome = "denied"
	case errors.Is(context.Cause(ctx), context.Canceled):
		outcome = "cancelled"
	}
	b.m.storeCalls.WithLabelValues(operation, outcome).Inc()
	b.m.storeSeconds.WithLabelValues(operation).Observe(time.Since(start).Seconds())
}

func (b measured) Put(ctx context.Context, key blob.Key, body blob.Body, meta string) error {
	start := time.Now()
	err := b.next.Put(ctx, key, body, meta)
	b.record(ctx, "put", start, err)
	if err == nil {
		b.m.written.Add(float64(body.Size))
	}
	return err
}

func (b measured) Get(ctx context.Context, key blob.Key, offset int64) (io.ReadCloser, blob.Info, error) {
	start := time.Now()
	body, info, err := b.next.Get(ctx, key, offset)
	if err != nil {
		b.record(ctx, "get", start, err)
		return nil, info, err
	}
	return &measuredBody{ReadCloser: body, m: b.m, end: func(err error) { b.record(ctx, "get", start, err) }}, info, nil
}

func (b measured) Stat(ctx context.Context, key blob.Key) (blob.Info, error) {
	start := time.Now()
	info, err := b.next.Stat(ctx, key)
	b.record(ctx, "stat", start, err)
	return info, err
}

func (b measured) List(ctx context.Context, q blob.Query) (blob.Page, error) {
	start := time.Now()
	page, err := b.next.List(ctx, q)
	b.record(ctx, "list", start, err)
	return page, err
}

func (b measured) Delete(ctx context.Context, key blob.Key) error {
	start := time.Now()
	err := b.next.Delete(ctx, key)
	b.record(ctx, "delete", start, err)
	return err
}

type measuredBody struct {
	io.ReadCloser
	m    *Metrics
	once sync.Once
	end  func(error)
}

func (r *measuredBody) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	r.m.read.Add(float64(n))
	if err != nil && err != io.EOF {
		r.once.Do(func() { r.end(err) })
	}
	return n, err
}

func (r *measuredBody) Close() error {
	r.once.Do(func() { r.end(nil) })
	return r.ReadCloser.Close()
}
