package transactions

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

// addOrigins gives a server's GTID set n more UUIDs, as years of failovers do. MariaDB's sets do not grow that way.
// The server must be new.
func addOrigins(t *testing.T, server *rig.MySQLServer, n int) {
	t.Helper()
	if server.MariaDB || !server.HasGTIDs(t) {
		return
	}
	var origins []string
	for range n {
		origins = append(origins, fmt.Sprintf("%08x-1111-2222-3333-%012x:1-1000", rand.Uint32(), rand.Uint64()>>16))
	}
	server.Exec(t, "SET GLOBAL gtid_purged = '"+strings.Join(origins, ",")+"'")
}

// createStream makes the fixture's stream before binlogd does, with other limits.
func (f *fixture) createStream(t *testing.T, config jetstream.StreamConfig) jetstream.Stream {
	t.Helper()
	config.Name, config.AllowBatchPublish = event.StreamName(f.Name), true
	config.Subjects = []string{event.Subjects(f.Name), f.recordSubject()}
	stream, err := shared.nats.JetStream(t).CreateStream(t.Context(), config)
	check(t, err)
	return stream
}

func (f *fixture) recordSubject() string { return "binlogd." + f.Name + ".position" }

func streamState(t *testing.T, name string) jetstream.StreamState {
	t.Helper()
	stream, err := shared.nats.JetStream(t).Stream(t.Context(), name)
	check(t, err)
	return stream.CachedInfo().State
}

// lastRecord returns the stream's last record, and its format version.
func (f *fixture) lastRecord(t *testing.T) (data []byte, version int) {
	t.Helper()
	stream, err := shared.nats.JetStream(t).Stream(t.Context(), event.StreamName(f.Name))
	check(t, err)
	msg, err := stream.GetLastMsgForSubject(t.Context(), f.recordSubject())
	check(t, err)
	var head struct{ V int }
	check(t, json.Unmarshal(msg.Data, &head))
	return msg.Data, head.V
}

// inserts is what expect wants for transactions that insert one row each.
func inserts(first, last int) string {
	var all []string
	for id := first; id <= last; id++ {
		all = append(all, fmt.Sprintf("insert t %d!", id))
	}
	return strings.Join(all, ", ")
}

func TestManyOpenXATransactions(t *testing.T) {
	t.Parallel()
	server := newServer(t, "--max-connections=800")
	addOrigins(t, server, 50)
	f := newFixture(t, server, "manyxa")
	r := f.lead(t)
	prepare := func(id int) { f.prepare(t, fmt.Sprint(id), insert("t", id)) }
	commit := func(id int) {
		f.settle(t, "COMMIT", fmt.Sprint(id))
		check(t, f.prepared[fmt.Sprint(id)].Close())
	}

	for id := 1; id <= 600; id++ {
		prepare(id)
	}
	// From here on the records do not tell a successor which are open.
	for id := 1; id <= 100; id++ {
		commit(id)
		prepare(600 + id)
	}
	f.expect(t, inserts(1, 100))
	r = f.takeOver(t, r, func() { commit(101) })
	f.exec(t, "FLUSH BINARY LOGS")
	for id := 102; id <= 650; id++ {
		commit(id)
	}
	f.expect(t, inserts(101, 650))
	r = f.takeOver(t, r, func() {})
	for id := 651; id <= 699; id++ {
		commit(id)
	}
	f.expect(t, inserts(651, 699))

	// A tidy stop lists what is still open, as the first format version does.
	r.Stop(t)
	if record, version := f.lastRecord(t); version != 1 && server.HasGTIDs(t) || strings.Count(string(record), `"xid"`) != 1 {
		t.Errorf("the last record is %.300s", record)
	}
	commit(700)
	r = f.lead(t)
	f.expect(t, inserts(700, 700))
	if n := r.Metrics(t).Sum(orphans); n != 0 {
		t.Errorf("%v commits are reported as missed", n)
	}
	if size := streamState(t, event.StreamName(f.Name)).Bytes; size > 2<<20 {
		t.Errorf("700 rows take %d bytes of stream", size)
	}
}

func TestRecordsOfALargeGTIDSetAreASmallShare(t *testing.T) {
	t.Parallel()
	shared.mysql.SkipWithoutGTIDs(t)
	server := newServer(t)
	addOrigins(t, server, 3000)
	f := newFixture(t, server, "origins")
	r := f.lead(t)
	before := streamState(t, event.StreamName(f.Name))
	f.exec(t, "INSERT t SELECT n, 'x' FROM "+rig.Numbers(40_000)+" ORDER BY n")
	f.stream.AwaitCount(t, 40_000)
	if records := streamState(t, event.StreamName(f.Name)).Msgs - before.Msgs - 40_000; records > 4 && !server.MariaDB {
		t.Errorf("%d records of 130 KB go with 15 MB of events", records)
	}
	f.seen = 40_000
	f.takeOver(t, r, func() { f.exec(t, insert("t", -1)) })
	f.expect(t, "insert t -1!")
}

func TestRecordsLargerThanAMessage(t *testing.T) {
	t.Parallel()
	server := newServer(t)
	addOrigins(t, server, 500)
	server.Unlogged(t, "SET GLOBAL table_open_cache = 4000")
	f := newFixture(t, server, "parts")
	f.createStream(t, jetstream.StreamConfig{MaxMsgSize: 4096})
	random := rand.New(rand.NewPCG(1, 2))
	var creates, changes []string
	const tables, rows = 60, 100
	for range tables {
		var name []rune
		for range 45 {
			name = append(name, rune(0x4E00+random.IntN(0x5000)))
		}
		creates = append(creates, fmt.Sprintf("CREATE TABLE `%s` (id INT PRIMARY KEY)", string(name)))
		changes = append(changes, fmt.Sprintf("INSERT `%s` SELECT id FROM t", string(name)))
	}
	f.exec(t, creates...)
	f.exec(t, insert("t", random.Perm(rows)...))
	r := f.lead(t)

	// A successor finds the counts of a transaction over many tables.
	slow := rig.NewProxy(t, shared.nats.Nodes[0].Addr)
	r.Stop(t)
	f.exec(t, "BEGIN;"+strings.Join(changes, ";")+";COMMIT")
	r.Set(rig.Settings{"nats.url": "nats://" + slow.Addr, "nats.timeout": "1m"})
	slow.Throttle(4 << 20)
	r.Start(t)
	f.stream.AwaitCount(t, tables*rows*2/3)
	r = f.takeOver(t, r, func() {})
	f.seen = tables * rows
	f.expect(t, "")
	check(t, rig.CheckFraming(f.stream.Read(t, f.seen)))

	// Every record repeats the snapshots that are queued.
	r.Post(t, "/v1/disconnect", "")
	patterns := `"` + f.Name + `.t"` + strings.Repeat(`,"`+f.Name+`.m"`, 20)
	for range 6 {
		if code, body := r.Request(t, http.MethodPost, "/v1/snapshots", `{"tables":[`+patterns+`]}`); code >= 300 {
			t.Fatalf("%d %s", code, body)
		}
	}
	r.Post(t, "/v1/connect", "")
	r.AwaitStatus(t, "finish the snapshots", func(s api.Status) bool { return s.Snapshots[len(s.Snapshots)-1].State == api.Done })
	f.seen += 6 * rows
	f.expect(t, "")

	if report := string(f.command(t, "check")); strings.Contains(report, "position is lost") || !strings.Contains(report, "position") {
		t.Errorf("check says:\n%s", report)
	}

	// A crash can leave the first parts of a record without its last.
	f.takeOver(t, r, func() {
		last, _ := f.lastRecord(t)
		var part map[string]json.RawMessage
		check(t, json.Unmarshal(last, &part))
		if part["from"] == nil && server.MariaDB {
			t.Skip("without a large GTID set the last record is whole")
		}
		part["part"], part["parts"] = json.RawMessage("1"), json.RawMessage("9")
		first, err := json.Marshal(part)
		check(t, err)
		_, err = shared.nats.JetStream(t).Publish(t.Context(), f.recordSubject(), first)
		check(t, err)
		f.exec(t, insert("t", -1))
	})
	f.expect(t, "insert t -1!")
}

func TestRetriesLeaveNoObjectsBehind(t *testing.T) {
	t.Parallel()
	f := newFixture(t, shared.mysql, "litter")
	config := jetstream.StreamConfig{MaxBytes: 1 << 20, Discard: jetstream.DiscardNew}
	stream := f.createStream(t, config)
	r := f.lead(t)
	f.exec(t, "INSERT t VALUES (1, REPEAT('a', 2000000))")
	f.expect(t, "insert t 1!")

	// There is room for many records, but not for the event that comes before the pointer.
	for id := 2; streamState(t, event.StreamName(f.Name)).Bytes < 920_000; id++ {
		f.exec(t, fmt.Sprintf("INSERT t VALUES (%d, REPEAT('b', 50000))", id))
		f.expect(t, fmt.Sprintf("insert t %d!", id))
	}
	r.Post(t, "/v1/disconnect", "")
	f.exec(t, "INSERT t VALUES (100, REPEAT('c', 125000)), (101, REPEAT('d', 2000000)), (102, REPEAT('e', 2000000))")
	for range 6 {
		r.Post(t, "/v1/connect", "")
	}
	r.AwaitMetric(t, "binlogd_errors_total", func(n float64) bool { return n >= 6 }, "component=nats")
	if size := streamState(t, "OBJ_"+event.StreamName(f.Name)).Bytes; size < 2_000_000 || size > 6_200_000 {
		t.Errorf("the object store holds %d bytes, for three events of 2 MB", size)
	}

	config = stream.CachedInfo().Config
	config.MaxBytes = -1
	_, err := shared.nats.JetStream(t).UpdateStream(t.Context(), config)
	check(t, err)
	r.Post(t, "/v1/connect", "")
	f.expect(t, "insert t 100, insert t 101, insert t 102!")
	var rows int
	for cursor := f.stream.Cursor(t); rows < 3; {
		if m := cursor.Next(t); m.Table == "t" && len(value(t, m.After)) == 2_000_000 {
			rows++
		}
	}
	if size := streamState(t, "OBJ_"+event.StreamName(f.Name)).Bytes; size > 6_200_000 {
		t.Errorf("the object store holds %d bytes in the end", size)
	}
}
