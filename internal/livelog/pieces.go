package livelog

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/history"
)

// Pieces are the pieces of an attempt's log, as a listing shows them.
type Pieces struct {
	// Cover is the fewest pieces that hold the log from the end of its run.log, in order.
	Cover history.Files
	// Spare are those that others overlap, and those past a gap.
	Spare history.Files
	// Stale are left over from before the run.log was written, and do not count.
	Stale history.Files
	// Seals has a mark for each replica that has begun to write the run.log.
	Seals history.Files

	// base names the run.log, as in artifact.Piece, and start is its size.
	base, start int64
}

// PiecesOf returns the pieces of an attempt that has no run.log.
func PiecesOf(files history.Files, attempt int) Pieces {
	return Pieces{}.sorted(files, attempt)
}

// PiecesAfter returns the pieces of an attempt whose run.log is whole.
func PiecesAfter(files history.Files, attempt int, whole envelope.Header) Pieces {
	return Pieces{base: whole.Written.UnixNano(), start: whole.Size}.sorted(files, attempt)
}

func (l Pieces) sorted(files history.Files, attempt int) Pieces {
	var pieces history.Files
	for _, f := range files {
		switch {
		case f.Attempt != attempt || f.Name != artifact.LogPiece:
		case f.Piece.End == 0:
			l.Seals = append(l.Seals, f)
		case f.Piece.Base != l.base:
			l.Stale = append(l.Stale, f)
		default:
			pieces = append(pieces, f)
		}
	}
	slices.SortFunc(pieces, func(a, b history.File) int {
		return cmp.Or(cmp.Compare(a.Piece.Start, b.Piece.Start), cmp.Compare(a.Piece.UnixNano, b.Piece.UnixNano))
	})
	for len(pieces) > 0 && pieces[0].Piece.Start <= l.Size() {
		// Of the pieces that start within the log so far, take the one that reaches furthest.
		best, n := 0, 0
		for ; n < len(pieces) && pieces[n].Piece.Start <= l.Size(); n++ {
			if pieces[n].Piece.End > pieces[best].Piece.End {
				best = n
			}
		}
		for i, f := range pieces[:n] {
			if i == best && f.Piece.End > l.Size() {
				l.Cover = append(l.Cover, f)
			} else {
				l.Spare = append(l.Spare, f)
			}
		}
		pieces = pieces[n:]
	}
	l.Spare = append(l.Spare, pieces...)
	return l
}

// Size counts the bytes of the log, with those of its run.log.
func (l Pieces) Size() int64 {
	if len(l.Cover) == 0 {
		return l.start
	}
	return l.Cover[len(l.Cover)-1].Piece.End
}

// Heard returns when the last bytes arrived, or the zero time.
func (l Pieces) Heard() time.Time {
	switch {
	case len(l.Cover) > 0:
		return time.Unix(0, l.Cover[len(l.Cover)-1].Piece.UnixNano).UTC()
	case l.base != 0:
		return time.Unix(0, l.base).UTC()
	}
	return time.Time{}
}

// HasGap reports whether a piece is missing, from the store or only from the listing.
func (l Pieces) HasGap() bool {
	return slices.ContainsFunc(l.Spare, func(f history.File) bool { return f.Piece.End > l.Size() })
}

// from returns the part of Cover that holds the bytes from offset on.
func (l Pieces) from(offset int64) history.Files {
	return l.Cover[sort.Search(len(l.Cover), func(i int) bool { return l.Cover[i].Piece.End > offset }):]
}
