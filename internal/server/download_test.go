package server_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/blob/blobtest"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/server/servertest"
)

func TestLogLines(t *testing.T) {
	s := newSession(t, servertest.Options{})
	for _, log := range []string{
		"", "\n", "a\r\nb\n", `"quoted" \ <b>` + "\t\x00\x1b[0m\x7f", "é\xff\xc3", "\xe2\x82",
		strings.Repeat("€", 40_000), "x" + strings.Repeat("😀\xf0\x9f\n", 300_000), string(blobtest.Noise(1, 100_000)),
	} {
		s.put("/api/logs?"+netParams+"&attempt=0", log)
		var got struct{ Results []string }
		if err := json.Unmarshal([]byte(s.want(200, "", "GET", "/api/logs?"+netParams, "").text), &got); err != nil {
			t.Fatal(err)
		}
		// Going through runes turns each invalid byte into U+FFFD.
		if want := strings.Split(string([]rune(log)), "\n"); !slices.Equal(got.Results, want) {
			t.Errorf("log %.40q came back as %.40q", log, got.Results)
		}
	}
}

func TestRangesAndValidators(t *testing.T) {
	data := string(blobtest.Noise(2, 1<<20+100))
	size := len(data)
	for _, format := range []envelope.Format{{}, {Compressed: true, Cipher: envelope.Burrito}} {
		s := newSession(t, servertest.Options{Envelope: envelope.Config{Write: format, Passphrase: "secret"}})
		path := netRun + "plan.bin"
		s.put(path, data)
		head := s.want(200, "", "HEAD", netLayer+"/runs/latest/attempts/latest/plan.bin", "")
		etag := head.Header.Get("ETag")
		if head.ContentLength != int64(size) || head.Header.Get("Content-Location") != path || head.Header.Get("Repr-Digest") == "" {
			t.Errorf("%s: HEAD gives %v", format, head.Header)
		}
		for field, span := range map[string][2]int{
			"bytes=0-0": {0, 1}, "bytes=5-9": {5, 10}, "bytes=1000000-": {1000000, size}, "bytes=-3": {size - 3, size}, "bytes=7-99999999": {7, size},
		} {
			r := s.want(206, "", "GET", path, "", "Range", field, "If-Range", etag)
			if r.text != data[span[0]:span[1]] || r.Header.Get("Content-Range") != fmt.Sprintf("bytes %d-%d/%d", span[0], span[1]-1, size) {
				t.Errorf("%s, %s: %d bytes as %s", format, field, len(r.text), r.Header.Get("Content-Range"))
			}
		}
		s.want(416, "range_not_satisfiable", "GET", path, "", "Range", fmt.Sprintf("bytes=%d-", size))
		s.want(200, data, "GET", path, "", "Range", "bytes=0-1,5-6")
		s.want(304, "", "GET", path, "", "If-None-Match", `"other", W/`+etag)
		s.put(path, "replaced")
		s.want(200, "replaced", "GET", path, "", "If-None-Match", etag)
		s.want(200, "replaced", "GET", path, "", "Range", "bytes=1-2", "If-Range", etag)
	}
}

func TestStoredTextIsNeverAPage(t *testing.T) {
	s := newSession(t, servertest.Options{})
	s.want(200, "", "PUT", netRun+"run.log", "<script>", "Content-Type", "text/html")
	h := s.want(200, "<script>", "GET", netRun+"run.log", "").Header
	if h.Get("Content-Type") != "text/plain; charset=utf-8" || h.Get("X-Content-Type-Options") != "nosniff" {
		t.Errorf("headers %v", h)
	}
}

func TestDamagedObjectIsNeverACompleteAnswer(t *testing.T) {
	key := blob.Prefix{}.Key("layers", "team", "net", "r1", "0", "run.log")
	for _, size := range []int{1, 500_000, 2 << 20} {
		s := newSession(t, servertest.Options{})
		s.put(netRun+"run.log", strings.Repeat("x", size))
		data, info, err := blobtest.Read(t.Context(), s.bucket, key)
		if err == nil {
			data[size/2] ^= 1
			err = s.bucket.Put(t.Context(), key, blob.BytesBody(data), info.Meta)
		}
		if err != nil {
			t.Fatal(err)
		}
		for _, path := range []string{netRun + "run.log", netRun + "run.log?view=masked", "/api/logs?" + netParams} {
			if size <= 1<<20 {
				s.want(500, "damaged", "GET", path, "")
			} else if r := s.do("GET", path, nil); !r.cut && r.StatusCode != http.StatusInternalServerError {
				t.Errorf("%s: %d bytes arrived whole with %d", path, len(r.text), r.StatusCode)
			}
		}
	}
}
