package server

import (
	"bytes"
	"errors"
	"io"

	"github.com/planstore/planstore/internal/livelog"
)

// A place is a point in a text, by the bytes and the line ends before it.
type place struct{ offset, lines int64 }

// rawTail returns where the last lines of a log start.
func rawTail(log *livelog.Log, lines int64) (int64, error) {
	for window := int64(64 << 10); ; window *= 8 {
		from := max(0, log.Size-window)
		starts := &lineStarts{end: place{offset: from}, atStart: from == 0, most: int(lines)}
		part := log.From(from)
		_, err := io.Copy(starts, part)
		part.Close()
		if err != nil || from == 0 || len(starts.last) == starts.most {
			return starts.first().offset, err
		}
	}
}

// maskedTail is rawTail for masked text, which depends on all that came before.
func maskedTail(log *livelog.Log, m *masker, lines int64) (place, error) {
	starts := &lineStarts{atStart: true, most: int(lines)}
	part := log.From(0)
	defer part.Close()
	err := m.copyLog(starts, part, false)
	return starts.first(), err
}

// lineStarts remembers where the last lines that were written to it start.
type lineStarts struct {
	end     place
	atStart bool
	most    int
	last    []place
}

func (l *lineStarts) Write(p []byte) (int, error) {
	for line := range bytes.Lines(p) {
		if l.atStart {
			l.last = append(l.last, l.end)
			l.last = l.last[max(0, len(l.last)-l.most):]
		}
		l.end.offset += int64(len(line))
		l.atStart = line[len(line)-1] == '\n'
		if l.atStart {
			l.end.lines++
		}
	}
	return len(p), nil
}

func (l *lineStarts) first() place {
	if len(l.last) == 0 {
		return l.end
	}
	return l.last[0]
}

// maskedSize counts the bytes of a masked log, and stops once they are enough.
func maskedSize(log *livelog.Log, m *masker, enough int64) (int64, error) {
	counted := &counter{enough: enough}
	part := log.From(0)
	defer part.Close()
	if err := m.copyLog(counted, part, false); !errors.Is(err, errEnough) {
		return counted.n, err
	}
	return counted.n, nil
}

var errEnough = errors.New("enough has been counted")

type counter struct{ n, enough int64 }

func (c *counter) Write(p []byte) (int, error) {
	c.n += int64(len(p))
	if c.n >= c.enough {
		return 0, errEnough
	}
	return len(p), nil
}

// skipping drops the lines that are written to it first, and then the bytes.
type skipping struct {
	w            io.Writer
	lines, bytes int64
}

func (s *skipping) Write(p []byte) (int, error) {
	rest := p
	for ; s.lines > 0; s.lines-- {
		end := bytes.IndexByte(rest, '\n')
		if end < 0 {
			return len(p), nil
		}
		rest = rest[end+1:]
	}
	skipped := min(s.bytes, int64(len(rest)))
	s.bytes -= skipped
	rest = rest[skipped:]
	if len(rest) == 0 {
		return len(p), nil
	}
	n, err := s.w.Write(rest)
	return len(p) - len(rest) + n, err
}
