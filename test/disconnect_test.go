package test

import (
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

func TestDisconnectOutlivesTheLeader(t *testing.T) {
	t.Parallel()
	f := shared.newFixture(t, "disconnect").steady()
	a := f.Start(t, "a")
	a.Await(t, api.Streaming)
	b := f.Start(t, "b")
	b.Await(t, api.Standby)
	writer := f.ledger.StartWriter(t, writerPause)
	writer.Advance(t, 10)

	b.Post(t, "/v1/disconnect", `{"reason": "maintenance"}`)
	from := time.Now()
	// The second restart brings leadership back to a process that never saw the order.
	for _, restarted := range []*rig.Replica{a, b} {
		writer.Advance(t, 10)
		stopCleanly(t, restarted)
		leader := f.Await(t, api.Disconnected)
		restarted.Start(t)
		status := restarted.AwaitStatus(t, "see a disconnected leader", func(s api.Status) bool {
			return s.Leader == leader.Node && s.EnvState == api.Disconnected
		})
		if d := status.Disconnect; d == nil || d.Reason != "maintenance" || d.By == "" || d.Until != nil {
			t.Errorf("after a restart of %s the disconnect is %+v", restarted.Node, d)
		}
	}
	writer.Advance(t, 10)
	to := time.Now()
	b.Post(t, "/v1/connect", "")

	if status := f.Await(t, api.Streaming).Status(t); status.Disconnect != nil {
		t.Errorf("after a connect the disconnect is %+v", status.Disconnect)
	}
	writer.Advance(t, 10)
	writer.Stop()
	expectSilence(t, f.ledger.Audit(t, f.stream), from, to)
}

func TestTimedDisconnectEndsByItself(t *testing.T) {
	t.Parallel()
	f := shared.newFixture(t, "timed").steady()
	r := f.Start(t, "a")
	r.Await(t, api.Streaming)
	writer := f.ledger.StartWriter(t, writerPause)

	asked := time.Now()
	r.Post(t, "/v1/disconnect", `{"for": "30m"}`)
	d := r.Await(t, api.Disconnected).Disconnect
	if d == nil || d.Until == nil || d.Until.Sub(asked).Round(10*time.Minute) != 30*time.Minute {
		t.Errorf("a disconnect for 30m at %v shows as %+v", asked, d)
	}
	r.Post(t, "/v1/connect", "")
	f.ledger.Sync(t, f.stream)

	asked = time.Now()
	r.Post(t, "/v1/disconnect", `{"for": "3s"}`)
	stopped := time.Now()
	r.AwaitStatus(t, "stream again", func(s api.Status) bool { return s.State == api.Streaming && s.Disconnect == nil })
	writer.Stop()
	expectSilence(t, f.ledger.Audit(t, f.stream), stopped, asked.Add(3*time.Second))
}

func TestAShortDisconnectNeverBeatsAnEndlessOne(t *testing.T) {
	t.Parallel()
	f := shared.newFixture(t, "racing").steady()
	a, b := f.startPair(t)
	for range 5 {
		var wg sync.WaitGroup
		wg.Go(func() { a.Request(t, http.MethodPost, "/v1/disconnect", `{"for": "2m"}`) })
		b.Post(t, "/v1/disconnect", `{"reason": "endless"}`)
		wg.Wait()
		if d := a.Status(t).Disconnect; d == nil || d.Until != nil || d.Reason != "endless" {
			t.Fatalf("the order in force is %+v", d)
		}
		a.Post(t, "/v1/connect", "")
	}
}

// expectSilence requires that no event was stored between two times.
func expectSilence(t *testing.T, messages []rig.Message, from, to time.Time) {
	t.Helper()
	for _, m := range messages {
		if m.Stored.After(from) && m.Stored.Before(to) {
			t.Fatalf("%s was stored %v into a disconnect of %v", m.ID, m.Stored.Sub(from), to.Sub(from))
		}
	}
}
