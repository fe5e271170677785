package core

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/plan"
	"github.com/planstore/planstore/internal/views"
	"github.com/planstore/planstore/pkg/api"
)

type sampleObject struct {
	Key, Meta, Body string
	Stored          time.Time
}

// testdata/v2/bucket.jsonl is a layer with records, a live log, summaries, marks
// and an address index. Never regenerate it: it stands for users' buckets.
func TestStoredRecordsLogsAndDerivedObjectsOpen(t *testing.T) {
	w := keylessWorld(t)
	for line := range bytes.Lines(must(os.ReadFile("testdata/v2/bucket.jsonl"))) {
		var o sampleObject
		if err := json.Unmarshal(line, &o); err != nil {
			t.Fatal(err)
		}
		w.clock.Store(o.Stored.UnixNano())
		if err := w.memory.Put(t.Context(), keyOf(o.Key), blob.BytesBody([]byte(o.Body)), o.Meta); err != nil {
			t.Fatal(err)
		}
	}
	w.clock.Store(time.Date(2026, 2, 1, 0, 0, 0, 0, time.UTC).UnixNano())
	s := w.replica(envelope.Format{}, func(_ context.Context, op, name string, call func() error) error {
		// Summaries are made again once the rules change. Until then they must be what is used.
		if plan.SummaryRules == 2 && op == "get" && strings.HasSuffix(name, "plan.json") {
			t.Errorf("%s of %s", op, name)
		}
		return call()
	})

	status := w.status(s)
	if status.State != api.StateLost || status.Plan.Run != "main-1" || status.Plan.Destroy != 1 || status.LastApply.Run != "live" {
		t.Errorf("got %+v with %+v", status, status.Plan)
	}
	const want = `{"action":"plan","state":"succeeded","exitCode":2,"sha256":{"plan.bin":"8edf11f60fe26fc0d2eac5f00c330d3e941027267b54a80d3fd7511402bf6864","plan.json":"d22ca9cea26424b9819b8b95071b890c2b85b8f187450bce789005869d71a875"},` +
		`"commit":"4f2a9c1d","branch":"main","url":"https://ci.example.com/1","labels":{"team":"a"},"by":"runner","pod":"pod-1",` +
		`"started":"2026-01-01T01:00:00.004Z","finished":"2026-01-01T01:00:00.004Z"}`
	if got := must(json.Marshal(must(must(s.Index.Load(t.Context(), w.run("main-1"))).Record(0)))); string(got) != want {
		t.Errorf("the record is\n%s", got)
	}
	if got, err := readLog(t.Context(), s, w.liveID()); got != "abc" {
		t.Errorf("the live log is %q, %v", got, err)
	}
	if got, err := search(t.Context(), s, views.Query{Address: "a.*"}, 10); got != "live:a.b pr-1:a.b main-1:a.b" {
		t.Errorf("the search gives %q, %v", got, err)
	}
}
