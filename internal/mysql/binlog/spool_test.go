package binlog

import (
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// generated makes events as they are asked for, so that the heap holds only what the Reader keeps.
type generated struct {
	next    func() [][]byte
	pending script
}

func (g *generated) Next() ([]byte, io.Reader, error) {
	if len(g.pending) == 0 {
		g.pending = g.next()
	}
	return g.pending.Next()
}

func liveHeap() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

// numberedMap is a tableMap of d.<n>.
func numberedMap(n int) []byte {
	body, name := tableMap('t')[headerSize:], fmt.Sprint(n)
	return raw(tableMapEvent, body[:11], []byte{byte(len(name))}, []byte(name), body[13:])
}

func TestManyTablesInOneTransaction(t *testing.T) {
	const tables = 60_000
	n := 0
	r := NewReader(&generated{next: func() [][]byte {
		n++
		switch n {
		case 1:
			return transactionOf(1)
		case 2 + tables:
			return [][]byte{commit()}
		}
		rows := write(fmt.Sprint(n))
		rows[headerSize+6] = 1 // the statement's end
		return [][]byte{numberedMap(n), rows}
	}}, Config{SpoolDir: t.TempDir()})
	defer r.Close()
	before := liveHeap()
	step, err := r.Next()
	if err != nil {
		t.Fatal(err)
	}
	count := 0
	for rows, err := range step.Rows() {
		count++
		if err != nil || rows.Table.Name != string(rows.Body) {
			t.Fatalf("event %d is %+v, with error %v", count, rows, err)
		}
	}
	if used := liveHeap() - before; count != tables || used > cacheBytes+2*spoolMemory {
		t.Errorf("%d events came back, and %d bytes are in use", count, used)
	}
}

func TestRollbackOverATablesFirstRows(t *testing.T) {
	got, err := steps(t, Config{}, transactionOf(1,
		write("a"), sql("SAVEPOINT s"), tableMap('u'), write("x"), sql("ROLLBACK TO s"), tableMap('u'), write("b"), tableMap('t'), write("c"),
		commit()))
	if want := "finished 1 t:a u:b t:c"; got != want || err != nil {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}
}

func TestThousandsOfOpenXATransactions(t *testing.T) {
	const open = 6000
	// Sizes lie on either side of a block's. Each commit is followed by a prepare, which takes the freed blocks.
	body := func(n int) string { return strings.Repeat(fmt.Sprintf("%05d", n), []int{1, 2000, 4000, 14000}[n%4]) }
	prepare := func(n int) [][]byte {
		return transactionOf(1, write(body(n)), raw(xaPrepareEvent, []byte{0, 1, 0, 0, 0, 2, 0, 0, 0, 0, 0, 0, 0, byte(n >> 8), byte(n)}))
	}
	var pending [][]byte
	r := NewReader(&generated{next: func() [][]byte { return pending }}, Config{SpoolDir: t.TempDir()})
	defer r.Close()
	step := func(events [][]byte) (bodies []string) {
		pending = events
		s, err := r.Next()
		if err != nil {
			t.Fatal(err)
		}
		for rows, err := range s.Rows() {
			if err != nil {
				t.Fatal(err)
			}
			bodies = append(bodies, string(rows.Body))
		}
		return bodies
	}
	before := liveHeap()
	for n := range open {
		step(prepare(n))
	}
	if used := liveHeap() - before; used > 3*heldMemory {
		t.Errorf("%d bytes are in use", used)
	}
	store, peak := r.spool.entries.store, len(r.spool.entries.store.used)
	const more = 500
	for n := range open + more {
		if got := step([][]byte{begin(2), sql(fmt.Sprintf("XA COMMIT X'%04x',X'',1", n))}); !slices.Equal(got, []string{body(n)}) {
			t.Fatalf("transaction %d comes back as %.20q", n, got)
		}
		if n < more {
			step(prepare(open + n))
		}
		if len(store.used) > peak+peak/100 {
			t.Fatalf("the file has grown from %d blocks to %d", peak, len(store.used))
		}
	}
	step([][]byte{begin(3), commit()})
	if store.file != nil || store.held != 0 {
		t.Errorf("%d blocks and %d bytes are still held", len(store.used), store.held)
	}
}

func TestSignsGoByTheFileThatHasTheRows(t *testing.T) {
	file := func(version string) []byte {
		return raw(formatEvent, []byte{4, 0}, []byte(version), make([]byte, 60-len(version)))
	}
	// d.t has a YEAR y and an INT n, and only the first sign is set.
	signs := raw(tableMapEvent, rowsHeader, []byte{1, 'd', 0, 1, 't', 0, 2, 13, 3, 0, 0, 1, 1, 0x80, 4, 4, 1, 'y', 1, 'n'})
	var unsigned []bool
	err := read(t, Config{}, slices.Concat(
		[][]byte{file("8.0.21-log")}, transactionOf(1, signs, write("a"), commit()), transactionOf(2, signs, write("a"), xaPrepare(1)),
		[][]byte{file("8.0.22")}, transactionOf(3, signs, write("a"), commit()), [][]byte{begin(4), sql("XA COMMIT X'01',X'',1")},
		transactionOf(5, signs, write("a"), commit()),
	), func(s *Step) {
		if s.Kind == Finished {
			for rows, err := range s.Rows() {
				if err != nil {
					t.Fatal(err)
				}
				unsigned = append(unsigned, rows.Table.Columns[1].Unsigned)
			}
		}
	})
	if want := []bool{true, false, true, false}; !slices.Equal(unsigned, want) || err != nil {
		t.Errorf("got %v and %v, want %v", unsigned, err, want)
	}
}

func BenchmarkSmallTransaction(b *testing.B) {
	events := transactionOf(1, write("a row of some forty bytes, as rows go..."), commit())
	r := NewReader(&generated{next: func() [][]byte { return events }}, Config{})
	defer r.Close()
	for b.Loop() {
		step, err := r.Next()
		if err != nil {
			b.Fatal(err)
		}
		for _, err := range step.Rows() {
			if err != nil {
				b.Fatal(err)
			}
		}
	}
}
