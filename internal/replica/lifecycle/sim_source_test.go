package lifecycle_test

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/mysql/binlog"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/publish/writer"
	"github.com/binlogd/binlogd/sink"
)

const sourceUUID = "3e11fa47-71ca-11e1-9e33-c80aa9429562"

// transaction is one GTID's worth of the binlog.
type transaction struct {
	gtid      gtid.GTID
	committed time.Time
	// tables has one letter for each row: the name of its table. Filtered traffic has none.
	tables string
	// xid is set on both halves of an XA transaction. The first half has the rows.
	xid               byte
	prepare, rollback bool
	events            [][]byte
}

// fakeSource is a MySQL or MariaDB server with one binlog file. If byFile is set, it is a MySQL without GTIDs.
type fakeSource struct {
	*world
	mariaDB bool
	byFile  bool
	// size counts the bytes of the file's transactions.
	size     uint64
	binlog   []transaction
	executed gtid.Set
	open     []transaction // prepared
	// changes holds each committed change by its id.
	changes map[string]change
}

// onlyFile is the binlog. Its transactions begin at offset headSize.
var onlyFile = gtid.LogFile{Base: "binlog", Number: 1}

const headSize, fileCreated = 100, 1

func (s *fakeSource) earliest() position.Position {
	if !s.byFile {
		return position.Position{}
	}
	place := position.Place{File: onlyFile.String(), Created: fileCreated, Offset: headSize}
	return position.Position{Done: place.Before(), Place: place}
}

func (s *fakeSource) find(g gtid.GTID) transaction {
	return s.binlog[slices.IndexFunc(s.binlog, func(t transaction) bool { return t.gtid == g })]
}

// change is a committed row.
type change struct {
	place     int // among them all
	table     rune
	committed time.Time
}

// commitTime is now and then too early or too late, and often the same as the one before.
func (s *fakeSource) commitTime() time.Time {
	now := s.clock().Truncate(time.Second)
	if s.oneIn(4) {
		return now.Add(s.upTo(4*time.Second) - 2*time.Second)
	}
	return now
}

func (s *fakeSource) rows(n int) transaction {
	var t transaction
	for range n {
		t.tables += string("abc"[s.rng.IntN(3)])
	}
	return t
}

// commit logs t. changed names the tables of the rows that it commits.
func (s *fakeSource) commit(t transaction, changed string) {
	t.gtid = gtid.GTID{Flavour: gtid.MySQL, Origin: sourceUUID, Seq: uint64(len(s.binlog)) + 1}
	t.committed = s.commitTime()
	if s.mariaDB {
		t.gtid = gtid.GTID{Flavour: gtid.MariaDB, Origin: "0", Seq: t.gtid.Seq}
		t.committed = t.committed.Truncate(time.Second)
	}
	if s.byFile {
		t.gtid = onlyFile.Transaction(headSize + s.size)
	}
	t.events = t.encode()
	for _, e := range t.events {
		s.size += uint64(len(e))
		binary.LittleEndian.PutUint32(e[13:], uint32(headSize+s.size))
	}
	s.binlog = append(s.binlog, t)
	s.executed.Add(t.gtid)
	if t.prepare {
		s.open = append(s.open, t)
	}
	for i, table := range changed {
		n := strings.Count(changed[:i+1], string(table))
		id := position.ID{GTID: t.gtid, Table: "d." + string(table), N: uint64(n)}
		s.changes[id.String()] = change{place: len(s.changes), table: table, committed: t.committed}
	}
	for i := range s.hosts {
		if p := s.hosts[i].replica; p.alive() && p.run != nil {
			p.run.nudge()
		}
	}
}

func (s *fakeSource) insert(rows int) {
	t := s.rows(rows)
	s.commit(t, t.tables)
}

// write commits some transaction. XA transactions overlap, and use their ids again.
func (s *fakeSource) write() {
	xid := "xyz"[s.rng.IntN(3)]
	i := slices.IndexFunc(s.open, func(t transaction) bool { return t.xid == xid })
	switch {
	case i >= 0 && s.oneIn(2):
		s.settleOne(i)
	case i < 0 && s.oneIn(4):
		t := s.rows(s.rng.IntN(6))
		t.xid, t.prepare = xid, true
		s.commit(t, "")
	default:
		s.insert(s.rng.IntN(6))
	}
}

func (s *fakeSource) settleOne(i int) {
	prepared := s.open[i]
	s.open = slices.Delete(s.open, i, i+1)
	if s.oneIn(4) {
		s.commit(transaction{xid: prepared.xid, rollback: true}, "")
	} else {
		s.commit(transaction{xid: prepared.xid}, prepared.tables)
	}
}

func (s *fakeSource) settleXA() {
	for len(s.open) > 0 {
		s.settleOne(0)
	}
}

// The types of binlog event.
const (
	queryEvent     = 2
	rotateEvent    = 4
	formatEvent    = 15
	xidEvent       = 16
	tableMapEvent  = 19
	writeRowsEvent = 23
	heartbeatEvent = 27
	gtidEvent      = 33
	anonymousEvent = 34
	xaPrepareEvent = 38
	mariaGTIDEvent = 162
)

func binlogEvent(kind byte, body ...[]byte) []byte {
	const headerSize = 19
	e := append(make([]byte, headerSize), slices.Concat(body...)...)
	e[4] = kind
	binary.LittleEndian.PutUint32(e[9:], uint32(len(e)))
	return e
}

func query(format string, args ...any) []byte {
	return binlogEvent(queryEvent, make([]byte, 8), []byte{1, 0, 0, 0, 0, 'd', 0}, fmt.Appendf(nil, format, args...))
}

// encode returns the transaction's binlog events. Each row has a rows event of its own.
func (t transaction) encode() [][]byte {
	events := [][]byte{t.encodeGTID()}
	first, last := query("BEGIN"), binlogEvent(xidEvent, make([]byte, 8))
	switch {
	case t.prepare:
		first = query("XA START X'%x',X'',1", t.xid)
		last = binlogEvent(xaPrepareEvent, []byte{0, 1, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, t.xid})
	case t.rollback:
		return append(events, query("XA ROLLBACK X'%x',X'',1", t.xid))
	case t.xid != 0:
		return append(events, query("XA COMMIT X'%x',X'',1", t.xid))
	}
	if t.gtid.Flavour != gtid.MariaDB {
		events = append(events, first)
	}
	tableID := []byte{1, 0, 0, 0, 0, 0, 0, 0}
	for _, table := range []byte(t.tables) {
		oneIntColumn := []byte{1, 'd', 0, 1, table, 0, 1, 3, 0, 0, 1, 1, 0, 4, 2, 1, 'n'}
		events = append(events, binlogEvent(tableMapEvent, tableID, oneIntColumn), binlogEvent(writeRowsEvent, tableID, []byte("row")))
	}
	return append(events, last)
}

func (t transaction) encodeGTID() []byte {
	le := binary.LittleEndian
	number := le.AppendUint64(nil, t.gtid.Seq)
	committed := le.AppendUint64(make([]byte, 17), uint64(t.committed.UnixMicro()))
	if t.gtid.Flavour == gtid.File {
		return binlogEvent(anonymousEvent, make([]byte, 1+16+8), committed)
	}
	if t.gtid.Flavour == gtid.MySQL {
		id := uuid.MustParse(sourceUUID)
		return binlogEvent(gtidEvent, []byte{0}, id[:], number, committed)
	}
	const prepare, standaloneOutcome = 0x40, 0x81
	var flags byte
	if t.prepare {
		flags = prepare
	} else if t.xid != 0 {
		flags = standaloneOutcome
	}
	e := binlogEvent(mariaGTIDEvent, number, make([]byte, 4), []byte{flags}, make([]byte, 7))
	le.PutUint32(e, uint32(t.committed.Unix()))
	return e
}

// dump implements [binlog.Events]. At the binlog's end it sends heartbeats.
type dump struct {
	source *fakeSource
	from   gtid.Set
	next   int
	queued [][]byte
}

func (d *dump) Next() ([]byte, io.Reader, error) {
	for ; len(d.queued) == 0 && d.next < len(d.source.binlog); d.next++ {
		if t := d.source.binlog[d.next]; !d.from.Contains(t.gtid) {
			d.queued = t.events
		}
	}
	if len(d.queued) == 0 {
		return binlogEvent(heartbeatEvent), nil, nil
	}
	e := d.queued[0]
	d.queued = d.queued[1:]
	return e, nil, nil
}

// producer turns the real reader's steps into events without a body.
type producer struct {
	*world
	start   position.Position
	reader  *binlog.Reader
	batcher *writer.Batcher
	route   writer.Route
	// step is not yet added, and events holds those of its events that are still to be added.
	step   *binlog.Step
	events []writer.Event
	// idle is set once the writer has been told that the source has no more.
	idle bool
}

func (s *fakeSource) newProducer(start position.Position, limits sink.Limits) *producer {
	from, offset := start.From(), uint64(0)
	if s.byFile {
		// The server knows only the offset, so it may send a transaction that the position has.
		_, offset = from.Place()
		from = onlyFile.Before(offset)
	}
	format := binlogEvent(formatEvent, make([]byte, 5))
	binary.LittleEndian.PutUint32(format, fileCreated)
	d := &dump{source: s, from: from, queued: [][]byte{
		binlogEvent(rotateEvent, binary.LittleEndian.AppendUint64(nil, offset), onlyFile.Append(nil)), format,
	}}
	return &producer{
		world: s.world, start: start, reader: binlog.NewReader(d, binlog.Config{Start: start}),
		batcher: writer.NewBatcher(limits, start.Clock), route: writer.Route{Count: new(atomic.Uint64)},
	}
}

// produce adds up to n events and steps to the batch, and reports whether there were any.
func (p *producer) produce(n int) bool {
	added := 0
	for ; added < n && !p.batcher.Full() && (p.step != nil || p.readStep()); added++ {
		if len(p.events) > 0 {
			p.batcher.Add(&p.events[0], nil)
			p.events = p.events[1:]
		} else {
			p.batcher.AddStep(p.step)
			p.step = nil
		}
	}
	return added > 0
}

// readStep reports false if the source has nothing new.
func (p *producer) readStep() bool {
	step, err := p.reader.Next()
	if err != nil {
		p.failf("read the binlog: %w", err)
		return false
	}
	wasIdle := p.idle
	p.idle = step.Kind == binlog.Heartbeat
	switch {
	case p.idle && wasIdle:
		return false
	case p.idle:
		step.Time = p.clock()
	case step.Kind == binlog.Finished:
		p.batcher.Begin(step.Witness)
		p.events = p.eventsOf(step)
	}
	p.step = step
	return true
}

func (p *producer) eventsOf(step *binlog.Step) []writer.Event {
	var events []writer.Event
	counts := map[string]uint64{}
	for rows, err := range step.Rows() {
		if err != nil {
			p.failf("read the rows of %s: %w", step.GTID, err)
			return nil
		}
		table := position.TableKey(rows.Table.DB, rows.Table.Name)
		counts[table]++
		id := position.ID{GTID: step.GTID, Table: table, N: counts[table]}
		if stored, _ := p.start.Stored(id.GTID, table); id.N > stored {
			events = append(events, writer.Event{Route: &p.route, ID: id, IDText: id.Append(nil), Time: step.Time})
		}
	}
	if len(events) > 0 {
		events[len(events)-1].Commit = true
	}
	return events
}
