package service

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const soundRules = `compress: true
protect:
  - layers: prod/*
    except: "*/*-pr-*"
    when: destroys
  - layers: ["*/db", staging/net]
    when: changes
    approvals: 2
    expires: 12h
    self: yes
`

func TestRulesAsPeopleSaveThem(t *testing.T) {
	for _, text := range []string{soundRules, "\ufeff" + strings.ReplaceAll(soundRules, "\n", "\r\n")} {
		got := mustLoad(t, file(t, "config", text)).protect
		equal(t, "rules", got, "[{3 [prod/*] [*/*-pr-*] destroys 1 168h0m0s false} {6 [*/db staging/net] [] changes 2 12h0m0s true}]")
	}
}

func TestABadRuleStopsTheServerAndNamesItsLine(t *testing.T) {
	for _, c := range [][3]string{
		{"prod/*", "prod", "line 3: protect: layers: \"prod\" is not NAMESPACE/LAYER"},
		{"- layers: prod/*\n    except", "- except", "line 3: protect: this one has no layers"},
		{`"*/*-pr-*"`, `*/*-pr-*`, "line 4"},
		{"    when: destroys\n", "", "line 3: protect: this one has no when"},
		{"when: destroys", "when: destroy", "line 5: protect: when"},
		{"approvals: 2", "approvals: 0", "line 8: protect: approvals"},
		{"approvals: 2", "approvers: 2", "line 8: protect: approvers: unknown key"},
		{"12h", "0s", "line 9: protect: expires"},
		{"12h", "7", "line 9: protect: expires"},
		{"self: yes", "self: maybe", "line 10: protect: self"},
	} {
		refused(t, c[2], file(t, "config", strings.Replace(soundRules, c[0], c[1], 1)))
	}
}

func TestDoctorSaysWhichLayersEachRuleMatches(t *testing.T) {
	dir := t.TempDir()
	for _, layer := range []string{"prod/db", "prod/db-pr-4", "prod/net"} {
		if err := os.MkdirAll(filepath.Join(dir, "layers", layer, "r", "0"), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(dir, "layers", layer, "r", "0", "run.log"), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	rules := soundRules + "  - {layers: prd/*, when: changes}\n"
	var got []string
	Doctor(t.Context(), mustLoad(t, file(t, "config", rules), "--storage="+dir, "--auth=local"), func(c Check) {
		if c.Name == "protect" {
			got = append(got, c.Result+": "+c.Detail)
		}
	})
	for i, want := range []string{"ok: the rule at line 3 (prod/*) matches prod/db, prod/net", "warn: the rule at line 6 (*/db, staging/net) matches no layer that an earlier", "warn: the rule at line 11 (prd/*) matches no stored layer"} {
		if len(got) != 3 || !strings.HasPrefix(got[i], want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
