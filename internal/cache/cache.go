// Package cache is a typed front for otter.
//
// The compiler builds otter's code anew for each pair of key and value types, in
// every package that can reach it through an import. That takes seconds a pair,
// and megabytes of the program. So otter is used here for one pair only, and
// behind an interface.
package cache

import (
	"context"
	"time"

	"github.com/maypok86/otter/v2"
)

// Options bound a Cache by MaximumSize, or else by MaximumWeight and Weigher.
type Options[K comparable, V any] struct {
	MaximumSize   int
	MaximumWeight uint64
	Weigher       func(K, V) uint32
	// TTL, if set, is for how long a value is kept after it was set.
	TTL time.Duration
}

// A Cache is safe for concurrent use.
type Cache[K comparable, V any] struct{ values untyped }

// New returns an empty Cache.
func New[K comparable, V any](o Options[K, V]) *Cache[K, V] {
	var weigh func(key, value any) uint32
	if o.Weigher != nil {
		weigh = func(key, value any) uint32 { return o.Weigher(key.(K), value.(V)) }
	}
	return &Cache[K, V]{newUntyped(o.MaximumSize, o.MaximumWeight, weigh, o.TTL)}
}

// GetIfPresent returns a value, if the Cache has it.
func (c *Cache[K, V]) GetIfPresent(key K) (V, bool) {
	found, ok := c.values.GetIfPresent(key)
	value, _ := found.(V)
	return value, ok
}

// Get returns a value, which it loads if need be. Callers who ask at once share one load.
func (c *Cache[K, V]) Get(ctx context.Context, key K, load func(context.Context, K) (V, error)) (V, error) {
	found, err := c.values.load(ctx, key, func(ctx context.Context, _ any) (any, error) { return load(ctx, key) })
	value, _ := found.(V)
	return value, err
}

// Set keeps a value.
func (c *Cache[K, V]) Set(key K, value V) { c.values.Set(key, value) }

// Invalidate forgets a value.
func (c *Cache[K, V]) Invalidate(key K) { c.values.Invalidate(key) }

// EstimatedSize counts the values.
func (c *Cache[K, V]) EstimatedSize() int { return c.values.EstimatedSize() }

type untyped interface {
	EstimatedSize() int
	GetIfPresent(key any) (any, bool)
	Set(key, value any) (any, bool)
	Invalidate(key any) (any, bool)
	load(ctx context.Context, key any, load func(context.Context, any) (any, error)) (any, error)
}

type loading struct{ *otter.Cache[any, any] }

func (l loading) load(ctx context.Context, key any, load func(context.Context, any) (any, error)) (any, error) {
	return l.Get(ctx, key, otter.LoaderFunc[any, any](load))
}

// Inlining would carry otter's types into the importers.
//
//go:noinline
func newUntyped(size int, weight uint64, weigh func(key, value any) uint32, ttl time.Duration) untyped {
	options := &otter.Options[any, any]{MaximumSize: size, MaximumWeight: weight, Weigher: weigh}
	if ttl > 0 {
		options.ExpiryCalculator = otter.ExpiryWriting[any, any](ttl)
	}
	return loading{otter.Must(options)}
}
