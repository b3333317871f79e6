package schema

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
	"unique"
)

const innoDB = "innodb"

// edit holds the clauses of an ALTER TABLE, or of a CREATE TABLE, which is an edit of nothing.
// The server does not apply clauses one after another: each names a column or index as it was before the statement.
type edit struct {
	columns        []columnSpec
	droppedColumns []reference
	renamedColumns []reference

	visibleColumns, invisibleColumns []reference

	indexes            []indexSpec
	droppedIndexes     []reference
	renamedIndexes     []reference
	droppedConstraints []string

	foreignKeys        []foreignSpec
	droppedForeignKeys []reference
	// movesRows is set if rows can go or come, as with a partition or under IGNORE.
	movesRows bool

	charset, convertTo, engine    string
	addVersioning, dropVersioning bool
	sequence                      *bool // nil if it stays as it is

	period            Period
	periodConditional bool
	droppedPeriods    []string

	// ordered is set if indexes are in the server's order already, and copies for CREATE TABLE … LIKE.
	ordered, copies bool
	// addsIndex is set for CREATE INDEX, which has no other clause.
	addsIndex bool
	// listsIndex is set if an ADD (…) has or follows an index. For MariaDB, even that of a column's REFERENCES then counts.
	listsIndex bool
	// idle is set if the clauses at most rename the table, or switch its keys on or off. The server then does not define it anew.
	idle bool
	// shown is set if the server has logged a CREATE TABLE of its own, and selects if that says that it is for a CREATE TABLE … SELECT.
	shown, selects bool
}

// reference names a column or index that is dropped, or renamed to another name.
type reference struct {
	name, to string
	// conditional is set by IF EXISTS.
	conditional bool
}

func find(references []reference, name string) int {
	return slices.IndexFunc(references, func(r reference) bool { return sameName(r.name, name) })
}

// bearsOnRows reports whether the edit can change how rows are read, now or after a later edit.
func (e *edit) bearsOnRows() bool {
	clauses := len(e.columns) + len(e.droppedColumns) + len(e.renamedColumns) +
		len(e.droppedIndexes) + len(e.droppedConstraints) + len(e.droppedPeriods)
	return clauses > 0 || e.charset != "" || e.convertTo != "" || e.addVersioning || e.dropVersioning || e.period != Period{} ||
		e.sequence != nil || slices.ContainsFunc(e.indexes, func(x indexSpec) bool { return x.isUnique() })
}

// isVoid recognises MariaDB's CREATE INDEX IF NOT EXISTS of an index that exists. The server does not define the table anew.
func (e *edit) isVoid(t *Table) bool {
	return e.addsIndex && e.indexes[0].conditional && t.index(e.indexes[0].Name) >= 0
}

// editor builds the table that an edit makes of old.
type editor struct {
	*edit
	session  Session
	old, new *Table
	// newNames gives the name that each of old's columns has in new, or "" if it is dropped.
	newNames []string
}

// apply returns the table that results from old, which is nil for a new table. databaseCharset is empty if it is not known.
func (e *edit) apply(old *Table, databaseCharset string, in Session) (*Table, error) {
	if old == nil {
		old = &Table{Charset: databaseCharset, Engine: innoDB}
	}
	ed := editor{edit: e, session: in, old: old, newNames: make([]string, len(old.Columns))}
	ed.new = &Table{
		Charset:     cmp.Or(e.charset, e.convertTo, old.Charset),
		Engine:      strings.Clone(cmp.Or(e.engine, old.Engine)),
		Shadowed:    old.Shadowed,
		GuessedName: old.GuessedName,
		Versioned:   old.Versioned && !e.dropVersioning || e.addVersioning,
		Sequence:    *cmp.Or(e.sequence, &old.Sequence),
	}
	if ed.new.Charset == inherited {
		ed.new.Charset = databaseCharset
	}
	if ed.new.Charset == "" && ed.new.Sequence { // the catalogue shows none, and it has no text
		ed.new.Charset = binary
	}
	if ed.new.Charset == "" {
		return nil, errDatabaseCharset
	}
	for _, step := range []func() error{ed.keepColumns, ed.addColumns, ed.checkColumns, ed.setPeriod, ed.setIndexes} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	if in.is57() {
		ed.new.markSharedLabels()
	}
	ed.noteFormerColumns()
	ed.new.detach()
	return ed.new, nil
}

// detach copies the names that are parts of a statement's text, so that the table does not keep all of that in memory.
func (t *Table) detach() {
	t.Charset, t.GuessedName = strings.Clone(t.Charset), intern(t.GuessedName)
	t.Period = Period{Name: strings.Clone(t.Period.Name), Start: strings.Clone(t.Period.Start), End: strings.Clone(t.Period.End)}
	t.Columns = slices.Clone(t.Columns) // without spare capacity
	for i := range t.Columns {
		c := &t.Columns[i]
		c.Name, c.Type, c.Charset = intern(c.Name), intern(c.Type), intern(c.Charset)
	}
	for i := range t.Indexes {
		x := &t.Indexes[i]
		x.Name = intern(x.Name)
		for j := range x.Parts {
			x.Parts[j].Column = intern(x.Parts[j].Column)
		}
	}
	for i, name := range t.Key {
		t.Key[i] = intern(name)
	}
}

func intern(s string) string { return unique.Make(s).Value() }

func missingColumn(name string) error {
	return fmt.Errorf("the statement names a column %s, which its definition lacks", name)
}

// keepColumns takes over the old columns that are not dropped, each as it is changed or renamed.
func (ed *editor) keepColumns() error {
	for _, r := range slices.Concat(ed.droppedColumns, ed.renamedColumns) {
		if !r.conditional && ed.old.column(r.name) < 0 {
			return missingColumn(r.name)
		}
	}
	for i, c := range ed.old.Columns {
		if find(ed.droppedColumns, c.Name) >= 0 {
			if ed.new.Versioned && (c.Generated == RowStart || c.Generated == RowEnd) {
				return fmt.Errorf("the server keeps the dropped column %s, and hides it", c.Name)
			}
			continue
		}
		var err error
		if n := ed.replacement(c.Name); n >= 0 {
			c, err = ed.resolve(&ed.columns[n])
		} else {
			if !ed.session.MariaDB {
				c.Invisible = find(ed.invisibleColumns, c.Name) >= 0 || c.Invisible && find(ed.visibleColumns, c.Name) < 0
			}
			if n := find(ed.renamedColumns, c.Name); n >= 0 {
				c.Name = ed.renamedColumns[n].to
			}
			c.convert(ed.convertTo, ed.session.Server)
		}
		if err != nil {
			return err
		}
		ed.newNames[i] = c.Name
		ed.new.Columns = append(ed.new.Columns, c)
	}
	return nil
}

// replacement returns the place in the edit of the column that replaces an old one, or -1.
func (ed *editor) replacement(name string) int {
	return slices.IndexFunc(ed.columns, func(c columnSpec) bool { return c.replaces != "" && sameName(c.replaces, name) })
}

// addColumns adds and moves columns in the order of the clauses. AFTER goes by the new names.
func (ed *editor) addColumns() error {
	for i := range ed.columns {
		spec := &ed.columns[i]
		if ed.skipsColumn(i) {
			continue
		}
		if spec.replaces != "" {
			if ed.old.column(spec.replaces) < 0 || ed.replacement(spec.replaces) != i || find(ed.droppedColumns, spec.replaces) >= 0 {
				return missingColumn(spec.replaces)
			}
			if !spec.first && spec.after == "" {
				continue
			}
			at := ed.new.column(spec.Name)
			if at < 0 {
				return missingColumn(spec.Name)
			}
			ed.new.Columns = slices.Delete(ed.new.Columns, at, at+1)
		}
		if err := ed.insertColumn(spec); err != nil {
			return err
		}
	}
	ed.keepGeneratedKeyFirst()
	return nil
}

// keepGeneratedKeyFirst does what MySQL does for a generated invisible primary key, which it knows by its name, type and invisibility.
func (ed *editor) keepGeneratedKeyFirst() {
	const name = "my_row_id"
	old := ed.old
	if ed.session.MariaDB || ed.session.Version < 80030 || old.column(name) != 0 || old.index(primaryName) != 0 || ed.new.Engine != innoDB {
		return
	}
	c := old.Columns[0]
	generated := c.Type == "bigint" && c.Unsigned && c.AutoIncrement && c.Invisible && slices.Equal(old.Key, []string{c.Name})
	if at := ed.new.column(name); generated && at > 0 && sameName(ed.newNames[0], name) {
		c = ed.new.Columns[at]
		ed.new.Columns = slices.Insert(slices.Delete(ed.new.Columns, at, at+1), 0, c)
	}
}

// skipsColumn reports whether the server ignores a column's clause because of its IF EXISTS or IF NOT EXISTS.
func (ed *editor) skipsColumn(i int) bool {
	spec := &ed.columns[i]
	switch {
	case !spec.conditional:
		return false
	case spec.replaces != "":
		return ed.old.column(spec.replaces) < 0
	}
	earlier := slices.ContainsFunc(ed.columns[:i], func(c columnSpec) bool { return sameName(c.Name, spec.Name) })
	return earlier || ed.old.column(spec.Name) >= 0
}

func (ed *editor) insertColumn(spec *columnSpec) error {
	at := len(ed.new.Columns)
	if spec.first {
		at = 0
	} else if spec.after != "" {
		at = ed.new.column(spec.after) + 1
		if at == 0 {
			return missingColumn(spec.after)
		}
	}
	c, err := ed.resolve(spec)
	ed.new.Columns = slices.Insert(ed.new.Columns, at, c)
	return err
}

// resolve returns the column that a clause defines. Beside a CONVERT TO, MySQL 8 sizes a TEXT or BLOB by the column that it replaces.
func (ed *editor) resolve(spec *columnSpec) (Column, error) {
	c, err := spec.resolve(ed.new.Charset, ed.convertTo, ed.session)
	at := ed.old.column(spec.replaces)
	resized := spec.isText() && spec.Type != "longtext" && !spec.sized
	if at >= 0 && ed.convertTo != "" && resized && !ed.session.MariaDB && !ed.session.is57() {
		old := &ed.old.Columns[at]
		c.Type = textType(old.displayWidth() / int64(maxCharBytes(old.Charset)) * int64(maxCharBytes(c.Charset)))
	}
	return c, err
}

// displayWidth returns MySQL's width of a column. It may be too low for a number, but the table map shows what depends on it.
func (c *Column) displayWidth() int64 {
	width := c.Length
	switch {
	case c.Type == "json":
		return 1<<32 - 1
	case c.isText(), c.isSpatial():
		return c.textCapacity()
	case c.Type == "decimal":
		width += min(c.Scale, 1)
		if !c.Unsigned {
			width++
		}
	case c.Type == "enum":
		for _, label := range c.Labels {
			width = max(width, utf8.RuneCountInString(string(label)))
		}
	case c.Type == "set":
		width = len(c.Labels) - 1
		for _, label := range c.Labels {
			width += utf8.RuneCountInString(string(label))
		}
	}
	return int64(width)
}

// checkColumns refuses what no server would have accepted. It shows that the statement met another table than is known here.
func (ed *editor) checkColumns() error {
	seen := make(map[string]bool, len(ed.new.Columns))
	for _, c := range ed.new.Columns {
		name := strings.ToLower(c.Name)
		if seen[name] {
			return fmt.Errorf("the statement adds a column %s, which its definition has already", c.Name)
		}
		seen[name] = true
	}
	if len(seen) == 0 {
		return errors.New("the statement leaves it without columns")
	}
	return nil
}

// newName returns the name that an old column has now, or "" if it is dropped.
func (ed *editor) newName(old string) string {
	if i := ed.old.column(old); i >= 0 {
		return ed.newNames[i]
	}
	return ""
}

func (ed *editor) setPeriod() error {
	period := ed.old.Period
	period.Start, period.End = ed.newName(period.Start), ed.newName(period.End)
	if slices.ContainsFunc(ed.droppedPeriods, func(name string) bool { return sameName(name, period.Name) }) {
		period = Period{}
	}
	if ed.period.Name != "" && (!ed.periodConditional || ed.old.Period.Name == "") {
		period = ed.period
	}
	if period.Name == "" {
		return nil
	}
	for _, name := range []*string{&period.Start, &period.End} {
		i := ed.new.column(*name)
		if i < 0 {
			return missingColumn(*name)
		}
		*name = ed.new.Columns[i].Name
		ed.new.Columns[i].NotNull = true
	}
	ed.new.Period = period
	return nil
}
