package binlog

import (
	"fmt"
	"slices"

	"github.com/binlogd/binlogd/internal/filter"
	"github.com/binlogd/binlogd/internal/mysql/row"
	"github.com/binlogd/binlogd/internal/mysql/wire"
)

// cacheBytes bounds the memory of the tables that are remembered: some 7,000 of ten columns.
const cacheBytes = 16 << 20

// tableCache compiles table maps, and remembers as many as it has room for. It
// goes by the map's bytes, because the server reuses table ids.
type tableCache struct {
	dialect row.Dialect // of the present file
	filter  filter.Filter
	native  bool // as in Config
	known   map[string]*compiled
	size    int
	// files and statements count those that have been read. Either ends the validity of a definition.
	files, statements uint64
	// current lists the statement's tables, whose maps are in maps. Under LOCK TABLES
	// those are all the locked ones, so none is compiled until it has rows.
	current []mapping
	maps    []byte
}

type mapping struct {
	id         uint64
	start, end int
}

// compiled is a table with all that it takes to compile it again.
type compiled struct {
	tableMap string
	// definition is the JSON of a Definer's answer. It is empty if the map holds the definition.
	definition    string
	validity      validity
	yearLacksSign bool
	table         *row.Table // nil if it is not selected
	// incomplete is set if the map's own definition may not tell all.
	incomplete bool
	// isParent holds for an unselected table while parentChecked does.
	isParent      bool
	parentChecked validity
	size          int
}

func (c *tableCache) add(body []byte) error {
	r := wire.NewReader(body)
	id := r.Uint(6)
	r.Skip(2)
	if r.Err() != nil {
		return errTruncated
	}
	start := len(c.maps)
	c.maps = append(c.maps, r.Rest()...)
	c.current = append(c.current, mapping{id, start, len(c.maps)})
	return nil
}

// mapped returns the map that the statement has given for a table id.
func (c *tableCache) mapped(id uint64) ([]byte, bool) {
	for _, m := range slices.Backward(c.current) {
		if m.id == id {
			return c.maps[m.start:m.end], true
		}
	}
	return nil, false
}

// compile takes all from its caller, since an XA transaction can commit in another file than the one with its rows.
func (c *tableCache) compile(tableMap []byte, definition string, yearLacksSign bool) (*compiled, error) {
	if t := c.known[string(tableMap)]; t != nil && t.definition == definition && t.yearLacksSign == yearLacksSign {
		return t, nil
	}
	db, name, err := row.TableName(tableMap)
	if err != nil {
		return nil, err
	}
	const perEntry = 144
	t := &compiled{tableMap: string(tableMap), definition: definition, yearLacksSign: yearLacksSign}
	t.size = perEntry + len(tableMap) + len(definition)
	if c.filter.Match(string(db), string(name)) {
		dialect := c.dialect
		dialect.YearLacksSign = yearLacksSign
		t.table, err = bind(tableMap, definition, dialect)
		if err != nil {
			return nil, err
		}
	}
	if t.table != nil {
		t.size += t.table.Size()
		t.incomplete = definition == "" && c.dialect.MariaDB && t.table.MayDiffer(c.native)
	}
	c.remember(t)
	return t, nil
}

// remember makes room at random, which unlike going by age still gives hits when the source goes round more tables than fit.
func (c *tableCache) remember(t *compiled) {
	if c.known == nil {
		c.known = map[string]*compiled{}
	}
	if old := c.known[t.tableMap]; old != nil {
		c.forget(old)
	}
	for _, old := range c.known {
		if c.size+t.size <= cacheBytes {
			break
		}
		c.forget(old)
	}
	c.known[t.tableMap] = t
	c.size += t.size
}

func (c *tableCache) forget(t *compiled) {
	delete(c.known, t.tableMap)
	c.size -= t.size
}

// newFile takes the format event that begins a file.
func (c *tableCache) newFile(format event) {
	const versionSize = 50
	r := wire.NewReader(format.body)
	r.Skip(2)
	c.dialect = c.dialect.WrittenBy(string(r.Bytes(versionSize)))
	c.files++
	c.endStatement()
}

func (c *tableCache) endStatement() {
	if cap(c.maps) > keepBuffer {
		c.current, c.maps = nil, nil
	}
	c.current, c.maps = c.current[:0], c.maps[:0]
}

// rows spools a rows event if its table is selected.
func (r *Reader) rows(e event) error {
	const endOfStatement, noForeignKeyChecks, noTable = 0x01, 0x02, 0xffffff
	in := wire.NewReader(e.body)
	id, flags := in.Uint(6), in.Uint(2)
	rows, hasExtra, deflated := rowsForm(e.kind)
	if hasExtra {
		in.Skip(int(in.Uint(2)) - 2)
	}
	rows.Body = in.Rest()
	if in.Err() != nil {
		return errTruncated
	}
	if flags&endOfStatement != 0 {
		defer r.tables.endStatement()
	}
	r.spool.noteSize(len(e.body))
	tableMap, ok := r.tables.mapped(id)
	if !ok && id == noTable {
		return nil
	} else if !ok {
		return fmt.Errorf("rows refer to table id %d, which no table map has described", id)
	}
	rows.Unchecked = flags&noForeignKeyChecks != 0
	t, err := r.table(&r.tables, tableMap, id)
	if err == nil && t.table == nil && r.cfg.Cascades && rows.Op != row.Insert && !rows.Unchecked {
		rows.Parent = true
		t, err = r.parent(t, tableMap, id)
	}
	if err != nil || t.table == nil {
		return err
	}
	if deflated {
		rows.Body, err = r.inflateRows(rows)
		if err != nil {
			return err
		}
	}
	r.spool.caches = caches{selected: &r.tables, parents: &r.parents}
	return r.spool.add(t, rows)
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
func (r *Reader) inflateRows(rows Rows) ([]byte, error) {
	in := wire.NewReader(rows.Body)
	bitmap := int(in.Packed()+7) / 8
	in.Skip(bitmap)
	if rows.Op == row.Update {
		in.Skip(bitmap)
	}
	plain := len(rows.Body) - in.Len()
	body, err := inflate(append(r.inflated[:0], rows.Body[:plain]...), rows.Body[plain:])
	if cap(body) <= keepBuffer {
		r.inflated = body
	}
	return body, err
}
