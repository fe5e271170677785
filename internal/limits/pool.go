package limits

import (
	"context"
	"slices"
	"sync"
)

// An Owner is who a resource is held for.
type Owner struct {
	// Name is the caller, and Group what it has in common with others, such as
	// its namespace. A group gets a share too, since its owner can add callers.
	Name, Group string
	// Privileged owners, such as Burrito's controllers, may use a pool's reserve.
	Privileged bool
}

// A pool is an amount of one resource. An owner may hold three times what it
// leaves free, and a group seven times, so that however greedy those who came
// first are, some is left for the next. A sixteenth is reserved for the privileged.
type pool struct {
	capacity int64

	mu              sync.Mutex
	used            int64
	byName, byGroup map[string]int64
	waiting         []*waiter
}

type waiter struct {
	owner   Owner
	n       int64
	granted chan struct{}
}

func newPool(capacity int64) *pool {
	return &pool{capacity: capacity, byName: map[string]int64{}, byGroup: map[string]int64{}}
}

func (p *pool) fits(o Owner, n int64) bool {
	free := p.capacity - p.used - n
	if !o.Privileged {
		free -= p.capacity / 16
	}
	within := func(held, times int64) bool { return held == 0 || held+n <= times*free }
	return free >= 0 && within(p.byName[o.Name], 3) && (o.Group == "" || within(p.byGroup[o.Group], 7))
}

func (p *pool) add(o Owner, n int64) {
	p.used += n
	p.byName[o.Name] += n
	if p.byName[o.Name] == 0 {
		delete(p.byName, o.Name)
	}
	p.byGroup[o.Group] += n
	if p.byGroup[o.Group] == 0 {
		delete(p.byGroup, o.Group)
	}
}

// take waits for n until ctx ends, and reports whether it got it. With a
// context that has ended already, it takes only what is free at once.
func (p *pool) take(ctx context.Context, o Owner, n int64) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.fits(o, n) {
		p.add(o, n)
		return true
	}
	if ctx.Err() != nil {
		return false
	}
	w := &waiter{o, n, make(chan struct{})}
	p.waiting = append(p.waiting, w)
	p.mu.Unlock()
	select {
	case <-w.granted:
	case <-ctx.Done():
	}
	p.mu.Lock()
	i := slices.Index(p.waiting, w)
	if i >= 0 {
		p.waiting = slices.Delete(p.waiting, i, i+1)
	}
	return i < 0
}

// release gives n back. What is free goes first to whoever holds least, and
// then to whoever has waited longest, but last to the owner who just had it.
func (p *pool) release(o Owner, n int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.add(o, -n)
	rank := func(w *waiter) int64 {
		if w.owner.Name == o.Name {
			return p.byName[o.Name] + n
		}
		return p.byName[w.owner.Name]
	}
	for {
		next := -1
		for i, w := range p.waiting {
			if p.fits(w.owner, w.n) && (next < 0 || rank(w) < rank(p.waiting[next])) {
				next = i
			}
		}
		if next < 0 {
			return
		}
		w := p.waiting[next]
		p.waiting = slices.Delete(p.waiting, next, next+1)
		p.add(w.owner, w.n)
		close(w.granted)
	}
}
