package gcs

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/blob/blobtest"
)

func served(t *testing.T, store http.HandlerFunc) *Bucket {
	server := httptest.NewServer(store)
	t.Cleanup(server.Close)
	b, err := Open(t.Context(), Config{Bucket: "bucket", Emulator: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { b.Close() })
	return b
}

func describe(w http.ResponseWriter) {
	w.Header().Set("X-Goog-Generation", "7")
	w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
}

func TestOtherJSONIsNoAnswer(t *testing.T) {
	for _, answer := range []string{`{}`, `null`, `{"status":"ok"}`} {
		b := served(t, func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			fmt.Fprint(w, answer)
		})
		for name, call := range blobtest.EveryCall(b, blob.Prefix{}, "object") {
			if err := call(t.Context()); name != "delete" && (err == nil || errors.Is(err, blob.ErrNotFound)) {
				t.Errorf("%s, answered with %s, = %v", name, answer, err)
			}
		}
	}
}

// Cloud Storage sends only the fields asked for, and the emulator sends all.
func TestListingAsksForItsKind(t *testing.T) {
	b := served(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.FormValue("fields"), "kind,nextPageToken,") {
			fmt.Fprint(w, `{"kind": "storage#objects"}`)
		}
	})
	if _, err := b.List(t.Context(), blob.Query{}); err != nil {
		t.Error(err)
	}
}

func TestBrokenDownloadIsOneRequest(t *testing.T) {
	var asked atomic.Int64
	b := served(t, func(w http.ResponseWriter, _ *http.Request) {
		describe(w)
		w.Header().Set("Content-Length", "5")
		if asked.Add(1) > 3 {
			fmt.Fprint(w, "whole")
		}
	})
	if _, _, err := blobtest.Read(t.Context(), b, blob.Prefix{}.Key("object")); err == nil || asked.Load() != 1 {
		t.Errorf("got %v after %d requests, want an error after one", err, asked.Load())
	}
}

func TestDownloadMustStartAtItsOffset(t *testing.T) {
	b := served(t, func(w http.ResponseWriter, _ *http.Request) {
		describe(w)
		w.Header().Set("Content-Range", "bytes 1-4/5")
		w.WriteHeader(http.StatusPartialContent)
		fmt.Fprint(w, "hole")
	})
	if _, _, err := b.Get(t.Context(), blob.Prefix{}.Key("object"), 3); !errors.Is(err, blob.ErrRejected) {
		t.Errorf("Get = %v, want ErrRejected", err)
	}
}
