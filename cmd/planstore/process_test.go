package main

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/planstore/planstore/internal/server/servertest"
	"github.com/planstore/planstore/pkg/client"
)

// A bench runs planstore as a process, against a server that can go away.
type bench struct {
	t   *testing.T
	dir string
	env []string
	api *client.Client // reaches the server even while it is away
	// away holds a function that picks the requests to cut off.
	away   atomic.Pointer[func(*http.Request) bool]
	front  *httptest.Server
	server *servertest.Server
}

func newBench(t *testing.T) *bench { return newBenchWith(t, servertest.Options{}) }

func newBenchWith(t *testing.T, opts servertest.Options) *bench {
	s := servertest.Start(t, opts)
	b := &bench{t: t, dir: t.TempDir(), server: s}
	b.front = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if away := b.away.Load(); away != nil && (*away)(r) {
			panic(http.ErrAbortHandler)
		}
		s.ServeHTTP(w, r)
	}))
	t.Cleanup(b.front.Close)
	b.api = check(client.New(s.URL, client.Options{Token: client.StaticToken(s.Token)}))
	b.env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + b.dir,
		"PLANSTORE_SERVER=" + b.front.URL, "PLANSTORE_TOKEN_FILE=" + b.write("token", s.TenantToken("team-a")),
	}
	return b
}

func check[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (b *bench) write(name, content string) string {
	path := filepath.Join(b.dir, name)
	if err := os.WriteFile(path, []byte(content), 0o700); err != nil {
		b.t.Fatal(err)
	}
	return path
}

func (b *bench) exists(name string) bool {
	_, err := os.Stat(filepath.Join(b.dir, name))
	return err == nil
}

func (b *bench) goAway(pick func(*http.Request) bool) {
	b.away.Store(&pick)
	b.front.CloseClientConnections()
}

func (b *bench) comeBack() { b.away.Store(nil) }

func everything(*http.Request) bool { return true }

func attemptOf(run string) client.Ref {
	return client.Ref{Namespace: "team-a", Layer: "app", Run: run}
}

func (b *bench) log(run string) string {
	log, _, _ := b.api.GetBytes(b.t.Context(), attemptOf(run), client.RunLog) // empty if absent
	return string(log)
}

func (b *bench) record(run string) client.Record {
	record, _ := b.api.Record(b.t.Context(), attemptOf(run)) // zero if absent
	return record
}

func (b *bench) read(name string) string {
	return string(check(os.ReadFile(filepath.Join(b.dir, name))))
}

func (b *bench) wantRecord(run string, state client.RunState, code int) client.Record {
	b.t.Helper()
	record, err := b.api.Record(b.t.Context(), attemptOf(run))
	if err != nil || record.State != state || record.ExitCode == nil || *record.ExitCode != code {
		b.t.Errorf("the record of %s is %+v, %v; want %s with %d", run, record, err, state, code)
	}
	return record
}

func (b *bench) await(what string, holds func() bool) {
	b.t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// A process has a session of its own, and so no terminal.
type process struct {
	*exec.Cmd
	b              *bench
	stdout, stderr transcript
}

type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

func (b *bench) command(program string, args ...string) *process {
	p := &process{Cmd: exec.CommandContext(b.t.Context(), program, args...), b: b}
	p.Dir, p.Env, p.Stdout, p.Stderr = b.dir, b.env, &p.stdout, &p.stderr
	p.SysProcAttr, p.WaitDelay = &syscall.SysProcAttr{Setsid: true}, 5*time.Second
	return p
}

func (b *bench) planstore(args ...string) *process { return b.command("planstore", args...) }

// script runs a shell script as an apply.
func (b *bench) script(run, script string, flags ...string) *process {
	return b.planstore(append(append([]string{"exec", "team-a/app/" + run, "--action", "apply"}, flags...), "--", "sh", "-c", script)...)
}

func (p *process) start() *process {
	p.b.t.Helper()
	if err := p.Start(); err != nil {
		p.b.t.Fatal(err)
	}
	return p
}

func (p *process) says(text string) *process {
	p.b.t.Helper()
	p.b.await(fmt.Sprintf("%q from %v", text, p.Args), func() bool { return strings.Contains(p.stdout.String()+p.stderr.String(), text) })
	return p
}

func (p *process) exits(code int) *process {
	p.b.t.Helper()
	if p.Process == nil {
		p.start()
	}
	defer time.AfterFunc(2*time.Minute, func() { _ = p.Process.Kill() }).Stop()
	if err := p.Wait(); p.ProcessState.ExitCode() != code || errors.Is(err, exec.ErrWaitDelay) {
		p.b.t.Fatalf("%v: %v, want exit code %d\n%s%s", p.Args, err, code, &p.stdout, &p.stderr)
	}
	return p
}

// signal sends a signal to the process or, like Ctrl-C, to its whole group.
func (p *process) signal(sig syscall.Signal, group bool) {
	pid := p.Process.Pid
	if group {
		pid = -pid
	}
	if err := syscall.Kill(pid, sig); err != nil {
		p.b.t.Fatal(err)
	}
}

// untilGo is shell that waits for the file "go", or for its directory to vanish.
const untilGo = `until [ -e go ] || [ ! -e token ]; do sleep 0.05; done`

func TestOneCancellationIsOneInterrupt(t *testing.T) {
	t.Parallel()
	const INT, TERM, USR1 = syscall.SIGINT, syscall.SIGTERM, syscall.SIGUSR1
	for name, tc := range map[string]struct {
		sent []syscall.Signal
		want string
	}{
		"GitHub":          {[]syscall.Signal{INT, TERM}, "INT\n"},
		"Ctrl-C twice":    {[]syscall.Signal{INT, INT}, "INT\nINT\n"},
		"SIGTERM twice":   {[]syscall.Signal{TERM, TERM}, "TERM\n"},
		"no cancellation": {[]syscall.Signal{USR1, USR1}, "USR1\nUSR1\n"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBench(t)
			p := b.script("r", echoSignals+`echo ready; `+untilGo+`; exit 7`).start().says("ready")
			p.signal(tc.sent[0], true)
			b.await("the signal in the live log", func() bool { return strings.Count(b.log("r"), "\n") == 2 })
			cancelled := tc.sent[0] != USR1
			b.await("the running record", func() bool { return b.record("r").Cancelled == cancelled })
			time.Sleep(300 * time.Millisecond) // A quicker signal is taken for the same one.
			p.signal(tc.sent[1], false)
			p.says(tc.want).settle()
			b.write("go", "")
			p.exits(7)
			if record := b.wantRecord("r", client.Failed, 7); record.Cancelled != cancelled || b.log("r") != "ready\n"+tc.want+"USR2\n" {
				t.Errorf("the log is %q, and the record %+v", b.log("r"), record)
			}
		})
	}
}

// echoSignals is shell that names each signal that it gets.
const echoSignals = `for s in INT TERM USR1 USR2; do trap "echo $s" $s; done; `

// settle returns once the signals sent so far have had their effect on echoSignals.
func (p *process) settle() {
	time.Sleep(100 * time.Millisecond) // Pending signals have no order.
	p.signal(syscall.SIGUSR2, false)
	p.says("USR2")
}

func TestAToolOutlivesItsWrapper(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.write("tool", `trap 'echo winding down; sleep 5; echo released; exit 1' INT; echo ready; `+untilGo)
	p := b.script("r", "sh tool; true").start().says("ready")
	p.signal(syscall.SIGTERM, false)
	p.exits(143)
	b.wantRecord("r", client.Failed, 143)
	if !strings.HasSuffix(b.log("r"), "released\n") {
		t.Errorf("the log is %q", b.log("r"))
	}
}

func TestADaemonDoesNotHoldTheRunOpen(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.script("r", "("+untilGo+") & echo done").exits(0)
	b.wantRecord("r", client.Succeeded, 0)
	if b.log("r") != "done\n" {
		t.Errorf("the log is %q", b.log("r"))
	}
}

func TestAReaderWhoLeavesInterruptsNothing(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	reader.Close()
	defer writer.Close()
	p := b.script("r", "seq 100000")
	p.Stdout, p.Stderr = writer, writer
	p.exits(0)
	b.wantRecord("r", client.Succeeded, 0)
	if strings.Count(b.log("r"), "\n") != 100000 {
		t.Errorf("the log has %d bytes", len(b.log("r")))
	}
}

func TestWithNoTemporaryDirectory(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.env = append(b.env, "TMPDIR="+filepath.Join(b.dir, "absent"))
	b.script("r", "echo kept").exits(0)
	if b.log("r") != "kept\n" {
		t.Errorf("the log is %q", b.log("r"))
	}
}

func TestFollowThroughAnOutage(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	follower := b.planstore("logs", "team-a/app/r", "-f").start().says("Waiting")
	waiter := b.planstore("wait", "team-a/app/r").start()
	p := b.script("r", "seq 1000; "+untilGo+"; seq 1001 200000; echo last").start()
	follower.says("\n1000\n")
	b.goAway(everything)
	b.write("go", "")
	p.says("last").says("Trying for up to")
	b.comeBack()
	p.exits(0)
	waiter.exits(0)
	follower.exits(0).says("r/0 succeeded")
	if follower.stdout.String() != p.stdout.String() || b.log("r") != p.stdout.String() {
		t.Errorf("%d bytes were printed, %d stored and %d followed", len(p.stdout.String()), len(b.log("r")), len(follower.stdout.String()))
	}
}

func TestOutputSurvivesAKilledRunner(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	p := b.script("r", "printf 'half applied'; "+untilGo).start()
	b.await("the open line", func() bool { return b.log("r") == "half applied" })
	p.signal(syscall.SIGKILL, false)
	p.exits(-1)
	b.planstore("logs", "team-a/app/r").exits(0).says("half applied").says("still running")
}

func TestGivingUpOnTheServer(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.goAway(everything)
	strict := b.script("r", "touch ran", "--strict").start()
	b.script("r", "exit 5", "--retry-for", "0s").exits(5).says("NOTHING WAS STORED")
	strict.exits(1)
	if b.exists("ran") {
		t.Error("--strict ran a command that has no record")
	}

	p := b.script("r", "true", "--retry-for", "1h").start().says("Trying for up to")
	p.signal(syscall.SIGINT, true)
	p.exits(0).says("NOTHING WAS STORED")
}
