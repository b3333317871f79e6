package binlog

import (
	"fmt"
	"slices"
	"testing"

	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/position"
)

// dumpFrom lays events out from an offset of binlog.000001, as a server sends them when it is asked for that offset.
func dumpFrom(offset uint64, events ...[]byte) script {
	dump := script{raw(rotateEvent, le.AppendUint64(nil, offset), []byte("binlog.000001")), format(0)}
	for _, e := range events {
		offset += uint64(le.Uint32(e[9:]))
		dump = append(dump, endingAt(offset, e))
	}
	return dump
}

func anonymous() []byte { return raw(anonymousEvent, make([]byte, 25)) }

// claiming makes an event pass for one of another size.
func claiming(size uint32, e []byte) []byte {
	le.PutUint32(e[9:], size)
	return e
}

// ofSize returns a transaction of exactly size bytes.
func ofSize(size uint32) [][]byte {
	events := [][]byte{anonymous(), sql("BEGIN"), tableMap('t'), write("row"), commit()}
	return slices.Insert(events, 2, claiming(size-uint32(len(slices.Concat(events...))), raw(ignorableEvent)))
}

func TestOffsetsNameTransactionsPast4GiB(t *testing.T) {
	const first, gib = 1000, 1 << 30
	// The second ends where the low 32 bits are zero, and the last is compressed.
	events := slices.Concat(ofSize(3*gib), ofSize(gib-first), ofSize(3*gib), ofSize(2*gib),
		[][]byte{anonymous(), compressed(sql("BEGIN"), tableMap('t'), write("row"), commit())})
	starts := []uint64{first, first + 3*gib, 4 * gib, 7 * gib, 9 * gib, 9*gib + uint64(len(slices.Concat(events[len(events)-2:]...)))}
	var want []string
	for i, start := range starts[:5] {
		want = append(want, fmt.Sprintf("binlog.000001:%d to %d", start, starts[i+1]))
	}

	for from, passed := range map[string]int{"1000": 0, "1000+": 1, "4294967296": 2, "7516192768+": 4} {
		var got []string
		cfg := Config{Start: position.Position{Done: set(t, "binlog.000001:"+from)}}
		err := read(t, cfg, dumpFrom(first, events...), func(s *Step) {
			if s.Kind == Finished {
				got = append(got, fmt.Sprint(s.GTID, " to ", s.Place.Offset))
			}
		})
		if err != nil || !slices.Equal(got, want[passed:]) {
			t.Errorf("from %s the reader gives %q and %v, want %q", from, got, err, want[passed:])
		}
	}

	scanner := NewScanner(new(dumpFrom(first, events...)), gtid.File)
	for _, start := range starts[:5] {
		if g, _, err := scanner.Transaction(); err != nil || g.Number() != start {
			t.Fatalf("the scanner gives %s and %v, want offset %d", g, err, start)
		}
	}
}

func TestASkippedTransactionIsNotLookedInto(t *testing.T) {
	const unknownEvent = 99
	events := slices.Concat([][]byte{anonymous(), sql("BEGIN"), raw(unknownEvent), commit()}, ofSize(500))
	cfg := Config{Start: position.Position{Done: set(t, "binlog.000001:1000")}}
	if err := read(t, cfg, dumpFrom(1000, events...), func(*Step) {}); err == nil {
		t.Fatal("an unknown event was no halt")
	}
	cfg.Start.Done = set(t, "binlog.000001:1000+")
	var finished int
	err := read(t, cfg, dumpFrom(1000, events...), func(s *Step) {
		if s.Kind == Finished {
			finished++
		}
	})
	if err != nil || finished != 1 {
		t.Errorf("%d transactions were read after the skip, with %v", finished, err)
	}
}
