package binlog

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/binlogd/binlogd/internal/mysql/statement"
	"github.com/binlogd/binlogd/internal/mysql/wire"
)

// Event types. Those from 160 on are MariaDB's.
const (
	queryEvent        = 2
	stopEvent         = 3
	rotateEvent       = 4
	intvarEvent       = 5
	appendBlockEvent  = 9
	deleteFileEvent   = 11
	randEvent         = 13
	userVarEvent      = 14
	formatEvent       = 15
	xidEvent          = 16
	beginLoadEvent    = 17
	executeLoadEvent  = 18
	tableMapEvent     = 19
	writeRowsV1       = 23
	updateRowsV1      = 24
	deleteRowsV1      = 25
	incidentEvent     = 26
	heartbeatEvent    = 27
	ignorableEvent    = 28
	rowsQueryEvent    = 29
	writeRowsV2       = 30
	updateRowsV2      = 31
	deleteRowsV2      = 32
	gtidEvent         = 33
	anonymousEvent    = 34
	previousEvent     = 35
	contextEvent      = 36
	viewChangeEvent   = 37
	xaPrepareEvent    = 38
	partialUpdateRows = 39
	payloadEvent      = 40
	heartbeatV2Event  = 41
	taggedGTIDEvent   = 42
	annotateEvent     = 160
	checkpointEvent   = 161
	mariaGTIDEvent    = 162
	gtidListEvent     = 163
	encryptionEvent   = 164
	deflatedQuery     = 165
	deflatedWriteV1   = 166
	deflatedUpdateV1  = 167
	deflatedDeleteV1  = 168
)

const (
	headerSize    = 19
	checksumSize  = 4
	flagIgnorable = 0x80
)

var (
	errTruncated = errors.New("an event is cut short")
	errNoGTID    = errors.New("a transaction has no GTID, because gtid_mode was not ON when it ran")
	errChecksum  = errors.New("an event fails its checksum")
)

type event struct {
	kind    byte
	seconds uint32
	server  uint32
	end     uint32 // offset in its file of the next event
	size    uint32 // as its header declares it
	flags   uint16
	body    []byte
	rest    *longBody // nil unless body is only the start
}

func parseEvent(raw []byte, checksummed bool) (event, error) {
	le := binary.LittleEndian
	if len(raw) < headerSize {
		return event{}, errTruncated
	}
	// A format event brings its own word on checksums.
	if checksummed && raw[4] != formatEvent {
		size := len(raw) - checksumSize
		if size < headerSize || crc32.ChecksumIEEE(raw[:size]) != le.Uint32(raw[size:]) {
			return event{}, errChecksum
		}
		raw = raw[:size]
	}
	return event{
		seconds: le.Uint32(raw), kind: raw[4], server: le.Uint32(raw[5:]),
		size: le.Uint32(raw[9:]), end: le.Uint32(raw[13:]), flags: le.Uint16(raw[17:]), body: raw[headerSize:],
	}, nil
}

// hasChecksums reads a format event's word on the events that follow it.
func hasChecksums(format event) (bool, error) {
	const crc32 = 1
	if len(format.body) <= checksumSize {
		return false, errTruncated
	}
	return format.body[len(format.body)-checksumSize-1] == crc32, nil
}

// parseXAPrepare returns the transaction's id as XA COMMIT will spell it.
func parseXAPrepare(e event) (xid string, onePhase bool, err error) {
	r := wire.NewReader(e.body)
	onePhase = r.Byte() != 0
	format, globalSize, branchSize := r.Uint(4), r.Uint(4), r.Uint(4)
	xid = fmt.Sprintf("x'%x',x'%x',%d", r.Bytes(int(globalSize)), r.Bytes(int(branchSize)), format)
	if r.Err() != nil {
		return "", false, errTruncated
	}
	return xid, onePhase, nil
}

type query struct {
	db, status, text []byte
	thread           uint32
}

func parseQuery(e event) (query, error) {
	r := wire.NewReader(e.body)
	thread := uint32(r.Uint(4))
	r.Skip(4) // duration
	dbSize := int(r.Byte())
	r.Skip(2) // error code
	statusSize := int(r.Uint(2))
	if e.kind == executeLoadEvent {
		r.Skip(4 + 4 + 4 + 1)
	}
	q := query{status: r.Bytes(statusSize), db: r.Bytes(dbSize), thread: thread}
	r.Skip(1)
	q.text = r.Rest()
	if r.Err() != nil {
		return query{}, errTruncated
	}
	var err error
	if e.kind == deflatedQuery {
		q.text, err = inflate(nil, q.text)
	}
	return q, err
}

// session returns the SQL mode and the client's collation, which both servers log before anything else of variable size.
func (q query) session() (mode statement.Mode, collation uint64) {
	const flags, sqlMode, autoIncrement, charsets, catalog = 0, 1, 3, 4, 6
	r := wire.NewReader(q.status)
	for r.Len() > 0 {
		switch r.Byte() {
		case flags, autoIncrement:
			r.Skip(4)
		case sqlMode:
			set := r.Uint(8)
			mode = statement.Mode{ANSIQuotes: set&(1<<2) != 0, Brackets: set&(1<<10) != 0, NoBackslashEscapes: set&(1<<20) != 0}
		case catalog:
			r.Skip(int(r.Byte()))
		case charsets:
			return mode, r.Uint(2)
		default:
			return mode, 0
		}
	}
	return mode, 0
}
