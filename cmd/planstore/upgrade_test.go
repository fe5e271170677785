package main

import (
	"context"
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"sync/atomic"
	"testing"

	"github.com/planstore/planstore/pkg/client"
)

// TestDuringAnUpgrade moves a caller to a replica from before records, where it
// stays for as long as its connection lasts.
func TestDuringAnUpgrade(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	type isOld struct{}
	var met, appended, followed atomic.Bool
	newer := httputil.NewSingleHostReverseProxy(check(url.Parse(b.front.URL)))
	service := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		old := r.Context().Value(isOld{}).(*atomic.Bool)
		var refusal string
		switch name := path.Base(r.URL.Path); {
		case r.Method == http.MethodPut && name == "plan.bin":
			old.Store(true)
		case r.Method == http.MethodGet && name == "mixed" && met.CompareAndSwap(false, true):
			old.Store(true)
		case r.Method == http.MethodPost && (old.Load() || appended.CompareAndSwap(false, true)):
			old.Store(true)
			w.WriteHeader(http.StatusMethodNotAllowed)
			return
		case old.Load() && name == "record":
			refusal = `invalid artifact "record"`
		case r.URL.Query().Has("follow") && (old.Load() || followed.CompareAndSwap(false, true)):
			old.Store(true)
			refusal = `unknown parameter "follow"`
		case r.URL.Query().Has("tail"):
			refusal = `unknown parameter "tail"`
		}
		if refusal == "" {
			newer.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/problem+json")
		w.WriteHeader(http.StatusBadRequest)
		_ = json.NewEncoder(w).Encode(client.Problem{Code: client.CodeInvalid, Detail: refusal})
	}))
	service.Config.ConnContext = func(ctx context.Context, _ net.Conn) context.Context {
		return context.WithValue(ctx, isOld{}, new(atomic.Bool))
	}
	service.Start()
	defer service.Close()

	b.write("plan.bin", "saved")
	b.write("tool", "#!/bin/sh\necho '{\"format_version\":\"1.2\",\"terraform_version\":\"1.11.5\",\"planned_values\":{}}'")
	b.planstore("push", "team-a/app/p", "plan.bin", "--tool", "./tool", "--server", service.URL).exits(0)
	b.planstore("wait", "team-a/app/p").exits(0)
	b.script("mixed", "echo kept", "--server", service.URL, "--retry-for", "1h").exits(0)
	b.wantRecord("mixed", client.Succeeded, 0)
	b.planstore("logs", "team-a/app/mixed", "-f", "--server", service.URL).exits(0).says("kept")
	if !met.Load() || !appended.Load() || !followed.Load() || b.log("mixed") != "kept\n" {
		t.Errorf("the log is %q", b.log("mixed"))
	}
	b.planstore("logs", "team-a/app/p", "--tail", "1", "--server", service.URL).exits(2).says("older than this program")
}
