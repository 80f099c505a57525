package harness

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// starting is held while a child is between fork and exec.
var starting sync.Mutex

// A Process is a command line that can be run, ended and run again. The output
// of all its runs goes to one log. Args and Env may be changed between runs.
type Process struct {
	Name string
	Args []string
	Env  []string // added to this program's environment, less its MAYFLY_ variables

	path string
	log  string

	mu   sync.Mutex
	last *run // nil before the first Start
}

type run struct {
	process *os.Process
	done    chan struct{}
	err     error // set before done is closed
}

// Command prepares a process without starting it. Its name must be unique in
// the lab.
func (l *Lab) Command(name, path string, args ...string) *Process {
	p := &Process{Name: name, Args: args, path: path, log: filepath.Join(l.dir, name+".log")}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.processes = append(l.processes, p)
	return p
}

// Mayfly prepares a run of the mayfly binary with any arguments.
func (l *Lab) Mayfly(name string, args ...string) *Process {
	return l.Command(name, l.binary, args...)
}

// Start runs the process. It does not wait for it to be ready.
func (p *Process) Start() error {
	if p.Running() {
		return fmt.Errorf("start %s: already running", p.Name)
	}
	log, err := os.OpenFile(p.log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()

	cmd := exec.Command(p.path, p.Args...)
	cmd.Dir = filepath.Dir(p.log)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = dieWithParent()
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "MAYFLY_") })
	cmd.Env = append(inherited, p.Env...)

	r := &run{done: make(chan struct{})}
	started := make(chan error)
	go func() {
		// Linux kills the child when the thread that forked it ends, so that
		// thread is kept for as long as the child lives.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		starting.Lock()
		err := cmd.Start()
		starting.Unlock()
		started <- err
		if err == nil {
			r.err = cmd.Wait()
			close(r.done)
		}
	}()
	if err := <-started; err != nil {
		return fmt.Errorf("start %s: %w", p.Name, err)
	}
	r.process = cmd.Process
	p.mu.Lock()
	defer p.mu.Unlock()
	p.last = r
	return nil
}

func (p *Process) lastRun() *run {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.last
}

// Running reports whether the process has started and not ended. A frozen
// process is running.
func (p *Process) Running() bool {
	r := p.lastRun()
	if r == nil {
		return false
	}
	select {
	case <-r.done:
		return false
	default:
		return true
	}
}

// PID returns the ID of the latest run, or 0 if there was none.
func (p *Process) PID() int {
	if r := p.lastRun(); r != nil {
		return r.process.Pid
	}
	return 0
}

// Signal sends a signal to the running process.
func (p *Process) Signal(sig syscall.Signal) error {
	if !p.Running() {
		return fmt.Errorf("signal %s: not running", p.Name)
	}
	return p.lastRun().process.Signal(sig)
}

// Wait returns when the process has ended: nil for exit status 0, an
// *exec.ExitError for any other end, and another error if Patience runs out.
func (p *Process) Wait() error {
	r := p.lastRun()
	if r == nil {
		return fmt.Errorf("wait for %s: never started", p.Name)
	}
	select {
	case <-r.done:
		return r.err
	case <-time.After(Patience):
		return fmt.Errorf("%s still runs after %v", p.Name, Patience)
	}
}

// Kill is kill -9. It returns when the process is gone, at once if it was not
// running.
func (p *Process) Kill() {
	if r := p.lastRun(); r != nil {
		_ = r.process.Kill() // fails only if it has ended already
		<-r.done
	}
}

// Terminate sends SIGTERM and waits for a clean exit.
func (p *Process) Terminate() error {
	if err := p.Signal(syscall.SIGTERM); err != nil {
		return err
	}
	return p.Wait()
}

// Restart kills the process if it runs, and starts it again.
func (p *Process) Restart() error {
	p.Kill()
	return p.Start()
}

// Freeze suspends the process with its sockets open, as a long pause would.
// It returns once every thread has stopped.
func (p *Process) Freeze() error {
	if err := p.Signal(syscall.SIGSTOP); err != nil {
		return err
	}
	return Poll(func() error {
		if !stopped(p.PID()) {
			return errors.New(p.Name + " has not stopped")
		}
		return nil
	})
}

// Thaw lets a frozen process go on.
func (p *Process) Thaw() error { return p.Signal(syscall.SIGCONT) }

// Output returns what all runs so far wrote to standard output and error.
func (p *Process) Output() string {
	out, _ := os.ReadFile(p.log) // there is no log before the first run
	return string(out)
}
