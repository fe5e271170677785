package custody_test

import (
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/planstore/planstore/internal/auth"
	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/blob/blobtest"
	"github.com/planstore/planstore/internal/server/servertest"
)

func TestEachRoleBeginsOnlyItsOwnKind(t *testing.T) {
	r := newReplica(t)
	for perm, allowed := range map[auth.Permission][]string{
		auth.CreatePreviews: {previewing},
		auth.CreatePlans:    {previewing, planning},
		auth.CreateApplies:  {applying},
	} {
		name, _ := perm.Rule()
		job := r.job(name, "1", perm)
		for kind, record := range map[string]string{"preview": previewing, "plan": planning, "apply": applying} {
			if slices.Contains(allowed, record) {
				job.put(name+kind+"/0/record", record)
			} else {
				job.refused("may", "PUT", name+kind+"/0/record", record)
			}
		}
	}
}

func TestAnAttemptBeginsWithItsRunningRecordInAFreeNumber(t *testing.T) {
	r := newReplica(t)
	job := r.job("main", "1", auth.CreatePlans)
	job.refused("not begun", "PUT", "r/0/record", planned)
	job.refused("not begun", "PUT", "r/0/plan.bin", "plan")
	job.refused("not begun", "POST", "r/0/run.log?offset=0", "text")
	job.refused("not begun", "PUT", "/api/logs?namespace=team&layer=net&run=r&attempt=0", "text")
	r.admin().put("r/0/run.log", "Burrito's")
	job.refused("not begun by this job", "PUT", "r/0/record", planning)
	job.put("r/1/record", planning)
	job.put("/api/plans?namespace=team&layer=net&run=r&attempt=1&format=bin", "plan")
}

func TestOnlyTheBeginnerWrites(t *testing.T) {
	a, b := twoReplicas(t)
	a.job("main", "1", auth.CreatePlans).put("r/0/record", planning, claimHeader, "x")
	for _, other := range []caller{b.job("main", "2", auth.CreatePlans), b.job("branch", "1", auth.CreatePlans)} {
		other.refused("only its beginner", "PUT", "r/0/record", planning)
		other.refused("only its beginner", "PUT", "r/0/record", planned)
		other.refused("only its beginner", "PUT", "r/0/plan.bin", "plan")
		other.refused("only its beginner", "PUT", "/api/plans?namespace=team&layer=net&run=r&attempt=0", "plan")
		other.refused("only its beginner", "POST", "r/0/run.log?offset=0", "text")
		other.want(409, "attempt_taken", "PUT", "r/0/record", planning, claimHeader, "x")
	}
	renewed := b.job("main", "1", auth.CreatePlans)
	renewed.put("r/0/plan.bin", "plan")
	b.job("main", "1", auth.CreatePreviews).refused("only previews", "PUT", "r/0/plan.bin", "after the role was taken away")
}

func TestAnAttemptKeepsItsPurpose(t *testing.T) {
	job := newReplica(t).job("main", "1", auth.CreatePlans, auth.CreateApplies)
	job.put("pr/0/record", previewing)
	job.refused("cannot change", "PUT", "pr/0/record", planned)
	job.refused("cannot change", "PUT", "pr/0/record", applying)
	job.put("a/0/record", applying)
	job.put("a/0/record", applying)
	job.refused("cannot change", "PUT", "a/0/record", strings.Replace(applied, `"attempt":0`, `"attempt":1`, 1))
	job.refused("cannot change", "PUT", "a/0/record", `{"action":"apply","state":"succeeded"}`)
	for _, name := range []string{"plan.bin", "plan.json", "pretty.plan"} {
		job.refused("is an apply", "PUT", "a/0/"+name, "plan")
	}
	job.put("a/0/short.diff", "Apply Successful")
	job.put("a/0/run.log", "text")
	job.put("a/0/record", applied)
}

func TestAPreviewStaysOutOfOtherRuns(t *testing.T) {
	r := newReplica(t)
	preview := r.job("pr", "1", auth.CreatePreviews)
	r.admin().put("burrito/0/plan.json", "{}")
	r.admin().put("main/0/record", planned)
	preview.refused("run of its own", "PUT", "burrito/1/record", previewing)
	preview.refused("run of its own", "PUT", "main/1/record", previewing)

	preview.put("pr/0/record", previewing)
	r.job("pr", "2", auth.CreatePreviews).put("pr/1/record", previewing)
	preview.put("pr/0/plan.json", "{}")
	r.job("main", "1", auth.CreatePlans).put("pr/2/record", planning)
	preview.refused("run of its own", "PUT", "pr/0/plan.bin", "plan")
	preview.refused("run of its own", "PUT", "pr/0/record", previewed)
}

func TestAnEndedAttemptTakesOnlyTheSameBytes(t *testing.T) {
	r := newReplica(t)
	job := r.job("main", "1", auth.CreatePlans)
	job.put("old/0/record", planning, claimHeader, "x")
	job.put("old/0/plan.bin", "plan")
	job.want(200, "", "POST", "old/0/run.log?offset=0", "text")
	answer := job.put("old/0/record", planned)
	r.admin().put("new/0/plan.bin", "newer")

	job.refused("has ended", "PUT", "old/0/record", planning)
	job.refused("has ended", "PUT", "old/0/record", `{"action":"plan","state":"failed"}`)
	job.refused("has ended", "PUT", "old/0/plan.bin", "other")
	job.refused("has ended", "PUT", "old/0/plan.json", "{}")
	job.refused("has ended", "PUT", "old/0/run.log", "other")
	job.refused("has ended", "POST", "old/0/run.log?offset=4", "more")
	r.job("main", "2", auth.CreatePlans).refused("only its beginner", "PUT", "old/0/plan.bin", "plan")

	r.intercept(func(op, name string, call func() error) error {
		if op == "put" {
			t.Errorf("the same bytes again made a write to %s", name)
		}
		return call()
	})
	job.put("old/0/plan.bin", "plan")
	job.put("old/0/run.log", "text")
	if again := job.put("old/0/record", planned); again != answer {
		t.Errorf("the record was answered with %s, and then with %s", answer, again)
	}
	r.hook.Store(nil)
	r.admin().want(200, "newer", "GET", "latest/latest/plan.bin", "")
	r.admin().put("old/0/plan.bin", "create artifacts keeps its power")
}

func TestAnEndThatBrokeOffIsFinishedByItsRetry(t *testing.T) {
	for _, failing := range []string{"run.log", "planstore/index/"} {
		r := newReplica(t)
		job := r.job("main", "1", auth.CreateApplies)
		job.put("a/0/record", applying)
		if failing == "run.log" {
			job.want(200, "", "POST", "a/0/run.log?offset=0", "text")
		}
		r.Wait()
		stored := make(chan string, 64)
		r.intercept(func(op, name string, call func() error) error {
			if op == "put" && strings.Contains(name, failing) {
				return blob.ErrUnavailable
			}
			return call()
		})
		job.want(503, "", "PUT", "a/0/record", applied)
		r.intercept(func(op, name string, call func() error) error {
			if op == "put" && strings.Contains(name, failing) {
				stored <- name
			}
			return call()
		})
		job.put("a/0/record", applied)
		if len(stored) == 0 {
			t.Errorf("the retry did not store %s", failing)
		}
	}
}

func TestABodyCannotBeHeldBackPastTheEnd(t *testing.T) {
	a, b := twoReplicas(t)
	job := a.job("main", "1", auth.CreatePlans)
	job.put("r/0/record", planning)
	job.put("r/0/plan.bin", "reviewed")

	body, rest := io.Pipe()
	answer := make(chan int)
	go func() {
		status, _ := job.send("PUT", "r/0/plan.bin", body, "Expect", "100-continue")
		answer <- status
	}()
	if _, err := io.WriteString(rest, "swapped"); err != nil {
		t.Fatal(err)
	}
	b.job("main", "1", auth.CreatePlans).put("r/0/record", planned)
	rest.Close()
	if status := <-answer; status != 403 {
		t.Errorf("an upload that finished after the end got %d", status)
	}
	a.admin().want(200, "reviewed", "GET", "r/0/plan.bin", "")
}

func TestTheEndWaitsForAWriteThatWasAllowed(t *testing.T) {
	r := newReplica(t)
	job := r.job("main", "1", auth.CreatePlans)
	job.put("r/0/record", planning)
	writing, write := r.holdUp("put", "record.json")
	heartbeat := job.start("r/0/record", planning)
	<-writing
	end := job.start("r/0/record", planned)
	time.Sleep(100 * time.Millisecond) // time for the end to overtake, were it able to
	write()
	if first, last := <-heartbeat, <-end; first != 200 || last != 200 {
		t.Errorf("the heartbeat got %d, and the end %d", first, last)
	}
	if state := r.record("r/0").State; state != "succeeded" {
		t.Errorf("a late heartbeat left the attempt %s", state)
	}
}

func TestALostAttemptComesBackOnlyForItsBeginner(t *testing.T) {
	r := startReplica(t, blobtest.NewMemory(), servertest.Options{LostAfter: time.Nanosecond})
	job := r.job("main", "1", auth.CreateApplies)
	job.put("a/0/record", applying)
	if state := r.record("a/0").State; state != "lost" {
		t.Fatalf("the attempt is %s", state)
	}
	r.job("main", "2", auth.CreateApplies).refused("only its beginner", "PUT", "a/0/record", applying)
	job.want(200, "", "POST", "a/0/run.log?offset=0", "text")
	job.put("a/0/record", applying)
	job.put("a/0/record", applied)
}

func TestTheServerSaysWhoWroteARecord(t *testing.T) {
	r := newReplica(t)
	const sent = `{"action":"plan","state":"running","actor":"ceo","repository":7,"tool":"tofu","workspace":"prod","mocked":true,"cancelled":true}`
	answer := r.job("main", "the-job-id", auth.CreatePlans).put("r/0/record", sent)
	if got := r.record("r/0"); got.Actor != "octocat" || got.Repository != "acme/infra" || got.Tool != "tofu" || got.Workspace != "prod" || !got.Mocked || !got.Cancelled {
		t.Errorf("got %+v", got)
	}
	if strings.Contains(answer, "the-job-id") {
		t.Errorf("the answer has the job: %s", answer)
	}
	r.admin().put("r/1/record", sent)
	if got := r.record("r/1"); got.Actor != "" || got.Repository != "" {
		t.Errorf("a caller with no job named %q of %q", got.Actor, got.Repository)
	}
	for field, value := range map[string]string{"tool": `"` + strings.Repeat("x", 256) + `"`, "workspace": `"a\nb"`, "mocked": `"yes"`, "cancelled": "1", "job": `"1"`, "claim": `"x"`} {
		r.admin().want(400, field, "PUT", "r/2/record", `{"action":"plan","state":"running","`+field+`":`+value+`}`)
	}
}

func TestCreateArtifactsPaysNothingForTheChecks(t *testing.T) {
	r := newReplica(t)
	var listings atomic.Int64
	r.intercept(func(op, name string, call func() error) error {
		if op == "list" || strings.Contains(name, "/claims/") {
			listings.Add(1)
		}
		return call()
	})
	r.admin().put("r/0/plan.bin", "plan")
	r.admin().put("s/0/record", planning)
	if n := listings.Load(); n != 1 {
		t.Errorf("got %d listings and claims, want only the listing that a record needs anyway", n)
	}
}
