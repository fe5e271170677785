package plan

import (
	"strings"
	"testing"
)

func TestListLines(t *testing.T) {
	const rule = `{"about":"the rule that lets the office in","protocol":"tcp","self":false,"cidr":"10.0.0.0/8","port":`
	for _, tc := range []struct{ before, after, want string }{
		{`[1,2,3,4,5,6,7,8]`, `[1,3,4,5,6,9,7,8]`, "1|-2|3|(2 unchanged elements)|6|+9|7|(1 unchanged element)"},
		{`["allow","deny"]`, `["deny","allow"]`, `+"deny"|"allow"|-"deny" # ` + noteReordered},
		{`["a","b","d"]`, `["a","c","d"]`, `"a"|-"b"|+"c"|"d"`},
		{`["a"]`, `["b"]`, `-"a"|+"b"`},
		{`[1]`, `[1,null]`, `1|+null`},
		{`[{"p":22,"c":"a"}]`, `[{"p":80,"c":"b"}]`, `-{"c": "a", "p": 22}|+{"c": "b", "p": 80}`},
		{`[{"p":22,"c":"a"},1]`, `[{"p":80,"c":"a"},1]`, `-{"c": "a", "p": 22}|+{"c": "a", "p": 80}|1`},
		{`[{"name":"a","v":1},{"name":"b"}]`, `[{"name":"a","v":2}]`, `(v[0] is edited)|-{"name": "b"}`},
		{`["--token","hide1","x"]`, `["--token","hide1"]`, `(1 unchanged element)|(sensitive)|-"x"`},
		{`["--token","hide1"]`, `["--token","hide2"]`, `"--token"|~(sensitive)`},
		{`[1,` + rule + `22}]`, `[1,` + rule + `80}]`, `"port": 80|+"protocol": "tcp"|+"self": false|+}|(it differs from the last to leave in "port")`},
		// These are edits, which need no lines of the list's own.
		{`[{"on":false,"n":1}]`, `[{"on":true,"n":1}]`, ""},
		{`[{},1]`, `[{"name":"a"},1]`, ""},
		{`["a\nb",1]`, `["a\nc",1]`, ""},
	} {
		got, attributes := "", changeOf(t, tc.before, tc.after)
		for _, a := range attributes {
			if a.List != nil && a.List.Lines != nil {
				got += strings.TrimSuffix(drawn(a.List.Lines)+" # "+a.List.Note, " # ")
			}
		}
		whole := got == tc.want || len(tc.before) > maxOneLine && strings.HasSuffix(got, tc.want)
		if !whole || len(attributes) == 0 || strings.Contains(toJSON(t, attributes), "hide") {
			t.Errorf("%s to %s:\n got %s\nwant %s\n  in %s", tc.before, tc.after, got, tc.want, brief(attributes))
		}
	}
}

func TestAMarkerOnOneSideHidesBothInAList(t *testing.T) {
	members := `"before":{"v":[{"a":1,"b":1}]},"after":{"v":[{"a":7,"b":2}]},"before_sensitive":{"v":[{"a":true}]}`
	if got := views(t, planOf(resource("a.b", "update", members))); strings.Contains(got, ": 7") || !strings.Contains(got, ": 2") {
		t.Error(got)
	}
}

func TestSmallChangesAreShown(t *testing.T) {
	for _, tc := range []struct{ before, after, want string }{
		{`{"a":1,"b":null}`, `{"a":1,"c":null}`, `v.b: null -> ; v.c:  -> null`},
		{`[{},1]`, `[{"k":"v"},1]`, `v[0].k:  -> "v"`},
		{`[[],[2]]`, `[[1],[2]]`, `v[0][0]:  -> 1`},
	} {
		if got := brief(changeOf(t, tc.before, tc.after)); got != tc.want {
			t.Errorf("%s to %s:\n got %s\nwant %s", tc.before, tc.after, got, tc.want)
		}
	}
	for _, tc := range []struct{ before, after, want string }{
		{``, `{"a":1}`, `-""|+{"a": 1}`},
		{`{"a":1}`, ``, `-{"a": 1}|+""`},
		{`["a","b"]`, `["b","a"]`, `[|(` + noteReordered + `)|+"b"|"a"|-"b"|]`},
	} {
		if got := drawn(changeOf(t, toJSON(t, tc.before), toJSON(t, tc.after))[0].Lines); got != tc.want {
			t.Errorf("%q to %q:\n got %s\nwant %s", tc.before, tc.after, got, tc.want)
		}
	}
}

func TestWhatStaysIsShownOrCounted(t *testing.T) {
	const kept = `"id":"i-1","size":1,"token":"hide","unset":null,"tags":{"Name":"web"},"m":{"same":1,"n":`
	values := `"before":{` + kept + `1}},"after":{` + kept + `2}}`
	r := changes(t, planOf(resource("a.b", "update", values))).Resources[0]
	if got := drawn(r.Kept); r.Unchanged != 3 || got != `tags = {"Name": "web"}` {
		t.Errorf("%d are unchanged, besides %s", r.Unchanged, got)
	}
	r = changes(t, planOf(resource("a.b", "update", values+`,"importing":{"identity":{"name":"orders"}}`))).Resources[0]
	if got := drawn(r.Kept); r.Import != `identity = {"name": "orders"}` || r.Unchanged != 1 || got != `size = 1|tags = {"Name": "web"}|token = (sensitive)` {
		t.Errorf("got %q, and %d unchanged besides %s", r.Import, r.Unchanged, got)
	}
	for id, want := range map[string]string{"i-1": `id = "i-1"`, "me/pw": "id = (sensitive)"} {
		r = changes(t, planOf(resource("a.b", "update", values+`,"before_sensitive":{"token":true},"importing":{"id":"`+id+`"}`))).Resources[0]
		if r.Import != want {
			t.Errorf("got %s, want %s", r.Import, want)
		}
	}
}

func TestADiffShowsWhereDocumentsDiffer(t *testing.T) {
	sets := func(line string) string {
		return planOf(resource("a.b", "create", `"after":{"v":"`+strings.Repeat(`same\n`, 500)+line+`\ntoken: hide\n"}`))
	}
	between := diff(t, sets("replicas: 6"), sets("replicas: 0")).Different[0].Between
	if want := "(498 unchanged lines)|same|same|-replicas: 6|+replicas: 0|token: (sensitive)"; len(between) != 1 || drawn(between[0].Lines) != want {
		t.Errorf("got %.300s", toJSON(t, between))
	}
}
