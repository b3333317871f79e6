package shape

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/internal/mysql/schema"
	"github.com/binlogd/binlogd/internal/mysql/statement"
	"github.com/binlogd/binlogd/internal/publish/record"
)

// fill takes a table that a query has filled. The binlog has its columns but not that query, so any of them may hold
// hidden values. One that has a hidden column's name is taken to be that. Another stays visible only if some table has
// a visible column of the same name and type.
func (l *learner) fill(table record.Column, ddl DDL) {
	known := l.survey(table, ddl)
	// A replay may no longer know the tables that explained a column, and must not hide what has been published since.
	digest := sha256.Sum256([]byte(ddl.SQL))
	first := l.link(table, record.Column{Name: hex.EncodeToString(digest[:8])}) // dormant
	for _, clause := range statement.Clauses(ddl.SQL, ddl.Session.Mode()) {
		if clause.Column == "" {
			continue
		}
		column := withName(table, clause.Column)
		origin, hidden := l.hiddenNamesake(column, known)
		suspect := first && !hidden && !l.explains(known, column.Name) && l.actionFor(column) == keep
		if suspect || hidden && l.inherited(origin) > l.byName(column) {
			l.link(column, origin)
		}
	}
}

// survey is what the known definitions say of a new table's columns.
type survey struct {
	// own and others hold the columns of the new table and those of all other tables, by their names in lower case.
	own    map[string]*schema.Column
	others map[string][]surveyed
	// known says for each pattern that hides columns whether it is about a table whose definition is known.
	known []bool
}

type surveyed struct {
	name       record.Column
	definition *schema.Column
}

func (r *Rules) survey(table record.Column, ddl DDL) survey {
	s := survey{own: map[string]*schema.Column{}, others: map[string][]surveyed{}, known: make([]bool, len(r.hiding))}
	if ddl.Tables == nil {
		return s
	}
	for c := range ddl.Tables {
		if c.Table == nil {
			continue
		}
		isNew := keyOf(columnOf(c.Name, "")) == keyOf(table)
		for i, p := range r.hiding {
			s.known[i] = s.known[i] || !isNew && p.MatchTable(c.Name.DB, c.Name.Name, true)
		}
		for i := range c.Table.Columns {
			column := &c.Table.Columns[i]
			name := strings.ToLower(column.Name)
			if isNew {
				s.own[name] = column
			} else {
				s.others[name] = append(s.others[name], surveyed{columnOf(c.Name, column.Name), column})
			}
		}
	}
	return s
}

// explains reports whether another table has a visible column just like one of the new table's.
func (r *Rules) explains(s survey, name string) bool {
	name = strings.ToLower(name)
	own := s.own[name]
	return own != nil && slices.ContainsFunc(s.others[name], func(other surveyed) bool {
		c := other.definition
		return c.Type == own.Type && c.Length == own.Length && c.Scale == own.Scale && r.actionFor(other.name) == keep
	})
}

// hiddenNamesake returns the origin of the most hidden of the columns that have c's name, if there is one.
// It passes over those that are only suspected, or one "id" would spread to every later copy of any table.
func (r *Rules) hiddenNamesake(c record.Column, s survey) (origin record.Column, found bool) {
	var namesakes []record.Column
	for _, other := range s.others[strings.ToLower(c.Name)] {
		namesakes = append(namesakes, other.name)
	}
	for i, p := range r.hiding {
		if db, table, _ := p.Names(); !s.known[i] && p.MatchName(c.Name) {
			namesakes = append(namesakes, record.Column{DB: db, Table: table, Name: c.Name})
		}
	}
	for _, link := range r.links.List() {
		if !link.Gone && !isDormant(link) && strings.EqualFold(link.Name, c.Name) {
			namesakes = append(namesakes, link.Column)
		}
	}
	most := keep
	for _, namesake := range namesakes {
		for _, candidate := range r.origins(namesake) {
			if a := r.inherited(candidate); a > most && candidate.DB != "" {
				origin, most = candidate, a
			}
		}
	}
	return origin, most != keep
}
