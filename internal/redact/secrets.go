package redact

import (
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"
)

// Lengths of secrets and their pieces, once squeezed.
const (
	minWord   = 4  // shorter secrets are masked only as a whole value
	minPart   = 6  // shorter secrets are not masked inside a word
	pieceSize = 32 // longer secrets are cut into pieces of this size
	// wideSize is how much a wide piece masks. Only its first pieceSize bytes
	// are compared, which keeps the index of a huge secret small.
	wideSize = 256
)

// Secrets are the sensitive values of a plan. They are safe for concurrent use,
// and a nil *Secrets is empty.
//
// A search goes by hashes of short pieces. So memory is a fraction of the secrets'
// size, a search makes a bounded number of look-ups for each byte of text, and
// a long secret is still found when it is cut short or broken by other text.
type Secrets struct {
	pieces pieceSet
	links  pieceSet // of documents
	// classes has, for the first four bytes of a piece, a bit for each class
	// of piece that may start so.
	classes          []uint32
	pairs, disguised *pairSet
	// openings are sorted, and absent if there are over maxOpenings pieces.
	openings []opening
}

// A piece packs a hash of its first four bytes, its class, a hash of all of it
// and, in a set, the purposes for which it is hidden. The hashes are unseeded, so that a collision cannot make the fingerprint
// of one plan vary.
type piece uint64

// A class is a piece's length less minWord, or one of these.
const (
	classWide  = pieceSize - minWord + 1
	classWhole = classWide + 1 // a secret shorter than minWord
)

const (
	startBits = 20
	classBits = 5
	hashBits  = 64 - startBits - classBits
	// occupied lies above the purposes, and tells a piece from an empty slot.
	occupied = piece(opensCopy) << 1
)

func startOf(text []byte) uint32 {
	return binary.LittleEndian.Uint32(text) * 0x9E3779B1 >> (32 - startBits)
}

func newPiece(text []byte, class int) piece {
	var start uint32
	if class != classWhole {
		start = startOf(text)
	}
	hash := xxhash.Sum64(text) >> (64 - hashBits)
	return piece(uint64(start)<<(classBits+hashBits)|uint64(class)<<hashBits|hash).bare() | occupied
}

func (p piece) bare() piece   { return p &^ (occupied - 1) }
func (p piece) start() uint32 { return uint32(p >> (classBits + hashBits)) }
func (p piece) class() int    { return int(p>>hashBits) & (1<<classBits - 1) }

func newSecrets(pieces, links pieceSet, pairs *pairSet, openings []opening) *Secrets {
	s := &Secrets{pieces: pieces, links: links, pairs: pairs, disguised: pairs.withDisguises(), openings: openings}
	s.classes = make([]uint32, 1<<min(startBits, bits.Len(uint(pieces.count))+8))
	for _, shard := range pieces.shards {
		for _, p := range shard.slots {
			if p != 0 && p.class() != classWhole {
				s.classes[int(p.start())&(len(s.classes)-1)] |= 1 << p.class()
			}
		}
	}
	return s
}

// Size returns about how many bytes s holds.
func (s *Secrets) Size() int64 {
	if s == nil {
		return 0
	}
	size := 16<<10 + 4*len(s.classes) + len(opening{})*cap(s.openings)
	for _, shard := range slices.Concat(s.pieces.shards, s.links.shards) {
		size += 32 + 8*len(shard.slots)
	}
	return int64(size)
}

// classesAt is zero if no piece starts as text does, which is mostly so.
func (s *Secrets) classesAt(text []byte) uint32 {
	return s.classes[int(startOf(text))&(len(s.classes)-1)]
}

// longestAt returns how much of the start of squeezed text is secret, which
// for a wide piece may be more than there is.
func (s *Secrets) longestAt(text []byte, purpose Purpose) int {
	classes := s.classesAt(text)
	for classes != 0 {
		class := bits.Len32(classes) - 1
		classes &^= 1 << class
		n := min(class+minWord, pieceSize)
		if n > len(text) || !s.pieces.has(newPiece(text[:n], class), purpose) {
			continue
		}
		if class == classWide {
			return wideSize
		}
		return n
	}
	return 0
}

// isShort reports whether text is, as a whole, a secret too short to look for.
func (s *Secrets) isShort(text []byte) bool {
	return s != nil && len(text) <= pieceSize && s.pieces.has(newPiece(text, classWhole), ForView)
}

// A pairSet has a bit for the first two bytes of each piece. It is small enough
// to stay in the processor's cache, and rules out most of any text.
type pairSet [1 << 10]uint64

func (s *pairSet) add(a, b byte)          { s[int(a)<<2|int(b>>6)] |= 1 << (b % 64) }
func (s *pairSet) bit(pair uint16) uint64 { return s[pair>>6] >> (pair % 64) & 1 }
func (s *pairSet) has(a, b byte) bool     { return s.bit(uint16(a)<<8|uint16(b)) != 0 }
func (s *pairSet) hasFirst(a byte) bool   { return [4]uint64(s[int(a)<<2:]) != [4]uint64{} }

// withDisguises adds the pairs that a piece may start with once white space is
// put into it, or it is escaped.
func (s pairSet) withDisguises() *pairSet {
	plain := s
	for i := range 256 {
		b := byte(i)
		if plain.hasFirst(b) || strings.IndexByte("uUx", b) >= 0 {
			s.add('\\', b)
		}
		if isHex(b) {
			s.add('%', b)
		}
		if isSqueezed(b) || strings.IndexByte(`\%$'"`+gutter[:1], b) >= 0 {
			for first := range 256 {
				if plain.hasFirst(byte(first)) {
					s.add(byte(first), b)
				}
			}
		}
	}
	return &s
}

// A pieceSet is a hash set with open addressing. It takes a third of the memory
// of a map, and grows a shard at a time.
type pieceSet struct {
	seed   maphash.Seed
	shards []pieceShard
	count  int
}

type pieceShard struct {
	slots []piece
	count int
}

func newPieceSet() pieceSet {
	return pieceSet{seed: maphash.MakeSeed(), shards: make([]pieceShard, 64)}
}

// find returns p's shard and the slot where p is or would go, if there is any.
func (s *pieceSet) find(p piece) (*pieceShard, *piece) {
	hash := maphash.Comparable(s.seed, p)
	shard := &s.shards[hash>>58]
	if len(shard.slots) == 0 {
		return shard, nil
	}
	for ; ; hash++ {
		if slot := &shard.slots[hash&uint64(len(shard.slots)-1)]; slot.bare() == p || *slot == 0 {
			return shard, slot
		}
	}
}

func (s *pieceSet) has(p piece, purpose Purpose) bool {
	_, slot := s.find(p)
	return slot != nil && *slot != 0 && Purpose(*slot)&purpose == purpose
}

// add returns the purposes that p did not have before.
func (s *pieceSet) add(p piece, purposes Purpose) (gained Purpose) {
	shard, slot := s.find(p)
	if slot != nil && *slot != 0 {
		gained = purposes &^ Purpose(*slot)
		*slot |= piece(purposes)
		return gained
	}
	if 5*(shard.count+1) > 4*len(shard.slots) {
		old := shard.slots
		shard.slots = make([]piece, max(8, 2*len(old)))
		for _, q := range old {
			if q != 0 {
				_, moved := s.find(q.bare())
				*moved = q
			}
		}
		_, slot = s.find(p)
	}
	*slot = p | piece(purposes)
	shard.count++
	s.count++
	return purposes
}
