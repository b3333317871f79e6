package rig

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/binlogd/binlogd/pkg/event"
)

// Row maps column names to JSON, spelt so that equal values have equal text.
type Row map[string]string

// Tables holds the rows of each table, in no order.
type Tables map[event.Table][]Row

// Select returns the tables of some databases, invisible columns included, with
// the values that their events should have. It shares no code with binlogd: the
// server does the converting, and encoding/json the writing.
func (s *MySQLServer) Select(t T, dbs ...string) Tables {
	t.Helper()
	tables := Tables{}
	for _, db := range dbs {
		const query = "SELECT table_name AS name FROM information_schema.tables WHERE table_schema = ? AND " +
			"table_type IN ('BASE TABLE', 'SYSTEM VERSIONED')"
		for _, table := range s.Rows(t, query, db) {
			tables[event.Table{DB: db, Table: table["name"]}] = s.SelectTable(t, db, table["name"])
		}
	}
	return tables
}

// SelectTable is Select for one table.
func (s *MySQLServer) SelectTable(t T, db, table string) []Row {
	t.Helper()
	const query = "SELECT column_name AS name, data_type AS type FROM information_schema.columns WHERE table_schema = ? AND table_name = ?"
	columns := s.Rows(t, query, db, table)
	list := make([]string, len(columns))
	for i, c := range columns {
		list[i] = fmt.Sprintf(selector(c["type"])+" AS `%d`", quoteName(c["name"]), i)
	}
	var rows []Row
	for _, selected := range s.Rows(t, "SELECT "+strings.Join(list, ", ")+" FROM "+quoteName(db)+"."+quoteName(table)) {
		row := Row{}
		for i, c := range columns {
			row[c["name"]] = "null"
			if text, ok := selected[strconv.Itoa(i)]; ok {
				var err error
				row[c["name"]], err = expectedJSON(c["type"], text)
				must(t, "encode "+table+"."+c["name"], err)
			}
		}
		rows = append(rows, row)
	}
	return rows
}

// selector is the format of the expression that gives a column as expectedJSON takes it.
func selector(sqlType string) string {
	switch sqlType {
	case "bit", "year", "tinyint", "smallint", "mediumint", "int", "bigint", "decimal":
		return "CONCAT(%s + 0)" // drops ZEROFILL's padding
	case "float", "double":
		return "%s * 1e0" // a FLOAT would be printed with only six digits
	case "uuid", "inet6":
		return "CAST(%s AS BINARY(16))"
	case "inet4":
		return "CAST(%s AS BINARY(4))"
	case "enum", "set":
		return "CONVERT(%s USING utf8mb4)"
	}
	return "%s"
}

func expectedJSON(sqlType, text string) (string, error) {
	switch sqlType {
	case "bit", "year", "tinyint", "smallint", "mediumint", "int", "bigint":
		return canonicalJSON(text)
	case "json":
		return canonicalJSON(strings.ReplaceAll(text, "\x1f", `\u001f`)) // which MySQL 5.7 does not escape
	case "float", "double":
		f, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return "", err
		}
		if sqlType == "float" {
			return marshal(float32(f))
		}
		return marshal(f)
	case "datetime":
		return marshal(strings.Replace(text, " ", "T", 1))
	case "timestamp":
		return marshal(strings.Replace(text, " ", "T", 1) + "Z")
	case "binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob", "uuid", "inet4", "inet6":
		return marshal(base64.StdEncoding.EncodeToString([]byte(text)))
	case "set":
		return marshal(strings.FieldsFunc(text, func(r rune) bool { return r == ',' }))
	case "geometry", "point", "linestring", "polygon", "multipoint", "multilinestring", "multipolygon", "geomcollection", "geometrycollection":
		b := append([]byte(text), make([]byte, max(0, 4-len(text)))...) // MariaDB's implicit default is empty
		return fmt.Sprintf(`{"srid":%d,"wkb":%q}`, binary.LittleEndian.Uint32(b), base64.StdEncoding.EncodeToString(b[4:])), nil
	case "vector":
		floats := []float32{}
		for b := range slices.Chunk([]byte(text), 4) {
			floats = append(floats, math.Float32frombits(binary.LittleEndian.Uint32(b)))
		}
		return marshal(floats)
	}
	return marshal(text)
}

// canonicalJSON settles spacing, escapes and the order of members, and keeps each number's digits.
func canonicalJSON(text string) (string, error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); err != nil {
		return "", err
	}
	return marshal(value)
}

func marshal(value any) (string, error) {
	text, err := json.Marshal(value)
	return string(text), err
}

// Numbers returns a derived table whose column n runs from 1 to count, in no order. MySQL 5.7 has no recursive queries.
func Numbers(count int) string {
	const digit = "(SELECT 0 AS n UNION SELECT 1 UNION SELECT 2 UNION SELECT 3 UNION SELECT 4 " +
		"UNION SELECT 5 UNION SELECT 6 UNION SELECT 7 UNION SELECT 8 UNION SELECT 9)"
	sum := "1"
	var digits []string
	for place := 1; place == 1 || place < count; place *= 10 {
		digits = append(digits, fmt.Sprintf("%s AS d%d", digit, place))
		sum += fmt.Sprintf(" + %d * d%[1]d.n", place)
	}
	return fmt.Sprintf("(SELECT %s AS n FROM %s WHERE %[1]s <= %[3]d) AS numbers", sum, strings.Join(digits, ", "), count)
}
