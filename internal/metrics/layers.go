package metrics

import (
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/planstore/planstore/pkg/api"
)

// A Pass is one reading of the layers.
type Pass struct {
	Start, End time.Time
	Layers     []api.LayerStatus
	// Truncated is set when there were more layers than the pass may read.
	Truncated bool
}

// Layers exports the last pass that succeeded, so that a scrape costs no store call.
type Layers struct {
	interval time.Duration
	limit    int
	pages    string

	mu      sync.Mutex
	samples []prometheus.Metric
	// outcome is nil until a pass has ended.
	outcome prometheus.Metric
}

// WatchLayers adds the planstore_layer_* gauges, for passes that are interval
// apart and read at most limit layers. pages is what precedes NS/LAYER in the
// address of a layer's page, or empty if there is none.
func (m *Metrics) WatchLayers(interval time.Duration, limit int, pages string) *Layers {
	l := &Layers{interval: interval, limit: limit, pages: pages}
	m.registry.MustRegister(l)
	return l
}

// Succeeded replaces every layer's series with those of p.
func (l *Layers) Succeeded(p Pass) {
	samples := []prometheus.Metric{
		passGauge("timestamp_seconds", "When the last pass that succeeded ended.", float64(p.End.UnixMilli())/1000),
		passGauge("duration_seconds", "How long that pass took.", p.End.Sub(p.Start).Seconds()),
		passGauge("layers", "Layers that it read.", float64(len(p.Layers))),
		passGauge("truncated", "1 if it left layers out because of the limit.", oneIf(p.Truncated)),
	}
	gauges := newLayerGauges()
	for _, layer := range p.Layers {
		samples = append(samples, gauges.of(layer, l.pageOf(layer))...)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.samples = samples
	l.outcome = outcomeGauge(true)
}

func (l *Layers) pageOf(layer api.LayerStatus) string {
	if l.pages == "" {
		return ""
	}
	return l.pages + url.PathEscape(layer.Namespace) + "/" + url.PathEscape(layer.Name)
}

// Failed notes a pass that failed. The series of the one before it stay.
func (l *Layers) Failed() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.outcome = outcomeGauge(false)
}

// Describe implements prometheus.Collector. It names nothing, since the series come and go.
func (l *Layers) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (l *Layers) Collect(out chan<- prometheus.Metric) {
	l.mu.Lock()
	samples, outcome := l.samples, l.outcome
	l.mu.Unlock()
	out <- passGauge("interval_seconds", "The pause between passes.", l.interval.Seconds())
	out <- passGauge("limit_layers", "The most layers that a pass reads.", float64(l.limit))
	if outcome != nil {
		out <- outcome
	}
	for _, sample := range samples {
		out <- sample
	}
}

func outcomeGauge(succeeded bool) prometheus.Metric {
	return passGauge("success", "0 if the last pass failed, which leaves the values of an earlier one.", oneIf(succeeded))
}

func passGauge(name, help string, value float64) prometheus.Metric {
	return prometheus.MustNewConstMetric(prometheus.NewDesc("planstore_layer_pass_"+name, help, nil, nil), prometheus.GaugeValue, value)
}

type layerGauges struct {
	state, known, pending, changes, drifted, outdated, awaiting, lastApply, since, lastRun, lastPlan *prometheus.Desc
}

func newLayerGauges() layerGauges {
	desc := func(name, help string, labels ...string) *prometheus.Desc {
		// Prometheus gives the label "namespace" to the pod that it scrapes.
		return prometheus.NewDesc("planstore_layer_"+name, help, slices.Concat([]string{"layer_namespace", "layer"}, labels), nil)
	}
	return layerGauges{
		state:     desc("state", "1 for the layer's state.", "state"),
		known:     desc("known", "0 if the layer or its plan cannot be read, its history is still being read, or its plan has errored."),
		pending:   desc("pending", "1 if the latest plan has changes and is not applied."),
		changes:   desc("pending_changes", "The latest plan's counts; zero once it is applied.", "action"),
		drifted:   desc("drifted", "1 if the latest plan has drift and no changes, and is not applied."),
		outdated:  desc("outdated", "1 if something else has been applied since the latest plan was made, or may have been."),
		awaiting:  desc("awaiting_approval", "1 if the latest plan waits for approval, whatever has run since.", "page"),
		lastApply: desc("last_apply_state", "1 for the state of the newest apply.", "state"),
		since:     desc("since_timestamp_seconds", "The time of the first of the unbroken series of plans that would do the same."),
		lastRun:   desc("last_run_timestamp_seconds", "The time of the newest run."),
		lastPlan:  desc("last_plan_timestamp_seconds", "The time of the latest plan."),
	}
}

// of leaves out whatever is not known, since a zero would read as all clear.
func (g layerGauges) of(l api.LayerStatus, page string) (samples []prometheus.Metric) {
	add := func(desc *prometheus.Desc, value float64, labels ...string) {
		labels = slices.Concat([]string{l.Namespace, l.Name}, labels)
		samples = append(samples, prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...))
	}
	addTime := func(desc *prometheus.Desc, t time.Time) {
		if !t.IsZero() {
			add(desc, float64(t.Unix()))
		}
	}
	p := l.Plan
	unread := l.Incomplete || l.State == api.StateUnknown && p == nil
	doubtful := p != nil && (p.Error != "" || p.Errored)

	add(g.state, 1, string(l.State))
	add(g.known, oneIf(!unread && !doubtful))
	addTime(g.lastRun, l.LatestRun.Time)
	switch {
	case l.LastApply != nil:
		add(g.lastApply, 1, string(l.LastApply.State))
	case unread:
		add(g.lastApply, 1, "unknown")
	default:
		add(g.lastApply, 1, "none")
	}
	if p == nil {
		return samples
	}
	addTime(g.lastPlan, p.Time)
	addTime(g.since, p.Since)
	if p.Outdated || !unread {
		add(g.outdated, oneIf(p.Outdated))
	}
	if p.Approval != "" || l.State != api.StateUnknown {
		add(g.awaiting, oneIf(p.Approval == api.Waiting && !p.Applied), page)
	}

	addPending := func(desc *prometheus.Desc, value float64, labels ...string) {
		if p.Applied {
			add(desc, 0, labels...)
		} else if value > 0 || !doubtful {
			add(desc, value, labels...)
		}
	}
	addPending(g.pending, oneIf(p.HasChanges))
	addPending(g.drifted, oneIf(p.Drifted && !p.HasChanges))
	for action, count := range map[string]int{
		"add": p.Add, "change": p.Change, "destroy": p.Destroy, "import": p.Import, "forget": p.Forget, "move": p.Move, "invoke": p.Invoke,
	} {
		addPending(g.changes, float64(count), action)
	}
	return samples
}

func oneIf(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
