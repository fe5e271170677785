// Package e2e tests the built program from outside, against real stores and a
// real API server. It is one package so that each of those starts once.
package e2e

import (
	"flag"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/blob/blobtest"
	"github.com/planstore/planstore/internal/testenv"
	"github.com/planstore/planstore/internal/testenv/stores"
)

func TestMain(m *testing.M) {
	// These tests mostly wait for other processes. A -parallel flag still wins.
	if err := flag.Set("test.parallel", "6"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// patience bounds every wait. Only a failing test comes near it.
const patience = 2 * time.Minute

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// onEach runs test on a new bucket of each store, side by side.
func onEach(t *testing.T, names []string, test func(t *testing.T, store string, b *stores.Bucket)) {
	t.Parallel()
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, name, newBucket(t, name))
		})
	}
}

// clouds has one store for each SDK.
func clouds() []string { return []string{stores.MinIO, stores.GCS, stores.Azurite} }

// drivers has one store for each driver.
func drivers() []string { return append(clouds(), stores.Disk) }

func newBucket(t testing.TB, store string) *stores.Bucket {
	t.Helper()
	return stores.Shared(t, store).NewBucket(t)
}

// cluster returns the API server that all tests share.
func cluster(t testing.TB) *testenv.Kube {
	t.Helper()
	shared.Lock()
	defer shared.Unlock()
	if shared.kube == nil {
		shared.kube = testenv.StartKube(untilExit{t})
	}
	return shared.kube
}

var shared struct {
	sync.Mutex
	kube *testenv.Kube
}

// untilExit leaves a sandbox to end with the process.
type untilExit struct{ testing.TB }

func (untilExit) Cleanup(func()) {}

func sample(t testing.TB, name string) []byte {
	t.Helper()
	return readFile(t, filepath.Join(testenv.Root(t), "testdata", "sample-run", name))
}

func readFile(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

// tempFile writes a file that lasts until t ends.
func tempFile(t testing.TB, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// The functions below go straight to the bucket, as Burrito or a bucket tool would.

func keyOf(t testing.TB, path string) blob.Key {
	t.Helper()
	if path[0] == '/' {
		return keyOf(t, path[1:]).Slashed()
	}
	key, err := blob.Prefix{}.ParseKey(path)
	must(t, err)
	return key
}

func putRaw(t testing.TB, b *stores.Bucket, path string, data []byte, meta string) {
	t.Helper()
	must(t, b.Raw.Put(t.Context(), keyOf(t, path), blob.BytesBody(data), meta))
}

func getRaw(t testing.TB, b *stores.Bucket, path string) (data []byte, meta string) {
	t.Helper()
	data, info, err := blobtest.Read(t.Context(), b.Raw, keyOf(t, path))
	must(t, err)
	return data, info.Meta
}

func listRaw(t testing.TB, b *stores.Bucket, folder blob.Prefix) (paths []string) {
	t.Helper()
	for e, err := range blob.Walk(t.Context(), b.Raw, blob.Query{Prefix: folder}) {
		must(t, err)
		paths = append(paths, folder.String()+e.Name)
	}
	return paths
}
