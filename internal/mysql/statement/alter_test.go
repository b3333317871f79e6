package statement

import (
	"reflect"
	"testing"
)

func TestEffects(t *testing.T) {
	key, rows := Effects{ChangesKey: true}, Effects{BringsRows: true}
	removed := func(columns ...string) Effects { return Effects{RemovedColumns: columns} }
	for sql, want := range map[string]Effects{
		"ALTER TABLE t DROP PRIMARY KEY":                                    key,
		"ALTER TABLE t ADD PRIMARY/**/KEY (a)":                              key,
		"ALTER TABLE t ADD (a INT, b INT PRIMARY KEY)":                      key,
		"ALTER TABLE t ADD a INT /*!80000 , DROP PRIMARY KEY */":            key,
		"ALTER TABLE t DROP KEY `PRIMARY`":                                  key,
		"DROP INDEX IF EXISTS `primary` ON t":                               key,
		"ALTER TABLE t EXCHANGE -- x\n PARTITION p WITH TABLE u":            rows,
		"ALTER TABLE t WAIT 5 IMPORT TABLESPACE":                            rows,
		"ALTER TABLE t ALGORITHM = COPY, IMPORT PARTITION p TABLESPACE":     rows,
		"ALTER TABLE t CONVERT TABLE u TO PARTITION p VALUES IN (1)":        rows,
		"ALTER TABLE t DROP a, DROP COLUMN IF EXISTS `b`, ADD a INT KEY":    removed("a", "b"),
		"ALTER TABLE t CHANGE a b INT, RENAME COLUMN b TO a":                removed("a", "b"),
		"ALTER TABLE t CHANGE import tablespace INT, CHANGE a A INT":        removed("import"),
		"ALTER TABLE t COMMENT 'PRIMARY KEY', ADD `primary key` INT":        {},
		"ALTER TABLE t ADD a ENUM('x\\', DROP PRIMARY KEY', 'y')":           {},
		"ALTER TABLE t FORCE /* , IMPORT TABLESPACE */ # , DROP a":          {},
		"ALTER TABLE t CONVERT TO CHARACTER SET utf8mb4":                    {},
		"ALTER TABLE t DROP INDEX i, DROP FOREIGN KEY f, RENAME KEY a TO b": {},
		"ALTER TABLE t DROP SYSTEM VERSIONING, ALTER a DROP DEFAULT":        {},
		"ALTER TABLE t ADD FOREIGN KEY (a) REFERENCES o.primary (id)":       {},
		"DROP INDEX i ON t": {},
	} {
		if got := Parse(sql, "d", Mode{}).Targets[0].Effects; !reflect.DeepEqual(got, want) {
			t.Errorf("%s\n got %+v\nwant %+v", sql, got, want)
		}
	}
	if s := Parse("ALTER TABLE t EXCHANGE PARTITION p WITH TABLE u", "d", Mode{}); !s.Targets[1].BringsRows {
		t.Errorf("the other table of an exchange gets no rows in %+v", s)
	}
}

func TestBookkeeping(t *testing.T) {
	for sql, want := range map[string]Bookkeeping{
		"DELETE FROM percona.checksums": IsBookkeeping,
		"UPDATE t SET chunk_time = '0.1', source_crc = NULL, source_cnt = 0 WHERE db = 'a' AND tbl = 'b' AND chunk = 1":  IsBookkeeping,
		"UPDATE t SET chunk_time = 0.1, master_crc = 'f', master_cnt = f() WHERE db = 'a' AND tbl = 'b' AND chunk = '1'": NotBookkeeping,
		"REPLACE INTO t (ts, server_id, file, position, relay_master_log_file, exec_master_log_pos) VALUES (1)":          IsBookkeeping,
		"DELETE FROM my_checksums WHERE db = 'a' AND tbl = 'b'":                                                          IsBookkeeping,
		"DELETE FROM t WHERE db = 'a' AND tbl = 'b'":                                                                     LikeBookkeeping,
		"DELETE FROM checksums WHERE db = 'a' AND tbl = 'b' OR 1":                                                        NotBookkeeping,
		"INSERT INTO checksums (file, sum) VALUES ('a', 1)":                                                              NotBookkeeping,
		"UPDATE percona.checksums, t SET t.n = 1":                                                                        NotBookkeeping,
		"REPLACE INTO t (id, n) VALUES (1, 2) /*percona-toolkit src_db:d src_tbl:t*/":                                    NotBookkeeping,
	} {
		if got := Parse(sql, "d", Mode{}).Bookkeeping; got != want {
			t.Errorf("%s: got %d, want %d", sql, got, want)
		}
	}
}
