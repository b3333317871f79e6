//go:build upgrade

package upgrade

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/testbed/rig"
)

// Each instance is stopped in the middle of a backlog, and one of either build goes on.
func TestTidyStopRepeatsNothing(t *testing.T) {
	t.Parallel()
	servers := rig.NATS(t)
	f := newFeed(t, servers, 1)
	for _, concurrency := range []int{1, 8} {
		s := newService(t, fmt.Sprint("app", concurrency), time.Minute)
		s.Concurrency = concurrency
		for _, b := range []build{present, present, released, present, released} {
			f.fill(t, 1500)
			_, highest := s.journal.read(t)
			in := s.start(t, b, servers.URL(), "-pause", "1ms")
			s.journal.awaitSequence(t, highest+150)
			in.stopTidily(t)
		}
		s.start(t, present, servers.URL())
		if got := s.finish(t, f.updates(t)); got.repeats > 0 || got.readAhead == 0 {
			t.Errorf("with a concurrency of %d: %v", concurrency, got)
		}
	}
}

// Several services crash, each at another moment of a turn.
func TestCrashRepeatsAQuarterOfASecondAtMost(t *testing.T) {
	t.Parallel()
	const limit = 250 * time.Millisecond
	servers := rig.NATS(t)
	f := newFeed(t, servers, 1)
	f.fill(t, 2000)
	var services []*service
	for _, after := range []string{"390ms", "540ms", "690ms", "990ms"} {
		s := newService(t, "app"+after, 5*time.Second)
		s.start(t, present, servers.URL(), "-pause", "1ms", "-crash-after", after).ExpectExit()
		services = append(services, s)
	}
	for _, s := range services {
		if code := s.instances[0].Wait(t); code != -1 {
			t.Fatalf("the first instance of %s exits with %d", s.Name, code)
		}
		s.start(t, present, servers.URL())
	}
	updates := f.updates(t)
	for _, s := range services {
		got := s.finish(t, updates)
		calls, _ := s.journal.read(t)
		crash := slices.IndexFunc(calls, func(c call) bool { return c.pid != calls[0].pid })
		again := slices.DeleteFunc(slices.Clone(calls[:crash]), func(c call) bool { return c.sequence < calls[crash].sequence })
		if len(again) == 0 || len(again) != got.repeats {
			t.Fatalf("%s: %d calls of the crashed process came again, of %v", s.Name, len(again), got)
		}
		// A stall can delay the last call's line by any time. The line before it was written before that call was let begin.
		span := again[max(0, len(again)-2)].clock - again[0].clock
		t.Logf("%s: %d calls came again, which had taken %v", s.Name, len(again), span)
		if span > limit {
			t.Errorf("%s: that is more than %v", s.Name, limit)
		}
	}
}

// drainAsConsumer has the present library handle a backlog as the user consumer, and returns the lines that it printed.
func drainAsConsumer(t *testing.T, servers *rig.NATSServers) (tally, []string) {
	t.Helper()
	f := newFeed(t, servers, 1)
	f.fill(t, 500)
	// The backlog takes longer than the ack wait, after which an instance attaches again.
	s := newService(t, "app", 3*time.Second)
	in := s.start(t, present, "nats://consumer:x@"+servers.Nodes[0].Addr, "-pause", "5ms")
	got := s.finish(t, f.updates(t))
	return got, slices.Collect(strings.Lines(strings.TrimPrefix(in.Log(t), startedLine)))
}

func TestReleasedPermissionsGiveOneEventAtATime(t *testing.T) {
	t.Parallel()
	block := regexp.MustCompile(`(?ms)^CONSUMER = \{$.*?^\}$`)
	old := block.FindString(released.read(t, "docs/security.md"))
	if old == "" {
		t.Fatal("the released manual has no CONSUMER permissions")
	}
	got, lines := drainAsConsumer(t, rig.NATS(t, block.ReplaceAllLiteralString(rig.NATSUsers(t, feedEnv, ""), old)))
	if got.readAhead > 0 || got.repeats > 0 {
		t.Errorf("%v", got)
	}
	t.Logf("the instance printed:\n%s", strings.Join(lines, ""))
	// The NATS client prints each denial itself, unless the program gives it an error handler.
	if i := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, "nats: permissions violation") }); i >= 0 {
		lines = slices.Delete(lines, i, i+1)
	}
	why := regexp.MustCompile(`one event at a time.* may not publish to \$JS\.API\.CONSUMER\.RESET\.BINLOG_prod\.app\b`)
	if len(lines) != 1 || !why.MatchString(lines[0]) {
		t.Errorf("want one line from the library, which matches %s", why)
	}
}

func TestPresentPermissionsAllowReadingAhead(t *testing.T) {
	t.Parallel()
	servers := rig.NATS(t, rig.NATSUsers(t, feedEnv, ""))
	got, lines := drainAsConsumer(t, servers)
	if got.readAhead < got.events/4 || got.repeats > 0 || len(lines) > 0 {
		t.Errorf("%v; the instance printed %q", got, lines)
	}
	servers.RequireNoRefusal(t)
}
