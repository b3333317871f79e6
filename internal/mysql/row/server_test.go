package row_test

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/mysql/row"
)

// TestAgainstServer runs what the server under test can do. The recordings in
// testdata bring the other servers' events to every run.
func TestAgainstServer(t *testing.T) {
	s := newSource(t)
	run := func(name string, f func(*testing.T, *source)) { t.Run(name, func(t *testing.T) { f(t, s) }) }
	run("orders", testOrders)
	run("integers", testIntegers)
	run("decimals", testDecimals)
	run("floats", testFloats)
	run("times", testTimes)
	run("strings", testStrings)
	run("charsets", testCharsets)
	run("labels", testLabels)
	run("spatial", testSpatial)
	run("generated", testGenerated)
	run("keys", testKeys)
	run("images", testImages)
	run("wide", testWide)
	run("no names", testNoNames)
	if s.MariaDB {
		run("compressed", testCompressed)
		run("own types", testMariaDBTypes)
		run("unique hashes", testUniqueHashes)
		run("versioning", testVersioning)
		run("old times", testOldTimes)
		run("rows without columns", testRowsWithoutColumns)
	} else {
		run("json", testJSON)
		run("json doubles", testJSONDoubles)
	}
	if s.Is57() {
		run("old times", testTimesOfAnUpgradedTable)
	}
	if s.MySQLAtLeast(8) {
		run("hidden", testHidden)
		run("partial json", testPartialJSON)
		run("random partial json", testRandomPartialJSON)
		run("partial json without the old document", testPartialJSONMinimal)
	}
	if strings.HasPrefix(s.version, "9.") {
		run("vectors", testVectors)
	}
	s.record(t)
}

// grid is a table to be filled column by column. Short columns are padded with NULL.
type grid struct {
	types  []string
	values [][]string
}

func (g *grid) add(sqlType string, values ...string) {
	g.types = append(g.types, sqlType)
	g.values = append(g.values, values)
}

// replays inserts the rows, moves them and deletes one.
func (g *grid) replays(t *testing.T, s *source, table string) {
	t.Helper()
	create := "CREATE TABLE " + table + " (id INT PRIMARY KEY"
	height := 0
	for i, sqlType := range g.types {
		create += fmt.Sprintf(", c%d %s", i, sqlType)
		height = max(height, len(g.values[i]))
	}
	var rows []string
	for id := range height + 2 {
		values := []string{fmt.Sprint(id)}
		for _, column := range g.values {
			if id < len(column) {
				values = append(values, column[id])
			} else {
				values = append(values, "NULL")
			}
		}
		rows = append(rows, "("+strings.Join(values, ",")+")")
	}
	s.replays(t, table, create+")", "INSERT INTO "+table+" VALUES "+strings.Join(rows, ","),
		"UPDATE "+table+" SET id = -1 - id", "DELETE FROM "+table+" ORDER BY id LIMIT 1")
}

func testOrders(t *testing.T, s *source) {
	doc := `{"tags":["gift","fragile"],"weight":1.25}`
	if s.MariaDB {
		doc = `"{\"tags\": [\"gift\", \"fragile\"], \"weight\": 1.25}"`
	}
	s.expect(t, []string{
		`CREATE TABLE orders (id BIGINT PRIMARY KEY, customer INT UNSIGNED, total DECIMAL(12,2), status ENUM('new','paid'), city VARCHAR(40),
			note TEXT, attrs JSON, rating DOUBLE, placed DATETIME(3), seen TIMESTAMP(6) NULL)`,
		"SET time_zone = '+08:00'",
		`INSERT INTO orders VALUES (9007199254740993, 4000000000, 19.9, 'paid', '浙江省杭州市西湖区',
			'Leave it with the "concierge", please; the bell has not worked since Monday.',
			'{"tags": ["gift", "fragile"], "weight": 1.25}', 4.7, '2026-12-25 16:56:49.12', '2026-12-26 00:56:49.5')`,
	}, `"key":{"id":9007199254740993},"after":{"id":9007199254740993,"customer":4000000000,"total":"19.90",`+
		`"status":"paid","city":"浙江省杭州市西湖区",`+
		`"note":"Leave it with the \"concierge\", please; the bell has not worked since Monday.","attrs":`+doc+`,"rating":4.7,`+
		`"placed":"2026-12-25T16:56:49.120","seen":"2026-12-25T16:56:49.500000Z"}`)
}

func testIntegers(t *testing.T, s *source) {
	var g grid
	// YEAR has a bit among the signs and BIT has none: a miscount flips what follows.
	g.add("YEAR", "0", "1901", "2155")
	for _, bits := range []int{1, 7, 8, 9, 33, 63, 64} {
		g.add(fmt.Sprintf("BIT(%d)", bits), "0", "1", fmt.Sprint(uint64(1)<<(bits-1)), fmt.Sprint(uint64(math.MaxUint64)>>(64-bits)))
	}
	for _, sqlType := range []string{"TINYINT", "SMALLINT", "MEDIUMINT", "INT", "BIGINT"} {
		// A lax session clamps the outer two to the type's limits.
		values := []string{"-9223372036854775808", "18446744073709551615", "-1", "0", "1", "100"}
		g.add(sqlType, values...)
		g.add(sqlType+" UNSIGNED", values...)
	}
	g.add("INT(8) ZEROFILL", "12")
	g.replays(t, s, "integers")
}

func testDecimals(t *testing.T, s *source) {
	random := rand.New(rand.NewPCG(1, 1))
	digits := func(n int, from string) string {
		b := make([]byte, n)
		for i := range b {
			b[i] = from[random.IntN(len(from))]
		}
		return string(b)
	}
	var g grid
	for _, whole := range []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 18, 19, 35, 65} {
		for _, scale := range []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 18, 30} {
			if whole+scale == 0 || whole+scale > 65 {
				continue
			}
			values := []string{"0", "'-0.0'", fmt.Sprintf("'1e-%d'", scale), fmt.Sprintf("'-1e-%d'", scale)}
			for _, from := range []string{"9", "0123456789", "0000000001"} {
				for _, n := range []int{whole, random.IntN(whole + 1)} {
					number := "0" + digits(n, from) + "." + digits(scale, from)
					values = append(values, "'"+number+"'", "'-"+number+"'")
				}
			}
			g.add(fmt.Sprintf("DECIMAL(%d,%d)", whole+scale, scale), values...)
		}
	}
	g.replays(t, s, "decimals")
}

func testFloats(t *testing.T, s *source) {
	values := []string{"0", "0.1", "-1.5", "16777217", "1e-6", "9.9e-7", "1e-10", "1e21", "9.99e20", "3.402823466e38", "1.4e-45",
		"1.17549435e-38", "1.7976931348623157e308", "5e-324", "0.30000000000000004"}
	var g grid
	g.add("FLOAT", values...)
	g.add("DOUBLE", values...)
	g.add("DOUBLE UNSIGNED", "2.5")
	g.add("TINYINT", "-1")
	g.replays(t, s, "floats")
}

func testTimes(t *testing.T, s *source) { timesGrid().replays(t, s, "times") }

func timesGrid() *grid {
	dates := []string{"'0000-00-00'", "'0000-01-01'", "'2024-00-00'", "'2024-02-00 01:02:03.04'", "'2023-02-31 23:00:00.000001'",
		"'1582-10-09'", "'1969-12-31 23:59:58.987654'", "'9999-12-31 23:59:59'", "'9999-12-31 23:59:58.999999'"}
	var g grid
	g.add("DATE", dates...)
	for scale := range 7 {
		g.add(fmt.Sprintf("DATETIME(%d)", scale), dates...)
		g.add(fmt.Sprintf("TIMESTAMP(%d) NULL", scale), "'0000-00-00'", "'1970-01-01 00:00:01'", "'1970-01-01 00:00:00.4'",
			"'2000-02-29 12:00:00.012345'", "'2038-01-19 03:14:06.999999'")
		var times []string
		for _, v := range []string{
			"00:00:00", "00:00:00.000001", "00:00:00.1", "00:00:01.01", "01:00:00", "09:59:59.999999", "100:00:00.123456", "838:59:58.999",
			"838:59:59",
		} {
			times = append(times, "'"+v+"'", "'-"+v+"'")
		}
		g.add(fmt.Sprintf("TIME(%d)", scale), times...)
	}
	return &g
}

func testStrings(t *testing.T, s *source) {
	var g grid
	// The lengths lie on both sides of each change in the size of the prefix.
	for _, sqlType := range []string{"CHAR(0)", "CHAR(63)", "CHAR(64)", "CHAR(128)", "CHAR(255)", "VARCHAR(0)", "VARCHAR(63)", "VARCHAR(64)",
		"VARCHAR(255) CHARSET latin1", "VARCHAR(256) CHARSET latin1", "TINYTEXT", "TEXT", "MEDIUMTEXT", "LONGTEXT"} {
		g.add(sqlType, "''", "'  a  '", `'\0\b\t\n\r\Z"\\</>'`, "0x0C7F", "REPEAT('🐋', 300)", "REPEAT('x', 70000)")
	}
	for _, sqlType := range []string{
		"BINARY(0)", "BINARY(1)", "BINARY(16)", "BINARY(255)", "VARBINARY(255)", "VARBINARY(256)", "TINYBLOB", "BLOB", "MEDIUMBLOB", "LONGBLOB",
	} {
		g.add(sqlType, "''", "0x00", "0x610000", "0x612020", "0xFFFE", "REPEAT(0x80, 70000)")
	}
	g.replays(t, s, "strings")

	s.expect(t, []string{"CREATE TABLE halves (a VARCHAR(9) CHARSET ucs2)", "INSERT INTO halves VALUES (0xD8000041)"},
		"\"after\":{\"a\":\"\uFFFDA\"}")
}

func testCharsets(t *testing.T, s *source) {
	const text = "'Az~ é€ß Жя Ωλ שא ก ა Ա 中ｶ表 한 🐋 '"
	for i, names := range slices.Collect(slices.Chunk(slices.Compact(slices.Sorted(maps.Values(s.dialect.Charsets))), 7)) {
		var g grid
		for _, name := range names {
			g.add("CHAR(40) CHARSET "+name, text, "'plain [text]'", "''")
			g.add("TEXT CHARSET "+name, text, "'plain [text]'", "''")
			if s.Is57() && slices.Contains([]string{"ucs2", "utf16", "utf16le", "utf32"}, name) {
				continue // conda-forge's build loses such labels, in SELECT too
			}
			g.add("ENUM('a','é','Ж','中') CHARSET "+name, "1", "2", "3", "4")
			g.add("SET('a','é','Ж','中') CHARSET "+name, "1", "6", "15")
		}
		g.replays(t, s, fmt.Sprint("charsets", i))
	}

	// A table of mostly one collation is logged as a default and its exceptions.
	var g grid
	const common = "latin1_bin"
	for _, collation := range []string{common, common, "gbk_bin", common, common, "utf8mb4_unicode_520_ci", common, common} {
		g.add("VARCHAR(9) COLLATE "+collation, "'é中'")
		g.add("ENUM('é','中') COLLATE "+collation, "1")
	}
	g.replays(t, s, "exceptions")
}

func testLabels(t *testing.T, s *source) {
	labels := func(n int) string {
		list := make([]string, n)
		for i := range list {
			list[i] = fmt.Sprintf("'v%d'", i)
		}
		return strings.Join(list, ",")
	}
	var g grid
	g.add(`ENUM('', '1', 'x,y', 'q"\\', 'ü')`, "1", "2", "3", "4", "5", "'unlisted'")
	g.add(`SET('q"\\', 'ü')`, "0", "3")
	g.replays(t, s, "labels")
	for _, n := range []int{255, 256, 3000} {
		g.add("ENUM("+labels(n)+")", "1", fmt.Sprint(n))
	}
	for _, n := range []int{8, 9, 17, 25, 33, 64} {
		g.add("SET("+labels(n)+")", "0", "5", fmt.Sprintf("'v%d'", n-1), "'"+strings.ReplaceAll(labels(n), "'", "")+"'")
	}
	g.replays(t, s, "many_labels")
}

func testSpatial(t *testing.T, s *source) {
	var g grid
	g.add("POINT", "ST_GeomFromText('POINT(30 120)', 4326)", "POINT(1, 2)")
	g.add("VARCHAR(5) CHARSET latin1", "'é'") // MariaDB gives spatial columns a collation, MySQL does not
	empty := "ST_GeomFromText('GEOMETRYCOLLECTION EMPTY')"
	if s.Is57() {
		empty = "GeometryCollection()"
	}
	g.add("GEOMETRY", "ST_GeomFromText('POLYGON((0 0,1 0,1 1,0 0))', 3857)", empty)
	g.add("VARCHAR(5) CHARSET gbk", "'中'")
	g.replays(t, s, "shapes")
	if s.MariaDB {
		s.replays(t, "shapeless", "CREATE TABLE shapeless (id INT, g GEOMETRY NOT NULL)", "INSERT INTO shapeless (id) VALUES (1)")
	}
}

func testGenerated(t *testing.T, s *source) {
	s.replays(t, "derived",
		"CREATE TABLE derived (id INT PRIMARY KEY, twice INT AS (n * 2) VIRTUAL, n INT, "+
			"unseen INT /*!80023 INVISIBLE */ /*M! INVISIBLE */ DEFAULT 7, text VARCHAR(9) AS (CONCAT(n, 'é')) STORED)",
		"INSERT INTO derived (id, n) VALUES (1, 4), (2, NULL), (3, 0)", "UPDATE derived SET n = 5 WHERE id = 2",
		"DELETE FROM derived WHERE id = 3")
	s.replays(t, "derived_text",
		"CREATE TABLE derived_text (id INT PRIMARY KEY, n INT, long_text TEXT AS (REPEAT(n, 3)) VIRTUAL, doc JSON AS (JSON_ARRAY(n)) VIRTUAL)",
		"INSERT INTO derived_text (id, n) VALUES (1, 4), (2, 5), (3, 6)", "UPDATE derived_text SET n = n + 1",
		"DELETE FROM derived_text WHERE id = 3")
	before := s.events(t, "UPDATE derived_text SET n = 2000000000 WHERE id = 1")[0].Before
	if _, published := before["doc"]; published == s.dialect.SpoilsVirtualJSON {
		t.Errorf("the before image is %s", before)
	}
}

func testKeys(t *testing.T, s *source) {
	s.expect(t, []string{
		"CREATE TABLE composite (a INT, b INT, c INT, PRIMARY KEY (c, a))", "INSERT INTO composite VALUES (1, 2, 3)",
		"UPDATE composite SET c = 4", "DELETE FROM composite",
		"CREATE TABLE prefixed (a INT, b TEXT, PRIMARY KEY (b(2), a))", "INSERT INTO prefixed VALUES (1, 'whole')",
		"CREATE TABLE promoted (a INT, b INT NOT NULL UNIQUE)", "INSERT INTO promoted VALUES (1, 2)",
		"CREATE TABLE `no \"key\".表` (`a\\\"\tb` INT)", "INSERT INTO `no \"key\".表` VALUES (1)",
	},
		`"key":{"c":3,"a":1},"after":{"a":1,"b":2,"c":3}`,
		`"key":{"c":4,"a":1},"before":{"a":1,"b":2,"c":3},"after":{"a":1,"b":2,"c":4},"changed":["c"]`,
		`"key":{"c":4,"a":1},"before":{"a":1,"b":2,"c":4}`,
		`"key":{"b":"whole","a":1},"after":{"a":1,"b":"whole"}`,
		`"key":{"b":2},"after":{"a":1,"b":2}`,
		`"after":{"a\\\"\tb":1}`)
}

func testImages(t *testing.T, s *source) {
	s.expect(t, []string{
		"CREATE TABLE images (a INT, b INT, n INT DEFAULT 9, body TEXT, PRIMARY KEY (a, b))",
		"SET binlog_row_image = MINIMAL",
		"INSERT INTO images (a, b, body) VALUES (1, 2, NULL)",
		"UPDATE images SET n = NULL",
		"UPDATE images SET b = 3",
		"SET binlog_row_image = NOBLOB",
		"UPDATE images SET n = 1",
		"UPDATE images SET body = 'x'",
		"SET binlog_row_image = MINIMAL",
		"DELETE FROM images",
	},
		`"key":{"a":1,"b":2},"after":{"a":1,"b":2,"body":null},"partial":true`,
		`"key":{"a":1,"b":2},"before":{"a":1,"b":2},"after":{"n":null},"changed":["n"],"partial":true`,
		`"key":{"a":1,"b":3},"before":{"a":1,"b":2},"after":{"b":3},"changed":["b"],"partial":true`,
		`"key":{"a":1,"b":3},"before":{"a":1,"b":3,"n":null},"after":{"a":1,"b":3,"n":1},"changed":["n"],"partial":true`,
		`"key":{"a":1,"b":3},"before":{"a":1,"b":3,"n":1},"after":{"a":1,"b":3,"n":1,"body":"x"},"changed":["body"]`,
		`"key":{"a":1,"b":3},"before":{"a":1,"b":3}`)
}

// testWide passes the 250 columns at which counts take more than a byte.
func testWide(t *testing.T, s *source) {
	var g grid
	for i := range 330 {
		g.add("TINYINT UNSIGNED", "200", "NULL")
		g.add("TINYINT", "NULL", "-1")
		g.add("VARCHAR(1) CHARSET "+[]string{"latin1", "utf16"}[i/329], "'é'")
	}
	g.replays(t, s, "wide")
}

func testNoNames(t *testing.T, s *source) {
	if s.HasMetadata(t) {
		s.Exec(t, "SET GLOBAL binlog_row_metadata = MINIMAL")
		defer s.Exec(t, "SET GLOBAL binlog_row_metadata = FULL")
	}
	_, err := s.run(t, "CREATE TABLE nameless (n INT)", "INSERT INTO nameless VALUES (1)")[0].publish(s.dialect)
	if !errors.Is(err, row.ErrNoNames) || !strings.Contains(err.Error(), `"d.nameless"`) {
		t.Errorf("got %v, want ErrNoNames with the table", err)
	}
}
