package binlog

import (
	"encoding/binary"
	"fmt"

	"github.com/binlogd/binlogd/internal/gtid"
)

// flagArtificial marks an event that the server makes up for a dump.
const flagArtificial = 0x20

// cursor follows a dump that was asked for by file and offset. The server leaves out no transaction of such a dump,
// so its offsets are exact beyond the 32 bits that an event's header has.
type cursor struct {
	file string
	// start and end are those of the last event that is in the file.
	start, end uint64
	// log is file, parsed when it is first needed.
	log gtid.LogFile
}

// pass moves over an event that the server has sent.
func (c *cursor) pass(e event) {
	switch {
	case e.kind == rotateEvent && len(e.body) > 8:
		offset := binary.LittleEndian.Uint64(e.body)
		*c = cursor{file: string(e.body[8:]), start: offset, end: offset}
	case !e.inFile():
	default:
		// The header has the last word on the low bits, since MariaDB leaves out its annotations.
		end := c.end + uint64(e.size)
		c.end = end + uint64(int32(e.end-uint32(end)))
		c.start = c.end - uint64(e.size)
	}
}

// inFile reports whether e lies where the dump has got to. A dump from the middle of a file begins with a copy of
// the file's format event.
func (e event) inFile() bool {
	isCopy := e.kind == formatEvent && e.end == 0
	return e.kind != heartbeatEvent && e.kind != heartbeatV2Event && e.flags&flagArtificial == 0 && !isCopy
}

// transaction names the transaction that begins at an offset of the cursor's file.
func (c *cursor) transaction(offset uint64) (gtid.GTID, error) {
	if offset > gtid.MaxOffset {
		return gtid.GTID{}, fmt.Errorf("%s is larger than %d GiB, which needs gtid_mode = ON", c.file, (gtid.MaxOffset+1)>>30)
	}
	if c.log.Base == "" {
		log, err := gtid.ParseLogFile(c.file)
		if err != nil {
			return gtid.GTID{}, err
		}
		c.log = log
	}
	return c.log.Transaction(offset), nil
}

// betweenTransactions reports whether an event of a kind shows that the transaction before it is over.
func betweenTransactions(kind byte) bool {
	switch kind {
	case rotateEvent, stopEvent, formatEvent, previousEvent, gtidListEvent, checkpointEvent, encryptionEvent,
		heartbeatEvent, heartbeatV2Event:
		return true
	}
	return opens(kind)
}

// receiveUnread does for a dump by file what the server does for one by GTIDs: it leaves out the transactions that
// are not needed. It does not look into them, so that `position skip` gets past whatever they hold.
func (r *Reader) receiveUnread() (event, error) {
	for passing := false; ; {
		start, rest, err := r.events.Next()
		if err != nil {
			return event{}, err
		}
		if header, err := parseEvent(start, false); err == nil && passing && !betweenTransactions(header.kind) {
			r.cursor.pass(header)
			continue
		}
		e, err := r.parse(start, rest)
		if err != nil {
			return e, err
		}
		r.cursor.pass(e)
		if !opens(e.kind) {
			return e, nil
		}
		g, err := r.cursor.transaction(r.cursor.start)
		if err != nil || !r.cfg.Start.From().Contains(g) {
			return e, err
		}
		passing = true
	}
}

// endOf returns the offset that follows e, which is the last event that was read.
func (r *Reader) endOf(e event) uint64 {
	if r.byFile {
		return r.cursor.end
	}
	return r.offsets.end(e.end)
}

// name completes the header of the transaction that e opens, and returns where that begins.
func (r *Reader) name(h *transactionHeader, e event) (start uint64, err error) {
	if !r.byFile {
		return r.offsets.start(e), nil
	}
	h.gtid, err = r.cursor.transaction(r.cursor.start)
	return r.cursor.start, err
}

// searchEnds reports, once, that the search for open XA transactions is over. Call it between transactions.
func (r *Reader) searchEnds() bool {
	if r.byFile && r.reread.searching {
		// If the file has no such name, its first transaction will say so.
		if next, err := r.cursor.transaction(r.cursor.end); err != nil || r.reread.done.Contains(next) {
			return false
		}
	}
	return r.reread.searchEnds()
}
