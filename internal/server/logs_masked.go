package server

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"strconv"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/livelog"
	"github.com/planstore/planstore/internal/redact"
	"github.com/planstore/planstore/pkg/api"
)

// A masker masks the text of one request.
type masker struct {
	secrets   *redact.Secrets
	keepLines bool
}

func (m *masker) writer(w io.Writer) *redact.Writer {
	masked := redact.NewWriter(w, m.secrets)
	if m.keepLines {
		masked.KeepLines()
	}
	return masked
}

// copyLog holds back the end of a log that may grow, since that may be the start
// of a secret. If it follows, it passes on all the rest as it arrives.
func (m *masker) copyLog(w io.Writer, log *livelog.Log, follows bool) error {
	masked := m.writer(w)
	buf := make([]byte, followBuffer)
	for {
		n, readErr := log.Read(buf)
		if _, err := masked.Write(buf[:n]); err != nil {
			return err
		}
		switch {
		case readErr == io.EOF && log.Complete():
			return masked.Close()
		case readErr == io.EOF:
			return masked.Flush()
		case readErr != nil:
			return readErr
		case follows:
			if err := masked.Flush(); err != nil {
				return err
			}
		}
	}
}

func (s *Server) sendMaskedPlan(r *request, id artifact.ID, m *masker) error {
	o, err := s.core.Objects.Open(r.ctx, id)
	if err != nil {
		return err
	}
	defer o.Close()
	if r.Request().Method == http.MethodHead {
		r.Response().Header().Set("Content-Type", textType)
		return r.NoContent(http.StatusOK)
	}
	if err := s.core.Objects.Preload(o); err != nil {
		return err
	}
	return s.stream(r, http.StatusOK, textType, func(w *bufio.Writer) error {
		masked := m.writer(w)
		if _, err := io.Copy(masked, o); err != nil {
			return err
		}
		return masked.Close()
	})
}

func (s *Server) sendMaskedLog(r *request, log *livelog.Log, q textQuery, m *masker) error {
	skip, err := findMaskedStart(r, log, q, m)
	if err != nil {
		return err
	}
	send := func(w io.Writer) error {
		skip.w = w
		return m.copyLog(&skip, log, q.follow)
	}
	switch {
	case r.Request().Method == http.MethodHead:
		return r.NoContent(http.StatusOK)
	case q.follow:
		return follow(r, send)
	}
	return s.stream(r, http.StatusOK, textType, func(w *bufio.Writer) error {
		if err := send(w); err != nil || skip.lines == 0 {
			return err
		}
		return &failure{http.StatusRequestedRangeNotSatisfiable, api.CodeBadRange, fmt.Sprintf("the log ends at line %d; ask for a line up to that", q.line-skip.lines)}
	})
}

// findMaskedStart returns what to pass over, and says in the headers where that leads.
func findMaskedStart(r *request, log *livelog.Log, q textQuery, m *masker) (skipping, error) {
	h := r.Response().Header()
	var start place
	switch {
	case q.line > 0:
		h.Set("Planstore-Line", strconv.FormatInt(q.line, 10))
		return skipping{lines: q.line - 1}, nil
	case q.offset > 0:
		size, err := maskedSize(log, m, q.offset)
		if err == nil && size < q.offset {
			err = outOfRange(r, size)
		}
		h.Set("Planstore-Offset", strconv.FormatInt(q.offset, 10))
		return skipping{bytes: q.offset}, err
	case q.tail >= 0:
		var err error
		if start, err = maskedTail(log, m, q.tail); err != nil {
			return skipping{}, err
		}
	}
	h.Set("Planstore-Offset", strconv.FormatInt(start.offset, 10))
	if m.keepLines {
		h.Set("Planstore-Line", strconv.FormatInt(start.lines+1, 10))
	}
	return skipping{bytes: start.offset}, nil
}
