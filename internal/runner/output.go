package runner

import (
	"bytes"
	"errors"
	"io"
	"os"
	"sync"
	"syscall"
	"time"
)

const (
	// pipeSize is what a pipe holds, so one read of this size empties it.
	pipeSize = 64 << 10
	// openLineTime is how long the log waits for the end of a line.
	openLineTime = 300 * time.Millisecond
)

// An output copies what a command prints to our own streams and to a log.
type output struct {
	stdout, stderr *os.File // the command's ends of the pipes
	pipes          [2]pipe
	printed        chan struct{} // holds a value after any output
	ended          chan struct{} // closed when every pipe is
}

// A pipe carries one of a command's streams.
type pipe struct{ reader, writer *os.File }

// newOutput takes over the two pipes.
func newOutput(pipes [2]pipe, stdout, stderr, log io.Writer) *output {
	o := &output{pipes: pipes, stdout: pipes[0].writer, stderr: pipes[1].writer, printed: make(chan struct{}, 1), ended: make(chan struct{})}
	// Where both streams go to one place, one pipe keeps their order.
	if sameFile(stdout, stderr) {
		o.stderr = o.stdout
	}
	var copying sync.WaitGroup
	for i, w := range []io.Writer{stdout, stderr} {
		copying.Go(func() { o.copy(pipes[i].reader, w, &lineWriter{log: log}) })
	}
	go func() {
		copying.Wait()
		close(o.ended)
	}()
	return o
}

func sameFile(a, b io.Writer) bool {
	stat := func(w io.Writer) (info os.FileInfo) {
		if f, ok := w.(*os.File); ok {
			info, _ = f.Stat() // SameFile is false for nil
		}
		return info
	}
	return os.SameFile(stat(a), stat(b))
}

func (o *output) copy(from *os.File, w io.Writer, log *lineWriter) {
	defer from.Close()
	defer log.flush()
	buffer := make([]byte, pipeSize)
	for last := false; !last; {
		n, err := from.Read(buffer)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			// If w is slow, the command's last words are still in the pipe.
			_ = from.SetReadDeadline(time.Now().Add(openLineTime))
			n, _ = from.Read(buffer)
		}
		last = err != nil
		log.add(buffer[:n])
		if _, err := w.Write(buffer[:n]); errors.Is(err, syscall.EPIPE) {
			w = io.Discard
		}
		select {
		case o.printed <- struct{}{}:
		default:
		}
	}
}

// started leaves the pipes to the command, so that they end when it does.
func (o *output) started() {
	for _, p := range o.pipes {
		p.writer.Close()
	}
}

func (o *output) endsWithin(d time.Duration) bool {
	select {
	case <-o.ended:
		return true
	case <-time.After(d):
		return false
	}
}

// awaitQuiet waits while interrupted processes wind down: until they have all
// ended, have fallen silent, or Ctrl-C says to stop waiting.
func (o *output) awaitQuiet(signals <-chan os.Signal) {
	select {
	case <-o.printed: // That was before they were left behind.
	default:
	}
	for patience := 2 * strayTime; ; {
		select {
		case <-o.printed:
			patience = windDownTime
		case sig := <-signals:
			if sig == syscall.SIGINT {
				return
			}
		case <-o.ended:
			return
		case <-time.After(patience):
			return
		}
	}
}

// close returns once all that has been printed so far is copied.
func (o *output) close() {
	for _, p := range o.pipes {
		_ = p.reader.SetReadDeadline(time.Now()) // It may have ended already.
	}
	<-o.ended
}

// A lineWriter passes on whole lines where it can. Otherwise one stream could
// cut into a secret on the other, and the halves would escape masking.
type lineWriter struct {
	log io.Writer

	mu    sync.Mutex
	open  []byte      // the start of a line
	timer *time.Timer // flushes open
}

func (l *lineWriter) add(p []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.open = append(l.open, p...)
	if len(l.open) > 4*pipeSize {
		l.pass(len(l.open))
	} else if end := bytes.LastIndexByte(p, '\n'); end >= 0 {
		l.pass(len(l.open) - len(p) + end + 1)
	}
	if len(l.open) > 0 && l.timer == nil {
		l.timer = time.AfterFunc(openLineTime, l.flush)
	}
}

func (l *lineWriter) flush() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pass(len(l.open))
}

func (l *lineWriter) pass(n int) {
	if l.timer != nil {
		l.timer.Stop()
		l.timer = nil
	}
	if n > 0 {
		_, _ = l.log.Write(l.open[:n]) // The log never fails.
		l.open = append(l.open[:0], l.open[n:]...)
	}
}
