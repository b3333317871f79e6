// Package rig runs real MySQL, etcd, NATS and binlogd processes on loopback,
// breaks them on request and audits what reached the stream.
//
// Every function reports to a T. In a test that is the *testing.T; a program
// gets one from Run, and servers that a whole package shares get one from Main.
// Whatever is started ends in that T's cleanup. Methods take their own T, so
// that a failure on a shared server lands on the test that met it.
//
// The audits share no code with binlogd's reading of the binlog, so that one mistake cannot hide another.
package rig

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"time"
)

// Patience bounds every wait. It is long because it only decides how soon a
// failure is reported, and a busy machine must not cause one.
const Patience = 90 * time.Second

// T is the part of testing.TB that the rig uses.
type T interface {
	Helper()
	Context() context.Context
	Cleanup(func())
	Logf(format string, args ...any)
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
	Failed() bool
}

// Run calls f with a T for use outside tests, runs its cleanups and returns its
// failures. Logf writes to standard error.
func Run(ctx context.Context, f func(T)) error {
	ctx, cancel := context.WithCancel(ctx)
	s := &scope{ctx: ctx}
	isolate(func() { f(s) })
	cancel()
	for cleanup := s.pop(); cleanup != nil; cleanup = s.pop() {
		isolate(cleanup)
	}
	return errors.Join(s.failures...)
}

// Main is the body of a TestMain whose tests share what setup starts.
func Main(m interface{ Run() int }, setup func(T)) {
	var code int
	err := Run(context.Background(), func(t T) {
		setup(t)
		code = m.Run()
	})
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

// isolate runs f on a goroutine of its own, which Fatalf may end.
func isolate(f func()) {
	var wg sync.WaitGroup
	wg.Go(f)
	wg.Wait()
}

type scope struct {
	ctx context.Context

	mu       sync.Mutex
	cleanups []func()
	failures []error
}

func (*scope) Helper() {}

func (s *scope) Context() context.Context { return s.ctx }

func (s *scope) Cleanup(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cleanups = append(s.cleanups, f)
}

func (s *scope) pop() func() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.cleanups) == 0 {
		return nil
	}
	f := s.cleanups[len(s.cleanups)-1]
	s.cleanups = s.cleanups[:len(s.cleanups)-1]
	return f
}

func (*scope) Logf(format string, args ...any) {
	fmt.Fprintln(os.Stderr, fmt.Sprintf(format, args...))
}

func (s *scope) Errorf(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failures = append(s.failures, fmt.Errorf(format, args...))
}

func (s *scope) Fatalf(format string, args ...any) {
	s.Errorf(format, args...)
	runtime.Goexit()
}

func (s *scope) Failed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.failures) > 0
}

// Eventually polls check until it returns nil. After Patience it fails t with
// what was awaited and the last error.
func Eventually(t T, what string, check func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("waited %v for %s: %v", Patience, what, err)
		}
		select {
		case <-t.Context().Done():
			t.Fatalf("interrupted while waiting for %s: %v", what, err)
		case <-time.After(pause):
		}
	}
}

func must(t T, what string, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%s: %v", what, err)
	}
}

// TempDir returns a directory that is removed in cleanup. Unlike testing's, its
// name is short enough to hold a Unix socket.
func TempDir(t T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "binlogd-rig-")
	must(t, "make a temporary directory", err)
	t.Cleanup(func() {
		if err := os.RemoveAll(dir); err != nil {
			t.Errorf("clean up: %v", err)
		}
	})
	return dir
}
