package schema

import (
	"crypto/sha256"
	"encoding/json"
	"iter"
	"maps"
	"slices"
	"strings"
)

// Change is the whole new state of one table or database. Exactly one field besides Name and Partial is set.
type Change struct {
	Name Name `json:"name"`
	// Table is a table's definition.
	Table *Table `json:"table,omitempty"`
	// Charset is a database's default character set.
	Charset string `json:"charset,omitempty"`
	// Partial is set on a database that may have tables which the state lacks.
	Partial bool `json:"partial,omitempty"`
	// Sight is set without a Name if the state may lack databases. It is the [Server.Sight] that they were listed under.
	Sight string `json:"sight,omitempty"`
	// Dropped is set if Name does not exist. A database takes its tables with it.
	Dropped bool `json:"dropped,omitempty"`
	// Unknown says why the definition is not known. It quotes no literal of a statement.
	Unknown string `json:"unknown,omitempty"`
}

// Database returns the change that gives a database the default character set that the server has named.
func Database(name, charset string) Change {
	return Change{Name: Name{DB: name}, Charset: canonical(charset)}
}

// State holds the definitions of a server's tables and databases at one place in its binlog. It is not safe for concurrent use.
type State struct {
	server    Server
	databases map[string]Change
	tables    map[string]map[string]entry // by database, then by name
	// shared lets equal definitions share memory, since many servers have the same tables for each of thousands of tenants.
	shared map[digest]*sharedTable
}

type digest [sha256.Size]byte

type sharedTable struct {
	table  *Table
	digest digest
	users  int
}

// entry is a table's definition, or else the reason why it is unknown.
type entry struct {
	shared  *sharedTable
	unknown string
}

func (e entry) change(n Name) Change {
	if e.shared == nil {
		return Change{Name: n, Unknown: e.unknown}
	}
	return Change{Name: n, Table: e.shared.table}
}

// NewState returns a state without any database.
func NewState(s Server) *State {
	return &State{server: s, databases: map[string]Change{}, tables: map[string]map[string]entry{}, shared: map[digest]*sharedTable{}}
}

// Key returns n folded as lower_case_table_names says. The names that a State returns are folded, and those that it takes need not be.
func (s *State) Key(n Name) Name { return s.server.Fold(n) }

// Fold returns a name as the server compares it.
func (s Server) Fold(n Name) Name {
	if s.LowerCase == 0 {
		return n
	}
	return Name{DB: strings.ToLower(n.DB), Name: strings.ToLower(n.Name)}
}

// Get returns the last change that was applied to n. It reports false if there is none, or if n has been dropped.
func (s *State) Get(n Name) (Change, bool) {
	n = s.Key(n)
	if n.Name == "" {
		c, ok := s.databases[n.DB]
		return c, ok
	}
	e, ok := s.tables[n.DB][n.Name]
	return e.change(n), ok
}

// Tables lists what a database has, in the order of the names.
func (s *State) Tables(db string) []Change {
	db = s.Key(Name{DB: db}).DB
	var tables []Change
	for _, name := range slices.Sorted(maps.Keys(s.tables[db])) {
		tables = append(tables, s.tables[db][name].change(Name{DB: db, Name: name}))
	}
	return tables
}

// Apply makes c the state of its name.
func (s *State) Apply(c Change) {
	// A name can be a part of a long statement, which must not be kept alive.
	c.Name = s.Key(Name{DB: strings.Clone(c.Name.DB), Name: strings.Clone(c.Name.Name)})
	db, name := c.Name.DB, c.Name.Name
	switch {
	case name == "" && c.Dropped:
		for _, e := range s.tables[db] {
			s.release(e)
		}
		delete(s.tables, db)
		delete(s.databases, db)
	case name == "":
		s.databases[db] = c
	case c.Dropped:
		s.release(s.tables[db][name])
		delete(s.tables[db], name)
	default:
		if s.tables[db] == nil {
			s.tables[db] = map[string]entry{}
		}
		old := s.tables[db][name]
		s.tables[db][name] = entry{shared: s.share(c.Table), unknown: c.Unknown}
		s.release(old)
	}
}

func (s *State) share(t *Table) *sharedTable {
	if t == nil {
		return nil
	}
	encoded, _ := json.Marshal(t) // a Table holds nothing that cannot be encoded
	sum := digest(sha256.Sum256(encoded))
	if s.shared[sum] == nil {
		s.shared[sum] = &sharedTable{table: t, digest: sum}
	}
	s.shared[sum].users++
	return s.shared[sum]
}

func (s *State) release(e entry) {
	if e.shared == nil {
		return
	}
	e.shared.users--
	if e.shared.users == 0 {
		delete(s.shared, e.shared.digest)
	}
}

// Unordered yields the tables in any order.
func (s *State) Unordered() iter.Seq[Change] {
	return func(yield func(Change) bool) {
		for db, tables := range s.tables {
			for name, e := range tables {
				if !yield(e.change(Name{DB: db, Name: name})) {
					return
				}
			}
		}
	}
}

// All yields the databases and then the tables, each in the order of their names. Applying them to a new State gives an equal one.
func (s *State) All() iter.Seq[Change] {
	return func(yield func(Change) bool) {
		for _, db := range slices.Sorted(maps.Keys(s.databases)) {
			if !yield(s.databases[db]) {
				return
			}
		}
		for _, db := range slices.Sorted(maps.Keys(s.tables)) {
			for _, c := range s.Tables(db) {
				if !yield(c) {
					return
				}
			}
		}
	}
}
