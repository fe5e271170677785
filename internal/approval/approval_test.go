package approval

import (
	"cmp"
	"strings"
	"testing"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/timeline"
	"github.com/planstore/planstore/pkg/api"
)

func planThat(p timeline.Plan) *timeline.Attempt {
	return &timeline.Attempt{Held: artifact.PlanFiles, Plan: &p}
}

func TestWhichPlansNeedApproval(t *testing.T) {
	replaced := planThat(timeline.Plan{})
	replaced.Digests = &timeline.Digests{JSON: "b"}
	replaced.Record = &api.Record{Action: api.KindPlan, SHA256: map[api.Artifact]string{api.PlanJSON: "a"}}
	for name, c := range map[string]struct {
		plan              *timeline.Attempt
		destroys, changes bool
	}{
		"no changes":   {planThat(timeline.Plan{Drifted: true}), false, false},
		"an update":    {planThat(timeline.Plan{HasChanges: true, Counts: api.Counts{Add: 1, Change: 1, Move: 1, Import: 1}}), false, true},
		"a destroy":    {planThat(timeline.Plan{HasChanges: true, Counts: api.Counts{Destroy: 1}}), true, true},
		"a forget":     {planThat(timeline.Plan{HasChanges: true, Counts: api.Counts{Forget: 1}}), true, true},
		"an action":    {planThat(timeline.Plan{HasChanges: true, Counts: api.Counts{Invoke: 1}}), true, true},
		"unexplained":  {planThat(timeline.Plan{HasChanges: true, Unexplained: true}), true, true},
		"unreadable":   {planThat(timeline.Plan{Error: "damaged"}), true, true},
		"no plan.json": {&timeline.Attempt{Held: artifact.PlanBin.Set()}, true, true},
		"replaced":     {replaced, true, true},
	} {
		for when, want := range map[When]bool{Destroys: c.destroys, Changes: c.changes} {
			if got := (Rule{When: when, Approvals: 1}).Decide(c.plan, nil); (got.State == api.Waiting) != want {
				t.Errorf("%s, when %s: %+v", name, when, got)
			}
		}
	}
}

// reviews reads words such as a+own: a person, a verdict (+ - 0 or ! for an override), a bearing, and maybe /maker.
func reviews(newestFirst string) (list []Weighed) {
	for word := range strings.FieldsSeq(newestFirst) {
		bearing, byMaker := strings.CutSuffix(word[2:], "/maker")
		verdict := map[byte]api.ReviewVerdict{'+': api.Approve, '!': api.Approve, '-': api.Reject, '0': api.Withdraw}[word[1]]
		list = append(list, Weighed{
			Review:  Review{Person: word[:1], Review: api.Review{By: word[:1], Verdict: verdict, Override: word[1] == '!'}},
			Bearing: map[string]Bearing{"own": Own, "same": Same, "gone": Gone, "unsure": Unsure, "different": Different}[bearing],
			ByMaker: byMaker,
		})
	}
	return list
}

func TestDecide(t *testing.T) {
	destroys := planThat(timeline.Plan{HasChanges: true, Counts: api.Counts{Destroy: 1}})
	for _, c := range []struct {
		rule    Rule
		reviews string
		want    api.ApprovalState
	}{
		{Rule{}, "a+own", api.Approved},
		{Rule{}, "a+same", api.Approved},
		{Rule{}, "a+unsure b+gone c+different", api.Waiting},
		{Rule{}, "a+different a+own", api.Approved},
		{Rule{Approvals: 2}, "a+own a+same", api.Waiting},
		{Rule{Approvals: 2}, "a+own b+same", api.Approved},

		{Rule{}, "a+own c+own b-same", api.Rejected},
		{Rule{}, "a+own b-gone", api.Rejected},
		{Rule{}, "b+own b-same", api.Approved},
		{Rule{}, "b+gone b-same a+own", api.Rejected},
		{Rule{}, "a+own b-unsure", api.Approved},
		{Rule{}, "a+same b-unsure", api.Waiting},
		{Rule{}, "a+own b-different", api.Approved},

		{Rule{}, "a0same a+own", api.Waiting},
		{Rule{}, "a0gone a+own", api.Waiting},
		{Rule{}, "a0unsure a+same", api.Waiting},
		{Rule{}, "a0different a+own", api.Approved},
		{Rule{}, "b0own b-own a+own", api.Approved},
		{Rule{}, "b0gone b-own a+own", api.Rejected},

		{Rule{}, "a+own/maker", api.Waiting},
		{Rule{Self: true}, "a+own/maker", api.Approved},
		{Rule{Self: true}, "a+same/maker", api.Waiting},
		{Rule{Approvals: 3}, "b-own a!own/maker", api.Approved},
		{Rule{}, "a!same/maker", api.Waiting},
	} {
		c.rule.Approvals = max(c.rule.Approvals, 1)
		if got := c.rule.Decide(destroys, reviews(c.reviews)); got.State != c.want {
			t.Errorf("%s under %+v: %s, want %s", c.reviews, c.rule, got.Reason, c.want)
		}
	}
	adds := planThat(timeline.Plan{HasChanges: true})
	if got := (Rule{When: Destroys}).Decide(adds, reviews("a-own")); got.State != api.Rejected {
		t.Errorf("a rejection does not hold a plan that needs no approval: %+v", got)
	}
}

func TestTheFirstRuleThatMatchesHolds(t *testing.T) {
	rules := Rules{{Line: 1, Layers: []string{"prod/*"}, Except: []string{"*/*-pr-*"}}, {Line: 2, Layers: []string{"*/db*"}}}
	for name, want := range map[string]int{"prod/db": 1, "prod/db-pr-4": 2, "prod/net-pr-4": 0, "dev/db": 2, "production/net": 0} {
		namespace, layer, _ := strings.Cut(name, "/")
		ns, _ := artifact.ParseNamespace(namespace)
		l, _ := ns.Layer(layer)
		if got := cmp.Or(rules.For(l), new(Rule)).Line; got != want {
			t.Errorf("%s has the rule at line %d, want %d", name, got, want)
		}
	}
	for _, pattern := range []string{"prod", "*", "Prod/*", "prod/a/b", "prod/db?", "/db", ""} {
		if CheckPattern(pattern) == nil {
			t.Errorf("%q is taken", pattern)
		}
	}
}
