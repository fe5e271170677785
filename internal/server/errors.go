package server

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"unicode"

	"github.com/labstack/echo/v4"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/auth"
	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/gate"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/limits"
	"github.com/planstore/planstore/internal/livelog"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/internal/plan"
	"github.com/planstore/planstore/internal/spool"
	"github.com/planstore/planstore/pkg/api"
)

// statusCallerLeft appears only in logs and metrics, as it does in nginx's.
const statusCallerLeft = 499

// A failure is an error as a caller is told it.
type failure struct {
	status       int
	code, detail string
}

func (f *failure) Error() string { return f.detail }

func badRequest(detail string) error {
	return &failure{http.StatusBadRequest, api.CodeInvalid, detail}
}

// causes maps every error from below to its answer. advice is for errors that
// do not carry their own next step.
var causes = []struct {
	err    error
	status int
	code   string
	advice string
}{
	{blob.ErrKeyTooLong, http.StatusBadRequest, api.CodeInvalid, ""},
	{object.ErrDigestMismatch, http.StatusBadRequest, api.CodeDigestMismatch, ""},
	{auth.ErrUnauthenticated, http.StatusUnauthorized, api.CodeUnauthenticated, ""},
	{auth.ErrForbidden, http.StatusForbidden, api.CodeForbidden, ""},
	{gate.ErrOwnPlan, http.StatusForbidden, api.CodeForbidden, ""},
	{gate.ErrNotApproved, http.StatusConflict, api.CodeNotApproved, ""},
	{gate.ErrSuperseded, http.StatusConflict, api.CodeSuperseded, ""},
	{gate.ErrConflict, http.StatusConflict, api.CodeConflict, ""},
	{object.ErrNotFound, http.StatusNotFound, api.CodeNotFound, ""},
	{spool.ErrTooLarge, http.StatusRequestEntityTooLarge, api.CodeTooLarge, ""},
	{plan.ErrNotAPlan, http.StatusUnprocessableEntity, api.CodeNotAPlan, ""},
	{envelope.ErrDamaged, http.StatusInternalServerError, api.CodeDamaged, ""},
	{envelope.ErrUndecryptable, http.StatusInternalServerError, api.CodeUndecryptable, ""},
	{envelope.ErrUnencrypted, http.StatusInternalServerError, api.CodeUnencrypted, ""},
	{auth.ErrUnavailable, http.StatusServiceUnavailable, api.CodeAuthUnavailable, ""},
	{auth.ErrOverloaded, http.StatusServiceUnavailable, api.CodeOverloaded, ""},
	{spool.ErrFull, http.StatusServiceUnavailable, api.CodeOverloaded, ""},
	{limits.ErrBusy, http.StatusServiceUnavailable, api.CodeOverloaded, ""},
	{history.ErrImporting, http.StatusServiceUnavailable, api.CodeImporting, ""},
	{livelog.ErrSealing, http.StatusServiceUnavailable, api.CodeOverloaded, ""},
	{livelog.ErrTooLarge, http.StatusRequestEntityTooLarge, api.CodeTooLarge, "nothing was appended; log less, or raise --max-artifact-size"},
	{envelope.ErrReplaced, http.StatusServiceUnavailable, api.CodeStoreUnavailable, ""},
	{blob.ErrNoBucket, http.StatusServiceUnavailable, api.CodeStoreUnavailable, "restore it, or correct the server's --storage"},
	{blob.ErrDenied, http.StatusServiceUnavailable, api.CodeStoreUnavailable, "check the server's credentials with `planstore doctor`"},
	{blob.ErrFull, http.StatusServiceUnavailable, api.CodeStoreUnavailable, "make room, for example with `planstore gc`, and try again"},
	{blob.ErrRejected, http.StatusServiceUnavailable, api.CodeStoreUnavailable, "check the store with `planstore doctor`"},
	{blob.ErrUnavailable, http.StatusServiceUnavailable, api.CodeStoreUnavailable, "try again, and check the store if it lasts"},
}

func classify(r *request, err error) *failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}
	if _, ok := errors.AsType[*artifact.InvalidError](err); ok {
		return &failure{http.StatusBadRequest, api.CodeInvalid, err.Error()}
	}
	if _, ok := errors.AsType[*livelog.ConflictError](err); ok {
		return &failure{http.StatusConflict, api.CodeConflict, err.Error()}
	}
	for _, cause := range causes {
		if errors.Is(err, cause.err) {
			return &failure{cause.status, cause.code, strings.TrimSuffix(err.Error()+"; "+cause.advice, "; ")}
		}
	}
	switch {
	case errors.Is(err, echo.ErrNotFound):
		return &failure{http.StatusNotFound, api.CodeNoRoute, "there is no such route; /openapi.yaml lists them"}
	case errors.Is(err, echo.ErrMethodNotAllowed):
		return &failure{http.StatusMethodNotAllowed, api.CodeMethodNotAllowed, "this route takes only " + r.Response().Header().Get("Allow")}
	case r.ctx.Err() != nil:
		return &failure{statusCallerLeft, api.CodeIncompleteBody, "the caller closed the connection"}
	}
	return &failure{http.StatusInternalServerError, api.CodeInternal, fmt.Sprintf("internal error; the server's log has the cause under request id %s", r.id)}
}

// write answers with one line of text on Burrito's routes, and a problem document elsewhere.
func (f *failure) write(r *request, cause error) {
	h := r.Response().Header()
	for _, name := range []string{"Content-Length", "Content-Location", "Content-Type", "ETag", "Last-Modified", "Repr-Digest", "Accept-Ranges", "Planstore-Line", "Planstore-Live", "Planstore-Offset"} {
		h.Del(name)
	}
	if f.status != http.StatusRequestedRangeNotSatisfiable {
		h.Del("Content-Range")
	}
	h.Set("Planstore-Code", f.code) // the answer to a HEAD has no body
	switch f.status {
	case http.StatusUnauthorized:
		h.Set("WWW-Authenticate", `Bearer realm="planstore"`)
	case http.StatusServiceUnavailable:
		h.Set("Retry-After", "1")
	}
	if !r.body.ended && r.Request().ProtoMajor == 1 {
		// Otherwise net/http would wait for the rest of the body first. HTTP/2 ends only the stream.
		h.Set("Connection", "close")
	}

	// A failed write means that the caller has gone, which the log line will show.
	detail := oneLine(f.detail)
	if r.fromBurrito() {
		_ = r.Blob(f.status, textType, []byte(detail+"\n"))
		return
	}
	h.Set("Content-Type", "application/problem+json")
	r.Response().WriteHeader(f.status)
	problem := api.Problem{Type: "about:blank", Title: http.StatusText(f.status), Status: f.status, Detail: detail, Code: f.code, RequestID: r.id}
	if conflict, ok := errors.AsType[*livelog.ConflictError](cause); ok {
		problem.Size = &conflict.Size
	}
	_ = json.NewEncoder(r.Response()).Encode(problem)
}

// oneLine keeps a store's or an API server's words from breaking the line or steering a terminal.
func oneLine(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, s)
}
