package artifact

// This file owns the bucket layout. The first two trees are Burrito's.
//
//	layers/<namespace>/<layer>/<run>/<attempt>/<artifact>
//	layers/<namespace>/<layer>/<run>/<attempt>/record.json
//	layers/<namespace>/<layer>/<run>/<attempt>/live/<start>-<end>-<time>   a piece of a live log
//	repositories/<namespace>/<repository>/<ref>/<revision>.gitbundle
//	planstore/
//	  index/<namespace>/<layer>/0-complete                    older runs have been imported
//	  index/<namespace>/<layer>/1-<question>                  a checkpoint: the attempts that answer it
//	  index/<namespace>/<layer>/2-addresses                   the checkpoint of all attempts, and what they change
//	  index/<namespace>/<layer>/tttt/tt/tt/tttttttt-o-<run>   an entry, by time
//	  index/<namespace>/<layer>/tttt/tt/tt/tttttttt-n-<run>   a note: the run has changed, and keeps its place
//	  index/<namespace>/<layer>/tttt/tt/tt/tttttttt-d         a note: files are being deleted
//	  runs/<namespace>/<layer>/<run>/o-tttttttttttttttt       the same entry, by run
//	  runs/<namespace>/<layer>/<run>/summary-<attempt>        derived from plan.json
//	  reviews/<namespace>/<layer>/…                           approvals; see reviews.go
//	  probe/<random>                                          a check of permissions
//	  probe/claims/<namespace>/<layer>/<run>/<attempt>-<time>-<owner>   a runner is beginning that attempt
//
// t is a time in nanoseconds, subtracted from the largest int64 and written in
// hexadecimal, so that a listing gives the newest first. The slashes in it cut
// the index into folders of 3 days, 18 minutes and 4 seconds: disks and MinIO
// read a whole folder to list its first name. o is "e" for an entry made at
// upload and "i" for an imported one.

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/planstore/planstore/internal/blob"
)

const (
	bundleSuffix  = ".gitbundle"
	summaryPrefix = "summary-"

	// CompleteName is the name of the object that marks a layer's index as
	// complete. It sorts before every entry, so the first page shows it.
	CompleteName = "0-complete"
)

// A Tree is a top-level folder that is divided by namespace, then by layer or repository.
type Tree string

// The trees.
const (
	Layers       Tree = "layers"
	Repositories Tree = "repositories"
	Index        Tree = "planstore/index"
	ByRun        Tree = "planstore/runs"
	Reviews      Tree = "planstore/reviews"
)

// Prefix returns the tree's folder.
func (t Tree) Prefix() blob.Prefix { return blob.Prefix{}.Sub(strings.Split(string(t), "/")...) }

// Probes returns the folder for objects that only test the store.
func Probes() blob.Prefix { return blob.Prefix{}.Sub("planstore", "probe") }

// In returns the namespace's folder in t.
func (n Namespace) In(t Tree) blob.Prefix { return t.Prefix().Sub(n.name) }

// In returns the layer's folder in t.
func (l Layer) In(t Tree) blob.Prefix { return t.Prefix().Sub(l.ns.name, l.name) }

// In returns the run's folder in Layers or ByRun.
func (r Run) In(t Tree) blob.Prefix { return t.Prefix().Sub(r.layer.ns.name, r.layer.name, r.name) }

// Prefix returns the repository's folder.
func (r Repository) Prefix() blob.Prefix { return r.ns.In(Repositories).Sub(r.name) }

// Key returns where the artifact is stored.
func (id ID) Key() blob.Key {
	attempt := id.Run.In(Layers).Sub(strconv.Itoa(id.Attempt))
	if id.Name == LogPiece {
		return attempt.Key(pieceFolder, id.Piece.String())
	}
	return attempt.Key(id.Name.String())
}

// Key returns where the bundle is stored.
func (b Bundle) Key() blob.Key {
	return b.repo.Prefix().Sub(strings.Split(b.ref, "/")...).Key(b.revision + bundleSuffix)
}

// CompleteKey returns the key of the object named CompleteName.
func (l Layer) CompleteKey() blob.Key { return l.In(Index).Key(CompleteName) }

// SummaryKey returns where the summary of an attempt's plan is kept.
func (r Run) SummaryKey(attempt int) blob.Key {
	return r.In(ByRun).Key(summaryPrefix + strconv.Itoa(attempt))
}

// The parsers below take a name that was listed under a folder. They report
// false for anything that the builders above would not have written.

// ParseID reads a name listed under r.In(Layers).
func (r Run) ParseID(listed string) (ID, bool) {
	dir, file, _ := strings.Cut(listed, "/")
	attempt, ok := parseListedAttempt(dir)
	if name, isPiece := strings.CutPrefix(file, pieceFolder+"/"); isPiece {
		piece, valid := parsePiece(name)
		return ID{r, attempt, LogPiece, piece}, ok && valid
	}
	if file == Record.String() {
		return ID{Run: r, Attempt: attempt, Name: Record}, ok
	}
	name, err := ParseName(file)
	return ID{Run: r, Attempt: attempt, Name: name}, ok && err == nil
}

// SplitRun reads a name listed under l.In(Layers) or l.In(ByRun), and returns
// what follows the run.
func (l Layer) SplitRun(listed string) (run Run, rest string, ok bool) {
	name, rest, _ := strings.Cut(listed, "/")
	run, err := l.Run(name)
	return run, rest, err == nil
}

// ParseID reads a name listed under l.In(Layers).
func (l Layer) ParseID(listed string) (ID, bool) {
	run, rest, ok := l.SplitRun(listed)
	if !ok {
		return ID{}, false
	}
	return run.ParseID(rest)
}

// ParseID reads a name listed under n.In(Layers).
func (n Namespace) ParseID(listed string) (ID, bool) {
	name, rest, _ := strings.Cut(listed, "/")
	layer, err := n.Layer(name)
	if err != nil {
		return ID{}, false
	}
	return layer.ParseID(rest)
}

// ParseBundle reads a name listed under r.Prefix().
func (r Repository) ParseBundle(listed string) (Bundle, bool) {
	path, ok := strings.CutSuffix(listed, bundleSuffix)
	slash := strings.LastIndexByte(path, '/')
	if !ok || slash < 0 {
		return Bundle{}, false
	}
	b, err := r.Bundle(path[:slash], path[slash+1:])
	return b, err == nil
}

// ParseSummary reads a name listed under a run's folder in ByRun.
func ParseSummary(listed string) (attempt int, ok bool) {
	number, found := strings.CutPrefix(listed, summaryPrefix)
	attempt, ok = parseListedAttempt(number)
	return attempt, found && ok
}

func parseListedAttempt(s string) (int, bool) {
	n, err := ParseAttempt(s)
	return n, err == nil && (s == "0" || s[0] != '0')
}

// An Entry places a run in its layer's history. It is stored as two empty
// objects: one listed by time, and one listed by run.
type Entry struct {
	// UnixNano is when the run was uploaded.
	UnixNano int64
	// Imported is set when that time was taken from stored objects.
	Imported bool
}

// Time returns when the run was uploaded.
func (e Entry) Time() time.Time { return time.Unix(0, e.UnixNano).UTC() }

// Outranks reports whether e rather than other places their run: a recorded
// time beats an imported one, and otherwise the newer wins.
func (e Entry) Outranks(other Entry) bool {
	if e.Imported != other.Imported {
		return other.Imported
	}
	return e.UnixNano > other.UnixNano
}

func (e Entry) parts() (stamp, origin string) {
	stamp = fmt.Sprintf("%016x", math.MaxInt64-e.UnixNano)
	if e.Imported {
		return stamp, "i"
	}
	return stamp, "e"
}

// IndexName returns the name that r's entry is listed by under its layer's
// folder in Index. Names compare as places in history do, newest first.
func (r Run) IndexName(e Entry) string { return Mention{Entry: e, Run: r.name}.Name() }

// ByTimeKey returns the key of the entry's half that is listed by time.
func (r Run) ByTimeKey(e Entry) blob.Key {
	return r.layer.MentionKey(Mention{Entry: e, Run: r.name})
}

// ByRunKey returns the key of the entry's half that is listed by run. A listing
// gives these in the order of Entry.Outranks, ahead of the summaries.
func (r Run) ByRunKey(e Entry) blob.Key {
	t, origin := e.parts()
	return r.In(ByRun).Key(origin + "-" + t)
}

// ParseIndexName reads the name of an entry, as listed under l.In(Index).
func (l Layer) ParseIndexName(listed string) (Run, Entry, bool) {
	m, ok := l.ParseMention(listed)
	return Run{l, m.Run}, m.Entry, ok && !m.Note
}

// ParseByRunName reads a name listed under a run's folder in ByRun.
func ParseByRunName(listed string) (Entry, bool) {
	origin, stamp, _ := strings.Cut(listed, "-")
	return parseEntry(stamp, origin)
}

func parseEntry(stamp, origin string) (Entry, bool) {
	inverted, err := strconv.ParseUint(stamp, 16, 63)
	e := Entry{UnixNano: math.MaxInt64 - int64(inverted), Imported: origin == "i"}
	wantStamp, wantOrigin := e.parts()
	return e, err == nil && stamp == wantStamp && origin == wantOrigin
}
