package binlog

import (
	"fmt"
	"slices"

	"github.com/binlogd/binlogd/internal/filter"
	"github.com/binlogd/binlogd/internal/row"
	"github.com/binlogd/binlogd/internal/wire"
)

// cacheBytes bounds the table maps that are remembered: some 20,000 tables of ten columns.
const cacheBytes = 4 << 20

// tableCache compiles each table map once. It goes by the map's bytes, because
// the server reuses table ids.
type tableCache struct {
	dialect row.Dialect
	filter  filter.Filter
	known   map[string]*row.Table // nil for a table that is not selected
	size    int
	current []mapping // the statement's tables
}

type mapping struct {
	id    uint64
	table *row.Table
}

func (c *tableCache) add(body []byte) error {
	r := wire.NewReader(body)
	id := r.Uint(6)
	r.Skip(2)
	tableMap := r.Rest()
	table, ok := c.known[string(tableMap)]
	if !ok {
		db, name, err := row.TableName(tableMap)
		if err == nil && c.filter.Match(string(db), string(name)) {
			table, err = row.ParseTable(tableMap, c.dialect)
		}
		if err != nil {
			return err
		}
		if c.size += len(tableMap); c.known == nil || c.size > cacheBytes {
			c.known, c.size = map[string]*row.Table{}, len(tableMap)
		}
		c.known[string(tableMap)] = table
	}
	c.current = append(slices.DeleteFunc(c.current, func(m mapping) bool { return m.id == id }), mapping{id, table})
	return nil
}

// newFile takes the format event that begins a file.
func (c *tableCache) newFile(event) { c.endStatement() }

func (c *tableCache) endStatement() { c.current = c.current[:0] }

// rows spools a rows event if its table is selected.
func (r *Reader) rows(e event) (err error) {
	const endOfStatement, noTable = 0x01, 0xffffff
	in := wire.NewReader(e.body)
	id, flags := in.Uint(6), in.Uint(2)
	rows, hasExtra, deflated := rowsForm(e.kind)
	if hasExtra {
		in.Skip(int(in.Uint(2)) - 2)
	}
	if rows.Body = in.Rest(); in.Err() != nil {
		return errTruncated
	}
	if i := slices.IndexFunc(r.tables.current, func(m mapping) bool { return m.id == id }); i >= 0 {
		rows.Table = r.tables.current[i].table
	} else if id != noTable {
		return fmt.Errorf("rows refer to table id %d, which no table map has described", id)
	}
	if flags&endOfStatement != 0 {
		r.tables.endStatement()
	}
	if rows.Table == nil {
		return nil
	}
	if deflated {
		if rows.Body, err = r.inflateRows(rows); err != nil {
			return err
		}
	}
	return r.spool.add(rows)
}

func rowsForm(kind byte) (rows Rows, hasExtra, deflated bool) {
	switch {
	case kind == partialUpdateRows:
		return Rows{Op: row.Update, PartialJSON: true}, true, false
	case kind >= deflatedWriteV1:
		kind, deflated = kind-deflatedWriteV1, true
	case kind >= writeRowsV2:
		kind, hasExtra = kind-writeRowsV2, true
	default:
		kind -= writeRowsV1
	}
	return Rows{Op: [...]row.Op{row.Insert, row.Update, row.Delete}[kind]}, hasExtra, deflated
}

// inflateRows expands a MariaDB event, in which the column bitmaps are not compressed.
func (r *Reader) inflateRows(rows Rows) (_ []byte, err error) {
	in := wire.NewReader(rows.Body)
	bitmap := int(in.Packed()+7) / 8
	in.Skip(bitmap)
	if rows.Op == row.Update {
		in.Skip(bitmap)
	}
	if cap(r.inflated) > keepBuffer {
		r.inflated = nil
	}
	plain := len(rows.Body) - in.Len()
	r.inflated, err = inflate(append(r.inflated[:0], rows.Body[:plain]...), rows.Body[plain:])
	return r.inflated, err
}
