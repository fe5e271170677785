package artifact

import (
	"strings"

	"github.com/planstore/planstore/internal/blob"
)

// A Checkpoint names an object that is derived from a layer's index. Like
// CompleteName, it sorts before every entry.
type Checkpoint string

// The checkpoints.
const (
	LatestPlan      Checkpoint = "1-latest-plan"
	LatestShortDiff Checkpoint = "1-latest-short-diff"
	LatestRecord    Checkpoint = "1-latest-record"
	Status          Checkpoint = "1-status"
	// Ledger has the name of format version 2's address index, since a replica of
	// that version deletes runs with no note, but deletes this object with them.
	Ledger Checkpoint = "2-addresses"
	// marks is written only by such a replica.
	marks Checkpoint = "1-marks"
)

// CheckpointKey returns where a checkpoint is stored.
func (l Layer) CheckpointKey(c Checkpoint) blob.Key { return l.In(Index).Key(string(c)) }

// CheckpointKeys returns the keys of everything that may be derived from the layer's index.
func (l Layer) CheckpointKeys() (keys []blob.Key) {
	for _, c := range []Checkpoint{LatestPlan, LatestShortDiff, LatestRecord, Status, Ledger, marks} {
		keys = append(keys, l.CheckpointKey(c))
	}
	return keys
}

// A Mention is an entry or a note: anything in a layer's index that says when something changed.
type Mention struct {
	Entry
	// Run is empty in the note of a deletion.
	Run string
	// Note is set on a mention that places no run. It has no half by run.
	Note bool
}

// Name returns the name that m is listed by. Names compare newest first.
func (m Mention) Name() string {
	t, origin := m.parts()
	stamp := t[:4] + "/" + t[4:6] + "/" + t[6:8] + "/" + t[8:]
	switch {
	case m.Run == "":
		return stamp + "-d"
	case m.Note:
		return stamp + "-n-" + m.Run
	}
	return stamp + "-" + origin + "-" + m.Run
}

// MentionKey returns where m is stored.
func (l Layer) MentionKey(m Mention) blob.Key {
	return l.In(Index).Key(strings.Split(m.Name(), "/")...)
}

// ParseMention reads a name listed under l.In(Index).
func (l Layer) ParseMention(listed string) (Mention, bool) {
	stamp, rest, _ := strings.Cut(listed, "-")
	origin, name, _ := strings.Cut(rest, "-")
	m := Mention{Run: name, Note: origin == "n" || origin == "d"}
	if m.Note {
		origin = "e"
	}
	var ok bool
	m.Entry, ok = parseEntry(strings.ReplaceAll(stamp, "/", ""), origin)
	if _, err := l.Run(name); err != nil && name != "" {
		return m, false
	}
	return m, ok && m.Name() == listed
}
