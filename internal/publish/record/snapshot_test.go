package record_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/sink"
)

func TestResumeWithinASnapshot(t *testing.T) {
	stored := record.Record{Position: &position.Position{Done: set(t, "1-5")}, Snapshots: record.Snapshots{{
		Snapshot: api.Snapshot{ID: "s", State: api.Running, Rows: 10},
		Scan:     position.Scan{DB: "d", Table: "t", Cursor: "C", Final: "Z", Again: []string{"A", "B"}},
	}}}
	for _, c := range []struct{ ids, want string }{
		{"", "10 C..Z [A B] {gtids:U:1-5}"},
		{"snapshot-s/d.t/11/D snapshot-s/d.t/12/E", "12 E..Z [A B] {gtids:U:1-5}"},
		{"snapshot-s/d.t/11/D snapshot-s/d.t/12r/A", "12 D..Z [B] {gtids:U:1-5}"},
		{"snapshot-s/d.t/11/D " + uuid + ":6/d.t/1", "11 D..Z [A B] {gtids:U:1-5,partial:{U:6:{d.t:1}}}"},
		{"snapshot-other/d.t/11/D", "10 C..Z [A B] {gtids:U:1-5}"},
	} {
		// The record is in the stream, or has expired there and is in etcd.
		for _, entries := range [][]sink.Entry{{{Seq: 1, Record: record.Encode(stored)}}, nil} {
			tail, saved := sink.Tail{Extent: sink.Extent{Last: 1}, Entries: entries}, &record.Checkpoint{Record: stored, Seq: 1}
			for id := range strings.FieldsSeq(c.ids) {
				tail.Last++
				tail.Entries = append(tail.Entries, sink.Entry{Seq: tail.Last, ID: id})
			}
			start, err := record.Resume(tail, saved)
			if err != nil || start.Foreign != 0 || start.MayRepeat {
				t.Fatalf("after %q: %+v, %v", c.ids, start, err)
			}
			s := start.Record.Snapshots[0]
			if got := fmt.Sprintf("%d %s..%s %v %s", s.Rows, s.Scan.Cursor, s.Scan.Final, s.Scan.Again,
				brief(t, start.Record.Position)); got != c.want {
				t.Errorf("after %q:\n got %s\nwant %s", c.ids, got, c.want)
			}
		}
	}
}

func TestSnapshotsWithOrders(t *testing.T) {
	// A list is written as ids with their states, and orders as +id and -id.
	const six = "a:done b:cancelled c:done d:done e:done f:done"
	for _, c := range []struct{ had, orders, want string }{
		{"", "+a +b", "a:queued b:queued"},
		{"a:running", "+a +b -b", "a:running b:cancelled"},
		{"a:running b:done", "-a -b -c", "a:cancelled b:done"},
		{"q:running " + six, "", "q:running b:cancelled c:done d:done e:done f:done"},
		{six, "+a", six},
		{"x:failed " + six, "", "x:failed b:cancelled c:done d:done e:done f:done"},
		{"x:failed", "-x", "x:cancelled"},
		{"a:failed b:failed c:failed d:failed e:failed f:failed", "", "b:failed c:failed d:failed e:failed f:failed"},
	} {
		var had record.Snapshots
		for word := range strings.FieldsSeq(c.had) {
			id, state, _ := strings.Cut(word, ":")
			had = append(had, record.Snapshot{Snapshot: api.Snapshot{ID: id, State: api.SnapshotState(state)}})
		}
		var orders []record.SnapshotOrder
		for word := range strings.FieldsSeq(c.orders) {
			o := record.SnapshotOrder{Cancel: word[1:]}
			if word[0] == '+' {
				o = record.SnapshotOrder{Add: api.Snapshot{ID: word[1:], State: api.Queued}}
			}
			orders = append(orders, o)
		}
		text := func(list record.Snapshots) string {
			var words []string
			for _, s := range list {
				words = append(words, s.ID+":"+string(s.State))
			}
			return strings.Join(words, " ")
		}
		once := had.WithOrders(orders)
		if twice := once.WithOrders(orders); text(once) != c.want || text(twice) != c.want || text(had) != c.had {
			t.Errorf("%q on %q gives %q, then %q, and leaves %q; want %q", c.orders, c.had, text(once), text(twice), text(had), c.want)
		}
	}
}
