package values

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/simplifiedchinese"

	"github.com/binlogd/binlogd/internal/testbed/rig"
)

func TestStatementEventsHaveExactlyTheirFields(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "fields")
	other := f.db + "x"
	for _, c := range []struct{ sql, subject, fields string }{
		{"CREATE DATABASE " + other, other + ".%.ddl", `"op":"ddl","db":"@x","table":"","action":"create","sql":$`},
		{"CREATE TABLE a (id INT PRIMARY KEY)", f.db + ".a.ddl", `"op":"ddl","db":"@","table":"a","action":"create","sql":$`},
		{"ALTER TABLE a ADD n INT COMMENT 'é'", f.db + ".a.ddl", `"op":"ddl","db":"@","table":"a","action":"alter","sql":$`},
		{"CREATE INDEX i ON a (n)", f.db + ".a.ddl", `"op":"ddl","db":"@","table":"a","action":"alter","sql":$`},
		{"TRUNCATE a", f.db + ".a.truncate", `"op":"truncate","db":"@","table":"a","sql":$`},
		{"RENAME TABLE a TO " + other + ".b", other + ".b.ddl",
			`"op":"ddl","db":"@x","table":"b","action":"rename","sql":$,"from":{"db":"@","table":"a"}`},
		{"DROP DATABASE " + other, other + ".%.ddl", `"op":"ddl","db":"@x","table":"","action":"drop","sql":$`},
	} {
		messages := f.run(t, c.sql)
		if len(messages) != 1 {
			t.Fatalf("%s has %d events", c.sql, len(messages))
		}
		m := messages[0]
		got := members(t, string(m.Data))
		want := members(t, `{"commit":true,`+strings.NewReplacer("@", f.db, "$", `"`+c.sql+`"`).Replace(c.fields)+"}")
		for _, varying := range []string{"id", "gtid", "ts"} {
			want[varying] = got[varying]
		}
		if !maps.Equal(got, want) || m.Subject != "binlog."+f.env+"."+c.subject {
			t.Errorf("%s gives, on %s:\n%s", c.sql, m.Subject, m.Data)
		}
	}
}

func members(t *testing.T, object string) map[string]string {
	t.Helper()
	var raw map[string]json.RawMessage
	if err := json.Unmarshal([]byte(object), &raw); err != nil {
		t.Fatalf("%v in %s", err, object)
	}
	texts := map[string]string{}
	for name, value := range raw {
		texts[name] = string(value)
	}
	return texts
}

func TestDDLIsUnderTheTablesThatItChanges(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "ddl")
	other := f.db + "x"
	var all []rig.Message
	for _, c := range []struct {
		statements []string
		want       string
	}{
		{[]string{"/* DROP TABLE b */ CREATE -- TABLE c\n TABLE # d\n a (id INT PRIMARY KEY) COMMENT 'RENAME TO e; SELECT'",
			"INSERT INTO a VALUES (1)"}, "create a; insert a"},
		{[]string{"/*!50100 ALTER TABLE a */ /*!99999 RENAME TO never, */ COMMENT 'x'"}, "alter a"},
		{[]string{"CREATE TABLE b LIKE a", "INSERT INTO b VALUES (2)", "RENAME TABLE a TO spare, b TO a, spare TO b"},
			"create b; insert b; rename spare from a; rename a from b; rename b from spare"},
		{[]string{"/* a */ truncate\ttable /* a */ `b`", "INSERT INTO b VALUES (3)"}, "truncate b; insert b"},
		{[]string{"CREATE DATABASE " + other, "CREATE TABLE " + other + ".c (n INT)", "ALTER TABLE " + other + ".c RENAME c"},
			"create x/; create x/c; rename c from x/c"},
		{[]string{"CREATE TABLE " + other + ".c (n INT)", "INSERT INTO c VALUES (4)", "DROP TABLE c, " + other + ".c"},
			"create x/c; insert c; drop c; drop x/c"},
		{[]string{"CREATE TEMPORARY TABLE a (n INT)", "INSERT INTO a VALUES (5)", "TRUNCATE a",
			"ALTER TABLE a ADD m INT", "CREATE TABLE d LIKE a", "DROP TABLE a, d"}, "create d; drop d"},
		{[]string{"SET sql_mode = 'ANSI_QUOTES'", `CREATE TABLE "q""1" (n INT)`,
			`CREATE TABLE "q 2" AS SELECT * FROM a`, `TRUNCATE "q""1"`, `DROP TABLE "q""1", "q 2"`},
			`create q"1; create q 2; insert q 2; truncate q"1; drop q"1; drop q 2`},
		{[]string{"SET sql_mode = 'NO_BACKSLASH_ESCAPES'", `CREATE TABLE e (n INT COMMENT '\') AS SELECT 1 AS n`,
			`ALTER TABLE e COMMENT '\', RENAME f`}, "create e; insert e; rename f from e"},
		{[]string{"SET sql_quote_show_create = OFF", "CREATE TABLE g AS SELECT 1 AS n", "DROP TABLE g"}, "create g; insert g; drop g"},
		{[]string{"SET @sql = 'TRUNCATE f'", "PREPARE p FROM @sql", "EXECUTE p", "CREATE PROCEDURE wipe() TRUNCATE b", "CALL wipe()"},
			"truncate f; truncate b"},
	} {
		messages := f.run(t, c.statements...)
		f.expect(t, messages, c.want)
		all = append(all, messages...)
	}
	replay(t, f.db, all)
}

// The servers log some statements as they were sent, and write others themselves.
func TestDDLInTheClientsCharacterSet(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "names")
	for _, c := range []struct {
		charset  string
		encoding encoding.Encoding
		name     string
	}{
		{"latin1", charmap.Windows1252, "café€"},
		{"latin1", charmap.Windows1252, "Ã©"},    // also valid as UTF-8
		{"gbk", simplifiedchinese.GBK, "订单乗"},    // ends in the byte of a backslash
		{"gbk", simplifiedchinese.GBK, "模式"},     // also valid as UTF-8
		{"sjis", japanese.ShiftJIS, "注文表"},       // ends in the byte of a backslash
		{"cp1251", charmap.Windows1251, "заказ"}, // has nothing but high bytes
	} {
		t.Run(c.charset+" "+c.name, func(t *testing.T) {
			script := []string{
				"SET NAMES " + c.charset,
				"CREATE TABLE `@` (id INT PRIMARY KEY) COMMENT '@'", "INSERT INTO `@` VALUES (1)",
				"CREATE TABLE `@2` (n INT COMMENT '@') AS SELECT id AS `@` FROM `@`",
				"CREATE TEMPORARY TABLE model (`@` INT)", "CREATE TABLE `@3` LIKE model",
				"ALTER TABLE `@` COMMENT '@', RENAME `@4`", "TRUNCATE `@4`",
				"CREATE TABLE `@7` (\n  `n` int DEFAULT NULL\n) ENGINE=InnoDB DEFAULT CHARSET=latin1", // as in a dump
				"SET sql_mode = 'ANSI_QUOTES'", `CREATE TABLE "@5" AS SELECT 1 AS n`, `DROP TABLE "@5"`,
				"DROP TABLE `@2`, `@3`, `@4`, `@7`",
			}
			want := "create @; insert @; create @2; insert @2; create @3; rename @4 from @; truncate @4; create @7; create @5; insert @5; " +
				"drop @5; drop @2; drop @3; drop @4; drop @7"
			if mysql.MySQLAtLeast(8, 0, 30) { // MySQL writes out the key that it adds
				script = append(script, "SET sql_generate_invisible_primary_key = ON", "CREATE TABLE `@6` (n INT)", "DROP TABLE `@6`")
				want += "; create @6; drop @6"
			}
			name, err := c.encoding.NewEncoder().String(c.name)
			if err != nil {
				t.Fatal(err)
			}
			for i := range script {
				script[i] = strings.ReplaceAll(script[i], "@", name)
			}
			messages := f.run(t, script...)
			f.expect(t, messages, strings.ReplaceAll(want, "@", c.name))
			for _, m := range messages {
				if m.SQL != "" && !strings.Contains(m.SQL, c.name) {
					t.Errorf("the name is garbled in %q", m.SQL)
				}
			}
		})
	}
}

func TestOtherStatementsAreNotPublishedAndStopNothing(t *testing.T) {
	// Not parallel: it selects every table.
	db := uniqueName("other")
	mysql.Exec(t, "CREATE DATABASE "+db, "CREATE TABLE "+db+".t (id INT PRIMARY KEY)")
	f := follow(t, db, "*.*")
	statements := []string{
		"CREATE USER @ IDENTIFIED BY 'first secret'", "ALTER USER @ IDENTIFIED BY 'second secret'", "GRANT SELECT, CREATE ON t TO @",
		"CREATE ROLE @role", "GRANT @role TO @", "REVOKE CREATE ON t FROM @",
		"RENAME USER @ TO @2", "DROP USER @2", "DROP ROLE @role", "FLUSH PRIVILEGES",
		"CREATE VIEW v AS SELECT * FROM t", "ALTER VIEW v AS SELECT 1", "DROP VIEW v",
		"CREATE PROCEDURE p() BEGIN DELETE FROM t; COMMIT; DROP TABLE t; END", "ALTER PROCEDURE p COMMENT 'x'", "DROP PROCEDURE p",
		"CREATE FUNCTION f() RETURNS INT DETERMINISTIC RETURN 1", "DROP FUNCTION f",
		"CREATE TRIGGER g BEFORE UPDATE ON t FOR EACH ROW SET NEW.id = 1", "DROP TRIGGER g",
		"CREATE EVENT e ON SCHEDULE EVERY 1 DAY DISABLE DO TRUNCATE t", "DROP EVENT e",
		"ANALYZE TABLE t", "OPTIMIZE TABLE t", "REPAIR TABLE t", "FLUSH TABLES",
	}
	if mysql.MariaDB {
		statements = append(statements, "CREATE SEQUENCE s", "ALTER SEQUENCE s CACHE 5", "DROP SEQUENCE s")
	} else {
		statements = append(statements, "CREATE TABLESPACE @", "DROP TABLESPACE @", "ALTER INSTANCE RELOAD TLS NO ROLLBACK ON ERROR")
	}
	var script []string
	for i, statement := range statements {
		script = append(script, strings.ReplaceAll(statement, "@", db), fmt.Sprintf("INSERT INTO t VALUES (%d)", i))
	}
	f.expect(t, f.run(t, script...), strings.Join(slices.Repeat([]string{"insert t"}, len(statements)), "; "))
	if strings.Contains(f.Log(t), "secret") {
		t.Error("the log has a password")
	}
}
