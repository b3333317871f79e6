package shape

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/internal/filter"
	"github.com/binlogd/binlogd/internal/mysql/schema"
	"github.com/binlogd/binlogd/internal/mysql/source"
	"github.com/binlogd/binlogd/internal/mysql/statement"
	"github.com/binlogd/binlogd/internal/publish/record"
)

// maxLinks bounds what every record repeats.
const maxLinks = 10_000

// DDL is a logged statement, of any kind and on any table.
type DDL struct {
	SQL     string
	Session schema.Session
	// Tables yields the definitions that are known after it. It is nil if none are.
	Tables iter.Seq[schema.Change]
}

// Follow returns the rules that hold after a statement, which is r itself if they are the same.
func (r *Rules) Follow(ddl DDL) (*Rules, error) {
	if !r.HidesAny() {
		return r, nil
	}
	s := statement.Parse(ddl.SQL, ddl.Session.DB, ddl.Session.Mode())
	l := &learner{Rules: r}
	for _, t := range s.Targets {
		table := columnOf(t.Table, "")
		switch t.Action {
		case "":
			continue
		case statement.Drop:
			l.mark(table, true)
			continue
		case statement.Rename:
			l.mark(table, false)
			l.copyTable(columnOf(t.From, ""), table)
			l.mark(columnOf(t.From, ""), true)
		case statement.Create:
			l.create(t, ddl, s.Kind == statement.Write)
		}
		if t.Like.Name != "" {
			l.copyTable(columnOf(t.Like, ""), table)
		}
	}
	if len(s.Targets) > 0 && s.Targets[0].Action != "" && s.Targets[0].Action != statement.Drop {
		l.followColumns(s.Targets[0], ddl)
	}
	return l.result()
}

// FollowComputed is Follow for columns that the catalogue shows.
func (r *Rules) FollowComputed(columns []source.Computed) (*Rules, error) {
	l := &learner{Rules: r}
	l.compute(columns)
	return l.result()
}

func columnOf(t statement.Table, name string) record.Column {
	return record.Column{DB: t.DB, Table: t.Name, Name: name}
}

func withName(table record.Column, name string) record.Column {
	table.Name = name
	return table
}

func sameColumn(a, b record.Column) bool {
	return keyOf(a) == keyOf(b) && strings.EqualFold(a.Name, b.Name)
}

// learner makes new rules. Its Rules are the old ones until the first change, and then a copy whose indexes it updates.
type learner struct {
	*Rules
	list []record.Link // nil until the first change
}

func (l *learner) edit() {
	if l.list == nil {
		l.list = append([]record.Link{}, l.links.List()...)
		l.Rules = l.with(l.links)
	}
}

func (l *learner) current() []record.Link {
	if l.list == nil {
		return l.links.List()
	}
	return l.list
}

// link reports whether the link is new.
func (l *learner) link(c, origin record.Column) bool {
	isSame := func(old record.Link) bool { return sameColumn(old.Column, c) && sameColumn(old.Origin, origin) }
	if sameColumn(c, origin) || slices.ContainsFunc(l.byTable[keyOf(c)], isSame) || slices.ContainsFunc(l.dormant[keyOf(c)], isSame) {
		return false
	}
	l.edit()
	link := record.Link{Column: detach(c), Origin: detach(origin)}
	l.list = append(l.list, link)
	l.index(link)
	return true
}

// detach copies names that are parts of a statement's text, which can be long.
func detach(c record.Column) record.Column {
	return record.Column{DB: strings.Clone(c.DB), Table: strings.Clone(c.Table), Name: strings.Clone(c.Name)}
}

// mark notes whether a column exists, or all those of a table or a database.
func (l *learner) mark(c record.Column, gone bool) {
	for i, link := range l.current() {
		within := strings.EqualFold(link.DB, c.DB) && (c.Table == "" || strings.EqualFold(link.Table, c.Table)) &&
			(c.Name == "" || strings.EqualFold(link.Name, c.Name))
		if within && link.Gone != gone {
			l.edit()
			l.list[i].Gone = gone
		}
	}
}

func (l *learner) result() (*Rules, error) {
	if l.list == nil {
		return l.Rules, nil
	}
	// What hides nothing goes first, then what no longer exists, and then what a pattern hides by now.
	for _, isSpare := range []func(record.Link) bool{
		isDormant,
		func(link record.Link) bool { return link.Gone },
		func(link record.Link) bool { return l.isCovered(link) },
	} {
		over := len(l.list) - maxLinks
		l.list = slices.DeleteFunc(l.list, func(link record.Link) bool {
			spare := over > 0 && isSpare(link)
			if spare {
				over--
			}
			return spare
		})
	}
	if len(l.list) > maxLinks {
		return nil, fmt.Errorf("over %d columns and tables are hidden by descent, which is too many to keep on record; "+
			"cover those that `binlogd status` lists with patterns in the settings that hide columns", maxLinks)
	}
	return l.with(record.NewLinks(l.list)), nil
}

// isCovered reports whether the settings hide as much without a link.
func (r *Rules) isCovered(link record.Link) bool {
	return !slices.ContainsFunc(r.spellOut(link), func(l record.Link) bool { return r.inherited(l.Origin) > r.byName(l.Column) })
}

// origins lists the columns whose hidden values c may hold, itself included.
func (r *Rules) origins(c record.Column) []record.Column {
	origins := slices.DeleteFunc(r.ancestors(c), func(origin record.Column) bool { return r.inherited(origin) == keep })
	if r.byName(c) != keep {
		origins = append(origins, c)
	}
	return origins
}

// copyTable gives the columns of one table the descent of those with the same names in another.
func (l *learner) copyTable(from, to record.Column) {
	for _, original := range l.namesakes(from) {
		for _, link := range slices.Clone(l.byTable[keyOf(original)]) {
			if link.Name == "" || !matches(l.Reveal, withName(from, link.Name), true) {
				l.link(withName(to, link.Name), link.Origin)
			}
		}
		lacks := func(p filter.Member) bool { return !p.MatchTable(to.DB, to.Table, true) }
		if slices.ContainsFunc(patternsOf(l.hiding, original), lacks) {
			l.link(to, original)
		}
	}
	var computed []source.Computed
	for _, link := range l.dormant[keyOf(from)] {
		if link.Name != "" {
			table := source.Table{DB: to.DB, Name: to.Table}
			computed = append(computed, source.Computed{Table: table, Column: link.Name, Inputs: []string{link.Origin.Name}})
		}
	}
	l.compute(computed)
}

// create takes a new table. unlisted means that the statement has a query in place of its columns.
func (l *learner) create(t statement.Target, ddl DDL, unlisted bool) {
	if t.Name == "" {
		return
	}
	table := columnOf(t.Table, "")
	l.mark(table, false)
	l.copyTable(table, table) // it may be a migration's copy
	switch {
	case unlisted:
		l.link(table, record.Column{})
	case ddl.Session.Filled && t.Like.Name == "":
		l.fill(table, ddl)
	}
}

// followColumns takes the renames of a statement, which all happen at once, and then its expressions.
func (l *learner) followColumns(t statement.Target, ddl DDL) {
	table := columnOf(t.Table, "")
	for _, name := range t.RemovedColumns {
		l.mark(withName(table, name), true)
	}
	var renamed []record.Link
	var computed []source.Computed
	for _, c := range statement.Clauses(ddl.SQL, ddl.Session.Mode()) {
		if c.Column == "" {
			continue
		}
		column := withName(table, c.Column)
		l.mark(column, false)
		computed = append(computed, source.Computed{Table: source.Table(t.Table), Column: c.Column, Inputs: c.Inputs})
		if c.Former == "" {
			continue
		}
		for _, origin := range l.origins(withName(table, c.Former)) {
			renamed = append(renamed, record.Link{Column: column, Origin: origin})
		}
	}
	for _, link := range renamed {
		l.link(link.Column, link.Origin)
	}
	l.compute(computed)
}

// compute goes round until nothing is new, since one expression can use another.
func (l *learner) compute(columns []source.Computed) {
	for again := true; again; {
		again = false
		for _, c := range columns {
			column := columnOf(statement.Table(c.Table), c.Column)
			for _, input := range c.Inputs {
				origins := l.origins(withName(column, input))
				if len(origins) == 0 && !matches(l.Reveal, withName(column, input), true) && l.isSuspect(input) {
					origins = []record.Column{{Name: input}} // dormant
				}
				for _, origin := range origins {
					again = l.link(column, origin) || again
				}
			}
		}
	}
}

// isSuspect reports whether a column of this name is hidden in some table, or may come to be.
func (l *learner) isSuspect(name string) bool {
	return name != "" && (slices.ContainsFunc(l.hiding, func(p filter.Member) bool { return p.MatchName(name) }) ||
		slices.ContainsFunc(l.current(), func(link record.Link) bool { return strings.EqualFold(link.Name, name) }))
}

// Redact takes out of a table's DDL the literals that belong to hidden columns. The table's definition may be nil.
func (r *Rules) Redact(t statement.Target, definition *schema.Table, sql string, mode statement.Mode) string {
	if !r.mayHide(columnOf(t.Table, "")) {
		return sql
	}
	hidesBounds := definition == nil ||
		slices.ContainsFunc(definition.Columns, func(c schema.Column) bool { return r.Hides(t.DB, t.Name, c.Name) })
	clauses := slices.DeleteFunc(statement.Clauses(sql, mode), func(c statement.Clause) bool {
		return (!c.Bounds || !hidesBounds) && !r.Hides(t.DB, t.Name, c.Names...)
	})
	return statement.Redact(sql, clauses)
}
