package history_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	. "github.com/planstore/planstore/internal/core/coretest"
	"github.com/planstore/planstore/internal/history"
)

// testdata/v1/bookkeeping lists a layer's index as the first release wrote it.
// Never regenerate it: it stands for users' buckets.
func TestStoredIndexStillOrdersHistory(t *testing.T) {
	w := NewWorld(t)
	w.HappenInBurrito("p1 a2 p3") // the objects' own times give another order
	for key := range strings.FieldsSeq(string(Must(os.ReadFile("testdata/v1/bookkeeping")))) {
		w.Plant(KeyOf(key), "")
	}
	w.WantHistory("p3 a2 p1")
	oldest := Must(w.Views.Run(t.Context(), history.Selector{Layer: w.Layer, Run: new(w.Run("p3"))}))
	if !oldest.Imported || !oldest.Time.Equal(time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)) {
		t.Errorf("got %+v", oldest)
	}
	if got, err := Latest(t.Context(), w.Core, w.Layer, artifact.ShortDiff); got != "diff of p1" {
		t.Errorf("latest is %q, %v", got, err)
	}
}
