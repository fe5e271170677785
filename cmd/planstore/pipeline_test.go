package main

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/planstore/planstore/internal/server/servertest"
	"github.com/planstore/planstore/internal/testenv"
	"github.com/planstore/planstore/pkg/client"
)

var tools = []string{"tofu", "terraform", "terragrunt"}

func toolEnv(t *testing.T) []string {
	return append(testenv.TofuEnv(t), "TG_TF_PATH="+testenv.Tool(t, "tofu"), "TG_NON_INTERACTIVE=true")
}

func TestPipeline(t *testing.T) {
	for _, name := range tools {
		t.Run(name, func(t *testing.T) {
			tool := testenv.Tool(t, name)
			vars := toolEnv(t)
			testscript.Run(t, scriptParams(t, "testdata/pipeline/*.txtar", func(env *testscript.Env, _ *servertest.Server) {
				env.Vars = append(env.Vars, vars...)
				env.Setenv("TOOL", tool)
			}))
		})
	}
}

// module makes the bench's directory a root module, whose apply lasts until the
// file "go" exists.
func (b *bench) module(name string) (tool string) {
	tool = testenv.Tool(b.t, name)
	b.env = append(b.env, toolEnv(b.t)...)
	b.write("terragrunt.hcl", "")
	b.write("main.tf", `terraform {
  backend "local" { path = "`+b.dir+`/state" }
}
resource "terraform_data" "slow" {
  provisioner "local-exec" {
    working_dir = "`+b.dir+`"
    command     = "touch started; `+untilGo+`"
  }
}`)
	b.command(tool, "init").exits(0)
	return tool
}

func TestAnInterruptedApplyReleasesItsLock(t *testing.T) {
	for _, name := range tools {
		for how, sig := range map[string]syscall.Signal{"Ctrl-C": syscall.SIGINT, "SIGTERM": syscall.SIGTERM, "SIGKILL": syscall.SIGKILL} {
			if name == "terraform" && sig == syscall.SIGKILL {
				continue // It is treated as tofu is.
			}
			t.Run(name+"/"+how, func(t *testing.T) {
				t.Parallel()
				b := newBench(t)
				tool := b.module(name)
				scratch := t.TempDir()
				b.env = append(b.env, "TMPDIR="+scratch)
				b.planstore("plan", "team-a/app/p", "--tool", tool).exits(0)
				p := b.planstore("apply", "team-a/app/p", "--run", "a", "--tool", tool).start()
				b.await("the provisioner", func() bool { return b.exists("started") })
				plans := check(filepath.Glob(scratch + "/planstore-*/plan.bin"))
				if len(plans) != 1 || check(os.Stat(plans[0])).Mode().Perm() != 0o600 || !b.exists(".state.lock.info") {
					t.Fatalf("want one private plan file, and a lock; got %q", plans)
				}
				p.signal(sig, sig == syscall.SIGINT)
				if sig == syscall.SIGKILL {
					p.exits(-1)
					b.await("the guard to stop the tool and clean up", func() bool {
						return !b.exists(".state.lock.info") && len(check(filepath.Glob(scratch+"/planstore-*"))) == 0
					})
					return
				}
				p.exits(1)
				if record := b.wantRecord("a", client.Failed, 1); !record.Cancelled || record.Tool != name || record.Workspace != "default" {
					t.Errorf("the record is %+v", record)
				}
				if log := b.log("a"); b.exists(".state.lock.info") || !strings.Contains(log, "Gracefully") || strings.Contains(log, "Two interrupts") {
					t.Errorf("the lock is still held, or the tool did not stop gracefully:\n%s", log)
				}
				if left := check(filepath.Glob(scratch + "/planstore-*")); len(left) > 0 {
					t.Errorf("left behind: %q", left)
				}
			})
		}
	}
}

// TestTheServerGoesAtEachStep cuts off the first requests of each kind in turn,
// more of them than a call retries by itself.
func TestTheServerGoesAtEachStep(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	tool := b.module("tofu")
	flaky := func(steps ...string) (done func() bool) {
		var cut atomic.Int64
		b.goAway(func(r *http.Request) bool {
			step := int(cut.Load() / 6)
			return step < len(steps) && strings.HasSuffix(r.Method+" "+filepath.Base(r.URL.Path), steps[step]) && cut.Add(1) > 0
		})
		return func() bool { return int(cut.Load()/6) == len(steps) }
	}

	done := flaky("GET p", "PUT record", "PUT plan.bin", "PUT record")
	p := b.planstore("plan", "team-a/app/p", "--tool", tool).exits(0)
	record := b.wantRecord("p", client.Succeeded, 0)
	if !done() || !strings.Contains(p.stdout.String(), record.SHA256[client.PlanBin]) || !strings.Contains(b.log("p"), "1 to add") {
		t.Errorf("got %+v after\n%s%s", record, &p.stdout, &p.stderr)
	}

	for _, step := range []string{"GET plan.bin", "PUT record"} {
		flaky(step, step)
		b.planstore("apply", "team-a/app/p", "--tool", tool).exits(1).says("nothing was applied")
	}
	b.comeBack()
	if b.exists("started") {
		t.Fatal("the apply ran")
	}

	p = b.planstore("apply", "team-a/app/p", "--run", "a", "--tool", tool, "--retry-for", "0s").start()
	b.await("the provisioner", func() bool { return b.exists("started") })
	b.goAway(everything)
	b.write("go", "")
	p.exits(0).says("Apply complete").says("THE RECORD OF team-a/app/a/0 WAS NOT STORED")
}

func TestAPlanThatIsNotStoredFails(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	tool := b.module("tofu")
	b.goAway(func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "plan.bin") })
	b.planstore("plan", "team-a/app/p", "--tool", tool, "--retry-for", "0s", "-o", "result", "--", "-detailed-exitcode").exits(1).says("plan again")
	b.wantRecord("p", client.Failed, 2)
	if result := b.read("result"); result != "run=p\nattempt=0\nstate=failed\n" {
		t.Errorf("the result is %q", result)
	}
}
