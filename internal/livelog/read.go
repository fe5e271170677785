package livelog

// A live log is immutable pieces, one for each append, until it is sealed into
// a run.log. Where there is a run.log, that is the log, and any pieces are left
// over. So a PUT, on any release, replaces what was appended in one step.

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sort"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/internal/parallel"
	"github.com/planstore/planstore/pkg/api"
)

const (
	pieceCacheBytes = 32 << 20
	// piecesAtOnce is how many pieces a reader fetches side by side.
	piecesAtOnce = 8
	// seamSize is how much of what a reader has passed is compared with a
	// run.log, to tell one that continues it from one that replaces it.
	seamSize = 4 << 10
	// tries bounds how often an operation starts again because the log changed under it.
	tries = 4
)

// A logState is what one listing says about an attempt's log.
type logState struct {
	id     artifact.ID
	record *api.Record
	live   Pieces
	// whole is set if there is a run.log.
	whole *envelope.Header
	size  int64
	// end, if set, is the last bytes of whole, for followers to share.
	end []byte
}

func (s *Logs) logState(ctx context.Context, id artifact.ID) (logState, error) {
	r, err := s.index.Load(ctx, id.Run)
	if err != nil {
		return logState{}, err
	}
	state := logState{id: id, live: PiecesOf(r.Files, id.Attempt)}
	state.record, err = r.Record(id.Attempt)
	state.size = state.live.Size()
	if f, ok := r.Files.Find(id.Attempt, artifact.RunLog); ok {
		h, err := s.index.Header(ctx, f)
		state.whole, state.size = &h, h.Size
		return state, err
	}
	return state, err
}

// settledLogState is logState for a log that must be whole. A listing is not one
// moment: it can pass a name before that is written, and reach the pieces that it
// stands for after they are deleted. Beside a join that shows as a gap. Beside a
// sealing nothing need show, so run.log is asked for by name afterwards.
func (s *Logs) settledLogState(ctx context.Context, id artifact.ID) (logState, error) {
	for range tries {
		state, err := s.logState(ctx, id)
		if err != nil || state.whole != nil || state.record == nil {
			return state, err
		}
		if state.hasGap() {
			continue
		}
		if err := s.objects.Exists(ctx, id); errors.Is(err, object.ErrNotFound) {
			return state, nil
		} else if err != nil {
			return logState{}, err
		}
	}
	return logState{}, fmt.Errorf("%s %w: a piece of it is missing; upload the whole log, or delete the run", id, envelope.ErrDamaged)
}

// growingLogState is settledLogState for a caller who knows of size bytes and will
// look again. One listing is enough if it shows a running attempt with that many.
func (s *Logs) growingLogState(ctx context.Context, id artifact.ID, size int64) (logState, error) {
	state, err := s.logState(ctx, id)
	if err != nil || state.whole != nil || state.running() && state.size >= size && !state.hasGap() {
		return state, err
	}
	return s.settledLogState(ctx, id)
}

func (l logState) running() bool { return l.record != nil && l.record.State == api.Running }

func (l logState) hasGap() bool {
	return slices.ContainsFunc(l.live.Spare, func(f history.File) bool { return f.Piece.End > l.size })
}

func (l logState) exists() bool {
	return l.whole != nil || history.Unfinished(l.record) || l.record != nil && l.size > 0
}

// piece returns the bytes of a piece, which the caller must not change.
func (s *Logs) piece(ctx context.Context, id artifact.ID) ([]byte, error) {
	// Others may be waiting for the same load, so it outlives this caller.
	return s.pieces.Get(context.WithoutCancel(ctx), id, func(ctx context.Context, id artifact.ID) ([]byte, error) {
		o, err := s.objects.Open(ctx, id)
		if err != nil {
			return nil, err
		}
		defer o.Close()
		if o.Size != id.Piece.End-id.Piece.Start || o.Size > api.MaxAppend {
			return nil, fmt.Errorf("%s %w: it is not of the size that its name says; upload the whole log, or delete the run", id.Key(), envelope.ErrDamaged)
		}
		data := make([]byte, o.Size)
		_, err = io.ReadFull(o, data)
		return data, err
	})
}

// A Log reads an attempt's log, whether that is live or sealed, and through a
// change from one to the other. The caller closes it.
type Log struct {
	// Size is how much there was when it was opened.
	Size int64
	// Live is set if it was in pieces then, and Growing if its attempt was running.
	Live, Growing bool

	ctx    context.Context
	logs   *Logs
	state  logState
	offset int64
	feed   *feed // set when it follows

	unread []byte
	whole  *envelope.Object
	seam   []byte
}

// Open opens a log as far as it has arrived.
func (s *Logs) Open(ctx context.Context, id artifact.ID) (*Log, error) {
	state, err := s.settledLogState(ctx, id)
	if err != nil {
		return nil, err
	}
	if !state.exists() {
		return nil, object.NotFound(id)
	}
	return s.newLog(ctx, state, 0), nil
}

func (s *Logs) newLog(ctx context.Context, state logState, offset int64) *Log {
	return &Log{Size: state.size, Live: state.whole == nil, Growing: state.running(), ctx: ctx, logs: s, state: state, offset: offset}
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
func (l *Log) Written() time.Time {
	if l.state.whole != nil {
		return l.state.whole.Written
	}
	return l.state.live.Heard()
}

func (l *Log) Read(p []byte) (n int, err error) {
	if l.feed == nil {
		if p = p[:min(int64(len(p)), l.Size-l.offset)]; l.offset == l.Size {
			return 0, io.EOF
		}
	}
	for misses := 0; len(l.unread) == 0 && l.whole == nil; {
		switch {
		case l.offset > l.state.size || l.offset == l.state.size && l.feed == nil:
			err = l.replaced()
		case l.offset == l.state.size && !l.state.running():
			err = io.EOF
		case l.offset == l.state.size:
			l.state, err = l.feed.next(l.ctx, l.state)
		default:
			// What has gone since the listing was joined into a larger piece, or sealed.
			if err = l.fetch(); errors.Is(err, object.ErrNotFound) && misses < tries {
				misses++
				l.state, err = l.logs.settledLogState(l.ctx, l.state.id)
			}
		}
		if err != nil {
			return 0, err
		}
	}
	if l.whole == nil {
		n = copy(p, l.unread)
		if l.unread = l.unread[n:]; len(l.unread) == 0 {
			l.unread = nil
		}
	} else if n, err = l.whole.Read(p); err == io.EOF {
		l.whole.Close()
		l.whole, err = nil, nil
	}
	l.offset += int64(n)
	l.seam = append(l.seam, p[max(0, n-seamSize):n]...)
	l.seam = l.seam[:copy(l.seam, l.seam[max(0, len(l.seam)-seamSize):])]
	return n, err
}

func (l *Log) replaced() error {
	return fmt.Errorf("%s %w; read it again from its start", l.state.id, envelope.ErrReplaced)
}

// fetch gets hold of the bytes at l.offset.
func (l *Log) fetch() error {
	if l.state.whole != nil {
		return l.openWhole()
	}
	cover := l.state.live.Cover
	cover = cover[sort.Search(len(cover), func(i int) bool { return cover[i].Piece.End > l.offset }):]
	batch := cover[:1]
	if _, cached := l.logs.pieces.GetIfPresent(cover[0].ID); !cached {
		batch = cover[:min(len(cover), piecesAtOnce)]
	}
	return parallel.Each(l.ctx, batch, func(ctx context.Context, i int, f history.File) error {
		data, err := l.logs.piece(ctx, f.ID)
		if i > 0 {
			return nil // it is in the cache now, or else fails again when its time comes
		}
		if err == nil {
			l.unread = data[l.offset-f.Piece.Start:]
		}
		return err
	})
}

func (l *Log) openWhole() error {
	start := l.offset - int64(len(l.seam))
	if shared := l.state.size - int64(len(l.state.end)); start >= shared {
		var continues bool
		if l.unread, continues = bytes.CutPrefix(l.state.end[start-shared:], l.seam); !continues {
			l.unread = nil
			return l.replaced()
		}
		return nil
	}
	o, err := l.logs.objects.Open(l.ctx, l.state.id)
	if err != nil {
		return err
	}
	seam := make([]byte, len(l.seam))
	if o.Size < l.state.size {
		err = l.replaced()
	} else if err = o.Skip(l.ctx, start); err == nil {
		if _, err = io.ReadFull(o, seam); err == nil && !bytes.Equal(seam, l.seam) {
			err = l.replaced()
		}
	}
	if err != nil {
		o.Close()
		return err
	}
	l.whole, l.state.size, l.state.end = o, o.Size, nil
	return nil
}

// Close releases the log.
func (l *Log) Close() error {
	if l.whole != nil {
		l.whole.Close()
	}
	if l.feed != nil {
		l.logs.leave(l.feed)
	}
	return nil
}
