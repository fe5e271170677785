package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strconv"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/auth"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/livelog"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/internal/parallel"
	"github.com/planstore/planstore/pkg/api"
)

func (s *Server) appendLog(r *request) error {
	if r.arg("artifact") != artifact.RunLog.String() {
		r.Response().Header().Set("Allow", "GET, HEAD, PUT")
		return &failure{http.StatusMethodNotAllowed, api.CodeMethodNotAllowed, "only run.log can be appended to; upload anything else with PUT"}
	}
	w, err := s.newWrite(r, artifact.RunLog)
	if err != nil {
		return err
	}
	id := w.ID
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
	var log livelog.Appended
	err = s.admit(r, w, func(*history.Run) (err error) {
		log, err = s.core.Logs.Append(r.ctx, id, offset, data, s.cfg.MaxArtifactSize)
		return err
	})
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
	masked, keepLines, follow bool
	// offset, tail and line are negative when they are not given.
	offset, tail, line int64
}

func parseTextQuery(r *request, name artifact.Name) (textQuery, error) {
	o := options{r: r}
	q := textQuery{masked: r.query.Has("view"), offset: -1, tail: -1, line: -1}
	isText := name == artifact.RunLog || name == artifact.PrettyPlan
	view := o.text("view", "")
	if q.masked && (view != "masked" || !isText) {
		return q, &artifact.InvalidError{Param: "view", Value: view, Rule: `must be "masked", and only on run.log or pretty.plan`}
	}
	if !isText {
		return q, nil
	}
	q.keepLines = o.flag("keepLines")
	if name == artifact.RunLog {
		q.follow = o.flag("follow") && r.Request().Method != http.MethodHead
		q.offset = o.number("offset", math.MaxInt64/2)
		q.tail = o.number("tail", api.MaxTail)
		q.line = o.number("line", math.MaxInt64/2)
	}
	switch {
	case q.offset >= 0 && q.tail >= 0:
		return q, badRequest("offset and tail both say where to start; give only one")
	case q.line >= 0 && max(q.offset, q.tail) >= 0:
		return q, badRequest("line says where to start, as do offset and tail; give only one")
	case q.keepLines && !q.masked:
		o.fail("keepLines", "needs view=masked")
	case q.line == 0 || q.line > 0 && !q.keepLines:
		o.fail("line", "counts from 1, and needs view=masked and keepLines=true")
	}
	// A misspelt "view" must not be answered with the raw text.
	return q, cmp.Or(o.err, r.onlyParams(o.known...))
}

// getText answers with a log or a pretty plan.
func (s *Server) getText(r *request, name artifact.Name, q textQuery) error {
	if q.masked {
		return s.getMaskedText(r, name, q)
	}
	r.action = "read"
	id, err := s.resolve(r, name, name.String(), auth.GetArtifacts)
	if errors.Is(err, auth.ErrForbidden) {
		if _, viewErr := s.namespace(r, auth.GetViews); viewErr == nil {
			err = fmt.Errorf("%w; or read it with its secrets masked, by adding ?view=masked", err)
		}
	}
	if err != nil {
		return err
	}
	if name != artifact.RunLog {
		return s.serveObject(r, id, textType)
	}
	if !q.follow && q.offset < 0 && q.tail < 0 {
		if served, err := s.serveWholeLog(r, id); served {
			return err
		}
	}
	return s.withLog(r, id, q, auth.GetArtifacts, func(log *livelog.Log) error { return s.sendRawLog(r, log, q) })
}

// serveWholeLog answers with a log that is one object, which has a digest and an ETag.
func (s *Server) serveWholeLog(r *request, id artifact.ID) (served bool, err error) {
	_, whole, err := s.core.Logs.Whole(r.ctx, id)
	if err != nil || !whole {
		return err != nil, err
	}
	err = s.serveObject(r, id, textType)
	return !errors.Is(err, object.ErrNotFound) || r.Response().Committed, err
}

func (s *Server) getMaskedText(r *request, name artifact.Name, q textQuery) error {
	need := auth.GetViews
	id, err := s.resolve(r, name, name.String()+"?view=masked", need)
	if err != nil {
		return err
	}
	find := s.core.Views.Masking
	if q.follow {
		find = s.core.Views.MaskingToFollow
	}
	found, err := find(r.ctx, id)
	if err != nil {
		return err
	}
	defer found.Close()
	if found.Doubt != "" {
		need = auth.GetArtifacts
		r.action = "read"
		if err := s.cfg.Policy.Require(r.ctx, r.caller, id.Run.Layer().Namespace().String(), need); err != nil {
			return fmt.Errorf("%s may show secrets even when masked, since %s; so this view is %w", id, found.Doubt, err)
		}
	}
	m := &masker{found.Secrets, q.keepLines}
	if name != artifact.RunLog {
		return s.sendMaskedPlan(r, id, m)
	}
	return s.withLog(r, id, q, need, func(log *livelog.Log) error { return s.sendMaskedLog(r, log, q, m) })
}

// withLog opens a log for send. A follower is cut off once it lacks need.
func (s *Server) withLog(r *request, id artifact.ID, q textQuery, need auth.Permission, send func(*livelog.Log) error) error {
	ctx := r.ctx
	open := s.core.Logs.Open
	if q.follow {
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
	r.Response().Header().Set("Content-Type", textType)
	if log.Live {
		r.Response().Header().Set("Planstore-Live", "true")
	}
	return send(log)
}

func (s *Server) sendRawLog(r *request, log *livelog.Log, q textQuery) (err error) {
	start := max(q.offset, 0)
	if q.tail >= 0 {
		if start, err = rawTail(log, q.tail); err != nil {
			return err
		}
	}
	if start > log.Size {
		return outOfRange(r, log.Size)
	}
	r.Response().Header().Set("Planstore-Offset", strconv.FormatInt(start, 10))
	log.StartAt(start)
	if !q.follow {
		return s.sendLogSoFar(r, log, start, q.offset < 0 && q.tail < 0)
	}
	return follow(r, func(w io.Writer) error {
		_, err := io.CopyBuffer(w, log, make([]byte, followBuffer))
		return err
	})
}

// sendLogSoFar answers with raw bytes, from start or in the range that is asked for.
func (s *Server) sendLogSoFar(r *request, log *livelog.Log, start int64, takesRange bool) error {
	req := r.Request()
	h := r.Response().Header()
	if tags := req.Header.Values("If-Match"); tags != nil && !listsTag(tags, "*") {
		return &failure{http.StatusPreconditionFailed, api.CodeChanged, "this log has no ETag while it is live or read in part; ask without If-Match"}
	}
	status, length := http.StatusOK, log.Size-start
	if first, n, partial := parseRange(req.Header.Get("Range"), log.Size); partial && takesRange && req.Header.Get("If-Range") == "" {
		if n <= 0 {
			return outOfRange(r, log.Size)
		}
		log.StartAt(first)
		status = http.StatusPartialContent
		length = n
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
