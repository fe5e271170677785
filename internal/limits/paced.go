package limits

import (
	"net/http"
	"time"
)

// Stride is how much a caller must send or take within the client timeout. Any
// progress at all would let a byte a minute hold a connection for ever.
const Stride = 32 << 10

// A PacedWriter cuts off a caller who takes too long over an answer.
//
// Over HTTP/2 a deadline that passes ends the stream even if nothing is being
// written. So there none is left set while it is the server that takes its time.
type PacedWriter struct {
	http.ResponseWriter
	conn    *http.ResponseController
	timeout time.Duration
	http2   bool
}

// Pace gives the caller of r that long to take each Stride.
func Pace(w http.ResponseWriter, r *http.Request, timeout time.Duration) *PacedWriter {
	return &PacedWriter{w, http.NewResponseController(w), timeout, r.ProtoMajor > 1}
}

// Extend renews the deadline. Call it last, for the flush that follows a handler.
// That fails only on a connection that is closed, which the next write reports.
func (w *PacedWriter) Extend() { _ = w.conn.SetWriteDeadline(time.Now().Add(w.timeout)) }

func (w *PacedWriter) pause() {
	if w.http2 {
		_ = w.conn.SetWriteDeadline(time.Time{})
	}
}

// FlushError is what http.ResponseController calls to flush.
func (w *PacedWriter) FlushError() error {
	defer w.pause()
	w.Extend()
	return w.conn.Flush()
}

func (w *PacedWriter) Write(p []byte) (written int, err error) {
	defer w.pause()
	for err == nil && written < len(p) {
		w.Extend()
		var n int
		n, err = w.ResponseWriter.Write(p[written:min(len(p), written+Stride)])
		written += n
	}
	return written, err
}

// Unwrap lets http.ResponseController reach the connection.
func (w *PacedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
