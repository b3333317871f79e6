package schema

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// ForeignKey is a table's reference to a parent.
type ForeignKey struct {
	Name    string   `json:"name"`
	Columns []string `json:"columns"`
	// Parent has no DB if that is the table's own, so that equal tables in several databases have one definition.
	Parent Name `json:"parent"`
	// Referenced is empty if the key refers to the parent's primary key without naming its columns.
	Referenced []string `json:"referenced,omitempty"`
	// OnDelete and OnUpdate are Cascade, SetNull, or empty for a rule that changes no row.
	OnDelete string `json:"on_delete,omitempty"`
	OnUpdate string `json:"on_update,omitempty"`
	// Doubtful is set if the table may not have the key at this place in the binlog.
	Doubtful bool `json:"doubtful,omitempty"`
}

// The rules of a foreign key that change rows.
const (
	Cascade = "cascade"
	SetNull = "set null"
)

// ParentOf returns the parent of a key that the table child has.
func (k ForeignKey) ParentOf(child Name) Name {
	return Name{DB: cmp.Or(k.Parent.DB, child.DB), Name: k.Parent.Name}
}

func (k *ForeignKey) setParent(parent, child Name) {
	k.Parent = Name{DB: intern(parent.DB), Name: intern(parent.Name)}
	if parent.DB == child.DB {
		k.Parent.DB = ""
	}
}

// foreignSpec is a foreign key as a statement defines it. Its Name is empty if the server is to make one up.
type foreignSpec struct {
	ForeignKey
	conditional bool
}

// foreignKey reads the parent of a foreign key, and its rules.
func (p *parser) foreignKey() (k ForeignKey) {
	p.expect("REFERENCES")
	ahead := *p
	ahead.name()
	k.Parent = p.tableName()
	if !ahead.token.Is(".") {
		k.Parent.DB = "" // it is the child's, and not the session's
	}
	if p.accept("(") {
		for more := true; more; more = p.accept(",") {
			k.Referenced = append(k.Referenced, intern(p.name()))
		}
		p.expect(")")
	}
	if p.accept("MATCH") {
		p.name()
	}
	for p.at("ON", "DELETE") || p.at("ON", "UPDATE") {
		p.advance()
		rule := &k.OnUpdate
		if p.token.Is("DELETE") {
			rule = &k.OnDelete
		}
		p.advance()
		switch {
		case p.accept("CASCADE"):
			*rule = Cascade
		case p.accept("SET", "NULL"):
			*rule = SetNull
		default:
			p.acceptAny("SET", "NO")
			p.name()
		}
	}
	return k
}

// generatedName is what InnoDB puts between a table's name and a number, to name a foreign key.
const generatedName = "_ibfk_"

// setForeignKeys gives t, which the edit has just made of old, its foreign keys. old is nil for a new table.
func (e *edit) setForeignKeys(t, old *Table, name Name, in Session) {
	if t.Engine != innoDB { // the other engines ignore them
		return
	}
	var existing []ForeignKey
	if old != nil {
		existing = old.ForeignKeys
	}
	has := func(keys []ForeignKey, name string) bool {
		return slices.ContainsFunc(keys, func(k ForeignKey) bool { return sameName(k.Name, name) })
	}
	lost := slices.ContainsFunc(e.droppedForeignKeys, func(r reference) bool { return !r.conditional && !has(existing, r.name) })
	for _, k := range existing {
		isNamed := func(name string) bool { return sameName(name, k.Name) }
		if find(e.droppedForeignKeys, k.Name) < 0 && !slices.ContainsFunc(e.droppedConstraints, isNamed) {
			k.Columns = e.renamed(k.Columns)
			k.Doubtful = k.Doubtful || lost // the server knows one of them by another name
			t.ForeignKeys = append(t.ForeignKeys, k)
		}
	}
	number := lastGenerated(existing, name)
	for _, spec := range e.foreignKeys {
		k := spec.ForeignKey
		if spec.conditional && has(existing, k.Name) {
			continue
		}
		if k.Name == "" {
			number++
			k.Name = name.Name + generatedName + strconv.Itoa(number)
		}
		if k.Referenced == nil && in.MariaDB {
			k.Referenced = k.Columns
		}
		k.Name = intern(k.Name)
		k.setParent(k.ParentOf(name), name)
		t.ForeignKeys = append(t.ForeignKeys, k)
	}
}

func lastGenerated(keys []ForeignKey, table Name) (last int) {
	for _, k := range keys {
		if digits, ok := strings.CutPrefix(k.Name, table.Name+generatedName); ok {
			n, _ := strconv.Atoi(digits)
			last = max(last, n)
		}
	}
	return last
}

// renamed returns the names that columns have after the edit.
func (e *edit) renamed(columns []string) []string {
	columns = slices.Clone(columns)
	for i, name := range columns {
		if n := find(e.renamedColumns, name); n >= 0 {
			columns[i] = intern(e.renamedColumns[n].to)
		}
		for _, c := range e.columns {
			if sameName(c.replaces, name) {
				columns[i] = intern(c.Name)
			}
		}
	}
	return columns
}

func (e *edit) renamesColumns() bool {
	renames := func(c columnSpec) bool { return c.replaces != "" && c.replaces != c.Name }
	return len(e.renamedColumns) > 0 || slices.ContainsFunc(e.columns, renames)
}

// moved returns t as it is under another name, which the names of its foreign keys follow.
func (t *Table) moved(from, to Name) *Table {
	return t.withForeignKeys(func(k *ForeignKey) {
		k.setParent(k.ParentOf(from), to)
		if number, ok := strings.CutPrefix(k.Name, from.Name+generatedName); ok {
			k.Name = to.Name + generatedName + number
		}
	})
}

// Doubted returns t with all its foreign keys marked as doubtful.
func (t *Table) Doubted() *Table { return t.withForeignKeys(func(k *ForeignKey) { k.Doubtful = true }) }

func (t *Table) withForeignKeys(change func(*ForeignKey)) *Table {
	if len(t.ForeignKeys) == 0 {
		return t
	}
	changed := *t
	changed.ForeignKeys = slices.Clone(t.ForeignKeys)
	for i := range changed.ForeignKeys {
		change(&changed.ForeignKeys[i])
	}
	return &changed
}

// followParent makes the keys of all tables follow a parent that is renamed, or whose columns are.
func (f *follower) followParent(op operation) {
	renamesColumns := op.edit != nil && op.edit.renamesColumns()
	if f.err != nil || op.to == (Name{}) && !renamesColumns {
		return
	}
	names := slices.Collect(maps.Keys(f.pending))
	for c := range f.state.Unordered() {
		if _, pending := f.pending[c.Name]; !pending && c.Table != nil && len(c.Table.ForeignKeys) > 0 {
			names = append(names, c.Name)
		}
	}
	slices.SortFunc(names, CompareNames)
	for _, child := range names {
		c, _ := f.get(child)
		refers := func(k ForeignKey) bool { return k.ParentOf(child) == op.name }
		if c.Table == nil || !slices.ContainsFunc(c.Table.ForeignKeys, refers) {
			continue
		}
		f.setTable(child, c.Table.withForeignKeys(func(k *ForeignKey) {
			if !refers(*k) {
				return
			}
			if renamesColumns {
				k.Referenced = op.edit.renamed(k.Referenced)
			}
			k.setParent(cmp.Or(op.to, op.name), child)
		}), nil)
	}
}

// CompareNames orders tables by database, and then by name.
func CompareNames(a, b Name) int { return cmp.Or(cmp.Compare(a.DB, b.DB), cmp.Compare(a.Name, b.Name)) }
