package render

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/planstore/planstore/pkg/api"
)

func changeTo(address string, action api.Action, attributes ...api.AttributeChange) api.ResourceChange {
	return api.ResourceChange{Resource: api.Resource{Address: address, Action: action}, Attributes: attributes}
}

func quoted(text string) json.RawMessage {
	raw, _ := json.Marshal(text)
	return raw
}

func markdownOf(resources ...api.ResourceChange) string {
	return NewPlan(api.Summary{HasChanges: true}, &api.Changes{Resources: resources}).Markdown("a/b", "planstore show")
}

func TestACutCommentKeepsWhatMatters(t *testing.T) {
	filler := quoted(strings.Repeat("x", 250))
	for _, count := range []int{300, 9000} {
		for _, action := range []api.Action{api.ActionDelete, api.ActionCreate} {
			var resources []api.ResourceChange
			for i := range count {
				resources = append(resources, changeTo(fmt.Sprintf("a.many[%d]", i), action, api.AttributeChange{Path: "v", Before: filler}))
			}
			text := markdownOf(append(resources,
				changeTo("a.updated", api.ActionUpdate, api.AttributeChange{Path: "size", Before: filler, After: quoted("wanted-update")}),
				changeTo("a.replaced", api.ActionReplace, api.AttributeChange{Path: "zone", After: quoted("wanted-zone"), ForcesReplacement: true}),
				changeTo("a.destroyed", api.ActionDelete, api.AttributeChange{Path: "last", Before: filler}))...)
			wanted := []string{"wanted-update", "wanted-zone", "Left out for length"}
			if count == 300 || action == api.ActionCreate {
				wanted = append(wanted, "a.destroyed")
			}
			for _, want := range wanted {
				if !strings.Contains(text, want) {
					t.Errorf("%d to %s: %s is missing", count, action, want)
				}
			}
			if len(text) > maxMarkdown || strings.Contains(text, "- last") || strings.Contains(text, "<details>") != (action == api.ActionCreate) {
				t.Errorf("%d to %s: %d bytes, a destroyed value, or the wrong fold", count, action, len(text))
			}
		}
	}
}

func TestLongValuesShowWhereTheyDiffer(t *testing.T) {
	same := strings.Repeat("é", 2000)
	before, after := same+"old"+same+"1"+same, same+"new"+same+"2"+same
	text := markdownOf(changeTo("a.b", api.ActionUpdate, api.AttributeChange{Path: "v", Before: quoted(before), After: quoted(after)}))
	for _, want := range []string{"éoldé", "énewé", "é1é", "é2é"} {
		if !strings.Contains(text, want) || len(text) > 1000 {
			t.Errorf("want %s in few bytes, got %s", want, text)
		}
	}
}

func TestTextCannotLeaveItsCodeBlock(t *testing.T) {
	lines := slices.Repeat([]api.Line{{Kind: api.LineContext, Text: "````\n</details>"}}, foldLines)
	text := markdownOf(changeTo("a.b", api.ActionUpdate, api.AttributeChange{Path: "v", Lines: lines}))
	if !strings.Contains(text, "<details><summary>26 lines</summary>\n\n  `````diff\n") || !strings.HasSuffix(text, "\n  `````\n\n  </details>\n") || strings.Contains(text, "\n</details>") {
		t.Error(text)
	}
}

func TestNothingDoubtfulReadsAsClean(t *testing.T) {
	for _, c := range []api.Caveats{{Errored: true}, {Unexplained: true}} {
		for _, p := range []Plan{
			NewPlan(api.Summary{Errored: c.Errored, Unexplained: c.Unexplained}, nil),
			NewDiff(api.Diff{Same: true, FromCaveats: c, ToCaveats: c}),
		} {
			if len(p.Warnings) == 0 || strings.Contains(p.Headline, "No changes") || strings.Contains(p.Headline, "the same") {
				t.Errorf("%+v gave %+v", c, p)
			}
		}
	}
	if len(NewPlan(api.Summary{Replaced: true}, nil).Warnings) != 1 {
		t.Error("no warning of a replaced plan")
	}
	for state, warnings := range map[api.RunState]int{api.Succeeded: 0, api.Running: 1, api.Lost: 1, api.Failed: 1} {
		var p Plan
		p.AddRecord(api.Record{State: state})
		if len(p.Warnings) != warnings {
			t.Errorf("%s: got %q", state, p.Warnings)
		}
	}
}

func TestModules(t *testing.T) {
	for address, want := range map[string]string{
		"a.b": "", "module.m.a.b": "module.m", `module.m["x.\"]"].module.n[0].data.a.b["module.z."]`: `module.m["x.\"]"].module.n[0]`,
	} {
		if got := resourceItem(changeTo(address, api.ActionCreate)).Module; got != want {
			t.Errorf("%s: got %s", address, got)
		}
	}
}
