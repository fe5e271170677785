package livelog

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/internal/parallel"
)

// With a runner's second of batching, these keep a line's delay under two
// seconds, and under three after a silence. Stores bill a poll like a write.
const (
	pollEvery       = 500 * time.Millisecond
	silentPollEvery = 1500 * time.Millisecond
	silentAfter     = 5 * time.Second
)

// A feed polls one log for all of its followers on this replica.
type feed struct {
	id        artifact.ID
	stop      context.CancelFunc
	followers int // guarded by Logs.mu
	// wanted says that a follower waits for the next poll, and joined that a new one does.
	wanted, joined chan struct{}

	mu   sync.Mutex
	last *poll
}

// A poll is one look at a log.
type poll struct {
	state logState
	err   error
	began time.Time
	// superseded is closed after the next poll.
	superseded chan struct{}
}

// Follow opens a log whose reads wait for more, until its attempt has ended or is lost.
func (s *Logs) Follow(ctx context.Context, id artifact.ID) (*Log, error) {
	opened := time.Now()
	f := s.enter(ctx, id)
	first, err := f.await(ctx, func(p *poll) bool {
		fresh := !p.began.Before(opened)
		if !fresh {
			signal(f.joined)
		}
		return fresh
	})
	if err != nil {
		s.leave(f)
		return nil, err
	}
	log := s.newLog(ctx, first, 0)
	log.feed = f
	return log, nil
}

func (s *Logs) enter(ctx context.Context, id artifact.ID) *feed {
	s.mu.Lock()
	defer s.mu.Unlock()
	f := s.feeds[id]
	if f == nil {
		f = &feed{id: id, wanted: make(chan struct{}, 1), joined: make(chan struct{}, 1), last: &poll{superseded: make(chan struct{})}}
		ctx, f.stop = context.WithCancel(context.WithoutCancel(ctx))
		s.feeds[id] = f
		go s.keepPolling(ctx, f)
	}
	f.followers++
	return f
}

func (s *Logs) leave(f *feed) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f.followers--
	if f.followers == 0 {
		f.stop()
		delete(s.feeds, f.id)
	}
}

func (s *Logs) keepPolling(ctx context.Context, f *feed) {
	var state logState
	for receive(ctx, f.wanted) {
		p := &poll{began: time.Now(), superseded: make(chan struct{})}
		p.err = parallel.Safely(func() (err error) {
			p.state, err = s.pollOnce(ctx, f.id, state)
			return err
		})()
		state = p.state
		f.publish(p)

		if !receive(ctx, time.After(time.Until(p.began.Add(pollEvery)))) {
			return
		}
		if s.isSilent(state) {
			select {
			case <-time.After(time.Until(p.began.Add(silentPollEvery))):
			case <-f.joined:
			case <-ctx.Done():
			}
		}
	}
}

func (s *Logs) isSilent(state logState) bool {
	now := s.index.Stamp()
	return state.running() && now.Sub(state.record.Started) > silentAfter && now.Sub(state.Heard()) > silentAfter
}

func (s *Logs) pollOnce(ctx context.Context, id artifact.ID, before logState) (logState, error) {
	known := before.Size()
	if before.record == nil {
		known = math.MaxInt64 // the first poll tells followers where they may start
	}
	state, err := s.listGrowing(ctx, id, known)
	if err == nil && state.whole == nil && state.record == nil {
		err = object.NotFound(id)
	}
	if err != nil {
		return logState{}, err
	}
	return state, nil
}

// publish wakes the followers, who say again what they want of the next poll.
func (f *feed) publish(p *poll) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, asked := range []chan struct{}{f.wanted, f.joined} {
		select {
		case <-asked:
		default:
		}
	}
	close(f.last.superseded)
	f.last = p
}

// next waits until the log has more than seen had, or its attempt is no longer running.
func (f *feed) next(ctx context.Context, seen logState) (logState, error) {
	// The follower may have looked for itself since the last poll, and know better.
	behind := time.Now()
	return f.await(ctx, func(p *poll) bool {
		changed := p.state.Size() != seen.Size() || !p.state.running()
		return p.state.Size() > seen.Size() || changed && p.began.After(behind)
	})
}

func (f *feed) await(ctx context.Context, ready func(*poll) bool) (logState, error) {
	for {
		f.mu.Lock()
		p := f.last
		f.mu.Unlock()
		if ready(p) {
			return p.state, p.err
		}
		signal(f.wanted)
		if !receive(ctx, p.superseded) {
			return logState{}, context.Cause(ctx)
		}
	}
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// receive reports whether c was ready before ctx ended.
func receive[T any](ctx context.Context, c <-chan T) bool {
	select {
	case <-c:
		return true
	case <-ctx.Done():
		return false
	}
}
