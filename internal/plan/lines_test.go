package plan

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/planstore/planstore/pkg/api"
)

// changeOf returns the changes to one attribute, in a plan that marks secrets.
func changeOf(t *testing.T, before, after string, secrets ...string) []api.AttributeChange {
	t.Helper()
	plan := planOf(resource("a.b", "update", `"before":{"v":`+before+`},"after":{"v":`+after+`}`))
	for _, secret := range secrets {
		plan = withVariable(plan, secret)
	}
	return changes(t, plan).Resources[0].Attributes
}

// drawn writes lines with their markers, joined by "|".
func drawn(lines []api.Line) string {
	markers := map[api.LineKind]string{api.LineAdded: "+", api.LineRemoved: "-", api.LineChanged: "~"}
	var parts []string
	for _, line := range lines {
		parts = append(parts, markers[line.Kind]+strings.TrimSpace(line.Text))
	}
	return strings.Join(parts, "|")
}

func TestLines(t *testing.T) {
	const key = "-----BEGIN PRIVATE" + " KEY-----\n%s\n-----END PRIVATE KEY-----\n"
	for _, tc := range []struct{ before, after, want string }{
		{"1\n2\n3\n4\n5\n6\n7\n8", "1\n2\n3\n4\nx\n5\n6\n7\n8", "(2 unchanged lines)|3|4|+x|5|6|(2 unchanged lines)"},
		{"1\n2\n3", "1\n2\n3\nx", "1|2|3|+x"},
		{"a\nb", "a\nb\n", "(only a line break at the end changes)"},
		{"a\ntoken: one\ntoken: same", "a\ntoken: two\ntoken: same", "a|~token: (sensitive)|token: (sensitive)"},
		{fmt.Sprintf(key, "AA\nBB"), fmt.Sprintf(key, "AA\nCC"), "-----BEGIN PRIVATE" + " KEY-----|~(sensitive)-----END PRIVATE KEY-----"},
		{"a\nis planted-secret", "b\nis planted-secret", "-a|+b|is (sensitive)"},
		{`{"a":1,"b":[1,2,3,4]}`, "\n" + `{"b":[1,2,3,9,4], "a":1}`, `{|"a": 1|"b": [|(2 unchanged elements)|3|+9|4|]|}`},
		{`{"a":1}`, `{ "a": 1.0 }`, "(only the formatting of the JSON changes)"},
		{`{"a":null}`, `{}`, `{|-"a": null|}`},
		{`{"a":1,"a":2}`, `{"a":3,"a":2}`, ""},
		{`{"s":"{\"n\":1}","t":"a\nb"}`, `{"s":"{\"n\":2}","t":"a\nc"}`, `{|"s": jsonencode(|{|-"n": 1|+"n": 2|}|)|"t": <<EOT|a|-b|+c|EOT|}`},
		{`{"value":"hide1","name":"DB_PASS"}`, `{"value":"hide2","name":"DB_PASS"}`, `{|"name": "DB_PASS"|~"value": (sensitive)|}`},
		{`{"passwords":["hide1"],"n":1}`, `{"passwords":["hide1"],"n":2}`, `{|-"n": 1|+"n": 2|"passwords": ["(sensitive)"]|}`},
		{`{"Authorization":"Basic hide1"}`, `{"Authorization":"Basic hide2"}`, `{|~"Authorization": (sensitive)|}`},
		// The copy of a marked document is hidden although its values are short.
		{`{"n":1,"copy":{"k":"hide"}}`, `{"n":2,"copy":{"k":"hide"}}`, `{|"copy": (sensitive)|-"n": 1|+"n": 2|}`},
	} {
		a := changeOf(t, toJSON(t, tc.before), toJSON(t, tc.after), `["planted-secret","{\"k\":\"hide\"}"]`)[0]
		if got := drawn(a.Lines); got != tc.want || strings.Contains(toJSON(t, a), "hide") {
			t.Errorf("%q to %q:\n got %s\nwant %s\n  in %s", tc.before, tc.after, got, tc.want, toJSON(t, a))
		}
	}
}

func TestChangeDeepInALargeText(t *testing.T) {
	var b strings.Builder
	for i := range 3 * maxPartLines {
		fmt.Fprintln(&b, "line", i)
	}
	after := strings.NewReplacer("line 7\n", "", "line 50000\n", "line 50000\nnew\n").Replace(b.String())
	a := changeOf(t, toJSON(t, b.String()), toJSON(t, after))[0]
	want := "(5 unchanged lines)|line 5|line 6|-line 7|line 8|line 9|(49989 unchanged lines)|line 49999|line 50000|+new|line 50001|line 50002|(9997 unchanged lines)"
	if got := drawn(a.Lines); got != want || a.Note != noteInParts {
		t.Errorf("got %.300s, %q", got, a.Note)
	}
	a = changeOf(t, `"a\nb"`, toJSON(t, after))[0]
	if !strings.HasSuffix(drawn(a.Lines), "|(the rest is too large to show)") {
		t.Errorf("%d lines, and no word of the rest", len(a.Lines))
	}
	long := strings.Repeat("x", 2*maxShown)
	a = changeOf(t, `"`+long+`old"`, `"`+long+`new"`)[0]
	if !strings.HasSuffix(drawn(a.Lines), "|-old|+new") {
		t.Error("a change past the cut of a long line cannot be seen")
	}
}

func TestListsAreMatchedByContent(t *testing.T) {
	for _, tc := range []struct{ before, after, want string }{
		{`["b","c"]`, `["a","b","c"]`, `v[0]:  -> "a"`},
		{`["a","b","c"]`, `["b","x"]`, `v[0]: "a" -> ; v[2]: "c" -> ; v[1]:  -> "x"`},
		{`[{"p":2,"n":null}]`, `[{"p":1,"n":null},{"n":null,"p":2}]`, `v[0]:  -> {"p":1}`},
		{`[{"name":"a","v":1}]`, `[{"name":"n","v":1},{"name":"a","v":2}]`, `v[0]:  -> {"name":"n","v":1}; v[1].v: 1 -> 2`},
		{`[{"a":1,"b":1},{"a":2,"b":2}]`, `[{"a":2,"b":3}]`, `v[0]: {"a":1,"b":1} -> ; v[1]: {"a":2,"b":2} -> ; v[0]:  -> {"a":2,"b":3}`},
		{`[{"a":1}]`, `[{"a":3}]`, `v[0].a: 1 -> 3`},
		{`[{"name":"TOKEN","value":"a"}]`, `[1,{"name":"TOKEN","value":"b"}]`, `v[0]:  -> 1; v[1].value: "(sensitive)" -> "(sensitive)" S`},
		{`["--token","a"]`, `["-v","--token","a"]`, `v[0]:  -> "-v"`},
	} {
		if got := brief(changeOf(t, tc.before, tc.after)); got != tc.want {
			t.Errorf("%s to %s:\n got %s\nwant %s", tc.before, tc.after, got, tc.want)
		}
	}
	for members, want := range map[string]string{
		`"before":{"v":["s","a"]},"after":{"v":["x","s","a"]},"before_sensitive":{"v":[true,false]},"after_sensitive":{"v":[false,true,false]}`: `v[0]:  -> "x"`,
		`"before":{"v":["old"]},"after":{"v":["new",1]},"after_sensitive":{"v":[true,false]}`:                                                   `v[0]: "(sensitive)" ->  S; v[0]:  -> "(sensitive)" S; v[1]:  -> 1`,
		`"before":{"v":[]},"after":{"v":[{"a":1}]},"after_unknown":{"v":[{"id":true}]}`:                                                         `v[0]:  -> {"a":1,"id":"(known after apply)"}`,
	} {
		if got := brief(changes(t, planOf(resource("a.b", "update", members))).Resources[0].Attributes); got != want {
			t.Errorf("%s:\n got %s\nwant %s", members, got, want)
		}
	}
}

func TestLargeLists(t *testing.T) {
	numbers := func(n, step int) string {
		var list []int
		for i := 0; i < n; i += step {
			list = append(list, i)
		}
		return toJSON(t, list)
	}
	if got := changeOf(t, numbers(2000, 2), numbers(2000, 1)); len(got) != 1000 {
		t.Errorf("1,000 insertions are %d changes", len(got))
	}
	if got := changeOf(t, numbers(maxMatchedElements+1, 1), numbers(maxMatchedElements+2, 1)); len(got) != 1 || got[0].Note != noteByPosition {
		t.Errorf("got %.200s", brief(got))
	}
}

// Whatever the library settles for, matches are of equal keys and in order.
func TestAlignIsValid(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	keys := func() []string {
		list := make([]string, random.IntN(400))
		for i := range list {
			list[i] = fmt.Sprint(random.IntN(20))
		}
		return list
	}
	for range 300 {
		a, b := keys(), keys()
		matches, last := align(a, b), match{-1, -1}
		for _, m := range matches[:len(matches)-1] {
			if m.old <= last.old || m.new <= last.new || a[m.old] != b[m.new] {
				t.Fatalf("%v after %v in %v and %v", m, last, a, b)
			}
			last = m
		}
	}
}
