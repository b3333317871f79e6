//go:build upgrade

package upgrade

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/testbed/rig"
)

// consumer is a durable, and the instance of testdata/consumer that handles its events now.
type consumer struct {
	name string
	args []string
	// file gets a line for each event that any instance handles.
	file     string
	instance *rig.Process
	// inherited counts the lines from earlier instances.
	inherited int
}

func startConsumer(t *testing.T, program, natsURL, env, name string) *consumer {
	t.Helper()
	c := &consumer{name: name, file: rig.WriteFile(t, "")}
	c.args = []string{natsURL, env, name, c.file}
	c.instance = rig.Program(t, "consumer "+name, nil, program, c.args...)
	return c
}

// replace hands the durable to another program, once the present one has handled an event.
func (c *consumer) replace(t *testing.T, program string) {
	t.Helper()
	c.awaitEvent(t)
	if code := c.instance.Stop(t); code != 0 {
		t.Fatalf("%s exits with %d", c.instance.Name, code)
	}
	c.inherited = len(c.lines(t))
	c.instance = rig.Program(t, "consumer "+c.name, nil, program, c.args...)
}

func (c *consumer) awaitEvent(t *testing.T) {
	t.Helper()
	rig.Eventually(t, c.instance.Name+" to handle an event", func() error {
		if len(c.lines(t)) == c.inherited {
			return errors.New("it has handled none")
		}
		return nil
	})
}

// lines leaves out one that is still being written.
func (c *consumer) lines(t *testing.T) []string {
	t.Helper()
	lines := strings.Split(rig.ReadFile(t, c.file), "\n")
	return lines[:len(lines)-1]
}

// audit requires that the consumer handles exactly these events, in their order and with their rows.
func (c *consumer) audit(t *testing.T, messages []rig.Message) {
	t.Helper()
	want := make([]string, len(messages))
	for i, m := range messages {
		want[i] = fmt.Sprintf("%d %s %s %s %s", m.Sequence, m.ID, m.Op, describe(decodeRow(t, m.Before)), describe(decodeRow(t, m.After)))
	}
	rig.Eventually(t, c.instance.Name+" to handle every event", func() error {
		// An event whose acknowledgement is lost comes again, but before any later one.
		got := slices.Compact(c.lines(t))
		for i, line := range got {
			if i == len(want) {
				t.Fatalf("%s has handled %q after the stream's last event", c.instance.Name, line)
			}
			if line != want[i] {
				t.Fatalf("%s has handled %q where the stream has %q", c.instance.Name, line, want[i])
			}
		}
		if len(got) < len(want) {
			return fmt.Errorf("it has handled %d of %d", len(got), len(want))
		}
		return nil
	})
}

// describe writes a row as testdata/consumer does.
func describe(r row) string {
	return fmt.Sprintf("%d/%d/%x", r.ID, r.Tick, sha256.Sum256([]byte(r.Note)))
}
