package rig

import (
	"fmt"
	"strings"
)

// Worded rewrites a statement or a name about replication from the syntax of MySQL 8.4 to the one that s knows.
// Only REPLICA and SOURCE in capitals, and Replica_ and Source_, are replaced.
func (s *MySQLServer) Worded(text string) string {
	if s.MySQLAtLeast(8, 0, 23) {
		return text
	}
	return strings.NewReplacer("REPLICATION SOURCE", "MASTER", "REPLICATION", "REPLICATION", "REPLICAS", "SLAVE HOSTS",
		"REPLICA", "SLAVE", "SOURCE", "MASTER", "Replica_", "Slave_", "Source_", "Master_").Replace(text)
}

// StopReplication stops the replica s from receiving and applying.
func (s *MySQLServer) StopReplication(t T) {
	t.Helper()
	s.Exec(t, s.Worded("STOP REPLICA"))
}

// StartReplication undoes StopReplication. Unlike START REPLICA, it returns only once the source is connected.
func (s *MySQLServer) StartReplication(t T) {
	t.Helper()
	s.Exec(t, s.Worded("START REPLICA"))
	running := s.Worded("Replica_IO_Running")
	s.await(t, "connect to its source", func() error {
		if status := s.Rows(t, s.Worded("SHOW REPLICA STATUS"))[0]; status[running] != "Yes" {
			return fmt.Errorf("its receiver is in state %q: %s", status[running], status["Last_IO_Error"])
		}
		return nil
	})
}

// Follow makes s a read-only replica of the server at addr, which may be behind a proxy. It follows by GTID if s
// has them, and otherwise as FollowByFile does. It returns once the two are connected.
func (s *MySQLServer) Follow(t T, addr string) {
	t.Helper()
	switch {
	case s.MariaDB:
		s.follow(t, addr, "MASTER_USE_GTID=current_pos")
	case s.HasGTIDs(t):
		s.follow(t, addr, "SOURCE_AUTO_POSITION=1")
	default:
		s.FollowByFile(t, addr)
	}
}

// FollowByFile is Follow by file and offset, from the start of the binlog at addr.
func (s *MySQLServer) FollowByFile(t T, addr string) {
	t.Helper()
	if s.MariaDB {
		s.follow(t, addr, "MASTER_USE_GTID=no")
	} else {
		s.follow(t, addr, "SOURCE_AUTO_POSITION=0")
	}
}

func (s *MySQLServer) follow(t T, addr, how string) {
	t.Helper()
	change := "CHANGE REPLICATION SOURCE TO SOURCE_HOST='127.0.0.1', SOURCE_PORT=%s, SOURCE_USER='%s', SOURCE_PASSWORD='%s', " +
		"SOURCE_CONNECT_RETRY=1, " + how
	if s.MySQLAtLeast(8) {
		change += ", GET_SOURCE_PUBLIC_KEY=1"
	}
	s.StopReplication(t)
	s.Exec(t, "SET GLOBAL read_only = ON", fmt.Sprintf(s.Worded(change), port(addr), User, Password))
	s.StartReplication(t)
}

// CatchUp waits until the replica s has everything that source has now.
func (s *MySQLServer) CatchUp(t T, source *MySQLServer) {
	t.Helper()
	if !s.HasGTIDs(t) || !source.HasGTIDs(t) {
		s.catchUpByFile(t, source)
		return
	}
	query := "SELECT WAIT_FOR_EXECUTED_GTID_SET(?, 1)"
	if s.MariaDB {
		query = "SELECT MASTER_GTID_WAIT(?, 1)"
	}
	want := source.GTIDs(t)
	s.await(t, "catch up", func() error {
		if s.Value(t, query, want) != "0" {
			return fmt.Errorf("it has %q of %q", s.GTIDs(t), want)
		}
		return nil
	})
}

func (s *MySQLServer) catchUpByFile(t T, source *MySQLServer) {
	t.Helper()
	query := "SELECT COALESCE(MASTER_POS_WAIT(?, ?, 1), -1)"
	if s.MySQLAtLeast(8, 0, 26) {
		query = "SELECT COALESCE(SOURCE_POS_WAIT(?, ?, 1), -1)"
	}
	want := source.End(t)
	s.await(t, "catch up", func() error {
		if s.Value(t, query, want.File, want.Offset) == "-1" {
			return fmt.Errorf("it has not reached %s:%d: %v", want.File, want.Offset, s.Rows(t, s.Worded("SHOW REPLICA STATUS")))
		}
		return nil
	})
}

// Promote makes the replica s a writable server that follows nobody. It does not catch up first.
func (s *MySQLServer) Promote(t T) {
	t.Helper()
	s.StopReplication(t)
	s.Exec(t, s.Worded("RESET REPLICA ALL"), "SET GLOBAL read_only = OFF")
}
