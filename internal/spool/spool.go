// Package spool holds bodies in transit: in pooled memory while they are small
// and a budget lasts, and otherwise in unlinked temporary files, or where no
// directory is writable in more memory, with a budget of its own.
package spool

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
)

const (
	// SmallBody is the most that one body keeps in memory.
	SmallBody = 1 << 20
	// MemoryLimit is the most that all bodies together keep in memory.
	MemoryLimit = 32 << 20

	chunkSize = 32 << 10
)

var (
	// ErrFull means that a body found no room. Room returns as other uploads end.
	ErrFull = errors.New("no room to spool the upload")
	// ErrTooLarge means that a body would not fit even in an empty spool.
	ErrTooLarge = errors.New("the body is larger than the spool")
)

type chunk [chunkSize]byte

// A Spool hands out space for bodies. It is safe for concurrent use.
type Spool struct {
	dir string
	// small is for bodies within SmallBody and MemoryLimit, and large for the rest.
	small, large budget
	diskless     bool
	chunks       sync.Pool

	mu     sync.Mutex
	owners map[string]int64 // how much of the large budget each has reserved
}

// New returns a Spool that keeps at most diskLimit bytes in dir.
func New(dir string, diskLimit int64) *Spool {
	s := &Spool{dir: dir, owners: map[string]int64{}}
	s.small.limit, s.large.limit = MemoryLimit, diskLimit
	s.chunks.New = func() any { return new(chunk) }
	return s
}

// NewDiskless returns a Spool that keeps in memory, up to limit bytes, what another would keep on disk.
func NewDiskless(limit int64) *Spool {
	s := New("", limit)
	s.diskless = true
	return s
}

// Usage is how many bytes are reserved, out of a limit.
type Usage struct{ Used, Limit int64 }

// Memory reports the use of memory.
func (s *Spool) Memory() Usage {
	if s.diskless {
		return Usage{s.small.used.Load() + s.large.used.Load(), s.small.limit + s.large.limit}
	}
	return Usage{s.small.used.Load(), s.small.limit}
}

// Disk reports the use of the directory.
func (s *Spool) Disk() Usage {
	if s.diskless {
		return Usage{}
	}
	return Usage{s.large.used.Load(), s.large.limit}
}

// Check reports whether files can be made in the directory.
func (s *Spool) Check() error {
	f, err := s.createTemp()
	if err != nil {
		return err
	}
	return f.Close()
}

// Create returns an empty File with room reserved for about size bytes, so that
// an upload that cannot fit is refused before it is sent. A negative size is unknown.
//
// One owner's files together get three quarters of the room for large bodies, so that announcing
// large bodies and sending them slowly shuts nobody else out.
func (s *Spool) Create(owner string, size int64) (*File, error) {
	f := &File{spool: s, owner: owner}
	if f.growMemory(max(size, 0)) {
		return f, nil
	}
	if err := f.spill(size); err != nil {
		return nil, err
	}
	return f, nil
}

// InMemory returns an empty File whose first size bytes never reach the disk,
// or false if size is not small or the budget is spent.
func (s *Spool) InMemory(size int64) (*File, bool) {
	f := &File{spool: s}
	return f, f.growMemory(size)
}

func (s *Spool) createTemp() (*os.File, error) {
	f, err := os.CreateTemp(s.dir, "planstore-spool-")
	if err != nil {
		return nil, err
	}
	// Without a name the file goes when the process does, however that ends.
	if err := os.Remove(f.Name()); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// A File is written once from start to end, and then read.
type File struct {
	spool    *Spool
	owner    string
	size     int64
	chunks   []*chunk
	temp     *os.File
	large    bool  // it has left the small budget
	reserved int64 // of the large budget
}

// Size returns how many bytes were written.
func (f *File) Size() int64 { return f.size }

func (f *File) Write(p []byte) (int, error) {
	end := f.size + int64(len(p))
	var err error
	if f.large {
		err = f.reserveLarge(end)
	} else if !f.growMemory(end) {
		err = f.spill(end)
	}
	if err != nil {
		return 0, err
	}
	if f.temp == nil {
		f.addChunks(end)
		for rest := p; len(rest) > 0; {
			n := copy(f.chunks[f.size/chunkSize][f.size%chunkSize:], rest)
			rest, f.size = rest[n:], f.size+int64(n)
		}
		return len(p), nil
	}
	n, err := f.temp.Write(p)
	f.size += int64(n)
	if err != nil {
		return n, diskError(err)
	}
	return n, nil
}

// ReadAt implements io.ReaderAt.
func (f *File) ReadAt(p []byte, off int64) (int, error) {
	if f.temp != nil {
		return f.temp.ReadAt(p, off)
	}
	read := 0
	for read < len(p) {
		if off >= f.size {
			return read, io.EOF
		}
		start := off % chunkSize
		n := copy(p[read:], f.chunks[off/chunkSize][start:min(chunkSize, start+f.size-off)])
		read, off = read+n, off+int64(n)
	}
	return read, nil
}

// Close gives the space back.
func (f *File) Close() error {
	f.releaseMemory()
	f.releaseLarge()
	f.size = 0
	if f.temp != nil {
		return f.temp.Close()
	}
	return nil
}

func (f *File) growMemory(size int64) bool {
	if size > SmallBody {
		return false
	}
	missing := (size+chunkSize-1)/chunkSize - int64(len(f.chunks))
	if missing > 0 && !f.spool.small.reserve(missing*chunkSize) {
		return false
	}
	f.addChunks(size)
	return true
}

func (f *File) addChunks(size int64) {
	for int64(len(f.chunks))*chunkSize < size {
		f.chunks = append(f.chunks, f.spool.chunks.Get().(*chunk))
	}
}

func (f *File) releaseMemory() {
	for _, c := range f.chunks {
		f.spool.chunks.Put(c)
	}
	if !f.large {
		f.spool.small.release(int64(len(f.chunks)) * chunkSize)
	}
	f.chunks = nil
}

// spill moves the file to the large budget, and to disk if there is one, with room for size bytes.
func (f *File) spill(size int64) error {
	if err := f.reserveLarge(size); err != nil {
		return err
	}
	if f.spool.diskless {
		f.spool.small.release(int64(len(f.chunks)) * chunkSize)
		f.large = true
		return nil
	}
	temp, err := f.spool.createTemp()
	if err == nil {
		_, err = io.Copy(temp, io.NewSectionReader(f, 0, f.size))
		if err != nil {
			temp.Close()
		}
	}
	if err != nil {
		f.releaseLarge()
		return diskError(err)
	}
	f.releaseMemory()
	f.temp, f.large = temp, true
	return nil
}

func (f *File) reserveLarge(size int64) error {
	if size <= f.reserved {
		return nil
	}
	s, more := f.spool, size-f.reserved
	setting, advice := "--spool-limit", "raise it"
	if s.diskless {
		setting, advice = "--spool-memory", "raise it, or mount a writable volume and set --spool-dir"
	}
	if size > s.large.limit {
		return fmt.Errorf("%w: it is over %s (%d bytes); %s", ErrTooLarge, setting, s.large.limit, advice)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if others := s.owners[f.owner] - f.reserved; others > 0 && others+size > s.large.limit-s.large.limit/4 {
		return fmt.Errorf("%w: this caller's uploads in flight would pass three quarters of %s (%d bytes); try again, or %s", ErrFull, setting, s.large.limit, advice)
	}
	if !s.large.reserve(more) {
		return fmt.Errorf("%w: uploads in flight would pass %s (%d bytes); try again, or %s", ErrFull, setting, s.large.limit, advice)
	}
	s.owners[f.owner] += more
	f.reserved = size
	return nil
}

func (f *File) releaseLarge() {
	if f.reserved == 0 {
		return
	}
	s := f.spool
	s.mu.Lock()
	defer s.mu.Unlock()
	s.large.release(f.reserved)
	s.owners[f.owner] -= f.reserved
	if s.owners[f.owner] == 0 {
		delete(s.owners, f.owner)
	}
	f.reserved = 0
}

func diskError(err error) error {
	return fmt.Errorf("%w: %w; free space there, or set --spool-dir to a writable directory", ErrFull, err)
}

type budget struct {
	limit int64
	used  atomic.Int64
}

func (b *budget) reserve(n int64) bool {
	for {
		used := b.used.Load()
		if n > b.limit-used {
			return false
		}
		if b.used.CompareAndSwap(used, used+n) {
			return true
		}
	}
}

func (b *budget) release(n int64) { b.used.Add(-n) }
