package scan

import (
	"errors"
	"runtime/debug"
	"slices"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/binlogd/binlogd/internal/mysql/row"
	"github.com/binlogd/binlogd/internal/mysql/source"
)

const (
	// chunkBytes is the size that a chunk aims at. Live events wait while one is published.
	chunkBytes = 4 << 20
	// hugeRow is the size from which a row's copies are not left for the collector to find in its own time.
	hugeRow = 4 * chunkBytes
	// FirstLimit is how many rows to ask for in a table's first chunk. It is small, since their size is unknown.
	FirstLimit = 64
	maxRows    = 4096
)

// Chunk holds the rows of one SELECT, as the values that the binlog would give. The zero value is ready for Read.
type Chunk struct {
	table     *Table
	at        time.Time
	rows      int
	truncated bool

	values []row.Value
	keys   []row.Value // of each row, with text in the column's character set
	// arena holds the values' bytes. Growing it leaves earlier values in the old array.
	arena []byte
}

// Len returns the number of rows.
func (c *Chunk) Len() int { return c.rows }

// Time returns when the SELECT was sent.
func (c *Chunk) Time() time.Time { return c.at }

// Truncated reports whether the rows outgrew the memory allowed, so that the rest were not read.
func (c *Chunk) Truncated() bool { return c.truncated }

// Clear forgets the rows, and keeps their memory for the next Read.
func (c *Chunk) Clear() { c.rows = 0 }

// Row returns the values of row i, which are valid until the next Read.
func (c *Chunk) Row(i int) []row.Value {
	n := len(c.table.columns)
	return c.values[i*n : (i+1)*n]
}

// Key returns the token of row i's key as the binlog would give it. That is valid until the next token of the table.
func (c *Chunk) Key(i int) []byte {
	var buf [4]row.Value
	key := buf[:0]
	values := c.Row(i)
	for _, part := range c.table.key {
		key = append(key, values[part.at])
	}
	return c.table.tokens.Of(key)
}

// Cursor is like Key, but leaves text in its column's character set. Converting
// it could lose characters, and a scan must go on from exactly this row.
func (c *Chunk) Cursor(i int) []byte {
	n := len(c.table.key)
	return c.table.tokens.Of(c.keys[i*n : (i+1)*n])
}

// Size returns the bytes of memory that the rows take, which is seldom less than those of their JSON.
func (c *Chunk) Size() int { return len(c.arena) + row.ValueSize*(len(c.values)+len(c.keys)) }

// NextLimit returns how many rows like these fill a chunk.
func (c *Chunk) NextLimit() int {
	return min(max(c.rows*chunkBytes/max(c.Size(), 1), 1), 8*max(c.rows, FirstLimit/8), maxRows)
}

var errFull = errors.New("the chunk is full")

// Read replaces the rows by those of one of t's queries. If the chunk is then Truncated, conn must be closed.
func (c *Chunk) Read(conn *source.Conn, t *Table, query string) error {
	if cap(c.arena) > hugeRow {
		*c = Chunk{}
		debug.FreeOSMemory()
	}
	*c = Chunk{table: t, at: time.Now(), values: c.values[:0], keys: c.keys[:0], arena: c.arena[:0]}
	err := conn.Scan(query, func(fields []mysql.FieldValue) error {
		if size := rowSize(fields); size >= hugeRow {
			debug.FreeOSMemory() // the packet that the row came in is no longer needed
			c.arena = slices.Grow(c.arena, size)
		}
		c.add(fields)
		// Stop here and not at the next row, which would be read whole however large it is.
		c.truncated = c.Size() > 2*chunkBytes
		if c.truncated {
			return errFull
		}
		return nil
	})
	if c.Size() >= hugeRow {
		debug.FreeOSMemory()
	}
	if c.truncated {
		return nil
	}
	return classify(err)
}

func rowSize(fields []mysql.FieldValue) (size int) {
	for i := range fields {
		if fields[i].Type == mysql.FieldValueTypeString {
			size += len(fields[i].AsString())
		}
	}
	return size
}

func (c *Chunk) add(fields []mysql.FieldValue) {
	t := c.table
	first := len(c.keys)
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
		fields = fields[1:]
		if col.Type == row.TypeEnum || col.Type == row.TypeSet {
			fields = fields[1:]
		}
	}
	c.rows++
}

// keep takes the arena with a value appended, and returns that value.
func (c *Chunk) keep(extended []byte) []byte {
	value := extended[len(c.arena):len(extended):len(extended)]
	c.arena = extended
	return value
}
