package schema

import (
	"cmp"
	"fmt"
)

// columnSpec is a column as a statement defines it. Its character set and labels are not settled, since table options may follow.
type columnSpec struct {
	Column
	literals []literal
	// textLength is the n of TEXT(n).
	textLength int
	// sized is set if a TEXT has such an n.
	sized bool
	// collated is set by BINARY or COLLATE, which can choose a collation without naming a character set.
	collated bool
	// null is set if the column is declared NULL.
	null bool
	// These are the keys that the definition declares.
	primary, unique bool
	references      *ForeignKey
	// constraint is the last name that was given to one.
	constraint string
	versioned  bool
	// hasDefault is set by any default but NULL.
	hasDefault bool

	// replaces is the column that a CHANGE or MODIFY defines anew.
	replaces string
	// conditional is set by MariaDB's IF EXISTS and IF NOT EXISTS.
	conditional bool
	first       bool
	after       string
}

// columnDefinition reads a column, and adds it to e with the keys that it declares.
func (p *parser) columnDefinition(e *edit, c columnSpec) {
	c.Name = p.columnName()
	p.dataType(&c)
	for p.err == nil && p.columnAttribute(&c) {
	}
	if p.accept("FIRST") {
		c.first = true
	} else if p.accept("AFTER") {
		c.after = p.name()
	}
	p.settleNull(&c)
	e.columns = append(e.columns, c)
	e.addVersioning = e.addVersioning || c.versioned

	add := func(x Index) {
		x.Parts = []Part{{Column: c.Name}}
		e.indexes = append(e.indexes, indexSpec{Index: x, conditional: c.conditional, references: x.Implicit})
	}
	if c.primary {
		add(Index{Kind: Primary})
	}
	if c.unique && (!c.primary || !p.session.MariaDB) {
		add(Index{Kind: Unique})
	}
	if c.references != nil && (p.session.MariaDB || p.session.Version >= 90000) { // earlier versions of MySQL ignore it
		add(Index{Implicit: true})
		c.references.Columns = []string{intern(c.Name)}
		e.foreignKeys = append(e.foreignKeys, foreignSpec{ForeignKey: *c.references})
	}
}

// columnName takes a name, which MySQL 5.7 and MariaDB allow to follow those of its database and table.
func (p *parser) columnName() string {
	p.accept(".")
	name := p.name()
	for p.accept(".") {
		name = p.name()
	}
	return name
}

func (c *columnSpec) setSerial() {
	c.NotNull = true
	c.AutoIncrement = true
	c.unique = true
}

func (p *parser) settleNull(c *columnSpec) {
	switch {
	case c.Generated == RowStart, c.Generated == RowEnd:
		c.NotNull = true
	case c.Generated != "" && p.session.MariaDB:
		c.NotNull = false
	case c.Type == "timestamp" && p.session.ImplicitTimestamps && !c.null:
		c.NotNull = true
	}
}

// columnAttribute reads one attribute, and reports whether there was one.
func (p *parser) columnAttribute(c *columnSpec) bool {
	switch {
	case p.acceptAny("UNSIGNED", "ZEROFILL"):
		c.Unsigned = c.Type != "year"
	case p.accept("NOT", "NULL"):
		c.NotNull = true
	case p.accept("AUTO_INCREMENT"):
		c.NotNull, c.AutoIncrement = c.NotNull || !p.shown, true // a later NULL undoes it, and the server does not show that NULL
	case p.accept("NULL"):
		c.NotNull, c.null = false, true
	case p.accept("SERIAL", "DEFAULT", "VALUE"):
		c.setSerial()
	case p.accept("PRIMARY", "KEY"), p.accept("KEY"):
		c.primary, c.NotNull = true, true
	case p.accept("UNIQUE"):
		p.accept("KEY")
		c.unique = true
	case p.accept("BINARY"), p.charsetClause(&c.Charset):
		c.collated = true
	case p.accept("ASCII"):
		c.Charset = "latin1"
	case p.accept("UNICODE"):
		c.Charset = "ucs2"
	case p.accept("BYTE"):
		c.Charset = binary
	case p.accept("COMPRESSED"):
		c.Compressed = true
		if p.token.Is("=") {
			p.skipOptionValue()
		}
	case p.accept("GENERATED", "ALWAYS", "AS"), p.accept("AS"):
		c.Generated = p.generation()
	case p.accept("WITH", "SYSTEM", "VERSIONING"):
		c.versioned = true
	case p.session.MariaDB && p.token.Is("CHECK"):
		// A column has one check, so any other takes the place of the one that JSON implies.
		ahead := *p
		c.JSON = ahead.accept("CHECK", "(", "JSON_VALID", "(") && sameName(ahead.take(), c.Name) && ahead.accept(")", ")")
		return p.skipColumnAttribute()
	case p.token.Is("VISIBLE", "INVISIBLE"):
		c.Invisible = p.token.Is("INVISIBLE") && !p.session.MariaDB
		return p.skipColumnAttribute()
	case p.token.Is("REFERENCES"):
		c.references = new(p.foreignKey())
		c.references.Name = c.constraint
	case p.accept("CONSTRAINT"):
		if !p.token.Is("CHECK", "REFERENCES") {
			c.constraint = p.name()
		}
	case p.accept("DEFAULT"):
		c.hasDefault = !p.token.Is("NULL") && !p.at("(", "NULL", ")")
		p.skipValue()
	default:
		return p.skipColumnAttribute()
	}
	return true
}

// skipColumnAttribute passes over an attribute that has no bearing on rows, and reports whether there was one.
func (p *parser) skipColumnAttribute() bool {
	switch {
	case p.accept("ON", "UPDATE"):
		p.skipValue()
	case p.acceptAny("COMMENT", "COLUMN_FORMAT", "STORAGE", "SRID", "ENGINE_ATTRIBUTE", "SECONDARY_ENGINE_ATTRIBUTE"):
		p.skipOptionValue()
	case p.accept("CHECK"):
		p.skipGroup()
	case p.acceptAny("SIGNED", "VISIBLE", "INVISIBLE", "ENFORCED"):
	case p.accept("NOT", "ENFORCED"), p.accept("NOT", "SECONDARY"), p.accept("WITHOUT", "SYSTEM", "VERSIONING"):
	default:
		return p.skipAssignment()
	}
	return true
}

// generation reads what follows AS.
func (p *parser) generation() string {
	switch {
	case p.accept("ROW", "START"):
		return RowStart
	case p.accept("ROW", "END"):
		return RowEnd
	}
	p.skipGroup()
	if p.acceptAny("STORED", "PERSISTENT") {
		return Stored
	}
	p.accept("VIRTUAL")
	return Virtual
}

// resolve returns the column that c defines in a table with a default character set. convertTo is that of a CONVERT TO, if any.
func (c *columnSpec) resolve(tableCharset, convertTo string, in Session) (Column, error) {
	column := c.Column
	if !column.hasCharset() {
		column.Charset = ""
		return column, nil
	}
	if column.Charset == inherited {
		return column, fmt.Errorf("binlogd does not understand the character set of column %s", c.Name)
	}
	// From 10.9 on, MariaDB takes such a collation from the table's default, also beside a CONVERT TO.
	followsTable := in.MariaDB && in.Version >= 100900 && c.collated && column.Charset == ""
	column.Charset = cmp.Or(column.Charset, tableCharset)
	if convertTo != "" && column.Charset != binary && !followsTable {
		column.Charset = convertTo
	}
	column.fit(int64(c.textLength), in.Server)
	column.setLabels(c.literals, in)
	return column, nil
}

// convert applies CONVERT TO, under which a TEXT grows to hold as many characters as before.
func (c *Column) convert(to string, s Server) {
	if to == "" || !c.hasCharset() || c.Charset == binary || c.Charset == to {
		return
	}
	c.reinterpretLabels(to, s)
	textLength := c.textCapacity() / int64(maxCharBytes(c.Charset))
	c.Charset = to
	c.fit(textLength, s)
}
