package e2e

import (
	"encoding/json"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/testenv/stores"
)

type check struct{ Name, Result, Detail string }

type findings struct {
	t      testing.TB
	checks []check
}

func (p program) doctor(t testing.TB, code int, args ...string) findings {
	t.Helper()
	stdout, stderr := p.run(t, code, append([]string{"doctor", "--json"}, args...)...)
	if strings.Contains(stdout+stderr, stores.SecretKey) {
		t.Error("doctor printed a credential")
	}
	f := findings{t: t}
	must(t, json.Unmarshal([]byte(stdout), &f.checks))
	return f
}

func (f findings) has(name, result string, words ...string) {
	f.t.Helper()
	i := slices.IndexFunc(f.checks, func(c check) bool { return c.Name == name })
	if i < 0 || f.checks[i].Result != result {
		f.t.Errorf("want %s to be %s, got %q", name, result, f.checks)
		return
	}
	mentions(f.t, f.checks[i].Detail, words...)
}

// isCall matches one kind of call, "put", "get", "list" or "delete", in any store's protocol.
func isCall(call string) func(*http.Request) bool {
	return func(r *http.Request) bool {
		switch {
		case r.Method == http.MethodDelete:
			return call == "delete"
		case stores.Writes(r):
			return call == "put"
		case r.URL.Query().Has("prefix"):
			return call == "list"
		}
		return call == "get"
	}
}

// under narrows match to the requests that name folder.
func under(folder string, match func(*http.Request) bool) func(*http.Request) bool {
	return func(r *http.Request) bool {
		target, _ := url.QueryUnescape(r.RequestURI)
		return match(r) && strings.Contains(target, folder)
	}
}

func TestDoctorPassesEveryStoreAndLeavesNothing(t *testing.T) {
	onEach(t, stores.Names(), func(t *testing.T, _ string, b *stores.Bucket) {
		checks := on(b).doctor(t, 0)
		for _, name := range []string{"storage", "put", "get", "list", "slashes", "delete", "spool"} {
			checks.has(name, "ok")
		}
		checks.has("legacy keys", "ok", "none")
		if b.KeepsSlashes {
			checks.has("slashes", "ok", "tells /key from key")
		}
		if left := listRaw(t, b, blob.Prefix{}); len(left) > 0 {
			t.Errorf("doctor left %q", left)
		}
	})
}

func TestMissingPermissionIsNamed(t *testing.T) {
	permissions := map[string]map[string]string{
		stores.MinIO:   {"put": "s3:PutObject", "get": "s3:GetObject", "list": "s3:ListBucket", "delete": "s3:DeleteObject"},
		stores.GCS:     {"put": "storage.objects.create", "get": "storage.objects.get", "list": "storage.objects.list", "delete": "storage.objects.delete"},
		stores.Azurite: {"put": "blobs/write", "get": "blobs/read", "list": "blobs/read", "delete": "blobs/delete"},
	}
	onEach(t, clouds(), func(t *testing.T, store string, direct *stores.Bucket) {
		b, proxy := direct.Proxied(t)
		for call, permission := range permissions[store] {
			// Burrito's own policy covers only its two trees.
			proxy.Clear()
			proxy.Inject(stores.Fault{Kind: stores.Deny, Match: under("planstore/", isCall(call))})
			on(b).doctor(t, 1).has(call, "fail", permission)
			if call != "delete" {
				on(b).refuses(t, 1, nil, permission, "planstore/")
				continue
			}
			server := on(b).serve(t)
			mentions(t, server.logged(fields{"level": "WARN"})["error"], permission)
			server.store(network.plan("r1", "0", "short"), "Burrito never needed to delete")
		}

		proxy.Clear()
		proxy.Inject(stores.Fault{Kind: stores.Deny, Match: under("layers/", isCall("get"))})
		on(b).doctor(t, 1).has("objects", "fail", permissions[store]["get"], "layers/")
	})
}

func TestMissingBucketIsNamed(t *testing.T) {
	onEach(t, clouds(), func(t *testing.T, store string, _ *stores.Bucket) {
		b := stores.Shared(t, store).MissingBucket(t)
		on(b).doctor(t, 1).has("put", "fail", "create "+b.Name, "--storage")
		on(b).refuses(t, 1, nil, "create "+b.Name, "--storage")
	})
}

func TestWrongSettingIsNamed(t *testing.T) {
	t.Parallel()
	on(newBucket(t, stores.MinIO), "AWS_SECRET_ACCESS_KEY=mistyped").refuses(t, 1, nil, "check the credentials")

	p, absent := on(newBucket(t, stores.Disk)), filepath.Join(t.TempDir(), "absent")
	for name, args := range map[string][]string{
		"spool":       {"--spool-dir", absent},
		"tls":         {"--tls-cert", absent, "--tls-key", absent},
		"storage":     {"--storage", tempFile(t, "not a directory")},
		"TokenReview": {"--kubeconfig", absent},
	} {
		p.doctor(t, 1, args...).has(name, "fail", args[0])
		p.refuses(t, 1, args, args[0])
	}
	p.refuses(t, 2, []string{"--max-artifact-size=lots"}, "--max-artifact-size")
	p.refuses(t, 1, []string{"--auth=kubernetes"}, "--kubeconfig")
	p.refuses(t, 1, []string{"--listen", strings.TrimPrefix(p.serve(t).base, "http://")}, "--listen")
}
