package main

import (
	"fmt"
	"path/filepath"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

// readBinlog returns the changes of the selected tables in commit order. It
// reads the server's files with go-mysql's decoder, which binlogd does not use.
func readBinlog(t rig.T, mysql *rig.MySQLServer) []change {
	var changes []change
	var gtid string
	for _, file := range mysql.Rows(t, "SHOW BINARY LOGS") {
		path := filepath.Join(mysql.DataDir, file["Log_name"])
		must(t, "read "+path, replication.NewBinlogParser().ParseFile(path, 0, func(e *replication.BinlogEvent) error {
			start := e.Header.LogPos - e.Header.EventSize
			switch e := e.Event.(type) {
			case *replication.GTIDEvent:
				if e.GNO == 0 { // it has no GTID
					gtid = fmt.Sprintf("%s:%d", file["Log_name"], start)
					break
				}
				next, err := e.GTIDNext()
				if err != nil {
					return err
				}
				gtid = next.String()
			case *replication.MariadbGTIDEvent:
				gtid = e.GTID.String()
			case *replication.RowsEvent:
				more, err := changesOf(gtid, e)
				changes = append(changes, more...)
				return err
			}
			return nil
		}))
	}
	return changes
}

func changesOf(gtid string, e *replication.RowsEvent) ([]change, error) {
	table := string(e.Table.Table)
	if table == excluded {
		return nil, nil
	}
	var changes []change
	for i, values := range e.Rows {
		id, okID := values[0].(int64)
		n, okN := values[1].(int64)
		note, okNote := values[2].(string)
		if !okID || !okN || !okNote {
			return nil, fmt.Errorf("%s has a row of %s that the writers did not make", gtid, table)
		}
		switch r := (row{id, n, note}); {
		case e.Type() == replication.EnumRowsEventTypeInsert:
			changes = append(changes, change{gtid: gtid, table: table, op: event.Insert, after: r})
		case e.Type() == replication.EnumRowsEventTypeDelete:
			changes = append(changes, change{gtid: gtid, table: table, op: event.Delete, before: r})
		case i%2 == 0: // an update is a pair of rows
			changes = append(changes, change{gtid: gtid, table: table, op: event.Update, before: r})
		default:
			changes[len(changes)-1].after = r
		}
	}
	return changes, nil
}
