package scan

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/mysql/row"
	"github.com/binlogd/binlogd/internal/mysql/source"
	"github.com/binlogd/binlogd/internal/position"
)

// Range limits a scan to the keys between two bounds, which are included. An empty bound sets no limit.
type Range struct{ From, To api.Bound }

// IsAll reports whether r sets no limit.
func (r Range) IsAll() bool { return len(r.From)+len(r.To) == 0 }

// CheckRange returns a refusal if r does not fit t's key.
func (t *Table) CheckRange(r Range) error {
	_, err := t.within(r)
	return err
}

// QueryNext returns the query for the next rows of a scan, at most limit of them.
func (t *Table) QueryNext(r Range, progress position.Scan, limit int) (string, error) {
	within, err := t.within(r)
	if err != nil {
		return "", err
	}
	ahead, err := t.ahead(progress)
	if err != nil {
		return "", err
	}
	return t.query(forwards, limit, within, ahead), nil
}

// QueryKeys returns the query for the rows with the given tokens. It leaves out those that the scan has yet to come to.
func (t *Table) QueryKeys(r Range, progress position.Scan, keys []string) (string, error) {
	within, err := t.within(r)
	if err != nil {
		return "", err
	}
	ahead, err := t.ahead(progress)
	if err != nil {
		return "", err
	}
	among, err := t.among(keys)
	if err != nil {
		return "", err
	}
	return t.query(forwards, len(keys), within, among, "NOT "+ahead), nil
}

// QueryLast returns the query for the last row in a range.
func (t *Table) QueryLast(r Range) (string, error) {
	within, err := t.within(r)
	if err != nil {
		return "", err
	}
	return t.query(backwards, 1, within), nil
}

// Estimate returns about how many rows a table has in a range, or false if that is not known.
//
// The optimiser goes by statistics that lag, and takes a table that was just filled for one of a single row.
// So where it expects fewer than countUpTo rows, they are counted up to that many.
func Estimate(conn *source.Conn, name source.Table, r Range, secrecy Secrecy, countUpTo uint64) (rows uint64, known bool, err error) {
	from := " FROM " + quoteTable(name.DB, name.Name)
	if !r.IsAll() {
		t, err := Describe(conn, name, secrecy)
		if err != nil {
			return 0, false, err
		}
		within, err := t.within(r)
		if err != nil {
			return 0, false, err
		}
		from = t.from() + " WHERE " + within
	}
	rows, err = queryRows(conn, "EXPLAIN FORMAT=TRADITIONAL SELECT 1"+from)
	if err != nil || rows >= countUpTo {
		return rows, true, err
	}
	rows, err = queryRows(conn, fmt.Sprintf("SELECT COUNT(*) AS `rows` FROM (SELECT 1%s LIMIT %d) AS counted", from, countUpTo))
	return rows, rows < countUpTo, err
}

// queryRows returns the column "rows" of a query's first row.
func queryRows(conn *source.Conn, query string) (uint64, error) {
	result, err := conn.Named(query)
	if err != nil || len(result) == 0 {
		return 0, classify(err)
	}
	rows, _ := strconv.ParseUint(result[0]["rows"], 10, 64) // NULL if no row can match
	return rows, nil
}

// expressions gives the one or two expressions from which the column's value is read.
func (c *column) expressions() string {
	name := quoteName(c.Name)
	switch {
	case c.Type == row.TypeFloat, c.Type == row.TypeDouble:
		return name + " * 1e0" // the column itself is printed rounded
	case c.Type == row.TypeBit:
		return "CAST(" + name + " AS UNSIGNED)"
	case c.Type == row.TypeEnum, c.Type == row.TypeSet:
		return name + ", CAST(" + name + " AS UNSIGNED)"
	case packedSize(c.sqlType) > 0:
		return fmt.Sprintf("CAST(%s AS BINARY(%d))", name, c.Length)
	}
	return name
}

func (t *Table) from() string {
	return " FROM " + quoteTable(t.Schema.DB, t.Schema.Name) + " FORCE INDEX (" + quoteName(t.index) + ")"
}

// The directions of a query, relative to the order of the index.
const forwards, backwards = false, true

// query selects the first rows that meet all conditions.
func (t *Table) query(reverse bool, limit int, conditions ...string) string {
	var columns, order []string
	for i := range t.columns {
		columns = append(columns, t.columns[i].expressions())
	}
	for _, part := range t.key {
		order = append(order, quoteName(part.Name))
		if part.descending != reverse {
			order[len(order)-1] += " DESC"
		}
	}
	return fmt.Sprintf("SELECT %s%s WHERE %s ORDER BY %s LIMIT %d",
		strings.Join(columns, ", "), t.from(), strings.Join(conditions, " AND "), strings.Join(order, ", "), limit)
}

// beyond returns the condition for the keys on one side of literals. It is spelt
// out because the servers do not use an index for (a, b) > (x, y).
func (t *Table) beyond(literals []string, greater func(keyPart) bool, inclusive bool) string {
	condition := ""
	for i := len(literals) - 1; i >= 0; i-- {
		name := quoteName(t.key[i].Name)
		op := " <"
		if greater(t.key[i]) {
			op = " >"
		}
		switch {
		case condition != "":
			condition = fmt.Sprintf("(%[1]s%[2]s %[3]s OR %[1]s = %[3]s AND %[4]s)", name, op, literals[i], condition)
		case inclusive:
			condition = "(" + name + op + "= " + literals[i] + ")"
		default:
			condition = "(" + name + op + " " + literals[i] + ")"
		}
	}
	return condition
}

// within returns the condition for the keys in a range.
func (t *Table) within(r Range) (string, error) {
	condition := "TRUE"
	for side, bound := range []api.Bound{r.From, r.To} {
		name := [...]string{"from", "to"}[side]
		if len(bound) > 0 && t.hidden {
			return "", Refuse("its key is hidden, and %q would be stored and shown; ask for all of it", name)
		}
		if len(bound) > len(t.key) {
			return "", Refuse("%q has %d values, but the key is (%s)", name, len(bound), strings.Join(t.KeyNames, ", "))
		}
		literals := make([]string, len(bound))
		for i, text := range bound {
			var err error
			literals[i], err = t.key[i].bound(text)
			if err != nil {
				return "", Refuse("%q must give key column %q as %v", name, t.key[i].Name, err)
			}
		}
		if len(bound) > 0 {
			condition += " AND " + t.beyond(literals, func(keyPart) bool { return side == 0 }, true)
		}
	}
	return condition, nil
}

func (t *Table) literals(token string, stored bool) ([]string, error) {
	key, err := t.tokens.values(token, len(t.key))
	literals := make([]string, len(key))
	for i := 0; i < len(key) && err == nil; i++ {
		literals[i], err = t.key[i].literal(key[i], stored)
	}
	return literals, err
}

// ahead returns the condition for the keys that a scan has yet to come to.
func (t *Table) ahead(progress position.Scan) (string, error) {
	if progress.Ended {
		return "FALSE", nil
	}
	condition := "TRUE"
	for side, token := range []string{progress.Cursor, progress.Final} {
		if token == "" {
			continue
		}
		literals, err := t.literals(token, true)
		if err != nil {
			return "", err
		}
		final := side == 1
		condition += " AND " + t.beyond(literals, func(part keyPart) bool { return part.descending == final }, final)
	}
	return "(" + condition + ")", nil
}

// among returns the condition for the given keys.
func (t *Table) among(keys []string) (string, error) {
	choices := make([]string, len(keys))
	for n, key := range keys {
		literals, err := t.literals(key, false)
		if err != nil {
			return "", err
		}
		for i := range literals {
			literals[i] = quoteName(t.key[i].Name) + " = " + literals[i]
		}
		choices[n] = strings.Join(literals, " AND ")
	}
	return "(" + strings.Join(choices, " OR ") + ")", nil
}
