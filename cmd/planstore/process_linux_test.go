package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/planstore/planstore/pkg/client"
)

// onTerminal starts p in the foreground of a terminal, and returns its keyboard.
func (p *process) onTerminal() io.Writer {
	master := check(os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0))
	p.b.t.Cleanup(func() { master.Close() })
	if err := unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0); err != nil {
		p.b.t.Fatal(err)
	}
	number := check(unix.IoctlGetInt(int(master.Fd()), unix.TIOCGPTN))
	tty := check(os.OpenFile(fmt.Sprintf("/dev/pts/%d", number), os.O_RDWR|syscall.O_NOCTTY, 0))
	defer tty.Close()
	p.Stdin, p.Stdout, p.Stderr = tty, tty, tty
	p.SysProcAttr.Setctty = true
	p.start()
	go io.Copy(&p.stdout, master) //nolint:errcheck // It ends with the terminal.
	return master
}

func TestOnATerminal(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	p := b.script("r", `trap 'echo caught' INT; printf 'Sure? '; read answer; echo "got $answer"; `+untilGo)
	keyboard := p.onTerminal()
	follower := b.planstore("logs", "team-a/app/r", "-f")
	follower.onTerminal()
	p.says("Sure?")
	fmt.Fprint(keyboard, "yes\n")
	follower.says("got yes")
	fmt.Fprint(keyboard, "\x03")
	follower.says("caught")
	b.write("go", "")
	p.exits(0)
	follower.exits(0)
	if b.log("r") != "Sure? got yes\ncaught\n" {
		t.Errorf("the log is %q", b.log("r"))
	}
}

func TestApproveAsksOnATerminal(t *testing.T) {
	t.Parallel()
	b := newProtectedBench(t, "app")
	b.replaying("sample-run")
	b.withTool("plan", "team-a/app/p").exits(0)
	for _, step := range []struct {
		answer string
		code   int
		want   client.ApprovalState
	}{{"\n", 1, client.Waiting}, {"y\n", 0, client.Approved}} {
		p := b.approver("approve", "team-a/app/p")
		keyboard := p.onTerminal()
		p.says("to add").says("Approve team-a/app/p/0? [y/N]")
		fmt.Fprint(keyboard, step.answer)
		p.exits(step.code)
		if got := check(b.api.Approval(t.Context(), attemptOf("p"))); got.State != step.want {
			t.Errorf("after %q the plan is %s", step.answer, got.State)
		}
	}
}

// A self-hosted runner that was started by hand has a terminal, and signals one process.
func TestASignalThatTheTerminalDidNotSend(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	p := b.script("r", echoSignals+"echo ready; "+untilGo)
	p.onTerminal()
	p.says("ready").signal(syscall.SIGINT, false)
	p.says("INT")
	b.write("go", "")
	p.exits(0)
}

// children returns the processes that p has started itself.
func (p *process) children() []int {
	var pids []int
	for _, path := range check(filepath.Glob("/proc/[0-9]*/stat")) {
		stat, _ := os.ReadFile(path) // It may have ended.
		_, rest, _ := strings.Cut(string(stat), ") ")
		if fields := strings.Fields(rest); len(fields) > 1 && fields[1] == strconv.Itoa(p.Process.Pid) {
			pids = append(pids, check(strconv.Atoi(filepath.Base(filepath.Dir(path)))))
		}
	}
	return pids
}

// GitLab's Docker executor sends SIGTERM to every process of a job.
func TestASignalToEveryProcessIsNotRepeated(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	p := b.script("r", echoSignals+"echo ready; "+untilGo).start().says("ready")
	for _, pid := range p.children() {
		if err := syscall.Kill(pid, syscall.SIGTERM); err != nil {
			t.Fatal(err)
		}
	}
	p.says("TERM").signal(syscall.SIGTERM, false)
	p.settle()
	b.write("go", "")
	p.exits(0)
	if !b.record("r").Cancelled || b.log("r") != "ready\nTERM\nUSR2\n" {
		t.Errorf("the log is %q, and the record %+v", b.log("r"), b.record("r"))
	}
}

func TestAsAContainersFirstProcess(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	// The orphan can be signalled for as long as it is a zombie.
	p := b.script("r", `echo "parent $PPID"; (true & echo $! >orphan); while kill -0 $(cat orphan) 2>/dev/null; do sleep 0.05; done
		trap 'exit 9' TERM; echo reaped; `+untilGo)
	p.SysProcAttr.Cloneflags = syscall.CLONE_NEWPID
	if uid := os.Getuid(); uid != 0 {
		p.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		p.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
		p.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{ContainerID: os.Getgid(), HostID: os.Getgid(), Size: 1}}
	}
	if err := p.Start(); err != nil {
		t.Skipf("this system makes no PID namespace: %v", err)
	}
	p.says("reaped").signal(syscall.SIGTERM, false)
	p.exits(9)
	b.wantRecord("r", client.Failed, 9)
	if !strings.HasPrefix(b.log("r"), "parent 1\n") {
		t.Errorf("the log is %q", b.log("r"))
	}
}
