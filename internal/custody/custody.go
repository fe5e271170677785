// Package custody decides who may write to an attempt. It gives a free number to
// at most one of the runners that ask for it, and holds the narrow roles to
// attempts of their own that have not ended.
package custody

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/object"
)

// ErrDeclined is wrapped in the error of a store that has written nothing, so that the attempt's number is free again at once.
var ErrDeclined = errors.New("declined")

// A Keeper is one replica's gate for writes to attempts. It is safe for concurrent use.
type Keeper struct {
	blobs blob.Bucket
	index *history.Index
	// background has the removal of claims, which no answer waits for.
	background *sync.WaitGroup
	turns      turns
}

// New returns a Keeper, which adds the work that outlasts a write to background.
func New(blobs blob.Bucket, index *history.Index, background *sync.WaitGroup) *Keeper {
	return &Keeper{blobs: blobs, index: index, background: background}
}

// Admit calls store if w is allowed, and is not what an ended attempt holds
// already. The whole body must have arrived, or its sender could hold it back
// until after the attempt's end.
//
// store is given the run as it stood before the write. That is nil for a file or
// an append under "create artifacts", for which nothing is read.
//
// Admit sets the fields of w.Record that say whose the attempt is. If store is
// not called, it makes w.Record the stored one.
func (k *Keeper) Admit(ctx context.Context, w Write, store func(*history.Run) error) error {
	if w.Anything && w.Record == nil {
		return store(nil)
	}
	if !w.Anything {
		// What is refused whatever the run holds must not get to make a claim.
		if err := checkPermission(w, standing{}); err != nil {
			return err
		}
		done, err := k.turns.take(ctx, w)
		if err != nil {
			return err
		}
		defer done()
	}
	if w.mayBegin() {
		return k.admitClaiming(ctx, w, store)
	}
	run, err := k.load(ctx, w)
	if err != nil {
		return err
	}
	return k.carryOut(ctx, w, run, store)
}

// load reads ahead only for a whole file. Storing anything else reads the record anyway.
func (k *Keeper) load(ctx context.Context, w Write) (*history.Run, error) {
	if w.SHA256 != nil {
		return k.index.LoadForAttempt(ctx, w.ID.Run, w.ID.Attempt)
	}
	return k.index.Load(ctx, w.ID.Run)
}

// carryOut acts on the verdict. If that is begin, w has won its claim.
func (k *Keeper) carryOut(ctx context.Context, w Write, run *history.Run, store func(*history.Run) error) error {
	s := standingOf(run, w.ID.Attempt)
	v, err := decide(w, s)
	if err != nil {
		return err
	}
	if w.Record != nil {
		w.sign(s)
	}
	switch {
	case v != onlyIfSame:
		return store(run)
	case w.Record != nil:
		return k.repeatEnd(ctx, w, run, store)
	}
	return k.repeatFile(ctx, w, run)
}

func standingOf(run *history.Run, attempt int) standing {
	record, _ := run.Record(attempt)
	official := slices.ContainsFunc(run.Files.Attempts(), func(n int) bool {
		other, _ := run.Record(n)
		return other == nil || !other.Speculative
	})
	return standing{used: run.Files.Of(attempt) != 0, record: record, official: official}
}

// sign notes in the record whose it is. Only the first record comes with the claim, so the others inherit it.
func (w Write) sign(s standing) {
	w.Record.By = w.Caller.Name
	w.Record.Job = w.job()
	w.Record.Claim = w.claimDigest()
	if w.Claim == "" && w.wrote(s.record) {
		w.Record.Claim = s.record.Claim
	}
}

// repeatEnd takes the record that ended an attempt a second time. Storing it
// would move its run above newer ones, so that is done only to finish a first
// try that broke off before the log was sealed or the run had its entry.
func (k *Keeper) repeatEnd(ctx context.Context, w Write, run *history.Run, store func(*history.Run) error) error {
	stored, _ := run.Record(w.ID.Attempt)
	if !history.SameRecord(*w.Record, *stored) {
		return w.tooLate()
	}
	if err := k.index.Place(ctx, run); err != nil {
		return err
	}
	if run.Files.Of(w.ID.Attempt).Has(artifact.LogPiece) || run.Entry.Time().Before(stored.Finished) {
		return store(run)
	}
	*w.Record = *stored
	return nil
}

// repeatFile succeeds if an ended attempt holds the very file that is sent.
func (k *Keeper) repeatFile(ctx context.Context, w Write, run *history.Run) error {
	file, found := run.Files.Find(w.ID.Attempt, w.ID.Name)
	if !found || w.SHA256 == nil {
		return w.tooLate()
	}
	header, err := k.index.Header(ctx, file)
	if errors.Is(err, object.ErrNotFound) || err == nil && !bytes.Equal(header.SHA256, w.SHA256) {
		return w.tooLate()
	}
	return err
}
