package livelog_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/livelog"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/pkg/api"
)

func (w *world) setState(s *replica, state api.RunState) error {
	w.pass(time.Millisecond)
	_, err := s.Store.PutRecord(w.t.Context(), liveRun, 0, api.Record{Action: api.KindApply, State: state})
	return err
}

func (w *world) appendAt(s *replica, offset int, text string) error {
	w.pass(time.Millisecond)
	_, err := s.Logs.Append(w.t.Context(), liveID, int64(offset), []byte(text), 1<<20)
	return err
}

// startLog starts an attempt, and appends each byte of text by itself.
func (w *world) startLog(text string) {
	w.t.Helper()
	err := w.setState(w.replica, api.Running)
	for i := range len(text) {
		err = errors.Join(err, w.appendAt(w.replica, i, text[i:i+1]))
	}
	if err != nil {
		w.t.Fatal(err)
	}
}

func readLog(ctx context.Context, s *replica, id artifact.ID) (string, error) {
	log, err := s.Logs.Open(ctx, id)
	if err != nil {
		return "", err
	}
	defer log.Close()
	text, err := io.ReadAll(log)
	return string(text), err
}

// wantLog reads through a replica that has no piece in memory.
func (w *world) wantLog(want string, pieces int) {
	w.t.Helper()
	if got, err := readLog(w.t.Context(), w.replicaOn(w.memory), liveID); got != want {
		w.t.Errorf("the log is %q, %v; want %q", got, err, want)
	}
	if got := w.keysUnder("layers/team/net/live/0/live/"); pieces >= 0 && len(got) != pieces {
		w.t.Errorf("want %d pieces, got %q", pieces, got)
	}
}

func TestAppendsThatDoNotFitChangeNothing(t *testing.T) {
	w := newWorld(t)
	wantConflict := func(offset int, text string, size int64) {
		t.Helper()
		if conflict, ok := errors.AsType[*livelog.ConflictError](w.appendAt(w.replica, offset, text)); !ok || conflict.Size != size {
			t.Errorf("%q at %d: got %+v", text, offset, conflict)
		}
	}
	wantConflict(0, "no record", 0)
	w.startLog("abc")
	wantConflict(4, "a gap", 3)
	wantConflict(1, "bXd", 3)
	if _, err := w.Logs.Append(t.Context(), liveID, 3, []byte("de"), 4); !errors.Is(err, livelog.ErrTooLarge) {
		t.Errorf("past the limit: %v", err)
	}
	w.wantLog("abc", 3)
	if err := errors.Join(w.appendAt(w.replica, 0, "ab"), w.appendAt(w.replica, 1, "bcd"), w.setState(w.replica, api.Succeeded)); err != nil {
		t.Error(err)
	}
	wantConflict(4, "too late", 4)
	w.wantLog("abcd", 0)
}

func TestAnHoursLogIsFewPieces(t *testing.T) {
	w := newWorld(t)
	w.startLog("")
	var billed atomic.Int64
	s := w.hooked(func(op, _ string) error {
		if op == "put" || op == "list" {
			billed.Add(1)
		}
		return nil
	})
	var want strings.Builder
	for i := range 3600 {
		line := fmt.Sprintln("line", i)
		w.pass(time.Second)
		if must(s.Logs.Append(t.Context(), liveID, int64(want.Len()), []byte(line), 1<<20)).Fragmented {
			if err := s.Logs.Join(t.Context(), liveID); err != nil {
				t.Fatal(err)
			}
		}
		want.WriteString(line)
	}
	fresh, reads := w.counting()
	if got, err := readLog(t.Context(), fresh, liveID); got != want.String() || reads.Load() > 30 || billed.Load() > 2.3*3600 {
		t.Errorf("%d bytes, %v, after %d PUTs and LISTs to write and %d calls to read", len(got), err, billed.Load(), reads.Load())
	}
}

// A tornListing changes the next listing, as a store does that passes some
// names before a write and reaches the others after it.
type tornListing struct {
	blob.Bucket
	tear atomic.Pointer[func([]blob.Entry) []blob.Entry]
}

func (b *tornListing) List(ctx context.Context, q blob.Query) (blob.Page, error) {
	page, err := b.Bucket.List(ctx, q)
	if tear := b.tear.Swap(nil); tear != nil {
		page.Entries = (*tear)(page.Entries)
	}
	return page, err
}

func without(name string, entries []blob.Entry) []blob.Entry {
	return slices.DeleteFunc(entries, func(e blob.Entry) bool { return strings.Contains(e.Name, name) })
}

// tornReplica starts a replica, and returns how to tear its next listing.
func (w *world) tornReplica() (*replica, func(func([]blob.Entry) []blob.Entry)) {
	bucket := &tornListing{Bucket: w.memory}
	return w.replicaOn(bucket), func(tear func([]blob.Entry) []blob.Entry) { bucket.tear.Store(&tear) }
}

// startOldLog starts an attempt that only its appends have kept alive.
func (w *world) startOldLog(text string) {
	w.t.Helper()
	w.startLog("")
	for i := range len(text) {
		w.pass(lostAfter / 2)
		if err := w.appendAt(w.replica, i, text[i:i+1]); err != nil {
			w.t.Fatal(err)
		}
	}
}

func recordState(t *testing.T, w *world, s *replica) api.RunState {
	return must(must(s.Index.Load(t.Context(), liveRun)).Record(0)).State
}

func TestAListingBesideAJoinHidesNoBytes(t *testing.T) {
	const text = "sixteen  appends"
	w := newWorld(t)
	w.startOldLog(text)
	if err := w.Logs.Join(t.Context(), liveID); err != nil {
		t.Fatal(err)
	}
	w.wantLog(text, 2)
	s, tear := w.tornReplica()
	missJoined := func(entries []blob.Entry) []blob.Entry { return without("000000000000-000000000010", entries) }
	tear(missJoined)
	if got, err := readLog(t.Context(), s, liveID); got != text {
		t.Errorf("the log is %q, %v", got, err)
	}
	tear(missJoined)
	if got := recordState(t, w, s); got != api.Running {
		t.Errorf("the attempt is %s", got)
	}
}

// The listing passes the record while that says running, and finds neither the pieces nor run.log.
func TestAListingBesideASealingHidesNoBytes(t *testing.T) {
	const text = "abcd"
	for name, c := range map[string]struct {
		start func(*world, string)
		check func(t *testing.T, w *world, s *replica, end func())
	}{
		"read": {(*world).startLog, func(t *testing.T, w *world, s *replica, end func()) {
			end()
			if got, err := readLog(t.Context(), s, liveID); got != text {
				t.Errorf("the log is %q, %v", got, err)
			}
		}},
		"append": {(*world).startLog, func(t *testing.T, w *world, s *replica, end func()) {
			end()
			if conflict, ok := errors.AsType[*livelog.ConflictError](w.appendAt(s, len(text), "e")); !ok || conflict.Size != int64(len(text)) {
				t.Errorf("got %+v", conflict)
			}
		}},
		"begin to follow": {(*world).startLog, func(t *testing.T, w *world, s *replica, end func()) {
			end()
			log := must(s.Logs.Follow(t.Context(), liveID))
			defer log.Close()
			if log.Size != int64(len(text)) {
				t.Errorf("the log has %d bytes", log.Size)
			}
		}},
		"follow": {(*world).startLog, func(t *testing.T, w *world, s *replica, end func()) {
			log := must(s.Logs.Follow(t.Context(), liveID))
			defer log.Close()
			time.AfterFunc(time.Second+time.Millisecond, end)
			if got, err := io.ReadAll(log); string(got) != text || err != nil {
				t.Errorf("followed %q, %v", got, err)
			}
		}},
		"record": {(*world).startOldLog, func(t *testing.T, w *world, s *replica, end func()) {
			end()
			if got := recordState(t, w, s); got != api.Succeeded {
				t.Errorf("the attempt is %s", got)
			}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(t)
				c.start(w, text)
				s, tear := w.tornReplica()
				var before []blob.Entry
				tear(func(entries []blob.Entry) []blob.Entry {
					before = slices.Clone(entries)
					return entries
				})
				recordState(t, w, s)
				c.check(t, w, s, func() {
					if err := w.setState(w.replica, api.Succeeded); err != nil {
						t.Error(err)
					}
					tear(func([]blob.Entry) []blob.Entry { return without("live/", before) })
				})
			})
		})
	}
}

func TestALostLogIsSealedAndMayGoOn(t *testing.T) {
	w := newWorld(t)
	w.startLog("abc")
	w.pass(2 * lostAfter)
	if err := w.Logs.Seal(t.Context(), liveID); err != nil {
		t.Fatal(err)
	}
	w.wantLog("abc", 0)
	if err := w.appendAt(w.replica, 2, "cde"); err != nil {
		t.Error(err)
	}
	w.wantLog("abcde", 1)
	if got := recordState(t, w, w.replica); got != api.Running {
		t.Errorf("the attempt is %s", got)
	}
}

func TestAMissingPieceIsDamage(t *testing.T) {
	w := newWorld(t)
	w.startLog("abc")
	_ = w.memory.Delete(t.Context(), w.pieces().Cover[1].Key())
	if _, err := readLog(t.Context(), w.replica, liveID); !errors.Is(err, envelope.ErrDamaged) || !errors.Is(w.setState(w.replica, api.Failed), envelope.ErrDamaged) {
		t.Errorf("got %v", err)
	}
}

// Each operation is run in the middle of each other, before every store call in turn.
func TestNoAcknowledgedByteIsLostInARace(t *testing.T) {
	var start string
	var acknowledged, read string
	operations := map[string]func(*world, *replica){
		"append": func(w *world, s *replica) {
			if w.appendAt(s, len(start), "new") == nil {
				acknowledged = start + "new"
			}
		},
		"resend": func(w *world, s *replica) {
			if w.appendAt(s, len(start)-1, start[len(start)-1:]+"new") == nil {
				acknowledged = start + "new"
			}
		},
		"end":  func(w *world, s *replica) { _ = w.setState(s, api.Succeeded) },
		"join": func(w *world, s *replica) { _ = s.Logs.Join(t.Context(), liveID) },
		"seal": func(w *world, s *replica) { _ = s.Logs.Seal(t.Context(), liveID) },
		"read": func(w *world, s *replica) {
			var err error
			if read, err = readLog(t.Context(), s, liveID); err != nil {
				w.t.Error(err)
			}
		},
	}
	for outer, op := range operations {
		for inner, other := range operations {
			if inner == "read" && outer == "read" {
				continue
			}
			start = "abc"
			if inner == "join" || outer == "join" {
				start = "0123456789abcdefgh"
			}
			for _, sealed := range []int{0, 2} { // how many bytes were sealed before the attempt came back
				t.Run(fmt.Sprintf("%s during %s after %d", inner, outer, sealed), func(t *testing.T) {
					between(t,
						func(w *world) {
							w.startSealedLog(start[:sealed])
							for i := sealed; i < len(start); i++ {
								w.check(w.appendAt(w.replica, i, start[i:i+1]))
							}
							acknowledged, read = start, start
						},
						op, func(w *world) { other(w, w.replica) },
						func(w *world) {
							got, err := readLog(t.Context(), w.replicaOn(w.memory), liveID)
							if !strings.HasPrefix(got, acknowledged) || !strings.HasPrefix(start+"new", got) || !strings.HasPrefix(got, read) || len(read) < len(start) {
								t.Errorf("the log is %q, %v, with %q acknowledged and %q read", got, err, acknowledged, read)
							}
						})
				})
			}
		}
	}
}

func TestOfTwoRunnersOneIsRefused(t *testing.T) {
	var first, second error
	between(t,
		func(w *world) { w.startLog("a") },
		func(w *world, s *replica) { first = w.appendAt(s, 1, "first") },
		func(w *world) { second = w.appendAt(w.replica, 1, "second") },
		func(w *world) {
			want := map[bool]string{true: "afirst", false: "asecond"}[first == nil]
			if (first == nil) == (second == nil) {
				t.Errorf("got %v and %v", first, second)
			} else {
				w.wantLog(want, 2)
			}
		})
}

func TestAPutOrADeleteTakesThePieces(t *testing.T) {
	setUp := func(w *world) { w.startLog("abc") }
	add := func(w *world, s *replica) { _ = w.appendAt(s, 3, "d") }
	between(t, setUp, add, func(w *world) { w.put(w.replica, liveID, "replaced") }, func(w *world) { w.wantLog("replaced", 0) })
	between(t, setUp, add, func(w *world) { _ = w.Index.DeleteRun(t.Context(), liveRun) }, func(w *world) {
		if left := w.keysUnder("layers/"); len(left) > 0 {
			t.Errorf("left behind: %q", left)
		}
	})
}

func TestAPutOutlastsASealing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var putting sync.WaitGroup
		between(t,
			func(w *world) { w.startLog("abc") },
			func(w *world, s *replica) { _ = w.setState(s, api.Succeeded) },
			func(w *world) {
				putting.Go(func() { w.put(w.replica, liveID, "replaced") })
				time.Sleep(time.Second)
			},
			func(w *world) {
				putting.Wait()
				w.wantLog("replaced", 0)
			})
	})
}

func TestFollowersShareTheirStoreCalls(t *testing.T) {
	cost := func(followers int) (total int64) {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t)
			w.startLog("ab")
			s, calls := w.counting()
			var group sync.WaitGroup
			for range followers {
				group.Go(func() {
					log := must(s.Logs.Follow(t.Context(), liveID))
					defer log.Close()
					if got, err := io.ReadAll(log); string(got) != "abcdefghij" || err != nil {
						t.Errorf("followed %q, %v", got, err)
					}
				})
			}
			for i, c := range "cdefghij" {
				time.Sleep(1100 * time.Millisecond)
				_ = w.appendAt(w.replica, 2+i, string(c))
			}
			_ = w.setState(w.replica, api.Succeeded)
			group.Wait()
			total = calls.Load()
		})
		return total
	}
	if one, many := cost(1), cost(200); many > one+2 {
		t.Errorf("%d calls for 200 followers, and %d for one", many, one)
	}
}

func TestAFollowerEndsCleanlyOnlyWithItsAttempt(t *testing.T) {
	for name, c := range map[string]struct {
		then func(*world)
		want error
	}{
		"lost":                                  {func(w *world) { w.pass(2 * lostAfter) }, nil},
		"deleted":                               {func(w *world) { _ = w.Index.DeleteRun(w.t.Context(), liveRun) }, object.ErrNotFound},
		"replaced":                              {func(w *world) { w.put(w.replica, liveID, "another text") }, envelope.ErrReplaced},
		"replaced by more than followers share": {func(w *world) { w.put(w.replica, liveID, strings.Repeat("x", 2<<20)) }, envelope.ErrReplaced},
	} {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t)
			w.startLog("ab")
			log := must(w.Logs.Follow(t.Context(), liveID))
			defer log.Close()
			time.AfterFunc(time.Minute+time.Millisecond, func() { c.then(w) })
			if got, err := io.ReadAll(log); string(got) != "ab" || !errors.Is(err, c.want) {
				t.Errorf("%s: followed %q, %v", name, got, err)
			}
		})
	}
}
