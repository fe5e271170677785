package runner

import (
	"encoding/gob"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

const (
	// relayVariable gives a stand-in the relay's directory.
	relayVariable = "PLANSTORE_RELAY"
	socketName    = ".socket"
	// maxTempDir leaves room in a socket's path, which is at most 103 bytes.
	maxTempDir = 60
)

// pathVariables name the program that Terragrunt runs, in place of PATH.
var pathVariables = []string{"TG_TF_PATH", "TERRAGRUNT_TFPATH"}

// A relay shows how Terragrunt, or a script, starts OpenTofu or Terraform: in
// which directory, with which arguments and variables, and as which process.
// Nothing else tells the workspace, the ephemeral values, or whom to interrupt.
//
// It puts stand-ins first on PATH, which are links to this program. Each reports
// over a socket in a private directory, and then becomes the real tool.
type relay struct {
	dir      string
	listener net.Listener
	env      environment // leads to the stand-ins
	original environment
	tools    map[string]Tool // by the name of the stand-in
	admit    func(c call, pid int) error
}

// A report is what a stand-in says, and a permit the answer.
type (
	report struct {
		Pid       int
		Dir       string
		Argv, Env []string
	}
	permit struct {
		Path    string
		Env     []string
		Refusal string
	}
)

func startRelay(env environment, admit func(call, int) error) (*relay, error) {
	parent := os.TempDir()
	if len(parent) > maxTempDir || !filepath.IsAbs(parent) {
		parent = "/tmp"
	}
	dir, err := os.MkdirTemp(parent, "planstore-")
	if err != nil {
		return nil, err
	}
	r := &relay{dir: dir, original: env, tools: map[string]Tool{}, admit: admit}
	if err = r.placeStandIns(); err == nil {
		r.listener, err = net.Listen("unix", filepath.Join(dir, socketName))
	}
	if err != nil {
		os.RemoveAll(dir)
		return nil, err
	}
	go func() {
		for {
			conn, err := r.listener.Accept()
			if err != nil {
				return
			}
			go r.answer(conn)
		}
	}()
	return r, nil
}

func (r *relay) placeStandIns() error {
	r.env = r.original.with(relayVariable, r.dir).with("PATH", r.dir+string(os.PathListSeparator)+r.original.get("PATH"))
	find := func(program string) bool {
		path, unwrapped, err := lookUp(program)
		if err == nil {
			r.tools[filepath.Base(program)] = Tool{name: filepath.Base(program), path: path, unwrapped: unwrapped}
		}
		return err == nil
	}
	for _, engine := range engines {
		find(engine.name)
	}
	for _, variable := range pathVariables {
		if program := r.original.get(variable); program != "" && find(program) {
			r.env = r.env.with(variable, filepath.Join(r.dir, filepath.Base(program)))
		}
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	for name := range r.tools {
		if err := os.Symlink(self, filepath.Join(r.dir, name)); err != nil {
			return err
		}
	}
	return nil
}

func (r *relay) answer(conn net.Conn) {
	defer conn.Close()
	var got report
	if gob.NewDecoder(conn).Decode(&got) != nil || len(got.Argv) == 0 {
		return
	}
	tool := r.tools[filepath.Base(got.Argv[0])]
	tool.dir = got.Dir
	tool.env = r.restore(got.Env)
	answer := permit{Path: tool.path, Env: tool.env}
	if err := r.admit(call{tool, got.Argv[1:]}, got.Pid); err != nil {
		answer = permit{Refusal: err.Error()}
	}
	_ = gob.NewEncoder(conn).Encode(answer) // The stand-in reports a failure.
}

// restore takes the relay out of an environment, so that a tool which looks for
// another on PATH does not come back here.
func (r *relay) restore(env environment) environment {
	dirs := slices.DeleteFunc(filepath.SplitList(env.get("PATH")), func(dir string) bool { return dir == r.dir })
	env = env.without(relayVariable).with("PATH", strings.Join(dirs, string(os.PathListSeparator)))
	for _, variable := range pathVariables {
		if strings.HasPrefix(env.get(variable), r.dir) {
			env = env.with(variable, r.original.get(variable))
		}
	}
	return env
}

// isStandIn tells a stand-in from planstore run by a hook, which has the variable too.
func isStandIn() bool {
	dir := os.Getenv(relayVariable)
	if dir == "" {
		return false
	}
	_, err := os.Readlink(filepath.Join(dir, filepath.Base(os.Args[0])))
	return err == nil
}

// runStandIn becomes the real tool, or returns the reason why not.
func runStandIn() error {
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	conn, err := net.Dial("unix", filepath.Join(os.Getenv(relayVariable), socketName))
	var answer permit
	if err == nil {
		err = gob.NewEncoder(conn).Encode(report{os.Getpid(), dir, os.Args, os.Environ()})
	}
	if err == nil {
		err = gob.NewDecoder(conn).Decode(&answer)
	}
	switch {
	case err != nil:
		return fmt.Errorf("the run that started %s has ended: %w", filepath.Base(os.Args[0]), err)
	case answer.Refusal != "":
		return errors.New(answer.Refusal)
	}
	err = syscall.Exec(answer.Path, append([]string{answer.Path}, os.Args[1:]...), answer.Env)
	return fmt.Errorf("cannot run %s: %w", answer.Path, err)
}
