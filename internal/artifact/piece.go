package artifact

import "fmt"

// A Piece is the part of a live log from Start up to End. Pieces are never
// changed, and may overlap. One that ends at zero holds nothing, and marks a log
// that is being made into a run.log.
//
//	live/000000000000-00000000000e-18867251edfa0000                   START-END-TIME
//	live/00000000000e-000000000020-188672a5c1d54000-18867251edfa0000  START-END-TIME-BASE
type Piece struct {
	Start, End int64
	// UnixNano is when its last byte arrived.
	UnixNano int64
	// Base is when the run.log that it continues was written, or zero if it
	// continues none. Releases that know no Base pass over a piece that has one,
	// and so do not delete it as a leftover.
	Base int64
}

const (
	pieceFolder = "live"
	pieceFormat = "%012x-%012x-%016x"
	baseFormat  = "-%016x"
)

func (p Piece) String() string {
	name := fmt.Sprintf(pieceFormat, p.Start, p.End, p.UnixNano)
	if p.Base != 0 {
		name += fmt.Sprintf(baseFormat, p.Base)
	}
	return name
}

func parsePiece(name string) (p Piece, ok bool) {
	// Whatever is not understood fails the comparison below.
	_, _ = fmt.Sscanf(name, pieceFormat+baseFormat, &p.Start, &p.End, &p.UnixNano, &p.Base)
	isMark := p.Start == 0 && p.End == 0
	return p, p.String() == name && p.Start >= 0 && (p.Start < p.End || isMark)
}
