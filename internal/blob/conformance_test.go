package blob_test

import (
	"strings"
	"testing"
	"time"

	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/blob/blobtest"
	"github.com/planstore/planstore/internal/testenv/stores"
)

func TestConformance(t *testing.T) {
	t.Run("memory", func(t *testing.T) {
		conforms(t, func(*testing.T) blobtest.Subject {
			return blobtest.Subject{Bucket: blobtest.NewMemory(), KeepsSlashes: true}
		})
	})
	for _, name := range stores.Names() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			store := stores.Shared(t, name)
			conforms(t, func(t *testing.T) blobtest.Subject {
				b := store.NewBucket(t)
				return blobtest.Subject{Bucket: b.Raw, Missing: store.MissingBucket(t).Raw, PutFolderMarker: b.PutFolderMarker, KeepsSlashes: b.KeepsSlashes}
			})
		})
	}
}

// conforms runs the suite on the bare driver, and again under a storage prefix.
func conforms(t *testing.T, fresh func(*testing.T) blobtest.Subject) {
	t.Run("bare", func(t *testing.T) { blobtest.Run(t, fresh(t)) })
	t.Run("prefixed", func(t *testing.T) {
		bare, root := fresh(t), blob.Prefix{}.Sub("team", "prod")
		neighbour := blob.Prefix{}.Key("team", "prod2", "object") // which the suite must never see
		put(t, bare.Bucket, neighbour, []byte("x"))

		s := bare
		s.Bucket = blob.WithPrefix(bare.Bucket, root)
		if bare.Missing != nil {
			s.Missing = blob.WithPrefix(bare.Missing, root)
			s.PutFolderMarker = func(t testing.TB, folder blob.Prefix) {
				bare.PutFolderMarker(t, root.Sub(strings.Split(strings.TrimSuffix(folder.String(), "/"), "/")...))
			}
		}
		blobtest.Run(t, s)
	})
}

func TestS3OnIPv6(t *testing.T) {
	t.Parallel()
	b := blob.WithRetries(stores.Start(t, stores.MinIOIPv6).NewBucket(t).Raw, time.Minute)
	put(t, b, object, []byte("over IPv6"))
	holds(t, b, object, []byte("over IPv6"))
}
