package e2e

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/planstore/planstore/internal/testenv"
	"github.com/planstore/planstore/internal/testenv/stores"
	"github.com/planstore/planstore/pkg/client"
)

// What testdata/burrito-bucket holds.
const (
	passphrase   = "correct horse battery staple"
	clearRun     = "network-plan-b4m9q"
	encryptedRun = "network-plan-x7k2p"
)

const (
	passphraseVariable = "BURRITO_DATASTORE_STORAGE_ENCRYPTION_KEY"
	withPassphrase     = passphraseVariable + "=" + passphrase
)

// fillAsBurrito copies testdata/burrito-bucket, with lead in front of each key.
func fillAsBurrito(t *testing.T, b *stores.Bucket, lead string) {
	t.Helper()
	root := filepath.Join(testenv.Root(t), "testdata", "burrito-bucket")
	for _, path := range filesUnder(t, root) {
		putRaw(t, b, lead+strings.TrimPrefix(path, root+"/"), readFile(t, path), "")
	}
}

func (c caller) holdsBurritoBucket() {
	c.t.Helper()
	for _, run := range []string{clearRun, encryptedRun} {
		c.get(network.plan(run, "", "bin")).holds(sample(c.t, "plan.bin"))
		c.get(network.plan(run, "0", "short")).holds(sample(c.t, "short.diff"))
		c.head(network.artifact(run, "0", "plan.bin")).is(200).with("Content-Length", fmt.Sprint(len(sample(c.t, "plan.bin"))))
	}
	c.get(network.plan(encryptedRun, "", "pretty")).holds(sample(c.t, "pretty.plan"))
	c.get(network.log(encryptedRun, "")).holdsLog(nil)
}

// asBurritoReads decrypts an object by Burrito's format, with none of planstore's code.
func asBurritoReads(t *testing.T, stored []byte) []byte {
	t.Helper()
	if len(stored) < 2*aes.BlockSize || len(stored)%aes.BlockSize != 0 {
		t.Fatalf("%d bytes cannot be CBC", len(stored))
	}
	key := sha256.Sum256([]byte(passphrase))
	block, err := aes.NewCipher(key[:])
	must(t, err)
	plain := make([]byte, len(stored)-aes.BlockSize)
	cipher.NewCBCDecrypter(block, stored[:aes.BlockSize]).CryptBlocks(plain, stored[aes.BlockSize:])
	pad := plain[len(plain)-1]
	text, padded := bytes.CutSuffix(plain, bytes.Repeat([]byte{pad}, int(pad)))
	if !padded || pad == 0 || pad > aes.BlockSize {
		t.Fatal("the padding is not PKCS#7")
	}
	return text
}

func TestBurritoBucket(t *testing.T) {
	onEach(t, drivers(), func(t *testing.T, _ string, b *stores.Bucket) {
		fillAsBurrito(t, b, "")
		putRaw(t, b, network.key("apply", "0", "short.diff"), []byte("Apply Successful"), "")
		putRaw(t, b, network.key("apply", "0", "run.log"), []byte("Apply complete! Resources: none."), "")

		for variable, cause := range map[string]string{passphraseVariable + "=": "passphrase is missing", passphraseVariable + "=wrong": "passphrase is wrong"} {
			server := on(b, variable).serve(t)
			for _, path := range []string{network.plan(encryptedRun, "", "bin"), network.plan(encryptedRun, "0", "short"), network.log(encryptedRun, "")} {
				server.get(path).is(500, cause, passphraseVariable)
			}
			server.get(network.artifact(encryptedRun, "0", "plan.bin"), "Range", "bytes=0-9").is(500, cause)
			server.get(network.plan(clearRun, "", "bin")).holds(sample(t, "plan.bin"))
			server.get(network.plan("apply", "", "short")).says("Apply Successful")
			server.get(network.v1("/runs/"+encryptedRun)).is(200, cause)
			on(b, variable).doctor(t, 1).has("objects", "fail", "4 of 8", cause, passphraseVariable)
		}

		server := on(b, withPassphrase).serve(t)
		server.holdsBurritoBucket()
		server.get(network.log("apply", "")).holdsLog([]byte("Apply complete! Resources: none."))
		if runs := decode[client.Page[client.Run]](server.get(network.v1("/runs"))).Items; len(runs) != 3 || !runs[0].Imported {
			t.Errorf("history is %+v, want three imported runs", runs)
		}
		on(b, withPassphrase).doctor(t, 0).has("objects", "ok", "4 cbc, 4 raw")
	})
}

func TestGoingBackToBurrito(t *testing.T) {
	t.Parallel()
	b := newBucket(t, stores.MinIO)
	burritoCanRead := func(run string, read func(stored []byte) []byte) {
		t.Helper()
		for _, f := range planFiles() {
			if stored, _ := getRaw(t, b, network.key(run, "0", f[1])); !bytes.Equal(read(stored), sample(t, f[1])) {
				t.Errorf("Burrito would not get %s of %s back", f[1], run)
			}
		}
	}
	decrypting := func(stored []byte) []byte { return asBurritoReads(t, stored) }

	on(b, withPassphrase).serve(t).uploadSample(network, "as-before", "0")
	burritoCanRead("as-before", decrypting)

	keys := tempFile(t, keygen(t))
	on(b, withPassphrase).serve(t, "--compress", "--encryption-key-file", keys).uploadSample(network, "modern", "0")
	leaving := on(b, withPassphrase).serve(t, "--encryption-key-file", keys, "--decrypt-only")
	if totals := leaving.job("rewrite?minAge=0s"); totals.Objects != 5 || totals.Failed != 0 {
		t.Errorf("rewrite: %+v, want 5 objects", totals)
	}
	burritoCanRead("modern", decrypting)

	// Burrito runs for a week, and overwrites without our metadata.
	putRaw(t, b, network.key("modern", "0", "short.diff"), []byte("by Burrito"), "")
	putRaw(t, b, network.key("meanwhile", "0", "short.diff"), []byte("Apply Successful"), "")
	returned := on(b, withPassphrase).serve(t)
	returned.get(network.plan("modern", "", "short")).says("by Burrito")
	if totals := returned.job("reindex"); totals.Runs != 1 {
		t.Errorf("reindex: %+v, want 1 run", totals)
	}
	returned.get(network.v1("/runs")).is(200, "meanwhile", "modern", "as-before")
}

func TestEncryptRoute(t *testing.T) {
	t.Parallel()
	b := newBucket(t, stores.MinIO)
	fillAsBurrito(t, b, "")
	const right = `{"encryptionKey":"` + passphrase + `","minAge":"0s"}`
	on(b).serve(t).post("/api/encrypt", right).is(400, passphraseVariable)

	server := on(b, withPassphrase).serve(t)
	server.post("/api/encrypt", `{}`).is(400, "encryptionKey")
	server.post("/api/encrypt", `{"encryptionKey":"wrong"}`).is(401)
	server.post("/api/encrypt", `{"encryptionKey":"`+passphrase+`"}`).is(206, `"filesEncrypted":0`, "less than 1d ago")
	server.post("/api/encrypt", right).is(200, `"filesEncrypted":2`, `"errors":[]`)
	server.post("/api/encrypt", right).is(200, `"filesEncrypted":0`)
	if stored, _ := getRaw(t, b, network.key(clearRun, "0", "plan.bin")); !bytes.Equal(asBurritoReads(t, stored), sample(t, "plan.bin")) {
		t.Error("plan.bin is not in Burrito's format")
	}
	server.holdsBurritoBucket()

	// What another passphrase encrypted is reported, and never encrypted twice.
	key := network.key(encryptedRun, "0", "plan.bin")
	before, _ := getRaw(t, b, key)
	on(b, passphraseVariable+"=another").serve(t).post("/api/encrypt", `{"encryptionKey":"another","minAge":"0s"}`).is(206, `"filesEncrypted":0`, key)
	if after, _ := getRaw(t, b, key); !bytes.Equal(before, after) {
		t.Error("an unreadable object was changed")
	}
}

// burritoConfig is what Burrito's chart renders, with the addresses and stores left to fill in.
const burritoConfig = `controller:
  mainNamespace: gitops
  timers: {driftDetection: 10m}
datastore:
  addr: "127.0.0.1:0"
  tls: %t
  serviceAccounts:
    - gitops/burrito-controllers
    - gitops/burrito-server
    - team-a/burrito-runner
  storage:
    mock: %t
    encryption: {enabled: %t}
    s3: {bucket: %q, usePathStyle: true}
    gcs: {bucket: %q}
    azure: {storageAccount: "", container: %q}
server:
  addr: ":8080"
`

func TestBurritoConfigTakesTheDatastoresPlace(t *testing.T) {
	onEach(t, clouds(), func(t *testing.T, store string, b *stores.Bucket) {
		kube, names := cluster(t), map[string]string{store: b.Name}
		encrypted := store != stores.GCS
		dir, cert := t.TempDir(), newCertificate(t)
		config := filepath.Join(dir, "config.yaml")
		must(t, os.WriteFile(config, fmt.Appendf(nil, burritoConfig, true, true, encrypted, names[stores.MinIO], names[stores.GCS], names[stores.Azurite]), 0o600))
		mount(t, filepath.Join(dir, "tls"), cert.pem, cert.key)
		fillAsBurrito(t, b, "")

		env := []string{withPassphrase, "PLANSTORE_LISTEN=", "AWS_ENDPOINT_URL_S3=" + stores.Shared(t, store).Endpoint}
		server := program{env: slices.Concat(b.Env, env)}.serve(t, "--burrito-config", config, "--kubeconfig", reviewer(t, kube))
		server.transport.TLSClientConfig = cert.trusted()
		controller, runner := server.as(mint(t, kube, "gitops/burrito-controllers")), server.as(mint(t, kube, "team-a/burrito-runner"))

		server.as(mint(t, kube, "gitops/burrito-server")).holdsBurritoBucket()
		controller.store(bundle("elsewhere", "main", "abc"), "bundle")
		runner.get(bundle("elsewhere", "main", "abc")).says("bundle")
		runner.put(layer{"elsewhere", "dns"}.plan("r1", "0", "short"), nil).is(403)
		server.as(mint(t, kube, "team-b/burrito-runner")).get(layer{"team-b", "dns"}.plan("r1", "", "short")).is(403)

		// With encryption off the passphrase only reads.
		runner.store(network.plan("r1", "0", "short"), "Apply Successful")
		stored, _ := getRaw(t, b, network.key("r1", "0", "short.diff"))
		if encrypted {
			stored = asBurritoReads(t, stored)
		}
		if string(stored) != "Apply Successful" {
			t.Errorf("Burrito would read %q", stored)
		}
	})
}

func TestBurritoMockStorage(t *testing.T) {
	t.Parallel()
	server := program{}.serve(t, "--burrito-config", tempFile(t, fmt.Sprintf(burritoConfig, false, true, false, "", "", "")))
	dir := server.logged(fields{"msg": "datastore.storage.mock is set: everything stored is lost when the server stops"})["directory"]
	server.store(network.plan("r1", "0", "short"), "for now")
	readFile(t, filepath.Join(dir, network.key("r1", "0", "short.diff")))
	server.terminate()
	server.exitCode()
	if _, err := os.Stat(dir); err == nil {
		t.Errorf("%s outlived the server", dir)
	}
}
