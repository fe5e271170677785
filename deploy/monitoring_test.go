package deploy_test

import (
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
)

const (
	alertsFile    = "chart/monitoring/alerts.yaml"
	dashboardFile = "chart/monitoring/dashboard.json"
)

type ruleGroups struct {
	Groups []struct {
		Rules []struct{ Alert, Expr string }
	}
}

func readAlerts(t *testing.T) (alerts ruleGroups) {
	must(t, yaml.Unmarshal([]byte(readFile(t, alertsFile)), &alerts))
	return alerts
}

func TestChartCarriesTheMonitoringFiles(t *testing.T) {
	all := render(t, "", "--values", production)
	if got := find[struct{ Spec ruleGroups }](t, all, "PrometheusRule/planstore").Spec; !reflect.DeepEqual(got, readAlerts(t)) {
		t.Errorf("the PrometheusRule holds %v", got)
	}
	if find[corev1.ConfigMap](t, all, "ConfigMap/planstore-dashboard").Data["planstore.json"] != readFile(t, dashboardFile) {
		t.Error("the ConfigMap does not hold the dashboard")
	}
}

func TestEveryAlertIsExplained(t *testing.T) {
	manual := readFile(t, "../docs/troubleshooting.md")
	for _, rule := range readAlerts(t).Groups[0].Rules {
		if !strings.Contains(manual, "`"+rule.Alert+"`") {
			t.Errorf("docs/troubleshooting.md lacks %s", rule.Alert)
		}
	}
}

func queries(t *testing.T) (all []string) {
	for _, group := range readAlerts(t).Groups {
		for _, rule := range group.Rules {
			all = append(all, rule.Expr)
		}
	}
	var dashboard struct {
		Templating struct {
			List []struct{ Type, Query string }
		}
		Panels []struct{ Targets []struct{ Expr string } }
	}
	must(t, json.Unmarshal([]byte(readFile(t, dashboardFile)), &dashboard))
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			all = append(all, variable.Query)
		}
	}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			all = append(all, target.Expr)
		}
	}
	return all
}

// testMonitoring checks every metric and label that a query names against a
// server that has TLS on and has been used.
func testMonitoring(t *testing.T, s *server) {
	scrape, err := s.fetch(s.metricsURL)
	must(t, err)
	var (
		// A metric has an underscore, and is not a function or one of Grafana's $__ variables.
		metric = regexp.MustCompile(`([$\w]*_\w+)(\()?`)
		// Labels are in matchers, and in the lists after by and on.
		label = regexp.MustCompile(`(\w+)(?:=|=~|!=|!~)"|(?:by|on) \(([^)]*)\)`)
		// Prometheus adds these as it scrapes.
		targetLabels = []string{"job", "instance", "namespace"}
	)
	for _, query := range queries(t) {
		var series string
		for _, match := range metric.FindAllStringSubmatch(query, -1) {
			if match[2] != "" || strings.HasPrefix(match[1], "$") {
				continue
			}
			found := regexp.MustCompile(`(?m)^` + match[1] + `[{ ].*`).FindString(scrape)
			if found == "" {
				t.Errorf("the server has no metric %s", match[1])
			}
			series += found
		}
		if series == "" {
			t.Errorf("no metric in %s", query)
		}
		for _, match := range label.FindAllStringSubmatch(query, -1) {
			for name := range strings.SplitSeq(match[1]+match[2], ", ") {
				if !slices.Contains(targetLabels, name) && !strings.Contains(series, "{"+name+"=") && !strings.Contains(series, ","+name+"=") {
					t.Errorf("no label %s for %s", name, query)
				}
			}
		}
	}
}
