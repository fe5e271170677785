package web

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/planstore/planstore/internal/render"
	"github.com/planstore/planstore/pkg/api"
)

type compareView struct {
	Layer ref
	// These three are as the reader gave them.
	From, To, FromLayer string
	// Runs are the layer's newest, to choose from.
	Runs []api.Run

	FromRef, ToRef ref
	Plan           render.Plan
	Changes        *changesView
	Trouble        *trouble
}

func compareURL(at ref) string { return "/ui/-/compare/" + at.layer().String() }

func (v *visit) compare() error {
	view := &compareView{Layer: v.at, From: v.param("from"), To: v.param("to"), FromLayer: v.param("fromLayer")}
	var newest api.Page[api.Run]
	_ = v.api.decode(v.ctx, v.at.route()+"/runs", &newest) // these only complete what the reader types
	view.Runs = newest.Items

	status := http.StatusOK
	if err := v.readDiff(view); err != nil {
		view.Trouble = v.explain(err)
		status = view.Trouble.Status
		if status == http.StatusNotFound || status == http.StatusBadRequest {
			view.Trouble.Next = "Name two plans above."
			view.Trouble.Link = link{Text: "See the layer's history", URL: v.at.Page()}
		}
	}
	return v.show(status, "compare", frame{Title: "Compare plans · " + v.at.String(), Crumbs: append(v.at.crumbs(), link{Text: "compare", URL: v.here()})}, view)
}

// A reasonPiece is a stretch of a reason: its own words, or a name.
type reasonPiece struct {
	Text string
	Code bool
}

// Pieces splits a reason at its backquotes.
func (compareView) Pieces(reason string) (pieces []reasonPiece) {
	for i, text := range strings.Split(reason, "`") {
		pieces = append(pieces, reasonPiece{text, i%2 == 1})
	}
	return pieces
}

// splitPlanName reads RUN[/ATTEMPT], which is in layer, or NS/LAYER/RUN[/ATTEMPT].
func splitPlanName(name, layer string) (inLayer, run string) {
	if parts := strings.SplitN(name, "/", 3); len(parts) == 3 {
		return parts[0] + "/" + parts[1], parts[2]
	}
	return layer, name
}

func layerRef(name string) ref {
	namespace, layer, _ := strings.Cut(name, "/")
	return ref{Namespace: namespace, Layer: layer}
}

func (v *visit) readDiff(view *compareView) error {
	fromLayer, from := splitPlanName(view.From, cmp.Or(view.FromLayer, v.at.String()))
	toLayer, to := splitPlanName(view.To, v.at.String())
	if from == "" && view.FromLayer == "" {
		fromLayer = toLayer
	}
	at := layerRef(toLayer)
	for _, name := range []string{at.Namespace, at.Layer} {
		if strings.Trim(name, ".") == "" {
			return refusal(http.StatusBadRequest, "name a plan as RUN, RUN/ATTEMPT or NAMESPACE/LAYER/RUN/ATTEMPT")
		}
	}
	var diff api.Diff
	if err := v.api.decode(v.ctx, withQuery(at.route()+"/diff", "from", from, "to", to, "fromLayer", fromLayer), &diff); err != nil {
		return err
	}
	view.FromRef = layerRef(fromLayer).source(diff.From)
	view.ToRef = at.source(diff.To)
	view.Plan = render.NewDiff(diff)
	changes, entries, err := v.selectEntries(view.Plan)
	if err != nil {
		return err
	}
	view.Changes = changes
	return v.layOut(changes, entries, withQuery(compareURL(v.at), "from", view.FromRef.String(), "to", view.ToRef.String()))
}
