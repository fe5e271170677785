package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// The exit codes that a shell gives when the command itself gives none.
const (
	exitCannotRun = 126
	exitNotFound  = 127
	exitSignalled = 128 // plus the signal's number
)

// exitChanges is a plan's code, under -detailed-exitcode, when it has changes.
const exitChanges = 2

const (
	// strayTime is how long the processes that a command leaves behind may
	// keep its output open.
	strayTime = 2 * time.Second
	// windDownTime replaces it after each sign of life from those that were
	// interrupted. The tools print every ten seconds while they wait.
	windDownTime = time.Minute
)

// catchSignals keeps signals from ending this process.
func catchSignals() chan os.Signal {
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	return signals
}

// A command is one run of a stage's tool, whose output also goes to a log.
type command struct {
	stage          *stage
	args           []string
	stdin          *os.File
	stdout, stderr io.Writer
	log            io.Writer
}

// run returns the command's exit code, with an error if it could not start.
//
// The command gets a process group of its own, and hears only what a
// cancellation passes on. The exception is the foreground of a terminal, where
// it must be able to prompt: there it shares our group.
func (c command) run(ctx context.Context, signals <-chan os.Signal) (int, error) {
	s := c.stage
	if ctx.Err() != nil {
		return exitSignalled + int(syscall.SIGINT), errors.New("interrupted before the command started")
	}
	if s.err != nil {
		return exitCannotRun, fmt.Errorf("cannot run %s: %w", s.tool.name, s.err)
	}
	out := newOutput(s.pipes, c.stdout, c.stderr, c.log)
	defer out.close()

	cmd := exec.Command(s.tool.path, c.args...)
	cmd.Dir = s.tool.dir
	cmd.Env = s.tool.env
	cmd.Stdout = out.stdout
	cmd.Stderr = out.stderr
	if c.stdin != nil {
		cmd.Stdin = c.stdin
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: s.ownGroup}
	err := cmd.Start()
	out.started()
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return exitNotFound, fmt.Errorf("%w; check the command's name and PATH", err)
	} else if err != nil {
		return exitCannotRun, fmt.Errorf("%w; check that it is a program that you may run", err)
	}
	defer cmd.Process.Release() //nolint:errcheck // It only frees a handle.

	pid := cmd.Process.Pid
	s.update(func(w *ward) { w.Pid = pid })
	defer s.update(func(w *ward) { w.Pid = 0 })
	exited := make(chan int, 1)
	go func() { exited <- wait(pid) }()
	stop := cancellation{stage: s}
	for {
		select {
		case sig := <-signals:
			stop.hear(sig.(syscall.Signal))
		case code := <-exited:
			if out.endsWithin(strayTime / 10) {
				return code, nil
			}
			// A signal to every process may have reached the command before us.
			for len(signals) > 0 {
				stop.hear((<-signals).(syscall.Signal))
			}
			if !stop.stopping {
				out.endsWithin(strayTime)
				return code, nil
			}
			stop.reachOrphans()
			out.awaitQuiet(signals)
			return code, nil
		}
	}
}

// wait returns the exit code of a child. A container's first process inherits
// every orphan, and reaps those too.
func wait(pid int) int {
	whom := pid
	if os.Getpid() == 1 {
		whom = -1
	}
	for {
		var status syscall.WaitStatus
		ended, err := syscall.Wait4(whom, &status, 0, nil)
		switch {
		case errors.Is(err, syscall.EINTR), err == nil && ended != pid:
		case err != nil:
			return exitCannotRun
		case status.Signaled():
			return exitSignalled + int(status.Signal())
		default:
			return status.ExitStatus()
		}
	}
}

// inForeground reports whether a terminal sends its signals to this process.
func inForeground() bool {
	tty, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer tty.Close()
	group, err := unix.IoctlGetInt(int(tty.Fd()), unix.TIOCGPGRP)
	return err == nil && group == syscall.Getpgrp()
}
