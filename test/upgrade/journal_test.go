//go:build upgrade

package upgrade

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/testbed/rig"
)

// call is one line of a journal: a call of the function in testdata/instance.
type call struct {
	// instance is the build's name, a hyphen and a number.
	instance string
	pid      int
	sequence uint64
	tick     int64
	// sent counts the messages that the process had sent to NATS.
	sent uint64
	// clock is the time since the process's first call.
	clock time.Duration
}

func (c call) build() string {
	name, _, _ := strings.Cut(c.instance, "-")
	return name
}

// journal follows the file to which a service's instances append their calls.
type journal struct {
	mu      sync.Mutex
	file    *os.File
	partial []byte // a line that is still being written
	calls   []call
	highest uint64
}

func newJournal(t rig.T) *journal {
	t.Helper()
	file, err := os.Open(rig.WriteFile(t, ""))
	check(t, err)
	t.Cleanup(func() { _ = file.Close() })
	return &journal{file: file}
}

// read returns all calls so far, and the highest sequence among them.
func (j *journal) read(t rig.T) (calls []call, highest uint64) {
	t.Helper()
	j.mu.Lock()
	defer j.mu.Unlock()
	more, err := io.ReadAll(j.file)
	check(t, err)
	text := slices.Concat(j.partial, more)
	end := bytes.LastIndexByte(text, '\n') + 1
	j.partial = text[end:]
	for line := range strings.Lines(string(text[:end])) {
		// kill -9 can cut a write short where it crosses a page. The next line then follows at once.
		line = line[max(0, strings.LastIndex(line, released.name), strings.LastIndex(line, present.name)):]
		var c call
		if _, err := fmt.Sscanln(line, &c.instance, &c.pid, &c.sequence, &c.tick, &c.sent, &c.clock); err != nil {
			t.Fatalf("the journal has the line %q: %v", line, err)
		}
		j.calls = append(j.calls, c)
		j.highest = max(j.highest, c.sequence)
	}
	return j.calls, j.highest
}

// awaitSequence waits until the event with that sequence, or a later one, has been handled.
func (j *journal) awaitSequence(t rig.T, sequence uint64) {
	t.Helper()
	rig.Eventually(t, fmt.Sprint("a call for event ", sequence), func() error {
		if _, highest := j.read(t); highest < sequence {
			return fmt.Errorf("the highest is %d", highest)
		}
		return nil
	})
}

// update is an event in the stream that the instances have a function for. No two have the same tick.
type update struct {
	sequence  uint64
	key, tick int64
}

// tally is what an audit has counted.
type tally struct {
	events, repeats int
	// handled counts by build the events that it was the first to handle.
	handled map[string]int
	// readAhead counts the calls that followed another of their process with no message to NATS in between.
	readAhead int
	// early counts the events that were first handled before an earlier one. Only those of other keys are allowed.
	early int
}

func (c tally) String() string {
	return fmt.Sprintf("%d events, first handled by %v; %d calls read ahead; %d events before an earlier one of another key; %d repeats",
		c.events, c.handled, c.readAhead, c.early, c.repeats)
}

// auditCalls fails unless each update was handled, and none for the first time before an earlier one. With byKey, the
// order counts only within each key.
func auditCalls(updates []update, calls []call, byKey bool) (tally, error) {
	index := map[uint64]int{}
	waiting := map[int64][]uint64{} // the sequences that are still to be handled, by queue
	queue := func(u update) int64 {
		if byKey {
			return u.key
		}
		return 0
	}
	for i, u := range updates {
		index[u.sequence] = i
		waiting[queue(u)] = append(waiting[queue(u)], u.sequence)
	}

	result := tally{events: len(updates), handled: map[string]int{}}
	handled := make([]bool, len(updates))
	oldest := 0 // the first update that is not handled
	lastSent := map[int]uint64{}
	for line, c := range calls {
		i, ok := index[c.sequence]
		if !ok || updates[i].tick != c.tick {
			return result, fmt.Errorf("line %d: %+v is for no update in the stream", line+1, c)
		}
		if lastSent[c.pid] == c.sent {
			result.readAhead++
		}
		lastSent[c.pid] = c.sent
		if handled[i] {
			result.repeats++
			continue
		}
		q := queue(updates[i])
		if due := waiting[q][0]; due != c.sequence {
			return result, fmt.Errorf("line %d: %s handled event %d before anybody had handled %d; the calls up to it were %+v",
				line+1, c.instance, c.sequence, due, calls[max(0, line-5):line+1])
		}
		waiting[q] = waiting[q][1:]
		handled[i] = true
		result.handled[c.build()]++
		if i != oldest {
			result.early++
		}
		for oldest < len(handled) && handled[oldest] {
			oldest++
		}
	}
	if oldest < len(updates) {
		return result, fmt.Errorf("event %d: %w", updates[oldest].sequence, errNotHandled)
	}
	return result, nil
}

var errNotHandled = errors.New("it was never handled")

func TestAuditOfCalls(t *testing.T) {
	updates := []update{{1, 7, 10}, {2, 8, 20}, {4, 7, 40}, {5, 8, 50}}
	for _, c := range []struct {
		name           string
		sequences      []uint64
		inOrder, byKey bool // whether each audit passes
	}{
		{"each once", []uint64{1, 2, 4, 5}, true, true},
		{"repeats", []uint64{1, 2, 4, 1, 2, 4, 5, 2}, true, true},
		{"a skip", []uint64{1, 4, 5}, false, false},
		{"a skip of a key's last event", []uint64{1, 2, 5}, false, false},
		{"a skip at the end", []uint64{1, 2, 4}, false, false},
		{"a skip that is made up for", []uint64{2, 4, 1, 2, 4, 5}, false, false},
		{"another key first", []uint64{2, 5, 1, 4}, false, true},
		{"an event that is not in the stream", []uint64{1, 2, 3, 4, 5}, false, false},
	} {
		var calls []call
		for _, sequence := range c.sequences {
			calls = append(calls, call{sequence: sequence, tick: 10 * int64(sequence)})
		}
		for byKey, passes := range map[bool]bool{false: c.inOrder, true: c.byKey} {
			if _, err := auditCalls(updates, calls, byKey); (err == nil) != passes {
				t.Errorf("%s, by key %v: the audit returns %v", c.name, byKey, err)
			}
		}
	}
}
