package client

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
)

const (
	// overlap is how many bytes a followed log reads a second time when it resumes,
	// to see that it is still the same log.
	overlap = 256
	// longestLine is the most of a line that is remembered for that.
	longestLine = 1 << 20
	placeholder = "(sensitive)"
)

var errReplaced = errors.New("was replaced while it was being read; read it again")

// A bookmark says how far a followed log has been read.
type bookmark interface {
	// advance notes bytes that have been read.
	advance(p []byte)
	// param says where a new answer should start.
	param() (name, value string)
	// rejoin passes over what a new answer repeats. It returns the rest, and text that must come before that.
	rejoin(body *Download) (before []byte, rest io.Reader, err error)
}

// An offsetBookmark counts bytes.
type offsetBookmark struct {
	offset int64  // of the next byte
	recent []byte // the last bytes before offset
}

func (b *offsetBookmark) advance(p []byte) {
	b.offset += int64(len(p))
	b.recent = append(b.recent, p[max(0, len(p)-overlap):]...)
	b.recent = b.recent[max(0, len(b.recent)-overlap):]
}

func (b *offsetBookmark) start() int64 { return b.offset - int64(len(b.recent)) }

func (b *offsetBookmark) param() (name, value string) {
	return "offset", strconv.FormatInt(b.start(), 10)
}

func (b *offsetBookmark) rejoin(body *Download) ([]byte, io.Reader, error) {
	again, err := io.ReadAll(io.LimitReader(body, int64(len(b.recent))))
	switch {
	case err != nil:
		return nil, nil, cutOff(err)
	case body.offset != b.start():
		return nil, nil, ignored("offset")
	case !bytes.Equal(again, b.recent):
		return nil, nil, errReplaced
	}
	return nil, body, nil
}

// A lineBookmark counts the lines of masked text, whose offsets move when more secrets become known.
type lineBookmark struct {
	// open is the start of the line numbered line, and previous the line before that, if it is remembered.
	line           int64
	open, previous []byte
}

func (b *lineBookmark) advance(p []byte) {
	for part := range bytes.Lines(p) {
		b.open = append(b.open, part[:min(len(part), longestLine-len(b.open))]...)
		if part[len(part)-1] != '\n' {
			continue
		}
		b.line++
		b.previous = b.previous[:0]
		if len(b.open) < longestLine {
			b.previous = append(b.previous, b.open...)
		}
		b.open = b.open[:0]
	}
}

func (b *lineBookmark) start() int64 { return b.line - int64(min(len(b.previous), 1)) }

func (b *lineBookmark) param() (name, value string) { return "line", strconv.FormatInt(b.start(), 10) }

func (b *lineBookmark) rejoin(body *Download) ([]byte, io.Reader, error) {
	if body.line != b.start() {
		return nil, nil, ignored("line")
	}
	rest := bufio.NewReader(body)
	if len(b.previous) > 0 {
		again, err := rest.ReadBytes('\n')
		if err != nil && err != io.EOF {
			return nil, nil, cutOff(err)
		}
		if err == io.EOF || !couldMask(again, b.previous) && !couldMask(b.previous, again) {
			return nil, nil, errReplaced
		}
	}
	same := 0
	for ; same < len(b.open); same++ {
		next, err := rest.Peek(1)
		if err == io.EOF {
			return nil, rest, nil // the attempt is lost, and more of its last line is held back now
		}
		if err != nil {
			return nil, nil, cutOff(err)
		}
		if next[0] != b.open[same] {
			break
		}
		_, _ = rest.Discard(1) // it is buffered
	}
	if same == len(b.open) && same < longestLine {
		return nil, rest, nil
	}
	// What was shown of the line reads otherwise now, so the line is given again.
	b.open = b.open[:same]
	return append([]byte("\n"), b.open...), rest, nil
}

// couldMask reports whether masking more of line could give masked.
func couldMask(masked, line []byte) bool {
	shown := bytes.Split(masked, []byte(placeholder))
	line, found := bytes.CutPrefix(line, shown[0])
	for _, part := range shown[1:] {
		if found {
			_, line, found = bytes.Cut(line, part)
		}
	}
	return found
}

func cutOff(err error) error { return fmt.Errorf("%w: %w", ErrUnavailable, err) }

func ignored(param string) error {
	return fmt.Errorf("the server ignored the %s; check that no proxy drops the query", param)
}
