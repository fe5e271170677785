package server_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/planstore/planstore/internal/auth"
	"github.com/planstore/planstore/internal/server"
	"github.com/planstore/planstore/internal/server/servertest"
	"github.com/planstore/planstore/pkg/api"
)

const (
	liveRun       = netLayer + "/runs/live/attempts/0/"
	runningRecord = `{"action":"apply","state":"running"}`
	endedRecord   = `{"action":"apply","state":"succeeded"}`
)

func TestRecordsAreChecked(t *testing.T) {
	s := newSession(t, servertest.Options{})
	with := func(fields string) string { return `{"action":"apply","state":"running",` + fields + `}` }
	for body, named := range map[string]string{
		``:                                    "JSON object",
		`[]`:                                  "JSON object",
		`{"state":"running"}`:                 "action",
		`{"action":"plan","state":"lost"}`:    "state",
		`{"Action":"plan","state":"running"}`: "Action",
		with(`"colour":"red"`):                "colour",
		with(`"state":"failed"`):              "twice",
		with(`"exitCode":"1"`):                "exitCode",
		with(`"plan":{"run":"r"}`):            "plan.attempt",
		with(`"plan":{"run":"latest","attempt":0}`): "plan.run",
		with(`"plan":{"layer":"other"}`):            "plan.layer",
		with(`"speculative":true`):                  "speculative",
		with(`"sha256":{"plan.bin":"abc"}`):         "sha256",
		with(`"url":"javascript:alert(1)"`):         "url",
		with(`"url":"https://me:token@ci.example"`): "url",
		with(`"branch":"a\u001b[2J"`):               "branch",
		with(`"labels":{"a":1}`):                    "labels.a",
	} {
		s.want(400, named, "PUT", liveRun+"record", body)
	}
	s.want(413, "16384", "PUT", liveRun+"record", with(`"commit":"`+strings.Repeat("a", api.MaxRecord)+`"`))
	s.want(404, "not_found", "GET", liveRun+"record", "")

	s.want(200, `"by":"system:serviceaccount:planstore:admin"`, "PUT", liveRun+"record", with(`"commit":"4F2A9C1D","by":"me","started":7`))
	s.want(200, `"state":"running"`, "GET", netLayer+"/runs/latest/attempts/latest/record", "")
	s.want(200, `"name":"live"`, "GET", netLayer+"/runs?commit=4f2a9c1", "")
	s.want(200, `"items":[]`, "GET", netLayer+"/runs?commit=4f2a9c2", "")
	s.want(400, "commit", "GET", netLayer+"/runs?commit=4f2a9c", "")
}

func TestAppendingAndReading(t *testing.T) {
	s := newSession(t, servertest.Options{Limits: server.Config{MaxArtifactSize: 100}})
	log := liveRun + "run.log"
	s.want(409, "not running", "POST", log+"?offset=0", "x")
	s.put(liveRun+"record", runningRecord)
	s.want(200, `{"results":[""]}`, "GET", "/api/logs?namespace=team&layer=net&run=live", "")
	s.want(200, `{"size":14}`, "POST", log+"?offset=0", "one\ntwo\nthree\n")
	for _, query := range []string{"", "?offset=", "?offset=-1", "?offset=x", "?offset=0&ofset=1"} {
		s.want(400, "set", "POST", log+query, "x")
	}
	s.want(405, "run.log", "POST", liveRun+"plan.bin?offset=0", "x")
	s.want(413, "--max-artifact-size", "POST", log+"?offset=14", strings.Repeat("x", 90))
	if r := s.want(409, "past its end", "POST", log+"?offset=15", "x"); !strings.Contains(r.text, `"size":14`) {
		t.Errorf("no size in %s", r.text)
	}

	for _, live := range []string{"true", ""} {
		for query, want := range map[string]string{"": "one\ntwo\nthree\n", "?tail=2": "two\nthree\n", "?tail=0": "", "?tail=9": "one\ntwo\nthree\n", "?offset=8": "three\n"} {
			for _, view := range []string{"", "view=masked"} {
				r := s.want(200, "", "GET", log+"?"+strings.Trim(strings.TrimPrefix(query, "?")+"&"+view, "&"), "")
				if offset := r.Header.Get("Planstore-Offset"); r.text != want || r.Header.Get("Planstore-Live") != live || query != "" && offset != fmt.Sprint(14-len(want)) {
					t.Errorf("%s %s gives %q, with headers %v", query, view, r.text, r.Header)
				}
			}
		}
		s.want(206, "ee\n", "GET", log, "", "Range", "bytes=-3")
		s.want(416, "14 bytes", "GET", log+"?offset=15", "")
		s.want(200, `["one","two","three",""]`, "GET", "/api/logs?namespace=team&layer=net&run=live", "")
		s.put(liveRun+"record", endedRecord)
	}
}

func (s session) follow(query string) *bufio.Reader {
	s.t.Helper()
	req, _ := http.NewRequestWithContext(s.t.Context(), http.MethodGet, s.URL+liveRun+"run.log?follow=true"+query, nil)
	req.Header.Set("Authorization", s.token)
	res, err := http.DefaultClient.Do(req)
	if err != nil || res.StatusCode != http.StatusOK {
		s.t.Fatalf("following: %v, %v", res, err)
	}
	s.t.Cleanup(func() { res.Body.Close() })
	return bufio.NewReader(res.Body)
}

func TestASecretSplitAcrossAppendsIsMasked(t *testing.T) {
	s := newSession(t, servertest.Options{})
	viewer := s.as(s.RoleToken("team", auth.GetViews))
	s.put(netRun+"plan.json", planWithSecret("hunter2-hunter2"))
	s.put(liveRun+"record", runningRecord)
	s.want(200, "", "POST", liveRun+"run.log?offset=0", "first\nit is hunter2-hun")
	if r := viewer.want(200, "", "GET", liveRun+"run.log?view=masked", ""); r.text != "first\nit is " {
		t.Errorf("so far: %q", r.text)
	}
	followed := viewer.follow("&view=masked")
	if line, err := followed.ReadString('\n'); line != "first\n" {
		t.Errorf("got %q, %v", line, err)
	}
	s.want(200, "", "POST", liveRun+"run.log?offset=23", "ter2\nlast")
	s.put(liveRun+"record", endedRecord)
	if rest, err := io.ReadAll(followed); string(rest) != "it is (sensitive)\nlast" || err != nil {
		t.Errorf("got %q, %v", rest, err)
	}
	// An offset counts masked bytes, so it cannot start inside the secret.
	if rest, _ := io.ReadAll(viewer.follow("&view=masked&offset=13")); string(rest) != "sensitive)\nlast" {
		t.Errorf("resumed with %q", rest)
	}
}

func TestFollowersAreLimitedCheckedAndDrained(t *testing.T) {
	s := newSession(t, servertest.Options{Limits: server.Config{MaxRequests: 1, MaxFollowers: 2, RecheckEvery: 10 * time.Millisecond}})
	s.put(liveRun+"record", runningRecord)
	reader := s.as(s.RoleToken("team", auth.GetArtifacts))
	revoked, drained := reader.follow(""), s.follow("")
	s.want(503, "--max-followers", "GET", liveRun+"run.log?follow=true", "")
	s.want(200, "running", "GET", liveRun+"record", "")

	s.Revoke(reader.token)
	if _, err := io.ReadAll(revoked); err == nil {
		t.Error("a follower whose token was revoked saw a clean end")
	}
	s.Drain()
	if _, err := io.ReadAll(drained); err == nil {
		t.Error("a follower of a replica that drains saw a clean end")
	}
}

func TestASlowReaderHoldsNoRoomForParsing(t *testing.T) {
	s := newSession(t, servertest.Options{})
	var changes []string
	for i := range 3000 {
		changes = append(changes, fmt.Sprintf(`{"address":"a.b%d","mode":"managed","change":{"actions":["create"],"after":{"v":%q}}}`, i, strings.Repeat("text ", 800)))
	}
	s.put(netRun+"plan.json", `{"format_version":"1.2","terraform_version":"1.11.5","planned_values":{},"resource_changes":[`+strings.Join(changes, ",")+`]}`)
	s.put(netRun+"run.log", strings.Repeat("a line of the log\n", 1<<20))
	for _, view := range []string{"changes", "run.log?view=masked"} {
		slow := s.dial()
		fmt.Fprintf(slow, "GET %s HTTP/1.1\r\nHost: x\r\nAuthorization: %s\r\n\r\n", netRun+view, s.Token)
		if status := slow.status(t); status != http.StatusOK {
			t.Fatalf("%s: %d", view, status)
		}
	}
	s.want(200, `"add":3000`, "GET", netRun+"summary", "")
}

func TestDiffAcrossLayersNeedsBothPermissions(t *testing.T) {
	s := newSession(t, servertest.Options{})
	s.put(netLayer+"/runs/r1/attempts/3/plan.json", planWithSecret("hunter2-hunter2"))
	for _, layer := range []string{"team/layers/net-pr-1", "other/layers/net"} {
		s.put("/v1/namespaces/"+layer+"/runs/r2/attempts/0/plan.json", planWithSecret("hunter2-hunter2"))
	}
	tenant := s.as(s.TenantToken("team"))
	tenant.want(200, `"from":{"run":"r2","attempt":0},"to":{"run":"r1","attempt":3}`, "GET", netLayer+"/diff?fromLayer=team/net-pr-1&to=r1/3", "")
	tenant.want(403, "namespace other", "GET", netLayer+"/diff?fromLayer=other/net&from=r2", "")
}
