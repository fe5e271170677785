package web

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/planstore/planstore/internal/render"
	"github.com/planstore/planstore/pkg/api"
)

const (
	hitsPerPage = 100
	// searchFor is how long a page goes on asking before it shows what it has.
	searchFor = 5 * time.Second
)

type searchView struct {
	Address, Namespace, Action, Since, Until string
	Applied                                  bool
	Actions                                  []api.Action
	// Trouble stands below the form, in place of an answer.
	Trouble *trouble

	Hits []hitRow
	Gaps troubles
	// EarlierGaps counts those of the pages before this one, and First leads back to them.
	EarlierGaps int
	First       string
	// Resumed is set on every page of a search but the first.
	Resumed bool
	// Next continues a search that is not finished. It has then done Searched
	// of the Layers in the namespace In, and not begun the NamespacesLeft.
	Next, In                         string
	Searched, Layers, NamespacesLeft int
}

// HasGaps reports whether anything so far could not be searched.
func (s searchView) HasGaps() bool { return s.gaps() > 0 }

func (s searchView) gaps() int { return s.EarlierGaps + len(s.Gaps.Items) + s.Gaps.More }

type hitRow struct {
	api.Hit
	Ref ref
}

// URL leads to the change itself where the run is a plan.
func (h hitRow) URL() string {
	if h.Kind == api.KindPlan {
		return withQuery(h.Ref.Page(), "address", clip(200, h.Address))
	}
	return h.Ref.Page()
}

// Look is the action's as a plan's page shows it.
func (h hitRow) Look() render.Look {
	return render.NewPlan(api.Summary{Resources: []api.Resource{{Action: h.Action}}}, nil).Sections[0].Items[0].Look
}

func (h hitRow) Outcome() outcome {
	switch {
	case h.Applied:
		return outcome{badgeApplied, h.Inferred}
	case h.State == api.Running:
		return outcome{badgeRunning, h.Inferred}
	case h.State == api.Lost:
		return outcome{badgeLost, h.Inferred}
	case h.State == api.Failed, h.Kind != api.KindPlan:
		return outcome{badgeFailed, h.Inferred}
	}
	return outcome{badge: badgePlanned}
}

func (v *visit) search() error {
	view := searchView{
		Address: v.param("address"), Namespace: v.param("namespace"), Action: v.param("action"), Since: v.param("since"), Until: v.param("until"),
		Resumed: v.param("in") != "", First: v.here("in", "", "cursor", "", "gaps", ""),
		Actions: []api.Action{api.ActionDelete, api.ActionReplace, api.ActionUpdate, api.ActionCreate, api.ActionImport, api.ActionMove, api.ActionForget},
	}
	status := http.StatusOK
	if err := v.find(&view); isSignedOut(err) {
		return err
	} else if err != nil {
		view.Trouble = v.explain(err)
		status = view.Trouble.Status
		if status == http.StatusBadRequest || status == http.StatusNotFound {
			view.Trouble = &trouble{Title: "That cannot be searched", Detail: view.Trouble.Detail, Next: "Correct it above."}
		}
	}
	return v.show(status, "search", frame{Title: "Find a resource"}, view)
}

// find searches one namespace after another, from where the parameters "in" and "cursor" say.
func (v *visit) find(view *searchView) (err error) {
	view.Applied, err = v.flag("applied")
	if err != nil || view.Address == "" {
		return err
	}
	view.EarlierGaps, err = v.number("gaps")
	if err != nil {
		return err
	}
	namespaces, err := v.namespaces(view.Namespace)
	if err != nil {
		return err
	}
	slices.SortFunc(namespaces, func(a, b api.Namespace) int { return strings.Compare(a.Name, b.Name) })
	namespaces = slices.DeleteFunc(namespaces, func(ns api.Namespace) bool { return ns.Name < v.param("in") })
	cursor := ""
	if len(namespaces) > 0 && namespaces[0].Name == v.param("in") {
		cursor = v.param("cursor")
	}

	stop := time.Now().Add(searchFor)
	for len(namespaces) > 0 && len(view.Hits) < hitsPerPage && time.Now().Before(stop) {
		cursor, err = v.searchIn(view, ref{Namespace: namespaces[0].Name}, cursor)
		if err != nil {
			return err
		}
		if cursor == "" {
			namespaces = namespaces[1:]
			view.Searched, view.Layers = 0, 0
		}
	}
	if len(namespaces) > 0 {
		view.In = namespaces[0].Name
		view.NamespacesLeft = len(namespaces) - 1
		view.Next = v.here("in", view.In, "cursor", cursor)
		if view.HasGaps() {
			view.Next = withQuery(view.Next, "gaps", strconv.Itoa(view.gaps()))
		}
	}
	return nil
}

// searchIn adds one page of a namespace's answer, and returns the cursor of the next.
func (v *visit) searchIn(view *searchView, ns ref, cursor string) (next string, err error) {
	var page api.SearchPage
	err = v.api.decode(v.ctx, withQuery(ns.route()+"/search",
		"address", view.Address, "action", view.Action, "since", view.Since, "until", view.Until,
		"applied", strconv.FormatBool(view.Applied), "limit", strconv.Itoa(hitsPerPage-len(view.Hits)), "cursor", cursor), &page)
	if err != nil {
		t := v.explain(err)
		if view.Namespace != "" || t.Status == http.StatusBadRequest || t.Status == http.StatusUnauthorized {
			return "", err
		}
		view.Gaps.add(ns, t.Detail)
	}
	if view.Namespace != "" && page.Layers == 0 {
		return "", refusal(http.StatusNotFound, "the namespace %s holds no layers; check its name, or leave it out to search them all", ns)
	}
	for _, hit := range page.Items {
		view.Hits = append(view.Hits, hitRow{hit, ref{ns.Namespace, hit.Layer, hit.Run, strconv.Itoa(hit.Attempt)}})
	}
	for _, gap := range page.Gaps {
		at := ref{Namespace: ns.Namespace, Layer: gap.Layer, Run: gap.Run}
		view.Gaps.add(at.At(gap.Attempt), gap.Error)
	}
	view.Searched, view.Layers = page.Searched, page.Layers
	return page.NextCursor, nil
}
