package e2e

import (
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/blob/blobtest"
	"github.com/planstore/planstore/internal/testenv/stores"
	"github.com/planstore/planstore/pkg/client"
)

// quickTimeout is for servers whose store is going to fail for good.
const quickTimeout = "--store-timeout=3s"

func TestPassingFaultsAreRetried(t *testing.T) {
	onEach(t, clouds(), func(t *testing.T, _ string, direct *stores.Bucket) {
		b, proxy := direct.Proxied(t)
		server := on(b).serve(t)
		suffering := func(f stores.Fault, do func()) {
			t.Helper()
			before := proxy.Struck()
			proxy.Inject(f)
			do()
			proxy.Clear()
			if proxy.Struck() == before {
				t.Errorf("no request suffered fault %d", f.Kind)
			}
		}
		path := network.plan("r1", "0", "bin")
		for i, kind := range []stores.Kind{stores.Unavailable, stores.Throttle, stores.Reset, stores.LoseAnswer} {
			data := blobtest.Noise(byte(i), 100<<10)
			suffering(stores.Fault{Kind: kind, Times: 5}, func() { server.put(path, data).is(200) })
			suffering(stores.Fault{Kind: kind, Times: 3}, func() { server.get(network.plan("r1", "", "bin")).holds(data) })
			suffering(stores.Fault{Kind: kind, Times: 2}, func() { server.lists(network.v1("/runs"), "r1") })
		}

		// Too large for memory, so that the second try reads the spool's file again.
		data := blobtest.Noise(9, 2<<20)
		large := func(r *http.Request) bool { return stores.Writes(r) && strings.Contains(r.RequestURI, "plan.bin") }
		suffering(stores.Fault{Kind: stores.CutUpload, Times: 1, Match: large}, func() { server.put(path, data).is(200) })
		suffering(stores.Fault{Kind: stores.CutDownload, Times: 2}, func() { server.get(path).holds(data) })
	})
}

// reads are requests whose answer depends on what the store holds.
func reads() (requests [][2]string) {
	for _, run := range []string{"r1", "absent"} {
		requests = append(requests, [][2]string{
			{"GET", network.plan(run, "0", "bin")}, {"GET", network.plan(run, "", "short")}, {"GET", network.log(run, "")},
			{"GET", bundle("team-a", "main", run)}, {"HEAD", bundle("team-a", "main", run)}, {"HEAD", bundleV1("team-a", "main", run)},
			{"HEAD", network.artifact(run, "0", "plan.bin")}, {"GET", network.artifact(run, "0", "summary")}, {"GET", network.v1("/runs/" + run)},
		}...)
	}
	return append(requests, [][2]string{
		{"GET", network.artifact("latest", "latest", "short.diff")}, {"GET", network.v1("/runs")},
		{"GET", "/v1/namespaces"}, {"GET", "/v1/namespaces/team-a/layers"}, {"GET", "/v1/namespaces/team-a/status"},
	}...)
}

func writes() [][2]string {
	return [][2]string{
		{"PUT", network.plan("r2", "0", "bin")}, {"PUT", network.log("r1", "0")}, {"PUT", network.artifact("r3", "0", "plan.json")},
		{"PUT", bundle("team-a", "main", "r2")}, {"DELETE", network.v1("/runs/r1")}, {"DELETE", network.v1("")},
	}
}

// unavailable checks that every request gets a 503 that blames the store.
func (c caller) unavailable(requests [][2]string) {
	c.t.Helper()
	var wg sync.WaitGroup
	for _, r := range requests {
		wg.Go(func() { c.send(r[0], r[1], nil).is(503).with("Planstore-Code", client.CodeStoreUnavailable) })
	}
	wg.Wait()
}

// fill stores what reads asks for, and lets the server cache what it likes.
func (c caller) fill() {
	c.t.Helper()
	c.uploadSample(network, "r1", "0")
	c.store(bundle("team-a", "main", "r1"), "bundle")
	for _, r := range reads() {
		if strings.Contains(r[1], "absent") {
			c.send(r[0], r[1], nil).is(404)
		} else {
			c.send(r[0], r[1], nil).is(200)
		}
	}
}

func (c caller) awaitReadiness(status int) {
	c.t.Helper()
	eventually(c.t, "/readyz is "+http.StatusText(status), func() bool { return c.as("").get("/readyz").status == status })
}

func TestFailingStoreIsNeither200Nor404(t *testing.T) {
	onEach(t, clouds(), func(t *testing.T, _ string, direct *stores.Bucket) {
		on(direct).serve(t).fill()
		b, proxy := direct.Proxied(t)
		server := on(b).serve(t, quickTimeout)
		server.get(network.plan("r1", "", "short")).is(200)

		proxy.Inject(stores.Fault{Kind: stores.Deny, Match: stores.Writes})
		server.unavailable(writes())
		proxy.Clear()

		// An upload whose history was not written is not acknowledged either.
		proxy.Inject(stores.Fault{Kind: stores.Deny, Match: under("planstore/", stores.Writes)})
		server.put(network.plan("r4", "0", "short"), nil).is(503, "doctor")
		proxy.Clear()

		for _, kind := range []stores.Kind{stores.Deny, stores.Bare404, stores.Unavailable, stores.Hang} {
			proxy.Inject(stores.Fault{Kind: kind})
			server.unavailable(append(reads(), writes()...))
			proxy.Clear()
		}

		// No quota of retries was used up, and nothing was lost.
		proxy.Inject(stores.Fault{Kind: stores.Unavailable, Times: 1})
		server.holdsSample(network, "r1")
	})
}

func TestReadyzReportsTheStoreCheaply(t *testing.T) {
	onEach(t, clouds(), func(t *testing.T, _ string, direct *stores.Bucket) {
		b, proxy := direct.Proxied(t)
		server := on(b).serve(t)
		server.awaitReadiness(200)
		const probes = 100
		before := proxy.Requests()
		for range probes {
			server.as("").get("/readyz")
		}
		if calls := proxy.Requests() - before; calls > probes/4 {
			t.Errorf("%d probes cost %d store calls", probes, calls)
		}

		proxy.Inject(stores.Fault{Kind: stores.Hang})
		server.awaitReadiness(503)
		server.as("").get("/healthz").says("OK")
		proxy.Clear()
		server.awaitReadiness(200)
	})
}

func removeBucket(t *testing.T, store string, b *stores.Bucket) {
	t.Helper()
	for _, path := range listRaw(t, b, blob.Prefix{}) {
		must(t, b.Raw.Delete(t.Context(), keyOf(t, path)))
	}
	endpoint := stores.Shared(t, store).Endpoint
	switch store {
	case stores.Disk:
		must(t, os.RemoveAll(b.URL))
	case stores.GCS:
		admin := caller{t: t, base: endpoint, transport: &http.Transport{DisableKeepAlives: true}}
		admin.delete("/storage/v1/b/" + b.Name).is(200)
	case stores.Azurite:
		admin, err := azblob.NewClientFromConnectionString(strings.TrimPrefix(b.Env[0], "AZURE_STORAGE_CONNECTION_STRING="), nil)
		must(t, err)
		_, err = admin.DeleteContainer(t.Context(), b.Name, nil)
		must(t, err)
	default:
		admin := s3.New(s3.Options{
			BaseEndpoint: &endpoint, Region: "us-east-1", UsePathStyle: true,
			Credentials: credentials.NewStaticCredentialsProvider(stores.AccessKey, stores.SecretKey, ""),
		})
		_, err := admin.DeleteBucket(t.Context(), &s3.DeleteBucketInput{Bucket: &b.Name})
		must(t, err)
	}
}

func TestVanishedBucketIsNeither200Nor404(t *testing.T) {
	onEach(t, append(drivers(), stores.Garage), func(t *testing.T, store string, b *stores.Bucket) {
		server := on(b).serve(t)
		server.fill()
		removeBucket(t, store, b)
		server.unavailable(append(reads(), writes()...))
		server.get(network.plan("r1", "", "short")).is(503, "--storage")
		server.awaitReadiness(503)
	})
}

func TestDamagedObjectIsNeverDeliveredWhole(t *testing.T) {
	onEach(t, drivers(), func(t *testing.T, _ string, b *stores.Bucket) {
		for _, args := range [][]string{{}, {"--compress", "--encryption-key-file", tempFile(t, keygen(t))}} {
			server := on(b).serve(t, append(args, withMetrics)...)
			key, refusals := network.key("r1", "0", "run.log"), 0.0
			for _, size := range []int{40, 1<<20 + 1} {
				server.put(network.log("r1", "0"), blobtest.Noise(1, size)).is(200)
				stored, meta := getRaw(t, b, key)
				flipped := append([]byte(nil), stored...)
				flipped[len(flipped)-1] ^= 1
				for _, damaged := range [][]byte{flipped, stored[:len(stored)-1], append(stored, 0)} {
					putRaw(t, b, key, damaged, meta)
					for _, path := range []string{network.log("r1", ""), network.artifact("r1", "0", "run.log")} {
						// A large one is already on its way, and can only be cut off.
						if a := server.get(path); size < 1<<20 || a.err == nil {
							a.is(500, "damaged", key)
						}
						refusals++
					}
				}
			}
			eventually(t, "the metrics count each failure", func() bool {
				return server.metric(`planstore_integrity_failures_total{reason="damaged"}`) == refusals
			})
		}
	})
}

func TestDamageOnTheWayFromTheStoreIsCaught(t *testing.T) {
	onEach(t, clouds(), func(t *testing.T, _ string, direct *stores.Bucket) {
		b, proxy := direct.Proxied(t)
		server := on(b).serve(t, quickTimeout)
		path := network.plan("r1", "0", "bin")
		for _, size := range []int{10 << 10, 2 << 20} {
			data := blobtest.Noise(1, size)
			server.put(path, data).is(200)
			proxy.Inject(stores.Fault{Kind: stores.CorruptDownload, Times: 1})
			if a := server.get(path); a.err == nil && a.status < 500 {
				a.holds(data) // if it was fetched again
			}
			server.get(path).holds(data)
		}
		if proxy.Struck() != 2 {
			t.Errorf("%d downloads were damaged, want 2", proxy.Struck())
		}
	})
}
