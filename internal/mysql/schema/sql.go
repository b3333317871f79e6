package schema

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// QuoteName puts a name in backticks.
func QuoteName(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// SQL returns a CREATE TABLE that ParseTable reads back. It has only what the definition keeps, so no defaults or expressions.
func (t *Table) SQL(n Name) string {
	var lines []string
	for _, c := range t.Columns {
		lines = append(lines, c.sql(t.Charset))
	}
	if start, end := t.generated(RowStart), t.generated(RowEnd); start >= 0 && end >= 0 {
		lines = append(lines, fmt.Sprintf("PERIOD FOR SYSTEM_TIME (%s, %s)", QuoteName(t.Columns[start].Name), QuoteName(t.Columns[end].Name)))
	}
	if p := t.Period; p.Name != "" {
		lines = append(lines, fmt.Sprintf("PERIOD FOR %s (%s, %s)", QuoteName(p.Name), QuoteName(p.Start), QuoteName(p.End)))
	}
	for _, x := range t.Indexes {
		lines = append(lines, x.sql(t.Period))
	}
	for _, k := range t.ForeignKeys {
		lines = append(lines, k.sql(n))
	}
	sql := fmt.Sprintf("CREATE TABLE %s.%s (\n  %s\n) ENGINE=%s DEFAULT CHARSET=%s",
		QuoteName(n.DB), QuoteName(n.Name), strings.Join(lines, ",\n  "), QuoteName(t.Engine), t.Charset)
	if t.Sequence {
		sql += " SEQUENCE=1"
	}
	if t.Versioned {
		sql += " WITH SYSTEM VERSIONING"
	}
	return sql
}

const unkeptExpression = "(NULL /* the expression is not kept */)"

func (c *Column) sql(tableCharset string) string {
	sql := QuoteName(c.Name) + " " + c.typeSQL()
	if c.hasLabels() {
		sql += "(" + c.labelsSQL() + ")"
	}
	if c.Compressed {
		sql += " COMPRESSED"
	}
	if impliedByType := c.Charset == binary && !c.hasLabels(); c.Charset != "" && c.Charset != tableCharset && !impliedByType {
		sql += " CHARACTER SET " + c.Charset
	}
	switch c.Generated {
	case Virtual, Stored:
		sql += " AS " + unkeptExpression + " " + strings.ToUpper(c.Generated)
	case RowStart, RowEnd:
		return sql + " GENERATED ALWAYS AS " + strings.ToUpper(c.Generated)
	}
	switch {
	case c.NotNull:
		sql += " NOT NULL"
	case c.Type == "timestamp":
		sql += " NULL"
	}
	if c.AutoIncrement && c.NotNull {
		sql += " AUTO_INCREMENT"
	}
	if c.Invisible {
		sql += " INVISIBLE"
	}
	if c.JSON {
		sql += " CHECK (json_valid(" + QuoteName(c.Name) + "))"
	}
	return sql
}

// typeSQL returns the type without its labels.
func (c *Column) typeSQL() string {
	sql := c.Type
	for name, text := range binaryTypes {
		if c.Charset == binary && c.Type == text {
			sql = name
		}
	}
	switch {
	case c.Type == "decimal":
		sql += fmt.Sprintf("(%d,%d)", c.Length, c.Scale)
	case c.Rounds != "":
		sql += "(" + c.Rounds + ")"
	case c.Length > 0, c.isShortString():
		sql += fmt.Sprintf("(%d)", c.Length)
	case c.Scale > 0:
		sql += fmt.Sprintf("(%d)", c.Scale)
	}
	if c.Unsigned {
		sql += " unsigned"
	}
	return sql
}

func (c *Column) labelsSQL() string {
	escaper := strings.NewReplacer(`\`, `\\`, "'", "''", "\x00", `\0`, "\n", `\n`, "\r", `\r`)
	labels := make([]string, len(c.Labels))
	for i, label := range c.Labels {
		text := string(label)
		labels[i] = "'" + escaper.Replace(text) + "'"
		if strings.ContainsRune(text, utf8.RuneError) && (c.Charset == binary || isUTF8(c.Charset)) {
			labels[i] = fmt.Sprintf("x'%x'", text)
		}
		if slices.Contains(c.Inexact, i) {
			labels[i] += " /* a ? may stand for another character */"
		}
	}
	return strings.Join(labels, ",")
}

func (x Index) sql(period Period) string {
	var parts []string
	for _, part := range x.Parts {
		switch {
		case part.Column == "":
			parts = append(parts, unkeptExpression)
		case part.Prefix > 0:
			parts = append(parts, fmt.Sprintf("%s(%d)", QuoteName(part.Column), part.Prefix))
		default:
			parts = append(parts, QuoteName(part.Column))
		}
		if part.Descending {
			parts[len(parts)-1] += " DESC"
		}
	}
	if x.WithoutOverlaps {
		parts = append(parts, QuoteName(period.Name)+" WITHOUT OVERLAPS")
	}
	sql := strings.TrimSpace(strings.ToUpper(x.Kind) + " KEY")
	if x.Kind != Primary {
		sql += " " + QuoteName(x.Name)
	}
	sql += " (" + strings.Join(parts, ",") + ")"
	if x.Hash {
		sql += " USING HASH"
	}
	return sql
}

func (k ForeignKey) sql(child Name) string {
	list := func(names []string) string {
		quoted := make([]string, len(names))
		for i, name := range names {
			quoted[i] = QuoteName(name)
		}
		return " (" + strings.Join(quoted, ",") + ")"
	}
	parent := k.ParentOf(child)
	sql := "CONSTRAINT " + QuoteName(k.Name) + " FOREIGN KEY" + list(k.Columns) +
		" REFERENCES " + QuoteName(parent.DB) + "." + QuoteName(parent.Name)
	if k.Referenced != nil {
		sql += list(k.Referenced)
	}
	if k.OnDelete != "" {
		sql += " ON DELETE " + strings.ToUpper(k.OnDelete)
	}
	if k.OnUpdate != "" {
		sql += " ON UPDATE " + strings.ToUpper(k.OnUpdate)
	}
	return sql
}
