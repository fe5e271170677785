// Package blobtest holds the conformance suite that every driver passes, and
// buckets for the tests of the packages above.
package blobtest

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"slices"
	"sort"
	"strings"
	"sync"
	"time"

	"github.com/planstore/planstore/internal/blob"
)

// Memory is a bucket in memory. Like AWS, it keeps a key's leading slash, and
// an object's Version is a hash of its bytes alone.
type Memory struct {
	// Now is the store's clock. Set it before the first call.
	Now func() time.Time

	mu      sync.RWMutex
	objects map[string]object
	keys    sortedSet
}

type object struct {
	data []byte
	info blob.Info
}

// NewMemory returns an empty bucket on the real clock.
func NewMemory() *Memory {
	return &Memory{Now: time.Now, objects: map[string]object{}}
}

// Keys returns every key, sorted.
func (m *Memory) Keys() []string {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.Concat(m.keys.runs...)
}

// Put implements [blob.Bucket]. It refuses a body that does not match its digest.
func (m *Memory) Put(ctx context.Context, key blob.Key, body blob.Body, meta string) error {
	data := make([]byte, body.Size)
	if _, err := io.ReadFull(body.Reader(), data); err != nil {
		return fmt.Errorf("reading the body: %w", err)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if sha256.Sum256(data) != body.SHA256 {
		return fmt.Errorf("%w: the body does not match its SHA-256", blob.ErrRejected)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.keys.add(key.String())
	m.objects[key.String()] = object{data, blob.Info{
		Size: body.Size, ModTime: m.Now(), Version: fmt.Sprintf("%x", body.SHA256[:16]), Meta: meta,
	}}
	return nil
}

// Get implements [blob.Bucket].
func (m *Memory) Get(ctx context.Context, key blob.Key, offset int64) (io.ReadCloser, blob.Info, error) {
	o, err := m.find(ctx, key)
	if err != nil {
		return nil, blob.Info{}, err
	}
	if offset < 0 || offset > 0 && offset >= o.info.Size {
		return nil, blob.Info{}, fmt.Errorf("%w: offset %d is outside an object of %d bytes", blob.ErrRejected, offset, o.info.Size)
	}
	return io.NopCloser(contextReader{ctx, bytes.NewReader(o.data[offset:])}), o.info, nil
}

// Stat implements [blob.Bucket].
func (m *Memory) Stat(ctx context.Context, key blob.Key) (blob.Info, error) {
	o, err := m.find(ctx, key)
	return o.info, err
}

func (m *Memory) find(ctx context.Context, key blob.Key) (object, error) {
	if err := ctx.Err(); err != nil {
		return object{}, err
	}
	m.mu.RLock()
	defer m.mu.RUnlock()
	o, ok := m.objects[key.String()]
	if !ok {
		return object{}, blob.ErrNotFound
	}
	return o, nil
}

// List implements [blob.Bucket]. A cursor is the least key still to be listed.
func (m *Memory) List(ctx context.Context, q blob.Query) (blob.Page, error) {
	if err := ctx.Err(); err != nil {
		return blob.Page{}, err
	}
	m.mu.RLock()
	defer m.mu.RUnlock()
	var page blob.Page
	prefix := q.Prefix.String()
	for from := max(prefix, q.Cursor); ; {
		key, ok := m.keys.ceiling(from)
		if !ok || !strings.HasPrefix(key, prefix) {
			return page, nil
		}
		entry, next := blob.Entry{Name: key[len(prefix):]}, key+"\x00"
		folder, _, nested := strings.Cut(entry.Name, "/")
		switch {
		case !q.Folders:
			entry.Info = m.objects[key].info
			entry.Meta = ""
		case nested && folder != "":
			entry.Name, next = folder, prefix+folder+"0" // '0' follows '/'
		default:
			from = next
			continue
		}
		if len(page.Entries) == q.PageSize() {
			page.Next = from
			return page, nil
		}
		page.Entries, from = append(page.Entries, entry), next
	}
}

// Delete implements [blob.Bucket].
func (m *Memory) Delete(ctx context.Context, key blob.Key) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.objects, key.String())
	m.keys.remove(key.String())
	return nil
}

type contextReader struct {
	ctx context.Context
	r   io.Reader
}

func (c contextReader) Read(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.r.Read(p)
}

// A sortedSet keeps strings in short sorted runs, none empty, so that a change
// moves only one run.
type sortedSet struct{ runs [][]string }

const maxRun = 512

// search returns where s is or belongs. The set must not be empty.
func (set *sortedSet) search(s string) (run, i int, found bool) {
	run = sort.Search(len(set.runs)-1, func(r int) bool { return set.runs[r][len(set.runs[r])-1] >= s })
	i, found = slices.BinarySearch(set.runs[run], s)
	return run, i, found
}

func (set *sortedSet) ceiling(s string) (string, bool) {
	if len(set.runs) == 0 {
		return "", false
	}
	run, i, _ := set.search(s)
	if i == len(set.runs[run]) {
		return "", false
	}
	return set.runs[run][i], true
}

func (set *sortedSet) add(s string) {
	if len(set.runs) == 0 {
		set.runs = [][]string{{s}}
		return
	}
	run, i, found := set.search(s)
	if found {
		return
	}
	grown := slices.Insert(set.runs[run], i, s)
	set.runs[run] = grown
	if len(grown) > maxRun {
		set.runs = slices.Replace(set.runs, run, run+1, grown[:maxRun/2], slices.Clone(grown[maxRun/2:]))
	}
}

func (set *sortedSet) remove(s string) {
	if len(set.runs) == 0 {
		return
	}
	switch run, i, found := set.search(s); {
	case found && len(set.runs[run]) == 1:
		set.runs = slices.Delete(set.runs, run, run+1)
	case found:
		set.runs[run] = slices.Delete(set.runs[run], i, i+1)
	}
}
