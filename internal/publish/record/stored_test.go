package record_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/sink"
)

func TestRecordsInParts(t *testing.T) {
	large := func(done string) []byte {
		p := position.Position{Done: set(t, done)}
		for i := range 300 {
			p.Published(position.ID{GTID: txn(99), Table: fmt.Sprintf("d.%x", i*2654435761), N: 1})
		}
		return record.Encode(record.Record{Position: &p})
	}
	var entries []sink.Entry
	store := func(parts [][]byte) {
		for _, part := range parts {
			if len(part) > 400 {
				t.Fatalf("a part has %d bytes", len(part))
			}
			entries = append(entries, sink.Entry{Seq: uint64(len(entries) + 1), Record: part})
		}
	}
	expect := func(done string, first uint64) {
		t.Helper()
		from, isPart := record.WholeFrom(entries[len(entries)-1].Record)
		tail := sink.Tail{Extent: sink.Extent{Last: uint64(len(entries))}, Entries: entries[from-1:]}
		start, err := record.Resume(tail, nil)
		if err != nil || !isPart || start.Seq != first || start.Damage != "" {
			t.Fatalf("resumed from %d as %+v, %v", from, start, err)
		}
		if p := start.Record.Position; p.Done.String() != uuid+":"+done || len(p.Partial[txn(99)]) != 300 {
			t.Errorf("the position is %s with %d tables", p.Done, len(p.Partial[txn(99)]))
		}
	}
	store(record.Split(large("1-5"), 400, 1, 0))
	expect("1-5", 1)
	store(record.Split(large("1-6"), 400, uint64(len(entries)+1), 1)[:2]) // cut short by a crash
	expect("1-5", 1)
	next := uint64(len(entries) + 1)
	store(record.Split(large("1-7"), 400, next, 1))
	expect("1-7", next)
}

func TestOnlyWhatTheFirstVersionCannotSayHasTheSecond(t *testing.T) {
	p := position.Position{Done: set(t, "1-2")}
	p.Prepare("x", txn(3), nil)
	p.Finish(txn(3))
	if data := record.Encode(record.Record{Position: &p}); !strings.HasPrefix(string(data), `{"v":1,`) {
		t.Errorf("a list of open transactions is stored as %s", data)
	}
	data := record.Checkpoint{Record: record.Record{Position: new(p.Unlisted())}}.Encode()
	read, err := record.Decode[record.Checkpoint](data)
	if err != nil || !strings.HasPrefix(string(data), `{"v":2,`) || brief(t, read.Position) != "{gtids:U:1-3,reread:U:1-2}" {
		t.Errorf("without the list it is stored as %s, %v", data, err)
	}
}

func TestCheckpointsStaySmall(t *testing.T) {
	var p position.Position
	for i := range 20_000 {
		p.Finish(gtid.GTID{Flavour: gtid.MySQL, Origin: fmt.Sprintf("%08x", i) + uuid[8:], Seq: 1})
		p.Published(position.ID{GTID: txn(2), Table: fmt.Sprint("d.", i), N: 1})
	}
	data := record.Checkpoint{Record: record.Record{Position: &p}, Seq: 5}.Encode()
	saved, err := record.Decode[*record.Checkpoint](data)
	if err != nil || len(data) > 512<<10 || saved.Position.Done.Count() != 20_000 || len(p.Partial) != 1 {
		t.Fatalf("it takes %d bytes: %v", len(data), err)
	}
	if start, err := record.Resume(sink.Tail{Extent: sink.Extent{Last: 5}}, saved); err != nil || !start.MayRepeat {
		t.Errorf("going on from it is not reported as repeating: %v", err)
	}
}
