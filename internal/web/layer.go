package web

import (
	"iter"
	"net/http"
	"strconv"
	"time"

	"github.com/planstore/planstore/internal/render"
	"github.com/planstore/planstore/pkg/api"
)

const rowsPerPage = 100

type layerView struct {
	Ref    ref
	Status *layerRow
	// StatusTrouble says why there is no Status.
	StatusTrouble *trouble

	historyFilter
	Kinds   []link
	History []series
	// Plans are those on this page, newest first.
	Plans        []api.PlanSource
	CompareURL   string
	Newer, Older string
}

// A historyFilter holds the timeline's parameters, as the reader gave them.
type historyFilter struct{ Action, Commit, Since, Until string }

// Filtered reports whether anything is left out. Neighbours on the page need
// then not be neighbours in history, so none are folded.
func (f historyFilter) Filtered() bool { return f != historyFilter{} }

// A series is an attempt, and the older plans directly below it that would do the same.
type series struct {
	attemptRow
	Folded int
	Oldest time.Time
}

// Unfolded leads to a history of just these plans.
func (s series) Unfolded() string {
	return withQuery(s.Ref.LayerPage(),
		"since", s.Oldest.UTC().Format(time.RFC3339Nano), "until", s.Time.Add(time.Nanosecond).UTC().Format(time.RFC3339Nano))
}

// An attemptRow is an item of the timeline.
type attemptRow struct {
	api.TimelineItem
	Ref ref
}

func rowOf(layer ref, item api.TimelineItem) attemptRow {
	return attemptRow{item, layer.Of(item.Run).At(item.Attempt)}
}

func (r attemptRow) Outcome() outcome { return outcomeOf(r.TimelineItem) }

func (r attemptRow) IsApply() bool { return r.Action == api.KindApply }

// PlanURL leads to an apply's plan, unless what is stored there is no longer that plan.
func (r attemptRow) PlanURL() string {
	if r.Plan == nil || r.Error != "" {
		return ""
	}
	return r.Ref.source(*r.Plan).Page()
}

func (v *visit) layer() error {
	view := layerView{Ref: v.at, CompareURL: compareURL(v.at)}
	view.historyFilter = historyFilter{v.param("action"), v.param("commit"), v.param("since"), v.param("until")}
	for _, kind := range []struct{ title, action string }{{"All", ""}, {"Applies", "apply"}, {"Plans", "plan"}} {
		view.Kinds = append(view.Kinds, link{kind.title, v.here("action", kind.action, "page", ""), view.Action == kind.action})
	}
	if err := v.readHistory(&view); err != nil {
		return err
	}
	status, err := v.status()
	view.Status = status
	if err != nil {
		view.StatusTrouble = v.explain(err)
	} else if status == nil && len(view.History) == 0 {
		return refusal(http.StatusNotFound, "the layer %s has no runs; store one with `planstore plan %[1]s`", v.at)
	}
	for _, row := range view.History {
		if row.Action == api.KindPlan && row.Counts != nil {
			view.Plans = append(view.Plans, api.PlanSource{Run: row.Run, Attempt: row.Attempt})
		}
	}
	return v.show(http.StatusOK, "layer", frame{Title: v.at.String(), Crumbs: v.at.crumbs()}, view)
}

// readHistory reads on until the page's last series has ended, however long that is.
func (v *visit) readHistory(view *layerView) error {
	page, err := v.number("page")
	if err != nil {
		return err
	}
	page = max(page, 1)
	if page > 1 {
		view.Newer = v.here("page", strconv.Itoa(page-1))
	}
	var previous api.TimelineItem
	rows := 0
	for item, err := range v.timeline("action", view.Action, "commit", view.Commit, "since", view.Since, "until", view.Until) {
		if err != nil {
			return err
		}
		folds := !view.Filtered() && render.FoldsAttempts(previous, item)
		previous = item
		if !folds {
			rows++
		}
		switch {
		case rows <= (page-1)*rowsPerPage:
		case rows > page*rowsPerPage:
			view.Older = v.here("page", strconv.Itoa(page+1))
			return nil
		case folds:
			last := &view.History[len(view.History)-1]
			last.Folded++
			last.Oldest = item.Time
		default:
			view.History = append(view.History, series{attemptRow: rowOf(v.at, item)})
		}
	}
	return nil
}

// timeline yields the attempts of the page's layer or namespace. query is as for withQuery.
func (v *visit) timeline(query ...string) iter.Seq2[api.TimelineItem, error] {
	route := withQuery(v.at.namespace().route()+"/timeline", append(query, "layer", v.at.Layer, "limit", "1000")...)
	return func(yield func(api.TimelineItem, error) bool) {
		for cursor := ""; ; {
			var page api.Page[api.TimelineItem]
			if err := v.api.decode(v.ctx, withQuery(route, "cursor", cursor), &page); err != nil {
				yield(api.TimelineItem{}, err)
				return
			}
			for _, item := range page.Items {
				if !yield(item, nil) {
					return
				}
			}
			cursor = page.NextCursor
			if cursor == "" {
				return
			}
		}
	}
}

// status returns where the page's layer stands, or nil if there is no such layer.
func (v *visit) status() (*layerRow, error) {
	var page api.Page[api.LayerStatus]
	err := v.api.decode(v.ctx, withQuery(v.at.namespace().route()+"/status", "layer", v.at.Layer), &page)
	if err != nil || len(page.Items) == 0 {
		return nil, err
	}
	return &layerRow{page.Items[0]}, nil
}
