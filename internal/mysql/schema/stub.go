package schema

import (
	"errors"

	"github.com/binlogd/binlogd/internal/mysql/row"
	"github.com/binlogd/binlogd/internal/mysql/statement"
)

var errUnread = errors.New("definitions cannot be read yet")

// Definition checks t against a table map, and returns what full metadata would give. The error says what differs.
func (t *Table) Definition(m *row.TableMap) (row.Definition, error) {
	return row.Definition{}, errUnread
}

// ReadsLike reports whether every row gives the same event under t as under other.
func (t *Table) ReadsLike(other *Table) bool { return t == other }

// SQL returns a CREATE TABLE that ParseTable reads back.
func (t *Table) SQL(n Name) string { return "" }

// ParseTable reads one CREATE TABLE. defaultCharset is that of its database.
func ParseTable(sql string, s Session, defaultCharset string) (Name, *Table, error) {
	return Name{}, nil, errUnread
}

// Follow returns what a logged statement does, to be applied in order. sql is UTF-8, as charset.Decode gives it.
func (s *State) Follow(sql string, in Session) []Change {
	var changes []Change
	for _, t := range Touches(sql, in) {
		changes = append(changes, Change{Name: t.Name, Unknown: errUnread.Error()})
	}
	return changes
}

// Touch is a name, folded, whose definition a statement may change, create or drop.
type Touch struct {
	Name Name
	// Tables is set if Name is a database whose tables are dropped.
	Tables bool
}

// Touches lists what a statement may change, whatever the state.
func Touches(sql string, in Session) []Touch {
	var touches []Touch
	for _, t := range statement.Parse(sql, in.DB, in.Mode()).Targets {
		touches = append(touches, Touch{Name: in.fold(t.Table)})
	}
	return touches
}
