package rig

import (
	"bytes"
	"errors"
	"io"
	"os/exec"
	"strings"
	"sync"
)

// Dialogue is a command of the binary that may ask a question.
type Dialogue struct {
	cmd            *exec.Cmd
	stdin          io.WriteCloser
	stdout, stderr transcript
}

type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (s *transcript) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *transcript) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

// Converse starts a command. It must be ended by Answer.
func Converse(t T, binary string, settings Settings, args ...string) *Dialogue {
	t.Helper()
	d := &Dialogue{cmd: exec.CommandContext(t.Context(), binary, args...)}
	d.cmd.Env, d.cmd.Stdout, d.cmd.Stderr = settings.Environ(), &d.stdout, &d.stderr
	var err error
	d.stdin, err = d.cmd.StdinPipe()
	must(t, "open the command's input", err)
	must(t, "start the command", d.cmd.Start())
	return d
}

// AwaitQuestion returns what the command has shown up to its question.
func (d *Dialogue) AwaitQuestion(t T) string {
	t.Helper()
	Eventually(t, "the command to ask", func() error {
		switch text := d.stderr.String(); {
		case strings.Contains(text, "binlogd: "):
			t.Fatalf("the command fails: %s", text)
		case !strings.Contains(text, "[y/N]"):
			return errors.New("it has printed: " + text)
		}
		return nil
	})
	return d.stderr.String()
}

// Answer ends the command's input with a line, and waits for it to exit.
func (d *Dialogue) Answer(line string) (stdout, stderr string, code int) {
	_, _ = io.WriteString(d.stdin, line+"\n") // it may have ended without asking
	_ = d.stdin.Close()
	_ = d.cmd.Wait() // the code tells
	return d.stdout.String(), d.stderr.String(), d.cmd.ProcessState.ExitCode()
}
