package core

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/blob/blobtest"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/internal/spool"
	"github.com/planstore/planstore/internal/views"
	"github.com/planstore/planstore/pkg/api"
)

const (
	emptyPlan    = `{"format_version":"1.2","terraform_version":"1.11.5","planned_values":{"root_module":{}},"configuration":{}}`
	changingPlan = `{"format_version":"1.2","terraform_version":"1.11.5","planned_values":{"root_module":{}},"resource_changes":[` +
		`{"address":"a.b","mode":"managed","type":"a","name":"b","change":{"actions":["delete"],"before":{"x":1},"after":null}}]}`
)

func planDeleting(address string) string { return strings.Replace(changingPlan, "a.b", address, 1) }

var errInjected = errors.New("injected fault")

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var (
	testNamespace = must(artifact.ParseNamespace("team"))
	testLayer     = must(testNamespace.Layer("net"))
	testKeys      = func() []envelope.Key {
		identity, _, _ := envelope.GenerateKey()
		return must(envelope.ParseKeys(identity))
	}()
)

var testCodecs sync.Map

type hook = func(ctx context.Context, op, name string, call func() error) error

// A world is a bucket with a fake clock. Its own Store meets no faults.
type world struct {
	*Core
	t      testing.TB
	memory *blobtest.Memory
	clock  atomic.Int64
	layer  artifact.Layer
	// keyless gives new replicas no keys, without which one that writes in clear stores no marks.
	keyless bool
}

func newWorld(t testing.TB) *world {
	w := &world{t: t, memory: blobtest.NewMemory(), layer: testLayer}
	w.clock.Store(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC).UnixNano())
	w.memory.Now = w.time
	w.Core = w.replica(envelope.Format{}, nil)
	return w
}

func (w *world) time() time.Time      { return time.Unix(0, w.clock.Load()) }
func (w *world) pass(d time.Duration) { w.clock.Add(int64(d)) }

// replica starts another server on the bucket.
func (w *world) replica(write envelope.Format, h hook) *Core {
	if h == nil {
		return w.replicaOn(w.memory, write)
	}
	return w.replicaOn(blobtest.Intercept(w.memory, h), write)
}

func (w *world) replicaOn(bucket blob.Bucket, write envelope.Format) *Core {
	config := envelope.Config{Write: write, Keys: testKeys, Passphrase: "secret", MaxSize: 1 << 20}
	if w.keyless {
		config.Keys, config.Passphrase = nil, ""
	}
	// Codecs hold no state that matters, and are slow to make.
	cached, ok := testCodecs.Load(fmt.Sprint(write, w.keyless))
	if !ok {
		cached, _ = testCodecs.LoadOrStore(fmt.Sprint(write, w.keyless), must(envelope.New(config)))
	}
	codec := cached.(*envelope.Codec)
	return New(&object.Bucket{Blobs: bucket, Codec: codec, Spool: spool.New("", 1<<30)}, Options{Now: w.time})
}

// counting starts a replica whose store calls are counted.
func (w *world) counting() (*Core, *atomic.Int64) {
	calls := new(atomic.Int64)
	return w.replica(envelope.Format{}, func(_ context.Context, _, _ string, call func() error) error {
		calls.Add(1)
		return call()
	}), calls
}

// crashingAt starts a replica that dies at its nth store call.
func (w *world) crashingAt(write envelope.Format, n int64) (s *Core, crashed func() bool) {
	var calls atomic.Int64
	s = w.replica(write, func(_ context.Context, _, _ string, call func() error) error {
		if calls.Add(1) >= n {
			return errInjected
		}
		return call()
	})
	return s, func() bool { return calls.Load() >= n }
}

func (w *world) run(name string) artifact.Run { return must(w.layer.Run(name)) }

func (w *world) id(run string, attempt int, name artifact.Name) artifact.ID {
	return artifact.ID{Run: w.run(run), Attempt: attempt, Name: name}
}

func upload(text string) object.Upload {
	return object.Upload{Body: strings.NewReader(text), Size: int64(len(text))}
}

func (w *world) put(s *Core, id artifact.ID, text string) {
	w.t.Helper()
	w.pass(time.Millisecond)
	if _, err := s.Store.Put(w.t.Context(), id, upload(text)); err != nil {
		w.t.Fatal(err)
	}
}

// plant writes an object as Burrito does: with no metadata and no entry.
func (w *world) plant(key blob.Key, text string) {
	w.t.Helper()
	w.pass(time.Millisecond)
	if err := w.memory.Put(w.t.Context(), key, blob.BytesBody([]byte(text)), ""); err != nil {
		w.t.Fatal(err)
	}
}

// filesOf gives what a run holds by the first letter of its name: p is a plan, s
// one that is the same as every other s, n a plan with no changes, j a plan without plan.bin, a an apply, f a failed run.
func filesOf(run string) map[artifact.Name]string {
	files := map[artifact.Name]string{artifact.RunLog: "log of " + run}
	switch run[0] {
	case 'p', 'n', 'j', 's':
		files[artifact.ShortDiff], files[artifact.PrettyPlan], files[artifact.PlanJSON] = "diff of "+run, "pretty", planDeleting("a."+run)
		if run[0] == 's' {
			files[artifact.PlanJSON] = changingPlan
		}
		if run[0] == 'n' {
			files[artifact.PlanJSON] = emptyPlan
		}
		if run[0] != 'j' {
			files[artifact.PlanBin] = "PK\x03\x04" + run
		}
	case 'a':
		files[artifact.ShortDiff] = "Apply Successful"
	}
	return files
}

// happen uploads runs an hour apart, oldest first; see filesOf.
func (w *world) happen(runs string) {
	w.t.Helper()
	w.eachFile(runs, func(id artifact.ID, text string) { w.put(w.Core, id, text) })
}

// happenInBurrito is happen without planstore.
func (w *world) happenInBurrito(runs string) {
	w.t.Helper()
	w.eachFile(runs, func(id artifact.ID, text string) { w.plant(id.Key(), text) })
}

func (w *world) eachFile(runs string, store func(artifact.ID, string)) {
	for run := range strings.FieldsSeq(runs) {
		w.pass(time.Hour)
		files := filesOf(run)
		for _, name := range []artifact.Name{artifact.PrettyPlan, artifact.PlanJSON, artifact.ShortDiff, artifact.PlanBin, artifact.RunLog} {
			if text, ok := files[name]; ok {
				store(w.id(run, 0, name), text)
			}
		}
	}
}

func numbered(prefix string, from, to int) string {
	var names []string
	for i := from; i <= to; i++ {
		names = append(names, fmt.Sprint(prefix, i))
	}
	return strings.Join(names, " ")
}

func listRuns(ctx context.Context, s *Core, layer artifact.Layer, limit int) ([]api.Run, error) {
	var runs []api.Run
	for p := (views.Paging{Limit: limit}); ; {
		page, err := s.Views.Runs(ctx, layer, views.RunFilter{}, p)
		if runs = append(runs, page.Items...); err != nil || page.NextCursor == "" {
			return runs, err
		}
		p.Cursor = page.NextCursor
	}
}

// wantHistory checks the listing, which is given oldest first as happen takes it, at several page sizes.
func (w *world) wantHistory(want string) {
	w.t.Helper()
	for _, limit := range []int{1, 3, 1000} {
		var names []string
		for _, run := range slices.Backward(must(listRuns(w.t.Context(), w.Core, w.layer, limit))) {
			names = append(names, run.Name)
		}
		if got := strings.Join(names, " "); got != want {
			w.t.Fatalf("history by pages of %d is\n%s\nwant\n%s", limit, got, want)
		}
	}
}

func (w *world) keysUnder(prefix string) []string {
	return slices.DeleteFunc(w.memory.Keys(), func(key string) bool { return !strings.HasPrefix(key, prefix) })
}

func readAll(o *envelope.Object, err error) (string, error) {
	if err != nil {
		return "", err
	}
	defer o.Close()
	data, err := io.ReadAll(o)
	return string(data), err
}

// latest reads an artifact of the latest run.
func latest(ctx context.Context, s *Core, layer artifact.Layer, name artifact.Name) (string, error) {
	id, err := s.Index.Resolve(ctx, history.Selector{Layer: layer}, name)
	if err != nil {
		return "", err
	}
	return readAll(s.Objects.Open(ctx, id))
}

func (w *world) summary(s *Core, id artifact.ID) (summary api.Summary) {
	w.t.Helper()
	err := s.Views.Summary(w.t.Context(), must(s.Index.Load(w.t.Context(), id.Run)), id.Attempt, func(got *api.Summary) error {
		summary = *got
		return nil
	})
	if err != nil {
		w.t.Fatal(err)
	}
	return summary
}

// underived starts a replica that finds no checkpoint, and stores none.
func (w *world) underived() *Core {
	return w.replica(envelope.Format{}, func(_ context.Context, op, name string, call func() error) error {
		if base := path.Base(name); op != "list" && strings.HasPrefix(name, "planstore/index/") && (strings.HasPrefix(base, "1-") || strings.HasPrefix(base, "2-")) {
			return blob.ErrNotFound
		}
		return call()
	})
}

func listTimeline(ctx context.Context, s *Core, f views.TimelineFilter, limit int) ([]api.TimelineItem, error) {
	var items []api.TimelineItem
	f.Namespace = testNamespace
	for p := (views.Paging{Limit: limit}); ; {
		page, err := s.Views.Timeline(ctx, f, p)
		items = append(items, page.Items...)
		if err != nil || page.NextCursor == "" {
			return items, err
		}
		p.Cursor = page.NextCursor
	}
}
