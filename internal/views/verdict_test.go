package views_test

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/blob/blobtest"
	"github.com/planstore/planstore/internal/core"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/internal/server/servertest"
	"github.com/planstore/planstore/internal/testenv"
	"github.com/planstore/planstore/pkg/api"
	"github.com/planstore/planstore/pkg/client"
)

// A courtroom stores plans through a server, and judges them there and on another replica.
type courtroom struct {
	*testing.T
	client  *client.Client
	replica *core.Core
	failing atomic.Bool // reads of plan.bin fail
}

func newCourtroom(t *testing.T) *courtroom {
	c := &courtroom{T: t}
	bucket := blobtest.Intercept(blobtest.NewMemory(), func(_ context.Context, _, name string, call func() error) error {
		if c.failing.Load() && strings.HasSuffix(name, "plan.bin") {
			return errors.New("the store is down")
		}
		return call()
	})
	server := servertest.Start(t, servertest.Options{Bucket: bucket})
	codec, err := envelope.New(envelope.Config{MaxSize: 1 << 30})
	c.check(err)
	objects := &object.Bucket{Blobs: blob.WithPrefix(bucket, blob.Prefix{}), Codec: codec, Spool: server.Spool}
	c.replica = core.New(objects, core.Options{Log: slog.New(slog.DiscardHandler)})
	c.client, err = client.New(server.URL, client.Options{Token: client.StaticToken(server.Token)})
	c.check(err)
	return c
}

func (c *courtroom) check(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c *courtroom) ref(run string) client.Ref {
	return client.Ref{Namespace: "team", Layer: "net"}.At(run, 0)
}

func (c *courtroom) put(run string, name client.Artifact, content []byte) {
	c.Helper()
	_, err := c.client.PutBytes(c.Context(), c.ref(run), name, content)
	c.check(err)
}

func (c *courtroom) verdict(a, b string) (api.Verdict, []string, error) {
	namespace, err := artifact.ParseNamespace("team")
	c.check(err)
	layer, err := namespace.Layer("net")
	c.check(err)
	id := func(name string) artifact.ID {
		run, err := layer.Run(name)
		c.check(err)
		return artifact.ID{Run: run}
	}
	return c.replica.Views.Verdict(c.Context(), id(a), id(b))
}

func (c *courtroom) expect(a, b string, want api.Verdict, reason string) {
	c.Helper()
	verdict, reasons, err := c.verdict(a, b)
	c.check(err)
	if said := strings.Join(reasons, "\n"); verdict != want || !strings.Contains(said, reason) || strings.Contains(said, "made-up") {
		c.Errorf("%s against %s is %s, because %q; want %s, because %q", a, b, verdict, said, want, reason)
	}
}

// A checkout is a configuration, and the way to plan it.
type checkout struct {
	files map[string]string // over those of baseFiles
	env   []string
	args  []string
}

func baseFiles() map[string]string {
	return map[string]string{
		"main.tf": `
variable "command" { default = "echo one" }
module "m" { source = "./m" }
resource "terraform_data" "bucket" {
  provisioner "local-exec" { command = var.command }
}
resource "terraform_data" "policy" { input = "${file("${path.module}/policy.txt")}${jsonencode([terraform_data.bucket.id])}" }
`,
		"m/m.tf":     `resource "terraform_data" "in" {}`,
		"policy.txt": "read",
	}
}

// plan makes a plan in a directory of its own, and stores it.
func (c *courtroom) plan(tool, run string, in checkout) (bin, json []byte) {
	c.Helper()
	dir, files := c.TempDir(), baseFiles()
	for name, text := range in.files {
		files[name] = text
	}
	for name, text := range files {
		path := filepath.Join(dir, name)
		c.check(os.MkdirAll(filepath.Dir(path), 0o755))
		c.check(os.WriteFile(path, []byte(text), 0o644))
	}
	call := func(args ...string) []byte {
		var stderr strings.Builder
		cmd := exec.CommandContext(c.Context(), testenv.Tool(c, tool), args...)
		cmd.Dir, cmd.Stderr = dir, &stderr
		cmd.Env = append(append(os.Environ(), testenv.TofuEnv(c)...), in.env...)
		out, err := cmd.Output()
		if err != nil {
			c.Fatalf("%s %s: %v\n%s", tool, args, err, &stderr)
		}
		return out
	}
	call("init")
	call(append([]string{"plan", "-out=plan.bin"}, in.args...)...)
	bin, err := os.ReadFile(filepath.Join(dir, "plan.bin"))
	c.check(err)
	json = call("show", "-json", "plan.bin")
	c.put(run, client.PlanBin, bin)
	c.put(run, client.PlanJSON, json)
	return bin, json
}

func TestVerdictOnRealPlans(t *testing.T) {
	edit := func(file, old, planned string) checkout {
		return checkout{files: map[string]string{file: strings.Replace(baseFiles()[file], old, planned, 1)}}
	}
	add := func(file, text string) checkout { return checkout{files: map[string]string{file: text}} }
	for _, tool := range []string{"tofu", "terraform"} {
		t.Run(tool, func(t *testing.T) {
			t.Parallel()
			c := newCourtroom(t)
			c.plan(tool, "base", checkout{})
			for _, tc := range []struct {
				run, only string
				checkout
				want   api.Verdict
				reason string
			}{
				{"elsewhere", "", checkout{env: []string{"TF_DATA_DIR=" + t.TempDir()}}, api.VerdictSame, ""},
				{"unknown", "", edit("main.tf", "([terraform", `(["*", terraform`), api.VerdictUnsure, "`main.tf` differs"},
				{"module", "tofu", edit("m/m.tf", "{}", "{\n}"), api.VerdictUnsure, "`m.tf` of `module.m` differs"},
				{"variable", "", checkout{args: []string{"-var=command=echo made-up"}}, api.VerdictUnsure, "the variable `command` differs"},
				{"workspace", "", checkout{env: []string{"TF_WORKSPACE=blue"}}, api.VerdictUnsure, "the workspace differs"},
				{"backend", "", add("b.tf", "terraform {\n backend \"local\" { path = \"made-up\" }\n}"), api.VerdictUnsure, "the backend"},
				{"lock", "tofu", add("p.tf", "terraform {\n required_providers { random = { source = \"registry.terraform.io/hashicorp/random\" } }\n}"), api.VerdictUnsure, "`.terraform.lock.hcl` differs"},
				{"target", "tofu", checkout{args: []string{"-target=module.m", "-target=terraform_data.policy"}}, api.VerdictUnsure, "-target"},
				{"file", "terraform", add("policy.txt", "write"), api.VerdictUnsure, "a file that the configuration reads"},
				{"more", "", add("x.tf", `output "o" { value = 1 }`), api.VerdictDifferent, "`output.o`"},
				{"encrypted", "tofu", checkout{env: []string{`TF_ENCRYPTION=key_provider "pbkdf2" "k" { passphrase = "made-up-passphrase" }
method "aes_gcm" "m" { keys = key_provider.pbkdf2.k }
plan { method = method.aes_gcm.m }`}}, api.VerdictUnsure, "`plan.bin` of `encrypted/0` is encrypted"},
			} {
				if cmp.Or(tc.only, tool) == tool {
					c.plan(tool, tc.run, tc.checkout)
					c.expect("base", tc.run, tc.want, tc.reason)
				}
			}
		})
	}
}

func TestVerdictOnStoredFiles(t *testing.T) {
	t.Parallel()
	c := newCourtroom(t)
	bin, json := c.plan("tofu", "base", checkout{})
	otherBin, otherJSON := c.plan("tofu", "other", checkout{args: []string{"-target=module.m"}})
	store := func(run string, bin, json []byte, record *client.Record) {
		if bin != nil {
			c.put(run, client.PlanBin, bin)
		}
		if json != nil {
			c.put(run, client.PlanJSON, json)
		}
		if record != nil {
			record.Action, record.State = client.KindPlan, client.Succeeded
			_, err := c.client.PutRecord(t.Context(), c.ref(run), *record)
			c.check(err)
		}
	}
	recordOf := func(bin, json []byte, workspace string) *client.Record {
		hex := func(file []byte) string { return fmt.Sprintf("%x", sha256.Sum256(file)) }
		return &client.Record{Workspace: workspace, SHA256: map[client.Artifact]string{client.PlanBin: hex(bin), client.PlanJSON: hex(json)}}
	}

	store("recorded", bin, json, recordOf(bin, json, "default"))
	c.expect("base", "recorded", api.VerdictSame, "")
	store("blue", bin, json, recordOf(bin, json, "blue"))
	c.expect("blue", "recorded", api.VerdictUnsure, "the workspace differs")
	store("no-bin", nil, json, nil)
	c.expect("no-bin", "no-bin", api.VerdictUnsure, "`plan.bin` of `no-bin/0` is missing")
	store("no-json", bin, nil, nil)
	c.expect("base", "no-json", api.VerdictUnsure, "`plan.json` of `no-json/0` is missing")
	store("no-plan", bin, []byte("made-up"), nil)
	c.expect("base", "no-plan", api.VerdictUnsure, "not a readable plan")
	store("mixed", otherBin, json, nil)
	c.expect("base", "mixed", api.VerdictUnsure, "-target")

	store("new-json", bin, otherJSON, recordOf(bin, otherJSON, ""))
	store("new-json", nil, json, nil)
	c.expect("base", "new-json", api.VerdictUnsure, "`plan.json` of `new-json/0` is not the file that its runner stored")
	store("new-bin", otherBin, json, recordOf(otherBin, json, ""))
	store("new-bin", bin, nil, nil)
	c.expect("new-bin", "base", api.VerdictUnsure, "`plan.bin` of `new-bin/0` is not the file")
	diff, err := c.client.DiffRefs(t.Context(), c.ref("base"), c.ref("new-json"))
	if err != nil || diff.Verdict != api.VerdictUnsure || !diff.Same || diff.FromReplaced || !diff.ToReplaced {
		t.Errorf("got %+v, %v", diff, err)
	}

	c.failing.Store(true)
	if verdict, _, err := c.verdict("base", "recorded"); err == nil {
		t.Errorf("a failing store gave the verdict %s", verdict)
	}
}
