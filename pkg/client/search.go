package client

import (
	"context"
	"iter"
	"time"
)

// SearchOptions say what [Client.Search] looks for. Only Address is required.
type SearchOptions struct {
	// Address is a pattern of resource addresses, in which only * is special.
	Address string
	// Layer confines the search to one layer.
	Layer string
	// Action keeps changes of one kind. ActionDelete and ActionCreate match
	// replacements too.
	Action Action
	// Since keeps the runs that are no older than this. Zero keeps all.
	Since time.Duration
	// From is Since as a time, and outranks it. Until is the first time that is too new.
	From, Until time.Time
	// Applied keeps only applies that succeeded.
	Applied bool
}

// Search finds the runs in a namespace that planned or applied a change to a
// matching address. Each page has hits, how far the search has come, and the
// runs that it could not look into. The answer is whole only if the loop ends
// with no error and no page had gaps.
func (c *Client) Search(ctx context.Context, namespace string, opts SearchOptions) iter.Seq2[SearchPage, error] {
	r := namespaceRoute(namespace).join("search").
		with("address", opts.Address).
		with("layer", opts.Layer).
		with("action", string(opts.Action)).
		with("applied", flagParam(opts.Applied))
	r = r.with("until", timeParam(opts.Until))
	if !opts.From.IsZero() {
		r = r.with("since", timeParam(opts.From))
	} else if opts.Since != 0 {
		r = r.with("since", opts.Since.String())
	}
	return pages(ctx, c, r, func(p SearchPage) string { return p.NextCursor })
}
