package server

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/auth"
	"github.com/planstore/planstore/internal/livelog"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/internal/parallel"
	"github.com/planstore/planstore/internal/redact"
	"github.com/planstore/planstore/internal/views"
	"github.com/planstore/planstore/pkg/api"
)

// followBuffer is small because a replica has a thousand of them.
const followBuffer = 4 << 10

var errDraining = &failure{http.StatusServiceUnavailable, api.CodeOverloaded, "the server is shutting down; follow the log on another replica"}

func (s *Server) appendLog(r *request) error {
	if r.arg("artifact") != artifact.RunLog.String() {
		r.Response().Header().Set("Allow", "GET, HEAD, PUT")
		return &failure{http.StatusMethodNotAllowed, api.CodeMethodNotAllowed, "only run.log can be appended to; upload anything else with PUT"}
	}
	id, err := s.writeTarget(r, artifact.RunLog)
	if err != nil {
		return err
	}
	o := options{r: r}
	offset := o.number("offset", math.MaxInt64/2)
	if offset < 0 {
		o.fail("offset", "must say where the bytes go: 0, and then the size in the last answer")
	}
	if err := cmp.Or(o.err, r.onlyParams(o.known...)); err != nil {
		return err
	}
	data, err := s.smallBody(r, api.MaxAppend, "an append", "send it in parts")
	if err != nil {
		return err
	}
	log, err := s.core.Logs.Append(r.ctx, id, offset, data, s.cfg.MaxArtifactSize)
	if err != nil {
		return err
	}
	if log.Fragmented {
		// The runner's next append must not wait for this.
		s.background.Go(func() {
			ctx := context.WithoutCancel(r.ctx)
			if err := parallel.Safely(func() error { return s.core.Logs.Join(ctx, id) })(); err != nil {
				s.cfg.Log.Warn("cannot join the pieces of a log; it will be slower to open", "log", id.String(), "error", err)
			}
		})
	}
	return r.JSON(http.StatusOK, api.LogSize{Size: log.Size})
}

// A textQuery says how a log or a pretty plan is to be read.
type textQuery struct {
	masked, follow bool
	// offset and tail are negative when they are not given.
	offset, tail int64
}

func parseTextQuery(r *request, name artifact.Name) (q textQuery, err error) {
	o := options{r: r}
	view := o.text("view", "")
	if q.masked = r.query.Has("view"); q.masked && (view != "masked" || name != artifact.RunLog && name != artifact.PrettyPlan) {
		return q, &artifact.InvalidError{Param: "view", Value: view, Rule: `must be "masked", and only on run.log or pretty.plan`}
	}
	if q.offset, q.tail = -1, -1; name == artifact.RunLog {
		q.follow, q.offset, q.tail = o.flag("follow"), o.number("offset", math.MaxInt64/2), o.number("tail", api.MaxTail)
	}
	if q.offset >= 0 && q.tail >= 0 {
		return q, badRequest("offset and tail both say where to start; give only one")
	}
	if name == artifact.RunLog || name == artifact.PrettyPlan {
		// A misspelt "view" must not be answered with the raw text.
		return q, cmp.Or(o.err, r.onlyParams(o.known...))
	}
	return q, nil
}

// getText answers with a log or a pretty plan.
func (s *Server) getText(r *request, name artifact.Name, q textQuery) error {
	need, leaf := auth.GetViews, name.String()+"?view=masked"
	if !q.masked {
		need, leaf, r.action = auth.GetArtifacts, name.String(), "read"
	}
	id, err := s.resolve(r, name, leaf, need)
	if errors.Is(err, auth.ErrForbidden) && !q.masked {
		if _, viewErr := s.namespace(r, auth.GetViews); viewErr == nil {
			err = fmt.Errorf("%w; or read it with its secrets masked, by adding ?view=masked", err)
		}
	}
	if err != nil {
		return err
	}

	var masking *views.Masking
	if q.masked {
		find := s.core.Views.Masking
		if q.follow {
			find = s.core.Views.MaskingToFollow
		}
		found, err := find(r.ctx, id)
		if err != nil {
			return err
		}
		defer found.Close()
		if masking = &found; found.Doubt != "" {
			need, r.action = auth.GetArtifacts, "read"
			if err := s.cfg.Policy.Require(r.ctx, r.caller, id.Run.Layer().Namespace().String(), need); err != nil {
				return fmt.Errorf("%s may show secrets even when masked, since %s; so this view is %w", id, found.Doubt, err)
			}
		}
	}

	switch {
	case q.follow || q.offset >= 0 || q.tail >= 0:
		return s.sendLog(r, id, q, masking, need)
	case !q.masked:
		err = s.serveObject(r, id, textType)
	case masking.Running:
		return s.sendLog(r, id, q, masking, need)
	default:
		err = s.sendMasked(r, id, masking.Secrets)
	}
	if name == artifact.RunLog && errors.Is(err, object.ErrNotFound) && !r.Response().Committed {
		return s.sendLog(r, id, q, masking, need)
	}
	return err
}

func (s *Server) sendMasked(r *request, id artifact.ID, secrets *redact.Secrets) error {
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
	return s.stream(r, http.StatusOK, textType, func(w *bufio.Writer) error { return redact.Mask(w, o, secrets) })
}

// sendLog answers with a log that may be live. masking is nil for the raw text.
func (s *Server) sendLog(r *request, id artifact.ID, q textQuery, masking *views.Masking, need auth.Permission) error {
	ctx, open := r.ctx, s.core.Logs.Open
	if q.follow = q.follow && r.Request().Method != http.MethodHead; q.follow {
		var stop func()
		ctx, stop = s.followContext(r, id.Run.Layer().Namespace(), need)
		defer stop()
		open = s.core.Logs.Follow
	}
	log, err := open(ctx, id)
	if err != nil {
		return err
	}
	defer log.Close()

	h := r.Response().Header()
	if log.Live {
		h.Set("Planstore-Live", "true")
	}
	start := max(q.offset, 0)
	if q.tail >= 0 {
		if start, err = tailOffset(log, masking, q.tail); err != nil {
			return err
		}
	}
	h.Set("Planstore-Offset", strconv.FormatInt(start, 10))
	h.Set("Content-Type", textType)
	if masking == nil {
		if start > log.Size {
			return outOfRange(r, log.Size)
		}
		if log.StartAt(start); !q.follow {
			return s.sendLogSoFar(r, log, start, q.offset < 0 && q.tail < 0)
		}
	}
	if r.Request().Method == http.MethodHead {
		return r.NoContent(http.StatusOK)
	}
	send := func(w io.Writer) error {
		if masking != nil {
			return maskLog(&skipping{w, start}, log, masking.Secrets, q.follow)
		}
		_, err := io.CopyBuffer(struct{ io.Writer }{w}, log, make([]byte, followBuffer))
		return err
	}
	if !q.follow {
		return s.stream(r, http.StatusOK, textType, func(w *bufio.Writer) error { return send(w) })
	}
	h.Set("X-Accel-Buffering", "no") // or nginx holds the lines back
	out := flushing{r.Response(), http.NewResponseController(r.Response().Writer)}
	r.Response().WriteHeader(http.StatusOK)
	if err := out.conn.Flush(); err != nil {
		return err
	}
	return send(out)
}

// sendLogSoFar answers with raw bytes, from start or in the range that is asked for.
func (s *Server) sendLogSoFar(r *request, log *livelog.Log, start int64, takesRange bool) error {
	req, h := r.Request(), r.Response().Header()
	if tags := req.Header.Values("If-Match"); tags != nil && !listsTag(tags, "*") {
		return &failure{http.StatusPreconditionFailed, api.CodeChanged, "this log has no ETag while it is live or read in part; ask without If-Match"}
	}
	status, length := http.StatusOK, log.Size-start
	if first, n, partial := parseRange(req.Header.Get("Range"), log.Size); partial && takesRange && req.Header.Get("If-Range") == "" {
		if n <= 0 {
			return outOfRange(r, log.Size)
		}
		log.StartAt(first)
		status, length = http.StatusPartialContent, n
		h.Set("Content-Range", fmt.Sprintf("bytes %d-%d/%d", first, first+n-1, log.Size))
		h.Set("Planstore-Offset", strconv.FormatInt(first, 10))
	}
	if written := log.Written(); !written.IsZero() {
		h.Set("Last-Modified", written.Format(http.TimeFormat))
	}
	if req.Method == http.MethodHead {
		h.Set("Content-Length", strconv.FormatInt(length, 10))
		return r.NoContent(status)
	}
	return s.send(r, status, textType, io.LimitReader(log, length), length)
}

func outOfRange(r *request, size int64) error {
	r.Response().Header().Set("Content-Range", fmt.Sprintf("bytes */%d", size))
	return &failure{http.StatusRequestedRangeNotSatisfiable, api.CodeBadRange, fmt.Sprintf("the range lies outside the %d bytes stored; ask for one within them", size)}
}

// maskLog holds back the end of a log that may grow, since that may be the start of a secret.
func maskLog(w io.Writer, log *livelog.Log, secrets *redact.Secrets, follow bool) error {
	masked, buf := redact.NewWriter(w, secrets), make([]byte, followBuffer)
	for {
		n, readErr := log.Read(buf)
		if _, err := masked.Write(buf[:n]); err != nil {
			return err
		}
		switch ended := readErr == io.EOF; {
		case ended && (follow || !log.Growing):
			return masked.Close()
		case ended:
			return masked.Flush()
		case readErr != nil:
			return readErr
		case follow:
			if err := masked.Flush(); err != nil {
				return err
			}
		}
	}
}

// tailOffset returns where the last lines of a log start, in the text that will be sent.
func tailOffset(log *livelog.Log, masking *views.Masking, lines int64) (int64, error) {
	// Masking depends on what came before, so only raw text can be read from near its end.
	for window := int64(64 << 10); ; window *= 8 {
		from := max(0, log.Size-window)
		if masking != nil {
			from = 0
		}
		part, starts := log.From(from), &lineStarts{size: from, atStart: from == 0, most: int(lines)}
		var err error
		if masking != nil {
			err = maskLog(starts, part, masking.Secrets, false)
		} else {
			_, err = io.Copy(starts, part)
		}
		switch part.Close(); {
		case err != nil || lines == 0 || from == 0 && len(starts.last) == 0:
			return starts.size, err
		case from == 0 || len(starts.last) == starts.most:
			return starts.last[0], nil
		}
	}
}

// lineStarts remembers where the last lines that were written to it start.
type lineStarts struct {
	size    int64
	atStart bool
	most    int
	last    []int64
}

func (l *lineStarts) Write(p []byte) (int, error) {
	for line := range bytes.Lines(p) {
		if l.atStart {
			l.last = append(l.last, l.size)
			l.last = l.last[max(0, len(l.last)-l.most):]
		}
		l.size, l.atStart = l.size+int64(len(line)), line[len(line)-1] == '\n'
	}
	return len(p), nil
}

// skipping drops the first n bytes that are written to it.
type skipping struct {
	w io.Writer
	n int64
}

func (s *skipping) Write(p []byte) (int, error) {
	skipped := int(min(s.n, int64(len(p))))
	if s.n -= int64(skipped); skipped == len(p) {
		return skipped, nil
	}
	n, err := s.w.Write(p[skipped:])
	return skipped + n, err
}

type flushing struct {
	w    io.Writer
	conn *http.ResponseController
}

func (f flushing) Write(p []byte) (int, error) {
	n, err := f.w.Write(p)
	if err == nil {
		err = f.conn.Flush()
	}
	return n, err
}

// followContext ends when the server drains, or the caller's token or permission no longer holds.
func (s *Server) followContext(r *request, ns artifact.Namespace, need auth.Permission) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(r.ctx)
	req := r.Request()
	// Timers, since a goroutine for each of a thousand followers is a thousand stacks.
	var recheck func()
	recheck = func() {
		if ctx.Err() != nil {
			return
		}
		caller, err := s.authenticate(ctx, req)
		if err == nil {
			err = s.cfg.Policy.Require(ctx, caller, ns.String(), need)
		}
		if err != nil {
			cancel(err)
			return
		}
		time.AfterFunc(s.cfg.RecheckEvery, recheck)
	}
	time.AfterFunc(s.cfg.RecheckEvery, recheck)
	unwatch := context.AfterFunc(s.serving, func() { cancel(errDraining) })
	return ctx, func() {
		unwatch()
		cancel(nil)
	}
}
