package history

import (
	"cmp"
	"context"
	"fmt"
	"hash/fnv"
	"iter"
	"slices"
	"sort"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/blob"
)

// A File is an artifact as a listing shows it.
type File struct {
	artifact.ID
	blob.Info
}

// sum changes when the file does. The time is included because the same bytes
// uploaded again can keep their version.
func (f File) sum() uint64 {
	h := fnv.New64a()
	fmt.Fprintln(h, f.Attempt, f.Name, f.Version, f.ModTime.UnixNano())
	return h.Sum64()
}

// Files are the files of one run, by ascending attempt. A file that is stored
// both with and without a leading slash stands twice, the one that counts last.
type Files []File

// ListRun lists a run's artifacts. It asks for objects and not for folders,
// since some stores go on listing a folder that has been emptied.
func (x *Index) ListRun(ctx context.Context, run artifact.Run) (Files, error) {
	var held Files
	for e, err := range blob.Walk(ctx, x.objects.Blobs, blob.Query{Prefix: run.In(artifact.Layers)}) {
		if err != nil {
			return nil, err
		}
		if id, ok := run.ParseID(e.Name); ok {
			held = append(held, File{id, e.Info})
		}
	}
	slices.SortStableFunc(held, func(a, b File) int {
		return cmp.Or(cmp.Compare(a.Attempt, b.Attempt), cmp.Compare(a.Name.String(), b.Name.String()))
	})
	return held, nil
}

// Distinct drops the files that another one hides.
func (c Files) Distinct() Files {
	var out Files
	for i, f := range c {
		if i+1 == len(c) || c[i+1].ID != f.ID {
			out = append(out, f)
		}
	}
	return out
}

// Names returns the names that any attempt holds.
func (c Files) Names() (set artifact.Set) {
	for _, f := range c {
		set |= f.Name.Set()
	}
	return set
}

// Highest returns the highest attempt that holds one of want, or -1.
func (c Files) Highest(want artifact.Set) int {
	for _, f := range slices.Backward(c) {
		if want.Has(f.Name) {
			return f.Attempt
		}
	}
	return -1
}

// Find returns one of the files.
func (c Files) Find(attempt int, name artifact.Name) (File, bool) {
	for _, f := range slices.Backward(c) {
		if f.Attempt == attempt && f.Name == name {
			return f, true
		}
	}
	return File{}, false
}

// Of returns the names that one attempt holds.
func (c Files) Of(attempt int) artifact.Set { return c.ofAttempt(attempt).Names() }

func (c Files) ofAttempt(attempt int) Files {
	start := sort.Search(len(c), func(i int) bool { return c[i].Attempt >= attempt })
	end := sort.Search(len(c), func(i int) bool { return c[i].Attempt > attempt })
	return c[start:end]
}

// Attempts returns the attempts that exist, lowest first.
func (c Files) Attempts() (numbers []int) {
	for attempt, held := range c.attempts() {
		if held.HasAny(artifact.Anything) {
			numbers = append(numbers, attempt)
		}
	}
	slices.Reverse(numbers)
	return numbers
}

// attempts yields each attempt with the names that it holds, highest first.
func (c Files) attempts() iter.Seq2[int, artifact.Set] {
	return func(yield func(int, artifact.Set) bool) {
		var held artifact.Set
		for i, f := range slices.Backward(c) {
			held |= f.Name.Set()
			if i > 0 && c[i-1].Attempt == f.Attempt {
				continue
			}
			if !yield(f.Attempt, held) {
				return
			}
			held = 0
		}
	}
}

// namesThatDate returns the names whose upload dates a run that holds held. A
// log does so only if there is nothing else, since it may be uploaded much later.
func namesThatDate(held artifact.Set) artifact.Set {
	if dating := artifact.Results | artifact.Record.Set(); held.HasAny(dating) {
		return dating
	}
	return artifact.RunLog.Set()
}
