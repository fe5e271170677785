package web

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/planstore/planstore/internal/auth"
	"github.com/planstore/planstore/pkg/api"
)

// A backend calls the API in this process, as one reader.
type backend struct {
	handler                          http.Handler
	authorization, remote, requestID string
	// session is set if authorization comes from the reader's cookies.
	session auth.Session
	// renewalErr says why that session, though due, was not renewed.
	renewalErr error
}

func (b *backend) use(s auth.Session) {
	b.session = s
	b.authorization = "Bearer " + s.Token
}

// An answer is the API's response. Its body streams from the handler,
// which runs until the answer is closed. A body that is not whole ends in an error.
type answer struct {
	*io.PipeReader
	status int
	header http.Header

	cancel context.CancelFunc
	ended  chan struct{}
}

// Close stops the handler, and waits until it has written its log line.
func (a *answer) Close() error {
	a.cancel()
	<-a.ended
	return nil
}

// get returns an *api.Problem for anything but a success.
func (b backend) get(ctx context.Context, target string) (*answer, error) {
	return b.call(ctx, http.MethodGet, target, nil)
}

// call sends a JSON document, unless that is nil.
func (b backend) call(ctx context.Context, method, target string, document []byte) (*answer, error) {
	ctx, cancel := context.WithCancel(ctx)
	req, err := http.NewRequestWithContext(auth.WithSession(ctx, b.session), method, target, bytes.NewReader(document))
	if err != nil {
		cancel()
		return nil, err
	}
	req.RemoteAddr = b.remote
	req.Header.Set("Authorization", b.authorization)
	req.Header.Set("X-Request-Id", b.requestID)
	if document != nil {
		req.Header.Set("Content-Type", "application/json")
	}

	reader, writer := io.Pipe()
	context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })
	a := &answer{PipeReader: reader, cancel: cancel, ended: make(chan struct{})}
	w := &answerWriter{PipeWriter: writer, answer: a, header: http.Header{}, begun: make(chan struct{})}
	go func() {
		defer close(a.ended)
		defer func() {
			// A panic is how a handler breaks the connection.
			if recover() != nil {
				writer.CloseWithError(errBrokenOff)
			}
			w.WriteHeader(http.StatusOK)
			writer.CloseWithError(ctx.Err())
		}()
		b.handler.ServeHTTP(w, req)
	}()
	<-w.begun
	if a.status == http.StatusOK {
		return a, nil
	}

	defer a.Close()
	problem := &api.Problem{}
	if err := json.NewDecoder(a).Decode(problem); err != nil {
		return nil, fmt.Errorf("reading an answer with status %d: %w", a.status, err)
	}
	_, _ = io.Copy(io.Discard, a) // so that the handler's last write succeeds
	return nil, problem
}

var errBrokenOff = refusal(http.StatusBadGateway, "the data broke off before its end; try again, and see the server's log if it lasts")

// decode gets a JSON document.
func (b backend) decode(ctx context.Context, target string, into any) error {
	a, err := b.get(ctx, target)
	if err != nil {
		return err
	}
	return a.decode(into)
}

// post sends body as JSON, and reads the JSON that answers it.
func (b backend) post(ctx context.Context, target string, body, into any) error {
	document, err := json.Marshal(body)
	if err != nil {
		return err
	}
	a, err := b.call(ctx, http.MethodPost, target, document)
	if err != nil {
		return err
	}
	return a.decode(into)
}

// decode reads a JSON document, and closes the answer.
func (a *answer) decode(into any) error {
	defer a.Close()
	if err := json.NewDecoder(a).Decode(into); err != nil {
		return err
	}
	_, err := io.Copy(io.Discard, a)
	return err
}

// listAll gets every page of a list. With an error it returns what it had by then.
func listAll[T any](ctx context.Context, b backend, path string) (items []T, err error) {
	for cursor := ""; ; {
		var page api.Page[T]
		if err := b.decode(ctx, withQuery(path, "limit", "1000", "cursor", cursor), &page); err != nil {
			return items, err
		}
		items = append(items, page.Items...)
		cursor = page.NextCursor
		if cursor == "" {
			return items, nil
		}
	}
}

// An answerWriter is the http.ResponseWriter behind an answer.
type answerWriter struct {
	*io.PipeWriter
	answer *answer
	header http.Header
	once   sync.Once
	begun  chan struct{}
}

func (w *answerWriter) Header() http.Header { return w.header }

func (w *answerWriter) WriteHeader(status int) {
	w.once.Do(func() {
		w.answer.status = status
		w.answer.header = w.header.Clone()
		close(w.begun)
	})
}

func (w *answerWriter) Write(p []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	return w.PipeWriter.Write(p)
}

func (w *answerWriter) Flush() { w.WriteHeader(http.StatusOK) }

// The deadlines that matter are those on the reader's own connection.
func (*answerWriter) SetReadDeadline(time.Time) error  { return nil }
func (*answerWriter) SetWriteDeadline(time.Time) error { return nil }
