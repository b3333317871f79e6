package snapshot

import (
	"bytes"
	"errors"
	"math"
	"math/bits"
	"runtime/debug"
	"slices"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/binlogd/binlogd/internal/mysql/row"
	"github.com/binlogd/binlogd/internal/mysql/source"
)

const (
	// chunkBytes is what a chunk aims at. Live events wait while one is published.
	chunkBytes = 4 << 20
	// hugeRow is the size from which a row's copies are not left for the collector to find in its own time.
	hugeRow = 4 * chunkBytes
	// A table's first chunk is small, since the size of its rows is unknown.
	firstRows, maxRows = 64, 4096
	// valueSize is what a row.Value takes besides its bytes.
	valueSize = 40
)

// chunk is the rows of one SELECT, as the values that the binlog would give.
type chunk struct {
	table *table
	at    time.Time
	rows  int
	// cut means that the rows outgrew the memory allowed, and the rest were not read.
	cut bool

	values []row.Value
	keys   []row.Value // of each row, with text in the column's character set
	// arena holds the values' bytes. Growing it leaves earlier values in the old array.
	arena []byte
}

func (c *chunk) row(i int) []row.Value {
	n := len(c.table.columns)
	return c.values[i*n : (i+1)*n]
}

func (c *chunk) storedKey(i int) []row.Value {
	n := len(c.table.key)
	return c.keys[i*n : (i+1)*n]
}

func (c *chunk) size() int { return len(c.arena) + valueSize*(len(c.values)+len(c.keys)) }

// nextLimit is how many rows like these fill a chunk.
func (c *chunk) nextLimit() int {
	return min(max(c.rows*chunkBytes/max(c.size(), 1), 1), 8*max(c.rows, firstRows/8), maxRows)
}

var errFull = errors.New("the chunk is full")

// read replaces the chunk's rows. If the chunk is then cut, conn must be closed.
func (c *chunk) read(conn *source.Conn, t *table, query string) error {
	if cap(c.arena) > hugeRow {
		*c = chunk{}
		debug.FreeOSMemory()
	}
	*c = chunk{table: t, at: time.Now(), values: c.values[:0], keys: c.keys[:0], arena: c.arena[:0]}
	err := conn.Scan(query, func(fields []mysql.FieldValue) error {
		if size := rowSize(fields); size >= hugeRow {
			debug.FreeOSMemory() // the packet that the row came in is no longer needed
			c.arena = slices.Grow(c.arena, size)
		}
		c.add(fields)
		// Waiting for the next row would read all of that too.
		c.cut = c.size() > 2*chunkBytes
		if c.cut {
			return errFull
		}
		return nil
	})
	if c.size() >= hugeRow {
		debug.FreeOSMemory()
	}
	if c.cut {
		return nil
	}
	return err
}

func rowSize(fields []mysql.FieldValue) (size int) {
	for i := range fields {
		if fields[i].Type == mysql.FieldValueTypeString {
			size += len(fields[i].AsString())
		}
	}
	return size
}

func (c *chunk) add(fields []mysql.FieldValue) {
	t, first := c.table, len(c.keys)
	c.keys = slices.Grow(c.keys, len(t.key))[:first+len(t.key)]
	for i := range t.columns {
		col := &t.columns[i]
		v := c.value(col, fields)
		c.values = append(c.values, v)
		for k := range t.key {
			if t.key[k].at != i {
				continue
			}
			if raw := fields[0].AsString(); v.Kind == row.Text && !col.charset.Verbatim(raw) {
				v.Bytes = c.keep(append(c.arena, raw...))
			}
			c.keys[first+k] = v
		}
		if fields = fields[1:]; col.Type == row.TypeEnum || col.Type == row.TypeSet {
			fields = fields[1:]
		}
	}
	c.rows++
}

// keep takes the arena with a value appended, and returns that value.
func (c *chunk) keep(extended []byte) []byte {
	value := extended[len(c.arena):len(extended):len(extended)]
	c.arena = extended
	return value
}

// value reads what column.selected asked for.
func (c *chunk) value(col *column, fields []mysql.FieldValue) row.Value {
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

func (c *chunk) text(col *column, raw []byte) []byte {
	if col.charset.Verbatim(raw) {
		return c.keep(append(c.arena, raw...))
	}
	return c.keep(col.charset.Append(c.arena, raw))
}

// set counts the members because the server prints nothing for an empty label that comes first.
func (c *chunk) set(labels []byte, members uint64) row.Value {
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
		if micro *= 10; i < len(fraction) {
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
		switch doc[i] {
		case '\\':
			i++
		case '"':
			quoted = !quoted
		case ' ':
			if !quoted {
				dst, start = append(dst, doc[start:i]...), i+1
			}
		}
	}
	return append(dst, doc[start:]...)
}
