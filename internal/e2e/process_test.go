package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/planstore/planstore/internal/testenv"
	"github.com/planstore/planstore/internal/testenv/stores"
)

// A program is how planstore is to be run. It inherits no variable but PATH.
type program struct {
	env []string
	// wrapper is a command that ends by executing its arguments.
	wrapper []string
}

// on returns a program whose storage is b.
func on(b *stores.Bucket, env ...string) program {
	return program{env: slices.Concat(b.Env, []string{"PLANSTORE_STORAGE=" + b.URL}, env)}
}

func (p program) command(ctx context.Context, t testing.TB, args []string) *exec.Cmd {
	t.Helper()
	line := slices.Concat(p.wrapper, []string{testenv.Planstore(t)}, args)
	cmd := exec.CommandContext(ctx, line[0], line[1:]...)
	cmd.Dir = t.TempDir()
	cmd.Env = append([]string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + cmd.Dir, "TMPDIR=" + cmd.Dir, "AWS_EC2_METADATA_DISABLED=true",
		"PLANSTORE_LISTEN=127.0.0.1:0", "PLANSTORE_LOG_FORMAT=json", "PLANSTORE_LOG_LEVEL=debug",
	}, p.env...)
	return cmd
}

// run runs a command to its end, and checks its exit code.
func (p program) run(t testing.TB, code int, args ...string) (stdout, stderr string) {
	t.Helper()
	testenv.Planstore(t) // building it is not part of the wait
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var out, errs strings.Builder
	cmd := p.command(ctx, t, args)
	cmd.Stdout, cmd.Stderr = &out, &errs
	err := cmd.Run()
	if cmd.ProcessState.ExitCode() != code {
		t.Fatalf("planstore %s: %v, want exit code %d\n%s%s", strings.Join(args, " "), err, code, &out, &errs)
	}
	return out.String(), errs.String()
}

// refuses checks that serve stops at start, with one line that holds each of words.
func (p program) refuses(t testing.TB, code int, args []string, words ...string) {
	t.Helper()
	_, stderr := p.run(t, code, append([]string{"serve"}, args...)...)
	if strings.Count(stderr, "\n") != 1 {
		t.Errorf("want one line, got:\n%s", stderr)
	}
	mentions(t, stderr, words...)
}

func mentions(t testing.TB, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%q is missing from: %.2000s", word, text)
		}
	}
}

// A replica is a running server. With local authentication it calls itself as the admin.
type replica struct {
	caller
	cmd   *exec.Cmd
	home  string
	ended chan struct{}

	mu      sync.Mutex
	output  bytes.Buffer
	secrets map[string]bool
}

// serve starts a server until t ends. Its log must then hold no token that was
// sent to it, no credential and no panic.
func (p program) serve(t testing.TB, args ...string) *replica {
	t.Helper()
	r := &replica{ended: make(chan struct{}), secrets: map[string]bool{stores.SecretKey: true, passphrase: true, "AGE-SECRET-KEY": true}}
	r.cmd = p.command(context.Background(), t, append([]string{"serve"}, args...))
	r.home, r.cmd.Stdout, r.cmd.Stderr = r.cmd.Dir, r, r
	must(t, r.cmd.Start())

	// The keeper ends the server should the test process die first.
	keeper := exec.Command("sh", "-c", `read -r _ || kill -9 "$0"`, strconv.Itoa(r.cmd.Process.Pid))
	lifeline, err := keeper.StdinPipe()
	must(t, err)
	must(t, keeper.Start())
	go func() {
		_ = r.cmd.Wait() // exitCode has the outcome
		fmt.Fprintln(lifeline)
		_ = keeper.Wait()
		close(r.ended)
	}()

	transport := &http.Transport{MaxIdleConnsPerHost: 16, ExpectContinueTimeout: patience}
	t.Cleanup(func() {
		transport.CloseIdleConnections()
		r.kill()
		r.checkLog(t)
	})
	r.caller = caller{t: t, transport: transport, sent: r.keepSecret}
	r.base = r.logged(fields{"msg": "listening"})["url"]
	if r.logged(fields{"msg": "listening"})["auth"] == "local" {
		path := r.logged(fields{"msg": "send the local admin token as a bearer token"})["token_file"]
		r.token = strings.TrimSpace(string(readFile(t, path)))
	}
	return r
}

func (r *replica) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.output.Write(p)
}

func (r *replica) log() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.output.String()
}

func (r *replica) keepSecret(token string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.secrets[token] = true
}

func (r *replica) checkLog(t testing.TB) {
	log := r.log()
	for secret := range r.secrets {
		if secret != "" && strings.Contains(log, secret) {
			t.Errorf("the log holds the secret %.12s…", secret)
		}
	}
	if strings.Contains(log, "panic") {
		t.Error("the server panicked")
	}
	if t.Failed() {
		t.Logf("the server's log ends:\n%s", log[max(0, len(log)-1500):])
	}
}

// fields are those of a log line, as text.
type fields map[string]string

// logged waits for a log line that has want, and returns it.
func (r *replica) logged(want fields) (found fields) {
	r.t.Helper()
	eventually(r.t, fmt.Sprint("the log has ", want), func() bool {
		gone := r.hasEnded()
		for text := range strings.Lines(r.log()) {
			found = parseLogLine(text)
			if found.has(want) {
				return true
			}
		}
		if gone {
			r.t.Fatalf("the server ended without logging %v", want)
		}
		return false
	})
	return found
}

func parseLogLine(text string) fields {
	var values map[string]any
	_ = json.Unmarshal([]byte(text), &values) // other lines have no fields
	line := fields{}
	for name, value := range values {
		line[name] = fmt.Sprint(value)
	}
	return line
}

func (f fields) has(want fields) bool {
	for name, value := range want {
		if f[name] != value {
			return false
		}
	}
	return true
}

func (r *replica) hasEnded() bool {
	select {
	case <-r.ended:
		return true
	default:
		return false
	}
}

func (r *replica) kill() {
	_ = r.cmd.Process.Kill() // it may have ended
	<-r.ended
}

func (r *replica) terminate() { must(r.t, r.cmd.Process.Signal(syscall.SIGTERM)) }

func (r *replica) exitCode() int {
	r.t.Helper()
	eventually(r.t, "the server ends", r.hasEnded)
	return r.cmd.ProcessState.ExitCode()
}

// withMetrics is the flag that metrics and metric need.
const withMetrics = "--metrics-listen=127.0.0.1:0"

func (r *replica) metrics() string {
	r.t.Helper()
	c := r.as("")
	c.base = r.logged(fields{"msg": "serving metrics"})["metrics_url"]
	return string(c.get("").is(200).body)
}

// metric sums the series that start with prefix.
func (r *replica) metric(prefix string) (sum float64) {
	r.t.Helper()
	for line := range strings.Lines(r.metrics()) {
		if strings.HasPrefix(line, prefix) {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
			must(r.t, err)
			sum += value
		}
	}
	return sum
}
