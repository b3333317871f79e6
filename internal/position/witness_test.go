package position_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/sink"
)

type fingerprint = position.Fingerprint

func TestContradicts(t *testing.T) {
	coarse := fingerprint{From: 10, To: 12, Table: 1, Layout: 2, Rows: 3}
	for name, c := range map[string]struct {
		a, b fingerprint
		want bool
	}{
		"the same microsecond":     {fingerprint{Commit: 5}, fingerprint{Commit: 5}, false},
		"another microsecond":      {fingerprint{Commit: 5}, fingerprint{Commit: 6}, true},
		"an empty stand-in":        {fingerprint{Commit: 5}, fingerprint{}, false},
		"a replica's shorter span": {coarse, fingerprint{From: 10, To: 10, Table: 1, Layout: 2, Rows: 3}, false},
		"the same rows later":      {coarse, fingerprint{From: 13, To: 13, Table: 1, Layout: 2, Rows: 3}, true},
		"other rows":               {coarse, fingerprint{From: 10, To: 12, Table: 1, Layout: 2, Rows: 4}, true},
		"another table":            {coarse, fingerprint{From: 10, To: 12, Table: 9, Layout: 9, Rows: 3}, true},
		"another row image":        {coarse, fingerprint{From: 10, To: 12, Table: 1, Layout: 9, Rows: 4}, false},
		"no digests":               {coarse, fingerprint{From: 12, To: 12}, false},
		"no times":                 {coarse, fingerprint{Table: 1, Layout: 2, Rows: 4}, true},
	} {
		if c.a.Contradicts(c.b) != c.want || c.b.Contradicts(c.a) != c.want {
			t.Errorf("%s: want %v", name, c.want)
		}
	}
}

func TestHeadersCarryWitnessesToASuccessor(t *testing.T) {
	const most = math.MaxUint32
	place := position.Place{Server: "s", File: "b.1", Created: 7, Offset: 100}
	record := position.Encode(position.Record{Position: &position.Position{Done: set(t, "1-5"), Place: place}})
	for _, f := range []fingerprint{{Commit: 1798217809000001}, {From: most, To: most, Table: most, Layout: most, Rows: most}, {}} {
		place.Offset = most
		want := position.Witness{GTID: txn(6), Fingerprint: f, At: place}
		header := string(want.AppendHeader(nil))
		entries := []sink.Entry{{Seq: 1, Record: record}, {Seq: 2, ID: uuid + ":6/d.t/1", Witness: header}, {Seq: 3, ID: uuid + ":6/d.t/2"}}
		start, err := position.Resume(sink.Tail{Extent: sink.Extent{Last: 3}, Entries: entries}, nil)
		if got := start.Record.Position.Witnesses; err != nil || len(got) != 1 || got[0] != want || len(header) > 60 {
			t.Errorf("header %q gives %+v, %v", header, got, err)
		}
	}
}

func TestWitnessesAreFewAndTheLatest(t *testing.T) {
	var p position.Position
	see := func(g gtid.GTID, quiet bool) {
		if w := (position.Witness{GTID: g, Fingerprint: fingerprint{Commit: 1}}); quiet {
			p.WitnessedQuiet(w)
		} else {
			p.Witnessed(w)
		}
		p.Finish(g)
	}
	expect := func(want string) {
		t.Helper()
		var got []string
		for _, w := range p.Witnesses {
			got = append(got, fmt.Sprintf("%.1s:%d/%d", w.GTID.Origin, w.GTID.Seq, w.After))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("the witnesses are %v, want %s", got, want)
		}
	}
	see(txn(3), false)
	see(txn(2), true) // read again after a crash
	expect("3:3/0")
	see(txn(4), true)
	see(txn(5), true)
	expect("3:3/0 3:5/3")
	p.Published(position.ID{GTID: txn(6), Table: "d.t", N: 1})
	see(txn(6), true) // the rest of it had nothing to publish
	expect("3:6/0")
	for _, first := range "abcde" {
		see(gtid.GTID{Origin: string(first) + uuid[1:], Seq: 1}, false)
	}
	expect("b:1/0 c:1/0 d:1/0 e:1/0")
}

func TestRecordsInParts(t *testing.T) {
	large := func(done string) []byte {
		p := position.Position{Done: set(t, done)}
		for i := range 300 {
			p.Published(position.ID{GTID: txn(99), Table: fmt.Sprintf("d.%x", i*2654435761), N: 1})
		}
		return position.Encode(position.Record{Position: &p})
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
		from, isPart := position.WholeFrom(entries[len(entries)-1].Record)
		tail := sink.Tail{Extent: sink.Extent{Last: uint64(len(entries))}, Entries: entries[from-1:]}
		start, err := position.Resume(tail, nil)
		if err != nil || !isPart || start.Seq != first || start.Reset != "" {
			t.Fatalf("resumed from %d as %+v, %v", from, start, err)
		}
		if p := start.Record.Position; p.Done.String() != uuid+":"+done || len(p.Partial[txn(99)]) != 300 {
			t.Errorf("the position is %s with %d tables", p.Done, len(p.Partial[txn(99)]))
		}
	}
	store(position.Split(large("1-5"), 400, 1, 0))
	expect("1-5", 1)
	store(position.Split(large("1-6"), 400, uint64(len(entries)+1), 1)[:2]) // cut short by a crash
	expect("1-5", 1)
	next := uint64(len(entries) + 1)
	store(position.Split(large("1-7"), 400, next, 1))
	expect("1-7", next)
}

func TestOnlyWhatTheFirstVersionCannotSayHasTheSecond(t *testing.T) {
	p := position.Position{Done: set(t, "1-2")}
	p.Prepare("x", txn(3))
	if data := position.Encode(position.Record{Position: &p}); !strings.HasPrefix(string(data), `{"v":1,`) {
		t.Errorf("a list of open transactions is stored as %s", data)
	}
	data := position.Checkpoint{Record: position.Record{Position: new(p.Unlisted())}}.Encode()
	read, err := position.Decode[position.Checkpoint](data)
	if err != nil || !strings.HasPrefix(string(data), `{"v":2,`) || brief(t, read.Position) != "{gtids:U:1-3,reread:U:1-2}" {
		t.Errorf("without the list it is stored as %s, %v", data, err)
	}
}

func TestCheckpointsStaySmall(t *testing.T) {
	var p position.Position
	for i := range 20_000 {
		p.Finish(gtid.GTID{Origin: fmt.Sprintf("%08x", i) + uuid[8:], Seq: 1})
		p.Published(position.ID{GTID: txn(2), Table: fmt.Sprint("d.", i), N: 1})
	}
	data := position.Checkpoint{Record: position.Record{Position: &p}, Seq: 5}.Encode()
	saved, err := position.Decode[*position.Checkpoint](data)
	if err != nil || len(data) > 512<<10 || saved.Position.Done.Count() != 20_000 || len(p.Partial) != 1 {
		t.Fatalf("it takes %d bytes: %v", len(data), err)
	}
	if start, err := position.Resume(sink.Tail{Extent: sink.Extent{Last: 5}}, saved); err != nil || !start.Repeats {
		t.Errorf("going on from it is not reported as repeating: %v", err)
	}
}
