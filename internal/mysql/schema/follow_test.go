package schema_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/mysql/schema"
)

// These tests pin rules that are easy to break. TestRandomDDL in test/definitions holds the package to real servers.

var (
	mysql   = schema.Server{Version: 80402}
	mysql57 = schema.Server{Version: 50720}
	mysql84 = schema.Server{Version: 80402}
	mariaDB = schema.Server{MariaDB: true, Version: 101119}
)

// newState has the database d, whose default is latin1, and in it the table t.
func newState(server schema.Server) *schema.State {
	s := schema.NewState(server)
	s.Apply(schema.Database("d", "latin1"))
	follow(s, schema.Session{Server: server}, "CREATE TABLE t (id INT UNSIGNED PRIMARY KEY, a CHAR(4), b ENUM('x', 'y'))")
	return s
}

func follow(s *schema.State, in schema.Session, statements ...string) {
	in.DB, in.ServerCharset = "d", "utf8mb4"
	for _, sql := range statements {
		for _, c := range s.Follow(strings.ReplaceAll(sql, "\r", "\n"), in) {
			s.Apply(c)
		}
	}
}

// describe gives each table with what a table map lacks of it.
func describe(s *schema.State) string {
	var tables []string
	for c := range s.All() {
		if c.Name.Name == "" {
			continue
		}
		if c.Table == nil {
			tables = append(tables, c.Name.Name+"(?)")
			continue
		}
		var columns []string
		for _, column := range c.Table.Columns {
			columns = append(columns, describeColumn(column, c.Table.Key))
		}
		tables = append(tables, c.Name.Name+"("+strings.Join(columns, " ")+")")
	}
	return strings.Join(tables, " ")
}

func describeColumn(c schema.Column, key []string) string {
	text := c.Name
	if slices.Contains(key, c.Name) {
		text = "*" + text
	}
	if c.Unsigned {
		text += "+"
	}
	if c.Charset != "" && c.Charset != "latin1" {
		text += ":" + c.Charset
	}
	if c.Labels != nil {
		text += fmt.Sprint(c.Labels)
	}
	return text
}

const (
	unchanged    = "t(*id+ a b[x y])"
	lateNotNull  = "CREATE TABLE u (m INT UNIQUE, n INT NOT NULL UNIQUE, PRIMARY KEY (m))\n"
	generatedKey = "CREATE TABLE u (my_row_id BIGINT UNSIGNED AUTO_INCREMENT INVISIBLE PRIMARY KEY)\n"
	// shownTable is laid out as the server does it.
	shownTable = "CREATE TABLE `u` (\r  `s` text\r)"
)

var cases = []struct {
	name string
	in   schema.Session
	sql  string // statements, one to a line, with \r for a line break inside one
	want string
}{
	{"places", schema.Session{}, "ALTER TABLE t ADD c SERIAL FIRST, MODIFY id INT AFTER b", "t(c+ a b[x y] *id)"},
	{
		"a generated key stays first", schema.Session{Server: mysql84},
		generatedKey + "ALTER TABLE u ADD n INT FIRST", unchanged + " u(*my_row_id+ n)",
	},
	{
		"a visible key does not", schema.Session{Server: mysql84},
		generatedKey + "ALTER TABLE u ALTER my_row_id SET VISIBLE\nALTER TABLE u ADD n INT FIRST", unchanged + " u(n *my_row_id+)",
	},
	{"names that swap", schema.Session{}, "ALTER TABLE t RENAME COLUMN a TO b, CHANGE b a SET('z')", "t(*id+ b a[z])"},
	{"a key follows its column", schema.Session{}, "ALTER TABLE t CHANGE id n BIGINT", "t(*n a b[x y])"},
	{"a key outlasts its column's replacement", schema.Session{}, "ALTER TABLE t DROP id, ADD id INT", "t(a b[x y] *id)"},
	{"a key goes to the first of its name", schema.Session{}, "ALTER TABLE t CHANGE id n INT, ADD id INT FIRST", "t(*id n a b[x y])"},
	{"a unique key stands in", schema.Session{}, "ALTER TABLE t DROP PRIMARY KEY, MODIFY a CHAR(4) NOT NULL UNIQUE", "t(id+ *a b[x y])"},
	{"a nullable one does not", schema.Session{}, "ALTER TABLE t DROP PRIMARY KEY, ADD UNIQUE (a)", "t(id+ a b[x y])"},
	{"a default holds for new columns", schema.Session{}, "ALTER TABLE t CHARSET gbk, ADD c TEXT", "t(*id+ a b[x y] c:gbk)"},
	{"conversion", schema.Session{}, "ALTER TABLE t CONVERT TO CHARACTER SET utf8mb4", "t(*id+ a:utf8mb4 b:utf8mb4[x y])"},
	{"the database's default", schema.Session{}, "ALTER DATABASE d COLLATE big5_bin\nCREATE TABLE u (s TEXT)", unchanged + " u(s:big5)"},
	{
		"COLLATE DEFAULT on 5.7", schema.Session{Server: mysql57},
		"ALTER DATABASE d COLLATE DEFAULT\nCREATE TABLE u (s TEXT) CHARSET gbk COLLATE DEFAULT", unchanged + " u(s:utf8mb4)",
	},
	{
		"conversion after a default on 5.7", schema.Session{Server: mysql57},
		"ALTER TABLE t CHARSET big5, CONVERT TO CHARSET gbk\nALTER TABLE t ADD c TEXT", "t(*id+ a:gbk b:gbk[x y] c:gbk)",
	},
	{
		"a copy of a temporary table", schema.Session{Server: mysql57, ThreadSpecific: true},
		"CREATE TABLE `u` (\r  `s` text\r) ENGINE=InnoDB\nCREATE TABLE `v` (\r  `s` text\r)", unchanged + " u(?) v(s)",
	},
	{"a versioned comment", schema.Session{}, "ALTER TABLE t /*!50700 DROP a, */ /* DROP id, */ DROP b", "t(*id+)"},
	{"ANSI_QUOTES", schema.Session{SQLMode: 1 << 2}, `ALTER TABLE "t" CHANGE "a" "x""y" INT`, `t(*id+ x"y b[x y])`},
	{"NO_BACKSLASH_ESCAPES", schema.Session{SQLMode: 1 << 20}, `ALTER TABLE t MODIFY b ENUM('\', 'n')`, `t(*id+ a b[\ n])`},
	{
		"gh-ost", schema.Session{},
		"CREATE TABLE _t_gho LIKE t\nALTER TABLE _t_gho DROP a\nRENAME TABLE t TO _t_del, _t_gho TO t\nDROP TABLE _t_del", "t(*id+ b[x y])",
	},
	{"a swap", schema.Session{}, "CREATE TABLE u (n INT)\nRENAME TABLE t TO x, u TO t, x TO u", "t(n) u(*id+ a b[x y])"},
	{"a table that exists", schema.Session{}, "CREATE TABLE IF NOT EXISTS t (n INT)", unchanged},
	{"a dropped database", schema.Session{}, "DROP DATABASE d", ""},
	{"a new database", schema.Session{}, "CREATE DATABASE d\nCREATE TABLE IF NOT EXISTS t (n INT)", "t(n)"},
	{"a temporary table", schema.Session{}, "CREATE TEMPORARY TABLE t (n INT)\nDROP TEMPORARY TABLE t", unchanged},
	{"a routine that has used one", schema.Session{ThreadSpecific: true}, "ALTER TABLE t DROP a", "t(*id+ b[x y])"},
	{"one that hides the table", schema.Session{ThreadSpecific: true}, "CREATE TEMPORARY TABLE t (a INT)\nALTER TABLE t DROP a", "t(?)"},
	{"a routine", schema.Session{}, "CREATE PROCEDURE p() BEGIN ALTER TABLE t DROP a; DROP TABLE t; END", unchanged},
	{"a later syntax", schema.Session{}, "CREATE TABLE u (n INT)\nALTER TABLE u TRANSMUTE n", unchanged + " u(?)"},
	{"a column that is not there", schema.Session{}, "ALTER TABLE t DROP c", "t(?)"},
	{"a failed statement", schema.Session{Failed: true}, "ALTER TABLE t DROP a", "t(?)"},
	{"a copy of an unknown table", schema.Session{}, "CREATE TABLE u LIKE other.t", unchanged + " u(?)"},
	{"a key passes to a namesake", schema.Session{}, "ALTER TABLE t ADD id INT, DROP id", "t(a b[x y] *id)"},
	{"a namesake comes first", schema.Session{}, "ALTER TABLE t RENAME COLUMN id TO n, ADD id INT FIRST", "t(*id n+ a b[x y])"},
	{
		"a namesake has a prefix", schema.Session{},
		"CREATE TABLE u (n INT NOT NULL UNIQUE)\nALTER TABLE u DROP n, ADD n CHAR(9) NOT NULL", unchanged + " u(n)",
	},
	{
		"an ENUM leaves a prefix", schema.Session{},
		"CREATE TABLE u (n ENUM('xy') NOT NULL UNIQUE)\nALTER TABLE u MODIFY n CHAR(9) NOT NULL", unchanged + " u(n)",
	},
	{"a key is ranked before a later one", schema.Session{}, lateNotNull + "ALTER TABLE u DROP PRIMARY KEY", unchanged + " u(m *n)"},
	{
		"a rename sorts no keys", schema.Session{},
		"CREATE TABLE u (m INT UNIQUE, n INT UNIQUE, PRIMARY KEY (n))\nALTER TABLE u RENAME v\n" +
			"ALTER TABLE v DROP PRIMARY KEY, MODIFY m INT NOT NULL", unchanged + " v(*m n)",
	},
	{
		"OPTIMIZE sorts them", schema.Session{},
		"CREATE TABLE u (m INT UNIQUE, n INT UNIQUE, PRIMARY KEY (n))\nOPTIMIZE TABLE u\n" +
			"ALTER TABLE u DROP PRIMARY KEY, MODIFY m INT NOT NULL", unchanged + " u(m *n)",
	},
	{
		"a prefix that fills a TEXT", schema.Session{},
		"CREATE TABLE u (s TINYTEXT NOT NULL, n INT NOT NULL, UNIQUE (s(255)), UNIQUE (n))", unchanged + " u(*s n)",
	},
	{"a copy of a temporary table", schema.Session{ThreadSpecific: true}, shownTable + " ENGINE=InnoDB", unchanged + " u(?)"},
	{"a mode that hides options", schema.Session{SQLMode: 1 << 18}, shownTable + " START TRANSACTION", unchanged + " u(?)"},
	{"a table from a query", schema.Session{ThreadSpecific: true}, shownTable + " ENGINE=InnoDB START TRANSACTION", unchanged + " u(s)"},
	{"a backslash in sjis", schema.Session{ClientCharset: "sjis"}, `ALTER TABLE t MODIFY b ENUM('\t')`, "t(?)"},
	{"a label that a set lacks", schema.Session{}, "ALTER TABLE t MODIFY b ENUM('€') CHARSET gbk", "t(*id+ a b:gbk[?])"},
	{"a label of three bytes", schema.Session{}, "ALTER TABLE t MODIFY b ENUM('é') CHARSET ujis", "t(*id+ a b:ujis[é])"},
	{"a label is padded", schema.Session{}, "ALTER TABLE t MODIFY b ENUM(0x61) CHARSET utf16", "t(*id+ a b:utf16[a])"},
	{"labels keep bytes", schema.Session{}, "ALTER TABLE t CONVERT TO CHARSET utf16\nALTER TABLE t CONVERT TO CHARSET latin1", unchanged},
	{
		"a descending key serves no foreign key", schema.Session{},
		"CREATE TABLE u (n INT, FOREIGN KEY (n) REFERENCES t (id), UNIQUE k (n DESC))\nALTER TABLE u DROP KEY n", unchanged + " u(n)",
	},
	{
		"5.7 cuts a converted label", schema.Session{Server: mysql57},
		"ALTER TABLE t MODIFY b ENUM('xy') CHARSET utf16le\nALTER TABLE t CONVERT TO CHARSET latin1", "t(*id+ a b[x])",
	},
	{
		"5.7 finds such a prefix partial", schema.Session{Server: mysql57},
		"CREATE TABLE u (s TINYTEXT NOT NULL, n INT NOT NULL, UNIQUE (s(255)), UNIQUE (n))", unchanged + " u(s *n)",
	},
	{"COLLATE DEFAULT in 5.7", schema.Session{Server: mysql57}, "CREATE TABLE u (s TEXT) CHARSET gbk COLLATE DEFAULT", unchanged + " u(s)"},
	{
		"Oracle's types", schema.Session{Server: mariaDB, SQLMode: 1 << 9},
		"CREATE TABLE u (r RAW(2), c CLOB, d DATE)", unchanged + " u(r:binary c d)",
	},
	{
		"a copy that replaces", schema.Session{Server: mariaDB, ThreadSpecific: true},
		"CREATE TABLE u (n INT)\nCREATE OR REPLACE TABLE t LIKE u", "t(n) u(n)",
	},
	{
		"a foreign key is dropped first", schema.Session{Server: mariaDB},
		"CREATE TABLE u (n INT NOT NULL, UNIQUE k (n), CONSTRAINT k FOREIGN KEY (n) REFERENCES t (id))\nALTER TABLE u DROP CONSTRAINT k",
		unchanged + " u(*n)",
	},
	{"a comma that MySQL shows", schema.Session{}, "CREATE TABLE u (, n INT)", unchanged + " u(n)"},
	{
		"a renamed index stays", schema.Session{Server: mariaDB},
		"CREATE TABLE u (n INT REFERENCES t (id))\nALTER TABLE u RENAME KEY n TO k, ADD UNIQUE (n)\nALTER TABLE u DROP KEY k",
		unchanged + " u(n)",
	},
	{
		"a bare collation follows the default, not the conversion", schema.Session{Server: mariaDB},
		"ALTER TABLE t DROP b, ADD c TEXT BINARY, ADD d TEXT COLLATE DEFAULT, ADD e TEXT CHARSET big5 BINARY, " +
			"CHARSET utf32, CONVERT TO CHARSET gbk",
		"t(*id+ a:gbk c:utf32 d:utf32 e:gbk)",
	},
	{
		"a reference in a list sorts the keys", schema.Session{Server: mariaDB},
		"CREATE TABLE u (k INT PRIMARY KEY, m INT NOT NULL UNIQUE, n INT NOT NULL UNIQUE)\nALTER TABLE u MODIFY m INT\n" +
			"ALTER TABLE u ADD (r INT REFERENCES t (id))\nALTER TABLE u MODIFY m INT NOT NULL\nALTER TABLE u DROP PRIMARY KEY",
		unchanged + " u(k m *n r)",
	},
	{"IF EXISTS", schema.Session{Server: mariaDB}, "ALTER TABLE t DROP IF EXISTS c, ADD IF NOT EXISTS a INT", unchanged},
	{"OR REPLACE", schema.Session{Server: mariaDB}, "CREATE OR REPLACE TABLE t (n INT)", "t(n)"},
}

func TestFollow(t *testing.T) {
	for _, c := range cases {
		if c.in.Version == 0 {
			c.in.Server = mysql
		}
		s := newState(c.in.Server)
		for sql := range strings.SplitSeq(c.sql, "\n") {
			follow(s, c.in, strings.ReplaceAll(sql, "\r", "\n"))
		}
		if got := describe(s); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

// These show in a table map, so a mistake in them is a halt.
func TestLayout(t *testing.T) {
	for sql, want := range map[string]string{
		"ALTER TABLE t MODIFY a LONG VARBINARY, CONVERT TO CHARSET utf8mb4": "`a` tinyblob",
		"ALTER TABLE t MODIFY a LONGBLOB, CONVERT TO CHARSET utf8mb4":       "`a` longblob",
		"ALTER TABLE t MODIFY a MEDIUMTEXT":                                 "`a` mediumtext",
	} {
		s := newState(mysql)
		follow(s, schema.Session{Server: mysql}, sql)
		if c, _ := s.Get(schema.Name{DB: "d", Name: "t"}); !strings.Contains(c.Table.SQL(c.Name), want) {
			t.Errorf("%s: got %s, want %s", sql, c.Table.SQL(c.Name), want)
		}
	}
	shown, err := schema.ParseShown("CREATE TABLE `t` (\n  `n` int AUTO_INCREMENT,\n  KEY `n` (`n`)\n) DEFAULT CHARSET=latin1", mysql)
	if err != nil || shown.Columns[0].NotNull {
		t.Errorf("a column that is shown without NOT NULL is read as %+v, %v", shown, err)
	}
}

func TestAShownLabelKeepsItsSpaces(t *testing.T) {
	shown, err := schema.ParseShown("CREATE TABLE `t` (\n  `e` enum('a ') DEFAULT NULL\n) DEFAULT CHARSET=latin1", mariaDB)
	if err != nil || shown.Columns[0].Labels[0] != "a " {
		t.Errorf("it is read as %+v, %v", shown, err)
	}
}

func TestAnIdleStatementKeepsAHashKey(t *testing.T) {
	for _, sql := range []string{"CREATE UNIQUE INDEX IF NOT EXISTS k ON u (n)", "ALTER TABLE u ALGORITHM = COPY"} {
		s := newState(mariaDB)
		follow(s, schema.Session{Server: mariaDB}, "CREATE TABLE u (n INT, UNIQUE k (n) USING HASH)", sql)
		if c, _ := s.Get(schema.Name{DB: "d", Name: "u"}); !strings.Contains(c.Table.SQL(c.Name), "USING HASH") {
			t.Errorf("%s gives %s", sql, c.Table.SQL(c.Name))
		}
	}
}

func TestLowerCaseTableNames(t *testing.T) {
	for setting, want := range []string{"T(?) " + unchanged, "t(*id+ b[x y])"} {
		server := mysql
		server.LowerCase = setting
		s := newState(server)
		follow(s, schema.Session{Server: server}, "ALTER TABLE T DROP a")
		if got := describe(s); got != want {
			t.Errorf("lower_case_table_names = %d: got %s, want %s", setting, got, want)
		}
	}
}

// FuzzFollow checks that no text is a panic, that a look ahead misses no change to rows, and that what is stored reads back.
func FuzzFollow(f *testing.F) {
	for _, c := range cases {
		for sql := range strings.SplitSeq(c.sql, "\n") {
			f.Add(sql, c.in.SQLMode, c.in.MariaDB)
		}
	}
	f.Add("CREATE TABLE v (a INT, s TIMESTAMP(6) AS ROW START, e TIMESTAMP(6) AS ROW END, PERIOD FOR SYSTEM_TIME (s, e), "+
		"t TEXT COMPRESSED, UNIQUE (t), FOREIGN KEY (a) REFERENCES t (id) ON DELETE CASCADE) WITH SYSTEM VERSIONING", uint64(0), true)
	f.Fuzz(func(t *testing.T, sql string, mode uint64, isMariaDB bool) {
		sql = strings.ToValidUTF8(sql, "?")
		in := schema.Session{Server: mysql, DB: "d", SQLMode: mode, ServerCharset: "utf8mb4"}
		if isMariaDB {
			in.Server = mariaDB
		}
		s := newState(in.Server)
		before := describe(s)
		for _, c := range s.Follow(sql, in) {
			s.Apply(c)
			requireStorable(t, c)
		}
		after := describe(s)
		if after != before && !strings.Contains(after, "(?)") && len(schema.Touches(sql, in)) == 0 {
			t.Errorf("it is said to touch nothing, and turns %s into %s", before, after)
		}
	})
}

func requireStorable(t *testing.T, c schema.Change) {
	stored, err := json.Marshal(c)
	if err != nil {
		t.Fatal(err)
	}
	var read schema.Change
	if err := json.Unmarshal(stored, &read); err != nil {
		t.Fatal(err)
	}
	if read.Name != c.Name || c.Table != nil && read.Table.SQL(c.Name) != c.Table.SQL(c.Name) {
		t.Errorf("%+v reads back as %+v", c, read)
	}
}

// The catalogue does not say whether the server made the index a, for a foreign key that may be gone. If so, a new key takes its name.
func TestAKeyNeverDependsOnAGuessedName(t *testing.T) {
	const (
		keyless = "CREATE TABLE `t` (`id` int NOT NULL, `a` int NOT NULL, KEY `a` (`a`)) ENGINE=InnoDB DEFAULT CHARSET=latin1"
		keyed   = "CREATE TABLE `t` (`id` int NOT NULL, `a` int NOT NULL, PRIMARY KEY (`id`), KEY `a` (`a`)) ENGINE=InnoDB DEFAULT CHARSET=latin1"
	)
	for _, c := range []struct{ shown, sql, want string }{
		{keyless, "ADD UNIQUE (a)", "t(id *a)"},
		{keyless, "ADD UNIQUE (a); DROP INDEX a", "t(?)"},
		{keyless, "ADD UNIQUE u (a); DROP INDEX a", "t(id *a)"},
		{keyed, "ADD UNIQUE (a); DROP INDEX a", "t(*id a)"},
		{keyed, "ADD UNIQUE (a); DROP INDEX a; DROP PRIMARY KEY", "t(?)"},
		{keyed, "ADD UNIQUE (a); DROP INDEX a; DROP id", "t(?)"},
	} {
		table, err := schema.ParseShown(c.shown, mysql)
		if err != nil {
			t.Fatal(err)
		}
		s := newState(mysql)
		s.Apply(schema.Change{Name: schema.Name{DB: "d", Name: "t"}, Table: table})
		for clause := range strings.SplitSeq(c.sql, "; ") {
			follow(s, schema.Session{Server: mysql}, "ALTER TABLE t "+clause)
		}
		if got := describe(s); got != c.want {
			t.Errorf("%s, then %s: got %s, want %s", c.shown, c.sql, got, c.want)
		}
	}
}
