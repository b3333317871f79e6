package sqlgen

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

// Workload runs random DDL on a server, and writes rows that show what each table has become.
//
// It has no model of what a statement does, so it cannot share a mistake with binlogd's: it asks the server what there is,
// and draws the next statement from that. The seed and the server's version decide every statement.
type Workload struct {
	// Accepted counts the statements that the server ran, without those that only write rows or set up a session.
	Accepted int
	// Rejected counts the others, by the number of the server's error.
	Rejected map[uint16]int
	// OnReject, if set, is told of each of those.
	OnReject func(statement string, err error)
	// CutsLabels, if set, reports whether a table has labels that end in part of a character. The server shows them without it.
	CutsLabels func(event.Table) bool

	t          rig.T
	server     *rig.MySQLServer
	dialect    Dialect
	collations map[string][]string
	rand       *rand.Rand
	prefix     string
	// ddl changes its settings all the time, and dml never does.
	ddl, dml *sql.Conn
	session  session
	// verbatim holds the parts of the statements being drawn that respelling must leave alone.
	verbatim []string

	databases []string
	tables    []event.Table
	log       []logged
	// changed holds the tables that accepted statements of this step have named.
	changed []event.Table
	// sameTables is set if this step cannot have changed which tables there are. Listing them is slow.
	sameTables bool
	serial     int
}

// logged is a statement that the server accepted.
type logged struct {
	text   string
	tables []event.Table
}

// NewWorkload returns a workload that keeps to the databases whose names begin with prefix.
func NewWorkload(t rig.T, server *rig.MySQLServer, prefix string, seed uint64) *Workload {
	t.Helper()
	w := &Workload{
		Rejected: map[uint16]int{}, t: t, server: server, dialect: For(t, server), collations: map[string][]string{},
		rand: rand.New(rand.NewPCG(seed, 0)), prefix: prefix,
	}
	for _, c := range server.Rows(t, "SHOW COLLATION") {
		w.collations[c["Charset"]] = append(w.collations[c["Charset"]], c["Collation"])
	}
	for _, names := range w.collations {
		slices.Sort(names)
	}
	w.ddl = w.connect()
	w.dml = w.connect()
	server.Exec(t, "CREATE DATABASE "+w.home())
	// A reader that starts after the workload could not otherwise tell whether the first CREATE DATABASE IF NOT EXISTS did anything.
	for _, suffix := range databaseSuffixes {
		server.Exec(t, "CREATE DATABASE "+Quote(prefix+suffix), "DROP DATABASE "+Quote(prefix+suffix))
	}
	w.must(w.dml, Session)
	w.must(w.ddl, "USE "+w.home())
	w.session.db = w.home()
	return w
}

// home is the one database that is never dropped.
func (w *Workload) home() string { return w.prefix + "home" }

func (w *Workload) connect() *sql.Conn {
	conn, err := w.server.Open(w.t, "").Conn(w.t.Context())
	if err != nil {
		w.t.Fatalf("connect: %v", err)
	}
	w.t.Cleanup(func() { _ = conn.Close() })
	w.must(conn, "SET foreign_key_checks = 0")
	return conn
}

// The number of tables stays between these, so that each has a long history.
const (
	fewestTables = 4
	mostTables   = 14
)

// Step makes one random change, which may take several statements. It returns the tables that may now differ.
func (w *Workload) Step() []event.Table {
	w.verbatim = nil
	w.changed, w.sameTables = nil, false
	if w.databases == nil {
		w.list()
	}
	if w.chance(30) {
		w.changeSession()
	}
	switch {
	case len(w.tables) < fewestTables:
		w.createTable()
	case len(w.tables) > mostTables:
		w.dropTables()
	default:
		w.oneOf(
			choice{44, w.alterTable}, choice{12, w.createTable}, choice{3, w.createLike}, choice{3, w.createSelect},
			choice{7, w.renameTables}, choice{4, w.dropTables}, choice{5, w.changeIndex}, choice{5, w.changeDatabase},
			choice{1, w.ghost}, choice{1, w.percona}, choice{2, w.partition}, choice{1, w.temporary}, choice{8, w.noise},
			choice{only(w.dialect.MariaDB, 4), w.mariaDBForm},
		)
	}
	if !w.sameTables {
		w.list()
	}
	return slices.DeleteFunc(w.Tables(), func(table event.Table) bool { return !slices.Contains(w.changed, table) })
}

// Tables returns all tables that there are.
func (w *Workload) Tables() []event.Table { return slices.Clone(w.tables) }

// History returns the last statements that named a table, at most n, each with its session's settings.
func (w *Workload) History(table event.Table, n int) string {
	var texts []string
	for _, l := range slices.Backward(w.log) {
		if len(texts) < n && slices.Contains(l.tables, table) {
			texts = append(texts, l.text)
		}
	}
	slices.Reverse(texts)
	return strings.Join(texts, "\n")
}

func (w *Workload) list() {
	w.databases = nil
	w.tables = nil
	for _, row := range w.server.Rows(w.t, "SELECT schema_name AS db FROM information_schema.schemata") {
		if strings.HasPrefix(row["db"], w.prefix) {
			w.databases = append(w.databases, row["db"])
		}
	}
	slices.Sort(w.databases)
	for _, db := range w.databases {
		for _, row := range w.server.Rows(w.t, "SHOW FULL TABLES FROM "+Quote(db)) {
			if kind := row["Table_type"]; kind != "VIEW" && kind != "SEQUENCE" {
				w.tables = append(w.tables, event.Table{DB: db, Table: row["Tables_in_"+db]})
			}
		}
	}
	slices.SortFunc(w.tables, func(a, b event.Table) int { return strings.Compare(a.DB+"."+a.Table, b.DB+"."+b.Table) })
}

// run sends a statement that concerns some tables, and reports whether the server accepted it.
func (w *Workload) run(statement string, tables ...event.Table) bool {
	text := w.spell(statement)
	sent, charset := w.encode(text)
	if charset != w.session.charset {
		w.session.charset = charset
		w.must(w.ddl, w.session.setNames())
	}
	if err := w.try(w.ddl, sent); err != nil {
		w.Rejected[err.Number]++
		if w.OnReject != nil {
			w.OnReject(text, err)
		}
		return false
	}
	w.Accepted++
	w.changed = append(w.changed, tables...)
	w.log = append(w.log, logged{fmt.Sprintf("-- %v\n%s;", w.session, text), tables})
	return true
}

// try returns the server's refusal, if any. Any other error ends the test.
func (w *Workload) try(conn *sql.Conn, statement string) *mysql.MySQLError {
	ctx, cancel := context.WithTimeout(w.t.Context(), rig.Patience)
	defer cancel()
	_, err := conn.ExecContext(ctx, statement)
	var refusal *mysql.MySQLError
	if err != nil && !errors.As(err, &refusal) {
		w.t.Fatalf("%s: %v", statement, err)
	}
	return refusal
}

func (w *Workload) must(conn *sql.Conn, statement string) {
	if err := w.try(conn, statement); err != nil {
		w.t.Fatalf("%s: %v", statement, err)
	}
}

// choice is something to do, and how often beside the others.
type choice struct {
	weight int
	do     func()
}

// only is weight where something can be done, and otherwise zero.
func only(possible bool, weight int) int {
	if possible {
		return weight
	}
	return 0
}

func (w *Workload) oneOf(choices ...choice) {
	total := 0
	for _, c := range choices {
		total += c.weight
	}
	n := w.rand.IntN(total)
	for _, c := range choices {
		n -= c.weight
		if n < 0 {
			c.do()
			return
		}
	}
}

func element[T any](w *Workload, options []T) T { return options[w.rand.IntN(len(options))] }

func shuffled[T any](w *Workload, options []T) []T {
	options = slices.Clone(options)
	w.rand.Shuffle(len(options), func(i, j int) { options[i], options[j] = options[j], options[i] })
	return options
}

func (w *Workload) pick(options ...string) string { return element(w, options) }

func (w *Workload) between(low, high int) int { return low + w.rand.IntN(high-low+1) }

func (w *Workload) chance(percent int) bool { return w.rand.IntN(100) < percent }

// maybe returns one of options so often in a hundred, and otherwise nothing.
func (w *Workload) maybe(percent int, options ...string) string {
	if !w.chance(percent) {
		return ""
	}
	return w.pick(options...)
}

// mariaDB is maybe for what only MariaDB understands.
func (w *Workload) mariaDB(percent int, options ...string) string {
	return w.maybe(only(w.dialect.MariaDB, percent), options...)
}

// since reports whether the server is MySQL 8.0 of a patch level, or later.
func (w *Workload) since(patch int) bool { return w.server.MySQLAtLeast(8, 0, patch) }

// unique returns a name that has not been used.
func (w *Workload) unique(stem string) string {
	w.serial++
	return fmt.Sprint(stem, w.serial)
}
