package binlog

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/mysql/wire"
	"github.com/binlogd/binlogd/internal/position"
)

// Scanner reads only where a binlog's files and transactions begin, so no change can halt it.
type Scanner struct {
	events      Events
	checksummed bool
	origins     origins
	// place is where the last transaction begins, and firstEvent is its first event, without the body.
	place             position.Place
	firstEvent        event
	transactionHeader transactionHeader
}

// NewScanner reads events, which begin with a file.
func NewScanner(events Events) *Scanner { return &Scanner{events: events} }

// File reads the head of a file: when it was created, and all that was logged before it.
func (s *Scanner) File() (created time.Time, before gtid.Set, err error) {
	for {
		e, err := s.next()
		if err != nil {
			return created, before, err
		}
		switch e.kind {
		case formatEvent:
			created = time.Unix(int64(e.seconds), 0)
		case previousEvent:
			set, err := mysql.DecodeMysqlGTIDSet(e.body)
			if err != nil {
				return created, before, fmt.Errorf("read the GTIDs at the head of a file: %w", err)
			}
			before, err = gtid.Parse(set.String())
			return created, before, err
		case gtidListEvent:
			before, err = parseGTIDList(e)
			return created, before, err
		}
	}
}

// parseGTIDList relies on MariaDB, which lists a domain's latest GTID last.
func parseGTIDList(e event) (set gtid.Set, err error) {
	const countBits, entrySize = 1<<28 - 1, 4 + 4 + 8
	r := wire.NewReader(e.body)
	list := r.Bytes(int(r.Uint(4)&countBits) * entrySize)
	if r.Err() != nil {
		return set, errTruncated
	}
	for le := binary.LittleEndian; len(list) > 0; list = list[entrySize:] {
		set.Add(gtid.GTID{Flavour: gtid.MariaDB, Origin: fmt.Sprint(le.Uint32(list)), Server: le.Uint32(list[4:]), Seq: le.Uint64(list[8:])})
	}
	return set, nil
}

// Transaction returns the next one's GTID and commit time.
func (s *Scanner) Transaction() (gtid.GTID, time.Time, error) {
	for {
		e, err := s.next()
		if err != nil {
			return gtid.GTID{}, time.Time{}, err
		}
		if opens(e) {
			s.transactionHeader, err = parseTransactionHeader(e, &s.origins)
			e.body = nil
			s.firstEvent = e
			s.place.Offset = uint64(e.end - e.size) // only a hint, so the low bits will do
			return s.transactionHeader.gtid, s.transactionHeader.time, err
		}
	}
}

func opens(e event) bool {
	return e.kind == gtidEvent || e.kind == taggedGTIDEvent || e.kind == mariaGTIDEvent
}

// Witness reads on to describe the transaction that was last returned. The
// Scanner is of no use afterwards. With an error, the witness covers the events before it.
func (s *Scanner) Witness(prints Fingerprints) (position.Witness, error) {
	w := position.Witness{GTID: s.transactionHeader.gtid, At: s.place}
	f := fingerprinter{Fingerprints: prints}
	f.begin(s.firstEvent, s.transactionHeader)
	var err error
	for err == nil && !f.complete() {
		var e event
		e, err = s.next()
		if opens(e) || e.kind == xidEvent {
			break
		}
		f.add(e)
	}
	w.Fingerprint = f.sum()
	return w, err
}

func (s *Scanner) next() (event, error) {
	start, rest, err := s.events.Next()
	if err != nil {
		return event{}, err
	}
	if rest != nil && start[4] == previousEvent {
		return parseLong(start, rest, s.checksummed)
	}
	// No other long event matters here.
	e, err := parseEvent(start, s.checksummed && rest == nil)
	switch {
	case err != nil:
	case e.kind == rotateEvent && len(e.body) > 8:
		s.place = position.Place{File: string(e.body[8:])}
	case e.kind == formatEvent:
		s.place.Created = e.seconds
		s.checksummed, err = hasChecksums(e)
	}
	return e, err
}
