package bucketcopy_test

import (
	"testing"

	"github.com/planstore/planstore/internal/blob/blobtest"
	"github.com/planstore/planstore/internal/bucketcopy"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/spool"
)

func TestMissingDigestsAreCounted(t *testing.T) {
	const record = "layers/team/net/r1/0/record.json"
	from := blobtest.NewMemory()
	counts := func(noDigest int64, lost bool) {
		t.Helper()
		to := blobtest.NewMemory()
		for _, opts := range []bucketcopy.Options{{DryRun: true}, {}, {}, {Repair: true}} {
			got, err := bucketcopy.Copy(t.Context(), from, to, spool.New(t.TempDir(), 1<<20), opts)
			if err != nil || got.NoDigest != noDigest || got.DigestsLost != lost {
				t.Errorf("got %+v and %v, want %d with no digest, lost: %v", got, err, noDigest, lost)
			}
		}
	}
	upload(t, from, plan, "plan", envelope.Format{}, monday)
	upload(t, from, record, "{}", envelope.Format{}, monday)
	putRaw(t, from, "planstore/index/team/net/0-complete", "", "")
	counts(0, false)

	putRaw(t, from, "/layers/team/net/burritos/0/plan.bin", "plan", "")
	counts(1, false)

	putRaw(t, from, plan, "plan", "")
	putRaw(t, from, record, "{}", "")
	counts(3, true)
}
