//go:build interop

package libraries

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/test/libraries/wire"
)

// refusal is the text of a call's failure.
const refusal = "the test refuses"

// service takes the calls of all instances, which so have one order.
type service struct {
	addr      string
	instances []*instance
	// calls holds those that wait for the test.
	calls chan *call
	// responder, once it is set, gets the calls instead, each on a goroutine of its own.
	responder atomic.Pointer[func(*call)]

	allowRepeats bool
	succeeded    map[string]bool
}

// call keeps its handler running until it is answered.
type call struct {
	wire.Call
	conn net.Conn
	// ended is closed once the instance has hung up.
	ended chan struct{}
}

func newService(t *testing.T) *service {
	s := &service{addr: rig.Addr(t), calls: make(chan *call, 100), succeeded: map[string]bool{}}
	rig.Serve(t, s.addr, func(conn net.Conn) {
		defer conn.Close()
		defer context.AfterFunc(t.Context(), func() { _ = conn.Close() })()
		c := &call{conn: conn, ended: make(chan struct{})}
		defer close(c.ended)
		decoder := json.NewDecoder(conn)
		decoder.UseNumber()
		if decoder.Decode(&c.Call) != nil {
			return // the instance was killed as it wrote
		}
		if respond := s.responder.Load(); respond != nil {
			(*respond)(c)
		} else {
			select {
			case s.calls <- c:
			case <-t.Context().Done():
			}
		}
		_, _ = io.Copy(io.Discard, conn)
	})
	return s
}

func (s *service) respondWith(respond func(*call)) { s.responder.Store(&respond) }

// These two ignore an instance that has hung up.
func (c *call) succeed() { _, _ = fmt.Fprintln(c.conn, wire.Success) }
func (c *call) fail()    { _, _ = fmt.Fprintln(c.conn, refusal) }

// String gives "update t 1=a 1=b" for a Table, and begins with the kind for other calls.
func (c *call) String() string {
	text := strings.Join(describeAll(c.Changes), ", ")
	switch c.Kind {
	case wire.Table, wire.Notices:
		return text
	case "gap":
		text = c.Gap.Cause
	case "notice":
		text = c.Table + " " + c.Text
	case wire.Values:
		text = c.Text
	}
	return c.Kind + ": " + text
}

func describeAll(changes []wire.Change) (texts []string) {
	for _, c := range changes {
		text := c.Op + " " + c.Table
		for _, row := range []*wire.Row{c.Before, c.After} {
			if row != nil {
				text += fmt.Sprint(" ", row.ID, "=", digest(row.Note))
			}
		}
		texts = append(texts, strings.TrimSpace(text))
	}
	return texts
}

func digest(note string) string {
	if len(note) < 100 {
		return note
	}
	return fmt.Sprintf("%d bytes, %x", len(note), sha256.Sum256([]byte(note)))
}

// requireInstances spares a test the wait for an instance that has ended.
func (s *service) requireInstances(t *testing.T) {
	t.Helper()
	for _, in := range s.instances {
		if !in.mayEnd && !in.Running() {
			t.Fatalf("%s has ended", in.Name)
		}
	}
}

func (s *service) eventually(t *testing.T, what string, condition func() error) {
	t.Helper()
	rig.Eventually(t, what, func() error {
		s.requireInstances(t)
		return condition()
	})
}

// passRepeat answers a call that has succeeded before, if the scenario allows that.
func (s *service) passRepeat(c *call) bool {
	if !s.allowRepeats || !s.succeeded[c.String()] {
		return false
	}
	c.succeed()
	return true
}

// hold requires that want is the next call, and leaves it unanswered.
func (s *service) hold(t *testing.T, want string) *call {
	t.Helper()
	deadline := time.After(rig.Patience)
	for {
		select {
		case c := <-s.calls:
			if c.String() == want {
				return c
			}
			if !s.passRepeat(c) {
				t.Fatalf("%s calls with %.300q, want %.300q. %s", c.Instance, c, want, c.Text)
			}
		case <-time.After(100 * time.Millisecond):
			s.requireInstances(t)
		case <-deadline:
			t.Fatalf("no instance calls with %.300q", want)
		}
	}
}

// accept requires these calls, in order, and lets them succeed.
func (s *service) accept(t *testing.T, want ...string) (calls []*call) {
	t.Helper()
	for _, text := range want {
		c := s.hold(t, text)
		s.release(c)
		calls = append(calls, c)
	}
	return calls
}

// release lets a held call succeed.
func (s *service) release(c *call) {
	s.succeeded[c.String()] = true
	c.succeed()
}

func (s *service) requireQuiet(t *testing.T) {
	t.Helper()
	for len(s.calls) > 0 {
		if c := <-s.calls; !s.passRepeat(c) {
			t.Fatalf("%s calls with %.300q out of turn. %s", c.Instance, c, c.Text)
		}
	}
}

func (c *call) requireFrom(t *testing.T, in *instance) {
	t.Helper()
	if c.Instance != in.Name {
		t.Fatalf("%q goes to %s, want %s", c, c.Instance, in.Name)
	}
}

// awaitCalledOff waits until the library has ended the handler's context, or interrupted its thread.
func (c *call) awaitCalledOff(t *testing.T) {
	t.Helper()
	select {
	case <-c.ended:
	case <-time.After(rig.Patience):
		t.Fatalf("%s is still in its call with %q", c.Instance, c)
	}
}
