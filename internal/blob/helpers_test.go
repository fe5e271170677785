package blob_test

import (
	"bytes"
	"testing"

	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/blob/blobtest"
)

var (
	folder = blob.Prefix{}.Sub("folder")
	object = folder.Key("object")
)

func put(t testing.TB, b blob.Bucket, key blob.Key, data []byte) {
	t.Helper()
	if err := b.Put(t.Context(), key, blob.BytesBody(data), ""); err != nil {
		t.Fatal(err)
	}
}

func holds(t testing.TB, b blob.Bucket, key blob.Key, want []byte) {
	t.Helper()
	got, _, err := blobtest.Read(t.Context(), b, key)
	if err != nil || !bytes.Equal(got, want) {
		t.Fatalf("%s holds %d bytes (%.20q), error %v; want %d bytes (%.20q)", key, len(got), got, err, len(want), want)
	}
}
