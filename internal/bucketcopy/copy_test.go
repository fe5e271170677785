package bucketcopy_test

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/blob/blobtest"
	"github.com/planstore/planstore/internal/bucketcopy"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/spool"
	"github.com/planstore/planstore/internal/testenv/stores"
)

const plan = "layers/team/net/r1/0/plan.bin"

var (
	monday  = time.Date(2026, 1, 5, 0, 0, 0, 6, time.UTC)
	tuesday = monday.AddDate(0, 0, 1)
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func keyOf(name string) blob.Key {
	key := blob.Prefix{}.Key(strings.Split(strings.TrimPrefix(name, "/"), "/")...)
	if strings.HasPrefix(name, "/") {
		return key.Slashed()
	}
	return key
}

func putRaw(t *testing.T, b blob.Bucket, name, data, meta string) {
	t.Helper()
	must(t, b.Put(t.Context(), keyOf(name), blob.BytesBody([]byte(data)), meta))
}

// upload stores an object as the server would.
func upload(t *testing.T, b blob.Bucket, name, data string, format envelope.Format, at time.Time) {
	t.Helper()
	codec, err := envelope.New(envelope.Config{Write: format, Passphrase: "secret"})
	must(t, err)
	var stored strings.Builder
	encoded, err := codec.Encode(&stored, strings.NewReader(data), keyOf(name))
	must(t, err)
	putRaw(t, b, name, stored.String(), encoded.Meta(at))
}

func read(t *testing.T, b blob.Bucket, name string) (string, blob.Info) {
	t.Helper()
	data, info, err := blobtest.Read(t.Context(), b, keyOf(name))
	must(t, err)
	return string(data), info
}

func holds(t *testing.T, b blob.Bucket, name, want string) {
	t.Helper()
	if got, _ := read(t, b, name); got != want {
		t.Errorf("%s holds %.40q, want %.40q", name, got, want)
	}
}

func flipABit(t *testing.T, b blob.Bucket, name string) {
	data, info := read(t, b, name)
	flipped := []byte(data)
	flipped[len(flipped)/2] ^= 1
	putRaw(t, b, name, string(flipped), info.Meta)
}

// copies checks the totals of a copy, apart from its bytes and digests, and returns its notices.
func copies(t *testing.T, from, to blob.Bucket, opts bucketcopy.Options, want bucketcopy.Totals) (notices string) {
	t.Helper()
	opts.Report = func(_ bucketcopy.Totals, n *bucketcopy.Notice) {
		if n != nil {
			notices += n.Path + ": " + n.Reason + "\n"
		}
	}
	got, err := bucketcopy.Copy(t.Context(), from, to, spool.New(t.TempDir(), 1<<30), opts)
	got.Bytes = 0
	got.NoDigest = 0
	if err != nil || got != want {
		t.Errorf("copied %+v, %v; want %+v\n%s", got, err, want, notices)
	}
	return notices
}

func TestEveryPairOfDrivers(t *testing.T) {
	drivers := []string{stores.Disk, stores.MinIO, stores.GCS, stores.Azurite}
	fresh := func(t *testing.T, store string) blob.Bucket {
		return blob.WithPrefix(blob.WithRetries(stores.Shared(t, store).NewBucket(t).Raw, time.Minute), blob.Prefix{}.Sub("prod"))
	}
	for _, source := range drivers {
		for _, destination := range drivers {
			t.Run(source+" to "+destination, func(t *testing.T) {
				from, to := fresh(t, source), fresh(t, destination)
				upload(t, from, plan, string(blobtest.Noise(1, spool.SmallBody+1)), envelope.Format{}, monday)
				upload(t, from, "layers/team/net/r1/0/record.json", "{}", envelope.Format{Compressed: true}, monday)
				upload(t, from, "layers/team/net/r1/0/live/0-5", "piece", envelope.Format{Cipher: envelope.Burrito}, monday)
				putRaw(t, from, "repositories/team/infra/feature/a+b 100%/abc.gitbundle", "Burrito wrote this", "")
				const epoch = "planstore/index/team/net/0-complete"
				putRaw(t, from, epoch, "", "")
				putRaw(t, from, "notes.txt", "somebody's own", "")

				copies(t, from, to, bucketcopy.Options{DryRun: true}, bucketcopy.Totals{DryRun: true, Copied: 6})
				copies(t, from, to, bucketcopy.Options{}, bucketcopy.Totals{Copied: 6})
				for e, err := range blob.Walk(t.Context(), from, blob.Query{}) {
					must(t, err)
					want, original := read(t, from, e.Name)
					original.ModTime = e.ModTime
					got, copied := read(t, to, e.Name)
					if e.Name == epoch {
						if got == want {
							t.Error("the layer has no new epoch in the destination")
						}
					} else if got != want || copied.Meta != cmp.Or(original.Meta, copied.Meta) || copied.Described() != original.Described() ||
						!envelope.Written(copied).Equal(envelope.Written(original)) {
						t.Errorf("%s: the copy is %+v, and the original %+v", e.Name, copied, original)
					}
				}
				upload(t, from, "layers/team/net/r2/0/run.log", "new", envelope.Format{}, tuesday)
				copies(t, from, to, bucketcopy.Options{}, bucketcopy.Totals{Copied: 1, Unchanged: 6})
				copies(t, to, from, bucketcopy.Options{Repair: true}, bucketcopy.Totals{Unchanged: 7})
			})
		}
	}
}

func TestKeysWithALeadingSlash(t *testing.T) {
	for _, root := range []blob.Prefix{{}, blob.Prefix{}.Sub("prod")} {
		from, to := blob.WithPrefix(blobtest.NewMemory(), root), blobtest.NewMemory()
		putRaw(t, from, "/"+plan, "hidden", "")
		putRaw(t, from, plan, "counts", "")
		putRaw(t, from, "/repositories/team/infra/main/abc.gitbundle", "old", "")
		copies(t, from, to, bucketcopy.Options{}, bucketcopy.Totals{Copied: 2})
		copies(t, from, to, bucketcopy.Options{}, bucketcopy.Totals{Unchanged: 2})
		holds(t, to, plan, "counts")
		holds(t, to, "repositories/team/infra/main/abc.gitbundle", "old")
	}
	// SeaweedFS lists its ordinary keys under a slashed prefix too.
	from := stores.Shared(t, stores.SeaweedFS).NewBucket(t).Raw
	putRaw(t, from, plan, "once", "")
	copies(t, from, blobtest.NewMemory(), bucketcopy.Options{}, bucketcopy.Totals{Copied: 1})
}

func TestNewerObjectsAreNeverReplacedAndNothingIsDeleted(t *testing.T) {
	live, backup := blobtest.NewMemory(), blobtest.NewMemory()
	upload(t, live, plan, "first", envelope.Format{}, monday)
	copies(t, live, backup, bucketcopy.Options{}, bucketcopy.Totals{Copied: 1})
	for _, change := range []func(){
		func() { upload(t, live, plan, "later", envelope.Format{}, tuesday) },
		func() { upload(t, live, plan, "later", envelope.Format{Cipher: envelope.Burrito}, tuesday) }, // a rewrite
	} {
		change()
		want, _ := read(t, live, plan)
		copies(t, backup, live, bucketcopy.Options{Repair: true}, bucketcopy.Totals{Skipped: 1})
		copies(t, live, backup, bucketcopy.Options{}, bucketcopy.Totals{Copied: 1})
		holds(t, backup, plan, want)
	}
	must(t, live.Delete(t.Context(), keyOf(plan)))
	copies(t, live, backup, bucketcopy.Options{}, bucketcopy.Totals{})
	if !slices.Contains(backup.Keys(), plan) {
		t.Error("the backup lost what the source lost")
	}
}

func TestDamageIsRepairedAndNeverSpread(t *testing.T) {
	text := string(blobtest.Noise(1, 1000))
	for _, format := range []envelope.Format{{}, {Compressed: true}} {
		live, backup := blobtest.NewMemory(), blobtest.NewMemory()
		upload(t, live, plan, text, format, monday)
		copies(t, live, backup, bucketcopy.Options{}, bucketcopy.Totals{Copied: 1})
		good, _ := read(t, backup, plan)

		flipABit(t, live, plan)
		for _, to := range []blob.Bucket{backup, blobtest.NewMemory()} {
			if notices := copies(t, live, to, bucketcopy.Options{Repair: true}, bucketcopy.Totals{Failed: 1}); !strings.Contains(notices, "damaged") {
				t.Errorf("the notices are %q", notices)
			}
		}
		copies(t, backup, live, bucketcopy.Options{Repair: true, DryRun: true}, bucketcopy.Totals{DryRun: true, Copied: 1})
		copies(t, backup, live, bucketcopy.Options{Repair: true}, bucketcopy.Totals{Copied: 1})
		holds(t, live, plan, good)

		// A tool that drops metadata has cut it short.
		putRaw(t, live, plan, good[:10], "")
		if notices := copies(t, backup, live, bucketcopy.Options{}, bucketcopy.Totals{Skipped: 1}); !strings.Contains(notices, "--repair") {
			t.Errorf("the notices are %q", notices)
		}
		copies(t, backup, live, bucketcopy.Options{Repair: true}, bucketcopy.Totals{Copied: 1})
		holds(t, live, plan, good)
	}
}

func TestEncryptedObjectThatWasCutShortDoesNotReplaceItsBackup(t *testing.T) {
	live, backup := blobtest.NewMemory(), blobtest.NewMemory()
	upload(t, live, plan, strings.Repeat("a plan ", 100), envelope.Format{Cipher: envelope.Burrito}, monday)
	copies(t, live, backup, bucketcopy.Options{}, bucketcopy.Totals{Copied: 1})
	good, info := read(t, live, plan)
	putRaw(t, live, plan, good[:32], info.Meta)
	copies(t, live, backup, bucketcopy.Options{}, bucketcopy.Totals{Failed: 1})
	holds(t, backup, plan, good)
	copies(t, backup, live, bucketcopy.Options{Repair: true}, bucketcopy.Totals{Copied: 1})
	holds(t, live, plan, good)
}

// lossy is a bucket that stores something else than it is given.
type lossy struct {
	blob.Bucket
	spoil func(data []byte, meta string) ([]byte, string)
}

func (l lossy) Put(ctx context.Context, key blob.Key, body blob.Body, meta string) error {
	data, _ := io.ReadAll(body.Reader())
	data, meta = l.spoil(data, meta)
	return l.Bucket.Put(ctx, key, blob.BytesBody(data), meta)
}

func TestWhatIsWrittenIsChecked(t *testing.T) {
	from := blobtest.NewMemory()
	upload(t, from, plan, "a plan", envelope.Format{}, monday)
	for _, spoil := range []func([]byte, string) ([]byte, string){
		func(data []byte, meta string) ([]byte, string) { return bytes.ToUpper(data), meta },
		func(data []byte, _ string) ([]byte, string) { return data, "" },
	} {
		copies(t, from, lossy{blobtest.NewMemory(), spoil}, bucketcopy.Options{}, bucketcopy.Totals{Failed: 1})
	}
}

func TestFailingStoreStopsTheCopy(t *testing.T) {
	from := blobtest.NewMemory()
	putRaw(t, from, plan, "a plan", "")
	full := blobtest.Intercept(blobtest.NewMemory(), func(_ context.Context, op, _ string, call func() error) error {
		if op == "put" {
			return blob.ErrFull
		}
		return call()
	})
	if _, err := bucketcopy.Copy(t.Context(), from, full, spool.New(t.TempDir(), 1<<30), bucketcopy.Options{}); !errors.Is(err, blob.ErrFull) || !strings.Contains(err.Error(), "destination") {
		t.Errorf("got %v, want ErrFull in the destination", err)
	}
}

func TestRestoreMakesServersDropWhatTheyDerived(t *testing.T) {
	const touched, untouched = "planstore/index/team/net/0-complete", "planstore/index/team/dns/0-complete"
	live, backup := blobtest.NewMemory(), blobtest.NewMemory()
	upload(t, backup, plan, "deleted since", envelope.Format{}, monday)
	for _, marker := range []string{touched, untouched} {
		putRaw(t, backup, marker, "an old epoch", "")
		putRaw(t, live, marker, "the epoch now", "")
	}
	copies(t, backup, live, bucketcopy.Options{}, bucketcopy.Totals{Copied: 1, Unchanged: 2})
	holds(t, live, untouched, "the epoch now")
	if epoch, _ := read(t, live, touched); strings.Contains(epoch, "epoch") {
		t.Errorf("the restored layer's marker is still %q", epoch)
	}
}
