package custody_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/planstore/planstore/internal/approval"
	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/auth"
	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/blob/blobtest"
	"github.com/planstore/planstore/internal/server/servertest"
)

func twoReplicas(t *testing.T) (a, b *replica) {
	a = newReplica(t)
	return a, startReplica(t, a.bucket, servertest.Options{})
}

func TestOneOfManyBeginnersWins(t *testing.T) {
	a, b := twoReplicas(t)
	for round := range 20 {
		attempt := fmt.Sprintf("r%d/0", round)
		narrow := round%2 == 0
		var answers []chan int
		for i, r := range []*replica{a, b, a, b, a, b} {
			record := fmt.Sprintf(`{"action":"plan","state":"running","commit":"%d"}`, i)
			if narrow {
				answers = append(answers, r.job("main", fmt.Sprint(i), auth.CreatePlans).start(attempt+"/record", record))
			} else {
				answers = append(answers, r.admin().start(attempt+"/record", record, claimHeader, fmt.Sprint(i)))
			}
		}
		var winners []string
		for i, answer := range answers {
			switch status := <-answer; {
			case status == 200:
				winners = append(winners, fmt.Sprint(i))
			case status != map[bool]int{true: 403, false: 409}[narrow]:
				t.Errorf("%s: a loser got %d", attempt, status)
			}
		}
		if stored := a.record(attempt).Commit; !slices.Equal(winners, []string{stored}) {
			t.Errorf("%s: runners %q were told that they had begun it, and the record is of %s", attempt, winners, stored)
		}
	}
	b.Wait()
	if left := a.claims(); len(left) > 0 {
		t.Errorf("claims are left: %q", left)
	}
}

func TestOnlyTheWinnerMayTryAgain(t *testing.T) {
	a, b := twoReplicas(t)
	a.admin().put("r/0/record", planning, claimHeader, "mine")
	started := a.record("r/0").Started
	a.admin().put("r/0/record", planning)
	b.admin().put("r/0/record", planning, claimHeader, "mine")
	if again := a.record("r/0").Started; !again.Equal(started) {
		t.Errorf("a retry moved the start from %s to %s", started, again)
	}
	b.admin().want(409, "attempt_taken", "PUT", "r/0/record", planning, claimHeader, "theirs")
	b.job("main", "1", auth.CreateArtifacts).want(409, "attempt_taken", "PUT", "r/0/record", planning, claimHeader, "mine")
	a.admin().put("r/0/record", planned)
	b.admin().want(409, "attempt_taken", "PUT", "r/0/record", planning, claimHeader, "mine")

	a.admin().put("r/1/short.diff", "no record")
	a.admin().want(409, "attempt_taken", "PUT", "r/1/record", planning, claimHeader, "mine")
	a.admin().want(400, "running", "PUT", "r/2/record", planned, claimHeader, "mine")
	a.admin().want(400, "once", "PUT", "r/2/record", planning, claimHeader, strings.Repeat("x", 129))
	a.admin().want(400, "once", "PUT", "r/2/record", planning, claimHeader, "a", claimHeader, "b")

	a.Wait()
	b.Wait()
	a.admin().want(204, "", "DELETE", runs+"r", "")
	b.admin().put("r/0/record", planning, claimHeader, "the name comes round again")
}

// The rival lists the run before the winner's record is there, and the claims after.
func TestTheWinnersClaimOutlastsASlowRival(t *testing.T) {
	a, b := twoReplicas(t)
	writing, write := a.holdUp("put", "record.json")
	winner := a.admin().start("r/0/record", planning, claimHeader, "a")
	<-writing

	listedRun, listClaims := make(chan struct{}, 64), make(chan struct{})
	b.intercept(func(op, name string, call func() error) error {
		if op == "list" && strings.Contains(name, "/claims/") {
			<-listClaims
		} else if op == "list" {
			defer func() { listedRun <- struct{}{} }()
		}
		return call()
	})
	rival := b.admin().start("r/0/record", planning, claimHeader, "b")
	<-listedRun
	write()
	won := <-winner
	time.Sleep(100 * time.Millisecond) // time for the winner to remove its claim, were it to
	close(listClaims)
	if lost := <-rival; won != 200 || lost != 409 {
		t.Errorf("the winner got %d, and the rival %d", won, lost)
	}
}

func TestABeginnerThatDiesBeforeItsRecord(t *testing.T) {
	a, b := twoReplicas(t)
	a.intercept(func(op, name string, call func() error) error {
		if strings.HasSuffix(name, "record.json") {
			return blob.ErrUnavailable
		}
		return call()
	})
	a.admin().want(503, "", "PUT", "r/0/record", planning, claimHeader, "a")
	b.admin().want(409, "beginning", "PUT", "r/0/record", planning, claimHeader, "b")
	b.admin().put("r/1/record", planning, claimHeader, "b")
	b.admin().put("r/0/record", planning, claimHeader, "a")
	if left := b.claims(); len(left) > 0 {
		t.Errorf("claims are left: %q", left)
	}
}

func TestAnOldClaimLapses(t *testing.T) {
	r := newReplica(t)
	ns, _ := artifact.ParseNamespace("team")
	layer, _ := ns.Layer("net")
	run, _ := layer.Run("r")
	old := artifact.Claim{Run: run, UnixNano: time.Now().Add(-3 * time.Minute).UnixNano(), Owner: "dead"}
	if err := r.bucket.Put(t.Context(), old.Key(), blob.BytesBody(nil), ""); err != nil {
		t.Fatal(err)
	}
	r.admin().want(200, `"items":[]`, "GET", "/v1/namespaces", "")
	for _, job := range []string{"verify", "rewrite", "gc"} {
		if out := r.admin().want(200, `"result"`, "POST", "/v1/maintenance/"+job, ""); strings.Contains(out, "claims") {
			t.Errorf("%s stumbled on a claim: %s", job, out)
		}
	}
	r.admin().put("r/0/record", planning, claimHeader, "new")
	if left := r.claims(); len(left) > 0 {
		t.Errorf("claims are left: %q", left)
	}
}

func TestABeginnerThatIsDeclinedFreesItsNumber(t *testing.T) {
	rule := approval.Rule{Layers: []string{"*/*"}, When: approval.Destroys, Approvals: 1, Expires: approval.DefaultExpires}
	r := startReplica(t, blobtest.NewMemory(), servertest.Options{Protect: approval.Rules{rule}})
	r.admin().want(409, "not_approved", "PUT", "r/0/record", `{"action":"apply","state":"running"}`, claimHeader, "a")
	r.admin().put("r/0/record", planning, claimHeader, "b")
}
