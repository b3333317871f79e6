package snapshot

import (
	"fmt"
	"strings"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/mysql/row"
	"github.com/binlogd/binlogd/internal/position"
)

// session makes a SELECT take no locks, see only what is committed, and give
// values as they are stored. The sort settings serve keys on prefixes, which no index orders.
const session = `SET SESSION autocommit = 1, time_zone = '+00:00', sql_mode = 'ALLOW_INVALID_DATES', character_set_results = NULL,
	sql_select_limit = 18446744073709551615, lock_wait_timeout = 10, max_sort_length = 65536, sort_buffer_size = 8388608,
	sql_quote_show_create = 1
	/*!80030 , show_gipk_in_create_table_and_information_schema = ON */`

const isolation = "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED, READ ONLY"

// selected gives the one or two expressions from which the column's value is read.
func (c *column) selected() string {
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

func (t *table) from() string {
	return " FROM " + quoteTable(t.rows.DB, t.rows.Name) + " FORCE INDEX (" + quoteName(t.index) + ")"
}

// query reads the first rows that meet all conditions, in the key's order.
func (t *table) query(limit int, conditions ...string) string {
	return t.ordered(false, limit, conditions...)
}

// queryLast reads the last row that meets a condition.
func (t *table) queryLast(condition string) string { return t.ordered(true, 1, condition) }

func (t *table) ordered(backwards bool, limit int, conditions ...string) string {
	var columns, order []string
	for i := range t.columns {
		columns = append(columns, t.columns[i].selected())
	}
	for _, part := range t.key {
		if order = append(order, quoteName(part.Name)); part.descending != backwards {
			order[len(order)-1] += " DESC"
		}
	}
	return fmt.Sprintf("SELECT %s%s WHERE %s ORDER BY %s LIMIT %d",
		strings.Join(columns, ", "), t.from(), strings.Join(conditions, " AND "), strings.Join(order, ", "), limit)
}

// beyond is true for the keys on one side of literals. It is spelt out because
// the servers do not use an index for (a, b) > (x, y).
func (t *table) beyond(literals []string, greater func(keyPart) bool, inclusive bool) string {
	condition := ""
	for i := len(literals) - 1; i >= 0; i-- {
		name, op := quoteName(t.key[i].Name), " <"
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

// within is true for the keys that a request asks for.
func (t *table) within(r api.SnapshotRequest) (string, error) {
	condition := "TRUE"
	for side, bound := range []api.Bound{r.From, r.To} {
		name := [...]string{"from", "to"}[side]
		if len(bound) > 0 && t.sealKey != nil {
			return "", refuse("its key is hidden, and %q would be stored and shown; ask for all of it", name)
		}
		if len(bound) > len(t.key) {
			return "", refuse("%q has %d values, but the key is (%s)", name, len(bound), strings.Join(t.keyNames(), ", "))
		}
		literals := make([]string, len(bound))
		for i, text := range bound {
			var err error
			if literals[i], err = t.key[i].bound(text); err != nil {
				return "", refuse("%q must give key column %q as %v", name, t.key[i].Name, err)
			}
		}
		if len(bound) > 0 {
			condition += " AND " + t.beyond(literals, func(keyPart) bool { return side == 0 }, true)
		}
	}
	return condition, nil
}

func (t *table) literals(codec *tokens, token string, stored bool) ([]string, error) {
	key, err := codec.values(token, len(t.key))
	literals := make([]string, len(key))
	for i := 0; i < len(key) && err == nil; i++ {
		literals[i], err = t.key[i].literal(key[i], stored)
	}
	return literals, err
}

// ahead is true for the keys that a scan has yet to come to.
func (t *table) ahead(codec *tokens, scan position.Scan) (string, error) {
	if scan.Ended {
		return "FALSE", nil
	}
	condition := "TRUE"
	for side, token := range []string{scan.Cursor, scan.Final} {
		if token == "" {
			continue
		}
		literals, err := t.literals(codec, token, true)
		if err != nil {
			return "", err
		}
		final := side == 1
		condition += " AND " + t.beyond(literals, func(part keyPart) bool { return part.descending == final }, final)
	}
	return "(" + condition + ")", nil
}

// among is true for the given keys.
func (t *table) among(codec *tokens, keys []string) (string, error) {
	choices := make([]string, len(keys))
	for n, key := range keys {
		literals, err := t.literals(codec, key, false)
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
