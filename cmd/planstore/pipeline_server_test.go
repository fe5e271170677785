package main

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/planstore/planstore/internal/auth"
	"github.com/planstore/planstore/internal/server/servertest"
	"github.com/planstore/planstore/internal/testenv"
	"github.com/planstore/planstore/pkg/client"
)

// replaying writes a tool that replays a recorded plan, for tests that are about
// the server's side. Its apply makes the file "applied".
func (b *bench) replaying(sample string) {
	b.env = append(b.env, "SAMPLE="+filepath.Join(testenv.Root(b.t), "testdata", sample))
	b.write("tool", `#!/bin/sh
case $1 in
plan) echo planning; printf "plan $$" >"${2#-out=}" ;;
show) cat "$SAMPLE/plan.json" ;;
apply) echo applying; touch applied; [ ! -e slow ] || { `+untilGo+`; }; echo done ;;
esac`)
}

// withTool runs a command of planstore's with that tool.
func (b *bench) withTool(args ...string) *process {
	return b.planstore(append(args, "--tool", "./tool")...)
}

func TestJobsThatStartAtOnceGetAttemptsOfTheirOwn(t *testing.T) {
	t.Parallel()
	const jobs = 3
	b := newBench(t)
	b.replaying("sample-run")
	// Each has found attempt 0 free before any of them begins it.
	var arrived atomic.Int64
	together := make(chan struct{})
	release := sync.OnceFunc(func() { close(together) })
	defer time.AfterFunc(time.Minute, release).Stop()
	b.goAway(func(r *http.Request) bool {
		if r.Method == http.MethodPut && arrived.Add(1) == jobs {
			release()
		}
		if r.Method == http.MethodPut {
			<-together
		}
		return false
	})
	var started []*process
	for range jobs {
		started = append(started, b.withTool("plan", "team-a/app/p", "--json").start())
	}
	for _, p := range started {
		var result struct {
			Attempt int
			SHA256  string
		}
		if err := json.Unmarshal([]byte(p.exits(0).stdout.String()), &result); err != nil {
			t.Fatal(err)
		}
		stored := check(b.api.Stat(t.Context(), attemptOf("p").At("p", result.Attempt), client.PlanBin))
		if stored.SHA256 != result.SHA256 {
			t.Errorf("p/%d holds another job's plan", result.Attempt)
		}
	}
}

func TestARunningAttemptIsNotReplaced(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.replaying("sample-run")
	first := b.planstore("exec", "team-a/app/p/0", "--action", "plan", "--", "sh", "-c", "echo ready; "+untilGo).start().says("ready")
	b.withTool("plan", "team-a/app/p/0").exits(1).says("another job is running")
	b.withTool("push", "team-a/app/p", b.write("plan.bin", "saved")).exits(0).says("p/1/plan.bin")
	b.write("go", "")
	first.exits(0)
}

func TestAnotherApplySupersedesAPlan(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.replaying("sample-run")
	b.withTool("plan", "team-a/app/p").exits(0)
	other := b.script("by-hand", "echo ready; "+untilGo).start().says("ready")
	b.withTool("apply", "team-a/app/p", "--strict").exits(1).says("the apply by-hand/0 is running")
	b.write("go", "")
	other.exits(0)
	b.withTool("apply", "team-a/app/p", "--strict").exits(1).says("something else has been applied since")
	b.withTool("apply", "team-a/app/p", "--run", "a").exits(0).says("Warning: something else")

	// It stays applied when it is no longer the latest plan, nor its apply the last.
	b.withTool("plan", "team-a/app/q").exits(0)
	b.withTool("apply", "team-a/app/q", "--strict").exits(0)
	b.withTool("apply", "team-a/app/p").exits(1).says("applied already, by a/0")
}

// as has the bench's commands call with a token that has only these permissions,
// and those to get and list runs.
func (b *bench) as(perms ...auth.Permission) *bench {
	token := b.server.RoleToken("team-a", append(perms, auth.GetRuns, auth.ListRuns)...)
	b.env = append(slices.Clip(b.env), "PLANSTORE_TOKEN_FILE=", "PLANSTORE_TOKEN="+token)
	return b
}

func TestUnderTheNarrowRoles(t *testing.T) {
	t.Parallel()
	b := newBenchWith(t, servertest.Options{LostAfter: 3 * time.Second})
	b.replaying("sample-run")
	// Every write is stored, and its first answer lost.
	var answered sync.Map
	b.goAway(func(r *http.Request) bool {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		if _, again := answered.LoadOrStore(r.URL.String()+string(body), true); again || r.Method == http.MethodGet || r.Method == http.MethodHead {
			return false
		}
		b.server.ServeHTTP(httptest.NewRecorder(), r)
		return true
	})

	b.as(auth.CreatePreviews).withTool("plan", "team-a/app/pr", "--speculative").exits(0)
	b.withTool("plan", "team-a/app/p").exits(1)
	b.as(auth.CreatePlans).write("plan.bin", "saved")
	b.withTool("push", "team-a/app/p", "plan.bin", "--log", "plan.bin").exits(0).says("p/0/run.log")
	b.withTool("push", "team-a/app/p", "plan.bin").exits(0).says("p/1/plan.bin")
	b.withTool("push", "team-a/app/p/1", "plan.bin").exits(1)
	b.planstore("exec", "team-a/app/e", "--action", "plan", "--", "sh", "-c", `echo "[$PLANSTORE_TOKEN]"`).exits(0).says("[]")
	b.withTool("plan", "team-a/app/p").exits(0).says("p/2 succeeded")

	b.write("slow", "")
	p := b.as(auth.CreateApplies, auth.GetArtifacts).withTool("apply", "team-a/app/p", "--run", "a", "--strict").start()
	b.await("the silent apply to read as lost", func() bool { return b.record("a").State == client.Lost })
	b.write("go", "")
	p.exits(0)
	b.wantRecord("a", client.Succeeded, 0)
	if b.log("a") != "applying\ndone\n" || strings.Contains(p.stderr.String(), "ERROR") {
		t.Errorf("the log is %q, after\n%s", b.log("a"), &p.stderr)
	}
}

// firstRecords stands in for the first server that kept records: it refuses the
// fields and routes that came later, in that server's words.
func firstRecords(next http.Handler) http.Handler {
	newerField := regexp.MustCompile(`"(tool|workspace|mocked|cancelled)":`)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		r.Header.Del("Planstore-Claim")
		problem := client.Problem{Status: http.StatusBadRequest, Code: client.CodeInvalid}
		switch name := path.Base(r.URL.Path); {
		case name == "record" && newerField.Match(body):
			problem.Detail = "a record has no field " + strconv.Quote(string(newerField.FindSubmatch(body)[1]))
		case name == "approval":
			problem.Detail = `invalid artifact "approval"`
		case name == "timeline":
			problem = client.Problem{Status: http.StatusNotFound, Code: client.CodeNoRoute}
		case name == "diff":
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, `{"same":true}`)
			return
		default:
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/problem+json")
		w.WriteHeader(problem.Status)
		_ = json.NewEncoder(w).Encode(problem)
	})
}

func TestWithAnOlderServer(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.replaying("sample-run")
	older := httptest.NewServer(firstRecords(b.server))
	defer older.Close()
	b.env = append(b.env, "PLANSTORE_SERVER="+older.URL)

	b.withTool("plan", "team-a/app/p1").exits(0).says("too old to record the tool")
	b.withTool("plan", "team-a/app/p2", "-o", "result").exits(0)
	if record := b.wantRecord("p2", client.Succeeded, 0); record.Tool != "" || strings.Contains(b.read("result"), "approval") {
		t.Errorf("the record is %+v, and the result %q", record, b.read("result"))
	}
	b.withTool("apply", "team-a/app/p1", "--strict").exits(1).says("not the layer's latest plan")
	b.withTool("apply", "team-a/app/p2", "--same-as", "p1").exits(1).says("too old to compare")
	b.withTool("apply", "team-a/app/p2", "--strict").exits(0).says("could not check whether an earlier one").says("workspace could not be checked")
	b.withTool("apply", "team-a/app/p2").exits(1).says("applied already")
	b.planstore("approve", "team-a/app/p2", "--yes").exits(1).says("too old to keep approvals")
}
