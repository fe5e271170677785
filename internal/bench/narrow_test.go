package bench

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/planstore/planstore/internal/auth"
	"github.com/planstore/planstore/internal/blob/blobtest"
	"github.com/planstore/planstore/internal/server/servertest"
)

// narrowWrites counts the round trips to the store that each write
// waits for, under "create plans" and under "create artifacts".
func (l *lab) narrowWrites(b *testing.B) {
	const running = `{"action":"plan","state":"running"}`
	writes := []struct{ work, method, leaf, body string }{
		{"The first record", http.MethodPut, "record", running},
		{"An append", http.MethodPost, "run.log?offset=0", "text"},
		{"A heartbeat", http.MethodPut, "record", running},
		{"A plan file", http.MethodPut, "plan.bin", "plan"},
		{"A whole log", http.MethodPut, "run.log", "text"},
		{"The last record", http.MethodPut, "record", `{"action":"plan","state":"succeeded"}`},
	}
	var counter tripCounter
	server := servertest.Start(b, servertest.Options{Bucket: blobtest.Intercept(blobtest.NewMemory(), counter.call)})

	// A stall can part two calls that go side by side, and never joins two, so the least count is the true one.
	least := func(perm auth.Permission) []trips {
		t := &target{http: http.DefaultClient, url: server.URL, token: server.RoleToken(namespace, perm)}
		counts := make([]trips, len(writes))
		for round := range 5 {
			path := attemptPath(namespace, numbered("layer", int(perm)), numbered("run", round))
			for i, w := range writes {
				must(b, t.send(b.Context(), w.method, path+w.leaf, []byte(w.body)))
				answered := counter.take()
				server.Wait()
				answered.calls += counter.take().calls
				if round == 0 || answered.depth < counts[i].depth {
					counts[i] = answered
				}
			}
		}
		return counts
	}
	narrow, broad := least(auth.CreatePlans), least(auth.CreateArtifacts)
	for i, w := range writes {
		verdict := judged("at most one more", narrow[i].depth <= broad[i].depth+1)
		l.report(b, row{work: w.work + ": create plans against create artifacts", measured: narrow[i].String(), against: broad[i].String(), target: verdict})
	}
}

// trips has the longest chain of calls that each waited for the one before, and the number of all calls.
type trips struct{ depth, calls int }

func (t trips) String() string { return fmt.Sprintf("round trips: %d, calls: %d", t.depth, t.calls) }

type tripCounter struct {
	mu       sync.Mutex
	finished trips
}

func (c *tripCounter) call(_ context.Context, _, _ string, call func() error) error {
	c.mu.Lock()
	depth := c.finished.depth + 1
	c.mu.Unlock()
	time.Sleep(storeDelay)
	err := call()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.finished.depth = max(c.finished.depth, depth)
	c.finished.calls++
	return err
}

// take returns the count so far, and starts a new one.
func (c *tripCounter) take() trips {
	c.mu.Lock()
	defer c.mu.Unlock()
	counted := c.finished
	c.finished = trips{}
	return counted
}
