package record

import (
	"maps"
	"testing"

	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/position"
)

func TestSkipsAreStoredExactlyAndCompactly(t *testing.T) {
	for flavour, nth := range map[string]func(i uint64) gtid.GTID{
		"MySQL": func(i uint64) gtid.GTID {
			return gtid.GTID{Flavour: gtid.MySQL, Origin: "3e11fa47-71ca-11e1-9e33-c80aa9429562" + []string{"", ":job"}[i%2], Seq: 1 + i*7}
		},
		"MariaDB": func(i uint64) gtid.GTID {
			return gtid.GTID{Flavour: gtid.MariaDB, Origin: []string{"0", "1"}[i%2], Server: uint32(i % 3), Seq: 1 + i*7}
		},
		"file": func(i uint64) gtid.GTID {
			return gtid.LogFile{Base: "binlog", Number: 1 + i/1000}.Transaction(4 + i%1000*1_000_000)
		},
	} {
		skips := Skips{}
		for i := range uint64(10_000) {
			skips[nth(i)] = i%100 == 0
		}
		data := Encode(Record{Skips: skips})
		got, err := Decode[Record](data)
		if err != nil || !maps.Equal(got.Skips, skips) || len(data) > 100<<10 {
			t.Errorf("%s: %d bytes hold %d transactions, or other ones: %v", flavour, len(data), len(got.Skips), err)
		}
	}
}

func TestSkipsLastUntilTheyArePassedOrThePositionIsSet(t *testing.T) {
	nth := func(seq uint64) gtid.GTID { return gtid.GTID{Flavour: gtid.MariaDB, Origin: "0", Server: 1, Seq: seq} }
	r := Record{Position: &position.Position{}}
	expect := func(after string, want Skips) {
		t.Helper()
		r.ForgetSkipped()
		if !maps.Equal(r.Skips, want) || r.Control.Move.Later != nil {
			t.Errorf("after %s the record lists %v and %v, want only %v", after, r.Skips, r.Control.Move.Later, want)
		}
	}
	first := Control{Rev: 1, Move: &Move{Rev: 1, Skip: new(nth(1)), Later: Skips{nth(3): false, nth(7): true}}}
	r.ApplyOrders(first)
	expect("an order", Skips{nth(3): false, nth(7): true})

	r.Position.Finish(nth(3))
	r.ApplyOrders(first)
	expect("a restart", Skips{nth(7): true})
	first.Lighten(r.Control)
	if first.Move.Later != nil {
		t.Error("the next order would store the list in etcd again")
	}

	r.ApplyOrders(Control{Rev: 2, Move: &Move{Rev: 2, Skip: new(nth(4)), Later: Skips{nth(5): true, nth(7): false}}})
	expect("an order for another cause", Skips{nth(5): true, nth(7): true})

	r.ApplyOrders(Control{Rev: 3, Move: &Move{Rev: 3}})
	expect("a position is set", nil)
}
