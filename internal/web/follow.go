package web

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/planstore/planstore/pkg/api"
)

const (
	// heartbeat tells proxies and the script that a silent log's connection is alive.
	heartbeat = 10 * time.Second
	// maxBatch is the most lines in one event.
	maxBatch = 200
)

// An event is one line of the answer to follow. An empty one is a sign of life.
type event struct {
	// State is set on the first event. It was read before any of the lines.
	State api.RunState `json:",omitempty"`
	Lines []textLine   `json:",omitempty"`
	// Seen is set on the last event of an answer that is whole. Sent back as
	// "seen", it spares reading a log that has not changed.
	Seen string `json:",omitempty"`
}

// stateUnknown is the state of an attempt whose record is absent or unreadable.
const stateUnknown api.RunState = "unknown"

// follow sends a log to the page's script, from the line numbered "from". It
// resumes by line and not by offset, which moves when the masks do. With "wait"
// it goes on for as long as the attempt runs.
//
// The script has the whole log once a whole answer began with a final state.
func (v *visit) follow() error {
	from, err := v.number("from")
	if err != nil {
		return err
	}
	if v.api.authorization == "" {
		return errSignedOut
	}
	state, seen, err := v.logState()
	if err != nil {
		return err
	}
	target := v.textQuery(v.at.route() + "/" + string(api.RunLog))
	if state == api.Running && v.param("wait") == "true" {
		target = withQuery(target, "follow", "true")
	} else if seen == v.param("seen") {
		v.sendEvents(event{State: state, Seen: seen}, nil)
		return nil
	}

	answer, err := v.api.get(v.ctx, target)
	if err != nil {
		return err
	}
	events := make(chan event)
	go readEvents(newLineReader(answer), from, seen, events)
	v.sendEvents(event{State: state}, events)
	answer.Close()
	for range events { // until the reader has seen that
	}
	return nil
}

// logState returns the attempt's state, and a text that changes with that or with its log.
func (v *visit) logState() (state api.RunState, seen string, err error) {
	var run api.Run
	if err := v.api.decode(v.ctx, v.at.Of(v.at.Run).route(), &run); err != nil {
		return "", "", err
	}
	i := slices.IndexFunc(run.Attempts, func(a api.Attempt) bool { return strconv.Itoa(a.Number) == v.at.Attempt })
	if i < 0 {
		return "", "", refusal(http.StatusNotFound, "the run has no such attempt; reload its page")
	}
	attempt := run.Attempts[i]
	state = stateUnknown
	if attempt.Record != nil {
		state = attempt.Record.State
	}
	log, _ := fileOf(attempt, api.RunLog)
	return state, fmt.Sprintf("%s-%d", state, log.Size), nil
}

// sendEvents returns when rest is closed or the reader has gone. rest may be nil.
func (v *visit) sendEvents(first event, rest <-chan event) {
	v.w.Header().Set("Content-Type", "application/x-ndjson")
	v.w.Header().Set("X-Accel-Buffering", "no")
	out := json.NewEncoder(v.w)
	conn := http.NewResponseController(v.w)
	beat := time.NewTicker(heartbeat)
	defer beat.Stop()

	e := first
	for out.Encode(e) == nil && conn.Flush() == nil && rest != nil {
		select {
		case next, open := <-rest:
			if !open {
				return
			}
			e = next
		case <-beat.C:
			e = event{}
		}
	}
}

// readEvents sends lines as soon as no more are waiting, and closes events at the end.
func readEvents(r *lineReader, from int, seen string, events chan<- event) {
	defer close(events)
	var p pen
	var batch []textLine
	for {
		line, err := r.next()
		if err != nil {
			last := event{Lines: batch}
			if err == io.EOF {
				last.Seen = seen
			}
			events <- last
			return
		}
		if line.number >= from {
			batch = append(batch, line.draw(&p))
		}
		waiting, _ := r.Peek(r.Buffered())
		if len(batch) >= maxBatch || len(batch) > 0 && bytes.IndexByte(waiting, '\n') < 0 {
			events <- event{Lines: batch}
			batch = nil
		}
	}
}
