package service

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/planstore/planstore/internal/testenv/issuer"
)

const soundGrants = `compress: true
grants:
  - &github
    issuer: https://token.actions.githubusercontent.com
    audience: planstore
    claims: {repository_id: 4711, ref_protected: True}
    namespaces: [prod, "team-*"]
    roles: [viewer, preview]
  - <<: *github
    claims:
      groups: [sre, dba]
    namespaces: "*"
    roles: approver
`

func TestGrantsAsPeopleSaveThem(t *testing.T) {
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(soundGrants)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for _, text := range []string{soundGrants, "\ufeff" + strings.ReplaceAll(soundGrants, "\n", "\r\n"), string(wide), strings.TrimSpace(soundGrants)} {
		var got []string
		for _, g := range mustLoad(t, file(t, "config", text)).grants {
			got = append(got, fmt.Sprint(g.Line, " ", g.Audience, g.Claims, g.Namespaces, g.Roles))
		}
		equal(t, "grants", got, "[3 planstoremap[ref_protected:[true] repository_id:[4711]] [prod team-*] [viewer preview] 9 planstoremap[groups:[sre dba]] [*] [approver]]")
	}
	mustLoad(t, file(t, "config", "grants:\n"))
	mustLoad(t, file(t, "config", "grants: []\n"))
}

func TestABadGrantStopsTheServerAndNamesItsLine(t *testing.T) {
	const claims = "{repository_id: 4711, ref_protected: True}"
	for _, c := range [][3]string{
		{"    audience: planstore\n", "", "line 3: grants: this one has no audience"},
		{"audience: planstore", `audience: ""`, "line 5: grants: audience: it is empty"},
		{"audience: planstore", `audience: "*"`, "line 5: grants: audience"},
		{"audience: planstore", "audience: [a, b]", "line 5: grants: audience: it takes a single value"},
		{"audience:", "audiences:", "line 5: grants: audiences: unknown key"},
		{"audience: planstore", "audience: a\n    audience: b", "line 6: grants: audience is given twice"},
		{"https://token", "http://token", "line 4: grants: issuer"},
		{"https://token", "token", "line 4: grants: issuer"},
		{claims, "{}", "line 3: grants: this one has no claim narrower than *"},
		{claims, `{sub: "*", ref: [main, "**"]}`, "no claim narrower"},
		{claims, `{aud: planstore, iss: "https://*"}`, "no claim narrower"},
		{claims, "", "line 6: grants: claims: write this as"},
		{claims, "{repository_id: }", "line 6: grants: claims: repository_id: it is empty"},
		{claims, "{repository_id: “4711”}", "curly quotes"},
		{claims, "{repository_id:4711}", "line 6: grants: claims: repository_id:4711: it is empty"},
		{"[sre, dba]", "[]", "line 11: grants: claims: groups: the list is empty"},
		{"[sre, dba]", "{a: b}", "line 11: grants: claims: groups"},
		{"[sre, dba]", "[[sre]]", "line 11: grants: claims: groups"},
		{"[prod,", "[Prod,", `line 7: grants: namespaces: "Prod" is not a namespace`},
		{"roles: approver", "roles:\n      - viewer\n      - aprover", `line 15: grants: roles: "aprover" is unknown`},
		{"<<: *github", "<<: github", "line 9: grants: << takes the alias"},
		{"  - &github", "  - text\n  - &github", "line 3: grants: write this as"},
		{soundGrants, "grants: {issuer: a}", "line 1: grants: it takes a list"},
		{soundGrants, "grants: [&a {<<: *a}]", "line 1: grants: <<"},
		{"grants:", "grant:", `line 2: unknown key "grant"; the keys are grants`},
	} {
		refused(t, c[2], file(t, "config", strings.Replace(soundGrants, c[0], c[1], 1)))
	}
}

func TestDoctorChecksIssuersAndGrants(t *testing.T) {
	well, down := issuer.Start(t), issuer.Start(t)
	down.SetDown(true)
	grant := func(i *issuer.Issuer, claims string) string {
		return fmt.Sprintf("  - {issuer: %q, audience: planstore, claims: {%s}, namespaces: prod, roles: viewer}\n", i.URL, claims)
	}
	examine := func(words ...string) (report string) {
		d := doctor{Settings: mustLoad(t, words...), report: func(c Check) { report += fmt.Sprintln(c.Result, c.Name, c.Detail) }}
		d.checkIssuers(t.Context())
		return report
	}
	sound := "grants:\n" + grant(well, "repository_id: 1") + grant(well, "groups: sre")
	if report := examine(file(t, "config", sound)); strings.Count(report, "ok ") != 2 || strings.Count(report, "\n") != 2 {
		t.Errorf("sound grants give:\n%s", report)
	}
	report := examine(file(t, "config", sound+grant(down, "repository: example/infra")), "--oidc-issuer="+well.URL, "--oidc-client-id=0oa1")
	for _, want := range []string{
		"ok OpenID provider", "fail issuer the OpenID provider " + down.URL + " answered with status 502",
		"warn grants the grant on line 3: people who sign in do not match it", "warn grants the grant on line 4: it trusts a name",
	} {
		if !strings.Contains(report, want) {
			t.Errorf("%q is missing from:\n%s", want, report)
		}
	}
}
