package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/planstore/planstore/pkg/client"
)

// scripted returns a client whose requests get the answers in turn, and the
// last one from then on.
func scripted(waiting func(error), answers ...roundTripper) *client.Client {
	return must(client.New("http://localhost", client.Options{
		Token:   client.StaticToken("t"),
		Waiting: waiting,
		Transport: roundTripper(func(r *http.Request) (*http.Response, error) {
			answer := answers[0]
			if len(answers) > 1 {
				answers = answers[1:]
			}
			return answer(r)
		}),
	}))
}

func refusal(status int, code string) roundTripper {
	return func(*http.Request) (*http.Response, error) {
		w := httptest.NewRecorder()
		w.Header().Set("Planstore-Code", code)
		w.WriteHeader(status)
		return w.Result(), nil
	}
}

func runIn(state client.RunState) roundTripper {
	return func(*http.Request) (*http.Response, error) {
		w := httptest.NewRecorder()
		w.Header().Set("Content-Type", "application/json")
		attempt := client.Attempt{}
		if state != "" {
			attempt.Record = &client.Record{State: state}
		}
		err := json.NewEncoder(w).Encode(client.Run{Name: "r1", Attempts: []client.Attempt{attempt}})
		return w.Result(), err
	}
}

func times(n int, answer roundTripper, then ...roundTripper) []roundTripper {
	for range n {
		then = append([]roundTripper{answer}, then...)
	}
	return then
}

func TestCallsWaitThroughAnImport(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		importing, told := refusal(503, client.CodeImporting), 0
		c := scripted(func(error) { told++ }, times(40, importing, runIn(""))...)
		if run, err := c.Run(t.Context(), "a", "b", ""); run.Name != "r1" || err != nil || told != 40 {
			t.Errorf("got %+v, %v after %d notices", run, err, told)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		if _, err := scripted(nil, importing).Run(ctx, "a", "b", ""); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("an import without end: %v", err)
		}
	})
}

func TestWait(t *testing.T) {
	absent, away := refusal(404, client.CodeNotFound), refusal(502, "")
	for name, tc := range map[string]struct {
		answers []roundTripper
		want    client.RunState
		err     error
	}{
		"not begun":         {times(3, absent, runIn(client.Running), runIn(client.Failed)), client.Failed, nil},
		"lost":              {times(1, runIn(client.Lost), runIn(client.Succeeded)), client.Lost, nil},
		"back after outage": {times(20, away, runIn(client.Lost), runIn(client.Succeeded)), client.Succeeded, nil},
		"gone after outage": {times(20, away, runIn(client.Lost)), client.Lost, nil},
		"no record":         {times(1, runIn("")), "", client.ErrNotFound},
		"forbidden":         {times(1, refusal(403, client.CodeForbidden)), "", client.ErrForbidden},
		"never ends":        {times(1, runIn(client.Running)), "", context.DeadlineExceeded},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
			defer cancel()
			if got, err := scripted(nil, tc.answers...).Wait(ctx, network); got.State != tc.want || !errors.Is(err, tc.err) {
				t.Errorf("%s: got %q, %v", name, got.State, err)
			}
		})
	}
}

func TestWaitSaysWhatItWasWaitingFor(t *testing.T) {
	stalled := func(r *http.Request) (*http.Response, error) {
		<-r.Context().Done()
		return nil, r.Context().Err()
	}
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		_, err := scripted(nil, runIn(client.Running), stalled).Wait(ctx, network)
		if !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "/r1/0 is still running") {
			t.Errorf("got %v", err)
		}
	})
}

// logUpTo answers with text from the offset that is asked for, or from 7 for a
// tail, and breaks the connection at end unless that is the end of the text.
func logUpTo(text string, end int) roundTripper {
	return func(r *http.Request) (*http.Response, error) {
		offset, _ := strconv.Atoi(r.URL.Query().Get("offset"))
		if r.URL.Query().Has("tail") {
			offset = 7
		} else if !strings.Contains(r.URL.Path, "/runs/r1/attempts/2/") {
			return refusal(400, client.CodeInvalid)(r)
		}
		var body io.Reader = strings.NewReader(text[offset:end])
		if end < len(text) {
			body = io.MultiReader(body, iotest.ErrReader(io.ErrUnexpectedEOF))
		}
		header := http.Header{"Content-Location": {"/runs/r1/attempts/2/run.log"}, "Planstore-Offset": {strconv.Itoa(offset)}}
		return &http.Response{StatusCode: http.StatusOK, Header: header, Body: io.NopCloser(body)}, nil
	}
}

func TestFollowResumes(t *testing.T) {
	var text string
	for i := range 300 {
		text += fmt.Sprintln("line", i)
	}
	other, away := strings.ToUpper(text), refusal(502, "")
	for name, tc := range map[string]struct {
		then      []roundTripper
		want, err string
	}{
		"outage":    {times(20, away, logUpTo(text, 900), logUpTo(text, 1000), logUpTo(text, 2000), logUpTo(text, len(text))), text[7:], "<nil>"},
		"replaced":  {times(1, logUpTo(other, len(other))), text[7:1000], "was replaced"},
		"shorter":   {times(1, refusal(416, client.CodeBadRange)), text[7:1000], "was replaced"},
		"forbidden": {times(1, refusal(403, client.CodeForbidden)), text[7:1000], "forbidden"},
	} {
		synctest.Test(t, func(t *testing.T) {
			c := scripted(nil, append(times(4, refusal(404, client.CodeNotFound), runIn(client.Running), logUpTo(text, 1000)), tc.then...)...)
			log := must(c.Log(t.Context(), network, client.LogOptions{Follow: true, Wait: true, Tail: new(5)}))
			defer log.Close()
			if got, err := io.ReadAll(log); string(got) != tc.want || !strings.Contains(fmt.Sprint(err), tc.err) {
				t.Errorf("%s: got %d bytes, want %d; error %v", name, len(got), len(tc.want), err)
			}
		})
	}
}
