package history

import (
	"encoding/json"
	"errors"
	"io"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/plan"
	"github.com/planstore/planstore/internal/timeline"
	"github.com/planstore/planstore/pkg/api"
)

const checkpointFormat = 2

// A stored checkpoint is lines of JSON: a header, and then one line for each run.
//
//	{"format":2,"rules":2,"epoch":"…","from":"6779/87/21/b094bfff-e-a2","after":"6779/8a/67/e14d5fff-e-p1","stored":1767232800000000000}
//	{"mention":"6779/87/21/b094bfff-e-a2","version":91,"attempts":[{"time":"2026-01-01T02:00:00Z","action":"apply","state":"succeeded","held":6}]}
//	{"mention":"6779/8a/67/e14d5fff-e-p1","version":57,"attempts":[{"time":"2026-01-01T01:00:00Z","action":"plan","state":"succeeded","held":62,"plan":{"destroy":1,…}}]}
type (
	storedHeader struct {
		Format  int       `json:"format"`
		Rules   int       `json:"rules"`
		Epoch   string    `json:"epoch"`
		From    string    `json:"from"`
		After   string    `json:"after"`
		Horizon time.Time `json:"horizon,omitzero"`
		Stored  int64     `json:"stored"`
	}
	storedRun struct {
		Mention  string          `json:"mention"`
		Version  uint64          `json:"version"`
		Attempts []storedAttempt `json:"attempts"`
	}
	storedAttempt struct {
		Number     int            `json:"number,omitempty"`
		Time       time.Time      `json:"time"`
		Former     []time.Time    `json:"former,omitempty"`
		Action     api.Kind       `json:"action,omitempty"`
		State      api.RunState   `json:"state"`
		Held       artifact.Set   `json:"held"`
		Watched    bool           `json:"watched,omitempty"`
		Record     *storedRecord  `json:"record,omitempty"`
		Unreadable string         `json:"unreadable,omitempty"`
		Digests    *storedDigests `json:"digests,omitempty"`
		Plan       *storedPlan    `json:"plan,omitempty"`
		// SamePlan stands for an earlier line's Plan, counted from 1.
		SamePlan int `json:"samePlan,omitempty"`
	}
	storedDigests struct {
		Bin  string `json:"bin,omitempty"`
		JSON string `json:"json,omitempty"`
	}
	storedPlan struct {
		api.Counts
		HasChanges  bool   `json:"hasChanges,omitempty"`
		Errored     bool   `json:"errored,omitempty"`
		Drifted     bool   `json:"drifted,omitempty"`
		Unexplained bool   `json:"unexplained,omitempty"`
		Fingerprint string `json:"fingerprint,omitempty"`
		Error       string `json:"error,omitempty"`
		Transient   bool   `json:"transient,omitempty"`
		Shape       string `json:"shape,omitempty"`
		Changes     string `json:"changes,omitempty"`
	}
)

func (c *checkpoint) write(w io.Writer, epoch string) error {
	lines := json.NewEncoder(w)
	if err := lines.Encode(storedHeader{checkpointFormat, plan.SummaryRules, epoch, c.From.Name(), c.After, c.Horizon, c.Stored}); err != nil {
		return err
	}
	plans := map[timeline.Plan]int{}
	for _, r := range c.Runs {
		line := storedRun{Mention: r.Mention.Name(), Version: r.Attempts[0].Version}
		for _, a := range r.Attempts {
			s := storedAttempt{
				Number: a.Attempt, Time: a.Time, Former: a.Former, Action: a.Action, State: a.State, Held: a.Held,
				Watched: a.Watched, Unreadable: a.Unreadable, Digests: (*storedDigests)(a.Digests),
			}
			if a.Record != nil {
				s.Record = storeRecord(*a.Record, a.Heard)
			}
			if a.Plan != nil {
				s.SamePlan = plans[*a.Plan]
			}
			if a.Plan != nil && s.SamePlan == 0 {
				s.Plan = (*storedPlan)(a.Plan)
				plans[*a.Plan] = len(plans) + 1
			}
			line.Attempts = append(line.Attempts, s)
		}
		if err := lines.Encode(line); err != nil {
			return err
		}
	}
	return nil
}

var errOtherCheckpoint = errors.New("the checkpoint is of another format or epoch")

// readCheckpoint reads r to its end, where its digest is checked, before any of it is used.
func readCheckpoint(r io.Reader, layer artifact.Layer, epoch string) (*checkpoint, error) {
	lines := json.NewDecoder(r)
	var h storedHeader
	if err := lines.Decode(&h); err != nil {
		return nil, err
	}
	from, ok := layer.ParseMention(h.From)
	if !ok || h.Format != checkpointFormat || h.Rules != plan.SummaryRules || h.Epoch != epoch {
		return nil, errOtherCheckpoint
	}
	c := &checkpoint{From: from, After: h.After, Horizon: h.Horizon, Stored: h.Stored}
	var plans []*timeline.Plan
	for {
		var line storedRun
		if err := lines.Decode(&line); err == io.EOF {
			return c, nil
		} else if err != nil {
			return nil, err
		}
		mention, ok := layer.ParseMention(line.Mention)
		if !ok || len(line.Attempts) == 0 {
			return nil, errOtherCheckpoint
		}
		run := &foldedRun{Mention: mention}
		for _, s := range line.Attempts {
			a := &timeline.Attempt{
				ID: timeline.ID{Run: mention.Run, Attempt: s.Number}, Time: s.Time, Former: s.Former, Action: s.Action, State: s.State, Held: s.Held,
				Watched: s.Watched, Unreadable: s.Unreadable, Digests: (*timeline.Digests)(s.Digests), Plan: (*timeline.Plan)(s.Plan), Version: line.Version,
			}
			if s.Record != nil {
				a.Record = s.Record.decode()
				a.Heard = s.Record.Heard
			}
			switch {
			case s.Plan != nil:
				plans = append(plans, a.Plan)
			case s.SamePlan > len(plans):
				return nil, errOtherCheckpoint
			case s.SamePlan > 0:
				a.Plan = plans[s.SamePlan-1]
			}
			run.Attempts = append(run.Attempts, a)
		}
		c.Runs = append(c.Runs, run)
	}
}
