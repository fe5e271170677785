// Package coretest gives the tests of the packages that core wires together a
// bucket in memory, a fake clock, and replicas whose store calls they can watch.
package coretest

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

	"github.com/planstore/planstore/internal/approval"
	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/blob/blobtest"
	"github.com/planstore/planstore/internal/core"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/internal/spool"
	"github.com/planstore/planstore/internal/views"
	"github.com/planstore/planstore/pkg/api"
)

const (
	EmptyPlan    = `{"format_version":"1.2","terraform_version":"1.11.5","planned_values":{"root_module":{}},"configuration":{}}`
	ChangingPlan = `{"format_version":"1.2","terraform_version":"1.11.5","planned_values":{"root_module":{}},"resource_changes":[` +
		`{"address":"a.b","mode":"managed","type":"a","name":"b","change":{"actions":["delete"],"before":{"x":1},"after":null}}]}`
)

func PlanDeleting(address string) string { return strings.Replace(ChangingPlan, "a.b", address, 1) }

var ErrInjected = errors.New("injected fault")

func Must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var (
	TestNamespace = Must(artifact.ParseNamespace("team"))
	testLayer     = Must(TestNamespace.Layer("net"))
	testKeys      = func() []envelope.Key {
		identity, _, _ := envelope.GenerateKey()
		return Must(envelope.ParseKeys(identity))
	}()
)

var testCodecs sync.Map

type hook = func(ctx context.Context, op, name string, call func() error) error

// A World is a bucket with a fake clock. Its own Store meets no faults.
type World struct {
	*core.Core
	T      testing.TB
	Memory *blobtest.Memory
	Clock  atomic.Int64
	Layer  artifact.Layer
	// Keyless gives new replicas no keys, without which one that writes in clear stores no checkpoints.
	Keyless bool
	// Protect is given to new replicas.
	Protect approval.Rules
}

func NewWorld(t testing.TB) *World {
	w := &World{T: t, Memory: blobtest.NewMemory(), Layer: testLayer}
	w.Clock.Store(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC).UnixNano())
	w.Memory.Now = w.Now
	w.Core = w.Replica(envelope.Format{}, nil)
	return w
}

func (w *World) Now() time.Time { return time.Unix(0, w.Clock.Load()) }

func (w *World) Pass(d time.Duration) { w.Clock.Add(int64(d)) }

// Replica starts another server on the bucket.
func (w *World) Replica(write envelope.Format, h hook) *core.Core {
	if h == nil {
		return w.ReplicaOn(w.Memory, write)
	}
	return w.ReplicaOn(blobtest.Intercept(w.Memory, h), write)
}

func (w *World) ReplicaOn(bucket blob.Bucket, write envelope.Format) *core.Core {
	config := envelope.Config{Write: write, Keys: testKeys, Passphrase: "secret", MaxSize: 1 << 20}
	if w.Keyless {
		config.Keys, config.Passphrase = nil, ""
	}
	// Codecs hold no state that matters, and are slow to make.
	cached, ok := testCodecs.Load(fmt.Sprint(write, w.Keyless))
	if !ok {
		cached, _ = testCodecs.LoadOrStore(fmt.Sprint(write, w.Keyless), Must(envelope.New(config)))
	}
	codec := cached.(*envelope.Codec)
	return core.New(&object.Bucket{Blobs: bucket, Codec: codec, Spool: spool.New("", 1<<30)}, core.Options{Now: w.Now, Protect: w.Protect})
}

// Counting starts a replica whose store calls are counted.
func (w *World) Counting() (*core.Core, *atomic.Int64) {
	calls := new(atomic.Int64)
	return w.Replica(envelope.Format{}, func(_ context.Context, _, _ string, call func() error) error {
		calls.Add(1)
		return call()
	}), calls
}

// CrashingAt starts a replica that dies at its nth store call.
func (w *World) CrashingAt(write envelope.Format, n int64) (s *core.Core, crashed func() bool) {
	var calls atomic.Int64
	s = w.Replica(write, func(_ context.Context, _, _ string, call func() error) error {
		if calls.Add(1) >= n {
			return ErrInjected
		}
		return call()
	})
	return s, func() bool { return calls.Load() >= n }
}

func (w *World) Run(name string) artifact.Run { return Must(w.Layer.Run(name)) }

func (w *World) ID(run string, attempt int, name artifact.Name) artifact.ID {
	return artifact.ID{Run: w.Run(run), Attempt: attempt, Name: name}
}

func Upload(text string) object.Upload {
	return object.Upload{Body: strings.NewReader(text), Size: int64(len(text))}
}

func (w *World) Put(s *core.Core, id artifact.ID, text string) {
	w.T.Helper()
	w.Pass(time.Millisecond)
	if _, err := s.Store.Put(w.T.Context(), id, Upload(text)); err != nil {
		w.T.Fatal(err)
	}
}

// Plant writes an object as Burrito does: with no metadata and no entry.
func (w *World) Plant(key blob.Key, text string) {
	w.T.Helper()
	w.Pass(time.Millisecond)
	if err := w.Memory.Put(w.T.Context(), key, blob.BytesBody([]byte(text)), ""); err != nil {
		w.T.Fatal(err)
	}
}

// FilesOf gives what a run holds by the first letter of its name: p is a plan, s
// one that is the same as every other s, n a plan with no changes, j a plan without plan.bin, a an apply, f a failed run.
func FilesOf(run string) map[artifact.Name]string {
	files := map[artifact.Name]string{artifact.RunLog: "log of " + run}
	switch run[0] {
	case 'p', 'n', 'j', 's':
		files[artifact.ShortDiff], files[artifact.PrettyPlan], files[artifact.PlanJSON] = "diff of "+run, "pretty", PlanDeleting("a."+run)
		if run[0] == 's' {
			files[artifact.PlanJSON] = ChangingPlan
		}
		if run[0] == 'n' {
			files[artifact.PlanJSON] = EmptyPlan
		}
		if run[0] != 'j' {
			files[artifact.PlanBin] = "PK\x03\x04" + run
		}
	case 'a':
		files[artifact.ShortDiff] = "Apply Successful"
	}
	return files
}

// Happen uploads runs an hour apart, oldest first; see filesOf.
func (w *World) Happen(runs string) {
	w.T.Helper()
	w.EachFile(runs, func(id artifact.ID, text string) { w.Put(w.Core, id, text) })
}

// HappenInBurrito is happen without planstore.
func (w *World) HappenInBurrito(runs string) {
	w.T.Helper()
	w.EachFile(runs, func(id artifact.ID, text string) { w.Plant(id.Key(), text) })
}

func (w *World) EachFile(runs string, store func(artifact.ID, string)) {
	for run := range strings.FieldsSeq(runs) {
		w.Pass(time.Hour)
		files := FilesOf(run)
		for _, name := range []artifact.Name{artifact.PrettyPlan, artifact.PlanJSON, artifact.ShortDiff, artifact.PlanBin, artifact.RunLog} {
			if text, ok := files[name]; ok {
				store(w.ID(run, 0, name), text)
			}
		}
	}
}

func Numbered(prefix string, from, to int) string {
	var names []string
	for i := from; i <= to; i++ {
		names = append(names, fmt.Sprint(prefix, i))
	}
	return strings.Join(names, " ")
}

func ListRuns(ctx context.Context, s *core.Core, layer artifact.Layer, limit int) ([]api.Run, error) {
	var runs []api.Run
	for p := (views.Paging{Limit: limit}); ; {
		page, err := s.Views.Runs(ctx, layer, views.RunFilter{}, p)
		runs = append(runs, page.Items...)
		if err != nil || page.NextCursor == "" {
			return runs, err
		}
		p.Cursor = page.NextCursor
	}
}

// WantHistory checks the listing, which is given oldest first as happen takes it, at several page sizes.
func (w *World) WantHistory(want string) {
	w.T.Helper()
	for _, limit := range []int{1, 3, 1000} {
		var names []string
		for _, run := range slices.Backward(Must(ListRuns(w.T.Context(), w.Core, w.Layer, limit))) {
			names = append(names, run.Name)
		}
		if got := strings.Join(names, " "); got != want {
			w.T.Fatalf("history by pages of %d is\n%s\nwant\n%s", limit, got, want)
		}
	}
}

func (w *World) KeysUnder(prefix string) []string {
	return slices.DeleteFunc(w.Memory.Keys(), func(key string) bool { return !strings.HasPrefix(key, prefix) })
}

func ReadAll(o *envelope.Object, err error) (string, error) {
	if err != nil {
		return "", err
	}
	defer o.Close()
	data, err := io.ReadAll(o)
	return string(data), err
}

// Latest reads an artifact of the latest run.
func Latest(ctx context.Context, s *core.Core, layer artifact.Layer, name artifact.Name) (string, error) {
	id, err := s.Index.Resolve(ctx, history.Selector{Layer: layer}, name)
	if err != nil {
		return "", err
	}
	return ReadAll(s.Objects.Open(ctx, id))
}

func (w *World) Summary(s *core.Core, id artifact.ID) (summary api.Summary) {
	w.T.Helper()
	err := s.Views.Summary(w.T.Context(), Must(s.Index.Load(w.T.Context(), id.Run)), id.Attempt, func(got *api.Summary) error {
		summary = *got
		return nil
	})
	if err != nil {
		w.T.Fatal(err)
	}
	return summary
}

// Underived starts a replica that finds no checkpoint, and stores none.
func (w *World) Underived() *core.Core {
	return w.Replica(envelope.Format{}, func(_ context.Context, op, name string, call func() error) error {
		if base := path.Base(name); op != "list" && strings.HasPrefix(name, "planstore/index/") && (strings.HasPrefix(base, "1-") || strings.HasPrefix(base, "2-")) {
			return blob.ErrNotFound
		}
		return call()
	})
}

func ListTimeline(ctx context.Context, s *core.Core, f views.TimelineFilter, limit int) ([]api.TimelineItem, error) {
	var items []api.TimelineItem
	f.Namespace = TestNamespace
	for p := (views.Paging{Limit: limit}); ; {
		page, err := s.Views.Timeline(ctx, f, p)
		items = append(items, page.Items...)
		if err != nil || page.NextCursor == "" {
			return items, err
		}
		p.Cursor = page.NextCursor
	}
}
