package client

import (
	"context"
	"iter"
	"strconv"
	"time"

	"github.com/planstore/planstore/pkg/api"
)

// The types of the timeline, which package [api] describes.
type (
	TimelineItem = api.TimelineItem
	Standing     = api.Standing
)

// The standings of a plan.
const (
	StandingApplied    = api.StandingApplied
	StandingApplying   = api.StandingApplying
	StandingSuperseded = api.StandingSuperseded
	StandingOutdated   = api.StandingOutdated
	StandingCurrent    = api.StandingCurrent
)

// TimelineOptions narrow [Client.Timeline]. A zero field keeps everything.
type TimelineOptions struct {
	Layer string
	// Run keeps the attempts of one run, and needs Layer.
	Run string
	// Action is KindPlan or KindApply.
	Action Kind
	State  RunState
	// Commit may be a prefix of seven characters or more.
	Commit string
	// Since is the oldest time to keep, and Until the first that is too new.
	Since, Until time.Time
	// PageSize is the most attempts to fetch at once.
	PageSize int
}

// Timeline lists a namespace's attempts, layer by layer and newest first within each.
func (c *Client) Timeline(ctx context.Context, namespace string, opts TimelineOptions) iter.Seq2[TimelineItem, error] {
	r := namespaceRoute(namespace).join("timeline").
		with("layer", opts.Layer).
		with("run", opts.Run).
		with("action", string(opts.Action)).
		with("state", string(opts.State)).
		with("commit", opts.Commit).
		with("since", timeParam(opts.Since)).
		with("until", timeParam(opts.Until))
	if opts.PageSize != 0 {
		r = r.with("limit", strconv.Itoa(opts.PageSize))
	}
	return list[TimelineItem](ctx, c, r)
}

func timeParam(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339Nano)
}
