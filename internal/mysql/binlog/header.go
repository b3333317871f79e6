package binlog

import (
	"math/bits"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/mysql/wire"
)

// transactionHeader is what a GTID event says of the transaction that it starts.
type transactionHeader struct {
	gtid gtid.GTID
	time time.Time
	// exact means that time is the first server's, to the microsecond.
	exact bool
	// xa is set by MariaDB on the first half of an XA transaction.
	xa bool
	// open means that no BEGIN will follow, and a terminator will.
	open bool
	// partialAlter marks the halves of a two-phase ALTER that change nothing.
	partialAlter bool
}

// origins remembers the last origin's text, which rarely changes between transactions.
type origins struct {
	id   uuid.UUID
	tag  string
	text string
}

func (o *origins) of(id uuid.UUID, tag []byte) string {
	if o.text == "" || id != o.id || string(tag) != o.tag {
		o.id, o.tag, o.text = id, string(tag), id.String()
		if len(tag) > 0 {
			o.text += ":" + o.tag
		}
	}
	return o.text
}

// parseTransactionHeader reads any of the GTID events.
func parseTransactionHeader(e event, o *origins) (transactionHeader, error) {
	switch e.kind {
	case gtidEvent, anonymousEvent:
		return parseGTID(e, o)
	case taggedGTIDEvent:
		return parseTaggedGTID(e, o)
	}
	return parseMariaGTID(e)
}

func parseGTID(e event, o *origins) (transactionHeader, error) {
	r := wire.NewReader(e.body)
	var id uuid.UUID
	r.Skip(1)
	copy(id[:], r.Bytes(len(id)))
	seq := r.Uint(8)
	if r.Err() != nil {
		return transactionHeader{}, errTruncated
	}
	r.Skip(1 + 8 + 8) // the logical clock
	micros := r.Uint(7)
	// On a replica, the time at the first server follows its own.
	if micros&(1<<55) != 0 {
		micros = r.Uint(7)
	}
	g := gtid.GTID{Flavour: gtid.MySQL, Origin: o.of(id, nil), Seq: seq}
	return transactionHeader{gtid: g, time: commitTime(e, micros), exact: micros != 0}, nil
}

// commitTime falls back on the event's own time for a transaction that began on an old server.
func commitTime(e event, micros uint64) time.Time {
	if micros == 0 {
		return time.Unix(int64(e.seconds), 0)
	}
	return time.UnixMicro(int64(micros))
}

// parseTaggedGTID reads MySQL's self-describing serialisation: numbered fields, in order, of variable-length integers.
func parseTaggedGTID(e event, o *origins) (transactionHeader, error) {
	const fieldUUID, fieldSeq, fieldTag, fieldImmediateTime, fieldOriginalTime = 1, 2, 3, 6, 7
	r := wire.NewReader(e.body)
	for range 3 { // version, size, and the last field that must be understood
		varint(&r)
	}
	var id uuid.UUID
	var tag []byte
	var seq, micros uint64
	for field := varint(&r); r.Len() > 0 && field <= fieldOriginalTime; field = varint(&r) {
		switch field {
		case fieldUUID:
			for i := range id {
				id[i] = byte(varint(&r))
			}
		case fieldSeq:
			seq = varint(&r) >> 1 // the lowest bit is the sign
		case fieldTag:
			tag = r.Bytes(int(varint(&r)))
		case fieldImmediateTime, fieldOriginalTime:
			micros = varint(&r)
		default:
			varint(&r)
		}
	}
	if r.Err() != nil || seq == 0 {
		return transactionHeader{}, errTruncated
	}
	g := gtid.GTID{Flavour: gtid.MySQL, Origin: o.of(id, tag), Seq: seq}
	return transactionHeader{gtid: g, time: commitTime(e, micros), exact: micros != 0}, nil
}

// varint reads an integer whose first byte ends in a 1 bit for each byte that follows.
func varint(r *wire.Reader) uint64 {
	first := r.Byte()
	more := bits.TrailingZeros8(^first)
	switch more {
	case 0:
		return uint64(first >> 1)
	case 8:
		return r.Uint(8)
	}
	return (uint64(first) | r.Uint(more)<<8) >> (more + 1)
}

func parseMariaGTID(e event) (transactionHeader, error) {
	const standalone, groupCommit, xaPrepare, xaOutcome = 0x01, 0x02, 0x40, 0x80
	const startAlter, rollbackAlter = 0x02, 0x08
	r := wire.NewReader(e.body)
	seq, domain, flags := r.Uint(8), r.Uint(4), r.Byte()
	if flags&groupCommit != 0 {
		r.Skip(8)
	}
	if flags&(xaPrepare|xaOutcome) != 0 {
		r.Skip(4)
		r.Skip(int(r.Byte()) + int(r.Byte()))
	}
	if r.Err() != nil {
		return transactionHeader{}, errTruncated
	}
	return transactionHeader{
		gtid:         gtid.GTID{Flavour: gtid.MariaDB, Origin: strconv.FormatUint(domain, 10), Server: e.server, Seq: seq},
		time:         commitTime(e, 0),
		xa:           flags&xaPrepare != 0,
		open:         flags&standalone == 0,
		partialAlter: r.Byte()&(startAlter|rollbackAlter) != 0,
	}, nil
}
