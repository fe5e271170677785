package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/blob/blobtest"
)

var top blob.Prefix

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, dir string) *Bucket {
	t.Helper()
	b, err := Open(dir)
	ok(t, err)
	t.Cleanup(func() { b.Close() })
	return b
}

func count(t *testing.T, dir string) int {
	t.Helper()
	entries, err := os.ReadDir(dir)
	ok(t, err)
	return len(entries)
}

func TestFilesArePlainAndPrivate(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "data")
	b := open(t, dir)
	ok(t, b.Put(t.Context(), top.Key("a", "b"), blob.BytesBody([]byte("body")), "meta"))
	for name, want := range map[string]fs.FileMode{".": 0o700, "a": 0o700, "a/b": 0o600} {
		info, err := os.Stat(filepath.Join(dir, name))
		ok(t, err)
		if info.Mode().Perm() != want {
			t.Errorf("%s has mode %v, want %v", name, info.Mode(), want)
		}
	}
	data, err := os.ReadFile(filepath.Join(dir, "a", "b"))
	ok(t, err)
	ok(t, os.WriteFile(filepath.Join(dir, "copy"), data, 0o600))
	if got, info, err := blobtest.Read(t.Context(), b, top.Key("copy")); err != nil || string(got) != "body" || info.Meta != "" {
		t.Errorf("a plain copy reads as %q, %+v, %v", got, info, err)
	}
	if _, err := b.Stat(t.Context(), top.Key("copy").Slashed()); !errors.Is(err, blob.ErrNotFound) {
		t.Errorf("slashed Stat = %v", err)
	}
}

func TestLinksDoNotLeadOut(t *testing.T) {
	dir, outside := t.TempDir(), t.TempDir()
	ok(t, os.WriteFile(filepath.Join(outside, "file"), nil, 0o600))
	ok(t, os.Symlink(outside, filepath.Join(dir, "link")))
	for op, call := range blobtest.EveryCall(open(t, dir), top.Sub("link"), "file") {
		if err := call(t.Context()); !errors.Is(err, blob.ErrRejected) {
			t.Errorf("%s = %v, want ErrRejected", op, err)
		}
	}
}

func TestOpenSweepsOnlyDeadWriters(t *testing.T) {
	dir := t.TempDir()
	b := open(t, dir)
	live, err := b.createTemp()
	ok(t, err)
	defer live.close()
	ok(t, os.WriteFile(filepath.Join(dir, tempDir, "dead"), []byte("half"), 0o600))
	if page, err := b.List(t.Context(), blob.Query{}); err != nil || len(page.Entries) != 0 {
		t.Errorf("temporary files are listed: %+v, %v", page, err)
	}
	open(t, dir)
	ok(t, b.publish(live, "survivor"))
	if n := count(t, filepath.Join(dir, tempDir)); n != 0 {
		t.Errorf("%d temporary files are left", n)
	}
}

type failingReader struct{ err error }

func (f failingReader) ReadAt([]byte, int64) (int, error) { return 0, f.err }

// The errors come from the body, since a test cannot fill or remount a disk.
func TestFailedWritesAreNamedAndLeaveNothing(t *testing.T) {
	dir := t.TempDir()
	b := open(t, dir)
	for errno, want := range map[unix.Errno]error{unix.ENOSPC: blob.ErrFull, unix.EDQUOT: blob.ErrFull, unix.EACCES: blob.ErrDenied, unix.EROFS: blob.ErrDenied} {
		err := b.Put(t.Context(), top.Key("a"), blob.Body{Data: failingReader{errno}, Size: 1}, "")
		if !errors.Is(err, want) || count(t, filepath.Join(dir, tempDir)) != 0 || count(t, dir) != 1 {
			t.Errorf("%v: Put = %v, want %v and no file", errno, err, want)
		}
	}
}

func TestPruningBesidePuts(t *testing.T) {
	dir := t.TempDir()
	buckets := []*Bucket{open(t, dir), open(t, dir)}
	var g errgroup.Group
	for worker := range 4 {
		g.Go(func() error {
			calls := blobtest.EveryCall(buckets[worker%2], top.Sub("layers", "ns", "layer", "run"), fmt.Sprint(worker))
			for range 50 {
				for _, op := range []string{"put", "list", "get", "delete"} {
					if err := calls[op](t.Context()); err != nil {
						return fmt.Errorf("%s: %w", op, err)
					}
				}
			}
			return nil
		})
	}
	ok(t, g.Wait())
	if _, err := os.Stat(filepath.Join(dir, "layers")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("empty directories are left: %v", err)
	}
}

func TestLargeDirectoryIsNeverListedStale(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	b := open(t, dir)
	for i := range largeDir {
		ok(t, os.WriteFile(filepath.Join(dir, fmt.Sprint("f", i)), nil, 0o600))
	}
	time.Sleep(settleTime + 50*time.Millisecond)
	first := func(want string) {
		t.Helper()
		if page, err := b.List(t.Context(), blob.Query{Limit: 1}); err != nil || page.Entries[0].Name != want {
			t.Errorf("listed %+v, %v; want %s", page, err, want)
		}
	}
	first("f0")
	if n := b.listings.EstimatedSize(); n != 1 {
		t.Errorf("%d directories are cached, want 1", n)
	}
	ok(t, b.Put(t.Context(), top.Key("a"), blob.BytesBody(nil), ""))
	first("a")
}

// BenchmarkWalk should report about the same time per object at both sizes.
func BenchmarkWalk(b *testing.B) {
	for _, size := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			dir := b.TempDir()
			bucket := open(b, dir)
			for i := range size {
				run := filepath.Join(dir, fmt.Sprint("run-", i))
				ok(b, errors.Join(os.Mkdir(run, 0o700), os.WriteFile(filepath.Join(run, "log"), nil, 0o600)))
			}
			time.Sleep(settleTime)
			for b.Loop() {
				for _, err := range blob.Walk(b.Context(), bucket, blob.Query{}) {
					ok(b, err)
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*size), "ns/object")
		})
	}
}
