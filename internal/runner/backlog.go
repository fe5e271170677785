package runner

import (
	"fmt"
	"io"
	"os"
	"sync"
)

const (
	// maxBacklog is the most output that waits in a temporary file.
	maxBacklog = 256 << 20
	// maxMemoryBacklog replaces it where no file can be made.
	maxMemoryBacklog = 16 << 20
	// noticeRoom is kept free for the line that says what was dropped.
	noticeRoom = 128
)

// A backlog holds a command's output until the server has it. It is a ring:
// the whole log stays while it fits, and after that new bytes take the place of
// those that the server has acknowledged. If the server is too far behind for
// that, output is dropped, and the log says how much.
type backlog struct {
	ring     ring
	capacity int64

	mu      sync.Mutex
	size    int64 // of the log so far
	stored  int64 // how much of it the server has
	gap     int64 // bytes dropped since the last one kept
	dropped int64 // bytes dropped in all
}

type ring interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
}

// newBacklog keeps output in a file that has no name, so that nobody else can
// open it and nothing is left behind.
func newBacklog() *backlog {
	f, err := os.CreateTemp("", "planstore-")
	if err != nil {
		return &backlog{ring: make(memoryRing, maxMemoryBacklog), capacity: maxMemoryBacklog}
	}
	_ = os.Remove(f.Name()) // The file is private even if its name stays.
	return &backlog{ring: f, capacity: maxBacklog}
}

// Write never fails, and never waits for the server.
func (b *backlog) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.size-b.stored+int64(len(p))+2*noticeRoom > b.capacity || !b.closeGap() || !b.keep(p) {
		b.gap += int64(len(p))
		b.dropped += int64(len(p))
	}
	return len(p), nil
}

// seal accounts for output that was dropped at the very end, and returns how
// much was dropped in all.
func (b *backlog) seal() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closeGap()
	return b.dropped
}

func (b *backlog) closeGap() bool {
	if b.gap > 0 && b.keep(fmt.Appendf(nil, "\n[planstore: %d bytes of output are missing here; the runner had no room to keep them]\n", b.gap)) {
		b.gap = 0
	}
	return b.gap == 0
}

func (b *backlog) keep(p []byte) bool {
	if b.size-b.stored+int64(len(p)) > b.capacity || b.transfer(b.ring.WriteAt, p, b.size) != nil {
		return false
	}
	b.size += int64(len(p))
	return true
}

// transfer reads or writes p at an offset of the log, around the ring's end.
func (b *backlog) transfer(at func([]byte, int64) (int, error), p []byte, offset int64) error {
	for len(p) > 0 {
		start := offset % b.capacity
		n, err := at(p[:min(int64(len(p)), b.capacity-start)], start)
		if err != nil {
			return err
		}
		p = p[n:]
		offset += int64(n)
	}
	return nil
}

// unsent returns the first bytes that the server lacks, and their offset.
func (b *backlog) unsent(limit int64) (int64, []byte, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	data := make([]byte, min(limit, b.size-b.stored))
	return b.stored, data, b.transfer(b.ring.ReadAt, data, b.stored)
}

// acknowledge notes that the server has size bytes. It reports false if the
// log cannot be continued from there.
func (b *backlog) acknowledge(size int64) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if size > b.size || size < max(0, b.size-b.capacity) {
		return false
	}
	b.stored = size
	return true
}

// pending counts the bytes that the server lacks.
func (b *backlog) pending() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.size - b.stored
}

// whole returns the log from its first byte, or nil if the ring has gone round.
func (b *backlog) whole() *io.SectionReader {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.size > b.capacity {
		return nil
	}
	return io.NewSectionReader(b.ring, 0, b.size)
}

type memoryRing []byte

func (m memoryRing) ReadAt(p []byte, at int64) (int, error)  { return copy(p, m[at:]), nil }
func (m memoryRing) WriteAt(p []byte, at int64) (int, error) { return copy(m[at:], p), nil }
func (memoryRing) Close() error                              { return nil }
