package binlog

import (
	"encoding/binary"
	"hash/crc32"
	"slices"

	"github.com/binlogd/binlogd/internal/mysql/row"
	"github.com/binlogd/binlogd/internal/mysql/wire"
	"github.com/binlogd/binlogd/internal/position"
)

// Fingerprints says what the fingerprint of a transaction may cover.
type Fingerprints struct {
	// Public reports whether all of a table's rows are published as they are.
	// Consumers can read a fingerprint, and could guess a hidden value from its digest.
	Public func(db, table string) bool
	// RewritesTimes is the id of a server that logs its own time on what it replicates, and else zero.
	RewritesTimes uint32
}

const (
	// digestBytes is how much of a transaction's rows is digested.
	digestBytes = 64 << 10
	// maxPublic bounds the answers of Public that are remembered.
	maxPublic = 4096
)

// fingerprinter takes one transaction's fingerprint from its events. It decodes no
// value, and gives the same result however a server splits rows into events.
type fingerprinter struct {
	Fingerprints
	public map[string]bool // by the names in a table map

	result position.Fingerprint
	// changes is set once the transaction has proved not to be empty.
	changes bool
	// opaque means that its rows can be logged otherwise on another server.
	opaque         bool
	timesRewritten bool
	// private is set if it has rows that are not digested. size counts those too.
	private bool
	size    int
	tables  []mappedTable
	layout  uint32 // of the last rows that were digested
}

type mappedTable struct {
	id           uint64
	public       bool
	name, layout uint32
}

// noPublicTable is the Table of a transaction that changes none.
const noPublicTable = 1

func (f *fingerprinter) begin(e event, t transactionHeader) {
	*f = fingerprinter{Fingerprints: f.Fingerprints, public: f.public, tables: f.tables[:0]}
	if t.exact {
		f.result.Commit = t.time.UnixMicro()
		return
	}
	f.result.To, f.result.Table = e.seconds, noPublicTable
	f.timesRewritten = f.RewritesTimes != 0 && f.RewritesTimes != e.server
}

// complete reports whether later events are unlikely to change the fingerprint.
func (f *fingerprinter) complete() bool {
	return f.changes && (f.result.Commit != 0 || f.opaque || f.size >= digestBytes)
}

func (f *fingerprinter) add(e event) {
	if f.changes && f.result.Commit != 0 {
		return
	}
	switch e.kind {
	case tableMapEvent:
		f.noteChange(e)
		if !f.complete() {
			f.addTable(e.body)
		}
	case writeRowsV1, updateRowsV1, deleteRowsV1, writeRowsV2, updateRowsV2, deleteRowsV2:
		if !f.complete() {
			f.addRows(e)
		}
	case queryEvent:
		// A replica rewrites some statements, and logs no rows that were rolled back to a savepoint.
		if q, err := parseQuery(e); err != nil || string(q.text) != "BEGIN" && string(q.text) != "COMMIT" {
			f.noteChange(e)
			f.opaque = true
		}
	case deflatedQuery, deflatedWriteV1, deflatedUpdateV1, deflatedDeleteV1, partialUpdateRows, payloadEvent, executeLoadEvent:
		f.noteChange(e)
		f.opaque = true
	}
}

func (f *fingerprinter) noteChange(e event) {
	if !f.changes && f.result.Commit == 0 {
		f.result.From, f.result.To = min(e.seconds, f.result.To), max(e.seconds, f.result.To)
	}
	f.changes = true
}

func (f *fingerprinter) addTable(body []byte) {
	r := wire.NewReader(body)
	t := mappedTable{id: r.Uint(6)}
	r.Skip(2)
	tableMap := r.Rest()
	db, name, err := row.TableName(tableMap)
	if err != nil {
		f.opaque = true
		return
	}
	names := tableMap[:1+len(db)+1+1+len(name)+1]
	r = wire.NewReader(tableMap[len(names):])
	types := r.Bytes(int(r.Packed()))
	parameters := r.Bytes(int(r.Packed()))
	t.name, t.layout = digest(0, names), digest(digest(0, types), parameters)

	public, known := f.public[string(names)]
	if !known {
		if f.public == nil || len(f.public) >= maxPublic {
			f.public = map[string]bool{}
		}
		public = f.Public != nil && f.Public(string(db), string(name))
		f.public[string(names)] = public
	}
	t.public = public
	f.tables = append(f.tables, t)
}

func (f *fingerprinter) addRows(e event) {
	r := wire.NewReader(e.body)
	id, flags := r.Uint(6), r.Uint(2)
	rows, hasExtra, _ := rowsForm(e.kind)
	if hasExtra {
		r.Skip(int(r.Uint(2)) - 2)
	}
	bitmapSize := int(r.Packed()+7) / 8
	if rows.Op == row.Update {
		bitmapSize *= 2
	}
	bitmaps := r.Bytes(bitmapSize)
	images := r.Rest()
	images = images[:min(len(images), digestBytes-f.size)]
	f.size += len(images)

	if i := slices.IndexFunc(f.tables, func(t mappedTable) bool { return t.id == id }); i >= 0 && f.tables[i].public {
		f.digestRows(f.tables[i], rows.Op, bitmaps, images)
	} else {
		f.private = true
	}
	const endOfStatement = 0x01
	if flags&endOfStatement != 0 {
		f.tables = f.tables[:0]
	}
}

func (f *fingerprinter) digestRows(t mappedTable, op row.Op, bitmaps, images []byte) {
	change := t.name + uint32(op)
	if f.result.Table == noPublicTable {
		f.result.Table = change
	}
	if layout := digest(change^t.layout, bitmaps); layout != f.layout {
		f.layout = layout
		f.result.Layout = digest(f.result.Layout, binary.LittleEndian.AppendUint32(nil, layout))
	}
	f.result.Rows = digest(f.result.Rows, images)
}

func digest(sum uint32, data []byte) uint32 { return crc32.Update(sum, crc32.IEEETable, data) }

// sum returns the fingerprint. That of an empty transaction is zero: anybody
// may commit one in place of a transaction that a server lacks.
func (f *fingerprinter) sum() position.Fingerprint {
	if !f.changes {
		return position.Fingerprint{}
	}
	sum := f.result
	// A replica that filters out the private rows would get further into the others.
	if f.opaque || f.private && f.size >= digestBytes {
		sum.Table, sum.Layout, sum.Rows = 0, 0, 0
	}
	if f.timesRewritten {
		sum.From, sum.To = 0, 0
	}
	return sum
}
