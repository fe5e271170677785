package deploy_test

import (
	"strings"
	"testing"
)

const (
	always, never = "1x1600", "0x1600"
	// A clock's values are the times of the scrapes, and a late one's are four minutes behind.
	clock, lateClock = "0+60x1600", "-240+60x1600"
	twoDaysAgo       = "-172800x1600"

	destroys  = `pending_changes{action="destroy"}`
	awaiting  = `awaiting_approval{page="` + page + `"}`
	page      = "https://plans.example.com/ui/team/db"
	since     = "since_timestamp_seconds"
	lastPlan  = "last_plan_timestamp_seconds"
	applyWent = `last_apply_state{state="succeeded"}`
)

// layer is one that plans all the time and has nothing to do, but for the differences. An empty one removes a series.
func layer(name string, differences series) series {
	s := join(series{"known": always, "pending": never, destroys: never, "drifted": never, "outdated": never, awaiting: never, since: twoDaysAgo, lastPlan: clock, applyWent: always}, differences)
	for name, values := range s {
		if values == "" {
			delete(s, name)
		}
	}
	return s.of(name)
}

func destroying(values string) series {
	return layer("db", series{"pending": values, destroys: values, since: never})
}

func TestRulesAreWellFormed(t *testing.T) {
	_, err := runTool(t, "promtool", "", "check", "rules", "--lint-fatal", alertsFile)
	must(t, err)
}

func TestEachLayerAlertsOnceWithTwoReplicas(t *testing.T) {
	fleet := join(
		layer("calm", nil),
		layer("busy", series{`state{state="running"}`: always, "pending": always, destroys: "2x1600", since: clock}),
		layer("old", series{"pending": always}),
		layer("new", series{"pending": always, since: never}),
		layer("undated", series{"pending": always, since: ""}),
		layer("drift", series{"drifted": always}),
		layer("failed", series{applyWent: "", `last_apply_state{state="failed"}`: always}),
		layer("lost", series{applyWent: "", `last_apply_state{state="lost"}`: always}),
		layer("idle", series{lastPlan: never}),
		layer("refused", series{applyWent: "", `last_apply_state{state="refused"}`: always}),
		layer("outdated", series{"outdated": always}),
		layer("gated", series{`state{state="running"}`: always, awaiting: always}),
		series{"known": always, `last_apply_state{state="none"}`: always}.of("planless"),
		series{"known": never, `last_apply_state{state="unknown"}`: always}.of("unread"),
	)
	soon := []string{"LayerDestroyPending busy", "LayerChangesWaiting old", "LayerApplyFailed failed", "LayerApplyFailed lost", "LayerUnknown unread"}
	later := append(soon, "LayerNotPlanning idle", "LayerNotPlanning planless", "LayerOutdated outdated", "LayerAwaitingApproval gated")
	promtool(t, join(join(passes(clock), fleet).on("a"), join(passes(lateClock), fleet).on("b")),
		firing("0m"), firing("30m", soon...), firing("23h", later...),
		firing("25h", append(later, "LayerChangesWaiting new", "LayerDrifted drift")...))
}

func TestLayerAlertsWithReplicasOfDifferentAges(t *testing.T) {
	const alert = "LayerDestroyPending db"
	// This replica is restarted at 21m, and has finished its first pass at 30m.
	restarting := func(values string) string { return values + "x20 stale _x8 " + values + "x60" }
	restarted := join(passes("0+60x20 stale _x8 1800+60x60"),
		series{"known": restarting("1"), destroys: restarting("1"), lastPlan: restarting("0")}.of("db")).on("a")

	for name, c := range map[string]struct {
		input  series
		checks []promtoolCheck
	}{
		"a stale replica does not keep an alert firing": {
			join(join(passes(clock), destroying("1x20 0x60")).on("a"), join(passes(never), destroying(always)).on("b")),
			[]promtoolCheck{firing("20m", alert), firing("21m")},
		},
		"a stale replica does not hide one": {
			join(join(passes(clock), destroying(always)).on("a"), join(passes(never), destroying(never)).on("b")),
			[]promtoolCheck{firing("11m", alert), firing("30m", alert)},
		},
		"the replicas take turns at being newest": {
			join(join(passes("0x5 360x5 720x5"), destroying(always)).on("a"), join(passes("-180x2 180x5 540x5 900x5"), destroying(always)).on("b")),
			[]promtoolCheck{firing("9m"), firing("10m", alert), firing("13m", alert), firing("16m", alert)},
		},
		"passes that end together": {
			join(join(passes(clock), destroying(always)).on("a"), join(passes(clock), destroying(always)).on("b")),
			[]promtoolCheck{firing("11m", alert)},
		},
		"a deleted layer that a stale replica still has": {
			join(join(passes(clock), series{"known": "1x20 stale", destroys: "1x20 stale"}.of("db")).on("a"), join(passes(never), destroying(always)).on("b")),
			[]promtoolCheck{firing("20m", alert), firing("21m")},
		},
		"the only replica restarts": {
			restarted, []promtoolCheck{firing("20m", alert), firing("22m", alert), firing("29m", alert), firing("31m", alert)},
		},
		"the fresh replica restarts beside a stale one": {
			join(restarted, join(passes(never), destroying(never)).on("b")),
			[]promtoolCheck{firing("22m", alert), firing("29m", alert), firing("31m", alert)},
		},
		"a replica goes for good, and the other takes over": {
			join(join(passes("0+60x20 stale"), destroying("1x20 stale")).on("a"), join(passes(lateClock), destroying("1x30 0x60")).on("b")),
			[]promtoolCheck{firing("22m", alert), firing("30m", alert), firing("31m")},
		},
		"the layer cannot be read for a while": {
			join(passes(clock), series{"known": "1x20 0x39 1x30", destroys: "1x20 stale _x39 0x30"}.of("db")).on("a"),
			[]promtoolCheck{firing("30m", alert), firing("55m", alert, "LayerUnknown db"), firing("62m")},
		},
		"every pass fails, which says nothing about planning": {
			join(passes(never), layer("db", series{lastPlan: never, destroys: always})).on("a"),
			[]promtoolCheck{firing("30m", alert), firing("7h", alert, "LayerMetricsStale")},
		},
		"no pass has ever ended": {
			join(series{"layer_pass_interval_seconds": "300x60"}.on("a"), series{"layer_pass_interval_seconds": "300x60"}.on("b")),
			[]promtoolCheck{firing("10m"), firing("20m", "LayerMetricsStale")},
		},
		"an apply succeeds after one that failed": {
			join(passes(clock), layer("db", series{`last_apply_state{state="failed"}`: "1x20 stale", applyWent: "_x21 1x60", "known": "1x10 0x20"})).on("a"),
			[]promtoolCheck{firing("20m", "LayerApplyFailed db"), firing("22m")},
		},
		"the limit is hit": {
			join(join(passes(clock), series{"layer_pass_truncated": always}).on("a"), join(passes(clock), series{"layer_pass_truncated": always}).on("b")),
			[]promtoolCheck{firing("20m", "LayerMetricsTruncated")},
		},
	} {
		t.Run(name, func(t *testing.T) { promtool(t, c.input, c.checks...) })
	}
}

func TestAPlanThatWaitsAnHour(t *testing.T) {
	const alert = "LayerAwaitingApproval db"
	waits := func(known, values string) series {
		return join(passes(clock), layer("db", series{"known": known, awaiting: values})).on("a")
	}
	promtool(t, waits(always, "1x70 0x20"), firing("59m"), firing("61m", alert), firing("72m"))
	// Approving one plan starts the hour again for the next.
	promtool(t, waits(always, "1x40 0x4 1x70"), firing("90m"), firing("110m", alert))
	// A layer that cannot be read for a while does not.
	promtool(t, waits("1x40 0x9 1x40", "1x40 stale _x9 1x40"), firing("61m", alert))

	for label, where := range map[string]string{page: "at " + page + " or ", "": ""} {
		input := join(passes(clock), layer("db", series{awaiting: ""}), series{`awaiting_approval{page="` + label + `"}`: always}.of("db"))
		labels := map[string]string{"severity": "warning", "namespace": "planstore", "job": "planstore", "layer_namespace": "team", "layer": "db"}
		if label != "" {
			labels["page"] = label
		}
		runPromtool(t, input.on("a"), "1m", "alert_rule_test", []map[string]any{{
			"alertname": "PlanstoreLayerAwaitingApproval", "eval_time": "61m",
			"exp_alerts": []map[string]any{{"exp_labels": labels, "exp_annotations": map[string]string{
				"summary":     "A plan of team/db has waited an hour for approval.",
				"description": "Review it " + where + "with planstore show team/db, then approve or reject it.",
			}}},
		}})
	}
}

func TestWaitingForAnImportIsNoOutage(t *testing.T) {
	requests := series{"build_info": always, `http_requests_total{status="200"}`: clock, `http_requests_total{status="503"}`: clock}
	promtool(t, join(requests, series{"http_importing_total": clock}).on("a"), firing("30m"))
	promtool(t, join(requests, series{"http_importing_total": "0+30x60"}).on("a"), firing("30m", "RequestsFailing"))
	promtool(t, requests.on("older"), firing("30m", "RequestsFailing"))
}

func TestDashboardQueries(t *testing.T) {
	fleet := func(state, count string) series {
		return join(
			layer("db", series{`state{state="` + state + `"}`: always, "pending": always, destroys: count, lastPlan: never, awaiting: always}),
			layer("web", series{`state{state="failed"}`: always, applyWent: "", `last_apply_state{state="lost"}`: always, "outdated": always}),
		)
	}
	input := join(join(passes(clock), fleet("destroys", "2x60")).on("a"), join(passes(lateClock), fleet("pending", "7x60")).on("b"))
	const release = `namespace="planstore", job="planstore"`
	const db, web = `{` + release + `, layer_namespace="team", layer="db"}`, `{` + release + `, layer_namespace="team", layer="web"}`
	want := map[string][]promtoolSample{
		"Layers by state":            {{`{state="destroys"}`, 1}, {`{state="failed"}`, 1}},
		"Pending changes":            {{`{action="destroy"}`, 2}},
		"Age of each replica's pass": {{`{instance="a", ` + release + `}`, 0}, {`{instance="b", ` + release + `}`, 240}},
		"Pending destroys":           {{db, 2}},
		"Changes waiting":            {{db, 172800 + 600}},
		"Failed or lost applies":     {{web, 1}},
		"Awaiting approval":          {{strings.Replace(db, "}", `, page="`+page+`"}`, 1), 1}},
		"Outdated plans":             {{web, 1}},
		"Longest without a plan":     {{db, 600}, {web, 0}},
	}
	// The other queries have no input, and need only be valid.
	var checks []promtoolCheck
	variables := strings.NewReplacer("$job", ".*", "$namespace", ".*", "$__rate_interval", "5m")
	for _, panel := range readDashboard(t).Panels {
		for _, target := range panel.Targets {
			checks = append(checks, promtoolCheck{variables.Replace(target.Expr), "10m", want[panel.Title]})
			delete(want, panel.Title)
		}
	}
	if len(want) > 0 {
		t.Errorf("the dashboard lacks %v", want)
	}
	promtool(t, input, checks...)
}
