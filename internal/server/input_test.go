package server_test

import (
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/planstore/planstore/internal/server"
	"github.com/planstore/planstore/internal/server/servertest"
)

func TestBadInputIsNamedAndChangesNothing(t *testing.T) {
	s := newSession(t, servertest.Options{Limits: server.Config{MaxArtifactSize: 100}})
	s.put(netRun+"plan.json", "the plan")
	before := s.bucket.Keys()

	for param, values := range map[string][]string{
		"namespace": {"", "..", "Team", "a/b"},
		"layer":     {"", "..", "../other", "a\x00b", "a\nb", strings.Repeat("a", 254)},
		"run":       {"", "..", "r1/0", "latest"},
		"attempt":   {"-1", "2147483648", "99999999999999999999", "x", "latest"},
		"format":    {"yaml"},
	} {
		for _, value := range values {
			query := url.Values{"namespace": {"team"}, "layer": {"net"}, "run": {"r1"}, "attempt": {"0"}}
			query.Set(param, value)
			for _, method := range []string{"PUT", "GET"} {
				if r := s.want(400, param, method, "/api/plans?"+query.Encode(), "x"); strings.Count(r.text, "\n") != 1 {
					t.Errorf("not one line: %q", r.text)
				}
			}
		}
	}
	for path, named := range map[string]string{
		"/api/plans?" + netParams:                                                    "attempt",
		"/api/plans?" + netParams + "&attempt=0&format=bin;":                         "malformed",
		"/api/plans?" + netParams + "&attempt=0&namespace=other":                     "namespace",
		"/api/repository/revision/bundle?namespace=team&name=r&ref=../x&revision=a":  "ref",
		"/api/repository/revision/bundle?namespace=team&name=..&ref=main&revision=a": "name",
		netLayer + "/runs/..%2F..%2Fx/attempts/0/plan.json":                          "run",
		netLayer + "/runs/latest/attempts/0/plan.json":                               "run",
		netLayer + "/runs/r1/attempts/latest/plan.json":                              "attempt",
		netRun + "plan.yaml":                           "artifact",
		"/v1/namespaces/team/repositories/r/bundles/a": "ref",
	} {
		s.want(400, named, "PUT", path, "x")
	}
	s.want(400, "limit", "GET", netLayer+"/runs?limit=1001", "")
	s.want(400, "cursor", "GET", netLayer+"/runs?cursor=abc", "")
	s.want(400, "view", "GET", netRun+"run.log?view=maskd", "")
	s.want(400, "veiw", "GET", netRun+"run.log?veiw=masked", "")
	s.want(400, "form", "GET", netLayer+"/diff?form=r1", "")
	s.want(400, "filters", "GET", "/v1/namespaces/team/status?filters=destroys", "")
	s.want(400, "run", "DELETE", netLayer+"/runs/latest", "")
	s.want(400, "dryRun", "DELETE", netLayer+"?dryRun=true", "")
	s.want(400, "If-Match", "DELETE", netLayer, "", "If-Match", `"x"`)
	s.want(400, "If-None-Match", "PUT", netRun+"plan.json", "x", "If-None-Match", "*")
	s.want(405, "GET", "DELETE", netLayer+"/runs/", "")
	s.want(404, "no_such_route", "GET", "/v2", "")

	const gc = "/v1/maintenance/gc?olderThan=0s&idleLayers=0s&layerPattern=*"
	for query, named := range map[string]string{"&dryrun=true": "dryrun", "&dryRun=": "dryRun", "&namespace=": "namespace", "&keepPlans=-1": "keepPlans"} {
		s.want(400, named, "POST", gc+query, "")
	}
	s.want(400, "body", "POST", gc, `{"dryRun":true}`)
	s.want(400, "layerPattern", "POST", "/v1/maintenance/gc?idleLayers=0s", "")

	big := strings.Repeat("x", 101)
	s.want(413, "--max-artifact-size", "PUT", netRun+"plan.json", big)
	if r := s.do("PUT", netRun+"plan.json", io.MultiReader(strings.NewReader(big))); r.StatusCode != http.StatusRequestEntityTooLarge {
		t.Errorf("without Content-Length: got %d", r.StatusCode)
	}

	s.want(200, "the plan", "GET", netRun+"plan.json", "")
	if after := s.bucket.Keys(); !slices.Equal(before, after) {
		t.Errorf("the bucket went from %q to %q", before, after)
	}
	s.put(netRun+"plan.json", big[1:])
}

func TestSpellingsThatMeanTheSame(t *testing.T) {
	s := newSession(t, servertest.Options{})
	s.put("/api/plans?"+netParams+"&attempt=007&format=BIN", "saved")
	for _, path := range []string{
		"/api/plans/?" + netParams + "&format=bin",
		netLayer + "/runs/r1/attempts/7/plan.bin/",
		netLayer + "/runs/%721/attempts/latest/plan%2Ebin",
	} {
		for _, scheme := range []string{"", "Bearer ", "bEARER  "} {
			s.as(scheme+s.Token).want(200, "saved", "GET", path, "")
		}
	}
	for _, token := range []string{"", "Bearer", "wrong", strings.Repeat("x", 17<<10)} {
		s.as(token).want(401, "token", "GET", "/v1/whoami", "")
	}
}

func TestContentDigest(t *testing.T) {
	s := newSession(t, servertest.Options{})
	sum256, sum512 := sha256.Sum256([]byte("new")), sha512.Sum512([]byte("new"))
	for _, field := range []string{
		"sha-256=:" + base64.StdEncoding.EncodeToString(sum256[:]) + ":",
		"md5=:AAAA:, sha-512=:" + base64.StdEncoding.EncodeToString(sum512[:]) + ":",
	} {
		s.put(netRun+"run.log", "old")
		s.want(400, "digest_mismatch", "PUT", netRun+"run.log", "neW", "Content-Digest", field)
		s.want(200, "old", "GET", netRun+"run.log", "")
		s.want(200, `"size":3`, "PUT", netRun+"run.log", "new", "Content-Digest", field)
	}
	for _, field := range []string{"md5=:AAAA:", "sha-256=abc", "sha-256=:AAAA:"} {
		s.want(400, "RFC 9530", "PUT", netRun+"run.log", "new", "Content-Digest", field)
	}
}
