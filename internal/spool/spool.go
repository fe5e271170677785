// Package spool holds bodies in transit: in pooled memory while they are small
// and a budget lasts, and otherwise in unlinked temporary files.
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

// ErrFull means that a body found no room. Room returns as other uploads end.
var ErrFull = errors.New("no room to spool the upload")

type chunk [chunkSize]byte

// A Spool hands out space for bodies. It is safe for concurrent use.
type Spool struct {
	dir          string
	memory, disk budget
	chunks       sync.Pool

	mu     sync.Mutex
	owners map[string]int64 // how much of the disk budget each has reserved
}

// New returns a Spool that keeps at most diskLimit bytes in dir.
func New(dir string, diskLimit int64) *Spool {
	s := &Spool{dir: dir, owners: map[string]int64{}}
	s.memory.limit, s.disk.limit = MemoryLimit, diskLimit
	s.chunks.New = func() any { return new(chunk) }
	return s
}

// Usage is how many bytes are reserved, out of a limit.
type Usage struct{ Used, Limit int64 }

// Memory reports the use of memory.
func (s *Spool) Memory() Usage { return Usage{s.memory.used.Load(), s.memory.limit} }

// Disk reports the use of the directory.
func (s *Spool) Disk() Usage { return Usage{s.disk.used.Load(), s.disk.limit} }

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
// One owner's files together get three quarters of the disk, so that announcing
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
	reserved int64 // of the disk budget
}

// Size returns how many bytes were written.
func (f *File) Size() int64 { return f.size }

func (f *File) Write(p []byte) (int, error) {
	end := f.size + int64(len(p))
	if f.temp == nil && !f.growMemory(end) {
		if err := f.spill(end); err != nil {
			return 0, err
		}
	}
	if f.temp == nil {
		for rest := p; len(rest) > 0; {
			n := copy(f.chunks[f.size/chunkSize][f.size%chunkSize:], rest)
			rest, f.size = rest[n:], f.size+int64(n)
		}
		return len(p), nil
	}
	if err := f.reserveDisk(end); err != nil {
		return 0, err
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
	f.releaseDisk()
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
	missing := int((size+chunkSize-1)/chunkSize) - len(f.chunks)
	if missing > 0 && !f.spool.memory.reserve(int64(missing)*chunkSize) {
		return false
	}
	for range missing {
		f.chunks = append(f.chunks, f.spool.chunks.Get().(*chunk))
	}
	return true
}

func (f *File) releaseMemory() {
	for _, c := range f.chunks {
		f.spool.chunks.Put(c)
	}
	f.spool.memory.release(int64(len(f.chunks)) * chunkSize)
	f.chunks = nil
}

// spill moves the file to disk, with room for size bytes.
func (f *File) spill(size int64) error {
	if err := f.reserveDisk(size); err != nil {
		return err
	}
	temp, err := f.spool.createTemp()
	if err == nil {
		if _, err = io.Copy(temp, io.NewSectionReader(f, 0, f.size)); err != nil {
			temp.Close()
		}
	}
	if err != nil {
		f.releaseDisk()
		return diskError(err)
	}
	f.releaseMemory()
	f.temp = temp
	return nil
}

func (f *File) reserveDisk(size int64) error {
	if size <= f.reserved {
		return nil
	}
	s, more := f.spool, size-f.reserved
	s.mu.Lock()
	defer s.mu.Unlock()
	if others := s.owners[f.owner] - f.reserved; others > 0 && others+size > s.disk.limit-s.disk.limit/4 {
		return fmt.Errorf("%w: this caller's uploads in flight would pass three quarters of --spool-limit (%d bytes); try again, or raise it", ErrFull, s.disk.limit)
	}
	if !s.disk.reserve(more) {
		return fmt.Errorf("%w: uploads in flight would pass --spool-limit (%d bytes); try again, or raise it", ErrFull, s.disk.limit)
	}
	s.owners[f.owner] += more
	f.reserved = size
	return nil
}

func (f *File) releaseDisk() {
	if f.reserved == 0 {
		return
	}
	s := f.spool
	s.mu.Lock()
	defer s.mu.Unlock()
	s.disk.release(f.reserved)
	if s.owners[f.owner] -= f.reserved; s.owners[f.owner] == 0 {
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
