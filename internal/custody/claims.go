package custody

// No store here writes conditionally. So a beginner stores a claim of its own
// and lists afterwards: of two at once, at least one sees the other. It begins
// only when a listing shows no rival. The later claim gives way and the earlier
// one waits for that, so that one of the two wins.

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/parallel"
)

const (
	// claimLife is after how long a claim is taken for that of a replica that died.
	claimLife = 2 * time.Minute
	// A rival is looked for again after firstPause, then twice that, and so on up to lastPause.
	firstPause = 10 * time.Millisecond
	lastPause  = 2 * time.Second
)

// admitClaiming is Admit for a running record. It claims before it knows whether
// the attempt is free, which saves a beginner a round trip.
func (k *Keeper) admitClaiming(ctx context.Context, w Write, store func(*history.Run) error) error {
	// A caller who hangs up must not leave its claim in the way of others.
	ctx = context.WithoutCancel(ctx)
	mine := artifact.Claim{
		Run:      w.ID.Run,
		Attempt:  w.ID.Attempt,
		UnixNano: k.index.Stamp().UnixNano(),
		Owner:    shortDigest(w.Caller.Name, w.job(), w.Claim, purpose(w.Record)),
	}
	run, v, err := k.contend(ctx, w, mine)
	if err != nil {
		k.remove(ctx, mine)
		return err
	}
	if v != begin {
		k.background.Go(func() { k.remove(ctx, mine) })
		return k.carryOut(ctx, w, run, store)
	}
	err = k.carryOut(ctx, w, run, store)
	switch {
	case err == nil:
		k.background.Go(func() { k.release(ctx, mine) })
	case errors.Is(err, ErrDeclined):
		k.remove(ctx, mine)
	}
	return err // after any other error the record may still arrive, so the claim stays
}

// contend stores a claim, and returns once it has won, has lost or is not needed.
func (k *Keeper) contend(ctx context.Context, w Write, mine artifact.Claim) (*history.Run, verdict, error) {
	if err := k.blobs.Put(ctx, mine.Key(), blob.BytesBody(nil), ""); err != nil {
		return nil, 0, err
	}
	for pause := firstPause; ; pause *= 2 {
		run, claims, err := k.look(ctx, mine)
		if err != nil {
			return nil, 0, err
		}
		v, err := decide(w, standingOf(run, mine.Attempt))
		if err != nil || v != begin {
			return run, v, err
		}
		now := k.index.Stamp()
		rivals := rivalsOf(mine, claims, now)
		switch {
		case now.Sub(mine.Time()) > claimLife/2:
			return nil, 0, fmt.Errorf("%w: it took too long over the claim to %s", blob.ErrUnavailable, w.attempt())
		case len(rivals) == 0:
			return run, begin, nil
		case pause > lastPause || slices.ContainsFunc(rivals, firstTry(mine, claims).Follows):
			return nil, 0, w.taken("another runner is beginning it")
		}
		time.Sleep(pause)
	}
}

// look lists the run and the attempt's claims side by side; release makes that safe.
func (k *Keeper) look(ctx context.Context, mine artifact.Claim) (run *history.Run, claims []artifact.Claim, err error) {
	err = parallel.Both(func() (err error) {
		run, err = k.index.Load(ctx, mine.Run)
		return err
	}, func() (err error) {
		claims, err = k.list(ctx, mine)
		return err
	})
	return run, claims, err
}

// list returns every claim to the same attempt as mine.
func (k *Keeper) list(ctx context.Context, mine artifact.Claim) (claims []artifact.Claim, err error) {
	for e, err := range blob.Walk(ctx, k.blobs, blob.Query{Prefix: mine.Run.Claims()}) {
		if err != nil {
			return nil, err
		}
		if c, ok := mine.Run.ParseClaim(e.Name); ok && c.Attempt == mine.Attempt {
			claims = append(claims, c)
		}
	}
	return claims, nil
}

// rivalsOf passes over a beginner's own earlier tries, and claims that have lapsed.
func rivalsOf(mine artifact.Claim, claims []artifact.Claim, now time.Time) []artifact.Claim {
	return slices.DeleteFunc(slices.Clone(claims), func(c artifact.Claim) bool {
		return c.Owner == mine.Owner || now.Sub(c.Time()) > claimLife
	})
}

// firstTry returns the earliest of a beginner's claims, which keeps its place when it tries again.
func firstTry(mine artifact.Claim, claims []artifact.Claim) artifact.Claim {
	for _, c := range claims {
		if c.Owner == mine.Owner && mine.Follows(c) {
			mine = c
		}
	}
	return mine
}

// release removes the attempt's claims once its record stands. It waits until
// no rival is left: one that listed the run just before the record arrived has
// only the winner's claim to stop it. Whoever claims later sees the record.
func (k *Keeper) release(ctx context.Context, mine artifact.Claim) {
	for pause := firstPause; pause <= lastPause; pause *= 2 {
		claims, err := k.list(ctx, mine)
		if err != nil {
			return
		}
		if len(rivalsOf(mine, claims, k.index.Stamp())) == 0 {
			k.remove(ctx, claims...)
			return
		}
		time.Sleep(pause)
	}
}

// remove ignores failures: a claim that stays lapses, and gc clears it.
func (k *Keeper) remove(ctx context.Context, claims ...artifact.Claim) {
	for _, c := range claims {
		_ = k.blobs.Delete(ctx, c.Key())
	}
}
