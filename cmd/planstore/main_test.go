package main

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/planstore/planstore/internal/runner"
	"github.com/planstore/planstore/internal/server/servertest"
	"github.com/planstore/planstore/internal/testenv"
)

func TestMain(m *testing.M) {
	runner.RunAsHelper() // under names that testscript does not know
	testscript.Main(m, map[string]func(){"planstore": main})
}

// scriptParams give each script a server of its own, with its token where a
// local server leaves it, and the command 'exits CODE PROGRAM ARGS'.
func scriptParams(t *testing.T, pattern string, setup func(*testscript.Env, *servertest.Server)) testscript.Params {
	files, err := filepath.Glob(pattern)
	if err != nil || len(files) == 0 {
		t.Fatalf("no scripts match %s: %v", pattern, err)
	}
	return testscript.Params{
		Files:               files,
		RequireExplicitExec: true,
		Cmds:                map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
		Setup: func(env *testscript.Env) error {
			s := servertest.Start(t, servertest.Options{})
			home := filepath.Join(env.WorkDir, ".home")
			config := filepath.Join(home, ".config", "planstore")
			if runtime.GOOS == "darwin" {
				config = filepath.Join(home, "Library", "Application Support", "planstore")
			}
			env.Setenv("HOME", home)
			env.Setenv("LOCAL_TOKEN", filepath.Join(config, "token"))
			env.Setenv("PLANSTORE_SERVER", s.URL)
			env.Setenv("DATA", filepath.Join(testenv.Root(t), "testdata"))
			if setup != nil {
				setup(env, s)
			}
			return errors.Join(
				os.MkdirAll(config, 0o700),
				os.WriteFile(env.Getenv("LOCAL_TOKEN"), []byte(s.Token+"\n"), 0o600),
				os.WriteFile(filepath.Join(env.WorkDir, "team-b.token"), []byte("\ufeff"+s.TenantToken("team-b")+"\r\n"), 0o600),
			)
		},
	}
}

func exits(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec(args[1], args[2:]...)
	if failed, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(failed.ExitCode()) != args[0] {
		ts.Fatalf("got %v, want exit code %s", err, args[0])
	}
}

func TestCommands(t *testing.T) {
	testscript.Run(t, scriptParams(t, "testdata/*.txtar", func(env *testscript.Env, s *servertest.Server) {
		// A faulty proxy: the first part of the path says how it misbehaves.
		faults := http.NewServeMux()
		faults.HandleFunc("/cut/", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Location", "/runs/r1/attempts/0/plan.bin")
			w.Header().Set("Content-Length", "1000")
			_, _ = io.WriteString(w, "half")
		})
		faults.HandleFunc("/failing-job/", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/x-ndjson")
			_, _ = io.WriteString(w, `{"type":"failure","path":"layers/a/b","reason":"denied"}`+"\n"+`{"type":"result","totals":{"failed":1,"importedLeft":2}}`)
		})
		faults.Handle("/racing/", http.StripPrefix("/racing", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			s.ServeHTTP(w, r)
			if strings.HasSuffix(r.URL.Path, "/summary") {
				newer := httptest.NewRequest(http.MethodPut, "/v1/namespaces/team-a/layers/db/runs/newer/attempts/0/plan.json", strings.NewReader("{"))
				newer.Header = r.Header
				s.ServeHTTP(httptest.NewRecorder(), newer)
			}
		})))
		proxy := httptest.NewServer(faults)
		env.Defer(proxy.Close)
		env.Setenv("PROXY", proxy.URL)
	}))
}

func TestOpenTofuRoundTrip(t *testing.T) {
	tofu, tofuEnv := testenv.Tool(t, "tofu"), testenv.TofuEnv(t)
	testscript.Run(t, scriptParams(t, "testdata/tofu/*.txtar", func(env *testscript.Env, _ *servertest.Server) {
		env.Vars = append(env.Vars, tofuEnv...)
		env.Setenv("PATH", env.Getenv("PATH")+string(os.PathListSeparator)+filepath.Dir(tofu))
		env.Setenv("TMPDIR", "/tmp") // providers' sockets need a short path
	}))
}

func TestIPv6(t *testing.T) {
	listener, err := net.Listen("tcp", net.JoinHostPort(testenv.IPv6, testenv.FreePort(t, testenv.IPv6)))
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, scriptParams(t, "testdata/ipv6/*.txtar", func(env *testscript.Env, s *servertest.Server) {
		front := &httptest.Server{Listener: listener, Config: &http.Server{Handler: s}}
		front.Start()
		env.Defer(front.Close)
		env.Setenv("ADDRESS", listener.Addr().String())
	}))
}

func TestServiceAccount(t *testing.T) {
	kube := testenv.StartKube(t)
	kube.CreateServiceAccount(t, "team-a", "runner")
	powerless := kube.KubeconfigFor(t, kube.Token(t, "team-a", "runner"))
	address := net.JoinHostPort(testenv.IPv4, testenv.FreePort(t, testenv.IPv4))
	server := url.URL{Scheme: "http", Host: address}

	program, err := exec.LookPath("planstore") // this test, as testscript installed it
	if err != nil {
		t.Fatal(err)
	}
	sandbox := testenv.NewSandbox(t)
	t.Cleanup(sandbox.Close)
	sandbox.Start(t, nil, program, "serve", "--listen", address, "--storage", filepath.Join(sandbox.Dir, "data"),
		"--kubeconfig", kube.Kubeconfig, "--tenant", "team-a/runner").Await(t, func() error {
		resp, err := http.Get(server.JoinPath("readyz").String())
		if err != nil {
			return err
		}
		resp.Body.Close()
		if resp.StatusCode != http.StatusOK {
			return fmt.Errorf("not ready: %s", resp.Status)
		}
		return nil
	})

	testscript.Run(t, scriptParams(t, "testdata/kube/*.txtar", func(env *testscript.Env, _ *servertest.Server) {
		env.Setenv("PLANSTORE_SERVER", server.String())
		env.Setenv("ADMIN", kube.Kubeconfig)
		env.Setenv("POWERLESS", powerless)
	}))
}
