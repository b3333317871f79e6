// Package sqlgen draws random tables, values and statements for property tests.
// Outside rapid.Check, rapid.Custom(f).Example(seed) draws from it.
// A Workload draws long histories of DDL instead, and runs them on a server.
//
// It is apart from rig because importing rapid adds flags to a program.
package sqlgen

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"

	"pgregory.net/rapid"

	"github.com/binlogd/binlogd/internal/testbed/rig"
)

// Session must precede the statements, so that the server cuts values to fit and keeps impossible dates.
const Session = "SET sql_mode = 'ALLOW_INVALID_DATES'"

// Defaults makes a package's property tests seeded and quick. rapid's own flags and variables override it.
func Defaults(t rig.T, checks int) {
	for name, value := range map[string]string{"seed": "1", "checks": fmt.Sprint(checks), "nofailfile": "true"} {
		if os.Getenv("RAPID_"+strings.ToUpper(name)) == "" {
			if err := flag.Set("rapid."+name, value); err != nil {
				t.Fatalf("%v", err)
			}
		}
	}
}

// Dialect is what a server offers.
type Dialect struct {
	MariaDB, Vectors, UUIDs bool
	// MySQL57 avoids what SELECT gives wrongly there: a whole double in JSON, and in conda-forge's build a label in a wide character set.
	MySQL57 bool
	// Generated allows generated columns, which MariaDB leaves out of MINIMAL images.
	Generated bool
	Charsets  []string
}

// For asks a server for its dialect.
func For(t rig.T, s *rig.MySQLServer) Dialect {
	t.Helper()
	var major, minor int
	if _, err := fmt.Sscanf(s.Value(t, "SELECT @@version"), "%d.%d", &major, &minor); err != nil {
		t.Fatalf("read the server's version: %v", err)
	}
	d := Dialect{MariaDB: s.MariaDB, Generated: true, Vectors: !s.MariaDB && major >= 9, UUIDs: s.MariaDB && (major > 10 || minor >= 7)}
	d.MySQL57 = s.Is57()
	const query = "SELECT character_set_name AS name FROM information_schema.character_sets WHERE character_set_name <> 'binary' ORDER BY 1"
	for _, set := range s.Rows(t, query) {
		d.Charsets = append(d.Charsets, set["name"])
	}
	return d
}

// Name draws an awkward name, which n keeps apart from others.
func Name(t *rapid.T, n int) string {
	letters := rapid.RuneFrom([]rune("a.* >%`\"'\\/\t\n-;#$Zé表\u00a0"))
	return fmt.Sprint(rapid.StringOfN(letters, 0, 6, -1).Draw(t, "name"), "_", n)
}

// Quote writes a name for a statement.
func Quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// Column is a column that statements may set.
type Column struct {
	Name string
	Type
	Key, Invisible bool
}

func (c Column) definition() string {
	words := []string{Quote(c.Name), c.SQL, "NULL"}
	if c.Key {
		words[2] = "NOT NULL"
	} else if c.Invisible {
		words = append(words, "/*!80023 INVISIBLE */ /*M! INVISIBLE */")
	}
	return strings.Join(words, " ")
}

func (c Column) value(t *rapid.T) string {
	if !c.Key && between(t, 0, 9) == 5 {
		return "NULL"
	}
	return c.Value.Draw(t, "value")
}

// Table draws statements for one table, and follows the changes that they make
// to its shape. Besides Columns it has the integer n, by which statements choose
// rows, and perhaps columns generated from n.
type Table struct {
	Name    string
	Columns []Column

	dialect Dialect
	named   int
}

// Table draws a table of a few columns.
func (d Dialect) Table(t *rapid.T, name string) *Table {
	return d.table(t, name, rapid.SliceOfN(rapid.SampledFrom(d.kinds()), 1, 6).Draw(t, "kinds"))
}

// WideTable draws a table with a column from each family of types.
func (d Dialect) WideTable(t *rapid.T, name string) *Table {
	return d.table(t, name, rapid.Permutation(d.kinds()).Draw(t, "kinds"))
}

func (d Dialect) table(t *rapid.T, name string, kinds []func(*rapid.T) Type) *Table {
	table := &Table{Name: name, dialect: d}
	keys := pick(t, 1, 0, 2)
	for _, kind := range kinds {
		c := table.column(t, kind)
		c.Key = c.Indexable && keys > 0
		if c.Key {
			keys--
		}
		table.Columns = append(table.Columns, c)
	}
	return table
}

func (b *Table) column(t *rapid.T, kind func(*rapid.T) Type) Column {
	b.named++
	return Column{Name: Name(t, b.named), Type: kind(t), Invisible: pick(t, false, false, true)}
}

// Keyed reports whether the table has a primary key.
func (b *Table) Keyed() bool {
	return slices.ContainsFunc(b.Columns, func(c Column) bool { return c.Key })
}

// Create draws the table's CREATE TABLE.
func (b *Table) Create(t *rapid.T) string {
	parts := []string{"n INT"}
	var key []string
	for _, c := range b.Columns {
		parts = append(parts, c.definition())
		if c.Key {
			key = append(key, Quote(c.Name))
		}
	}
	for _, generated := range []string{"twice BIGINT AS (n * 2) VIRTUAL", "spelt VARCHAR(20) AS (CONCAT('n', n)) STORED"} {
		if b.dialect.Generated && pick(t, false, true) {
			parts = slices.Insert(parts, between(t, 1, len(parts)), generated)
		}
	}
	if len(key) > 0 {
		slices.Reverse(key)
		parts = append(parts, "PRIMARY KEY ("+strings.Join(key, ", ")+")")
	}
	return "CREATE TABLE " + Quote(b.Name) + " (" + strings.Join(parts, ", ") + ")"
}

// Insert draws an INSERT of up to so many rows. It sets every column, since a
// MINIMAL image lacks those left to their defaults.
func (b *Table) Insert(t *rapid.T, rows int) string { return "INSERT IGNORE" + b.into(t, rows) }

func (b *Table) into(t *rapid.T, rows int) string {
	names, tuples := []string{"n"}, make([]string, rows)
	for _, c := range b.Columns {
		names = append(names, Quote(c.Name))
	}
	for i := range tuples {
		values := []string{fmt.Sprint(between(t, 0, 99))}
		for _, c := range b.Columns {
			values = append(values, c.value(t))
		}
		tuples[i] = "(" + strings.Join(values, ", ") + ")"
	}
	return " INTO " + Quote(b.Name) + " (" + strings.Join(names, ", ") + ") VALUES " + strings.Join(tuples, ", ")
}

// Change draws a statement that changes rows, keys included.
func (b *Table) Change(t *rapid.T) string {
	where := pick(t, " WHERE n % 2 = 0", "", " WHERE n % 3 = 1", " LIMIT 1")
	update := "UPDATE IGNORE " + Quote(b.Name) + " SET "
	switch pick(t, "update", "patch", "insert", "delete", "replace", "upsert") {
	case "insert":
		return b.Insert(t, between(t, 1, 4))
	case "delete":
		return "DELETE FROM " + Quote(b.Name) + pick(t, " LIMIT 1", " WHERE n % 3 = 2")
	case "replace":
		return "REPLACE" + b.into(t, 2)
	case "upsert":
		return b.Insert(t, 2) + " ON DUPLICATE KEY UPDATE n = n + 1"
	case "patch":
		if i := slices.IndexFunc(b.Columns, func(c Column) bool { return c.SQL == "JSON" }); i >= 0 {
			return update + b.dialect.patch(t, Quote(b.Columns[i].Name)) + where
		}
	}
	set := []string{pick(t, "n = n + 1", "n = n")}
	for _, i := range rapid.SliceOfNDistinct(rapid.IntRange(0, len(b.Columns)-1), 1, 4, rapid.ID).Draw(t, "columns") {
		set = append(set, Quote(b.Columns[i].Name)+" = "+b.Columns[i].value(t))
	}
	return update + strings.Join(set, ", ") + where
}

func (d Dialect) patch(t *rapid.T, column string) string {
	doc := column
	for range between(t, 1, 3) {
		path := pick(t, "'$.a'", "'$.list[0]'", "'$.list[1]'", "'$.new'")
		doc = pick(t, fmt.Sprintf("JSON_SET(%s, %s, %s)", doc, path, d.jsonValue(t, 0)), fmt.Sprintf("JSON_REMOVE(%s, %s)", doc, path))
	}
	return column + " = " + doc
}

// Alter draws an ALTER TABLE that adds, drops, moves, renames or replaces a column.
func (b *Table) Alter(t *rapid.T) string {
	alter := "ALTER TABLE " + Quote(b.Name)
	i := between(t, 0, len(b.Columns)-1)
	old, fresh := b.Columns[i], b.column(t, pick(t, b.dialect.kinds()...))
	place := pick(t, " FIRST", "", " AFTER n")
	switch action := pick(t, "replace", "add", "move", "drop"); {
	case action == "move":
		b.Columns[i].Name = fresh.Name
		return alter + " CHANGE " + Quote(old.Name) + " " + b.Columns[i].definition() + place + ", ALGORITHM = COPY"
	case action == "add" || old.Key || len(b.Columns) == 1:
		b.Columns = append(b.Columns, fresh)
		return alter + " ADD " + fresh.definition() + place
	case action == "drop":
		b.Columns = slices.Delete(b.Columns, i, i+1)
		return alter + " DROP " + Quote(old.Name)
	}
	fresh.Name = old.Name
	b.Columns[i] = fresh
	return alter + " DROP " + Quote(old.Name) + ", ADD " + fresh.definition() + place
}
