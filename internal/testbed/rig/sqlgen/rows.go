package sqlgen

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/binlogd/binlogd/pkg/event"
)

func qualified(table event.Table) string { return Quote(table.DB) + "." + Quote(table.Table) }

var (
	shownType     = regexp.MustCompile(`^(\w+)(?:\((\d+))?`)
	generatedNote = regexp.MustCompile(`(VIRTUAL|STORED) GENERATED`)
)

// fields asks the server for a table's columns.
func (w *Workload) fields(table event.Table) []field {
	var fields []field
	for _, c := range w.server.Rows(w.t, "SHOW COLUMNS FROM "+qualified(table)) {
		parts := shownType.FindStringSubmatch(c["Type"])
		f := field{name: c["Field"], family: parts[1], generated: generatedNote.MatchString(c["Extra"])}
		f.unsigned = strings.Contains(c["Type"], " unsigned")
		f.length, _ = strconv.Atoi(parts[2])
		if f.is("enum", "set") {
			f.length = 1 + strings.Count(c["Type"], ",")
		}
		fields = append(fields, f)
	}
	return fields
}

// masksLabels reports whether the server shows a label of a table with a '?', or as bytes that are not UTF-8.
// Where it writes a CREATE TABLE for the binlog, nothing tells what the former stands for, and the latter are lost in decoding.
func (w *Workload) masksLabels(table event.Table) bool {
	columns := w.server.Rows(w.t, "SHOW COLUMNS FROM "+qualified(table))
	return slices.ContainsFunc(columns, func(c map[string]string) bool { return strings.ContainsAny(c["Type"], "?\uFFFD") })
}

// indexes asks the server for the names of a table's indexes, and whether one is on an expression.
func (w *Workload) indexes(table event.Table) (names []string, onExpression bool) {
	for _, part := range w.server.Rows(w.t, "SHOW INDEX FROM "+qualified(table)) {
		names = append(names, part["Key_name"])
		onExpression = onExpression || part["Expression"] != ""
	}
	slices.Sort(names)
	return slices.Compact(names), onExpression
}

func (w *Workload) empty(table event.Table) bool {
	return w.try(w.dml, "DELETE FROM "+qualified(table)) == nil
}

// Fill replaces a table's rows, and reports whether the server accepted that. The values are ones that would
// read differently under another sign, character set or list of labels.
func (w *Workload) Fill(table event.Table) bool {
	if !w.empty(table) {
		return false
	}
	fields := slices.DeleteFunc(w.fields(table), func(f field) bool { return f.generated })
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = Quote(f.name)
	}
	rows := make([]string, 2)
	for n := range rows {
		values := make([]string, len(fields))
		for i, f := range fields {
			values[i] = w.value(f)
		}
		rows[n] = "(" + strings.Join(values, ", ") + ")"
	}
	insert := "INSERT IGNORE INTO " + qualified(table) + " (" + strings.Join(names, ", ") + ") VALUES " + strings.Join(rows, ", ")
	return w.try(w.dml, insert) == nil
}

// Update changes one column of a table's rows, if the server lets it.
func (w *Workload) Update(table event.Table) {
	f := element(w, w.fields(table))
	// Without a limit, MariaDB can update a key of no length for ever.
	_ = w.try(w.dml, "UPDATE IGNORE "+qualified(table)+" SET "+Quote(f.name)+" = "+w.value(f)+" LIMIT 2")
}

var integerBits = map[string]int{"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64}

func (w *Workload) value(f field) string {
	n := w.between(1, 99)
	switch {
	case f.integer() && f.unsigned:
		return fmt.Sprint(uint64(1)<<(integerBits[f.family]-1) + uint64(n))
	case f.integer():
		return fmt.Sprint(-n)
	case f.spatial():
		return "ST_GeomFromText('" + shapes[f.family] + "')"
	}
	switch f.family {
	case "decimal", "float", "double":
		return fmt.Sprintf("%s%d.25", w.pick("", "-"), n)
	case "bit", "set":
		return fmt.Sprint(w.rand.Uint64()>>(64-min(f.length, 64)) | 1)
	case "enum":
		return fmt.Sprint(w.between(1, f.length))
	case "year":
		return fmt.Sprint(1970 + n)
	case "date", "datetime", "timestamp":
		return fmt.Sprintf("'20%02d-02-03 04:05:06.123456'", n%38)
	case "time":
		return fmt.Sprintf("'-%d:05:06.123456'", n)
	case "vector":
		return fmt.Sprintf("STRING_TO_VECTOR('[%d,0.5]')", n)
	case "uuid":
		return fmt.Sprintf("'123e4567-e89b-12d3-a456-42661417%02d00'", n)
	case "inet4":
		return fmt.Sprintf("'127.%d.0.0'", n)
	case "inet6":
		return fmt.Sprintf("'2001:db8:%d::'", n)
	}
	text := strings.Join(shuffled(w, strings.Split("é€ßЖΩשก表ｶ한🐋a", "")), "")
	if f.is("json", "longtext") { // MariaDB's JSON is a LONGTEXT with a check
		text = `"` + text + `"`
	}
	return fmt.Sprintf("_utf8mb4 X'%x'", text)
}
