package test

import (
	"slices"
	"testing"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

// checksumRun has the form of what pt-table-checksum 3.2.1 sends for the ledger of db, with table as its --replicate.
func checksumRun(table, db string) []string {
	return []string{
		"CREATE TABLE IF NOT EXISTS " + table + " (db CHAR(64) NOT NULL, tbl CHAR(64) NOT NULL, chunk INT NOT NULL, chunk_time FLOAT, " +
			"chunk_index VARCHAR(200), lower_boundary TEXT, upper_boundary TEXT, this_crc CHAR(40) NOT NULL, this_cnt INT NOT NULL, " +
			"master_crc CHAR(40), master_cnt INT, ts TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP, PRIMARY KEY (db, tbl, chunk))",
		"/*!50108 SET @@binlog_format := 'STATEMENT'*/", "USE " + db,
		"DELETE FROM " + table + " WHERE db = '" + db + "' AND tbl = 'ledger'",
		"REPLACE INTO " + table + " (db, tbl, chunk, chunk_index, lower_boundary, upper_boundary, this_cnt, this_crc) " +
			"SELECT '" + db + "', 'ledger', '1', NULL, NULL, NULL, COUNT(*) AS cnt, " +
			"COALESCE(LOWER(CONV(BIT_XOR(CAST(CRC32(CONCAT_WS('#', `note`)) AS UNSIGNED)), 10, 16)), 0) AS crc " +
			"FROM `" + db + "`.`ledger` /*checksum table*/",
		"UPDATE " + table + " SET chunk_time = '0.004521', master_crc = '4a3b', master_cnt = '3' " +
			"WHERE db = '" + db + "' AND tbl = 'ledger' AND chunk = '1'",
		"SET binlog_format = ROW",
	}
}

func TestAToolsBookkeepingIsNotTheUsersData(t *testing.T) {
	t.Parallel()
	f := shared.withMySQL(rig.MySQL(t)).newFixture(t, "checksum").steady()
	f.mysql.Exec(t, "CREATE DATABASE percona", "CREATE DATABASE dba")
	f.Settings["tables.include"], f.Settings["tables.exclude"] = "", "dba.results"
	r := f.Start(t, "a")
	naming := f.sibling(t, "naming").steady().Start(t, "a", rig.Settings{"tables.include": "percona.checksums"})
	r.Await(t, api.Streaming)
	naming.Await(t, api.Streaming)

	f.mysql.Exec(t, slices.Concat(
		checksumRun("`percona`.`checksums`", f.db), checksumRun("`dba`.`checksums`", f.db), checksumRun("`dba`.`results`", f.db))...)
	f.mysql.Exec(t, "UPDATE percona.checksums SET this_cnt = 7")
	f.stream.AwaitLast(t, "percona", "checksums", "update", func(event.Event) bool { return true })
	if s := r.Status(t); s.State != api.Streaming || !slices.Equal(s.Warnings, []string{api.NoStandby}) || failures(t, r) != 0 {
		t.Errorf("after the checksums the status is %+v", s)
	}
	awaitHalt(t, naming, "percona.checksums was logged as a statement.*tables.exclude")

	// An application's table could have this name and these columns.
	f.mysql.Exec(t, "CREATE TABLE dba.grants (db CHAR(9), tbl CHAR(9))", "SET binlog_format = STATEMENT",
		"DELETE FROM dba.grants WHERE db = 'a' AND tbl = 'b'")
	awaitHalt(t, r, "dba.grants was logged as a statement")
}
