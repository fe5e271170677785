package object_test

import (
	"crypto/sha256"
	"errors"
	"testing"

	"github.com/planstore/planstore/internal/artifact"
	. "github.com/planstore/planstore/internal/core/coretest"
	"github.com/planstore/planstore/internal/object"
)

func TestAnUploadThatIsNotItsDigestStoresNothing(t *testing.T) {
	w := NewWorld(t)
	id, up := w.ID("r", 0, artifact.PlanBin), Upload("sent")
	up.SHA256 = make([]byte, sha256.Size)
	if _, err := w.Objects.Put(t.Context(), id.Key(), up, w.Now()); !errors.Is(err, object.ErrDigestMismatch) {
		t.Errorf("the put gives %v", err)
	}
	if _, err := w.Objects.Open(t.Context(), id); !errors.Is(err, object.ErrNotFound) {
		t.Errorf("the get gives %v", err)
	}
}

func TestWhatIsDerivedInClearIsNotUsedOnceArtifactsAreEncrypted(t *testing.T) {
	w := NewWorld(t)
	key := w.Run("r").SummaryKey(0)
	Must(w.Objects.Put(t.Context(), key, Upload("derived"), w.Now()))
	if text, err := ReadAll(w.Objects.OpenDerived(t.Context(), key), nil); text != "derived" {
		t.Errorf("in clear it is %q, %v", text, err)
	}
	if w.Replica(Sealed, nil).Objects.OpenDerived(t.Context(), key) != nil {
		t.Error("a replica that encrypts uses it")
	}
}
