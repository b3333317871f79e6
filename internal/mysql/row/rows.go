package row

import (
	"fmt"
	"math/bits"
	"slices"

	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/mysql/wire"
)

// largeEvent is the size past which Rows lets go of an event and of its own
// buffers at the event's end, so that one huge row does not hold memory for good.
const largeEvent = 4 << 20

// Rows walks the rows of one rows event. The zero value is ready for Reset, and
// one that is reused stops allocating once its buffers have grown.
type Rows struct {
	table *Table
	// logged is the event's operation, and op that of the current row.
	logged, op Op
	past       bool
	partial    bool
	in         wire.Reader
	size       int
	err        error

	before, after image

	// scratch holds those of the current row's values that had to be converted,
	// and so cannot point into the event. Growing it leaves earlier values in the old array.
	scratch  []byte
	docs     [][]byte // by column, the binary JSON of the before image
	patcher  patcher
	inflater inflater
	inflated int // bytes that the current row's COMPRESSED columns have given
}

// image is one side of a change.
type image struct {
	logged []byte // a bit for each column; nil if the operation lacks this side
	count  int    // the bits set in logged
	values []Value
}

// Reset starts on an event of t: body runs from the column count to the end of
// the rows. partialJSON marks a PARTIAL_UPDATE_ROWS_EVENT. Values point into
// body, which must not change while they are in use.
func (r *Rows) Reset(t *Table, op Op, partialJSON bool, body []byte) error {
	r.table = t
	r.logged = op
	r.partial = partialJSON
	r.in = wire.NewReader(body)
	r.size = len(body)
	if partialJSON {
		r.docs = slices.Grow(r.docs[:0], len(t.fields))[:len(t.fields)]
	}
	columns := r.in.Packed()
	r.before.reset(&r.in, len(t.fields), op == Update || op == Delete)
	r.after.reset(&r.in, len(t.fields), op == Update || op == Insert)

	switch {
	case op > Delete || partialJSON && op != Update:
		r.err = t.tableError(damaged("a rows event has an impossible operation"))
	case r.in.Err() != nil || columns != uint64(len(t.fields)):
		r.err = t.tableError(damaged("a rows event does not have the columns of its table map"))
	case r.before.count+r.after.count == 0:
		// Such rows take no bytes, so nothing tells how many there were.
		r.err = t.tableError(fault.NoColumns.Mark(fmt.Errorf("a change was logged without any column, "+
			"as happens to a row of defaults under binlog_row_image=MINIMAL: "+
			"use binlog_row_image=FULL on the connections that write to it; %s", excludeRemedy)))
	default:
		r.err = nil
	}
	return r.err
}

func (m *image) reset(in *wire.Reader, columns int, present bool) {
	m.logged, m.count = nil, 0
	if !present {
		return
	}
	m.logged = in.Bytes(bitmapSize(columns))
	for i, b := range m.logged {
		if spare := 8*(i+1) - columns; spare > 0 {
			b <<= spare // the bits past the last column may be set
		}
		m.count += bits.OnesCount8(b)
	}
	m.values = slices.Grow(m.values[:0], columns)[:columns]
}

// Next decodes the next row. It returns false at the end and after an error.
func (r *Rows) Next() bool {
	if r.err != nil || r.in.Len() == 0 {
		if r.size+r.inflated > largeEvent || cap(r.scratch) > largeEvent {
			*r = Rows{err: r.err}
		}
		return false
	}
	r.scratch = r.scratch[:0]
	r.inflated = 0
	if r.before.logged != nil {
		r.err = r.readImage(&r.before, nil)
	}
	if r.after.logged != nil && r.err == nil {
		var diffs []byte
		if r.partial {
			diffs, r.err = r.readDiffBitmap()
		}
		if r.err == nil {
			r.err = r.readImage(&r.after, diffs)
		}
	}
	r.past = !r.settleOp()
	return r.err == nil
}

// More reports whether another row follows the current one.
func (r *Rows) More() bool { return r.in.Len() > 0 }

// IsPast reports whether the row is only the history of a system-versioned table.
func (r *Rows) IsPast() bool { return r.past }

// Op returns what has happened to the row. In a system-versioned table, that need not be the event's operation.
func (r *Rows) Op() Op { return r.op }

// Before returns the row before an update or delete, and otherwise nil. It has a
// value for each of the table's Columns, valid until the next Next or Reset.
func (r *Rows) Before() []Value { return r.visible(&r.before, Insert) }

// After is like Before, for the row after an insert or update.
func (r *Rows) After() []Value { return r.visible(&r.after, Delete) }

// Err returns what made Next stop early.
func (r *Rows) Err() error { return r.err }

func (r *Rows) visible(m *image, unless Op) []Value {
	if r.op == unless {
		return nil
	}
	return m.values[:len(r.table.Columns)]
}

// readDiffBitmap reads what precedes the after image of a partial update: a bit
// for each JSON column, logged or not, that is set if its value is a list of diffs.
func (r *Rows) readDiffBitmap() ([]byte, error) {
	const partialJSONOption = 1
	switch r.in.Packed() {
	case 0:
		return nil, nil
	case partialJSONOption:
		return r.in.Bytes(bitmapSize(r.table.jsonCount)), nil
	}
	return nil, r.table.tableError(fmt.Errorf("an update uses binlog_row_value_options that this version of binlogd does not know: "+
		"upgrade binlogd or set binlog_row_value_options=''; %s", excludeRemedy))
}

func (r *Rows) readImage(m *image, diffs []byte) error {
	nulls := r.in.Bytes(bitmapSize(m.count))
	if r.in.Err() != nil {
		return r.table.tableError(damaged("a row is cut short"))
	}
	fields := r.table.fields
	nthLogged, nthJSON := 0, 0
	for i := range fields {
		f, v := &fields[i], &m.values[i]
		isDiff := false
		if diffs != nil && f.Type == TypeJSON {
			isDiff = bitIsSet(diffs, nthJSON)
			nthJSON++
		}
		if !bitIsSet(m.logged, i) {
			*v = Value{}
			continue
		}
		nthLogged++
		if bitIsSet(nulls, nthLogged-1) {
			*v = Value{Kind: Null}
			continue
		}

		size := f.size
		if f.prefix > 0 {
			size = int(r.in.Uint(f.prefix))
		}
		raw := r.in.Bytes(size)
		var err error
		switch {
		case r.in.Err() != nil:
			err = damaged("a value is cut short")
		case f.spoiltByUpdate && m == &r.before && r.after.logged != nil:
			*v = Value{}
		case isDiff:
			err = r.patch(v, i, raw)
		default:
			err = r.decode(v, f, raw)
		}
		if err != nil {
			return r.table.columnError(i, err)
		}
		if r.partial && m == &r.before {
			r.docs[i] = raw
		}
	}
	return nil
}

// patch sets v to the document that diffs make of column i's before image.
func (r *Rows) patch(v *Value, i int, diffs []byte) error {
	old := &r.before.values[i]
	switch {
	case len(diffs) == 0:
		*v = *old // unchanged, and absent if it was not logged before either
		return nil
	case old.Kind == Absent:
		return fault.PartialJSON.Mark(fmt.Errorf("only the changed part of its JSON document was logged, without the old document: "+
			"use binlog_row_image=FULL or binlog_row_value_options='' on the connections that write to it; %s", excludeRemedy))
	case old.Kind == Null:
		return damaged("a partial JSON update applies to NULL")
	}
	if err := r.patcher.apply(r.docs[i], diffs); err != nil {
		return err
	}
	text := printer{out: r.scratch, budget: len(r.docs[i]) + len(diffs)}
	long := r.isLong(r.docs[i]) || r.isLong(diffs)
	if long {
		// Measuring it first spares the copies that a growing buffer leaves behind.
		size := 0
		measure := printer{budget: text.budget, each: func(piece []byte) { size += len(piece) }}
		r.patcher.print(&measure, 0, 0)
		text.out = make([]byte, 0, size+len(measure.out))
	}
	if !r.patcher.print(&text, 0, 0) {
		return damaged("a partial JSON update gives an impossible document")
	}
	*v = Value{Kind: JSON, Bytes: text.out}
	if !long {
		v.Bytes = r.keep(text.out)
	}
	return nil
}

// keep takes scratch with a value appended, and returns that value.
func (r *Rows) keep(extended []byte) []byte {
	value := extended[len(r.scratch):len(extended):len(extended)]
	r.scratch = extended
	return value
}
