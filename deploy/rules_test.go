package deploy_test

import (
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

const (
	aGrant = `grants: [{issuer: "https://ci.example.com", audience: plans, claims: {repository_id: 123456789012, ref_protected: true, ref: [main, "1e3"]}, namespaces: ["*"], roles: [viewer, planner]}]`
	aRule  = `protect: [{layers: "prod/*", except: "*/*-pr-*", when: destroys, approvals: 2, expires: 7d, self: false}, {layers: "*/*", when: changes}]`
)

func TestGrantsAndRulesReachTheServer(t *testing.T) {
	all := render(t, aGrant+"\n"+aRule)
	config := configOf(t, all)
	for key, want := range map[string]string{
		"grants":  `[{"audience":"plans","claims":{"ref":["main","1e3"],"ref_protected":true,"repository_id":123456789012},"issuer":"https://ci.example.com","namespaces":["*"],"roles":["viewer","planner"]}]`,
		"protect": `[{"approvals":2,"except":"*/*-pr-*","expires":"7d","layers":"prod/*","self":false,"when":"destroys"},{"layers":"*/*","when":"changes"}]`,
	} {
		if got := toJSON(t, config[key]); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
	// A number matches by its spelling, and Helm holds each as a float.
	if text := find[corev1.ConfigMap](t, all, "ConfigMap/planstore").Data["config.yaml"]; !strings.Contains(text, "repository_id: 123456789012\n") {
		t.Errorf("the ID is misspelt in\n%s", text)
	}
}

func TestChangingGrantsOrRulesRollsThePods(t *testing.T) {
	seen := map[string]string{}
	for _, values := range []string{"{grants: null, protect: null}", aGrant, strings.Replace(aGrant, "planner", "preview", 1), aRule, strings.Replace(aRule, "false", "true", 1)} {
		sum := find[appsv1.Deployment](t, render(t, values), "Deployment/planstore").Spec.Template.Annotations["checksum/config"]
		if other, same := seen[sum]; same {
			t.Errorf("the pods stay between\n%s\n%s", other, values)
		}
		seen[sum] = values
	}
}

func TestBadGrantsAndRulesAreRefused(t *testing.T) {
	for _, c := range []struct{ values, old, with, want string }{
		{aGrant, "audience: plans, ", "", "audience"},
		{aGrant, "planner", "owner", "roles"},
		{aGrant, "123456789012", "12345678901234567890", "repository_id"},
		{aGrant, "true", "null", "ref_protected"},
		{aRule, "prod/*", "prod", "layers"},
		{aRule, "destroys", "destroy", "when"},
		{aRule, "approvals: 2", "approval: 2", "approval"},
		{aRule, "approvals: 2", "approvals: 0", "approvals"},
		{aRule, "7d", "1w", "expires"},
	} {
		if _, err := template(t, strings.Replace(c.values, c.old, c.with, 1)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("with %q for %q: got %v, want an error about %s", c.with, c.old, err, c.want)
		}
	}
}
