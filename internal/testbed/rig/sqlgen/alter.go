package sqlgen

import (
	"regexp"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/pkg/event"
)

// alteration draws the clauses of one ALTER TABLE. It follows them only so far that most are accepted.
type alteration struct {
	*Workload
	// fields are the columns after the clauses so far, and untouched those of the old ones that no clause has named.
	fields, untouched []field
	indexes           []string
	hasKey            bool
	clauses           []string
	// staying counts the old columns that are not dropped. onExpression is set if the table has a key on an expression.
	staying      int
	onExpression bool
}

// mostFields keeps a table from growing until its rows no longer fit a page.
const mostFields = 12

func (w *Workload) alterTable() {
	table := w.table()
	tables := []event.Table{table}
	clauses := w.alterClauses(table)
	if w.chance(6) {
		to := w.freeTable()
		tables = append(tables, to)
		clauses = slices.Insert(clauses, w.between(0, len(clauses)), "RENAME "+w.pick("", "TO ", "AS ")+w.tableName(to))
	}
	opening := w.mariaDB(5, "SET STATEMENT max_statement_time = 100, lock_wait_timeout = 50 FOR ") +
		"ALTER " + w.mariaDB(10, "IGNORE ") + "TABLE " + w.mariaDB(10, "IF EXISTS ")
	w.run(opening+w.tableName(table)+w.mariaDB(8, " NOWAIT", " WAIT 5")+" "+strings.Join(clauses, ", "), tables...)
	w.sameTables = len(tables) == 1
	// MariaDB leaves the old table behind if it copies it to a new name, and the old name needs escaping in a file's.
	if len(tables) > 1 && w.dialect.MariaDB {
		w.list()
		if slices.Contains(w.tables, table) && slices.Contains(w.tables, tables[1]) {
			w.discard(table)
		}
	}
}

var timeWord = regexp.MustCompile(`\bTIME\b`)

func (w *Workload) alterClauses(table event.Table) []string {
	a := &alteration{Workload: w, fields: w.fields(table)}
	a.indexes, a.onExpression = w.indexes(table)
	a.staying = len(a.fields)
	a.untouched = shuffled(w, a.fields)
	a.hasKey = slices.Contains(a.indexes, "PRIMARY")
	if w.chance(85) { // rows that do not fit the new columns or keys would fail most statements
		w.empty(table)
	}
	renames := w.since(0) || w.dialect.MariaDB
	for range element(w, []int{1, 1, 1, 1, 2, 2, 2, 3, 3, 4, 6}) {
		left := len(a.untouched)
		// MariaDB keeps the dropped bounds of system time where they were, and its catalogue does not show where that is.
		droppable := left > 0 && (!a.untouched[0].generated || !a.untouched[0].is("timestamp"))
		// If no old column stays, MySQL puts new ones after the hidden column of a key on an expression, and logs a wrong primary key.
		droppable = droppable && (a.staying > 1 || !a.onExpression)
		w.oneOf(
			choice{only(len(a.fields) < mostFields, 20), a.add}, choice{only(len(a.fields) < mostFields, 3), a.addList},
			choice{only(droppable && len(a.fields) > 1, 13), a.drop}, choice{only(left > 0, 24), a.change},
			choice{only(left > 0 && renames, 6), a.rename}, choice{only(left > 1, 4), a.swap}, choice{only(droppable, 3), a.replace},
			choice{only(left > 0, 3), a.alterColumn}, choice{12, a.addKey}, choice{only(len(a.indexes) > 0, 12), a.changeKey},
			choice{5, a.convert}, choice{9, a.option}, choice{only(w.dialect.MariaDB, 4), a.conditional},
		)
	}
	// MySQL 9.6 can crash if it adds a TIME column with a key to a table that has rows.
	if w.server.MySQLAtLeast(9, 6) && timeWord.MatchString(w.restore(strings.Join(a.clauses, " "))) {
		w.empty(table)
	}
	return a.clauses
}

func (a *alteration) clause(parts ...string) { a.clauses = append(a.clauses, strings.Join(parts, "")) }

func (a *alteration) columnKeyword() string { return a.maybe(50, "COLUMN ") }

// take chooses an old column for a clause, and removes it from the fields.
func (a *alteration) take() field {
	f := a.untouched[0]
	a.untouched = a.untouched[1:]
	a.fields = slices.DeleteFunc(a.fields, func(other field) bool { return other.name == f.name })
	return f
}

func (a *alteration) place() string {
	switch n := a.rand.IntN(100); {
	case n < 18:
		return " FIRST"
	case n < 55 && len(a.fields) > 0:
		after := element(a.Workload, a.fields)
		if a.chance(70) { // otherwise a later clause may move or rename it
			a.untouched = slices.DeleteFunc(a.untouched, func(f field) bool { return f.name == after.name })
		}
		return " AFTER " + a.reference(after.name)
	}
	return ""
}

// define draws a column with its name, and its place if placed is set, and adds it to the fields.
func (a *alteration) define(name string, placed bool) string {
	text, f := a.column(name, a.fields, !a.hasKey && a.chance(40))
	a.hasKey = a.hasKey || a.declaresKey(text)
	if placed {
		text += a.place()
	}
	a.fields = append(a.fields, f)
	return a.name(name) + " " + text
}

func (a *alteration) add() {
	a.clause("ADD ", a.columnKeyword(), a.mariaDB(15, "IF NOT EXISTS "), a.define(a.fieldName(a.fields), true))
}

func (a *alteration) addList() {
	first, second := a.define(a.fieldName(a.fields), false), a.define(a.fieldName(a.fields), false)
	a.clause("ADD ", a.columnKeyword(), "(", first, ", ", second, a.maybe(30, ", "+a.key(a.fields, false)), ")")
}

func (a *alteration) drop() {
	a.staying--
	a.clause("DROP ", a.columnKeyword(), a.mariaDB(15, "IF EXISTS "), a.reference(a.take().name), a.maybe(5, " RESTRICT", " CASCADE"))
}

func (a *alteration) change() {
	old := a.take()
	keywords := a.columnKeyword() + a.mariaDB(15, "IF EXISTS ")
	switch n := a.rand.IntN(100); {
	case n < 45:
		a.clause("MODIFY ", keywords, a.define(old.name, true))
	case n < 50:
		a.clause("MODIFY ", keywords, a.define(strings.ToUpper(old.name), true))
	default:
		a.clause("CHANGE ", keywords, a.reference(old.name), " ", a.define(a.pick(old.name, a.fieldName(a.fields), a.fieldName(a.fields)), true))
	}
}

func (a *alteration) renameTo(old field, name string) {
	a.clause("RENAME COLUMN ", a.reference(old.name), " TO ", a.name(name))
	old.name = name
	a.fields = append(a.fields, old)
}

func (a *alteration) rename() {
	old := a.take()
	a.renameTo(old, a.pick(a.fieldName(a.fields), a.fieldName(a.fields), strings.ToUpper(old.name)))
}

// swap gives two columns each other's names, which shows that clauses are not applied one after the other.
func (a *alteration) swap() {
	x, y := a.take(), a.take()
	if (a.since(0) || a.dialect.MariaDB) && a.chance(50) {
		a.renameTo(x, y.name)
		a.renameTo(y, x.name)
		return
	}
	a.clause("CHANGE ", a.reference(x.name), " ", a.define(y.name, true))
	a.clause("CHANGE ", a.reference(y.name), " ", a.define(x.name, true))
}

// replace drops a column and adds one of the same name, in either order.
func (a *alteration) replace() {
	a.staying--
	old := a.take()
	a.clauses = append(a.clauses, shuffled(a.Workload, []string{"DROP " + a.reference(old.name), "ADD " + a.define(old.name, true)})...)
}

func (a *alteration) alterColumn() {
	f := a.take()
	a.fields = append(a.fields, f)
	actions := []string{" DROP DEFAULT"}
	if f.integer() {
		actions = append(actions, " SET DEFAULT 1")
	}
	if a.since(23) {
		actions = append(actions, " SET INVISIBLE", " SET VISIBLE")
	}
	a.clause("ALTER ", a.columnKeyword(), a.reference(f.name), a.pick(actions...))
}

func (a *alteration) addKey() {
	key := a.key(a.fields, !a.hasKey)
	a.hasKey = a.hasKey || a.declaresKey(key)
	a.clause("ADD ", key)
	if a.chance(80) {
		a.untouched = nil
	}
}

func (a *alteration) changeKey() {
	name := element(a.Workload, a.indexes)
	a.indexes = slices.DeleteFunc(a.indexes, func(other string) bool { return other == name })
	switch n := a.rand.IntN(100); {
	case name == "PRIMARY":
		a.hasKey = false
		a.clause(a.pick("DROP PRIMARY KEY", "DROP PRIMARY KEY", "DROP INDEX `PRIMARY`"))
	case strings.HasPrefix(name, "rule") && a.chance(30): // a foreign key may have given its name to the index
		a.clause("DROP FOREIGN KEY ", a.reference(name))
	case n < 25:
		a.clause("RENAME ", a.pick("INDEX ", "KEY "), a.reference(name), " TO ", a.indexName())
	case n < 32 && a.since(0):
		a.clause("ALTER INDEX ", a.reference(name), a.pick(" INVISIBLE", " VISIBLE"))
	case n < 32 && a.dialect.UUIDs:
		a.clause("ALTER INDEX ", a.reference(name), a.pick(" IGNORED", " NOT IGNORED"))
	case n < 45 && (a.since(19) || a.dialect.MariaDB):
		a.clause("DROP CONSTRAINT ", a.reference(name))
	default:
		a.clause("DROP ", a.pick("INDEX ", "KEY "), a.mariaDB(20, "IF EXISTS "), a.reference(name))
	}
}

func (a *alteration) convert() {
	charset := a.charset()
	target := a.quotable(charset) + a.maybe(30, " COLLATE "+a.collation(charset))
	target = a.pick(target, target, target, target, target, "DEFAULT")
	if a.session.connection == "binary" { // it applies to the statement's own labels too
		target = a.charsetOfAnyBytes()
	}
	a.clause("CONVERT TO ", a.charsetKeyword(), " ", target)
}

func (a *alteration) option() {
	a.clause(strings.TrimSpace(a.pick(a.defaultCharset(), a.defaultCharset(), a.tableOption(), a.tableOption()+a.defaultCharset(),
		a.pick("FORCE", "ALGORITHM = COPY", "ALGORITHM DEFAULT", "LOCK = SHARED", "ENABLE KEYS", "DISABLE KEYS"))))
}

// conditional draws a clause that MariaDB skips, or that depends on what the table has.
func (a *alteration) conditional() {
	name := a.fieldName(a.fields)
	if len(a.untouched) > 0 && a.chance(50) {
		existing := a.reference(a.untouched[0].name)
		a.clause("ADD ", a.columnKeyword(), "IF NOT EXISTS ", existing, " BIGINT UNSIGNED", a.maybe(30, " UNIQUE"), a.place())
		return
	}
	parts := a.keyParts(a.fields)
	if parts != "" && a.chance(50) {
		index := a.maybe(70, " "+a.name(element(a.Workload, slices.Concat(a.indexes, []string{"k1"}))))
		a.clause("ADD ", a.pick("PRIMARY KEY IF NOT EXISTS", "UNIQUE IF NOT EXISTS"+index, "UNIQUE KEY IF NOT EXISTS"+index), parts)
		return
	}
	a.clause(a.pick("DROP IF EXISTS "+a.name(name), "MODIFY IF EXISTS "+a.name(name)+" INT FIRST", "DROP INDEX IF EXISTS missing",
		"CHANGE IF EXISTS "+a.name(name)+" other INT", "DROP FOREIGN KEY IF EXISTS missing", "DROP CONSTRAINT IF EXISTS missing",
		"RENAME COLUMN IF EXISTS "+a.name(name)+" TO other"))
}

// changeIndex draws the statements that do to an index what ALTER TABLE does.
func (w *Workload) changeIndex() {
	w.sameTables = true
	table := w.table()
	on := " ON " + w.tableName(table)
	indexes, _ := w.indexes(table)
	if len(indexes) > 0 && w.chance(45) {
		w.run("DROP INDEX "+w.mariaDB(20, "IF EXISTS ")+w.reference(element(w, indexes))+on, table)
		return
	}
	parts := w.keyParts(w.fields(table))
	if parts == "" {
		return
	}
	w.empty(table)
	opening, name := "CREATE "+w.maybe(70, "UNIQUE ")+"INDEX ", w.indexName()
	if w.dialect.MariaDB && len(indexes) > 0 && w.chance(40) {
		opening = w.pick(opening+"IF NOT EXISTS ", strings.Replace(opening, "CREATE", "CREATE OR REPLACE", 1))
		name = w.reference(element(w, indexes))
	}
	w.run(opening+name+w.maybe(15, " USING BTREE")+on+parts+w.maybe(15, " ALGORITHM = COPY", " COMMENT "+w.remark()), table)
}
