package rig

import (
	"fmt"
	"strconv"
)

// Place is a point in a server's binlog.
type Place struct {
	File   string `json:"file"`
	Offset int    `json:"pos"`
	GTIDs  string `json:"gtids"`
}

// End returns the end of the binlog.
func (s *MySQLServer) End(t T) Place {
	t.Helper()
	query := "SHOW MASTER STATUS"
	if s.MySQLAtLeast(8, 2) {
		query = "SHOW BINARY LOG STATUS"
	}
	status := s.Rows(t, query)[0]
	offset, err := strconv.Atoi(status["Position"])
	must(t, query, err)
	return Place{File: status["File"], Offset: offset, GTIDs: s.GTIDs(t)}
}

// Position returns the end of the binlog as source.start takes it: the GTIDs, or without them the file and offset.
func (s *MySQLServer) Position(t T) string {
	t.Helper()
	if s.HasGTIDs(t) {
		return s.GTIDs(t)
	}
	end := s.End(t)
	return fmt.Sprintf("%s:%d", end.File, end.Offset)
}

// Rotate begins a new binlog file and returns its start. Afterwards the server adds no event of its own to that file.
func (s *MySQLServer) Rotate(t T) Place {
	t.Helper()
	start := Place{File: s.flushBinlog(t), Offset: 4, GTIDs: s.GTIDs(t)}
	if s.MariaDB {
		s.await(t, "log its checkpoint", func() error { return s.findCheckpoint(t) })
	}
	return start
}

// flushBinlog begins a new binlog file and returns its name.
func (s *MySQLServer) flushBinlog(t T) string {
	t.Helper()
	s.Unlogged(t, "FLUSH BINARY LOGS")
	return s.End(t).File
}

// findCheckpoint looks for the event by which MariaDB notes that recovery needs no file before the present one.
// A background thread logs it some time after a rotation, and so between any two transactions.
func (s *MySQLServer) findCheckpoint(t T) error {
	t.Helper()
	file := s.End(t).File
	// This is tried again if it fails, as it does on an event that is half written.
	events, err := s.rows(t.Context(), "SHOW BINLOG EVENTS IN ?", file)
	if err != nil {
		return err
	}
	for _, e := range events {
		if e["Event_type"] == "Binlog_checkpoint" && e["Info"] == file {
			return nil
		}
	}
	return fmt.Errorf("%s has none that names it", file)
}

// BinlogEvents lists all that the server has logged so far, file by file. It
// closes the present file first, since the server fails to list an event that
// another session has half written.
func (s *MySQLServer) BinlogEvents(t T) [][]map[string]string {
	t.Helper()
	open := s.flushBinlog(t)
	var events [][]map[string]string
	for _, file := range s.Rows(t, "SHOW BINARY LOGS") {
		if file["Log_name"] == open {
			break
		}
		events = append(events, s.Rows(t, "SHOW BINLOG EVENTS IN ?", file["Log_name"]))
	}
	return events
}
