package e2e

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/planstore/planstore/internal/auth"
	"github.com/planstore/planstore/internal/server/servertest"
	"github.com/planstore/planstore/internal/testenv"
	"github.com/planstore/planstore/internal/web"
	"github.com/planstore/planstore/pkg/client"
)

// A desk is a browser in front of the pages and the API, both in this process.
// It needs no cluster, store or provider.
type desk struct {
	t       *testing.T
	browser context.Context
	server  *servertest.Server
	ci      *client.Client
	url     string
	// stalled makes the answers to followers go silent, as a broken network does.
	stalled atomic.Bool
}

func openDesk(t *testing.T, browser context.Context, opts servertest.Options) *desk {
	d := &desk{t: t, browser: browser, server: servertest.Start(t, opts)}
	pages, err := web.New(web.Config{API: d.server, ClientTimeout: patience, Log: slog.New(slog.NewTextHandler(t.Output(), nil))})
	must(t, err)
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/ui/-/follow/") {
			w = &stalling{ResponseWriter: w, stalled: &d.stalled, gone: r.Context().Done()}
		}
		pages.ServeHTTP(w, r)
	}))
	t.Cleanup(func() {
		listener.CloseClientConnections()
		listener.Close()
	})
	d.url = listener.URL
	d.ci, err = client.New(d.server.URL, client.Options{Token: client.StaticToken(d.server.Token)})
	must(t, err)
	return d
}

// atDesks runs each test on a server of its own, where no attempt is lost.
func atDesks(t *testing.T, browser context.Context, tests map[string]func(*desk)) {
	for name, test := range tests {
		t.Run(name, func(t *testing.T) { test(openDesk(t, browser, servertest.Options{LostAfter: time.Hour})) })
	}
}

type stalling struct {
	http.ResponseWriter
	stalled *atomic.Bool
	gone    <-chan struct{}
}

func (s *stalling) Write(p []byte) (int, error) {
	if s.stalled.Load() {
		<-s.gone
	}
	return s.ResponseWriter.Write(p)
}

func (s *stalling) Unwrap() http.ResponseWriter { return s.ResponseWriter }

// as opens a page in a new browser that is signed in with token.
func (d *desk) as(token, path string) *tab {
	b := newTab(d.t, d.browser, d.url)
	b.plant(token)
	b.open(path)
	return b
}

func (d *desk) admin(path string) *tab { return d.as(d.server.Token, path) }

func (d *desk) viewerToken(also ...auth.Permission) string {
	return d.server.RoleToken("shop", append(also, auth.ListRuns, auth.GetRuns, auth.GetViews)...)
}

// another opens a page in a second tab of the same browser.
func (b *tab) another(path string) *tab {
	ctx, stop := chromedp.NewContext(b.ctx)
	b.t.Cleanup(stop)
	must(b.t, chromedp.Do(ctx))
	other := &tab{b.t, ctx, b.base}
	other.open(path)
	return other
}

// hurry makes the timers of the pages that are opened from now on run ten times as fast.
func (b *tab) hurry() {
	_, err := chromedp.Call(b.ctx, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{
		Source: `{ const slow = setTimeout; window.setTimeout = (f, ms) => slow(f, ms / 10) }`,
	})
	must(b.t, err)
}

func (d *desk) testdata(path string) string {
	return string(readFile(d.t, filepath.Join(testenv.Root(d.t), "testdata", path)))
}

// A job stores one attempt in the namespace "shop", as a runner does.
type job struct {
	*desk
	ref    client.Ref
	record client.Record
	logged int64
}

// begin takes LAYER/RUN[/ATTEMPT].
func (d *desk) begin(attempt string, record client.Record) *job {
	parts := append(strings.Split(attempt, "/"), "0")
	j := &job{desk: d, ref: client.Ref{Namespace: "shop", Layer: parts[0], Run: parts[1], Attempt: parts[2]}, record: record}
	j.report(client.Running)
	return j
}

func (d *desk) beginPlan(attempt string) *job {
	return d.begin(attempt, client.Record{Action: client.KindPlan})
}

func (d *desk) beginApply(attempt string, plan *job) *job {
	source := &client.PlanSource{Run: plan.ref.Run, Attempt: int(plan.ref.Attempt[0] - '0')}
	return d.begin(attempt, client.Record{Action: client.KindApply, Plan: source, SHA256: plan.record.SHA256})
}

// plan stores a whole attempt with the plan in a folder of testdata.
func (d *desk) plan(attempt, sample string) *job {
	return d.beginPlan(attempt).upload(d.testdata(sample + "/plan.json")).report(client.Succeeded)
}

func (j *job) upload(plan string) *job {
	j.record.SHA256 = map[client.Artifact]string{}
	for name, content := range map[client.Artifact]string{client.PlanJSON: plan, client.PlanBin: string(sample(j.t, "plan.bin"))} {
		receipt, err := j.ci.PutBytes(j.t.Context(), j.ref, name, []byte(content))
		must(j.t, err)
		j.record.SHA256[name] = receipt.SHA256
	}
	return j
}

func (j *job) report(state client.RunState) *job {
	j.t.Helper()
	j.record.State = state
	if state == client.Failed {
		j.record.ExitCode = new(1)
	}
	_, err := j.ci.PutRecord(j.t.Context(), j.ref, j.record)
	must(j.t, err)
	return j
}

func (j *job) print(text string) *job {
	j.t.Helper()
	size, err := j.ci.Append(j.t.Context(), j.ref, j.logged, []byte(text))
	must(j.t, err)
	j.logged = size
	return j
}

// page is the run's, which shows its latest attempt.
func (j *job) page() string { return "/ui/shop/" + j.ref.Layer + "/" + j.ref.Run }
