package runner

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/planstore/planstore/pkg/client"
)

// A faultyServer keeps one attempt in memory, so that minutes of faults can
// pass on synctest's clock.
type faultyServer struct {
	mu     sync.Mutex
	log    []byte
	record client.Record
	writes []string // "record running", "append", "put run.log"
	notes  []string
	cancel func() // stands for the signal to stop
	// fault returns the status to answer with instead, or zero. After a
	// negative one the call takes effect, and its answer is lost.
	fault func(call string) int
}

func (s *faultyServer) RoundTrip(r *http.Request) (*http.Response, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	body, _ := io.ReadAll(r.Body)
	call := "put " + path.Base(r.URL.Path)
	var record client.Record
	if r.Method == http.MethodPost {
		call = "append"
	} else if json.Unmarshal(body, &record) == nil && call == "put record" {
		call = "record " + string(record.State)
	}
	w := httptest.NewRecorder()
	refuse := func(status int) (*http.Response, error) {
		w.Header().Set("Content-Type", "application/problem+json")
		w.WriteHeader(status)
		code := map[int]string{403: client.CodeForbidden, 409: client.CodeConflict, 503: client.CodeStoreUnavailable}[status]
		err := json.NewEncoder(w).Encode(client.Problem{Code: code, Detail: code, Size: new(int64(len(s.log)))})
		return w.Result(), err
	}
	fault := s.fault(call)
	if fault > 0 {
		return refuse(fault)
	}
	w.Header().Set("Content-Type", "application/json")
	sum := sha256.Sum256(body)
	switch {
	case call == "append":
		offset, _ := strconv.Atoi(r.URL.Query().Get("offset"))
		if offset > len(s.log) || len(body) > client.MaxAppend {
			return refuse(http.StatusConflict)
		}
		known := min(len(body), len(s.log)-offset)
		if !bytes.Equal(body[:known], s.log[offset:offset+known]) {
			return refuse(http.StatusConflict)
		}
		s.log = append(s.log, body[known:]...)
		fmt.Fprintf(w, `{"size":%d}`, len(s.log))
	case record.State != "":
		s.record = record
		_, _ = w.Write(body)
	default:
		if call == "put run.log" {
			s.log = body
		}
		fmt.Fprintf(w, `{"size":%d,"sha256":%q}`, len(body), hex.EncodeToString(sum[:]))
	}
	if call != "append" || len(body) > 0 {
		s.writes = append(s.writes, call)
	}
	if fault < 0 {
		return nil, syscall.ECONNRESET
	}
	return w.Result(), nil
}

func (s *faultyServer) said(text string) bool {
	return strings.Contains(strings.Join(s.notes, "\n"), text)
}

// begin starts an attempt as run does, with no command.
func (s *faultyServer) begin(t *testing.T) *attempt {
	api, err := client.New("http://localhost", client.Options{Token: client.StaticToken("t"), Transport: s})
	if err != nil {
		t.Fatal(err)
	}
	r := &Runner{API: api, RetryFor: 2 * time.Minute, Notef: func(format string, args ...any) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.notes = append(s.notes, fmt.Sprintf(format, args...))
	}}
	job := Job{client.Ref{Namespace: "a", Layer: "b"}.At("r", 0), client.Record{Action: client.KindPlan}}
	ctx, cancel := context.WithCancel(t.Context())
	s.cancel = cancel
	a := r.newAttempt(ctx, func(context.Context, int) (slot, error) { return slot{Job: job}, nil })
	t.Cleanup(a.close)
	if err := a.beginOrDefer(ctx, firstCallTimeout); err != nil {
		t.Fatal(err)
	}
	a.startStream()
	return a
}

// chatter prints ten lines a second for a time, and returns them.
func chatter(a *attempt, d time.Duration) []byte {
	var all bytes.Buffer
	for i := range d / (100 * time.Millisecond) {
		fmt.Fprintln(io.MultiWriter(a.log, &all), "line", int(i))
		time.Sleep(100 * time.Millisecond)
	}
	return all.Bytes()
}

func (s *faultyServer) count(call string) int {
	return len(slices.DeleteFunc(slices.Clone(s.writes), func(c string) bool { return c != call }))
}

func TestWritesAreFewAndInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &faultyServer{fault: func(string) int { return 0 }}
		a := s.begin(t)
		time.Sleep(10 * time.Minute)
		want := chatter(a, time.Minute)
		want = append(want, bytes.Repeat([]byte("x"), 3*client.MaxAppend)...)
		_, _ = a.log.Write(want[len(want)-3*client.MaxAppend:])
		if _, err := a.end(client.Succeeded, new(0), []File{inMemory(client.PlanBin, []byte("plan"))}); err != nil {
			t.Fatal(err)
		}
		if n := s.count("record running"); n < 25 || n > 32 {
			t.Errorf("%d running records in ten silent minutes and a busy one", n)
		}
		if n := s.count("append"); n < 55 || n > 66 {
			t.Errorf("%d appends for a minute of output", n)
		}
		if last := s.writes[len(s.writes)-1]; last != "record succeeded" || !bytes.Equal(s.log, want) || s.record.SHA256[client.PlanBin] == "" {
			t.Errorf("ended with %q, %d of %d bytes, and %+v", last, len(s.log), len(want), s.record)
		}
	})
}

func TestNoByteIsLostOrDoubled(t *testing.T) {
	awayFor := func(from, to time.Duration) func(*faultyServer, time.Duration, string) int {
		return func(_ *faultyServer, now time.Duration, _ string) int {
			if from <= now && now < to {
				return http.StatusServiceUnavailable
			}
			return 0
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	for name, tc := range map[string]struct {
		fault func(s *faultyServer, now time.Duration, call string) int
		whole bool // the log is sent whole at the end
	}{
		"away at the start":  {fault: awayFor(0, time.Minute)},
		"away in the middle": {fault: awayFor(time.Minute, 4*time.Minute)},
		"away at the end":    {fault: awayFor(4*time.Minute, 6*time.Minute)},
		"away throughout":    {fault: awayFor(0, 6*time.Minute)},
		"lost answers":       {fault: func(*faultyServer, time.Duration, string) int { return []int{0, -1, 503}[random.IntN(3)] }},
		"a log that shrinks": {fault: func(s *faultyServer, _ time.Duration, _ string) int {
			if len(s.writes) == 100 {
				s.log = s.log[:10]
				s.writes = append(s.writes, "shrink")
			}
			return 0
		}},
		"another log is there": {whole: true, fault: func(s *faultyServer, _ time.Duration, _ string) int {
			if len(s.writes) == 0 {
				s.log = []byte("other")
			}
			return 0
		}},
		"appends refused": {whole: true, fault: func(_ *faultyServer, now time.Duration, call string) int {
			if call == "append" && now > time.Minute {
				return http.StatusForbidden
			}
			return 0
		}},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := &faultyServer{}
			start := time.Now()
			s.fault = func(call string) int { return tc.fault(s, time.Since(start), call) }
			a := s.begin(t)
			want := chatter(a, 5*time.Minute)
			_, err := a.end(client.Failed, new(3), nil)
			if err != nil || !bytes.Equal(s.log, want) || s.writes[len(s.writes)-1] != "record failed" || *s.record.ExitCode != 3 {
				t.Errorf("%s: %v, with %d of %d bytes and %+v", name, err, len(s.log), len(want), s.record)
			}
			if whole := s.count("put run.log") > 0; whole != tc.whole || s.said("ERROR") {
				t.Errorf("%s: sent whole: %v; said %q", name, whole, s.notes)
			}
		})
	}
}

func TestWhatIsNotStoredIsSaid(t *testing.T) {
	for refused, want := range map[string]string{
		"record":           "NOTHING WAS STORED",
		"record succeeded": "THE RECORD OF a/b/r/0 WAS NOT STORED",
		"put plan.bin":     "",
	} {
		synctest.Test(t, func(t *testing.T) {
			s := &faultyServer{fault: func(call string) int {
				if strings.HasPrefix(call, refused) {
					return http.StatusServiceUnavailable
				}
				return 0
			}}
			_, err := s.begin(t).end(client.Succeeded, new(0), []File{inMemory(client.PlanBin, []byte("plan"))})
			if err == nil || !s.said(want) || s.record.State == client.Succeeded {
				t.Errorf("without %s: %v, state %q, said %q", refused, err, s.record.State, s.notes)
			}
		})
	}
}

// GitHub kills a job ten seconds after it has cancelled it.
func TestACancellationIsStoredAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &faultyServer{fault: func(string) int { return 0 }}
		a := s.begin(t)
		s.cancel()
		time.Sleep(2 * batchInterval)
		synctest.Wait()
		if !s.record.Cancelled || s.record.State != client.Running {
			t.Errorf("while the tool winds down, the record is %+v", s.record)
		}
		if _, err := a.end(client.Failed, new(1), nil); err != nil || !s.record.Cancelled || s.count("record running") != 2 {
			t.Errorf("%v, after %q and with %+v", err, s.writes, s.record)
		}
	})
}

func TestBacklogGoesRoundAndAccountsForGaps(t *testing.T) {
	for _, keepsUp := range []bool{true, false} {
		b := &backlog{ring: make(memoryRing, 1000), capacity: 1000}
		var printed, sent bytes.Buffer
		send := func() {
			for b.pending() > 0 {
				offset, data, err := b.unsent(77)
				sent.Write(data)
				if err != nil || !b.acknowledge(offset+int64(len(data))) {
					t.Fatalf("at %d: %v", offset, err)
				}
			}
		}
		for i := range 1000 {
			fmt.Fprintf(io.MultiWriter(b, &printed), "<%d>", i)
			if keepsUp && i%50 == 0 || i == 500 {
				send()
			}
		}
		dropped := b.seal()
		send()
		if b.whole() != nil || b.acknowledge(0) {
			t.Error("the start of the log is offered after it was overwritten")
		}
		if keepsUp {
			if sent.String() != printed.String() || dropped != 0 {
				t.Errorf("dropped %d, sent %q", dropped, &sent)
			}
			continue
		}
		// Skipping what each notice names must lead to the text that follows it.
		rest := printed.String()
		var missing int64
		for i, part := range strings.Split(sent.String(), "\n") {
			var n int64
			if _, err := fmt.Sscanf(part, "[planstore: %d bytes", &n); i%2 == 1 && err == nil {
				rest = rest[n:]
				missing += n
			} else if after, ok := strings.CutPrefix(rest, part); ok {
				rest = after
			} else {
				t.Fatalf("sent %q where %.30q was printed", part, rest)
			}
		}
		if rest != "" || missing != dropped || dropped == 0 {
			t.Errorf("dropped %d, accounted for %d, and %q is left", dropped, missing, rest)
		}
	}
}

func TestOneStreamDoesNotCutIntoTheOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := &backlog{ring: make(memoryRing, 1000), capacity: 1000}
		stdout, stderr := &lineWriter{log: b}, &lineWriter{log: b}
		stdout.add([]byte("first\npassword = hun"))
		stderr.add([]byte("warning\n"))
		stdout.add([]byte("ter2\nEnter a value: "))
		time.Sleep(time.Second)
		if got, _ := io.ReadAll(b.whole()); string(got) != "first\nwarning\npassword = hunter2\nEnter a value: " {
			t.Errorf("got %q", got)
		}
	})
}
