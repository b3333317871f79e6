package source

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/binlogd/binlogd/internal/filter"
	"github.com/binlogd/binlogd/internal/mysql/schema"
)

// CatalogueTimeout is how long a query over the columns of all tables may take. Older servers open each table for it.
const CatalogueTimeout = 5 * time.Minute

// Computed is a column whose value or default is an expression.
type Computed struct {
	Table
	Column string
	// Inputs holds the names in the expression.
	Inputs []string
}

// quotedName finds names in an expression of the catalogue. MySQL escapes the quotes of its strings, so no lexer could.
var quotedName = regexp.MustCompile("`((?:[^`]|``)+)`")

// Computed lists such columns, as far as the account can see them.
func (c *Conn) Computed() ([]Computed, error) {
	if err := c.prepareForCatalogue(); err != nil {
		return nil, err
	}
	expression := "IF(EXTRA LIKE '%DEFAULT_GENERATED%', COLUMN_DEFAULT, GENERATION_EXPRESSION)"
	if c.MariaDB {
		expression = "COALESCE(GENERATION_EXPRESSION, IF(COLUMN_DEFAULT LIKE '''%', NULL, COLUMN_DEFAULT))"
	}
	rows, err := c.Query("SELECT TABLE_SCHEMA, TABLE_NAME, COLUMN_NAME, " + expression +
		" FROM information_schema.COLUMNS WHERE LOCATE('`', " + expression + ")")
	columns := make([]Computed, len(rows))
	for i, row := range rows {
		columns[i] = Computed{Table: Table{DB: row[0], Name: row[1]}, Column: row[2]}
		for _, match := range quotedName.FindAllStringSubmatch(row[3], -1) {
			columns[i].Inputs = append(columns[i].Inputs, strings.ReplaceAll(match[1], "``", "`"))
		}
	}
	return columns, err
}

// WithNativeTypes lists the selected tables of a MariaDB that have a column of UUID, INET4, INET6 or JSON.
func (c *Conn) WithNativeTypes(selected filter.Filter) ([]Table, error) {
	return c.selectedTables(selected, "SELECT TABLE_SCHEMA, TABLE_NAME FROM information_schema.COLUMNS "+
		"WHERE DATA_TYPE IN ('uuid', 'inet4', 'inet6') OR DATA_TYPE = 'longtext' AND COLLATION_NAME = 'utf8mb4_bin'",
		func(t *schema.Table) bool {
			return slices.ContainsFunc(t.Columns, func(c schema.Column) bool { return c.Native() != 0 })
		})
}

// VersionedByTransaction lists the selected tables of a MariaDB whose changes it logs only as statements.
func (c *Conn) VersionedByTransaction(selected filter.Filter) ([]Table, error) {
	return c.selectedTables(selected, "SELECT TABLE_SCHEMA, TABLE_NAME FROM information_schema.COLUMNS "+
		"WHERE GENERATION_EXPRESSION = 'ROW END' AND DATA_TYPE = 'bigint'", (*schema.Table).VersionedByTransaction)
}

// selectedTables returns those of a query's tables whose definitions pass a test. It stops at as many as a message names.
func (c *Conn) selectedTables(selected filter.Filter, query string, test func(*schema.Table) bool) ([]Table, error) {
	const enough = 20
	candidates, err := c.tables(query)
	if err != nil {
		return nil, err
	}
	server, err := c.SchemaServer()
	if err != nil {
		return nil, err
	}
	var found []Table
	for _, t := range slices.Compact(c.Select(selected, candidates)) {
		change, err := c.Definition(server, schema.Name(t))
		if err != nil || len(found) == enough {
			return found, err
		}
		if change.Table != nil && test(change.Table) {
			found = append(found, t)
		}
	}
	return found, nil
}
