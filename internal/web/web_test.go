package web

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/planstore/planstore/pkg/api"
)

func TestASlowPageIsNotResetOverHTTP2(t *testing.T) {
	t.Parallel()
	f := start(t)
	f.faults["/status"] = func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(1500 * time.Millisecond) // longer than the client timeout
		answerWith(http.StatusOK, api.Page[api.LayerStatus]{})(w, r)
	}
	listener := httptest.NewUnstartedServer(f.pages)
	listener.EnableHTTP2 = true
	listener.StartTLS()
	defer listener.Close()

	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, listener.URL+"/ui/team", nil)
	f.must(err)
	req.Header.Set("Authorization", "Bearer "+f.token)
	res, err := listener.Client().Do(req)
	f.must(err)
	defer res.Body.Close()
	_, err = io.Copy(io.Discard, res.Body)
	if err != nil || res.StatusCode != http.StatusOK || res.ProtoMajor != 2 {
		t.Errorf("got %s over %s, and %v", res.Status, res.Proto, err)
	}
}
