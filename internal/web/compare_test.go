package web

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/planstore/planstore/pkg/client"
)

func TestCompareTakesTheNamesThatItPrints(t *testing.T) {
	f := start(t)
	for _, run := range []string{"team/net/a", "team/pr/b"} {
		f.put(run, client.PlanJSON, f.sample("sample-run"))
	}
	for query, want := range map[string]string{
		"from=team/net/a/0&to=team/pr/b/0":      "From team/net/a/0 to team/pr/b/0",
		"from=a&to=team/pr/b":                   "From team/net/a/0 to team/pr/b/0",
		"from=team/pr/b/0&fromLayer=team/other": "From team/pr/b/0 to team/net/a/0",
	} {
		f.get("/ui/-/compare/team/net?"+query).is(http.StatusOK, "Unsure", "plan.bin", "is missing", want)
	}
	for _, to := range []string{"team//b/0", "../../b", "team/pr/b/0/1"} {
		f.get("/ui/-/compare/team/net?from=a&to=" + to).is(http.StatusBadRequest)
	}
}

func TestTheFilterFindsWhatASearchLinksTo(t *testing.T) {
	f := start(t)
	long := `thing.new["` + strings.Repeat("k", 300) + `"]`
	f.put("team/net/r", client.PlanJSON, `{"format_version":"1.2","resource_changes":[{"address":"`+strings.ReplaceAll(long, `"`, `\"`)+
		`","previous_address":"thing.old","change":{"actions":["no-op"]}}]}`)
	for _, address := range []string{"thing.old", clip(200, long)} {
		f.get("/ui/team/net/r?address="+url.QueryEscape(address)).is(http.StatusOK, "moved from thing.old")
	}
}
