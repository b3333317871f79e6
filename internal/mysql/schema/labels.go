package schema

import (
	"cmp"
	"encoding/hex"
	"math/big"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/binlogd/binlogd/internal/mysql/statement"
)

// literal is a label as a statement gives it.
type literal struct {
	text string
	// raw is set if text holds bytes, which the server takes to be in the column's character set.
	raw bool
	// shown is set if the server wrote it, in UTF-8, with '?' for each character outside the BMP.
	shown bool
}

func (p *parser) labelList() []literal {
	var list []literal
	p.expect("(")
	for more := true; more && p.err == nil; more = p.accept(",") {
		list = append(list, p.label())
	}
	p.expect(")")
	return list
}

func (p *parser) label() literal {
	if p.token.Kind == statement.Literal {
		lexer := p.lexer
		if p.shown {
			lexer = statement.NewLexer("", statement.Mode{}) // the server escapes with backslashes in every mode
		}
		l := literal{text: lexer.Unescape(p.token), shown: p.shown}
		p.advance()
		return l
	}
	var base, digits string
	switch text := p.token.Text; {
	case p.acceptAny("X", "B"):
		base, digits = strings.ToLower(text), p.token.Text
	case strings.HasPrefix(text, "0x"), strings.HasPrefix(text, "0b"):
		base, digits = text[1:2], text[2:]
	}
	bytes, ok := parseDigits(base, digits)
	if !ok {
		p.unexpected()
	}
	p.advance()
	return literal{text: string(bytes), raw: true}
}

// parseDigits returns the bytes of a hexadecimal or a bit literal.
func parseDigits(base, digits string) ([]byte, bool) {
	if base == "x" {
		bytes, err := hex.DecodeString(strings.Repeat("0", len(digits)%2) + digits)
		return bytes, err == nil
	}
	n, ok := new(big.Int).SetString("0"+digits, 2)
	if base != "b" || !ok {
		return nil, false
	}
	return n.FillBytes(make([]byte, (len(digits)+7)/8)), true
}

// labelConverter takes labels the way that the server does: from the client's character set to the connection's, and on to the column's.
type labelConverter struct {
	client, connection, column repertoire
}

// setLabels gives a column, whose character set is settled, the labels that the server makes of literals.
func (c *Column) setLabels(literals []literal, in Session) {
	client := canonical(cmp.Or(in.ClientCharset, utf8mb4))
	converter := labelConverter{
		client:     repertoire{set: client},
		connection: repertoire{set: canonical(cmp.Or(in.ConnectionCharset, client))},
		column:     repertoire{set: c.Charset},
	}
	for i, l := range literals {
		text, exact := converter.convert(l)
		if c.Charset != binary && !l.shown { // CONVERT TO can leave spaces at the end of a stored label
			text = strings.TrimRight(text, " ")
		}
		if in.is57() && !isWide(c.Charset) {
			text, _, _ = strings.Cut(text, "\x00") // MySQL 5.7 stores labels as C strings
		}
		c.Labels = append(c.Labels, Label(text))
		if !exact {
			c.Inexact = append(c.Inexact, i)
		}
	}
}

func (v *labelConverter) convert(l literal) (text string, exact bool) {
	switch {
	case l.raw:
		return interpret(l.text, v.column.set)
	case l.shown:
		holdsMore := v.column.set == binary || maxCharBytes(v.column.set) == 4
		return l.text, !holdsMore || !strings.Contains(l.text, "?")
	case strings.ContainsFunc(l.text, func(c rune) bool { return c == utf8.RuneError || !v.client.has(c) }):
		return masked(l.text), false // the client sent bytes that are not text in its character set
	case v.client.set == binary, v.connection.set == binary:
		return v.unconverted(l.text, &v.client)
	}
	text, exact = narrow(l.text, &v.connection)
	if !exact {
		return text, false
	}
	if v.column.set == binary {
		return v.unconverted(text, &v.connection)
	}
	return narrow(text, &v.column)
}

// unconverted returns the label that results if the bytes of text in a character set are stored as they are.
func (v *labelConverter) unconverted(text string, from *repertoire) (label string, exact bool) {
	bytes, ok := from.encodeAll(text)
	if !ok {
		return masked(text), false
	}
	return interpret(bytes, v.column.set)
}

// interpret returns the label that bytes are in a character set. The servers differ over bytes that are no text in it.
func interpret(bytes, set string) (label string, exact bool) {
	if set == binary {
		return bytes, true
	}
	if unit := len(encodeWide(set, 0)); isWide(set) { // the server pads the first character
		bytes = strings.Repeat("\x00", (unit-len(bytes)%unit)%unit) + bytes
	}
	label = decode(set, bytes)
	// The server keeps any four bytes in utf32, so there the '?' is what it shows too.
	invalid := !utf8.ValidString(label) || set != "utf32" && strings.Count(label, "?") > strings.Count(bytes, "?") ||
		set == utf8mb3 && strings.ContainsFunc(label, beyondBMP)
	if invalid {
		return masked(label), false
	}
	return label, true
}

// narrow puts '?' for the characters that a set lacks, as the server does.
// It has a substitute for one of them in cp932, so there the result is not exact.
func narrow(text string, to *repertoire) (narrowed string, exact bool) {
	narrowed = strings.Map(func(c rune) rune {
		if to.has(c) {
			return c
		}
		return '?'
	}, text)
	return narrowed, to.set != "cp932" || !strings.ContainsRune(text, '\u6661')
}

// masked puts '?' for all but ASCII.
func masked(text string) string {
	return strings.Map(func(c rune) rune {
		if c < utf8.RuneSelf {
			return c
		}
		return '?'
	}, text)
}

// reinterpretLabels does what CONVERT TO does to labels. It keeps their bytes, and does not convert them.
func (c *Column) reinterpretLabels(to string, s Server) {
	from := repertoire{set: c.Charset}
	old := *c
	c.Labels, c.Inexact, c.Bytes = nil, nil, nil
	var all []Label
	target, intact := repertoire{set: to}, true
	for i, label := range old.Labels {
		bytes, exact := from.encodeAll(string(label))
		if old.Bytes != nil {
			bytes, exact = string(old.Bytes[i]), true
		}
		if s.is57() && !isWide(to) {
			if isWide(from.set) { // it reads on into the hexadecimal digits that it has decoded the label from
				bytes += strings.ToUpper(hex.EncodeToString([]byte(bytes)))[len(bytes):]
			}
			bytes, _, _ = strings.Cut(bytes, "\x00") // as in setLabels
		}
		text := decode(to, bytes)
		if !exact {
			text = "?"
		}
		if !exact || slices.Contains(old.Inexact, i) {
			c.Inexact = append(c.Inexact, i)
		}
		again, _ := target.encodeAll(text)
		intact = intact && again == bytes && (to == binary || utf8.ValidString(text)) &&
			(to != utf8mb3 || !strings.ContainsFunc(text, beyondBMP))
		c.Garbled = c.Garbled || text != string(label) || !intact
		c.Labels, all = append(c.Labels, Label(text)), append(all, Label(bytes))
	}
	if !intact {
		c.Bytes = all
	}
}

// markSharedLabels marks the labels that MySQL 5.7 spoils. It stores equal lists once, and those of a wide character set
// in hexadecimal, which it then decodes once for each column.
func (t *Table) markSharedLabels() {
	for i := range t.Columns {
		c := &t.Columns[i]
		if !isWide(c.Charset) || !c.hasLabels() {
			continue
		}
		shares := func(other Column) bool {
			return other.Name != c.Name && other.Charset == c.Charset && slices.Equal(other.Labels, c.Labels)
		}
		for n := range c.Labels {
			if c.Labels[n] != "" && !slices.Contains(c.Inexact, n) && slices.ContainsFunc(t.Columns, shares) {
				c.Inexact = append(slices.Clip(c.Inexact), n)
			}
		}
	}
}

// labelsMatch reports whether two columns can have the same labels.
func (c *Column) labelsMatch(other *Column) bool {
	if len(c.Labels) != len(other.Labels) {
		return false
	}
	for i, label := range c.Labels {
		if label == other.Labels[i] || c.Garbled || other.Garbled {
			continue
		}
		inexact := slices.Contains(c.Inexact, i) || slices.Contains(other.Inexact, i)
		if !inexact || !resembles(label, other.Labels[i]) {
			return false
		}
	}
	return true
}

// resembles compares only the ASCII of two labels. MySQL shows a label up to its first incomplete character, so either may be cut short.
func resembles(a, b Label) bool {
	ours := strings.ReplaceAll(masked(string(a)), "?", "")
	theirs := strings.ReplaceAll(masked(string(b)), "?", "")
	return strings.HasPrefix(ours, theirs) || strings.HasPrefix(theirs, ours)
}

// Exact reports whether all labels are known to be the server's own.
func (t *Table) Exact() bool {
	return !slices.ContainsFunc(t.Columns, func(c Column) bool { return len(c.Inexact) > 0 })
}

// WithLabelsOf returns t with the inexact labels that other, which reads like it, has exactly. If there are none, that is t itself.
func (t *Table) WithLabelsOf(other *Table) *Table {
	for i, c := range t.Columns[:min(len(t.Columns), len(other.Columns))] {
		theirs := other.Columns[i]
		for _, label := range c.Inexact {
			if !c.Garbled && !slices.Contains(theirs.Inexact, label) {
				t = t.withLabel(i, label, theirs.Labels[label])
			}
		}
	}
	return t
}

// WithLabel returns a copy of t in which an inexact label is replaced by the bytes that the server stores for it.
func (t *Table) WithLabel(column, label int, stored []byte) *Table {
	return t.withLabel(column, label, Label(decode(t.Columns[column].Charset, string(stored))))
}

func (t *Table) withLabel(column, label int, text Label) *Table {
	exact := *t
	exact.Columns = slices.Clone(t.Columns)
	c := &exact.Columns[column]
	c.Labels = slices.Clone(c.Labels)
	c.Labels[label] = text
	c.Inexact = slices.DeleteFunc(slices.Clone(c.Inexact), func(i int) bool { return i == label })
	if len(c.Inexact) == 0 {
		c.Inexact = nil
	}
	return &exact
}
