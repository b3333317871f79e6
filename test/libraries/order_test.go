//go:build interop

package libraries

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
	"github.com/binlogd/binlogd/test/libraries/wire"
)

const (
	chinese = "订单已付款🧾"
	// largeRepeats of chinese take about 6 MiB, which meets flow control, and put characters across the object's chunks.
	largeRepeats = 330_000
)

func (f *fixture) awaitSnapshot(t *testing.T) {
	t.Helper()
	f.replica.AwaitStatus(t, "end its snapshot", func(s api.Status) bool { return len(s.Snapshots) == 1 && s.Snapshots[0].State == api.Done })
}

func TestEveryOperationComesInOrderAsTheStreamHasIt(t *testing.T) {
	eachLibrary(t, func(t *testing.T, l library) {
		f := prepare(t)
		f.exec(t, "INSERT t VALUES (1, 'old')")
		f.start(t, l, f.on(wire.Table, "t*")) // before there is a stream
		f.Settings["source.start"] = "snapshot"
		f.publish(t)
		f.awaitSnapshot(t)
		f.exec(t,
			"BEGIN", "INSERT t VALUES (9007199254740993, '"+chinese+"')", "UPDATE t SET note = 'new' WHERE id = 1", "COMMIT",
			"INSERT u VALUES (1, 'not matched')",
			"UPDATE t SET id = 2 WHERE id = 1",
			"DELETE FROM t WHERE id = 2",
			"ALTER TABLE t ADD added INT",
			"RENAME TABLE t TO `t.2`",
			"TRUNCATE `t.2`",
			"ALTER DATABASE "+f.Name+" CHARSET utf8mb4")
		calls := f.accept(t, "read t 1=old", "insert t 9007199254740993="+chinese, "update t 1=old 1=new", "update t 1=new 2=new",
			"delete t 2=new", "ddl t", "ddl t.2", "truncate t.2", "ddl")
		f.awaitDone(t)

		messages := slices.DeleteFunc(f.stream.Read(t, len(calls)+1), func(m rig.Message) bool { return m.Table == "u" })
		identity := event.StreamName(f.Name) + "@" + f.stored(t).CachedInfo().Created.UTC().Format(time.RFC3339Nano)
		for i, c := range calls {
			requireAsStored(t, c.Changes[0], messages[i], identity)
		}
	})
}

// requireAsStored compares all but the rows.
func requireAsStored(t *testing.T, got wire.Change, m rig.Message, stream string) {
	t.Helper()
	want := wire.Change{
		ID: m.ID, Op: m.Op, DB: m.DB, Table: m.Table, GTID: m.GTID, Time: m.Time, Changed: m.Changed, Commit: m.Commit,
		Action: m.Action, SQL: m.SQL, Stream: stream, Sequence: m.Sequence, Mark: event.Mark(m.ID, m.Time, m.Clock),
	}
	if m.From != nil {
		want.From = m.From.Table
	}
	if m.Key != nil {
		decoder := json.NewDecoder(strings.NewReader(string(m.Key)))
		decoder.UseNumber()
		check(t, decoder.Decode(&want.Key))
	}
	got.Before, got.After = nil, nil
	if got, want := fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want); got != want {
		t.Errorf("the handler sees\n%s, want\n%s", got, want)
	}
}

func TestAChangeGoesToTheFirstHandlerThatTakesItOrIsPassedOver(t *testing.T) {
	eachLibrary(t, func(t *testing.T, l library) {
		f := newFixture(t)
		f.insert(t, "t", 1)
		_, err := f.js.Publish(t.Context(), event.Subject(f.Name, f.Name, "t", "merge"),
			fmt.Appendf(nil, `{"id":"later","op":"merge","db":%q,"table":"t","ts":"2027-01-01T00:00:00Z","after":{"id":7,"note":"x"}}`, f.Name))
		check(t, err)
		f.exec(t, "UPDATE t SET note = 'y'", "INSERT u VALUES (1, 'x')", "DELETE FROM u")
		f.insert(t, "t", 2)
		f.start(t, l, f.on(wire.Inserts, "*"), f.on(wire.Table, "t"))
		f.accept(t, "inserts: insert t 1=x", "update t 1=x 1=y", "inserts: insert u 1=x", "inserts: insert t 2=x")
		f.awaitDone(t)
	})
}

func TestANewDurableTakesItsPartitionsSinceATime(t *testing.T) {
	eachLibrary(t, func(t *testing.T, l library) {
		const early, late = 20, 40
		f := prepare(t)
		f.Settings["nats.partitions"] = "3"
		f.publish(t)
		f.exec(t, fill("t", early))
		f.config.Since = f.stream.Read(t, early)[early-1].Stored.Add(time.Microsecond)
		f.exec(t, fill("u", late))
		f.config.Partitions = []int{2, 0}
		f.start(t, l, f.on(wire.Table, "*"))

		taken := 0
		for i, m := range f.stream.Read(t, early+late)[early:] {
			if strings.HasSuffix(m.Subject, ".1") {
				continue
			}
			taken++
			got := f.accept(t, inserted("u", late)[i])[0].Changes[0].Partition
			if !strings.HasSuffix(m.Subject, fmt.Sprint(".", got)) {
				t.Errorf("the change on %s has the partition %d", m.Subject, got)
			}
		}
		if taken == 0 || taken == late {
			t.Fatalf("the partitions have %d of %d rows, which shows nothing", taken, late)
		}
		f.awaitDone(t)
	})
}

func TestLargeRowsComeWholeAndInTheirPlace(t *testing.T) {
	eachLibrary(t, func(t *testing.T, l library) {
		f := newFixture(t)
		f.requireLargeRows(t, l)
	})
}

func (f *fixture) requireLargeRows(t *testing.T, l library) {
	t.Helper()
	f.exec(t, "INSERT t VALUES (1, 'x')", fmt.Sprintf("INSERT t VALUES (2, REPEAT('%s', %d))", chinese, largeRepeats),
		"UPDATE t SET note = 'small' WHERE id = 2")
	f.insert(t, "t", 3)
	if m := f.stream.Read(t, 4)[1]; m.Object == nil {
		t.Fatalf("the large row is not in the object store: %.200s", m.Data)
	}
	f.start(t, l, f.on(wire.Table, "t"))
	large := "2=" + digest(strings.Repeat(chinese, largeRepeats))
	f.accept(t, "insert t 1=x")
	f.hold(t, "insert t "+large).fail()
	f.accept(t, "insert t "+large, "update t "+large+" 2=small", "insert t 3=x")
	f.awaitDone(t)
}

func TestNoticesComeInOrderWithTheChanges(t *testing.T) {
	t.Parallel()
	f := prepare(t)
	f.exec(t, "CREATE TABLE child (id BIGINT PRIMARY KEY, note TEXT, up BIGINT, FOREIGN KEY (up) REFERENCES u (id) ON DELETE CASCADE "+
		"ON UPDATE CASCADE)", "INSERT u VALUES (1, 'x')")
	f.publish(t)
	f.exec(t, "INSERT child VALUES (1, 'x', 1)", "UPDATE u SET id = 2", "DELETE FROM u", "INSERT child VALUES (2, 'x', NULL)")
	f.start(t, java, f.on(wire.Notices, "child"))
	f.accept(t, "insert child 1=x")
	if !mysql.MySQLAtLeast(9, 6) {
		f.accept(t, "notice: child cascade update {up=1} {up=2}", "notice: child cascade delete {up=2}")
	} else {
		f.accept(t, "update child 1=x 1=x", "delete child 1=x")
	}
	f.accept(t, "insert child 2=x")

	f.exec(t, "ALTER TABLE child ADD added INT DEFAULT 7")
	f.accept(t, "ddl child", "notice: child stale ddl")
	f.replica.Post(t, "/v1/snapshots", fmt.Sprintf(`{"tables": ["%s.child"]}`, f.Name))
	f.accept(t, "notice: child snapshot_begin", "read child 2=x", "notice: child snapshot_end complete")
	f.awaitDone(t)
}
