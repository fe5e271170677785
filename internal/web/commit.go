package web

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/planstore/planstore/internal/render"
	"github.com/planstore/planstore/pkg/api"
)

const (
	commitLayersPerPage = 200
	// layersAtOnce is how many layers one page asks about side by side.
	layersAtOnce = 4
)

type commitView struct {
	render.Commit
	Namespace ref
	Name      string
	// Rows are this page's part of the layers, and Listed the first of the unchanged ones.
	Rows, Listed []*commitRow
	Unlisted     int
	Pager        pager
	// Left counts the changes of Rows that are only on their plans' own pages.
	Left int
}

type commitRow struct {
	render.CommitLayer
	Ref ref
	// Entries are those of its changes that are on this page. Left counts the others.
	Entries  []*entry
	Left     int
	Warnings []string
}

// A commitSection is a layer's entries under one heading, such as that of drift.
type commitSection struct {
	Title   string
	Entries []*entry
}

// Sections keeps what changed outside Terraform apart from what the plan does.
func (r *commitRow) Sections() (sections []commitSection) {
	for _, e := range r.Entries {
		if len(sections) == 0 || sections[len(sections)-1].Title != e.heading {
			sections = append(sections, commitSection{Title: e.heading})
		}
		last := &sections[len(sections)-1]
		last.Entries = append(last.Entries, e)
	}
	return sections
}

func commitURL(at ref, commit string) string {
	return "/ui/-/commit/" + at.namespace().String() + "/" + url.PathEscape(commit)
}

func (v *visit) commit() error {
	name := v.r.PathValue("commit")
	var items []api.TimelineItem
	for item, err := range v.timeline("action", string(api.KindPlan), "commit", name) {
		if err != nil {
			return err
		}
		items = append(items, item)
	}
	plans := render.NewestPlans(items)
	if len(plans) == 0 {
		return refusal(http.StatusNotFound, "no plan in %s records the commit %.64q; its jobs may not have begun", v.at, name)
	}
	sideBySide(len(plans), func(i int) { v.fillIn(&plans[i]) })

	view := &commitView{Commit: render.NewCommit(plans), Namespace: v.at, Name: name}
	layers, pager, err := paginate(v, view.Layers, commitLayersPerPage)
	if err != nil {
		return err
	}
	view.Pager = pager
	view.Rows = v.commitRows(layers)
	view.Listed = v.commitRows(view.Unchanged[:min(len(view.Unchanged), layersPerPage)])
	view.Unlisted = len(view.Unchanged) - len(view.Listed)

	shown := chooseEntries(view.Rows)
	sideBySide(len(view.Rows), func(i int) { v.addValues(view.Rows[i]) })
	shareBudget(shown)
	for _, row := range view.Rows {
		view.Left += row.Left
	}
	return v.show(http.StatusOK, "commit", frame{Title: render.ShortCommit(name) + " · " + v.at.String(), Crumbs: v.at.crumbs()}, view)
}

func sideBySide(n int, do func(i int)) {
	var group errgroup.Group
	group.SetLimit(layersAtOnce)
	for i := range n {
		group.Go(func() error {
			do(i)
			return nil
		})
	}
	_ = group.Wait() // none of them fails
}

func (v *visit) attemptOf(item api.TimelineItem) ref {
	return rowOf(ref{Namespace: v.at.Namespace, Layer: item.Layer}, item).Ref
}

// fillIn never fails: what cannot be read is the layer's problem, and is shown.
func (v *visit) fillIn(p *render.CommitPlan) {
	route := v.attemptOf(p.Attempt).route()
	p.Error = p.Attempt.Error
	if p.Attempt.Counts != nil {
		var summary api.Summary
		if err := v.api.decode(v.ctx, route+"/summary", &summary); err != nil {
			p.Error = v.explain(err).Detail
		} else {
			p.Summary = &summary
		}
	}
	if !p.MayNeedApproval() {
		return
	}
	var approval api.Approval
	err := v.api.decode(v.ctx, route+"/approval", &approval)
	if err == nil {
		p.Approval = &approval
	} else if p.Summary != nil || !errors.Is(err, api.ErrNotFound) {
		p.ApprovalError = v.explain(err).Detail
	}
}

func (v *visit) commitRows(layers []render.CommitLayer) (rows []*commitRow) {
	for _, layer := range layers {
		rows = append(rows, &commitRow{CommitLayer: layer, Ref: v.attemptOf(layer.Attempt), Warnings: layer.Plan.Warnings})
	}
	return rows
}

// chooseEntries deals a page's worth of changes out to the rows. Every destroy
// comes before any other change, so one layer's creates cannot crowd out another's.
func chooseEntries(rows []*commitRow) (shown []*entry) {
	type candidate struct {
		*entry
		row         *commitRow
		rank, place int
	}
	var candidates []candidate
	for _, row := range rows {
		entries := entriesOf(row.Plan)
		row.Left = len(entries)
		for place, e := range entries[:min(len(entries), entriesPerPage)] {
			rank := 1
			if e.key.section == render.Resources && (e.Action == api.ActionDelete || e.Action == api.ActionReplace) {
				rank = 0
			}
			candidates = append(candidates, candidate{e, row, rank, place})
		}
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Or(a.rank-b.rank, a.place-b.place) })
	for _, c := range candidates[:min(len(candidates), entriesPerPage)] {
		c.URL = withQuery(c.row.Ref.Page(), "item", c.ID())
		c.row.Entries = append(c.row.Entries, c.entry)
		c.row.Left--
		shown = append(shown, c.entry)
	}
	return shown
}

// addValues gives a row's entries their attributes, or the row a warning.
func (v *visit) addValues(row *commitRow) {
	if len(row.Entries) == 0 {
		return
	}
	addresses := map[string]bool{}
	for _, e := range row.Entries {
		addresses[e.Address] = true
	}
	var detailed []*entry
	if changes, err := v.readChanges(row.Ref, addresses); err != nil {
		row.Warnings = append(row.Warnings, "Values cannot be shown. "+sentence(v.explain(err).Detail))
	} else {
		plan := render.NewPlan(*row.Summary, changes)
		row.Warnings = plan.Warnings
		detailed = entriesOf(plan)
	}
	for _, e := range row.Entries {
		if i := slices.IndexFunc(detailed, func(d *entry) bool { return d.key == e.key && d.Action == e.Action }); i >= 0 {
			e.Item = detailed[i].Item
		}
		// Layers share addresses, and an element's id must be the page's only one.
		e.key.address = row.Ref.Layer + " " + e.key.address
	}
}
