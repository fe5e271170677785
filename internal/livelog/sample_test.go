package livelog_test

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/pkg/api"
)

// testdata/v3/continued.jsonl is an attempt that came back after its log was
// sealed. Never regenerate it: it stands for users' buckets.
func TestAStoredLogThatWasContinuedOpens(t *testing.T) {
	w := newWorld(t)
	for line := range bytes.Lines(must(os.ReadFile("testdata/v3/continued.jsonl"))) {
		var o struct{ Key, Meta, Body string }
		w.check(json.Unmarshal(line, &o))
		path := strings.Split(o.Key, "/")
		key := blob.Prefix{}.Sub(path[:len(path)-1]...).Key(path[len(path)-1])
		w.check(w.memory.Put(t.Context(), key, blob.BytesBody([]byte(o.Body)), o.Meta))
	}
	w.wantLog("sealed, and more", 2)
	w.check(w.setState(w.replica, api.Succeeded))
	w.wantLog("sealed, and more", 0)
}
