package gate

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/planstore/planstore/internal/approval"
	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/internal/parallel"
	"github.com/planstore/planstore/internal/timeline"
	"github.com/planstore/planstore/pkg/api"
)

const (
	eventFormat  = 1
	maxEventSize = 4 << 20
)

// A storedEvent is the content of an artifact.Event. Fields may be added, and never changed.
//
//	review   {"format":1,"reviews":[{"run":"p1","attempt":0,"digest":"9f2c…","counts":{"add":0,…},
//	           "by":"oidc:ana@example.com","person":"https://login.example.com#41","time":"…","verdict":"approve"}]}
//	passed   {"format":1,"digest":"9f2c…","reviews":[…]}
//	applied  {"format":1,"digest":"9f2c…","plan":{"run":"p1","attempt":0},"apply":{"run":"a2","attempt":0}}
//	refused  {"format":1,"plan":{"run":"p1","attempt":0}}
//	maker    {"format":1}
type storedEvent struct {
	Format  int            `json:"format"`
	Digest  string         `json:"digest,omitempty"`
	Plan    *storedID      `json:"plan,omitempty"`
	Apply   *storedID      `json:"apply,omitempty"`
	Reviews []storedReview `json:"reviews,omitempty"`
}

type storedID struct {
	Run     string `json:"run"`
	Attempt int    `json:"attempt"`
}

type storedCounts struct {
	Add     int `json:"add"`
	Change  int `json:"change"`
	Destroy int `json:"destroy"`
	Import  int `json:"import"`
	Forget  int `json:"forget"`
	Move    int `json:"move"`
	Invoke  int `json:"invoke"`
}

type storedReview struct {
	storedID
	Digest   string        `json:"digest"`
	Counts   *storedCounts `json:"counts,omitempty"`
	By       string        `json:"by"`
	Person   string        `json:"person"`
	Actor    string        `json:"actor,omitempty"`
	Time     time.Time     `json:"time"`
	Verdict  string        `json:"verdict"`
	Comment  string        `json:"comment,omitempty"`
	Override bool          `json:"override,omitempty"`
}

func storeReviews(reviews ...approval.Review) (stored []storedReview) {
	for _, r := range reviews {
		stored = append(stored, storedReview{
			storedID(r.PlanSource), r.Digest, (*storedCounts)(r.Counts), r.By, r.Person, r.Actor, r.Time, string(r.Verdict), r.Comment, r.Override,
		})
	}
	return stored
}

func (e *storedEvent) reviews() (reviews []approval.Review) {
	for _, s := range e.Reviews {
		reviews = append(reviews, approval.Review{
			Review: api.Review{PlanSource: timeline.ID(s.storedID), By: s.By, Actor: s.Actor, Time: s.Time, Verdict: api.ReviewVerdict(s.Verdict), Comment: s.Comment, Override: s.Override},
			Person: s.Person, Digest: s.Digest, Counts: (*api.Counts)(s.Counts),
		})
	}
	return reviews
}

// valid reports whether the event is one that this version understands in full.
func (e *storedEvent) valid(kind artifact.EventKind) bool {
	for _, r := range e.reviews() {
		if r.Person == "" || r.Verdict != api.Approve && r.Verdict != api.Reject && r.Verdict != api.Withdraw {
			return false
		}
	}
	return e.Format == eventFormat && (kind != artifact.Reviewed || len(e.Reviews) == 1) && (kind != artifact.Refused || e.Plan != nil)
}

func tagOf(parts ...string) string {
	return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}

// newEvent names an event that stands above those listed, newest first, whatever the replicas' clocks say.
func (g *Gate) newEvent(layer artifact.Layer, kind artifact.EventKind, listed []artifact.Event) artifact.Event {
	e := artifact.Event{Layer: layer, Kind: kind, UnixNano: g.index.Stamp().UnixNano(), Tag: tagOf(rand.Text())}
	if len(listed) > 0 {
		e.UnixNano = max(e.UnixNano, listed[0].UnixNano+1)
	}
	return e
}

func (g *Gate) write(ctx context.Context, e artifact.Event, content storedEvent) error {
	content.Format = eventFormat
	text, err := json.Marshal(content)
	if err != nil {
		return err
	}
	_, err = g.objects.Put(context.WithoutCancel(ctx), e.Key(), object.Upload{Body: bytes.NewReader(text), Size: int64(len(text))}, e.Time())
	return err
}

func (g *Gate) read(ctx context.Context, e artifact.Event) (*storedEvent, error) {
	if content, ok := g.events.Get(e, ""); ok {
		return content, nil
	}
	o, err := g.objects.Open(ctx, e)
	if errors.Is(err, object.ErrNotFound) {
		return nil, fmt.Errorf("%s %w; try again", e, envelope.ErrReplaced) // it must not pass for an absent plan
	} else if err != nil {
		return nil, err
	}
	defer o.Close()
	text, err := io.ReadAll(io.LimitReader(o, maxEventSize))
	if err != nil {
		return nil, err
	}
	content := new(storedEvent)
	if json.Unmarshal(text, content) != nil || !content.valid(e.Kind) {
		return nil, fmt.Errorf("%s %w, or is from a newer planstore; upgrade this one, or restore it from a backup", e, envelope.ErrDamaged)
	}
	g.events.Set(e, "", content, len(text))
	return content, nil
}

// readReviews returns the reviews that events hold, in their order.
func (g *Gate) readReviews(ctx context.Context, events []artifact.Event) ([]approval.Review, error) {
	found := make([][]approval.Review, len(events))
	err := parallel.Each(ctx, events, func(ctx context.Context, i int, e artifact.Event) error {
		content, err := g.read(ctx, e)
		if err == nil {
			found[i] = content.reviews()
		}
		return err
	})
	return slices.Concat(found...), err
}

// list returns the events in a folder, as far as the first of which last, if set, is true.
func (g *Gate) list(ctx context.Context, layer artifact.Layer, folder blob.Prefix, last func(artifact.Event) bool) (events []artifact.Event, err error) {
	for listed, err := range blob.Walk(ctx, g.objects.Blobs, blob.Query{Prefix: folder}) {
		if err != nil {
			return nil, err
		}
		e, ok := layer.ParseEvent(folder, listed.Name)
		if !ok {
			continue
		}
		events = append(events, e)
		if last != nil && last(e) {
			break
		}
	}
	return events, nil
}

// An eventLog is the head of a layer's log, newest first.
type eventLog struct {
	events []artifact.Event
	// expired is the time before which reviews have.
	expired time.Time
}

// ends reports whether neither e nor anything below it is a review that still holds.
func (l eventLog) ends(e artifact.Event) bool {
	return e.Kind == artifact.Applied || e.Time().Before(l.expired)
}

// live returns the reviews that have neither expired nor been ended by an apply.
func (l eventLog) live() []artifact.Event {
	events := l.events
	if i := slices.IndexFunc(events, l.ends); i >= 0 {
		events = events[:i]
	}
	return ofKind(events, artifact.Reviewed)
}

func (g *Gate) readLog(ctx context.Context, layer artifact.Layer) (log eventLog, err error) {
	log = g.emptyLog(layer)
	log.events, err = g.list(ctx, layer, layer.EventLog(), log.ends)
	return log, err
}

func (g *Gate) emptyLog(layer artifact.Layer) eventLog {
	expires := approval.DefaultExpires
	if rule := g.rules.For(layer); rule != nil {
		expires = rule.Expires
	}
	return eventLog{expired: g.index.Stamp().Add(-expires)}
}

// eventsOf returns the events that are kept with a plan, newest first.
func (g *Gate) eventsOf(ctx context.Context, layer artifact.Layer, plan timeline.ID) ([]artifact.Event, error) {
	run, err := layer.Run(plan.Run)
	if err != nil {
		return nil, err
	}
	events, err := g.list(ctx, layer, run.Events(), nil)
	return slices.DeleteFunc(events, func(e artifact.Event) bool { return e.Attempt != plan.Attempt }), err
}

func ofKind(events []artifact.Event, kind artifact.EventKind) []artifact.Event {
	return slices.DeleteFunc(slices.Clone(events), func(e artifact.Event) bool { return e.Kind != kind })
}

// passBefore returns the newest pass among a plan's events that is no newer than a time, if there is one.
func passBefore(events []artifact.Event, by time.Time) []artifact.Event {
	passes := slices.DeleteFunc(ofKind(events, artifact.Passed), func(e artifact.Event) bool { return e.Time().After(by) })
	return passes[:min(1, len(passes))]
}
