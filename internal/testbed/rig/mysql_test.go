package rig_test

import (
	"testing"

	"github.com/binlogd/binlogd/internal/testbed/rig"
)

func TestMySQLReplicaIsPromotedAndSurvivesAKill(t *testing.T) {
	t.Parallel()
	primary, replica := rig.MySQL(t), rig.MySQL(t)
	if got := primary.GTIDs(t); got != "" {
		t.Errorf("a new server has executed %q", got)
	}
	replica.Follow(t, primary.Addr)
	primary.Exec(t, "CREATE DATABASE d", "USE d", "CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t VALUES (1)")
	replica.CatchUp(t, primary)
	replica.Promote(t)
	replica.Exec(t, "INSERT INTO d.t VALUES (2)")
	replica.Kill(t)
	replica.Start(t)
	if got := replica.Value(t, "SELECT GROUP_CONCAT(id ORDER BY id) FROM d.t"); got != "1,2" {
		t.Errorf("the promoted server has rows %s, want 1,2", got)
	}
}

func TestMySQLAsInstalledIsFollowedByFile(t *testing.T) {
	t.Parallel()
	primary, replica := rig.AsInstalled.MySQL(t), rig.AsInstalled.MySQL(t)
	if gtids, metadata := primary.HasGTIDs(t), primary.HasMetadata(t); gtids != primary.MariaDB || metadata {
		t.Errorf("GTIDs: %t, and row metadata: %t; want the server's own defaults", gtids, metadata)
	}
	replica.FollowByFile(t, primary.Addr)
	primary.Exec(t, "CREATE DATABASE d", "CREATE TABLE d.t (id INT PRIMARY KEY)", "INSERT INTO d.t VALUES (1)")
	replica.CatchUp(t, primary)
	if got := replica.Value(t, "SELECT COUNT(*) FROM d.t"); got != "1" {
		t.Errorf("the replica has %s rows, want 1", got)
	}
}
