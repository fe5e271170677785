package server

import (
	"bufio"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/pkg/api"
)

const (
	textType   = "text/plain; charset=utf-8"
	jsonType   = "application/json"
	binaryType = "application/octet-stream"
)

// stream answers with what write produces. The status goes out with the first
// full buffer, so an early error is still answered as one.
func (s *Server) stream(r *request, status int, contentType string, write func(*bufio.Writer) error) error {
	res := r.Response()
	res.Header().Set("Content-Type", contentType)
	res.Status = status
	w := s.buffers.Get().(*bufio.Writer)
	w.Reset(res)
	defer func() {
		w.Reset(nil)
		s.buffers.Put(w)
	}()
	if err := write(w); err != nil {
		return err
	}
	err := w.Flush()
	if !res.Committed {
		res.WriteHeader(status)
	}
	return err
}

// sendWhole answers with all of o, which it checks first if it is small.
func (s *Server) sendWhole(r *request, o *envelope.Object, contentType string) error {
	if err := s.core.Objects.Preload(o); err != nil {
		return err
	}
	return s.send(r, http.StatusOK, contentType, o, o.Size)
}

func (s *Server) send(r *request, status int, contentType string, body io.Reader, size int64) error {
	r.Response().Header().Set("Content-Length", strconv.FormatInt(size, 10))
	return s.stream(r, status, contentType, func(w *bufio.Writer) error {
		_, err := w.ReadFrom(body)
		return err
	})
}

// serveObject answers a GET or HEAD of stored bytes on /v1.
func (s *Server) serveObject(r *request, at object.Address, contentType string) error {
	req := r.Request()
	h := r.Response().Header()
	if req.Method == http.MethodHead {
		header, err := s.core.Objects.Describe(r.ctx, at)
		if err == nil {
			err = s.release(r, at, header)
		}
		if err != nil {
			return err
		}
		if answered, err := answerConditions(r, header); answered {
			return err
		}
		h.Set("Content-Type", contentType)
		h.Set("Content-Length", strconv.FormatInt(header.Size, 10))
		return r.NoContent(http.StatusOK)
	}

	o, err := s.core.Objects.Open(r.ctx, at)
	if err != nil {
		return err
	}
	defer o.Close()
	if err := s.release(r, at, o.Header); err != nil {
		return err
	}
	if answered, err := answerConditions(r, o.Header); answered {
		return err
	}
	start, length, partial := parseRange(req.Header.Get("Range"), o.Size)
	if validator := req.Header.Get("If-Range"); !partial || validator != "" && validator != h.Get("ETag") {
		return s.sendWhole(r, o, contentType)
	}
	if length <= 0 {
		return outOfRange(r, o.Size)
	}
	if err := o.Skip(r.ctx, start); err != nil {
		return err
	}
	h.Set("Content-Range", fmt.Sprintf("bytes %d-%d/%d", start, start+length-1, o.Size))
	return s.send(r, http.StatusPartialContent, contentType, io.LimitReader(o, length), length)
}

// answerConditions describes an object, and answers with 412 or 304 where the request's conditions say so.
func answerConditions(r *request, header envelope.Header) (answered bool, err error) {
	etag := describe(r, header)
	conditions := r.Request().Header
	var changed bool
	if tags := conditions.Values("If-Match"); tags != nil {
		changed = !listsTag(tags, "*", etag)
	} else if since, err := http.ParseTime(conditions.Get("If-Unmodified-Since")); err == nil {
		changed = header.Written.Unix() > since.Unix()
	}
	switch {
	case changed:
		return true, &failure{http.StatusPreconditionFailed, api.CodeChanged, "this is no longer the object that the request's condition names; download it again from the start"}
	case listsTag(conditions.Values("If-None-Match"), "*", etag, "W/"+etag):
		return true, r.NoContent(http.StatusNotModified)
	}
	return false, nil
}

func listsTag(fields []string, wanted ...string) bool {
	return slices.ContainsFunc(strings.Split(strings.Join(fields, ","), ","), func(tag string) bool {
		return slices.Contains(wanted, strings.TrimSpace(tag))
	})
}

// describe sets the headers of an object, and returns its ETag.
func describe(r *request, header envelope.Header) (etag string) {
	h := r.Response().Header()
	// Going by the digest keeps the tag the same on every store, and through a rewrite.
	identity := header.SHA256
	if identity == nil {
		identity = []byte(header.Stored.Version)
	} else {
		h.Set("Repr-Digest", "sha-256=:"+base64.StdEncoding.EncodeToString(header.SHA256)+":")
	}
	sum := sha256.Sum256(identity)
	etag = fmt.Sprintf(`"%x"`, sum[:16])
	h.Set("ETag", etag)
	h.Set("Last-Modified", header.Written.UTC().Format(http.TimeFormat))
	h.Set("Accept-Ranges", "bytes")
	return etag
}

// parseRange reads one byte range; a length of zero or less cannot be satisfied.
// Anything else, several ranges included, is answered with the whole object, as
// RFC 9110 allows. http.ServeContent is not used since it hides read errors.
func parseRange(field string, size int64) (start, length int64, ok bool) {
	spec, isBytes := strings.CutPrefix(field, "bytes=")
	from, to, hasDash := strings.Cut(strings.TrimSpace(spec), "-")
	first, firstErr := strconv.ParseUint(from, 10, 62)
	last, lastErr := strconv.ParseUint(to, 10, 63)
	switch {
	case !isBytes || !hasDash:
		return 0, 0, false
	case from == "" && lastErr == nil:
		length = min(int64(last), size)
		// No Content-Range can name the end of an empty object, so it is sent whole.
		return size - length, length, size > 0 || last == 0
	case firstErr == nil && to == "":
		return int64(first), size - int64(first), true
	case firstErr == nil && lastErr == nil && last >= first:
		return int64(first), min(int64(last), size-1) + 1 - int64(first), true
	}
	return 0, 0, false
}
