package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/binlogd/binlogd/internal/testbed/rig"
)

// stall is long enough for every buffer to fill, and too short for the run to end and free them.
const stall = 2 * time.Second

// memory measures binlogd's peak while it publishes one large transaction to a NATS that stalls midway.
func memory(t rig.T, rounds int) []table {
	s := startServers(t)
	result := table{
		caption: fmt.Sprintf("Peak resident memory for one transaction, with NATS frozen for %v after its first rows. "+
			"The highest of %d run(s).", stall, rounds),
		header: []string{"rows", "plain", "compressed"},
	}
	for _, rows := range []int{maxNumber / 10, maxNumber} {
		cells := []string{perSecond(float64(rows))}
		for _, compressed := range []string{"OFF", "ON"} {
			b := s.write(t, inTransactionsOf("", rows, rows), "SET binlog_transaction_compression = "+compressed)
			var peaks []int64
			for range rounds {
				s.trial(t, func(t rig.T, env string) {
					replica := s.binlogd(t, env, b.db, rig.Settings{"source.start": b.start()})
					replica.Launch(t)
					s.await(t, env, b.db, "orders", replica.Process)
					s.nats.Nodes[0].Freeze(t)
					time.Sleep(stall)
					s.nats.Nodes[0].Thaw(t)
					if thawed := time.Now(); s.await(t, env, b.db, "closing", replica.Process).Before(thawed) {
						t.Fatalf("all %d rows were stored before NATS stalled", rows)
					}
					s.mustHold(t, env, b.events+2)
					peaks = append(peaks, peakMemory(t, replica.PID()))
				})
			}
			cells = append(cells, megabytes(slices.Max(peaks)))
		}
		result.add(cells...)
	}
	return []table{result}
}
