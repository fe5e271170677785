package livelog_test

import (
	"errors"
	"io"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/livelog"
	"github.com/planstore/planstore/internal/spool"
	"github.com/planstore/planstore/pkg/api"
)

var errInjected = errors.New("injected fault")

func (w *world) check(errs ...error) {
	w.t.Helper()
	if err := errors.Join(errs...); err != nil {
		w.t.Error(err)
	}
}

// startSealedLog starts an attempt that is lost, and whose log gc has sealed.
func (w *world) startSealedLog(text string) {
	w.t.Helper()
	w.startLog(text)
	w.pass(2 * lostAfter)
	w.check(w.Logs.Seal(w.t.Context(), liveID))
}

func writesWhole(op, name string) bool { return op == "put" && strings.HasSuffix(name, "run.log") }

// While one replica is slow with an append, the runner sends it to another, adds more and ends.
func TestASlowAppendUndoesNothing(t *testing.T) {
	for _, start := range []func(*world, string){(*world).startLog, (*world).startSealedLog} {
		between(t,
			func(w *world) { start(w, "abc") },
			func(w *world, s *replica) { _ = w.appendAt(s, 3, "d") },
			func(w *world) {
				w.check(w.appendAt(w.replica, 3, "d"), w.appendAt(w.replica, 4, "ef"), w.setState(w.replica, api.Succeeded))
			},
			func(w *world) { w.wantLog("abcdef", 0) })
	}
}

// The attempt ends while an append is on its way, and the end's sealing is slow.
func TestASlowSealingUndoesNoAppend(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.startLog("abc")
		ender := w.hooked(func(op, name string) error {
			if writesWhole(op, name) {
				time.Sleep(time.Second)
			}
			return nil
		})
		var ending sync.WaitGroup
		end := sync.OnceFunc(func() {
			ending.Go(func() { w.check(w.setState(ender, api.Succeeded)) })
			synctest.Wait()
			w.pass(time.Millisecond) // marks are named by their time
		})
		err := w.appendAt(w.hooked(func(op, _ string) error {
			if op == "put" {
				end()
			}
			return nil
		}), 3, "d")
		ending.Wait()
		if !errors.Is(err, livelog.ErrSealing) {
			t.Errorf("an append that the sealing overwrites got %v", err)
		}
		w.wantLog("abc", 0)
	})
}

func TestAPutReplacesWhatContinuedASealedLog(t *testing.T) {
	for _, text := range []string{"abc", "ab", "xyz", "abcdefgh", ""} {
		w := newWorld(t)
		w.startSealedLog("abc")
		w.check(w.appendAt(w.replica, 3, "de"))
		// As from a release that knows no such pieces, and leaves them.
		w.pass(time.Millisecond)
		must(w.objects.Put(t.Context(), liveID.Key(), upload(text), w.time()))
		w.wantLog(text, 1)
		w.check(w.appendAt(w.replica, len(text), "!"), w.setState(w.replica, api.Failed))
		w.wantLog(text+"!", 0)
	}
}

func TestAFollowerReadsThroughEverySealing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.startLog("ab")
		log := must(w.replicaOn(w.memory).Logs.Follow(t.Context(), liveID))
		defer log.Close()
		go func() {
			for i, c := range "cdefgh" {
				time.Sleep(700 * time.Millisecond)
				w.check(w.appendAt(w.replica, 2+i, string(c)))
				if i%3 != 0 {
					w.check(w.Logs.Seal(t.Context(), liveID))
				}
			}
			w.check(w.setState(w.replica, api.Succeeded))
		}()
		if got, err := io.ReadAll(log); string(got) != "abcdefgh" || err != nil || !log.Complete() {
			t.Errorf("followed %q, %v", got, err)
		}
	})
}

func TestAPutThatSharesAnEntryOutlastsASealing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.startLog("abc")
		var putting sync.WaitGroup
		sealer := w.hooked(func(op, name string) error {
			if writesWhole(op, name) {
				putting.Go(func() {
					w.put(w.replica, artifact.ID{Run: liveRun, Name: artifact.ShortDiff}, "diff")
					w.put(w.replica, liveID, "replaced")
				})
				time.Sleep(time.Second)
			}
			return nil
		})
		w.check(w.setState(sealer, api.Succeeded))
		putting.Wait()
		w.wantLog("replaced", 0)
	})
}

// The store fails from each call of a sealing on, and then recovers.
func TestAFailedSealingTurnsNoPutAway(t *testing.T) {
	for n, failed := int64(1), true; failed; n++ {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t)
			w.startLog("abc")
			var calls atomic.Int64
			var recovered atomic.Bool
			sealer := w.hooked(func(_, _ string) error {
				if calls.Add(1) >= n && !recovered.Load() {
					return errInjected
				}
				return nil
			})
			failed = sealer.Logs.Seal(t.Context(), liveID) != nil
			recovered.Store(true)
			w.put(w.replica, liveID, "replaced")
			w.wantLog("replaced", 0)
		})
	}
}

func TestALongSealingStaysMarked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.startLog("abc")
		sealer := w.hooked(func(op, name string) error {
			if writesWhole(op, name) {
				for range 300 {
					w.pass(time.Second)
					time.Sleep(time.Second)
				}
				if err := w.appendAt(w.replica, 3, "d"); !errors.Is(err, livelog.ErrSealing) {
					t.Errorf("an append that the sealing is about to overwrite got %v", err)
				}
			}
			return nil
		})
		w.check(sealer.Logs.Seal(t.Context(), liveID))
		w.wantLog("abc", 0)
	})
}

func TestALogLargerThanTheSpoolEnds(t *testing.T) {
	for format, pieces := range map[envelope.Format]int{{}: 0, {Compressed: true}: 3} {
		w := newWorld(t)
		w.objects.Spool = spool.New(t.TempDir(), 2<<20)
		w.objects.Codec = must(envelope.New(envelope.Config{Write: format}))
		w.startLog("")
		var want string
		for _, c := range "abc" {
			part := strings.Repeat(string(c), api.MaxAppend-1)
			must(w.Logs.Append(t.Context(), liveID, int64(len(want)), []byte(part), 1<<30))
			want += part
		}
		w.check(w.setState(w.replica, api.Succeeded), w.Logs.Seal(t.Context(), liveID))
		got, err := readLog(t.Context(), w.replicaOn(w.memory), liveID)
		if left := len(w.pieces().Cover); got != want || left != pieces {
			t.Errorf("%s: %d bytes, %v, in %d pieces", format, len(got), err, left)
		}
	}
}

// A replica remembers where its last append ended, and the log changes elsewhere.
func TestARememberedEndIsOnlyAGuess(t *testing.T) {
	for name, c := range map[string]struct {
		elsewhere func(*world, *replica)
		conflict  bool
		want      string
	}{
		"resent":       {func(w *world, s *replica) { w.check(w.appendAt(s, 3, "def")) }, false, "abcdef"},
		"other runner": {func(w *world, s *replica) { w.check(w.appendAt(s, 3, "X")) }, true, "abcX"},
		"ended":        {func(w *world, s *replica) { w.check(w.setState(s, api.Failed)) }, true, "abc"},
		"sealed":       {func(w *world, s *replica) { w.check(s.Logs.Seal(t.Context(), liveID)) }, false, "abcde"},
		"replaced":     {func(w *world, s *replica) { w.put(s, liveID, "x") }, true, "x"},
		"begun again": {func(w *world, s *replica) {
			w.check(s.Index.DeleteRun(t.Context(), liveRun), w.setState(s, api.Running), w.appendAt(s, 0, "x"))
		}, true, "x"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.startLog("abc")
			c.elsewhere(w, w.replicaOn(w.memory))
			err := w.appendAt(w.replica, 3, "de")
			conflict, refused := errors.AsType[*livelog.ConflictError](err)
			if refused != c.conflict || refused && conflict.Size != int64(len(c.want)) || !refused && err != nil {
				t.Errorf("got %v", err)
			}
			w.wantLog(c.want, -1)
		})
	}
}

// The last append and the end fall between a reader's listing and its reading of the record.
func TestALogIsCompleteOnlyWithItsLastAppend(t *testing.T) {
	unsealing := func(op, name string) error {
		if writesWhole(op, name) {
			return errInjected
		}
		return nil
	}
	between(t,
		func(w *world) { w.startLog("abc") },
		func(w *world, s *replica) {
			log := must(s.Logs.Open(t.Context(), liveID))
			defer log.Close()
			if got := string(must(io.ReadAll(log))); log.Complete() && got != "abcd" {
				t.Errorf("%q passes for the whole log", got)
			}
		},
		func(w *world) {
			w.check(w.appendAt(w.replica, 3, "d"))
			_ = w.setState(w.hooked(unsealing), api.Succeeded)
		},
		func(*world) {})
}

func TestASilentLogIsPolledLessOften(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.startLog("a")
		var lists atomic.Int64
		s := w.hooked(func(op, _ string) error {
			if op == "list" {
				lists.Add(1)
			}
			return nil
		})
		log := must(s.Logs.Follow(t.Context(), liveID))
		defer log.Close()
		log.StartAt(1)
		w.pass(10 * time.Second)
		read := make(chan time.Time)
		go func() {
			must(log.Read(make([]byte, 1)))
			read <- time.Now()
		}()
		time.Sleep(time.Second)
		lists.Store(0)
		time.Sleep(time.Minute)
		if n := lists.Load(); n > 42 {
			t.Errorf("%d listings in a minute", n)
		}

		time.Sleep(1100 * time.Millisecond) // just after a poll
		joining := time.Now()
		must(s.Logs.Follow(t.Context(), liveID)).Close()
		if waited := time.Since(joining); waited > time.Second/2 {
			t.Errorf("a new follower waited %s", waited)
		}
		time.Sleep(time.Millisecond)
		appended := time.Now()
		w.check(w.appendAt(w.replica, 1, "b"))
		if delay := (<-read).Sub(appended); delay > 1500*time.Millisecond {
			t.Errorf("the next line took %s", delay)
		}
	})
}

func TestStalledReadersHoldNoPieces(t *testing.T) {
	const pieces = 96
	w := newWorld(t)
	w.startLog("")
	part := make([]byte, api.MaxAppend)
	for i := range int64(pieces) {
		must(w.Logs.Append(t.Context(), liveID, i*api.MaxAppend, part, 1<<30))
	}
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := heap()
	opened := must(w.Logs.Open(t.Context(), liveID))
	for i := range int64(pieces) {
		log := opened.From(i * api.MaxAppend)
		defer log.Close()
		must(log.Read(part[:1]))
	}
	if grown := heap() - before; grown > pieces*api.MaxAppend/3 {
		t.Errorf("%d readers hold %d MiB", pieces, grown>>20)
	}
}
