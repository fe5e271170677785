package plan

import (
	"fmt"
	"strings"
	"testing"

	"github.com/planstore/planstore/pkg/api"
)

func invocations(entries ...string) string {
	return with(planOf(), `"action_invocations":[`+strings.Join(entries, ",")+`]`)
}

func invocation(address, place string) string {
	return `{"address":"` + address + `","lifecycle_action_trigger":{"action_trigger_event":"AfterCreate","triggering_resource_address":"a.b"` + place + `}}`
}

// Each pair of plans is one text, with ¤ replaced by a and by b.
func TestVerdict(t *testing.T) {
	const same, different, unsure = api.VerdictSame, api.VerdictDifferent, api.VerdictUnsure
	const early, late = `"2026-01-01T10:00:00Z"`, `"2026-01-01T10:05:00.123+01:00"`
	one := func(actions, members string) string { return planOf(resource("a.b", actions, members)) }
	update := func(before, after string) string { return one("update", `"before":{`+before+`},"after":{`+after+`}`) }
	create := one("create", `"after":{"x":1},"after_unknown":{"y":true}`)
	state := `"prior_state":{"values":{"root_module":{"child_modules":[{"resources":[{"address":"data.c.d[0]","index":0,"mode":"data","values":¤}]}]}}}`
	relevant := with(create, state+`,"relevant_attributes":[{"resource":"data.c.d","attribute":["out","used"]}]`)
	provisioned := func(reference string) string {
		return with(planOf(`{"address":"a.b","type":"a","name":"b","change":{"actions":["create"]}}`), state+
			`,"configuration":{"root_module":{"resources":[{"type":"a","name":"b","provisioners":[{"expressions":{"command":{"references":["`+reference+`"]}}}]}]}}`)
	}
	long := strings.Repeat("k", 3*maxShown)
	for name, tc := range map[string]struct {
		plan, a, b string
		want       api.Verdict
		reason     string
	}{
		"spelling":                   {one("create", `"after":¤`), `{"x":1e2,"y":"\u003c"}`, `{"y":"<", "x":100}`, same, ""},
		"order of resources":         {planOf("¤"), resource("a.b", "create", "") + "," + resource("a.c", "create", ""), resource("a.c", "create", "") + "," + resource("a.b", "create", ""), same, ""},
		"untouched attribute":        {update(`"x":1,"free":¤`, `"x":2,"free":¤`), "5", "6", same, ""},
		"untouched in a block":       {update(`"b":[{"x":1,"n":¤}]`, `"b":[{"x":2,"n":¤}]`), "5", "6", same, ""},
		"null against absent":        {update(`"x":1¤`, `"x":2¤`), ``, `,"new":null`, same, ""},
		"null against absent, added": {one("create", `"after":{"x":1¤}`), ``, `,"new":null`, same, ""},
		"timestamp, destroyed":       {one("delete", `"before":{"id":"1","seen":[¤]}`), early, late, same, ""},
		"timestamp, no id":           {one("delete", `"before":{"path":"p","seen":¤}`), early, late, same, ""},
		"timestamp, recomputed":      {one("delete,create", `"before":{"id":"1","x":1,"seen":¤},"after":{"x":2},"after_unknown":{"id":true,"seen":true}`), early, late, same, ""},
		"the plan's timestamp":       {with(create, `"timestamp":¤`), early, late, same, ""},
		"drift":                      {with(create, `"resource_drift":[`+resource("a.c", "update", `"before":{"n":1},"after":{"n":¤}`)+`]`), "2", "3", same, ""},
		"unused data":                {relevant, `{"out":{"used":1,"token":"a"}}`, `{"out":{"used":1,"token":"b"}}`, same, ""},
		"provisioner without data":   {provisioned("self.id"), `{"v":1}`, `{"v":2}`, same, ""},

		"one more change":       {planOf(resource("a.b", "create", "") + "¤"), "", "," + resource("a.c", "delete", ""), different, "only one of the plans has a change to `a.c`"},
		"create before destroy": {one("¤", ""), `delete","create`, `create","delete`, different, "different actions on `a.b`"},
		"forget or destroy":     {one("¤", ""), "delete", "forget", different, "different actions"},
		"moved from elsewhere":  {planOf(`{"address":"a.b","previous_address":"a.¤","change":{"actions":["no-op"]}}`), "c", "d", different, "different actions"},
		"deferred":              {`{"format_version":"1.2","errored":false,¤}`, `"resource_changes":[` + resource("a.b", "create", "") + `]`, `"deferred_changes":[{"resource_change":` + resource("a.b", "create", "") + `}]`, different, "different actions"},
		"new value":             {update(`"x":1`, `"x":¤`), "2", "3", different, "`a.b` differs in `x`"},
		"old value":             {update(`"x":¤`, `"x":3`), "1", "5", different, "`x`"},
		"type":                  {update(`"x":0`, `"x":¤`), `1`, `"1"`, different, "`x`"},
		"precision":             {update(`"x":0`, `"x":¤`), "9007199254740992", "9007199254740993", different, "`x`"},
		"a timestamp it sets":   {update(`"expires":null`, `"expires":¤`), early, late, different, "`expires`"},
		"null or empty":         {update(`"x":[1]`, `"x":¤`), "null", "[]", different, "`x`"},
		"null member goes":      {update(`"x":1,"m":{"k":null}`, `"x":2,"m":{¤}`), `"k":null`, "", different, "`m`"},
		"end of a long value":   {update(`"x":""`, `"x":"`+long+`¤"`), "a", "b", different, "`x`"},
		"end of a long key":     {update(`"m":{}`, `"m":{"`+long+`¤":1}`), "a", "b", different, "`m`"},
		"which element":         {update(`"l":[{"name":"¤","x":1}]`, `"l":[{"name":"¤","x":2}]`), "a", "b", different, "`l`"},
		"order in a list":       {one("create", `"after":{"l":[¤]}`), `"allow","deny"`, `"deny","allow"`, different, "`l`"},
		"unknown or null":       {one("create", `"after":{},"after_unknown":{"x":¤}`), "true", "false", different, "`x`"},
		"unknown element":       {one("create", `"after":{"l":[null,null]},"after_unknown":{"l":[¤]}`), "true,false", "false,true", different, "`l`"},
		"kept by a replacement": {one("delete,create", `"before":{"id":"1","x":¤},"after":{"x":¤}`), "1", "2", different, "`x`"},
		"hidden value":          {one("create", `"after":{"x":"¤"},"after_sensitive":{"x":true}`), "made-up-one", "made-up-two", different, "a hidden value of `a.b` differs"},
		"hidden object":         {one("create", `"after":{"x":"¤"},"after_sensitive":true`), "made-up-one", "made-up-two", different, "a hidden value"},
		"hidden address":        {withVariable(planOf(resource(`a.b["¤"]`, "create", "")), `"¤"`), "made-up-one-7731", "made-up-two-7731", different, "a hidden part of the address"},
		"hidden output":         {with(planOf(), `"output_changes":{"o":{"actions":["create"],"after":"¤","after_sensitive":true}}`), "made-up-one", "made-up-two", different, "a hidden value of `output.o`"},
		"output":                {with(planOf(), `"output_changes":{"o":{"actions":["update"],"before":1,"after":¤}}`), "2", "null", different, "`output.o` differs"},
		"import id":             {one("no-op", `"importing":{"id":"¤"}`), "made-up-one", "made-up-two", different, "do not import the same object"},
		"import identity":       {one("no-op", `"importing":{"identity":{"name":"¤"}}`), "orders", "payroll", different, "do not import the same object"},
		"destroyed id":          {one("delete", `"before":{"id":¤}`), early, late, different, "`a.b` is another object"},
		"destroyed identity":    {one("delete", `"before":{"id":"1"},"before_identity":{"region":"¤"}`), "a", "b", different, "another object"},
		"destroyed, no id":      {one("forget", `"before":{"path":"¤"}`), "a", "b", different, "another object"},
		"replaced id":           {one("delete,create", `"before":{"id":"¤"},"after":{},"after_unknown":{"id":true}`), "a", "b", different, "another object"},
		"order of actions":      {invocations(invocation("action.a.x", `,"actions_list_index":¤`)), "0", "1", different, "order of actions"},
		"actions as listed":     {invocations("¤"), invocation("action.a.x", "") + "," + invocation("action.a.y", ""), invocation("action.a.y", "") + "," + invocation("action.a.x", ""), different, "order of actions"},
		"an action's settings":  {invocations(`{"address":"action.a.x","config_values":{"x":¤}}`), "1", "2", different, "`x`"},

		"updated id":           {update(`"id":"¤","x":1`, `"id":"¤","x":2`), "a", "b", unsure, "another object"},
		"how it is destroyed":  {one("delete", `"before":{"id":"1","skip_final_snapshot":¤}`), "true", "false", unsure, "`skip_final_snapshot`"},
		"a new map's null":     {one("create", `"after":{"m":{"a":1¤}}`), "", `,"b":null`, unsure, "`m`"},
		"provider":             {planOf(`{"address":"a.b","provider_name":"¤","change":{"actions":["create"]}}`), "x/a", "y/a", unsure, "the provider of `a.b`"},
		"provider's settings":  {with(create, `"configuration":{"provider_config":{"cloud":{"expressions":{"account":{"constant_value":"¤"}}}}}`), "made-up-one", "made-up-two", unsure, "the provider `cloud`"},
		"configuration":        {with(create, `"configuration":{"root_module":{"resources":[{"address":"¤"}]}}`), "a.b", "a.c", unsure, "the configuration"},
		"variable":             {withVariable(create, `"¤"`), "made-up-one", "made-up-two", unsure, "the variable `v` differs"},
		"both failed":          {with(create, `"errored":true¤`), "", "", unsure, "failed part of the way"},
		"unexplained":          {with(planOf(), `"applyable":true¤`), "", "", unsure, "cannot read"},
		"partial":              {with(create, `"complete":¤`), "true", "false", unsure, "complete"},
		"unknown section":      {with(create, `"future":[{"x":¤}]`), "1", "2", unsure, "does not know"},
		"source of an unknown": {relevant, `{"out":{"used":` + early + `}}`, `{"out":{"used":` + late + `}}`, unsure, "`data.c.d[0]` differs"},
		"a provisioner's data": {provisioned("local.command"), `{"v":1}`, `{"v":2}`, unsure, "a provisioner may use it"},
	} {
		t.Run(name, func(t *testing.T) {
			a, b := strings.ReplaceAll(tc.plan, "¤", tc.a), strings.ReplaceAll(tc.plan, "¤", tc.b)
			for _, pair := range [][2]string{{a, b}, {b, a}} {
				verdict, reasons, err := Verdict(t.Context(), source(pair[0]), source(pair[1]))
				must(t, err)
				said := strings.Join(reasons, "\n")
				if verdict != tc.want || !strings.Contains(said, tc.reason) || (said == "") != (verdict == same) || strings.Contains(said, "made-up") {
					t.Errorf("got %s, because %q; want %s, because %q", verdict, said, tc.want, tc.reason)
				}
				d := diff(t, pair[0], pair[1])
				if listed := len(d.New) + len(d.Gone) + len(d.Different); d.Verdict != verdict || (listed > 0) != (verdict == different) {
					t.Errorf("the diff is %s and lists %d, but the verdict is %s", d.Verdict, listed, verdict)
				}
			}
		})
	}
}

func TestReasonsAreBounded(t *testing.T) {
	var resources []string
	for i := range 3 * maxReasons {
		resources = append(resources, resource(fmt.Sprintf("a.b[%d]", i), "create", ""))
	}
	if reasons := diff(t, planOf(), planOf(resources...)).Reasons; len(reasons) != maxReasons+1 || reasons[maxReasons] != "and 40 more like these" {
		t.Errorf("got %q", reasons)
	}
}
