package livelog

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"time"
	"weak"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/limits"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/internal/parallel"
	"github.com/planstore/planstore/pkg/api"
)

const (
	// piecesAtOnce is how many small pieces a reader fetches side by side.
	piecesAtOnce = 8
	// seamSize is how much of what a reader has passed is compared with a new
	// run.log, to tell one that continues it from one that replaces it.
	seamSize = 4 << 10
)

// sharedEnds are the sizes in which followers share the end of a run.log. They
// all need it at once when the last pieces are sealed before they have seen them.
var sharedEnds = [...]int64{64 << 10, api.MaxAppend + seamSize}

// A Log reads an attempt's log, whether that is live or sealed, and through a
// change from one to the other. The caller closes it.
type Log struct {
	// Size is how much there was when it was opened.
	Size int64
	// Live is set if it was in pieces then.
	Live bool

	ctx   context.Context
	logs  *Logs
	state logState
	feed  *feed // set when it follows

	// offset is of the next byte to fetch. seam is the last bytes that were read, and
	// unchecked the end of it that is being fetched again.
	offset          int64
	seam, unchecked []byte

	// chunk is weak so that a reader who stalls keeps no memory from being freed.
	chunk weak.Pointer[chunk]
	// whole is open while the run.log is being read, and release gives its room back.
	whole   *envelope.Object
	release func()
}

// Open opens a log as far as it has arrived.
func (s *Logs) Open(ctx context.Context, id artifact.ID) (*Log, error) {
	state, err := s.listToRead(ctx, id)
	if err != nil {
		return nil, err
	}
	if !state.exists() {
		return nil, object.NotFound(id)
	}
	return s.newLog(ctx, state, 0), nil
}

func (s *Logs) newLog(ctx context.Context, state logState, offset int64) *Log {
	return &Log{Size: state.Size(), Live: !state.sealed(), ctx: ctx, logs: s, state: state, offset: offset}
}

// From returns a reader of the same Size bytes that starts at offset and does not follow.
func (l *Log) From(offset int64) *Log {
	from := l.logs.newLog(l.ctx, l.state, offset)
	from.Size = l.Size
	return from
}

// StartAt passes over the first bytes of a Log that has not been read. offset is at most Size.
func (l *Log) StartAt(offset int64) { l.offset = offset }

// Written returns when the log was last added to, or the zero time.
func (l *Log) Written() time.Time { return l.state.Heard() }

// Complete reports, once Read has returned io.EOF, whether nothing can follow what
// was read. That is not so for a lost attempt, which may come back.
func (l *Log) Complete() bool { return l.state.ended() && l.offset == l.state.Size() }

func (l *Log) Read(p []byte) (int, error) {
	for len(p) > 0 {
		if err := l.awaitBytes(); err != nil {
			return 0, err
		}
		if len(l.unchecked) > 0 {
			if err := l.checkSeam(p); err != nil {
				return 0, err
			}
			continue
		}
		if l.feed == nil {
			p = p[:min(int64(len(p)), l.Size-l.offset)]
		}
		n, err := l.fetch(p)
		l.remember(p[:n])
		if n > 0 || err != nil {
			return n, err
		}
	}
	return 0, nil
}

// awaitBytes returns nil once the log has a byte at l.offset that is to be read.
func (l *Log) awaitBytes() error {
	for {
		size := l.state.Size()
		switch {
		case l.feed == nil && l.offset == l.Size:
			return io.EOF
		case l.offset < size:
			return nil
		case l.offset > size || l.feed == nil || len(l.unchecked) > 0:
			return l.replaced()
		case !l.state.running():
			return io.EOF
		}
		next, err := l.feed.next(l.ctx, l.state)
		if err != nil {
			return err
		}
		l.adopt(next)
	}
}

// adopt goes on in a newer state. If that has another run.log, it steps back over the seam.
func (l *Log) adopt(next logState) {
	if next.base != l.state.base {
		l.offset -= int64(len(l.seam) - len(l.unchecked))
		l.unchecked = l.seam
		l.chunk = weak.Pointer[chunk]{}
	}
	l.state = next
}

func (l *Log) checkSeam(scratch []byte) error {
	base := l.state.base
	n, err := l.fetch(scratch[:min(len(scratch), len(l.unchecked))])
	if err != nil || l.state.base != base {
		return err
	}
	if !bytes.Equal(scratch[:n], l.unchecked[:n]) {
		return l.replaced()
	}
	l.unchecked = l.unchecked[n:]
	return nil
}

func (l *Log) remember(read []byte) {
	read = read[max(0, len(read)-seamSize):]
	if len(read) > 0 {
		kept := l.seam[max(0, len(l.seam)+len(read)-seamSize):]
		l.seam = append(l.seam[:copy(l.seam, kept)], read...)
	}
}

func (l *Log) replaced() error {
	return fmt.Errorf("%s %w; read it again from its start", l.state.id, envelope.ErrReplaced)
}

// fetch reads the bytes at l.offset. If they have been joined or sealed since
// the listing, it lists again, and reads nothing where that changes the run.log.
func (l *Log) fetch(p []byte) (int, error) {
	for misses := 0; l.whole == nil; misses++ {
		held, err := l.load()
		if held != nil {
			n := copy(p, held.data[l.offset-held.start:])
			l.offset += int64(n)
			return n, nil
		}
		if err == nil {
			break
		}
		moved := errors.Is(err, object.ErrNotFound) || errors.Is(err, envelope.ErrReplaced)
		if !moved || misses == tries {
			return 0, err
		}
		if changed, err := l.listAgain(); changed || err != nil {
			return 0, err
		}
	}
	n, err := l.whole.Read(p)
	l.offset += int64(n)
	if err == io.EOF {
		l.closeWhole()
		return n, nil
	}
	return n, err
}

func (l *Log) listAgain() (changed bool, err error) {
	next, err := l.logs.listToRead(l.ctx, l.state.id)
	if err != nil {
		return false, err
	}
	changed = next.base != l.state.base
	if changed && l.state.sealed() && l.state.ended() || !changed && next.Size() <= l.offset {
		return false, l.replaced()
	}
	l.adopt(next)
	return changed, nil
}

// load returns the chunk that holds l.offset, or else opens l.whole there.
func (l *Log) load() (*chunk, error) {
	if held := l.chunk.Value(); held.holds(l.offset) {
		return held, nil
	}
	var held *chunk
	var err error
	if l.offset >= l.state.start {
		held, err = l.loadPieces()
	} else if size, ok := l.sharedEnd(); ok {
		held, err = l.logs.chunks.end(l.ctx, l.state.id, l.state.whole, size)
	} else {
		err = l.openWhole()
	}
	if err != nil {
		return nil, err
	}
	l.chunk = weak.Make(held)
	return held, nil
}

// loadPieces returns the piece that holds l.offset, and brings the next few small ones into the cache.
func (l *Log) loadPieces() (first *chunk, err error) {
	ahead := l.state.from(l.offset)
	n := 1
	if !l.logs.chunks.has(ahead[0].ID) {
		for n < min(len(ahead), piecesAtOnce) && ahead[n].Piece.End-ahead[0].Piece.Start <= api.MaxAppend {
			n++
		}
	}
	err = parallel.Each(l.ctx, ahead[:n], func(ctx context.Context, i int, f history.File) error {
		piece, err := l.logs.chunks.piece(ctx, f.ID)
		if i > 0 {
			return nil // if it failed, it does so again when its time comes
		}
		first = piece
		return err
	})
	return first, err
}

func (l *Log) sharedEnd() (size int64, ok bool) {
	for _, size := range sharedEnds {
		if l.feed != nil && l.state.start-l.offset <= size {
			return size, true
		}
	}
	return 0, false
}

func (l *Log) openWhole() (err error) {
	// Decoding holds buffers, and followers are too many to have some each.
	if l.feed != nil && l.state.whole.Format != (envelope.Format{}) {
		if l.release, err = limits.Wait(l.ctx, limits.Decoders); err != nil {
			return err
		}
	}
	l.whole, err = openWhole(l.ctx, l.logs.objects, l.state.id, l.state.whole.Stored.Version, l.offset)
	if err == nil && l.offset == 0 {
		err = l.logs.objects.Preload(l.whole)
	}
	if err != nil {
		l.closeWhole()
	}
	return err
}

func (l *Log) closeWhole() {
	if l.whole != nil {
		l.whole.Close()
		l.whole = nil
	}
	if l.release != nil {
		l.release()
		l.release = nil
	}
}

// Close releases the log.
func (l *Log) Close() error {
	l.closeWhole()
	if l.feed != nil {
		l.logs.leave(l.feed)
	}
	return nil
}
