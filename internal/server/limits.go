package server

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/planstore/planstore/internal/limits"
	"github.com/planstore/planstore/internal/units"
	"github.com/planstore/planstore/pkg/api"
)

const stride = limits.Stride

// pace puts deadlines on both directions of a request. Setting one fails only
// on a connection that is closed, which the next read or write reports.
//
// Over HTTP/2 a deadline that passes ends the stream even if nothing is being read
// or written. So there none is left set while it is the server that takes its time.
func (s *Server) pace(r *request) *limits.PacedWriter {
	req := r.Request()
	res := r.Response()
	conn := http.NewResponseController(res.Writer)
	r.body = &pacedBody{body: req.Body, conn: conn, timeout: s.cfg.ClientTimeout, limit: s.cfg.MaxArtifactSize, ended: req.ContentLength == 0}
	if !r.body.ended && req.ProtoMajor == 1 {
		r.body.extend() // net/http drains a body that no handler reads
	}
	writer := limits.Pace(res.Writer, req, s.cfg.ClientTimeout)
	res.Writer = writer
	return writer
}

// A pacedBody is a request body whose errors are ready to be answered.
type pacedBody struct {
	body    io.Reader
	conn    *http.ResponseController
	timeout time.Duration
	limit   int64

	read, nextStride int64
	ended            bool
}

func (b *pacedBody) extend() { _ = b.conn.SetReadDeadline(time.Now().Add(b.timeout)) }

func (b *pacedBody) Read(p []byte) (int, error) {
	if b.ended {
		return 0, io.EOF
	}
	if b.read >= b.nextStride {
		b.nextStride = b.read + stride
		b.extend()
	}
	n, err := b.body.Read(p)
	b.read += int64(n)
	switch {
	case b.read > b.limit:
		return 0, tooLarge(b.limit)
	case err == io.EOF:
		// From here net/http reads only to notice a hang-up, and would take a deadline for one.
		b.ended = true
		_ = b.conn.SetReadDeadline(time.Time{})
	case errors.Is(err, os.ErrDeadlineExceeded):
		return n, &failure{http.StatusBadRequest, api.CodeIncompleteBody, fmt.Sprintf(
			"the body stalled after %d bytes, and nothing was stored; send at least %s every %s", b.read, units.FormatSize(stride), b.timeout)}
	case err != nil:
		return n, &failure{http.StatusBadRequest, api.CodeIncompleteBody, fmt.Sprintf(
			"the body broke off after %d bytes (%v), and nothing was stored; send it again", b.read, err)}
	}
	return n, err
}

func tooLarge(limit int64) error {
	return &failure{http.StatusRequestEntityTooLarge, api.CodeTooLarge, fmt.Sprintf(
		"the body is over the limit of %d bytes (%s); send less, or raise --max-artifact-size", limit, units.FormatSize(limit))}
}
