package livelog

import (
	"context"
	"io"
	"math"
	"sync"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/internal/parallel"
	"github.com/planstore/planstore/pkg/api"
)

// pollEvery and a runner's second of batching keep a line's delay under two seconds.
const pollEvery = 500 * time.Millisecond

// A feed polls one log for all of its followers on this replica.
type feed struct {
	id        artifact.ID
	stop      context.CancelFunc
	followers int // guarded by Logs.mu

	mu    sync.Mutex
	state logState
	err   error
	// asked is when the poll that gave state began.
	asked time.Time
	// polled is closed after the next poll.
	polled chan struct{}
}

// Follow opens a log whose reads wait for more, until its attempt has ended or is lost.
func (s *Logs) Follow(ctx context.Context, id artifact.ID) (*Log, error) {
	opened := time.Now()
	f := s.join(ctx, id)
	state, err := f.await(ctx, func(_ logState, asked time.Time) bool { return !asked.Before(opened) })
	if err != nil {
		s.leave(f)
		return nil, err
	}
	log := s.newLog(ctx, state, 0)
	log.feed = f
	return log, nil
}

func (s *Logs) join(ctx context.Context, id artifact.ID) *feed {
	s.mu.Lock()
	defer s.mu.Unlock()
	f := s.feeds[id]
	if f == nil {
		f = &feed{id: id, polled: make(chan struct{})}
		ctx, f.stop = context.WithCancel(context.WithoutCancel(ctx))
		s.feeds[id] = f
		go s.poll(ctx, f)
	}
	f.followers++
	return f
}

func (s *Logs) leave(f *feed) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if f.followers--; f.followers == 0 {
		f.stop()
		delete(s.feeds, f.id)
	}
}

func (s *Logs) poll(ctx context.Context, f *feed) {
	ticker := time.NewTicker(pollEvery)
	defer ticker.Stop()
	var state logState
	for {
		asked := time.Now()
		err := parallel.Safely(func() (err error) {
			state, err = s.pollOnce(ctx, f.id, state)
			return err
		})()
		f.mu.Lock()
		close(f.polled)
		f.state, f.err, f.asked, f.polled = state, err, asked, make(chan struct{})
		f.mu.Unlock()
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

func (s *Logs) pollOnce(ctx context.Context, id artifact.ID, before logState) (logState, error) {
	known := before.size
	if before.record == nil {
		known = math.MaxInt64 // the first poll tells followers where they may start
	}
	state, err := s.growingLogState(ctx, id, known)
	switch {
	case err != nil:
		return logState{}, err
	case state.whole == nil && state.record == nil:
		return logState{}, object.NotFound(id)
	case state.whole == nil:
	case before.whole != nil && before.whole.Stored.Version == state.whole.Stored.Version:
		state.end = before.end
	case before.size < state.size && state.size-before.size <= api.MaxAppend:
		// The last pieces were sealed before the followers saw them. This saves each a download.
		start := max(0, before.size-seamSize)
		log := s.newLog(ctx, state, start)
		defer log.Close()
		state.end = make([]byte, state.size-start)
		if _, err := io.ReadFull(log, state.end); err != nil {
			return logState{}, err
		}
	}
	return state, nil
}

// next waits until the log has more than seen had, or its attempt is no longer running.
func (f *feed) next(ctx context.Context, seen logState) (logState, error) {
	// The follower may have looked for itself since the last poll, and know better.
	behind := time.Now()
	return f.await(ctx, func(state logState, asked time.Time) bool {
		changed := state.size != seen.size || !state.running()
		return state.size > seen.size || changed && asked.After(behind)
	})
}

func (f *feed) await(ctx context.Context, ready func(state logState, asked time.Time) bool) (logState, error) {
	for {
		f.mu.Lock()
		state, err, asked, polled := f.state, f.err, f.asked, f.polled
		f.mu.Unlock()
		if ready(state, asked) {
			return state, err
		}
		select {
		case <-polled:
		case <-ctx.Done():
			return logState{}, context.Cause(ctx)
		}
	}
}
