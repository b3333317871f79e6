package filepos

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

func TestTakeoversLoseAndRepeatNothing(t *testing.T) {
	needsMySQL(t)
	f := newFixture(t, shared.mysql)
	// A slow link keeps the leader inside the large transaction.
	link := rig.NewProxy(t, strings.TrimPrefix(shared.nats.URL(), "nats://"))
	f.Settings["nats.url"] = "nats://" + link.Addr
	f.start(t, api.Streaming)
	link.Throttle(2 << 20)
	const large = 20_000
	f.ledger.Insert(t, large)
	f.stream.AwaitCount(t, 100)
	f.crash(t)
	if n := f.stream.Count(t); n >= large {
		t.Fatalf("the leader had published %d events, so it was not killed inside the transaction", n)
	}
	link.Heal(t)

	writer := f.ledger.StartWriter(t, time.Millisecond)
	for range 2 {
		f.start(t, api.Streaming)
		f.mysql.Rotate(t)
		writer.Advance(t, 20)
		f.crash(t)
	}
	writer.Stop()
	f.start(t, api.Streaming)
	messages := f.ledger.Audit(t, f.stream)
	requireGrowingMarks(t, messages)
	if last := messages[len(messages)-1]; bytes.Contains(last.Data, []byte(`"gtid"`)) {
		t.Errorf("an event has a GTID: %s", last.Data)
	}
}

func TestXAOutlivesTheLeaderAndTheFile(t *testing.T) {
	needsMySQL(t)
	f := newFixture(t, shared.mysql)
	f.start(t, api.Streaming)
	first := f.prepare(t, 1)
	f.exec(t, "INSERT t (id) VALUES (2)")
	f.mysql.Rotate(t)
	// So many that records stop listing them, and a successor has to search.
	var commits []string
	want := "2 3 1"
	for id := 100; id < 160; id++ {
		commits = append(commits, f.prepare(t, id))
		want += fmt.Sprint(" ", id)
	}
	f.exec(t, "INSERT t (id) VALUES (3)")
	f.expect(t, "2 3")
	f.crash(t)
	f.commit(t, first)
	f.start(t, api.Streaming)
	f.expect(t, "2 3 1")
	f.crash(t)
	f.start(t, api.Streaming)
	for _, commit := range commits {
		f.commit(t, commit)
	}
	f.expect(t, want)
	f.crash(t)
	f.start(t, api.Streaming)
	f.expect(t, want)
}

func TestAReplayFromATimeHasTheSameIDs(t *testing.T) {
	needsMySQL(t)
	f := newFixture(t, shared.mysql)
	f.start(t, api.Streaming)
	f.exec(t, "INSERT t (id) VALUES (1)")
	// MySQL 5.7 logs whole seconds.
	from := time.Now().Truncate(time.Second).Add(time.Second)
	f.exec(t, fmt.Sprintf("DO SLEEP(GREATEST(%d - UNIX_TIMESTAMP(NOW(6)), 0))", from.Unix()), "INSERT t (id) VALUES (2), (3)")
	f.mysql.Rotate(t)
	f.exec(t, "INSERT t (id) VALUES (4)")
	f.expect(t, "1 2 3 4")

	out := f.moveTo(t, from.Format(time.RFC3339))
	requireText(t, out, "replays  binlog.", "skips    nothing")
	f.exec(t, "INSERT t (id) VALUES (5)")
	rows := f.expect(t, "1 2 3 4 2 3 4 5")
	for i, again := range rows[4:7] {
		if first := rows[1+i]; !bytes.Equal(again.Data, first.Data) || mark(again) > mark(rows[3]) {
			t.Errorf("%s with the mark %s came again as %s with %s", first.Data, mark(first), again.Data, mark(again))
		}
	}
	requireGrowingMarks(t, []rig.Message{rows[3], rows[7]})
}

func TestSkipPassesOverOneTransaction(t *testing.T) {
	needsMySQL(t)
	f := newFixture(t, shared.mysql)
	f.start(t, api.Streaming)
	f.exec(t, "INSERT t (id) VALUES (1)", "SET binlog_format = STATEMENT", "INSERT t (id) VALUES (2)")
	f.exec(t, "INSERT t (id) VALUES (3)")
	f.follow(t, f.awaitHalt(t, "was logged as a statement", "`binlogd position skip binlog."), "skip")
	f.expect(t, "1 3")
}

func TestDebeziumsEnvelopeHasTheFileAndNoGTID(t *testing.T) {
	needsMySQL(t)
	f := newFixture(t, shared.mysql)
	f.Settings["nats.format"] = "debezium"
	f.start(t, api.Streaming)
	f.exec(t, "INSERT t (id) VALUES (1)")
	var envelope struct{ Source map[string]any }
	check(t, json.Unmarshal(f.stream.Read(t, 1)[0].Data, &envelope))
	if gtid, has := envelope.Source["gtid"]; !has || gtid != nil || !strings.HasPrefix(fmt.Sprint(envelope.Source["file"]), "binlog.") {
		t.Errorf("the source is %v", envelope.Source)
	}
}
