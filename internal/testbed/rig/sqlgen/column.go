package sqlgen

import (
	"fmt"
	"slices"
	"strings"
)

// field is what a Workload needs to know of a column, to put it in a key or give it a value.
type field struct {
	name string
	// family is the catalogue's name for the type. For a column that is being drawn, it is that of a similar type.
	family string
	// length is the number in brackets, or how many labels there are.
	length              int
	unsigned, generated bool
}

func (f field) is(families ...string) bool { return slices.Contains(families, f.family) }

func (f field) integer() bool { return f.is("tinyint", "smallint", "mediumint", "int", "bigint") }

func (f field) long() bool {
	return strings.HasSuffix(f.family, "text") || strings.HasSuffix(f.family, "blob")
}

func (f field) short() bool { return f.is("char", "varchar", "binary", "varbinary") }

func (f field) spatial() bool { return shapes[f.family] != "" }

func (f field) indexable() bool {
	return !f.spatial() && !f.is("json", "vector", "compressed") && (!f.short() || f.length > 0)
}

// fieldName draws a name that none of taken has.
func (w *Workload) fieldName(taken []field) string {
	for {
		name := fmt.Sprint(w.pick("c", "c", "c", "Col"), w.between(1, 30))
		if w.chance(25) {
			name = w.pick("first", "after", "comment", "date", "text", "charset", "serial", "enum", "engine", "key", "primary", "index",
				"column", "check", "unique", "constraint", "period", "system", "partition", "if", "to", "unsigned", "default",
				"a b", "a`b", `a"b`, "a'b", `a\`, "a,b", "a.b", "(a", "/*a", "-- a", "a$b", "1_a", "1e3", "42", "é", "表", "ж", " a")
		}
		if !slices.ContainsFunc(taken, func(f field) bool { return strings.EqualFold(f.name, name) }) {
			return name
		}
	}
}

// column draws a column's definition without its name. It has a primary key of its own only if mayBeKey is set.
func (w *Workload) column(name string, others []field, mayBeKey bool) (string, field) {
	if w.chance(6) {
		return w.generatedColumn(name, others)
	}
	text, f := w.columnType()
	f.name = name
	null := w.maybe(65, " NOT NULL", " NOT NULL", " NOT NULL", " NULL")
	attributes := []string{w.maybe(10, " COMMENT "+w.remark()), w.defaultValue(f, null == " NOT NULL")}
	if f.indexable() && !f.long() && f.length < 200 {
		switch {
		case mayBeKey && w.chance(25):
			null = w.maybe(50, " NOT NULL")
			attributes[1] = w.pick(" PRIMARY KEY", " PRIMARY KEY", " KEY")
			if f.integer() {
				attributes = append(attributes, w.maybe(30, " AUTO_INCREMENT"))
			}
		case w.chance(12):
			attributes = append(attributes, w.pick(" UNIQUE", " UNIQUE KEY"))
		case f.integer() && w.chance(2):
			attributes[1] = " SERIAL DEFAULT VALUE"
		}
	}
	if (w.since(23) || w.dialect.MariaDB) && len(others) > 1 && null != " NOT NULL" {
		attributes = append(attributes, w.maybe(12, " INVISIBLE"))
	}
	attributes = append(attributes, null, w.maybe(only(!w.dialect.MariaDB, 3), " COLUMN_FORMAT DYNAMIC", " STORAGE DISK"))
	for _, attribute := range shuffled(w, attributes) {
		text += w.versioned(attribute)
	}
	hasCharset := strings.Contains(w.restore(text), "COLLATE") || strings.Contains(w.restore(text), "SET")
	if f.is("varchar", "text", "enum") && !hasCharset && w.chance(5) {
		text += " COLLATE " + w.collation(w.charset())
	}
	return text + w.maybe(3, " CHECK (1 IS NOT NULL)", " REFERENCES nowhere (id) ON DELETE CASCADE"), f
}

func (w *Workload) defaultValue(f field, notNull bool) string {
	options := []string{w.maybe(only(!notNull, 100), " DEFAULT NULL")}
	switch {
	case f.integer():
		options = append(options, " DEFAULT 1", " DEFAULT '0'", " DEFAULT +1", " DEFAULT TRUE", " DEFAULT 0x01", " DEFAULT 1e0")
		if w.since(13) || w.dialect.MariaDB {
			options = append(options, " DEFAULT (1 + (NULL IS NOT NULL))")
		}
	case f.is("decimal", "double"):
		options = append(options, " DEFAULT 0.0", " DEFAULT .0", " DEFAULT -0")
	case f.is("bit"):
		options = append(options, " DEFAULT b'1'")
	case f.is("timestamp", "datetime"):
		now := fmt.Sprintf("%s(%d)", w.pick("CURRENT_TIMESTAMP", "NOW", "LOCALTIME"), f.length)
		options = append(options, " DEFAULT '2020-01-02 03:04:05'", " DEFAULT "+now, " DEFAULT "+now+" ON UPDATE "+now)
	case f.short() && f.length >= 20:
		options = append(options, " DEFAULT ''", " DEFAULT "+w.literal("a, b)"), " DEFAULT _latin1'x' 'y'", " DEFAULT N'null'")
	}
	return w.maybe(35, options...)
}

func (w *Workload) generatedColumn(name string, others []field) (string, field) {
	f := field{name: name, family: "int", generated: true}
	text, expression := w.pick("TINYINT UNSIGNED", "INT", "BIGINT UNSIGNED"), "200"
	if len(others) > 0 && w.chance(30) {
		expression = "200 + (" + w.reference(element(w, others).name) + " IS NOT NULL)"
	}
	if w.chance(40) {
		f = field{name: name, family: "varchar", length: 20, generated: true}
		text = "VARCHAR(20)" + w.maybe(50, " CHARACTER SET latin1", " CHARSET utf16", " COLLATE utf8mb4_bin")
		expression = "CONCAT(_utf8mb4 X'c3a9', ') NOT NULL')"
	}
	text += w.maybe(50, " GENERATED ALWAYS") + " AS (" + expression + ")"
	text += w.pick("", " VIRTUAL", " STORED", " STORED"+w.mariaDB(30, " INVISIBLE"))
	return text + w.maybe(only(!w.dialect.MariaDB, 40), " NOT NULL") + w.maybe(15, " UNIQUE"), f
}

var longPrefixes = []int{1, 10, 10, 63, 85}

// keyParts draws the columns of an index, or nothing if no column can be in one.
func (w *Workload) keyParts(fields []field) string {
	var parts []string
	most := element(w, []int{1, 1, 1, 2, 2, 3})
	for _, f := range shuffled(w, fields) {
		if len(parts) == most || !f.indexable() || f.generated && w.chance(70) {
			continue
		}
		part := w.reference(f.name)
		switch {
		case f.long() && w.dialect.MariaDB && w.chance(30): // a unique key then has a hidden column for a hash
		case f.long() || f.short() && f.length > 100:
			part += fmt.Sprintf("(%d)", element(w, longPrefixes))
		case f.short() && w.chance(35): // a prefix that is the whole column does not count as one
			part += fmt.Sprintf("(%d)", element(w, []int{f.length, w.between(1, f.length)}))
		}
		parts = append(parts, part+w.maybe(15, " ASC", " DESC"))
	}
	if parts == nil {
		return ""
	}
	return " (" + strings.Join(parts, ", ") + ")"
}

// indexName draws from so few names that they meet those which the server makes up from a column's.
func (w *Workload) indexName() string {
	return w.name(fmt.Sprint(w.pick("k", "k", "Key", "c"), w.between(1, 30), w.maybe(5, "_2")))
}

// key draws an index or a constraint, as CREATE TABLE lists it and ALTER TABLE adds it.
func (w *Workload) key(fields []field, mayBePrimary bool) string {
	parts := w.keyParts(fields)
	constraint := w.maybe(25, "CONSTRAINT ", "CONSTRAINT "+w.name(w.unique("rule"))+" ")
	name := w.maybe(60, " "+w.indexName())
	using := w.maybe(10, " USING BTREE", " USING HASH")
	options := w.maybe(15, " COMMENT "+w.remark(), " USING BTREE", " KEY_BLOCK_SIZE = 0")
	switch n := w.rand.IntN(100); {
	case parts == "" || n < 5:
		return constraint + "CHECK (2 > 1 OR 'a,' IS NOT NULL)"
	case n < 40 && mayBePrimary:
		return constraint + "PRIMARY KEY" + using + parts + options
	case n < 75:
		return constraint + "UNIQUE" + w.pick("", " KEY", " INDEX") + name + using + parts + options
	case n < 80 && w.since(13):
		return w.pick("UNIQUE ", "") + "KEY" + name + " ((" + w.reference(element(w, fields).name) + " IS NULL))"
	case n >= 96:
		if i := slices.IndexFunc(fields, field.spatial); i >= 0 {
			return "SPATIAL" + w.pick("", " KEY") + name + " (" + w.reference(fields[i].name) + ")"
		}
		if i := slices.IndexFunc(fields, func(f field) bool { return f.is("text", "varchar") }); i >= 0 {
			return "FULLTEXT" + w.pick("", " INDEX") + name + " (" + w.reference(fields[i].name) + ")"
		}
	case n < 86:
		if i := slices.IndexFunc(fields, field.integer); i >= 0 {
			return constraint + "FOREIGN KEY" + name + " (" + w.reference(fields[i].name) + ") REFERENCES parent (id)" +
				w.maybe(50, " ON DELETE CASCADE", " ON UPDATE NO ACTION ON DELETE RESTRICT")
		}
	}
	return w.pick("KEY", "INDEX") + name + using + parts + options
}
