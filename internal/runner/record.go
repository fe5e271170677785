package runner

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/planstore/planstore/pkg/api"
	"github.com/planstore/planstore/pkg/client"
)

const (
	// maxReplicas is how many connections are tried for a replica that keeps records.
	maxReplicas = 30
	// maxClaimPause is the longest wait before trying the next number. It is
	// random, so that two runners that have met do not meet again.
	maxClaimPause = 300 * time.Millisecond
)

// announce stores the running record, which begins the attempt or shows that
// it is still alive.
func (a *attempt) announce(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if a.heard.IsZero() {
		return a.begin(ctx)
	}
	return a.putRecord(ctx, a.record(client.Running))
}

// beginOrDefer begins the attempt. If the server is away, that is left for
// later; an error is a mistake that is best mended before the command runs.
func (a *attempt) beginOrDefer(ctx context.Context, patience time.Duration) error {
	first, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err := a.announce(first)
	if err != nil && ctx.Err() == nil && (first.Err() != nil || errors.Is(err, client.ErrUnavailable)) {
		return nil
	}
	return err
}

// begin keeps its slot when a call fails, since the record may have been stored.
func (a *attempt) begin(ctx context.Context) error {
	for {
		if a.slot.Ref.Run == "" {
			found, err := a.place(ctx, a.leastFree)
			if err != nil {
				return err
			}
			a.slot = found
		}
		err := a.putRecord(ctx, a.record(client.Running))
		if err == nil {
			break
		}
		irreplaceable := a.slot.replaces && (errors.Is(err, client.ErrForbidden) || errors.Is(err, client.ErrConflict))
		if !a.slot.movable || !irreplaceable && !errors.Is(err, client.ErrAttemptTaken) {
			return err
		}
		taken, _ := strconv.Atoi(a.slot.Ref.Attempt) // a placer wrote it
		a.leastFree = taken + 1
		a.slot = slot{}
		time.Sleep(rand.N(maxClaimPause))
	}
	if !a.uploadOnly {
		a.Notef("Recording %s", a.slot.Ref)
	}
	if a.Begun != nil {
		a.Begun(ctx, a.slot.Ref)
	}
	return nil
}

// record returns the attempt's record, with what has been learnt since it began.
func (a *attempt) record(state client.RunState) client.Record {
	record := a.slot.Record
	record.State = state
	record.Cancelled = a.cancelled()
	record.Mocked = record.Action == client.KindPlan && a.filter.mocked.Load()
	if workspace := a.workspace.Load(); workspace != nil {
		record.Workspace = fit(api.MaxWorkspace, *workspace)
	}
	return record
}

// putRecord stores as much of a record as the server knows. In the middle of an
// upgrade the next call may reach another replica, so nothing is remembered.
func (a *attempt) putRecord(ctx context.Context, record client.Record) (err error) {
	sent := record
	for range maxReplicas {
		if a.heard.IsZero() && !a.slot.replaces {
			_, err = a.API.Begin(ctx, a.slot.Ref, sent, a.claim)
		} else {
			_, err = a.API.PutRecord(ctx, a.slot.Ref, sent)
		}
		switch {
		case err == nil:
			a.heard = time.Now()
			a.saidCancelled = record.Cancelled
			return nil
		case isUnknownField(err):
			sent = withoutNewerFields(record)
			a.noteOldServer.Do(func() {
				a.Notef("Note: the server is too old to record the tool, the workspace, mocks or a cancellation, or to keep two jobs that start at once out of one attempt.")
			})
		case !isNoRoute(err):
			return err
		}
	}
	return err
}

// withoutNewerFields leaves what the first servers that kept records accept.
func withoutNewerFields(record client.Record) client.Record {
	record.Tool = ""
	record.Workspace = ""
	record.Mocked = false
	record.Cancelled = false
	return record
}

func isUnknownField(err error) bool {
	p, ok := errors.AsType[*client.Problem](err)
	return ok && p.Code == client.CodeInvalid && strings.HasPrefix(p.Detail, "a record has no field")
}

// isNoRoute reports whether the replica that answered is older than the call.
func isNoRoute(err error) bool {
	p, ok := errors.AsType[*client.Problem](err)
	return ok && (p.Code == client.CodeNoRoute || p.Status == http.StatusMethodNotAllowed)
}
