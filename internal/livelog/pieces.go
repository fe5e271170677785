package livelog

import (
	"cmp"
	"slices"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/history"
)

// Pieces are the pieces of an attempt's log, as a listing shows them. They
// count only while the attempt has no run.log.
type Pieces struct {
	// Cover is the fewest pieces that hold the log from its start, in order.
	Cover history.Files
	// Spare are the rest: those that others overlap, and those past a gap.
	Spare history.Files
	// Seals has a mark for each replica that has begun to make the pieces into a run.log.
	Seals history.Files
}

// PiecesOf returns the pieces of an attempt's log.
func PiecesOf(files history.Files, attempt int) (l Pieces) {
	var pieces history.Files
	for _, f := range files {
		switch {
		case f.Attempt != attempt || f.Name != artifact.LogPiece:
		case f.Piece.End == 0:
			l.Seals = append(l.Seals, f)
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

// Size counts the bytes of the log.
func (l Pieces) Size() int64 {
	if len(l.Cover) == 0 {
		return 0
	}
	return l.Cover[len(l.Cover)-1].Piece.End
}

// Heard returns when the last bytes arrived, or the zero time.
func (l Pieces) Heard() time.Time {
	if len(l.Cover) == 0 {
		return time.Time{}
	}
	return time.Unix(0, l.Cover[len(l.Cover)-1].Piece.UnixNano).UTC()
}
