package runner

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"sync"
	"syscall"
	"time"
)

const (
	// guardName is the guard's first argument. It is not ours, so that whoever
	// ends planstore by name leaves the guard to clean up.
	guardName = "tool-guard"
	// echoTime is how long the guard gets to say that it has had a signal too.
	echoTime = time.Second
	// maxVigil is how long it waits for an interrupted command to end.
	maxVigil = time.Hour
)

// A guard is a second process of this program, which outlives a runner that is
// killed. It then interrupts the command, removes the plan file, and keeps the
// command's pipes open, so that it is not cut off before it has released its
// lock. Until then it reports the signals that it gets. A nil guard does nothing.
//
// It reads wards as JSON, and writes a byte for each signal, after a first zero.
type guard struct {
	wards   io.WriteCloser
	signals chan syscall.Signal
}

// startGuard returns once the guard is listening for signals. Like the command,
// it has a process group of its own or shares ours.
func startGuard(pipes [2]pipe, ownGroup bool) (*guard, error) {
	program := "/proc/self/exe" // which also names the process otherwise than us
	if runtime.GOOS != "linux" {
		program, _ = os.Executable() // Start reports an empty path.
	}
	cmd := &exec.Cmd{Path: program, Args: []string{guardName}, Env: []string{}, SysProcAttr: &syscall.SysProcAttr{Setpgid: ownGroup}}
	for _, p := range pipes {
		reader, err := share(p.reader)
		if err != nil {
			return nil, err
		}
		defer reader.Close()
		cmd.ExtraFiles = append(cmd.ExtraFiles, reader)
	}
	wards, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	echoes, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	g := &guard{wards: wards, signals: make(chan syscall.Signal, 16)}
	go func() {
		defer cmd.Wait() //nolint:errcheck // It has nothing to report.
		defer close(g.signals)
		for echo := make([]byte, 1); ; {
			if _, err := echoes.Read(echo); err != nil {
				return
			}
			select {
			case g.signals <- syscall.Signal(echo[0]):
			default:
			}
		}
	}()
	if _, ready := <-g.signals; !ready {
		return nil, fmt.Errorf("%s ended as soon as it had started", guardName)
	}
	return g, nil
}

// share returns a copy of f for another process. Handing on f itself would put
// it in blocking mode, where it takes no deadline.
func share(f *os.File) (*os.File, error) {
	raw, err := f.SyscallConn()
	if err != nil {
		return nil, err
	}
	var copied int
	var dupErr error
	if err := raw.Control(func(fd uintptr) { copied, dupErr = syscall.Dup(int(fd)) }); err != nil {
		return nil, err
	}
	if dupErr != nil {
		return nil, dupErr
	}
	syscall.CloseOnExec(copied)
	return os.NewFile(uintptr(copied), f.Name()), nil
}

func (g *guard) tell(w ward) {
	if g != nil {
		_ = json.NewEncoder(g.wards).Encode(w) // A guard that is gone must not stop the command.
	}
}

func (g *guard) dismiss() {
	if g != nil {
		g.wards.Close()
	}
}

// heard reports whether the guard has had sig, or gets it within echoTime.
func (g *guard) heard(sig syscall.Signal) bool {
	for timeout := time.After(echoTime); ; {
		select {
		case echo, alive := <-g.signals:
			if echo == sig || !alive {
				return alive
			}
		case <-timeout:
			return false
		}
	}
}

// runGuard is the guard's own process.
func runGuard() {
	signal.Ignore(syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGPIPE)
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	_, _ = os.Stdout.Write([]byte{0})
	go func() {
		for sig := range signals {
			_, _ = os.Stdout.Write([]byte{byte(sig.(syscall.Signal))})
		}
	}()

	var last ward
	for wards := json.NewDecoder(os.Stdin); ; {
		var next ward
		if wards.Decode(&next) != nil {
			break
		}
		last = next
	}
	// The runner has ended. If it was not killed, it has left an empty ward.
	os.RemoveAll(last.PlanDir)
	defer os.RemoveAll(last.RelayDir) // Until then its stand-ins refuse to start the tool.
	if last.Pid == 0 {
		return
	}
	if !last.Signalled {
		last.interrupt()
	}
	var draining sync.WaitGroup
	for _, fd := range []uintptr{3, 4} {
		output := os.NewFile(fd, "output")
		_ = output.SetReadDeadline(time.Now().Add(maxVigil))
		draining.Go(func() { _, _ = io.Copy(io.Discard, output) })
	}
	draining.Wait()
}
