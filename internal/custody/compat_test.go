package custody_test

import (
	"os"
	"testing"

	"github.com/planstore/planstore/internal/auth"
	"github.com/planstore/planstore/internal/blob"
)

// testdata/v3/record.json names its beginner. Never regenerate it: it stands for users' buckets.
func TestAStoredRecordStillKnowsItsBeginner(t *testing.T) {
	r := newReplica(t)
	stored, err := os.ReadFile("testdata/v3/record.json")
	if err != nil {
		t.Fatal(err)
	}
	key := blob.Prefix{}.Sub("layers", "team", "net", "r", "0").Key("record.json")
	if err := r.bucket.Put(t.Context(), key, blob.BytesBody(stored), ""); err != nil {
		t.Fatal(err)
	}
	r.job("main", "2", auth.CreatePlans).refused("only its beginner", "PUT", "r/0/record", planning)
	r.job("main", "1", auth.CreatePlans).put("r/0/record", planning, claimHeader, "the-claim")
}
