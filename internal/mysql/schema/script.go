package schema

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/internal/mysql/statement"
)

var errNoCreate = errors.New("it holds no CREATE TABLE")

// ParseScript reads the definition of a table from a file of statements, such as a dump, or from what the mysql client prints for
// SHOW CREATE TABLE. If that creates only one table, its name does not matter. defaultCharset is that of the table's database.
func ParseScript(script string, in Session, wanted Name, defaultCharset string) (*Table, error) {
	table, err := parseStatements(statement.Split(script, in.Mode()), in, wanted, defaultCharset)
	if errors.Is(err, errNoCreate) {
		table, err = parseStatements(shownStatements(script), in, wanted, defaultCharset)
	}
	if err != nil && doubleQuotedTable.MatchString(script) {
		// Reading it all the same could give the table its database's character set.
		return nil, errors.New("its names are in double quotes, as under sql_mode ANSI, which also leaves out the table's " +
			"character set; put them in backticks, and see that it has its DEFAULT CHARSET")
	}
	return table, err
}

var (
	doubleQuotedTable = regexp.MustCompile(`(?i)CREATE TABLE (?:IF NOT EXISTS )?"`)
	// When its output is a file, the client puts a statement on one line, after a tab.
	escapedStatement = regexp.MustCompile(`\tCREATE TABLE .*\(\\n.*`)
	clientUnescaper  = strings.NewReplacer(`\\`, `\`, `\n`, "\n", `\t`, "\t", `\0`, "\x00")
	// The server puts the table's options on the line of the last parenthesis. Only partitions can follow.
	shownStatement = regexp.MustCompile(`(?m)(?:^|\t|^Create Table: | \| )(CREATE TABLE .*\(\r?\n(?s:.*?)\n\).*?)[ |\r]*$`)
)

// shownStatements takes each CREATE TABLE out of the client's output, which has tabs, a frame, or the form that \G gives.
func shownStatements(output string) []string {
	var statements []string
	output = escapedStatement.ReplaceAllStringFunc(output, clientUnescaper.Replace)
	for _, match := range shownStatement.FindAllStringSubmatch(output, -1) {
		statements = append(statements, match[1])
	}
	return statements
}

func parseStatements(statements []string, in Session, wanted Name, defaultCharset string) (*Table, error) {
	var others, named, exact []string
	for _, sql := range statements {
		for _, t := range statement.Parse(sql, wanted.DB, in.Mode()).Targets {
			switch {
			case t.Action == statement.Alter && in.Fold(t.Table).Name == in.Fold(wanted).Name && changesRows(sql, in):
				return nil, errors.New("it alters the table; give one CREATE TABLE that has those changes in it")
			case t.Action != statement.Create || t.Name == "":
			case in.Fold(t.Table) == in.Fold(wanted):
				exact = append(exact, sql)
			case in.Fold(t.Table).Name == in.Fold(wanted).Name:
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
		return nil, errNoCreate
	}
	if len(found) > 1 {
		return nil, fmt.Errorf("it holds %d statements that may define %q; leave only the right one", len(found), wanted.Name)
	}
	_, table, err := ParseTable(found[0], in, defaultCharset)
	return table, err
}

func changesRows(sql string, in Session) bool {
	return slices.ContainsFunc(Touches(sql, in), func(t Touch) bool { return !t.ForeignKeys })
}
