package store

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/envelope"
)

// An Address is an artifact.ID or an artifact.Bundle.
type Address interface {
	Key() blob.Key
	fmt.Stringer
}

// Open opens an artifact or a bundle. The caller closes it.
func (s *Store) Open(ctx context.Context, at Address) (*envelope.Object, error) {
	o, err := s.codec.Open(ctx, s.bucket, at.Key())
	if err != nil {
		return nil, readError(at, err)
	}
	if err := s.checkEncrypted(at, o.Header); err != nil {
		o.Close()
		return nil, err
	}
	return o, nil
}

// Preload checks a small object whole before any of it is read.
func (s *Store) Preload(o *envelope.Object) error { return o.Preload(s.spool) }

// Describe returns the header of an artifact or a bundle.
func (s *Store) Describe(ctx context.Context, at Address) (envelope.Header, error) {
	h, err := s.codec.Describe(ctx, s.bucket, at.Key())
	if err != nil {
		return h, readError(at, err)
	}
	return h, s.checkEncrypted(at, h)
}

// Exists returns nil if an object is stored, readable or not.
func (s *Store) Exists(ctx context.Context, at Address) error {
	_, err := s.bucket.Stat(ctx, at.Key())
	return readError(at, err)
}

func readError(at Address, err error) error {
	if errors.Is(err, blob.ErrNotFound) {
		return notFound(at)
	}
	return err
}

func (s *Store) checkEncrypted(at Address, h envelope.Header) error {
	if s.requireEncryption && h.Format.Cipher == envelope.Clear {
		return fmt.Errorf("%s %w, which --require-encryption refuses; encrypt it with `planstore rewrite`, adding --min-age if it is under a day old", at.Key(), envelope.ErrUnencrypted)
	}
	return nil
}

// OpenHighest opens an artifact of a run's highest attempt, in one round trip
// when that is attempt 0 or a short diff that this replica has seen.
func (s *Store) OpenHighest(ctx context.Context, run artifact.Run, name artifact.Name) (*envelope.Object, artifact.ID, error) {
	var (
		held  contents
		first *envelope.Object
	)
	list := func() (err error) {
		held, err = s.listRun(ctx, run)
		return err
	}
	// Nearly every run has only attempt 0, so that is fetched on a guess. A
	// failure is ignored: if the listing says that it matters, it recurs below.
	guess := func() error {
		first, _ = s.Open(ctx, artifact.ID{Run: run, Name: name})
		return nil
	}
	var err error
	if _, seen := s.shortDiffs.GetIfPresent(run); seen && name == artifact.ShortDiff {
		err = list()
	} else {
		err = both(list, guess)
	}

	id := artifact.ID{Run: run, Attempt: held.highest(artifact.Anything), Name: name}
	listed, ok := held.find(id.Attempt, name)
	if first != nil && (err != nil || !ok || id.Attempt != 0) {
		first.Close()
		first = nil
	}
	switch {
	case err != nil:
		return nil, id, err
	case len(held) == 0:
		return nil, id, notFound(run)
	case !ok:
		return nil, id, notFound(id)
	}
	o, err := s.openListed(ctx, id, listed, first)
	return o, id, err
}

// maxCachedShortDiff is far above the one line that a short diff is meant to be.
const maxCachedShortDiff = 1 << 10

type shortDiff struct {
	attempt int
	header  envelope.Header
	text    []byte
}

// openListed opens an artifact that a listing has just shown, unless opened
// already holds it. Short diffs come from memory when the versions agree.
func (s *Store) openListed(ctx context.Context, id artifact.ID, listed blob.Info, opened *envelope.Object) (o *envelope.Object, err error) {
	if o = opened; o == nil {
		if id.Name == artifact.ShortDiff {
			cached, ok := s.shortDiffs.GetIfPresent(id.Run)
			if ok && cached.attempt == id.Attempt && cached.header.Stored.Version == listed.Version {
				return envelope.Verified(cached.header, cached.text), nil
			}
		}
		if o, err = s.Open(ctx, id); err != nil {
			return nil, err
		}
	}
	if id.Name != artifact.ShortDiff || o.Size > maxCachedShortDiff {
		return o, nil
	}
	defer o.Close()
	text, err := io.ReadAll(o)
	if err != nil {
		return nil, err
	}
	s.shortDiffs.Set(id.Run, shortDiff{id.Attempt, o.Header, text})
	return envelope.Verified(o.Header, text), nil
}
