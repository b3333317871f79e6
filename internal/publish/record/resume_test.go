package record_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/sink"
)

const uuid = "3e11fa47-71ca-11e1-9e33-c80aa9429562"

func txn(seq uint64) gtid.GTID { return gtid.GTID{Flavour: gtid.MySQL, Origin: uuid, Seq: seq} }

func set(t *testing.T, intervals string) gtid.Set {
	t.Helper()
	s, err := gtid.Parse(uuid + ":" + intervals)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// brief writes a position as JSON without quotes, and with U for the UUID.
func brief(t *testing.T, p *position.Position) string {
	t.Helper()
	data, err := json.Marshal(p)
	if err != nil {
		t.Fatal(err)
	}
	return strings.NewReplacer(uuid, "U", `"`, "").Replace(string(data))
}

func TestResume(t *testing.T) {
	created := time.Unix(1_800_000_000, 0)
	at := func(done string) record.Record {
		return record.Record{Position: &position.Position{Done: set(t, done)}}
	}
	stored := func(seq uint64, done string) sink.Entry {
		return sink.Entry{Seq: seq, Record: record.Encode(at(done))}
	}
	event := func(seq uint64, id string) sink.Entry { return sink.Entry{Seq: seq, ID: uuid + ":" + id} }
	commit := func(seq uint64, id string) sink.Entry { return sink.Entry{Seq: seq, ID: uuid + ":" + id, Commit: true} }
	tail := func(last uint64, entries ...sink.Entry) sink.Tail {
		return sink.Tail{Extent: sink.Extent{Created: created, Last: last}, Entries: entries}
	}
	saved := func(seq uint64, done string) *record.Checkpoint {
		return &record.Checkpoint{Record: at(done), Stream: created.UTC(), Seq: seq}
	}
	ofOldStream := &record.Checkpoint{Record: at("1-5"), Stream: created.Add(-time.Hour), Seq: 10}

	for _, c := range []struct {
		name    string
		tail    sink.Tail
		saved   *record.Checkpoint
		want    string
		seq     uint64
		reset   string
		repeats bool
		foreign int
		err     error
	}{
		{name: "first run", tail: tail(0), want: "null"},
		{name: "tidy stop", tail: tail(10, stored(10, "1-5")), saved: saved(10, "1-5"), want: "{gtids:U:1-5}", seq: 10},
		{name: "etcd is behind", tail: tail(10, stored(10, "1-5")), saved: saved(3, "1"), want: "{gtids:U:1-5}", seq: 10},
		{name: "etcd was wiped", tail: tail(11, stored(10, "1-5"), commit(11, "6/d.a/1")), want: "{gtids:U:1-6}", seq: 10},
		{
			name: "inside a transaction", tail: tail(13, stored(10, "1-5"), event(11, "6/d.a/1"), event(12, "6/d.b/1"), event(13, "6/d.a/2")),
			want: "{gtids:U:1-5,partial:{U:6:{d.a:2,d.b:1}}}", seq: 10,
		},
		{
			name: "filtered transactions leave a hole", tail: tail(12, stored(10, "1-5"), event(11, "8/d.a/1"), commit(12, "8/d.a/2")),
			want: "{gtids:U:1-5:8}", seq: 10,
		},
		{
			name: "strangers' messages", tail: tail(13, stored(10, "1-5"), sink.Entry{Seq: 11}, sink.Entry{Seq: 12, ID: "x"}, commit(13, "6/d.a/1")),
			want: "{gtids:U:1-6}", seq: 10, foreign: 2,
		},
		{
			name: "event after a record without a position", tail: tail(2, sink.Entry{Seq: 1, Record: record.Encode(record.Record{})},
				commit(2, "6/d.a/1")),
			want: "null", seq: 1, foreign: 1,
		},
		{
			name: "lost tail: the stream decides", tail: tail(11, stored(10, "1-5"), commit(11, "6/d.a/1")), saved: saved(20, "1-9"),
			want: "{gtids:U:1-6}", seq: 10, reset: "lost its messages after sequence 11", repeats: true,
		},
		{
			name: "lost tail and no record", tail: tail(4), saved: saved(20, "1-9"),
			want: "{gtids:U:1-9}", reset: "lost its messages", repeats: true,
		},
		{name: "purged up to the checkpoint", tail: tail(10), saved: saved(10, "1-5"), want: "{gtids:U:1-5}", reset: "purged"},
		{name: "purged, with all after the checkpoint kept", tail: tail(11, commit(11, "6/d.a/1")), saved: saved(10, "1-5"),
			want: "{gtids:U:1-6}", reset: "purged"},
		{name: "purged past the checkpoint", tail: tail(11), saved: saved(10, "1-5"), want: "{gtids:U:1-5}", reset: "purged", repeats: true},
		{name: "recreated", tail: tail(0), saved: ofOldStream, want: "{gtids:U:1-5}", reset: "made anew", repeats: true},
		{name: "recreated and written to", tail: tail(1, stored(1, "1-7")), saved: ofOldStream, want: "{gtids:U:1-7}", seq: 1,
			reset: "made anew", repeats: true},
		{
			name: "message removed", tail: tail(14, stored(10, "1-5"), commit(11, "6/d.a/1")),
			want: "{gtids:U:1-6}", seq: 10, reset: "message 12 was removed", repeats: true,
		},
		{name: "purged and etcd wiped", tail: tail(10), err: record.ErrLost},
		{name: "damaged record", tail: tail(1, sink.Entry{Seq: 1, Record: []byte{}}), saved: saved(1, "1"), err: record.ErrUnreadable},
		{name: "later release's record", tail: tail(1, sink.Entry{Seq: 1, Record: []byte(`{"v":4}`)}), saved: saved(1, "1"),
			err: record.ErrUnreadable},
	} {
		t.Run(c.name, func(t *testing.T) {
			before := string(record.Encode(c.saved))
			got, err := record.Resume(c.tail, c.saved)
			if !errors.Is(err, c.err) {
				t.Fatalf("error %v, want %v", err, c.err)
			} else if err != nil {
				return
			}
			if pos := brief(t, got.Record.Position); pos != c.want {
				t.Errorf("position %s, want %s", pos, c.want)
			}
			if got.Seq != c.seq || got.MayRepeat != c.repeats || got.Foreign != c.foreign {
				t.Errorf("record %d, repeats %v, foreign %d; want %d, %v, %d", got.Seq, got.MayRepeat, got.Foreign, c.seq, c.repeats, c.foreign)
			}
			if !strings.Contains(got.Damage, c.reset) || c.reset == "" && got.Damage != "" {
				t.Errorf("reset %q, want %q", got.Damage, c.reset)
			}
			if after := string(record.Encode(c.saved)); after != before {
				t.Errorf("the checkpoint was changed to %s", after)
			}
		})
	}
}

func TestHeadersCarryWitnessesToASuccessor(t *testing.T) {
	const most = math.MaxUint32
	place := position.Place{Server: "s", File: "b.1", Created: 7, Offset: 100}
	stored := record.Encode(record.Record{Position: &position.Position{Done: set(t, "1-5"), Place: place}})
	for _, f := range []position.Fingerprint{{Commit: 1798217809000001}, {From: most, To: most, Table: most, Layout: most, Rows: most}, {}} {
		place.Offset = math.MaxInt64
		want := position.Witness{GTID: txn(6), Fingerprint: f, At: place}
		committed := time.UnixMicro(cmp.Or(f.Commit, most*1e6))
		header := string(want.AppendHeader(nil, committed))
		entries := []sink.Entry{{Seq: 1, Record: stored}, {Seq: 2, ID: uuid + ":6/d.t/1", Witness: header}, {Seq: 3, ID: uuid + ":6/d.t/2"}}
		start, err := record.Resume(sink.Tail{Extent: sink.Extent{Last: 3}, Entries: entries}, nil)
		if got := start.Record.Position.Witnesses; err != nil || len(got) != 1 || got[0] != want || len(header) > 66 {
			t.Errorf("header %q gives %+v, %v", header, got, err)
		}
		if got := start.Record.Position.Clock.Last; got != (position.Tick{GTID: txn(6), Micros: committed.UnixMicro(), Open: true}) {
			t.Errorf("header %q sets the clock to %+v", header, got)
		}
	}
}
