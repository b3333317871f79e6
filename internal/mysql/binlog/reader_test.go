package binlog

import (
	"crypto/sha512"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/filter"
	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/position"
)

// A sample is events, the steps that they make, and a part of the halt that follows, if one does.
type sample struct {
	name       string
	events     [][]byte
	want, halt string
}

func samples() []sample {
	oversized := write("a")
	le.PutUint32(oversized[9:], maxEvent)
	ignorable := raw(200)
	ignorable[17] = flagIgnorable
	noise := fmt.Sprintf("s%x%x", sha512.Sum512(nil), sha512.Sum512([]byte{0}))
	long := summed(compressed(sql("BEGIN"), tableMap('t'), write("a"), sql("SAVEPOINT "+noise), commit()))
	damaged := slices.Clone(long)
	damaged[len(damaged)-1]++
	return []sample{
		{"commit", transactionOf(1, write("a"), write("b"), commit()), "finished 1 t:a t:b", ""},
		{"rollback", transactionOf(1, write("a"), sql("ROLLBACK")), "finished 1", ""},
		{"DDL outlives a rollback", [][]byte{mariaBegin(1), sql("DROP TABLE t"), sql("ROLLBACK")}, "finished 1 drop:t", ""},
		{"savepoints", transactionOf(1, write("a"), sql("SAVEPOINT `É`"), write("b"), sql("SAVEPOINT `f`"), write("c"),
			sql("ROLLBACK TO `e`"), write("d"), commit()), "finished 1 t:a t:d", ""},
		{"a savepoint that was not logged", transactionOf(1, write("a"), sql("ROLLBACK TO `s`"), write("b"), commit()), "finished 1 t:b", ""},
		{"a savepoint in doubt", transactionOf(1, write("a"), sql("SAVEPOINT `ß`"), sql("ROLLBACK TO `s`"), commit()), "", "another spelling"},
		{"a table id used again", slices.Concat(transactionOf(1, write("a"), commit()), transactionOf(2, tableMap('u'), write("b"), commit())),
			"finished 1 t:a, finished 2 u:b", ""},
		{"XA", append(transactionOf(1, write("a"), xaPrepare(1)), begin(2), sql("XA COMMIT X'02',X'',1"), begin(3), sql("XA COMMIT X'01',X'',1")),
			"prepared 1, finished 2 orphan, finished 3 t:a", ""},
		{"cut short by a crash", slices.Concat(transactionOf(1, write("a"), format(0)), transactionOf(1, write("b"), commit())),
			"file, finished 1 t:b", ""},
		{"compressed", [][]byte{begin(1), compressed(sql("BEGIN"), tableMap('t'), write("a"), commit())}, "finished 1 t:a", ""},
		{"deflated", [][]byte{mariaBegin(1), tableMap('t'), deflatedWrite(1, "a"), commit()}, "finished 1 t:\x01+a", ""},
		{"checksums", [][]byte{format(1), summed(begin(1)), summed(commit()), begin(2)}, "file, finished 1", "checksum"},
		{"a long event", append([][]byte{format(1), summed(begin(1)), summed(sql("BEGIN")), summed(tableMap('t'))},
			summed(write("a")), summed(sql("SAVEPOINT "+noise)), summed(commit())), "file, finished 1 t:a", ""},
		{"a long payload", [][]byte{format(1), summed(begin(1)), long, summed(begin(2)), long}, "file, finished 1 t:a, finished 2 t:a", ""},
		{"a long payload that fails its checksum", [][]byte{format(1), summed(begin(1)), damaged}, "file", "checksum"},
		{"a long payload that is cut short", [][]byte{format(1), summed(begin(1)), long[:len(long)-1]}, "file", "cut short"},
		{"an ignorable event", transactionOf(1, ignorable, commit()), "finished 1", ""},
		{"an unknown event", transactionOf(1, raw(200)), "", "position skip " + testUUID + ":1"},
		{"no end", transactionOf(1, begin(2)), "", "no end"},
		{"no beginning", [][]byte{commit()}, "", "outside any transaction"},
		{"no table map", [][]byte{begin(1), write("a")}, "", "no table map"},
		{"a payload in a payload", [][]byte{begin(1), compressed(compressed())}, "", "holds another"},
		{"a false size in a payload", [][]byte{begin(1), compressed(oversized)}, "", "inflate"},
		{"a false deflated size", transactionOf(1, deflatedWrite(1<<30, "a")), "", "EOF"},
	}
}

func steps(t *testing.T, cfg Config, events [][]byte) (string, error) {
	t.Helper()
	var got []string
	cfg.SpoolDir = t.TempDir()
	err := read(t, cfg, events, func(s *Step) { got = append(got, describe(t, s)) })
	return strings.Join(got, ", "), err
}

func TestReader(t *testing.T) {
	for _, s := range samples() {
		t.Run(s.name, func(t *testing.T) {
			got, err := steps(t, Config{}, s.events)
			if got != s.want || (err != nil) != (s.halt != "") || err != nil && !strings.Contains(err.Error(), s.halt) {
				t.Errorf("got %q and %v, want %q and a halt with %q", got, err, s.want, s.halt)
			}
		})
	}
}

func TestUnselectedTablesAreNotRead(t *testing.T) {
	undecodable := tableMap('u')
	undecodable = undecodable[:len(undecodable)-8]
	events := transactionOf(1, write("a"), undecodable, write("b"), commit())
	if _, err := steps(t, Config{}, events); err == nil {
		t.Fatal("the table decodes")
	}
	tables, err := filter.New(nil, []string{"d.u"})
	if err != nil {
		t.Fatal(err)
	}
	if got, err := steps(t, Config{Tables: tables}, events); got != "finished 1 t:a" || err != nil {
		t.Errorf("got %q and %v, want only the selected table's rows", got, err)
	}
}

func TestRollbacksAcrossTheEdgeOfMemory(t *testing.T) {
	large := func(letter string) []byte { return write(strings.Repeat(letter, spoolMemory*2/3)) }
	got, err := steps(t, Config{}, transactionOf(1,
		write("a"), sql("SAVEPOINT s"), large("x"), large("x"), write("x"), sql("ROLLBACK TO s"),
		large("b"), large("c"), write("d"), sql("SAVEPOINT s"), write("x"), sql("ROLLBACK TO s"), write("e"), commit()))
	if want := "finished 1 t:a t:bbbbb t:ccccc t:d t:e"; got != want || err != nil {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}
}

func TestRereadingYieldsOnlyWhatIsOpen(t *testing.T) {
	open := func(id string, seq uint64) position.Prepared {
		return position.Prepared{XID: "x'" + id + "',x'',1", GTID: gtid.GTID{Flavour: gtid.MySQL, Origin: testUUID, Seq: seq}}
	}
	start := position.Position{Done: set(t, testUUID+":1-4"), Prepared: []position.Prepared{open("01", 1), open("02", 3)}}
	got, err := steps(t, Config{Start: start}, slices.Concat(
		transactionOf(1, write("a"), xaPrepare(1)), transactionOf(2, write("x"), commit()), transactionOf(3, write("x"), xaPrepare(2)),
		[][]byte{begin(4), sql("XA COMMIT X'02',X'',1"), begin(5), sql("XA COMMIT X'01',X'',1")}))
	if want := "settled, finished 5 t:a"; got != want || err != nil {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}
}

func offsetsOf(t *testing.T, events ...[]byte) (got []uint64) {
	t.Helper()
	if err := read(t, Config{}, append([][]byte{rotate("b.1")}, events...), func(s *Step) { got = append(got, s.Place.Offset) }); err != nil {
		t.Fatal(err)
	}
	return got
}

func TestOffsetsThatWrapLoseNothing(t *testing.T) {
	events := slices.Concat(
		transactionOf(1, write("a"), endingAt(1<<32-100, commit())),
		transactionOf(2, endingAt(1<<32, write("b")), endingAt(1<<32+50, commit())),
		transactionOf(3, write("c"), endingAt(2<<32+50, commit())))
	if got, err := steps(t, Config{}, events); got != "finished 1 t:a, finished 2 t:b, finished 3 t:c" || err != nil {
		t.Errorf("got %q and %v", got, err)
	}
	// The third transaction is shorter than its offset says, as if the server had skipped 4 GiB.
	if got, want := offsetsOf(t, events...), []uint64{1<<32 - 100, 1<<32 + 50, 1<<32 + 50}; !slices.Equal(got, want) {
		t.Errorf("the offsets are %v, want %v", got, want)
	}
}

func TestOffsetsFollowTheBytesRead(t *testing.T) {
	var o offsets
	var want uint64
	for range 20 {
		for range 6 { // one transaction of 6 GB
			o.pass(event{kind: writeRowsV2, size: 1e9})
			want += 1e9
		}
		o.pass(event{kind: gtidListEvent, size: 40}) // not in the file
		o.pass(event{kind: heartbeatEvent, size: 1 << 30})
		if got := o.end(uint32(want)); got != want {
			t.Fatalf("offset %d was restored as %d", want, got)
		}
		if got := o.end(0); got != 0 {
			t.Fatalf("an event without an offset ends at %d", got)
		}
	}
}

// A dump that began inside a transaction would get rows without a GTID.
func TestOnlyAHeartbeatAtRestMovesThePlace(t *testing.T) {
	beat := func(offset uint64) []byte { return endingAt(offset, raw(heartbeatEvent, []byte("b.1"))) }
	if got, want := offsetsOf(t, beat(100), beat(200), beat(300), beat(300)), []uint64{0, 0, 0, 300}; !slices.Equal(got, want) {
		t.Errorf("the offsets are %v, want %v", got, want)
	}
}

// FuzzReader takes events that are each led by their size, in two bytes.
func FuzzReader(f *testing.F) {
	for _, s := range append(samples(), sample{events: [][]byte{rotate("b.1"), raw(heartbeatEvent),
		raw(taggedGTIDEvent, []byte{2, 2, 0, 4, 4, 16})}}) {
		var data []byte
		for _, e := range s.events {
			data = append(le.AppendUint16(data, uint16(len(e))), e...)
		}
		f.Add(data)
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, data []byte) {
		var events script
		for rest := data; len(rest) >= 2; {
			end := min(2+int(le.Uint16(rest)), len(rest))
			events, rest = append(events, rest[2:end:end]), rest[end:]
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_ = read(t, Config{SpoolDir: dir}, events, func(s *Step) { describe(t, s) }) // read makes sure that it is a halt
		runtime.ReadMemStats(&after)
		// A frame may ask for zstd's largest window, and four bytes of it can stand for a block of 128 KiB.
		if used, limit := after.TotalAlloc-before.TotalAlloc, uint64(2*maxWindow+len(data)<<17); used > limit {
			t.Errorf("%d bytes of events took %d of memory", len(data), used)
		}
	})
}
