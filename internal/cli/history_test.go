package cli

import (
	"encoding/csv"
	"regexp"
	"strings"
	"testing"
)

func TestHistoryFindAndStatusReports(t *testing.T) {
	const (
		job   = `"by":"https://token.actions.githubusercontent.com#repo:acme/infra:ref:main","actor":"octocat","repository":"acme/infra"`
		items = `{"items":[
			{"layer":"db","run":"main","attempt":1,"time":"2026-03-03T00:00:00Z","action":"apply","state":"succeeded","record":{` + job + `},
				"plan":{"run":"main","attempt":0},"add":0,"destroy":2,"hasChanges":true,"approvedBy":["oidc:sre@example.com"]},
			{"layer":"db","run":"main","time":"2026-03-01T00:00:00Z","action":"plan","state":"succeeded","destroy":2,"hasChanges":true,"standing":"applied"},
			{"layer":"web","run":"blind","time":"2026-03-04T00:00:00Z","action":"apply","state":"failed","record":{}},
			{"layer":"web","run":"old","time":"2026-03-02T00:00:00Z","action":"apply","state":"succeeded","inferred":true,"plan":{"run":"p"},"error":"damaged"}]}`
		quarter = "since=2026-01-01T00%3A00%3A00Z&until=2026-04-01T00%3A00%3A00Z"
		dates   = " --since 2026-01-01 --until 2026-04-01"
		gated   = `{"namespace":"a","name":"gated","state":"running","running":[{"run":"r2","attempt":1}],"plan":{"destroy":1,"approval":"waiting"}}`
		stale   = `{"namespace":"a","name":"stale","state":"outdated","plan":{"outdated":true}}`
	)
	answers := map[string]string{
		"namespaces":            `{"items":[{"name":"a"},{"name":"b"}]}`,
		"namespaces/a/timeline": items,
		"namespaces/b/timeline": "!forbidden",
		"namespaces/a/timeline?action=apply&" + quarter: `{"items":[]}`,
		"namespaces/a/layers":                           `{"items":[{"name":"db"}]}`,
		"namespaces/typo/timeline":                      `{"items":[]}`,
		"namespaces/typo/layers":                        `{"items":[]}`,

		"namespaces/a/search?action=delete&address=x&" + quarter: `{"items":[{"layer":"l","run":"r","attempt":2,"address":"x","action":"delete","applied":true,` + job + `}]}`,
		"namespaces/a/search?address=x&since=24h0m0s":            `{"layers":1}`,
		"namespaces/a/layers/l/runs?include=plans":               `{"items":[{"name":"r","record":{` + job + `}}]}`,

		"namespaces/a/status":                          `{"items":[` + stale + `,` + gated + `]}`,
		"namespaces/a/status?layer=stale":              `{"items":[` + stale + `]}`,
		"namespaces/a/status?filter=awaiting-approval": `{"items":[` + gated + `]}`,
	}
	for args, want := range map[string]string{
		"history a": `\ATIME .* APPROVED BY\n` +
			`2026-03-04 00:00 +a/web/blind/0 +apply +failed +unknown +\? .*\n` +
			`.* a/db/main/1 +apply +succeeded +main/0 +\+0 ~0 -2 +- +octocat in acme/infra +oidc:sre@example.com\n` +
			`.* a/web/old/0 +apply +succeeded \(inferred\) +p/0 \(inferred\) +\? .*\n` +
			`.* a/db/main/0 +plan +succeeded +applied +\+0 ~0 -2 .*\n---\na/web/old/0: damaged\nexit 0`,
		"history a --csv": `\Atime,namespace,.*\n2026-03-04T00:00:00Z,a,web,blind,0,apply,failed,false,false,,,,,.*\n` +
			`.*,main,1,apply,succeeded,false,false,main/0,0,0,2,0,0,0,0,true,false,.*,octocat,acme/infra,oidc:sre@example.com,\n`,
		"history a --json":                                `(?s)\A\[\n  \{\n    "namespace": "a",\n    "layer": "web".*exit 0`,
		"history --csv":                                   `(?s)blind.*---\nthe history is incomplete: no history for b.*exit 1`,
		"history a --applies" + dates:                     `\A---\nNo attempt passes the filters.\nexit 0`,
		"history a --applies --csv" + dates:               `\Atime,.*\n---\nexit 0`,
		"history typo --csv":                              `(?s)\A---\n.*has no layers.*exit 4`,
		"history a --csv --json":                          `not both\nexit 2`,
		"history a --commit=":                             `is empty.*\nexit 2`,
		"history a --since 2199-01-01":                    `in the future.*\nexit 2`,
		"history a --since 0s":                            `would match nothing.*\nexit 2`,
		"history a --since 2026-01-01 --until 2026-01-01": `the day after\nexit 2`,
		"history a --until 01/02/2026":                    `is not a time`,

		"find x a --action destroy" + dates: `a/l/r/2 +x +delete +applied +- +octocat in acme/infra\n---\nexit 0`,
		"find x a --since 1d":               `passes the filters.*\nexit 0`,
		"ls a/l":                            `\nr .* octocat in acme/infra `,

		"status a":                                 `RUNNING\na/gated +running, plan awaiting approval .* r2/1\na/stale +outdated .*\n---\na/stale: something else.*\nexit 0`,
		"status a --markdown":                      `\| Running \|\n(\|---){8}\|\n.* \| .r2/1. \|\n`,
		"status a/stale --exit-code":               `(?s)AGE\n.*exit 3`,
		"status a --awaiting-approval --exit-code": `\na/gated .*\n---\nexit 3`,
	} {
		if got := against(t, answers, strings.Fields(args)...); !regexp.MustCompile(want).MatchString(got) {
			t.Errorf("%s: want %s in\n%s", args, want, got)
		}
	}
}

func TestNoCellIsAFormula(t *testing.T) {
	for text, want := range map[string]string{
		"=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@SUM(A1)": "'@SUM(A1)", "＝1": "'＝1",
		"  =1": "  '=1", "\t=1": `\t=1`, "a\r\n=1": `a\r\n=1`, "a;=1": "a;'=1", `a;"=1`: `a;"'=1`,
		"fix-a=b@c": "fix-a=b@c", `a,"b"`: `a,"b"`,
	} {
		var item historyItem
		item.Run = text
		item.Error = text
		item.ApprovedBy = []string{text}
		var out strings.Builder
		(&console{out: &out}).printHistoryCSV([]historyItem{item})
		rows, err := csv.NewReader(strings.NewReader(out.String())).ReadAll()
		if err != nil || len(rows) != 2 {
			t.Fatalf("%q: %v in\n%s", text, err, &out)
		}
		for i, heading := range rows[0] {
			if (heading == "run" || heading == "error" || heading == "approvedBy") && rows[1][i] != want {
				t.Errorf("%s is %q, want %q", heading, rows[1][i], want)
			}
		}
	}
}
