package runner

import (
	"strings"
	"testing"

	"github.com/planstore/planstore/pkg/client"
)

func TestJudge(t *testing.T) {
	const warns, passes = Ground("a warning"), Ground("nothing")
	other := &client.PlanSource{Run: "other"}
	for name, tc := range map[string]struct {
		evidence
		plain, strict, forced, protected Ground
	}{
		"sound":             {evidence{hasChanges: true, madeIn: "a", selected: "a"}, passes, passes, passes, passes},
		"replaced":          {evidence{mismatch: "x"}, Mismatch, Mismatch, Mismatch, Mismatch},
		"cannot be shown":   {evidence{uncompared: "x"}, warns, Mismatch, warns, warns},
		"another workspace": {evidence{madeIn: "a", selected: "default"}, WrongWorkspace, WrongWorkspace, warns, WrongWorkspace},
		"unknown workspace": {evidence{selected: "a"}, passes, passes, passes, passes},
		"applied":           {evidence{hasChanges: true, standing: standing{appliedBy: other}}, Applied, Applied, warns, Applied},
		"applied, empty":    {evidence{standing: standing{appliedBy: other}}, passes, passes, passes, passes},
		"applied, and old":  {evidence{hasChanges: true, standing: standing{appliedBy: other, newer: other}}, Applied, Applied, warns, Applied},
		"a newer plan":      {evidence{standing: standing{newer: other}}, warns, Superseded, warns, Superseded},
		"outdated":          {evidence{standing: standing{outdated: true}}, warns, Superseded, warns, Superseded},
		"another apply":     {evidence{standing: standing{applying: other}}, warns, Superseded, warns, Superseded},
		"history withheld":  {evidence{standing: standing{unread: "x"}}, warns, Superseded, warns, warns},
		"mocked":            {evidence{mocked: true}, warns, Mocked, warns, Mocked},
		"not the same":      {evidence{notSame: []string{"x"}}, NotSame, NotSame, NotSame, NotSame},
		"approved":          {evidence{approval: client.Approval{State: client.Approved}}, passes, passes, passes, passes},
		"waiting":           {evidence{approval: client.Approval{State: client.Waiting}}, NotApproved, NotApproved, NotApproved, NotApproved},
		"rejected":          {evidence{approval: client.Approval{State: client.Rejected}}, NotApproved, NotApproved, NotApproved, NotApproved},
		"a later state":     {evidence{approval: client.Approval{State: "escalated"}}, NotApproved, NotApproved, NotApproved, NotApproved},
		"waiting in vain":   {evidence{standing: standing{newer: other}, approval: client.Approval{State: client.Waiting}}, NotApproved, Superseded, NotApproved, Superseded},
	} {
		check := func(how string, e evidence, terms Terms, want Ground) {
			warnings, refusal := judge(e, terms)
			got := passes
			if refusal != nil {
				got = refusal.Ground
			} else if len(warnings) > 0 {
				got = warns
			}
			if got != want {
				t.Errorf("%s, %s: got %s, want %s", name, how, got, want)
			}
		}
		check("plainly", tc.evidence, Terms{}, tc.plain)
		check("strictly", tc.evidence, Terms{Strict: true}, tc.strict)
		check("by force", tc.evidence, Terms{Force: true}, tc.forced)
		if tc.strict != Applied && tc.strict != WrongWorkspace {
			check("strictly and by force", tc.evidence, Terms{Strict: true, Force: true}, tc.strict)
		}
		tc.approval.Protected = true
		check("on a protected layer", tc.evidence, Terms{}, tc.protected)
	}
}

func TestCompareShown(t *testing.T) {
	const shown = `{"relevant_attributes":[{"a":1},{"b":2}],"resource_changes":[{"change":{"actions":["delete","create"],"after":{"checks":[1,2],"n":9007199254740993}}}]}`
	var utf16 strings.Builder
	utf16.WriteString("\xff\xfe")
	for _, c := range shown + "\r\n" {
		utf16.WriteString(string(c) + "\x00")
	}
	edited := func(from, to string) string { return strings.Replace(shown, from, to, 1) }
	for stored, want := range map[string]string{
		"\ufeff" + strings.ReplaceAll(shown, ",", ",\r\n "): "",
		utf16.String(): "",
		edited(`{"a":1},{"b":2}`, `{"b":2},{"a":1}`):                                         "",
		edited(`"checks":[1,2],"n":9007199254740993`, `"n":9007199254740993,"checks":[1,2]`): "",

		edited(`"delete","create"`, `"create","delete"`):         "differ in resource_changes",
		edited(`[1,2]`, `[2,1]`):                                 "differ in resource_changes",
		edited(`993`, `992`):                                     "differ in resource_changes",
		edited(`[1,2]`, `["1",2]`):                               "differ in resource_changes",
		edited(`{"relevant`, `{"errored":true,"relevant`):        "differ in errored",
		`{"relevant_attributes":[{"a":1},{"b":2}]}`:              "differ in resource_changes",
		edited(`{"relevant`, `{"resource_changes":[],"relevant`): "duplicate",
		shown + "{}":         "something follows",
		shown[:len(shown)-9]: "is not what tofu reads",
		`{"a":` + strings.Repeat("[", 20_000) + strings.Repeat("]", 20_000): "is not what tofu reads",
		"": "not a JSON object",
	} {
		got := compareShown(client.Ref{}, "tofu", []byte(stored), []byte(shown))
		if !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%.200q: got %.200q, want %q", stored, got, want)
		}
	}
}
