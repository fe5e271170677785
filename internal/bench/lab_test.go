package bench

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/testenv"
	"github.com/planstore/planstore/internal/testenv/stores"
	"github.com/planstore/planstore/pkg/client"
)

// Every call is made as Burrito's controller, about one namespace.
const (
	accountNamespace = "burrito-system"
	accountName      = "burrito-controllers"
	namespace        = "bench"
)

// ramDisk holds the files of rows that measure memory, to which a disk would
// only add minutes. Files there are not counted as the server's memory.
const ramDisk = "/dev/shm"

// A lab is what the rows of one table share.
type lab struct {
	program string
	kube    *testenv.Kube
	token   string
	sample  []sampleFile
	http    *http.Client

	rows  []row
	notes []string
}

type sampleFile struct {
	name, path string
	data       []byte
}

func newLab(b *testing.B, header string) *lab {
	if runtime.GOOS != "linux" {
		b.Fatal("the benchmarks read memory and processor time from /proc; run them on Linux")
	}
	l := &lab{
		program: os.Getenv("BENCH_PLANSTORE"),
		http:    &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: burstUploads, DisableCompression: true}},
	}
	if l.program == "" {
		l.program = testenv.Planstore(b)
	}
	l.kube = testenv.StartKube(b)
	l.kube.CreateServiceAccount(b, accountNamespace, accountName)
	l.token = l.kube.Token(b, accountNamespace, accountName, "burrito")
	// This is the order in which a runner and then the controller upload.
	for _, name := range []string{"pretty.plan", "plan.json", "short.diff", "plan.bin", "run.log"} {
		path := filepath.Join(testenv.Root(b), "testdata", "sample-run", name)
		data, err := os.ReadFile(path)
		must(b, err)
		l.sample = append(l.sample, sampleFile{name, path, data})
	}
	b.Cleanup(func() { l.printTable(header) })
	return l
}

func (l *lab) sampleFile(name string) sampleFile {
	return l.sample[slices.IndexFunc(l.sample, func(f sampleFile) bool { return f.name == name })]
}

// A format is how a server stores what it is given.
type format string

const (
	inClear   format = "clear"
	burritos  format = "cbc"
	zstdInAge format = "zstd-age"
)

func burritoEncryption() []string {
	return []string{"BURRITO_DATASTORE_STORAGE_ENCRYPTION_ENABLED=true", envelope.PassphraseVariable + "=only for benchmarks"}
}

// startPlanstore runs the program, with default settings, until b ends.
func (l *lab) startPlanstore(b *testing.B, bucket *stores.Bucket, f format) *target {
	box, address := sandbox(b), freeAddress(b)
	env := slices.Clone(bucket.Env)
	args := []string{
		l.program, "serve", "--listen", address, "--storage", bucket.URL,
		"--kubeconfig", l.kube.Kubeconfig, "--admin", accountNamespace + "/" + accountName,
	}
	switch f {
	case burritos:
		env = append(env, burritoEncryption()...)
		args = append(args, "--burrito-config", box.WriteFile(b, "config.yaml", "datastore: {}\n"))
	case zstdInAge:
		identity, _, err := envelope.GenerateKey()
		must(b, err)
		args = append(args, "--compress", "--encryption-key-file", box.WriteFile(b, "keys.txt", identity))
	}
	return l.start(b, box, address, env, `"$@"`, args...)
}

// start runs a shell command, and waits until it serves at address.
func (l *lab) start(b *testing.B, box *testenv.Sandbox, address string, env []string, command string, args ...string) *target {
	t := &target{http: l.http, url: "http://" + address, token: l.token}
	p := box.Start(b, env, "sh", append([]string{"-c", "echo $$ >pid; exec " + command, "sh"}, args...)...)
	p.Await(b, func() error { return t.get(b.Context(), "/healthz", nil) })
	pid, err := os.ReadFile(filepath.Join(box.Dir, "pid"))
	must(b, err)
	t.pid = strings.TrimSpace(string(pid))
	return t
}

func sandbox(b *testing.B) *testenv.Sandbox {
	box := testenv.NewSandbox(b)
	b.Cleanup(box.Close)
	return box
}

func freeAddress(b *testing.B) string { return testenv.IPv4 + ":" + testenv.FreePort(b, testenv.IPv4) }

func (t *target) client(b *testing.B) *client.Client {
	c, err := client.New(t.url, client.Options{Token: client.StaticToken(t.token)})
	must(b, err)
	return c
}

// peakMemory returns the most that the server has had resident, in bytes.
func (t *target) peakMemory(b *testing.B) (n int64) {
	_, line, _ := strings.Cut(t.proc(b, "status"), "VmHWM:")
	_, err := fmt.Sscan(line, &n)
	must(b, err)
	return n << 10
}

// cpuTime returns the processor time that the server has used, or zero if it is not ours to watch.
func (t *target) cpuTime(b *testing.B) time.Duration {
	if t.pid == "" {
		return 0
	}
	const tick, userField, systemField = 10 * time.Millisecond, 11, 12
	stat := t.proc(b, "stat")
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	user, userErr := strconv.Atoi(fields[userField])
	system, systemErr := strconv.Atoi(fields[systemField])
	must(b, cmp.Or(userErr, systemErr))
	return time.Duration(user+system) * tick
}

func (t *target) proc(b *testing.B, file string) string {
	text, err := os.ReadFile(filepath.Join("/proc", t.pid, file))
	must(b, err)
	return string(text)
}
