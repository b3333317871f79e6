package writer

import (
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/mysql/binlog"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/sink"
)

func TestClockHeadersGoOnChangesAloneAndAllocateNothing(t *testing.T) {
	batcher := NewBatcher(sink.Limits{}, position.Clock{Last: position.Tick{Micros: 500}})
	route := &Route{}
	step := binlog.Step{Kind: binlog.Finished, GTID: gtid.GTID{Flavour: gtid.MariaDB, Origin: "0"}}
	var batch *Batch
	fill := func() {
		for _, micros := range []int64{400, 500} {
			step.GTID.Seq++
			batcher.Begin(position.Witness{GTID: step.GTID})
			change := Event{Route: route, ID: position.ID{GTID: step.GTID}, Time: time.UnixMicro(micros)}
			batcher.Add(&change, nil)
			batcher.Add(&change, nil)
			batcher.AddStep(&step)
			batcher.Add(&Event{Kind: Read, Route: route}, nil)
		}
		batch = batcher.Take(batch)
	}
	fill() // two batches take turns, and AllocsPerRun warms up only one
	if n := testing.AllocsPerRun(10, fill); n > 0 {
		t.Errorf("a batch takes %v allocations", n)
	}
	messages := batch.appendMessages(nil)
	for i, want := range []string{"500", "500", "", "", "", ""} {
		if got := messages[i].Clock; got != want {
			t.Errorf("message %d has the clock %q, want %q", i, got, want)
		}
	}
}
