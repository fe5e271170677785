package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/planstore/planstore/pkg/client"
)

// A caller sends requests as Burrito's client does: with a bare token, and only once.
type caller struct {
	t           testing.TB
	base, token string
	transport   *http.Transport
	sent        func(token string)
	// record, if set, is shown every answer.
	record func(answer)
}

func (c caller) as(token string) caller {
	c.token = token
	return c
}

// in returns a caller that reports to a subtest.
func (c caller) in(t testing.TB) caller {
	c.t = t
	return c
}

// An answer has status 0 if none came, and err set if it did not come whole.
type answer struct {
	t       testing.TB
	request string
	status  int
	header  http.Header
	body    []byte
	err     error
}

// send never fails the test, so any goroutine may call it. headers are names and values in turn.
func (c caller) send(method, path string, body io.Reader, headers ...string) answer {
	a := answer{t: c.t, request: method + " " + path}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, method, c.base+path, body)
	if err != nil {
		a.err = err
		return a
	}
	if c.token != "" {
		c.sent(c.token)
		req.Header.Set("Authorization", c.token)
	}
	for pair := range slices.Chunk(headers, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	var res *http.Response
	if res, a.err = c.transport.RoundTrip(req); a.err == nil {
		defer res.Body.Close()
		a.status, a.header = res.StatusCode, res.Header
		a.body, a.err = io.ReadAll(res.Body)
	}
	if c.record != nil {
		c.record(a)
	}
	return a
}

func (c caller) get(path string, headers ...string) answer {
	return c.send(http.MethodGet, path, nil, headers...)
}

func (c caller) head(path string) answer   { return c.send(http.MethodHead, path, nil) }
func (c caller) delete(path string) answer { return c.send(http.MethodDelete, path, nil) }

func (c caller) put(path string, body []byte) answer {
	return c.send(http.MethodPut, path, bytes.NewReader(body))
}

func (c caller) post(path, body string) answer {
	return c.send(http.MethodPost, path, strings.NewReader(body))
}

// store uploads text, and checks that it is acknowledged.
func (c caller) store(path, text string) {
	c.t.Helper()
	c.put(path, []byte(text)).is(200)
}

// is checks the status, and that the body mentions words.
func (a answer) is(status int, words ...string) answer {
	a.t.Helper()
	if a.status != status || a.err != nil {
		a.t.Errorf("%.200s: status %d, error %v, body %.400q; want %d", a.request, a.status, a.err, a.body, status)
		return a
	}
	if status == http.StatusServiceUnavailable && a.header.Get("Retry-After") == "" {
		a.t.Errorf("%s: a 503 without Retry-After", a.request)
	}
	mentions(a.t, string(a.body), words...)
	return a
}

func (a answer) holds(want []byte) answer {
	a.t.Helper()
	if a.status != http.StatusOK || a.err != nil || !bytes.Equal(a.body, want) {
		a.t.Errorf("%.200s: status %d, error %v, %d bytes (%.300q); want %d bytes (%.60q)", a.request, a.status, a.err, len(a.body), a.body, len(want), want)
	}
	return a
}

func (a answer) says(want string) answer {
	a.t.Helper()
	return a.holds([]byte(want))
}

func (a answer) with(header, want string) answer {
	a.t.Helper()
	if got := a.header.Get(header); got != want {
		a.t.Errorf("%s: %s is %q, want %q", a.request, header, got, want)
	}
	return a
}

// holdsLog checks an answer of GET /api/logs.
func (a answer) holdsLog(want []byte) {
	a.t.Helper()
	if got := decode[struct{ Results []string }](a).Results; !slices.Equal(got, strings.Split(string(want), "\n")) {
		a.t.Errorf("%s: got %d lines (%.40q), want %.40q", a.request, len(got), got[:min(3, len(got))], want)
	}
}

func decode[T any](a answer) (value T) {
	a.t.Helper()
	if err := json.Unmarshal(a.is(200).body, &value); err != nil {
		a.t.Fatalf("%s: %v", a.request, err)
	}
	return value
}

// lists checks the names in a list, read two at a time.
func (c caller) lists(path string, want ...string) {
	c.t.Helper()
	c.record = nil // where a page ends is up to the store
	var got []string
	for cursor := ""; len(got) <= len(want); {
		page := decode[client.Page[client.Layer]](c.get(path + "?limit=2&cursor=" + url.QueryEscape(cursor)))
		for _, item := range page.Items {
			got = append(got, item.Name)
		}
		cursor = page.NextCursor
		if cursor == "" {
			break
		}
	}
	if !slices.Equal(got, want) {
		c.t.Errorf("%s lists %q, want %q", path, got, want)
	}
}

// job runs a maintenance job, such as "gc?dryRun=true", to its result.
func (c caller) job(nameAndQuery string) client.Totals {
	c.t.Helper()
	c.record = nil // progress lines come by the clock
	a := c.post("/v1/maintenance/"+nameAndQuery, "").is(200)
	var last client.Event
	for line := range bytes.Lines(a.body) {
		must(c.t, json.Unmarshal(line, &last))
	}
	if last.Type != client.EventResult {
		c.t.Fatalf("%s did not end with a result:\n%s", a.request, a.body)
	}
	return *last.Totals
}

// A layer spells the paths of both route sets.
type layer struct{ namespace, name string }

// network is the layer of testdata/burrito-bucket, and of most tests.
var network = layer{"team-a", "network"}

// plan is a path for Burrito. An empty attempt means the highest.
func (l layer) plan(run, attempt, format string) string {
	return fmt.Sprintf("/api/plans?namespace=%s&layer=%s&run=%s&attempt=%s&format=%s", l.namespace, l.name, run, attempt, format)
}

func (l layer) log(run, attempt string) string {
	return fmt.Sprintf("/api/logs?namespace=%s&layer=%s&run=%s&attempt=%s", l.namespace, l.name, run, attempt)
}

func (l layer) v1(below string) string {
	return "/v1/namespaces/" + l.namespace + "/layers/" + l.name + below
}

func (l layer) artifact(run, attempt, name string) string {
	return l.v1("/runs/" + run + "/attempts/" + attempt + "/" + name)
}

// key is where the bucket holds an artifact.
func (l layer) key(run, attempt, name string) string {
	return strings.Join([]string{"layers", l.namespace, l.name, run, attempt, name}, "/")
}

func bundle(namespace, ref, revision string) string {
	return "/api/repository/revision/bundle?" + url.Values{"namespace": {namespace}, "name": {"infra"}, "ref": {ref}, "revision": {revision}}.Encode()
}

func bundleV1(namespace, ref, revision string) string {
	return "/v1/namespaces/" + namespace + "/repositories/infra/bundles/" + revision + "?ref=" + url.QueryEscape(ref)
}

// planFiles are Burrito's formats and their files, in the order that a runner uploads them.
func planFiles() [][2]string {
	return [][2]string{{"pretty", "pretty.plan"}, {"json", "plan.json"}, {"short", "short.diff"}, {"bin", "plan.bin"}}
}

// uploadSample uploads the sample run as a runner and its controller do.
func (c caller) uploadSample(l layer, run, attempt string) {
	c.t.Helper()
	for _, f := range planFiles() {
		c.put(l.plan(run, attempt, f[0]), sample(c.t, f[1])).says("")
	}
	c.put(l.log(run, attempt), sample(c.t, "run.log")).says("")
}

// holdsSample checks that the sample is the run's highest attempt, on both route sets.
func (c caller) holdsSample(l layer, run string) {
	c.t.Helper()
	for _, f := range planFiles() {
		c.get(l.plan(run, "", f[0])).holds(sample(c.t, f[1]))
		c.get(l.artifact(run, "latest", f[1])).holds(sample(c.t, f[1]))
	}
	c.get(l.log(run, "")).holdsLog(sample(c.t, "run.log"))
	c.get(l.artifact(run, "latest", "run.log")).holds(sample(c.t, "run.log"))
}
