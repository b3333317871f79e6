package row_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/mysql/row"
)

func testHidden(t *testing.T, s *source) {
	s.replays(t, "indexed",
		"CREATE TABLE indexed (a VARCHAR(9), doc JSON, KEY ((UPPER(a))), KEY ((CAST(doc AS SIGNED ARRAY))), KEY ((LENGTH(a))))",
		"ALTER TABLE indexed ADD n INT UNSIGNED, ADD b VARCHAR(9) CHARSET latin1, ADD id INT PRIMARY KEY, ADD more JSON",
		"INSERT INTO indexed VALUES ('a', '[1,2]', 4000000000, 'é', 1, JSON_ARRAY(1, REPEAT('x', 99))), ('b', '[]', 0, '', 2, NULL)",
		"SET binlog_row_value_options = PARTIAL_JSON",
		"UPDATE indexed SET a = 'c', more = JSON_SET(more, '$[0]', 2)", "DELETE FROM indexed WHERE id = 2")
	s.expect(t, []string{
		"CREATE TABLE late_key (a INT, KEY ((a + 1)))", "ALTER TABLE late_key ADD id INT PRIMARY KEY", "INSERT INTO late_key VALUES (5, 1)",
	}, `"key":{"id":1},"after":{"a":5,"id":1}`)
	if s.MySQLAtLeast(8, 0, 30) {
		s.expect(t, []string{"SET sql_generate_invisible_primary_key = ON", "CREATE TABLE keyless (a INT)", "INSERT INTO keyless VALUES (5)"},
			`"key":{"my_row_id":1},"after":{"my_row_id":1,"a":5}`)
	}
}

// MySQL 5.7 reads the old format of times, and cannot create it. MariaDB wrote these files under mysql56_temporal_format=OFF, for
//
//	CREATE TABLE old_times (id INT PRIMARY KEY, t TIME, dt DATETIME, ts TIMESTAMP NULL) ENGINE=MyISAM CHARSET=latin1
func testTimesOfAnUpgradedTable(t *testing.T, s *source) {
	check(t, os.CopyFS(filepath.Join(s.DataDir, "d"), os.DirFS("testdata/oldtimes")))
	s.replays(t, "old_times", `INSERT INTO old_times VALUES (1, '-838:59:59', '0000-00-00', '0000-00-00'),
		(2, '838:59:59', '9999-12-31 23:59:59', '2038-01-19 03:14:07'), (3, '-00:00:01', '2023-02-31 01:02:03', '1970-01-01 00:00:01'),
		(4, '00:00:00', '2024-00-00', NULL), (5, '100:20:30', '0001-01-01', '2000-02-29 12:00:00')`,
		"UPDATE old_times SET id = -id", "DELETE FROM old_times WHERE id = -5")
	m, err := row.ParseTableMap(s.run(t, "DELETE FROM old_times")[0].TableMap, s.dialect)
	check(t, err)
	if !m.Columns[1].OldTemporal || !m.Columns[2].OldTemporal || !m.Columns[3].OldTemporal {
		t.Errorf("the server logged the new format: %+v", m.Columns)
	}
}

func testJSON(t *testing.T, s *source) {
	const numbers = "0, -1, 32767, -32768, 32768, CAST(65535 AS UNSIGNED), 2147483647, -2147483648, 2147483648, " +
		"CAST(4294967295 AS UNSIGNED), -9223372036854775808, 18446744073709551615, TRUE, FALSE, NULL"
	var g grid
	g.add("JSON", "'null'", "'true'", "'-7'", "'1.0'", `'""'`, "'{}'", "'[]'", `'{"bb": [{}], "a": {"": [[]]}, "ccc": "é🐋"}'`,
		"JSON_ARRAY("+numbers+")",
		`JSON_OBJECT('"\\\n', CONVERT(0x000108090A0C0D1F7F2F3C USING utf8mb4))`,
		"JSON_ARRAY(0.0, 1.50, -0.001, 100.0, CAST(5 AS DECIMAL(30,10)), "+
			"12345678901234567890123456789.012345678901234567890123456789, CAST(-7 AS DECIMAL))",
		"JSON_ARRAY(TRUNCATE(0.4, 0), ROUND(0.4), ROUND(-0.004, 2), ROUND(5, -1) + .0, 0.1 * 0, 1.0 - 1.0, -0.0, "+
			"1 / 3, 5.5 % 5.5, CEIL(-0.5) * 1.0, 000.10, .1 * .1 * .000000001)",
		"JSON_ARRAY(DATE '2024-02-29', TIME '-838:59:59', TIME '00:00:00.25', TIME '-00:00:00.25', "+
			"TIMESTAMP '9999-12-31 23:59:59.999999', CAST('0000-00-00' AS DATETIME))",
		"JSON_ARRAY(0x00FF, b'101', CAST('' AS BINARY), CAST(REPEAT('b', 57) AS BINARY), "+
			"CAST(REPEAT('b', 58) AS BINARY), CAST(REPEAT('b', 114) AS BINARY))",
		"CAST(DATE '2024-02-29' AS JSON)", "CAST(1.10 AS JSON)", "CAST(0xAB AS JSON)", "CAST(POINT(1, 2) AS JSON)")
	g.replays(t, s, "docs")

	g = grid{}
	g.add("JSON", "JSON_ARRAY("+numbers+", REPEAT('x', 70000))",
		"JSON_OBJECT('n', 70000, REPEAT('k', 300), JSON_ARRAY(REPEAT('x', 3000000)), 'small', JSON_OBJECT('a', 1))",
		"CONCAT(REPEAT('[', 99), '1', REPEAT(']', 99))")
	g.replays(t, s, "large_docs")

	s.replays(t, "from_columns",
		"CREATE TABLE from_columns (id INT, doc JSON NOT NULL, at TIMESTAMP(2) NULL, y YEAR, b BIT(9), raw BLOB, "+
			"v VARBINARY(4), f BINARY(2), x FLOAT, e ENUM('a'))",
		"INSERT INTO from_columns (id, at, y, b, raw, v, f, x, e) "+
			"VALUES (1, '2001-02-03 04:05:06.7', 2001, 257, 'a', 'b', 'c', 0.1, 'a'), (2, 0, 0, 0, '', '', '', 0, 'a')",
		"UPDATE from_columns SET doc = JSON_ARRAY(at, y, b, raw, v, f, x, e, CONCAT(v, raw), CONCAT(v, f), UNHEX('AB')) WHERE id = 1",
		"SET @b = 0xAB", "PREPARE p FROM 'INSERT INTO from_columns (id, doc) VALUES (3, JSON_ARRAY(?, @b))'", "EXECUTE p USING @b")
}

func testJSONDoubles(t *testing.T, s *source) {
	random := rand.New(rand.NewPCG(2, 2))
	numbers := []string{"0e0", "-0e0", "5e-324", "1.7976931348623157e308"}
	for exponent := -25; exponent <= 25; exponent++ {
		for _, mantissa := range []string{"1", "-1", "1.5", "9.999999999999999", "-1.2345678901234567", "1.2345678901234567"} {
			numbers = append(numbers, fmt.Sprintf("%se%d", mantissa, exponent))
		}
	}
	for range 500 {
		if f := math.Float64frombits(random.Uint64()); !math.IsNaN(f) && !math.IsInf(f, 0) {
			numbers = append(numbers, strconv.FormatFloat(f, 'e', -1, 64))
		}
	}
	for i, n := range numbers {
		numbers[i] = "JSON_ARRAY(" + n + ")"
	}
	var g grid
	g.add("JSON", numbers...)
	g.replays(t, s, "doubles")
}

const partialSetup = "SET binlog_row_value_options = PARTIAL_JSON"

func testPartialJSON(t *testing.T, s *source) {
	const doc = `'{"a": 1, "ccc": [10, 20, {"x": "long enough"}], "é": {}, "q\\"\\n\\u0001.[": 2, "": 3, "pad": "` +
		"xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx" + `"}'`
	statements := []string{"CREATE TABLE patched (id INT PRIMARY KEY, other JSON, doc JSON, n INT)", partialSetup}
	edits := []string{
		"JSON_SET(doc, '$.a', 2, '$.ccc[2].x', 'short', '$.ccc[0]', NULL)",
		"JSON_SET(doc, '$.bb', 1, '$.b', 2, '$.zzzzzzzzz', 3, '$.\"é\".k', 1.50)",
		"JSON_SET(doc, '$.new', JSON_OBJECT('k', JSON_ARRAY()), '$.new.k[0]', DATE '2020-01-01', '$.new.j', 1e0)",
		"JSON_SET(doc, '$.ccc[7]', 1, '$.ccc[last]', 2, '$.ccc[last-1]', 3, '$.ccc[last-9]', 4)",
		`JSON_REPLACE(doc, '$."q\\"\\n\\u0001.["', 5, '$.""', 6)`,
		"JSON_REMOVE(doc, '$.ccc[0]', '$.ccc[last]', '$.a', '$.ccc[0]')",
		"JSON_SET(JSON_REMOVE(doc, '$.a'), '$.a', 'back')",
		"JSON_SET(doc, '$.a[0]', 7)", "JSON_SET(doc, '$.a[1]', 7)", "JSON_SET(doc, '$[0].a', 7)", "JSON_REMOVE(doc, '$[0].a')",
		"JSON_SET(doc, '$.a[0][last]', 7)",
		"JSON_SET(doc, '$.a', 1)", "JSON_REMOVE(doc, '$.missing')", "JSON_SET(doc, '$', 1)", "JSON_SET(doc, NULL, 1)",
	}
	for id, edit := range edits {
		statements = append(statements, fmt.Sprintf("INSERT INTO patched VALUES (%d, NULL, %s, 0)", id, doc),
			fmt.Sprintf("UPDATE patched SET doc = %s, n = 1 WHERE id = %d", edit, id))
	}
	// Before images now have the gaps that updates in place leave.
	statements = append(statements, "UPDATE patched SET other = doc",
		"UPDATE patched SET doc = JSON_SET(doc, '$.ccc[1]', 0), other = JSON_REMOVE(other, '$.pad')",
		"SET binlog_row_image = MINIMAL", "UPDATE patched SET doc = JSON_REMOVE(doc, '$.missing'), n = 2")
	s.replays(t, "patched", statements...)
}

func testRandomPartialJSON(t *testing.T, s *source) {
	random := rand.New(rand.NewPCG(3, 3))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	const rows, rounds = 20, 30
	statements := []string{"CREATE TABLE churned (id INT PRIMARY KEY, doc JSON)", partialSetup, "BEGIN"}
	for id := range rows {
		statements = append(statements, fmt.Sprintf(
			`INSERT INTO churned VALUES (%d, JSON_SET('{"a": [1, [2], {"b": 3}], "b": {"a": [], "a b": {}}}', '$.pad', REPEAT('x', %d)))`,
			id, []int{900, 70000}[id/(rows-1)]))
		for range rounds {
			edit := "doc"
			for range 1 + random.IntN(4) {
				path := "$" + pick(".a", ".b", ".cc")
				for range random.IntN(3) {
					path += pick(".a", ".b", `."a b"`, "[0]", "[1]", "[2]", "[last]", "[last-1]")
				}
				if function := pick("JSON_SET", "JSON_SET", "JSON_REPLACE", "JSON_REMOVE"); function == "JSON_REMOVE" {
					edit = fmt.Sprintf("JSON_REMOVE(%s, '%s')", edit, path)
				} else {
					value := pick("1", "100000", "'s'", "2.50", "NULL", "JSON_ARRAY(1, JSON_ARRAY())", "JSON_OBJECT('a', 1, 'b', JSON_ARRAY(0))")
					edit = fmt.Sprintf("%s(%s, '%s', %s)", function, edit, path, value)
				}
			}
			// The next before image is whole, which checks this result against the server's.
			statements = append(statements, fmt.Sprintf("UPDATE churned SET doc = %s WHERE id = %d", edit, id))
		}
	}
	s.replays(t, "churned", append(statements, "COMMIT")...)

	// The server falls back to whole documents at will, so make sure that it did not here.
	events := s.run(t, partialSetup, "UPDATE churned SET doc = JSON_SET(doc, '$.z', 1)")
	if !slices.ContainsFunc(events, func(l logged) bool { return l.Partial }) {
		t.Error("the server logged no partial update")
	}
}

func testPartialJSONMinimal(t *testing.T, s *source) {
	// NOBLOB keeps JSON in the before image; only MINIMAL drops it.
	s.replays(t, "blind", "CREATE TABLE blind (id INT PRIMARY KEY, skipped JSON, doc JSON)",
		"INSERT INTO blind VALUES (1, '1', JSON_ARRAY('public', REPEAT('x', 99)))",
		partialSetup, "SET binlog_row_image = NOBLOB", "UPDATE blind SET doc = JSON_SET(doc, '$[0]', 'closed')")
	err := s.refuses(t, []string{partialSetup, "SET binlog_row_image = MINIMAL", "UPDATE blind SET doc = JSON_SET(doc, '$[0]', 'secret')"},
		`"d.blind", column "doc"`, "binlog_row_image=FULL")
	if strings.Contains(err.Error(), "secret") {
		t.Errorf("the error holds row data: %v", err)
	}
}

func testVectors(t *testing.T, s *source) {
	var g grid
	g.add("VECTOR(3)", "STRING_TO_VECTOR('[0.1, -2, 3e38]')", "STRING_TO_VECTOR('[1e-30]')")
	g.add("VARCHAR(5) CHARSET latin1", "'é'")
	g.add("VECTOR(16383)", "STRING_TO_VECTOR('[1]')")
	g.add("VARCHAR(5) CHARSET gbk", "'中'")
	g.replays(t, s, "vectors")
}
