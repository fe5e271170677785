package cli

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/planstore/planstore/internal/units"
)

const (
	progressDelay    = 500 * time.Millisecond // a quick command shows none
	progressInterval = 100 * time.Millisecond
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
		p.nextAt, p.visible = now.Add(progressInterval), true
	}
}

// clear must come before any other output.
func (p *progress) clear() {
	if p.visible {
		fmt.Fprint(p.con.errOut, "\r\x1b[K")
		p.visible = false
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
