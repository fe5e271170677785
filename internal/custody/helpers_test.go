package custody_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/planstore/planstore/internal/auth"
	"github.com/planstore/planstore/internal/blob/blobtest"
	"github.com/planstore/planstore/internal/server/servertest"
	"github.com/planstore/planstore/pkg/api"
)

const (
	runs = "/v1/namespaces/team/layers/net/runs/"

	planning    = `{"action":"plan","state":"running"}`
	planned     = `{"action":"plan","state":"succeeded","exitCode":0}`
	previewing  = `{"action":"plan","state":"running","speculative":true}`
	previewed   = `{"action":"plan","state":"succeeded","speculative":true}`
	applying    = `{"action":"apply","state":"running","plan":{"run":"p","attempt":0}}`
	applied     = `{"action":"apply","state":"succeeded","plan":{"run":"p","attempt":0}}`
	claimHeader = "Planstore-Claim"
)

// at turns "RUN/ATTEMPT/FILE" into its path.
func at(short string) string {
	if strings.HasPrefix(short, "/") {
		return short
	}
	return runs + strings.Replace(short, "/", "/attempts/", 1)
}

type hook func(op, name string, call func() error) error

// A replica is a server whose calls to the bucket a test can hold up or fail.
type replica struct {
	*servertest.Server
	t      *testing.T
	bucket *blobtest.Memory
	hook   atomic.Pointer[hook]
}

func startReplica(t *testing.T, bucket *blobtest.Memory, opts servertest.Options) *replica {
	r := &replica{t: t, bucket: bucket}
	opts.Bucket = blobtest.Intercept(bucket, func(_ context.Context, op, name string, call func() error) error {
		if h := r.hook.Load(); h != nil {
			return (*h)(op, name, call)
		}
		return call()
	})
	r.Server = servertest.Start(t, opts)
	return r
}

func newReplica(t *testing.T) *replica {
	return startReplica(t, blobtest.NewMemory(), servertest.Options{})
}

func (r *replica) intercept(h hook) { r.hook.Store(&h) }

// holdUp stops the first such call before it is made. reached is closed when it is, and resume lets it go on.
func (r *replica) holdUp(op, part string) (reached chan struct{}, resume func()) {
	reached = make(chan struct{})
	resumed := make(chan struct{})
	var first atomic.Bool
	r.intercept(func(o, name string, call func() error) error {
		if o == op && strings.Contains(name, part) && first.CompareAndSwap(false, true) {
			close(reached)
			<-resumed
		}
		return call()
	})
	resume = sync.OnceFunc(func() { close(resumed) })
	r.t.Cleanup(resume)
	return reached, resume
}

// claims returns the claims in the bucket, once the replica has finished removing them.
func (r *replica) claims() []string {
	r.Wait()
	return slices.DeleteFunc(r.bucket.Keys(), func(key string) bool { return !strings.Contains(key, "/claims/") })
}

// A caller sends requests to one replica.
type caller struct {
	*replica
	token string
}

func (r *replica) admin() caller { return caller{r, r.Token} }

// job returns one of the jobs that share a subject.
func (r *replica) job(subject, id string, perms ...auth.Permission) caller {
	return caller{r, r.JobToken("team", subject, auth.Job{ID: id, Actor: "octocat", Repository: "acme/infra"}, perms...)}
}

// send returns the status and the answer; headers are names and values in turn.
func (c caller) send(method, path string, body io.Reader, headers ...string) (int, string) {
	req, err := http.NewRequest(method, c.URL+at(path), body)
	if err != nil {
		return 0, err.Error()
	}
	req.Header.Set("Authorization", c.token)
	for pair := range slices.Chunk(headers, 2) {
		req.Header.Add(pair[0], pair[1])
	}
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0, err.Error()
	}
	defer res.Body.Close()
	text, _ := io.ReadAll(res.Body)
	return res.StatusCode, string(text)
}

// start sends a PUT, and delivers its status.
func (c caller) start(path, body string, headers ...string) chan int {
	done := make(chan int, 1)
	go func() {
		status, _ := c.send("PUT", path, strings.NewReader(body), headers...)
		done <- status
	}()
	return done
}

func (c caller) want(status int, piece, method, path, body string, headers ...string) string {
	c.t.Helper()
	got, text := c.send(method, path, strings.NewReader(body), headers...)
	if got != status || !strings.Contains(text, piece) {
		c.t.Errorf("%s %s %.80s: got %d %.300s, want %d with %q", method, path, body, got, text, status, piece)
	}
	return text
}

func (c caller) put(path, body string, headers ...string) string {
	c.t.Helper()
	return c.want(http.StatusOK, "", "PUT", path, body, headers...)
}

// refused also checks that the bucket's keys are as they were.
func (c caller) refused(why, method, path, body string) {
	c.t.Helper()
	c.Wait()
	before := c.bucket.Keys()
	c.want(http.StatusForbidden, why, method, path, body)
	if after := c.bucket.Keys(); !slices.Equal(before, after) {
		c.t.Errorf("the refused %s %s changed the bucket from %q to %q", method, path, before, after)
	}
}

func (r *replica) record(attempt string) (record api.Record) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.admin().want(200, "", "GET", attempt+"/record", "")), &record); err != nil {
		r.t.Fatal(err)
	}
	return record
}
