package custody

import (
	"context"
	"math"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/planstore/planstore/internal/artifact"
)

// turns keeps an attempt's end from falling between another write's check and
// its storing, on this replica. Other writes go side by side, and the end alone.
type turns struct {
	mu       sync.Mutex
	attempts map[artifact.ID]*turn
}

type turn struct {
	room  *semaphore.Weighted
	users int // guarded by turns.mu
}

const wholeRoom = math.MaxInt32

// take waits for w's turn.
func (t *turns) take(ctx context.Context, w Write) (done func(), err error) {
	weight := int64(1)
	if w.Record != nil && ended(w.Record) {
		weight = wholeRoom
	}
	key := artifact.ID{Run: w.ID.Run, Attempt: w.ID.Attempt}
	u := t.join(key)
	if err := u.room.Acquire(ctx, weight); err != nil {
		t.leave(key, u)
		return nil, err
	}
	return func() {
		u.room.Release(weight)
		t.leave(key, u)
	}, nil
}

func (t *turns) join(key artifact.ID) *turn {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.attempts == nil {
		t.attempts = map[artifact.ID]*turn{}
	}
	if t.attempts[key] == nil {
		t.attempts[key] = &turn{room: semaphore.NewWeighted(wholeRoom)}
	}
	t.attempts[key].users++
	return t.attempts[key]
}

func (t *turns) leave(key artifact.ID, u *turn) {
	t.mu.Lock()
	defer t.mu.Unlock()
	u.users--
	if u.users == 0 {
		delete(t.attempts, key)
	}
}
