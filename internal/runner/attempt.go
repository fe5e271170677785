package runner

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"time"

	"github.com/planstore/planstore/pkg/client"
)

const (
	// batchInterval is how long output gathers before it is sent.
	batchInterval = time.Second
	// heartbeatInterval is how long an attempt may be silent before its running
	// record is sent again. The server takes it for lost after 90 s by default.
	heartbeatInterval = 20 * time.Second
	// firstCallTimeout is how long a server that is away delays the command.
	firstCallTimeout = 3 * time.Second
	// callTimeout gives up on a replica that has stopped answering.
	callTimeout = 30 * time.Second
	// lastChance is how long storing goes on after a signal to stop.
	lastChance = 3 * time.Second
)

// An attempt keeps the server up to date with one command.
type attempt struct {
	*Runner
	place   placer
	claim   string // tells this runner from another that wants the same number
	log     *backlog
	filter  *logFilter // the way into log
	signals chan os.Signal
	// uploadOnly is set when no command runs, and so there is no live log.
	uploadOnly bool

	// ctx outlives the signal that stops the command, since what the command
	// prints after that matters most. It ends when storing is given up.
	ctx       context.Context
	cancel    context.CancelFunc
	signalled context.Context // ends with that signal

	workspace     atomic.Pointer[string]
	noteOldServer sync.Once
	stopStream    func()

	// While stream runs, only it may change these.
	slot          slot      // zero until it is placed
	leastFree     int       // lower numbers have been found taken
	heard         time.Time // when the server last stored something; zero before the first record
	saidCancelled bool      // the stored record has the cancellation
	behind        bool      // the last call failed
	refused       error     // why nothing can be stored
	appendErr     error     // why the log cannot be appended to

	retried time.Duration // spent on failures since the command ended
}

// newAttempt takes the end of ctx for a cancellation.
func (r *Runner) newAttempt(ctx context.Context, place placer) *attempt {
	a := &attempt{Runner: r, place: place, claim: rand.Text(), log: newBacklog(), signalled: ctx, stopStream: func() {}}
	a.filter = &logFilter{out: a.log}
	a.ctx, a.cancel = context.WithCancel(context.WithoutCancel(ctx))
	return a
}

func (a *attempt) cancelled() bool { return a.signalled.Err() != nil }

func (a *attempt) close() {
	a.cancel()
	signal.Stop(a.signals)
	a.log.ring.Close()
}

// run runs the stage's tool, and returns its exit code. The attempt stays alive,
// and signals stay caught, until end.
func (a *attempt) run(ctx context.Context, s *stage, args []string) int {
	a.signals = catchSignals()
	s.watch(args, a.filter.learn)
	a.startStream()
	cmd := command{stage: s, args: args, stdin: a.Stdin, stdout: a.Stdout, stderr: a.Stderr, log: a.filter}
	code, err := cmd.run(ctx, a.signals)
	if err != nil {
		a.Notef("planstore: %v", err)
		a.logf("%v", err)
	}
	return code
}

// logf adds a line of planstore's own to the log.
func (a *attempt) logf(format string, args ...any) {
	fmt.Fprintf(a.filter, "planstore: "+format+"\n", args...)
}

// startStream sets stopStream, which lets a call that is under way finish, so
// that no running record arrives after the last one.
func (a *attempt) startStream() {
	stop := make(chan struct{})
	var streaming sync.WaitGroup
	streaming.Go(func() { a.stream(stop) })
	a.stopStream = func() {
		close(stop)
		streaming.Wait()
	}
}

// stream sends output and heartbeats until stop is closed.
func (a *attempt) stream(stop <-chan struct{}) {
	batch := time.NewTicker(batchInterval)
	defer batch.Stop()
	for {
		err := a.catchUp()
		switch {
		case a.heard.IsZero() && isFinal(err):
			a.refused = err
			a.Notef("Warning: the command runs with no record and no live log: %v", err)
			return
		case err != nil && !a.behind:
			a.Notef("Warning: output is being kept until the server can store it: %v", err)
		case err == nil && a.behind:
			a.Notef("The server is back, and the log has caught up.")
		}
		a.behind = err != nil
		select {
		case <-stop:
			return
		case <-batch.C:
		}
	}
}

func (a *attempt) catchUp() error {
	// A job that is cancelled is soon killed, so that news goes first.
	if a.heard.IsZero() || a.cancelled() && !a.saidCancelled {
		if err := a.announce(a.ctx); err != nil {
			return err
		}
	}
	var err error
	// Output that arrives meanwhile waits for the next batch.
	for left := a.log.pending(); left > 0 && err == nil && a.appendErr == nil; left -= client.MaxAppend {
		err = a.appendOnce()
	}
	if time.Since(a.heard) >= heartbeatInterval {
		silent := a.announce(a.ctx)
		if err == nil {
			err = silent
		}
	}
	return err
}

// appendOnce sends the next piece of the log. It returns the errors that may
// pass, and keeps one that will not in appendErr.
func (a *attempt) appendOnce() error {
	offset, data, err := a.log.unsent(client.MaxAppend)
	if err != nil {
		a.appendErr = fmt.Errorf("cannot read back the output: %w", err)
		return nil
	}
	ctx, cancel := context.WithTimeout(a.ctx, callTimeout)
	defer cancel()
	size, err := a.API.Append(ctx, a.slot.Ref, offset, data)
	switch {
	case err == nil && size >= offset+int64(len(data)) && a.log.acknowledge(size):
		a.heard = time.Now()
	case errors.Is(err, client.ErrConflict) && size < offset && a.log.acknowledge(size):
		// The server has less than it had, so the rest is sent again.
	case err == nil:
		a.appendErr = fmt.Errorf("the server holds another log for %s", a.slot.Ref)
	case isNoRoute(err):
		// This replica is from before live logs. A record leads to a newer one.
		return cmp.Or(a.announce(ctx), err)
	case isFinal(err):
		a.appendErr = err
	default:
		return err
	}
	if a.appendErr != nil {
		a.Notef("Warning: the live log stops here, and the whole log will be sent at the end: %v", a.appendErr)
	}
	return nil
}

// isFinal reports whether trying again is of no use. A token may be renewed,
// and during an upgrade the next replica may know a route that this one lacks.
func isFinal(err error) bool {
	if p, ok := errors.AsType[*client.Problem](err); ok && p.Status == http.StatusRequestEntityTooLarge {
		return true // A proxy's limit is as firm as the server's.
	}
	_, hopeless := errors.AsType[unplaceable](err)
	return hopeless || isBarred(err) || errors.Is(err, client.ErrInvalid) || errors.Is(err, client.ErrForbidden) ||
		errors.Is(err, client.ErrConflict) || errors.Is(err, client.ErrAttemptTaken) || errors.Is(err, context.Canceled)
}

// isBarred reports whether the server refuses an apply on a protected layer.
func isBarred(err error) bool {
	return errors.Is(err, client.ErrNotApproved) || errors.Is(err, client.ErrSuperseded)
}

// retry calls f until it succeeds or fails for good. All calls together may
// spend RetryFor on failures; after that each is tried once.
func (a *attempt) retry(f func() error) error {
	for {
		start := time.Now()
		err := f()
		if err == nil || isFinal(err) || a.ctx.Err() != nil {
			return err
		}
		first := a.retried == 0
		a.retried += time.Since(start) + batchInterval
		if a.retried >= a.RetryFor {
			return err
		}
		if first {
			a.Notef("Trying for up to %s to store the result: %v", a.RetryFor, err)
		}
		select {
		case <-a.ctx.Done():
			return err
		case <-time.After(batchInterval):
		}
	}
}
