package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

// definitions measures what it costs when the source logs no row metadata.
func definitions(t rig.T, rounds int) []table {
	s := startServers(t)
	// A first start reads the whole catalogue, so the many tables come last.
	return []table{s.withoutMetadata(t, rounds), s.firstStart(t, rounds)}
}

func (s *servers) logMetadata(t rig.T, level string) {
	s.mysql.Exec(t, "SET GLOBAL binlog_row_metadata = "+level)
}

// withoutMetadata drains each workload as it is logged with and without metadata. The two take turns.
func (s *servers) withoutMetadata(t rig.T, rounds int) table {
	result := table{
		caption: fmt.Sprintf("Rows a second from a backlog, by binlog_row_metadata. Medians of %d runs; %s.", rounds, s.versions(t)),
		header:  []string{"workload", "FULL", "MINIMAL", "of FULL"},
	}
	for _, w := range []workload{headline(), oneRowTransactions(), manyTables()} {
		s.logMetadata(t, "FULL")
		full := s.write(t, w)
		s.logMetadata(t, "MINIMAL")
		minimal := s.write(t, w)
		var with, without []drainResult
		unused := []*nats.Msg{}
		for range rounds {
			with = append(with, s.drainWithBinlogd(t, full, &unused))
			without = append(without, s.drainWithBinlogd(t, minimal, &unused))
		}
		t.Logf("%s: %v %v", w.name, with, without)
		result.add(w.name, perSecond(medians(with).rate), perSecond(medians(without).rate), percent(medians(without).rate/medians(with).rate))
		s.mysql.Unlogged(t, "DROP DATABASE "+full.db, "DROP DATABASE "+minimal.db)
	}
	return result
}

// firstStart times new environments on a server with many tables, from the launch to the first event.
func (s *servers) firstStart(t rig.T, rounds int) table {
	const tables = 10_000
	s.logMetadata(t, "MINIMAL")
	db := s.name("db")
	statements := []string{
		"CREATE DATABASE " + db, "USE " + db, "SET GLOBAL innodb_flush_log_at_trx_commit = 0, GLOBAL innodb_file_per_table = OFF",
	}
	for i := range tables {
		// Equal definitions would share their memory.
		const create = "CREATE TABLE orders%[1]d (own%[1]d INT UNSIGNED, KEY (customer, placed), %[2]s"
		statements = append(statements, fmt.Sprintf(create, i, mixedColumns[1:]))
	}
	s.mysql.Unlogged(t, append(statements, "SET GLOBAL innodb_flush_log_at_trx_commit = 1, GLOBAL innodb_file_per_table = ON")...)
	s.settle(t)

	var waits []time.Duration
	var peaks []int64
	for round := range rounds {
		s.mysql.Unlogged(t, "FLUSH TABLES")
		s.trial(t, func(t rig.T, env string) {
			replica := s.binlogd(t, env, db, nil)
			began := time.Now()
			replica.Start(t)
			replica.Await(t, api.Streaming)
			last := fmt.Sprint("orders", tables-1)
			s.mysql.Exec(t, fmt.Sprintf("INSERT INTO %s.%s (id) VALUES (%d)", db, last, round))
			waits = append(waits, s.await(t, env, db, last, replica.Process).Sub(began))
			peaks = append(peaks, peakMemory(t, replica.PID()))
			s.mustHold(t, env, 1)
		})
	}
	t.Logf("first start: %v %v", waits, peaks)
	result := table{
		caption: fmt.Sprintf("A first start, with differing tables of 11 columns. The median time and the highest peak of %d runs.", rounds),
		header:  []string{"tables", "to the first event", "peak resident memory"},
	}
	result.add(perSecond(tables), fmt.Sprintf("%.1f s", median(waits).Seconds()), megabytes(slices.Max(peaks)))
	return result
}
