package runner

import (
	"slices"
	"syscall"
	"time"
)

// repeatTime is how soon after a signal a SIGINT is taken for the same one. The
// timeout command, for one, signals a process and then its group.
const repeatTime = 250 * time.Millisecond

// A ward is the processes and files of a command. The guard has a copy.
type ward struct {
	// Pid is the command's, and zero unless it is running.
	Pid        int
	OwnGroup   bool
	Terragrunt bool
	// Engines are the processes of OpenTofu or Terraform that it has started.
	Engines []int
	// Signalled is set once it has been told to stop.
	Signalled bool

	PlanDir, RelayDir string
}

// liveEngines leaves out those that have ended, whose numbers others may have taken.
func (w ward) liveEngines() []int {
	return slices.DeleteFunc(slices.Clone(w.Engines), func(pid int) bool {
		group, err := syscall.Getpgid(pid)
		own, _ := syscall.Getpgid(w.Pid)
		return err != nil || w.Pid != 0 && group != own
	})
}

// interrupt asks the command to stop. Terragrunt is passed over while it waits
// for an engine: it would repeat the signal after 15 s, and kill at 30 s.
func (w ward) interrupt() {
	engines := w.liveEngines()
	if !w.Terragrunt || len(engines) == 0 {
		w.interruptAll()
		return
	}
	for _, pid := range engines {
		_ = syscall.Kill(pid, syscall.SIGINT) // One that has just ended needs none.
	}
}

// interruptAll does as a terminal would, since a shell passes SIGINT on to nobody.
func (w ward) interruptAll() {
	if w.OwnGroup {
		_ = syscall.Kill(-w.Pid, syscall.SIGINT)
	} else {
		_ = syscall.Kill(w.Pid, syscall.SIGINT)
	}
}

// A cancellation passes signals on to a running command. The tools stop
// gracefully at one SIGINT or SIGTERM, and abandon their state lock at a second.
// So of all that a cancelled job is sent they hear the first, and after that
// only a person's next Ctrl-C.
type cancellation struct {
	stage *stage
	// stopping is set by any signal that may end the command.
	stopping bool
	began    time.Time // of the first SIGINT or SIGTERM
	// reachedAll is set if more than the command's first process has been signalled.
	reachedAll bool
}

func (c *cancellation) hear(sig syscall.Signal) {
	switch {
	case sig != syscall.SIGINT && sig != syscall.SIGTERM:
		c.passOn(sig)
	case c.began.IsZero():
		c.begin(sig)
	case sig == syscall.SIGINT && time.Since(c.began) > repeatTime && !c.heardByAll(sig):
		c.stage.current().interruptAll()
	}
}

func (c *cancellation) begin(sig syscall.Signal) {
	c.stopping = true
	c.began = time.Now()
	c.stage.stopAdmitting()
	c.reachedAll = c.heardByAll(sig)
	w := c.stage.update(func(w *ward) { w.Signalled = true })
	switch {
	case c.reachedAll:
	case sig == syscall.SIGINT || w.Terragrunt:
		w.interrupt()
		c.reachedAll = true
	default:
		// Not to the group, where SIGTERM would kill providers in mid-call.
		_ = syscall.Kill(w.Pid, sig)
	}
}

// heardByAll reports whether the command has had a signal without us: Ctrl-C on
// a terminal that it shares, or SIGTERM to every process, as GitLab sends it.
// The guard has then had it too.
func (c *cancellation) heardByAll(sig syscall.Signal) bool {
	s := c.stage
	fromTerminal := sig == syscall.SIGINT && !s.ownGroup
	if s.guard == nil {
		return fromTerminal
	}
	return (fromTerminal || sig == syscall.SIGTERM) && s.guard.heard(sig)
}

// passOn forwards a signal that is no cancellation.
func (c *cancellation) passOn(sig syscall.Signal) {
	w := c.stage.current()
	fromTerminal := sig == syscall.SIGQUIT && !w.OwnGroup
	c.stopping = c.stopping || fromTerminal || sig == syscall.SIGHUP
	if !fromTerminal {
		_ = syscall.Kill(w.Pid, sig)
	}
}

// reachOrphans is for when a wrapper, such as a shell or Burrito's runner, has
// died of the signal and left the tool at work.
func (c *cancellation) reachOrphans() {
	w := c.stage.update(func(w *ward) { w.Signalled = true })
	if w.OwnGroup && !c.reachedAll {
		w.interruptAll()
	}
}
