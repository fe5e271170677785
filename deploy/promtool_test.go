package deploy_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// series maps series to their values, a minute apart, in promtool's notation:
// "1x5" is six ones, "0+60x5" counts up, and "_" is a missed scrape.
type series map[string]string

// on returns s as Prometheus stores it when it scrapes that replica. The names get their prefix.
func (s series) on(instance string) series {
	stored := series{}
	for name, values := range s {
		name, labels, _ := strings.Cut(strings.TrimSuffix(name, "}"), "{")
		stored[fmt.Sprintf(`planstore_%s{namespace="planstore", job="planstore", instance=%q, %s}`, name, instance, labels)] = values
	}
	return stored
}

// of returns s as the gauges of a layer in the namespace "team".
func (s series) of(layer string) series {
	named := series{}
	for name, values := range s {
		name, labels, _ := strings.Cut(strings.TrimSuffix(name, "}"), "{")
		named[fmt.Sprintf(`layer_%s{layer_namespace="team", layer=%q, %s}`, name, layer, labels)] = values
	}
	return named
}

func join(parts ...series) series {
	all := series{}
	for _, part := range parts {
		maps.Copy(all, part)
	}
	return all
}

// passes is a replica whose passes end at those times.
func passes(ends string) series {
	return series{"layer_pass_timestamp_seconds": ends, "layer_pass_duration_seconds": "2x1600", "layer_pass_interval_seconds": "300x1600"}
}

type (
	promtoolCheck struct {
		Expr string           `json:"expr"`
		At   string           `json:"eval_time"`
		Want []promtoolSample `json:"exp_samples"`
	}
	promtoolSample struct {
		Labels string  `json:"labels"`
		Value  float64 `json:"value"`
	}
)

// firing expects exactly those alerts, each once. They are written "LayerDrifted db", or without a layer.
func firing(at string, alerts ...string) promtoolCheck {
	check := promtoolCheck{Expr: `count by (alertname, layer_namespace, layer) (ALERTS{alertstate="firing", alertname!="PlanstoreDown"})`, At: at}
	for _, alert := range alerts {
		name, layer, ok := strings.Cut(alert, " ")
		labels := fmt.Sprintf(`alertname="Planstore%s"`, name)
		if ok {
			labels += fmt.Sprintf(`, layer_namespace="team", layer=%q`, layer)
		}
		check.Want = append(check.Want, promtoolSample{"{" + labels + "}", 1})
	}
	return check
}

// promtool has Prometheus's own tool evaluate the rules on input, and then the checks.
func promtool(t *testing.T, input series, checks ...promtoolCheck) {
	t.Helper()
	// A test that spans hours would be slow with an evaluation each minute.
	every := "1m"
	if strings.Contains(checks[len(checks)-1].At, "h") {
		every = "30m"
	}
	runPromtool(t, input, every, "promql_expr_test", checks)
}

func runPromtool[Check any](t *testing.T, input series, every, kind string, checks []Check) {
	t.Helper()
	var inputs []map[string]string
	for name, values := range input {
		inputs = append(inputs, map[string]string{"series": name, "values": values})
	}
	rules, err := filepath.Abs(alertsFile)
	must(t, err)
	file := filepath.Join(t.TempDir(), "test.json")
	must(t, os.WriteFile(file, []byte(toJSON(t, map[string]any{
		"rule_files":          []string{rules},
		"evaluation_interval": every,
		"tests":               []map[string]any{{"interval": "1m", "input_series": inputs, kind: checks}},
	})), 0o600))
	if _, err := runTool(t, "promtool", "", "test", "rules", file); err != nil {
		t.Error(err)
	}
}
