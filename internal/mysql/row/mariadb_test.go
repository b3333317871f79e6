package row_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/mysql/row"
)

func testCompressed(t *testing.T, s *source) {
	var g grid
	values := []string{"''", "'short é'", "REPEAT('é', 120)", "REPEAT('abc', 30000)"}
	// The header byte counts towards the length that decides the prefix's size.
	for _, sqlType := range []string{
		"VARCHAR(254) COMPRESSED CHARSET latin1", "VARCHAR(255) COMPRESSED CHARSET latin1", "VARCHAR(2000) COMPRESSED",
		"TINYTEXT COMPRESSED", "MEDIUMTEXT COMPRESSED CHARSET utf16", "VARBINARY(500) COMPRESSED", "LONGBLOB COMPRESSED",
		"VARCHAR(9) CHARSET gbk",
	} {
		g.add(sqlType, values...)
	}
	g.replays(t, s, "compressed")
	s.replays(t, "wrapped", "SET column_compression_zlib_wrap = ON",
		"CREATE TABLE wrapped (id INT, a TEXT COMPRESSED CHARSET latin1, b BLOB COMPRESSED)",
		"INSERT INTO wrapped VALUES (1, REPEAT('é', 300), REPEAT('b', 200))")
	s.replays(t, "unwrapped", "CREATE TABLE unwrapped LIKE wrapped",
		"INSERT INTO unwrapped VALUES (1, REPEAT('é', 300), REPEAT('b', 200)), (2, 'a', '')")
}

func testMariaDBTypes(t *testing.T, s *source) {
	var g grid
	g.add("INET6", "'2001:db8::'", "'::'")
	g.add("JSON", `'{"a":  1.0}'`)
	if s.dialect.Charsets[2304] != "" { // from 10.10 on
		g.add("UUID", "'123e4567-e89b-12d3-a456-426614174000'", "'00000000-0000-0000-0000-000000000000'",
			"'f47ac10b-58cc-4372-a567-0e02b2c3d400'")
		g.add("INET4", "'192.0.2.0'")
		g.add("VARCHAR(5) COLLATE utf16_uca1400_ai_ci", "'é'")
	}
	g.replays(t, s, "own")
}

func testUniqueHashes(t *testing.T, s *source) {
	s.replays(t, "hashed", "CREATE TABLE hashed (id INT PRIMARY KEY, a TEXT UNIQUE, DB_ROW_HASH_1 INT, b BLOB UNIQUE)",
		"ALTER TABLE hashed ADD later BIGINT UNSIGNED",
		"INSERT INTO hashed VALUES (1, 'a', 5, 'b', 6), (2, NULL, NULL, NULL, NULL)", "UPDATE hashed SET a = 'c' WHERE id = 1")
	s.expect(t, []string{"CREATE TABLE only_hashed (a TEXT NOT NULL UNIQUE)", "INSERT INTO only_hashed VALUES ('a')"}, `"after":{"a":"a"}`)
}

// testVersioning reads a versioned table by its table map alone, which gives it as it is stored, history included.
// test/definitions has what its definition makes of that.
func testVersioning(t *testing.T, s *source) {
	s.SkipWithoutMetadata(t)
	events := s.events(t, "CREATE TABLE versioned (id INT PRIMARY KEY, a TEXT UNIQUE) WITH SYSTEM VERSIONING",
		"SET timestamp = 100", "INSERT INTO versioned VALUES (1, 'a')",
		"SET timestamp = 200", "UPDATE versioned SET a = 'b'",
		"SET timestamp = 300", "DELETE FROM versioned")
	replayed := map[string]string{}
	for _, e := range events {
		delete(replayed, string(e.Before["row_end"]))
		replayed[string(e.Key["row_end"])] = string(e.After["a"]) + string(e.After["row_start"])
		if strings.Contains(e.text, "DB_ROW_HASH") {
			t.Errorf("a hidden column shows: %s", e.text)
		}
	}
	history := s.Rows(t, "SELECT a, row_start, row_end FROM d.versioned FOR SYSTEM_TIME ALL")
	if len(history) != 2 || len(replayed) != 2 {
		t.Fatalf("SELECT gives %v and replaying %v", history, replayed)
	}
	for _, h := range history {
		got := replayed[encode(t, "timestamp", h["row_end"])]
		want := encode(t, "text", h["a"]) + encode(t, "timestamp", h["row_start"])
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func testOldTimes(t *testing.T, s *source) {
	s.Exec(t, "SET GLOBAL mysql56_temporal_format = OFF")
	defer s.Exec(t, "SET GLOBAL mysql56_temporal_format = ON")
	timesGrid().replays(t, s, "old_times")

	// The table map alone is not enough, even with all its metadata.
	tableMap := s.run(t, "INSERT INTO old_times (id) VALUES (1000)")[0].TableMap
	m, err := row.ParseTableMap(tableMap, s.dialect)
	check(t, err)
	_, err = m.Bind(row.Definition{Columns: make([]row.ColumnDefinition, len(m.Columns))})
	if !errors.Is(err, row.ErrNoScale) || !strings.Contains(err.Error(), "ALTER TABLE ... FORCE") {
		t.Errorf("got %v, want ErrNoScale with its remedy", err)
	}
}

// MySQL fails such an INSERT. MariaDB logs an event that does not show how many rows it stands for.
func testRowsWithoutColumns(t *testing.T, s *source) {
	_ = s.refuses(t, []string{"CREATE TABLE defaults (id INT PRIMARY KEY DEFAULT 3)", "SET binlog_row_image = MINIMAL",
		"INSERT INTO defaults VALUES ()"},
		`"d.defaults"`, "binlog_row_image=FULL")
}
