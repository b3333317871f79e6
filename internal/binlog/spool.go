package binlog

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"

	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/row"
	"github.com/binlogd/binlogd/internal/statement"
)

// Rows is one rows event of a selected table.
type Rows struct {
	Table       *row.Table
	Op          row.Op
	PartialJSON bool
	Body        []byte // for row.Rows.Reset
}

// Statement is the effect of DDL or TRUNCATE on one selected table.
type Statement struct {
	statement.Target
	Op  row.Op
	SQL string
	// N counts the statement's effects on this table, selected or not, from 1.
	N uint64
}

// spoolMemory is how much of a transaction is held in memory.
const spoolMemory = 4 << 20

// A spooled event starts with its size, its table's index, its operation and whether it has partial JSON.
const entryHeader = 4 + 4 + 1 + 1

// spool holds a transaction's changes until it is known to have committed:
// rows that were rolled back can be in the binlog too.
type spool struct {
	dir        string
	statements []Statement
	tables     []*row.Table
	file       *os.File // holds the first onDisk bytes; buf holds the rest
	onDisk     int64
	buf        []byte
}

func (s *spool) size() int64 { return s.onDisk + int64(len(s.buf)) }

func (s *spool) add(rows Rows) error {
	index := slices.Index(s.tables, rows.Table)
	if index < 0 {
		index, s.tables = len(s.tables), append(s.tables, rows.Table)
	}
	s.buf = binary.LittleEndian.AppendUint32(s.buf, uint32(len(rows.Body)))
	s.buf = append(binary.LittleEndian.AppendUint32(s.buf, uint32(index)), byte(rows.Op), 0)
	if rows.PartialJSON {
		s.buf[len(s.buf)-1] = 1
	}
	if len(s.buf)+len(rows.Body) > spoolMemory {
		return s.spill(rows.Body)
	}
	s.buf = append(s.buf, rows.Body...)
	return nil
}

// spill moves the buffer to disk, and more after it.
func (s *spool) spill(more []byte) (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp(s.dir, "binlogd-"); err != nil {
			return diskError(err)
		}
		// Without a name, the rows cannot outlive the process.
		if err := os.Remove(s.file.Name()); err != nil {
			return diskError(err)
		}
	}
	for _, data := range [][]byte{s.buf, more} {
		if _, err := s.file.WriteAt(data, s.onDisk); err != nil {
			return diskError(err)
		}
		s.onDisk += int64(len(data))
	}
	s.buf = s.buf[:0]
	return nil
}

// diskError is a halt that a standby, with a disk of its own, may get past.
func diskError(err error) error {
	err = fmt.Errorf("hold a large transaction on disk: %w; set spool_dir to a writable directory with room for it", err)
	return &fault.Error{Component: fault.Decode, Halt: true, Local: true, Err: err}
}

// truncate drops what was added since size returned n.
func (s *spool) truncate(n int64) {
	s.onDisk = min(s.onDisk, n)
	s.buf = s.buf[:n-s.onDisk]
}

// detach moves the contents to a spool that takes little memory, for a long wait.
func (s *spool) detach() (*spool, error) {
	if len(s.buf) > 16<<10 {
		if err := s.spill(nil); err != nil {
			return nil, err
		}
	}
	held := *s
	held.buf = slices.Clone(s.buf)
	*s = spool{dir: s.dir, buf: s.buf[:0]}
	return &held, nil
}

func (s *spool) reset() {
	if s.file != nil {
		_ = s.file.Close() // nothing in it is needed any more
	}
	*s = spool{dir: s.dir, tables: s.tables[:0], buf: s.buf[:0]}
}

// rows yields the events in order. Each body is valid until the next.
func (s *spool) rows() iter.Seq2[Rows, error] {
	return func(yield func(Rows, error) bool) {
		if s.onDisk > 0 && !s.rowsOnDisk(yield) {
			return
		}
		for rest := s.buf; len(rest) > 0; {
			size := entryHeader + int(binary.LittleEndian.Uint32(rest))
			if !yield(s.entry(rest[:size]), nil) {
				return
			}
			rest = rest[size:]
		}
	}
}

func (s *spool) rowsOnDisk(yield func(Rows, error) bool) bool {
	in := bufio.NewReaderSize(io.NewSectionReader(s.file, 0, s.onDisk), 256<<10)
	var buf []byte
	for read := int64(0); read < s.onDisk; read += int64(len(buf)) {
		header, err := in.Peek(entryHeader)
		if err == nil {
			size := entryHeader + int(binary.LittleEndian.Uint32(header))
			buf = slices.Grow(buf[:0], size)[:size]
			_, err = io.ReadFull(in, buf)
		}
		if err != nil {
			yield(Rows{}, diskError(err))
			return false
		}
		if !yield(s.entry(buf), nil) {
			return false
		}
	}
	return true
}

func (s *spool) entry(b []byte) Rows {
	return Rows{Table: s.tables[binary.LittleEndian.Uint32(b[4:])], Op: row.Op(b[8]), PartialJSON: b[9] != 0, Body: b[entryHeader:]}
}
