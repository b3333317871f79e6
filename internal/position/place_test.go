package position_test

import (
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/position"
)

func TestIDsWithoutGTIDsKeepTheirText(t *testing.T) {
	place := position.Place{Server: uuid, File: "db 1.bin.000042", Created: 1798580000}
	id := position.ID{GTID: gtid.LogFile{Base: "db 1.bin", Number: 42}.Transaction(1234), Table: "shop.orders", N: 2, Stamp: place.Stamp()}
	const text = "1g82b99kwvked@db%201%2Ebin.000042:1234/shop.orders/2"
	if parsed, err := position.ParseID(text); err != nil || parsed != id || id.String() != text {
		t.Errorf("wrote %s and read %+v with %v, want %s", id, parsed, err, text)
	}
}

func TestThePlaceOfAPositionByFileNeverGoesBack(t *testing.T) {
	at := func(file string, offset uint64) position.Place {
		return position.Place{Server: uuid, File: file, Created: 1, Offset: offset}
	}
	newest := at("binlog.000003", 500)
	pos := position.Position{Done: at("binlog.000002", 900).Before()}
	pos.Reach(newest)
	pos.Reach(at("binlog.000002", 0))
	pos.Reach(position.Place{Server: uuid, File: "binlog.000004"}) // its head is not read yet
	if pos.Place != newest || pos.Done.String() != "binlog.000003:500" {
		t.Errorf("the position is %s at %+v", pos.Done, pos.Place)
	}
}

func TestAfterAMoveToAnotherHistoryAllIsNew(t *testing.T) {
	committed := time.UnixMicro(1000)
	var pos position.Position
	for seq := uint64(1); seq <= 3; seq++ {
		pos.Clock.Published(pos.Clock.Next(txn(seq), committed))
		pos.Finish(txn(seq))
	}
	for unrelated, want := range map[bool]int64{false: 1000, true: 1001} {
		moved := pos.MovedTo(position.Target{Unrelated: unrelated})
		if tick := moved.Clock.Next(txn(1), committed); tick.Micros != want {
			t.Errorf("with Unrelated %t the tick is %d, want %d", unrelated, tick.Micros, want)
		}
	}
}
