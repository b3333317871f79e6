package scan

import (
	"bytes"
	"math"
	"math/bits"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/binlogd/binlogd/internal/mysql/row"
	"github.com/binlogd/binlogd/internal/quote"
)

// value converts the fields that column.expressions asked for to the value that the binlog would give.
func (c *Chunk) value(col *column, fields []mysql.FieldValue) row.Value {
	if fields[0].Type == mysql.FieldValueTypeNull {
		return row.Value{Kind: row.Null}
	}
	text, number := fields[0].AsString(), fields[0].AsUint64()
	switch col.Type {
	case row.TypeYear, row.TypeBit:
		return row.Value{Kind: row.Uint, Num: number}
	case row.TypeFloat:
		return row.Value{Kind: row.Float32, Num: uint64(math.Float32bits(float32(math.Float64frombits(number))))}
	case row.TypeDouble:
		return row.Value{Kind: row.Float64, Num: number}
	case row.TypeDecimal:
		for len(text) > 1 && text[0] == '0' && text[1] != '.' { // ZEROFILL
			text = text[1:]
		}
		return row.Value{Kind: row.Decimal, Bytes: c.keep(append(c.arena, text...))}
	case row.TypeDate:
		return row.Value{Kind: row.Date, Num: calendar(text)}
	case row.TypeDateTime:
		return row.Value{Kind: row.DateTime, Num: calendar(text)}
	case row.TypeTimestamp:
		return row.Value{Kind: row.Timestamp, Num: calendar(text)}
	case row.TypeTime:
		return row.Value{Kind: row.Time, Num: uint64(duration(text))}
	case row.TypeChar, row.TypeVarChar, row.TypeText:
		return row.Value{Kind: row.Text, Bytes: c.text(col, text)}
	case row.TypeBinary, row.TypeVarBinary, row.TypeBlob:
		return row.Value{Kind: row.Binary, Bytes: c.keep(append(c.arena, text...))}
	case row.TypeEnum:
		return row.Value{Kind: row.Enum, Num: fields[1].AsUint64(), Bytes: c.text(col, text)}
	case row.TypeSet:
		return c.set(c.text(col, text), fields[1].AsUint64())
	case row.TypeJSON:
		return row.Value{Kind: row.JSON, Bytes: c.keep(appendCompact(c.arena, text))}
	case row.TypeGeometry:
		srid := text[:min(len(text), 4)]
		return row.Value{Kind: row.Geometry, Num: mysql.FixedLengthInt(srid), Bytes: c.keep(append(c.arena, text[len(srid):]...))}
	case row.TypeVector:
		return row.Value{Kind: row.Vector, Bytes: c.keep(append(c.arena, text...))}
	default:
		if col.Unsigned {
			return row.Value{Kind: row.Uint, Num: number}
		}
		return row.Value{Kind: row.Int, Num: number}
	}
}

func (c *Chunk) text(col *column, raw []byte) []byte {
	if col.charset.Verbatim(raw) {
		return c.keep(append(c.arena, raw...))
	}
	return c.keep(col.charset.Append(c.arena, raw))
}

// set puts a comma before each label. It counts the members, because the server prints nothing for an empty label that comes first.
func (c *Chunk) set(labels []byte, members uint64) row.Value {
	out := c.arena
	for range bits.OnesCount64(members) - bytes.Count(labels, []byte{','}) {
		out = append(out, ',')
	}
	return row.Value{Kind: row.Set, Num: members, Bytes: c.keep(append(out, labels...))}
}

// numbers splits a date or time into its runs of digits. A fraction is returned apart, in microseconds.
func numbers(text []byte) (parts [6]int, micro int) {
	whole, fraction, _ := bytes.Cut(text, []byte{'.'})
	i := 0
	for _, b := range whole {
		if '0' <= b && b <= '9' {
			parts[i] = 10*parts[i] + int(b-'0')
		} else if i < len(parts)-1 {
			i++
		}
	}
	for i := range 6 {
		micro *= 10
		if i < len(fraction) {
			micro += int(fraction[i] - '0')
		}
	}
	return parts, micro
}

func calendar(text []byte) uint64 {
	p, micro := numbers(text)
	return uint64(row.NewCalendar(p[0], p[1], p[2], p[3], p[4], p[5], micro))
}

func duration(text []byte) int64 {
	text, negative := bytes.CutPrefix(text, []byte{'-'})
	p, micro := numbers(text)
	micros := int64(p[0]*3600+p[1]*60+p[2])*1e6 + int64(micro)
	if negative {
		return -micros
	}
	return micros
}

// appendCompact leaves out the spaces that the server prints between a document's tokens.
// Unlike json.Compact it does not validate, which would take most of a snapshot's time.
func appendCompact(dst, doc []byte) []byte {
	quoted, start := false, 0
	for i := 0; i < len(doc); i++ {
		switch b := doc[i]; {
		case b == '\\':
			i++
		case b == '"':
			quoted = !quoted
		case b == ' ' && !quoted:
			dst = append(dst, doc[start:i]...)
			start = i + 1
		case b < ' ': // MySQL 5.7 does not escape 0x1F, nor the line breaks in base64
			dst = quote.Contents(append(dst, doc[start:i]...), doc[i:i+1])
			start = i + 1
		}
	}
	return append(dst, doc[start:]...)
}
