package schema

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
)

var (
	errFailed          = errors.New("the statement failed on the server, and may have done a part of its work")
	errTemporary       = errors.New("the statement may have meant a temporary table")
	errExistence       = errors.New("it is not known whether it existed before")
	errDatabaseCharset = errors.New("the character set of its database is not known")
	errTableCharset    = errors.New("the server has logged its CREATE TABLE without its character set")
	errNoTable         = errors.New("no earlier definition of it is known")
)

// Follow returns what a logged statement does, to be applied in order. sql is UTF-8, as charset.Decode gives it.
// A name that the statement leaves as it was is left out.
func (s *State) Follow(sql string, in Session) []Change {
	in.LowerCase = s.server.LowerCase
	ops, err := parse(sql, in)
	if len(ops) == 0 {
		return nil
	}
	if in.Failed {
		err = errFailed
	}
	f := follower{state: s, session: in, err: err, pending: map[Name]Change{}}
	for _, op := range ops {
		f.follow(op)
	}
	return f.result()
}

// follower applies the operations of one statement, each of which sees the work of those before it.
type follower struct {
	state   *State
	session Session
	// err is why the statement as a whole cannot be followed.
	err     error
	pending map[Name]Change
	order   []Name
	// emptied is the database that the statement drops, if any.
	emptied []Change
}

func (f *follower) get(n Name) (Change, bool) {
	if c, ok := f.pending[n]; ok {
		return c, !c.Dropped
	}
	return f.state.Get(n)
}

func (f *follower) set(c Change) {
	if _, ok := f.pending[c.Name]; !ok {
		f.order = append(f.order, c.Name)
	}
	f.pending[c.Name] = c
}

func (f *follower) setUnknown(n Name, why error) { f.set(Change{Name: n, Unknown: why.Error()}) }

func (f *follower) setTable(n Name, t *Table, err error) {
	if err != nil {
		f.setUnknown(n, err)
		return
	}
	f.set(Change{Name: n, Table: t})
}

func (f *follower) result() []Change {
	changes := f.emptied
	for _, n := range f.order {
		c := f.pending[n]
		old, existed := f.state.Get(n)
		if unchanged := c.Dropped && !existed || existed && reflect.DeepEqual(c, old); !unchanged || f.emptied != nil {
			changes = append(changes, c)
		}
	}
	return changes
}

// absent reports whether n certainly does not exist. It goes by what the catalogue showed when it was read, since grants change.
func (f *follower) absent(n Name) bool {
	if c, ok := f.pending[n]; ok {
		return c.Dropped
	}
	if _, ok := f.state.Get(n); ok || IsSystem(n.DB) {
		return false
	}
	if n.Name != "" {
		db, _ := f.get(Name{DB: n.DB})
		return db.Charset != "" && !db.Partial
	}
	listing, _ := f.state.Get(Name{})
	server := f.state.server
	return listing.Sight == "" || listing.Sight == server.Sight && !server.Hides(n.DB)
}

// databaseCharset returns the default of the database that n is in, or "" if it is not known.
func (f *follower) databaseCharset(n Name) string {
	db, _ := f.get(Name{DB: n.DB})
	return db.Charset
}

// table returns the definition that an operation starts from.
func (f *follower) table(n Name) (*Table, error) {
	c, ok := f.get(n)
	switch {
	case f.err != nil:
		return nil, f.err
	case !ok:
		return nil, errNoTable
	case c.Table == nil:
		return nil, errors.New(c.Unknown)
	case f.session.ThreadSpecific && c.Table.Shadowed:
		return nil, errTemporary
	}
	return c.Table, nil
}

func (f *follower) follow(op operation) {
	switch op.kind {
	case createTable, createDatabase:
		f.create(op)
	case alterTable:
		f.alter(op)
		f.followParent(op)
	case createTemporary:
		if c, _ := f.get(op.name); c.Table != nil {
			shadowed := *c.Table
			shadowed.Shadowed = true
			f.setTable(op.name, &shadowed, nil)
		}
	case optimizeTable:
		if t, err := f.table(op.name); err == nil && t.Engine == innoDB {
			f.alter(operation{name: op.name, edit: &edit{}})
		}
	case dropTable:
		if f.err != nil && !f.absent(op.name) {
			f.setUnknown(op.name, f.err)
		} else {
			f.set(Change{Name: op.name, Dropped: true})
		}
	case dropView:
		// With IF EXISTS, MariaDB logs the name of a table too, and leaves that table alone.
		if c, ok := f.get(op.name); ok && c.Table != nil && !op.conditional && f.err == nil {
			f.setUnknown(op.name, errors.New("it was dropped as a view"))
		}
	case alterDatabase:
		f.setDatabase(op)
	case dropDatabase:
		f.dropDatabase(op.name)
	}
}

func (f *follower) create(op operation) {
	if op.conditional && !f.absent(op.name) {
		if _, exists := f.get(op.name); !exists {
			f.setUnknown(op.name, errExistence)
		}
		return
	}
	switch {
	case op.kind == createDatabase:
		if f.err == nil && len(f.state.tables[op.name.DB]) > 0 {
			f.dropDatabase(op.name) // it is new, so the tables that might have been in it are not
		}
		f.setDatabase(op)
	case f.err != nil:
		f.setUnknown(op.name, f.err)
	case op.like != Name{}:
		// MariaDB marks whatever drops a table. In row format it never logs the copy of a temporary table as a LIKE.
		if op.replaces && !f.absent(op.name) {
			f.session.ThreadSpecific = false
		}
		t, err := f.table(op.like)
		if err != nil {
			f.setUnknown(op.name, fmt.Errorf("it is a copy of %s.%s, whose definition is not known", op.like.DB, op.like.Name))
			return
		}
		t, err = (&edit{copies: true}).apply(t, "", f.session)
		f.setTable(op.name, t, err)
	case f.hidesCharset(op.edit):
		f.setUnknown(op.name, errTableCharset)
	default:
		t, err := op.edit.apply(nil, f.databaseCharset(op.name), f.session)
		if err == nil {
			op.edit.setForeignKeys(t, nil, op.name, f.session)
		}
		f.setTable(op.name, t, err)
	}
}

// hidesCharset reports whether a CREATE TABLE that the server wrote may be of a table with another default than its database's.
// The server writes the default only if the client gave one, so not for a copy of a temporary table. In some modes it never does.
func (f *follower) hidesCharset(e *edit) bool {
	copies := f.session.ThreadSpecific && e.engine != "" && !e.selects // it names the engine of every such copy
	return e.shown && e.charset == "" && (copies || f.session.SQLMode&modesWithoutOptions != 0)
}

func (f *follower) alter(op operation) {
	// What is renamed without being a table is a view.
	if f.absent(op.name) && (op.conditional || op.edit == nil) && f.err == nil {
		if !op.conditional && op.to != (Name{}) {
			f.set(Change{Name: op.to, Dropped: true})
		}
		return
	}
	t, err := f.table(op.name)
	if err == nil && op.edit != nil && !op.edit.idle && !op.edit.isVoid(t) {
		t, err = f.edit(t, op)
	}
	if op.to == (Name{}) {
		f.setTable(op.name, t, err)
		return
	}
	if f.session.Failed || errors.Is(err, errTemporary) {
		f.setUnknown(op.name, err)
	} else {
		f.set(Change{Name: op.name, Dropped: true})
	}
	if err == nil {
		t = t.moved(op.name, op.to)
	}
	f.setTable(op.to, t, err)
}

func (f *follower) edit(t *Table, op operation) (*Table, error) {
	const tablesOwnSince = 100900
	if op.edit.convertTo == inherited {
		// In MySQL and older versions of MariaDB, that is the default of the session's database.
		switch in := f.session; {
		case in.MariaDB && in.Version >= tablesOwnSince:
			op.edit.convertTo = f.databaseCharset(op.name)
		case in.DB == "":
			op.edit.convertTo = canonical(in.ServerCharset)
		default:
			op.edit.convertTo = f.databaseCharset(Name{DB: in.DB})
		}
		if op.edit.convertTo == "" {
			return nil, errDatabaseCharset
		}
	}
	edited, err := op.edit.apply(t, f.databaseCharset(op.name), f.session)
	if err == nil {
		op.edit.setForeignKeys(edited, t, op.name, f.session)
	}
	return edited, err
}

func (f *follower) setDatabase(op operation) {
	if op.charset == "" || op.charset == inherited {
		op.charset = canonical(f.session.ServerCharset)
	}
	switch {
	case f.err != nil:
		f.setUnknown(op.name, f.err)
	case op.charset == "":
		f.setUnknown(op.name, errors.New("the server's character set is not known"))
	default:
		old, _ := f.get(op.name)
		partial := op.kind == alterDatabase && (old.Charset == "" || old.Partial)
		f.set(Change{Name: op.name, Charset: op.charset, Partial: partial})
	}
}

func (f *follower) dropDatabase(n Name) {
	if !f.session.Failed {
		f.emptied = []Change{{Name: n, Dropped: true}}
		return
	}
	f.setUnknown(n, errFailed)
	for _, table := range slices.Sorted(maps.Keys(f.state.tables[n.DB])) {
		f.setUnknown(Name{DB: n.DB, Name: table}, errFailed)
	}
}
