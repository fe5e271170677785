package plan

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/planstore/planstore/internal/redact"
	"github.com/planstore/planstore/pkg/api"
)

func TestAttributes(t *testing.T) {
	for _, tc := range []struct{ members, want string }{
		{`"before":{"a":1,"b":{"x":"é"},"n":null},"after":{"b":{"x":"\u00e9"},"a":2}`, `a: 1 -> 2`},
		{`"before":null,"after":{"t":{"a.b":"x"},"e":[],"n":null},"after_unknown":{"id":true}`, `e:  -> []; id:  -> ?; t["a.b"]:  -> "x"`},
		{`"before":{"p":[1,2,3]},"after":{"p":[1,null]},"after_unknown":{"p":[false,true]}`, `p[1]: 2 -> ?; p[2]: 3 -> `},
		{`"before":{"l":[1,2],"m":{"a":{"b":1}},"z":1},"after":{"l":[],"m":null}`, `l[0]: 1 ->  (l becomes empty); l[1]: 2 -> ; m.a.b: 1 ->  (m becomes null); z: 1 -> `},
		{`"before":{"l":[1]},"after":null`, `l[0]: 1 -> `},
		{`"before":{"v":{"a":[1,true]}},"after":{"v":"s"}`, `v: {"a":[1,true]} -> "s"`},
		{`"before":{"k":{"a":1},"kk":1},"after":{"k":{"a":2},"kk":2},"replace_paths":[["k"]]`, `k.a: 1 -> 2 F; kk: 1 -> 2`},
		{`"before":{"s":1},"after":{"s":2},"before_sensitive":{"s":true}`, `s: "(sensitive)" -> "(sensitive)" S (is no longer sensitive)`},
		{`"before":{"s":{"a":1,"b":2}},"after":{"s":{"b":2,"a":1}},"before_sensitive":{"s":true},"after_sensitive":{"s":true}`, ``},
		{`"after":{"s":{"key":1}},"after_sensitive":{"s":true},"replace_paths":[["s","key"]]`, `s:  -> "(sensitive)" S F`},
		{`"after":{"s":["x"]},"after_sensitive":{"s":{"0":true}}`, `s:  -> "(sensitive)" S`},
		{`"before":{"s":"a"},"after":{"s":"a"},"after_sensitive":{"s":true}`, `s: "(sensitive)" -> "(sensitive)" S (becomes sensitive; the value stays the same)`},
		{`"before":{"s":{"a":[1]}},"after":{"s":{"a":[1]}},"before_sensitive":{"s":{"a":[true]}}`, `s.a[0]: "(sensitive)" -> "(sensitive)" S (is no longer sensitive; the value stays the same)`},
		{`"before":{"u":"pg://me:a@db/1"},"after":{"u":"pg://me:b@db/2"}`, `u: "pg://me:(sensitive)@db/1" -> "pg://me:(sensitive)@db/2" S (a masked part changes)`},
		{`"before":{"u":"pg://me:a@db/1"},"after":{"u":"pg://me:a@db/2"}`, `u: "pg://me:(sensitive)@db/1" -> "pg://me:(sensitive)@db/2" S`},
		{`"after":{"args":["--password","x","--token","-v","y"]}`, `args[0]:  -> "--password"; args[1]:  -> "(sensitive)" S; args[2]:  -> "--token"; args[3]:  -> "-v"; args[4]:  -> "y"`},
		{`"after":{"key":"DB_PASS","value":"t","password":1234,"max_token":4096}`, `key:  -> "DB_PASS"; max_token:  -> 4096; password:  -> "(sensitive)" S; value:  -> "(sensitive)" S`},
		{`"before":{"token":"true"},"after":{"token":"t"}`, `token: "(sensitive)" -> "(sensitive)" S`},
		{`"after":{"s":1},"after_sensitive":true`, `:  -> "(sensitive)" S`},
		{
			`"after":{"a":"1","b":"1","c":1,"d":"1.1","e":true,"f":true},"after_sensitive":{"a":true,"e":true}`,
			`a:  -> "(sensitive)" S; b:  -> "(sensitive)" S; c:  -> 1; d:  -> "1.1"; e:  -> "(sensitive)" S; f:  -> true`,
		},
		{`"after":{"u":"pg://me:pw@db","db_password":"pw"}`, `db_password:  -> "(sensitive)" S; u:  -> "pg://me:(sensitive)@db" S`},
		{`"after":{"env":[{"name":"API_TOKEN","value":"t"}]}`, `env[0].name:  -> "API_TOKEN"; env[0].value:  -> "(sensitive)" S`},
		{`"after":{"ParameterKey":"DBPassword","ParameterValue":"t"}`, `ParameterKey:  -> "DBPassword"; ParameterValue:  -> "(sensitive)" S`},
		{`"after":{"Authorization":"Basic t","authorization":"NONE"}`, `Authorization:  -> "(sensitive)" S; authorization:  -> "NONE"`},
		{`"after":{"auth":"t","webhook":[{"policy":"Fail"}]}`, `auth:  -> "(sensitive)" S; webhook[0].policy:  -> "Fail"`},
		{`"after":{"data":{"a":"t"},"kind":"Secret"}`, `data.a:  -> "(sensitive)" S; kind:  -> "Secret"`},
		{`"after":{"secret":{"name":"db","value":"t"}}`, `secret.name:  -> "db"; secret.value:  -> "(sensitive)" S`},
		{`"after":{"passwords":["t"],"max_tokens":"5"}`, `max_tokens:  -> "5"; passwords[0]:  -> "(sensitive)" S`},
		{`"before":{"passwords":["t"]},"after":{"passwords":{"me":"u"}}`, `passwords: ["(sensitive)"] -> {"me":"(sensitive)"} S`},
		{`"before":{"v":[` + strings.Repeat("1,", maxShown) + `1]},"after_unknown":{"v":true}`, `v: "(too large to show)" -> ?`},
	} {
		c := changes(t, planOf(resource("a.b", "update", tc.members)))
		if got := brief(c.Resources[0].Attributes); got != tc.want || c.Run != "r" || c.Attempt != 2 || c.Outputs == nil {
			t.Errorf("%.200s:\n got %s\nwant %s", tc.members, got, tc.want)
		}
	}
}

func TestOutputsNamedAsCredentials(t *testing.T) {
	got := views(t, with(planOf(), `"output_changes":{"password":{"actions":["update"],"before":"planted1","after":"planted2"},`+
		`"tokens":{"actions":["create"],"after":["planted3"]},"secret_name":{"actions":["create"],"after":"ordinary"}}`))
	if strings.Contains(got, "planted") || !strings.Contains(got, "ordinary") {
		t.Error(got)
	}
}

func TestAChangedOutputAlwaysShowsSomething(t *testing.T) {
	for members, want := range map[string]string{
		`"after":{"a":null}`: `value.a:  -> null`,
		`"before":"a","after":"a","before_sensitive":true,"after_sensitive":true`: `value: "(sensitive)" -> "(sensitive)" S (its sensitivity changes; the value stays the same)`,
	} {
		c := changes(t, with(planOf(), `"output_changes":{"o":{"actions":["update"],`+members+`}}`))
		if got := brief(c.Outputs[0].Attributes); got != want {
			t.Errorf("%s:\n got %s\nwant %s", members, got, want)
		}
	}
	if got := views(t, with(planOf(), `"terraform_version":"0.12.0","output_changes":{"o":{"actions":["update"],"before":"planted","after":"planted"}}`)); strings.Contains(got, "planted") {
		t.Errorf("a plan without markers shows %s", got)
	}
}

func TestLongValueIsNotCutInsideASecret(t *testing.T) {
	front := strings.Repeat("x", maxShown-4)
	c := changes(t, withVariable(planOf(resource("a.b", "create", `"after":{"v":"`+front+`planted-secret and more"}`)), `"planted-secret"`))
	if got := strings.TrimPrefix(string(c.Resources[0].Attributes[0].After), `"`+front); got != `(sensitive)…"` {
		t.Errorf("got %.100s", got)
	}
}

// marks are the places where a plan may say that SECRET is sensitive.
var marks = map[string]string{
	"variable":        `"variables":{"v":{"value":{"a":[SECRET]}}},"configuration":{"root_module":{"variables":{"v":{"sensitive":true}}}}`,
	"default":         `"configuration":{"root_module":{"variables":{"v":{"default":SECRET,"sensitive":true}}}}`,
	"module argument": `"configuration":{"root_module":{"module_calls":{"m":{"module":{"module_calls":{"n":{"expressions":{"v":{"constant_value":SECRET}},"module":{"variables":{"v":{"sensitive":true}}}}}}}}}}`,
	"module output":   `"configuration":{"root_module":{"module_calls":{"m":{"module":{"outputs":{"o":{"sensitive":true,"expression":{"constant_value":SECRET}}}}}}}}`,
	"output change":   `"output_changes":{"o":{"actions":["no-op"],"before":SECRET,"before_sensitive":true}}`,
	"planned output":  `"planned_values":{"outputs":{"o":{"value":SECRET,"sensitive":true}}}`,
	"planned value":   `"planned_values":{"root_module":{"resources":[{"sensitive_values":{"a":[false,true]},"values":{"a":[1,SECRET]}}]}}`,
	"prior state":     `"prior_state":{"values":{"root_module":{"child_modules":[{"child_modules":[{"resources":[{"values":{"a":{"b":SECRET}},"sensitive_values":{"a":true}}]}]}]}}}`,
	"drift":           `"resource_drift":[` + resource("a.d", "update", `"before":{"a":SECRET},"before_sensitive":{"a":true}`) + `]`,
	"action":          `"action_invocations":[{"address":"action.a.b","config_values":{"a":[1,SECRET]},"config_sensitive":{"a":[false,true]}}]`,
	"deferred action": `"deferred_action_invocations":[{"action_invocation":{"config_values":{"a":SECRET},"config_sensitive":{"a":true}}}]`,
	"unknown section": `"later":[{"a":{"change":{"after":{"a":SECRET},"after_sensitive":{"a":true}}}}]`,
	"deferred":        `"deferred_changes":[{"resource_change":` + resource("a.d", "create", `"after":{"a":SECRET},"after_sensitive":true`) + `}]`,
}

func TestMarkedAnywhereIsMaskedEverywhere(t *testing.T) {
	copies := planOf(
		`{"address":"m[\"planted-123\"].b","previous_address":"a.b[\"x-planted-123\"]","change":{"actions":["delete","create"],` +
			`"before":{"a":{"planted-123":"planted-123"}},"after":{"a":1,"m":{"planted-123":"<planted-123>"}},"replace_paths":[["m","planted-123"]]}}`)
	if !strings.Contains(views(t, copies), "planted") {
		t.Fatal("the copies are hidden even when nothing marks them")
	}
	plans := map[string]string{
		"large variables": withVariable(copies, `["planted-123","`+strings.Repeat("y", maxHeldVariables)+`"]`),
		"key":             withVariable(copies, `{"planted-123":1}`),
		"JSON document":   withVariable(copies, `"{\"token\": \"planted-123\"}"`),
		"URL":             withVariable(copies, `"pg://me:planted-123@db"`),
	}
	for name, mark := range marks {
		plans[name] = with(copies, strings.ReplaceAll(mark, "SECRET", `"planted-123"`))
	}
	for name, plan := range plans {
		if got := views(t, plan); strings.Contains(got, "planted") {
			t.Errorf("%s: %s", name, got)
		}
	}
}

func TestRealSecrets(t *testing.T) {
	plan := fixture(t, "plans/sensitive/plan.json")
	secrets, err := FindSecrets(t.Context(), source(plan))
	must(t, err)
	for name, view := range map[string]string{
		"views":       views(t, plan),
		"pretty.plan": mask(t, fixture(t, "plans/sensitive/pretty.plan"), secrets),
		"apply.log":   mask(t, fixture(t, "plans/sensitive/apply.log"), secrets),
	} {
		// The last is "user:" in base64.
		for _, leak := range []string{"planted", "quoted", "7391842", "dXNlcj"} {
			if strings.Contains(view, leak) {
				t.Errorf("%s shows %q:\n%s", name, leak, view)
			}
		}
		if !strings.Contains(view, "v2") {
			t.Errorf("%s hides what is not secret", name)
		}
	}
}

func TestWriteFailure(t *testing.T) {
	r, w := io.Pipe()
	must(t, r.Close())
	for _, err := range []error{
		WriteChanges(t.Context(), w, source(planOf()), api.PlanSource{}, Options{}),
		redact.Mask(w, strings.NewReader("text"), nil),
	} {
		if !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("got %v", err)
		}
	}
}

func TestDiff(t *testing.T) {
	same := resource("a.same", "create", `"after":{"x":1}`)
	from := planOf(same, resource("a.gone", "delete", `"before":{"x":"marked-in-to"}`),
		resource("a.both", "update", `"before":{"x":1,"y":1,"token":"a"},"after":{"x":2,"y":2,"token":"b"}`),
		resource("a.idle", "update", `"before":{"x":1,"y":1},"after":{"x":2,"y":1}`),
		resource("a.secret", "create", `"after":{"x":"marked-in-from"},"after_sensitive":{"x":true}`))
	to := with(planOf(resource("a.both", "update", `"before":{"x":1,"y":1,"token":"a"},"after":{"x":2,"y":3,"token":"c"}`), same,
		resource("a.idle", "update", `"before":{"x":1,"y":5},"after":{"x":2,"y":5}`),
		resource("a.secret", "create", `"after":{"x":"marked-in-to"},"after_sensitive":{"x":true}`)),
		`"output_changes":{"o":{"actions":["create"],"after":"is marked-in-from"}}`)

	d := diff(t, from, to)
	var got []string
	for _, c := range d.New {
		got = append(got, "new "+c.Address+" "+brief(c.Attributes))
	}
	for _, c := range d.Gone {
		got = append(got, "gone "+c.Address+" "+brief(c.Attributes))
	}
	for _, p := range d.Different {
		got = append(got, p.Address+" "+brief(p.From.Attributes)+" | "+brief(p.To.Attributes))
	}
	want := `new output.o value:  -> "is (sensitive)" S
gone a.gone x: "(sensitive)" ->  S
a.both token: "(sensitive)" -> "(sensitive)" S; y: 1 -> 2 | token: "(sensitive)" -> "(sensitive)" S; y: 1 -> 3
a.secret x:  -> "(sensitive)" S | x:  -> "(sensitive)" S`
	if got := strings.Join(got, "\n"); got != want || d.Same {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	if got := toJSON(t, diff(t, from, from)); !strings.Contains(got, `"same":true,"new":[],"gone":[],"different":[]`) {
		t.Errorf("got %s", got)
	}
}

func TestDiffLimit(t *testing.T) {
	plan := planOf(resource("a.b", "create", `"after":{"`+strings.Repeat("k", maxPath)+`":[`+strings.Repeat("1,", maxDiff/maxPath)+`1]}`))
	if _, err := Diff(t.Context(), source(planOf()), source(plan), Options{}); !errors.Is(err, ErrNotAPlan) || !strings.Contains(err.Error(), "64 MiB") {
		t.Errorf("got %v", err)
	}
}
