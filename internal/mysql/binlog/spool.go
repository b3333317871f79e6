package binlog

import (
	"bufio"
	"encoding/binary"
	"io"
	"iter"
	"slices"

	"github.com/binlogd/binlogd/internal/mysql/row"
	"github.com/binlogd/binlogd/internal/mysql/statement"
)

// Rows is one rows event of a selected table, or of a Parent.
type Rows struct {
	Table       *row.Table
	Op          row.Op
	PartialJSON bool
	Body        []byte // for row.Rows.Reset
	// Unchecked is set if the session had foreign_key_checks off.
	Unchecked bool
	// Parent is set if the table is not selected, and the rows matter only for what they cascade to.
	Parent bool
}

// Statement is the effect of DDL or TRUNCATE on one selected table.
type Statement struct {
	statement.Target
	Op   row.Op
	SQL  string
	Mode statement.Mode
	// N counts the statement's effects on this table, selected or not, from 1.
	N uint64
}

// A spooled entry starts with its size, its table's slot, its operation and its flags.
const entryHeader = 4 + 1 + 1 + 1

// The flags of an entry. All but flagYear are those of Rows, and a table map has flagParent too.
const (
	flagPartialJSON = 1 << iota
	flagUnchecked
	flagParent
	// flagYear marks a table map in which YEAR lacks a sign.
	flagYear
)

func flag(set bool, bit byte) byte {
	if set {
		return bit
	}
	return 0
}

// mapOp is the operation of an entry that puts a table map in a slot. One with definitionOp comes before it, unless
// the map holds the definition.
const mapOp, definitionOp = 0xff, 0xfe

// slots and slotBytes bound the tables that the rows can move between before their maps are spooled again.
const slots, slotBytes = 64, 4 << 20

// spool holds a transaction's changes until it is known to have committed:
// rows that were rolled back can be in the binlog too. It holds the table maps
// as well, so that no compiled table has to stay in memory for its sake.
type spool struct {
	dir        string
	caches     caches
	statements []Statement
	opaque     []statement.Table
	entries    spillBuffer
	savepoints savepoints
	tables     []*compiled // by slot
	mapped     int         // the size of those
	// hadHugeEvent is set if a huge event has left its memory to be collected.
	hadHugeEvent bool
}

func (s *spool) size() int64 { return s.entries.size() }

// noteSize notes the size of an event that was read into memory.
func (s *spool) noteSize(size int) { s.hadHugeEvent = s.hadHugeEvent || size >= hugeEvent }

func (s *spool) store() *blockFile {
	if s.entries.store == nil {
		s.entries.store = &blockFile{dir: s.dir}
	}
	return s.entries.store
}

func (s *spool) add(t *compiled, rows Rows) error {
	s.entries.store = s.store()
	s.noteSize(len(rows.Body))
	slot := slices.Index(s.tables, t)
	if slot < 0 {
		if len(s.tables) == slots || s.mapped > slotBytes {
			s.emptySlots()
		}
		slot = len(s.tables)
		s.tables = append(s.tables, t)
		s.mapped += t.size
		if t.definition != "" {
			s.begin(len(t.definition), slot, definitionOp, 0)
			s.entries.buf = append(s.entries.buf, t.definition...)
		}
		s.begin(len(t.tableMap), slot, mapOp, flag(t.yearLacksSign, flagYear)|flag(rows.Parent, flagParent))
		s.entries.buf = append(s.entries.buf, t.tableMap...)
	}
	flags := flag(rows.PartialJSON, flagPartialJSON) | flag(rows.Unchecked, flagUnchecked) | flag(rows.Parent, flagParent)
	s.begin(len(rows.Body), slot, byte(rows.Op), flags)
	return s.entries.write(rows.Body)
}

func (s *spool) begin(size, slot int, op, flags byte) {
	s.entries.buf = append(binary.LittleEndian.AppendUint32(s.entries.buf, uint32(size)), byte(slot), op, flags)
}

// addOpaque notes a parent whose changed rows cannot be read.
func (s *spool) addOpaque(t statement.Table) {
	if !slices.Contains(s.opaque, t) {
		s.opaque = append(s.opaque, t)
	}
}

// truncate drops what was added since size returned n.
func (s *spool) truncate(n int64) {
	s.entries.truncate(n)
	s.emptySlots() // their maps may be among what was dropped
}

func (s *spool) emptySlots() {
	clear(s.tables)
	s.tables, s.mapped = s.tables[:0], 0
}

// detach moves the contents to a spool that takes little memory, for a long wait.
func (s *spool) detach() (*spool, error) {
	entries, err := s.entries.detach()
	if err != nil {
		return nil, err
	}
	held := &spool{caches: s.caches, statements: s.statements, opaque: s.opaque, entries: entries}
	s.reset()
	return held, nil
}

func (s *spool) reset() {
	s.entries.reset()
	s.savepoints.reset()
	s.emptySlots()
	if s.hadHugeEvent {
		collect()
	}
	s.statements, s.opaque, s.hadHugeEvent = nil, nil, false
}

// rows yields the events in order. Each body is valid until the next. reader gives what is on disk.
func (s *spool) rows(reader func(*spillBuffer) *bufio.Reader) iter.Seq2[Rows, error] {
	return func(yield func(Rows, error) bool) {
		r := replay{caches: s.caches}
		if s.entries.onDisk > 0 && !r.disk(reader(&s.entries), s.entries.onDisk, yield) {
			return
		}
		for rest := s.entries.buf; len(rest) > 0; {
			size := entrySize(rest)
			if !r.entry(rest[:size], yield) {
				return
			}
			rest = rest[size:]
		}
	}
}

func entrySize(header []byte) int { return entryHeader + int(binary.LittleEndian.Uint32(header)) }

// caches holds the selected tables apart from the unselected parents.
type caches struct{ selected, parents *tableCache }

// replay reads a spool's entries back. Its methods report whether to go on.
type replay struct {
	caches caches
	tables [slots]*row.Table
	filled int
	// definition is that of the table map which comes next.
	definition string
}

func (r *replay) entry(b []byte, yield func(Rows, error) bool) bool {
	slot, op, flags, body := b[4], b[5], b[6], b[entryHeader:]
	switch op {
	case mapOp:
	case definitionOp:
		r.definition = string(body)
		return true
	default:
		return yield(Rows{
			Table: r.tables[slot], Op: row.Op(op), Body: body,
			PartialJSON: flags&flagPartialJSON != 0, Unchecked: flags&flagUnchecked != 0, Parent: flags&flagParent != 0,
		}, nil)
	}
	cache := r.caches.selected
	if flags&flagParent != 0 {
		cache = r.caches.parents
	}
	t, err := cache.compile(body, r.definition, flags&flagYear != 0)
	r.definition = ""
	if err != nil {
		yield(Rows{}, diskError(err)) // it compiled before it was spooled
		return false
	}
	// Slots are filled in order, and emptied all at once.
	clear(r.tables[slot:r.filled])
	r.tables[slot], r.filled = t.table, int(slot)+1
	return true
}

func (r *replay) disk(in *bufio.Reader, size int64, yield func(Rows, error) bool) bool {
	for left := size; left > 0; {
		entry, err := readEntry(in)
		if err != nil {
			yield(Rows{}, diskError(err))
			return false
		}
		size := len(entry)
		if !r.entry(entry, yield) {
			return false
		}
		if size >= hugeEvent {
			collect()
		}
		left -= int64(size)
	}
	return true
}

// readEntry returns an entry that is valid until in is read again.
func readEntry(in *bufio.Reader) ([]byte, error) {
	header, err := in.Peek(entryHeader)
	if err != nil {
		return nil, err
	}
	size := entrySize(header)
	if size > in.Size() {
		entry := allocate(size)[:size]
		_, err = io.ReadFull(in, entry)
		return entry, err
	}
	entry, err := in.Peek(size)
	_, _ = in.Discard(len(entry)) // those are buffered
	return entry, err
}
