package custody

import (
	"errors"
	"testing"

	"github.com/planstore/planstore/internal/auth"
	"github.com/planstore/planstore/pkg/api"
)

func TestPodsOfOneAccountAreDifferentBeginners(t *testing.T) {
	fromPod := func(uid string) Write {
		caller := &auth.Caller{Name: "system:serviceaccount:team:ci", Extra: map[string][]string{podUIDKey: {uid}}}
		return Write{Writer: Writer{Caller: caller, Plans: true}, Record: &api.Record{Action: api.KindPlan, State: api.Running}}
	}
	first := fromPod("1")
	first.sign(standing{})
	begun := standing{used: true, record: first.Record}
	if v, err := decide(fromPod("1"), begun); v != proceed || err != nil {
		t.Errorf("the same pod: got %v, %v", v, err)
	}
	if _, err := decide(fromPod("2"), begun); !errors.Is(err, auth.ErrForbidden) {
		t.Errorf("another pod: got %v", err)
	}
}
