package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// Process is a child that can be stopped, killed, frozen and started again.
// An exit that nobody asked for fails the T that created it.
type Process struct {
	// Name labels the process in messages.
	Name string
	// Args may be changed while the process is down.
	Args []string

	path    string
	env     []string // nil to inherit
	logPath string
	// ready reports whether the process serves yet.
	ready func(T) error

	mu   sync.Mutex
	runs []*run
}

// run is one life of a Process.
type run struct {
	cmd      *exec.Cmd
	expected atomic.Bool // somebody asked for the exit, or awaited it
	done     chan struct{}
}

func (r *run) exited() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

// newProcess prepares a process that logs to a file in dir.
func newProcess(t T, name, dir, path string, args ...string) *Process {
	p := &Process{Name: name, Args: args, path: path, logPath: filepath.Join(dir, "output.log")}
	t.Cleanup(func() {
		for _, r := range p.runs {
			if r.exited() && !r.expected.Load() {
				t.Errorf("%s ended by itself: %v", p.Name, r.cmd.ProcessState)
			}
			_ = r.cmd.Process.Kill() // fails only when it has already ended
			<-r.done
		}
		if t.Failed() {
			t.Logf("the log of %s ends:\n%s", p.Name, lastLines(p.Log(t), 40))
		}
	})
	return p
}

// Start starts a process that is down, on its old ports and data, and waits until it serves.
func (p *Process) Start(t T) {
	t.Helper()
	p.Launch(t)
	p.awaitReady(t)
}

// Launch is Start without the wait.
func (p *Process) Launch(t T) {
	t.Helper()
	if p.Running() {
		t.Fatalf("%s is already running", p.Name)
	}
	log, err := os.OpenFile(p.logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	must(t, "open the log of "+p.Name, err)
	defer log.Close()

	cmd := exec.Command(p.path, p.Args...) // no context: it may outlive the T that restarts it
	cmd.Env, cmd.Dir = p.env, filepath.Dir(p.logPath)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = childAttributes()
	r := &run{cmd: cmd, done: make(chan struct{})}
	started := make(chan error)
	go func() {
		defer close(r.done)
		// The parent-death signal follows the thread that forked, so that
		// thread must live as long as the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // the outcome is in cmd.ProcessState
		}
	}()
	must(t, "start "+p.Name, <-started)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.runs = append(p.runs, r)
}

func (p *Process) awaitReady(t T) {
	t.Helper()
	p.await(t, "serve", func() error { return p.ready(t) })
}

// await is Eventually for a condition that needs the process alive.
func (p *Process) await(t T, what string, check func() error) {
	t.Helper()
	Eventually(t, p.Name+" to "+what, func() error {
		if r := p.current(); r.exited() {
			t.Fatalf("%s was to %s but has ended: %v", p.Name, what, r.cmd.ProcessState)
		}
		return check()
	})
}

func (p *Process) current() *run {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.runs) == 0 {
		return nil
	}
	return p.runs[len(p.runs)-1]
}

// Running reports whether the process exists, frozen or not.
func (p *Process) Running() bool {
	r := p.current()
	return r != nil && !r.exited()
}

// PID returns the id of the latest process.
func (p *Process) PID() int { return p.current().cmd.Process.Pid }

func (p *Process) signal(t T, sig syscall.Signal) {
	t.Helper()
	must(t, fmt.Sprintf("signal %s (%v)", p.Name, sig), p.current().cmd.Process.Signal(sig))
}

// Stop sends SIGTERM and returns the exit code, or -1 if the signal itself ended the process.
func (p *Process) Stop(t T) int {
	t.Helper()
	p.signal(t, syscall.SIGTERM)
	_ = p.current().cmd.Process.Signal(syscall.SIGCONT) // it may be frozen, or gone already
	return p.Wait(t)
}

// Kill is kill -9. It returns once the process is gone.
func (p *Process) Kill(t T) {
	t.Helper()
	p.signal(t, syscall.SIGKILL)
	p.Wait(t)
}

// Freeze suspends the process with its connections open, and returns once it does no more.
func (p *Process) Freeze(t T) {
	t.Helper()
	p.signal(t, syscall.SIGSTOP)
	// The signal goes to one thread, and the others keep running until that thread is scheduled.
	Eventually(t, p.Name+" to freeze", func() error { return checkFrozen(p.PID()) })
}

// Thaw lets a frozen process go on.
func (p *Process) Thaw(t T) {
	t.Helper()
	p.signal(t, syscall.SIGCONT)
}

// ExpectExit keeps the end of the running process, or the last one, from counting as a failure.
func (p *Process) ExpectExit() { p.current().expected.Store(true) }

// Wait expects the process to end, and returns its exit code.
func (p *Process) Wait(t T) int {
	t.Helper()
	p.ExpectExit()
	r := p.current()
	select {
	case <-r.done:
	case <-time.After(Patience):
		t.Fatalf("%s still runs after %v", p.Name, Patience)
	}
	return r.cmd.ProcessState.ExitCode()
}

// Log returns everything that the process has printed, over all its starts.
func (p *Process) Log(t T) string {
	t.Helper()
	data, err := os.ReadFile(p.logPath)
	must(t, "read the log of "+p.Name, err)
	return string(data)
}

func lastLines(text string, n int) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "\n")
}
