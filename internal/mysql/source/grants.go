package source

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/binlogd/binlogd/internal/filter"
)

// Grants tells which tables the catalogue shows to an account. No query can tell that, since a hidden table leaves no trace.
type Grants struct {
	global Privileges
	// revoked holds MySQL's partial revokes, by database.
	revoked map[string]Privileges
	// databases holds the grants on databases, by their LIKE patterns.
	databases map[string]databaseGrant
	tables    map[Table]Privileges
	// known holds the databases that are listed, or named by a revoke.
	known []string
	// fold is set if names ignore case, and wildcards if _ and % in a grant stand for other characters.
	fold, wildcards bool
}

type databaseGrant struct {
	privileges Privileges
	like       *regexp.Regexp
	// spelt is the name that the grant has if its wildcards are taken literally.
	spelt string
}

// showTables reports whether tables are listed with all their columns.
func (p Privileges) showTables() bool {
	return p.Any("SELECT", "REFERENCES", "INSERT", "UPDATE")
}

// Grants reads the grants. The session must quote names with backticks.
func (c *Conn) Grants() (*Grants, error) {
	grants, err := c.Query("SHOW GRANTS")
	if code(err) == mysql.ER_OPTION_PREVENTS_STATEMENT { // skip_grant_tables hides nothing
		return &Grants{global: Privileges{"SELECT"}}, nil
	}
	if err != nil {
		return nil, err
	}
	g := &Grants{
		revoked: map[string]Privileges{}, databases: map[string]databaseGrant{}, tables: map[Table]Privileges{},
		fold: c.FoldsNames(), wildcards: c.Variables["partial_revokes"] != "ON",
	}
	for _, row := range grants {
		g.add(row[0])
	}
	dbs, err := c.Query("SELECT SCHEMA_NAME FROM information_schema.SCHEMATA")
	g.known = slices.Collect(maps.Keys(g.revoked))
	for _, row := range dbs {
		g.known = append(g.known, g.name(row[0]))
	}
	return g, err
}

const grantedName = "(\\*|(?:`[^`]*`)+)"

// grantLine matches a line of SHOW GRANTS, unless that is about a role, a routine or a proxy.
var grantLine = regexp.MustCompile("^(GRANT|REVOKE) ((?:[^`]|`[^`]*`)+?) ON " + grantedName + `\.` + grantedName + " (?:TO|FROM) ")

func (g *Grants) add(line string) {
	match := grantLine.FindStringSubmatch(line)
	if match == nil {
		return
	}
	privileges, db, table := strings.Split(match[2], ", "), match[3], match[4]
	if db == "*" {
		g.global = append(g.global, privileges...)
		return
	}
	db = g.unquote(db)
	switch {
	case match[1] == "REVOKE":
		g.revoked[db] = append(g.revoked[db], privileges...)
	case table == "*":
		like, spelt := g.compile(db)
		g.databases[db] = databaseGrant{privileges: append(g.databases[db].privileges, privileges...), like: like, spelt: spelt}
	default:
		t := Table{DB: db, Name: g.unquote(table)}
		g.tables[t] = append(g.tables[t], privileges...)
	}
}

func (g *Grants) unquote(quoted string) string {
	return g.name(strings.ReplaceAll(quoted[1:len(quoted)-1], "``", "`"))
}

func (g *Grants) name(name string) string {
	if g.fold {
		return strings.ToLower(name)
	}
	return name
}

// compile translates a grant's pattern. Only its % matches the NUL of filter.Scope.SampleDB.
func (g *Grants) compile(pattern string) (like *regexp.Regexp, spelt string) {
	var expr, name strings.Builder
	escaped := false
	for _, r := range pattern {
		switch {
		case r == '\\' && !escaped:
			escaped = true
			continue
		case r == '%' && !escaped && g.wildcards:
			expr.WriteString(".*")
		case r == '_' && !escaped && g.wildcards:
			expr.WriteString(`[\x01-\x7f]`) // the servers take it for one byte
		default:
			expr.WriteString(regexp.QuoteMeta(string(r)))
		}
		name.WriteRune(r)
		escaped = false
	}
	return regexp.MustCompile("(?s)^" + expr.String() + "$"), name.String()
}

// seesInto reports whether all tables of a database are shown.
func (g *Grants) seesInto(db string) bool {
	revoked := g.revoked[db]
	kept := slices.DeleteFunc(slices.Clone(g.global), func(name string) bool { return revoked.Any(name) })
	if kept.showTables() && (len(revoked) == 0 || !slices.Contains(kept, "ALL PRIVILEGES")) {
		return true
	}
	// The servers apply just one of the grants that match, and prefer one that spells the name out.
	some, all := false, true
	for _, grant := range g.databases {
		if grant.spelt == db && grant.privileges.showTables() {
			return true
		}
		if grant.like.MatchString(db) {
			some = true
			all = all && grant.privileges.showTables()
		}
	}
	return some && all
}

// seesDatabases reports whether each database of a scope is known.
func (g *Grants) seesDatabases(scope filter.Scope) bool {
	for _, grant := range g.databases {
		if grant.privileges.showTables() && grant.like.MatchString(scope.SampleDB()) {
			return true
		}
	}
	return g.global.showTables() || g.global.Any("SHOW DATABASES")
}

// sight digests the grants that decide which databases are shown whole. It is empty if all are.
func (g *Grants) sight() string {
	if g.global.showTables() && len(g.revoked) == 0 {
		return ""
	}
	patterns := maps.Clone(g.databases)
	maps.DeleteFunc(patterns, func(_ string, grant databaseGrant) bool { return !grant.privileges.showTables() })
	text := fmt.Appendf(nil, "%t %q %q", g.global.showTables(), slices.Sorted(maps.Keys(patterns)), slices.Sorted(maps.Keys(g.revoked)))
	return fmt.Sprintf("%.8x", sha256.Sum256(text))
}

// HidesColumns reports whether a table is granted only column by column. No query tells whether it has other, invisible ones.
func (g *Grants) HidesColumns(t Table) bool {
	t = Table{DB: g.name(t.DB), Name: g.name(t.Name)}
	privileges, granted := g.tables[t]
	return granted && !privileges.showTables() && !g.seesInto(t.DB)
}

// Unseen returns the parts of scopes in which the server may hide tables.
func (g *Grants) Unseen(scopes []filter.Scope) []filter.Scope {
	var unseen []filter.Scope
	for _, scope := range scopes {
		dbs := g.known
		only, table := scope.Literal()
		if only != "" && !g.global.Any("SHOW DATABASES") {
			dbs = []string{only}
		} else if !g.seesDatabases(scope) {
			unseen = append(unseen, scope)
			continue
		}
		for _, db := range dbs {
			if scope.MatchDB(db) && g.tables[Table{DB: db, Name: table}] == nil && !g.seesInto(db) {
				unseen = append(unseen, scope.In(db))
			}
		}
	}
	return unseen
}
