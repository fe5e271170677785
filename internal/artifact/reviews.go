package artifact

// This file owns the layout of approvals. Every object is written once.
//
//	planstore/reviews/<namespace>/<layer>/
//	  log/tttttttttttttttt-review-<tag>                     one person's verdict on one plan
//	  log/tttttttttttttttt-applied-<tag>                    an apply of changes has succeeded, which ends the reviews below
//	  log/tttttttttttttttt-refused-<tag>                    a pod was denied its plan, and its log is still to come
//	  plans/<run>/tttttttttttttttt-passed-<tag>-<attempt>   the reviews that let the plan through
//	  plans/<run>/tttttttttttttttt-applied-<tag>-<attempt>  the plan has been applied, and keeps them
//	  plans/<run>/tttttttttttttttt-maker-<tag>-<attempt>    someone who may approve uploaded it
//
// t is as in an entry, so a listing gives the newest first.

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/planstore/planstore/internal/blob"
)

// An EventKind says what an Event is about.
type EventKind string

// The kinds of event.
const (
	Reviewed EventKind = "review"
	Applied  EventKind = "applied"
	Refused  EventKind = "refused"
	Passed   EventKind = "passed"
	Made     EventKind = "maker"
)

// An Event names one object of a layer's approvals.
type Event struct {
	Layer    Layer
	Kind     EventKind
	UnixNano int64
	// Tag is up to 64 hexadecimal digits.
	Tag string
	// Run and Attempt are set on an event that is kept with a plan, and not in the layer's log.
	Run     string
	Attempt int
}

// EventLog returns the folder of the events that concern the whole layer.
func (l Layer) EventLog() blob.Prefix { return l.In(Reviews).Sub("log") }

// Events returns the folder of the events that are kept with the run's plans.
func (r Run) Events() blob.Prefix { return r.layer.In(Reviews).Sub("plans", r.name) }

// Time returns when the event happened.
func (e Event) Time() time.Time { return time.Unix(0, e.UnixNano).UTC() }

// Key returns where the event is stored.
func (e Event) Key() blob.Key {
	stamp, _ := Entry{UnixNano: e.UnixNano}.parts()
	name := fmt.Sprint(stamp, "-", e.Kind, "-", e.Tag)
	if e.Run == "" {
		return e.Layer.EventLog().Key(name)
	}
	return Run{e.Layer, e.Run}.Events().Key(fmt.Sprint(name, "-", e.Attempt))
}

func (e Event) String() string { return e.Key().String() }

var eventPattern = regexp.MustCompile(`^(?:log|plans/([^/]+))/([0-9a-f]{16})-([a-z]{1,20})-([0-9a-f]{1,64})(?:-([0-9]+))?$`)

// ParseEvent reads a name listed under folder, which is l.In(Reviews) or lies below it.
func (l Layer) ParseEvent(folder blob.Prefix, listed string) (Event, bool) {
	path := folder.String() + listed
	parts := eventPattern.FindStringSubmatch(strings.TrimPrefix(path, l.In(Reviews).String()))
	if parts == nil {
		return Event{}, false
	}
	entry, ok := parseEntry(parts[2], "e")
	e := Event{Layer: l, Kind: EventKind(parts[3]), UnixNano: entry.UnixNano, Tag: parts[4], Run: parts[1]}
	if _, err := l.Run(e.Run); e.Run != "" && err != nil {
		return e, false
	}
	e.Attempt, _ = ParseAttempt(parts[5]) // one that is missing fails the comparison
	return e, ok && e.String() == path
}
