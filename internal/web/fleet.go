package web

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/planstore/planstore/internal/render"
	"github.com/planstore/planstore/pkg/api"
)

const (
	layersPerPage = 100
	// namespacesAtOnce is how many namespaces one page asks about side by side.
	namespacesAtOnce = 4
	// maxTroubles is how many unreadable things a page names. It counts the rest.
	maxTroubles = 10
)

var layerBadges = map[api.LayerState]badge{
	api.StateAwaitingApproval: badgeWaiting,
	api.StateFailed:           badgeFailed,
	api.StateLost:             badgeLost,
	render.ApplyFailed:        {"Last apply failed", "destroy", "failed"},
	api.StateUnknown:          badgeUnreadable,
	api.StateErrored:          badgeErrored,
	api.StateDestroys:         {"Destroys", "destroy", "warning"},
	api.StatePending:          {"Pending", "update", "pending"},
	api.StateOutdated:         {"Outdated", "update", "unknown"},
	api.StateDrifted:          badgeDrifted,
	api.StateRunning:          badgeRunning,
	api.StateApplied:          badgeApplied,
	api.StateNoChanges:        badgeNoChanges,
	api.StateNoPlan:           {"No plan", "neutral", "plan"},
}

// A layerRow is a layer's status, as the fleet and the layer's own page show it.
type layerRow struct{ api.LayerStatus }

func (l layerRow) Ref() ref { return ref{Namespace: l.Namespace, Layer: l.Name} }

func (l layerRow) Outcome() outcome {
	if l.State == api.StateAwaitingApproval && l.Plan != nil && l.Plan.Approval == api.Rejected {
		return outcome{badge: badgeRejected}
	}
	inferred := l.State == api.StateApplied && l.Plan != nil && l.Plan.Inferred ||
		l.State == api.StateFailed && l.LatestRun.Record == nil
	return outcome{cmp.Or(layerBadges[l.State], badgeUnreadable), inferred}
}

func (l layerRow) ApplyFailed() bool { return l.is(render.ApplyFailed) }

func (l layerRow) AwaitsApproval() bool { return l.Plan != nil && l.is(api.StateAwaitingApproval) }

func (l layerRow) PendingSince() time.Time { return render.PendingSince(l.LayerStatus) }

// is takes the same layers as the API's filter, where a state has one that looks past a newer run.
func (l layerRow) is(state api.LayerState) bool {
	switch filter := api.StatusFilter(state); filter {
	case api.Pending, api.Destroys, api.OnlyDrifted, api.OnlyRunning:
		return filter.Takes(l.LayerStatus)
	}
	return render.InState(l.LayerStatus, state)
}

func byUrgency(a, b layerRow) int { return render.ByUrgency(a.LayerStatus, b.LayerStatus) }

// byAge puts first the changes that have been pending longest, and then the layers that have been idle longest.
func byAge(a, b layerRow) int {
	never := time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)
	return cmp.Or(cmp.Or(a.PendingSince(), never).Compare(cmp.Or(b.PendingSince(), never)), a.LatestRun.Time.Compare(b.LatestRun.Time))
}

type fleetView struct {
	Namespace          string
	Name, State, Order string
	// Total counts all the layers that could be read, whatever the filters.
	Total    int
	Chips    []chip
	Orders   []link
	Layers   []layerRow
	Pager    pager
	Clear    string
	Troubles troubles
	// Notes may say why the reader sees nothing.
	Notes []string
}

// troubles are the things that a list should have held, but that could not be read.
type troubles struct {
	Items []namedTrouble
	More  int
}

type namedTrouble struct {
	At     ref
	Detail string
}

func (t *troubles) add(at ref, detail string) {
	if len(t.Items) < maxTroubles {
		t.Items = append(t.Items, namedTrouble{at, detail})
	} else {
		t.More++
	}
}

func (v *visit) fleet() error {
	view := fleetView{Namespace: v.at.Namespace, Name: v.param("name"), State: v.param("state"), Order: v.param("order"), Clear: v.at.Page()}
	view.Notes = v.who.Notes
	state := api.LayerState(view.State)
	if _, known := layerBadges[state]; state != "" && !known {
		return refusal(http.StatusBadRequest, "%.40q is not a state; choose one on the page", state)
	}
	order, known := map[string]func(a, b layerRow) int{"": byUrgency, "age": byAge}[view.Order]
	if !known {
		return refusal(http.StatusBadRequest, "%.40q is not an order; choose one on the page", view.Order)
	}
	view.Orders = []link{
		{"Most urgent first", v.here("order", "", "page", ""), view.Order == ""},
		{"Longest pending first", v.here("order", "age", "page", ""), view.Order == "age"},
	}
	layers, err := v.readFleet(&view.Troubles)
	if err != nil {
		return err
	}
	view.Total = len(layers)
	layers = slices.DeleteFunc(layers, func(l layerRow) bool { return !containsFold(l.Namespace+"/"+l.Name, view.Name) })
	view.Chips = v.stateChips(layers)
	if state != "" {
		layers = slices.DeleteFunc(layers, func(l layerRow) bool { return !l.is(state) })
	}
	slices.SortStableFunc(layers, order)
	view.Layers, view.Pager, err = paginate(v, layers, layersPerPage)
	if err != nil {
		return err
	}
	return v.show(http.StatusOK, "fleet", frame{Title: cmp.Or(v.at.Namespace, "Layers"), Crumbs: v.at.crumbs()}, view)
}

func (v *visit) stateChips(layers []layerRow) []chip {
	chips := []chip{v.chip("state", "", badge{Label: "All", Tone: "neutral"}, len(layers))}
	for _, state := range render.StatesByUrgency() {
		// An unreadable layer passes every filter, but is no reason to offer them all.
		count, offered := 0, false
		for _, l := range layers {
			if l.is(state) {
				count++
				offered = offered || l.State != api.StateUnknown || state == api.StateUnknown
			}
		}
		if c := v.chip("state", string(state), layerBadges[state], count); offered || c.Current {
			chips = append(chips, c)
		}
	}
	return chips
}

// namespaces returns the one named, or else all that the reader may see.
func (v *visit) namespaces(named string) ([]api.Namespace, error) {
	if named != "" {
		return []api.Namespace{{Name: named}}, nil
	}
	return listAll[api.Namespace](v.ctx, v.api, "/v1/namespaces")
}

// readFleet returns the layers in order of name. One namespace in trouble does not hide the others.
func (v *visit) readFleet(unread *troubles) ([]layerRow, error) {
	namespaces, err := v.namespaces(v.at.Namespace)
	if err != nil {
		return nil, err
	}
	statuses := make([][]api.LayerStatus, len(namespaces))
	errs := make([]error, len(namespaces))
	var group errgroup.Group
	group.SetLimit(namespacesAtOnce)
	for i, ns := range namespaces {
		group.Go(func() error {
			statuses[i], errs[i] = listAll[api.LayerStatus](v.ctx, v.api, ref{Namespace: ns.Name}.route()+"/status")
			return errs[i]
		})
	}
	err = group.Wait()

	var layers []layerRow
	for i, ns := range namespaces {
		for _, status := range statuses[i] {
			layers = append(layers, layerRow{status})
		}
		if errs[i] != nil {
			unread.add(ref{Namespace: ns.Name}, v.explain(errs[i]).Detail)
		}
	}
	if len(layers) == 0 {
		return nil, err
	}
	return layers, nil
}
