package runner

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// A stage is all that a tool needs around it for one command: pipes for its
// output, a guard, a private directory and, if the tool is one that starts
// OpenTofu or Terraform in its turn, a relay.
type stage struct {
	tool     Tool // with the environment that leads to the relay
	ownGroup bool
	pipes    [2]pipe
	err      error // why there are no pipes
	guard    *guard
	relay    *relay // may be nil

	mu       sync.Mutex
	ward     ward
	stopping bool
	direct   call       // of the tool itself
	relayed  []call     // that the tool has made, oldest first
	observe  func(call) // is given each call before it runs
}

// newStage does without what it cannot make, and says so.
func (r *Runner) newStage(tool Tool) *stage {
	s := &stage{tool: tool, ownGroup: !inForeground(), direct: call{Tool: tool}, observe: func(call) {}}
	s.ward = ward{OwnGroup: s.ownGroup, Terragrunt: tool.isTerragrunt()}
	for i := range s.pipes {
		reader, writer, err := os.Pipe()
		s.pipes[i] = pipe{reader, writer}
		s.err = cmp.Or(s.err, err)
	}
	var err error
	if s.guard, err = startGuard(s.pipes, s.ownGroup); err != nil {
		r.Notef("Warning: if planstore is killed, nothing will stop %s or remove its plan file: %v", tool.name, err)
	}
	if tool.isEngine() || tool.anyCommand && !tool.isTerragrunt() {
		return s
	}
	if s.relay, err = startRelay(tool.env, s.admit); err != nil {
		r.Notef("Warning: planstore cannot see what %s runs: %v", tool.name, err)
		return s
	}
	s.tool.env = s.relay.env
	s.update(func(w *ward) { w.RelayDir = s.relay.dir })
	return s
}

// planFile returns a path for the plan, in a private directory, since it holds
// secrets in clear.
func (s *stage) planFile() (string, error) {
	dir, err := os.MkdirTemp("", "planstore-")
	if err == nil {
		dir, err = filepath.Abs(dir)
	}
	if err != nil {
		return "", fmt.Errorf("no room for the plan file: %w; set TMPDIR to a writable directory", err)
	}
	s.update(func(w *ward) { w.PlanDir = dir })
	return filepath.Join(dir, "plan.bin"), nil
}

// update changes the ward, tells the guard, and returns the result.
func (s *stage) update(change func(*ward)) ward {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.ward)
	s.guard.tell(s.ward)
	return s.ward
}

func (s *stage) current() ward {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ward
}

// watch gives observe the call of the tool with args, and from now on each call
// that the tool makes.
func (s *stage) watch(args []string, observe func(call)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.direct.args = args
	s.observe = observe
	observe(s.direct)
}

// admit decides whether a call that the tool makes may run, as process pid.
func (s *stage) admit(c call, pid int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopping {
		return errors.New("the run has been cancelled")
	}
	s.relayed = append(s.relayed, c)
	s.observe(c)
	s.ward.Engines = append(s.ward.liveEngines(), pid)
	s.guard.tell(s.ward)
	return nil
}

// stopAdmitting keeps the tool from starting OpenTofu or Terraform again.
func (s *stage) stopAdmitting() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopping = true
}

func (s *stage) calls() []call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return append([]call{s.direct}, s.relayed...)
}

// callOn returns the last call that named a file, from as close to OpenTofu or
// Terraform as can be seen. It reports false if that is Terragrunt's own, which
// says little of what they were given.
func (s *stage) callOn(file string) (call, bool) {
	calls := s.calls()
	for _, c := range slices.Backward(calls[1:]) {
		if slices.ContainsFunc(c.args, func(arg string) bool { return strings.HasSuffix(arg, file) }) {
			return c, true
		}
	}
	return calls[0], !s.tool.isTerragrunt()
}

// detailsExitCode reports whether any call was given -detailed-exitcode. It may
// stand within an argument, such as a shell's script.
func (s *stage) detailsExitCode() bool {
	return slices.ContainsFunc(s.calls(), func(c call) bool {
		words := slices.Concat(c.args, []string{c.env.get("TF_CLI_ARGS"), c.env.get("TF_CLI_ARGS_plan")})
		return strings.Contains(strings.Join(words, " "), "-detailed-exitcode")
	})
}

// exitCode returns the code that the pipeline expects. A wrapper that was passed
// over would have turned that of a plan with changes into 0.
func (s *stage) exitCode(code int) int {
	unwrapped := slices.ContainsFunc(s.calls(), func(c call) bool { return c.unwrapped })
	if code == exitChanges && unwrapped && s.detailsExitCode() {
		return 0
	}
	return code
}

func (s *stage) close() {
	if s.relay != nil {
		s.relay.listener.Close()
	}
	s.update(func(w *ward) {
		os.RemoveAll(w.PlanDir)
		os.RemoveAll(w.RelayDir)
		*w = ward{}
	})
	s.guard.dismiss()
	for _, p := range s.pipes {
		p.reader.Close()
		p.writer.Close()
	}
}
