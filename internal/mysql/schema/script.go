package schema

import (
	"errors"
	"fmt"

	"github.com/binlogd/binlogd/internal/mysql/statement"
)

// ParseScript reads the definition of a table from a file of statements, such as a dump. If that creates only one table,
// its name does not matter. defaultCharset is that of the table's database.
func ParseScript(script string, in Session, wanted Name, defaultCharset string) (*Table, error) {
	var others, named, exact []string
	for _, sql := range statement.Split(script, in.Mode()) {
		for _, t := range statement.Parse(sql, wanted.DB, in.Mode()).Targets {
			switch {
			case t.Action == statement.Alter && in.fold(t.Table).Name == in.fold(wanted).Name && len(Touches(sql, in)) > 0:
				return nil, errors.New("it alters the table; give one CREATE TABLE that has those changes in it")
			case t.Action != statement.Create || t.Name == "":
			case in.fold(t.Table) == in.fold(wanted):
				exact = append(exact, sql)
			case in.fold(t.Table).Name == in.fold(wanted).Name:
				named = append(named, sql)
			default:
				others = append(others, sql)
			}
		}
	}
	found := exact
	if len(found) == 0 {
		found = named
	}
	if len(found) == 0 {
		found = others
	}
	if len(found) == 0 {
		return nil, errors.New("it holds no CREATE TABLE")
	}
	if len(found) > 1 {
		return nil, fmt.Errorf("it holds %d statements that may define %q; leave only the right one", len(found), wanted.Name)
	}
	_, table, err := ParseTable(found[0], in, defaultCharset)
	return table, err
}
