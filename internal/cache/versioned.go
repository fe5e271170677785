package cache

// Overhead is about what a key and a small value take.
const Overhead = 512

// Versioned holds one version of each value. A value is given only to whoever
// has just seen that version in the store, so it is never stale.
type Versioned[K comparable, V any] struct {
	values *Cache[K, versioned[V]]
}

type versioned[V any] struct {
	value   V
	version string
	size    uint32
}

// NewVersioned returns a Versioned of about that many bytes.
func NewVersioned[K comparable, V any](bytes uint64) Versioned[K, V] {
	return Versioned[K, V]{New(Options[K, versioned[V]]{
		MaximumWeight: bytes,
		Weigher:       func(_ K, v versioned[V]) uint32 { return Overhead + v.size },
	})}
}

// Get returns the value, if it is of that version.
func (c Versioned[K, V]) Get(key K, version string) (value V, ok bool) {
	v, ok := c.values.GetIfPresent(key)
	if !ok || v.version != version {
		return value, false
	}
	return v.value, true
}

// Has reports whether any version of the value is held.
func (c Versioned[K, V]) Has(key K) bool {
	_, ok := c.values.GetIfPresent(key)
	return ok
}

// Set keeps a value, which takes size bytes more than a small one.
func (c Versioned[K, V]) Set(key K, version string, value V, size int) {
	c.values.Set(key, versioned[V]{value, version, uint32(size)})
}
