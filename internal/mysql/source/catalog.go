package source

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/binlogd/binlogd/internal/filter"
)

// Table is a table's name. The server lists only those on which the account
// has some privilege, and the replication grants are not enough.
type Table struct{ DB, Name string }

func (t Table) String() string { return t.DB + "." + t.Name }

// Names lists tables for a message, leaving out all but the first twenty.
func Names(tables []Table) string {
	const most = 20
	var names []string
	for _, t := range tables {
		names = append(names, t.String())
	}
	slices.Sort(names)
	names = slices.Compact(names)
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

// Select returns those of tables that f selects, minding case as the server does.
func (s Server) Select(f filter.Filter, tables []Table) []Table {
	if s.FoldsNames() {
		f = f.Fold()
	}
	return slices.DeleteFunc(slices.Clone(tables), func(t Table) bool { return !f.Match(t.DB, t.Name) })
}

func (c *Conn) tables(query string) ([]Table, error) {
	var tables []Table
	// A server can have very many, and a whole result takes several times the memory of their names.
	err := c.Scan(query, func(row []mysql.FieldValue) error {
		tables = append(tables, Table{DB: string(row[0].AsString()), Name: string(row[1].AsString())})
		return nil
	})
	return tables, err
}

// without returns the tables that query does not list.
func (c *Conn) without(tables []Table, query string) ([]Table, error) {
	listed, err := c.tables(query)
	if err != nil {
		return nil, err
	}
	set := make(map[Table]bool, len(listed))
	for _, t := range listed {
		set[t] = true
	}
	return slices.DeleteFunc(slices.Clone(tables), func(t Table) bool { return set[t] }), nil
}

// Tables lists the tables that the account can see, without views.
func (c *Conn) Tables() ([]Table, error) {
	return c.tables("SELECT TABLE_SCHEMA, TABLE_NAME FROM information_schema.TABLES WHERE TABLE_TYPE IN ('BASE TABLE', 'SYSTEM VERSIONED')")
}

// Keyless returns those of tables that have no primary key, nor a unique one that the server uses as such.
func (c *Conn) Keyless(tables []Table) ([]Table, error) {
	return c.without(tables, "SELECT DISTINCT TABLE_SCHEMA, TABLE_NAME FROM information_schema.COLUMNS WHERE COLUMN_KEY = 'PRI'")
}

// LogsCascades reports whether the server logs the rows that foreign keys change.
func (s Server) LogsCascades() bool {
	return !s.MariaDB && s.AtLeast(9, 6) && s.Variables["innodb_native_foreign_keys"] != "ON"
}

// Parents lists the tables that each table's foreign keys refer to.
func (c *Conn) Parents() (map[Table][]Table, error) {
	rows, err := c.Query("SELECT DISTINCT TABLE_SCHEMA, TABLE_NAME, REFERENCED_TABLE_SCHEMA, REFERENCED_TABLE_NAME " +
		"FROM information_schema.KEY_COLUMN_USAGE WHERE REFERENCED_TABLE_NAME IS NOT NULL")
	parents := map[Table][]Table{}
	for _, row := range rows {
		child := Table{DB: row[0], Name: row[1]}
		parents[child] = append(parents[child], Table{DB: row[2], Name: row[3]})
	}
	return parents, err
}
