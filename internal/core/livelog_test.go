package core

import (
	"context"
	"io"
	"testing"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/retention"
	"github.com/planstore/planstore/pkg/api"
)

func (w *world) liveID() artifact.ID { return w.id("live", 0, artifact.RunLog) }

func readLog(ctx context.Context, s *Core, id artifact.ID) (string, error) {
	log, err := s.Logs.Open(ctx, id)
	if err != nil {
		return "", err
	}
	defer log.Close()
	text, err := io.ReadAll(log)
	return string(text), err
}

func TestGCSealsALogOnlyOnceItIsLost(t *testing.T) {
	w := newWorld(t)
	must(w.Store.PutRecord(t.Context(), w.run("live"), 0, api.Record{Action: api.KindApply, State: api.Running}))
	must(w.Logs.Append(t.Context(), w.liveID(), 0, []byte("abc"), 100))
	for _, wantPieces := range []int{1, 0} {
		w.gc(w.Core, retention.Policy{OlderThan: time.Hour})
		got, err := readLog(t.Context(), w.Core, w.liveID())
		if pieces := w.keysUnder("layers/team/net/live/0/live/"); got != "abc" || len(pieces) != wantPieces {
			t.Errorf("the log is %q, %v, in pieces %q", got, err, pieces)
		}
		w.pass(2 * DefaultLostAfter)
	}
	w.wantState(api.StateLost, "")
}
