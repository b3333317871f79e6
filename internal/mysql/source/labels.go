package source

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/binlogd/binlogd/internal/mysql/schema"
)

// exactLabels asks the server for the labels that SHOW CREATE TABLE may have mangled. That takes SELECT on the table.
// Those that it does not get stay inexact.
func (r *catalogueReader) exactLabels(n schema.Name, t *schema.Table) (*schema.Table, error) {
	for i, column := range t.Columns {
		if len(column.Inexact) == 0 {
			continue
		}
		values := make([]uint64, len(column.Inexact))
		for j, label := range column.Inexact {
			values[j] = uint64(label + 1)
			if column.Type == "set" {
				values[j] = 1 << label
			}
		}
		rows, err := r.labelRows(quoteTable(Table(n)), schema.QuoteName(column.Name), values)
		if isServerFailure(err) {
			return nil, err
		}
		for _, row := range rows {
			j := slices.Index(values, number(row[0]))
			if stored, err := hex.DecodeString(row[1]); j >= 0 && err == nil {
				t = t.WithLabel(i, column.Inexact[j], stored)
			}
		}
	}
	return t, nil
}

// labelRows returns some of a column's values as numbers, each with its label's bytes in hexadecimal.
func (r *catalogueReader) labelRows(table, column string, values []uint64) ([][]string, error) {
	if r.server.Version < 80000 {
		return r.searchLabels(table, column, values)
	}
	// A recursive query has the types of its first parts, and the server stores later rows in those, which turns numbers into labels.
	// MySQL keeps an ENUM or SET only if it follows NULL. No row of the table is read.
	numbers := make([]string, len(values))
	for i, value := range values {
		numbers[i] = fmt.Sprintf("SELECT %d AS n", value)
	}
	return r.conn.Query(fmt.Sprintf("WITH RECURSIVE labels (label, n) AS ("+
		"SELECT NULL, CAST(0 AS UNSIGNED) UNION ALL SELECT %s, 0 FROM %s WHERE FALSE "+
		"UNION ALL SELECT wanted.n, wanted.n FROM labels, (%s) wanted WHERE labels.n = 0"+
		") SELECT n, HEX(label) FROM labels WHERE n > 0 AND CAST(label AS UNSIGNED) = n", column, table, strings.Join(numbers, " UNION ALL ")))
}

// searchLabels is labelRows for MySQL 5.7, which has no recursive queries. It looks briefly for a row that uses each label.
func (r *catalogueReader) searchLabels(table, column string, values []uint64) ([][]string, error) {
	const longest = 250 * time.Millisecond
	var found [][]string
	for _, value := range values {
		if r.searchTime <= 0 {
			break
		}
		start := time.Now()
		rows, err := r.conn.Query(fmt.Sprintf("SELECT /*+ MAX_EXECUTION_TIME(%d) */ %d, HEX(%s) FROM %s WHERE %[3]s = %[2]d LIMIT 1",
			longest.Milliseconds(), value, column, table))
		r.searchTime -= time.Since(start)
		if isServerFailure(err) {
			return nil, err
		}
		found = append(found, rows...)
	}
	return found, nil
}
