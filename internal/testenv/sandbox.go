package testenv

import (
	"crypto/rand"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"
)

// A Sandbox is a temporary directory and the servers that run in it. They go
// when it is closed or the test process ends, however that happens.
type Sandbox struct {
	Dir       string
	processes []*Process
}

// NewSandbox returns an empty sandbox, which outlives t unless it is closed.
func NewSandbox(t testing.TB) *Sandbox {
	t.Helper()
	dir, err := os.MkdirTemp("", "planstore-test-")
	must(t, err)
	s := &Sandbox{Dir: dir}
	s.RemoveLater(t, dir)
	return s
}

// RemoveLater has paths removed with the sandbox.
func (s *Sandbox) RemoveLater(t testing.TB, paths ...string) {
	t.Helper()
	// The second try is for servers that were still dying during the first.
	const janitor = `trap '' INT TERM; read -r _; rm -rf "$@" || { sleep 2; rm -rf "$@"; }`
	s.processes = append(s.processes, startTethered(t, exec.Command("sh", append([]string{"-c", janitor, "sh"}, paths...)...)))
}

// Close stops the servers and removes the directory.
func (s *Sandbox) Close() {
	for _, p := range slices.Backward(s.processes) {
		p.Stop()
	}
}

// WriteFile writes a file in the sandbox and returns its path.
func (s *Sandbox) WriteFile(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(s.Dir, name)
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// supervise runs its arguments until they end or standard input does.
const supervise = `trap '' INT
exec 3<&0
"$@" </dev/null 3<&- &
server=$!
{ read -r _ <&3; kill -9 $server; } &
watcher=$!
wait $server
kill $watcher 2>/dev/null`

// Start runs a server with env added to a bare environment.
func (s *Sandbox) Start(t testing.TB, env []string, program string, args ...string) *Process {
	t.Helper()
	log, err := os.Create(filepath.Join(s.Dir, filepath.Base(program)+"-"+rand.Text()[:6]+".log"))
	must(t, err)
	defer log.Close()
	cmd := exec.Command("sh", append([]string{"-c", supervise, "sh", program}, args...)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = s.Dir, log, log
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.Dir, "TMPDIR=" + s.Dir}, env...)
	p := startTethered(t, cmd)
	p.name, p.log = filepath.Base(program), log.Name()
	s.processes = append(s.processes, p)
	return p
}

// A Process is a running server.
type Process struct {
	name, log string
	lifeline  io.Closer
	ended     chan struct{}
}

// startTethered starts cmd with a pipe on its standard input, which the kernel
// closes should this process die.
func startTethered(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	lifeline, err := cmd.StdinPipe()
	must(t, err)
	must(t, cmd.Start())
	p := &Process{lifeline: lifeline, ended: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // the log says more than the status
		close(p.ended)
	}()
	return p
}

// Stop kills the server and waits for it to end.
func (p *Process) Stop() {
	p.lifeline.Close()
	<-p.ended
}

// Await calls ready until it succeeds. If the server ends first or takes
// minutes, the test fails with the end of its log.
func (p *Process) Await(t testing.TB, ready func() error) {
	t.Helper()
	timeout := time.After(3 * time.Minute)
	for {
		err := ready()
		if err == nil {
			return
		}
		select {
		case <-time.After(100 * time.Millisecond):
			continue
		case <-p.ended:
		case <-timeout:
		}
		log, _ := os.ReadFile(p.log)
		t.Fatalf("%s did not become ready: %v\n%s", p.name, err, log[max(0, len(log)-4000):])
	}
}

// Loopback addresses.
const (
	IPv4 = "127.0.0.1"
	IPv6 = "::1"
)

// FreePort returns a port on host for a server that is about to start. It lies
// below the range that kernels give to clients, who would otherwise race for it.
// The test is skipped if the machine lacks the address.
func FreePort(t testing.TB, host string) string {
	t.Helper()
	probe, err := net.Listen("tcp", net.JoinHostPort(host, "0"))
	if err != nil {
		Skip(t, fmt.Sprintf("this machine cannot listen on %s", host))
	}
	probe.Close()
	for range 1000 {
		port := strconv.Itoa(10000 + mathrand.IntN(22000))
		if _, taken := handedOut.LoadOrStore(port, true); taken {
			continue
		}
		if l, err := net.Listen("tcp", net.JoinHostPort(host, port)); err == nil {
			l.Close()
			return port
		}
	}
	t.Fatalf("no free port on %s", host)
	return ""
}

var handedOut sync.Map
