package web

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/planstore/planstore/internal/auth"
	"github.com/planstore/planstore/pkg/api"
	"github.com/planstore/planstore/pkg/client"
)

// secret is marked as sensitive in the sample "pages".
const secret = "new-Hunter2-77d1e4b2"

// planOf returns a plan of n resources. resource gives the address, the action and a value in JSON for each.
func planOf(n int, resource func(i int) (address, action, value string)) string {
	changes := make([]string, n)
	for i := range changes {
		address, action, value := resource(i)
		before, after := `{"value":"old"}`, `{"value":`+value+`}`
		switch action {
		case "create":
			before = "null"
		case "delete":
			before, after = after, "null"
		}
		changes[i] = fmt.Sprintf(`{"address":%q,"mode":"managed","change":{"actions":[%q],"before":%s,"after":%s,"before_sensitive":{},"after_sensitive":{}}}`,
			address, action, before, after)
	}
	return `{"format_version":"1.2","terraform_version":"1.11.5","resource_changes":[` + strings.Join(changes, ",") + `]}`
}

func (r response) addresses() []string { return r.find(`<span class="address"><code>([^<]*)`) }

func TestAPlanPage(t *testing.T) {
	f := start(t)
	f.put("team/net/run", client.PlanJSON, f.sample("pages"))
	r := f.get("/ui/team/net/run").is(http.StatusOK, "3 to add, 2 to change, 2 to destroy",
		"Destroyed or replaced", "module.db", "aws_db_snapshot.before_upgrade", "aws_db_instance.main", "forces replacement", "(sensitive)",
		"Resources", "module.api", "s3:DeleteObject", "Outputs", "endpoint", "Changed outside Terraform", "aws_security_group.api").lacks(secret)
	if policy := r.Header().Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
		t.Errorf("the policy is %q", policy)
	}
	for query, want := range map[string]string{
		"action=create&address=KMS": "module.db.aws_kms_key.storage",
		"action=drift":              "module.api.aws_security_group.api",
		"address=nothing":           "",
	} {
		if got := strings.Join(f.get("/ui/team/net/run?"+query).addresses(), " "); got != want {
			t.Errorf("%s shows %q, want %q", query, got, want)
		}
	}
	for i, link := range r.find(`class="own" href="([^"]*)"`) {
		if got := f.get(link).addresses(); !slices.Equal(got, r.addresses()[i:i+1]) {
			t.Errorf("the link of %s shows %v", r.addresses()[i], got)
		}
	}

	f.get("/ui/team/net/latest?action=drift").leadsTo("/ui/team/net/run?action=drift")
	f.get("/ui/team/net/run/").leadsTo("/ui/team/net/run")
	f.get("/ui/team/net/run/7").is(http.StatusNotFound, "no attempt 7")
	f.get("/ui/team/net/run?item=r00").is(http.StatusNotFound, "not here")
	f.get("/ui/team/net/run?page=-1").is(http.StatusBadRequest, "whole number")
	f.get("/ui/team/net/run%2Fattempts").is(http.StatusBadRequest)
	f.get("/ui/team/net/run?address=" + strings.Repeat("a", maxURL)).is(http.StatusRequestURITooLong)
}

func TestEveryKindOfPlanIsDrawn(t *testing.T) {
	f := start(t)
	for sample, words := range map[string][]string{
		"plans/deposed":              {"deposed object"},
		"plans/errored":              {"Errored", "cannot be applied"},
		"plans/move":                 {"moved from"},
		"plan-faults/action-only":    {"1 to invoke", "Actions"},
		"plan-faults/failed-check":   {"Failed checks", "fails"},
		"plan-faults/refresh-only":   {"Changed outside Terraform"},
		"plan-faults/policy-change":  {"update"},
		"plan-faults/no-markers":     {},
		"plan-faults/hidden-address": {},
	} {
		f.put("team/net/run", client.PlanJSON, f.sample(sample))
		f.get("/ui/team/net/run").is(http.StatusOK, words...)
	}
}

func TestPagesGiveWhatTheAPIWould(t *testing.T) {
	f := start(t)
	f.put("team/net/run", client.PlanJSON, f.sample("pages"))
	f.put("team/net/run", client.RunLog, "<script>password "+secret+"\n")
	const page, files = "/ui/team/net/run", "/ui/-/files/team/net/run/0/"

	f.as(f.server.RoleToken("team", auth.GetRuns)).get(page).is(http.StatusOK, "Values cannot be shown", "aws_db_instance.main").lacks("16.3")
	viewer := f.as(f.server.RoleToken("team", auth.ListRuns, auth.GetRuns, auth.GetViews))
	viewer.get(page+"?tab=log").is(http.StatusOK, "<script>password (sensitive)").lacks("Show raw")
	viewer.get(files + "run.log?view=masked").is(http.StatusOK).lacks(secret)
	for _, path := range []string{page + "?tab=log&raw=true", files + "run.log", files + "plan.json", "/ui/-/follow/team/net/run/0?raw=true"} {
		viewer.get(path).is(http.StatusForbidden).lacks(secret)
	}
	for _, path := range []string{"/ui/team", "/ui/team/net", page, "/ui/-/compare/team/net", "/ui/-/search?namespace=team&address=*", files + "short.diff"} {
		f.as(f.server.TenantToken("other")).get(path).is(http.StatusForbidden, "You may not see this").lacks("aws_db")
		f.as("").get(path).is(http.StatusUnauthorized)
	}

	f.get(page + "?tab=log").lacks(secret)
	f.get(page+"?tab=log&raw=true").is(http.StatusOK, "not masked", secret)
	if policy := f.get(files + "run.log").is(http.StatusOK).Header().Get("Content-Security-Policy"); !strings.Contains(policy, "sandbox") {
		t.Errorf("a stored file has the policy %q", policy)
	}
}

func TestOnlyASoundPlanIsOfferedToApply(t *testing.T) {
	f := start(t)
	store := func(run string, change func(*client.Record)) string {
		record := client.Record{Action: client.KindPlan, State: client.Succeeded, SHA256: map[client.Artifact]string{
			client.PlanJSON: f.put("team/net/"+run, client.PlanJSON, f.sample("pages")), client.PlanBin: f.put("team/net/"+run, client.PlanBin, run),
		}}
		change(&record)
		f.record("team/net/"+run, record)
		return record.SHA256[client.PlanBin]
	}
	const command = "planstore apply team/"
	store("replaced", func(*client.Record) {})
	f.put("team/net/replaced", client.PlanBin, "another")
	f.get("/ui/team/net/replaced").is(http.StatusOK, "was replaced").lacks(command)
	store("failed", func(r *client.Record) { r.State = client.Failed })
	f.get("/ui/team/net/failed").is(http.StatusOK, "Failed").lacks(command)
	store("older", func(*client.Record) {})
	digest := store("main", func(*client.Record) {})
	store("pr", func(r *client.Record) { r.Speculative = true })
	f.get("/ui/team/net/pr").is(http.StatusOK, "speculative").lacks(command)
	f.get("/ui/team/net/older").is(http.StatusOK, "not the layer's latest plan")
	f.get("/ui/team/net/main").is(http.StatusOK, "planstore apply team/net/main/0 --sha256 "+digest).lacks("latest plan")

	f.put("team/net/unrecorded", client.ShortDiff, "Apply Successful")
	f.get("/ui/team/net/unrecorded").is(http.StatusOK, "Applied inferred", "inferred to apply main")
	f.get("/ui/team/net/unrecorded?tab=plan").leadsTo("/ui/team/net/main/0")
	f.get("/ui/team/net/main").is(http.StatusOK, "inferred to be applied").lacks(command)
}

func TestWhatBreaksOffNeverLooksWhole(t *testing.T) {
	f := start(t)
	f.put("team/net/run", client.PlanJSON, f.sample("pages"))
	f.put("team/net/run", client.RunLog, "a line\n")
	breakAfter := func(text string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, text)
			panic(http.ErrAbortHandler)
		}
	}
	f.faults["/run.log"] = breakAfter("a line\n")
	f.get("/ui/team/net/run?tab=log").is(http.StatusBadGateway, "broke off")
	f.get("/ui/-/follow/team/net/run/0").is(http.StatusOK, "a line").lacks("Seen")
	f.faults["/changes"] = breakAfter(`{"resources":[`)
	f.get("/ui/team/net/run").is(http.StatusOK, "Values cannot be shown", "broke off", "aws_db_instance.main")
	f.faults["/changes"] = answerWith(http.StatusOK, api.Changes{})
	f.get("/ui/team/net/run").is(http.StatusServiceUnavailable, "replaced while")
	f.faults["/summary"] = answerWith(http.StatusInternalServerError, api.Problem{Status: 500, Code: api.CodeDamaged, Detail: "it is damaged"})
	f.get("/ui/team/net/run").is(http.StatusInternalServerError, "Unreadable", "damaged").lacks("No changes")
}

func TestALargePlanShowsItsDestroysFirst(t *testing.T) {
	f := start(t)
	f.put("team/net/run", client.PlanJSON, planOf(20_000, func(i int) (string, string, string) {
		address := fmt.Sprintf("module.m%d.thing.n[%d]", i/10_000, i)
		if i%10_000 == 9_999 {
			return address, "delete", "1"
		}
		return address, "create", "1"
	}))
	r := f.get("/ui/team/net/run").is(http.StatusOK, "Destroy 2", "Create 19,998", "1 to 100 of 20,000")
	if got := r.addresses()[:3]; !slices.Equal(got, []string{"module.m0.thing.n[9999]", "module.m1.thing.n[19999]", "module.m0.thing.n[0]"}) {
		t.Errorf("the page begins with %v", got)
	}
	if got := f.get(r.link("Next")).addresses()[0]; got != "module.m0.thing.n[98]" {
		t.Errorf("the second page begins with %s", got)
	}
}

func TestLongDiffsAreCutButCanBeRead(t *testing.T) {
	f := start(t)
	f.put("team/net/wide", client.PlanJSON, planOf(150, func(i int) (string, string, string) {
		return fmt.Sprintf(`module.m["%d%s"].thing.n`, i, strings.Repeat("<", 900)), "update", `"` + strings.Repeat(strings.Repeat("<", 300)+`\n`, 40) + `"`
	}))
	f.get("/ui/team/net/wide?from="+strings.Repeat("%3C", 1000)).is(http.StatusOK, "more lines")

	const attributes = 9000
	var values []string
	for i := range attributes {
		values = append(values, fmt.Sprintf(`"k%d":"<%d>"`, i, i))
	}
	f.put("team/net/deep", client.PlanJSON, planOf(1, func(int) (string, string, string) { return "thing.n", "create", "{" + strings.Join(values, ",") + "}" }))
	var seen []string
	const more = `[\d,]+ more line`
	for link := f.get("/ui/team/net/deep").link(more); link != ""; {
		r := f.get(link).is(http.StatusOK)
		seen, link = append(seen, r.find(`&lt;(\d+)&gt;`)...), r.link(more)
	}
	slices.Sort(seen)
	if len(seen) != attributes || len(slices.Compact(seen)) != attributes {
		t.Errorf("its own pages show %d values, want each of %d once", len(seen), attributes)
	}
}

func TestComparing(t *testing.T) {
	f := start(t)
	f.put("team/pr/old", client.PlanJSON, strings.ReplaceAll(f.sample("pages"), "1.5.0", "1.4.9"))
	f.put("team/net/new", client.PlanJSON, f.sample("pages"))
	f.get("/ui/-/compare/team/net").is(http.StatusNotFound, "Name two plans")
	r := f.get("/ui/-/compare/team/net?from=old&fromLayer=team/pr").is(http.StatusOK, "1 different", "team/pr/old/0", "aws_ecs_service.api", "Was", "1.4.9", "Now", "1.5.0")
	f.get(r.find(`class="own" href="([^"]*)"`)[0]).is(http.StatusOK, "1.4.9")
	f.get("/ui/-/compare/team/net?from=new&to=new").is(http.StatusOK, "Unsure", "is missing")
}

func TestARefusedApplyLeadsToItsPlan(t *testing.T) {
	f := start(t)
	f.put("team/net/apply", client.RunLog, "could not get the plan\n")
	f.faults["/timeline"] = answerWith(http.StatusOK, api.Page[api.TimelineItem]{Items: []api.TimelineItem{{
		Layer: "net", Run: "apply", Action: api.KindApply, State: api.Refused, Inferred: true, Plan: &api.PlanSource{Run: "main"}, Counts: &api.Counts{Destroy: 1},
	}}})
	r := f.get("/ui/team/net/apply").is(http.StatusOK, "Refused", "changed nothing").lacks("Failed")
	if got := r.link("Review the plan"); got != "/ui/team/net/main/0" {
		t.Errorf("the plan is at %q", got)
	}
}

func TestWhatIsNotKnownIsNotOffered(t *testing.T) {
	f := start(t)
	f.put("team/net/run", client.PlanJSON, f.sample("pages"))
	f.put("team/net/run", client.PlanBin, "a plan")
	if f.get("/ui/team/net/run").is(http.StatusOK, "planstore apply").link("plan.bin") == "" {
		t.Fatal("a plan that needs no approval cannot be downloaded")
	}
	f.faults["/timeline"] = storeDown
	f.faults["/approval"] = storeDown
	r := f.get("/ui/team/net/run").is(http.StatusOK, "What was applied in this layer is not known", "approved is not known", "aws_db_instance.main")
	r.lacks("planstore apply")
	if r.link("plan.bin") != "" {
		t.Error("a plan that may be held is offered")
	}
}
