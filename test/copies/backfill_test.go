package copies

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
	"github.com/binlogd/binlogd/pkg/handler"
)

func (f *fixture) awaitSnapshot(t *testing.T, what string, ok func(api.Snapshot) bool) {
	t.Helper()
	f.replica.AwaitStatus(t, what, func(s api.Status) bool { return len(s.Snapshots) > 0 && ok(s.Snapshots[len(s.Snapshots)-1]) })
}

func (f *fixture) durable(t *testing.T, name string, filters ...string) jetstream.Consumer {
	t.Helper()
	// One message at a time keeps the order if a fetch gives up on one that is on its way.
	c, err := f.stream(t).CreateConsumer(t.Context(), jetstream.ConsumerConfig{Durable: name, FilterSubjects: filters, MaxAckPending: 1})
	check(t, err)
	return c
}

func take(t *testing.T, c jetstream.Consumer, f func(jetstream.Msg)) {
	t.Helper()
	batch, err := c.Fetch(100, jetstream.FetchMaxWait(50*time.Millisecond))
	check(t, err)
	for m := range batch.Messages() {
		f(m)
		check(t, m.DoubleAck(t.Context()))
	}
}

func TestABackfillSparesOthersAndResumes(t *testing.T) {
	t.Parallel()
	const rows = 8000 // which take twice what the stream holds
	f := newFixture(t, mysql, "CREATE TABLE t (id INT PRIMARY KEY, v TEXT)", fill("t", "n, REPEAT('x', 1000)", rows))
	f.Settings["nats.stream.max_bytes"] = "4MiB"
	f.start(t).news(t)
	other := f.durable(t, "other", event.Subjects(f.Name))
	search := f.durable(t, "search", event.BackfillSubject(f.Name, "search", f.Name, "t"))
	f.command(t, "snapshot", "--for", "search", "--detach", f.Name+".t")

	next := 0
	read := func() {
		take(t, search, func(m jetstream.Msg) {
			var b struct{ Rows []struct{ ID int } }
			check(t, json.Unmarshal(m.Data(), &b))
			for _, row := range b.Rows {
				if row.ID != next {
					t.Fatalf("row %d comes in place of %d", row.ID, next)
				}
				next++
			}
		})
	}
	f.awaitSnapshot(t, "wait for the consumer that does not read", func(s api.Snapshot) bool {
		read()
		return strings.Contains(s.Error, "unread events of the consumer other")
	})
	f.crash(t).start(t)
	var events []string
	rig.Eventually(t, "all rows", func() error {
		take(t, other, func(m jetstream.Msg) { events = append(events, m.Subject()) })
		read()
		if next < rows {
			return fmt.Errorf("%d have come", next)
		}
		return nil
	})
	f.awaitSnapshot(t, "end the backfill", func(s api.Snapshot) bool { return s.State == "done" && s.For == "search" })
	if len(events) != 1 || !strings.HasSuffix(events[0], ".marks.insert") {
		t.Errorf("the other consumer got %q, want only its one unread event", events)
	}
}

func TestABackfillWaitsForItsConsumerToExist(t *testing.T) {
	t.Parallel()
	f := newFixture(t, mysql, parent("t"), "INSERT t VALUES (1, 1)").start(t)
	f.command(t, "snapshot", "--for", "search", "--detach", f.Name+".t")
	f.awaitSnapshot(t, "wait or end", func(s api.Snapshot) bool {
		if s.Rows > 0 {
			t.Fatal("rows were sent to a consumer that does not exist")
		}
		return strings.Contains(s.Error, "no consumer search")
	})
	f.durable(t, "search", event.BackfillSubjects(f.Name))
	f.awaitSnapshot(t, "end the backfill", func(s api.Snapshot) bool { return s.State == "done" && s.Rows == 1 })
}

func TestABackfillMeetsCascadesNewKeysAndATakeover(t *testing.T) {
	t.Parallel()
	f := newFixture(t, mysql, parent("a"), child("b", "a", "ON DELETE CASCADE ON UPDATE CASCADE"),
		fill("a", "n, n", 200), fill("b", "n, n % 200", 3000))
	f.Settings["snapshot.rate"] = "1000"
	f.start(t)
	s := newStore()
	s.tables["b"] = map[string]storedRow{"-1": {columns: handler.Columns{"id": -1}}}
	a := f.keep(t, s)
	f.awaitSnapshot(t, "reach the child", func(s api.Snapshot) bool { return s.Rows > 200 })
	for i := range 100 {
		f.exec(t, fmt.Sprint("DELETE FROM a WHERE id = ", i), fmt.Sprint("UPDATE a SET id = id + 1000 WHERE id = ", 100+i),
			fmt.Sprint("UPDATE b SET id = -id WHERE id = ", 2999-i), fmt.Sprint("UPDATE b SET id = id + 5000 WHERE id = ", 100+i))
		if i == 30 {
			f.crash(t).start(t)
		}
		time.Sleep(10 * time.Millisecond) // so that the changes are spread over the chunks
	}
	a.awaitReady(t)
	f.agree(t, s)
}

func TestABackfillCanBeCancelled(t *testing.T) {
	t.Parallel()
	f := newFixture(t, mysql, parent("t"), fill("t", "n, n", 1000)).start(t)
	f.durable(t, "search", event.BackfillSubjects(f.Name))
	f.replica.Post(t, "/v1/snapshots", `{"tables": ["`+f.Name+`.t"], "for": "search", "rate": 10}`)
	var id string
	f.awaitSnapshot(t, "begin", func(s api.Snapshot) bool { id = s.ID; return s.Rows > 0 })
	f.command(t, "snapshot", "cancel", id)
	f.awaitSnapshot(t, "cancel", func(s api.Snapshot) bool { return s.State == "cancelled" })
	f.expect(t, "a cancellation", "t snapshot_begin search", "t snapshot_end search false")
}
