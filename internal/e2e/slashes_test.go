package e2e

import (
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/testenv/stores"
	"github.com/planstore/planstore/pkg/client"
)

func slashedKeys(t *testing.T, b *stores.Bucket) []string {
	t.Helper()
	return listRaw(t, b, blob.Prefix{}.Slashed())
}

func TestLeadingSlashKeys(t *testing.T) {
	onEach(t, []string{stores.Azurite, stores.IBMCOS, stores.GCS}, func(t *testing.T, _ string, b *stores.Bucket) {
		fillAsBurrito(t, b, "/")
		dns := layer{"team-b", "dns"}
		for key, text := range map[string]string{
			"/" + dns.key("r1", "0", "short.diff"): "hidden", dns.key("r1", "0", "short.diff"): "r1/0",
			"/" + dns.key("r1", "10", "short.diff"): "r1/10", dns.key("r1", "9", "short.diff"): "r1/9",
			"/" + dns.key("r2", "0", "short.diff"): "r2/0", "/" + dns.key("doomed", "0", "short.diff"): "old", dns.key("doomed", "0", "short.diff"): "new",
			"/repositories/team-a/infra/fix/a/abc.gitbundle": "# v2 git bundle\n",
		} {
			putRaw(t, b, key, []byte(text), "")
		}
		p := on(b, withPassphrase)
		p.doctor(t, 0).has("legacy keys", "ok", "planstore rewrite")
		server := p.serve(t)

		server.delete(dns.v1("/runs/doomed")).is(204)
		server.store(dns.plan("r2", "0", "short"), "replaced")
		server.store(dns.plan("r2", "1", "short"), "r2/1")
		allIsThere := func(c caller) {
			t.Helper()
			c.holdsBurritoBucket()
			c.get(dns.plan("r1", "", "short")).says("r1/10")
			c.get(dns.plan("r1", "0", "short")).says("r1/0")
			c.get(dns.plan("r2", "0", "short")).says("replaced")
			c.get(dns.artifact("latest", "latest", "short.diff")).says("r2/1")
			c.get(dns.plan("doomed", "0", "short")).is(404)
			c.head(bundle("team-a", "fix/a", "abc")).is(200)
			c.lists("/v1/namespaces", "team-a", "team-b")
			c.lists("/v1/namespaces/team-b/layers", "dns")
			c.lists(dns.v1("/runs"), "r2", "r1")
			if attempts := decode[client.Run](c.get(dns.v1("/runs/r1"))).Attempts; len(attempts) != 3 || len(attempts[0].Artifacts) != 1 {
				t.Errorf("r1 has %+v, want three attempts of one artifact", attempts)
			}
		}
		allIsThere(server.caller)
		order := server.get(network.v1("/runs")).is(200, clearRun, encryptedRun).body

		before := slashedKeys(t, b)
		server.job("rewrite?minAge=0s&dryRun=true")
		if after := slashedKeys(t, b); len(before) != 10 || !slices.Equal(before, after) {
			t.Errorf("want the same 10 keys around a dry run, got %q and %q", before, after)
		}
		if totals := server.job("rewrite?minAge=0s"); totals.Failed+totals.Skipped != 0 {
			t.Errorf("rewrite: %+v", totals)
		}
		if left := slashedKeys(t, b); len(left) > 0 {
			t.Errorf("rewrite left %q", left)
		}
		allIsThere(server.caller)
		restarted := p.serve(t)
		allIsThere(restarted.caller)
		restarted.get(network.v1("/runs")).holds(order)
	})
}

func TestBucketWithoutSlashedKeysPaysNothing(t *testing.T) {
	onEach(t, []string{stores.Azurite, stores.IBMCOS}, func(t *testing.T, _ string, direct *stores.Bucket) {
		fillAsBurrito(t, direct, "")
		b, proxy := direct.Proxied(t)
		server := on(b).serve(t)
		var slashed atomic.Int64
		proxy.Inject(stores.Fault{Kind: stores.Delay, Match: func(r *http.Request) bool {
			if strings.Contains(r.URL.Path, "//") || strings.HasPrefix(r.URL.Query().Get("prefix"), "/") {
				slashed.Add(1)
			}
			return false
		}})
		for path, want := range map[string]int{network.plan("absent", "0", "bin"): 1, network.plan(clearRun, "0", "bin"): 1, network.plan(clearRun, "", "short"): 2} {
			before := proxy.Requests()
			server.get(path)
			if got := proxy.Requests() - before; got != want {
				t.Errorf("%s took %d store calls, want %d", path, got, want)
			}
		}
		server.get(network.v1("/runs")).is(200)
		server.delete(network.v1("")).is(204)
		if n := slashed.Load(); n > 0 {
			t.Errorf("%d store calls had a leading slash", n)
		}
	})
}

// These stores take "/k" for "k", so moving one to the other would delete the only copy.
func TestRewriteDestroysNothingWhereSlashesAreDropped(t *testing.T) {
	onEach(t, []string{stores.SeaweedFS, stores.MinIO, stores.Garage}, func(t *testing.T, _ string, b *stores.Bucket) {
		fillAsBurrito(t, b, "/")
		server := on(b, withPassphrase).serve(t, "--compress", "--encryption-key-file", tempFile(t, keygen(t)))
		for _, want := range []int64{6, 0} {
			if totals := server.job("rewrite?minAge=0s"); totals.Objects != want || totals.Failed+totals.Skipped != 0 {
				t.Errorf("rewrite: %+v, want %d objects", totals, want)
			}
			server.holdsBurritoBucket()
		}
	})
}
