package custody

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/auth"
	"github.com/planstore/planstore/pkg/api"
)

// ErrTaken means that an attempt exists, or that another runner is beginning it.
var ErrTaken = errors.New("is taken")

// podUIDKey is where the review of a pod's token has the pod's UID.
const podUIDKey = "authentication.kubernetes.io/pod-uid"

// A Writer is a caller, with the permissions to write that it has in one namespace.
type Writer struct {
	Caller *auth.Caller
	// Anything is "create artifacts". Without it a writer is narrow.
	Anything                 bool
	Previews, Plans, Applies bool
}

// job tells apart the jobs or pods that share a caller's name.
func (w Writer) job() string {
	var pod string
	if uids := w.Caller.Extra[podUIDKey]; len(uids) > 0 {
		pod = uids[0]
	}
	return cmp.Or(w.Caller.Job.ID, pod)
}

func (w Writer) wrote(record *api.Record) bool {
	return record != nil && record.By == w.Caller.Name && record.Job == w.job()
}

// A Write is a file, a record or an append on its way into an attempt.
type Write struct {
	Writer
	ID artifact.ID
	// Record is set for a record. Claim is then what its runner calls itself,
	// if it asks to begin the attempt alone.
	Record *api.Record
	Claim  string
	// SHA256 is set for a whole file. An append has neither it nor Record.
	SHA256 []byte
}

// mayBegin reports whether the write would need a claim, should its attempt be free.
func (w Write) mayBegin() bool {
	return w.Record != nil && !ended(w.Record) && (w.Claim != "" || !w.Anything)
}

// claimDigest is what a record keeps of Claim.
func (w Write) claimDigest() string {
	if w.Claim == "" {
		return ""
	}
	return shortDigest(w.Claim)
}

func shortDigest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("%x", sum[:16])
}

// attempt names the write's attempt in messages.
func (w Write) attempt() string { return fmt.Sprintf("%s/%d", w.ID.Run, w.ID.Attempt) }

// A standing is what a run holds, as far as that bears on a write to one of its attempts.
type standing struct {
	// used is set if the attempt holds anything.
	used bool
	// record is nil if the attempt has none that can be read.
	record *api.Record
	// official is set if any attempt of the run is not known to be speculative.
	official bool
}

// A verdict says what becomes of a write that is not refused.
type verdict int

const (
	// proceed stores it.
	proceed verdict = iota
	// begin stores it if its claim to the attempt wins.
	begin
	// onlyIfSame takes it if it is stored already, since its attempt has ended.
	onlyIfSame
)

// decide has all the rules of who may write what.
func decide(w Write, s standing) (verdict, error) {
	if !w.Anything {
		if err := checkPermission(w, s); err != nil {
			return 0, err
		}
	}
	retried := w.wrote(s.record) && s.record.Claim == w.claimDigest() && !ended(s.record)
	switch {
	case !s.used && w.mayBegin():
		return begin, nil
	case w.Claim != "" && !retried:
		return 0, w.taken("it has begun already")
	case w.Anything:
		return proceed, nil
	case !s.used:
		return 0, forbidden("%s has not begun; send its record with the state running first, as `planstore plan`, `apply`, `exec` and `push` do", w.attempt())
	case !w.wrote(s.record):
		return 0, forbidden("%s was not begun by this job, and only its beginner writes to it; begin another attempt", w.attempt())
	case w.Record != nil && purpose(w.Record) != purpose(s.record):
		return 0, forbidden("the action, speculative and plan of %s cannot change; send them as they were, or begin another attempt", w.attempt())
	case s.record.Action == api.KindApply && artifact.PlanFiles.Has(w.ID.Name):
		return 0, forbidden("%s is an apply, which holds no %s; store a plan in an attempt of its own", w.attempt(), w.ID.Name)
	case ended(s.record) && w.mayBegin():
		return 0, w.tooLate()
	case ended(s.record):
		return onlyIfSame, nil
	}
	return proceed, nil
}

// checkPermission holds a narrow writer to the kind of attempt that it may write.
// That is asked at every write, since a permission can be taken away.
func checkPermission(w Write, s standing) error {
	record := w.Record
	if record == nil && w.wrote(s.record) {
		record = s.record
	}
	switch {
	case record == nil:
		return nil // it is no attempt of this writer's, which decide refuses
	case record.Action == api.KindApply && !w.Applies:
		return forbidden("%s may not create applies; that takes the role applier", w.Caller.Name)
	case record.Action == api.KindApply, w.Plans:
		return nil
	case !w.Previews:
		return forbidden("%s may not create plans or previews; that takes the role planner, or preview for a speculative plan", w.Caller.Name)
	case !record.Speculative:
		return forbidden("%s may create only previews; plan with --speculative, or ask for the role planner", w.Caller.Name)
	case s.official:
		return forbidden("%s holds attempts that are not speculative, so no preview may be added to it; give the preview a run of its own", w.ID.Run)
	}
	return nil
}

// purpose is what an attempt's beginner cannot change.
func purpose(r *api.Record) string {
	return fmt.Sprint(r.Action, r.Speculative, r.Plan)
}

// ended is false for a lost attempt, which may come back.
func ended(r *api.Record) bool { return r.State != api.Running && r.State != api.Lost }

// taken is a 409 for a runner that asked to begin alone, and otherwise a 403.
func (w Write) taken(why string) error {
	if w.Claim == "" {
		return forbidden("%s is taken: %s; begin another attempt", w.attempt(), why)
	}
	return fmt.Errorf("%s %w: %s; begin another attempt", w.attempt(), ErrTaken, why)
}

func (w Write) tooLate() error {
	return forbidden("%s has ended, and nothing in it can change; begin another attempt", w.attempt())
}

func forbidden(format string, args ...any) error {
	return fmt.Errorf("%w: %s", auth.ErrForbidden, fmt.Sprintf(format, args...))
}
