package server_test

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/planstore/planstore/internal/auth"
	"github.com/planstore/planstore/internal/server/servertest"
)

// lostAtOnce makes every running attempt read as lost.
var lostAtOnce = servertest.Options{LostAfter: time.Nanosecond}

func (s session) sealLostLogs() {
	s.t.Helper()
	s.want(200, "", "POST", "/v1/maintenance/gc?olderThan=30d&dryRun=false", "")
	if r := s.want(200, "", "GET", liveRun+"run.log", ""); r.Header.Get("ETag") == "" {
		s.t.Fatal("gc has not sealed the log")
	}
}

func TestHalfASecretStaysHeldWhileAnAttemptIsLost(t *testing.T) {
	s := newSession(t, lostAtOnce)
	viewer := s.as(s.RoleToken("team", auth.GetViews))
	s.put(netRun+"plan.json", planWithSecret("hunter2-hunter2"))
	s.put(liveRun+"record", runningRecord)
	s.want(200, "", "POST", liveRun+"run.log?offset=0", "it is hun")
	wantMasked := func(want string) {
		t.Helper()
		for _, query := range []string{"", "&tail=1", "&offset=0", "&follow=true"} {
			if r := viewer.want(200, "", "GET", liveRun+"run.log?view=masked"+query, ""); r.text != want {
				t.Errorf("%q gives %q, want %q", query, r.text, want)
			}
		}
	}
	wantMasked("it is ")
	s.sealLostLogs()
	wantMasked("it is ")
	s.want(200, "", "POST", liveRun+"run.log?offset=9", "ter2-hunter2, hun")
	wantMasked("it is (sensitive), ")
	s.put(liveRun+"record", endedRecord)
	wantMasked("it is (sensitive), hun")
}

func TestEveryRouteReadsWhatContinuesASealedLog(t *testing.T) {
	s := newSession(t, lostAtOnce)
	s.put(liveRun+"record", runningRecord)
	s.want(200, "", "POST", liveRun+"run.log?offset=0", "one\n")
	s.sealLostLogs()
	s.want(200, `{"size":8}`, "POST", liveRun+"run.log?offset=4", "two\n")
	s.want(200, "one\ntwo\n", "GET", liveRun+"run.log", "")
	s.want(206, "e\ntw", "GET", liveRun+"run.log", "", "Range", "bytes=2-5")
	s.want(200, `["one","two",""]`, "GET", "/api/logs?namespace=team&layer=net&run=live", "")
	if r := s.want(200, "", "HEAD", liveRun+"run.log", ""); r.Header.Get("Content-Length") != "8" {
		t.Errorf("got %v", r.Header)
	}
}

func TestWhereAMaskedLogStarts(t *testing.T) {
	s := newSession(t, servertest.Options{})
	s.put(netRun+"plan.json", planWithSecret("first-half-of-it\nsecond-half-of-it"))
	s.put(liveRun+"record", runningRecord)
	s.want(200, "", "POST", liveRun+"run.log?offset=0", "one\nfirst-half-of-it\nsecond-half-of-it\nfour\n")
	const whole = "one\n(sensitive)\n(sensitive)\nfour\n"
	log := liveRun + "run.log?view=masked&keepLines=true"

	if line, err := s.follow("&view=masked&keepLines=true&line=4").ReadString('\n'); line != "four\n" {
		t.Errorf("followed %q, %v", line, err)
	}
	for range 2 {
		for query, want := range map[string]string{"": "1:" + whole, "&tail=2": "3:(sensitive)\nfour\n", "&line=4": "4:four\n", "&line=5": "5:", "&offset=33": ":"} {
			r := s.want(200, "", "GET", log+query, "")
			if got := r.Header.Get("Planstore-Line") + ":" + r.text; got != want {
				t.Errorf("%q gives %q, want %q", query, got, want)
			}
		}
		s.want(416, "33 bytes", "GET", log+"&offset=34", "")
		s.want(416, "33 bytes", "GET", log+"&offset=34&follow=true", "")
		s.want(416, "", "HEAD", log+"&offset=34", "")
		s.want(416, "line 5", "GET", log+"&line=6", "")
		s.put(liveRun+"record", endedRecord)
	}
	for _, query := range []string{"keepLines=true", "view=masked&line=1", "view=masked&keepLines=true&line=0", "view=masked&keepLines=true&line=1&tail=1"} {
		s.want(400, "ine", "GET", liveRun+"run.log?"+query, "")
	}
}

func TestAMaskedFollowerSeesAPrompt(t *testing.T) {
	s := newSession(t, servertest.Options{})
	s.put(netRun+"plan.json", planWithSecret("hunter2-hunter2"))
	s.put(liveRun+"record", runningRecord)
	const prompt = "10%\r20%\r  Enter a value: "
	s.want(200, "", "POST", liveRun+"run.log?offset=0", prompt)
	var got strings.Builder
	_, err := io.CopyN(&got, s.follow("&view=masked"), int64(len(prompt)))
	if got.String() != prompt {
		t.Errorf("got %q, %v", got.String(), err)
	}
}
