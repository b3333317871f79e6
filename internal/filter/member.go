package filter

import (
	"errors"
	"strings"
)

// Member is a pattern of three names: a table's, and that of one of its columns or operations.
type Member struct {
	table pattern
	name  glob // in lower case, since case matters in neither columns nor operations
}

// ParseMember reads db.table.name, with the * and backticks that New takes.
func ParseMember(text string) (Member, error) {
	names, err := parseNames(text)
	if err != nil {
		return Member{}, err
	}
	if len(names) != 3 {
		return Member{}, errors.New("write three names with dots between them and * for any; put a name that holds a dot in backticks")
	}
	return Member{table: pattern{db: names[0], table: names[1]}, name: names[2].lower()}, nil
}

// MatchTable reports whether m is about a table. fold ignores case.
func (m Member) MatchTable(db, table string, fold bool) bool {
	p := m.table
	if fold {
		p = pattern{db: p.db.lower(), table: p.table.lower()}
		db, table = strings.ToLower(db), strings.ToLower(table)
	}
	return p.db.match(db) && p.table.match(table)
}

// MatchName reports whether m's last part matches a name.
func (m Member) MatchName(name string) bool { return m.name.match(strings.ToLower(name)) }

// Names returns the three names with their stars, and without quotes. m matches them.
func (m Member) Names() (db, table, name string) {
	return strings.Join(m.table.db, "*"), strings.Join(m.table.table, "*"), strings.Join(m.name, "*")
}

func (m Member) String() string {
	return m.table.db.String() + "." + m.table.table.String() + "." + m.name.String()
}
