package client_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/planstore/planstore/pkg/client"
	"github.com/planstore/planstore/pkg/client/clienttest"
)

func proxyTo(s *clienttest.Server) *httputil.ReverseProxy {
	return httputil.NewSingleHostReverseProxy(must(url.Parse(s.URL)))
}

func serve(t *testing.T, h http.HandlerFunc) string {
	s := httptest.NewServer(h)
	t.Cleanup(s.Close)
	return s.URL
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestRetryPolicy(t *testing.T) {
	answer := func(status int, header ...string) roundTripper {
		return func(*http.Request) (*http.Response, error) {
			w := httptest.NewRecorder()
			for pair := range slices.Chunk(header, 2) {
				w.Header().Set(pair[0], pair[1])
			}
			w.WriteHeader(status)
			return w.Result(), nil
		}
	}
	fail := func(op string) roundTripper {
		return func(*http.Request) (*http.Response, error) { return nil, &net.OpError{Op: op, Err: io.ErrClosedPipe} }
	}
	type call func(context.Context, *client.Client) error
	read := func(ctx context.Context, c *client.Client) error { return errorOf(c.WhoAmI(ctx, "")) }
	job := func(ctx context.Context, c *client.Client) error { return errorOf(c.GC(ctx, client.GCOptions{}, nil)) }
	stream := func(ctx context.Context, c *client.Client) error {
		return errorOf(c.Put(ctx, network.At("r1", 0), client.RunLog, io.MultiReader()))
	}
	impatient := func(ctx context.Context, c *client.Client) error {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		return read(ctx, c)
	}
	for name, tc := range map[string]struct {
		call        call
		server      roundTripper
		tries       int
		least, most float64 // seconds, on synctest's clock
		want        error
	}{
		"backs off":             {read, answer(502), 5, 1.8, 3.75, client.ErrUnavailable},
		"connection lost":       {read, fail("read"), 5, 1.8, 3.75, client.ErrUnavailable},
		"Retry-After":           {read, answer(503, "Retry-After", "20"), 5, 80, 84, client.ErrUnavailable},
		"Retry-After as a date": {read, answer(429, "Retry-After", "Sat, 01 Jan 2000 00:00:30 GMT"), 5, 30, 34, client.ErrUnavailable},
		"Retry-After too long":  {read, answer(503, "Retry-After", "3600"), 1, 0, 0, client.ErrUnavailable},
		"context ends the wait": {impatient, answer(503, "Retry-After", "20"), 1, 1, 1, context.DeadlineExceeded},
		"damage is final":       {read, answer(500, "Planstore-Code", client.CodeDamaged), 1, 0, 0, client.ErrDamaged},
		"too large is final":    {read, answer(413, "Planstore-Code", client.CodeTooLarge), 1, 0, 0, client.ErrTooLarge},
		"stream is sent once":   {stream, answer(503), 1, 0, 0, client.ErrUnavailable},
		"job not connected":     {job, fail("dial"), 5, 1.8, 3.75, client.ErrUnavailable},
		"job refused":           {job, answer(503, "Planstore-Code", client.CodeOverloaded), 5, 1.8, 3.75, client.ErrUnavailable},
		"job may have started":  {job, fail("read"), 1, 0, 0, client.ErrUnavailable},
		"job behind a proxy":    {job, answer(504), 1, 0, 0, client.ErrUnavailable},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				tries, start := 0, time.Now()
				c := must(client.New("http://127.0.0.1", client.Options{Token: client.StaticToken("t"), Transport: roundTripper(func(r *http.Request) (*http.Response, error) {
					tries++
					return tc.server(r)
				})}))
				err := tc.call(t.Context(), c)
				if took := time.Since(start).Seconds(); !errors.Is(err, tc.want) || tries != tc.tries || took < tc.least || took > tc.most {
					t.Errorf("%d tries in %v s, then: %v", tries, took, err)
				}
			})
		})
	}
}

func TestUploadIsResentWhole(t *testing.T) {
	s := clienttest.Start(t)
	var tries atomic.Int32
	c := connect(serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch tries.Add(1) {
		case 1:
			_, _ = io.CopyN(io.Discard, r.Body, 1000)
			panic(http.ErrAbortHandler)
		case 2:
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			proxyTo(s).ServeHTTP(w, r)
		}
	}), s.Token)
	want := strings.Repeat("planstore", 1<<19)
	must(c.Put(t.Context(), network.At("r1", 0), client.PlanBin, strings.NewReader(want)))
	if got := must(drain(s.Client.Get(t.Context(), network, client.PlanBin))); got != want || tries.Load() != 3 {
		t.Errorf("stored %d of %d bytes in %d tries", len(got), len(want), tries.Load())
	}
}

func TestFailingSourceStoresNothing(t *testing.T) {
	c, broken := clienttest.Start(t).Client, errors.New("disk on fire")
	_, err := c.Put(t.Context(), network.At("r1", 0), client.RunLog, io.MultiReader(strings.NewReader("half"), iotest.ErrReader(broken)))
	if !errors.Is(err, broken) || errors.Is(err, client.ErrUnavailable) {
		t.Errorf("got %v", err)
	}
	if _, err := c.Stat(t.Context(), network, client.RunLog); !errors.Is(err, client.ErrNotFound) {
		t.Errorf("after the failure: %v", err)
	}
}

func TestDamageOnTheWay(t *testing.T) {
	s, ctx, ref := clienttest.Start(t), t.Context(), network.At("r1", 0)
	spoil := func(body io.Reader) io.ReadCloser {
		data, _ := io.ReadAll(body)
		return io.NopCloser(strings.NewReader(strings.ReplaceAll(string(data), "good", "evil")))
	}
	c := connect(serve(t, func(w http.ResponseWriter, r *http.Request) {
		proxy := proxyTo(s)
		proxy.ModifyResponse = func(resp *http.Response) error {
			resp.Body = spoil(resp.Body)
			return nil
		}
		r.Body = spoil(r.Body)
		proxy.ServeHTTP(w, r)
	}), s.Token)

	if _, err := c.PutBytes(ctx, ref, client.RunLog, []byte("good")); !errors.Is(err, client.ErrDamaged) {
		t.Errorf("upload: %v", err)
	}
	if _, err := s.Client.Stat(ctx, ref, client.RunLog); !errors.Is(err, client.ErrNotFound) {
		t.Errorf("the damaged upload was stored: %v", err)
	}
	if _, err := c.Put(ctx, ref, client.RunLog, io.MultiReader(strings.NewReader("good"))); !errors.Is(err, client.ErrDamaged) {
		t.Errorf("streamed upload: %v", err)
	}
	must(s.Client.PutBytes(ctx, ref, client.RunLog, []byte("good")))
	if data, _, err := c.GetBytes(ctx, ref, client.RunLog); !errors.Is(err, client.ErrDamaged) || data != nil {
		t.Errorf("download: %q, %v", data, err)
	}
}

func TestAnswersFromSomethingElse(t *testing.T) {
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") })
	for name, h := range map[string]http.HandlerFunc{
		"404":        http.NotFound,
		"login page": func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>Sign in") },
		"redirect":   http.RedirectHandler(elsewhere, http.StatusTemporaryRedirect).ServeHTTP,
	} {
		c, ctx, ref := connect(serve(t, h), "t"), t.Context(), network.At("r1", 0)
		for i, err := range []error{
			errorOf(c.Get(ctx, ref, client.PlanBin)),
			errorOf(c.Stat(ctx, ref, client.PlanBin)),
			errorOf(c.StatBundle(ctx, client.BundleRef{Namespace: "a", Repository: "b", GitRef: "c", Revision: "d"})),
			errorOf(c.PutBytes(ctx, ref, client.PlanBin, []byte("x"))),
			errorOf(c.Summary(ctx, ref)),
			errorOf(c.GC(ctx, client.GCOptions{}, nil)),
			c.DeleteLayer(ctx, "team-a", "network"),
		} {
			if err == nil || errors.Is(err, client.ErrNotFound) || !strings.Contains(err.Error(), "URL") {
				t.Errorf("%s, call %d: %v", name, i, err)
			}
		}
	}
}

func TestUnfinishedJobs(t *testing.T) {
	const progress = `{"type":"progress","totals":{"runs":3}}` + "\n"
	for name, lines := range map[string]string{
		"cut":         progress,
		"cut in line": progress + `{"type":"result","tot`,
		"stopped":     progress + `{"type":"error","reason":"the store is failing"}`,
		"some failed": `{"type":"result","totals":{"runs":3,"failed":1}}`,
	} {
		c := connect(serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/x-ndjson")
			_, _ = io.WriteString(w, lines)
		}), "t")
		if totals, err := c.GC(t.Context(), client.GCOptions{}, nil); !errors.Is(err, client.ErrIncomplete) || totals.Runs != 3 {
			t.Errorf("%s: %+v, %v", name, totals, err)
		}
	}
}

func TestListPassesEmptyPagesAndCannotLoop(t *testing.T) {
	pages := map[string]string{"": `{"items":[],"nextCursor":"a"}`, "a": `{"items":[{"name":"x"}],"nextCursor":"b"}`, "b": `{"items":[],"nextCursor":"b"}`}
	c := connect(serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, pages[r.URL.Query().Get("cursor")])
	}), "t")
	var names []string
	var last error
	for namespace, err := range c.Namespaces(t.Context()) {
		names, last = append(names, namespace.Name), err
	}
	if !slices.Equal(names, []string{"x", ""}) || last == nil {
		t.Errorf("got %q, then %v", names, last)
	}
}
