package plan

import (
	"errors"
	"strings"
	"testing"

	"github.com/planstore/planstore/internal/redact"
	"github.com/planstore/planstore/pkg/api"
)

func TestSections(t *testing.T) {
	const invocation = `{"address":"action.a.b","config_values":{"n":1},"lifecycle_action_trigger":{"triggering_resource_address":"a.b","action_trigger_event":"AfterUpdate"}}`
	drift := func(before, after string) string {
		return `"resource_drift":[` + resource("a.b", "update", `"before":`+before+`,"after":`+after) + `]`
	}
	empty := summarize(t, planOf()).Fingerprint
	for _, tc := range []struct {
		sections, want                string
		hasChanges, drifted, newPrint bool
	}{
		{`"action_invocations":[` + invocation + `]`, `"actions":[{"address":"action.a.b","trigger":"after_update of a.b"}]`, true, false, true},
		{`"action_invocations":[{}]`, `"invoke":1`, true, false, true},
		{
			`"deferred_changes":[{"reason":"absent_prereq","resource_change":` + resource("a.b", "read", "") + `}],"checks":[],` +
				`"output_changes":{"o":{"actions":["create"]}},"deferred_action_invocations":[{"action_invocation":` + invocation + `}]`,
			`"deferred":[{"address":"a.b","action":"read","reason":"absent_prereq","deferred":true},{"address":"action.a.b","action":"invoke","deferred":true}]`,
			true, false, true,
		},
		{`"deferred_changes":[{"resource_change":` + resource("a.b", "no-op", "") + `}]`, `"action":"no-op"`, true, false, true},
		{
			`"checks":[{"address":{"to_display":"a.b"},"status":"fail","instances":[{"address":{"to_display":"a.b[0]"},"status":"pass"},` +
				`{"address":{"to_display":"a.b[1]"},"status":"fail"}]},{"address":{"to_display":"check.c"},"status":"error"},{"status":"unknown"}]`,
			`"failedChecks":[{"address":"a.b[1]"},{"address":"check.c"}]`, false, false, false,
		},
		{`"applyable":true`, `"unexplained":true`, true, false, false},
		{`"applyable":false,"later":[{"a":1}]`, ``, false, false, false},
		{`"complete":false`, `"partial":true`, false, false, false},
		{`"applyable":true,` + drift(`{"a":1}`, `{"a":2}`), ``, false, true, false},
		{`"applyable":true,"later":[{"a":1}],` + drift(`{"a":1}`, `{"a":2}`), `"unexplained":true`, true, true, false},
		{drift(`{"a":null,"b":[{"c":""}],"n":1}`, `{"a":{},"b":[{"c":null}],"d":[],"n":1.0}`), ``, false, false, false},
		{drift(`{"a":null}`, `{"a":false}`), ``, false, true, false},
		{drift(`{"a":[]}`, `{"a":[{}]}`), ``, false, true, false},
		{
			`"resource_drift":[{"module_address":"module.m","mode":"data","type":"a","name":"b","index":"k","change":{"actions":["update"],"after":{"a":1}}}]`,
			`"address":"module.m.data.a.b[\"k\"]"`, false, true, false,
		},
	} {
		plan := with(planOf(), tc.sections)
		s, c := summarize(t, plan), changes(t, plan)
		if !strings.Contains(toJSON(t, s), tc.want) || s.HasChanges != tc.hasChanges || s.Drifted != tc.drifted || (s.Fingerprint != empty) != tc.newPrint {
			t.Errorf("%s: got %s", tc.sections, toJSON(t, s))
		}
		if len(c.Actions) != s.Invoke || len(c.Deferred) != len(s.Deferred) || len(c.FailedChecks) != len(s.FailedChecks) || c.Unexplained != s.Unexplained {
			t.Errorf("%s: the changes are %s", tc.sections, toJSON(t, c))
		}
		if diff(t, planOf(), plan).Same == tc.hasChanges {
			t.Errorf("%s: the diff from an empty plan is wrong", tc.sections)
		}
	}
	one, other := with(planOf(), `"action_invocations":[`+invocation+`]`), strings.NewReplacer(`"n":1`, `"n":2`)
	if summarize(t, one).Fingerprint == summarize(t, other.Replace(one)).Fingerprint {
		t.Error("an action's configuration is not in the fingerprint")
	}
}

func TestErroredIsInEveryView(t *testing.T) {
	plan := with(planOf(), `"errored":true`)
	if d := diff(t, plan, plan); !changes(t, plan).Errored || !d.FromCaveats.Errored || !d.ToCaveats.Errored {
		t.Errorf("got %s", views(t, plan))
	}
}

func TestUnmarkedPlansWithholdValues(t *testing.T) {
	const password = "rsqLJxRuWg5PuP7R"
	old := with(strings.TrimSpace(fixture(t, "plan-faults/no-markers/plan.json")),
		`"output_changes":{"o":{"actions":["create"],"after":{"`+password+`":1}}}`)
	for version, unmarked := range map[string]bool{"0.12.31": true, "0.14.11": true, "": true, "0.15.0": false, "1.0.0": false} {
		plan := strings.ReplaceAll(old, "0.12.31", version)
		_, err := FindSecrets(t.Context(), source(planOf()), source(plan))
		if errors.Is(err, ErrUnmarked) != unmarked || strings.Contains(views(t, plan), password) == unmarked ||
			(changes(t, plan).Withheld != "") != unmarked || (diff(t, plan, planOf()).Withheld != "") != unmarked {
			t.Errorf("version %q: got %v and %s", version, err, views(t, plan))
		}
	}
	var out strings.Builder
	must(t, WriteChanges(t.Context(), &out, source(old), api.PlanSource{}, Options{TrustUnmarked: true}))
	if !strings.Contains(out.String(), password) || strings.Contains(out.String(), "withheld") {
		t.Errorf("a trusted caller got %s", &out)
	}
	marked := withVariable(strings.Replace(planOf(), "{", `{"terraform_version":"0.14.0",`, 1), `"planted-123"`)
	if secrets, err := FindSecrets(t.Context(), source(marked)); !errors.Is(err, ErrUnmarked) || mask(t, "planted-123", secrets) != redact.Placeholder {
		t.Errorf("got %v, or not the secrets that are marked", err)
	}
}

func TestSecretsOfTheFaultyPlans(t *testing.T) {
	for _, tc := range []struct{ name, log, hidden, shown string }{
		{"action-secret", "apply.log", "Zp4nV8cQ1wLs6Ke", "action.local_command.notify"},
		{"marked-yaml", "plan.log", "Kq3vT9wXn5Lb82Rd 7f3a9c Mz6pY1cHs8Je Rr5bN2kD7uVw", "replication"},
		{"unmarked-credentials", "", "LEAK", "EndpointSuffix=example.test hooks.slack.com"},
		{"hidden-address", "", "Vt8mQ2xLp4Rz", `bucket[\"us-east-1\"]`},
		{"harmless-names", "", "Pw1x9Zq", `Encrypt=false;Database=prod parameter/prod/db AAAAC3Nzaprod "720" active-prod`},
	} {
		plan := fixture(t, "plan-faults/"+tc.name+"/plan.json")
		got := views(t, plan)
		if tc.log != "" {
			secrets, err := FindSecrets(t.Context(), source(plan))
			must(t, err)
			got += mask(t, fixture(t, "plan-faults/"+tc.name+"/"+tc.log), secrets)
		}
		for text := range strings.FieldsSeq(tc.hidden + " " + tc.shown) {
			if want := strings.Contains(tc.shown, text); strings.Contains(got, text) != want {
				t.Errorf("%s: %s should be shown: %v", tc.name, text, want)
			}
		}
	}
}

// Each text is how OpenTofu prints a change to the value.
func TestTextHidesWhatOnlyThePlanGivesAway(t *testing.T) {
	for after, text := range map[string]string{
		`{"key":"API_TOKEN","value":"planted-123"}`: "~ value = \"a\" -> \"planted-123\"\n  # (1 unchanged attribute hidden)",
		`["--password","planted-123"]`:              "  \"--password\",\n- \"a\",\n- \"b\",\n+ \"planted-123\",",
		`{"passwords":["planted-123"]}`:             "~ passwords = [\n  + \"planted-123\",\n  ]",
		`"{\"tokens\":{\"ci\":\"planted-123\"}}"`:   "~ tokens = {\n  + ci = \"planted-123\"\n  }",
		`"name: API_TOKEN\nvalue: planted-123\n"`:   "  name: API_TOKEN\n- value: a\n- name: B\n+ value: planted-123",
	} {
		plan := planOf(resource("a.b", "update", `"after":{"secret":"orders-db","secrets":{"key":"orders-db"},"v":`+after+`}`))
		secrets, err := FindSecrets(t.Context(), source(plan))
		must(t, err)
		if got := mask(t, "orders-db\n"+text, secrets); strings.Contains(got, "planted") || !strings.Contains(got, "orders-db") {
			t.Errorf("%s: got %s", after, got)
		}
	}
}

// What only views hide must not move a fingerprint.
func TestViewRulesLeaveFingerprintsAlone(t *testing.T) {
	plan := planOf(resource("a.b", "create", `"after":{"v":"planted-123"}`))
	for _, document := range []string{"SMTP_PW=planted-123", "<password>planted-123</password>", "key=TOKEN value=planted-123"} {
		marked := withVariable(plan, toJSON(t, document))
		if strings.Contains(views(t, marked), "planted") || summarize(t, marked).Fingerprint != summarize(t, plan).Fingerprint {
			t.Errorf("%s: got %s", document, views(t, marked))
		}
	}
}

func TestPartsOfDocumentsInAddresses(t *testing.T) {
	for _, document := range []string{
		`{"a":"10.0.32.0/24","b":"production","token":"planted-123","c":"Kq3vT9wXn5Lb","d":"Prod2024Blue"}`,
		"a: 10.0.32.0/24\nb: |\n  x\n  production\ntoken: planted-123\nc: Kq3vT9wXn5Lb\nd: Prod2024Blue\n",
		"10.0.32.0/24\nproduction\nTOKEN=planted-123\nKq3vT9wXn5Lb\nProd2024Blue\n",
	} {
		for key, want := range map[string]string{
			"10.0.32.0/24": "10.0.32.0/24", "production": "production", "Prod2024Blue": "Prod2024Blue",
			"planted-123": redact.Placeholder, "Kq3vT9wXn5Lb": redact.Placeholder,
		} {
			plan := withVariable(planOf(resource(`a.b["`+key+`"]`, "delete", `"before":{"v":"`+key+`"}`)), toJSON(t, document))
			if r := changes(t, plan).Resources[0]; r.Address != `a.b["`+want+`"]` || want == redact.Placeholder && !r.Attributes[0].Sensitive {
				t.Errorf("%q: got %s", document, toJSON(t, r))
			}
		}
	}
}
