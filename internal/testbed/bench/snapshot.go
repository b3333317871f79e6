package main

import (
	"fmt"

	"github.com/nats-io/nats.go"

	"github.com/binlogd/binlogd/internal/testbed/rig"
)

// snapshot reads the headline workload's table, and compares that with streaming the same rows.
func snapshot(t rig.T, rounds int) []table {
	s, jvm := startServers(t), startDebezium(t)
	b := s.write(t, headline())
	s.snapshotWithDebezium(t, b, jvm) // warms it up
	var streaming, own, debezium []float64
	var messages []*nats.Msg
	for range rounds {
		rate, _ := s.snapshotWithBinlogd(t, b)
		own = append(own, rate)
		streaming = append(streaming, s.drainWithBinlogd(t, b, &messages).rate)
		debezium = append(debezium, s.snapshotWithDebezium(t, b, jvm))
	}
	t.Logf("snapshot %.0f, streaming %.0f, Debezium %.0f", own, streaming, debezium)
	rates := table{
		caption: fmt.Sprintf("Rows a second. Medians of %d runs; %s.", rounds, s.versions(t)),
		header:  []string{"snapshot", "streaming", "of streaming", "Debezium's initial snapshot", "× Debezium"},
	}
	rates.add(perSecond(median(own)), perSecond(median(streaming)), percent(median(own)/median(streaming)),
		perSecond(median(debezium)), times(median(own)/median(debezium)))

	peaks := table{caption: "Peak resident memory of one snapshot.", header: []string{"rows", "memory"}}
	for _, rows := range []int{maxNumber / 10, maxNumber} {
		_, peak := s.snapshotWithBinlogd(t, s.write(t, inTransactionsOf("", rows, rows), "SET sql_log_bin = 0"))
		peaks.add(perSecond(float64(rows)), megabytes(peak))
	}
	return []table{rates, peaks}
}

// snapshotRate returns the rows a second from the snapshot's first row to its last, by the stream's clock.
func (s *servers) snapshotRate(t rig.T, env string, b backlog, reader *rig.Process) float64 {
	// Tables are read in the order of their names.
	end := s.await(t, env, b.db, "trailer", reader)
	s.mustHold(t, env, b.events+3)
	return float64(b.events) / end.Sub(s.await(t, env, b.db, "opening", reader)).Seconds()
}

func (s *servers) addLastTable(t rig.T, b backlog) {
	s.mysql.Unlogged(t, "USE "+b.db, "CREATE TABLE IF NOT EXISTS trailer LIKE opening", "REPLACE INTO trailer VALUES (1)")
}

func (s *servers) snapshotWithBinlogd(t rig.T, b backlog) (rate float64, peak int64) {
	s.addLastTable(t, b)
	s.trial(t, func(t rig.T, env string) {
		replica := s.binlogd(t, env, b.db, rig.Settings{"source.start": "snapshot"})
		replica.Launch(t)
		rate = s.snapshotRate(t, env, b, replica.Process)
		peak = peakMemory(t, replica.PID())
	})
	return rate, peak
}

func (s *servers) snapshotWithDebezium(t rig.T, b backlog, jvm *rig.DebeziumJVM) (rate float64) {
	s.addLastTable(t, b)
	s.trial(t, func(t rig.T, env string) {
		s.createStream(t, env)
		settings := debeziumTuning(b.db)
		settings["table.include.list"] = fmt.Sprintf(`%[1]s\.closing,%[1]s\.opening,%[1]s\.orders,%[1]s\.trailer`, b.db) // in this order
		jvm.StartEngine(t, s.mysql, nil, s.natsURL, env, settings)
		rate = s.snapshotRate(t, env, b, jvm.Process)
		jvm.StopEngine(t)
	})
	return rate
}
