package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/internal/testbed/rig"
)

// workload is a way to fill the binlog.
type workload struct {
	name string
	// rows is how many changes it logs, and events how many of those are to selected tables.
	rows, events int
	// setup runs before the backlog begins, and body makes it. Tables whose names start with "skip" are not selected.
	setup, body []string
}

const mixedColumns = `(id BIGINT PRIMARY KEY, customer BIGINT, total DECIMAL(12,2), status ENUM('new','paid','sent'), quantity INT,
	name VARCHAR(64), note VARCHAR(255), details JSON, placed DATETIME(3), updated TIMESTAMP(6))`

// mixedRows selects rows for mixedColumns, with keys above base.
func mixedRows(base string, n int) string {
	return fmt.Sprintf(`SELECT id, id * 7919 %% 1000003, id %% 100000 / 100, 1 + id %% 3, id %% 50,
		CONCAT('客户', id %% 9973, '号'), CONCAT('请在工作日送货 "', LEFT(SHA2(id, 256), 24), '"'),
		JSON_OBJECT('sku', id %% 5000, 'gift', id %% 2 = 0, 'tags', JSON_ARRAY('red', '快递')),
		'2026-01-01' + INTERVAL id * 1001 MICROSECOND + INTERVAL id SECOND, FROM_UNIXTIME(1767225600 + id / 7)
		FROM (SELECT %s + n AS id FROM source.numbers WHERE n <= %d) AS ids`, base, n)
}

// maxNumber is the last of source.numbers, which counts from 1.
const maxNumber = 1_000_000

func createNumbers(t rig.T, mysql *rig.MySQLServer) {
	mysql.Unlogged(t, "CREATE DATABASE source", "CREATE TABLE source.numbers (n INT PRIMARY KEY)",
		"INSERT INTO source.numbers WITH RECURSIVE s (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM s WHERE n < 999) "+
			"SELECT 1000 * a.n + b.n + 1 FROM s a, s b ORDER BY 1")
}

// repeat runs a statement in the server, each time as a transaction of its own, with i counting from 0.
func repeat(times int, statement string) []string {
	return []string{
		"SET sql_log_bin = 0", "DROP PROCEDURE IF EXISTS fill",
		fmt.Sprintf("CREATE PROCEDURE fill() BEGIN DECLARE i INT DEFAULT 0; WHILE i < %d DO %s; SET i = i + 1; END WHILE; END", times, statement),
		"SET sql_log_bin = 1", "CALL fill()",
	}
}

func inTransactionsOf(name string, size, rows int) workload {
	return workload{
		name: name, rows: rows, events: rows,
		setup: []string{"CREATE TABLE orders " + mixedColumns},
		body:  repeat(rows/size, "INSERT INTO orders "+mixedRows(fmt.Sprintf("i * %d", size), size)),
	}
}

func headline() workload { return inTransactionsOf("10-row transactions", 10, 200_000) }

func oneRowTransactions() workload { return inTransactionsOf("1-row transactions", 1, 50_000) }

func workloads() []workload {
	return []workload{
		headline(),
		oneRowTransactions(),
		wideUpdates(),
		inTransactionsOf("a million rows in one", maxNumber, maxNumber),
		mostlyFiltered(),
		manyTables(),
	}
}

func wideUpdates() workload {
	const rows = 30_000
	columns, values := []string{"id BIGINT PRIMARY KEY"}, []string{"n"}
	for i := 1; i < 50; i++ {
		kind := [][2]string{
			{"BIGINT", "n * 7919"}, {"INT", "n % 1000"}, {"VARCHAR(32)", "CONCAT('名称', n)"},
			{"DECIMAL(12,2)", "n / 100"}, {"DATETIME", "'2026-01-01' + INTERVAL n SECOND"},
		}[i%5]
		columns = append(columns, fmt.Sprint("c", i, " ", kind[0]))
		values = append(values, kind[1])
	}
	return workload{
		name: "updates of 50 columns", rows: rows, events: rows,
		setup: []string{
			"CREATE TABLE wide (" + strings.Join(columns, ", ") + ")",
			fmt.Sprintf("INSERT INTO wide SELECT %s FROM source.numbers WHERE n <= %d", strings.Join(values, ", "), rows),
		},
		body: repeat(rows/10, "UPDATE wide SET c1 = c1 + 1, c2 = CONCAT(c2, '!') WHERE id BETWEEN i * 10 + 1 AND i * 10 + 10"),
	}
}

func mostlyFiltered() workload {
	const rows = 400_000
	values := mixedRows("i * 10", 10)
	return workload{
		name: "95% filtered out", rows: rows, events: rows / 20,
		setup: []string{"CREATE TABLE orders " + mixedColumns, "CREATE TABLE skipped LIKE orders"},
		body:  repeat(rows/10, "IF i % 20 = 0 THEN INSERT INTO orders "+values+"; ELSE INSERT INTO skipped "+values+"; END IF"),
	}
}

func manyTables() workload {
	const tables, passes = 5000, 2
	w := workload{name: "5,000 tables", rows: tables * passes * 10, events: tables * passes * 10}
	w.setup = []string{"SET default_storage_engine = MyISAM"} // several times faster to create, and the rows are logged alike
	for i := range tables {
		w.setup = append(w.setup, fmt.Sprintf("CREATE TABLE orders%d %s", i, mixedColumns))
	}
	for i := range tables * passes {
		w.body = append(w.body, fmt.Sprintf("INSERT INTO orders%d %s", i%tables, mixedRows(fmt.Sprint(i*10), 10)))
	}
	return w
}

// backlog is a workload that is in the binlog, between a row of the table opening and one of closing.
type backlog struct {
	workload
	db   string
	from rig.Place
}

func (s *servers) write(t rig.T, w workload, session ...string) backlog {
	b := backlog{workload: w, db: s.name("db")}
	use := []string{"USE " + b.db}
	s.mysql.Unlogged(t, append([]string{"CREATE DATABASE " + b.db, use[0],
		"CREATE TABLE opening (id INT PRIMARY KEY)", "CREATE TABLE closing LIKE opening"}, w.setup...)...)
	b.from = s.mysql.Rotate(t)
	// The syncs are off only while the backlog is written.
	s.mysql.Exec(t, "SET GLOBAL sync_binlog = 0, GLOBAL innodb_flush_log_at_trx_commit = 0")
	opening, closing := []string{"INSERT INTO opening VALUES (1)"}, []string{"INSERT INTO closing VALUES (1)"}
	s.mysql.Exec(t, slices.Concat(use, session, opening, w.body, closing)...)
	s.mysql.Exec(t, "SET GLOBAL sync_binlog = 1, GLOBAL innodb_flush_log_at_trx_commit = 1")
	s.settle(t)
	return b
}
