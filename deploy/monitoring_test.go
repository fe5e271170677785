package deploy_test

import (
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/planstore/planstore/pkg/client"
)

const (
	alertsFile    = "chart/monitoring/alerts.yaml"
	dashboardFile = "chart/monitoring/dashboard.json"
)

type ruleGroups struct {
	Groups []struct {
		Rules []struct{ Alert, Record, Expr string }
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
	for _, group := range readAlerts(t).Groups {
		for _, rule := range group.Rules {
			if rule.Alert != "" && !strings.Contains(manual, "`"+rule.Alert+"`") {
				t.Errorf("docs/troubleshooting.md lacks %s", rule.Alert)
			}
		}
	}
}

type dashboard struct {
	Templating struct {
		List []struct{ Type, Query string }
	}
	Panels []struct {
		Title   string
		Targets []struct{ Expr string }
	}
}

func readDashboard(t *testing.T) (d dashboard) {
	must(t, json.Unmarshal([]byte(readFile(t, dashboardFile)), &d))
	return d
}

func queries(t *testing.T) (all []string) {
	for _, group := range readAlerts(t).Groups {
		for _, rule := range group.Rules {
			all = append(all, rule.Expr)
		}
	}
	dashboard := readDashboard(t)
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

// scrapeWithPlan stores a plan, and returns the metrics once a pass has read it.
func scrapeWithPlan(t *testing.T, s *server) string {
	ref := client.Ref{Namespace: "team", Layer: "watched", Run: "r1", Attempt: "0"}
	_, err := s.as(t, "team", "runner", "plans").PutBytes(t.Context(), ref, client.PlanJSON, []byte(readFile(t, "../testdata/sample-run/plan.json")))
	must(t, err)
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		scrape, err := s.fetch(s.metricsURL)
		must(t, err)
		if strings.Contains(scrape, `planstore_layer_since_timestamp_seconds{layer="watched"`) {
			return scrape
		}
	}
	t.Fatal("no pass has read the plan")
	return ""
}

// testMonitoring checks every metric and label that a query names against a
// server that has TLS on and has been used.
func testMonitoring(t *testing.T, s *server) {
	scrape := scrapeWithPlan(t, s)
	if !strings.Contains(scrape, `page="https://plans.example.com/ui/team/watched"`) {
		t.Error("the gauges do not give the address of the layer's page")
	}
	var (
		// Recorded series have a colon instead, and promtool tests those.
		metric = regexp.MustCompile(`\b(?:planstore|process)_\w+`)
		// Labels are in matchers, and in the lists after by and on.
		label = regexp.MustCompile(`(\w+)(?:=|=~|!=|!~)"|(?:by|on) \(([^)]*)\)`)
		// Prometheus adds these as it scrapes.
		targetLabels = []string{"job", "instance", "namespace"}
	)
	for _, query := range queries(t) {
		var series string
		for _, name := range metric.FindAllString(query, -1) {
			found := regexp.MustCompile(`(?m)^` + name + `[{ ].*`).FindString(scrape)
			if found == "" {
				t.Errorf("the server has no metric %s", name)
			}
			series += found
		}
		if series == "" && !strings.Contains(query, "planstore:") {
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
