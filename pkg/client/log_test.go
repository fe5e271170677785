package client_test

import (
	"cmp"
	"context"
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

// linesOf answers with text from the line that is asked for, and then breaks the connection or ends.
func linesOf(text string, breaks bool) roundTripper {
	return func(r *http.Request) (*http.Response, error) {
		query := r.URL.Query()
		if query.Get("keepLines") != "true" || query.Has("offset") {
			return refusal(400, client.CodeInvalid)(r)
		}
		line, _ := strconv.Atoi(cmp.Or(query.Get("line"), "1"))
		var body io.Reader = strings.NewReader(strings.Join(strings.SplitAfter(text, "\n")[line-1:], ""))
		if breaks {
			body = io.MultiReader(body, iotest.ErrReader(io.ErrUnexpectedEOF))
		}
		header := http.Header{"Content-Location": {"/runs/r1/attempts/2/run.log"}, "Planstore-Line": {strconv.Itoa(line)}}
		return &http.Response{StatusCode: http.StatusOK, Header: header, Body: io.NopCloser(body)}, nil
	}
}

// lacking answers as a release that does not know a parameter.
func lacking(param string, otherwise roundTripper) roundTripper {
	return func(r *http.Request) (*http.Response, error) {
		if !r.URL.Query().Has(param) {
			return otherwise(r)
		}
		w := httptest.NewRecorder()
		w.Header().Set("Content-Type", "application/problem+json")
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprintf(w, `{"code":%q,"detail":"unknown parameter \"%s\"; this route takes [view]"}`, client.CodeInvalid, param)
		return w.Result(), nil
	}
}

func TestAMaskedFollowerResumesWhenMoreIsMasked(t *testing.T) {
	const first, later = "id abc\nkey abc!\nuse ab", "id (sensitive)\nkey (sensitive)!\n"
	old := lacking("follow", nil)
	for name, tc := range map[string]struct {
		answers   []roundTripper
		want, err string
	}{
		"earlier lines":  {[]roundTripper{linesOf(first, true), linesOf(later+"use about\nend\n", false)}, first + "out\nend\n", "<nil>"},
		"the open line":  {[]roundTripper{linesOf(first, true), linesOf(later+"use (sensitive)\nen", true), linesOf(later+"use (sensitive)\nend", false)}, first + "\nuse (sensitive)\nend", "<nil>"},
		"lost":           {[]roundTripper{linesOf(first, true), linesOf(later+"use ", false)}, first, "<nil>"},
		"replaced":       {[]roundTripper{linesOf(first, true), linesOf("some\nother (sensitive)\ntext\n", false)}, first, "was replaced"},
		"shorter":        {[]roundTripper{linesOf(first, true), linesOf("one\n", false)}, first, "was replaced"},
		"mixed fleet":    {times(3, old, linesOf(first, true), old, lacking("keepLines", nil), linesOf(first+"\n", false)), first + "\n", "<nil>"},
		"old fleet":      {[]roundTripper{linesOf(first, true), old}, first, "unknown parameter"},
		"without a line": {times(2, lacking("keepLines", logUpTo(first, 9)), lacking("keepLines", logUpTo(first, len(first)))), first, "<nil>"},
	} {
		synctest.Test(t, func(t *testing.T) {
			log := must(scripted(nil, tc.answers...).Log(t.Context(), network.At("r1", 2), client.LogOptions{Follow: true, Masked: true}))
			defer log.Close()
			if got, err := io.ReadAll(log); string(got) != tc.want || !strings.Contains(fmt.Sprint(err), tc.err) {
				t.Errorf("%s: got %q, %v", name, got, err)
			}
		})
	}
}

func TestWaitingForARunBacksOff(t *testing.T) {
	for name, wait := range map[string]func(context.Context, *client.Client){
		"Log": func(ctx context.Context, c *client.Client) {
			_, _ = c.Log(ctx, network, client.LogOptions{Follow: true, Wait: true})
		},
		"Wait": func(ctx context.Context, c *client.Client) {
			_, _ = c.Wait(ctx, network)
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), 130*time.Second)
			defer cancel()
			start, late := time.Now(), 0
			wait(ctx, scripted(nil, func(r *http.Request) (*http.Response, error) {
				if time.Since(start) > 30*time.Second {
					late++
				}
				return refusal(404, client.CodeNotFound)(r)
			}))
			if late != 10 {
				t.Errorf("%s made %d requests in 100 s", name, late)
			}
		})
	}
}
