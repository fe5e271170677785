package store

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/internal/parallel"
)

// OpenHighest opens an artifact of a run's current attempt, in one round trip
// when that is attempt 0 or a short diff that this replica has seen.
func (s *Store) OpenHighest(ctx context.Context, run artifact.Run, name artifact.Name) (*envelope.Object, artifact.ID, error) {
	var (
		held    history.Files
		attempt int
		first   *envelope.Object
	)
	list := func() (err error) {
		held, err = s.index.ListRun(ctx, run)
		if err == nil {
			attempt, err = s.highest(ctx, run, held, name)
		}
		return err
	}
	// Nearly every run has only attempt 0, so that is fetched on a guess. A
	// failure is ignored: if the listing says that it matters, it recurs below.
	guess := func() error {
		first, _ = s.objects.Open(ctx, artifact.ID{Run: run, Name: name})
		return nil
	}
	var err error
	if name == artifact.ShortDiff && s.shortDiffs.Has(run) {
		err = list()
	} else {
		err = parallel.Both(list, guess)
	}

	id := artifact.ID{Run: run, Attempt: attempt, Name: name}
	listed, ok := held.Find(id.Attempt, name)
	if first != nil && (err != nil || !ok || id.Attempt != 0) {
		first.Close()
		first = nil
	}
	switch {
	case err != nil:
		return nil, id, err
	case attempt < 0:
		return nil, id, object.NotFound(run)
	case !ok:
		return nil, id, object.NotFound(id)
	}
	o, err := s.openListed(ctx, id, listed, first)
	return o, id, err
}

// highest returns the attempt that Burrito means when it names none. A record
// alone makes one only for the log, which it may be about to have.
func (s *Store) highest(ctx context.Context, run artifact.Run, held history.Files, name artifact.Name) (int, error) {
	counts := artifact.Artifacts
	if name == artifact.RunLog {
		counts = artifact.Anything
	}
	if len(held) == 0 || held[0].Attempt == held[len(held)-1].Attempt {
		return held.Highest(counts), nil
	}
	r, err := s.index.LoadListed(ctx, run, held)
	return slices.DeleteFunc(slices.Clone(held), func(f history.File) bool { return f.Attempt > r.Current }).Highest(counts), err
}

// maxCachedShortDiff is far above the one line that a short diff is meant to be.
const maxCachedShortDiff = 1 << 10

type shortDiff struct {
	header envelope.Header
	text   []byte
}

// openListed opens an artifact that a listing has just shown, unless opened
// already holds it. Short diffs come from memory when the versions agree.
func (s *Store) openListed(ctx context.Context, id artifact.ID, listed history.File, opened *envelope.Object) (o *envelope.Object, err error) {
	o = opened
	if o == nil {
		if cached, ok := s.shortDiffs.Get(id.Run, fmt.Sprint(id, listed.Version)); ok {
			return envelope.Verified(cached.header, cached.text), nil
		}
		if o, err = s.objects.Open(ctx, id); err != nil {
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
	s.shortDiffs.Set(id.Run, fmt.Sprint(id, o.Stored.Version), shortDiff{o.Header, text}, len(text))
	return envelope.Verified(o.Header, text), nil
}

// ShortDiffText returns the start of the short diff of a listed run, if it has one.
func (s *Store) ShortDiffText(ctx context.Context, run *history.Run) (string, error) {
	id := artifact.ID{Run: run.Run, Attempt: run.Current, Name: artifact.ShortDiff}
	listed, ok := run.Files.Find(id.Attempt, id.Name)
	if !ok {
		return "", nil
	}
	o, err := s.openListed(ctx, id, listed, nil)
	if err != nil {
		return "", err
	}
	defer o.Close()
	text, err := io.ReadAll(io.LimitReader(o, maxCachedShortDiff))
	return strings.TrimSpace(string(text)), err
}
