package cli

import (
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/planstore/planstore/internal/units"
	"github.com/planstore/planstore/pkg/client"
)

const (
	progressDelay    = 500 * time.Millisecond // a quick command shows none
	progressInterval = 100 * time.Millisecond
	noteInterval     = 10 * time.Second
)

// A progress is a line on standard error that is redrawn in place. It shows
// only on a terminal.
type progress struct {
	con     *console
	nextAt  time.Time
	visible bool
}

func (c *console) newProgress() *progress {
	return &progress{con: c, nextAt: time.Now().Add(progressDelay)}
}

func (p *progress) update(line func() string) {
	if now := time.Now(); p.con.errTerminal && !now.Before(p.nextAt) {
		fmt.Fprint(p.con.errOut, "\r"+shorten(printable(line()), 79)+"\x1b[K")
		p.nextAt = now.Add(progressInterval)
		p.visible = true
	}
}

// clear must come before any other output.
func (p *progress) clear() {
	if p.visible {
		fmt.Fprint(p.con.errOut, "\r\x1b[K")
		p.visible = false
	}
}

// watch shows how far slow work has got, until stop is called. Where there is
// no terminal it adds a line now and then, so that a pipeline's log shows life.
func (c *console) watch(line func() string) (stop func()) {
	done := make(chan struct{})
	var watching sync.WaitGroup
	watching.Go(func() {
		p := c.newProgress()
		interval := progressInterval
		if !c.errTerminal {
			interval = noteInterval
		}
		defer p.clear()
		for tick := time.Tick(interval); ; {
			select {
			case <-done:
				return
			case <-tick:
			}
			p.update(line)
			if !c.errTerminal {
				c.notef("%s", line())
			}
		}
	})
	return func() {
		close(done)
		watching.Wait()
	}
}

// waitingNotes returns a function that says why a call is waiting. It repeats
// itself once a minute at most, unless the kind of reason changes.
func (c *console) waitingNotes() func(reason error) {
	var (
		mu     sync.Mutex
		absent bool
		nextAt time.Time
	)
	return func(reason error) {
		mu.Lock()
		defer mu.Unlock()
		was := absent
		absent = errors.Is(reason, client.ErrNotFound)
		if absent == was && time.Now().Before(nextAt) {
			return
		}
		nextAt = time.Now().Add(time.Minute)
		if c.errTerminal {
			fmt.Fprint(c.errOut, "\r\x1b[K") // over any progress
		}
		c.notef("Waiting: %v", reason)
	}
}

// A meter shows how far a reader has got.
type meter struct {
	*progress
	source      io.Reader
	name        string
	done, total int64 // total is negative if unknown
}

func (c *console) newMeter(name string, source io.Reader, total int64) *meter {
	return &meter{progress: c.newProgress(), source: source, name: name, total: total}
}

func (m *meter) Read(p []byte) (int, error) {
	n, err := m.source.Read(p)
	m.done += int64(n)
	m.update(func() string {
		if m.total <= 0 {
			return m.name + "  " + units.FormatSize(m.done)
		}
		return fmt.Sprintf("%s  %s of %s  %d%%", m.name, units.FormatSize(m.done), units.FormatSize(m.total), min(100*m.done/m.total, 100))
	})
	return n, err
}

// Seek lets the client hash and retry what it could without the meter.
func (m *meter) Seek(offset int64, whence int) (int64, error) {
	seeker, ok := m.source.(io.Seeker)
	if !ok {
		return 0, errors.ErrUnsupported
	}
	at, err := seeker.Seek(offset, whence)
	if err == nil {
		m.done = at
	}
	return at, err
}
