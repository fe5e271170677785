package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/planstore/planstore/internal/testenv"
	"github.com/planstore/planstore/pkg/client"
)

// recipe saves the script that docs/pipelines.md gives under a name, with the
// namespace that the bench has a token for.
func (b *bench) recipe(name string) string {
	page := check(os.ReadFile(filepath.Join(testenv.Root(b.t), "docs", "pipelines.md")))
	script := regexp.MustCompile("(?s)```sh\n(# ci/" + name + ".*?)```").FindSubmatch(page)
	if script == nil {
		b.t.Fatalf("the page has no ci/%s", name)
	}
	return b.write(name, strings.ReplaceAll(string(script[1]), "prod", "team-a"))
}

// withTools puts the real tools on the bench's PATH.
func (b *bench) withTools() {
	path := os.Getenv("PATH")
	for _, name := range tools {
		path += string(os.PathListSeparator) + filepath.Dir(testenv.Tool(b.t, name))
	}
	b.env = append(b.env, testenv.TofuEnv(b.t)...)
	b.env = append(b.env, "PATH="+path, "TG_NON_INTERACTIVE=true")
}

// unit writes a Terragrunt unit, whose state lies outside its directory.
func (b *bench) unit(dir, config, module string) {
	if err := os.MkdirAll(filepath.Join(b.dir, dir), 0o700); err != nil {
		b.t.Fatal(err)
	}
	b.write(dir+"/terragrunt.hcl", config)
	b.write(dir+"/main.tf", module+"\nterraform {\n  backend \"local\" { path = \""+filepath.Join(b.dir, filepath.Base(dir))+".tfstate\" }\n}\n")
}

func (b *bench) commit() {
	b.command("sh", "-c", `git init -q . && git -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m "$$"`).exits(0)
}

func TestRecipeForOneLayer(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.withTools()
	b.write("main.tf", `resource "terraform_data" "a" {}`)
	plan, apply := b.recipe("plan.sh"), b.recipe("apply.sh")
	b.command("sh", plan).exits(0)
	b.command("sh", apply).exits(0).says("1 added")
	b.command("sh", apply).exits(1).says("applied already")
	b.command("sh", plan).exits(0)
	if again := b.command("sh", apply).exits(0); strings.Contains(again.stderr.String(), "Applying") {
		t.Errorf("a plan with no changes was applied:\n%s", &again.stderr)
	}
}

func TestRecipeForAMonorepo(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.withTools()
	// In the order of their names, the app would come first.
	b.unit("live/vpc", "", `output "id" { value = "vpc-real" }`)
	b.unit("live/app", `dependency "vpc" {
  config_path  = "../vpc"
  mock_outputs = { id = "vpc-mock" }
  mock_outputs_allowed_terraform_commands = ["plan"]
}
inputs = { vpc = dependency.vpc.outputs.id }`, `variable "vpc" {}
resource "terraform_data" "app" { input = var.vpc }`)
	units := b.recipe("units.sh")
	b.commit()
	b.command("sh", units, "preview", "1").exits(0)
	for _, want := range []string{"live.vpc", "live.app", "mock"} {
		if comment := b.read("comment.md"); !strings.Contains(comment, want) {
			t.Errorf("the comment lacks %q:\n%s", want, comment)
		}
	}

	// The pull request showed the app with a mock, so its real plan needs a review.
	b.commit()
	b.command("sh", units, "deploy", "1").exits(1).says("is not known to be the same as team-a/live.app/pr-1")
	if !b.exists("vpc.tfstate") || b.exists("app.tfstate") {
		t.Fatal("want the VPC applied, and not the app")
	}
	b.command("sh", units, "preview", "2").exits(0)
	b.command("sh", units, "deploy", "2").exits(0)
	if state := b.read("app.tfstate"); !strings.Contains(state, "vpc-real") {
		t.Errorf("the app's state is\n%s", state)
	}
}

func TestTheMonorepoRecipePassesOnACancellation(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.env = append(b.env, "PATH="+b.dir+string(os.PathListSeparator)+os.Getenv("PATH"))
	b.write("terragrunt", "#!/bin/sh\n[ $1 != find ] || exec echo app\ntrap 'echo released; exit 1' INT; echo ready; cd ..; "+untilGo)
	b.unit("app", "", "")
	p := b.command("sh", b.recipe("units.sh"), "preview", "1").start().says("ready")
	p.signal(syscall.SIGINT, false)
	p.exits(1)
	if !b.wantRecord("pr-1", client.Failed, 1).Cancelled || !strings.Contains(b.log("pr-1"), "released") {
		t.Errorf("the log is %q", b.log("pr-1"))
	}
}

func TestWhatTerragruntAdds(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.withTools()
	b.env = append(b.env, "TG_LOG_LEVEL=error", "PIN=Xq7v92LmT4")
	b.unit("vpc", "", "")
	b.unit("app", `dependency "vpc" {
  config_path  = "../vpc"
  mock_outputs = { id = "vpc-mock" }
  mock_outputs_allowed_terraform_commands = ["plan"]
}
terraform {
  extra_arguments "codes" {
    commands  = ["plan"]
    arguments = ["-detailed-exitcode"]
  }
  after_hook "careless" {
    commands = ["plan"]
    execute  = ["echo", "the pin is", get_env("PIN")]
    run_on_error = true
  }
}
inputs = { vpc = dependency.vpc.outputs.id, pin = get_env("PIN") }`, `variable "vpc" {}
variable "pin" {
  sensitive = true
  ephemeral = true
}
resource "terraform_data" "app" { input = var.vpc }`)
	b.planstore("plan", "team-a", "--dir", "app", "--run", "p", "--tool", "terragrunt").exits(2).says("made from Terragrunt's mock outputs")
	if record := b.wantRecord("p", client.Succeeded, 2); !record.Mocked || !strings.Contains(b.log("p"), "the pin is (sensitive)") {
		t.Errorf("the record is %+v, and the log\n%s", record, b.log("p"))
	}
	b.planstore("apply", "team-a/app/p", "--dir", "app", "--tool", "terragrunt", "--strict", "--json").exits(1).says(`"refused": "mocked"`)
	b.planstore("get", "team-a/app/p", "plan.bin", "-o", "app/plan.bin").exits(0)
	b.planstore("push", "team-a/app/q", "app/plan.bin", "--dir", "app", "--tool", "terragrunt").exits(1).says(`add "show" to its mock_outputs_allowed`)
}

func TestTheWorkspaceWhenTerragruntNamesItsOwnTool(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.withTools()
	b.write("terragrunt.hcl", `terraform_binary = "`+testenv.Tool(t, "tofu")+`"`)
	b.write("main.tf", `resource "terraform_data" "a" {}`)
	b.command("env", "TF_WORKSPACE=staging", "planstore", "plan", "team-a/app/p", "--tool", "terragrunt").exits(0).says("TG_TF_PATH")
	b.planstore("apply", "team-a/app/p", "--tool", "terragrunt").exits(1).says(`made in the workspace "staging", and "default" is selected`)
}

// Terragrunt repeats a signal after 15 s, so it must not get one while it has an
// engine to wait for. This one reports any, and would start a second engine.
func TestTerragruntIsPassedOver(t *testing.T) {
	t.Parallel()
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		b := newBench(t)
		b.env = append(b.env, "PATH="+b.dir+string(os.PathListSeparator)+os.Getenv("PATH"))
		b.write("terragrunt", "#!/bin/sh\n"+echoSignals+"tofu init; tofu apply")
		b.write("tofu", "#!/bin/sh\ntrap 'echo interrupted; exit 0' INT; echo $1; "+untilGo)
		p := b.planstore("exec", "team-a/app/r", "--action", "apply", "--", "terragrunt").start().says("init")
		p.signal(sig, false)
		p.exits(1)
		if p.stdout.String() != "init\ninterrupted\n" || !strings.Contains(b.log("r"), "the run has been cancelled") {
			t.Errorf("%v: the log is %q", sig, b.log("r"))
		}
	}
}
