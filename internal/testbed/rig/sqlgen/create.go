package sqlgen

import (
	"fmt"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/pkg/event"
)

// freeTable draws a name that no table has. There are few, so each is used again and again.
func (w *Workload) freeTable() event.Table {
	for {
		table := event.Table{DB: element(w, w.databases), Table: fmt.Sprint(w.pick("t", "t", "t", "T"), w.between(1, 12))}
		if w.chance(20) {
			table.Table = w.pick("order", "table", "if", "like", "a b", "a.b", "a`b", `a"b`, "a'b", "1_t", "42", "é", "表", "ж", "comment")
		}
		if !slices.Contains(w.tables, table) {
			return table
		}
	}
}

func (w *Workload) table() event.Table { return element(w, w.tables) }

// creating draws how a CREATE TABLE begins. Now and then the table exists, and is to be left alone or replaced.
func (w *Workload) creating() (string, event.Table) {
	table := w.freeTable()
	opening := "CREATE TABLE "
	if w.chance(20) {
		opening = "CREATE TABLE" + w.versioned(" IF NOT EXISTS") + " "
		if w.dialect.MariaDB && w.chance(60) {
			opening = "CREATE OR REPLACE TABLE "
		}
		if len(w.tables) > 0 && w.chance(50) {
			table = w.table()
		}
	}
	return opening + w.tableName(table), table
}

func (w *Workload) createTable() {
	opening, table := w.creating()
	if w.run(opening+w.tableBody()+w.tableOptions(), table) && w.session.generatesKeys && w.masksLabels(table) {
		w.discard(table)
	}
}

func (w *Workload) tableBody() string {
	var parts []string
	var fields []field
	keyless := w.chance(60) // the others get no primary key, so that a unique key can stand in for one
	for range w.between(1, 7) {
		name := w.fieldName(fields)
		text, f := w.column(name, fields, keyless)
		keyless = keyless && !w.declaresKey(text)
		parts = append(parts, w.name(name)+" "+text)
		fields = append(fields, f)
	}
	for range w.between(0, 3) {
		key := w.key(fields, keyless)
		keyless = keyless && !w.declaresKey(key)
		at := len(parts)
		if w.chance(20) {
			at = w.between(0, at)
		}
		parts = slices.Insert(parts, at, key)
	}
	return " (" + strings.Join(parts, ", ") + ")"
}

// declaresKey reports whether part of a statement may hold a primary key.
func (w *Workload) declaresKey(text string) bool {
	return strings.Contains(strings.ReplaceAll(w.restore(text), "UNIQUE KEY", ""), " KEY")
}

// defaultCharset draws the option that sets the character set of a table or a database.
func (w *Workload) defaultCharset() string {
	charset := w.charset()
	named := w.maybe(50, " DEFAULT") + " " + w.charsetKeyword() + w.pick(" ", " = ") + w.quotable(charset)
	collate := w.maybe(30, " DEFAULT") + " COLLATE" + w.pick(" ", " = ") + w.quotable(w.collation(charset))
	if !w.since(0) && w.chance(6) {
		return w.pick(" CHARACTER SET DEFAULT", " DEFAULT CHARSET = DEFAULT", " COLLATE DEFAULT", named+" COLLATE DEFAULT")
	}
	return w.versioned(w.pick(named, named, named+collate, collate, collate+named))
}

func (w *Workload) tableOption() string {
	return w.pick(" ENGINE = InnoDB", " ENGINE InnoDB", " ENGINE = MyISAM", " COMMENT = "+w.remark(), " COMMENT "+w.remark(),
		" ROW_FORMAT = DYNAMIC", " AUTO_INCREMENT = 7", " STATS_PERSISTENT = DEFAULT", " PACK_KEYS = 1", " MAX_ROWS = 1000",
		w.pick(" ENGINE = MEMORY", " CHECKSUM = 1", " ENGINE = "+w.pick("'InnoDB'", "MyISAM"), " MIN_ROWS = 1"+w.mariaDB(100, " ENGINE = Aria")))
}

func (w *Workload) tableOptions() string {
	options := []string{w.maybe(45, w.defaultCharset()), w.maybe(40, w.tableOption()), w.maybe(15, w.tableOption())}
	options = slices.DeleteFunc(shuffled(w, options), func(option string) bool { return option == "" })
	return strings.Join(options, w.maybe(15, ",")) + w.mariaDB(4, " WITH SYSTEM VERSIONING")
}

func (w *Workload) createLike() {
	opening, table := w.creating()
	from := w.table()
	w.run(opening+fmt.Sprintf(w.pick(" LIKE %s", " LIKE %s", " (LIKE %s)"), w.tableName(from)), table, from)
}

// createSelect has the server work out the columns. It logs a statement of its own, which lists them.
func (w *Workload) createSelect() {
	opening, table := w.creating()
	from := w.table()
	list := w.pick("*", w.reference(element(w, w.fields(from)).name)) +
		w.maybe(50, ", 1 AS e1, 'é' AS e2", ", CAST(200 AS UNSIGNED) e3, NULL AS e4, 1.5 + 1",
			", CONVERT('x' USING latin2) AS e5, DATE '2020-01-02' e6")
	labelled := "e7 ENUM('x', 'é')"
	if w.session.wanted != "" || w.session.connection != "" { // see masksLabels
		labelled += " CHARACTER SET latin1"
	}
	opening += w.maybe(30, " (e0 INT UNSIGNED NOT NULL DEFAULT 4000000000)", " ("+labelled+" DEFAULT 'é', UNIQUE (e7))")
	statement := opening + w.maybe(40, w.defaultCharset()) + w.pick(" ", " AS ", " IGNORE ") + "SELECT " + list + " FROM " + w.tableName(from)
	if w.session.hidesOptions() || w.masksLabels(from) || w.CutsLabels != nil && w.CutsLabels(from) {
		w.run(statement+" LIMIT 0", table, from)
		w.discard(table)
		return
	}
	w.run(statement, table, from)
}

// discard drops tables that the binlog does not tell enough of, before they get rows. binlogd rightly halts at those in a backlog.
func (w *Workload) discard(tables ...event.Table) {
	for _, table := range tables {
		w.run("DROP TABLE IF EXISTS "+w.keep(qualified(table)), table)
	}
}

func (w *Workload) dropTables() {
	tables := shuffled(w, w.tables)[:element(w, []int{1, 1, 1, 2})]
	opening := w.pick("DROP TABLE ", "DROP TABLES ", "DROP TABLE IF EXISTS ")
	if strings.Contains(opening, "IF") || w.chance(10) { // without IF EXISTS some servers fail, and still drop the others
		tables = shuffled(w, append(tables, w.freeTable()))
	}
	names := make([]string, len(tables))
	for i, table := range tables {
		names[i] = w.tableName(table)
	}
	if !w.run(opening+strings.Join(names, ", ")+w.maybe(10, " RESTRICT", " CASCADE"), tables...) && w.server.Is57() {
		w.discard(tables...) // it logs all their names with its error, whichever it has dropped
	}
}

func (w *Workload) renameTables() {
	two := shuffled(w, w.tables)
	a, b, free := two[0], two[1], w.freeTable()
	moves := element(w, [][]event.Table{
		{a, free}, {a, free}, {a, free, b, a}, {a, free, b, a, free, b}, {a, free, free, a}, {a, free, free, w.freeTable()},
	})
	var pairs []string
	for pair := range slices.Chunk(moves, 2) {
		pairs = append(pairs, w.tableName(pair[0])+w.mariaDB(10, " NOWAIT", " WAIT 5")+" TO "+w.tableName(pair[1]))
	}
	opening := w.pick("RENAME TABLE ", "RENAME TABLE ", "RENAME TABLES ")
	if w.dialect.MariaDB && w.chance(25) {
		opening += "IF EXISTS " + w.maybe(60, "missing TO "+w.tableName(free)+", ")
	}
	w.run(opening+strings.Join(pairs, ", "), moves...)
}

var databaseSuffixes = []string{"1", "2", "a b", "é"}

func (w *Workload) changeDatabase() {
	db := w.prefix + w.pick(databaseSuffixes...)
	keyword := w.pick("DATABASE", "SCHEMA")
	name := " " + w.name(db)
	exists := slices.Contains(w.databases, db)
	switch n := w.rand.IntN(100); {
	case !exists || n < 15:
		condition := w.maybe(40, " IF NOT EXISTS", " "+w.keep("/*!32312 IF NOT EXISTS*/"))
		if exists {
			condition = " IF NOT EXISTS"
		}
		w.run("CREATE "+keyword+condition+name+w.maybe(60, w.defaultCharset()), event.Table{DB: db})
	case n < 22 && w.dialect.MariaDB:
		w.run("CREATE OR REPLACE "+keyword+name+w.maybe(60, w.defaultCharset()), event.Table{DB: db})
		w.goHome()
	case n < 35:
		w.run("DROP "+keyword+w.maybe(50, " IF EXISTS")+name, event.Table{DB: db})
		w.goHome()
	case n < 55:
		w.run("ALTER "+keyword+w.defaultCharset(), event.Table{DB: w.session.db})
	default:
		w.run("ALTER "+keyword+name+w.defaultCharset()+w.mariaDB(20, " COMMENT "+w.remark()), event.Table{DB: db})
	}
}

// goHome gives the session a database again, since its own may have been dropped.
func (w *Workload) goHome() {
	w.must(w.ddl, "USE "+w.home())
	w.session.db = w.home()
}
