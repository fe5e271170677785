package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/planstore/planstore/pkg/client"
)

func TestRunsInABrowser(t *testing.T) {
	t.Parallel()
	atDesks(t, startBrowser(t), map[string]func(*desk){
		"an apply whose plan is replaced":  (*desk).testReplacedPlan,
		"only the current plan is offered": (*desk).testApplyCommand,
		"an apply with no record":          (*desk).testUnrecordedApply,
		"a plan that fails part way":       (*desk).testErroredPlan,
		"a viewer and a first plan":        (*desk).testFirstPlan,
		"comparing attempts":               (*desk).testComparingAttempts,
		"a commit":                         (*desk).testCommit,
	})
}

// push stores a file with no record, as Burrito does.
func (d *desk) push(layer, run string, name client.Artifact, content string) {
	_, err := d.ci.PutBytes(d.t.Context(), client.Ref{Namespace: "shop", Layer: layer, Run: run, Attempt: "0"}, name, []byte(content))
	must(d.t, err)
}

func (d *desk) testReplacedPlan() {
	plan := d.planTo("db/main", "create", "thing.a")
	apply := d.beginApply("db/apply", plan).report(client.Succeeded)
	b := d.admin(apply.page())
	b.shows("1 to add", "This run applies main")

	d.push("db", "main", client.PlanJSON, planOf("delete", "thing.a", "thing.b", "thing.c"))
	b.open(apply.page())
	b.lacks("3 to destroy", plan.page())
	b.shows("uploaded again")
}

func (d *desk) testApplyCommand() {
	const offer = "Apply exactly this plan"
	older := d.planTo("db/older", "update", "thing.a")
	plan := d.begin("db/main", client.Record{Action: client.KindPlan, Tool: "terragrunt", Workspace: "staging", Mocked: true})
	plan.upload(planOf("create", "thing.a")).report(client.Succeeded)
	b := d.admin(plan.page())
	b.shows(offer, "planstore apply shop/db/main/0 --sha256 ", " --tool terragrunt", "in the workspace staging", "mock outputs")

	b.open(older.page())
	b.shows("not the layer's latest plan")
	b.lacks(offer)
	apply := d.beginApply("db/apply", plan)
	b.open(plan.page())
	b.shows("is being applied, by apply")
	b.lacks(offer)
	apply.report(client.Succeeded)
	d.planTo("db/newer", "update", "thing.a")
	b.open(plan.page())
	b.shows("has been applied, by apply")
	b.lacks(offer)
}

func (d *desk) testUnrecordedApply() {
	d.push("db", "sound", client.PlanJSON, planOf("create", "thing.a"))
	d.push("db", "errored", client.PlanJSON, d.testdata("plans/errored/plan.json"))
	d.push("db", "apply", client.ShortDiff, "Apply Successful")
	b := d.admin("/ui/shop/db/apply")
	b.shows("is inferred to apply")
	b.lacks("/shop/db/errored", "Planning failed")
}

func (d *desk) testErroredPlan() {
	plan := d.beginPlan("db/main").print(numberedLines(1, 80) + "Error: the cause\n")
	plan.upload(d.testdata("plans/errored/plan.json")).report(client.Failed)
	b := d.admin(plan.page())
	b.seesLine(81)
	b.lacks(`class="bar"`)
	b.click(`#tabs a[href$="tab=plan"]`)
	b.click("#cause a")
	b.seesLine(81)
}

func (d *desk) testFirstPlan() {
	const jobURL = "https://ci.example.com/jobs/1"
	first := d.begin("db/main", client.Record{Action: client.KindPlan, URL: jobURL}).print("Error: bad password " + pageSecret + "\n")
	b := d.as(d.viewerToken(), "/ui/")
	b.hurry()
	if status := b.open(first.page()); status != http.StatusOK {
		d.t.Errorf("a running first plan answers a viewer with %d", status)
	}
	b.shows("cannot be masked yet", "is running")
	first.report(client.Failed)
	b.shows("failed, with exit code 1", "another attempt of this run")
	b.lacks(pageSecret, "artifacts", "for that permission")
	if got := b.eval(`document.querySelector("#job").href`); got != jobURL {
		d.t.Errorf("the job is at %s", got)
	}

	// The advice must be true.
	d.plan("db/main/1", "pages")
	b.open(first.page() + "/0")
	b.shows("Error: bad password (sensitive)")
}

func (d *desk) testComparingAttempts() {
	d.planTo("db/older", "create", "thing.a")
	d.planTo("db/main", "create", "thing.b")
	b := d.admin(d.planTo("db/main/1", "create", "thing.c").page())
	b.click("aside .button.wide")
	b.shows("From shop/db/main/0 to shop/db/main/1")
	b.typeInto("[name=from]", "shop/db/older/0"+kb.Enter)
	b.shows("From shop/db/older/0 to shop/db/main/1")
	if got := b.texts(".address code"); !strings.Contains(got, "thing.a") {
		d.t.Errorf("the comparison has %s", got)
	}
}

func (d *desk) testCommit() {
	record := client.Record{Action: client.KindPlan, Commit: "4f2a9c1e7b3d58a06c21f9e4d7b8a3c5e6f01234", Speculative: true}
	mocked := record
	mocked.Mocked = true
	d.begin("adds/pr", record).upload(planOf("create", "thing.a")).report(client.Succeeded)
	d.begin("broken/pr", record).report(client.Failed)
	d.begin("calm/pr", record).upload(planOf("create")).report(client.Succeeded)
	d.begin("mocked/pr", mocked).upload(planOf("create")).report(client.Succeeded)
	d.begin("slow/pr", record)
	d.planTo("unrelated/main", "delete", "thing.a")
	destroys := d.begin("store/pr", record).upload(d.testdata("pages/plan.json")).report(client.Succeeded)

	b := d.as(d.viewerToken(), destroys.page())
	b.click("#commit")
	b.shows("6 layers", "forces replacement", "failed", "still running", "mock outputs")
	b.has(".commit tbody a", "store|broken|mocked|slow|adds")
	b.has(".commit tfoot td", "4|2|2")
	b.has("#unchanged a", "calm")
	b.lacks(pageSecret)
	b.inspect("commit")
	b.click(".own")
	b.shows("Plan of shop/store", "Show all")
}
